//! What the plan for a profile is made from.

use std::sync::Arc;

use agora_common::{Keys, sites::SiteList};
use agora_crds::Workspace;
use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{PersistentVolumeClaim, Pod, Secret},
    networking::v1::NetworkPolicy,
    storage::v1::StorageClass,
};

use crate::{
    plan::{
        diagnosis::{self, Evidence},
        observed::{Findings, Question, Refusal, has_ended, is_deleted},
    },
    queue::Key,
    settings::Settings,
};

#[derive(Clone)]
pub struct ObservedProfile {
    pub now: Timestamp,
    pub settings: Arc<Settings>,
    pub keys: Keys,
    /// The profile's namespace and name.
    pub profile: Key,
    pub claim: Option<Arc<PersistentVolumeClaim>>,
    pub pod: Option<Arc<Pod>>,
    pub secrets: Vec<Arc<Secret>>,
    pub policy: Option<Arc<NetworkPolicy>>,
    /// The members' pods, with those that are stopping.
    pub members: Vec<Arc<Pod>>,
    /// The workspaces that name the profile, whether or not they run.
    pub workspaces: Vec<Arc<Workspace>>,
    /// The pod of version 0.1 that mounts the claim.
    pub old_holder: Option<Arc<Pod>>,
    pub storage_classes: Vec<Arc<StorageClass>>,
    pub heard: Heard,
    pub findings: Option<Arc<Findings>>,
    pub sites_written_at: Option<Timestamp>,
    /// The API server's answer to the last plan, if it refused that.
    pub refusal: Option<Refusal>,
}

/// What has come back over the link to a keeper.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Heard {
    #[default]
    Nothing,
    Sites(SiteList),
    Error(String),
}

impl ObservedProfile {
    pub fn question(&self) -> Option<Question> {
        self.evidence().question(self.pod.as_deref()?)
    }

    /// Whether the plan will stop a keeper that may have news of its sites, so that it should be asked first.
    pub fn is_about_to_stop(&self) -> bool {
        self.members.is_empty() && self.pod.as_deref().is_some_and(|pod| !is_deleted(pod))
    }

    pub(super) fn evidence(&self) -> Evidence<'_> {
        Evidence {
            now: self.now,
            claim: self.claim.as_deref(),
            storage_classes: &self.storage_classes,
            findings: self.findings.as_deref(),
            answers: matches!(self.heard, Heard::Sites(_)),
            link_error: match &self.heard {
                Heard::Error(error) => Some(error),
                Heard::Nothing | Heard::Sites(_) => None,
            },
            out_of_work_since: None,
        }
    }

    pub(super) fn holder_node(&self) -> Option<&str> {
        diagnosis::node_name(self.old_holder.as_deref().filter(|pod| !has_ended(pod))?)
    }
}
