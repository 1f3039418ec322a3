//! How Agora's own objects are told from others in the same namespace.

use kube::ResourceExt;

/// The label on everything that the controller makes. Nothing is adopted, listed or deleted without it.
pub const MANAGED: &str = "app.kubernetes.io/managed-by=agora-operator";

/// The name and the value of [`MANAGED`].
pub fn managed() -> (&'static str, &'static str) {
    MANAGED.split_once('=').expect("a label has a value")
}

pub fn is_managed(object: &impl ResourceExt) -> bool {
    let (name, value) = managed();
    object
        .labels()
        .get(name)
        .is_some_and(|found| found == value)
}
