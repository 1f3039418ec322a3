//! A workspace's NetworkPolicy: who may reach its pod, and where that may go.

use agora_api::link::{DeclaredNetwork, METRICS_PORT, TLS_PORT};
use agora_crds::{Workspace, label};
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicySpec};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Layer, egress::egress, keeper::to_keeper, owned_metadata, typed, workspace_object};
use crate::settings::Settings;

/// `profile` is the one whose keeper the pod may reach, whatever its rules say.
pub fn network_policy(
    workspace: &Workspace,
    settings: &Settings,
    network: &DeclaredNetwork,
    layer: Layer,
    profile: Option<&str>,
) -> NetworkPolicy {
    let name = workspace.name_any();
    let mut egress = egress(network, layer);
    egress.extend(profile.map(to_keeper));
    let mut spec: NetworkPolicySpec = typed(json!({
        "podSelector": {"matchLabels": {label::WORKSPACE: name}},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": ingress(settings),
        "egress": egress,
    }));
    let extra = settings.extra_rules.clone();
    spec.ingress
        .get_or_insert_default()
        .extend(extra.ingress.unwrap_or_default());
    spec.egress
        .get_or_insert_default()
        .extend(extra.egress.unwrap_or_default());
    NetworkPolicy {
        metadata: owned_metadata(workspace, workspace_object(&name), workspace),
        spec: Some(spec),
    }
}

/// Reads the chart's rules into the form in which the API server stores them, so that the two compare as equal.
pub fn parse_extra_rules(json: &str) -> serde_json::Result<NetworkPolicySpec> {
    let mut rules: NetworkPolicySpec = serde_json::from_str(json)?;
    let of_ingress = rules
        .ingress
        .iter_mut()
        .flatten()
        .map(|rule| &mut rule.ports);
    let of_egress = rules
        .egress
        .iter_mut()
        .flatten()
        .map(|rule| &mut rule.ports);
    for port in of_ingress.chain(of_egress).flatten().flatten() {
        port.protocol.get_or_insert_with(|| "TCP".into());
    }
    Ok(rules)
}

fn namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

/// The peer that stands for those of this release's servers that `components` names.
pub(super) fn servers(settings: &Settings, components: &[&str]) -> Value {
    let pods = json!({
        "matchLabels": {"app.kubernetes.io/name": "agora", "app.kubernetes.io/instance": settings.release},
        "matchExpressions": [{"key": "app.kubernetes.io/component", "operator": "In", "values": components}],
    });
    json!({"namespaceSelector": namespace(&settings.namespace), "podSelector": pods})
}

fn ingress(settings: &Settings) -> Value {
    let rule = |port: u16, from: Value| json!({"ports": [{"protocol": "TCP", "port": port}], "from": [from]});
    let link = rule(TLS_PORT, servers(settings, &["controller", "gateway"]));
    let scraper = settings.scraper_namespace.as_deref().map(namespace);
    [link]
        .into_iter()
        .chain(scraper.map(|from| rule(METRICS_PORT, json!({"namespaceSelector": from}))))
        .collect()
}
