//! The command line. Its comments are the help text.

use agora_api::{CursorId, Permission, WorkspaceId};
use clap::{Args, Parser, Subcommand};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::fetch::Wanted;
use crate::files::Location;

/// Persistent Linux desktops for AI agents.
///
/// Reaches Agora at AGORA_URL with AGORA_TOKEN. Without a URL, it uses the kubeconfig.
#[derive(Parser)]
#[command(name = "agora", version)]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The gateway's address
    #[arg(long, global = true, env = "AGORA_URL")]
    pub url: Option<Url>,
    /// The namespace of bare names, and the only one to list
    #[arg(short, long, global = true, env = "AGORA_NAMESPACE")]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// Where the chart is installed
    #[arg(
        long,
        global = true,
        env = "AGORA_SYSTEM_NAMESPACE",
        default_value = "agora-system"
    )]
    pub system_namespace: String,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Remote(Remote),
    /// Check a cluster before or after the install, and say how to mend what fails
    ///
    /// It runs pods or a workspace in --namespace for about a minute, and then removes them.
    Doctor(Doctor),
    /// Print AGORA_TOKEN, or else the cluster's admin token
    Token {
        /// Print the token of this declared Cursor instead
        #[arg(long)]
        cursor: Option<CursorId>,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// The commands that talk to the gateway.
#[derive(Subcommand)]
pub enum Remote {
    /// List workspaces, waking none
    Workspaces,
    /// List cursors, waking nothing
    Cursors { workspace: Option<WorkspaceId> },
    /// List a workspace's credentials, without their values, waking nothing
    Credentials { workspace: WorkspaceId },
    /// List pools, with how many members wait and how many are claimed
    Pools,
    /// Make a cursor in a fresh member of a pool, and print its token
    Claim(Claim),
    /// List named profiles, with their members
    Profiles,
    /// List the sites that a named profile holds data for
    Sites { profile: String },
    /// Erase a named profile with all its logins, once no workspace or pool uses it
    Erase {
        profile: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Show a workspace's screen in the browser
    Open(Open),
    /// List the live links to a workspace's screen, waking nothing
    Links { workspace: WorkspaceId },
    /// End a link, and close the views that use it
    Revoke {
        /// Its id, as `agora links` prints it
        link: String,
    },
    #[command(flatten)]
    Lifecycle(Lifecycle),
    /// Print a workspace's events
    Events(Events),
    /// Print what a workspace's agents did, without starting its desktop
    Actions(Actions),
    /// Print a launched agent's log
    Logs {
        cursor: CursorId,
        /// Keep printing until the agent ends
        #[arg(short, long)]
        follow: bool,
    },
    /// List a folder in a workspace's home
    Ls {
        #[arg(value_name = "WORKSPACE[:FOLDER]")]
        folder: String,
    },
    /// Copy a file to or from WORKSPACE:PATH; `-` is standard input or output
    Cp { from: Location, to: Location },
    /// Fetch a branch of a workspace's checkout into the git clone that you are in
    ///
    /// It only creates a local branch or moves one forward, and never touches your working tree.
    Fetch(Fetch),
    /// Send one request to the HTTP API
    Api {
        #[arg(value_parser = method)]
        method: Method,
        /// Such as /v1/workspaces
        path: String,
        #[arg(value_name = "JSON", value_parser = json)]
        body: Option<Value>,
    },
    /// Serve Agora's MCP tools on standard input and output
    Mcp {
        /// Needed unless AGORA_TOKEN is a cursor's
        workspace: Option<WorkspaceId>,
    },
}

#[derive(Subcommand)]
pub enum Lifecycle {
    /// Create a workspace
    Create {
        name: WorkspaceId,
        /// Start it now instead of on the first call
        #[arg(long)]
        start: bool,
        /// Settings, such as '{"width": 1920, "height": 1080}'
        #[arg(long, value_name = "JSON", value_parser = json, default_value = "{}")]
        config: Value,
        /// Take the logins and files that a deleted workspace of this name left
        #[arg(long)]
        reuse_data: bool,
    },
    /// Start a workspace
    Start { workspace: WorkspaceId },
    /// Save a workspace and remove its pod
    Suspend { workspace: WorkspaceId },
    /// Start a suspended workspace
    Resume { workspace: WorkspaceId },
    /// Stop a workspace's programs, keeping their memory
    Freeze { workspace: WorkspaceId },
    /// Let a frozen workspace's programs run again
    Thaw { workspace: WorkspaceId },
    /// Record a workspace's tabs, apps and layout
    Checkpoint {
        workspace: WorkspaceId,
        /// A note to recognise it by
        #[arg(long)]
        label: Option<String>,
        /// Copy the browser profile too; a restore never rolls back a named profile's logins
        #[arg(long)]
        snapshot: bool,
    },
    /// List a workspace's checkpoints
    Checkpoints { workspace: WorkspaceId },
    /// Go back to a checkpoint, by default the newest
    Restore {
        workspace: WorkspaceId,
        checkpoint: Option<String>,
    },
    /// Copy a workspace, logins and home included
    Fork {
        workspace: WorkspaceId,
        name: String,
    },
    /// Delete a workspace
    Delete {
        workspace: WorkspaceId,
        /// Delete its volume too
        #[arg(long)]
        purge: bool,
        /// Keep its volume, even if its manifest says to delete that
        #[arg(long, conflicts_with = "purge")]
        keep: bool,
    },
}

#[derive(Args)]
pub struct Doctor {
    /// Before the install: an image with sh, for the pods that try a volume and the nodes
    #[arg(long)]
    pub image: Option<String>,
    /// The Secret to pull that image with
    #[arg(long, value_name = "NAME", requires = "image")]
    pub pull_secret: Option<String>,
    /// Try this class instead of the chart's or the cluster's default
    #[arg(long, value_name = "NAME")]
    pub storage_class: Option<String>,
    /// After the install: a page that workspaces should be able to open
    #[arg(long, value_name = "URL", value_parser = web_address)]
    pub open: Option<Url>,
    /// How long a pod may take to start or stop
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub wait: u64,
}

#[derive(Args)]
pub struct Claim {
    pub pool: String,
    /// What the cursor is to do
    #[arg(long, value_name = "TEXT", default_value = "")]
    pub goal: String,
    /// The cursor's name
    #[arg(long)]
    pub name: Option<String>,
    /// What it may use, as in 'browser,message'; by default all but 'workspace' and 'cdp'
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = permission)]
    pub permissions: Option<Vec<Permission>>,
    /// The credentials that it may sign in with, as in 'shop,mail'; by default none
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub credentials: Vec<String>,
}

#[derive(Args)]
pub struct Open {
    pub workspace: WorkspaceId,
    /// Let the link use the mouse and keyboard
    #[arg(long)]
    pub control: bool,
    /// How long the link works; 86400 at most
    #[arg(long, value_name = "SECONDS")]
    pub ttl: Option<u64>,
    /// Only print the link
    #[arg(long)]
    pub no_browser: bool,
}

#[derive(Args)]
pub struct Events {
    pub workspace: WorkspaceId,
    /// Keep printing, without waking the workspace
    #[arg(short, long)]
    pub follow: bool,
    /// Only these types, as in 'human.requested,cursor.*'
    #[arg(long)]
    pub types: Option<String>,
    /// Start after this event id instead of at the oldest
    #[arg(long)]
    pub since: Option<u64>,
    /// Start this many events before the newest
    #[arg(long, conflicts_with = "since")]
    pub last: Option<u64>,
}

#[derive(Args)]
pub struct Actions {
    pub workspace: WorkspaceId,
    /// Keep printing, without keeping the workspace awake
    #[arg(short, long)]
    pub follow: bool,
    /// Only this cursor's, by its id or its name
    #[arg(long)]
    pub cursor: Option<String>,
    /// Start after this action id instead of at the oldest
    #[arg(long, value_name = "ID")]
    pub since: Option<u64>,
    /// Start this many actions before the newest; 1000 at most
    #[arg(long, value_name = "N", conflicts_with = "since")]
    pub last: Option<usize>,
}

#[derive(Args)]
pub struct Fetch {
    pub workspace: WorkspaceId,
    /// A branch, or an issue's number for that latest branch
    #[arg(value_name = "ISSUE-OR-BRANCH")]
    pub wanted: Wanted,
    /// The local branch to fetch into; by default one of the same name
    #[arg(long = "as", value_name = "NAME")]
    pub local_branch: Option<String>,
}

fn method(text: &str) -> Result<Method, String> {
    let known = [Method::GET, Method::POST, Method::PUT, Method::DELETE];
    known
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(text))
        .ok_or("use GET, POST, PUT or DELETE".into())
}

fn web_address(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("give a URL that starts with http:// or https://")
}

fn permission(text: &str) -> serde_json::Result<Permission> {
    serde_json::from_value(text.into())
}

fn json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
}
