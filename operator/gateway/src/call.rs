//! One authenticated request, and the workspace that it is about.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::extract::{Query, flag, parse};
use agora_api::routes::{Cursors, People, Route};
use agora_api::shares::Reservation;
use agora_api::token::{Assertion, Subject};
use agora_api::{Code, CursorId, Error, Result, Role, WorkspaceId};
use agora_crds::Workspace;
use bytes::Bytes;
use http::request::Parts;
use jiff::Timestamp;
use kube::Api;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::auth::{Access, Caller, Identity, MIRROR_LAG, Scope, identify};
use crate::cache::{KnownWorkspace, no_workspace};
use crate::gateway::{Gateway, ask_kubernetes};
use crate::hold::Waking;

/// How long the watch may take to deliver an object that the API server has.
pub const WATCH_LAG: Duration = Duration::from_secs(10);
/// How often a stream's caller is checked again.
const RECHECK: Duration = Duration::from_secs(15);
/// With the time that a decision of RBAC is remembered, this ends a share link's streams within 5 s.
const RECHECK_LINK: Duration = Duration::from_secs(1);

pub struct Call {
    pub gateway: Arc<Gateway>,
    pub route: &'static Route,
    pub identity: Identity,
    pub request: Parts,
    pub arrived: Instant,
    /// The path's parameters, by their names in the route.
    pub params: HashMap<String, String>,
    /// Empty for an upload, which is never held whole.
    pub body: Bytes,
    /// The workspace that it asked for, whether or not that exists or allows it.
    pub asked_for: Option<WorkspaceId>,
    /// Set only once the caller is known to be allowed there.
    pub workspace: Option<Arc<KnownWorkspace>>,
    /// The highest role that has been confirmed there.
    role: Role,
    reservation: Reservation,
}

#[derive(Deserialize)]
struct Options {
    workspace: Option<WorkspaceId>,
    #[serde(default = "yes", deserialize_with = "flag")]
    wake: bool,
}

fn yes() -> bool {
    true
}

impl Call {
    pub fn new(
        gateway: Arc<Gateway>,
        route: &'static Route,
        identity: Identity,
        request: Parts,
        params: HashMap<String, String>,
    ) -> Result<Self> {
        let reservation = gateway.shares.admit(&party(&identity.caller, None))?;
        let role = if let People::With(role) = route.people {
            role
        } else {
            Role::Viewer
        };
        Ok(Self {
            gateway,
            route,
            identity,
            request,
            arrived: Instant::now(),
            params,
            body: Bytes::new(),
            asked_for: None,
            workspace: None,
            role,
            reservation,
        })
    }

    pub fn caller(&self) -> &Caller {
        &self.identity.caller
    }

    pub fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        Query::of(&self.request.uri)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.reservation.weigh(&self.body)?;
        parse(&self.body)
    }

    pub fn workspace(&self) -> Result<&Arc<KnownWorkspace>> {
        self.workspace
            .as_ref()
            .ok_or_else(|| Error::invalid("name a workspace, as in `?workspace=demo`"))
    }

    pub fn full_id(&self, id: &WorkspaceId) -> Result<WorkspaceId> {
        self.caller().full_id(&self.gateway, id)
    }

    pub fn full_cursor_id(&self, id: &str) -> Result<CursorId> {
        Ok(self.full_id(&id.into())?.as_str().into())
    }

    pub async fn require(&self, access: Access, scope: &Scope) -> Result<()> {
        self.caller().require(&self.gateway, access, scope).await
    }

    fn access(&self) -> Access {
        Access::of_route(self.route, self.role)
    }

    /// Refuses a kind of token that the route does not take, then settles the workspace if the URL or token names one.
    pub async fn authorise(&mut self) -> Result<()> {
        match self.caller() {
            Caller::Viewer { .. } if !self.route.takes_viewer_tokens => {
                return Err(Error::new(
                    Code::Forbidden,
                    "a viewer token opens streams and nothing else",
                ));
            }
            Caller::Cursor(_) if self.route.cursors == Cursors::None => {
                self.route.check_cursor(&Default::default())?
            }
            _ => {}
        }
        let (path, id) = (self.route.path, self.params.get("id").cloned());
        let in_query = self
            .query::<Options>()?
            .workspace
            .filter(|_| self.route.query.is_some());
        match (id, in_query, self.caller().home()) {
            (Some(id), ..) if path.starts_with("/v1/workspaces/") => {
                self.aim_at(&id.as_str().into()).await
            }
            (Some(id), _, None) if path.starts_with("/v1/cursors/") => {
                self.aim_at_cursor(&id).await
            }
            (None, Some(id), _) if path != "/v1/workspaces" => self.aim_at(&id).await,
            (.., home) => {
                (self.asked_for, self.workspace) =
                    (home.map(|home| home.id.clone()), home.cloned());
                Ok(())
            }
        }
    }

    /// Checks that the caller may use the route on workspace `id`, and makes that the call's workspace.
    pub async fn aim_at(&mut self, id: &WorkspaceId) -> Result<()> {
        let id = self.full_id(id)?;
        let scope = Scope::Workspace(self.asked_for.insert(id.clone()).clone());
        self.require(self.access(), &scope).await?;
        // Whoever may control a workspace gets the mouse and keyboard with its stream.
        if self.route.is_live_view
            && self
                .caller()
                .may(&self.gateway, Access::of_role(Role::Operator), &scope)
                .await?
        {
            self.role = Role::Operator;
        }
        let workspace = self.find(&id).await?;
        // A held body stays on the reservation that paid for it.
        if self.body.is_empty() && self.caller().home().is_none() {
            self.reservation = self
                .gateway
                .shares
                .admit(&party(self.caller(), Some(&workspace)))?;
        }
        self.workspace = Some(workspace);
        Ok(())
    }

    pub async fn aim_at_cursor(&mut self, id: &str) -> Result<()> {
        let id = self.full_cursor_id(id)?;
        match self
            .gateway
            .cache
            .expect(MIRROR_LAG, |cache| cache.cursor(&id))
            .await
        {
            Some(known) => self.aim_at(&known.view.workspace).await,
            None => self
                .require(self.access(), &Scope::around(id.namespace()))
                .await
                .and(Err(no_cursor(&id))),
        }
    }

    /// A workspace that was made a moment ago, by `kubectl` or another replica, is found too.
    pub async fn find(&self, id: &WorkspaceId) -> Result<Arc<KnownWorkspace>> {
        let (gateway, namespace) = (&self.gateway, id.namespace().unwrap_or_default());
        if let Some(workspace) = self
            .caller()
            .home()
            .cloned()
            .or_else(|| gateway.cache.workspace(id))
        {
            return Ok(workspace);
        }
        let workspaces = Api::<Workspace>::namespaced(gateway.kube.clone(), namespace);
        let exists = gateway.settings.serves(namespace)
            && ask_kubernetes("find the workspace", workspaces.get_metadata_opt(id.name()))
                .await?
                .is_some();
        let patience = if exists { WATCH_LAG } else { Duration::ZERO };
        gateway
            .cache
            .expect(patience, |cache| cache.workspace(id))
            .await
            .ok_or_else(|| no_workspace(id))
    }

    pub fn waking(&self) -> Waking {
        match self.caller() {
            Caller::Cursor(cursor) if cursor.view().status.has_ended() => Waking::CursorEnded,
            Caller::Viewer { claims, .. } if !claims.control => Waking::WatchOnly,
            _ if self.route.wakes && self.query::<Options>().is_ok_and(|options| options.wake) => {
                Waking::Allowed
            }
            _ => Waking::Declined,
        }
    }

    /// What the pod is shown. Tokens that are good for more than this workspace stop here.
    pub fn token_for(&self, workspace: &KnownWorkspace) -> String {
        let subject = match self.caller() {
            Caller::Cursor(cursor) => return cursor.token.clone(),
            Caller::Viewer { claims, .. } => {
                return self.gateway.keys().workspace(&workspace.uid).sign(claims);
            }
            Caller::Admin => Subject::Admin,
            Caller::User(user) => Subject::User {
                name: user.name.clone(),
                role: self.role,
            },
        };
        let assertion = Assertion {
            session_ends_at: self.identity.ends_at,
            ..Assertion::new(subject, Timestamp::now())
        };
        self.gateway
            .keys()
            .workspace(&workspace.uid)
            .sign(&assertion)
    }

    /// Resolves when a stream should close: the gateway is stopping, or the caller would no longer be let in.
    pub async fn over(&self) {
        let left = self.identity.ends_at.map(|end| {
            end.duration_since(Timestamp::now())
                .try_into()
                .unwrap_or_default()
        });
        let pause = if matches!(self.caller(), Caller::Viewer { .. }) {
            RECHECK_LINK
        } else {
            RECHECK
        };
        let revoked = async {
            loop {
                tokio::time::sleep(pause).await;
                // Boxed, or every open stream would be as large as a request to the API server.
                let outcome = Box::pin(self.recheck()).await;
                // An API server that is down closes nothing.
                if outcome
                    .is_err_and(|error| matches!(error.code, Code::Unauthorized | Code::Forbidden))
                {
                    break;
                }
            }
        };
        self.gateway
            .stopping
            .run_until_cancelled(tokio::time::timeout(left.unwrap_or(Duration::MAX), revoked))
            .await;
    }

    async fn recheck(&self) -> Result<()> {
        let caller = identify(&self.gateway, self.identity.credential.clone())
            .await?
            .caller;
        let Some(workspace) = &self.workspace else {
            return Ok(());
        };
        caller
            .require(
                &self.gateway,
                self.access(),
                &Scope::Workspace(workspace.id.clone()),
            )
            .await
    }
}

/// Agents, viewers and people have separate shares of each workspace, so runaway agents cannot keep a person out.
fn party(caller: &Caller, workspace: Option<&Arc<KnownWorkspace>>) -> String {
    match (caller, workspace) {
        (Caller::Cursor(cursor), _) => format!("the agents of {}", cursor.workspace.id),
        (Caller::Viewer { workspace, .. }, _) => format!("the viewers of {}", workspace.id),
        (_, Some(workspace)) => format!("the users of {}", workspace.id),
        (_, None) => caller.to_string(),
    }
}

pub fn no_cursor(id: &CursorId) -> Error {
    Error::new(Code::NotFound, format!("there is no cursor {id}"))
}
