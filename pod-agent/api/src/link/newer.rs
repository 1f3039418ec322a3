//! Cursors with a permission that some running pod may not know.
//!
//! A pod of version 0.1 refuses a whole declaration if one of its `cursors` has an unknown
//! permission. Such cursors therefore travel in a field that it ignores. They are not sent without
//! that permission either: a cursor is created once, so it would lack the permission for good.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{DeclaredCursor, PodStatus};
use crate::Permission;

fn is_known_to_every_pod(permission: Permission) -> bool {
    match permission {
        Permission::Desktop
        | Permission::Browser
        | Permission::Process
        | Permission::Spawn
        | Permission::Message
        | Permission::Workspace => true,
        Permission::Cdp => false,
    }
}

impl DeclaredCursor {
    /// Whether it may go in [`super::Declared::cursors`].
    pub fn suits_every_pod(&self) -> bool {
        let mut permissions = self.permissions.iter().flatten().copied();
        permissions.all(is_known_to_every_pod)
    }
}

impl PodStatus {
    /// Whether the pod can create a cursor that has `permission`.
    pub fn knows(&self, permission: Permission) -> bool {
        is_known_to_every_pod(permission) || self.permissions.contains(&permission.to_string())
    }
}

/// Leaves out the cursors that only a later version can read.
pub(super) fn readable_cursors<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<DeclaredCursor>, D::Error> {
    let sent = Vec::<Value>::deserialize(deserializer)?;
    let read = sent.into_iter().map(serde_json::from_value);
    Ok(read.filter_map(Result::ok).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use crate::link::Declared;

    #[test]
    fn a_permission_of_a_later_version_holds_up_only_its_own_cursor() {
        let cursor = |id, permission| json!({"id": id, "uid": "", "mirror": false, "goal": "", "paused": false, "permissions": [permission]});
        let sent = [cursor("team.later", "smell"), cursor("team.script", "cdp")];
        let declared: Declared = from_value(json!({"newer_cursors": sent})).unwrap();
        let ids: Vec<_> = declared.all_cursors().map(|it| it.id.as_str()).collect();
        assert_eq!(ids, ["team.script"]);
    }
}
