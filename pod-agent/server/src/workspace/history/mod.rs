//! What was done in the workspace. This joins the action log and the recordings to its cursors, tabs and takeovers.

mod entry;
mod reading;
mod scenes;
mod takeovers;
mod typed_secrets;
mod video;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{Actor, CursorId, Recording};
use agora_coordination::Team;
use agora_credentials::Keyring;
use agora_recording::entries::{self, Author, Cleaner};
use agora_recording::log::Log;
use agora_recording::media::Media;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, RwLockReadGuard, watch};
use tokio::task::spawn_blocking;

pub use self::entry::Entry;
use self::typed_secrets::TypedSecrets;
use super::Lifecycle;
use crate::caller::owner;
use crate::state::{Ledger, Neighbour};

/// Apps can fill a volume quickly, so its room is checked this often while there are recordings to give way.
const TIDY_EVERY: Duration = Duration::from_millis(500);

/// The files. They are opened before the ledger, which tells them of takeovers and asks them for room.
#[derive(Clone)]
pub struct Stores {
    log: Log,
    media: Media,
}

#[derive(Clone)]
pub struct History(Arc<Shared>);

struct Shared {
    stores: Stores,
    ledger: Ledger,
    lifecycle: Lifecycle,
    keyring: Keyring,
    /// This is `None` until it has been declared, so that nothing is deleted under a default that does not hold.
    settings: watch::Sender<Option<Recording>>,
    typed_secrets: Mutex<TypedSecrets>,
    /// It is read-locked while commands that have been answered are on their way into the log.
    on_the_way: RwLock<()>,
    /// Asks the recorder to catch up with the screen.
    frame_wanted: Notify,
    /// The video shows the screen up to this time.
    recorded_until: watch::Sender<Option<Instant>>,
    /// Why no video is being recorded, although it should be.
    video_problem: Mutex<Option<String>>,
}

impl Stores {
    pub(super) fn open(state: &Path) -> std::io::Result<Self> {
        let media = Media::new(state);
        let spare = media.clone();
        let log = Log::start(state, move || spare.give_way())?;
        Ok(Self { log, media })
    }

    pub(super) fn log(&self) -> &Log {
        &self.log
    }
}

impl Neighbour for Stores {
    fn hear(&self, team: &Team, notice: &agora_api::Notice) {
        if let Some(row) = takeovers::row_of(team, notice) {
            self.log.push(row, None);
        }
    }

    fn give_way(&self) -> bool {
        self.media.give_way()
    }
}

impl History {
    pub(super) fn new(
        stores: Stores,
        ledger: &Ledger,
        lifecycle: &Lifecycle,
        keyring: &Keyring,
    ) -> Self {
        let history = Self(Arc::new(Shared {
            stores,
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            keyring: keyring.clone(),
            settings: watch::Sender::default(),
            typed_secrets: Mutex::default(),
            on_the_way: RwLock::default(),
            frame_wanted: Notify::new(),
            recorded_until: watch::Sender::default(),
            video_problem: Mutex::default(),
        }));
        spawn_blocking(entries::prepare);
        tokio::spawn(history.clone().keep_tidy());
        history
    }

    pub(super) fn declare(&self, settings: Recording) {
        self.log().keep_for(settings.keep);
        self.0
            .settings
            .send_if_modified(|known| known.replace(settings) != Some(settings));
    }

    pub fn log(&self) -> &Log {
        &self.0.stores.log
    }

    pub fn author(&self, actor: &Actor) -> Author {
        author(&self.0.ledger.read().team, actor)
    }

    /// For the actions of the cursors whose root is `tree`.
    pub fn cleaner(&self, tree: &CursorId) -> Cleaner {
        let credentials = self.0.keyring.hider(Timestamp::now());
        let typed = self.0.typed_secrets.lock();
        Cleaner {
            credentials,
            typed_by_own_tree: typed.of_tree(tree),
            typed_by_anyone: typed.of_all(),
        }
    }

    /// While this is held, a read of the log waits a moment for what its holder is about to add.
    pub async fn delay_readers(&self) -> RwLockReadGuard<'_, ()> {
        self.0.on_the_way.read().await
    }

    /// Hides `secret` in all that is logged from now on, until the process ends.
    pub fn note_typed_secret(&self, tree: &CursorId, secret: String) {
        self.0.typed_secrets.lock().add(tree, secret);
    }

    /// Whether video and pictures may be taken now. Nothing of what a person does is recorded.
    fn may_record(&self) -> bool {
        let is_on = self.0.settings.borrow().is_some_and(|it| it.video);
        is_on && {
            let team = &self.0.ledger.read().team;
            let takeover = team.control(Timestamp::now());
            takeover.is_none_or(|lock| lock.holder.cursor().is_some())
        }
    }

    async fn keep_tidy(self) {
        let mut changes = self.0.settings.subscribe();
        loop {
            let settings = *changes.borrow_and_update();
            let mut has_work = false;
            if let Some(Recording { video, keep }) = settings {
                let media = self.0.stores.media.clone();
                let has_files = spawn_blocking(move || media.tidy(keep.duration())).await;
                has_work = video || has_files.unwrap_or(true);
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep(TIDY_EVERY), if has_work => {}
            }
        }
    }
}

/// The admin's token is usually a script's. It counts as a person's while it has control.
fn author(team: &Team, actor: &Actor) -> Author {
    let record = actor.cursor().and_then(|id| team.record(id).ok());
    let root = actor.cursor().and_then(|id| team.lineage(id).last());
    Author {
        actor: actor.clone(),
        name: record.map(|record| record.cursor.name.clone()),
        tree: root.map_or_else(|| owner(actor), |root| root.id().clone()),
        is_person: match actor {
            Actor::Cursor(_) => false,
            Actor::Human(_) => true,
            Actor::Admin => team.holds_control(actor, None, Timestamp::now()),
        },
    }
}
