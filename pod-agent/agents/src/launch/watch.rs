//! Stays with one launched agent until its whole process tree is gone.

use std::time::{Duration, Instant};

use agora_api::agents::Usage;
use agora_runner::{Exit, Process};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::start::Agent;
use super::style::Reader;
use crate::models::Relays;
use crate::text::{Line, Lines, Secrets};

/// How long an agent may run on after its cursor has its result, to print its totals.
const AFTERWORD: Duration = Duration::from_secs(30);
const TERMINATION: Duration = Duration::from_secs(3);
/// A crash of the pod loses this much of a log at most.
const SAVE_EVERY: Duration = Duration::from_secs(2);
/// The containers of a pod that is killed go in any order. An agent that has lost its own waits this
/// long for the pod-agent to go too, before its cursor fails.
const LAST_CONTAINER: Duration = Duration::from_secs(3);
const RECORD_BYTES: usize = 16 << 20;
const REASON_BYTES: usize = 2000;
pub const SUSPENDED: &str = "the workspace was suspended before the agent gave a result";
pub const RESTARTED: &str = "the workspace restarted before the agent gave a result";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Working,
    Finished,
    Cancelled,
    Suspended,
}

/// Why an agent's process is gone.
enum End {
    /// The pod is going, and another will take its place.
    Restart,
    /// The cursor fails with this reason, unless it has ended already.
    Final(String),
}

pub struct Watched {
    pub agent: Agent,
    pub process: Process,
    pub started: Instant,
    pub secrets: Secrets,
    /// What the agent used in earlier pods.
    pub earlier: Usage,
    /// Whether this process went on with a conversation, rather than beginning one.
    pub is_resumed: bool,
}

impl Watched {
    /// `text` is logged as it is, and `records` are Claude's or Codex's JSON lines.
    pub async fn see_out(
        self,
        text: pipe::Receiver,
        records: Option<pipe::Receiver>,
        relays: Relays,
    ) {
        let mut reader = Reader::after(self.earlier.clone());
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
        drop(relays);
        self.report(&reader.usage);
        let agent = self.agent;
        match how {
            End::Restart => {
                agent.log.save().await;
                if !self.is_resumed && !reader.may_have_acted {
                    agent.launcher.saved.start_over(&agent.cursor).await;
                }
            }
            End::Final(how) => {
                let reason = match agent.log.end(REASON_BYTES) {
                    end if end.is_empty() => format!("{how}. It printed nothing"),
                    end => format!("{how}. Its log ends:\n{end}"),
                };
                agent.fail(reason).await;
            }
        }
    }

    async fn end_process(&self) -> End {
        let after = async |fate, delay| {
            let _ = self.agent.fate.clone().wait_for(|now| *now >= fate).await;
            tokio::time::sleep(delay).await;
        };
        tokio::select! {
            _ = self.process.wait() => {}
            () = after(Fate::Finished, AFTERWORD) => {}
            () = after(Fate::Cancelled, Duration::ZERO) => {}
            () = self.agent.launcher.context.closing.cancelled() => {}
            () = self.keep_saving() => {}
        }
        let launcher = &self.agent.launcher;
        let closing = &launcher.context.closing;
        let can_resume = launcher.saved.get(&self.agent.cursor).is_some();
        let exit = self.process.stop(TERMINATION).await;
        if can_resume && exit == Exit::Lost {
            let _ = tokio::time::timeout(LAST_CONTAINER, closing.cancelled()).await;
        }
        let fate = *self.agent.fate.borrow();
        if launcher.is_restarting() {
            return match fate {
                Fate::Working if can_resume => End::Restart,
                Fate::Working | Fate::Finished | Fate::Cancelled | Fate::Suspended => {
                    End::Final(RESTARTED.into())
                }
            };
        }
        End::Final(if closing.is_cancelled() || fate == Fate::Suspended {
            SUSPENDED.into()
        } else if exit.success() {
            format!(
                "the agent ended without a result ({exit}). That counts as a failure, because it \
                 never said that its work was done (with the cursor_complete tool)"
            )
        } else {
            format!("the agent ended without a result ({exit})")
        })
    }

    async fn keep_saving(&self) {
        let mut reader = self.agent.log.reader();
        loop {
            tokio::time::sleep(SAVE_EVERY).await;
            self.agent.log.save().await;
            reader.grown().await;
        }
    }

    async fn copy_text(&self, mut pipe: pipe::Receiver) {
        let mut pending = Vec::new();
        loop {
            pending.reserve(16 << 10);
            if !pipe.read_buf(&mut pending).await.is_ok_and(|read| read > 0) {
                return self.agent.log.append(&String::from_utf8_lossy(&pending));
            }
            self.agent.log.append(&self.secrets.release(&mut pending));
        }
    }

    async fn read_records(&self, pipe: Option<pipe::Receiver>, reader: &mut Reader) {
        let Some(mut lines) = pipe.map(|pipe| Lines::new(pipe, RECORD_BYTES)) else {
            return;
        };
        while let Some(line) = lines.next().await {
            let before = reader.usage.clone();
            let had_conversation = reader.conversation.is_some();
            match line {
                Line::Text(line) => self
                    .agent
                    .log
                    .append(&reader.read(&self.secrets.hide(line))),
                Line::TooLong => self
                    .agent
                    .log
                    .append("[a line of over 16 MiB was dropped]\n"),
            }
            if !had_conversation && let Some(id) = &reader.conversation {
                let saved = &self.agent.launcher.saved;
                saved
                    .note_conversation(&self.agent.cursor, id.clone())
                    .await;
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
        self.agent.launcher.context.host.set_usage(
            &self.agent.cursor,
            Usage {
                duration_ms: self.earlier.duration_ms.saturating_add(duration_ms),
                ..usage.clone()
            },
        );
    }
}
