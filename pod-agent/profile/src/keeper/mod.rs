//! The keeper: the one process that has a profile's volume.
//!
//! It tells nobody of a change until that is on its disk, so it can be killed at any moment.

mod earlier;
mod files;
mod http;
mod vault;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agora_api::link::Sites;
use agora_api::{Code, Error, Result};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::earlier::EarlierFolder;
pub use self::http::router;
use self::vault::Vault;
use crate::rules::{Feed, Position, Standing};
use crate::wire::{self, Answer, Earlier, Offer};

const TIDY_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Keeper(Arc<Shared>);

struct Shared {
    vault: Mutex<Vault>,
    position: watch::Sender<Position>,
    sites: watch::Sender<Sites>,
    /// Where version 0.1 kept the browser's folder.
    earlier_path: PathBuf,
    earlier: Mutex<Option<Earlier>>,
}

impl Keeper {
    /// Returns once the profile has the logins that version 0.1 left on `volume`.
    pub async fn open(volume: &Path) -> anyhow::Result<Self> {
        let vault = Vault::open(&volume.join("keeper"))?;
        let keeper = Self(Arc::new(Shared {
            position: watch::Sender::new(vault.master().position()),
            sites: watch::Sender::new(vault.sites()),
            vault: Mutex::new(vault),
            earlier_path: volume.join("profile"),
            earlier: Mutex::default(),
        }));
        if keeper.0.earlier_path.is_dir() {
            let mut folder = EarlierFolder::new(keeper.clone());
            folder.take_in().await;
            tokio::spawn(folder.follow());
        }
        tokio::spawn(keeper.clone().keep_tidy());
        Ok(keeper)
    }

    async fn exchange(&self, offer: Offer) -> Result<(Answer, Feed)> {
        let Offer {
            standing,
            changes,
            wait,
        } = offer;
        if wait && let Some(standing) = &standing {
            let mut position = self.0.position.subscribe();
            let moved = position.wait_for(|position| *position != standing.position);
            drop(timeout(wire::WAIT, moved).await);
        }
        let earlier = *self.0.earlier.lock();
        let exchange = move |vault: &mut Vault| {
            let own = standing.filter(|standing| standing.profile == vault.master().id());
            let refusals = vault.offer(if own.is_some() { changes } else { Vec::new() })?;
            let feed = vault.master().feed(own.map(|standing| standing.position));
            let answer = Answer {
                standing: Standing {
                    profile: vault.master().id().into(),
                    position: feed.position,
                },
                now: crate::now(),
                refusals,
                is_whole: feed.is_whole,
                count: feed.rows.len(),
                earlier,
            };
            Ok((answer, feed))
        };
        self.in_vault(exchange).await
    }

    /// Runs `work` to its end on a thread that may wait for the disk, and wakes whoever waits for a change.
    async fn in_vault<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Vault) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let work = move || {
            let mut vault = shared.vault.lock();
            let outcome = vault.recover().and_then(|()| work(&mut vault))?;
            let position = vault.master().position();
            if *shared.position.borrow() != position {
                shared.position.send_replace(position);
                shared.sites.send_replace(vault.sites());
            }
            Ok(outcome)
        };
        let outcome: anyhow::Result<T> = match tokio::task::spawn_blocking(work).await {
            Ok(outcome) => outcome,
            Err(panic) => Err(panic.into()),
        };
        outcome.map_err(|error| match error.downcast::<Error>() {
            Ok(refusal) => refusal,
            Err(error) => Error::new(
                Code::Internal,
                format!("the keeper could not save the profile: {error:#}"),
            ),
        })
    }

    async fn keep_tidy(self) {
        loop {
            sleep(TIDY_EVERY).await;
            if let Err(error) = self.in_vault(Vault::tidy).await {
                tracing::warn!(%error, "could not clear away expired cookies and unused files");
            }
        }
    }
}
