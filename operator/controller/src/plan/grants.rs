//! Which credentials a Cursor may use, and the condition `CredentialsGranted`.
//!
//! A name in a Cursor's spec means a credential of the workspace that it was declared for. Another workspace may have
//! a different one of that name, so the spec counts nowhere else.

use agora_api::{self as api, CredentialNames, MAX_CREDENTIALS, check_name};
use agora_common::credentials::POD_WITHOUT_CREDENTIALS;
use agora_crds::{
    Cursor, CursorStatus,
    condition::{CREDENTIALS_GRANTED, POD_OUTDATED},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{conditions::condition, credentials, cursors::is_declared_here, observed::Observed};

/// What its pod is told to grant it. The pod has a mirror's credentials already.
pub fn declared(cursor: &Cursor) -> CredentialNames {
    if is_declared_here(cursor) {
        in_spec(cursor)
    } else {
        CredentialNames::new()
    }
}

/// What a pod says that a cursor has. The pod is not trusted, and a name outside the schema would make the API server
/// refuse the whole mirror.
pub fn reported(cursor: &api::Cursor) -> Vec<String> {
    let names = cursor.grant.credentials.iter();
    names
        .filter(|name| check_name("credential", name).is_ok())
        .take(MAX_CREDENTIALS)
        .cloned()
        .collect()
}

/// What its pod will report at its next start. `parent` is absent if it has none in this workspace.
pub fn foreseen(cursor: &Cursor, parent: Option<&Cursor>) -> Vec<String> {
    let mut names = match &cursor.status {
        Some(stored) if !is_declared_here(cursor) => stored.credentials.clone(),
        _ => in_spec(cursor).into_iter().collect(),
    };
    if let Some(parent) = parent {
        names.retain(|name| has(parent, name));
    }
    names
}

/// The condition `CredentialsGranted`. `status` is the one being planned.
pub fn granted(
    observed: &Observed,
    cursor: &Cursor,
    parent: Option<&Cursor>,
    status: &CursorStatus,
) -> Option<Condition> {
    let unmet =
        |reason, message: &str| Some(condition(CREDENTIALS_GRANTED, false, reason, message));
    let asked = in_spec(cursor);
    let is_as_asked = asked.iter().eq(&status.credentials);
    if status.phase.has_ended() || asked.is_empty() && is_as_asked {
        return None;
    }
    if cursor.is_mirror() && !is_as_asked {
        let message = "it was made through the API, so spec.credentials neither gives nor takes any, and \
            status.credentials lists those that it has: to take them away, delete the Cursor";
        return unmet("Mirrored", message);
    }
    if !cursor.is_mirror() && !is_declared_here(cursor) {
        let message = format!(
            "spec.credentials counts only in the workspace {}, and it has been transferred to {}",
            cursor.first_workspace().unwrap_or_default(),
            cursor.workspace()
        );
        return unmet("Transferred", &message);
    }
    if credentials::is_pod_outdated(observed) {
        return unmet(POD_OUTDATED, POD_WITHOUT_CREDENTIALS);
    }
    let of_workspace = &observed.workspace.spec.credentials;
    for name in &asked {
        if !of_workspace.iter().any(|it| it.name.0 == *name) {
            let workspace = cursor.workspace();
            let message = format!("the Workspace {workspace} has no credential named {name}");
            return unmet("CredentialNotFound", &message);
        }
        if parent.is_some_and(|parent| !has(parent, name)) {
            let message = format!("its parent does not have the credential {name}");
            return unmet("NotGrantedToParent", &message);
        }
    }
    if !is_as_asked {
        return unmet("Pending", "its pod has not taken up spec.credentials yet");
    }
    let message = "it has those of spec.credentials";
    Some(condition(CREDENTIALS_GRANTED, true, "Granted", message))
}

fn in_spec(cursor: &Cursor) -> CredentialNames {
    let names = cursor.spec.credentials.iter();
    names.map(ToString::to_string).collect()
}

fn has(cursor: &Cursor, name: &String) -> bool {
    let status = cursor.status.as_ref();
    status.is_some_and(|status| status.credentials.contains(name))
}
