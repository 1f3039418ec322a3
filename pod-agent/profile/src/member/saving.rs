//! Keeps a member's replica on its volume.

use std::path::Path;
use std::time::Duration;

use agora_api::{Code, Error, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Member;
use crate::rules::{Change, Replica};
use crate::store::Store;

const STANDING: &str = "standing";
const CONFIRMED: &str = "confirmed";
const UNSENT: &str = "unsent";
/// A change and the keeper's answer to it usually come within this long, and are then one write.
const GATHERING: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(5);

pub struct Saving {
    store: Mutex<Store>,
    wanted: Notify,
}

impl Saving {
    pub fn open(folder: &Path) -> anyhow::Result<(Self, Replica)> {
        let store = Store::open(folder)?;
        let standing = store.rows(STANDING)?.pop();
        let replica = Replica::open(
            rand::random(),
            standing,
            store.rows(CONFIRMED)?,
            store.rows(UNSENT)?,
        );
        let saving = Self {
            store: Mutex::new(store),
            wanted: Notify::new(),
        };
        Ok((saving, replica))
    }

    pub fn want(&self) {
        self.wanted.notify_one();
    }
}

impl Member {
    /// Returns once all that was recorded is on this workspace's volume.
    pub async fn save(&self) -> Result<()> {
        let member = self.clone();
        let outcome = match tokio::task::spawn_blocking(move || member.write()).await {
            Ok(outcome) => outcome,
            Err(panic) => Err(panic.into()),
        };
        outcome.map_err(|error| {
            Error::new(
                Code::Internal,
                format!("could not save the logins: {error:#}"),
            )
        })
    }

    pub(super) async fn keep_saving(self) {
        loop {
            self.0.saving.wanted.notified().await;
            tokio::time::sleep(GATHERING).await;
            while let Err(error) = self.save().await {
                tracing::warn!(%error, "logins that the keeper does not have are only in memory");
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }

    fn write(&self) -> anyhow::Result<()> {
        // The store is locked first, so that writes reach the disk in the order in which they were taken.
        let mut store = self.0.saving.store.lock();
        let (standing, unsaved) = {
            let replica = &mut self.0.state.lock().replica;
            (replica.standing().cloned(), replica.take_unsaved())
        };
        let outcome = store.write(|writing| {
            for (key, confirmed, unsent) in &unsaved {
                for (kind, entry) in [(CONFIRMED, confirmed), (UNSENT, unsent)] {
                    let change = entry.clone().map(|entry| Change {
                        key: key.clone(),
                        entry,
                    });
                    writing.put(kind, key, change)?;
                }
            }
            writing.put(STANDING, &(), standing)
        });
        if outcome.is_err() {
            let keys = unsaved.into_iter().map(|(key, ..)| key);
            self.0.state.lock().replica.keep_unsaved(keys);
        }
        outcome
    }
}
