//! The installation's two secrets.

use agora_api::token::{TokenHash, WorkspaceKey};
use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Secret;

const SHORTEST: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub struct Keys {
    root: Vec<u8>,
    admin_token: Vec<u8>,
}

impl Keys {
    /// The Secret's key for what every workspace's key derives from.
    pub const ROOT: &str = "root.key";
    /// The Secret's key for the admin token.
    pub const ADMIN_TOKEN: &str = "admin.token";

    /// Ignores the newline that `--from-file` leaves on a value.
    pub fn from_secret(secret: &Secret) -> anyhow::Result<Self> {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        let value = |key: &str| {
            let value = secret.data.as_ref().and_then(|data| data.get(key));
            let value = value
                .with_context(|| format!("the Secret {name} has no key {key}"))?
                .0
                .trim_ascii();
            ensure!(
                value.len() >= SHORTEST,
                "{key} in the Secret {name} must be {SHORTEST} bytes or longer"
            );
            Ok(value.to_vec())
        };
        Ok(Self {
            root: value(Self::ROOT)?,
            admin_token: value(Self::ADMIN_TOKEN)?,
        })
    }

    pub fn workspace(&self, uid: &str) -> WorkspaceKey {
        WorkspaceKey::derive(&self.root, uid)
    }

    /// A profile that is erased and named again has another claim, and so another key. No workspace's UID has a slash.
    pub fn profile(&self, namespace: &str, name: &str, claim_uid: &str) -> WorkspaceKey {
        WorkspaceKey::derive(
            &self.root,
            &format!("profile/{namespace}/{name}/{claim_uid}"),
        )
    }

    /// For cookies and share links. It depends on the admin token, so changing that ends them all.
    pub fn sessions(&self) -> WorkspaceKey {
        WorkspaceKey::derive(
            &[self.root.as_slice(), &self.admin_token].concat(),
            "sessions",
        )
    }

    pub fn is_admin(&self, token: &str) -> bool {
        str::from_utf8(&self.admin_token)
            .is_ok_and(|admin| TokenHash::of(admin) == TokenHash::of(token))
    }
}
