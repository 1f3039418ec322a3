//! The transcript: a bounded ring of server-sent events, each rendered once for all readers.
//!
//! A reader is only a position in the ring. One that the ring overtakes is disconnected, and told
//! of the gap when it returns, so no event is ever skipped in silence.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use agora_api::Result;
use agora_api::agents::{AgentEvent, AgentEventBody};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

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
}

impl Ring {
    /// The id before the oldest that is kept.
    fn floor(&self) -> u64 {
        self.last - self.frames.len() as u64
    }

    fn push(&mut self, frame: impl FnOnce(u64) -> String) {
        self.last += 1;
        let frame = frame(self.last);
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

fn render(id: u64, body: AgentEventBody) -> String {
    let json =
        serde_json::to_string(&AgentEvent { id, body }).expect("events have only string keys");
    format!("id: {id}\ndata: {json}\n\n")
}

pub struct Events {
    ring: watch::Sender<Ring>,
    path: PathBuf,
}

impl Events {
    pub fn open(path: PathBuf) -> Result<Self> {
        let ring: Ring = load(&path)?;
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
            path,
        };
        if crashed {
            events.reset();
        }
        Ok(events)
    }

    /// Keeps the transcript for the next start. Nothing may be pushed afterwards.
    pub fn close(&self) -> Result<()> {
        save(&self.path, &*self.ring.borrow())
    }

    pub fn push(&self, body: AgentEventBody) {
        self.ring
            .send_modify(|ring| ring.push(|id| render(id, body)));
    }

    pub fn extend(&self, bodies: impl IntoIterator<Item = AgentEventBody>) {
        for body in bodies {
            self.push(body);
        }
    }

    /// A `session_update` around `payload`, which must be JSON on one line. It is never decoded.
    pub fn push_update(&self, payload: &str) {
        // To JSON a carriage return is blank space, and to an event stream the end of a line.
        let payload = if payload.contains('\r') {
            &payload.replace('\r', " ")
        } else {
            payload
        };
        let frame = |id| {
            format!(
                "id: {id}\ndata: {{\"id\":{id},\"type\":\"session_update\",\"payload\":{payload}}}\n\n"
            )
        };
        self.ring.send_modify(|ring| ring.push(frame));
    }

    pub fn reset(&self) {
        self.ring.send_modify(|ring| {
            (ring.start, ring.session) = (ring.last, None);
            ring.push(|id| render(id, AgentEventBody::Reset));
        });
    }

    pub fn holds(&self, session: &str) -> bool {
        self.ring.borrow().session.as_deref() == Some(session)
    }

    pub fn belongs_to(&self, session: &str) {
        self.ring
            .send_modify(|ring| ring.session = Some(session.into()));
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
                _ => (render(ring.floor(), AgentEventBody::Gap), ring.floor()),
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

#[cfg(test)]
mod tests {
    use super::*;

    async fn first_event(events: &Events, after: Option<u64>) -> AgentEvent {
        let closed = CancellationToken::new();
        closed.cancel();
        let text = events
            .follow(after, closed)
            .collect::<Vec<_>>()
            .await
            .concat();
        let data = str::from_utf8(&text)
            .unwrap()
            .lines()
            .find_map(|line| line.strip_prefix("data: "))
            .unwrap();
        serde_json::from_str(data).unwrap()
    }

    #[tokio::test]
    async fn ids_rise_across_a_suspend_and_a_crash() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Events::open(folder.path().join("events.json")).unwrap();
        let events = open();
        events.push_update("{\r}");
        events.close().unwrap();

        let events = open();
        events.push_update("2");
        assert!(matches!(
            first_event(&events, None).await,
            AgentEvent {
                id: 1,
                body: AgentEventBody::SessionUpdate { .. }
            }
        ));
        assert_eq!(first_event(&events, Some(1)).await.id, 2);

        let after_crash = first_event(&open(), Some(2)).await;
        assert!(matches!(
            after_crash,
            AgentEvent {
                id: 3..,
                body: AgentEventBody::Gap
            }
        ));
    }
}
