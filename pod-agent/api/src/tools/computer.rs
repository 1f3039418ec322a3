//! Arguments of the `computer` tool: Anthropic's and OpenAI's computer-use actions, unchanged.
//!
//! The schema is one flat object, because model APIs refuse a tool whose schema is a union.

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Arguments;
use super::desktop::MouseButton;
use crate::{Error, Result};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = describe_actions)]
pub struct Computer {
    #[serde(alias = "name")]
    pub action: Option<ComputerAction>,
    /// OpenAI's name for `action`.
    #[schemars(with = "Option<String>")]
    pub r#type: Option<ComputerAction>,
    #[schemars(skip)]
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

/// Gives each of `actions` a copy of the other fields, because model APIs refuse a schema that refers to itself.
fn describe_actions(schema: &mut Schema) {
    let Some(fields) = schema.get_mut("properties") else {
        return;
    };
    fields["actions"] = json!({
        "description": "Several actions, performed in order.",
        "type": "array",
        "items": { "type": "object", "properties": fields },
    });
}

/// Takes the action out of one of Anthropic's `tool_use` blocks. Any other arguments are returned as they are.
///
/// The computer toolset gives the action as the block's `name`. The older computer tool gives it inside `input`.
pub(super) fn out_of_block(mut arguments: Arguments) -> Result<Arguments> {
    let Some(Value::Object(input)) = arguments.get_mut("input") else {
        return Ok(arguments);
    };
    let mut input = std::mem::take(input);
    let toolset = arguments.get("toolset_name").and_then(Value::as_str);
    // The browser toolset has members of the same names, whose points are not the screen's.
    if let Some(other) = toolset.filter(|name| *name != "computer") {
        return Err(Error::invalid(format!(
            "this block is of the {other:.40?} toolset, and computer takes only the computer toolset's"
        )));
    }
    // A caller approves a toolset's block by its name, so nothing in the input may replace that.
    let is_named_by_block = toolset.is_some() || !input.contains_key("action");
    if is_named_by_block && let Some(name) = arguments.remove("name") {
        input.insert("action".into(), name);
    }
    Ok(input)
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
