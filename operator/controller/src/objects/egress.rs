//! Where a workspace's NetworkPolicy lets its pod go. It follows the workspace's rules as far as addresses can.

use std::net::IpAddr;

use agora_api::link::DeclaredNetwork;
use agora_api::network::{entries, parse_proxy_url};
use agora_network::{Entry, GLOBAL_V6, Host, IpNet, METADATA_RANGES, PRIVATE_RANGES};
use serde_json::{Value, json};

/// What a policy is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// Programs are in a namespace, so only the pod-agent uses the pod's network. The policy must let it reach whatever
    /// a listed name turns out to mean.
    Second,
    /// Nothing else stops a program. A listed name then opens nothing, since the policy cannot tell where it leads.
    Only,
}

pub fn egress(network: &DeclaredNetwork, layer: Layer) -> Vec<Value> {
    let mut closed = [METADATA_RANGES.clone(), denied_ranges(network)].concat();
    let private = [
        closed.clone(),
        api_server(network),
        PRIVATE_RANGES.clone(),
        ranges(&network.cluster_ranges).collect(),
    ]
    .concat();
    // A policy closes an address on every port, and the API server's may serve a listed host too. So where it can, it
    // leaves the API server to the proxy.
    if layer == Layer::Only {
        closed.extend(api_server(network));
    }
    let internet = blocks(&[all_v4(), GLOBAL_V6], &private);
    let everywhere = blocks(&[all_v4(), all_v6()], &closed);
    let widest = if network.sandbox {
        &internet
    } else {
        &everywhere
    };

    let allowed: Vec<Entry> = entries(&network.allow)
        .chain(entries(&network.chart_allow))
        .collect();
    let has_names = allowed.iter().any(|entry| entry.range().is_none());
    let mut rules = dns();
    if has_names && layer == Layer::Second {
        rules.extend(rule(widest, &[]));
    } else if network.public {
        rules.extend(rule(&internet, &[]));
    }
    for entry in &allowed {
        let excluded = if network.sandbox { &private } else { &closed };
        rules.extend(rule(
            &blocks(entry.range().as_slice(), excluded),
            &ports(entry),
        ));
    }
    if !network.sandbox {
        rules.extend(opened_by_chart(network));
    }
    if let Some(proxy) = &network.proxy
        && let Ok(target) = parse_proxy_url(&proxy.url)
    {
        // The chart's proxy serves sandboxes too, wherever it is.
        let excluded = if network.sandbox && !proxy.is_default {
            &private
        } else {
            &closed
        };
        let possible = match target.host {
            Host::Address(address) => vec![address.into()],
            Host::Name(_) => vec![all_v4(), all_v6()],
        };
        rules.extend(rule(
            &blocks(&possible, excluded),
            &[port("TCP", target.port)],
        ));
    }
    // The live view sends WebRTC to wherever its viewers are.
    if layer == Layer::Second {
        rules.extend(rule(widest, &[json!({"protocol": "UDP"})]));
    }
    rules
}

/// Node-local caches and cloud resolvers have addresses that no selector matches, so port 53 is open everywhere.
/// OpenShift's resolver listens on 5353.
fn dns() -> Vec<Value> {
    let openshift = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "openshift-dns"}}});
    vec![
        json!({"ports": [port("UDP", 53), port("TCP", 53)]}),
        json!({"to": [openshift], "ports": [port("UDP", 5353), port("TCP", 5353)]}),
    ]
}

fn api_server(network: &DeclaredNetwork) -> Vec<IpNet> {
    network
        .api_server
        .iter()
        .map(|server| server.ip().into())
        .collect()
}

/// A policy cannot leave out one port of a range, so an entry with a port is the proxy's alone to apply.
fn denied_ranges(network: &DeclaredNetwork) -> Vec<IpNet> {
    let denied = entries(&network.deny).chain(entries(&network.chart_deny));
    denied
        .filter(|entry| entry.port().is_none())
        .filter_map(|entry| entry.range())
        .collect()
}

/// The chart's entries that name a metadata address or the API server.
fn opened_by_chart(network: &DeclaredNetwork) -> Vec<Value> {
    let mut rules = Vec::new();
    for entry in entries(&network.chart_allow) {
        let Some(range) = entry.range() else {
            continue;
        };
        if METADATA_RANGES
            .iter()
            .any(|metadata| metadata.contains(&range))
        {
            rules.extend(rule(
                &blocks(&[range], &denied_ranges(network)),
                &ports(&entry),
            ));
        } else if entry.is_one_host() && api_server(network).contains(&range) {
            // Most plugins see a connection to a Service only after it has been given an endpoint's address and port.
            let all = api_server(network);
            rules.extend(rule(&blocks(&all, &denied_ranges(network)), &[]));
        }
    }
    rules
}

fn ranges(list: &[String]) -> impl Iterator<Item = IpNet> {
    entries(list).filter_map(|entry| entry.range())
}

fn all_v4() -> IpNet {
    IpNet::new_assert(IpAddr::from([0; 4]), 0)
}

fn all_v6() -> IpNet {
    IpNet::new_assert(IpAddr::from([0; 16]), 0)
}

/// Each of `ranges` without what is `excluded`. Kubernetes takes only exceptions that lie within their block.
fn blocks(ranges: &[IpNet], excluded: &[IpNet]) -> Vec<Value> {
    let mut blocks = Vec::new();
    for range in ranges {
        let within: Vec<IpNet> = excluded
            .iter()
            .copied()
            .filter(|part| range.contains(part))
            .collect();
        let except = IpNet::aggregate(&within);
        if excluded
            .iter()
            .chain(&except)
            .any(|outer| outer.contains(range))
        {
            continue;
        }
        let mut block = json!({"cidr": range.to_string()});
        if !except.is_empty() {
            block["except"] = except.iter().map(ToString::to_string).collect();
        }
        blocks.push(json!({"ipBlock": block}));
    }
    blocks
}

fn port(protocol: &str, number: u16) -> Value {
    json!({"protocol": protocol, "port": number})
}

fn ports(entry: &Entry) -> Vec<Value> {
    entry
        .port()
        .map(|number| vec![port("TCP", number), port("UDP", number)])
        .unwrap_or_default()
}

/// There is none without a destination, since a rule that names none would allow them all.
fn rule(to: &[Value], ports: &[Value]) -> Option<Value> {
    match (to, ports) {
        ([], _) => None,
        (_, []) => Some(json!({"to": to})),
        _ => Some(json!({"to": to, "ports": ports})),
    }
}
