//! Volume claims. They have no owner, since data outlives its Workspace unless it is purged.

use agora_crds::{Workspace, annotation, label};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::{metadata, profile_object, typed, workspace_object};
use crate::settings::Settings;

/// The UID of the Workspace that a claim was made for.
const MADE_FOR: &str = "agora.dev/made-for";
/// The UID of the Workspace that last had a claim. Version 0.1 wrote none.
const USED_BY: &str = "agora.dev/used-by";

/// What a claim records of the workspace that has it, for the time after that is deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimMarks {
    pub used_by: Option<String>,
    sandboxed: Option<String>,
    created_by: Option<String>,
}

impl ClaimMarks {
    pub fn of(workspace: &Workspace, settings: &Settings) -> Self {
        Self {
            used_by: workspace.uid(),
            sandboxed: Some(settings.sandboxes(&workspace.spec).to_string()),
            created_by: workspace.labels().get(label::CREATED_BY).cloned(),
        }
    }

    pub fn on(claim: &PersistentVolumeClaim) -> Self {
        Self {
            used_by: claim.annotations().get(USED_BY).cloned(),
            sandboxed: claim.annotations().get(annotation::SANDBOXED).cloned(),
            created_by: claim.labels().get(label::CREATED_BY).cloned(),
        }
    }

    /// The merge patch that gives a claim these marks.
    pub fn patch(&self) -> Value {
        json!({"metadata": {
            "annotations": {USED_BY: self.used_by, annotation::SANDBOXED: self.sandboxed},
            "labels": {label::CREATED_BY: self.created_by},
        }})
    }

    pub fn put_on(self, claim: &mut PersistentVolumeClaim) {
        claim
            .annotations_mut()
            .extend(self.used_by.map(|uid| (USED_BY.to_owned(), uid)));
        claim.annotations_mut().extend(
            self.sandboxed
                .map(|mark| (annotation::SANDBOXED.to_owned(), mark)),
        );
        claim.labels_mut().extend(
            self.created_by
                .map(|name| (label::CREATED_BY.to_owned(), name)),
        );
    }
}

pub fn workspace_claim(workspace: &Workspace, settings: &Settings) -> PersistentVolumeClaim {
    let name = workspace.name_any();
    let mut claim = claim(
        workspace,
        settings,
        metadata(
            workspace,
            workspace_object(&name),
            (label::WORKSPACE, &name),
        ),
    );
    claim
        .annotations_mut()
        .extend(workspace.uid().map(|uid| (MADE_FOR.to_owned(), uid)));
    ClaimMarks::of(workspace, settings).put_on(&mut claim);
    claim
}

/// It takes its size and class from the first member to start.
pub fn profile_claim(
    workspace: &Workspace,
    profile: &str,
    settings: &Settings,
) -> PersistentVolumeClaim {
    claim(
        workspace,
        settings,
        metadata(
            workspace,
            profile_object(profile),
            (label::PROFILE, profile),
        ),
    )
}

fn claim(
    workspace: &Workspace,
    settings: &Settings,
    metadata: ObjectMeta,
) -> PersistentVolumeClaim {
    let storage = &workspace.spec.storage;
    typed(json!({
        "metadata": metadata,
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": settings.storage_class(&workspace.spec),
            "resources": {"requests": {"storage": storage.size}},
        },
    }))
}

/// Tells one volume from another of its name, and is the same after a restore from a backup.
pub fn made_for(claim: &PersistentVolumeClaim) -> Option<&String> {
    claim.annotations().get(MADE_FOR)
}

/// Whether `claim` holds what an earlier Workspace of the same name left.
pub fn is_inherited(claim: &PersistentVolumeClaim, workspace: &Workspace) -> bool {
    made_for(claim) != workspace.metadata.uid.as_ref()
}

/// Whether `claim` asks for less than `size`.
pub fn is_smaller(claim: &PersistentVolumeClaim, size: &str) -> bool {
    let requested = claim
        .spec
        .as_ref()
        .and_then(|spec| spec.resources.as_ref()?.requests.as_ref()?.get("storage"));
    requested
        .and_then(|quantity| bytes(&quantity.0))
        .zip(bytes(size))
        .is_some_and(|(has, wants)| has < wants)
}

fn bytes(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(char::is_alphabetic)?);
    let power = "MGTP".find(unit.trim_end_matches('i'))? as u32 + 2;
    number
        .parse::<u64>()
        .ok()?
        .checked_mul(if unit.ends_with('i') { 1024u64 } else { 1000 }.pow(power))
}
