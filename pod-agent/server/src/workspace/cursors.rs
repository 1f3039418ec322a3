//! Operations on cursors, on behalf of whoever may reach them.

use std::time::Duration;

use agora_agents::Identity;
use agora_api::token::{self, CursorClaims, TokenHash, WorkspaceKey};
use agora_api::{
    Actor, Code, CreatedCursor, Cursor, CursorId, Error, Message, NewCursor, Permission, Result,
    Transfer, WorkspaceId,
};
use agora_coordination::{Recruit, Team, cursor_name};
use jiff::Timestamp;

use super::Workspace;
use super::machine::tabs_to_reopen;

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

impl Workspace {
    pub async fn authenticate_cursor(&self, token: &str) -> Result<CursorId> {
        let hash = TokenHash::of(token);
        let known = || {
            Ok(self
                .ledger
                .read()
                .team
                .by_token(&hash)
                .map(|record| record.id().clone()))
        };
        if let Some(id) = known()? {
            return Ok(id);
        }
        let claims: CursorClaims = self.setup.key.verify(token, Timestamp::now())?;
        if self.ledger.read().team.has_departed(&claims.cursor) || !self.gate.is_open() {
            return Err(Error::new(
                Code::NotExecuted,
                format!("cursor {} is not here at present; try again", claims.cursor),
            ));
        }
        let wait = if claims.nonce.starts_with(MADE_HERE) {
            Duration::ZERO
        } else {
            DECLARATION_WAIT
        };
        self.wait_for(wait, known).await?.ok_or_else(|| {
            let why = self
                .pod_status()
                .problem
                .filter(|problem| problem.contains(claims.cursor.as_str()));
            Error::new(
                Code::Unauthorized,
                why.unwrap_or_else(|| format!("cursor {} no longer exists", claims.cursor)),
            )
        })
    }

    pub async fn create_cursor(&self, actor: &Actor, request: NewCursor) -> Result<CreatedCursor> {
        request
            .workspace
            .iter()
            .try_for_each(|workspace| self.check_is(workspace))?;
        let identity = new_identity(
            &self.setup.id,
            &self.setup.key,
            request.name.as_deref().unwrap_or_default().trim(),
        );
        if request.launch.is_none() && request.worktree.is_none() {
            return self.enlist(actor, &request, identity).await;
        }
        let actor = actor.clone();
        self.uninterrupted(|this| async move { this.launch(&actor, &request, identity).await })
            .await
    }

    /// Creates the cursor itself, and starts nothing.
    pub async fn enlist(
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
        let grant = request
            .permissions
            .clone()
            .unwrap_or_else(Permission::defaults)
            .into();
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

    pub fn cursor(&self, actor: &Actor, reference: &CursorId) -> Result<Cursor> {
        Ok(self
            .ledger
            .read()
            .team
            .find(actor, reference)?
            .cursor
            .clone())
    }

    /// All that `actor` reaches, oldest first.
    pub fn cursors(&self, actor: &Actor) -> Vec<Cursor> {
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
    pub async fn delete_cursor(&self, actor: &Actor, reference: &CursorId) -> Result<Cursor> {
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

    /// `permit` is the gateway's word that a person who calls controls the destination.
    pub async fn transfer(
        &self,
        actor: &Actor,
        reference: &CursorId,
        transfer: Transfer,
        permit: Option<String>,
    ) -> Result<Cursor> {
        let cursor = self.cursor(actor, reference)?;
        if actor.cursor() == Some(&cursor.id) {
            return Err(Error::new(
                Code::Forbidden,
                "a cursor cannot transfer itself, only its descendants",
            ));
        }
        match transfer {
            Transfer {
                workspace: Some(to),
                parent,
            } if self.check_is(&to).is_err() => {
                self.send_away(actor, cursor, to, parent, permit).await
            }
            Transfer {
                parent: Some(parent),
                ..
            } => {
                self.change_cursor(actor, reference, |team, id| {
                    team.reparent(id, &team.find(actor, &parent)?.id().clone())
                })
                .await
            }
            Transfer { parent: None, .. } => Err(Error::invalid(
                "give the new parent, another workspace, or both",
            )),
        }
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
        self.wait_for(wait, enough).await?;
        references
            .iter()
            .map(|reference| self.cursor(actor, reference))
            .collect()
    }

    /// Frees the tabs and seats of cursors that have ended or left.
    pub(super) async fn release_ended(&self) {
        for cursor in self.ledger.take_released() {
            self.bookmarks.lock().forget(&cursor);
            self.release_agent(&cursor);
            match self.running_machine() {
                Some(machine) => {
                    machine.browser.release(&cursor);
                    machine.desktop.release(&cursor).await;
                }
                None => self.ledger.apply(|state| {
                    state.desk.tabs = tabs_to_reopen(state, state.desk.tabs.clone())
                }),
            }
        }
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
        self.forbidden_input_stopped().await;
        Ok(cursor)
    }
}
