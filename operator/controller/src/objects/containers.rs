//! The containers of a workspace's pod, and their volumes.
//!
//! Containers are the trust boundary. Only `agent` mounts the key and the state, and it mounts nothing that another
//! container can write. Each runner sees its own socket alone.

use agora_api::link::{METRICS_PORT, TLS_PORT};
use agora_crds::AgentModule;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    module_variables,
    pod::{
        DIRECT_VARIABLE, HEAD_START_ANNOTATION, MODULE_PREFIX, MODULE_SECCOMP_PROFILE, PodModule,
        PodTemplate, SECCOMP_PROFILE,
    },
    resources::{Limits, desktop_request_mb, mebibytes},
    secrets::{KEY_FILE, key_secret_name},
    workspace_id, workspace_object,
};
use crate::settings::Settings;

const HOME: &str = "/home/agora";
const PROFILE: &str = "/var/lib/agora-profile";
const MODULE_HOME: &str = "/home/module";
/// Where modules find the runner, which their images lack.
const TOOLS: &str = "/opt/agora";

impl PodTemplate<'_> {
    pub(super) fn agent(&self) -> Value {
        let mut mounts = vec![
            json!({"name": "key", "mountPath": "/etc/agora", "readOnly": true}),
            data("state", "/var/lib/agora"),
            json!({"name": "socket", "mountPath": "/run/agora"}),
            json!({"name": "agent-tmp", "mountPath": "/tmp"}),
        ];
        mounts.extend(
            self.modules.iter().map(|(module, _)| module.name_any()).map(
                |name| json!({"name": format!("socket-{name}"), "mountPath": format!("/run/agora-modules/{name}")}),
            ),
        );
        let mut env = variables([
            ("AGORA_WORKSPACE", workspace_id(self.workspace).as_str()),
            (
                "AGORA_BROWSER_SANDBOX",
                &self.settings.browser_sandbox.to_string(),
            ),
        ]);
        if self.settings.lets_go_direct(&self.workspace.spec) {
            env.extend(variables([(DIRECT_VARIABLE, "true")]));
        }
        if let Some(profile) = self.profile() {
            env.extend(variables([("AGORA_PROFILE", profile)]));
        }
        let head_start = format!("metadata.annotations['{HEAD_START_ANNOTATION}']");
        env.push(json!({"name": "AGORA_HEAD_START", "valueFrom": {"fieldRef": {"fieldPath": head_start}}}));
        self.service(SECCOMP_PROFILE, json!({
            "name": "agent",
            "image": self.settings.pod_agent_image,
            "command": ["agora-pod-agent", "serve"],
            "env": env,
            "ports": [{"name": "link", "containerPort": TLS_PORT}, {"name": "metrics", "containerPort": METRICS_PORT}],
            "resources": Limits::agent(&self.workspace.spec.budget).resources(self.settings.pod.requests),
            "volumeMounts": mounts,
        }))
    }

    pub(super) fn desktop(&self, last_peak_mb: Option<u32>) -> Value {
        let spec = &self.workspace.spec;
        let shares = self.settings.pod.requests;
        let memory_mb = desktop_request_mb(&spec.budget, shares, last_peak_mb);
        // A workspace that joins a profile does not bring its private logins in, and finds them again when it leaves.
        let profile = match self.profile() {
            Some(_) => data("profile-copy", PROFILE),
            None => data("profile", PROFILE),
        };
        let mut mounts = vec![
            data("home", HOME),
            profile,
            json!({"name": "socket", "mountPath": "/run/agora", "readOnly": true}),
            json!({"name": "tmp", "mountPath": "/tmp"}),
            json!({"name": "shm", "mountPath": "/dev/shm"}),
        ];
        let mut runner = "agora-runner".to_owned();
        // A workspace's own image may be built on an earlier release, whose runner the pod-agent cannot talk to.
        if spec.image.is_some() {
            mounts.push(json!({"name": "tools", "mountPath": TOOLS, "readOnly": true}));
            runner = format!("{TOOLS}/agora-runner");
        }
        self.service(SECCOMP_PROFILE, json!({
            "name": "desktop",
            "image": spec.image.as_deref().unwrap_or(&self.settings.desktop_image),
            "command": [runner, "--socket", "/run/agora/desktop.sock", "--home", HOME, "--profile", PROFILE],
            "env": variables([("HOME", HOME)]),
            "resources": self.desktop_limits().requesting(shares, memory_mb),
            "volumeMounts": mounts,
        }))
    }

    fn desktop_limits(&self) -> Limits {
        Limits::desktop(&self.workspace.spec.budget, &self.settings.pod)
    }

    fn module_limits(&self, module: &AgentModule) -> Limits {
        Limits {
            memory_mb: module.spec.memory_mb,
            ..self.desktop_limits()
        }
    }

    pub(super) fn needs_runner_copied(&self) -> bool {
        !self.modules.is_empty() || self.workspace.spec.image.is_some()
    }

    /// The runner comes from the chart's own desktop image, since a workspace's choice of image must not decide what
    /// runs beside a module's credentials.
    pub(super) fn copy_runner(&self) -> Value {
        restricted(
            self.settings,
            json!({
                "name": "copy-runner",
                "image": self.settings.desktop_image,
                "command": ["cp", "/usr/local/bin/agora-runner", TOOLS],
                "resources": Limits::COPY_RUNNER.resources(self.settings.pod.requests),
                "volumeMounts": [{"name": "tools", "mountPath": TOOLS}],
            }),
        )
    }

    pub(super) fn module(&self, (module, secret): &PodModule) -> Value {
        let name = module.name_any();
        let spec = &module.spec;
        let runner = format!("{TOOLS}/agora-runner");
        self.service(MODULE_SECCOMP_PROFILE, json!({
            "name": format!("{MODULE_PREFIX}{name}"),
            "image": spec.image,
            "command": [runner, "--socket", "/run/agora/runner.sock", "--home", HOME, "--profile", MODULE_HOME],
            "env": module_variables::env(spec, *secret, MODULE_HOME),
            "envFrom": module_variables::env_from(spec, *secret),
            "resources": self.module_limits(module).resources(self.settings.pod.requests),
            "volumeMounts": [
                data("home", HOME),
                data(&format!("modules/{name}"), MODULE_HOME),
                {"name": format!("socket-{name}"), "mountPath": "/run/agora", "readOnly": true},
                {"name": format!("tmp-{name}"), "mountPath": "/tmp"},
                {"name": format!("shm-{name}"), "mountPath": "/dev/shm"},
                {"name": "tools", "mountPath": TOOLS, "readOnly": true},
            ],
        }))
    }

    /// A container that runs for as long as the pod. None is of use without the pod-agent, which answers the probes of all.
    fn service(&self, profile: &str, container: Value) -> Value {
        let mut container = restricted(self.settings, container);
        container["readinessProbe"] = probe("/readyz", 10);
        container["livenessProbe"] = probe("/livez", 30);
        // The nodes have the chart's profiles only while the browser's sandbox is on.
        if self.settings.browser_sandbox {
            container["securityContext"]["seccompProfile"] =
                json!({"type": "Localhost", "localhostProfile": profile});
        }
        container
    }

    pub(super) fn volumes(&self) -> Vec<Value> {
        let claim =
            |name, claim| json!({"name": name, "persistentVolumeClaim": {"claimName": claim}});
        let folder = |name: &str, size_mb| json!({"name": name, "emptyDir": {"sizeLimit": mebibytes(size_mb)}});
        let socket = |name: &str| folder(name, 1);
        let scratch = |name: &str, limits: Limits| folder(name, limits.scratch_mb);
        // What is in /dev/shm counts as the container's memory, and outlives the program that wrote it.
        let memory = |name: &str, limits: Limits| json!({"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": mebibytes(limits.memory_mb / 2)}});
        let key = json!({"secretName": key_secret_name(self.workspace, self.key), "items": [{"key": KEY_FILE, "path": KEY_FILE}]});
        let mut volumes = vec![
            claim("data", workspace_object(&self.workspace.name_any())),
            json!({"name": "key", "secret": key}),
            socket("socket"),
            scratch("agent-tmp", Limits::agent(&self.workspace.spec.budget)),
            scratch("tmp", self.desktop_limits()),
            memory("shm", self.desktop_limits()),
        ];
        if self.needs_runner_copied() {
            volumes.push(scratch("tools", Limits::COPY_RUNNER));
        }
        // Containers share the pod's /dev/shm unless each mounts its own.
        for (module, _) in &self.modules {
            let name = module.name_any();
            let limits = self.module_limits(module);
            volumes.extend([
                socket(&format!("socket-{name}")),
                scratch(&format!("tmp-{name}"), limits),
                memory(&format!("shm-{name}"), limits),
            ]);
        }
        volumes
    }
}

/// Adds what every container of Agora's has.
pub(super) fn restricted(settings: &Settings, mut container: Value) -> Value {
    container["imagePullPolicy"] = json!(settings.pull_policy);
    container["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
    container["securityContext"] = json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
    container
}

pub(super) fn probe(path: &str, period: u32) -> Value {
    json!({
        "httpGet": {"path": path, "port": METRICS_PORT},
        "initialDelaySeconds": 3,
        "periodSeconds": period,
        "timeoutSeconds": 10,
        "failureThreshold": 6,
    })
}

/// A folder of the workspace's volume.
fn data(folder: &str, path: &str) -> Value {
    json!({"name": "data", "subPath": folder, "mountPath": path})
}

fn variables<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Value> {
    pairs
        .into_iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect()
}
