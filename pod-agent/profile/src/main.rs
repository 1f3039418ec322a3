//! `agora-keeper`. It is a program of its own, since the pod-agent's code would be most of an idle keeper's memory.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agora_api::link::{self, KEY_PATH, METRICS_PORT, STATE_PATH, TLS_PORT};
use agora_api::listen::{self, bind_everywhere};
use agora_api::token::{WorkspaceKey, random_secret};
use agora_profile::keeper::{self, Keeper};
use anyhow::Context;
use axum::Router;
use axum::routing::get;
use clap::Parser;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

/// Keeps a named profile: the logins that several Agora workspaces share.
#[derive(Parser)]
#[command(name = "agora-keeper", version)]
struct Options {
    /// Holds the logins, and profile.key for the members. Without it, all is where the controller puts it in a pod.
    #[arg(long, value_name = "DIR", requires = "listen")]
    state_dir: Option<PathBuf>,
    /// Where members reach it, over TLS.
    #[arg(long, value_name = "ADDRESS", requires = "state_dir")]
    listen: Option<SocketAddr>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let logs = tracing_subscriber::fmt().with_writer(std::io::stderr);
    let mut terminate = signal(SignalKind::terminate())?;
    let keeping = async {
        match options.state_dir.zip(options.listen) {
            Some((folder, address)) => {
                logs.with_ansi(false).init();
                run_standalone(&folder, address).await
            }
            None => {
                logs.json().flatten_event(true).init();
                run_in_pod().await
            }
        }
    };
    tokio::select! {
        outcome = keeping => outcome,
        // It has nothing to finish, since it stores each change before it answers.
        _ = terminate.recv() => std::process::exit(0),
    }
}

async fn run_in_pod() -> anyhow::Result<()> {
    let key = WorkspaceKey::read(Path::new(KEY_PATH))?;
    // Taking in a folder of version 0.1 may take a while, and must not be cut short by a probe.
    let probes = Router::new()
        .route("/livez", get(()))
        .route("/readyz", get(()));
    tokio::spawn(listen::serve(
        bind_everywhere(METRICS_PORT).await?,
        probes,
        listen::Options::default(),
    ));
    let keeper = Keeper::open(Path::new(STATE_PATH)).await?;
    serve(bind_everywhere(TLS_PORT).await?, keeper, key).await;
    Ok(())
}

async fn run_standalone(folder: &Path, address: SocketAddr) -> anyhow::Result<()> {
    let key_file = folder.join("profile.key");
    make_key(folder, &key_file)
        .with_context(|| format!("could not prepare {}", folder.display()))?;
    let key = WorkspaceKey::read(&key_file)?;
    let keeper = Keeper::open(folder).await?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("could not listen on {address}"))?;
    println!(
        "listening on {}\nthe profile's key is in {}",
        listener.local_addr()?,
        key_file.display()
    );
    serve(listener, keeper, key).await;
    Ok(())
}

/// Does nothing if there is a key.
fn make_key(folder: &Path, path: &Path) -> std::io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    if file.metadata()?.len() == 0 {
        let key = WorkspaceKey::derive(random_secret().as_bytes(), "profile");
        writeln!(file, "{}", key.encode())?;
        file.sync_all()?;
    }
    Ok(())
}

async fn serve(listener: TcpListener, keeper: Keeper, key: WorkspaceKey) {
    let options = listen::Options {
        tls: Some(Arc::new(link::server_config(&key)).into()),
        ..listen::Options::default()
    };
    listen::serve(listener, keeper::router(keeper, key), options).await;
}
