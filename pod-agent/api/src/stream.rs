//! The live view's messages.
//!
//! On a stream's WebSocket, a binary message is one picture: a JPEG file, or an H.264 access unit
//! in Annex B form. A text message is a [`StreamEvent`] from the server or a [`StreamRequest`] from
//! the viewer. A viewer that only watches need send nothing but the usual answers to pings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, Attention, CursorId, LabelledPointer, Rect, ReturnControl, Size};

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
    /// The followed cursor's tab is not on the screen, and cannot be pictured for now.
    TabUnavailable { reason: String },
    /// From now on the pictures are of the screen again.
    ShowingScreen,
    /// Who has control and who waits for a person. Only a viewer with `control` is told.
    Handover(Handover),
    /// The text field that has the focus in the tab on the screen, after the viewer's own input.
    Field { field: Option<Field> },
    /// The answer to an `offer`.
    Answer(StreamAnswer),
    /// The answer to a `copy`, `copy_new` or `copy_selection`. The text is empty if there is none.
    Clipboard { text: String },
    /// A request failed, and the stream goes on.
    Problem { error: String },
    /// Sent every few seconds, since a page cannot see pings.
    Heartbeat,
}

/// The takeover and the requests for a person, as they concern one viewer.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Handover {
    pub holder: Option<Actor>,
    /// Whether someone has control, and this viewer's input is taken.
    pub yours: bool,
    /// Whether `take_control` would take it from a holder who is someone else.
    pub may_take_over: bool,
    /// How long the takeover lasts without input. A time of day would depend on the viewer's clock.
    pub expires_in_ms: Option<u64>,
    /// The cursor whose tab or window this takeover last brought to the front.
    pub showing: Option<CursorId>,
    pub requests: Vec<Attention>,
}

/// A text field of a page, in screen pixels. It never has the field's value.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Field {
    #[serde(flatten)]
    pub bounds: Rect,
    pub kind: FieldKind,
    /// The origin of the frame that it is in.
    pub origin: String,
}

/// What a field takes, as far as a password manager cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    Text,
    Username,
    Password,
    Code,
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
    /// Takes control, and shows this cursor's tab or window. Input that follows lands after that.
    TakeControl { cursor: Option<CursorId> },
    /// Returns control once the input that was sent before has landed.
    ReturnControl(ReturnControl),
    /// A person's input. A press, the wheel or text takes control if nobody has it.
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
    /// In a terminal that has text selected, the answer is that text.
    Copy,
    /// Asks for what an app has copied since the last Ctrl+C or Ctrl+X, which may be nothing.
    CopyNew,
    /// Copies what is selected and asks for it, with no key that would interrupt a terminal's program.
    CopySelection,
    /// Releases every key and button that this viewer holds.
    Release,
}
