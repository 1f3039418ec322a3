//! The `desktop_` tools: screen, windows, input, apps and clipboard.
//!
//! Coordinates, given or reported, are pixels of the caller's latest whole-screen screenshot.
//! They are real screen pixels until the caller gets a scaled one.

use schemars::JsonSchema;
use serde::Deserialize;

pub use super::browser::PictureFormat;
use super::computer::Computer;
use super::{Effect, tools};
use crate::{Permission, WindowId};

tools! {
    DesktopCall in Desktop {
        /// Picture the screen, a region, or one window even if covered. All your coordinates are
        /// pixels of your latest picture of the whole screen.
        Screenshot(Screenshot) = "desktop_screenshot", &[Permission::Desktop], Effect::Read;
        /// Read an app's window as text, with a ref such as e3 for each control. A sheet gives its cells in view.
        Snapshot(Snapshot) = "desktop_snapshot", &[Permission::Desktop], Effect::Read;
        /// Wait for a window, or for text to appear or go in your app.
        Wait(Wait) = "desktop_wait", &[Permission::Desktop], Effect::Read;
        /// List the open windows, front to back, with their geometry.
        Windows(Windows) = "desktop_windows", &[Permission::Desktop], Effect::Read;
        /// Focus, move, maximize, restore or close a window.
        Window(Window) = "desktop_window", &[Permission::Desktop], Effect::Input;
        /// Click a ref or a point with your own pointer, which gives its window your keyboard focus. Every action
        /// waits for the app, and reports the windows and text that changed.
        Click(Click) = "desktop_click", &[Permission::Desktop], Effect::Input;
        /// Move your pointer, to hover.
        Move(Move) = "desktop_move", &[Permission::Desktop], Effect::Input;
        /// Press at x,y, move to to_x,to_y and release.
        Drag(Drag) = "desktop_drag", &[Permission::Desktop], Effect::Input;
        /// Turn the mouse wheel over a ref or a point.
        Scroll(Scroll) = "desktop_scroll", &[Permission::Desktop], Effect::Input;
        /// Type any Unicode text with your own keyboard. A newline presses Enter.
        Type(Type) = "desktop_type", &[Permission::Desktop], Effect::Input;
        /// Press keys or chords, such as "ctrl+s" or "Tab Tab Enter".
        Key(Key) = "desktop_key", &[Permission::Desktop], Effect::Input;
        /// Start a program that keeps running, and focus its window. No shell is involved.
        Launch(Launch) = "desktop_launch", &[Permission::Process], Effect::Input;
        /// Run a program to its end and get its exit code and output. No shell is involved.
        Exec(Exec) = "desktop_exec", &[Permission::Process], Effect::Input;
        /// List the launched apps, or stop one.
        Apps(Apps) = "desktop_apps", &[Permission::Process], Effect::Input;
        /// Read the shared clipboard, or set it by giving text.
        Clipboard(Clipboard) = "desktop_clipboard", &[Permission::Desktop], Effect::Input;
        /// Perform a computer-use action in Anthropic's form (action) or OpenAI's (type, or
        /// actions), and get a screenshot of the result.
        Computer(Computer) = "computer", &[Permission::Desktop], Effect::Input;
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Screenshot {
    pub window: Option<WindowId>,
    pub region: Option<Region>,
    /// Shrink by this factor, from 0.05 to 1. Default: to a size that models take.
    pub scale: Option<f64>,
    /// Shrink to at most this many pixels wide.
    pub max_width: Option<u32>,
    #[serde(default)]
    pub format: PictureFormat,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Windows {}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    /// Default: the window that has your focus.
    pub window: Option<WindowId>,
    /// Read only this control.
    pub r#ref: Option<String>,
    /// A long snapshot's part, from 1.
    pub page: Option<u32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Its id, or part of its title.
    pub window: Option<String>,
    pub text: Option<String>,
    /// Text that must go, or "true" to wait for the window to close.
    pub gone: Option<String>,
    /// Default 10000, at most 45000.
    pub timeout_ms: Option<u64>,
}

impl Wait {
    pub const DEFAULT: std::time::Duration = std::time::Duration::from_secs(10);
    pub const LONGEST: std::time::Duration = std::time::Duration::from_secs(45);
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub window: WindowId,
    /// `move` takes any of x, y, width and height. `restore` returns the window to the layout.
    /// `close` asks the app; `kill` disconnects it.
    pub action: WindowAction,
    pub x: Option<i32>,
    pub y: Option<i32>,
    pub width: Option<u32>,
    pub height: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WindowAction {
    Focus,
    #[serde(alias = "resize")]
    Move,
    Maximize,
    Fullscreen,
    Restore,
    Close,
    Kill,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Click {
    pub r#ref: Option<String>,
    /// With a sheet's ref, such as B7.
    pub cell: Option<String>,
    pub x: Option<i32>,
    pub y: Option<i32>,
    #[serde(default)]
    pub button: MouseButton,
    /// 2 for a double click, 3 for a triple click.
    pub count: Option<u32>,
    /// Keys to hold meanwhile, such as "ctrl+shift".
    pub modifiers: Option<String>,
    /// x,y are pixels of your latest window or region screenshot.
    #[serde(default)]
    pub in_image: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MouseButton {
    #[default]
    Left,
    #[serde(alias = "wheel")]
    Middle,
    Right,
    Back,
    Forward,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub x: i32,
    pub y: i32,
    #[serde(default)]
    pub in_image: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drag {
    pub x: i32,
    pub y: i32,
    pub to_x: i32,
    pub to_y: i32,
    #[serde(default)]
    pub button: MouseButton,
    pub modifiers: Option<String>,
    #[serde(default)]
    pub in_image: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scroll {
    pub r#ref: Option<String>,
    pub x: Option<i32>,
    pub y: Option<i32>,
    /// Wheel notches to the right; negative for left.
    #[serde(default)]
    pub dx: i32,
    /// Wheel notches down; negative for up.
    #[serde(default)]
    pub dy: i32,
    pub modifiers: Option<String>,
    #[serde(default)]
    pub in_image: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Type {
    pub text: String,
    /// The field to type in. The text of a one-line field is replaced.
    pub r#ref: Option<String>,
    /// With a sheet's ref, such as B7.
    pub cell: Option<String>,
    /// Default: the window that has your focus.
    pub window: Option<WindowId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Key {
    pub keys: String,
    /// Default: the window that has your focus.
    pub window: Option<WindowId>,
    /// `down` holds the keys until `up`.
    #[serde(default)]
    pub action: KeyAction,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyAction {
    #[default]
    Press,
    Down,
    Up,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    /// Start it again whenever the workspace resumes.
    #[serde(default)]
    pub restore: bool,
    /// How long to wait for its window. Default 5000, or 40000 once it shows a splash screen.
    pub wait_ms: Option<u64>,
}

impl Launch {
    pub const DEFAULT_WAIT: std::time::Duration = std::time::Duration::from_secs(5);
    pub const WAIT_WITH_SPLASH: std::time::Duration = std::time::Duration::from_secs(40);
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    pub stdin: Option<String>,
    /// Kill it after this long. Default 30000, at most 50000.
    pub timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apps {
    #[serde(default)]
    pub action: AppsAction,
    /// The app to stop.
    pub pid: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AppsAction {
    #[default]
    List,
    Stop,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Clipboard {
    pub text: Option<String>,
    /// Read at most this many characters. Default 50000.
    pub max_chars: Option<usize>,
}
