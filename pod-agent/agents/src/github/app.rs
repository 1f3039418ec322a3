//! A GitHub App signs a short JSON Web Token with its key, and trades that for a token of one hour.

use std::collections::BTreeMap;

use agora_api::agents::{GitHubApp, Secret};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::{Method, StatusCode, Url};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Client, Forge, Trouble};

/// A token with less time left is replaced, so that it outlasts the slowest clone that begins with it.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_mins(20);
/// That is enough for the checkout, the loop, and connections that are being tried out.
const KEPT: usize = 4;

/// The tokens that are in use. They are kept only in memory.
#[derive(Default)]
pub struct AppTokens(Mutex<Vec<(Forge, InstallationToken)>>);

#[derive(Clone, Deserialize)]
pub(super) struct InstallationToken {
    pub token: Secret,
    expires_at: Timestamp,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
}

impl AppTokens {
    /// Says whether `token` was one of these.
    pub fn forget(&self, token: &Secret) -> bool {
        let mut kept = self.0.lock();
        let before = kept.len();
        kept.retain(|(_, kept)| kept.token != *token);
        kept.len() < before
    }

    fn get(&self, forge: &Forge) -> Option<InstallationToken> {
        let mut kept = self.0.lock();
        kept.retain(|(_, token)| token.expires_at > Timestamp::now() + SHORTEST_LIFE);
        let (_, token) = kept
            .iter()
            .find(|(owner, _)| owner.has_same_access(forge))?;
        Some(token.clone())
    }

    fn keep(&self, forge: &Forge, token: &InstallationToken) {
        let mut kept = self.0.lock();
        kept.retain(|(owner, _)| !owner.has_same_access(forge));
        kept.insert(0, (forge.clone(), token.clone()));
        kept.truncate(KEPT);
    }
}

impl Client {
    /// The token is good for the connection's repository alone.
    pub(super) async fn installation_token(
        &self,
        app: &GitHubApp,
    ) -> Result<InstallationToken, Trouble> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        if let Some(token) = self.app_tokens.get(&self.forge) {
            return Ok(token);
        }
        let jwt = signed_jwt(app, Timestamp::now())?;
        let url = self.repository_url("/installation")?;
        let Installation { id } = self.ask_as_app(&jwt, Method::GET, url, None).await?;
        let url = self.url(&format!("/app/installations/{id}/access_tokens"))?;
        let scope = json!({ "repositories": [self.forge.repository.rsplit('/').next()] });
        let token = self
            .ask_as_app(&jwt, Method::POST, url, Some(&scope))
            .await?;
        self.app_tokens.keep(&self.forge, &token);
        Ok(token)
    }

    async fn ask_as_app<T: DeserializeOwned>(
        &self,
        jwt: &Secret,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<T, Trouble> {
        let reply = self.send_as(jwt, method, url, body).await?;
        if reply.status == StatusCode::UNAUTHORIZED {
            let why = reply.refusal();
            return Err(Trouble::Refused(format!(
                "{why}; check the App's id and its private key"
            )));
        }
        let reply = reply.untroubled()?;
        if !reply.status.is_success() {
            let (why, repository) = (reply.refusal(), &self.forge.repository);
            return Err(Trouble::Refused(format!(
                "{why}; check the App's id, and that it is installed on {repository}"
            )));
        }
        reply.json()
    }
}

fn signed_jwt(app: &GitHubApp, now: Timestamp) -> Result<Secret, Trouble> {
    let unreadable = || {
        Trouble::Refused(
            "the App's private key must be the whole .pem file that GitHub gave, with its line breaks and no indentation".into(),
        )
    };
    let key = read_key(app.private_key.expose()).ok_or_else(unreadable)?;
    // GitHub allows ten minutes. A minute is left at each end for clocks that differ.
    let now = now.as_second();
    let id = app.id.trim();
    let issuer = id.parse::<u64>().map_or(Value::from(id), Value::from);
    let claims = json!({ "iss": issuer, "iat": now - 60, "exp": now + 9 * 60 });
    let header = BASE64.encode(r#"{"alg":"RS256","typ":"JWT"}"#);
    let signed = format!("{header}.{}", BASE64.encode(claims.to_string()));
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(
        &RSA_PKCS1_SHA256,
        &SystemRandom::new(),
        signed.as_bytes(),
        &mut signature,
    )
    .map_err(|_| unreadable())?;
    Ok(Secret(format!("{signed}.{}", BASE64.encode(signature))))
}

fn read_key(pem: &str) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        PrivateKeyDer::Pkcs8(key) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        _ => None,
    }
}
