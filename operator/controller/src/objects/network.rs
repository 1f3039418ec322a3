//! Who may reach a workspace's pod, and where a sandboxed one may go.

use agora_api::link::TLS_PORT;
use agora_crds::{Workspace, label};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{METRICS_PORT, owned_metadata, typed, workspace_object};
use crate::settings::Settings;

/// Private, shared, link-local and reserved ranges: where clusters, nodes and metadata services live.
const PRIVATE_V4: [&str; 8] = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
];
/// Everything public, which leaves out the private and link-local ranges.
const GLOBAL_V6: &str = "2000::/3";

pub fn network_policy(workspace: &Workspace, settings: &Settings) -> NetworkPolicy {
    let sandboxed = settings.sandboxes(&workspace.spec);
    let mut spec = json!({
        "podSelector": {"matchLabels": {label::WORKSPACE: workspace.name_any()}},
        "policyTypes": ["Ingress"],
        "ingress": ingress(settings),
    });
    if sandboxed {
        spec["policyTypes"] = json!(["Ingress", "Egress"]);
        spec["egress"] = public_egress(&settings.sandbox_blocked_cidrs);
    }
    let metadata = owned_metadata(
        workspace,
        workspace_object(&workspace.name_any()),
        workspace,
    );
    NetworkPolicy {
        metadata,
        spec: typed(spec),
    }
}

fn namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

fn ingress(settings: &Settings) -> Value {
    let servers = json!({
        "matchLabels": {"app.kubernetes.io/name": "agora", "app.kubernetes.io/instance": settings.release},
        "matchExpressions": [
            {"key": "app.kubernetes.io/component", "operator": "In", "values": ["controller", "gateway"]},
        ],
    });
    let rule = |port: u16, from: Value| json!({"ports": [{"protocol": "TCP", "port": port}], "from": [from]});
    let link = rule(
        TLS_PORT,
        json!({"namespaceSelector": namespace(&settings.namespace), "podSelector": servers}),
    );
    let scraper = settings.scraper_namespace.as_deref().map(namespace);
    [link]
        .into_iter()
        .chain(scraper.map(|from| rule(METRICS_PORT, json!({"namespaceSelector": from}))))
        .collect()
}

fn public_egress(blocked: &[String]) -> Value {
    let (v6, mut v4): (Vec<_>, Vec<_>) = blocked
        .iter()
        .map(String::as_str)
        .partition(|cidr| cidr.contains(':'));
    v4.extend(PRIVATE_V4);
    // An exception must lie within its block.
    let v6: Vec<_> = v6
        .into_iter()
        .filter(|cidr| cidr.starts_with(['2', '3']))
        .collect();
    json!([
        {"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": v4}}, {"ipBlock": {"cidr": GLOBAL_V6, "except": v6}}]},
        {
            "to": [{"namespaceSelector": namespace("kube-system")}],
            "ports": [{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 53}],
        },
    ])
}
