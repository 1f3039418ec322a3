//! Cursors that come with an agent or a worktree, from their creation to their end.

use agora_agents::{Identity, PATIENCE, Prepared, START_PATIENCE};
use agora_api::link::DeclaredCursor;
use agora_api::{
    Actor, Code, CreatedCursor, CursorId, CursorStatus, Error, NewCursor, Permission, Result,
    limits,
};
use jiff::Timestamp;

use crate::workspace::Workspace;

impl Workspace {
    /// A refusal leaves no cursor, folder or branch behind.
    pub async fn launch(
        &self,
        actor: &Actor,
        request: &NewCursor,
        identity: Identity,
    ) -> Result<CreatedCursor> {
        let runs_anything = request.worktree.is_some()
            || request
                .launch
                .iter()
                .any(|launch| launch.adapter == "command");
        if runs_anything
            && !self
                .grant(actor)?
                .permissions
                .contains(&Permission::Process)
        {
            let message = "a worktree and the command adapter need the process permission, which this cursor lacks";
            return Err(Error::new(Code::Forbidden, message));
        }
        let id = identity.cursor.clone();
        let prepared = self
            .agents
            .launcher
            .prepare(
                &id,
                request.launch.as_ref(),
                request.worktree.as_ref(),
                PATIENCE,
            )
            .await?;
        let created = match self.enlist(actor, request, identity).await {
            Ok(created) => created,
            Err(error) => {
                prepared.discard().await;
                return Err(error);
            }
        };
        if let Err(error) = self.start_agent(prepared, &id, created.token.clone()).await {
            self.ledger.apply(|state| {
                state
                    .team
                    .forget(&id, "its agent could not be started", Timestamp::now())
            });
            return Err(error);
        }
        Ok(CreatedCursor {
            cursor: self.cursor(&Actor::Admin, &id).unwrap_or(created.cursor),
            ..created
        })
    }

    /// There is no caller to refuse, so the cursor fails instead.
    pub async fn launch_declared(self, object: DeclaredCursor) {
        let DeclaredCursor {
            id,
            launch,
            worktree,
            ..
        } = &object;
        let launched = async {
            // Once its agent may have run, no crash must let it run again.
            self.ledger.flush().await?;
            let prepared = self
                .agents
                .launcher
                .prepare(id, launch.as_ref(), worktree.as_ref(), START_PATIENCE)
                .await?;
            self.start_agent(prepared, id, self.declared_token(&object))
                .await
        };
        if let Err(Error { mut message, .. }) = launched.await {
            message.truncate(message.floor_char_boundary(limits::NOTE_BYTES));
            let _ = self
                .ledger
                .apply(|state| state.team.fail(id, message, Timestamp::now()));
        }
    }

    /// Tells the agents of a cursor that has ended, been forgotten or left.
    pub fn release_agent(&self, id: &CursorId) {
        let status = self
            .ledger
            .read()
            .team
            .record(id)
            .map(|record| record.cursor.status);
        self.agents.cursor_ended(
            id,
            !matches!(status, Ok(CursorStatus::Done | CursorStatus::Failed)),
        );
    }

    /// Runners end their programs with the pod-agent, so at its start no agent is running and no worktree is being made.
    pub fn bury_earlier_agents(&self) {
        let launcher = &self.agents.launcher;
        let holders = launcher.worktree_holders();
        self.ledger.apply(|state| {
            let launched = state
                .team
                .live()
                .filter(|record| record.cursor.adapter.is_some());
            for id in launched
                .map(|record| record.id().clone())
                .collect::<Vec<_>>()
            {
                let reason = "the workspace restarted before the agent gave a result";
                let _ = state.team.fail(&id, reason.into(), Timestamp::now());
            }
            for id in holders.iter().filter(|id| launcher.worktree(id).is_none()) {
                let reason = "the workspace restarted before the cursor's worktree was made";
                let _ = state.team.fail(id, reason.into(), Timestamp::now());
            }
        });
        for id in holders.iter().filter(|id| !self.is_live(id)) {
            self.release_agent(id);
        }
    }

    async fn start_agent(&self, prepared: Prepared, id: &CursorId, token: String) -> Result<()> {
        let ready = async {
            let cursor = self.cursor(&Actor::Admin, id)?;
            let display = if cursor.adapter.is_some() {
                Some(self.machine().await?.desktop.display())
            } else {
                None
            };
            self.ledger
                .read()
                .team
                .record(id)?
                .check_live()
                .map(|()| (cursor, display))
        };
        let (cursor, display) = match ready.await {
            Ok(ready) => ready,
            Err(error) => {
                prepared.discard().await;
                return Err(error);
            }
        };
        prepared.start(token, &cursor.goal, display).await?;
        if !self.is_live(id) {
            // It may have ended before there was anything to stop.
            self.release_agent(id);
        } else if cursor.adapter.is_some() {
            self.ledger
                .apply(|state| state.team.begin(id, Timestamp::now()));
        }
        Ok(())
    }

    fn is_live(&self, id: &CursorId) -> bool {
        self.ledger
            .read()
            .team
            .record(id)
            .is_ok_and(|record| record.is_live())
    }
}
