//! Stays with one launched agent until its whole process tree is gone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::CursorId;
use agora_api::agents::Usage;
use agora_runner::Process;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use super::log::Log;
use super::style::Reader;
use crate::Ending;
use crate::context::Context;
use crate::text::{Line, Lines, Secrets};

/// How long an agent may run on after its cursor has its result, to print its totals.
const AFTERWORD: Duration = Duration::from_secs(30);
const TERMINATION: Duration = Duration::from_secs(3);
/// A crash of the pod loses this much of a log at most.
const SAVE_EVERY: Duration = Duration::from_secs(2);
const RECORD_BYTES: usize = 16 << 20;
const REASON_BYTES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Working,
    Finished,
    Cancelled,
    Suspended,
}

pub struct Watched {
    pub context: Arc<Context>,
    pub cursor: CursorId,
    pub process: Process,
    pub started: Instant,
    pub log: Log,
    pub secrets: Secrets,
    pub fate: watch::Receiver<Fate>,
}

impl Watched {
    /// `text` is logged as it is, and `records` are Claude's or Codex's JSON lines.
    pub async fn see_out(&self, text: pipe::Receiver, records: Option<pipe::Receiver>) {
        let mut reader = Reader::default();
        let output = async {
            tokio::join!(
                self.copy_text(text),
                self.read_records(records, &mut reader)
            );
        };
        let how = {
            let (mut output, mut ending) =
                (std::pin::pin!(output), std::pin::pin!(self.end_process()));
            tokio::select! {
                how = &mut ending => {
                    // Something outside its tree may have been handed the pipe.
                    let _ = tokio::time::timeout(TERMINATION, output).await;
                    how
                }
                () = &mut output => ending.await,
            }
        };
        self.log.save().await;
        self.report(&reader.usage);
        let reason = match self.log.end(REASON_BYTES) {
            end if end.is_empty() => format!("{how}. It printed nothing"),
            end => format!("{how}. Its log ends:\n{end}"),
        };
        self.context
            .host
            .end_cursor(&self.cursor, Ending::Failed(reason));
    }

    async fn end_process(&self) -> String {
        let after = async |fate, delay| {
            let _ = self.fate.clone().wait_for(|now| *now >= fate).await;
            tokio::time::sleep(delay).await;
        };
        tokio::select! {
            _ = self.process.wait() => {}
            () = after(Fate::Finished, AFTERWORD) => {}
            () = after(Fate::Cancelled, Duration::ZERO) => {}
            () = self.context.closing.cancelled() => {}
            () = self.keep_saving() => {}
        }
        let suspended =
            self.context.closing.is_cancelled() || *self.fate.borrow() == Fate::Suspended;
        match (suspended, self.process.stop(TERMINATION).await) {
            (true, _) => "the workspace was suspended before the agent gave a result".into(),
            (false, exit) if exit.success() => format!(
                "the agent ended without a result ({exit}). That counts as a failure, because it \
                 never said that its work was done (with the cursor_complete tool)"
            ),
            (false, exit) => format!("the agent ended without a result ({exit})"),
        }
    }

    async fn keep_saving(&self) {
        let mut reader = self.log.reader();
        loop {
            tokio::time::sleep(SAVE_EVERY).await;
            self.log.save().await;
            reader.grown().await;
        }
    }

    async fn copy_text(&self, mut pipe: pipe::Receiver) {
        let mut pending = Vec::new();
        loop {
            pending.reserve(16 << 10);
            if !pipe.read_buf(&mut pending).await.is_ok_and(|read| read > 0) {
                return self.log.append(&String::from_utf8_lossy(&pending));
            }
            self.log.append(&self.secrets.release(&mut pending));
        }
    }

    async fn read_records(&self, pipe: Option<pipe::Receiver>, reader: &mut Reader) {
        let Some(mut lines) = pipe.map(|pipe| Lines::new(pipe, RECORD_BYTES)) else {
            return;
        };
        while let Some(line) = lines.next().await {
            let before = reader.usage.clone();
            match line {
                Line::Text(line) => self.log.append(&reader.read(&self.secrets.hide(line))),
                Line::TooLong => self.log.append("[a line of over 16 MiB was dropped]\n"),
            }
            if reader.usage != before {
                self.report(&reader.usage);
            }
        }
    }

    fn report(&self, usage: &Usage) {
        let duration_ms = self
            .started
            .elapsed()
            .as_millis()
            .try_into()
            .unwrap_or(u64::MAX);
        self.context.host.set_usage(
            &self.cursor,
            Usage {
                duration_ms,
                ..usage.clone()
            },
        );
    }
}
