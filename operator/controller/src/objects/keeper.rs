//! A profile's keeper: its pod, its key and its NetworkPolicy. The profile's claim owns all three, so they go with it.

use agora_api::{
    link::{METRICS_PORT, STATE_PATH, TLS_PORT},
    token::WorkspaceKey,
};
use agora_crds::{WorkspaceSpec, label};
use k8s_openapi::{
    api::{
        core::v1::{PersistentVolumeClaim, Pod, Secret},
        networking::v1::NetworkPolicy,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::{
    Usage,
    containers::{probe, restricted},
    fingerprint, managed,
    network::servers,
    placement,
    pod::{SERVICE_ACCOUNT, marked_pod, priority_class, pull_secrets, security_context},
    resources::Limits,
    secret,
    secrets::KEY_FILE,
    typed,
};
use crate::settings::Settings;

/// A keeper has stored each change before it acknowledges that, so it has nothing to finish.
const GRACE_SECONDS: u32 = 5;
const NODE_ANNOTATION: &str = "agora.dev/holder-node";

/// The name of a keeper's NetworkPolicy.
pub fn keeper_object(profile: &str) -> String {
    format!("keeper-{profile}")
}

/// The API server allows one pod of a name, which is what keeps a second keeper off the volume. The name ends in a
/// constant for the same reason as [`super::workspace_pod`]'s.
pub fn keeper_pod(profile: &str) -> String {
    format!("{}-0", keeper_object(profile))
}

/// The one node on which this keeper was asked to run, if there was one.
pub fn held_to_node(keeper: &Pod) -> Option<&str> {
    keeper
        .annotations()
        .get(NODE_ANNOTATION)
        .map(String::as_str)
}

/// The egress rule that lets a member reach its own keeper.
pub(super) fn to_keeper(profile: &str) -> Value {
    json!({"to": [{"podSelector": ours(label::KEEPER, profile)}], "ports": link_port()})
}

fn ours(label: &str, profile: &str) -> Value {
    let (manager, agora) = managed();
    json!({"matchLabels": {manager: agora, label: profile}})
}

fn link_port() -> Value {
    json!([{"protocol": "TCP", "port": TLS_PORT}])
}

pub struct KeeperTemplate<'a> {
    pub profile: &'a str,
    pub claim: &'a PersistentVolumeClaim,
    pub key: WorkspaceKey,
    pub settings: &'a Settings,
}

impl KeeperTemplate<'_> {
    /// It takes the chart's placement and no member's, since the volume stays where the first keeper ran and must serve
    /// every later member. Only `holder_node` overrides that: the volume can be open on one node at a time.
    pub fn pod(&self, holder_node: Option<&str>) -> Pod {
        let chart = &self.settings.pod;
        let unnarrowed = WorkspaceSpec::default();
        let asked = json!({
            "serviceAccountName": SERVICE_ACCOUNT,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "nodeSelector": placement::node_selector(&unnarrowed, chart),
            "affinity": placement::node_affinity(&unnarrowed, chart).map(|affinity| json!({"nodeAffinity": affinity})),
            "tolerations": chart.tolerations,
            "priorityClassName": priority_class(chart),
            "imagePullSecrets": pull_secrets(self.settings),
            "securityContext": security_context(chart),
            "containers": [self.container()],
            "volumes": [
                {"name": "profile", "persistentVolumeClaim": {"claimName": self.claim.name_any()}},
                {"name": "key", "secret": {"secretName": self.secret_name()}},
            ],
        });
        // This is left out of the fingerprint, since a keeper need not move when the holder has gone.
        let mut spec = asked.clone();
        if let Some(node) = holder_node {
            let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
            spec["nodeSelector"] = Value::Null;
            spec["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
        }
        // Members lose nothing when their keeper moves, so it never keeps an autoscaler from removing a node.
        let metadata = self.metadata(keeper_pod(self.profile));
        let mut pod = marked_pod(metadata, spec, asked, Usage::Idle, chart);
        pod.annotations_mut()
            .extend(holder_node.map(|node| (NODE_ANNOTATION.into(), node.into())));
        pod
    }

    /// It has no readiness probe, since members dial its address as soon as there is one.
    fn container(&self) -> Value {
        let container = json!({
            "name": "keeper",
            "image": self.settings.pod_agent_image,
            "command": ["agora-keeper"],
            "ports": [{"name": "link", "containerPort": TLS_PORT}, {"name": "probes", "containerPort": METRICS_PORT}],
            "resources": Limits::KEEPER.resources(self.settings.pod.requests),
            "livenessProbe": probe("/livez", 10),
            "volumeMounts": [
                {"name": "key", "mountPath": "/etc/agora", "readOnly": true},
                {"name": "profile", "mountPath": STATE_PATH},
            ],
        });
        restricted(self.settings, container)
    }

    /// The name depends on the key, so that a keeper never mounts the key of an erased profile.
    pub fn secret_name(&self) -> String {
        let key = fingerprint(self.key.encode());
        format!("{}-key-{key}", keeper_object(self.profile))
    }

    pub fn secret(&self) -> Secret {
        secret(
            self.metadata(self.secret_name()),
            [(KEY_FILE, self.key.encode())],
        )
    }

    /// The controller and the profile's members may reach the keeper, and it may reach nothing.
    pub fn policy(&self) -> NetworkPolicy {
        let members = json!({"podSelector": ours(label::PROFILE, self.profile)});
        NetworkPolicy {
            metadata: self.metadata(keeper_object(self.profile)),
            spec: typed(json!({
                "podSelector": ours(label::KEEPER, self.profile),
                "policyTypes": ["Ingress", "Egress"],
                "ingress": [{"ports": link_port(), "from": [servers(self.settings, &["controller"]), members]}],
            })),
        }
    }

    fn metadata(&self, name: String) -> ObjectMeta {
        // To block the owner's deletion would take a right on the claim's finalizers, on OpenShift.
        let owner = self
            .claim
            .controller_owner_ref(&())
            .map(|owner| OwnerReference {
                block_owner_deletion: None,
                ..owner
            });
        let labels = [managed(), (label::KEEPER, self.profile)];
        ObjectMeta {
            name: Some(name),
            namespace: self.claim.namespace(),
            labels: Some(
                labels
                    .map(|(name, value)| (name.into(), value.into()))
                    .into(),
            ),
            owner_references: owner.map(|owner| vec![owner]),
            ..ObjectMeta::default()
        }
    }
}
