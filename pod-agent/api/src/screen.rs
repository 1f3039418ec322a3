//! What is on the desktop: geometry, tabs, pointers and apps.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::secrets::hide_in_address;
use crate::{CursorId, Error, Result, TabId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const MIN: Self = Self {
        width: 320,
        height: 240,
    };
    pub const MAX: Self = Self {
        width: 3840,
        height: 2160,
    };

    /// Refuses a size that a screen cannot have.
    pub fn check(self) -> Result<Self> {
        let sides = [
            ("width", self.width, Self::MIN.width, Self::MAX.width),
            ("height", self.height, Self::MIN.height, Self::MAX.height),
        ];
        match sides
            .into_iter()
            .find(|(_, value, min, max)| value < min || value > max)
        {
            Some((side, value, min, max)) => Err(Error::invalid(format!(
                "{side} must be {min} to {max}, not {value}"
            ))),
            None => Ok(self),
        }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self {
            width: 1280,
            height: 800,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

impl Rect {
    /// The part of it that is inside `outer`, which may be empty.
    pub fn within(self, outer: Self) -> Self {
        let (x, y) = (self.x.max(outer.x), self.y.max(outer.y));
        let right = (self.x + self.width as i32).min(outer.x + outer.width as i32);
        let bottom = (self.y + self.height as i32).min(outer.y + outer.height as i32);
        Self {
            x,
            y,
            width: (right - x).max(0) as u32,
            height: (bottom - y).max(0) as u32,
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        let meet = |a: i32, a_length: u32, b: i32, b_length: u32| {
            a < b + b_length as i32 && b < a + a_length as i32
        };
        meet(self.x, self.width, other.x, other.width)
            && meet(self.y, self.height, other.y, other.height)
    }
}

/// How the window manager arranges windows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    #[default]
    Tile,
    Max,
    Float,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tab {
    pub id: TabId,
    /// Absent for a tab that a person or the browser opened.
    pub owner: Option<CursorId>,
    pub url: String,
    pub title: String,
    /// Whether its owner's tools act on it by default.
    pub current: bool,
    /// Whether it has cookies and storage of its own, which are not saved.
    pub isolated: bool,
    /// Whether its owner has ended, so that it may be closed to make room for another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spare: bool,
    /// Present if the tab shows the answer to a form. A resume opens this earlier address, and so sends nothing twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reopens_at: Option<String>,
    /// Present if the tab lost its page to a fault, and has not been loaded since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unloaded: Option<Unloaded>,
}

/// The fault that took a tab's page.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unloaded {
    /// The browser crashed. The tab loads when it is next used.
    Crash,
    /// The browser crashed again while the tab was loading. Only a reload or a navigation loads it.
    RepeatedCrash,
    /// It was ended as the greediest user of memory. Only a reload or a navigation loads it.
    OutOfMemory,
}

impl Tab {
    /// The tab as anyone may see it.
    pub fn without_secrets(self) -> Self {
        Self {
            url: hide_in_address(&self.url),
            title: hide_in_address(&self.title),
            reopens_at: self.reopens_at.as_deref().map(hide_in_address),
            ..self
        }
    }
}

/// Where a cursor last pointed, in screen pixels.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pointer {
    pub cursor: CursorId,
    pub x: i32,
    pub y: i32,
}

impl Pointer {
    /// For a cursor that is at work, but not on the screen. A viewer can still follow it.
    pub fn out_of_sight(cursor: CursorId) -> Self {
        Self {
            cursor,
            x: -1,
            y: -1,
        }
    }

    pub fn is_in_sight(&self) -> bool {
        self.x >= 0
    }
}

/// A pointer as the live view draws it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LabelledPointer {
    pub cursor: CursorId,
    pub name: String,
    pub color: String,
    pub x: i32,
    pub y: i32,
}

/// A program to start again when the workspace resumes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct App {
    pub command: String,
    pub args: Vec<String>,
}
