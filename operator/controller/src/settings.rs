//! What the chart tells the controller.

use std::net::SocketAddr;

use agora_api::AllowedArgs;
use agora_common::{Outbound, Traces};
use agora_network::{Entry, IpNet};
use clap::{ArgAction, Parser};
use k8s_openapi::api::{core::v1::Toleration, networking::v1::NetworkPolicySpec};

use crate::{modules::Shipped, pod_settings::PodSettings};

/// Turns Workspaces and Cursors into pods. The Helm chart configures it.
#[derive(Clone, Debug, Parser)]
#[command(name = "agora-operator", version)]
pub struct Settings {
    /// The Helm release, which names the lease and selects the pods that may reach a workspace.
    #[arg(long, env = "AGORA_RELEASE", default_value = "agora")]
    pub release: String,
    /// The release's namespace.
    #[arg(long, env = "AGORA_NAMESPACE", default_value = "agora-system")]
    pub namespace: String,
    /// This replica's name in the leader election.
    #[arg(long, env = "AGORA_POD_NAME")]
    pub pod_name: String,
    /// The Secret with the root key and the admin token. It is made if it is missing.
    #[arg(long, env = "AGORA_KEYS_SECRET", default_value = "agora-keys")]
    pub keys_secret: String,
    /// The namespaces to serve. Default: all.
    #[arg(long, env = "AGORA_WATCH_NAMESPACES", value_delimiter = ',')]
    pub watch_namespaces: Vec<String>,
    /// Where pods in the cluster reach the gateway.
    #[arg(
        long,
        env = "AGORA_GATEWAY_URL",
        default_value = "http://agora.agora-system.svc"
    )]
    pub gateway_url: String,
    /// Where people reach the gateway.
    #[arg(long, env = "AGORA_PUBLIC_URL")]
    pub public_url: Option<String>,
    /// Where probes and metrics are served.
    #[arg(long, env = "AGORA_METRICS_PORT", default_value_t = 9090)]
    pub metrics_port: u16,

    #[arg(long, env = "AGORA_POD_AGENT_IMAGE", default_value = "agora-pod-agent")]
    pub pod_agent_image: String,
    #[arg(long, env = "AGORA_DESKTOP_IMAGE", default_value = "agora-desktop")]
    pub desktop_image: String,
    #[arg(long, env = "AGORA_PULL_POLICY", default_value = "IfNotPresent")]
    pub pull_policy: String,
    #[arg(long, env = "AGORA_PULL_SECRETS", value_delimiter = ',')]
    pub pull_secrets: Vec<String>,
    /// Whether Chromium runs with its own sandbox.
    #[arg(long, env = "AGORA_BROWSER_SANDBOX", default_value_t = true, action = ArgAction::Set)]
    pub browser_sandbox: bool,

    /// What every workspace's pod gets, as JSON.
    #[arg(long, env = "AGORA_POD", default_value = "{}", value_parser = |json: &str| serde_json::from_str::<PodSettings>(json))]
    pub pod: PodSettings,
    /// The storage class of a workspace that names none. Default: the cluster's.
    #[arg(long, env = "AGORA_STORAGE_CLASS")]
    default_storage_class: Option<String>,

    /// The specs of the AgentModules to install, by name, as JSON.
    #[arg(long, env = "AGORA_MODULES", default_value = "{}", value_parser = |json: &str| serde_json::from_str::<Shipped>(json))]
    pub modules: Shipped,

    /// What `spec.image` may name. A trailing * matches any ending.
    #[arg(long, env = "AGORA_ALLOWED_IMAGES", value_delimiter = ',')]
    pub allowed_images: Vec<String>,
    /// What `spec.runtimeClassName` may name.
    #[arg(long, env = "AGORA_ALLOWED_RUNTIME_CLASSES", value_delimiter = ',')]
    pub allowed_runtime_classes: Vec<String>,
    /// Switches that `spec.browserArgs` may name, beyond those that Agora allows.
    #[arg(
        long,
        env = "AGORA_ALLOWED_BROWSER_ARGS",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub allowed_browser_args: Vec<String>,
    /// How many workspaces agents may make in one namespace.
    #[arg(long, env = "AGORA_AGENT_QUOTA", default_value_t = 20)]
    pub agent_quota: usize,
    /// Whether every workspace gets a NetworkPolicy. A sandbox and a workspace with `direct` always do.
    #[arg(long, env = "AGORA_NETWORK_POLICY", default_value_t = true, action = ArgAction::Set)]
    pub network_policy: bool,
    /// The namespace whose pods may read workspace pods' metrics.
    #[arg(long, env = "AGORA_SCRAPER_NAMESPACE")]
    pub scraper_namespace: Option<String>,
    /// Treat every workspace as `sandbox: true`.
    #[arg(long, env = "AGORA_FORCE_SANDBOX", default_value_t = false, action = ArgAction::Set)]
    pub force_sandbox: bool,
    /// The RuntimeClass of sandboxed workspaces.
    #[arg(long, env = "AGORA_SANDBOX_RUNTIME_CLASS")]
    pub sandbox_runtime_class: Option<String>,
    /// The cluster's own address ranges, where they are not private ones. They then count as private.
    #[arg(long, env = "AGORA_SANDBOX_BLOCKED_CIDRS", value_delimiter = ',')]
    pub sandbox_blocked_cidrs: Vec<IpNet>,

    /// Hosts that every workspace may reach.
    #[arg(long, env = "AGORA_NETWORK_ALLOW", value_delimiter = ',')]
    pub network_allow: Vec<Entry>,
    /// Hosts that no workspace may reach.
    #[arg(long, env = "AGORA_NETWORK_DENY", value_delimiter = ',')]
    pub network_deny: Vec<Entry>,
    /// Whether a workspace may have `network.direct`.
    #[arg(long, env = "AGORA_ALLOW_DIRECT", default_value_t = false, action = ArgAction::Set)]
    pub allow_direct: bool,
    /// Further `ingress` and `egress` rules for every workspace's NetworkPolicy, as JSON.
    #[arg(long, env = "AGORA_EXTRA_RULES", default_value = "{}", value_parser = crate::objects::parse_extra_rules)]
    pub extra_rules: NetworkPolicySpec,
    /// The address of the API server's Service, which Kubernetes tells every container.
    #[arg(long, env = "KUBERNETES_SERVICE_HOST", hide = true)]
    api_server_host: Option<String>,
    #[arg(
        long,
        env = "KUBERNETES_SERVICE_PORT",
        hide = true,
        default_value_t = 443
    )]
    api_server_port: u16,
    #[command(flatten)]
    pub outbound: Outbound,
    #[command(flatten)]
    pub traces: Traces,

    /// Called when an agent asks for a person.
    #[arg(long, env = "AGORA_WEBHOOK_URL", requires = "webhook_key")]
    pub webhook_url: Option<reqwest::Url>,
    /// Signs the webhook's calls.
    #[arg(long, env = "AGORA_WEBHOOK_KEY", hide_env_values = true)]
    pub webhook_key: Option<String>,
}

impl Settings {
    pub fn allows_image(&self, image: &str) -> bool {
        image == self.desktop_image || is_listed(image, &self.allowed_images)
    }

    /// A toleration without a key tolerates every taint, so only a lone * allows it. Kubernetes gives every pod the
    /// two for a node that has been lost, and an author may choose for how long.
    pub fn allows_toleration(&self, toleration: &Toleration) -> bool {
        let key = toleration.key.as_deref().unwrap_or_default();
        is_for_lost_node(toleration)
            || self.pod.tolerations.contains(toleration)
            || is_listed(key, &self.pod.allowed_tolerations)
    }

    /// The class of a new volume. Without one, the cluster gives it its default.
    pub fn storage_class<'a>(&'a self, spec: &'a agora_crds::WorkspaceSpec) -> Option<&'a str> {
        let own = spec.storage.class_name.as_deref();
        own.or(self.default_storage_class.as_deref())
    }

    pub fn allowed_args(&self) -> AllowedArgs<'_> {
        AllowedArgs::Listed(&self.allowed_browser_args)
    }

    pub fn sandboxes(&self, spec: &agora_crds::WorkspaceSpec) -> bool {
        self.force_sandbox || spec.sandbox
    }

    pub fn lets_go_direct(&self, spec: &agora_crds::WorkspaceSpec) -> bool {
        self.allow_direct && spec.network.direct
    }

    pub fn api_server_service(&self) -> Option<SocketAddr> {
        let address = self.api_server_host.as_ref()?.parse().ok()?;
        Some(SocketAddr::new(address, self.api_server_port))
    }
}

pub fn is_for_lost_node(toleration: &Toleration) -> bool {
    let taints = [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ];
    toleration.effect.as_deref() == Some("NoExecute")
        && taints.contains(&toleration.key.as_deref().unwrap_or_default())
}

/// A trailing * in a pattern matches any ending.
fn is_listed(name: &str, patterns: &[String]) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == pattern,
        })
}
