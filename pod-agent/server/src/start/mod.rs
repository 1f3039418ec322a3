//! The command line, and the life of the process from start to SIGTERM.

mod credentials;
mod denial;
mod network_options;
mod pod;
mod standalone;

use std::time::Duration;

use clap::{ArgAction, Args, Parser};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

pub use self::denial::Denial;

/// Each connection through the proxy takes two, and many machines start a process with 1024.
const OPEN_FILES: u64 = 65_536;

/// Hosts one Agora workspace: its API, desktop, browser and live view.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run in a workspace's pod, as the controller does.
    Serve(pod::Options),
    /// Run one workspace, named `default`, on this machine, without Kubernetes.
    Standalone(Box<standalone::Options>),
}

#[derive(Args)]
struct Shared {
    /// Chromium's own sandbox. With false, a page that exploits Chromium can reach the whole workspace.
    #[arg(long, env = "AGORA_BROWSER_SANDBOX", default_value_t = true, action = ArgAction::Set)]
    browser_sandbox: bool,
}

pub fn run() -> anyhow::Result<()> {
    let command = Command::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,rmcp=warn".into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    match command {
        Command::Serve(_) => logs.json().flatten_event(true).init(),
        Command::Standalone(_) => logs
            .with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr()))
            .init(),
    }
    rlimit::increase_nofile_limit(OPEN_FILES)?;
    let _ = agora_api::link::crypto_provider().install_default();
    // A node may have a hundred cores, and a thread for each would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(command));
    runtime.shutdown_background();
    outcome
}

async fn serve(command: Command) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let workspace = match command {
        Command::Serve(options) => pod::start(options).await?,
        Command::Standalone(options) => standalone::start(*options).await?,
    };
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping once running calls have finished; Ctrl-C cuts them short");
    workspace.agents.launcher.expect_restart();
    // The kubelet may repeat its SIGTERM, so only a person's Ctrl-C means that time is up.
    let hurried = async {
        interrupt.recv().await;
        workspace.lifecycle.drain_within(Duration::ZERO).await
    };
    tokio::select! {
        drained = workspace.lifecycle.drain() => Ok(drained?),
        drained = hurried => Ok(drained?),
    }
}
