//! Whose data is on the volume claim that has a workspace's name, and whether the workspace may have it.

use agora_common::retained::{self, Heir};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use super::{Step, Wait, copy, diagnosis};
use crate::{
    objects::{self, ClaimMarks},
    plan::observed::{Observed, Write, is_deleted},
};

fn heir(observed: &Observed) -> Heir {
    if copy::needs_copy(observed) {
        Heir::Fork
    } else if observed.settings.sandboxes(&observed.workspace.spec) {
        Heir::Sandboxed
    } else {
        Heir::Ordinary
    }
}

/// The claim, if it holds what an earlier workspace left and this one has not opened it yet.
pub fn retained_claim(observed: &Observed) -> Option<&PersistentVolumeClaim> {
    let claim = observed
        .claim
        .as_deref()
        .filter(|claim| !is_deleted(*claim))?;
    let is_own = match ClaimMarks::on(claim).used_by {
        Some(uid) => Some(uid) == observed.workspace.uid(),
        // Version 0.1 did not record who took a claim, but a workspace that has started has taken it.
        None => {
            !objects::is_inherited(claim, &observed.workspace)
                || observed.has_started && heir(observed) != Heir::Fork
        }
    };
    (!is_own).then_some(claim)
}

/// Why the workspace may not open the claim. Such a claim is never marked, grown or purged in its name.
pub fn objection(observed: &Observed) -> Option<Wait> {
    let (reason, message) = retained::objection(retained_claim(observed)?, heir(observed))?;
    Some(Wait::blocking(reason, message))
}

/// The step that keeps the workspace's own claim in line with its spec, if one is due.
pub fn upkeep(observed: &Observed) -> Option<Step> {
    let claim = observed
        .claim
        .as_deref()
        .filter(|claim| !is_deleted(*claim))?;
    if retained_claim(observed).is_some() {
        return None;
    }
    if let Some(mark) = marking(observed) {
        return Some(mark);
    }
    if observed.refusals.contains_key(&Write::Growth) {
        return None;
    }
    let can_grow = diagnosis::is_bound(claim)
        && !copy::has_outgrown_claim(observed)
        && diagnosis::class_of(&observed.evidence(), claim)
            .is_some_and(|class| class.allow_volume_expansion == Some(true));
    (can_grow && objects::is_smaller(claim, &observed.workspace.spec.storage.size))
        .then_some(Step::GrowClaim)
}

/// The step that records on the workspace's own claim what has changed about the workspace.
pub fn marking(observed: &Observed) -> Option<Step> {
    let claim = observed
        .claim
        .as_deref()
        .filter(|claim| !is_deleted(*claim))?;
    let marks = ClaimMarks::of(&observed.workspace, &observed.settings);
    (retained_claim(observed).is_none() && ClaimMarks::on(claim) != marks)
        .then_some(Step::MarkClaim(marks))
}
