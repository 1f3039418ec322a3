//! Playwright, Puppeteer and other clients of the DevTools protocol, each of which sees one cursor's tabs.
//!
//! Clients share Chromium's one pipe. What they send to their own pages passes through. What they send to the
//! browser is answered here, as Chromium would answer if it had no other tabs.
//!
//! | Module | Job |
//! |---|---|
//! | `methods`, `orders` | What a client may ask, and what each command comes to |
//! | `targets`, `history` | What a cursor may see |
//! | `connecting`, `hub`, `peer` | Letting a client in; all clients; one of them |
//! | `commands`, `hearing` | From a client to Chromium, and back |
//! | `showing`, `holding` | Targets and sessions; new pages, which wait for their client |
//! | `downloads`, `input`, `trace` | Downloads; the pointer and takeovers; performance traces |
//! | `message`, `outbox` | The protocol's messages, and those that have yet to be sent |

mod commands;
mod connecting;
mod downloads;
mod hearing;
mod history;
mod holding;
mod hub;
mod input;
mod message;
mod methods;
mod orders;
mod outbox;
mod peer;
mod showing;
mod targets;
mod trace;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agora_api::{CursorId, TabId};
use agora_outline::clip;
use agora_runner::Root;
use chromiumoxide_cdp::cdp::browser_protocol::target::DisposeBrowserContextParams;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

pub(crate) use self::hub::Clients;
use self::hub::Hub;
use self::message::Refusal;
pub use self::message::{Answer, Command, Witness};
use self::orders::Order;
pub use self::outbox::Ending;
use self::outbox::Outbox;
use self::peer::PeerId;
pub(crate) use self::targets::KINDS;
use self::targets::Kind;
use crate::Shared;
use crate::chromium::Chromium;
use crate::tools::upload::sources;

/// So many of a client's commands may be in Chromium at once, which keeps its queue short for others.
const WINDOW: usize = 128;
/// Commands that are unanswered after this are waiting for something, and no longer count against the window.
const LONG_WAIT: Duration = Duration::from_millis(100);
/// A client's commands wait while it has more than this to read.
const READING_ROOM: usize = 4 << 20;

/// One connection. It knows nothing of locks or takeovers: its caller decides when each command may run.
pub struct Client {
    shared: Arc<Shared>,
    chromium: Arc<Chromium>,
    cursor: CursorId,
    id: PeerId,
    outbox: Arc<Outbox>,
    long_waits: AtomicUsize,
}

/// A command that is allowed, and can run without any wait.
pub struct Prepared {
    command: Command,
    order: Order,
}

/// The contexts that a client wanted to end with it.
pub struct Leftovers {
    chromium: Arc<Chromium>,
    contexts: Vec<String>,
}

impl Leftovers {
    pub fn tabs(&self) -> Vec<TabId> {
        let hub = self.chromium.clients.lock();
        let pages = self
            .contexts
            .iter()
            .flat_map(|context| hub.pages_in(context));
        pages.map(|page| page.tab).collect()
    }

    /// Without this, their tabs stay the cursor's, and are saved with all others.
    pub fn end(self) {
        for context in self.contexts {
            self.chromium.clients.lock().give_up_context(&context);
            self.chromium
                .session
                .post(DisposeBrowserContextParams::new(context));
        }
    }
}

impl Client {
    /// The tabs that a command acts on.
    pub fn tabs_of(&self, command: &Command) -> Vec<TabId> {
        let hub = self.chromium.clients.lock();
        let Some(peer) = hub.peers.get(&self.id) else {
            return Vec::new();
        };
        let params = || command.read_params().unwrap_or_default();
        let tab = match command.method.as_str() {
            "Target.disposeBrowserContext" => {
                let pages = hub.pages_in(targets::text(&params(), "browserContextId"));
                return pages.iter().map(|page| page.tab).collect();
            }
            "Target.closeTarget" | "Target.activateTarget" => {
                let target = peer.find(targets::text(&params(), "targetId"));
                target.ok().and_then(|target| target.tab)
            }
            _ => peer
                .sessions
                .get(&command.caller.session)
                .and_then(|own| own.tab),
        };
        tab.into_iter().collect()
    }

    /// Does all that a command needs first. If it is refused, the client is told why.
    pub async fn prepare(&self, command: Command, files: Root) -> Option<Prepared> {
        self.until_there_is_room().await;
        match self.check(&command, files).await {
            Ok(order) => Some(Prepared { command, order }),
            Err(refusal) => {
                self.outbox.push(command.caller.reply(Err(refusal)));
                None
            }
        }
    }

    pub fn run(&self, Prepared { command, order }: Prepared) {
        let mut hub = self.chromium.clients.lock();
        if let Some(peer) = hub.peers.get_mut(&self.id) {
            peer.take_back();
        }
        self.run_or_refuse(&mut hub, command, Ok(order));
    }

    /// Runs a command at once if it only lets a page go on that is waiting for the client, which needs nobody's leave.
    /// Any other is given back.
    pub fn unblock(&self, command: Command) -> Option<Command> {
        let mut hub = self.chromium.clients.lock();
        let peer = hub.peers.get(&self.id);
        let session = peer.and_then(|peer| peer.sessions.get(&command.caller.session));
        let is_new = session.is_some_and(|own| own.is_waiting || own.kind == Kind::Tab);
        let unblocks =
            methods::only_unblocks(&command.method) || is_new && methods::sets_up(&command.method);
        if !unblocks {
            return Some(command);
        }
        let order = self.judge(&hub, &command);
        self.run_or_refuse(&mut hub, command, order);
        None
    }

    pub fn refuse(&self, command: &Command, cause: impl ToString) {
        self.outbox
            .push(command.caller.reply(Err(Refusal::new(cause))));
    }

    /// Whether it has begun a click and not ended it.
    pub fn is_clicking(&self) -> bool {
        let hub = self.chromium.clients.lock();
        hub.peers
            .get(&self.id)
            .is_some_and(|peer| peer.hand.is_clicking)
    }

    pub fn give_up_click(&self) {
        if let Some(peer) = self.chromium.clients.lock().peers.get_mut(&self.id) {
            peer.hand.is_clicking = false;
        }
    }

    pub fn unanswered(&self) -> usize {
        let hub = self.chromium.clients.lock();
        hub.peers.get(&self.id).map_or(0, |peer| peer.unanswered())
    }

    pub async fn until_all_is_answered(&self) {
        self.outbox.until(|| self.unanswered() == 0).await;
    }

    /// The next reply or event, as JSON without any credential's value. It counts as unsent until this is called again.
    pub fn next_message(&self) -> Option<Vec<u8>> {
        let message = self.outbox.take()?;
        let hider = self.shared.hider();
        Some(
            hider
                .hide_in_json_text(&message)
                .map_or(message, String::into_bytes),
        )
    }

    pub async fn until_there_is_a_message(&self) {
        self.outbox.until(|| self.outbox.has_messages()).await;
    }

    /// Waits until the browser has ended the connection.
    pub async fn ended(&self) -> Ending {
        self.outbox.ended().await
    }

    /// Ends its sessions, as dropping it does.
    pub fn leave(&self) -> Leftovers {
        Leftovers {
            contexts: self.chromium.clients.lock().remove(self.id),
            chromium: self.chromium.clone(),
        }
    }

    async fn until_there_is_room(&self) {
        self.outbox
            .until(|| self.outbox.bytes() < READING_ROOM)
            .await;
        let has_room = || {
            let unanswered = self.unanswered();
            let long_waits = self.long_waits.fetch_min(unanswered, Ordering::Relaxed);
            unanswered < long_waits + WINDOW
        };
        if !has_room()
            && timeout(LONG_WAIT, self.outbox.until(has_room))
                .await
                .is_err()
        {
            self.long_waits.store(self.unanswered(), Ordering::Relaxed);
        }
    }

    fn judge(&self, hub: &Hub, command: &Command) -> Result<Order, Refusal> {
        let peer = hub.peers.get(&self.id);
        let session = peer.and_then(|peer| peer.sessions.get(&command.caller.session));
        command.check_readable()?;
        let place = session.ok_or_else(Refusal::no_session)?.place;
        orders::judge(command, place, || hub.contexts_of(&self.cursor))
    }

    async fn check(&self, command: &Command, files: Root) -> Result<Order, Refusal> {
        let mut order = self.judge(&self.chromium.clients.lock(), command)?;
        match (command.method.as_str(), &mut order) {
            ("DOM.setFileInputFiles", Order::PassAs(params)) => {
                self.check_files(params.get_mut("files"), files).await?;
            }
            ("Target.closeTarget" | "Page.close", _) => {
                for tab in self.tabs_of(command) {
                    self.shared
                        .prepare_close(self.shared.heir_to_window(Some(tab)))
                        .await;
                }
            }
            _ => {}
        }
        Ok(order)
    }

    /// Puts the real path in place of each that the client gave, unless one leads out of `root`.
    async fn check_files(&self, paths: Option<&mut Value>, root: Root) -> Result<(), Refusal> {
        let Some(paths) = paths else { return Ok(()) };
        let given = Vec::<String>::deserialize(&*paths)
            .map_err(|_| Refusal::invalid("files must be a list of paths"))?;
        let home = self.shared.runner.path(Root::Home);
        let is_elsewhere =
            |path: &&String| path.starts_with('/') && !Path::new(path).starts_with(home);
        if let Some(path) = given.iter().find(is_elsewhere) {
            let (path, home) = (clip(path, 200), home.display());
            return Err(Refusal::new(format!(
                "cannot upload {path:?}: the browser has only the workspace's files. Put it there first, and name it {home}/Uploads/NAME"
            )));
        }
        if !given.is_empty() {
            let found = sources::resolve(&self.shared.runner, root, &given).await;
            let real = found
                .map_err(Refusal::new)?
                .into_iter()
                .map(|file| file.path);
            *paths = json!(real.collect::<Vec<_>>());
        }
        Ok(())
    }

    fn run_or_refuse(&self, hub: &mut Hub, command: Command, order: Result<Order, Refusal>) {
        let caller = command.caller.clone();
        if let Err(refusal) = order.and_then(|order| self.carry_out(hub, command, order)) {
            self.outbox.push(caller.reply(Err(refusal)));
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.leave();
    }
}
