//! The `cursor_` tools.

use std::time::Duration;

use agora_api::agents::OwnWorktree;
use agora_api::tools::team::{
    Activity, Control, ControlOp, Inbox, Message, Report, Spawn, Status, Wait,
};
use agora_api::{
    Cursor, CursorId, CursorStatus, Error, NewCursor, Progress, Result, ToolOutput, Transfer,
    limits,
};
use agora_outline::quote;
use jiff::Timestamp;
use serde_json::Value;

use super::{Session, TEXT_BYTES, clipped, grants, listing};
use crate::caller::own_cursor;

const BRIEF: usize = 120;

impl Session {
    pub(super) async fn spawn(&self, spawn: Spawn) -> Result<ToolOutput> {
        let Spawn {
            name,
            goal,
            permissions,
            credentials,
            budget,
            launch,
            worktree,
        } = spawn;
        let asked = credentials.unwrap_or_default();
        let request = NewCursor {
            name,
            goal,
            permissions,
            credentials: asked.clone(),
            budget,
            launch,
            worktree,
            ..NewCursor::default()
        };
        let created = self
            .workspace
            .launches
            .create_cursor(&self.actor, request)
            .await?;
        let mut lines = vec![format!(
            "Spawned {} with permissions: {}.",
            created.cursor.id,
            permissions_of(&created.cursor)
        )];
        lines.extend(grants::of_child(&asked, &created.cursor));
        lines.extend(self.worktree_of(&created.cursor.id));
        let next = match created.cursor.adapter {
            Some(_) => "Its agent is running; cursor_wait gives its result.".into(),
            None => format!(
                "Give its agent this token, shown only once: {}",
                created.token
            ),
        };
        lines.push(next);
        Ok(ToolOutput::text(lines.join("\n")).with_data(&created))
    }

    pub(super) async fn status(&self, call: Status) -> Result<ToolOutput> {
        let id = own_cursor(&self.actor)?;
        if call.withdraw_request {
            self.workspace
                .cursors
                .commit(|state| state.team.withdraw_request(id, Timestamp::now()))
                .await?;
        }
        let Some(activity) = call.status else {
            let own = self.workspace.cursors.get(&self.actor, id)?;
            let unread = self.workspace.ledger.read().team.unread(id);
            let mut lines = self.describe(&own);
            lines.extend(grants::of_own(&own, &self.workspace.keyring.list_for(id)));
            lines.push(format!("unread messages: {unread}"));
            return Ok(ToolOutput::text(lines.join("\n")).with_data(&own));
        };
        let status = match activity {
            Activity::Running => CursorStatus::Running,
            Activity::Thinking => CursorStatus::Thinking,
            Activity::Executing => CursorStatus::Executing,
            Activity::Waiting => CursorStatus::Waiting,
            Activity::Blocked => CursorStatus::Blocked,
        };
        let status = self
            .workspace
            .cursors
            .commit(|state| state.team.set_status(id, status, Timestamp::now()))
            .await?;
        if status == CursorStatus::NeedsHuman {
            return Ok(self.acknowledge(
                "Your status stays needs_human, as your request still waits for a person. withdraw_request takes it back.",
            ));
        }
        Ok(self.acknowledge(&format!("Your status is {status}.")))
    }

    pub(super) async fn report(&self, Report { text, percent }: Report) -> Result<ToolOutput> {
        if let Some(percent) = percent.filter(|percent| !(0.0..=100.0).contains(percent)) {
            return Err(Error::invalid(format!(
                "percent must be 0 to 100, not {percent}"
            )));
        }
        let (id, progress) = (
            own_cursor(&self.actor)?,
            Progress {
                text,
                percent: percent.map(|percent| percent.round() as u8),
            },
        );
        self.workspace
            .cursors
            .commit(|state| state.team.report(id, progress, Timestamp::now()))
            .await?;
        Ok(self.acknowledge("Reported."))
    }

    pub(super) async fn complete(&self, result: Value) -> Result<ToolOutput> {
        let id = own_cursor(&self.actor)?;
        self.workspace
            .cursors
            .commit(|state| state.team.complete(id, result, Timestamp::now()))
            .await?;
        Ok(ToolOutput::text(
            "Done. Your result is saved, and this token can do no more.",
        ))
    }

    pub(super) async fn fail(&self, reason: String) -> Result<ToolOutput> {
        let id = own_cursor(&self.actor)?;
        self.workspace
            .cursors
            .commit(|state| state.team.fail(id, reason, Timestamp::now()))
            .await?;
        Ok(ToolOutput::text(
            "Recorded as failed. This token can do no more.",
        ))
    }

    pub(super) async fn inbox(&self, Inbox { since, wait_ms }: Inbox) -> Result<ToolOutput> {
        let (id, ledger) = (own_cursor(&self.actor)?, &self.workspace.ledger);
        let read = || {
            Ok(
                Some(ledger.apply(|state| state.team.read_inbox(id, since))?)
                    .filter(|messages| !messages.is_empty()),
            )
        };
        let messages = self
            .workspace
            .events
            .wait_for(limits::wait(wait_ms, Duration::ZERO), read)
            .await?
            .unwrap_or_default();
        let lines: Vec<_> = messages
            .iter()
            .map(|message| {
                format!(
                    "#{} from {}: {}",
                    message.id,
                    message.from,
                    quote(&message.text)
                )
            })
            .collect();
        let text = if lines.is_empty() {
            "No new messages.".into()
        } else {
            lines.join("\n")
        };
        Ok(self.acknowledge(&text).with_data(&messages))
    }

    pub(super) async fn message(&self, Message { to, text }: Message) -> Result<ToolOutput> {
        let message = self
            .workspace
            .cursors
            .message(&self.actor, &to, text)
            .await?;
        Ok(ToolOutput::text(format!("Sent to {to}.")).with_data(&message))
    }

    pub(super) fn list(&self) -> ToolOutput {
        let cursors = self.workspace.cursors.list(&self.actor);
        let is_root = |cursor: &&Cursor| {
            !cursors
                .iter()
                .any(|other| cursor.parent.as_ref() == Some(&other.id))
        };
        let (mut pending, mut lines): (Vec<_>, _) = (
            cursors
                .iter()
                .filter(is_root)
                .rev()
                .map(|root| (0, root))
                .collect(),
            Vec::new(),
        );
        while let Some((depth, cursor)) = pending.pop() {
            lines.push(format!("{}{}", "  ".repeat(depth), line(cursor, BRIEF)));
            let children = cursors
                .iter()
                .filter(|child| child.parent.as_ref() == Some(&cursor.id));
            pending.extend(children.rev().map(|child| (depth + 1, child)));
        }
        ToolOutput::text(listing(
            lines,
            "There are no cursors.",
            "cursor_get shows any one",
        ))
        .with_data(&cursors)
    }

    pub(super) fn get(&self, reference: &CursorId) -> Result<ToolOutput> {
        let cursor = self.workspace.cursors.get(&self.actor, reference)?;
        let mut lines = self.describe(&cursor);
        let credentials = &cursor.grant.credentials;
        if !credentials.is_empty() {
            lines.push(format!("credentials: {}", grants::joined(credentials)));
        }
        Ok(ToolOutput::text(lines.join("\n")).with_data(&cursor))
    }

    fn describe(&self, cursor: &Cursor) -> Vec<String> {
        let mut lines = vec![
            line(cursor, usize::MAX),
            format!("goal: {}", quote(&cursor.goal)),
        ];
        lines.push(format!("permissions: {}", permissions_of(cursor)));
        lines.extend(
            cursor
                .parent
                .as_ref()
                .map(|parent| format!("parent: {parent}")),
        );
        lines.extend(self.worktree_of(&cursor.id));
        lines.extend(
            cursor
                .usage
                .as_ref()
                .map(|usage| format!("usage: {}", serde_json::json!(usage))),
        );
        lines
    }

    fn worktree_of(&self, id: &CursorId) -> Option<String> {
        let OwnWorktree {
            path,
            branch,
            first_port,
            last_port,
        } = self.workspace.agents.launcher.worktree(id)?;
        Some(format!(
            "worktree: {path} on branch {branch}, with ports {first_port}-{last_port}"
        ))
    }

    pub(super) async fn wait(
        &self,
        Wait {
            mut cursors,
            any,
            wait_ms,
        }: Wait,
    ) -> Result<ToolOutput> {
        if cursors.is_empty() {
            let children = self
                .workspace
                .cursors
                .list(&self.actor)
                .into_iter()
                .filter(|cursor| cursor.parent.as_ref() == self.actor.cursor());
            cursors = children.map(|cursor| cursor.id).collect();
        }
        let cursors = self
            .workspace
            .cursors
            .wait_until_ended(
                &self.actor,
                &cursors,
                any,
                limits::wait(wait_ms, limits::DEFAULT_WAIT),
            )
            .await?;
        let share = (TEXT_BYTES / cursors.len().max(1))
            .saturating_sub(100)
            .max(BRIEF);
        let text = listing(
            cursors.iter().map(|cursor| line(cursor, share)),
            "You have no children.",
            "name fewer cursors",
        );
        let summary = match cursors
            .iter()
            .filter(|cursor| !cursor.status.has_ended())
            .count()
        {
            0 => String::new(),
            live if any => {
                format!("\n{live} still running; call cursor_wait again, naming only those.")
            }
            live => format!("\n{live} still running; call cursor_wait again."),
        };
        Ok(self
            .acknowledge(&format!("{text}{summary}"))
            .with_data(&cursors))
    }

    pub(super) async fn control(&self, control: Control) -> Result<ToolOutput> {
        let (
            Self {
                workspace: here,
                actor,
            },
            Control {
                cursor,
                op,
                reason,
                parent,
                workspace,
            },
        ) = (self, control);
        let cursor = match op {
            ControlOp::Pause => here.cursors.pause(actor, &cursor).await?,
            ControlOp::Resume => here.cursors.resume(actor, &cursor).await?,
            ControlOp::Cancel => here.cursors.cancel(actor, &cursor, reason).await?,
            ControlOp::Transfer => {
                here.cluster
                    .transfer(actor, &cursor, Transfer { parent, workspace }, None)
                    .await?
            }
        };
        let parent = cursor
            .parent
            .as_ref()
            .map(|parent| format!(", under {parent}"))
            .unwrap_or_default();
        Ok(ToolOutput::text(format!(
            "{} is {}, in {}{parent}.",
            cursor.id, cursor.status, cursor.workspace
        ))
        .with_data(&cursor))
    }

    /// Mentions unread messages, since nothing else can reach an agent between its calls.
    pub(super) fn acknowledge(&self, text: &str) -> ToolOutput {
        match self
            .actor
            .cursor()
            .map_or(0, |id| self.workspace.ledger.read().team.unread(id))
        {
            0 => ToolOutput::text(text),
            unread => ToolOutput::text(format!(
                "{text}\nUnread messages: {unread}; see cursor_inbox."
            )),
        }
    }
}

/// A cursor with what matters most about it now, in at most `room` characters of that.
fn line(cursor: &Cursor, room: usize) -> String {
    let detail = match (&cursor.result, &cursor.reason, &cursor.progress) {
        (Some(result), _, _) => format!(" result: {result}"),
        (None, Some(reason), _) => format!(" reason: {}", quote(reason)),
        (
            None,
            None,
            Some(Progress {
                text,
                percent: Some(percent),
            }),
        ) => format!(" {percent}% {}", quote(text)),
        (
            None,
            None,
            Some(Progress {
                text,
                percent: None,
            }),
        ) => format!(" {}", quote(text)),
        (None, None, None) => String::new(),
    };
    let shown = clipped(&detail, room);
    let rest = if shown == detail {
        ""
    } else {
        " (cursor_get has the rest)"
    };
    format!(
        "[{}] {} {}{shown}{rest}",
        cursor.id,
        quote(&cursor.name),
        cursor.status
    )
}

fn permissions_of(cursor: &Cursor) -> String {
    let names: Vec<_> = cursor
        .grant
        .permissions
        .iter()
        .map(ToString::to_string)
        .collect();
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}
