//! What a diagnosis is made from. A workspace's pod and a profile's keeper fail to start in the same ways.

use std::sync::Arc;

use agora_crds::condition::RUNNING;
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass},
    apimachinery::pkg::apis::meta::v1::Time,
};

use crate::plan::observed::{Findings, Observed};

pub struct Evidence<'a> {
    pub now: Timestamp,
    /// The claim that the pod mounts.
    pub claim: Option<&'a PersistentVolumeClaim>,
    pub storage_classes: &'a [Arc<StorageClass>],
    pub findings: Option<&'a Findings>,
    /// Whether the pod answers the controller.
    pub answers: bool,
    pub link_error: Option<&'a str>,
    /// When the pod stopped doing its work, if that is recorded. Without it, no time limit runs.
    pub out_of_work_since: Option<&'a Time>,
}

impl Observed {
    pub fn evidence(&self) -> Evidence<'_> {
        let status = self.workspace.status.as_ref();
        let running = status.and_then(|status| status.condition(RUNNING));
        let stopped = running.filter(|running| running.status == "False");
        Evidence {
            now: self.now,
            claim: self.claim.as_deref(),
            storage_classes: &self.storage_classes,
            findings: self.findings.as_deref(),
            answers: self.report().is_some(),
            link_error: self.link.error.as_deref(),
            out_of_work_since: stopped.map(|stopped| &stopped.last_transition_time),
        }
    }
}
