//! A workspace's key, and a declared cursor's token. Both derive from the root key, so neither holds state.

use agora_api::{
    CursorId, Permission, WorkspaceId, cdp_url,
    token::{CursorClaims, WorkspaceKey},
};
use agora_crds::{Cursor, Workspace};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, api::ObjectMeta};

use super::{fingerprint, owned_metadata, workspace_object};

pub(super) const KEY_FILE: &str = "workspace.key";

pub fn workspace_id(workspace: &Workspace) -> WorkspaceId {
    WorkspaceId::new(
        &workspace.namespace().unwrap_or_default(),
        &workspace.name_any(),
    )
}

pub fn cursor_id(cursor: &Cursor) -> CursorId {
    CursorId::new(&cursor.namespace().unwrap_or_default(), &cursor.name_any())
}

/// The name depends on the key, so that a pod never mounts the key of its workspace's predecessor.
pub fn key_secret_name(workspace: &Workspace, key: &WorkspaceKey) -> String {
    format!(
        "{}-key-{}",
        workspace_object(&workspace.name_any()),
        fingerprint(key.encode())
    )
}

pub fn key_secret(workspace: &Workspace, key: &WorkspaceKey) -> Secret {
    secret(
        owned_metadata(workspace, key_secret_name(workspace, key), workspace),
        [(KEY_FILE, key.encode())],
    )
}

/// The pod makes the same token from the same claims, and keeps its hash. `key` is that of the workspace in which the
/// cursor began.
pub fn cursor_token(cursor: &Cursor, key: &WorkspaceKey) -> String {
    let namespace = cursor.namespace().unwrap_or_default();
    key.sign(&CursorClaims {
        issuer: WorkspaceId::new(&namespace, cursor.first_workspace().unwrap_or_default()),
        cursor: cursor_id(cursor),
        nonce: cursor.uid().unwrap_or_default(),
    })
}

/// `workspace` and `permissions` are those that the cursor has now. A transfer changes both, but not the token.
pub fn token_secret(
    cursor: &Cursor,
    token: &str,
    workspace: &Workspace,
    permissions: &[Permission],
    gateway_url: &str,
) -> Secret {
    let id = workspace_id(workspace);
    let mut variables = vec![
        ("AGORA_URL", gateway_url.to_owned()),
        ("AGORA_TOKEN", token.to_owned()),
        ("AGORA_CURSOR", cursor_id(cursor).to_string()),
        ("AGORA_WORKSPACE", id.to_string()),
        ("AGORA_GOAL", cursor.spec.goal.clone()),
    ];
    if permissions.contains(&Permission::Cdp) {
        variables.push(("AGORA_CDP_URL", cdp_url(gateway_url, &id, Some(token))));
    }
    secret(
        owned_metadata(workspace, format!("{}-token", cursor.name_any()), cursor),
        variables,
    )
}

pub fn secret<'a>(
    metadata: ObjectMeta,
    entries: impl IntoIterator<Item = (&'a str, String)>,
) -> Secret {
    let data = entries
        .into_iter()
        .map(|(name, value)| (name.to_owned(), ByteString(value.into_bytes())));
    Secret {
        metadata,
        data: Some(data.collect()),
        ..Secret::default()
    }
}

/// Reads one value of a Secret, without the newline that `--from-file` leaves.
pub fn secret_entry<'a>(secret: &'a Secret, name: &str) -> Option<&'a str> {
    str::from_utf8(secret.data.as_ref()?.get(name)?.0.trim_ascii()).ok()
}
