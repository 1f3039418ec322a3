//! Finds out whether a NetworkPolicy holds a pod whose programs have no namespace of their own.
//!
//! A cluster accepts a policy whether or not anything enforces it. So the pod connects to the API server, which is
//! left out of its policy, and hangs up without a word. It goes on doing so, because some network plugins apply a
//! policy late, and another policy that allows everything can be added at any time.
//!
//! An API server that is down looks just like one that a policy hides. So the finding is certain only if the pod still
//! cannot connect after the controller has stored it in that very server.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use agora_api::link::{Enforcement, Enforcer};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use super::Isolation;

/// Long enough for a lost first packet to be sent again.
const PATIENCE: Duration = Duration::from_millis(2500);
const INTERVAL: Duration = Duration::from_secs(5);

/// What the pod knows of whether its rules are enforced.
#[derive(Clone, PartialEq)]
pub struct Finding {
    pub enforcement: Enforcement,
    /// Whether it may yet turn out otherwise, with no change in the cluster.
    pub is_tentative: bool,
}

/// `is_recorded` follows `DeclaredNetwork::is_policy_recorded`.
pub fn follow_enforcement(
    isolation: &Isolation,
    mut is_recorded: watch::Receiver<bool>,
) -> watch::Receiver<Finding> {
    let fixed = |by, message: &str| {
        let enforcement = Enforcement {
            by,
            message: message.into(),
        };
        watch::channel(Finding {
            enforcement,
            is_tentative: false,
        })
        .1
    };
    let (cause, place) = match isolation {
        Isolation::Confined(..) => {
            return fixed(
                Enforcer::Namespace,
                "programs run in a network namespace whose only way out is the proxy",
            );
        }
        Isolation::Standalone(_) => {
            return fixed(
                Enforcer::Nothing,
                "standalone mode cannot stop a program that ignores the proxy",
            );
        }
        Isolation::Direct(place) => (
            "programs use the pod's own network, since spec.network.direct is true".into(),
            place,
        ),
        Isolation::Unconfined(error, place) => (
            format!(
                "programs use the pod's own network, since it could not make a user namespace ({error}), \
                 for which it needs the chart's browser.sandbox and a node that allows them"
            ),
            place,
        ),
    };
    let (findings, latest) = watch::channel(Finding {
        enforcement: describe(Enforcer::Unknown, &cause),
        is_tentative: true,
    });
    let api_server = place.api_server;
    tokio::spawn(async move {
        loop {
            let was_recorded = *is_recorded.borrow_and_update();
            let by = probe(api_server).await;
            let finding = Finding {
                enforcement: describe(by, &cause),
                is_tentative: by == Enforcer::NetworkPolicy && !was_recorded,
            };
            findings.send_if_modified(|known| std::mem::replace(known, finding.clone()) != finding);
            if let Ok(Err(_closed)) = timeout(INTERVAL, is_recorded.changed()).await {
                return;
            }
        }
    });
    latest
}

async fn probe(api_server: Option<SocketAddr>) -> Enforcer {
    use io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable, PermissionDenied};
    let Some(api_server) = api_server else {
        return Enforcer::Nothing;
    };
    // Most plugins drop the packet, and some reject it.
    match timeout(PATIENCE, TcpStream::connect(api_server))
        .await
        .map(|attempt| attempt.map_err(|error| error.kind()))
    {
        Err(_)
        | Ok(Err(ConnectionRefused | HostUnreachable | NetworkUnreachable | PermissionDenied)) => {
            Enforcer::NetworkPolicy
        }
        Ok(_) => Enforcer::Nothing,
    }
}

fn describe(by: Enforcer, cause: &str) -> Enforcement {
    let finding = match by {
        Enforcer::NetworkPolicy => {
            "The pod's NetworkPolicy is enforced, and limits them by address but not by name"
        }
        Enforcer::Nothing => {
            "No NetworkPolicy is enforced on the pod, so they can reach whatever any pod can"
        }
        Enforcer::Namespace | Enforcer::Unknown => {
            "The pod is testing whether its NetworkPolicy is enforced"
        }
    };
    Enforcement {
        by,
        message: format!("{cause}. {finding}"),
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::workspace::network::Place;

    /// Probes a port on loopback that nothing listens on, and returns once that has been noticed.
    async fn cut_off() -> (SocketAddr, watch::Sender<bool>, watch::Receiver<Finding>) {
        let api_server = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let place = Place {
            own_addresses: Vec::new(),
            api_server: Some(api_server),
        };
        let is_recorded = watch::Sender::new(false);
        let mut findings = follow_enforcement(&Isolation::Direct(place), is_recorded.subscribe());
        assert_eq!(next(&mut findings).await, (Enforcer::NetworkPolicy, true));
        (api_server, is_recorded, findings)
    }

    async fn next(findings: &mut watch::Receiver<Finding>) -> (Enforcer, bool) {
        findings.changed().await.unwrap();
        let finding = findings.borrow_and_update();
        (finding.enforcement.by, finding.is_tentative)
    }

    #[tokio::test]
    async fn a_policy_is_certain_once_it_has_been_recorded_and_still_holds() {
        let (_, is_recorded, mut findings) = cut_off().await;
        is_recorded.send_replace(true);
        assert_eq!(next(&mut findings).await, (Enforcer::NetworkPolicy, false));
    }

    #[tokio::test]
    async fn an_outage_of_the_api_server_is_never_taken_for_a_policy() {
        let (api_server, is_recorded, mut findings) = cut_off().await;
        let _back_up = TcpListener::bind(api_server).unwrap();
        is_recorded.send_replace(true);
        assert_eq!(next(&mut findings).await, (Enforcer::Nothing, false));
    }
}
