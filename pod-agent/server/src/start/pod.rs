//! Starting in a pod, where the controller has put everything in its place.

use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agora_api::link::{self, KEY_PATH, LOCAL_PORT, METRICS_PORT, STATE_PATH, TLS_PORT};
use agora_api::listen::{self, bind_everywhere};
use agora_api::token::WorkspaceKey;
use agora_profile::Member;
use agora_runner::{Namespace, Roots, Runner};
use anyhow::Context;
use tokio::net::TcpListener;

use super::Denial;
use crate::workspace::{Isolation, Mode, Place, Setup, Workspace};
use crate::{http, metrics};

const RUNNER_SOCKET: &str = "/run/agora/desktop.sock";
/// It is on a volume that lasts as long as the pod, and so tells a restarted container from the first.
const STARTED: &str = "/tmp/started";

#[derive(clap::Args)]
pub struct Options {
    /// The workspace's id, as namespace.name.
    #[arg(long, env = "AGORA_WORKSPACE")]
    workspace: String,
    /// Settings, as JSON, to start the desktop with before the controller connects. Empty waits for it.
    #[arg(long, env = "AGORA_HEAD_START", default_value = "")]
    head_start: String,
    /// The named profile that it shares its logins through.
    #[arg(long, env = "AGORA_PROFILE")]
    profile: Option<String>,
    /// Let programs use the pod's own network.
    #[arg(long, env = "AGORA_NETWORK_DIRECT")]
    direct: bool,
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
    shared: super::Shared,
}

pub async fn start(options: Options) -> anyhow::Result<Workspace> {
    let isolation = Arc::new(isolate(&options)?);
    let key = WorkspaceKey::read(Path::new(KEY_PATH))?;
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
    let join = |name: &String| Member::open(name, Path::new(STATE_PATH));
    let workspace = Workspace::open(Setup {
        id: options.workspace.as_str().into(),
        key,
        mode: Mode::Pod,
        state: PathBuf::from(STATE_PATH),
        local_url: format!("http://{}", local.local_addr()?),
        runner: Runner::listen(Path::new(RUNNER_SOCKET), roots)
            .with_context(|| format!("could not listen at {RUNNER_SOCKET}"))?
            .with_browser(),
        isolation: isolation.clone(),
        browser_sandbox: options.shared.browser_sandbox,
        member: options.profile.as_ref().map(join).transpose()?,
    })?;
    let router = http::router(workspace.clone());
    if isolation.namespace().is_some() {
        let inside = workspace
            .network
            .proxy()
            .listen_for_programs(LOCAL_PORT)
            .context("could not listen on the programs' loopback")?;
        tokio::spawn(listen::serve(
            inside,
            router.clone(),
            listen::Options::default(),
        ));
    }
    // A restarted container is given what its pod was made with, which must not undo later settings and rules.
    let is_first_start = File::create_new(STARTED).is_ok();
    if is_first_start && !options.head_start.is_empty() {
        workspace.declaration.take_head_start(
            serde_json::from_str(&options.head_start).context("AGORA_HEAD_START is not valid")?,
        );
    }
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

fn isolate(options: &Options) -> anyhow::Result<Isolation> {
    let api_server = options
        .api_server_host
        .as_ref()
        .and_then(|host| host.parse().ok());
    let place = Place {
        own_addresses: own_addresses().context("could not list the pod's addresses")?,
        api_server: api_server.map(|address| SocketAddr::new(address, options.api_server_port)),
    };
    let mut maker = std::process::Command::new(std::env::current_exe()?);
    maker.arg(crate::AS_NAMESPACE_MAKER);
    let made = Namespace::make(maker);
    // Chromium's sandbox needs the same, so a workspace without a browser is never taken for a working one.
    if options.shared.browser_sandbox
        && let Some(denial) = made.as_ref().err().and_then(Denial::of)
    {
        return Err(denial.into());
    }
    Ok(match made {
        _ if options.direct => Isolation::Direct(place),
        Ok(namespace) => Isolation::Confined(namespace, place),
        Err(error) => {
            tracing::warn!(%error, "could not make a user namespace, so programs will have the pod's network");
            Isolation::Unconfined(error, place)
        }
    })
}

/// The pod's addresses, apart from loopback.
fn own_addresses() -> nix::Result<Vec<IpAddr>> {
    let mut addresses = Vec::new();
    for address in nix::ifaddrs::getifaddrs()?.filter_map(|interface| interface.address) {
        addresses.extend(address.as_sockaddr_in().map(|v4| IpAddr::from(v4.ip())));
        addresses.extend(address.as_sockaddr_in6().map(|v6| IpAddr::from(v6.ip())));
    }
    addresses.retain(|address| !address.is_loopback());
    Ok(addresses)
}
