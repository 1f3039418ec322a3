//! The workspace's event log.

use std::sync::LazyLock;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Actor, Answer, CursorId, CursorStatus, Layout, NetworkRule, PostKind, Surface, TabId, WindowId,
    WorkspaceId,
};

/// Something that happened, before the log gives it an id and a time.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type")]
pub enum Notice {
    /// The workspace started, or came back from a suspend or a crash.
    #[serde(rename = "workspace.started")]
    WorkspaceStarted,
    /// It is in use again after being idle or frozen.
    #[serde(rename = "workspace.active")]
    WorkspaceActive,
    /// Nothing has used it for `idle_after`.
    #[serde(rename = "workspace.idle")]
    WorkspaceIdle,
    /// Its programs were stopped.
    #[serde(rename = "workspace.frozen")]
    WorkspaceFrozen,
    /// It saved its state and shut down.
    #[serde(rename = "workspace.suspended")]
    WorkspaceSuspended,
    /// Its screen has a new size.
    #[serde(rename = "workspace.resized")]
    WorkspaceResized { width: u32, height: u32 },
    /// Its windows have a new layout.
    #[serde(rename = "workspace.layout.changed")]
    LayoutChanged { layout: Layout },
    /// The desktop was running out of memory, so its greediest tab or program was ended.
    #[serde(rename = "workspace.out_of_memory")]
    OutOfMemory { message: String },
    /// A checkpoint was taken.
    #[serde(rename = "checkpoint.created")]
    CheckpointCreated { checkpoint: String },
    /// A checkpoint was restored.
    #[serde(rename = "checkpoint.restored")]
    CheckpointRestored { checkpoint: String },

    /// A cursor was declared, created or spawned.
    #[serde(rename = "cursor.created")]
    CursorCreated {
        cursor: CursorId,
        parent: Option<CursorId>,
    },
    /// A live cursor's status changed.
    #[serde(rename = "cursor.status")]
    CursorStatus {
        cursor: CursorId,
        status: CursorStatus,
    },
    /// A cursor reported progress. At most one a second is logged for each.
    #[serde(rename = "cursor.progress")]
    CursorProgress {
        cursor: CursorId,
        text: String,
        percent: Option<u8>,
    },
    /// A cursor got a message. Only its inbox has the text.
    #[serde(rename = "cursor.message")]
    CursorMessage { cursor: CursorId, from: String },
    /// A cursor moved to another parent or workspace.
    #[serde(rename = "cursor.transferred")]
    CursorTransferred {
        cursor: CursorId,
        parent: Option<CursorId>,
        workspace: WorkspaceId,
    },
    /// A cursor completed.
    #[serde(rename = "cursor.done")]
    CursorDone { cursor: CursorId },
    /// A cursor failed.
    #[serde(rename = "cursor.failed")]
    CursorFailed { cursor: CursorId, reason: String },
    /// A cursor was cancelled.
    #[serde(rename = "cursor.cancelled")]
    CursorCancelled { cursor: CursorId, reason: String },

    /// Something was posted on the board.
    #[serde(rename = "board.posted")]
    BoardPosted {
        cursor: CursorId,
        kind: PostKind,
        topic: String,
    },
    /// A surface was locked.
    #[serde(rename = "lock.acquired")]
    LockAcquired { surface: Surface, holder: Actor },
    /// A lock was released, expired or lost to a higher priority.
    #[serde(rename = "lock.released")]
    LockReleased { surface: Surface, holder: Actor },
    /// A cursor needs a person.
    #[serde(rename = "human.requested")]
    HumanRequested { cursor: CursorId, reason: String },
    /// A cursor no longer needs a person, although none has answered.
    #[serde(rename = "human.withdrawn")]
    HumanWithdrawn { cursor: CursorId },
    /// Someone took control, and agents' input is refused.
    #[serde(rename = "control.taken")]
    ControlTaken { by: Actor },
    /// Agents may act again. An `outcome` answers the request of `cursor`, or every request if that is null. `expired` means that the holder vanished, which answers none.
    #[serde(rename = "control.returned")]
    ControlReturned {
        by: Actor,
        expired: bool,
        cursor: Option<CursorId>,
        outcome: Option<Answer>,
        note: Option<String>,
    },

    /// Chromium started.
    #[serde(rename = "browser.started")]
    BrowserStarted,
    /// Chromium ended unexpectedly. Its tabs stay, and load when they are next used.
    #[serde(rename = "browser.crashed")]
    BrowserCrashed { reason: String },
    /// A tab opened.
    #[serde(rename = "browser.tab.opened")]
    TabOpened {
        tab: TabId,
        cursor: Option<CursorId>,
        url: String,
    },
    /// A tab closed.
    #[serde(rename = "browser.tab.closed")]
    TabClosed { tab: TabId },
    /// A tab's page crashed or ran out of memory.
    #[serde(rename = "browser.tab.crashed")]
    TabCrashed {
        tab: TabId,
        cursor: Option<CursorId>,
        reason: String,
    },
    /// A page shows a CAPTCHA.
    #[serde(rename = "browser.challenge.detected")]
    ChallengeDetected {
        tab: TabId,
        cursor: Option<CursorId>,
        provider: String,
        url: String,
    },
    /// A download reached the home folder.
    #[serde(rename = "browser.download.finished")]
    DownloadFinished {
        cursor: Option<CursorId>,
        path: String,
    },

    /// A site was given one of a credential's values. `by` says how.
    #[serde(rename = "credential.used")]
    CredentialUsed {
        name: String,
        key: String,
        origin: String,
        cursor: CursorId,
        by: CredentialUse,
    },

    /// The network rules refused a host. Each is logged once a minute at most, and `count` is the total so far.
    #[serde(rename = "network.denied")]
    NetworkDenied {
        host: String,
        port: u16,
        rule: NetworkRule,
        message: String,
        count: u64,
    },

    /// The display died and was started again.
    #[serde(rename = "desktop.restarted")]
    DesktopRestarted { reason: String },
    /// A window appeared.
    #[serde(rename = "window.opened")]
    WindowOpened { window: WindowId, title: String },
    /// A window went away.
    #[serde(rename = "window.closed")]
    WindowClosed { window: WindowId },
    /// An app was launched.
    #[serde(rename = "app.launched")]
    AppLaunched {
        cursor: Option<CursorId>,
        pid: u32,
        command: String,
    },
    /// A launched app ended.
    #[serde(rename = "app.exited")]
    AppExited {
        pid: u32,
        command: String,
        status: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CredentialUse {
    /// The value took the place of its stand-in in a request.
    Request,
    /// The value itself was put in a field.
    Typing,
    HttpAuthentication,
}

impl Notice {
    /// Every event type, with what it means.
    pub fn types() -> impl Iterator<Item = (&'static str, &'static str)> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Notice).to_value());
        let variants = SCHEMA["oneOf"].as_array().into_iter().flatten();
        variants.filter_map(|variant| {
            variant["properties"]["type"]["const"]
                .as_str()
                .zip(variant["description"].as_str())
        })
    }
}

/// An entry of the log. Its other fields depend on its `type`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub id: u64,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub r#type: String,
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct EventsQuery {
    /// Required unless the token implies it.
    pub workspace: Option<WorkspaceId>,
    /// Only events with a higher id. On a stream, `Last-Event-ID` wins.
    pub since: Option<u64>,
    /// Types or their prefixes, separated by commas, as in `control.returned,cursor.*`.
    pub types: Option<String>,
    /// Wait this long for a first match; 50000 at most.
    pub wait_ms: Option<u64>,
    /// Without `since`, start this many events before the newest, not at the oldest.
    pub last: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct EventPage {
    pub items: Vec<Event>,
    /// Pass this as `since` to miss nothing.
    pub next: u64,
    /// Present when events after `since` are no longer kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
}

/// The ids of events that were dropped, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub from: u64,
    pub to: u64,
}
