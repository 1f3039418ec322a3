//! Operations on cursors, on behalf of whoever may reach them.

use std::sync::Arc;
use std::time::Duration;

use agora_agents::{Agents, Identity};
use agora_api::token::{self, CursorClaims, TokenHash, WorkspaceKey};
use agora_api::{
    Actor, CreatedCursor, Cursor, CursorId, CursorStatus, Error, Grant, Message, NewCursor,
    Permission, Result, WorkspaceId,
};
use agora_coordination::{Recruit, Team, cursor_name};
use agora_runner::Root;
use jiff::Timestamp;

use super::{Control, Events, Lifecycle, Setup, tabs};
use crate::state::{Ledger, State};

/// Starts the nonce of a token that this pod made, which a Cursor's UID never does.
const MADE_HERE: char = '_';
/// How long a token that the controller signed waits for its Cursor to be declared.
const DECLARATION_WAIT: Duration = Duration::from_secs(5);

/// A fresh id that starts with `name`, and its token.
pub fn new_identity(workspace: &WorkspaceId, key: &WorkspaceKey, name: &str) -> Identity {
    let cursor =
        CursorId::from(cursor_name(name, rand::random()).as_str()).within(workspace.namespace());
    let nonce = format!("{MADE_HERE}{:.22}", token::random_secret());
    Identity {
        token: key.sign(&CursorClaims {
            issuer: workspace.clone(),
            cursor: cursor.clone(),
            nonce,
        }),
        cursor,
    }
}

#[derive(Clone)]
pub struct Cursors {
    ledger: Ledger,
    lifecycle: Lifecycle,
    agents: Arc<Agents>,
    events: Events,
    control: Control,
}

impl Cursors {
    /// A workspace that is made again under the same name has another key. It inherits files and
    /// tabs from the earlier one, but no cursors.
    pub(super) fn open(
        setup: &Setup,
        ledger: &Ledger,
        lifecycle: &Lifecycle,
        agents: &Arc<Agents>,
        events: &Events,
        control: &Control,
    ) -> Self {
        let key = Some(TokenHash::of(&setup.key.encode()));
        ledger.apply(|state| {
            if state.desktop.key == key {
                return;
            }
            let earlier: Vec<_> = state.team.records().map(|it| it.id().clone()).collect();
            for id in earlier {
                let reason = "its workspace was deleted";
                state.team.forget(&id, reason, Timestamp::now());
            }
            state.desktop.key = key;
            state.desktop.imported = false;
        });
        ledger.take_released();
        Self {
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            agents: agents.clone(),
            events: events.clone(),
            control: control.clone(),
        }
    }

    /// Changes the state, frees what ended cursors held, and returns once the change is on disk.
    pub async fn commit<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let outcome = self.ledger.apply(change)?;
        self.release_ended().await;
        self.ledger.flush().await?;
        Ok(outcome)
    }

    pub fn with_token(&self, token: &str) -> Option<CursorId> {
        let state = self.ledger.read();
        let record = state.team.by_token(&TokenHash::of(token))?;
        Some(record.id().clone())
    }

    /// The controller hands out a declared cursor's token a moment before it declares the cursor, so
    /// such a token waits for that. One that this pod made does not.
    pub async fn await_declaration(&self, token: &str, claims: &CursorClaims) -> Option<CursorId> {
        let wait = if claims.nonce.starts_with(MADE_HERE) {
            Duration::ZERO
        } else {
            DECLARATION_WAIT
        };
        let known = || Ok(self.with_token(token));
        self.events.wait_for(wait, known).await.ok()?
    }

    /// The files that `actor` may read, write and upload. Programs and modules act on what they find in home, so the
    /// browser's permission alone does not reach it.
    pub fn files_of(&self, actor: &Actor) -> Result<Root> {
        let Some(id) = actor.cursor() else {
            return Ok(Root::Home);
        };
        let state = self.ledger.read();
        let permissions = &state.team.record(id)?.cursor.grant.permissions;
        let runs_programs = permissions.contains(&Permission::Process)
            || permissions.contains(&Permission::Desktop);
        Ok(if runs_programs {
            Root::Home
        } else {
            Root::BrowserFiles
        })
    }

    /// What `actor` may do now. RBAC has already judged those who are not cursors.
    pub fn grant(&self, actor: &Actor) -> Result<Grant> {
        match actor.cursor() {
            Some(id) => Ok(self.ledger.read().team.record(id)?.cursor.grant.clone()),
            None => Ok(Grant {
                permissions: Permission::ALL.into(),
                ..Grant::default()
            }),
        }
    }

    /// Creates the cursor itself, and starts nothing.
    pub async fn create(
        &self,
        actor: &Actor,
        request: &NewCursor,
        identity: Identity,
    ) -> Result<CreatedCursor> {
        let Identity { cursor: id, token } = identity;
        let name = request
            .name
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.is_empty());
        let grant = Grant {
            permissions: request
                .permissions
                .clone()
                .unwrap_or_else(Permission::defaults),
            credentials: request.credentials.clone(),
            ..Grant::default()
        };
        let cursor = self.commit(|state| {
            let parent = request.parent.as_ref().or(actor.cursor());
            let recruit = Recruit {
                name: name.unwrap_or(id.name()).into(),
                id,
                goal: request.goal.clone(),
                parent: parent
                    .map(|parent| state.team.find(actor, parent))
                    .transpose()?
                    .map(|parent| parent.id().clone()),
                grant,
                budget: request.budget.unwrap_or_default(),
                adapter: request.launch.as_ref().map(|launch| launch.adapter.clone()),
                token: TokenHash::of(&token),
            };
            state.team.spawn(recruit, Timestamp::now())
        });
        Ok(CreatedCursor {
            cursor: cursor.await?,
            token,
        })
    }

    pub fn get(&self, actor: &Actor, reference: &CursorId) -> Result<Cursor> {
        Ok(self
            .ledger
            .read()
            .team
            .find(actor, reference)?
            .cursor
            .clone())
    }

    /// All that `actor` reaches, oldest first.
    pub fn list(&self, actor: &Actor) -> Vec<Cursor> {
        let state = self.ledger.read();
        let reached = state
            .team
            .records()
            .filter(|record| state.team.reaches(actor, record.id()));
        let mut cursors: Vec<_> = reached.map(|record| record.cursor.clone()).collect();
        cursors.sort_by_key(|cursor| cursor.created_at);
        cursors
    }

    pub async fn cancel(
        &self,
        actor: &Actor,
        reference: &CursorId,
        reason: Option<String>,
    ) -> Result<Cursor> {
        let reason = reason.unwrap_or_else(|| format!("cancelled by {actor}"));
        self.change_cursor(actor, reference, |team, id| {
            team.cancel(id, &reason, Timestamp::now())
        })
        .await
    }

    /// Cancels a cursor and forgets it, unless a manifest would only create it again.
    pub async fn delete(&self, actor: &Actor, reference: &CursorId) -> Result<Cursor> {
        let cursor = self
            .cancel(actor, reference, Some(format!("deleted by {actor}")))
            .await?;
        self.commit(|state| {
            if !state
                .team
                .subtree(&cursor.id)
                .iter()
                .any(|member| state.team.is_declared(member))
            {
                state.team.forget(&cursor.id, "deleted", Timestamp::now());
            }
            Ok(cursor)
        })
        .await
    }

    pub async fn pause(&self, actor: &Actor, reference: &CursorId) -> Result<Cursor> {
        self.change_cursor(actor, reference, |team, id| {
            if actor.cursor() == Some(id) {
                return Err(Error::invalid(
                    "a cursor cannot pause itself; set its status to waiting instead",
                ));
            }
            team.pause(actor, id)
        })
        .await
    }

    pub async fn resume(&self, actor: &Actor, reference: &CursorId) -> Result<Cursor> {
        self.change_cursor(actor, reference, |team, id| team.resume(actor, id))
            .await
    }

    pub async fn message(&self, actor: &Actor, to: &CursorId, text: String) -> Result<Message> {
        self.commit(|state| state.team.send(actor, to, text, Timestamp::now()))
            .await
    }

    /// Gives a cursor a new parent in this workspace.
    pub(super) async fn reparent(
        &self,
        actor: &Actor,
        reference: &CursorId,
        parent: &CursorId,
    ) -> Result<Cursor> {
        self.change_cursor(actor, reference, |team, id| {
            let parent = team.find(actor, parent)?.id().clone();
            team.reparent(id, &parent)
        })
        .await
    }

    /// The cursors as they are when all have ended, or with `any` the first, or when time is up.
    pub async fn wait_until_ended(
        &self,
        actor: &Actor,
        references: &[CursorId],
        any: bool,
        wait: Duration,
    ) -> Result<Vec<Cursor>> {
        let enough = || {
            let state = self.ledger.read();
            let records = references
                .iter()
                .map(|reference| state.team.find(actor, reference));
            let live = records
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .filter(|record| record.is_live())
                .count();
            Ok((live == 0 || any && live < references.len()).then_some(()))
        };
        self.events.wait_for(wait, enough).await?;
        references
            .iter()
            .map(|reference| self.get(actor, reference))
            .collect()
    }

    /// Frees the tabs, seats and agents of cursors that have ended or left.
    pub(super) async fn release_ended(&self) {
        for cursor in self.ledger.take_released() {
            self.events.forget_reader(&cursor);
            self.release_agent(&cursor);
            match self.lifecycle.started_programs() {
                Some(programs) => {
                    programs.browser.release(&cursor);
                    programs.desktop.release(&cursor).await;
                }
                None => self.ledger.apply(|state| {
                    state.desktop.tabs = tabs::to_reopen(state, state.desktop.tabs.clone());
                }),
            }
        }
    }

    /// Tells the agents of a cursor that has ended, been forgotten or left.
    pub fn release_agent(&self, id: &CursorId) {
        let status = self
            .ledger
            .read()
            .team
            .record(id)
            .map(|it| it.cursor.status);
        let was_cancelled = !matches!(status, Ok(CursorStatus::Done | CursorStatus::Failed));
        self.agents.cursor_ended(id, was_cancelled);
    }

    /// Returns once the change is saved, and any input that it forbids has stopped.
    async fn change_cursor(
        &self,
        actor: &Actor,
        reference: &CursorId,
        change: impl FnOnce(&mut Team, &CursorId) -> Result<()>,
    ) -> Result<Cursor> {
        let changed = self.commit(|state| {
            let before = state.team.find(actor, reference)?.cursor.clone();
            change(&mut state.team, &before.id)?;
            Ok(state
                .team
                .record(&before.id)
                .map_or(before, |record| record.cursor.clone()))
        });
        let cursor = changed.await?;
        self.control.forbidden_input_stopped().await;
        Ok(cursor)
    }
}
