//! Puts a client's commands in the action log.
//!
//! No reply waits for that. Commands that have been answered queue for a task of their connection's, which joins them
//! into actions, pictures their tabs and passes them on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{Actor, Code, CursorId, Scene, TabId, trace};
use agora_browser::{Answer, Browser, Command, Witness};
use agora_recording::entries::cdp::{Aim, CommandEntry, Question, is_action};
use agora_recording::entries::{Author, Cleaner};
use agora_recording::log::Row;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::caller::owner;
use crate::workspace::History;

/// A command that finds this many waiting is dropped, and the log has a gap.
const QUEUE: usize = 8192;
/// Commands are gathered for this long, so that a busy script costs the log few writes.
const GATHERING: Duration = Duration::from_millis(40);
/// A run of like commands is logged once it has paused for this long, or has gone on for the longest.
const RUN_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_RUN: Duration = Duration::from_millis(800);

/// One connection's way into the log.
#[derive(Clone)]
pub struct Logger(Arc<Shared>);

struct Shared {
    history: History,
    browser: Browser,
    actor: Actor,
    /// The root of the cursor's tree as it connected.
    tree: CursorId,
    request_id: Option<String>,
    ended: mpsc::Sender<CommandEntry>,
}

/// A command on its way. It is logged when it is answered, or else when it is dropped.
pub struct Watched {
    logger: Logger,
    method: String,
    tab: Option<TabId>,
    started: Instant,
    /// A command that is no action has none, unless it is refused.
    entry: Mutex<Option<CommandEntry>>,
}

impl Logger {
    /// The task ends once the logger and its commands have been dropped, and all of them are in the log.
    pub fn start(
        history: &History,
        browser: &Browser,
        actor: &Actor,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (ended, queue) = mpsc::channel(QUEUE);
        let request_id = trace::Context::current().request_id;
        let logger = Self(Arc::new(Shared {
            history: history.clone(),
            browser: browser.clone(),
            actor: actor.clone(),
            tree: history.author(actor).tree,
            request_id: request_id.as_deref().map(Into::into),
            ended,
        }));
        (logger, pass_on(history.clone(), actor.clone(), queue))
    }

    pub fn watch(&self, command: &mut Command, tab: Option<TabId>) -> Arc<Watched> {
        let is_action = is_action(command.method()) && !command.is_routine();
        let entry = is_action.then(|| self.begin(command.method(), command.params(), tab));
        let watched = Arc::new(Watched {
            logger: self.clone(),
            method: command.method().into(),
            tab,
            started: Instant::now(),
            entry: Mutex::new(entry),
        });
        command.set_witness(watched.clone());
        watched
    }

    fn cleaner(&self) -> Cleaner {
        self.0.history.cleaner(&self.0.tree)
    }

    fn begin(&self, method: &str, params: &[u8], tab: Option<TabId>) -> CommandEntry {
        let Shared { history, actor, .. } = &*self.0;
        history.log().expect_action();
        let cleaner = self.cleaner();
        let mut entry = CommandEntry::begin(&history.author(actor), method, params, &cleaner);
        entry.action.tab = tab;
        if entry.action.url.is_none() {
            let address = tab.and_then(|tab| self.0.browser.address_of(tab));
            entry.action.url = address.map(|address| cleaner.address(&address));
        }
        entry.action.request_id.clone_from(&self.0.request_id);
        entry
    }
}

impl Watched {
    /// Call just before the command runs. It asks the page what a click or a text will reach.
    pub async fn aim(&self) {
        let question = self.entry.lock().as_ref().and_then(CommandEntry::question);
        let (Some(question), Some(tab)) = (question, self.tab) else {
            return;
        };
        let point = match question {
            Question::At { x, y } => Some((x, y)),
            Question::Focus => None,
        };
        let Shared {
            history, browser, ..
        } = &*self.logger.0;
        let Some((label, typed_into)) = browser.aimed_at(tab, point).await else {
            return;
        };
        let aim = Aim { label, typed_into };
        let mut entry = self.entry.lock();
        let text = entry
            .as_mut()
            .and_then(|it| it.aim(&aim, &self.logger.cleaner()));
        if let Some(text) = text {
            history.note_typed_secret(&self.logger.0.tree, text);
        }
    }

    fn end(&self, mut entry: CommandEntry) {
        entry.action.duration_ms = self.started.elapsed().as_millis() as u64;
        if self.logger.0.ended.try_send(entry).is_err() {
            self.logger.0.history.log().note_missed();
        }
    }
}

impl Witness for Watched {
    fn hear(&self, answer: Answer<'_>) {
        // This runs as Chromium's pipe is read, so it asks nothing of the browser.
        let entry = match (self.entry.lock().take(), answer) {
            // Clients ask for the events of every domain that they know, and do without those that are refused.
            (None, Answer::Forbidden(_)) if !self.method.ends_with(".enable") => {
                Some(self.logger.begin(&self.method, b"{}", None))
            }
            (entry, _) => entry,
        };
        let Some(mut entry) = entry else { return };
        let cleaner = self.logger.cleaner();
        match answer {
            Answer::Result(result) => entry.succeed(result, &cleaner),
            Answer::Failure(cause) => entry.fail(Code::Refused, cause, &cleaner),
            Answer::Forbidden(cause) => entry.fail(Code::Forbidden, cause, &cleaner),
        }
        self.end(entry);
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if let Some(mut entry) = self.entry.get_mut().take() {
            entry.action.fail(Code::Cancelled);
            entry.action.summary = "The connection closed before the reply.".into();
            self.end(entry);
        }
    }
}

async fn pass_on(history: History, actor: Actor, mut queue: mpsc::Receiver<CommandEntry>) {
    let cursor = owner(&actor);
    // The last action is held back while its run may go on.
    let mut held: Option<(CommandEntry, Instant)> = None;
    loop {
        let first = match &held {
            Some(_) => timeout(RUN_PAUSE, queue.recv()).await.ok().flatten(),
            None => match queue.recv().await {
                None => return,
                first => first,
            },
        };
        let _awaited = history.delay_readers().await;
        let is_flowing = first.is_some();
        if is_flowing {
            sleep(GATHERING).await;
        }
        let (earlier, since) = held.take().unzip();
        let mut actions = Vec::from_iter(earlier);
        let waiting = std::iter::from_fn(|| queue.try_recv().ok()).take(QUEUE);
        for entry in first.into_iter().chain(waiting) {
            let apart = match actions.last_mut() {
                Some(last) => last.join(entry),
                None => Some(entry),
            };
            actions.extend(apart);
        }
        let since = since.filter(|_| actions.len() == 1);
        let since = since.unwrap_or_else(Instant::now);
        if is_flowing && since.elapsed() < LONGEST_RUN {
            held = actions.pop_if(|it| it.is_open()).map(|it| (it, since));
        }
        store(&history, history.author(&actor), &cursor, actions).await;
    }
}

/// The script has not waited, so the actions that are stored together share one picture of each tab.
async fn store(history: &History, author: Author, cursor: &CursorId, actions: Vec<CommandEntry>) {
    let mut scenes = HashMap::<TabId, Option<Scene>>::new();
    for mut entry in actions {
        if let Some(tab) = entry.action.tab.filter(|_| !entry.action.helper) {
            let scene = match scenes.get(&tab) {
                Some(scene) => scene.clone(),
                None => history.scene_in_tab(cursor, tab).await,
            };
            entry.action.scene.clone_from(&scene);
            scenes.insert(tab, scene);
        }
        let row = Row {
            action: entry.action,
            tree: author.tree.clone(),
        };
        history.log().push(row, None);
    }
}
