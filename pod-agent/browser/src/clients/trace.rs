//! A performance trace, cut down to the page that it was asked of.
//!
//! Chromium traces every tab that the pipe is attached to, and records one trace at a time. So a trace is
//! gathered here, and only the events of the page's own processes are passed on.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::hub::Hub;
use super::message::{self, Refusal};
use super::orders::field;
use super::peer::PeerId;

const MAX_BYTES: usize = 48 << 20;
const PIECE_BYTES: usize = 1 << 20;
pub const HANDLE: &str = "agora-trace";
/// The categories that describe a page. Others have the addresses of all tabs in the browser's own process.
const CATEGORIES: [&str; 10] = [
    "devtools.timeline",
    "blink.console",
    "blink.user_timing",
    "latencyInfo",
    "toplevel",
    "v8",
    "v8.execute",
    "disabled-by-default-devtools.screenshot",
    "disabled-by-default-devtools.timeline",
    "disabled-by-default-v8.cpu_profiler",
];
/// The events in which the browser describes the traced page's frames, and names their processes.
const OF_FRAMES: [&str; 4] = [
    "TracingStartedInBrowser",
    "FrameCommittedInBrowser",
    "ProcessReadyInBrowser",
    "FrameDeletedInBrowser",
];

#[derive(Default)]
pub struct Trace {
    /// The session that asked for it.
    session: String,
    /// Lists of events, as they came.
    gathered: Vec<String>,
    bytes: usize,
    /// The finished trace, and how much of it has been read.
    stream: Option<(String, usize)>,
}

#[derive(Deserialize)]
struct Collected<'a> {
    #[serde(borrow)]
    value: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(default)]
    pid: u64,
    #[serde(default, borrow)]
    name: std::borrow::Cow<'a, str>,
}

/// The parameters that Chromium is given in place of a client's.
pub fn narrow(params: &mut Value) -> Result<(), Refusal> {
    if params["streamFormat"] == "proto" || params["streamCompression"] == "gzip" {
        return Err(Refusal::invalid("Agora gives traces only as plain JSON"));
    }
    let mut asked: Vec<String> =
        field::<Option<_>>(&params["traceConfig"], "includedCategories")?.unwrap_or_default();
    let listed: Option<String> = field(params, "categories")?;
    asked.extend(
        listed
            .iter()
            .flat_map(|list| list.split(','))
            .map(Into::into),
    );
    asked.retain(|category| {
        CATEGORIES.contains(&category.as_str())
            || category.starts_with("disabled-by-default-devtools.timeline.")
    });
    // The second has the events that name the page's processes.
    asked.extend(["devtools.timeline", "disabled-by-default-devtools.timeline"].map(Into::into));
    *params =
        json!({ "traceConfig": { "includedCategories": asked, "excludedCategories": ["*"] } });
    Ok(())
}

impl Trace {
    fn own_events(&self) -> Vec<&str> {
        let lists = self
            .gathered
            .iter()
            .flat_map(|list| serde_json::from_str::<Collected<'_>>(list));
        let events: Vec<(Event<'_>, &str)> = lists
            .flat_map(|list| list.value)
            .filter_map(|event| Some((serde_json::from_str(event.get()).ok()?, event.get())))
            .collect();
        let is_of_frames = |event: &Event<'_>| OF_FRAMES.contains(&&*event.name);
        let mut processes = HashSet::new();
        for (_, text) in events.iter().filter(|(event, _)| is_of_frames(event)) {
            let data = &crate::chromium::decode::<Value>(text).unwrap_or_default()["args"]["data"];
            let frames = data["frames"]
                .as_array()
                .into_iter()
                .flatten()
                .chain([data]);
            processes.extend(frames.filter_map(|frame| frame["processId"].as_u64()));
        }
        let is_own = |event: &Event<'_>| {
            processes.contains(&event.pid) || is_of_frames(event) || event.name == "Screenshot"
        };
        let own = events.into_iter().filter(|(event, _)| is_own(event));
        own.map(|(_, text)| text).collect()
    }

    /// Answers `IO.read`, or `IO.close` if that is the `method`.
    pub fn serve(&mut self, session: &str, method: &str) -> Result<Value, Refusal> {
        let stream = self.stream.as_mut().filter(|_| self.session == session);
        let (text, read) = stream.ok_or_else(|| Refusal::invalid("Invalid stream handle"))?;
        if method == "IO.close" {
            *self = Self::default();
            return Ok(json!({}));
        }
        let start = std::mem::replace(read, text.floor_char_boundary(*read + PIECE_BYTES));
        Ok(json!({ "data": text[start..*read], "eof": *read == text.len() }))
    }
}

impl Hub {
    pub fn gather_trace(&mut self, session: &str, events: &str) {
        if self.trace.session != session || self.trace.stream.is_some() {
            self.trace = Trace {
                session: session.into(),
                ..Trace::default()
            };
        }
        self.trace.bytes += events.len();
        if self.trace.bytes <= MAX_BYTES {
            self.trace.gathered.push(events.into());
        }
    }

    pub fn finish_trace(&mut self, id: PeerId, session: &str, mut completion: Value) {
        // A trace may have had no events at all.
        self.gather_trace(session, "");
        let trace = std::mem::take(&mut self.trace);
        let Some(peer) = self.peers.get(&id) else {
            return;
        };
        let events = trace.own_events().join(",");
        if trace.bytes > MAX_BYTES {
            completion["dataLossOccurred"] = true.into();
        }
        if peer
            .sessions
            .get(session)
            .is_some_and(|own| own.wants_trace_as_stream)
        {
            self.trace.session = session.into();
            self.trace.stream = Some((format!(r#"{{"traceEvents":[{events}]}}"#), 0));
            completion["stream"] = HANDLE.into();
            completion["traceFormat"] = "json".into();
        } else {
            let params = format!(r#"{{"value":[{events}]}}"#);
            peer.outbox
                .push(message::event(session, "Tracing.dataCollected", &params));
        }
        peer.tell(session, "Tracing.tracingComplete", &completion);
    }

    /// Frees a trace whose session has gone.
    pub fn forget_orphaned_trace(&mut self) {
        let session = &self.trace.session;
        if !self
            .peers
            .values()
            .any(|peer| peer.sessions.contains_key(session))
        {
            self.trace = Trace::default();
        }
    }
}
