//! Cursors that come with an agent or a worktree, from their creation to their end.

use std::collections::BTreeSet;
use std::sync::Arc;

use agora_agents::{Agents, Identity, Interrupted, PATIENCE, Prepared, START_PATIENCE};
use agora_api::link::DeclaredCursor;
use agora_api::token::CursorClaims;
use agora_api::{
    Actor, Code, CreatedCursor, CursorId, Error, NewCursor, Permission, Result, limits,
};
use agora_coordination::lifecycle::{Admission, Summary};
use agora_credentials::Keyring;
use jiff::Timestamp;

use crate::state::Ledger;
use crate::workspace::{
    Cursors, Lifecycle, Programs, Setup, check_credential_names, new_identity, uninterrupted,
};

#[derive(Clone)]
pub struct Launches {
    setup: Arc<Setup>,
    ledger: Ledger,
    lifecycle: Lifecycle,
    agents: Arc<Agents>,
    cursors: Cursors,
    keyring: Keyring,
}

impl Launches {
    pub fn open(
        setup: &Arc<Setup>,
        ledger: &Ledger,
        lifecycle: &Lifecycle,
        agents: &Arc<Agents>,
        cursors: &Cursors,
        keyring: &Keyring,
    ) -> Self {
        let launches = Self {
            setup: setup.clone(),
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            agents: agents.clone(),
            cursors: cursors.clone(),
            keyring: keyring.clone(),
        };
        launches.take_over_earlier_agents();
        launches
    }

    /// Creates a cursor, with the agent and the worktree that it asks for.
    pub async fn create_cursor(&self, actor: &Actor, request: NewCursor) -> Result<CreatedCursor> {
        if let Some(workspace) = &request.workspace {
            self.setup.check_is(workspace)?;
        }
        check_credential_names(&self.keyring, actor, &request.credentials)?;
        let name = request.name.as_deref().unwrap_or_default().trim();
        let identity = new_identity(&self.setup.id, &self.setup.key, name);
        if request.launch.is_none() && request.worktree.is_none() {
            return self.cursors.create(actor, &request, identity).await;
        }
        let this = self.clone();
        let actor = actor.clone();
        uninterrupted(async move { this.launch(&actor, &request, identity).await }).await
    }

    /// The same token that the controller puts in the Cursor's Secret.
    pub fn declared_token(&self, object: &DeclaredCursor) -> String {
        self.token(&object.id, &object.uid)
    }

    /// A refusal leaves no cursor, folder or branch behind.
    async fn launch(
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
                .cursors
                .grant(actor)?
                .permissions
                .contains(&Permission::Process)
        {
            let message = "a worktree and the command adapter need the process permission, which this cursor lacks";
            return Err(Error::new(Code::Forbidden, message));
        }
        // While they are held, a freeze or a suspend waits, and so does not catch git halfway.
        let programs = self.lifecycle.programs().await?;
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
        let created = match self.cursors.create(actor, request, identity).await {
            Ok(created) => created,
            Err(error) => {
                prepared.discard().await;
                return Err(error);
            }
        };
        if let Err(error) = self
            .start_agent(prepared, &id, created.token.clone(), Ok(&programs))
            .await
        {
            self.ledger.apply(|state| {
                state
                    .team
                    .forget(&id, "its agent could not be started", Timestamp::now())
            });
            return Err(error);
        }
        Ok(CreatedCursor {
            cursor: self
                .cursors
                .get(&Actor::Admin, &id)
                .unwrap_or(created.cursor),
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
            // They are asked for only now, since preparing may have taken many minutes.
            let programs = self.lifecycle.programs().await;
            self.start_agent(
                prepared,
                id,
                self.declared_token(&object),
                programs.as_deref(),
            )
            .await
        };
        if let Err(Error { mut message, .. }) = launched.await {
            message.truncate(message.floor_char_boundary(limits::NOTE_BYTES));
            let _ = self
                .ledger
                .apply(|state| state.team.fail(id, message, Timestamp::now()));
        }
    }

    /// Runners end their programs with the pod-agent, so at its start no agent is running and no worktree is being made.
    /// Each agent that can be resumed gets a task for that, and the cursors of the others fail.
    fn take_over_earlier_agents(&self) {
        let launcher = &self.agents.launcher;
        let holders = launcher.worktree_holders();
        let mut interrupted = Vec::new();
        let mut resumable = BTreeSet::new();
        for agent in launcher.interrupted() {
            let id = agent.cursor().clone();
            let token = self.token(&id, agent.nonce());
            // A cursor of the same name with another token is not the one that this agent worked for.
            if !self.is_live(&id) || self.cursors.with_token(&token).as_ref() != Some(&id) {
                tokio::spawn(agent.discard());
                continue;
            }
            resumable.insert(id);
            interrupted.push((agent, token));
        }
        self.ledger.apply(|state| {
            let launched = state.team.live().filter(|record| {
                record.cursor.adapter.is_some() && !resumable.contains(record.id())
            });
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
            self.cursors.release_agent(id);
        }
        for (agent, token) in interrupted {
            tokio::spawn(self.clone().resume(agent, token));
        }
    }

    async fn resume(self, agent: Interrupted, token: String) {
        // The modules are declared by the time that calls are taken. A pod that only stands by never
        // takes any, and leaves the agent to the next one.
        let mut changes = self.lifecycle.changes();
        let is_decided = |summary: &Summary| match summary.admission {
            Admission::Open | Admission::Closed => true,
            Admission::NotYet | Admission::AwaitingImport => false,
        };
        tokio::select! {
            _ = changes.wait_for(is_decided) => {}
            () = agent.cursor_ended() => {}
        }
        if self.lifecycle.is_closed() {
            return;
        }
        let cursor = self.cursors.get(&Actor::Admin, agent.cursor());
        match cursor {
            Ok(cursor) if self.is_live(&cursor.id) => {
                agent
                    .resume(token, &cursor, self.lifecycle.programs())
                    .await;
            }
            Ok(_) | Err(_) => agent.discard().await,
        }
    }

    fn token(&self, cursor: &CursorId, nonce: &str) -> String {
        self.setup.key.sign(&CursorClaims {
            issuer: self.setup.id.clone(),
            cursor: cursor.clone(),
            nonce: nonce.into(),
        })
    }

    async fn start_agent(
        &self,
        prepared: Prepared,
        id: &CursorId,
        token: String,
        programs: Result<&Programs, &Error>,
    ) -> Result<()> {
        let ready = programs.map_err(Error::clone).and_then(|programs| {
            let state = self.ledger.read();
            let record = state.team.record(id)?;
            record.check_live()?;
            Ok((record.cursor.clone(), programs))
        });
        let (cursor, programs) = match ready {
            Ok(ready) => ready,
            Err(error) => {
                prepared.discard().await;
                return Err(error);
            }
        };
        let display = cursor.adapter.is_some().then(|| programs.desktop.display());
        prepared.start(token, &cursor.goal, display).await?;
        if !self.is_live(id) {
            // It may have ended before there was anything to stop.
            self.cursors.release_agent(id);
        } else if cursor.adapter.is_some() {
            self.ledger
                .apply(|state| state.team.begin(id, Timestamp::now()));
        }
        Ok(())
    }

    fn is_live(&self, id: &CursorId) -> bool {
        self.ledger.read().is_live(id)
    }
}
