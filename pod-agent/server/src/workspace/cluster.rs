//! What the pod asks of the cluster. It has no credentials, so each request goes up the status
//! stream, and the controller's answer comes back with the next declaration.

use std::collections::BTreeMap;
use std::sync::Arc;

use agora_api::link::{Adoption, Reply, Request};
use agora_api::{
    Actor, Code, CreatedWorkspace, Cursor, CursorId, Error, NewWorkspace, Permission, Result,
    Transfer, check_name, limits, token,
};
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Cursors, LatestDeclared, OnDrop, Setup, uninterrupted};
use crate::state::Ledger;

const OPEN_REQUESTS: usize = 16;

#[derive(Clone)]
pub struct Cluster {
    setup: Arc<Setup>,
    ledger: Ledger,
    declared: LatestDeclared,
    cursors: Cursors,
    /// The requests that await an answer, by id.
    requests: watch::Sender<BTreeMap<String, Request>>,
}

impl Cluster {
    pub(super) fn new(
        setup: &Arc<Setup>,
        ledger: &Ledger,
        declared: &LatestDeclared,
        cursors: &Cursors,
    ) -> Self {
        Self {
            setup: setup.clone(),
            ledger: ledger.clone(),
            declared: declared.clone(),
            cursors: cursors.clone(),
            requests: watch::Sender::default(),
        }
    }

    pub(super) fn open_requests(&self) -> watch::Receiver<BTreeMap<String, Request>> {
        self.requests.subscribe()
    }

    pub async fn create_workspace(
        &self,
        actor: &Actor,
        workspace: NewWorkspace,
    ) -> Result<CreatedWorkspace> {
        check_name("name", workspace.name.name())?;
        workspace.config.check(agora_api::AllowedArgs::Any)?;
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
        match self.ask(Request::List).await? {
            Reply::Workspaces(workspaces) => Ok(workspaces),
            _ => Err(misunderstood()),
        }
    }

    pub async fn adopt(&self, adoption: Adoption) -> Result<()> {
        self.cursors
            .commit(|state| state.team.adopt(adoption, Timestamp::now()))
            .await
    }

    pub async fn dismiss(&self, cursors: Vec<CursorId>) -> Result<()> {
        self.cursors
            .commit(|state| {
                state.team.dismiss(&cursors, Timestamp::now());
                Ok(())
            })
            .await
    }

    /// Moves a cursor and its descendants to another parent, another workspace, or both.
    ///
    /// `permit` is the gateway's word that a person who calls controls the destination.
    pub async fn transfer(
        &self,
        actor: &Actor,
        reference: &CursorId,
        Transfer { workspace, parent }: Transfer,
        permit: Option<String>,
    ) -> Result<Cursor> {
        let cursor = self.cursors.get(actor, reference)?;
        if actor.cursor() == Some(&cursor.id) {
            let message = "a cursor cannot transfer itself, only its descendants";
            return Err(Error::new(Code::Forbidden, message));
        }
        let Some(to) = workspace.filter(|to| self.setup.check_is(to).is_err()) else {
            let missing = || Error::invalid("give the new parent, another workspace, or both");
            let parent = parent.ok_or_else(missing)?;
            return self.cursors.reparent(actor, reference, &parent).await;
        };
        let permissions = self.cursors.grant(actor)?.permissions;
        if !permissions.contains(&Permission::Workspace) {
            let message = "moving a cursor to another workspace needs the workspace permission";
            return Err(Error::new(Code::Forbidden, message));
        }
        let namespace = self.setup.id.namespace();
        let mut moved = Cursor {
            workspace: to.within(namespace),
            parent: parent.map(|parent| parent.within(namespace)),
            ..cursor
        };
        moved.grant.credentials.clear();
        let this = self.clone();
        let tree = self.tree_of(actor);
        uninterrupted(async move { this.send_away(moved, tree, permit).await }).await
    }

    /// `moved` is the cursor as it will be. The controller decides whether the destination is open
    /// to the caller, by its `tree` or by its `permit`.
    async fn send_away(
        &self,
        moved: Cursor,
        tree: Option<String>,
        permit: Option<String>,
    ) -> Result<Cursor> {
        let adoption = self.ledger.apply(|state| {
            state
                .team
                .prepare_departure(&moved.id, moved.parent.clone())
        })?;
        let request = Request::Transfer {
            to: moved.workspace.clone(),
            adoption: adoption.clone(),
            tree,
            permit,
        };
        if let Err(error) = self.ask(request).await {
            self.ledger
                .apply(|state| state.team.stay(&adoption.cursors));
            return Err(error);
        }
        self.cursors
            .commit(|state| {
                state.team.depart(&adoption, &moved.workspace);
                Ok(moved)
            })
            .await
    }

    fn tree_of(&self, actor: &Actor) -> Option<String> {
        self.ledger.read().team.tree_of(actor.cursor()?)
    }

    /// A role's allow-list cannot follow a token into another workspace, so it bars making one.
    fn permissions_to_pass_on(&self, actor: &Actor) -> Result<agora_api::Permissions> {
        let mut grant = self.cursors.grant(actor)?;
        if grant.tools.is_some() {
            let message = "a cursor that is bound by a role cannot create or fork workspaces";
            return Err(Error::new(Code::Forbidden, message));
        }
        // A person may do anything, but a cursor gets `cdp` only where someone names it.
        if actor.cursor().is_none() {
            grant.permissions.remove(&Permission::Cdp);
        }
        Ok(grant.permissions)
    }

    async fn ask_for_workspace(&self, request: Request) -> Result<CreatedWorkspace> {
        match self.ask(request).await? {
            Reply::Created(created) => Ok(*created),
            _ => Err(misunderstood()),
        }
    }

    async fn ask(&self, request: Request) -> Result<Reply> {
        if self.setup.is_standalone() {
            return Err(Error::new(
                Code::Refused,
                "standalone mode has one workspace; more need Agora on Kubernetes",
            ));
        }
        if self.requests.borrow().len() >= OPEN_REQUESTS {
            return Err(Error::new(
                Code::LimitReached,
                format!("{OPEN_REQUESTS} requests to the cluster are open already"),
            ));
        }
        let id = token::random_secret();
        let _withdrawn = self.publish(id.clone(), request);

        let mut declared = self.declared.clone();
        let answered = declared.wait_for(|declared| declared.replies.contains_key(&id));
        let Ok(Ok(declared)) = tokio::time::timeout(limits::WAIT, answered).await else {
            let message =
                "the controller did not answer in time; check whether it was done before repeating";
            return Err(Error::new(Code::Timeout, message));
        };
        let mut reply = declared.replies[&id].clone();
        // That code was true of one of the controller's own calls, and may not be true of this one.
        if let Err(error) = &mut reply
            && error.code == Code::NotExecuted
        {
            error.code = Code::Unavailable;
        }
        reply
    }

    /// Puts a request in the pod's reports, until the returned guard is dropped.
    fn publish(&self, id: String, request: Request) -> OnDrop {
        self.requests.send_modify(|requests| {
            requests.insert(id.clone(), request);
        });
        let requests = self.requests.clone();
        OnDrop::new(move || {
            requests.send_modify(|requests| {
                requests.remove(&id);
            });
        })
    }
}

fn misunderstood() -> Error {
    Error::new(
        Code::Internal,
        "the controller's answer does not fit the request",
    )
}
