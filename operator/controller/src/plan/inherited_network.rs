//! The network rules of a workspace that an agent creates, which are at most those of the agent's own.

use agora_api::network::entries;
use agora_api::{Network, Result};

use super::requests::forbidden;

/// A request that says nothing of the network gets its creator's rules. `sandbox` is that of the new workspace.
pub fn rules(own: &Network, asked: &Network, sandbox: bool) -> Result<Network> {
    if asked.proxy.is_some() && asked.proxy != own.proxy {
        return Err(forbidden(
            "an agent can give a new workspace no proxy but its own workspace's",
        ));
    }
    if asked.direct && !own.direct {
        return Err(forbidden(
            "an agent can set network.direct only if its own workspace has it",
        ));
    }
    let mut rules = Network {
        public: asked.public && own.public,
        proxy: own.proxy.clone(),
        ..asked.clone()
    };
    if asked.is_default() {
        let is_kept = |entry: &agora_network::Entry| !(sandbox && entry.is_private());
        rules.allow = entries(&own.allow)
            .filter(is_kept)
            .map(|entry| entry.to_string())
            .collect();
    }
    // An entry opens private addresses too, but a sandbox's cannot. So that may list whatever the internet has.
    let opens_nothing_new = sandbox && own.public;
    for entry in entries(&asked.allow) {
        if !opens_nothing_new && !entries(&own.allow).any(|allowed| allowed.covers(&entry)) {
            return Err(forbidden(format!(
                "network.allow has \"{entry}\", which this workspace's own list does not cover; \
                 an agent can give a new workspace no more than its own"
            )));
        }
    }
    for entry in &own.deny {
        if !rules.deny.contains(entry) {
            rules.deny.push(entry.clone());
        }
    }
    rules.check(sandbox).map(|()| rules)
}
