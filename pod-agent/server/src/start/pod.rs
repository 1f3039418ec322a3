//! Starting in a pod, where the controller has put everything in its place.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agora_api::link::{self, LOCAL_PORT, TLS_PORT};
use agora_api::listen;
use agora_api::token::WorkspaceKey;
use agora_runner::{Roots, Runner};
use anyhow::Context;
use tokio::net::TcpListener;

use crate::workspace::{Mode, Setup, Workspace};
use crate::{http, metrics};

const KEY: &str = "/etc/agora/workspace.key";
const STATE: &str = "/var/lib/agora";
const RUNNER_SOCKET: &str = "/run/agora/desktop.sock";
const METRICS_PORT: u16 = 9090;

#[derive(clap::Args)]
pub struct Options {
    /// The workspace's id, as namespace.name.
    #[arg(long, env = "AGORA_WORKSPACE")]
    workspace: String,
    /// Settings, as JSON, to start the desktop with before the controller connects. Empty waits for it.
    #[arg(long, env = "AGORA_HEAD_START", default_value = "")]
    head_start: String,
    #[command(flatten)]
    shared: super::Shared,
}

pub async fn start(options: Options) -> anyhow::Result<Workspace> {
    let key = WorkspaceKey::decode(
        &std::fs::read_to_string(KEY).with_context(|| format!("could not read {KEY}"))?,
    )?;
    // The ports come first: the runner starts no program until it is connected, so none can take them.
    let local = TcpListener::bind((Ipv4Addr::LOCALHOST, LOCAL_PORT))
        .await
        .context("could not listen on loopback")?;
    let (outside, scraped) = (
        bind_everywhere(TLS_PORT).await?,
        bind_everywhere(METRICS_PORT).await?,
    );
    let roots = Roots {
        home: "/home/agora".into(),
        profile: "/var/lib/agora-profile".into(),
    };
    let tls = Arc::new(link::server_config(&key)).into();
    let workspace = Workspace::open(Setup {
        id: options.workspace.as_str().into(),
        key,
        mode: Mode::Pod,
        state: PathBuf::from(STATE),
        local_url: format!("http://{}", local.local_addr()?),
        runner: Runner::listen(Path::new(RUNNER_SOCKET), roots)
            .with_context(|| format!("could not listen at {RUNNER_SOCKET}"))?,
        browser_sandbox: options.shared.browser_sandbox,
    })?;
    if !options.head_start.is_empty() {
        workspace.declaration.take_head_start(
            serde_json::from_str(&options.head_start).context("AGORA_HEAD_START is not valid")?,
        );
    }
    let router = http::router(workspace.clone());
    tokio::spawn(listen::serve(
        local,
        router.clone(),
        listen::Options::default(),
    ));
    tokio::spawn(listen::serve(
        outside,
        router,
        listen::Options {
            tls: Some(tls),
            ..listen::Options::default()
        },
    ));
    tokio::spawn(listen::serve(
        scraped,
        metrics::router(workspace.clone()),
        listen::Options::default(),
    ));
    Ok(workspace)
}

/// On both IP versions, or on IPv4 alone where the kernel has no IPv6.
async fn bind_everywhere(port: u16) -> anyhow::Result<TcpListener> {
    let addresses = [
        IpAddr::from(Ipv6Addr::UNSPECIFIED),
        Ipv4Addr::UNSPECIFIED.into(),
    ]
    .map(|ip| SocketAddr::new(ip, port));
    TcpListener::bind(&addresses[..])
        .await
        .with_context(|| format!("could not listen on port {port}"))
}
