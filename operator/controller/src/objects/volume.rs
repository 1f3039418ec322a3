//! Volume claims. They have no owner, since data outlives its Workspace unless it is purged.

use agora_crds::{Workspace, label};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::json;

use super::{metadata, profile_object, typed, workspace_object};

/// The UID of the Workspace that a claim was made for.
const MADE_FOR: &str = "agora.dev/made-for";

pub fn workspace_claim(workspace: &Workspace) -> PersistentVolumeClaim {
    let name = workspace.name_any();
    let annotations = workspace.uid().map(|uid| [(MADE_FOR.to_owned(), uid)].into());
    claim(
        workspace,
        ObjectMeta { annotations, ..metadata(workspace, workspace_object(&name), (label::WORKSPACE, &name)) },
    )
}

/// It takes its size and class from the first workspace to name the profile.
pub fn profile_claim(workspace: &Workspace, profile: &str) -> PersistentVolumeClaim {
    claim(workspace, metadata(workspace, profile_object(profile), (label::PROFILE, profile)))
}

fn claim(workspace: &Workspace, metadata: ObjectMeta) -> PersistentVolumeClaim {
    let storage = &workspace.spec.storage;
    typed(json!({
        "metadata": metadata,
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": storage.class_name,
            "resources": {"requests": {"storage": storage.size}},
        },
    }))
}

/// Whether `claim` holds what an earlier Workspace of the same name left.
pub fn is_inherited(claim: &PersistentVolumeClaim, workspace: &Workspace) -> bool {
    claim.annotations().get(MADE_FOR) != workspace.metadata.uid.as_ref()
}

/// Whether `claim` asks for less than `size`.
pub fn is_smaller(claim: &PersistentVolumeClaim, size: &str) -> bool {
    let requested = claim.spec.as_ref().and_then(|spec| spec.resources.as_ref()?.requests.as_ref()?.get("storage"));
    requested.and_then(|quantity| bytes(&quantity.0)).zip(bytes(size)).is_some_and(|(has, wants)| has < wants)
}

fn bytes(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(char::is_alphabetic)?);
    let power = "MGTP".find(unit.trim_end_matches('i'))? as u32 + 2;
    number.parse::<u64>().ok()?.checked_mul(if unit.ends_with('i') { 1024u64 } else { 1000 }.pow(power))
}
