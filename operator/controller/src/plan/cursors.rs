//! Cursor objects: a declared one's Secret, a mirror for each that the pod made, and the status of both.
//!
//! A pod's word counts only for the Cursors that are in its workspace.

use std::{collections::HashMap, iter::successors, sync::Arc};

use agora_api::{
    self as api, CursorId, check_name, limits,
    link::{CursorReport, PodStatus},
};
use agora_common::{convert::pod_without, credentials::POD_WITHOUT_CREDENTIALS};
use agora_crds::{
    Cursor, CursorPhase, CursorSpec, CursorStatus, Name, Permission, Progress, Usage, Workspace,
    condition::{POD_OUTDATED, READY},
    label,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Resource, ResourceExt};

use super::{
    Wait,
    conditions::{condition, keep_transition_times, refuse, shortened, stored_time},
    grants, launches,
};
use crate::{
    objects,
    plan::observed::{Observed, Write, is_deleted},
};

pub enum Change {
    Mirror(Box<Cursor>),
    Forget(Arc<Cursor>),
    /// What a Cursor should have, in the order in which it is written. Most often it has it all already.
    Keep {
        cursor: Arc<Cursor>,
        secret: Option<Box<Secret>>,
        /// A new value for the annotation that records the launch. It comes before the status, so that no backup
        /// shows a launch that a restore would then repeat.
        note: Option<String>,
        status: Box<CursorStatus>,
    },
}

impl Change {
    fn keep(
        cursor: &Arc<Cursor>,
        secret: Option<Secret>,
        mut status: CursorStatus,
        now: Timestamp,
    ) -> Self {
        let stored = match &cursor.status {
            Some(stored) => stored.conditions.as_slice(),
            None => &[],
        };
        keep_transition_times(
            &mut status.conditions,
            stored,
            status.observed_generation,
            now,
        );
        Self::Keep {
            cursor: cursor.clone(),
            secret: secret.map(Box::new),
            note: launches::new_note(cursor, &status),
            status: status.into(),
        }
    }
}

/// Whether its workspace is to create it from its spec, as against having made or adopted it.
pub fn is_declared_here(cursor: &Cursor) -> bool {
    !cursor.is_mirror() && cursor.first_workspace() == Some(cursor.workspace())
}

/// Only a pod gives a cursor its colour.
fn is_known_to_pod(cursor: &Cursor) -> bool {
    cursor.is_mirror()
        || cursor
            .status
            .as_ref()
            .is_some_and(|status| status.color.is_some())
}

/// Whether it is yet to be created, with credentials. A pod that is older than those must not hear of it, or its agent
/// would be launched without them. One that the pod has already stays in its sight, or the pod would cancel it.
pub fn begins_with_credentials(cursor: &Cursor) -> bool {
    !is_known_to_pod(cursor) && !grants::declared(cursor).is_empty()
}

/// A restore from a backup brings such a mirror back, and no pod will ever know its cursor.
fn is_ownerless_mirror(cursor: &Cursor) -> bool {
    cursor.is_mirror() && cursor.owner_references().is_empty()
}

/// The Cursors of one workspace, by name.
pub struct Family<'a>(HashMap<&'a str, &'a Cursor>);

impl<'a> Family<'a> {
    pub fn new(cursors: &'a [Arc<Cursor>]) -> Self {
        Self(
            cursors
                .iter()
                .filter_map(|cursor| Some((cursor.metadata.name.as_deref()?, &**cursor)))
                .collect(),
        )
    }

    pub fn has(&self, id: &CursorId) -> bool {
        self.0.contains_key(id.name())
    }

    /// The present parent of the Cursor that has `status`.
    fn parent(&self, status: &CursorStatus) -> Option<&'a Cursor> {
        self.0.get(status.parent.as_deref()?).copied()
    }

    /// How many of its ancestors the pod must create before it, or why it cannot be created.
    pub fn depth(&self, mut cursor: &'a Cursor) -> Result<u32, Wait> {
        for depth in 0..limits::DEPTH {
            let parent = match cursor.spec.parent.as_deref() {
                Some(parent) if !is_known_to_pod(cursor) => parent,
                _ => return Ok(depth),
            };
            let absent = || {
                Wait::blocking(
                    "ParentNotFound",
                    format!("its ancestor {parent} is not a Cursor in this workspace"),
                )
            };
            cursor = self.0.get(parent).ok_or_else(absent)?;
        }
        Err(Wait::blocking(
            "ParentCycle",
            format!(
                "spec.parent leads in a circle, or through over {} levels",
                limits::DEPTH
            ),
        ))
    }

    /// Why `pod` will not create the cursor, if that or an ancestor asks for something that the pod does not know.
    fn outdated_pod(&self, cursor: &'a Cursor, pod: &PodStatus) -> Option<Wait> {
        let parent = |cursor: &&'a Cursor| self.0.get(cursor.spec.parent.as_deref()?).copied();
        let lineage = successors(Some(cursor), parent).take(limits::DEPTH as usize);
        for member in lineage.take_while(|member| !is_known_to_pod(member)) {
            let mut asked = member.spec.permissions.iter().flatten();
            let cause = match asked.find(|permission| !pod.knows(**permission)) {
                Some(unknown) => pod_without(*unknown),
                None if begins_with_credentials(member) && !pod.knows_credentials => {
                    POD_WITHOUT_CREDENTIALS.to_owned()
                }
                None => continue,
            };
            let message = format!("{} is not created yet, as {cause}", member.name_any());
            return Some(Wait::blocking(POD_OUTDATED, message));
        }
        None
    }

    /// Changes `status` to what the pod will report at its next start, so that a suspended workspace shows it now.
    fn foresee(&self, cursor: &Cursor, status: &mut CursorStatus) {
        let parent = status.parent.as_deref().map(|parent| self.0.get(parent));
        if !is_known_to_pod(cursor) {
            let defaults = || Permission::defaults().into_iter().collect();
            let inherited = parent
                .flatten()
                .and_then(|parent| parent.status.as_ref())
                .map(|parent| &parent.permissions);
            let mut permissions: Vec<Permission> =
                cursor.spec.permissions.clone().unwrap_or_else(defaults);
            permissions.retain(|permission| {
                inherited.is_none_or(|inherited| inherited.contains(permission))
            });
            permissions.sort();
            status.permissions = permissions;
        }
        status.credentials = grants::foreseen(cursor, self.parent(status));
        let has_new_spec = status.observed_generation != cursor.metadata.generation;
        let is_orphan = parent.is_some_and(|parent| {
            parent.is_none_or(|parent| parent.phase() == CursorPhase::Cancelled)
        });
        status.phase = match status.phase {
            phase if phase.has_ended() => phase,
            _ if is_orphan && is_known_to_pod(cursor) => CursorPhase::Cancelled,
            _ if has_new_spec && cursor.spec.paused => CursorPhase::Paused,
            CursorPhase::Paused if has_new_spec => CursorPhase::Pending,
            phase => phase,
        };
    }
}

pub fn changes(observed: &Observed) -> Vec<Change> {
    let family = Family::new(&observed.cursors);
    let mut changes = Vec::new();
    for cursor in &observed.cursors {
        if !is_deleted(&**cursor) {
            changes.push(change(observed, &family, cursor));
        }
    }
    let Some(snapshot) = &observed.link.snapshot else {
        return changes;
    };
    for (id, report) in &snapshot.cursors {
        // A cursor that is arriving from another workspace has an object there, which is about to follow it.
        let has_object = family.has(id)
            || observed.cursors_with_objects.contains(id)
            || observed.link.new_mirrors.contains_key(id);
        if report.uid.is_none()
            && !has_object
            && let Some(mirror) = mirror(&observed.workspace, &report.cursor)
        {
            changes.push(Change::Mirror(mirror.into()));
        }
    }
    changes
}

/// Plans for the Cursors of a workspace that does not exist.
pub fn without_workspace(cursors: &[Arc<Cursor>], now: Timestamp) -> Vec<Change> {
    let family = Family::new(cursors);
    let change = |cursor: &Arc<Cursor>| {
        if is_ownerless_mirror(cursor) {
            return Change::Forget(cursor.clone());
        }
        let message = format!(
            "there is no Workspace {} in this namespace",
            cursor.workspace()
        );
        let status = status(
            &family,
            cursor,
            None,
            Some(Wait::blocking("WorkspaceNotFound", message)),
        );
        Change::keep(cursor, None, status, now)
    };
    cursors.iter().map(change).collect()
}

fn change(observed: &Observed, family: &Family, cursor: &Arc<Cursor>) -> Change {
    let id = objects::cursor_id(cursor);
    let snapshot = observed.link.snapshot.as_deref();
    let is_about = |report: &&Arc<CursorReport>| {
        report.uid == cursor.uid() || report.uid.is_none() && !is_declared_here(cursor)
    };
    let report = snapshot
        .and_then(|snapshot| snapshot.cursors.get(&id))
        .filter(is_about);
    let is_forgotten =
        snapshot.is_some_and(|snapshot| snapshot.gone.contains(&id) || cursor.phase().has_ended());
    if cursor.is_mirror() && report.is_none() && (is_forgotten || is_ownerless_mirror(cursor)) {
        return Change::Forget(cursor.clone());
    }
    let obstacle = family.depth(cursor).err();
    let needs_secret = !cursor.is_mirror() && obstacle.is_none();
    let obstacle = obstacle.or_else(|| family.outdated_pod(cursor, observed.report()?));
    let mut status = status(
        family,
        cursor,
        report.map(|report| &report.cursor),
        obstacle,
    );
    if is_declared_here(cursor) || status.issuer_uid.is_none() {
        status.issuer_uid = observed.workspace.uid();
    }
    if let (Some(_), None, Some(stored)) = (snapshot, report, &cursor.status) {
        // The pod is about to say, and a guess that it then contradicts would show as a cursor that ended and came back.
        status.phase = stored.phase;
    }
    let granted = grants::granted(observed, cursor, family.parent(&status), &status);
    status.conditions.extend(granted);
    let mut secret = None;
    if let Some(refusal) = observed.refusals.get(&Write::Token(cursor.name_any())) {
        refuse(&mut status.conditions, &Wait::refused(refusal));
    } else if needs_secret {
        let issuer = status.issuer_uid.as_deref().unwrap_or_default();
        secret = Some(objects::token_secret(
            cursor,
            &objects::cursor_token(cursor, &observed.keys.workspace(issuer)),
            &observed.workspace,
            &status.permissions,
            &observed.settings.gateway_url,
        ));
    }
    Change::keep(cursor, secret, status, observed.now)
}

fn status(
    family: &Family,
    cursor: &Cursor,
    report: Option<&api::Cursor>,
    obstacle: Option<Wait>,
) -> CursorStatus {
    let first = || CursorStatus {
        parent: cursor.spec.parent.as_ref().map(ToString::to_string),
        ..CursorStatus::default()
    };
    let mut status = cursor.status.clone().unwrap_or_else(first);
    match report {
        Some(report) => {
            status = CursorStatus {
                issuer_uid: status.issuer_uid,
                ..reported(report)
            }
        }
        None => family.foresee(cursor, &mut status),
    }
    launches::keep_ending(cursor, &mut status);
    let ready = match obstacle {
        Some(wait) => condition(READY, false, wait.reason, &wait.message),
        None if cursor.is_mirror() => condition(
            READY,
            true,
            "Mirrored",
            "it was made through the API, and has no Secret",
        ),
        None => condition(
            READY,
            true,
            "TokenIssued",
            &format!("its token is in the Secret {}-token", cursor.name_any()),
        ),
    };
    CursorStatus {
        observed_generation: cursor.metadata.generation,
        conditions: vec![ready],
        workspace: Some(cursor.workspace().to_owned()),
        member: cursor.status.as_ref().and_then(|it| it.member.clone()),
        ..status
    }
}

fn reported(cursor: &api::Cursor) -> CursorStatus {
    // The API server drops a null, and stores no integer above i64's range.
    let count = |count: u64| count.min(i64::MAX as u64);
    CursorStatus {
        phase: cursor.status,
        parent: cursor
            .parent
            .as_ref()
            .map(|parent| shortened(parent.name())),
        display_name: Some(shortened(&cursor.name)),
        color: Some(shortened(&cursor.color)),
        permissions: cursor.grant.permissions.iter().copied().collect(),
        credentials: grants::reported(cursor),
        tools: cursor.grant.tools.clone(),
        task: cursor.grant.task,
        adapter: cursor.adapter.clone(),
        progress: cursor.progress.as_ref().map(|progress| Progress {
            message: shortened(&progress.text),
            percent: progress.percent,
        }),
        result: cursor.result.clone().filter(|result| !result.is_null()),
        reason: cursor.reason.as_deref().map(shortened),
        usage: cursor.usage.as_ref().map(|usage| Usage {
            input_tokens: count(usage.input_tokens),
            output_tokens: count(usage.output_tokens),
            turns: count(usage.turns),
            cost_usd: usage.cost_usd,
            duration_ms: count(usage.duration_ms),
        }),
        ended_at: cursor.ended_at.map(stored_time),
        ..CursorStatus::default()
    }
}

/// A mirror launches nothing and has no Secret, whatever the pod says, and goes when the Workspace does.
fn mirror(workspace: &Workspace, cursor: &api::Cursor) -> Option<Cursor> {
    if cursor.id.namespace() != workspace.metadata.namespace.as_deref()
        || check_name("cursor", cursor.id.name()).is_err()
    {
        return None;
    }
    let spec = CursorSpec {
        workspace: Some(workspace.name_any().as_str().into()),
        goal: cursor.goal.clone(),
        permissions: Some(cursor.grant.permissions.iter().copied().collect()),
        credentials: grants::reported(cursor).into_iter().map(Name).collect(),
        parent: cursor.parent.as_ref().map(|parent| parent.name().into()),
        ..CursorSpec::default()
    };
    let mut mirror = Cursor::new(cursor.id.name(), spec);
    mirror.metadata.namespace = workspace.namespace();
    mirror.metadata.owner_references = Some(workspace.owner_ref(&()).into_iter().collect());
    mirror
        .labels_mut()
        .insert(label::MIRROR.into(), "true".into());
    Some(mirror)
}
