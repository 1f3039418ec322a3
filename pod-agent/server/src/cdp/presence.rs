//! Makes a client's commands count as use of the workspace. The open connection alone does not.

use std::time::Duration;

use agora_api::{Actor, Result};
use agora_coordination::Medium;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::workspace::{Grant, HeldPrograms, Workspace};

/// Asking the lifecycle for each command would slow a script, so one answer covers those that follow within this.
/// A freeze, restore or suspend then gets its turn, however busy the script is.
const LEASE: Duration = Duration::from_millis(250);
/// A command that is waiting for its page keeps the workspace awake for as long as a tool call could.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub enum Presence {
    #[default]
    Quiet,
    Sending {
        since: Instant,
        in_use: Grant,
        _programs: HeldPrograms,
    },
    AwaitingReplies {
        since: Instant,
        checked: Instant,
        in_use: Grant,
    },
}

impl Presence {
    /// Call before each command. It thaws the programs, and waits out a copy or a restore.
    pub async fn renew(&mut self, workspace: &Workspace, actor: &Actor) -> Result<()> {
        if matches!(self, Self::Sending { since, .. } if since.elapsed() < LEASE) {
            return Ok(());
        }
        let lifecycle = &workspace.lifecycle;
        let in_use = lifecycle.begin_use().await?;
        *self = Self::Quiet;
        *self = Self::Sending {
            _programs: lifecycle.programs().await?,
            since: Instant::now(),
            in_use,
        };
        if let Some(id) = actor.cursor() {
            workspace.ledger.apply(|state| {
                state.team.begin_as_script(id, Timestamp::now());
                state.team.note_medium(id, Medium::Browser);
            });
        }
        Ok(())
    }

    /// When [`Self::fade`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Quiet => None,
            Self::Sending { since, .. } => Some(*since + LEASE),
            Self::AwaitingReplies { checked, .. } => Some(*checked + LEASE),
        }
    }

    pub fn fade(&mut self, unanswered: usize) {
        let now = Instant::now();
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        *self = match std::mem::take(self) {
            Self::Sending { since, in_use, .. } | Self::AwaitingReplies { since, in_use, .. }
                if unanswered > 0 && now < since + LONGEST_WAIT =>
            {
                Self::AwaitingReplies {
                    since,
                    checked: now,
                    in_use,
                }
            }
            _ => Self::Quiet,
        };
    }
}
