//! Lets one replica work at a time, through a Lease.
//!
//! Clocks are never compared: a lease has expired when this replica has seen it unchanged for its whole duration.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::settings::Settings;

const DURATION: Duration = Duration::from_secs(20);
/// Shorter than `DURATION`, so that a leader that is cut off has stopped before another begins.
const RENEW_WITHIN: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    candidate: String,
    /// The lease's version, and when it was first seen.
    seen: (Option<String>, Instant),
    /// When the request that last took or renewed the lease was sent.
    renewed: Instant,
}

impl Election {
    pub fn new(client: Client, settings: &Settings) -> Self {
        Self {
            leases: Api::namespaced(client, &settings.namespace),
            name: format!("{}-controller", settings.release),
            candidate: settings.pod_name.clone(),
            seen: (None, Instant::now()),
            renewed: Instant::now(),
        }
    }

    /// Returns once this replica leads.
    pub async fn win(&mut self) {
        while timeout(RENEW_WITHIN, self.claim()).await != Ok(true) {
            sleep(RETRY_EVERY).await;
        }
    }

    /// Returns once this replica must stop.
    pub async fn keep(&mut self) {
        loop {
            let deadline = self.renewed + RENEW_WITHIN;
            let renew = async {
                sleep(RENEW_EVERY).await;
                self.win().await;
            };
            if timeout_at(deadline, renew).await.is_err() {
                return;
            }
        }
    }

    /// Lets the next leader begin at once. Call it only after all work has stopped.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.leases.get(&self.name).await?;
            if holder(&lease) == Some(&self.candidate) {
                lease.spec = Some(LeaseSpec::default());
                self.leases
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(RENEW_EVERY, release).await, Ok(Ok(()))) {
            tracing::warn!(
                "could not give up the lease, so the next leader waits for it to expire"
            );
        }
    }

    async fn claim(&mut self) -> bool {
        self.try_claim()
            .await
            .inspect_err(|error| tracing::warn!(%error, "could not claim the lease"))
            .unwrap_or(false)
    }

    async fn try_claim(&mut self) -> kube::Result<bool> {
        let began = Instant::now();
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.candidate.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        match self.leases.get_opt(&self.name).await? {
            Some(lease) if self.is_held_by_another(&lease) => return Ok(false),
            Some(lease) => {
                self.leases
                    .replace(&self.name, &PostParams::default(), &Lease { spec, ..lease })
                    .await?
            }
            None => {
                let metadata = ObjectMeta {
                    name: Some(self.name.clone()),
                    ..ObjectMeta::default()
                };
                self.leases
                    .create(&PostParams::default(), &Lease { metadata, spec })
                    .await?
            }
        };
        self.renewed = began;
        Ok(true)
    }

    fn is_held_by_another(&mut self, lease: &Lease) -> bool {
        if self.seen.0 != lease.metadata.resource_version {
            self.seen = (lease.metadata.resource_version.clone(), Instant::now());
        }
        holder(lease).is_some_and(|holder| *holder != self.candidate)
            && self.seen.1.elapsed() < DURATION
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref()
}
