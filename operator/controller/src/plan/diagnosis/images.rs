//! An image that a node cannot pull or cannot run.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::{Evidence, history::occurrences};
use crate::plan::Wait;

pub const UNAVAILABLE: &str = "ImageUnavailable";

/// The kubelet has tried about four times by then.
const RETRYING: Duration = Duration::from_secs(60);

/// How containerd, CRI-O, Docker and the kernel say that an image is for another processor.
const OTHER_ARCHITECTURE: [&str; 5] = [
    "no match for platform",
    "no image found in manifest list for architecture",
    "no image found in image index for architecture",
    "no matching manifest for",
    "exec format error",
];

/// How registries say that the name or the login is wrong. Trying again does not change that.
const REFUSALS: [&str; 7] = [
    ": not found",
    "manifest unknown",
    "name unknown",
    "access denied",
    "unauthorized",
    "403 forbidden",
    "no basic auth credentials",
];

pub fn wrong_architecture(container: &ContainerStatus, detail: &str) -> Option<Wait> {
    let ContainerStatus { name, image, .. } = container;
    let detail = detail.to_lowercase();
    let sign = OTHER_ARCHITECTURE
        .iter()
        .find(|sign| detail.contains(**sign))?;
    let message = format!(
        "the image {image} of container {name} is not built for the node's processor ({sign}): list only those that it is built for in the chart's images.architectures"
    );
    Some(Wait::blocking("WrongArchitecture", message))
}

/// The message leaves out `detail`, which alternates as the kubelet backs off.
pub fn unavailable(container: &ContainerStatus, reason: &str, detail: &str) -> Wait {
    let ContainerStatus { name, image, .. } = container;
    let detail = detail.to_lowercase();
    // Tools that load an image straight onto a node give it this prefix. No registry is going to answer there.
    let has_no_registry = image.starts_with("localhost/");
    let is_mistake = matches!(reason, "InvalidImageName" | "ErrImageNeverPull")
        || has_no_registry
        || REFUSALS.iter().any(|sign| detail.contains(sign));
    let message = format!(
        "the node cannot pull the image {image} of container {name}: check its name and the chart's images.pullSecrets"
    );
    Wait::passing(UNAVAILABLE, message).blocking_if(is_mistake)
}

/// Adds what the Events say to a wait for an image: the cause, and whether it has lasted.
pub fn with_history(
    wait: Wait,
    evidence: &Evidence,
    pod: &Pod,
    container: &ContainerStatus,
) -> Wait {
    let quoted = format!("\"{}\"", container.image);
    let names_it = |message: &str| message.contains(&quoted);
    let Some(failures) = occurrences(evidence, pod, &["Failed"], names_it) else {
        return wait;
    };
    if let Some(wait) = wrong_architecture(container, failures.message) {
        return wait;
    }
    let is_refused = unavailable(container, "", failures.message).is_blocking;
    let message = format!("{}. {}", wait.message, failures.message);
    Wait { message, ..wait }.blocking_if(is_refused || failures.have_lasted(RETRYING))
}
