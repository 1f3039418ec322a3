//! One call on its way into the log. However the call ends, it is logged once.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use agora_api::tools::{Arguments, BrowserCall};
use agora_api::{Actor, Code, CursorId, LoggedAction, Result, TabId, ToolOutput, trace};
use agora_recording::entries::{Author, CallEntry};
use agora_recording::log::{CallKey, Row};
use parking_lot::Mutex;

use super::History;
use crate::caller::owner;

/// A call that runs for this long is stored as running, so that a kill cannot hide it.
const LONG_CALL: Duration = Duration::from_millis(250);

pub struct Entry {
    history: History,
    owner: CursorId,
    tree: CursorId,
    started: Instant,
    /// It is taken when the action is logged.
    open: Mutex<Option<Open>>,
}

struct Open {
    call: CallEntry,
    place: Place,
    running: Option<CallKey>,
    has_ended: bool,
}

/// Where a call acts.
#[derive(Clone)]
enum Place {
    Nowhere,
    Desktop,
    Tab {
        tab: TabId,
        control: Option<String>,
    },
    /// It loads a page, which is in `tab` or else in a tab that it opens. `current` was the caller's tab until then.
    NewPage {
        tab: Option<TabId>,
        current: Option<TabId>,
    },
}

impl History {
    pub fn begin(&self, actor: &Actor, tool: &str, arguments: &Arguments) -> Entry {
        let author = self.author(actor);
        let call = CallEntry::begin(&author, tool, arguments, &self.cleaner(&author.tree));
        self.open(author, call)
    }

    /// For a request to a route that is not a tool's.
    pub fn begin_request(&self, actor: &Actor, name: &str, parameters: &Arguments) -> Entry {
        let author = self.author(actor);
        let call = CallEntry::of_request(&author, name, parameters, &self.cleaner(&author.tree));
        self.open(author, call)
    }

    fn open(&self, author: Author, mut call: CallEntry) -> Entry {
        self.log().expect_action();
        let request = trace::Context::current().request_id;
        call.action.request_id = request.as_deref().map(Into::into);
        Entry {
            history: self.clone(),
            owner: owner(&author.actor),
            tree: author.tree,
            started: Instant::now(),
            open: Mutex::new(Some(Open {
                call,
                place: Place::Nowhere,
                running: None,
                has_ended: false,
            })),
        }
    }
}

impl Entry {
    pub fn set_step(&self, number: u32) {
        self.change(|open| open.call.action.step = Some(number));
    }

    /// The page did not take the step as it was meant. That stops the steps, so it counts as a failure.
    pub fn doubt(&self) {
        self.change(|open| open.call.action.fail(Code::Refused));
    }

    pub fn place_on_desktop(&self) {
        self.change(|open| open.place = Place::Desktop);
    }

    /// Call only once the caller is known to have the browser, since this logs the address of any tab that it names.
    pub fn place_in_browser(&self, call: &BrowserCall) {
        let programs = self.history.0.lifecycle.started_programs();
        let Some(browser) = programs.as_ref().map(|programs| &programs.browser) else {
            return;
        };
        let tab = browser.target(&self.owner, call);
        let place = match (call, tab) {
            (BrowserCall::Open(_) | BrowserCall::Navigate(_), _) => Place::NewPage {
                tab,
                current: browser.current_tab(&self.owner),
            },
            (_, Some(tab)) => Place::Tab {
                tab,
                control: call.r#ref().map(|id| format!("{id:.40}")),
            },
            (_, None) => Place::Nowhere,
        };
        self.change(|open| open.place = place);
        if let Some(tab) = tab {
            self.note_address(tab, browser.address_of(tab));
        }
    }

    /// Runs beside the call, and never ends.
    pub async fn note_if_long(&self) -> Infallible {
        tokio::time::sleep(LONG_CALL).await;
        self.change(|open| {
            let action = LoggedAction {
                outcome: LoggedAction::INTERRUPTED.into(),
                summary: "The workspace stopped without warning during this call, which may be partly done.".into(),
                ..open.call.action.clone()
            };
            open.running = Some(self.history.log().note_running(self.row(action)));
        });
        std::future::pending().await
    }

    /// Returns once the action is in the log, so that whoever has the reply can read it there.
    pub async fn end(self, outcome: &Result<ToolOutput>) {
        let place = self.change(|open| {
            if let Some(secret) = open.call.secret_typed(outcome) {
                self.history.note_typed_secret(&self.tree, secret);
            }
            open.call.end(outcome, &self.history.cleaner(&self.tree));
            open.call.action.duration_ms = self.started.elapsed().as_millis() as u64;
            open.has_ended = true;
            open.place.clone()
        });
        let scene = match place {
            Some(Place::Nowhere) | None => None,
            Some(Place::Desktop) => self.history.scene_on_desktop(&self.owner).await,
            Some(place) => match self.look_at_tab(place) {
                Some(tab) => self.history.scene_in_tab(&self.owner, tab).await,
                None => None,
            },
        };
        let open = self.open.lock().take();
        if let Some(Open { call, running, .. }) = open {
            let row = self.row(LoggedAction {
                scene,
                ..call.action
            });
            self.history.log().add(row, running).await;
        }
    }

    /// Notes what can be known of the call's tab only after the call, and returns that tab.
    fn look_at_tab(&self, place: Place) -> Option<TabId> {
        let browser = &self.history.0.lifecycle.started_programs()?.browser;
        match place {
            Place::Nowhere | Place::Desktop => None,
            Place::NewPage { tab, current } => {
                let opened = browser.current_tab(&self.owner);
                let tab = tab.or(opened.filter(|_| opened != current))?;
                self.note_address(tab, browser.address_of(tab));
                Some(tab)
            }
            Place::Tab { tab, control } => {
                // A refusal may not name the target. Searching the page for it takes time, so that is done only then.
                let is_unnamed = self.change(|open| open.call.action.target.is_none())?;
                let control = control.filter(|_| is_unnamed);
                if let Some(name) = control.and_then(|control| browser.name_of(tab, &control)) {
                    let name = self.history.cleaner(&self.tree).target(&name);
                    self.change(|open| open.call.action.target = Some(name));
                }
                Some(tab)
            }
        }
    }

    fn note_address(&self, tab: TabId, address: Option<String>) {
        let address = address.map(|address| self.history.cleaner(&self.tree).address(&address));
        self.change(|open| {
            open.call.action.tab = Some(tab);
            open.call.action.url = address;
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut Open) -> T) -> Option<T> {
        self.open.lock().as_mut().map(change)
    }

    fn row(&self, action: LoggedAction) -> Row {
        let tree = self.tree.clone();
        Row { action, tree }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Some(open) = self.open.get_mut().take() else {
            return;
        };
        let mut action = open.call.action;
        if !open.has_ended {
            action.fail(Code::Cancelled);
            action.duration_ms = self.started.elapsed().as_millis() as u64;
            action.summary = match action.step {
                Some(_) => "Its call was stopped during this step, which may be partly done.",
                None => "The caller hung up before the reply. The call may be partly done.",
            }
            .into();
        }
        self.history.log().push(self.row(action), open.running);
    }
}
