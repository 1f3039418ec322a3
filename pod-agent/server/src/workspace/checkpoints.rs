//! Checkpoints: states to go back to. A plain resume needs none, as the ledger is always current.

use std::io;
use std::path::PathBuf;

use agora_api::link::Contents;
use agora_api::{
    Actor, Checkpoint, Code, Error, NewCheckpoint, Notice, Restore, Result, Tab, limits,
};
use futures::TryStreamExt;
use jiff::Timestamp;
use tokio::fs::{self, File};
use tokio::io::{AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::Mutex;

use super::machine::tabs_to_reopen;
use super::{Machine, Workspace};
use crate::archive::Reader;
use crate::state::State;

const KEPT: usize = 20;
const KEPT_SNAPSHOTS: usize = 3;
/// The one checkpoint that each suspend replaces, so that suspends never push out a person's.
const AUTOMATIC: &str = "suspend";
const BUFFER_BYTES: usize = 256 << 10;

impl Workspace {
    /// Newest first, and as anyone may see them.
    pub fn checkpoints(&self) -> Vec<Checkpoint> {
        self.ledger
            .read()
            .checkpoints
            .iter()
            .rev()
            .cloned()
            .map(without_secrets)
            .collect()
    }

    pub async fn checkpoint(&self, request: NewCheckpoint) -> Result<Checkpoint> {
        limits::check_size(
            "the label",
            request.label.as_deref().unwrap_or_default(),
            limits::NAME_BYTES,
        )?;
        self.uninterrupted(|this| async move {
            let power = this.power().await?;
            let displaced = displaced_by_new(&this.ledger.read().checkpoints, request.snapshot)?;
            let now = Timestamp::now();
            let mut checkpoint = this.current(format!(
                "{}-{:03}",
                now.strftime("%Y%m%d-%H%M%S"),
                now.subsec_millisecond()
            ));
            checkpoint.label = request.label;
            let saved = async {
                if request.snapshot {
                    checkpoint.snapshot_bytes =
                        Some(this.write_snapshot(&power, &checkpoint.id).await?);
                }
                this.commit(|state| {
                    state
                        .checkpoints
                        .retain(|other| Some(&other.id) != displaced.as_ref());
                    Ok(without_secrets(keep(state, checkpoint)))
                })
                .await
            };
            let saved = saved.await;
            this.remove_unlisted_snapshots().await;
            saved
        })
        .await
    }

    /// `name` is an id, or a label that only one checkpoint has.
    pub async fn delete_checkpoint(&self, name: &str) -> Result<Checkpoint> {
        let name = name.to_owned();
        self.uninterrupted(|this| async move {
            // The lock keeps a snapshot that is being written or restored from being removed.
            let _power = this.power().await?;
            let checkpoint = this.find_checkpoint(Some(&name))?;
            let namesakes = this
                .checkpoints()
                .iter()
                .filter(|other| other.label.as_ref() == Some(&name))
                .count();
            if checkpoint.id != name && namesakes > 1 {
                return Err(Error::new(
                    Code::Conflict,
                    format!("{namesakes} checkpoints have that label; give an id"),
                ));
            }
            this.commit(|state| {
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
        let surfaces: Vec<_> = self.locks().iter().map(|lock| lock.surface).collect();
        self.check_input(actor, &surfaces)?;
        let checkpoint = self.find_checkpoint(request.checkpoint.as_deref())?;
        self.uninterrupted(|this| async move {
            let power = this.power_alone().await?;
            let machine = this.activate(&power).await?;
            if checkpoint.snapshot_bytes.is_some() {
                let refused = |error| {
                    Error::io(
                        format!("could not restore the snapshot of {}", checkpoint.id),
                        &error,
                    )
                };
                this.restore_profile(&machine, &checkpoint.id)
                    .await
                    .map_err(refused)?;
            }
            let tabs = tabs_to_reopen(&this.ledger.read(), checkpoint.tabs.clone());
            machine.browser.replace_tabs(tabs).await?;
            machine.desktop.set_layout(checkpoint.layout).await?;
            machine.desktop.restore_apps(checkpoint.apps.clone()).await;
            this.commit(|state| {
                state.desk.layout.value = checkpoint.layout;
                state.team.announce(Notice::CheckpointRestored {
                    checkpoint: checkpoint.id.clone(),
                });
                Ok(without_secrets(checkpoint))
            })
            .await
        })
        .await
    }

    pub(super) fn checkpoint_before_stopping(&self) {
        let checkpoint = self.current(AUTOMATIC.into());
        self.ledger.apply(|state| keep(state, checkpoint));
    }

    fn current(&self, id: String) -> Checkpoint {
        let (tabs, state) = (self.saved_tabs(), self.ledger.read());
        Checkpoint {
            id,
            label: None,
            created_at: Timestamp::now(),
            snapshot_bytes: None,
            layout: state.desk.layout.value,
            tabs,
            apps: state.desk.apps.clone(),
            cursors: state
                .team
                .live()
                .map(|record| record.id().clone())
                .collect(),
        }
    }

    /// By id or label, or else the newest.
    fn find_checkpoint(&self, name: Option<&str>) -> Result<Checkpoint> {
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

    fn snapshots(&self) -> PathBuf {
        self.setup.state.join("snapshots")
    }

    /// A snapshot counts only once the ledger lists it, so a half-written one is just a stray file.
    async fn write_snapshot(&self, power: &super::power::Power<'_>, id: &str) -> Result<u64> {
        let failed = |error| Error::io("could not write the snapshot", &error);
        fs::create_dir_all(self.snapshots()).await.map_err(failed)?;
        let file = File::create(self.snapshots().join(id))
            .await
            .map_err(failed)?;
        let file = Mutex::new(BufWriter::with_capacity(BUFFER_BYTES, file));
        self.copy_out(power, Contents::Profile, async |chunk| {
            file.lock().await.write_all(&chunk).await
        })
        .await?;
        let mut file = file.into_inner();
        let finished = async {
            file.flush().await?;
            file.get_ref().sync_all().await?;
            File::open(self.snapshots()).await?.sync_all().await?;
            Ok(file.get_ref().metadata().await?.len())
        };
        finished.await.map_err(failed)
    }

    /// Reads the whole snapshot before it touches the browser, so a damaged one disturbs nothing.
    async fn restore_profile(&self, machine: &Machine, id: &str) -> io::Result<()> {
        let open = async || {
            io::Result::Ok(BufReader::with_capacity(
                BUFFER_BYTES,
                File::open(self.snapshots().join(id)).await?,
            ))
        };
        let mut reader = Reader::open(open().await?).await?;
        reader.small_section().await?;
        reader.section().try_for_each(async |_| Ok(())).await?;
        machine.browser.stop().await;
        self.copy_in(open().await?).await.map(drop)
    }

    async fn remove_unlisted_snapshots(&self) {
        let (listed, Ok(mut files)) = (self.checkpoints(), fs::read_dir(self.snapshots()).await)
        else {
            return;
        };
        while let Ok(Some(file)) = files.next_entry().await {
            if !listed
                .iter()
                .any(|checkpoint| file.file_name() == checkpoint.id.as_str())
            {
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
