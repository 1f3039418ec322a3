//! The tools. Each takes its tab's turn, does one thing, and returns bounded text.

mod fill;
mod http_auth;
mod inspect;
mod keyboard;
mod navigate;
mod pointer;
mod prompts;
mod read;
mod reply;
mod save;
mod secret;
pub mod steps;
mod tabs;
pub mod upload;

use std::sync::Arc;

use agora_api::secrets::{hide_in_address, hide_in_text};
use agora_api::tools::Effect;
use agora_api::tools::browser::{BrowserCall, TabAction};
use agora_api::{Code, CursorId, Error, Notice, Result, TabId, ToolOutput};
use agora_outline::clip;
use agora_runner::Root;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use self::reply::{News, Secrecy};
use self::secret::Sending;
use crate::chromium::REPORT_DELAY;
use crate::fault::{Fault, Outcome};
use crate::loading::{Need, refusal};
use crate::page::{Action, Activity, Health, Page, Ref, Report, Scope, View};
use crate::steps::Findings;
use crate::{Shared, address};

/// Who makes a call, and how.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub cursor: &'a CursorId,
    /// The files that it may upload and write.
    pub files: Root,
    /// Present if the call is one step of several. Its reply then leaves out the page, and puts here what else it learnt.
    pub step: Option<&'a Mutex<Findings>>,
}

impl<'a> Caller<'a> {
    pub fn reading(cursor: &'a CursorId) -> Self {
        Self {
            cursor,
            files: Root::BrowserFiles,
            step: None,
        }
    }
}

/// A cursor's turn at a tab.
struct Turn<'a> {
    shared: &'a Arc<Shared>,
    caller: Caller<'a>,
    page: Arc<Page>,
    view: OwnedMutexGuard<View>,
}

pub async fn call(
    shared: &Arc<Shared>,
    caller: Caller<'_>,
    call: BrowserCall,
) -> Result<ToolOutput> {
    let cursor = caller.cursor;
    let tab = call.tab().or_else(|| shared.tabs.lock().current(cursor));
    let (secrecy, news) = (Secrecy::of(&call), News::of(&call, tab));
    let is_of_page = !matches!(call, BrowserCall::Tabs(_) | BrowserCall::Logs(_));
    let opens = matches!(
        (&call, tab),
        (BrowserCall::Open(_), _) | (BrowserCall::Navigate(_), None)
    );
    let may_act =
        call.effect() == Effect::Input && !opens && tab.is_some_and(|tab| !is_refused(shared, tab));
    news.wait(shared, cursor).await;
    let mut outcome = dispatch(shared, caller, call, tab).await;
    let used = if opens {
        shared
            .tabs
            .lock()
            .current(cursor)
            .filter(|new| Some(*new) != tab)
    } else {
        tab
    };
    if let Some(used) = used.filter(|_| is_of_page) {
        outcome = conclude(shared, used, may_act, outcome).await;
    }
    match outcome {
        // A script's value stays plain JSON.
        Ok(output) if matches!(secrecy, Secrecy::Verbatim) => {
            let note = Some(
                news.add(shared, cursor, String::new())
                    .trim_end()
                    .to_owned(),
            );
            Ok(ToolOutput {
                note: note.filter(|note| !note.is_empty()),
                ..output
            })
        }
        Ok(output) => Ok(ToolOutput {
            text: news.add(shared, cursor, secrecy.hide(output.text)),
            ..output
        }),
        Err(error) => Err(Error {
            message: news.add(shared, cursor, hide_in_text(&error.message)),
            ..error
        }),
    }
}

async fn dispatch(
    shared: &Arc<Shared>,
    caller: Caller<'_>,
    call: BrowserCall,
    tab: Option<TabId>,
) -> Result<ToolOutput> {
    let cursor = caller.cursor;
    // These take no turn, so they work while another call holds the tab.
    let text = match (call, tab) {
        (BrowserCall::Tabs(_), _) => return tabs::list(shared, cursor).await,
        (BrowserCall::Open(open), _) => {
            return tabs::open(shared, caller, open.url.as_deref(), open.isolated).await;
        }
        (BrowserCall::Navigate(to), None) => {
            return tabs::open(shared, caller, Some(&to.url), false).await;
        }
        (_, None) => return Err(no_tab()),
        (BrowserCall::Action(order), Some(tab)) if order.action == TabAction::Close => {
            tabs::close(shared, cursor, tab).await?
        }
        (BrowserCall::Action(order), Some(tab))
            if order.action == TabAction::Reload && has_met_fault(shared, tab) =>
        {
            shared.load(tab, Need::Reload).await?;
            News::OnceRestored(tab).wait(shared, cursor).await;
            let mut turn = Turn::take(shared, caller, tab).await?;
            let report = turn.arrive("Reloaded.").await;
            let report = report.map_err(|fault| turn.page.explain(fault))?;
            turn.write(report, Scope::default())
        }
        (BrowserCall::Logs(logs), Some(tab)) => {
            let hider = shared.hider();
            inspect::logs(
                &*page_of(shared, tab).await?,
                logs.filter.as_deref(),
                &hider,
            )
        }
        (BrowserCall::Wait(wait), Some(tab)) => read::wait(shared, caller, tab, wait).await?,
        (call, Some(tab)) => {
            if let BrowserCall::Navigate(to) = &call
                && is_refused(shared, tab)
            {
                address::parse(&to.url)?;
                shared.load(tab, Need::Leave).await?;
            }
            let mut turn = Turn::take(shared, caller, tab).await?;
            return turn
                .run(call)
                .await
                .map_err(|fault| turn.page.explain(fault));
        }
    };
    Ok(ToolOutput::text(text))
}

fn has_met_fault(shared: &Shared, tab: TabId) -> bool {
    shared.tabs.lock().mark(tab).is_some()
}

fn is_refused(shared: &Shared, tab: TabId) -> bool {
    refusal(tab, shared.tabs.lock().mark(tab)).is_some()
}

/// If the tab was ended during a call, that is the call's answer, whatever else it met as the page went.
async fn conclude(
    shared: &Shared,
    tab: TabId,
    may_have_acted: bool,
    outcome: Result<ToolOutput>,
) -> Result<ToolOutput> {
    let page = shared.tabs.lock().page(tab);
    let health = page.map(|page| page.activity().health);
    if health == Some(Health::Crashed) && shared.runner.is_guarded() {
        tokio::time::sleep(2 * REPORT_DELAY).await;
    }
    let mut tabs = shared.tabs.lock();
    if outcome.is_ok() && health == Some(Health::Alive) {
        tabs.acquit(tab);
    }
    match (refusal(tab, tabs.mark(tab)), outcome) {
        (_, Err(error)) if matches!(error.code, Code::InvalidArgument | Code::Forbidden) => {
            Err(error)
        }
        (Some(refusal), _) if may_have_acted => Err(Error {
            message: format!(
                "{} The action may have been done, so look before repeating it.",
                refusal.message
            ),
            ..refusal
        }),
        (Some(refusal), _) => Err(refusal),
        (None, outcome) => outcome,
    }
}

fn no_tab() -> Error {
    Error::new(
        Code::NotFound,
        "you have no tab yet; use browser_open, or see browser_tabs",
    )
}

fn no_such_tab(tab: TabId) -> Error {
    Error::new(
        Code::NotFound,
        format!("there is no {tab}; see browser_tabs"),
    )
}

async fn page_of(shared: &Arc<Shared>, tab: TabId) -> Result<Arc<Page>> {
    shared
        .tabs
        .lock()
        .get(tab)
        .ok_or_else(|| no_such_tab(tab))?;
    shared.chromium().await?;
    shared.load(tab, Need::Use).await?;
    shared.tabs.lock().page(tab).ok_or_else(|| no_such_tab(tab))
}

fn optional_ref(text: Option<&String>) -> Outcome<Option<Ref>> {
    Ok(text.map(|text| Ref::parse(text)).transpose()?)
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.shared
            .tabs
            .lock()
            .numbering
            .note_ref(self.page.tab, self.view.last_ref());
    }
}

impl<'a> Turn<'a> {
    async fn take(shared: &'a Arc<Shared>, caller: Caller<'a>, tab: TabId) -> Result<Self> {
        let view = shared
            .tabs
            .lock()
            .get(tab)
            .map(|entry| entry.view.clone())
            .ok_or_else(|| no_such_tab(tab))?;
        let view = view.lock_owned().await;
        Ok(Self {
            shared,
            caller,
            page: page_of(shared, tab).await?,
            view,
        })
    }

    async fn run(&mut self, call: BrowserCall) -> Outcome<ToolOutput> {
        if !matches!(
            call,
            BrowserCall::Navigate(_) | BrowserCall::Action(_) | BrowserCall::Dialog(_)
        ) {
            self.await_document().await?;
        }
        let sending = Sending::of(&call);
        let report = match call {
            BrowserCall::Snapshot(call) => return self.snapshot(call).await.map(ToolOutput::text),
            BrowserCall::Find(call) => return self.find(&call.query).await.map(ToolOutput::text),
            BrowserCall::Eval(call) => {
                return self.eval(call.expression).await.map(ToolOutput::text);
            }
            BrowserCall::Screenshot(call) => return self.screenshot(call).await,
            BrowserCall::Navigate(call) => self.navigate(&call.url).await,
            BrowserCall::Action(call) => self.tab_action(call.action).await,
            BrowserCall::Click(call) => self.click(call).await,
            BrowserCall::Hover(call) => self.hover(call).await,
            BrowserCall::Scroll(call) => self.scroll(call).await,
            BrowserCall::Drag(call) => self.drag(call).await,
            BrowserCall::Fill(call) => self.fill(call).await,
            BrowserCall::Type(call) => self.type_text(call).await,
            BrowserCall::Press(call) => self.press(call).await,
            BrowserCall::Select(call) => self.select(call).await,
            BrowserCall::Upload(call) => {
                self.chromium()?.stand_ins.end_those_used_in(&self.page);
                self.upload(call, self.caller.files).await
            }
            BrowserCall::Dialog(call) => self.answer(call).await,
            BrowserCall::Emulate(call) => {
                self.view.sizes.expect_change();
                self.emulate(call).await
            }
            BrowserCall::Open(_)
            | BrowserCall::Tabs(_)
            | BrowserCall::Logs(_)
            | BrowserCall::Wait(_) => {
                Err(Error::new(Code::Internal, "this tool takes no turn at a tab").into())
            }
        }?;
        let mut report = self.sign_in_unasked(report).await?;
        self.remind(sending, &mut report).await;
        Ok(ToolOutput {
            typed_into: report.typed_into,
            ..ToolOutput::text(self.write(report, Scope::default()))
        })
    }

    /// Waits for a document that is on its way, as a restored tab's is, and refuses a tab that tools cannot use.
    async fn await_document(&self) -> Outcome<()> {
        self.page.wait_while(Activity::loading_until).await?;
        let activity = self.page.activity();
        if activity.navigation.is_some() {
            return Err(Fault::Silent);
        }
        Ok(crate::address::check_readable(&activity.url)?)
    }

    fn action(&mut self) -> Action<'_> {
        Action::new(&self.page, &mut self.view)
    }

    /// Writes a reply, and announces each challenge in it once for as long as it stays.
    fn write(&mut self, mut report: Report, scope: Scope) -> String {
        // Here the rest of the reply can make room for the note.
        report.notes.splice(
            ..0,
            reply::reload_note(self.shared, self.caller.cursor, self.page.tab),
        );
        report.notes.extend(self.view.sizes.take_news());
        if let Some(reading) = report.reading.as_ref().filter(|_| scope.root.is_none()) {
            let (tab, url) = (self.page.tab, &reading.url);
            for provider in reading
                .challenges
                .iter()
                .filter(|provider| !self.view.announced.contains(provider))
            {
                let (cursor, provider) = (Some(self.caller.cursor.clone()), provider.clone());
                self.shared.notify(Notice::ChallengeDetected {
                    tab,
                    cursor,
                    provider,
                    url: hide_in_address(&clip(url, 500)),
                });
            }
            self.view.announced.clone_from(&reading.challenges);
            self.shared
                .change_tabs(|tabs| tabs.retitle(tab, &reading.title));
        }
        let Some(findings) = self.caller.step else {
            return report.write(&mut self.view, scope);
        };
        let mut findings = findings.lock();
        let is_left_for_the_end = findings.is_last && scope == Scope::default();
        if !report.is_snapshot || is_left_for_the_end {
            return report.write_step(&mut self.view, &mut findings);
        }
        // The reply may have to cut this snapshot, so it does not count as having told what the steps changed.
        let untold = self.view.untold.take();
        let snapshot = report.write(&mut self.view, scope);
        self.view.untold = untold;
        snapshot
    }
}
