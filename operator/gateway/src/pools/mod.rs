//! Claiming a pool's members. [`agora_common::pools`] says why no member is handed out twice.

mod claim;
mod direct;
mod waiting;

use agora_api::{Code, Result};
use agora_common::pools::Claim;
use agora_crds::Workspace;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::Value;

pub use self::claim::Claimant;
pub use self::direct::{is_for_unclaimed_member, note_direct_use, take_out};
use crate::gateway::{Gateway, ask_kubernetes};

/// Returns whether the claim got this version of the member. If not, something else has changed it first.
async fn write_claim(gateway: &Gateway, member: &Workspace, claim: &Claim) -> Result<bool> {
    match patch_member(gateway, member, claim.patch(member)).await {
        Ok(()) => Ok(true),
        Err(error) if matches!(error.code, Code::Conflict | Code::NotFound) => Ok(false),
        Err(error) => Err(error),
    }
}

async fn patch_member(gateway: &Gateway, member: &Workspace, patch: Value) -> Result<()> {
    let namespace = member.namespace().unwrap_or_default();
    let members = Api::<Workspace>::namespaced(gateway.kube.clone(), &namespace);
    let name = member.name_any();
    let params = PatchParams::default();
    let patch = Patch::Merge(patch);
    let write = members.patch_metadata(&name, &params, &patch);
    ask_kubernetes("claim the member", write).await.map(drop)
}
