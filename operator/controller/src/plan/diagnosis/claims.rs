//! A volume claim that has no volume.

use std::time::Duration;

use agora_crds::label;
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};
use kube::ResourceExt;

use super::{
    Evidence,
    history::{any, is_error, occurrences},
    setup::PLUGINS_STARTING,
};
use crate::{
    objects,
    plan::{Wait, observed::Observed},
};

/// A volume that was made by hand binds within this time, with no StorageClass.
const BINDING: Duration = Duration::from_secs(3);

pub fn unbound<'a>(evidence: &Evidence<'a>) -> Option<&'a PersistentVolumeClaim> {
    evidence.claim.filter(|claim| !is_bound(claim))
}

pub fn problem(evidence: &Evidence) -> Option<Wait> {
    let claim = unbound(evidence)?;
    missing_class(evidence, claim).or_else(|| failure(evidence, claim))
}

/// Every first start has such a claim for a moment, so it is named only once the start is slow.
pub fn provisioning(evidence: &Evidence) -> Option<Wait> {
    evidence.findings?;
    let claim = unbound(evidence)?;
    let message = format!(
        "waiting for the StorageClass {} to provide a volume for the claim {}",
        class_name(claim).unwrap_or_default(),
        claim.name_any()
    );
    Some(Wait::passing("VolumeProvisioning", message))
}

fn failure(evidence: &Evidence, claim: &PersistentVolumeClaim) -> Option<Wait> {
    let reasons = ["ProvisioningFailed"];
    let failures = occurrences(evidence, claim, &reasons, any)?;
    let errors = occurrences(evidence, claim, &reasons, is_error);
    let has_lasted = errors.is_some_and(|errors| errors.have_lasted(PLUGINS_STARTING));
    let message = format!(
        "the claim {} has no volume yet: {}",
        claim.name_any(),
        failures.message
    );
    Some(Wait::passing("VolumeProvisioningFailed", message).blocking_if(has_lasted))
}

pub fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim
        .spec
        .as_ref()
        .and_then(|spec| spec.volume_name.as_ref())
        .is_some_and(|volume| !volume.is_empty())
}

fn class_name(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.spec.as_ref()?.storage_class_name.as_deref()
}

pub fn class_of<'a>(
    evidence: &Evidence<'a>,
    claim: &PersistentVolumeClaim,
) -> Option<&'a StorageClass> {
    let name = class_name(claim)?;
    evidence
        .storage_classes
        .iter()
        .map(|class| &**class)
        .find(|class| class.name_any() == name)
}

/// Whether the claim holds nothing yet, and the spec has been corrected since it was made.
pub fn has_wrong_class(observed: &Observed, claim: &PersistentVolumeClaim) -> bool {
    let wanted = observed.settings.storage_class(&observed.workspace.spec);
    let is_usable = wanted.is_none() && class_of(&observed.evidence(), claim).is_some();
    !is_bound(claim)
        && !objects::is_inherited(claim, &observed.workspace)
        && class_name(claim) != wanted
        && !is_usable
}

fn missing_class(evidence: &Evidence, claim: &PersistentVolumeClaim) -> Option<Wait> {
    if class_of(evidence, claim).is_some() {
        return None;
    }
    let lack = match class_name(claim) {
        Some(class) => format!("there is no StorageClass {class}"),
        None => "the cluster has no default StorageClass".into(),
    };
    let classes: Vec<_> = evidence
        .storage_classes
        .iter()
        .map(|class| class.name_any())
        .collect();
    let message = format!(
        "the volume claim {} is not bound, and {lack}: set spec.storage.className, or the chart's workspaces.storageClassName, to one of [{}]{}",
        claim.name_any(),
        classes.join(", "),
        if claim.labels().contains_key(label::PROFILE) {
            ", and delete this claim"
        } else {
            ""
        }
    );
    let since = claim.metadata.creation_timestamp.as_ref();
    Some(
        Wait::passing("StorageClassNotFound", message).blocking_after(BINDING, since, evidence.now),
    )
}
