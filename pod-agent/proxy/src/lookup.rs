//! Finding a name's addresses. Connections that are made together share one lookup.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::port::Share;
use agora_network::Host;

/// How long an answer is used. The system's resolver does not say for how long it holds.
const ANSWER_LIFE: Duration = Duration::from_secs(2);
/// How long a connection waits for a lookup, from when that began. It is enough for a resolver's second attempt.
const LOOKUP_TIME: Duration = Duration::from_secs(12);
/// The same where a company's proxy can find the name, since such a network may leave lookups unanswered.
const LOOKUP_TIME_WITH_UPSTREAM: Duration = Duration::from_secs(3);
const NAMES_KEPT: usize = 1024;
const ADDRESSES_KEPT: usize = 32;

/// Gives a name's addresses, or none if it has none. It may block.
pub type Resolver = Arc<dyn Fn(&str) -> Vec<IpAddr> + Send + Sync>;

/// Asks as any program would, so `/etc/hosts` and a cluster's search domains count.
pub fn system_resolver() -> Resolver {
    Arc::new(|name| {
        (name, 0)
            .to_socket_addrs()
            .into_iter()
            .flatten()
            .map(|found| found.ip())
            .collect()
    })
}

pub(crate) struct Lookups {
    resolver: Resolver,
    by_name: Mutex<HashMap<String, Lookup>>,
}

#[derive(Clone)]
struct Lookup {
    began: Instant,
    answer: watch::Receiver<Option<Answer>>,
}

struct Answer {
    addresses: Vec<IpAddr>,
    came: Instant,
}

impl Lookup {
    fn is_current(&self) -> bool {
        self.answer
            .borrow()
            .as_ref()
            .is_none_or(|answer| answer.came.elapsed() < ANSWER_LIFE)
    }
}

impl Lookups {
    pub fn new(resolver: Resolver) -> Self {
        Self {
            resolver,
            by_name: Mutex::default(),
        }
    }

    pub fn patience(has_upstream: bool) -> Duration {
        if has_upstream {
            LOOKUP_TIME_WITH_UPSTREAM
        } else {
            LOOKUP_TIME
        }
    }

    /// The addresses of `host`, or none if they are not known within `patience`.
    pub async fn find(&self, host: &Host, share: &Share, patience: Duration) -> Vec<IpAddr> {
        let name = match host {
            Host::Address(address) => return vec![*address],
            _ if host.is_localhost() => {
                return vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            }
            Host::Name(name) => name,
        };
        let known = self.by_name.lock().get(name).cloned();
        let mut lookup = match known.filter(Lookup::is_current) {
            Some(lookup) => lookup,
            None => self.begin(name, share).await,
        };
        match timeout_at(
            lookup.began + patience,
            lookup.answer.wait_for(Option::is_some),
        )
        .await
        {
            Ok(Ok(answer)) => answer
                .iter()
                .flat_map(|answer| answer.addresses.clone())
                .collect(),
            _ => Vec::new(),
        }
    }

    async fn begin(&self, name: &str, share: &Share) -> Lookup {
        let place = share.take().await;
        let mut by_name = self.by_name.lock();
        // Another connection may have begun it while this one waited for its place.
        if let Some(lookup) = by_name.get(name).filter(|lookup| lookup.is_current()) {
            return lookup.clone();
        }
        if by_name.len() >= NAMES_KEPT {
            by_name.retain(|_, lookup| lookup.answer.borrow().is_none());
        }
        let (found, answer) = watch::channel(None);
        let lookup = Lookup {
            began: Instant::now(),
            answer,
        };
        by_name.insert(name.into(), lookup.clone());

        let resolver = self.resolver.clone();
        let name = name.to_owned();
        // A lookup cannot be cancelled, so it keeps its place until it ends, though nobody may be waiting by then.
        tokio::task::spawn_blocking(move || {
            let mut addresses = resolver(&name);
            addresses.truncate(ADDRESSES_KEPT);
            found.send_replace(Some(Answer {
                addresses,
                came: Instant::now(),
            }));
            drop(place);
        });
        lookup
    }
}
