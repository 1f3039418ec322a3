//! A workspace's pod. It passes Pod Security `restricted` whatever the Workspace says.

use std::sync::Arc;

use agora_api::{link::HeadStart, token::WorkspaceKey};
use agora_crds::{AgentModule, Workspace, label};
use k8s_openapi::api::core::v1::{Pod, Secret, ServiceAccount};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::{
    Usage, eviction_marks, fingerprint, managed, owned_metadata, placement,
    resources::{desktop_request_mb, mebibytes},
    typed, workspace_pod,
};
use crate::{pod_settings::PodSettings, settings::Settings};

/// It lets a container make namespaces: `agent` the programs' network, and `desktop` Chromium's sandbox.
pub const SECCOMP_PROFILE: &str = "agora/chromium.json";
/// It lets a module's runner enter the programs' network, but make no namespace.
pub const MODULE_SECCOMP_PROFILE: &str = "agora/module.json";
pub(super) const DIRECT_VARIABLE: &str = "AGORA_NETWORK_DIRECT";
pub(super) const MODULE_PREFIX: &str = "module-";
/// A namespace's `default` account may have a cloud role or a mesh's identity, which agents must not get.
pub(super) const SERVICE_ACCOUNT: &str = "agora-workspace";
/// A pod that is deleted has this long to finish its longest call and to save afterwards.
const GRACE_SECONDS: u32 = 75;
/// The fingerprint of the pod as it was asked for, before the API server added its defaults.
const SPEC_ANNOTATION: &str = "agora.dev/spec";
pub(super) const HEAD_START_ANNOTATION: &str = "agora.dev/head-start";
/// The head start becomes an environment variable, whose length the kernel limits.
const HEAD_START_BYTES: usize = 96 << 10;

/// A module that a pod runs, with its Secret if that may be used.
pub type PodModule<'a> = (&'a Arc<AgentModule>, Option<&'a Secret>);

pub struct PodTemplate<'a> {
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub key: &'a WorkspaceKey,
    pub modules: Vec<PodModule<'a>>,
}

/// The module that a container runs, if it runs one.
pub fn module_in(container: &str) -> Option<&str> {
    container.strip_prefix(MODULE_PREFIX)
}

pub fn modules_of(pod: &Pod) -> impl Iterator<Item = &str> {
    pod.spec
        .iter()
        .flat_map(|spec| &spec.containers)
        .filter_map(|container| module_in(&container.name))
}

/// Whether its programs have the pod's own network because the Workspace asked for that.
pub fn is_direct(pod: &Pod) -> bool {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let agent = containers.filter(|container| container.name == "agent");
    agent
        .flat_map(|agent| agent.env.iter().flatten())
        .any(|variable| variable.name == DIRECT_VARIABLE)
}

pub fn same_spec(a: &Pod, b: &Pod) -> bool {
    a.annotations().get(SPEC_ANNOTATION) == b.annotations().get(SPEC_ANNOTATION)
}

/// The same pod, whose desktop requests only its share of the budget.
pub fn with_usual_request(pod: &Pod, workspace: &Workspace, settings: &Settings) -> Pod {
    let usual = desktop_request_mb(&workspace.spec.budget, settings.pod.requests, None);
    let mut pod = pod.clone();
    let mut containers = pod.spec.iter_mut().flat_map(|spec| &mut spec.containers);
    let desktop = containers.find(|container| container.name == "desktop");
    if let Some(requests) = desktop.and_then(|it| it.resources.as_mut()?.requests.as_mut()) {
        requests.insert("memory".into(), Quantity(mebibytes(usual)));
    }
    pod
}

/// Lets the pod start its desktop before the link reaches it: the kubelet takes up to a second to publish its address.
pub fn give_head_start(pod: &mut Pod, head_start: &HeadStart) {
    let head_start = json!(head_start).to_string();
    if head_start.len() <= HEAD_START_BYTES {
        pod.annotations_mut()
            .insert(HEAD_START_ANNOTATION.into(), head_start);
    }
}

/// The account that a namespace's workspaces run as. It has no rights, and no pod is given its token.
pub fn service_account(workspace: &Workspace) -> ServiceAccount {
    let (label, value) = managed();
    typed(json!({
        "metadata": {"name": SERVICE_ACCOUNT, "namespace": workspace.namespace(), "labels": {label: value}},
        "automountServiceAccountToken": false,
    }))
}

/// A pod with the chart's labels and annotations. `asked` is the part of `spec` in which a change calls for a new pod.
pub(super) fn marked_pod(
    mut metadata: ObjectMeta,
    spec: Value,
    asked: Value,
    usage: Usage,
    chart: &PodSettings,
) -> Pod {
    let mut labels = chart.pod_labels.clone();
    labels.extend(metadata.labels.take().unwrap_or_default());
    metadata.labels = Some(labels);

    let asked = json!([asked, chart.pod_labels, chart.pod_annotations]);
    let annotations = metadata.annotations.insert(chart.pod_annotations.clone());
    annotations.insert(SPEC_ANNOTATION.into(), fingerprint(asked.to_string()));
    let mut pod = Pod {
        metadata,
        spec: typed(spec),
        status: None,
    };
    for (name, value) in eviction_marks(&pod, usage, chart) {
        pod.annotations_mut()
            .extend(value.map(|value| (name.into(), value.into())));
    }
    pod
}

pub(super) fn priority_class(chart: &PodSettings) -> Option<&String> {
    Some(&chart.priority_class_name).filter(|name| !name.is_empty())
}

pub(super) fn pull_secrets(settings: &Settings) -> Value {
    let names = settings.pull_secrets.iter();
    names.map(|name| json!({"name": name})).collect()
}

pub(super) fn security_context(chart: &PodSettings) -> Value {
    json!({
        "runAsNonRoot": true,
        "runAsUser": chart.user_id,
        "runAsGroup": chart.user_id,
        "fsGroup": chart.user_id,
        "fsGroupChangePolicy": "OnRootMismatch",
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

impl PodTemplate<'_> {
    pub fn pod(&self) -> Pod {
        let name = workspace_pod(&self.workspace.name_any());
        let metadata = owned_metadata(self.workspace, name, self.workspace);
        let last_run = self.workspace.status.as_ref();
        let spec = self.spec(last_run.and_then(|status| status.memory_peak_mb));
        // What the last run used is left out of the fingerprint, since a change in that is no reason for a restart.
        let asked = self.spec(None);
        let mut pod = marked_pod(metadata, spec, asked, Usage::InUse, &self.settings.pod);
        pod.annotations_mut().insert(
            "kubectl.kubernetes.io/default-container".into(),
            "agent".into(),
        );
        if let Some(profile) = self.profile() {
            pod.labels_mut()
                .insert(label::PROFILE.into(), profile.into());
        }
        pod
    }

    pub(super) fn profile(&self) -> Option<&str> {
        self.workspace.spec.profile.as_deref()
    }

    fn spec(&self, last_peak_mb: Option<u32>) -> Value {
        let spec = &self.workspace.spec;
        let settings = self.settings;
        let chart = &settings.pod;
        let runtime_class = match &settings.sandbox_runtime_class {
            Some(class) if settings.sandboxes(spec) => Some(class.as_str()),
            _ => spec.runtime_class_name.as_deref(),
        };
        let modules = self.modules.iter().map(|module| self.module(module));
        let containers: Value = [self.agent(), self.desktop(last_peak_mb)]
            .into_iter()
            .chain(modules)
            .collect();
        json!({
            "serviceAccountName": SERVICE_ACCOUNT,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "runtimeClassName": runtime_class,
            "nodeSelector": placement::node_selector(spec, chart),
            "affinity": placement::node_affinity(spec, chart).map(|affinity| json!({"nodeAffinity": affinity})),
            "tolerations": placement::tolerations(spec, chart),
            "priorityClassName": priority_class(chart),
            "imagePullSecrets": pull_secrets(settings),
            "securityContext": security_context(chart),
            "initContainers": self.needs_runner_copied().then(|| [self.copy_runner()]),
            "containers": containers,
            "volumes": self.volumes(),
        })
    }
}
