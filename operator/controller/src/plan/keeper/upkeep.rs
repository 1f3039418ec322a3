//! What a keeper that exists may need: to be replaced, or to be allowed on more nodes.

use k8s_openapi::api::core::v1::{Pod, Toleration};

use super::{KeeperStep, ObservedProfile};
use crate::{objects, plan::diagnosis, settings::is_for_lost_node};

const CORDONED: &str = "node.kubernetes.io/unschedulable";

/// Members lose nothing while their keeper is replaced, so an outdated one does not wait for its next start.
pub fn upkeep(observed: &ObservedProfile, pod: &Pod, wanted: &Pod) -> Option<KeeperStep> {
    let is_misplaced = match (diagnosis::node_name(pod), observed.holder_node()) {
        (Some(node), Some(holders)) => node != holders,
        (Some(_), None) => false,
        (None, holders) => objects::held_to_node(pod) != holders,
    };
    if is_misplaced || !objects::same_spec(pod, wanted) {
        return Some(KeeperStep::DeletePod);
    }
    diagnosis::unschedulable(pod)?;
    let mut tolerations = tolerations_of(pod).to_vec();
    let before = tolerations.len();
    for toleration in further_tolerations(observed) {
        if !tolerations.contains(&toleration) {
            tolerations.push(toleration);
        }
    }
    (tolerations.len() > before).then_some(KeeperStep::Tolerate(tolerations))
}

fn tolerations_of(pod: &Pod) -> &[Toleration] {
    let listed = pod
        .spec
        .as_ref()
        .and_then(|spec| spec.tolerations.as_deref());
    listed.unwrap_or_default()
}

/// A keeper first tries the nodes that every workspace may use, so that its volume is not tied to a special one. If none
/// can take it, the volume or all the room may be behind a taint. It may then go wherever a workspace could.
fn further_tolerations(observed: &ObservedProfile) -> Vec<Toleration> {
    let settings = &observed.settings;
    let any_value_of = |key: &str| Toleration {
        key: Some(key.into()),
        operator: Some("Exists".into()),
        ..Toleration::default()
    };
    let mut further = Vec::new();
    for key in &settings.pod.allowed_tolerations {
        if !key.ends_with('*') {
            further.push(any_value_of(key));
        }
    }
    for workspace in &observed.workspaces {
        let own = workspace.spec.tolerations.iter();
        further.extend(own.filter(|own| settings.allows_toleration(own)).cloned());
    }
    if let Some(holder) = &observed.old_holder {
        further.extend_from_slice(tolerations_of(holder));
        further.push(any_value_of(CORDONED));
    }
    // A member may choose to stay on a lost node for longer, but not for the others.
    further.retain(|toleration| !is_for_lost_node(toleration));
    further
}
