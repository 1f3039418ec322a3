//! What a new member is like, and what state each existing one is in.

use std::sync::Arc;

use agora_common::pools;
use agora_crds::{Cursor, Workspace, WorkspacePool, annotation, condition, label};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use serde_json::json;

use super::ObservedPool;
use crate::{
    objects::fingerprint,
    plan::{
        Wait, admission,
        diagnosis::UNSCHEDULABLE,
        observed::{Observed, Snapshot},
        warmth::BROWSER_FAILED,
    },
};

#[derive(Clone)]
pub struct Member {
    pub workspace: Arc<Workspace>,
    /// The Cursors that are in it.
    pub cursors: Vec<Arc<Cursor>>,
    /// What its pod last said, which is newer than its status.
    pub snapshot: Option<Arc<Snapshot>>,
}

/// A pool's members as they will be once this plan's claims are written.
#[derive(Default)]
pub struct Stock<'a> {
    pub unclaimed: Vec<&'a Member>,
    pub claimed: usize,
    /// Those that are being deleted. They count against `max` until they have gone.
    pub leaving: usize,
}

impl Member {
    pub fn serial(&self) -> u64 {
        pools::serial(&self.workspace).unwrap_or_default()
    }

    pub fn is_ready(&self) -> bool {
        pools::is_ready(&self.workspace)
    }

    pub fn is_used(&self) -> bool {
        let warmth = self
            .snapshot
            .as_ref()
            .and_then(|it| it.status.warmth.as_ref());
        pools::is_touched(&self.workspace)
            || !self.cursors.is_empty()
            || warmth.is_some_and(|warmth| warmth.is_used)
    }

    /// Whether it has this template, and the pod that a start would make now.
    pub fn is_current(&self, template: &str) -> bool {
        let own = self.workspace.annotations().get(annotation::TEMPLATE);
        own.is_some_and(|own| own == template)
            && self.condition(condition::RESTART_REQUIRED).is_none()
    }

    /// The condition that says why it cannot get ready. A lack of nodes is none, since an autoscaler needs the pod to stay.
    pub fn failure(&self) -> Option<&Condition> {
        let ready = self.condition(condition::READY);
        let warm = self.condition(condition::WARM);
        ready
            .filter(|ready| ready.status == "False" && ready.reason != UNSCHEDULABLE)
            .or(warm.filter(|warm| warm.reason == BROWSER_FAILED))
    }

    /// The condition that says why no node takes its pod.
    pub fn lack_of_node(&self) -> Option<&Condition> {
        self.condition(condition::RUNNING)
            .filter(|running| running.reason == UNSCHEDULABLE)
    }

    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.workspace.status.as_ref()?.condition(kind)
    }
}

/// The fingerprint of the pool's template.
pub fn template(pool: &WorkspacePool) -> String {
    fingerprint(json!(pool.spec.template).to_string())
}

/// The serial number of the latest member, which may have been deleted since.
pub fn last_serial(observed: &ObservedPool, pool: &WorkspacePool) -> u64 {
    let stored = pool.status.as_ref().map_or(0, |status| status.made);
    let serials = observed.members.iter().map(Member::serial);
    serials.fold(stored, u64::max)
}

pub fn new_member(pool: &WorkspacePool, serial: u64) -> Workspace {
    let pool_uid = pool.uid().unwrap_or_default();
    let name = pools::member_name(&pool.name_any(), &pool_uid, serial);
    let mut member = Workspace::new(&name, pool.spec.template.clone());
    member.metadata.namespace = pool.namespace();
    member
        .labels_mut()
        .insert(label::POOL.into(), pool.name_any());
    // The purge is not in the spec, which a fork of the member inherits.
    let annotations = [
        (annotation::SERIAL, serial.to_string()),
        (annotation::POOL_UID, pool_uid),
        (annotation::TEMPLATE, template(pool)),
        (annotation::KEEP_AFTER, pool.spec.keep_after.to_string()),
        (annotation::PURGE, "true".to_owned()),
        (annotation::WAKE, "pool".to_owned()),
    ];
    for (name, value) in annotations {
        member.annotations_mut().insert(name.into(), value);
    }
    member
}

/// A member that is never created. It stands for the template in [`template_objection`].
pub fn template_member(pool: &WorkspacePool) -> Workspace {
    new_member(pool, 0)
}

/// What any member would be refused for, given an observation of the [`template_member`].
pub fn template_objection(observed: &Observed) -> Option<Wait> {
    let wait = admission::objection(observed)?;
    let message = match wait.message.strip_prefix("spec.") {
        Some(rest) => format!("spec.template.{rest}"),
        None => format!("in spec.template: {}", wait.message),
    };
    Some(Wait { message, ..wait })
}
