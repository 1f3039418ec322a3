//! Finds out whether a NetworkPolicy holds a pod whose programs have no namespace of their own.
//!
//! A cluster accepts a policy whether or not anything enforces it. So the pod connects to the API server, which is
//! always up and which its policy leaves out, and hangs up without a word. It goes on doing so, because some network
//! plugins apply a policy late, and another policy that allows everything can be added at any time.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use agora_api::link::{Enforcement, Enforcer};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Isolation;

/// Long enough for a lost first packet to be sent again.
const PATIENCE: Duration = Duration::from_millis(2500);
const INTERVAL: Duration = Duration::from_secs(5);

pub fn follow_enforcement(isolation: &Isolation) -> watch::Receiver<Enforcement> {
    let fixed = |by, message: &str| {
        watch::channel(Enforcement {
            by,
            message: message.into(),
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
    let (findings, enforcement) = watch::channel(describe(Enforcer::Unknown, &cause));
    let api_server = place.api_server;
    tokio::spawn(async move {
        loop {
            let finding = describe(probe(api_server).await, &cause);
            findings.send_if_modified(|known| std::mem::replace(known, finding.clone()) != finding);
            sleep(INTERVAL).await;
        }
    });
    enforcement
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
