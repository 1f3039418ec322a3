//! One client: its sessions, and its commands that Chromium has yet to answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agora_api::{CursorId, TabId};
use bytes::Bytes;
use serde_json::{Value, json};

use super::input::Hand;
use super::message::{self, Caller, Refusal};
use super::orders::{AutoAttach, Place};
use super::outbox::{Ending, Outbox};
use super::targets::{Filter, Kind, Seen};
use crate::chromium::cdp::Session;

/// A client with more than either of these unanswered is closed.
const MAX_UNANSWERED: usize = 2048;
const MAX_UNANSWERED_BYTES: usize = 160 << 20;
pub const MAX_SESSIONS: usize = 1024;

pub type PeerId = u64;

pub struct Peer {
    pub cursor: CursorId,
    /// The session with the browser that all clients share.
    pub browser: Session,
    pub outbox: Arc<Outbox>,
    /// By their ids. The connection's own has an empty one.
    pub sessions: HashMap<String, Attachment>,
    /// What it may see, as of the last change.
    pub seen: Vec<Seen>,
    /// Pages that did not answer as it connected. It is shown each once that does.
    pub hung: HashSet<String>,
    /// The contexts that it has made, and whether each ends with the connection.
    pub contexts: HashMap<String, bool>,
    pub contexts_on_the_way: usize,
    /// The contexts in which it has set permissions. `None` is the shared one.
    pub permitted_in: HashSet<Option<String>>,
    /// Its commands that a task of their own is carrying out.
    pub tasks: usize,
    pub hand: Hand,
    asked: HashMap<u64, Asked>,
    asked_bytes: usize,
    last_made_up: u64,
}

pub struct Attachment {
    /// The session that was told of this one.
    pub parent: Option<String>,
    /// The session through which Chromium attached it. It is empty for one that only Agora knows of.
    pub through: String,
    pub target: String,
    pub kind: Kind,
    pub tab: Option<TabId>,
    pub place: Place,
    /// Whether Chromium attached it through its parent, and so also reports its end there.
    pub is_child: bool,
    /// Whether its target waits until the client lets it run.
    pub is_waiting: bool,
    /// What it wants to discover, and what it has been told of each target.
    pub discovery: Option<(Filter, HashMap<String, Arc<Value>>)>,
    /// What it wants attached, and the targets for which that has been done.
    pub auto_attach: Option<(AutoAttach, HashSet<String>)>,
    pub hears_of_downloads: bool,
    pub wants_trace_as_stream: bool,
}

pub struct Asked {
    pub caller: Option<Caller>,
    pub then: Then,
    bytes: usize,
}

/// What to make of Chromium's reply.
pub enum Then {
    Relay,
    /// The same, for input, which a takeover waits for.
    RelayAfterInput,
    RelayCookies,
    /// The command was sent only so that this reply would follow those to earlier ones.
    Reply(Value),
    ListTargets(Filter),
    Describe(String),
    Attached(Box<Attachment>),
    /// The session is one that the client is not told of.
    Detach {
        through: String,
        session: String,
    },
}

impl Attachment {
    pub fn new(parent: Option<&str>, target: &Seen) -> Self {
        let place = match target.kind {
            Kind::Browser | Kind::Tab => Place::Browser,
            _ if target.is_isolated => Place::Isolated,
            _ => Place::Shared,
        };
        Self {
            parent: parent.map(Into::into),
            through: String::new(),
            target: target.id.clone(),
            kind: target.kind,
            tab: target.tab,
            place,
            is_child: false,
            is_waiting: false,
            discovery: None,
            auto_attach: None,
            hears_of_downloads: false,
            wants_trace_as_stream: false,
        }
    }
}

impl Peer {
    pub fn new(cursor: CursorId, browser: Session, hung: HashSet<String>) -> Self {
        let own = Attachment::new(None, &Seen::browser());
        Self {
            cursor,
            browser,
            outbox: Arc::default(),
            sessions: [(String::new(), own)].into(),
            seen: vec![Seen::browser()],
            hung,
            contexts: HashMap::new(),
            contexts_on_the_way: 0,
            permitted_in: HashSet::new(),
            tasks: 0,
            hand: Hand::default(),
            asked: HashMap::new(),
            asked_bytes: 0,
            last_made_up: 0,
        }
    }

    pub fn find(&self, target: &str) -> Result<&Seen, Refusal> {
        let found = self.seen.iter().find(|seen| seen.id == target);
        found.ok_or_else(Refusal::no_target)
    }

    pub fn reply(&self, caller: &Caller, outcome: Result<Value, Refusal>) {
        self.outbox.push(caller.reply(outcome));
    }

    pub fn tell(&self, session: &str, method: &str, params: &Value) {
        let event = message::event(session, method, &params.to_string());
        self.outbox.push(event);
    }

    /// Sends Chromium a command. Its reply comes to [`Self::take_asked`].
    pub fn ask(
        &mut self,
        to: &Session,
        method: &str,
        params: Bytes,
        caller: Option<Caller>,
        then: Then,
    ) {
        let bytes = params.len();
        if self.unanswered() >= MAX_UNANSWERED || self.asked_bytes + bytes > MAX_UNANSWERED_BYTES {
            return self.outbox.end(Ending::TooManyCommands);
        }
        let id = to.relay(method, params);
        self.asked_bytes += bytes;
        self.asked.insert(
            id,
            Asked {
                caller,
                then,
                bytes,
            },
        );
    }

    pub fn ask_browser(
        &mut self,
        method: &str,
        params: &Value,
        caller: Option<Caller>,
        then: Then,
    ) {
        let browser = self.browser.clone();
        self.ask(&browser, method, params.to_string().into(), caller, then);
    }

    /// Clients rely on hearing of the sessions that a command has led to before they get its reply.
    pub fn reply_after_attaching(&mut self, caller: Caller, result: Value) {
        if self.attachings().next().is_some() {
            self.ask_browser(
                "Browser.getVersion",
                &json!({}),
                Some(caller),
                Then::Reply(result),
            );
        } else {
            self.reply(&caller, Ok(result));
        }
    }

    /// The ids of the commands that are attaching it to a target.
    pub fn attachings(&self) -> impl Iterator<Item = u64> {
        let attaching = self
            .asked
            .iter()
            .filter(|(_, asked)| matches!(asked.then, Then::Attached(_)));
        attaching.map(|(id, _)| *id)
    }

    pub fn begin_task(&mut self) {
        self.tasks += 1;
        if self.unanswered() > MAX_UNANSWERED {
            self.outbox.end(Ending::TooManyCommands);
        }
    }

    pub fn take_asked(&mut self, id: u64) -> Option<Asked> {
        let asked = self.asked.remove(&id)?;
        self.asked_bytes -= asked.bytes;
        if asked.caller.is_none() {
            self.outbox.signal();
        }
        Some(asked)
    }

    pub fn unanswered(&self) -> usize {
        self.asked.len() + self.tasks
    }

    pub fn has_input_on_its_way(&self) -> bool {
        let is_input = |asked: &Asked| matches!(asked.then, Then::RelayAfterInput);
        self.asked.values().any(is_input)
    }

    /// Chromium never answers the commands of a session that has ended.
    pub fn abandon(&mut self, session: &str) {
        let is_lost = |asked: &Asked| {
            if let Then::Detach {
                session: own,
                through,
            } = &asked.then
            {
                return own == session || through == session;
            }
            let is_its = |caller: &Caller| caller.session == session;
            asked.caller.as_ref().is_some_and(is_its) && !matches!(asked.then, Then::Attached(_))
        };
        for (_, asked) in self.asked.extract_if(|_, asked| is_lost(asked)) {
            self.asked_bytes -= asked.bytes;
            if let Some(caller) = asked.caller {
                self.outbox.push(caller.reply(Err(Refusal::no_session())));
            }
        }
    }

    /// An id for a session that only Agora knows of.
    pub fn make_up_session(&mut self) -> String {
        self.last_made_up += 1;
        format!("{:032X}", self.last_made_up)
    }
}
