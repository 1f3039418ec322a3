//! A request whose caller is known, but is not yet known to be allowed.

use std::collections::HashMap;
use std::sync::Arc;

use agora_api::extract::{Query, flag, parse};
use agora_api::routes::Route;
use agora_api::shares::Reservation;
use agora_api::{CursorId, Result, WorkspaceId};
use bytes::Bytes;
use http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::auth::{Access, Caller, Identity, Scope};
use crate::gateway::Gateway;

pub struct Incoming {
    pub gateway: Arc<Gateway>,
    pub route: &'static Route,
    pub identity: Identity,
    pub request: Parts,
    pub arrived: Instant,
    /// The path's parameters, by their names in the route.
    pub params: HashMap<String, String>,
    /// The body is read during authorisation. This stays empty for a large upload, which is never
    /// held whole.
    pub body: Bytes,
    /// The workspace that the request asked for, whether or not that exists or allows the caller.
    /// It is only for the audit log.
    pub asked_for: Option<WorkspaceId>,
    /// The pool that the caller has been allowed to claim from.
    pub(super) pool: Option<WorkspaceId>,
    pub(super) reservation: Reservation,
}

/// The query parameters that mean the same on every route.
#[derive(Deserialize)]
pub(super) struct Options {
    pub workspace: Option<WorkspaceId>,
    #[serde(default = "yes", deserialize_with = "flag")]
    pub wake: bool,
}

fn yes() -> bool {
    true
}

impl Incoming {
    /// Fails if the caller's party already has as many requests open as its share allows.
    pub fn new(
        gateway: Arc<Gateway>,
        route: &'static Route,
        identity: Identity,
        request: Parts,
        params: HashMap<String, String>,
        arrived: Instant,
    ) -> Result<Self> {
        let reservation = gateway.shares.admit(&party(&identity.caller))?;
        Ok(Self {
            gateway,
            route,
            identity,
            request,
            arrived,
            params,
            body: Bytes::new(),
            asked_for: None,
            pool: None,
            reservation,
        })
    }

    pub fn caller(&self) -> &Caller {
        &self.identity.caller
    }

    /// When any wait of the gateway's ends, so that the caller is answered in time.
    pub fn waits_until(&self) -> Instant {
        self.arrived + self.gateway.settings.longest_reply.wait()
    }

    pub fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    /// The path's `{id}`, which is empty for a route that has none.
    pub fn id_in_path(&self) -> &str {
        self.params.get("id").map_or("", String::as_str)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        Query::of(&self.request.uri)
    }

    pub(super) fn options(&self) -> Result<Options> {
        self.query()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.reservation.weigh(&self.body)?;
        parse(&self.body)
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

    /// Moves a person's request from their own share to the one for the users of `workspace`.
    pub(super) fn count_against(&mut self, workspace: &WorkspaceId) -> Result<()> {
        // A body that has been read counts against the reservation that it was read with, for as
        // long as the request waits for a pod. So such a request has to keep that reservation.
        if self.body.is_empty() && self.caller().home().is_none() {
            let party = format!("the users of {workspace}");
            self.reservation = self.gateway.shares.admit(&party)?;
        }
        Ok(())
    }
}

/// Agents, viewers and people have separate shares of each workspace, so runaway agents cannot keep a person out.
/// A person has a share of their own until they are allowed into a workspace.
fn party(caller: &Caller) -> String {
    match caller {
        Caller::Cursor(cursor) => format!("the agents of {}", cursor.workspace.id),
        Caller::Viewer { workspace, .. } => format!("the viewers of {}", workspace.id),
        Caller::Admin | Caller::User(_) => caller.to_string(),
    }
}
