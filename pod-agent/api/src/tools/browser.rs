//! The `browser_` tools.
//!
//! Each acts on the caller's current tab unless given `tab`. A `ref` comes from a snapshot; points
//! are CSS pixels of the tab's viewport. Every word here is sent to a model in `tools/list`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Effect, tools};
use crate::{Permission, TabId};

tools! {
    BrowserCall in Browser {
        /// Open a new current tab and get its snapshot.
        Open(Open) = "browser_open", &[Permission::Browser], Effect::Input;
        /// Load a URL and get its snapshot.
        Navigate(Navigate) = "browser_navigate", &[Permission::Browser], Effect::Input;
        /// Read the page, with a ref such as e3 for each control.
        Snapshot(Snapshot) = "browser_snapshot", &[Permission::Browser], Effect::Read;
        /// Search the whole page for words.
        Find(Find) = "browser_find", &[Permission::Browser], Effect::Read;
        /// Click a ref or a point. Every action waits, and reports what changed.
        Click(Click) = "browser_click", &[Permission::Browser], Effect::Input;
        /// Replace a field's content.
        Fill(Fill) = "browser_fill", &[Permission::Browser], Effect::Input;
        /// Type key by key at the focus.
        Type(Type) = "browser_type", &[Permission::Browser], Effect::Input;
        /// Press keys or chords, such as "ctrl+a" or "Tab Enter".
        Press(Press) = "browser_press", &[Permission::Browser], Effect::Input;
        /// Choose options by label or value.
        Select(Select) = "browser_select", &[Permission::Browser], Effect::Input;
        /// Hover over a ref or a point.
        Hover(Hover) = "browser_hover", &[Permission::Browser], Effect::Input;
        /// Scroll by pixels (default: a screen down). A ref alone is brought into view.
        Scroll(Scroll) = "browser_scroll", &[Permission::Browser], Effect::Input;
        /// Drag a ref or a point to another.
        Drag(Drag) = "browser_drag", &[Permission::Browser], Effect::Input;
        /// Give files or a folder from home to a file input, its button or a drop zone.
        Upload(Upload) = "browser_upload", &[Permission::Browser], Effect::Input;
        /// Answer a dialog or prompt.
        Dialog(Dialog) = "browser_dialog", &[Permission::Browser], Effect::Input;
        /// Wait for text to appear or go, a URL, or else any change.
        Wait(Wait) = "browser_wait", &[Permission::Browser], Effect::Read;
        /// Run JavaScript and get its awaited value as JSON.
        Eval(Eval) = "browser_eval", &[Permission::Browser], Effect::Input;
        /// Picture the viewport, a ref or the page.
        Screenshot(Screenshot) = "browser_screenshot", &[Permission::Browser], Effect::Read;
        /// List tabs and their owners.
        Tabs(Tabs) = "browser_tabs", &[Permission::Browser], Effect::Read;
        /// Act on a tab. focus shows it and makes it your current tab.
        Action(Action) = "browser_action", &[Permission::Browser], Effect::Input;
        /// Emulate a device. What you omit returns to normal.
        Emulate(Emulate) = "browser_emulate", &[Permission::Browser], Effect::Input;
        /// Read recent console messages and requests.
        Logs(Logs) = "browser_logs", &[Permission::Browser], Effect::Read;
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    pub url: Option<String>,
    /// Share and save no logins.
    #[serde(default)]
    pub isolated: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Navigate {
    pub url: String,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    /// Read only this element.
    pub r#ref: Option<String>,
    /// A long page's part, from 1.
    pub page: Option<u32>,
    /// Add @x,y,width,height.
    #[serde(default)]
    pub boxes: bool,
    /// Write it whole to a file: Downloads/a.csv (a table), .md or .pdf.
    pub save: Option<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Find {
    pub query: String,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Click {
    pub r#ref: Option<String>,
    pub x: Option<f64>,
    pub y: Option<f64>,
    #[serde(default)]
    pub button: Button,
    pub count: Option<u8>,
    /// Such as "ctrl+shift".
    pub modifiers: Option<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Middle,
    Right,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fill {
    pub r#ref: String,
    pub text: Option<String>,
    /// Or a credential, as "shop.password".
    pub secret: Option<String>,
    /// Then press Enter.
    #[serde(default)]
    pub submit: bool,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Type {
    pub text: String,
    pub r#ref: Option<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Press {
    pub keys: String,
    pub r#ref: Option<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    pub r#ref: String,
    pub values: Vec<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hover {
    pub r#ref: Option<String>,
    pub x: Option<f64>,
    pub y: Option<f64>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scroll {
    pub r#ref: Option<String>,
    pub x: Option<f64>,
    pub y: Option<f64>,
    pub dx: Option<f64>,
    pub dy: Option<f64>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drag {
    pub r#ref: Option<String>,
    pub x: Option<f64>,
    pub y: Option<f64>,
    pub to_ref: Option<String>,
    pub to_x: Option<f64>,
    pub to_y: Option<f64>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    pub r#ref: Option<String>,
    pub files: Vec<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dialog {
    pub accept: bool,
    pub text: Option<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    pub text: Option<String>,
    pub gone: Option<String>,
    /// Part of the URL.
    pub url: Option<String>,
    /// Default 10000, up to 45000.
    pub timeout_ms: Option<u64>,
    pub tab: Option<TabId>,
}

impl Wait {
    pub const DEFAULT: std::time::Duration = std::time::Duration::from_secs(10);
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Eval {
    pub expression: String,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Screenshot {
    pub r#ref: Option<String>,
    #[serde(default)]
    pub full_page: bool,
    /// Enlarge left, top, right, bottom.
    pub zoom: Option<[f64; 4]>,
    #[serde(default)]
    pub format: PictureFormat,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PictureFormat {
    #[default]
    Png,
    Jpeg,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tabs {}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub action: TabAction,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TabAction {
    Back,
    Forward,
    Reload,
    Focus,
    Close,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Emulate {
    pub width: Option<u32>,
    pub height: Option<u32>,
    #[serde(default)]
    pub mobile: bool,
    #[serde(default)]
    pub dark: bool,
    #[serde(default)]
    pub offline: bool,
    pub locale: Option<String>,
    pub timezone: Option<String>,
    pub user_agent: Option<String>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    pub filter: Option<String>,
    pub tab: Option<TabId>,
}

impl BrowserCall {
    /// The ref that the call is about, if it names one.
    pub fn r#ref(&self) -> Option<&str> {
        match self {
            Self::Fill(Fill { r#ref, .. }) | Self::Select(Select { r#ref, .. }) => Some(r#ref),
            Self::Snapshot(Snapshot { r#ref, .. })
            | Self::Click(Click { r#ref, .. })
            | Self::Type(Type { r#ref, .. })
            | Self::Press(Press { r#ref, .. })
            | Self::Hover(Hover { r#ref, .. })
            | Self::Scroll(Scroll { r#ref, .. })
            | Self::Drag(Drag { r#ref, .. })
            | Self::Upload(Upload { r#ref, .. })
            | Self::Screenshot(Screenshot { r#ref, .. }) => r#ref.as_deref(),
            Self::Open(_)
            | Self::Navigate(_)
            | Self::Find(_)
            | Self::Dialog(_)
            | Self::Wait(_)
            | Self::Eval(_)
            | Self::Tabs(_)
            | Self::Action(_)
            | Self::Emulate(_)
            | Self::Logs(_) => None,
        }
    }

    /// The tab that the call names, if it names one.
    pub fn tab(&self) -> Option<TabId> {
        match self {
            Self::Open(_) | Self::Tabs(_) => None,
            Self::Navigate(Navigate { tab, .. })
            | Self::Snapshot(Snapshot { tab, .. })
            | Self::Find(Find { tab, .. })
            | Self::Click(Click { tab, .. })
            | Self::Fill(Fill { tab, .. })
            | Self::Type(Type { tab, .. })
            | Self::Press(Press { tab, .. })
            | Self::Select(Select { tab, .. })
            | Self::Hover(Hover { tab, .. })
            | Self::Scroll(Scroll { tab, .. })
            | Self::Drag(Drag { tab, .. })
            | Self::Upload(Upload { tab, .. })
            | Self::Dialog(Dialog { tab, .. })
            | Self::Wait(Wait { tab, .. })
            | Self::Eval(Eval { tab, .. })
            | Self::Screenshot(Screenshot { tab, .. })
            | Self::Action(Action { tab, .. })
            | Self::Emulate(Emulate { tab, .. })
            | Self::Logs(Logs { tab, .. }) => *tab,
        }
    }
}
