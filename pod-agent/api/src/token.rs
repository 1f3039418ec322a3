//! Keys and signed tokens.
//!
//! A token is `<prefix><base64 claims>.<base64 HMAC>`. The prefix is signed with the claims, so one
//! kind can never pass for another. Claims name their workspace, which tells a verifier whose key
//! to check them with. A sealed value is `<prefix><base64 nonce and ciphertext>`, and only the key can read it.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Actor, Code, CursorId, Error, Result, Role, ShareLink, WorkspaceId};

const LONGEST_TOKEN: usize = 12 << 10;

/// 32 random bytes as text, for a root key or an admin token.
pub fn random_secret() -> String {
    BASE64.encode(rand::random::<[u8; 32]>())
}

/// What is stored in place of a token. Comparing hashes leaks nothing through timing.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TokenHash(String);

impl TokenHash {
    pub fn of(token: &str) -> Self {
        Self(BASE64.encode(Sha256::digest(token)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn mac(key: &[u8], purpose: &str, message: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(purpose)
        .chain_update([0])
        .chain_update(message)
}

/// Signs one workspace's tokens and proves its pod's identity.
#[derive(Clone, PartialEq, Eq)]
pub struct WorkspaceKey([u8; 32]);

impl WorkspaceKey {
    /// A workspace made again under the same name has another UID, and so another key.
    pub fn derive(root_key: &[u8], workspace_uid: &str) -> Self {
        Self(
            mac(root_key, "workspace", workspace_uid.as_bytes())
                .finalize()
                .into_bytes()
                .into(),
        )
    }

    pub fn encode(&self) -> String {
        BASE64.encode(self.0)
    }

    pub fn decode(text: &str) -> Result<Self> {
        let bytes = BASE64
            .decode(text.trim())
            .ok()
            .and_then(|bytes| bytes.try_into().ok());
        bytes
            .map(Self)
            .ok_or_else(|| Error::invalid("a key is 32 bytes in URL-safe base64"))
    }

    pub fn read(path: &std::path::Path) -> Result<Self> {
        let step = format!("could not read a key from {}", path.display());
        let text = std::fs::read_to_string(path).map_err(|error| Error::io(&step, &error))?;
        let key = Self::decode(text.trim_start_matches('\u{feff}'));
        key.map_err(|error| Error::invalid(format!("{step}: {error}")))
    }

    pub(crate) fn subkey(&self, purpose: &str) -> [u8; 32] {
        mac(&self.0, purpose, &[]).finalize().into_bytes().into()
    }

    pub fn sign<C: Claims>(&self, claims: &C) -> String {
        let body = BASE64.encode(serde_json::to_vec(claims).expect("claims are plain data"));
        let signature = mac(&self.0, C::PREFIX, body.as_bytes())
            .finalize()
            .into_bytes();
        format!("{}{body}.{}", C::PREFIX, BASE64.encode(signature))
    }

    pub fn verify<C: Claims>(&self, token: &str, now: Timestamp) -> Result<C> {
        let (body, signature) = split::<C>(token).ok_or_else(invalid_token)?;
        let signature = BASE64.decode(signature).map_err(|_| invalid_token())?;
        mac(&self.0, C::PREFIX, body.as_bytes())
            .verify_slice(&signature)
            .map_err(|_| invalid_token())?;
        unexpired(C::peek(token).ok_or_else(invalid_token)?, now)
    }

    /// Like [`Self::sign`], for claims that whoever holds the result must not read.
    pub fn seal<C: Claims>(&self, claims: &C) -> String {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut body = serde_json::to_vec(claims).expect("claims are plain data");
        self.cipher()
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(C::PREFIX),
                &mut body,
            )
            .expect("claims are far below the cipher's limit");
        format!(
            "{}{}",
            C::PREFIX,
            BASE64.encode([&nonce, body.as_slice()].concat())
        )
    }

    pub fn open<C: Claims>(&self, sealed: &str, now: Timestamp) -> Result<C> {
        let encoded = sealed.strip_prefix(C::PREFIX).ok_or_else(invalid_token)?;
        let mut bytes = BASE64.decode(encoded).map_err(|_| invalid_token())?;
        let (nonce, body) = bytes
            .split_first_chunk_mut::<NONCE_LEN>()
            .ok_or_else(invalid_token)?;
        let opened = self.cipher().open_in_place(
            Nonce::assume_unique_for_key(*nonce),
            Aad::from(C::PREFIX),
            body,
        );
        let claims = serde_json::from_slice(opened.map_err(|_| invalid_token())?)
            .map_err(|_| invalid_token())?;
        unexpired(claims, now)
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(
            UnboundKey::new(&CHACHA20_POLY1305, &self.subkey("seal"))
                .expect("the key has 32 bytes"),
        )
    }
}

fn unexpired<C: Claims>(claims: C, now: Timestamp) -> Result<C> {
    match claims.expires_at() {
        Some(end) if end <= now => Err(Error::new(
            Code::Unauthorized,
            format!("the token expired at {end}"),
        )),
        _ => Ok(claims),
    }
}

impl fmt::Debug for WorkspaceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WorkspaceKey(..)")
    }
}

pub fn invalid_token() -> Error {
    Error::new(Code::Unauthorized, "the token is not valid")
}

fn split<C: Claims>(token: &str) -> Option<(&str, &str)> {
    token
        .strip_prefix(C::PREFIX)
        .filter(|_| token.len() <= LONGEST_TOKEN)?
        .split_once('.')
}

pub trait Claims: Serialize + DeserializeOwned {
    const PREFIX: &str;

    fn expires_at(&self) -> Option<Timestamp>;

    /// Reads the claims **without checking them**, to learn which key to verify with.
    fn peek(token: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64.decode(split::<Self>(token)?.0).ok()?).ok()
    }
}

/// Names a cursor. Its workspace decides, by the token's hash, what it may do now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CursorClaims {
    /// The workspace whose key signed it, which the cursor may since have left.
    #[serde(rename = "w")]
    pub issuer: WorkspaceId,
    #[serde(rename = "c")]
    pub cursor: CursorId,
    /// A declared Cursor's UID, so that controller and pod make the same token; otherwise random.
    #[serde(rename = "n")]
    pub nonce: String,
}

impl Claims for CursorClaims {
    const PREFIX: &str = "agc_";

    fn expires_at(&self) -> Option<Timestamp> {
        None
    }
}

/// Opens one workspace's streams, and nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewerClaims {
    /// The share link that it belongs to. The token counts only while that link is listed.
    #[serde(rename = "i")]
    pub link: String,
    #[serde(rename = "w")]
    pub workspace: WorkspaceId,
    #[serde(rename = "c")]
    pub control: bool,
    #[serde(rename = "e", with = "jiff::fmt::serde::timestamp::second::required")]
    pub expires_at: Timestamp,
}

impl From<&ShareLink> for ViewerClaims {
    fn from(link: &ShareLink) -> Self {
        Self {
            link: link.id.clone(),
            workspace: link.workspace.clone(),
            control: link.control,
            expires_at: link.expires_at,
        }
    }
}

impl Claims for ViewerClaims {
    const PREFIX: &str = "agv_";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at)
    }
}

/// The operator's word to one pod about who is calling. It stands in for credentials that must not
/// reach a pod.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assertion {
    pub subject: Subject,
    /// Until when a request may start.
    pub expires_at: Timestamp,
    /// When a stream that it opens must close, such as the end of the person's sign-in.
    pub session_ends_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    /// The only subject that the link's routes accept.
    Controller,
    /// The holder of the admin token.
    Admin,
    /// A person or service account, with the role that RBAC confirmed for this request.
    User { name: String, role: Role },
}

impl Subject {
    pub fn actor(&self) -> Actor {
        match self {
            Self::Controller | Self::Admin => Actor::Admin,
            Self::User { name, .. } => Actor::Human(name.clone()),
        }
    }
}

impl Assertion {
    /// Long enough to outlast a wake and the skew between two nodes' clocks.
    const LIFE: Duration = Duration::from_secs(300);

    pub fn new(subject: Subject, now: Timestamp) -> Self {
        Self {
            subject,
            expires_at: now + Self::LIFE,
            session_ends_at: None,
        }
    }
}

impl Claims for Assertion {
    const PREFIX: &str = "aga_";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn viewer() -> ViewerClaims {
        let expires_at = NOW + Duration::from_secs(60);
        ViewerClaims {
            link: "team.demo.1".into(),
            workspace: "team.demo".into(),
            control: false,
            expires_at,
        }
    }

    #[test]
    fn a_token_opens_only_its_own_workspace_until_it_expires() {
        let key = WorkspaceKey::derive(b"root", "uid-1");
        let token = key.sign(&viewer());
        assert_eq!(key.verify(&token, NOW), Ok(viewer()));
        assert!(
            WorkspaceKey::derive(b"root", "uid-2")
                .verify::<ViewerClaims>(&token, NOW)
                .is_err()
        );
        assert!(
            key.verify::<ViewerClaims>(&token, viewer().expires_at)
                .unwrap_err()
                .message
                .contains("expired")
        );
    }

    #[test]
    fn a_sealed_value_shows_nothing_and_opens_only_whole_and_with_its_key() {
        let key = WorkspaceKey::derive(b"root", "uid");
        let sealed = key.seal(&viewer());
        let bytes = BASE64
            .decode(&sealed[ViewerClaims::PREFIX.len()..])
            .unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("team.demo"));
        assert_ne!(sealed, key.seal(&viewer()));
        assert_eq!(key.open(&sealed, NOW), Ok(viewer()));
        assert!(
            key.open::<ViewerClaims>(&sealed, viewer().expires_at)
                .is_err()
        );
        assert!(
            WorkspaceKey::derive(b"root", "other")
                .open::<ViewerClaims>(&sealed, NOW)
                .is_err()
        );
        for length in 0..sealed.len() {
            assert!(key.open::<ViewerClaims>(&sealed[..length], NOW).is_err());
        }
    }

    #[test]
    fn no_change_to_a_token_goes_unnoticed() {
        let key = WorkspaceKey::derive(b"root", "uid");
        let token = key.sign(&viewer());
        for at in 0..token.len() {
            let mut changed = token.clone();
            changed.replace_range(
                at..=at,
                if token[at..].starts_with('A') {
                    "B"
                } else {
                    "A"
                },
            );
            assert!(
                key.verify::<ViewerClaims>(&changed, NOW).is_err(),
                "{changed}"
            );
            assert!(key.verify::<ViewerClaims>(&token[..at], NOW).is_err());
        }
    }
}
