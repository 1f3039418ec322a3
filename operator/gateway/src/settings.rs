//! What the chart tells the gateway.

use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, Parser};
use url::Url;

use crate::front_door::LongestReply;

/// Authenticates calls, wakes workspaces and passes calls to their pods. The Helm chart configures it.
#[derive(Parser)]
#[command(name = "agora-gateway", version)]
pub struct Settings {
    #[arg(long, env = "AGORA_LISTEN", default_value = "[::]:8080")]
    pub listen: SocketAddr,
    /// Where probes and metrics are served.
    #[arg(long, env = "AGORA_METRICS_LISTEN", default_value = "[::]:9090")]
    pub metrics_listen: SocketAddr,
    /// How long to keep taking requests after SIGTERM, while proxies learn that this replica is going.
    #[arg(long, env = "AGORA_LINGER_SECONDS", default_value_t = 5)]
    pub linger_seconds: u64,
    /// The Helm release, which names the ConfigMap that stores the autonomy switch.
    #[arg(long, env = "AGORA_RELEASE", default_value = "agora")]
    pub release: String,
    /// The release's namespace.
    #[arg(long, env = "AGORA_NAMESPACE", default_value = "agora-system")]
    pub namespace: String,
    /// The Secret with the root key and the admin token.
    #[arg(long, env = "AGORA_KEYS_SECRET", default_value = "agora-keys")]
    pub keys_secret: String,
    /// The namespaces to serve. Default: all.
    #[arg(long, env = "AGORA_WATCH_NAMESPACES", value_delimiter = ',')]
    pub watch_namespaces: Vec<String>,
    /// The namespace of an id that names none.
    #[arg(long, env = "AGORA_DEFAULT_NAMESPACE", default_value = "default")]
    pub default_namespace: String,
    /// Whether the controller treats every workspace as `sandbox: true`.
    #[arg(long, env = "AGORA_FORCE_SANDBOX", default_value_t = false, action = clap::ArgAction::Set)]
    pub force_sandbox: bool,
    /// Where people reach the gateway.
    #[arg(long, env = "AGORA_PUBLIC_URL")]
    pub public_url: Option<Url>,
    /// How long the proxies in front of the gateway let a reply take.
    #[arg(long, env = "AGORA_LONGEST_REPLY", default_value = "10m", value_parser = LongestReply::parse)]
    pub longest_reply: LongestReply,
    /// Audiences that a Kubernetes token may have. Default: the API server's own.
    #[arg(long, env = "AGORA_TOKEN_AUDIENCES", value_delimiter = ',')]
    pub token_audiences: Vec<String>,
    /// Switches that `spec.browserArgs` may name, beyond those that Agora allows.
    #[arg(
        long,
        env = "AGORA_ALLOWED_BROWSER_ARGS",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub allowed_browser_args: Vec<String>,
    /// stun:// and turn:// URLs for WebRTC, separated by commas.
    #[arg(
        long,
        env = "AGORA_ICE_SERVERS",
        hide_env_values = true,
        default_value = "",
        hide_default_value = true
    )]
    pub ice_servers: String,
    /// What short-lived passwords are made with, for each TURN server whose URL has none.
    #[arg(long, env = "AGORA_TURN_SECRET", hide_env_values = true)]
    pub turn_secret: Option<String>,
    /// How long a sign-in lasts.
    #[arg(long, env = "AGORA_SESSION_LIFE", default_value = "8h", value_parser = humantime::parse_duration)]
    pub session_life: Duration,
    /// Whether a workspace may have `network.direct`.
    #[arg(long, env = "AGORA_ALLOW_DIRECT", default_value_t = false, action = clap::ArgAction::Set)]
    pub allow_direct: bool,
    #[command(flatten)]
    pub outbound: agora_common::Outbound,
    #[command(flatten)]
    pub traces: agora_common::Traces,
    #[command(flatten)]
    pub oidc: OidcSettings,
}

#[derive(Args, Clone)]
pub struct OidcSettings {
    /// The OpenID Connect provider that people sign in with.
    #[arg(long = "oidc-issuer", env = "AGORA_OIDC_ISSUER", requires_all = ["client_id", "public_url"])]
    pub issuer: Option<String>,
    #[arg(long = "oidc-client-id", env = "AGORA_OIDC_CLIENT_ID")]
    pub client_id: Option<String>,
    /// Leave it out for a public client.
    #[arg(
        long = "oidc-client-secret",
        env = "AGORA_OIDC_CLIENT_SECRET",
        hide_env_values = true
    )]
    pub client_secret: Option<String>,
    /// PEM certificates to trust for the provider, in place of the system's.
    #[arg(long = "oidc-ca", env = "AGORA_OIDC_CA", hide_env_values = true)]
    pub ca: Option<String>,
    #[arg(
        long = "oidc-scopes",
        env = "AGORA_OIDC_SCOPES",
        value_delimiter = ' ',
        default_value = "email profile"
    )]
    pub scopes: Vec<String>,
    #[arg(
        long = "oidc-username-claim",
        env = "AGORA_OIDC_USERNAME_CLAIM",
        default_value = "email"
    )]
    pub username_claim: String,
    #[arg(
        long = "oidc-groups-claim",
        env = "AGORA_OIDC_GROUPS_CLAIM",
        default_value = "groups"
    )]
    pub groups_claim: String,
    /// Put before user and group names when RBAC is asked about them.
    #[arg(long = "oidc-prefix", env = "AGORA_OIDC_PREFIX", default_value = "")]
    pub prefix: String,
}

impl Settings {
    pub fn serves(&self, namespace: &str) -> bool {
        self.watch_namespaces.is_empty()
            || self
                .watch_namespaces
                .iter()
                .any(|served| served == namespace)
    }

    /// The public URL's scheme, host and port.
    pub fn public_origin(&self) -> Option<String> {
        self.public_url
            .as_ref()
            .map(|url| url.origin().ascii_serialization())
    }
}
