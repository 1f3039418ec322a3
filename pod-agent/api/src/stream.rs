//! The live view's messages.
//!
//! On a stream's WebSocket, a binary message is one picture: a JPEG file, or an H.264 access unit
//! in Annex B form. A text message is a [`StreamEvent`] from the server or a [`StreamRequest`] from
//! the viewer. A viewer that only watches need send nothing but the usual answers to pings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CursorId, LabelledPointer, Size};

/// A WebRTC offer to receive H.264 video, with all its candidates.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StreamOffer {
    pub sdp: String,
}

/// The answer to a [`StreamOffer`], with all its candidates.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StreamAnswer {
    pub sdp: String,
}

/// What the server tells a viewer.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    /// The first message. Without `control`, input is dropped.
    Hello {
        control: bool,
        ice_servers: Vec<String>,
    },
    /// The screen's size. H.264 pictures are padded to even sizes.
    Screen(Size),
    /// Where every cursor points, in screen pixels.
    Pointers { items: Vec<LabelledPointer> },
    /// From now on the pictures are JPEGs of the followed cursor's tab, with its pointer at
    /// `pointer` in the picture's pixels.
    ShowingTab { pointer: Option<(i32, i32)> },
    /// From now on the pictures are of the screen again.
    ShowingScreen,
    /// The answer to an `offer`.
    Answer(StreamAnswer),
    /// The answer to a `copy`.
    Clipboard { text: String },
    /// A request failed, and the stream goes on.
    Problem { error: String },
    /// Sent every few seconds, since a page cannot see pings.
    Heartbeat,
}

/// What a viewer asks of the server.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamRequest {
    /// Asks for a picture that decodes on its own.
    Keyframe,
    /// Stops or restarts pictures on this socket, as when WebRTC carries them.
    Pictures { enabled: bool },
    /// Starts a WebRTC connection that ends with this socket.
    Offer(StreamOffer),
    /// Shows a cursor's tab in place of the screen while it works in one. `null` stops following.
    Follow { cursor: Option<CursorId> },
    /// A person's input.
    Input(PersonInput),
}

/// One thing that a person does on their own seat.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum PersonInput {
    /// Moves the pointer, in screen pixels.
    Move { x: u16, y: u16 },
    /// Buttons have X's numbers: 1 is left, 2 middle, 3 right, 8 back and 9 forward.
    Button { button: u8, down: bool },
    /// Turns the wheel by whole notches; positive is right and down.
    Wheel { dx: i8, dy: i8 },
    /// Presses or releases the key that gives an X keysym.
    Key { keysym: u32, down: bool },
    /// Types text, as from an input method.
    Text { text: String },
    /// Puts text on the workspace's clipboard.
    SetClipboard { text: String },
    /// Asks for the clipboard, giving an app a moment to act on the keys sent just before.
    Copy,
    /// Releases every key and button that this viewer holds.
    Release,
}
