//! What the pod asks of the cluster. It has no credentials, so each request goes up the status
//! stream, and the controller's answer comes back with the next declaration.

use agora_api::link::{Adoption, Reply, Request};
use agora_api::{
    Actor, Code, CreatedWorkspace, Cursor, CursorId, Error, NewWorkspace, Permission, Result,
    WorkspaceId, check_name, limits, token,
};
use jiff::Timestamp;

use super::{OnDrop, Workspace};

const OPEN_REQUESTS: usize = 16;

impl Workspace {
    pub async fn create_workspace(
        &self,
        actor: &Actor,
        workspace: NewWorkspace,
    ) -> Result<CreatedWorkspace> {
        check_name("name", workspace.name.name())?;
        workspace.config.check()?;
        let permissions = self.permissions_to_pass_on(actor)?;
        self.ask_for_workspace(Request::Create {
            workspace,
            permissions,
            tree: self.tree_of(actor),
        })
        .await
    }

    pub async fn fork(&self, actor: &Actor, name: String) -> Result<CreatedWorkspace> {
        check_name("name", &name)?;
        let permissions = self.permissions_to_pass_on(actor)?;
        self.ask_for_workspace(Request::Fork {
            name,
            permissions,
            tree: self.tree_of(actor),
        })
        .await
    }

    /// This workspace and those made from it.
    pub async fn related_workspaces(&self) -> Result<Vec<agora_api::Workspace>> {
        if self.is_standalone() {
            return Ok(vec![self.describe()]);
        }
        match self.ask(Request::List).await? {
            Reply::Workspaces(workspaces) => Ok(workspaces),
            _ => Err(misunderstood()),
        }
    }

    pub async fn adopt(&self, adoption: Adoption) -> Result<()> {
        let _pass = self.gate.admit(true).await?;
        self.commit(|state| state.team.adopt(adoption, Timestamp::now()))
            .await
    }

    pub async fn dismiss(&self, cursors: Vec<CursorId>) -> Result<()> {
        self.commit(|state| {
            state.team.dismiss(&cursors, Timestamp::now());
            Ok(())
        })
        .await
    }

    /// The controller decides whether the destination is open to the caller, by its tree or by its `permit`.
    pub(super) async fn send_away(
        &self,
        actor: &Actor,
        cursor: Cursor,
        to: WorkspaceId,
        parent: Option<CursorId>,
        permit: Option<String>,
    ) -> Result<Cursor> {
        if !self
            .grant(actor)?
            .permissions
            .contains(&Permission::Workspace)
        {
            return Err(Error::new(
                Code::Forbidden,
                "moving a cursor to another workspace needs the workspace permission",
            ));
        }
        let namespace = self.setup.id.namespace();
        let (to, parent) = (
            to.within(namespace),
            parent.map(|parent| parent.within(namespace)),
        );
        let tree = self.tree_of(actor);
        self.uninterrupted(|this| async move {
            let adoption = this
                .ledger
                .apply(|state| state.team.prepare_departure(&cursor.id, parent.clone()))?;
            let request = Request::Transfer {
                to: to.clone(),
                adoption: adoption.clone(),
                tree,
                permit,
            };
            if let Err(error) = this.ask(request).await {
                this.ledger
                    .apply(|state| state.team.stay(&adoption.cursors));
                return Err(error);
            }
            this.commit(|state| {
                state.team.depart(&adoption, &to, Timestamp::now());
                Ok(Cursor {
                    workspace: to,
                    parent,
                    ..cursor
                })
            })
            .await
        })
        .await
    }

    fn tree_of(&self, actor: &Actor) -> Option<String> {
        self.ledger.read().team.tree_of(actor.cursor()?)
    }

    /// A role's allow-list cannot follow a token into another workspace, so it bars making one.
    fn permissions_to_pass_on(&self, actor: &Actor) -> Result<agora_api::Permissions> {
        let grant = self.grant(actor)?;
        let barred = || {
            Error::new(
                Code::Forbidden,
                "a cursor that is bound by a role cannot create or fork workspaces",
            )
        };
        grant
            .tools
            .is_none()
            .then_some(grant.permissions)
            .ok_or_else(barred)
    }

    async fn ask_for_workspace(&self, request: Request) -> Result<CreatedWorkspace> {
        match self.ask(request).await? {
            Reply::Created(created) => Ok(*created),
            _ => Err(misunderstood()),
        }
    }

    async fn ask(&self, request: Request) -> Result<Reply> {
        if self.is_standalone() {
            return Err(Error::new(
                Code::Refused,
                "standalone mode has one workspace; more need Agora on Kubernetes",
            ));
        }
        if self.live.borrow().requests.len() >= OPEN_REQUESTS {
            return Err(Error::new(
                Code::LimitReached,
                format!("{OPEN_REQUESTS} requests to the cluster are open already"),
            ));
        }
        let (id, mut declared) = (token::random_secret(), self.declared.subscribe());
        self.live
            .send_modify(|live| drop(live.requests.insert(id.clone(), request)));
        let (live, open) = (self.live.clone(), id.clone());
        let _withdrawn =
            OnDrop::new(move || live.send_modify(|live| drop(live.requests.remove(&open))));

        let answered = async {
            declared
                .wait_for(|declared| declared.replies.contains_key(&id))
                .await
                .ok()?
                .replies
                .get(&id)
                .cloned()
        };
        let silent = || {
            Error::new(
                Code::Timeout,
                "the controller did not answer in time; check whether it was done before repeating",
            )
        };
        // Whatever the controller ran into, this call has begun and must not be replayed.
        let final_error = |error: Error| {
            if error.code == Code::NotExecuted {
                Error {
                    code: Code::Unavailable,
                    ..error
                }
            } else {
                error
            }
        };
        tokio::time::timeout(limits::WAIT, answered)
            .await
            .ok()
            .flatten()
            .ok_or_else(silent)?
            .map_err(final_error)
    }
}

fn misunderstood() -> Error {
    Error::new(
        Code::Internal,
        "the controller's answer does not fit the request",
    )
}
