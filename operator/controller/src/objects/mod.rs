//! The Kubernetes objects that a Workspace or a Cursor stands for. Pure: nothing here talks to the cluster.

mod containers;
mod egress;
mod eviction;
mod keeper;
mod membership;
mod module_variables;
mod network;
mod placement;
mod pod;
mod resources;
mod secrets;
#[cfg(test)]
mod tests;
mod volume;

use agora_common::managed::managed;
pub use agora_common::managed::{MANAGED, is_managed};
use agora_crds::{Workspace, label};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::{
    egress::Layer, eviction::*, keeper::*, membership::*, module_variables::model_settings,
    network::*, pod::*, resources::desktop_request_mb, secrets::*, volume::*,
};

/// Keeps a Workspace until its pod has saved and gone, and its volume has been dealt with.
pub const FINALIZER: &str = "agora.dev/volume";

/// This compares UIDs, since a name can pass to another object.
pub fn is_owned_by(object: &impl ResourceExt, owner: &impl ResourceExt) -> bool {
    object
        .owner_references()
        .iter()
        .any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

/// The name of a workspace's volume and NetworkPolicy.
pub fn workspace_object(workspace: &str) -> String {
    agora_common::retained::claim_name(workspace)
}

/// The name of a workspace's pod. Amazon's network plugin takes pods whose names differ only after the last dash for
/// replicas, and merges their policies. So the name ends in a constant.
pub fn workspace_pod(workspace: &str) -> String {
    format!("{}-0", workspace_object(workspace))
}

/// The name of a profile's volume.
pub fn profile_object(profile: &str) -> String {
    agora_common::stored_data::profile_claim_name(profile)
}

/// Ten hexadecimal digits that stand for `content`.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content)[..5])
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn metadata(workspace: &Workspace, name: String, label: (&str, &str)) -> ObjectMeta {
    let labels = [managed(), label].map(|(name, value)| (name.to_owned(), value.to_owned()));
    ObjectMeta {
        name: Some(name),
        namespace: workspace.namespace(),
        labels: Some(labels.into()),
        ..ObjectMeta::default()
    }
}

/// The metadata of an object of `workspace` that Kubernetes deletes together with `owner`.
fn owned_metadata(
    workspace: &Workspace,
    name: String,
    owner: &impl Resource<DynamicType = ()>,
) -> ObjectMeta {
    let owner_references = owner.controller_owner_ref(&()).map(|owner| vec![owner]);
    ObjectMeta {
        owner_references,
        ..metadata(workspace, name, (label::WORKSPACE, &workspace.name_any()))
    }
}

/// Objects are written as their manifests would be, which reads better than nested structs of options.
///
/// k8s-openapi ignores a key that it does not know, so a misspelt one would vanish without a word. A debug build
/// therefore checks that nothing was lost, and the tests of this module build every variant of every object.
fn typed<K: Serialize + DeserializeOwned>(manifest: Value) -> K {
    let object = K::deserialize(&manifest).expect("the manifests in this module fit their types");
    debug_assert_eq!(
        lost_key(&manifest, &json!(object)),
        None,
        "Kubernetes has no such field"
    );
    object
}

/// The path of the first value in `written` that `kept` lacks. A null stands for a field that is left out.
fn lost_key(written: &Value, kept: &Value) -> Option<String> {
    match written {
        Value::Null => None,
        _ if kept.is_null() => Some(String::new()),
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            let rest = lost_key(value, &kept[name])?;
            Some(format!(".{name}{rest}"))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            let rest = lost_key(item, &kept[index])?;
            Some(format!("[{index}]{rest}"))
        }),
        Value::Bool(_) | Value::Number(_) | Value::String(_) => None,
    }
}
