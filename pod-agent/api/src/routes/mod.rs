//! What is known about each HTTP route: who may call it, what it is about, whether it wakes a
//! workspace, and its types.
//!
//! `catalogue.rs` has one row for each route, and [`RouteId`] names the rows. The gateway and the
//! pod-agent build their routers from the rows, and choose handlers by matching on the id with no
//! wildcard arm. So a new row does not compile until both servers say what to do with it.

mod aliases;
mod catalogue;

use std::sync::LazyLock;

use http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

pub use self::aliases::with_aliases;
pub use self::catalogue::RouteId;
use crate::extract::flag;
use crate::{Code, Error, Permission, Permissions, Result, Role};

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

#[derive(Debug, Clone)]
pub struct Route {
    pub id: RouteId,
    pub method: Method,
    /// The path is in axum's syntax. It is for routers and documents: to tell routes apart, use
    /// the id or one of the other fields.
    pub path: &'static str,
    pub summary: &'static str,
    pub target: Target,
    pub action: Action,
    pub people: People,
    pub cursors: Cursors,
    /// Whether the token of a share link may call the route.
    pub takes_viewer_tokens: bool,
    /// Whether the token may come in `?token=` or as a WebSocket subprotocol, because a browser
    /// cannot set a header on an `<img>` or a WebSocket.
    pub takes_query_token: bool,
    /// Whether the gateway passes on a request to upgrade to a WebSocket.
    pub upgrades: bool,
    /// Whether the route shows the screen. An operator who calls it gets the mouse and keyboard too.
    pub is_live_view: bool,
    /// Whether a call starts a workspace that is not running, unless it says `?wake=0`.
    pub wakes: bool,
    /// Whether it reads what was done. That is never use of the workspace, and a suspended one answers from a pod that
    /// starts no programs, unless the call says `?wake=0`.
    pub reads_history: bool,
    pub query: Option<SchemaOf>,
    pub body: Option<Payload>,
    pub reply: Payload,
    pub status: u16,
}

/// How a route's URL names the workspace that a call is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The path's `{id}` is a workspace.
    WorkspaceInPath,
    /// The path's `{id}` is a cursor, and the call is about the workspace that the cursor is in.
    CursorInPath,
    /// `?workspace=` names it. A token that belongs to one workspace may leave that out.
    WorkspaceInQuery,
    /// The URL names no workspace. The body may name one, or the call may be about none.
    NotInUrl,
}

/// What a call does. This decides whether a cursor that is paused, has ended or is bound by a role
/// may make it, and whether the gateway writes it to the audit log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// It reports status that needs no running workspace. A cursor may ask in any state.
    Describe,
    /// It reads or waits, and changes nothing. A paused cursor may call it, but one that has ended
    /// or is bound by a role may not.
    Read,
    /// It changes something. Only an active cursor that no role binds may call it.
    Change,
    /// It calls tools. Each tool makes its own checks, so that MCP can report a refusal as a result.
    CallTool,
}

/// Which people and service accounts may call a route. The admin token may call all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum People {
    /// No token is needed.
    Anyone,
    SignedIn,
    /// Those with this role in the workspace's namespace.
    With(Role),
}

/// Which cursors may call a route, about their own workspace and descendants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cursors {
    None,
    All,
    /// Those with any one of these permissions.
    With(&'static [Permission]),
}

#[derive(Debug, Clone, Copy)]
pub enum Payload {
    Json(SchemaOf),
    /// Anything else, by media type.
    Other(&'static str),
}

impl RouteId {
    pub fn route(self) -> &'static Route {
        // The variants and the rows come from one list, so they are in the same order.
        &Route::all()[self as usize]
    }

    /// The route's `operationId` in the OpenAPI document, such as `forkWorkspace`.
    pub fn operation_id(self) -> String {
        let mut name = format!("{self:?}");
        name[..1].make_ascii_lowercase();
        name
    }
}

impl Route {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Route>> = LazyLock::new(catalogue::rows);
        &ALL
    }

    /// The row for a request whose matched path is `path`.
    pub fn find(method: &Method, path: &str) -> Result<&'static Self> {
        let missing = || {
            Error::new(
                Code::MethodNotAllowed,
                format!("{path} does not take {method}"),
            )
        };
        Self::all()
            .iter()
            .find(|route| route.method == method && route.path == path)
            .ok_or_else(missing)
    }

    pub fn check_cursor(&self, permissions: &Permissions) -> Result<()> {
        let refusal = match self.cursors {
            Cursors::All => return Ok(()),
            Cursors::With(any) if any.iter().any(|needed| permissions.contains(needed)) => {
                return Ok(());
            }
            Cursors::With(any) => {
                let names: Vec<_> = any.iter().map(Permission::to_string).collect();
                format!(
                    "this needs the {} permission, which this cursor lacks",
                    names.join(" or ")
                )
            }
            Cursors::None => {
                "a cursor token cannot do this; it needs a person's or the admin's".into()
            }
        };
        Err(Error::new(Code::Forbidden, refusal))
    }

    fn any_cursor(mut self) -> Self {
        self.cursors = Cursors::All;
        self
    }

    fn cursors_with(mut self, any: &'static [Permission]) -> Self {
        self.cursors = Cursors::With(any);
        self
    }

    fn viewer_tokens(mut self) -> Self {
        self.takes_viewer_tokens = true;
        self
    }

    fn query_token(mut self) -> Self {
        self.takes_query_token = true;
        self
    }

    fn upgrades(mut self) -> Self {
        self.upgrades = true;
        self
    }

    fn live_view(mut self) -> Self {
        self.is_live_view = true;
        self
    }

    fn history(mut self) -> Self {
        self.reads_history = true;
        self.never_wakes()
    }

    fn never_wakes(mut self) -> Self {
        self.wakes = false;
        self
    }

    fn query<T: JsonSchema>(mut self) -> Self {
        self.query = Some(T::json_schema);
        self
    }

    fn takes<T: JsonSchema>(mut self) -> Self {
        self.body = Some(Payload::Json(SchemaGenerator::subschema_for::<T>));
        self
    }

    fn takes_other(mut self, media_type: &'static str) -> Self {
        self.body = Some(Payload::Other(media_type));
        self
    }

    fn gives<T: JsonSchema>(mut self) -> Self {
        self.reply = Payload::Json(SchemaGenerator::subschema_for::<T>);
        self
    }

    fn gives_other(mut self, media_type: &'static str) -> Self {
        self.reply = Payload::Other(media_type);
        self
    }

    fn status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkspacesQuery {
    pub namespace: Option<String>,
    /// Stream server-sent events: `workspace` for each one and each change, `synced` after the
    /// first listing, `deleted` with an `id`, and `heartbeat` every 10 s of quiet.
    #[serde(deserialize_with = "flag")]
    #[schemars(with = "bool")]
    pub watch: bool,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeleteQuery {
    /// Delete its volume too. A named profile is never touched.
    #[serde(deserialize_with = "flag")]
    #[schemars(with = "bool")]
    pub purge: bool,
    /// Keep its volume, whatever `storage.onDelete` says. With neither this nor `purge`, that decides.
    #[serde(deserialize_with = "flag")]
    #[schemars(with = "bool")]
    pub keep: bool,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogsQuery {
    /// Keep sending until the agent ends.
    #[serde(deserialize_with = "flag")]
    #[schemars(with = "bool")]
    pub follow: bool,
}
