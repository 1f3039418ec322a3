//! What has been refused, with repeats merged. Pure: the time is passed in.

use std::collections::VecDeque;

use agora_api::{NetworkRule, Notice, RefusedHost};
use agora_network::{Policy, Refusal};
use jiff::{SignedDuration, Timestamp};

const KEPT: usize = 200;
const PERIOD: SignedDuration = SignedDuration::from_secs(60);
/// A page that tries a thousand hosts must not push all else out of the event log.
const EVENTS_PER_PERIOD: usize = 20;

#[derive(Default)]
pub struct Refusals {
    /// One for each host and port, the latest first.
    records: VecDeque<Record>,
    /// When the latest events were logged, oldest first.
    logged: VecDeque<Timestamp>,
}

struct Record {
    refusal: Refusal,
    count: u64,
    last_at: Timestamp,
    logged_at: Option<Timestamp>,
}

impl Refusals {
    /// Returns the event to log, if one is due.
    pub fn note(&mut self, refusal: &Refusal, now: Timestamp) -> Option<Notice> {
        let place = self
            .records
            .iter()
            .position(|record| record.refusal.target == refusal.target);
        let earlier = place.and_then(|place| self.records.remove(place));
        let count = earlier.as_ref().map_or(0, |record| record.count) + 1;
        let logged_at = earlier
            .filter(|record| record.refusal.reason == refusal.reason)
            .and_then(|record| record.logged_at);

        let is_recent = |time: Timestamp| now.duration_since(time) < PERIOD;
        self.logged.retain(|time| is_recent(*time));
        let is_due = !logged_at.is_some_and(is_recent) && self.logged.len() < EVENTS_PER_PERIOD;
        let logged_at = if is_due { Some(now) } else { logged_at };
        self.records.push_front(Record {
            refusal: refusal.clone(),
            count,
            last_at: now,
            logged_at,
        });
        self.records.truncate(KEPT);
        if !is_due {
            return None;
        }
        self.logged.push_back(now);
        let RefusedHost {
            host,
            port,
            rule,
            message,
            ..
        } = self.records[0].describe();
        Some(Notice::NetworkDenied {
            host,
            port,
            rule,
            message,
            count,
        })
    }

    /// Judges each again, so that a host which has been allowed since is left out.
    pub fn still_refused(&self, policy: &Policy) -> Vec<RefusedHost> {
        let mut hosts = Vec::new();
        for record in &self.records {
            if let Some(refusal) = policy.judge_again(&record.refusal) {
                hosts.push(Record { refusal, ..*record }.describe());
            }
        }
        hosts
    }
}

impl Record {
    fn describe(&self) -> RefusedHost {
        let target = &self.refusal.target;
        RefusedHost {
            host: target.host.to_string(),
            port: target.port,
            rule: NetworkRule::of(&self.refusal),
            message: self.refusal.to_string(),
            entry: self.refusal.remedy().map(|entry| entry.to_string()),
            count: self.count,
            last_at: self.last_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use agora_network::{Lists, Machine, Private, Target};

    use super::*;

    fn closed() -> Policy {
        let machine = Machine::Pod(Default::default());
        Policy {
            public: false,
            private: Private::IfListed,
            own: Lists::default(),
            machine,
        }
    }

    fn refusal(host: &str) -> Refusal {
        closed()
            .judge_name(&Target::parse(host, Some(443)).unwrap())
            .unwrap_err()
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_host_that_is_refused_all_the_time_is_one_row_and_one_event_a_minute() {
        let mut refusals = Refusals::default();
        let logged: Vec<_> = (0..150)
            .filter(|second| {
                refusals
                    .note(&refusal("ads.example"), at(*second))
                    .is_some()
            })
            .collect();
        assert_eq!(logged, [0, 60, 120]);
        let listed = refusals.still_refused(&closed());
        assert_eq!((listed.len(), listed[0].count), (1, 150));
    }

    #[test]
    fn many_hosts_fill_neither_the_list_nor_the_log() {
        let mut refusals = Refusals::default();
        let events = (0..1000)
            .filter_map(|n| refusals.note(&refusal(&format!("h{n}.example")), at(0)))
            .count();
        assert_eq!(events, EVENTS_PER_PERIOD);
        let listed = refusals.still_refused(&closed());
        assert_eq!(
            (listed.len(), listed[0].host.as_str()),
            (KEPT, "h999.example")
        );
    }

    #[test]
    fn a_host_leaves_the_list_once_it_is_allowed() {
        let mut refusals = Refusals::default();
        refusals.note(&refusal("a.example"), at(0));
        refusals.note(&refusal("b.example"), at(0));
        let listed = refusals.still_refused(&closed().allowing("b.example".parse().unwrap()));
        assert_eq!(
            Vec::from_iter(listed.iter().map(|refused| &refused.host)),
            ["a.example"]
        );
    }
}
