//! Ports on which the pod-agent serves programs. A program may have to ask the proxy for `localhost`, and no rule
//! closes these.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;

use agora_network::{Host, Target};
use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct OwnPorts(Arc<Mutex<BTreeSet<u16>>>);

/// Its port is reachable until this is dropped.
pub struct OwnPort {
    ports: OwnPorts,
    port: u16,
}

impl OwnPorts {
    pub fn add(&self, port: u16) -> OwnPort {
        self.0.lock().insert(port);
        OwnPort {
            ports: self.clone(),
            port,
        }
    }

    pub fn contains(&self, target: &Target) -> bool {
        target.host == Host::Address(Ipv4Addr::LOCALHOST.into())
            && self.0.lock().contains(&target.port)
    }
}

impl Drop for OwnPort {
    fn drop(&mut self) {
        self.ports.0.lock().remove(&self.port);
    }
}
