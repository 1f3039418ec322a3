//! Calls the webhook for each request for a person, until it accepts or the request is over.
//!
//! Delivery is recorded in the Workspace's status, so a new leader repeats only what may not have arrived. The
//! receiver can tell a repeat by its `id`.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use agora_crds::{HumanRequest, Workspace};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use reqwest::{Client, Url, header::CONTENT_TYPE, redirect};
use serde_json::json;
use sha2::Sha256;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    metrics, objects,
    queue::{Key, Queue},
    settings::Settings,
};

const ATTEMPT_TIME: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(300);

pub struct Webhook {
    receiver: Option<Arc<Receiver>>,
    public_url: Option<String>,
    queue: Queue,
    /// The calls that are under way or were accepted, by workspace and then by body.
    deliveries: Mutex<HashMap<Key, HashMap<String, Delivery>>>,
}

struct Receiver {
    http: Client,
    url: Url,
    key: String,
}

struct Delivery {
    request: HumanRequest,
    has_arrived: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

impl Webhook {
    pub fn new(settings: &Settings, queue: Queue) -> reqwest::Result<Self> {
        let receiver = settings
            .webhook_url
            .clone()
            .zip(settings.webhook_key.clone())
            .map(|(url, key)| {
                let http = settings
                    .outbound
                    .client()?
                    .timeout(ATTEMPT_TIME)
                    .redirect(redirect::Policy::none())
                    .build()?;
                Ok(Arc::new(Receiver { http, url, key }))
            });
        Ok(Self {
            receiver: receiver.transpose()?,
            public_url: settings.public_url.clone(),
            queue,
            deliveries: Mutex::default(),
        })
    }

    /// Starts a call for each of `requests` that has none yet, and gives up on the workspace's other calls.
    pub fn announce(&self, workspace: &Workspace, requests: Vec<HumanRequest>) {
        let Some(receiver) = &self.receiver else {
            return;
        };
        let key = Key::of(workspace);
        let mut deliveries = self.deliveries.lock();
        let mut earlier = deliveries.remove(&key).unwrap_or_default();
        for request in requests {
            let body = self.body(workspace, &request);
            let delivery = match earlier.remove(&body) {
                Some(delivery) => delivery,
                None => self.deliver(receiver.clone(), key.clone(), request, body.clone()),
            };
            deliveries
                .entry(key.clone())
                .or_default()
                .insert(body, delivery);
        }
    }

    /// Those of the requests last given to [`Self::announce`] that the receiver has accepted.
    pub fn accepted(&self, workspace: &Workspace) -> Vec<HumanRequest> {
        let deliveries = self.deliveries.lock();
        let mut accepted = Vec::new();
        for (body, delivery) in deliveries.get(&Key::of(workspace)).into_iter().flatten() {
            // The body depends on the UID, so a call for an earlier Workspace of this name does not count.
            if delivery.has_arrived.load(Ordering::Relaxed)
                && *body == self.body(workspace, &delivery.request)
            {
                accepted.push(delivery.request.clone());
            }
        }
        accepted
    }

    pub fn forget(&self, workspace: &Key) {
        self.deliveries.lock().remove(workspace);
    }

    fn body(&self, workspace: &Workspace, request: &HumanRequest) -> String {
        let key = Key::of(workspace);
        let identity = json!([
            workspace.uid(),
            request.kind,
            request.cursor,
            request.since,
            request.reason
        ]);
        let body = json!({
            "id": objects::fingerprint(identity.to_string()),
            "type": "human.requested",
            "kind": request.kind,
            "workspace": key.to_string(),
            "cursor": request.cursor.as_ref().map(|cursor| key.sibling(cursor).to_string()),
            "reason": request.reason,
            "since": request.since,
            "url": self.public_url.as_ref().map(|base| format!("{base}/#/workspaces/{key}")),
        });
        body.to_string()
    }

    fn deliver(
        &self,
        receiver: Arc<Receiver>,
        workspace: Key,
        request: HumanRequest,
        body: String,
    ) -> Delivery {
        let has_arrived = Arc::new(AtomicBool::new(false));
        let queue = self.queue.clone();
        let arrival = has_arrived.clone();
        let task = tokio::spawn(async move {
            let mut delay = FIRST_RETRY;
            while let Err(error) = receiver.post(&body).await {
                metrics::WEBHOOKS.with_label_values(&["error"]).inc();
                tracing::warn!(%workspace, error, "the webhook failed and will be retried");
                tokio::time::sleep(delay).await;
                delay = SLOWEST_RETRY.min(delay * 2);
            }
            metrics::WEBHOOKS.with_label_values(&["ok"]).inc();
            arrival.store(true, Ordering::Relaxed);
            queue.add(workspace);
        });
        Delivery {
            request,
            has_arrived,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

impl Receiver {
    /// The error leaves out the URL, which often holds a secret.
    async fn post(&self, body: &str) -> Result<(), String> {
        let time = Timestamp::now().as_second();
        let mac = Hmac::<Sha256>::new_from_slice(self.key.as_bytes())
            .expect("HMAC takes a key of any length");
        let signature = objects::hex(
            &mac.chain_update(format!("{time}.{body}"))
                .finalize()
                .into_bytes(),
        );
        let request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json");
        let reply = request
            .header("agora-signature", format!("t={time},v1={signature}"))
            .body(body.to_owned())
            .send()
            .await;
        match reply
            .map_err(|error| format!("{:#}", anyhow::Error::new(error.without_url())))?
            .status()
        {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}")),
        }
    }
}
