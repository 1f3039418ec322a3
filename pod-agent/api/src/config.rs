//! A workspace's configuration: its fields, their defaults and their rules.
//!
//! The Workspace resource takes its defaults and its bounds from here, and the link carries this very struct to the
//! pod. A new field is added here and to `WorkspaceSpec` in `crds/src/workspace.rs`, and nowhere else.
//!
//! Pods that outlive an upgrade refuse a field that they do not know when it is in the reply to `workspace_create` or
//! `workspace_list`. So a new field must be left out while it has its default, with `skip_serializing_if`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::NETWORK_ENTRIES;
use crate::{Delay, Layout, Network, Rule, Size, limits, secrets::hide_in_address};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub width: u32,
    pub height: u32,
    pub layout: Layout,
    /// Workspaces that name one profile share its logins.
    pub profile: Option<String>,
    pub idle_after: Delay,
    /// Counted from when it became idle.
    pub suspend_after: Delay,
    pub freeze_on_idle: bool,
    /// Counted from creation.
    pub ttl: Delay,
    pub budget: Budget,
    pub browser_args: Vec<String>,
    pub autostart_urls: Vec<String>,
    pub sandbox: bool,
    /// What it may reach. It is left out while it is the default.
    #[serde(skip_serializing_if = "Network::is_default")]
    pub network: Network,
    /// What it keeps of what is done in it. It is left out while it is the default.
    #[serde(skip_serializing_if = "Recording::is_default")]
    pub recording: Recording,
}

impl Default for Config {
    fn default() -> Self {
        let Size { width, height } = Size::default();
        Self {
            width,
            height,
            layout: Layout::default(),
            profile: None,
            idle_after: Delay::minutes(5),
            suspend_after: Delay::minutes(30),
            freeze_on_idle: false,
            ttl: Delay::Never,
            budget: Budget::default(),
            browser_args: Vec::new(),
            autostart_urls: Vec::new(),
            sandbox: false,
            network: Network::default(),
            recording: Recording::default(),
        }
    }
}

impl Config {
    /// What each field must be. [`Config::check`] enforces these, and the resource's schema is generated from them.
    pub const RULES: &[(&str, Rule)] = &[
        ("width", Rule::Between(Size::MIN.width, Size::MAX.width)),
        ("height", Rule::Between(Size::MIN.height, Size::MAX.height)),
        ("profile", Rule::Name),
        (
            "profile",
            Rule::UnsetIf {
                flag: "sandbox",
                message: "a sandboxed workspace has a private profile: remove profile or sandbox",
            },
        ),
        ("idle_after", Rule::AboveZero),
        ("suspend_after", Rule::AboveZero),
        ("ttl", Rule::AboveZero),
        ("budget.memory_mb", Rule::Between(256, 1_048_576)),
        ("budget.cpu_percent", Rule::Between(10, 25_600)),
        ("budget.max_cursors", Rule::Between(0, limits::CHILDREN)),
        ("budget.max_tabs", Rule::Between(1, 1000)),
        ("budget.max_depth", Rule::Between(1, limits::DEPTH)),
        ("browser_args", Rule::List(64, &Rule::BrowserArg)),
        ("autostart_urls", Rule::List(32, &Rule::Length(1, 2048))),
        ("network.allow", Rule::List(NETWORK_ENTRIES, &Rule::Hosts)),
        (
            "network.allow",
            Rule::List(NETWORK_ENTRIES, &Rule::PublicInSandbox),
        ),
        ("network.deny", Rule::List(NETWORK_ENTRIES, &Rule::Hosts)),
        ("network.proxy", Rule::Proxy),
        ("recording.keep", Rule::AboveZero),
    ];

    pub fn size(&self) -> Size {
        Size {
            width: self.width,
            height: self.height,
        }
    }

    /// The configuration as anyone may see it.
    pub fn without_secrets(mut self) -> Self {
        for url in &mut self.autostart_urls {
            *url = hide_in_address(url);
        }
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub memory_mb: u32,
    /// 100 is one core.
    pub cpu_percent: u32,
    /// Live direct children of any one cursor.
    pub max_cursors: u32,
    pub max_tabs: u32,
    /// Levels of the cursor tree; 8 at most.
    pub max_depth: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            memory_mb: 2048,
            cpu_percent: 200,
            max_cursors: 16,
            max_tabs: 32,
            max_depth: 4,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recording {
    /// Record the screen, and picture each step in a tab that is not on it.
    pub video: bool,
    /// The age at which actions and video are deleted.
    pub keep: Delay,
}

impl Default for Recording {
    fn default() -> Self {
        Self {
            video: false,
            keep: Delay::minutes(7 * 24 * 60),
        }
    }
}

impl Recording {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
