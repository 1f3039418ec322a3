//! The thread that owns the log's file.
//!
//! While the volume has no room, changes wait in a transaction that is not committed. They can be read there, and they
//! leave the last of the room to the workspace's state.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use agora_api::{ActionPage, Code, Delay, Error, GapReason};
use anyhow::Result;
use jiff::Timestamp;
use rusqlite::ErrorCode;

use super::database::{Change, Database, FILE};
use super::{Message, Selection, Shared};
use crate::volume::Volume;

/// The log takes no more than this, nor more than a twentieth of its volume.
const MAX_BYTES: u64 = 128 << 20;
/// The state needs this much to set its reserve aside again.
const ROOM_LEFT_FOR_STATE: u64 = 5 << 20;
/// Past this many changes that cannot be committed, actions are dropped.
pub(super) const MAX_UNSAVED: usize = 2000;
const MAX_BATCH: usize = 256;
/// How soon a commit is synced, the log's size is checked, and a failed write is tried again.
const UPKEEP_SOON: Duration = Duration::from_secs(1);
const UPKEEP_AT_REST: Duration = Duration::from_secs(60);

pub struct Writer {
    folder: PathBuf,
    started: Timestamp,
    shared: Arc<Shared>,
    make_room: Box<dyn Fn() -> bool + Send>,
    database: Option<Database>,
    unsaved: Vec<Change>,
    /// How many of `unsaved` the open transaction has.
    staged: usize,
    keep: Option<Delay>,
    /// Why changes are not committed, until the next upkeep tries again.
    obstacle: Option<String>,
    upkeep_due: Instant,
}

impl Writer {
    pub fn new(
        folder: PathBuf,
        shared: Arc<Shared>,
        make_room: Box<dyn Fn() -> bool + Send>,
    ) -> Self {
        Self {
            folder,
            started: Timestamp::now(),
            shared,
            make_room,
            database: None,
            unsaved: Vec::new(),
            staged: 0,
            keep: None,
            obstacle: None,
            upkeep_due: Instant::now() + UPKEEP_AT_REST,
        }
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        loop {
            let rest = self.upkeep_due.saturating_duration_since(Instant::now());
            match messages.recv_timeout(rest) {
                Ok(first) => {
                    let others = messages.try_iter().take(MAX_BATCH);
                    self.handle([first].into_iter().chain(others));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if self.upkeep_due <= Instant::now() {
                self.upkeep();
            }
        }
    }

    fn handle(&mut self, batch: impl Iterator<Item = Message>) {
        let mut waiting = Vec::new();
        let mut is_last = false;
        let mut is_first = false;
        for message in batch {
            match message {
                Message::Change(change, written) => {
                    is_first |= matches!(change, Change::Unsettled);
                    is_last |= matches!(change, Change::Settled);
                    self.take(change);
                    waiting.extend(written);
                }
                Message::Read(selection, answer) => _ = answer.send(self.read(&selection)),
                Message::Keep(keep) => self.keep = Some(keep),
            }
        }
        if self.shared.has_missed.swap(false, Ordering::SeqCst) {
            self.note_unwritten();
        }
        if self.is_dirty() {
            self.upkeep_due = self.upkeep_due.min(Instant::now() + UPKEEP_SOON);
            // Without the first change, a kill would leave no gap. After the last, the state needs no more room.
            if is_first || is_last || self.obstacle.is_none() {
                self.save();
            } else {
                let _ = self.stage();
            }
        }
        if is_last && let Some(database) = &self.database {
            let _ = database.sync();
        }
        self.announce();
        self.shared.is_behind.store(false, Ordering::Relaxed);
        for written in waiting {
            let _ = written.send(());
        }
    }

    fn take(&mut self, change: Change) {
        match change {
            Change::Running(..) | Change::Ended(..) if self.unsaved.len() >= MAX_UNSAVED => {
                self.note_unwritten();
            }
            change => self.unsaved.push(change),
        }
    }

    /// Actions that are dropped in a row make one gap.
    fn note_unwritten(&mut self) {
        match self.unsaved.last_mut() {
            Some(Change::Gap {
                reason: GapReason::Unwritten,
                until,
                ..
            }) => {
                *until = Timestamp::now();
                self.staged = self.staged.min(self.unsaved.len() - 1);
            }
            _ => self.unsaved.push(Change::gap(GapReason::Unwritten)),
        }
    }

    fn is_dirty(&self) -> bool {
        let is_in_transaction = self
            .database
            .as_ref()
            .is_some_and(Database::is_in_transaction);
        is_in_transaction || !self.unsaved.is_empty()
    }

    fn announce(&self) {
        let newest = self.database.as_ref().map_or(0, |it| it.last_id);
        self.shared
            .newest
            .send_if_modified(|known| std::mem::replace(known, newest) != newest);
    }

    fn read(&mut self, selection: &Selection) -> agora_api::Result<ActionPage> {
        let oldest = self.oldest_kept();
        let page = self.stage().and_then(|database| {
            if let Some(oldest) = oldest {
                database.drop_older_than(oldest)?;
            }
            database.read(selection)
        });
        page.map_err(|error| {
            let message = format!("could not read the action log: {error:#}");
            self.recover_from(&error);
            Error::new(Code::Internal, message)
        })
    }

    fn oldest_kept(&self) -> Option<Timestamp> {
        Timestamp::now().checked_sub(self.keep?.duration()?).ok()
    }

    /// Opens the file if need be, and brings the transaction up to date.
    fn stage(&mut self) -> Result<&Database> {
        let database = match &mut self.database {
            Some(database) => database,
            closed => {
                let mut database = Database::open(&self.folder)?;
                self.unsaved.splice(..0, database.recovery(self.started)?);
                closed.insert(database)
            }
        };
        if !database.is_in_transaction() {
            self.staged = 0;
        }
        for change in &mut self.unsaved[self.staged..] {
            database.apply(change)?;
            self.staged += 1;
        }
        Ok(database)
    }

    fn save(&mut self) {
        let Err(error) = self.stage().and_then(Database::commit) else {
            self.unsaved.clear();
            self.staged = 0;
            self.unsaved.shrink_to(MAX_BATCH);
            self.obstacle = None;
            return;
        };
        if self.recover_from(&error) {
            return self.save();
        }
        self.wait_for(format!("{error:#}"));
    }

    /// Says whether the cause has been removed.
    fn recover_from(&mut self, error: &anyhow::Error) -> bool {
        if let Some(database) = &self.database {
            database.roll_back();
        }
        let error = error.downcast_ref::<rusqlite::Error>();
        match error.and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DiskFull) => (self.make_room)(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => self.begin_afresh(),
            _ => false,
        }
    }

    /// The damaged file is kept beside the new one, for whoever wants to mend it.
    fn begin_afresh(&mut self) -> bool {
        let last_id = self.database.take().map_or(0, |damaged| damaged.last_id);
        let path = self.folder.join(FILE);
        if std::fs::rename(&path, path.with_extension("damaged")).is_err() {
            return false;
        }
        tracing::error!("the action log's file was damaged, so a new one is begun");
        let _ = std::fs::remove_file(path.with_extension("db-wal"));
        self.unsaved.insert(0, Change::gap(GapReason::Damaged));
        self.database = Database::open(&self.folder).ok();
        if let Some(database) = &mut self.database {
            database.last_id = last_id;
        }
        self.database.is_some()
    }

    fn wait_for(&mut self, obstacle: String) {
        if self.obstacle.as_ref() != Some(&obstacle) {
            tracing::warn!(cause = obstacle, "the action log cannot be saved for now");
        }
        self.obstacle = Some(obstacle);
    }

    fn upkeep(&mut self) {
        let volume = Volume::at(&self.folder);
        let oldest = self.oldest_kept();
        let trimmed = self.stage().and_then(|database| {
            if let Some(oldest) = oldest {
                database.drop_older_than(oldest)?;
            }
            database.keep_within(MAX_BYTES.min(volume.size / 20))
        });
        if let Err(error) = trimmed {
            self.recover_from(&error);
        }
        let mut next = UPKEEP_AT_REST;
        if volume.free < ROOM_LEFT_FOR_STATE {
            self.wait_for("the volume is full".into());
        } else if self.is_dirty() {
            self.save();
            next = UPKEEP_SOON;
        } else {
            self.obstacle = None;
        }
        if self.obstacle.is_some() {
            next = UPKEEP_SOON;
        } else if let Some(database) = &self.database {
            let _ = database.sync();
        }
        self.announce();
        self.upkeep_due = Instant::now() + next;
    }
}
