//! A workspace's key, and a declared cursor's token. Both derive from the root key, so neither holds state.

use agora_api::{
    CursorId, WorkspaceId,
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

/// The pod makes the same token from the same claims, and keeps its hash.
pub fn cursor_token(cursor: &Cursor, workspace: &Workspace, key: &WorkspaceKey) -> String {
    let nonce = cursor.uid().unwrap_or_default();
    key.sign(&CursorClaims {
        issuer: workspace_id(workspace),
        cursor: cursor_id(cursor),
        nonce,
    })
}

pub fn token_secret(
    cursor: &Cursor,
    workspace: &Workspace,
    key: &WorkspaceKey,
    gateway_url: &str,
) -> Secret {
    let variables = [
        ("AGORA_URL", gateway_url.to_owned()),
        ("AGORA_TOKEN", cursor_token(cursor, workspace, key)),
        ("AGORA_CURSOR", cursor_id(cursor).to_string()),
        ("AGORA_WORKSPACE", workspace_id(workspace).to_string()),
        ("AGORA_GOAL", cursor.spec.goal.clone()),
    ];
    secret(
        owned_metadata(workspace, format!("{}-token", cursor.name_any()), cursor),
        variables,
    )
}

pub fn secret<const N: usize>(metadata: ObjectMeta, entries: [(&str, String); N]) -> Secret {
    let data = entries.map(|(name, value)| (name.to_owned(), ByteString(value.into_bytes())));
    Secret {
        metadata,
        data: Some(data.into()),
        ..Secret::default()
    }
}

/// Reads one value of a Secret, without the newline that `--from-file` leaves.
pub fn secret_entry<'a>(secret: &'a Secret, name: &str) -> Option<&'a str> {
    str::from_utf8(secret.data.as_ref()?.get(name)?.0.trim_ascii()).ok()
}
