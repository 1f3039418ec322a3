//! What every request shares.

use std::sync::Arc;
use std::time::Duration;

use agora_api::ice::IceConfig;
use agora_api::shares::{Capacity, Shares};
use agora_api::{Code, Error};
use agora_common::Keys;
use agora_common::watch::Health;
use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::auth::{LargeSignIns, Oidc, Reviews, SignedOut};
use crate::cache::Cache;
use crate::metrics;
use crate::settings::Settings;

const KEYS_REREAD: Duration = Duration::from_secs(15);
const API_SERVER_TIME: Duration = Duration::from_secs(15);
const CAPACITY: Capacity = Capacity {
    server: "the gateway",
    requests_per_party: 256,
    requests: 4096,
    bytes_per_party: 40 << 20,
    bytes: 120 << 20,
    on_refusal: |what| metrics::SHED.with_label_values(&[what]).inc(),
};
/// The gateway reads no body for these, so they need no bytes.
const CDP_CONNECTIONS: Capacity = Capacity {
    requests_per_party: 128,
    requests: 1024,
    bytes_per_party: 0,
    bytes: 0,
    on_refusal: |_| metrics::SHED.with_label_values(&["cdp"]).inc(),
    ..CAPACITY
};

pub struct Gateway {
    pub settings: Settings,
    pub kube: Client,
    pub health: Arc<Health>,
    pub cache: Arc<Cache>,
    pub reviews: Reviews,
    pub oidc: Option<Oidc>,
    pub signed_out: SignedOut,
    pub large_sign_ins: LargeSignIns,
    pub shares: Shares,
    /// Open CDP connections count here and not in `shares`, so that they cannot crowd out calls.
    pub connections: Shares,
    pub ice: IceConfig,
    /// Cancelled when no more connections are accepted. Endless replies stop then.
    pub stopping: CancellationToken,
    keys: watch::Receiver<Arc<Keys>>,
}

impl Gateway {
    /// Returns once the keys are known; the caches fill afterwards.
    pub async fn start(settings: Settings) -> anyhow::Result<Arc<Self>> {
        let kube = Client::try_default()
            .await
            .context("could not connect to Kubernetes")?;
        let keys = follow_keys(
            Api::namespaced(kube.clone(), &settings.namespace),
            settings.keys_secret.clone(),
        )
        .await;
        let health = Arc::default();
        Ok(Arc::new(Self {
            cache: Cache::follow(&kube, &settings.watch_namespaces, &health),
            reviews: Reviews::new(kube.clone(), settings.token_audiences.clone()),
            oidc: Oidc::new(&settings).context("could not set up OIDC")?,
            signed_out: SignedOut::follow(&kube, &settings, &health),
            large_sign_ins: LargeSignIns::follow(&kube, &settings, &health),
            shares: Shares::new(CAPACITY),
            connections: Shares::new(CDP_CONNECTIONS),
            ice: IceConfig::new(&settings.ice_servers, settings.turn_secret.as_deref())?,
            stopping: CancellationToken::new(),
            settings,
            kube,
            health,
            keys,
        }))
    }

    pub fn keys(&self) -> Arc<Keys> {
        self.keys.borrow().clone()
    }
}

/// Waits for the Secret, which the controller makes at its first start, then keeps reading it so that a changed admin
/// token takes effect.
async fn follow_keys(secrets: Api<Secret>, name: String) -> watch::Receiver<Arc<Keys>> {
    let read = move || {
        let (secrets, name) = (secrets.clone(), name.clone());
        async move {
            let secret = ask_kubernetes("read the keys", secrets.get(&name))
                .await
                .map_err(anyhow::Error::from);
            let keys = secret.and_then(|secret| Keys::from_secret(&secret));
            keys.inspect_err(|error| tracing::warn!(%error, "will try again"))
                .ok()
                .map(Arc::new)
        }
    };
    let (sender, receiver) = loop {
        match read().await {
            Some(keys) => break watch::channel(keys),
            None => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    };
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(KEYS_REREAD).await;
            if let Some(keys) = read().await {
                sender.send_replace(keys);
            }
        }
    });
    receiver
}

/// Bounds a request to the API server, and words its failure as "could not `step`".
pub async fn ask_kubernetes<T>(
    step: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> agora_api::Result<T> {
    let (code, cause) = match tokio::time::timeout(API_SERVER_TIME, request).await {
        Ok(Ok(reply)) => return Ok(reply),
        Ok(Err(kube::Error::Api(status))) => (code_for(status.code), status.message),
        Ok(Err(error)) => (Code::Unavailable, error.to_string()),
        Err(_) => (
            Code::Unavailable,
            "the Kubernetes API server did not answer".into(),
        ),
    };
    Err(Error::new(code, format!("could not {step}: {cause}")))
}

fn code_for(status: u16) -> Code {
    match status {
        400 | 422 => Code::InvalidArgument,
        403 => Code::Forbidden,
        404 => Code::NotFound,
        409 => Code::Conflict,
        _ => Code::Unavailable,
    }
}
