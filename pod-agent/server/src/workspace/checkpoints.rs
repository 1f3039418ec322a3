//! Checkpoints: states to go back to. A plain resume needs none, as the ledger is always current.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use agora_api::{
    Actor, Checkpoint, Code, Error, NewCheckpoint, Notice, Restore, Result, Tab, limits,
};
use jiff::Timestamp;
use tokio::fs::{self, File};
use tokio::io::{AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{Mutex, MutexGuard};

use super::{Control, Copies, Lifecycle, Programs, Setup, Tabs, copies, tabs, uninterrupted};
use crate::state::{Ledger, State};

const KEPT: usize = 20;
const KEPT_SNAPSHOTS: usize = 3;
/// The one checkpoint that each suspend replaces, so that suspends never push out a person's.
const AUTOMATIC: &str = "suspend";
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Checkpoints {
    /// The folder that has a file for each snapshot.
    snapshots: PathBuf,
    ledger: Ledger,
    lifecycle: Lifecycle,
    control: Control,
    tabs: Tabs,
    copies: Copies,
    /// Held by whoever makes, restores or deletes a checkpoint, so that no snapshot is removed
    /// while it is being written or read.
    changing: Arc<Mutex<()>>,
}

impl Checkpoints {
    pub(super) fn new(
        setup: &Setup,
        ledger: &Ledger,
        lifecycle: &Lifecycle,
        control: &Control,
        tabs: &Tabs,
        copies: &Copies,
    ) -> Self {
        Self {
            snapshots: setup.state.join("snapshots"),
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            control: control.clone(),
            tabs: tabs.clone(),
            copies: copies.clone(),
            changing: Arc::default(),
        }
    }

    /// They are listed newest first, and as anyone may see them.
    pub fn list(&self) -> Vec<Checkpoint> {
        let checkpoints = self.ledger.read().checkpoints.clone();
        checkpoints.into_iter().rev().map(without_secrets).collect()
    }

    pub async fn create(&self, request: NewCheckpoint) -> Result<Checkpoint> {
        let label = request.label.as_deref().unwrap_or_default();
        limits::check_size("the label", label, limits::NAME_BYTES)?;
        let this = self.clone();
        uninterrupted(async move {
            let _turn = this.turn().await?;
            let saved = this.save(request).await;
            this.remove_unlisted_snapshots().await;
            saved
        })
        .await
    }

    async fn save(&self, request: NewCheckpoint) -> Result<Checkpoint> {
        let displaced = displaced_by_new(&self.ledger.read().checkpoints, request.snapshot)?;
        let now = Timestamp::now();
        let id = format!(
            "{}-{:03}",
            now.strftime("%Y%m%d-%H%M%S"),
            now.subsec_millisecond()
        );
        let mut checkpoint = self.current(id);
        checkpoint.label = request.label;
        if request.snapshot {
            checkpoint.snapshot_bytes = Some(self.write_snapshot(&checkpoint.id).await?);
        }
        self.ledger
            .commit(|state| {
                if let Some(id) = displaced {
                    state.checkpoints.retain(|other| other.id != id);
                }
                Ok(without_secrets(keep(state, checkpoint)))
            })
            .await
    }

    /// `name` is an id, or a label that only one checkpoint has.
    pub async fn delete(&self, name: String) -> Result<Checkpoint> {
        let this = self.clone();
        uninterrupted(async move {
            let _turn = this.turn().await?;
            let checkpoint = this.find(Some(&name))?;
            let has_label = |other: &&Checkpoint| other.label.as_ref() == Some(&name);
            let namesakes = this.list().iter().filter(has_label).count();
            if checkpoint.id != name && namesakes > 1 {
                let message = format!("{namesakes} checkpoints have that label; give an id");
                return Err(Error::new(Code::Conflict, message));
            }
            this.ledger
                .commit(|state| {
                    state.checkpoints.retain(|other| other.id != checkpoint.id);
                    Ok(())
                })
                .await?;
            this.remove_unlisted_snapshots().await;
            Ok(without_secrets(checkpoint))
        })
        .await
    }

    pub async fn restore(&self, actor: &Actor, request: Restore) -> Result<Checkpoint> {
        self.check_may_restore(actor)?;
        let this = self.clone();
        let actor = actor.clone();
        uninterrupted(async move {
            let _turn = this.turn().await?;
            let checkpoint = this.find(request.checkpoint.as_deref())?;
            let programs = this.lifecycle.programs_for_restore().await?;
            // Someone may have taken control during those waits.
            this.check_may_restore(&actor)?;
            this.go_back_to(&checkpoint, &programs).await?;
            Ok(without_secrets(checkpoint))
        })
        .await
    }

    /// A restore replaces every tab, so anyone else's lock forbids it.
    fn check_may_restore(&self, actor: &Actor) -> Result<()> {
        let locks = self.control.locks();
        let locked: Vec<_> = locks.iter().map(|lock| lock.surface).collect();
        self.control.check_input(actor, &locked)
    }

    async fn go_back_to(&self, checkpoint: &Checkpoint, programs: &Programs) -> Result<()> {
        let id = &checkpoint.id;
        if checkpoint.snapshot_bytes.is_some() {
            self.restore_profile(programs, id).await.map_err(|error| {
                Error::io(format!("could not restore the snapshot of {id}"), &error)
            })?;
        }
        let tabs = tabs::to_reopen(&self.ledger.read(), checkpoint.tabs.clone());
        programs.browser.replace_tabs(tabs).await?;
        programs.desktop.set_layout(checkpoint.layout).await?;
        programs.desktop.restore_apps(checkpoint.apps.clone()).await;
        self.ledger
            .commit(|state| {
                state.desktop.layout.value = checkpoint.layout;
                state.team.announce(Notice::CheckpointRestored {
                    checkpoint: id.clone(),
                });
                Ok(())
            })
            .await
    }

    pub(super) fn keep_before_stopping(&self) {
        let checkpoint = self.current(AUTOMATIC.into());
        self.ledger.apply(|state| keep(state, checkpoint));
    }

    async fn turn(&self) -> Result<MutexGuard<'_, ()>> {
        let message = "another checkpoint is still being saved or restored; try again";
        tokio::time::timeout(limits::DEFAULT_WAIT, self.changing.lock())
            .await
            .map_err(|_| Error::new(Code::Conflict, message))
    }

    fn current(&self, id: String) -> Checkpoint {
        let tabs = self.tabs.with_secrets();
        let state = self.ledger.read();
        Checkpoint {
            id,
            label: None,
            created_at: Timestamp::now(),
            snapshot_bytes: None,
            layout: state.desktop.layout.value,
            tabs,
            apps: state.desktop.apps.clone(),
            cursors: state
                .team
                .live()
                .map(|record| record.id().clone())
                .collect(),
        }
    }

    /// Finds a checkpoint by its id or label, or else the newest.
    fn find(&self, name: Option<&str>) -> Result<Checkpoint> {
        let named = |checkpoint: &Checkpoint| {
            name.is_none_or(|name| {
                checkpoint.id == name || checkpoint.label.as_deref() == Some(name)
            })
        };
        let missing = || {
            Error::new(
                Code::NotFound,
                format!("there is no checkpoint {:.80}", name.unwrap_or("yet")),
            )
        };
        self.ledger
            .read()
            .checkpoints
            .iter()
            .rev()
            .find(|checkpoint| named(checkpoint))
            .cloned()
            .ok_or_else(missing)
    }

    /// A snapshot counts only once the ledger lists it, so a half-written one is just a stray file.
    async fn write_snapshot(&self, id: &str) -> Result<u64> {
        let failed = |error| Error::io("could not write the snapshot", &error);
        fs::create_dir_all(&self.snapshots).await.map_err(failed)?;
        let file = File::create(self.snapshots.join(id)).await;
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file.map_err(failed)?);
        self.copies.write_snapshot(&mut file).await?;
        let finished = async {
            file.flush().await?;
            file.get_ref().sync_all().await?;
            File::open(&self.snapshots).await?.sync_all().await?;
            Ok(file.get_ref().metadata().await?.len())
        };
        finished.await.map_err(failed)
    }

    /// Reads the whole snapshot before it touches the browser, so a damaged one disturbs nothing.
    async fn restore_profile(&self, programs: &Programs, id: &str) -> io::Result<()> {
        let open = async || {
            let file = File::open(self.snapshots.join(id)).await?;
            io::Result::Ok(BufReader::with_capacity(BUFFER_BYTES, file))
        };
        copies::check_snapshot(open().await?).await?;
        programs.browser.stop().await;
        self.copies.restore_snapshot(open().await?).await
    }

    async fn remove_unlisted_snapshots(&self) {
        let listed = self.list();
        let Ok(mut files) = fs::read_dir(&self.snapshots).await else {
            return;
        };
        while let Ok(Some(file)) = files.next_entry().await {
            let is_listed = listed
                .iter()
                .any(|checkpoint| file.file_name() == checkpoint.id.as_str());
            if !is_listed {
                let _ = fs::remove_file(file.path()).await;
            }
        }
    }
}

fn without_secrets(checkpoint: Checkpoint) -> Checkpoint {
    Checkpoint {
        tabs: checkpoint
            .tabs
            .into_iter()
            .map(Tab::without_secrets)
            .collect(),
        ..checkpoint
    }
}

/// The id of the checkpoint that must go to make room for a new one: the oldest that has no label.
///
/// Snapshots are counted apart, so cheap checkpoints never push one out.
fn displaced_by_new(all: &[Checkpoint], is_snapshot: bool) -> Result<Option<String>> {
    let (limit, kind) = if is_snapshot {
        (KEPT_SNAPSHOTS, "snapshots")
    } else {
        (KEPT, "checkpoints")
    };
    let is_alike = |other: &&Checkpoint| {
        other.snapshot_bytes.is_some() == is_snapshot && other.id != AUTOMATIC
    };
    let alike: Vec<_> = all.iter().filter(is_alike).collect();
    if alike.len() < limit {
        return Ok(None);
    }
    match alike
        .iter()
        .find(|other| other.label.as_deref().is_none_or(str::is_empty))
    {
        Some(oldest) => Ok(Some(oldest.id.clone())),
        None => {
            let message = format!(
                "a workspace keeps {limit} {kind}, and each of these has a label; delete one first, such as the oldest, {}",
                alike[0].id
            );
            Err(Error::new(Code::Conflict, message))
        }
    }
}

fn keep(state: &mut State, checkpoint: Checkpoint) -> Checkpoint {
    state.checkpoints.retain(|other| other.id != checkpoint.id);
    state.checkpoints.push(checkpoint.clone());
    state.team.announce(Notice::CheckpointCreated {
        checkpoint: checkpoint.id.clone(),
    });
    checkpoint
}
