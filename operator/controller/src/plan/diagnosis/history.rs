//! What Kubernetes' Events say of a slow start, and which of them are worth reading.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;

use super::{Evidence, claims, essential_problem, nodes};
use crate::plan::observed::{Observed, Question, has_ended};

impl Observed {
    pub fn question(&self) -> Option<Question> {
        self.evidence().question(self.pod.as_deref()?)
    }
}

impl Evidence<'_> {
    /// What the watches do not tell of a pod that takes no calls. There is nothing to ask about one that works.
    pub fn question(&self, pod: &Pod) -> Option<Question> {
        if has_ended(pod) || self.answers && essential_problem(pod).is_none() {
            return None;
        }
        let uid = pod.uid()?;
        let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
        let mut events_of = Vec::new();
        if phase != Some("Running") {
            events_of.push(uid.clone());
            events_of.extend(claims::unbound(self).and_then(ResourceExt::uid));
        }
        Some(Question {
            pod: uid,
            pod_version: pod.resource_version(),
            events_of,
            node: nodes::name(pod).filter(|_| !self.answers).map(Into::into),
        })
    }
}

/// All the times that one kind of thing has happened.
pub struct Occurrences<'a> {
    pub first: Timestamp,
    pub last: Timestamp,
    /// What was said the last time.
    pub message: &'a str,
}

impl Occurrences<'_> {
    /// An Event stays for an hour after its cause has gone, so only a repetition shows that the cause has lasted.
    pub fn have_lasted(&self, time: Duration) -> bool {
        self.first + time <= self.last
    }
}

/// Sums up the Events about `object` that have one of `reasons`, and a message for which `counts` holds.
pub fn occurrences<'a>(
    evidence: &Evidence<'a>,
    object: &impl ResourceExt,
    reasons: &[&str],
    counts: impl Fn(&str) -> bool,
) -> Option<Occurrences<'a>> {
    let mut found: Option<Occurrences> = None;
    for event in &evidence.findings?.events {
        let reason = event.reason.as_deref().unwrap_or_default();
        let message = event.message.as_deref().unwrap_or_default().trim();
        let is_about_it = event.involved_object.uid == object.meta().uid;
        if !is_about_it || !reasons.contains(&reason) || !counts(message) {
            continue;
        }
        let Some((first, last)) = times(event) else {
            continue;
        };
        let found = found.get_or_insert(Occurrences {
            first,
            last,
            message,
        });
        found.first = found.first.min(first);
        if last >= found.last {
            found.last = last;
            found.message = message;
        }
    }
    found
}

/// Counts every message.
pub fn any(_: &str) -> bool {
    true
}

/// Counts a message that tells of an error, and not of work that is still going on.
pub fn is_error(message: &str) -> bool {
    let slow = [
        "timed out",
        "deadline exceeded",
        "DeadlineExceeded",
        "code = Aborted",
    ];
    !slow.iter().any(|sign| message.contains(sign))
}

/// Kubernetes has two APIs for Events, and each keeps its times in fields of its own.
fn times(event: &Event) -> Option<(Timestamp, Timestamp)> {
    let first = match (&event.first_timestamp, &event.event_time) {
        (Some(time), _) => time.0,
        (None, time) => time.as_ref()?.0,
    };
    let series = event.series.as_ref();
    let repeated = series.and_then(|series| series.last_observed_time.as_ref());
    let last = match (repeated, &event.last_timestamp) {
        (Some(time), _) => time.0,
        (None, Some(time)) => time.0,
        (None, None) => first,
    };
    Some((first, last))
}
