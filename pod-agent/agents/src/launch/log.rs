//! Launched agents' logs: the end of each one's output, in memory while it runs and on disk after.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use agora_api::{Code, CursorId, Error, Result};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::{Mutex, watch};

const LOG_BYTES: usize = 512 << 10;
const LOGS_KEPT: usize = 200;
const DROPPED: &str = " bytes of this log were dropped]\n";

#[derive(Default)]
struct Tail {
    kept: VecDeque<u8>,
    dropped: u64,
}

impl Tail {
    fn end(&self) -> u64 {
        self.dropped + self.kept.len() as u64
    }

    /// What follows `offset`, saying so if some of that is gone.
    fn since(&self, offset: u64) -> Vec<u8> {
        let mut text = match self.dropped.saturating_sub(offset) {
            0 => Vec::new(),
            lost => format!("[{lost}{DROPPED}").into(),
        };
        text.extend(
            self.kept
                .range(offset.saturating_sub(self.dropped) as usize..),
        );
        text
    }
}

/// Followers finish when it is dropped.
pub struct Log {
    tail: watch::Sender<Tail>,
    path: PathBuf,
    /// A write goes on when its caller is dropped, and must not land after a later one.
    writing: Arc<Mutex<()>>,
}

#[derive(Clone)]
pub struct LogReader(watch::Receiver<Tail>);

impl Log {
    pub fn new(folder: &Path, cursor: &CursorId) -> Self {
        Self {
            tail: watch::Sender::default(),
            path: path_of(folder, cursor),
            writing: Arc::default(),
        }
    }

    /// Goes on from what an earlier pod saved.
    pub fn reopen(folder: &Path, cursor: &CursorId) -> Self {
        let log = Self::new(folder, cursor);
        let saved = fs::read(&log.path).unwrap_or_default();
        let saved = String::from_utf8_lossy(&saved);
        let (dropped, kept) = split_notice(&saved).unwrap_or((0, &saved));
        log.tail.send_modify(|tail| tail.dropped = dropped.into());
        log.append(kept);
        if !kept.is_empty() && !kept.ends_with('\n') {
            log.append("\n");
        }
        log
    }

    pub fn reader(&self) -> LogReader {
        LogReader(self.tail.subscribe())
    }

    pub fn append(&self, text: &str) {
        self.tail.send_modify(|tail| {
            tail.kept.extend(text.as_bytes());
            let mut excess = tail.kept.len().saturating_sub(LOG_BYTES);
            let inside_character = |byte: &u8| byte & 0xc0 == 0x80;
            excess += tail
                .kept
                .range(excess..)
                .take_while(|byte| inside_character(byte))
                .count();
            tail.kept.drain(..excess);
            tail.dropped += excess as u64;
        });
    }

    pub fn end(&self, bytes: usize) -> String {
        crate::text::tail(
            &String::from_utf8_lossy(&self.tail.borrow().since(0)),
            bytes,
        )
        .into()
    }

    pub async fn save(&self) {
        let turn = self.writing.clone().lock_owned().await;
        let (text, draft) = (self.tail.borrow().since(0), self.path.with_extension("new"));
        let path = self.path.clone();
        let write = move || {
            let _turn = turn;
            fs::write(&draft, text).and_then(|()| fs::rename(draft, path))
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::warn!(%error, "could not save an agent's log");
        }
    }
}

impl LogReader {
    pub fn stream(self, follow: bool) -> BoxStream<'static, Bytes> {
        if !follow {
            return stream::iter([self.0.borrow().since(0).into()]).boxed();
        }
        let next = async |(mut tail, offset): (watch::Receiver<Tail>, u64)| {
            let (text, end) = tail
                .wait_for(|tail| tail.end() > offset)
                .await
                .map(|tail| (tail.since(offset), tail.end()))
                .ok()?;
            Some((text.into(), (tail, end)))
        };
        stream::unfold((self.0, 0), next).boxed()
    }

    /// Resolves once there is something that it has not yet reported.
    pub async fn grown(&mut self) {
        let _ = self.0.changed().await;
    }
}

pub async fn saved(folder: &Path, cursor: &CursorId) -> Result<BoxStream<'static, Bytes>> {
    match tokio::fs::read(path_of(folder, cursor)).await {
        Ok(text) => Ok(stream::iter([text.into()]).boxed()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let message = format!(
                "{cursor} has no log; only the last {LOGS_KEPT} launched agents have one, and a session has a transcript"
            );
            Err(Error::new(Code::NotFound, message))
        }
        Err(error) => Err(Error::io("could not read the log", &error)),
    }
}

/// Deletes the logs that were written longest ago.
pub fn prune(folder: &Path) -> io::Result<()> {
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut logs: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(dated).collect();
    logs.sort();
    logs.iter()
        .rev()
        .skip(LOGS_KEPT)
        .try_for_each(|(_, path)| fs::remove_file(path))
}

/// How many bytes a saved log says that it has dropped, and the rest of it.
fn split_notice(saved: &str) -> Option<(u32, &str)> {
    let (count, kept) = saved.strip_prefix('[')?.split_once(DROPPED)?;
    Some((count.parse().ok()?, kept))
}

fn path_of(folder: &Path, cursor: &CursorId) -> PathBuf {
    folder.join(format!("{}.log", cursor.as_str().replace('/', "_")))
}
