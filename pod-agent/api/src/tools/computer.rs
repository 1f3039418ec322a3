//! Arguments of the `computer` tool: Anthropic's and OpenAI's computer-use actions, unchanged.
//!
//! The schema is one flat object, because model APIs refuse a tool whose schema is a union.

use schemars::JsonSchema;
use serde::Deserialize;

use super::desktop::MouseButton;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Computer {
    pub action: Option<ComputerAction>,
    /// OpenAI's name for `action`.
    #[schemars(with = "Option<String>")]
    pub r#type: Option<ComputerAction>,
    /// Several actions, each with the fields of this tool, performed in order.
    #[schemars(with = "Option<Vec<serde_json::Map<String, serde_json::Value>>>")]
    pub actions: Option<Vec<Computer>>,
    pub coordinate: Option<[i32; 2]>,
    pub start_coordinate: Option<[i32; 2]>,
    pub x: Option<i32>,
    pub y: Option<i32>,
    pub path: Option<Vec<PathPoint>>,
    pub button: Option<MouseButton>,
    /// Text to type, keys to press, or keys to hold during a pointer action.
    #[serde(alias = "key")]
    pub text: Option<String>,
    pub keys: Option<Vec<String>>,
    pub repeat: Option<u32>,
    pub scroll_direction: Option<ScrollDirection>,
    /// Wheel notches.
    pub scroll_amount: Option<i32>,
    /// Pixels.
    #[serde(alias = "scrollX")]
    pub scroll_x: Option<i32>,
    #[serde(alias = "scrollY")]
    pub scroll_y: Option<i32>,
    /// Seconds.
    pub duration: Option<f64>,
    /// For `zoom`: left, top, right, bottom.
    pub region: Option<[i32; 4]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ComputerAction {
    Screenshot,
    Zoom,
    CursorPosition,
    Wait,
    #[serde(alias = "click")]
    LeftClick,
    RightClick,
    MiddleClick,
    DoubleClick,
    TripleClick,
    #[serde(alias = "move")]
    MouseMove,
    #[serde(alias = "drag")]
    LeftClickDrag,
    LeftMouseDown,
    LeftMouseUp,
    Scroll,
    Type,
    #[serde(alias = "keypress")]
    Key,
    HoldKey,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PathPoint {
    pub x: i32,
    pub y: i32,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScrollDirection {
    Up,
    Down,
    Left,
    Right,
}
