//! One client's way into the proxy: its listener, its share of connections, and its latest failures.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Aliases, Failure, Shared, dial, session};
use agora_network::{Refusal, Target};

const FAILURES_KEPT: usize = 256;
/// A client that is over its share is turned away no faster than this, so that it cannot keep a thread busy.
const TURNING_AWAY_TIME: Duration = Duration::from_millis(1);
/// How long to wait when the process has run out of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    /// Chromium, which never opens more than 256 connections for pages and as many for WebSockets.
    Browser,
    /// One program, with all that it starts.
    Program,
    /// The pod-agent, when it calls a repository's host.
    PodAgent,
}

/// Dropping it closes the port and the connections that came through it.
pub struct Port {
    address: SocketAddr,
    state: Arc<PortState>,
    _serving: DropGuard,
}

pub(crate) struct PortState {
    pub proxy: Arc<Shared>,
    pub client: Client,
    pub aliases: Mutex<Arc<Aliases>>,
    pub lookups: Share,
    connections: Share,
    /// The latest failure for each target that has not been reached since, oldest first.
    failures: Mutex<VecDeque<(Target, Failure)>>,
}

/// A client is sure of some places whatever others do, and may borrow a bounded number from a pool that all share.
pub(crate) struct Share {
    sure: Arc<Semaphore>,
    may_borrow: Arc<Semaphore>,
    pool: Arc<Semaphore>,
}

/// Dropping it frees the place.
pub(crate) struct Place {
    _own: OwnedSemaphorePermit,
    _borrowed: Option<OwnedSemaphorePermit>,
}

impl Share {
    fn new(sure: usize, may_borrow: usize, pool: &Arc<Semaphore>) -> Self {
        Self {
            sure: Semaphore::new(sure).into(),
            may_borrow: Semaphore::new(may_borrow).into(),
            pool: pool.clone(),
        }
    }

    fn try_take(&self) -> Option<Place> {
        let take = |places: &Arc<Semaphore>| places.clone().try_acquire_owned().ok();
        let (own, borrowed) = match take(&self.sure) {
            Some(own) => (own, None),
            None => (take(&self.may_borrow)?, Some(take(&self.pool)?)),
        };
        Some(Place {
            _own: own,
            _borrowed: borrowed,
        })
    }

    /// Waits for one of the client's own places if there is none to borrow.
    pub async fn take(&self) -> Place {
        if let Some(place) = self.try_take() {
            return place;
        }
        let own = self
            .sure
            .clone()
            .acquire_owned()
            .await
            .expect("it is never closed");
        Place {
            _own: own,
            _borrowed: None,
        }
    }
}

impl Port {
    pub(crate) fn serve(
        proxy: Arc<Shared>,
        client: Client,
        listener: TcpListener,
    ) -> io::Result<Self> {
        let (connections, lookups) = match client {
            Client::Browser => (
                Share::new(1024, 0, &proxy.spare_connections),
                Share::new(64, 0, &proxy.spare_lookups),
            ),
            Client::Program | Client::PodAgent => (
                Share::new(32, 480, &proxy.spare_connections),
                Share::new(1, 15, &proxy.spare_lookups),
            ),
        };
        let state = Arc::new(PortState {
            proxy,
            client,
            aliases: Mutex::default(),
            lookups,
            connections,
            failures: Mutex::default(),
        });
        let address = listener.local_addr()?;
        let closed = CancellationToken::new();
        let accepting = accept(state.clone(), listener, closed.clone());
        tokio::spawn(closed.clone().run_until_cancelled_owned(accepting));
        Ok(Self {
            address,
            state,
            _serving: closed.drop_guard(),
        })
    }

    /// What its client is given as the proxy.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set_aliases(&self, aliases: Aliases) {
        *self.state.aliases.lock() = aliases.into();
    }

    /// Why the client's latest connection for `url` was not made. A client learns from a proxy only that it failed.
    pub fn failure(&self, url: &str) -> Option<Failure> {
        let wanted = Target::of_url(url)?;
        let failures = self.state.failures.lock();
        let (_, failure) = failures.iter().find(|(target, _)| *target == wanted)?;
        Some(failure.clone())
    }

    /// Why the client has not reached what it asked for, each cause once and the refusals first.
    pub fn failures(&self) -> Vec<Failure> {
        let mut causes = Vec::new();
        for (_, failure) in self.state.failures.lock().iter() {
            if !causes.contains(failure) {
                causes.push(failure.clone());
            }
        }
        causes.sort_by_key(|failure| !matches!(failure, Failure::Refused(_)));
        causes
    }

    /// Judges `url` as if the client asked for it, but connects to nothing.
    pub async fn judge(&self, url: &str) -> Option<Refusal> {
        let Err(Failure::Refused(refusal)) = dial::plan(&self.state, &Target::of_url(url)?).await
        else {
            return None;
        };
        (self.state.proxy.on_refusal)(&refusal);
        Some(refusal)
    }
}

impl PortState {
    pub fn note_reached(&self, target: &Target) {
        self.failures.lock().retain(|(failed, _)| failed != target);
    }

    pub fn note_failure(&self, target: &Target, failure: &Failure) {
        if let Failure::Refused(refusal) = failure {
            (self.proxy.on_refusal)(refusal);
        }
        let mut failures = self.failures.lock();
        failures.retain(|(failed, _)| failed != target);
        if failures.len() == FAILURES_KEPT {
            failures.pop_front();
        }
        failures.push_back((target.clone(), failure.clone()));
    }
}

async fn accept(state: Arc<PortState>, listener: TcpListener, closed: CancellationToken) {
    loop {
        let Ok((connection, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let Some(place) = state.connections.try_take() else {
            turn_away(connection);
            tokio::time::sleep(TURNING_AWAY_TIME).await;
            continue;
        };
        let state = state.clone();
        tokio::spawn(closed.clone().run_until_cancelled_owned(async move {
            session::serve(&state, connection).await;
            drop(place);
        }));
    }
}

/// A new socket's buffer has room for the reply, so this never waits. If the client has gone, nobody is left to tell.
fn turn_away(connection: TcpStream) {
    if let Ok(mut connection) = connection.into_std() {
        let _ = connection.write_all(Failure::TooMany.reply().as_bytes());
    }
}
