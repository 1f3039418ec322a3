//! Fair shares of a server, so that one flooding caller leaves room for the rest and memory has a ceiling.
//!
//! Nothing queues here: what does not fit is refused at once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;

use crate::extract::{check_values, read_body};
use crate::{Code, Error, Result, limits};

/// Each request may hold this much unmetered, so that large bodies never crowd out ordinary calls.
const FREE_BYTES: usize = 16 << 10;

/// A limit for each key, and one for all together.
pub struct Quota<K> {
    each: usize,
    all: usize,
    used: Arc<Mutex<Used<K>>>,
}

struct Used<K> {
    by_key: HashMap<K, usize>,
    total: usize,
}

/// Gives its amount back when dropped.
pub struct Portion<K: Hash + Eq> {
    key: K,
    amount: usize,
    used: Arc<Mutex<Used<K>>>,
}

impl<K: Hash + Eq + Clone> Quota<K> {
    pub fn new(each: usize, all: usize) -> Self {
        Self {
            each,
            all,
            used: Arc::new(Mutex::new(Used {
                by_key: HashMap::new(),
                total: 0,
            })),
        }
    }

    pub fn take(&self, key: K, amount: usize) -> Option<Portion<K>> {
        let mut portion = Portion {
            key,
            amount: 0,
            used: self.used.clone(),
        };
        self.grow(&mut portion, amount).then_some(portion)
    }

    fn grow(&self, portion: &mut Portion<K>, amount: usize) -> bool {
        let mut used = self.used.lock();
        let own = used.by_key.get(&portion.key).copied().unwrap_or(0) + amount;
        let fits = own <= self.each && used.total + amount <= self.all;
        if fits && amount > 0 {
            used.by_key.insert(portion.key.clone(), own);
            used.total += amount;
            portion.amount += amount;
        }
        fits
    }
}

impl<K: Hash + Eq> Drop for Portion<K> {
    fn drop(&mut self) {
        let mut used = self.used.lock();
        used.total -= self.amount;
        match used.by_key.get_mut(&self.key) {
            Some(own) if *own > self.amount => *own -= self.amount,
            _ => drop(used.by_key.remove(&self.key)),
        }
    }
}

/// Those who share one allowance, in words that fit a sentence, such as "the agents of team.demo".
type Party = Arc<str>;

/// How much one server holds at once.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// The server, in words that start a sentence.
    pub server: &'static str,
    pub requests_per_party: usize,
    pub requests: usize,
    pub bytes_per_party: usize,
    pub bytes: usize,
    /// Called with `requests` or `bytes` for each refusal.
    pub on_refusal: fn(&str),
}

impl Capacity {
    fn refuse(&self, what: &str, party: &str) -> Error {
        (self.on_refusal)(what);
        let message = format!(
            "{} has no room for more {what} from {party}; try again shortly",
            self.server
        );
        Error::new(Code::LimitReached, message)
    }
}

pub struct Shares {
    capacity: Capacity,
    requests: Quota<Party>,
    bytes: Arc<Quota<Party>>,
}

impl Shares {
    pub fn new(capacity: Capacity) -> Self {
        let requests = Quota::new(capacity.requests_per_party, capacity.requests);
        let bytes = Quota::new(capacity.bytes_per_party, capacity.bytes).into();
        Self {
            capacity,
            requests,
            bytes,
        }
    }

    pub fn admit(&self, party: &str) -> Result<Reservation> {
        let party = Party::from(party);
        let place = self
            .requests
            .take(party.clone(), 1)
            .ok_or_else(|| self.capacity.refuse("requests", &party))?;
        let held = Portion {
            key: party,
            amount: 0,
            used: self.bytes.used.clone(),
        };
        let meter = Meter {
            quota: self.bytes.clone(),
            held,
            free: FREE_BYTES,
            refused: false,
        };
        Ok(Reservation {
            capacity: self.capacity,
            _place: place,
            meter: Arc::new(Mutex::new(meter)),
        })
    }
}

/// One request's place in its party's share, and the memory that it holds. Dropping it gives both back.
pub struct Reservation {
    capacity: Capacity,
    _place: Portion<Party>,
    meter: Arc<Mutex<Meter>>,
}

struct Meter {
    quota: Arc<Quota<Party>>,
    held: Portion<Party>,
    free: usize,
    refused: bool,
}

impl Meter {
    fn charge(&mut self, bytes: usize) -> bool {
        let free = bytes.min(self.free);
        self.free -= free;
        self.refused = bytes > free && !self.quota.grow(&mut self.held, bytes - free);
        !self.refused
    }
}

impl Reservation {
    /// Reads a whole body, paying for each part as it arrives.
    pub async fn read(&self, body: Body) -> Result<Bytes> {
        if body.size_hint().lower() > limits::BODY_BYTES as u64 {
            return Err(Error::new(
                Code::TooLarge,
                "the body is over 8 MB; send large data as a file",
            ));
        }
        let meter = self.meter.clone();
        let metered = body.into_data_stream().map(move |part| match part {
            Ok(part) if !meter.lock().charge(part.len()) => Err(axum::Error::new("over its share")),
            part => part,
        });
        read_body(Body::from_stream(metered))
            .await
            .map_err(|error| self.refusal().unwrap_or(error))
    }

    /// Pays for parsing `json`, which can take a hundred times its size.
    pub fn weigh(&self, json: &[u8]) -> Result<()> {
        self.reserve(check_values(json)? * limits::VALUE_BYTES)
    }

    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.meter.lock().charge(bytes);
        self.refusal().map_or(Ok(()), Err)
    }

    fn refusal(&self) -> Option<Error> {
        let meter = self.meter.lock();
        meter
            .refused
            .then(|| self.capacity.refuse("bytes", &meter.held.key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: Capacity = Capacity {
        server: "the server",
        requests_per_party: 256,
        requests: 4096,
        bytes_per_party: 40 << 20,
        bytes: 120 << 20,
        on_refusal: |_| {},
    };

    #[test]
    fn a_party_that_floods_is_refused_and_others_are_not() {
        let shares = Shares::new(CAPACITY);
        let mut flood: Vec<_> = std::iter::from_fn(|| shares.admit("noisy").ok()).collect();
        assert_eq!(flood.len(), CAPACITY.requests_per_party);
        assert!(shares.admit("quiet").is_ok());
        flood.pop();
        assert!(shares.admit("noisy").is_ok());
        drop(flood);
        assert!(shares.requests.used.lock().by_key.is_empty());
    }

    #[tokio::test]
    async fn large_bodies_have_a_ceiling_that_small_ones_ignore() {
        let (shares, large) = (
            Shares::new(CAPACITY),
            Bytes::from(vec![b' '; limits::BODY_BYTES]),
        );
        let mut held = Vec::new();
        for attempt in 0..100 {
            let reservation = shares.admit(&format!("party {}", attempt % 10)).unwrap();
            match reservation.read(large.clone().into()).await {
                Ok(_) => held.push(reservation),
                Err(error) => assert_eq!(error.code, Code::LimitReached),
            }
        }
        assert_eq!(held.len(), CAPACITY.bytes / limits::BODY_BYTES);
        assert!(
            shares
                .admit("party 0")
                .unwrap()
                .read("{}".into())
                .await
                .is_ok()
        );
        drop(held);
        assert_eq!(shares.bytes.used.lock().total, 0);
    }
}
