//! One workspace's part in a profile. It lasts as long as the pod-agent, whether a browser runs or not.

mod client;
mod exchange;
mod saving;
mod transfer;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::link::{DeclaredProfile, Sharing};
use agora_api::{Code, Error, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use self::saving::Saving;
pub use self::transfer::Written;
use crate::rules::{Replica, Stamp};
use crate::{Earlier, Edit, Key, Logins, Millis, News, Value};

/// A browser call waits this long for the keeper, which leaves it time to say why it failed.
const JOIN_LIMIT: Duration = Duration::from_secs(30);
/// The status names a login that could not be shared for this long after the last attempt.
const UNSHARED_SHOWN: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Member(Arc<Shared>);

struct Shared {
    name: String,
    declared: watch::Sender<DeclaredProfile>,
    state: Mutex<State>,
    saving: Saving,
    sharing: watch::Sender<Sharing>,
    /// Changes with each answer of the keeper's.
    answered: watch::Sender<()>,
    /// Tells the exchange that there is something to send.
    recorded: Notify,
}

struct State {
    replica: Replica,
    /// How far the keeper's clock is ahead of this node's, in milliseconds.
    clock_offset: i64,
    earlier: Option<Earlier>,
    /// Whether the keeper has answered since the pod-agent started.
    has_joined: bool,
    /// Why the last exchange failed.
    failure: Option<String>,
    /// The latest login that could not even be offered, and when that was.
    unshared: Option<(String, Instant)>,
}

impl Member {
    /// Opens the replica in `folder`. It looks for the keeper once [`Self::declare`] says where that is.
    pub fn open(name: &str, folder: &Path) -> anyhow::Result<Self> {
        let (saving, replica) = Saving::open(folder)?;
        let member = Self(Arc::new(Shared {
            name: name.into(),
            declared: watch::Sender::default(),
            state: Mutex::new(State {
                replica,
                clock_offset: 0,
                earlier: None,
                has_joined: false,
                failure: None,
                unshared: None,
            }),
            saving,
            sharing: watch::Sender::new(Sharing::Joining),
            answered: watch::Sender::default(),
            recorded: Notify::new(),
        }));
        tokio::spawn(member.clone().keep_in_step());
        tokio::spawn(member.clone().keep_saving());
        Ok(member)
    }

    pub fn declare(&self, declared: DeclaredProfile) {
        publish(&self.0.declared, declared);
    }

    pub fn sharing(&self) -> watch::Receiver<Sharing> {
        self.0.sharing.subscribe()
    }

    /// Changes whenever there may be [`News`].
    pub fn answers(&self) -> watch::Receiver<()> {
        self.0.answered.subscribe()
    }

    pub fn has_joined(&self) -> bool {
        self.0.state.lock().has_joined
    }

    /// A page that loaded with outdated logins could use a token twice, which makes some sites sign everybody out.
    pub async fn until_joined(&self) -> Result<()> {
        let mut answers = self.answers();
        match timeout(JOIN_LIMIT, answers.wait_for(|()| self.has_joined())).await {
            Ok(_) => Ok(()),
            Err(_) => {
                Err(self.unavailable("the browser loads no page until it has the latest logins"))
            }
        }
    }

    /// Waits until the keeper has stored or refused all that was recorded.
    pub async fn until_sent(&self, limit: Duration) -> Result<()> {
        let mut answers = self.answers();
        let is_sent = |(): &()| !self.0.state.lock().replica.has_something_to_send();
        match timeout(limit, answers.wait_for(is_sent)).await {
            Ok(_) => Ok(()),
            Err(_) => {
                Err(self.unavailable("the latest logins are only on this workspace's volume"))
            }
        }
    }

    /// It tells this profile from an erased one of the same name. It is absent before the first join.
    pub fn profile_id(&self) -> Option<String> {
        let state = self.0.state.lock();
        Some(state.replica.standing()?.profile.clone())
    }

    pub fn earlier(&self) -> Option<Earlier> {
        self.0.state.lock().earlier
    }

    /// The time by the keeper's clock.
    pub fn now(&self) -> Millis {
        self.0.state.lock().now()
    }

    pub fn cookies(&self) -> Logins {
        // The browser expires them by this node's clock.
        self.0.state.lock().replica.cookies(crate::now())
    }

    pub fn items(&self, origin: &str) -> Logins {
        self.0.state.lock().replica.items(origin)
    }

    /// It is absent if the profile knows nothing of the origin's databases, and holds `None` if they were deleted.
    pub fn database(&self, origin: &str) -> Option<Option<Value>> {
        let state = self.0.state.lock();
        Some(state.replica.get(&Key::database(origin))?.value.clone())
    }

    pub fn origins(&self) -> BTreeSet<String> {
        let state = self.0.state.lock();
        state
            .replica
            .origins()
            .into_iter()
            .map(String::from)
            .collect()
    }

    pub fn has_news(&self) -> bool {
        self.0.state.lock().replica.has_news()
    }

    pub fn take_news(&self) -> News {
        self.0.state.lock().replica.take_news()
    }

    /// Notes what the browser did, and gives back the edits that cannot be shared.
    pub fn record(&self, mut edits: Vec<Edit>) -> Vec<Edit> {
        if edits.is_empty() {
            return edits;
        }
        self.change(|state| {
            let now = state.now();
            edits.retain(|edit| {
                let outcome = state.replica.record(edit, now);
                outcome
                    .inspect_err(|cause| state.note_unshared(&edit.key, cause))
                    .is_err()
            });
        });
        edits
    }

    /// Offers the logins of a copy that version 0.1 made. Only those that the profile lacks are taken.
    pub fn fill_in(&self, logins: Logins) {
        self.change(|state| {
            for (key, value) in logins {
                if let Err(cause) =
                    state
                        .replica
                        .record_earlier(&key, Some(value), Stamp::OF_EARLIER_COPY)
                {
                    state.note_unshared(&key, cause);
                }
            }
        });
    }

    /// Says in the status that something of the site that `key` belongs to stays in this workspace.
    pub fn note_unshared(&self, key: &Key, cause: &str) {
        self.change(|state| state.note_unshared(key, cause));
    }

    /// The only way to change the state, so that each change is sent, saved and reported.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.state.lock();
        let outcome = change(&mut state);
        publish(&self.0.sharing, state.sharing());
        if state.replica.has_something_to_send() {
            self.0.recorded.notify_one();
        }
        self.0.saving.want();
        outcome
    }

    fn unavailable(&self, consequence: &str) -> Error {
        let declared = self.0.declared.borrow().problem.clone();
        let cause = declared.or_else(|| self.0.state.lock().failure.clone());
        let cause = cause.as_deref().unwrap_or("it has not answered yet");
        let name = &self.0.name;
        let message = format!(
            "the keeper of the profile {name} is away ({cause}), and {consequence}; try again"
        );
        Error::new(Code::Unavailable, message)
    }
}

impl State {
    fn now(&self) -> Millis {
        crate::now().saturating_add_signed(self.clock_offset)
    }

    fn note_unshared(&mut self, key: &Key, cause: &str) {
        self.unshared = Some((unshared(key, cause), Instant::now()));
    }

    fn sharing(&self) -> Sharing {
        if !self.has_joined {
            return Sharing::Joining;
        }
        if let Some(cause) = self.failure.clone() {
            return Sharing::KeeperAway { cause };
        }
        let refused = self
            .replica
            .refusal()
            .map(|(key, cause)| unshared(key, cause));
        let recent = self
            .unshared
            .clone()
            .filter(|(_, at)| at.elapsed() < UNSHARED_SHOWN);
        match refused.or(recent.map(|(cause, _)| cause)) {
            Some(cause) => Sharing::Partly { cause },
            None => Sharing::Shared,
        }
    }
}

fn unshared(key: &Key, cause: &str) -> String {
    format!(
        "some data of {:.253} stays in this workspace: {cause}",
        key.site()
    )
}

fn publish<T: PartialEq>(channel: &watch::Sender<T>, latest: T) {
    channel.send_if_modified(|known| {
        let is_news = *known != latest;
        *known = latest;
        is_news
    });
}
