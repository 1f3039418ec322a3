//! Copies events from the stream's frames into transcripts, for those that were sent before they had one.

use std::collections::HashSet;

use serde::Deserialize;

use crate::acp::transcripts::{Transcripts, gap};

/// The types of event that tell what was said and done. The others tell how things stand at present.
const KEPT_TYPES: [&str; 6] = [
    "user_message",
    "session_update",
    "permission_request",
    "permission_decision",
    "turn_ended",
    "error",
];

/// An event as it was sent, with the few fields that say where it belongs.
#[derive(Deserialize)]
pub struct Frame<'a> {
    #[serde(skip)]
    json: &'a str,
    id: u64,
    #[serde(rename = "type")]
    kind: &'a str,
    session: Option<SessionHeading>,
}

#[derive(Deserialize)]
struct SessionHeading {
    id: Option<String>,
    state: String,
}

impl<'a> Frame<'a> {
    pub fn parse(frame: &'a str) -> Option<Self> {
        let (_, json) = frame.trim_end().split_once("\ndata: ")?;
        let frame: Self = serde_json::from_str(json).ok()?;
        Some(Self { json, ..frame })
    }
}

/// Adds `frames` to the transcript that is being recorded. They begin with a `reset` unless their start is gone.
pub fn copy(frames: &[Frame], transcripts: &mut Transcripts) {
    if let Some(first) = frames.first()
        && first.kind != "reset"
        && first.id > 1
    {
        transcripts.append(first.id - 1, &gap(first.id - 1).to_string());
    }
    for frame in frames {
        if KEPT_TYPES.contains(&frame.kind) {
            transcripts.append(frame.id, frame.json);
        }
    }
}

/// Gives each session its transcript from a stream that was saved when sessions had none. `last` is the session that
/// the stream ends with. Doing this again after a crash writes the same files.
pub fn migrate(frames: Vec<Frame>, last: Option<&str>, transcripts: &mut Transcripts) {
    let mut stretches: Vec<Vec<Frame>> = Vec::new();
    for frame in frames {
        match stretches.last_mut() {
            Some(stretch) if frame.kind != "reset" => stretch.push(frame),
            _ => stretches.push(vec![frame]),
        }
    }
    let count = stretches.len();
    let mut seen = HashSet::new();
    for (index, mut stretch) in stretches.into_iter().enumerate() {
        let named = stretch
            .iter()
            .rev()
            .find_map(|frame| frame.session.as_ref()?.id.as_deref());
        let session = named.or(last.filter(|_| index + 1 == count));
        let Some(session) = session.map(str::to_owned) else {
            continue;
        };
        transcripts.record(Some(&session));
        if !seen.insert(session) {
            drop_replay(&mut stretch);
        }
        copy(&stretch, transcripts);
    }
    transcripts.record(None);
}

/// A resumed agent repeats its earlier updates while it starts.
fn drop_replay(stretch: &mut Vec<Frame>) {
    let mut is_starting = true;
    stretch.retain(|frame| {
        if let Some(session) = &frame.session {
            is_starting = session.state == "starting";
        }
        !(is_starting && frame.kind == "session_update")
    });
}
