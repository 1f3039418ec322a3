//! Whether a named profile should have a keeper, and the next step towards that.
//!
//! The keeper runs for as long as any member has a pod, since a member sends its last changes while it stops. It is never
//! deleted by force: only Kubernetes can tell that a pod on a lost node has stopped writing to the volume.

mod observed;
mod upkeep;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use agora_api::{
    link::{DeclaredProfile, TLS_PORT},
    token::WorkspaceKey,
};
use agora_common::sites::SiteList;
use agora_crds::Workspace;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Toleration};
use kube::ResourceExt;

pub use self::observed::{Heard, ObservedProfile};
use self::upkeep::upkeep;
use super::{
    Wait,
    conditions::shortened,
    deletion, diagnosis,
    network::PolicyChange,
    observed::{Endpoint, endpoint, has_ended, is_deleted},
};
use crate::{
    objects::{self, KeeperTemplate},
    queue::Key,
};

/// While a keeper runs, the writes of its sites are at least this far apart.
const SITES_SPACING: Duration = Duration::from_secs(3);
/// A node that turns every new pod away is offered the next only after this time.
const SHORTEST_LIFE: Duration = Duration::from_secs(5);
/// No watch says that a problem has lasted, or that a suspended member has a new toleration.
const PROBLEM_POLL: Duration = Duration::from_secs(5);

/// What to do about one profile. The fields are carried out in the order in which they are listed.
#[derive(Default)]
pub struct KeeperPlan {
    /// What the members are told.
    pub declared: DeclaredProfile,
    /// The keeper whose sites to follow. Without this, any link is closed.
    pub link: Option<(Endpoint, WorkspaceKey)>,
    /// The sites to note on the claim.
    pub sites: Option<SiteList>,
    pub policy: Option<PolicyChange>,
    /// Keys that no keeper will use again, as after a restore from a backup.
    pub stale_secrets: Vec<Arc<Secret>>,
    pub step: Option<KeeperStep>,
    pub recheck: Option<Duration>,
}

pub enum KeeperStep {
    CreateClaim(Box<PersistentVolumeClaim>),
    Start(Box<Secret>, Box<Pod>),
    /// Gives the pod these tolerations, which include those that it has.
    Tolerate(Vec<Toleration>),
    DeletePod,
}

pub fn plan(observed: &ObservedProfile) -> KeeperPlan {
    let mut plan = match observed.claim.as_deref() {
        Some(claim) if !is_deleted(claim) => with_claim(observed, claim),
        _ => without_claim(observed),
    };
    if let Some(problem) = problem(observed).filter(|_| !observed.members.is_empty()) {
        plan.declared.problem = Some(shortened(&problem.message));
        plan.recheck_within(PROBLEM_POLL);
    } else if matches!(observed.heard, Heard::Error(_)) {
        plan.recheck_within(PROBLEM_POLL);
    }
    plan
}

impl KeeperPlan {
    fn recheck_within(&mut self, delay: Duration) {
        self.recheck = Some(self.recheck.map_or(delay, |other| other.min(delay)));
    }
}

/// No member is sent to the keeper of an erased profile. That keeper must go before the claim can.
fn without_claim(observed: &ObservedProfile) -> KeeperPlan {
    let step = match observed.pod.as_deref() {
        Some(pod) if !is_deleted(pod) => Some(KeeperStep::DeletePod),
        _ if observed.claim.is_some() => None,
        _ => first_member(observed).map(|workspace| {
            let claim =
                objects::profile_claim(workspace, &observed.profile.name, &observed.settings);
            KeeperStep::CreateClaim(claim.into())
        }),
    };
    KeeperPlan {
        step,
        ..KeeperPlan::default()
    }
}

/// A member that is stopping does not count, so that it never brings back a profile which was erased just before.
fn first_member(observed: &ObservedProfile) -> Option<&Workspace> {
    let pods = observed.members.iter().filter(|pod| !is_deleted(&***pod));
    let owners = pods.filter_map(|pod| {
        let mut workspaces = observed.workspaces.iter();
        let owner = workspaces.find(|owner| objects::is_owned_by(&**pod, &***owner))?;
        Some((pod.creation_timestamp(), &**owner))
    });
    let (_, first) = owners.min_by_key(|(started, _)| started.clone())?;
    Some(first)
}

fn with_claim(observed: &ObservedProfile, claim: &PersistentVolumeClaim) -> KeeperPlan {
    let Key { namespace, name } = &observed.profile;
    let template = KeeperTemplate {
        profile: name,
        claim,
        key: observed
            .keys
            .profile(namespace, name, &claim.uid().unwrap_or_default()),
        settings: &observed.settings,
    };
    let pod = observed.pod.as_deref();
    let listening = pod
        .filter(|pod| objects::is_owned_by(*pod, claim))
        .and_then(endpoint);
    let secret_name = template.secret_name();
    let mut stale_secrets = observed.secrets.clone();
    stale_secrets.retain(|secret| secret.name_any() != secret_name);
    let mut plan = KeeperPlan {
        declared: DeclaredProfile {
            keeper: listening
                .as_ref()
                .map(|pod| SocketAddr::new(pod.address, TLS_PORT)),
            key: template.key.encode(),
            problem: None,
        },
        link: listening.map(|pod| (pod, template.key.clone())),
        policy: policy_change(observed, &template),
        stale_secrets,
        ..KeeperPlan::default()
    };
    match pod {
        Some(pod) if is_deleted(pod) || deletion::is_restoring_files(pod) => {}
        Some(_) if observed.members.is_empty() => plan.step = Some(KeeperStep::DeletePod),
        Some(pod) if has_ended(pod) => {
            let made = pod.creation_timestamp();
            match made.and_then(|made| time_until(made.0 + SHORTEST_LIFE, observed)) {
                Some(delay) => plan.recheck_within(delay),
                None => plan.step = Some(KeeperStep::DeletePod),
            }
        }
        Some(pod) => plan.step = upkeep(observed, pod, &template.pod(observed.holder_node())),
        None if observed.members.is_empty() => {}
        None => {
            let pod = template.pod(observed.holder_node());
            plan.step = Some(KeeperStep::Start(template.secret().into(), pod.into()));
        }
    }
    if let Heard::Sites(sites) = &observed.heard
        && plan.link.is_some()
        && *sites != SiteList::on(claim)
    {
        let is_last_word = matches!(plan.step, Some(KeeperStep::DeletePod));
        let written = observed.sites_written_at;
        match written.and_then(|written| time_until(written + SITES_SPACING, observed)) {
            Some(delay) if !is_last_word => plan.recheck_within(delay),
            _ => plan.sites = Some(sites.clone()),
        }
    }
    plan
}

fn time_until(time: Timestamp, observed: &ObservedProfile) -> Option<Duration> {
    (time > observed.now).then(|| time.duration_since(observed.now).unsigned_abs())
}

/// A profile that has never had a keeper gets no policy.
fn policy_change(observed: &ObservedProfile, template: &KeeperTemplate) -> Option<PolicyChange> {
    let stored = observed.policy.as_deref();
    if !observed.settings.network_policy {
        return stored.cloned().map(PolicyChange::Delete);
    }
    let wanted = template.policy();
    let is_due = match stored {
        Some(stored) => stored.spec != wanted.spec || !objects::is_owned_by(stored, template.claim),
        None => !observed.members.is_empty(),
    };
    is_due.then_some(PolicyChange::Apply(wanted))
}

/// Why members cannot reach a keeper, unless that is only starting.
fn problem(observed: &ObservedProfile) -> Option<Wait> {
    let evidence = &observed.evidence();
    if let Some(claim) = evidence.claim.filter(|claim| is_deleted(*claim)) {
        return Some(diagnosis::claim_terminating(claim, observed.now));
    }
    match observed.pod.as_deref() {
        None => observed.refusal.as_ref().map(Wait::refused),
        Some(_) if evidence.answers => None,
        Some(pod) if is_deleted(pod) => {
            let wait = diagnosis::stopping(evidence, pod);
            (wait.is_blocking || observed.findings.is_some()).then_some(wait)
        }
        Some(pod) if has_ended(pod) => {
            let cause = pod.status.as_ref()?.message.as_ref()?;
            let message = format!("the pod {} has ended: {cause}", pod.name_any());
            Some(Wait::passing("ReplacingPod", message))
        }
        Some(pod) => diagnosis::of_keeper(evidence, pod),
    }
}
