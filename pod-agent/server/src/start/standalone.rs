//! Starting without Kubernetes: the command line declares the workspace, and the runner is a child.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agora_api::link::{Declared, DeclaredProfile, Settings};
use agora_api::token::{self, TokenHash, WorkspaceKey};
use agora_api::{Budget, Config, Delay, Layout, Recording};
use agora_profile::Member;
use agora_runner::{Roots, Runner, User};
use anyhow::{Context, ensure};
use jiff::Timestamp;
use tokio::net::TcpListener;

use super::credentials::CredentialsFile;
use super::network_options::NetworkOptions;
use crate::agents::read_modules_file;
use crate::http;
use crate::workspace::{Isolation, Mode, Setup, Workspace};

#[derive(clap::Args)]
pub struct Options {
    /// Any address but loopback needs AGORA_ALLOW_PUBLIC=1.
    #[arg(long, default_value = "127.0.0.1:7788")]
    listen: SocketAddr,
    /// Holds admin.token, the state, the home folder and the browser profile.
    #[arg(long, value_name = "DIR")]
    state_dir: PathBuf,
    /// Agent modules, and optionally a repository and the unattended loop, as YAML or JSON.
    #[arg(long, value_name = "FILE")]
    modules: Option<PathBuf>,
    /// Logins that cursors may use but not read, as YAML or JSON. It is read again when it changes.
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// A switch that --browser-arg may name, beyond those that Agora allows. May be repeated.
    #[arg(
        long = "allow-browser-arg",
        value_name = "NAME",
        allow_hyphen_values = true
    )]
    allowed_browser_args: Vec<String>,
    /// stun:// and turn:// URLs for WebRTC, separated by commas.
    #[arg(
        long,
        env = "AGORA_ICE_SERVERS",
        hide_env_values = true,
        default_value = "",
        hide_default_value = true
    )]
    ice_servers: String,
    /// What short-lived passwords are made with, for each TURN server whose URL has none.
    #[arg(long, env = "AGORA_TURN_SECRET", hide_env_values = true)]
    turn_secret: Option<String>,
    /// Share logins through the keeper at this address, which agora-keeper runs.
    #[arg(long, value_name = "ADDRESS", requires = "profile_key")]
    keeper: Option<SocketAddr>,
    /// The file with that keeper's key.
    #[arg(long, value_name = "FILE", requires = "keeper")]
    profile_key: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    network: NetworkOptions,
    #[command(flatten)]
    shared: super::Shared,
}

#[derive(clap::Args)]
struct ConfigOptions {
    #[arg(long, default_value_t = Config::default().width)]
    width: u32,
    #[arg(long, default_value_t = Config::default().height)]
    height: u32,
    /// tile, max or float.
    #[arg(long, default_value = "tile", value_parser = |name: &str| serde_json::from_value::<Layout>(name.into()))]
    layout: Layout,
    /// How long without use until it is idle.
    #[arg(long, default_value_t = Config::default().idle_after)]
    idle_after: Delay,
    /// How long idle until its programs are shut down, or never.
    #[arg(long, default_value_t = Config::default().suspend_after)]
    suspend_after: Delay,
    /// Stop its programs while it is idle.
    #[arg(long)]
    freeze_on_idle: bool,
    /// Live direct children of any one cursor.
    #[arg(long, default_value_t = Budget::default().max_cursors)]
    max_cursors: u32,
    #[arg(long, default_value_t = Budget::default().max_tabs)]
    max_tabs: u32,
    /// Levels of the cursor tree.
    #[arg(long, default_value_t = Budget::default().max_depth)]
    max_depth: u32,
    /// A flag for Chromium. May be repeated.
    #[arg(long = "browser-arg", value_name = "FLAG", allow_hyphen_values = true)]
    browser_args: Vec<String>,
    /// A tab to open when the browser starts. May be repeated.
    #[arg(long = "autostart-url", value_name = "URL")]
    autostart_urls: Vec<String>,
    /// Record the screen, and picture each step in a tab that is not on it.
    #[arg(long)]
    record_video: bool,
    /// The age at which actions and video are deleted, or never.
    #[arg(long, default_value_t = Recording::default().keep)]
    keep_recordings: Delay,
}

impl From<ConfigOptions> for Config {
    fn from(options: ConfigOptions) -> Self {
        let ConfigOptions {
            width,
            height,
            layout,
            idle_after,
            suspend_after,
            freeze_on_idle,
            ..
        } = options;
        let ConfigOptions {
            max_cursors,
            max_tabs,
            max_depth,
            browser_args,
            autostart_urls,
            ..
        } = options;
        let budget = Budget {
            max_cursors,
            max_tabs,
            max_depth,
            ..Budget::default()
        };
        Self {
            width,
            height,
            layout,
            idle_after,
            suspend_after,
            freeze_on_idle,
            budget,
            browser_args,
            autostart_urls,
            recording: Recording {
                video: options.record_video,
                keep: options.keep_recordings,
            },
            ..Self::default()
        }
    }
}

pub async fn start(options: Options) -> anyhow::Result<Workspace> {
    let Options {
        listen,
        state_dir,
        modules,
        credentials,
        allowed_browser_args,
        ice_servers,
        turn_secret,
        keeper,
        profile_key,
        config,
        network,
        shared,
    } = options;
    let ice = agora_api::ice::IceConfig::new(&ice_servers, turn_secret.as_deref())?;
    let config = Config::from(config);
    config.check(agora_api::AllowedArgs::Listed(&allowed_browser_args))?;
    let network = network.declared()?;
    let agents = modules
        .as_deref()
        .map(read_modules_file)
        .transpose()?
        .unwrap_or_default();
    let (credentials_file, credentials) = credentials
        .map(|path| CredentialsFile::open(path, &state_dir))
        .transpose()?
        .unzip();
    let allowed = listen.ip().is_loopback()
        || std::env::var_os("AGORA_ALLOW_PUBLIC").is_some_and(|allow| allow == "1");
    ensure!(
        allowed,
        "{listen} is not a loopback address; use a tunnel, or set AGORA_ALLOW_PUBLIC=1 to send tokens in the clear"
    );
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("could not listen on {listen}"))?;
    let (url, user) = (
        format!("http://{}", listener.local_addr()?),
        User::unprivileged(),
    );

    let key = profile_key.as_deref().map(WorkspaceKey::read).transpose()?;
    let profile = key.map(|key| DeclaredProfile {
        keeper,
        key: key.encode(),
        problem: None,
    });
    // As in a pod, the workspace's own logins stay apart from the shared ones.
    let browser_folder = if profile.is_some() {
        "profile-copy"
    } else {
        "profile"
    };
    let folder = prepare(&state_dir, browser_folder, user)
        .with_context(|| format!("could not prepare {}", state_dir.display()))?;
    let (token_file, key_file) = (folder.join("admin.token"), folder.join("state/root.key"));
    let mut runner = tokio::process::Command::new(std::env::current_exe()?);
    runner.arg(crate::AS_RUNNER);
    let join = |keeper: SocketAddr| Member::open(&format!("at {keeper}"), &folder.join("state"));
    let workspace = Workspace::open(Setup {
        id: "default".into(),
        key: WorkspaceKey::derive(secret(&key_file)?.as_bytes(), "default"),
        mode: Mode::Standalone {
            admin_token: TokenHash::of(&secret(&token_file)?),
            ice,
        },
        state: folder.join("state"),
        local_url: url.clone(),
        runner: Runner::child(
            runner,
            Roots {
                home: folder.join("home"),
                profile: folder.join(browser_folder),
            },
            user,
        )?,
        isolation: Arc::new(Isolation::Standalone(listener.local_addr()?)),
        browser_sandbox: shared.browser_sandbox,
        member: keeper.map(join).transpose()?,
    })?;
    let created_at = Timestamp::try_from(fs::metadata(key_file)?.modified()?)?;
    workspace
        .declaration
        .declare(Declared {
            settings: Settings(config),
            created_at,
            agents,
            network,
            credentials: credentials.unwrap_or_default(),
            profile,
            ..Declared::default()
        })
        .await?;
    if let Some(file) = credentials_file {
        file.follow(workspace.keyring.clone());
    }
    tokio::spawn(agora_api::listen::serve(
        listener,
        http::router(workspace.clone()),
        Default::default(),
    ));

    match user {
        Some(User { uid, .. }) => {
            tracing::warn!("standalone mode runs programs as user {uid}, and isolates nothing else")
        }
        None => tracing::warn!(
            "standalone mode isolates nothing: its programs can do all that you can, and read its tokens"
        ),
    }
    println!(
        "listening on {url}\nthe admin token is in {}",
        token_file.display()
    );
    Ok(workspace)
}

/// Creates the folders, and lets `user` pass through to its own but not into the state.
fn prepare(folder: &Path, browser_folder: &str, user: Option<User>) -> io::Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o711)
        .create(folder)?;
    for private in ["state", "home", browser_folder] {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.join(private))?;
    }
    if user.is_some() {
        fs::set_permissions(
            folder,
            Permissions::from_mode(fs::metadata(folder)?.permissions().mode() | 0o001),
        )?;
    }
    folder.canonicalize()
}

/// The secret in `path`, which is made on first use.
fn secret(path: &Path) -> anyhow::Result<String> {
    let read = || {
        let mut file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
        if file.metadata()?.len() == 0 {
            writeln!(file, "{}", token::random_secret())?;
            file.sync_all()?;
        }
        fs::read_to_string(path)
    };
    let secret = read().with_context(|| format!("could not read or create {}", path.display()))?;
    let secret = secret.trim_start_matches('\u{feff}').trim();
    ensure!(
        secret.len() >= 16,
        "{} must hold 16 characters or more; delete it to get a new one",
        path.display()
    );
    Ok(secret.into())
}
