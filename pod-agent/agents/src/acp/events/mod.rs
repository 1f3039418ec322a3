//! The event stream: a bounded ring of server-sent events, each rendered once for all readers. What a session says and
//! does is written to its transcript before any reader sees it.
//!
//! A reader is only a position in the ring. One that the ring overtakes is disconnected, and told
//! of the gap when it returns, so no event is ever skipped in silence.

mod frames;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agora_api::Result;
use agora_api::agents::{AgentEvent, AgentEventBody, SavedSession, TranscriptPage};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::frames::Frame;
use super::transcripts::{BOUNDS, Transcripts};
use crate::stored::{load, save};

const RING_BYTES: usize = 8 << 20;
const BATCH_BYTES: usize = 64 << 10;
/// Proxies cut a stream that is silent for long.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// More than one process ever uses, so that ids still rise after a crash.
const IDS_PER_RUN: u64 = 1_000_000_000;

#[derive(Default, Serialize, Deserialize)]
struct Ring {
    frames: VecDeque<Box<str>>,
    bytes: usize,
    last: u64,
    /// The id before the current transcript's first.
    start: u64,
    /// The session that the current transcript is the whole of.
    session: Option<String>,
    /// False in a file that was saved before each session had a transcript of its own.
    #[serde(default)]
    is_migrated: bool,
}

impl Ring {
    /// The id before the oldest that is kept.
    fn floor(&self) -> u64 {
        self.last - self.frames.len() as u64
    }

    fn frames_after(&self, id: u64) -> Vec<Frame<'_>> {
        let skipped = id.saturating_sub(self.floor()) as usize;
        let frames = self.frames.iter().skip(skipped);
        frames.filter_map(|frame| Frame::parse(frame)).collect()
    }

    fn push(&mut self, json: &str) {
        self.last += 1;
        let frame = frame(self.last, json);
        self.bytes += frame.len();
        self.frames.push_back(frame.into());
        while self.bytes > RING_BYTES {
            self.bytes -= self
                .frames
                .pop_front()
                .map_or(self.bytes, |oldest| oldest.len());
        }
    }

    /// Some frames that follow `after`, with the id of the last. `None` if the next one is gone.
    fn batch(&self, mut after: u64) -> Option<(String, u64)> {
        let mut text = String::new();
        for frame in self
            .frames
            .range(after.checked_sub(self.floor())? as usize..)
        {
            text += frame;
            after += 1;
            if text.len() >= BATCH_BYTES {
                break;
            }
        }
        Some((text, after))
    }
}

fn encode(id: u64, body: AgentEventBody) -> String {
    serde_json::to_string(&AgentEvent { id, body }).expect("events have only string keys")
}

/// `payload` must be JSON on one line. It is never decoded.
fn encode_update(id: u64, payload: &str) -> String {
    // To JSON a carriage return is blank space, and to an event stream the end of a line.
    let payload = payload.replace('\r', " ");
    format!(r#"{{"id":{id},"type":"session_update","payload":{payload}}}"#)
}

fn frame(id: u64, json: &str) -> String {
    format!("id: {id}\ndata: {json}\n\n")
}

/// Whether an event belongs in its session's transcript.
#[derive(PartialEq)]
enum Life {
    Kept,
    Passing,
}

pub struct Events {
    ring: watch::Sender<Ring>,
    /// Held for each change to the ring too, so that the two agree.
    transcripts: Mutex<Transcripts>,
    path: PathBuf,
}

impl Events {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("transcript.json");
        let mut ring: Ring = load(&path)?;
        let mut transcripts = Transcripts::open(folder.join("transcripts"), BOUNDS);
        if !ring.is_migrated {
            let last = ring.session.as_deref();
            frames::migrate(ring.frames_after(0), last, &mut transcripts);
            ring.is_migrated = true;
        }
        // If the disk was full at the last start, that run's ids were not set aside, but its transcripts have them.
        let newest = transcripts.newest_part();
        if newest > ring.last {
            ring = Ring {
                last: newest + IDS_PER_RUN,
                start: newest + IDS_PER_RUN,
                is_migrated: true,
                ..Ring::default()
            };
        }
        let spent = ring.last + IDS_PER_RUN;
        // A full disk must not stop the workspace from starting, since only its API can make room.
        if let Err(error) = save(
            &path,
            &Ring {
                last: spent,
                start: spent,
                ..Ring::default()
            },
        ) {
            tracing::warn!(%error, "the transcript's ids may repeat after a crash");
        }
        let crashed = ring.frames.is_empty() && ring.last > 0;
        let events = Self {
            ring: watch::Sender::new(ring),
            transcripts: Mutex::new(transcripts),
            path,
        };
        if crashed {
            events.begin(None);
        }
        Ok(events)
    }

    /// Keeps the stream for the next start. Nothing may be pushed afterwards.
    pub fn close(&self) -> Result<()> {
        save(&self.path, &*self.ring.borrow())
    }

    pub fn push(&self, body: AgentEventBody) {
        let life = match body {
            AgentEventBody::State { .. } | AgentEventBody::Loop { .. } => Life::Passing,
            _ => Life::Kept,
        };
        self.add(life, |id| encode(id, body));
    }

    pub fn extend(&self, bodies: impl IntoIterator<Item = AgentEventBody>) {
        for body in bodies {
            self.push(body);
        }
    }

    pub fn push_update(&self, payload: &str) {
        self.add(Life::Kept, |id| encode_update(id, payload));
    }

    /// An update that the agent repeats as it loads a session. A transcript that exists has it already.
    pub fn push_replayed(&self, payload: &str) {
        self.add(Life::Passing, |id| encode_update(id, payload));
    }

    fn add(&self, life: Life, encode: impl FnOnce(u64) -> String) {
        let mut transcripts = self.transcripts.lock();
        let id = self.ring.borrow().last + 1;
        let json = encode(id);
        if life == Life::Kept {
            transcripts.append(id, &json);
        }
        self.ring.send_modify(|ring| ring.push(&json));
    }

    /// Call as a session starts, with its id if it is being resumed.
    pub fn begin(&self, resumed: Option<&str>) {
        let mut transcripts = self.transcripts.lock();
        let continued = resumed.filter(|session| transcripts.has(session));
        transcripts.record(continued);
        if resumed.is_some_and(|session| self.holds(session)) {
            return;
        }
        self.ring.send_modify(|ring| {
            ring.start = ring.last;
            ring.session = None;
            ring.push(&encode(ring.last + 1, AgentEventBody::Reset));
        });
    }

    pub fn holds(&self, session: &str) -> bool {
        self.ring.borrow().session.as_deref() == Some(session)
    }

    /// Call once the session has opened. If it has no transcript yet, one starts with what was sent since `begin`.
    pub fn belongs_to(&self, session: &str) {
        let mut transcripts = self.transcripts.lock();
        if !transcripts.is_recording(session) {
            transcripts.record(Some(session));
            let ring = self.ring.borrow();
            frames::copy(&ring.frames_after(ring.start), &mut transcripts);
        }
        self.ring
            .send_modify(|ring| ring.session = Some(session.into()));
    }

    pub fn keep_transcripts_of(&self, history: &[SavedSession]) {
        let sessions = history.iter().map(|saved| saved.id.as_str());
        self.transcripts.lock().keep_only(sessions);
    }

    pub async fn page(&self, session: &str, before: Option<u64>) -> Result<TranscriptPage> {
        let (reading, follow_after) = {
            let transcripts = self.transcripts.lock();
            let last = self.ring.borrow().last;
            let reading = transcripts.find_page(session, before.unwrap_or(u64::MAX).min(last + 1));
            (reading, self.holds(session).then_some(last))
        };
        let page = crate::finished(tokio::task::spawn_blocking(|| reading.read())).await?;
        Ok(TranscriptPage {
            follow_after,
            ..page
        })
    }

    pub fn follow(
        &self,
        after: Option<u64>,
        closed: CancellationToken,
    ) -> BoxStream<'static, Bytes> {
        let (opening, after) = {
            let ring = self.ring.borrow();
            match after
                .filter(|after| (1..=ring.last).contains(after))
                .unwrap_or(ring.start)
            {
                after if after >= ring.floor() => (String::new(), after),
                _ => {
                    let gap = encode(ring.floor(), AgentEventBody::Gap);
                    (frame(ring.floor(), &gap), ring.floor())
                }
            }
        };
        let next =
            async |(mut ring, after, closed): (watch::Receiver<Ring>, u64, CancellationToken)| {
                let (text, after) = tokio::select! {
                    biased;
                    ring = ring.wait_for(|ring| ring.last > after) => ring.ok()?.batch(after)?,
                    () = closed.cancelled() => return None,
                    () = tokio::time::sleep(HEARTBEAT) => (":\n\n".into(), after),
                };
                Some((text.into(), (ring, after, closed)))
            };
        let opening = stream::iter([format!("retry: 1000\n\n{opening}").into()]);
        opening
            .chain(stream::unfold((self.ring.subscribe(), after, closed), next))
            .boxed()
    }
}
