//! Which named profile a workspace's pod was made for.

use agora_crds::label;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::profile_object;

/// Version 0.1 put the profile's name here, on a pod that had a copy of it.
const COPY_ANNOTATION: &str = "agora.dev/profile-copy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership<'a> {
    pub profile: &'a str,
    pub role: Role,
}

/// An upgrade leaves old pods running, and those of version 0.1 know of no keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It exchanges logins with the profile's keeper.
    Member,
    /// Its browser runs on the profile's own volume.
    OldHolder,
    /// It was given the logins once, when it started.
    OldCopy,
}

pub fn membership(pod: &Pod) -> Option<Membership<'_>> {
    let name = pod.metadata.name.as_deref().unwrap_or_default();
    let (profile, role) = if let Some(profile) = pod.labels().get(label::PROFILE) {
        (profile.as_str(), Role::Member)
    } else if let Some(profile) = pod.annotations().get(COPY_ANNOTATION) {
        (profile.as_str(), Role::OldCopy)
    } else {
        (name.strip_prefix(&profile_object(""))?, Role::OldHolder)
    };
    Some(Membership { profile, role })
}

/// The profile whose keeper the pod needs.
pub fn member_of(pod: &Pod) -> Option<&str> {
    let Membership { profile, role } = membership(pod)?;
    (role == Role::Member).then_some(profile)
}
