//! Hides a credential that an agent sends in pieces, as it does all that a model says and a command prints.
//!
//! An update whose text ends in what may be the start of a credential waits for the next of its stream.
//! Updates are passed on untouched unless they do hold one.

use std::collections::VecDeque;

use serde_json::Value;

use crate::text::Secrets;

const MESSAGE_TEXT: &str = "/update/content/text";
/// Where Claude's and Codex's adapters put a piece of a tool's output.
const OUTPUT_TEXT: [&str; 3] = [
    "/update/_meta/terminal_output_delta/data",
    "/update/_meta/terminal_output/data",
    "/update/_meta/mcp_output_delta/data",
];
/// Only an agent that misbehaves makes more wait.
const WAITING_BYTES: usize = 8 << 20;
const WAITING_CHUNKS: usize = 4096;

pub struct Chunks {
    secrets: Secrets,
    waiting: Vec<(Stream, VecDeque<Chunk>)>,
}

#[derive(PartialEq)]
enum Stream {
    /// With the kind of its updates, such as `agent_thought_chunk`.
    Message(String),
    /// With the id of its tool call.
    Output(String),
}

struct Chunk {
    params: String,
    text: String,
}

impl Chunks {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            waiting: Vec::new(),
        }
    }

    /// Takes the parameters of a `session/update`, and gives those that can be shown now.
    pub fn pass(&mut self, params: &str) -> Vec<String> {
        let decoded: Value = serde_json::from_str(params).unwrap_or_default();
        let field = |pointer: &str| decoded.pointer(pointer).and_then(Value::as_str);
        let kind = field("/update/sessionUpdate").unwrap_or_default();
        let is_message = kind.ends_with("_chunk");
        let (stream, places) = match is_message {
            true => (Stream::Message(kind.into()), &[MESSAGE_TEXT][..]),
            false => (
                Stream::Output(field("/update/toolCallId").unwrap_or_default().into()),
                &OUTPUT_TEXT[..],
            ),
        };

        let mut shown = Vec::new();
        if is_message || kind == "tool_call" {
            shown = self.end(|other| matches!(other, Stream::Message(_)) && *other != stream);
        }
        let mut chunks = match self.waiting.iter().position(|(other, _)| *other == stream) {
            Some(index) => self.waiting.remove(index).1,
            None => VecDeque::new(),
        };
        let is_last = matches!(field("/update/status"), Some("completed" | "failed"));
        match places
            .iter()
            .find_map(|place| Some((*place, field(place)?)))
        {
            Some((place, text)) => {
                chunks.push_back(Chunk {
                    params: params.into(),
                    text: text.into(),
                });
                let suspect = self.hide(&mut chunks, &decoded, place);
                shown.extend(take_all_but(&mut chunks, if is_last { 0 } else { suspect }));
            }
            None if is_last || is_message => {
                shown.extend(take_all_but(&mut chunks, 0));
                shown.push(params.into());
            }
            None => shown.push(params.into()),
        }
        if !chunks.is_empty() {
            self.waiting.push((stream, chunks));
        }
        if self.is_overfull() {
            shown.extend(self.end_all());
        }
        shown
    }

    /// Gives all that waits. Call it when no more can follow, as at the end of a turn.
    pub fn end_all(&mut self) -> Vec<String> {
        self.end(|_| true)
    }

    fn end(&mut self, is_over: impl Fn(&Stream) -> bool) -> Vec<String> {
        let ended = self.waiting.extract_if(.., |(stream, _)| is_over(stream));
        ended
            .flat_map(|(_, chunks)| chunks)
            .map(|chunk| chunk.params)
            .collect()
    }

    /// If `chunks` hold a credential, they become one update like `last`, without it. Gives how many
    /// bytes at the end of their text may start another.
    fn hide(&self, chunks: &mut VecDeque<Chunk>, last: &Value, place: &str) -> usize {
        let whole: String = chunks.iter().map(|chunk| chunk.text.as_str()).collect();
        let text = self.secrets.hide(&whole);
        if text != whole {
            let mut merged = last.clone();
            if let Some(old) = merged.pointer_mut(place) {
                *old = text.as_ref().into();
            }
            *chunks = [Chunk {
                params: merged.to_string(),
                text: text.to_string(),
            }]
            .into();
        }
        self.secrets.unfinished(&text)
    }

    fn is_overfull(&self) -> bool {
        let chunks = || self.waiting.iter().flat_map(|(_, chunks)| chunks);
        chunks().count() > WAITING_CHUNKS
            || chunks().map(|chunk| chunk.params.len()).sum::<usize>() > WAITING_BYTES
    }
}

/// Takes from the front every chunk that has none of the last `bytes` of the text.
fn take_all_but(chunks: &mut VecDeque<Chunk>, bytes: usize) -> Vec<String> {
    let mut left: usize = chunks.iter().map(|chunk| chunk.text.len()).sum();
    let mut taken = Vec::new();
    while let Some(chunk) = chunks.pop_front_if(|chunk| left - chunk.text.len() >= bytes) {
        left -= chunk.text.len();
        taken.push(chunk.params);
    }
    taken
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(text: &str) -> String {
        json!({ "update": { "sessionUpdate": "agent_message_chunk", "content": { "text": text } } })
            .to_string()
    }

    fn printed(call: &str, text: &str) -> String {
        let meta = json!({ "terminal_output_delta": { "data": text } });
        json!({ "update": { "sessionUpdate": "tool_call_update", "toolCallId": call, "_meta": meta } }).to_string()
    }

    fn hiding(secret: &str) -> Chunks {
        let mut secrets = Secrets::default();
        secrets.add(secret);
        Chunks::new(secrets)
    }

    #[test]
    fn a_credential_is_hidden_however_its_streams_are_cut_and_mixed() {
        let text = "a sk-sk-\"made\"-up b sk-\"made\"-up sk-";
        for size in 1..=text.len() {
            let mut chunks = hiding("sk-\"made\"-up");
            let mut shown = Vec::new();
            for piece in text
                .as_bytes()
                .chunks(size)
                .map(|piece| str::from_utf8(piece).unwrap())
            {
                for update in [
                    said(piece),
                    printed("1", piece),
                    "{}".into(),
                    printed("2", piece),
                ] {
                    shown.extend(chunks.pass(&update));
                }
            }
            shown.extend(chunks.end_all());
            let shown: Vec<Value> = shown
                .iter()
                .map(|params| serde_json::from_str(params).unwrap())
                .collect();
            for (call, place) in [
                (json!(null), MESSAGE_TEXT),
                (json!("1"), OUTPUT_TEXT[0]),
                (json!("2"), OUTPUT_TEXT[0]),
            ] {
                let own = shown
                    .iter()
                    .filter(|params| params["update"]["toolCallId"] == call);
                let whole: String = own
                    .filter_map(|params| params.pointer(place)?.as_str())
                    .collect();
                assert_eq!(whole, "a sk-[hidden] b [hidden] sk-");
            }
        }
    }

    #[test]
    fn other_text_is_passed_on_untouched_and_in_order() {
        let call =
            json!({ "update": { "sessionUpdate": "tool_call", "toolCallId": "1" } }).to_string();
        let done = json!({ "update": { "sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "failed" } });
        let updates = [
            said("Two tasks"),
            said(" and tests"),
            call,
            printed("1", "ask"),
            done.to_string(),
            said("No."),
        ];
        let mut chunks = hiding("sk-made-up");
        assert_eq!(
            Vec::from_iter(updates.iter().flat_map(|update| chunks.pass(update))),
            updates
        );
    }
}
