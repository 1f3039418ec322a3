//! The catalogue of HTTP routes: who may call each, whether it wakes a workspace, and its types.
//!
//! The gateway and the pod-agent both refuse a route that has no row here.

use std::sync::LazyLock;

use http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::extract::flag;
use crate::stream::{StreamAnswer, StreamOffer};
use crate::tools::Arguments;
use crate::*;

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

#[derive(Debug, Clone)]
pub struct Route {
    pub method: Method,
    /// In axum's syntax.
    pub path: &'static str,
    pub summary: &'static str,
    pub people: People,
    pub cursors: Cursors,
    /// Whether viewer tokens and `?token=` are accepted.
    pub streaming: bool,
    /// Whether a call starts a workspace that is not running, unless it says `?wake=0`.
    pub wakes: bool,
    pub query: Option<SchemaOf>,
    pub body: Option<Payload>,
    pub reply: Payload,
    pub status: u16,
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

impl Route {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Route>> = LazyLock::new(|| {
            [system(), workspaces(), cursors(), work(), agents::routes()].concat()
        });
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

    pub(crate) fn new(
        method: Method,
        path: &'static str,
        role: Role,
        summary: &'static str,
    ) -> Self {
        Self {
            method,
            path,
            summary,
            people: People::With(role),
            cursors: Cursors::None,
            streaming: false,
            wakes: true,
            query: None,
            body: None,
            reply: Payload::Other("application/json"),
            status: 200,
        }
    }

    pub(crate) fn people(self, people: People) -> Self {
        Self { people, ..self }
    }

    pub(crate) fn any_cursor(self) -> Self {
        Self {
            cursors: Cursors::All,
            ..self
        }
    }

    pub(crate) fn cursors_with(self, any: &'static [Permission]) -> Self {
        Self {
            cursors: Cursors::With(any),
            ..self
        }
    }

    pub(crate) fn never_wakes(self) -> Self {
        Self {
            wakes: false,
            ..self
        }
    }

    pub(crate) fn query<T: JsonSchema>(self) -> Self {
        Self {
            query: Some(T::json_schema),
            ..self
        }
    }

    pub(crate) fn takes<T: JsonSchema>(self) -> Self {
        Self {
            body: Some(Payload::Json(SchemaGenerator::subschema_for::<T>)),
            ..self
        }
    }

    pub(crate) fn gives<T: JsonSchema>(self) -> Self {
        Self {
            reply: Payload::Json(SchemaGenerator::subschema_for::<T>),
            ..self
        }
    }

    pub(crate) fn gives_other(self, media_type: &'static str) -> Self {
        Self {
            reply: Payload::Other(media_type),
            ..self
        }
    }

    pub(crate) fn status(self, status: u16) -> Self {
        Self { status, ..self }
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
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogsQuery {
    /// Keep sending until the agent ends.
    #[serde(deserialize_with = "flag")]
    #[schemars(with = "bool")]
    pub follow: bool,
}

fn system() -> Vec<Route> {
    let get = |path, summary| {
        Route::new(Method::GET, path, Role::Viewer, summary)
            .people(People::SignedIn)
            .any_cursor()
            .never_wakes()
    };
    vec![
        get("/v1/health", "Say whether the server is up")
            .people(People::Anyone)
            .gives::<Health>(),
        get("/v1/me", "Describe the caller").gives::<Me>(),
        get("/v1/system", "Describe the server").gives::<System>(),
        get("/v1/openapi.json", "Get this API's OpenAPI document"),
        Route::new(
            Method::POST,
            "/v1/viewer-tokens",
            Role::Viewer,
            "Make a share link; `control` needs an operator",
        )
        .never_wakes()
        .takes::<NewViewerToken>()
        .gives::<ViewerToken>()
        .status(201),
        Route::new(
            Method::GET,
            "/v1/viewer-tokens",
            Role::Viewer,
            "List a workspace's live share links",
        )
        .never_wakes()
        .query::<ShareLinksQuery>()
        .gives::<List<ShareLink>>(),
        Route::new(
            Method::DELETE,
            "/v1/viewer-tokens/{id}",
            Role::Viewer,
            "End a share link; another's needs an operator",
        )
        .never_wakes()
        .gives::<ShareLink>(),
    ]
}

fn workspaces() -> Vec<Route> {
    const MANAGER: &[Permission] = &[Permission::Workspace];
    let get = |path, summary| Route::new(Method::GET, path, Role::Viewer, summary).any_cursor();
    let act = |path, summary| {
        Route::new(Method::POST, path, Role::Operator, summary)
            .cursors_with(MANAGER)
            .gives::<Workspace>()
    };
    let make = |path, summary| {
        act(path, summary)
            .people(People::With(Role::Admin))
            .gives::<CreatedWorkspace>()
            .status(201)
    };
    vec![
        get("/v1/workspaces", "List workspaces")
            .never_wakes()
            .query::<WorkspacesQuery>()
            .gives::<List<Workspace>>(),
        make("/v1/workspaces", "Create a workspace").takes::<NewWorkspace>(),
        get("/v1/workspaces/{id}", "Read a workspace")
            .never_wakes()
            .gives::<Workspace>(),
        Route::new(
            Method::DELETE,
            "/v1/workspaces/{id}",
            Role::Admin,
            "Delete a workspace",
        )
        .never_wakes()
        .query::<DeleteQuery>()
        .gives::<Workspace>(),
        act("/v1/workspaces/{id}/start", "Start it").any_cursor(),
        act("/v1/workspaces/{id}/resume", "Start it after a suspend").any_cursor(),
        act("/v1/workspaces/{id}/suspend", "Save it and remove its pod").never_wakes(),
        act(
            "/v1/workspaces/{id}/freeze",
            "Stop its programs, keeping their memory",
        )
        .never_wakes(),
        act("/v1/workspaces/{id}/thaw", "Let its programs run again").any_cursor(),
        act("/v1/workspaces/{id}/checkpoint", "Take a checkpoint")
            .takes::<NewCheckpoint>()
            .gives::<Checkpoint>()
            .status(201),
        act("/v1/workspaces/{id}/restore", "Restore a checkpoint")
            .takes::<Restore>()
            .gives::<Checkpoint>(),
        make(
            "/v1/workspaces/{id}/fork",
            "Copy it, logins and home included",
        )
        .takes::<Fork>(),
        act("/v1/workspaces/{id}/resize", "Resize its screen").takes::<Size>(),
        act("/v1/workspaces/{id}/layout", "Change its window layout").takes::<SetLayout>(),
        act(
            "/v1/workspaces/{id}/control-take",
            "Take control from its agents",
        )
        .takes::<TakeControl>()
        .gives::<Lock>(),
        act("/v1/workspaces/{id}/control-return", "Return control").takes::<ReturnControl>(),
        get("/v1/workspaces/{id}/checkpoints", "List its checkpoints").gives::<List<Checkpoint>>(),
        Route {
            method: Method::DELETE,
            ..act(
                "/v1/workspaces/{id}/checkpoints/{checkpoint}",
                "Delete a checkpoint",
            )
            .gives::<Checkpoint>()
        },
        get("/v1/workspaces/{id}/locks", "List its locks").gives::<List<Lock>>(),
        get("/v1/workspaces/{id}/board", "Read its board").gives::<Board>(),
        get("/v1/workspaces/{id}/tabs", "List its tabs")
            .cursors_with(&[Permission::Browser])
            .gives::<List<Tab>>(),
    ]
}

fn cursors() -> Vec<Route> {
    const PARENT: &[Permission] = &[Permission::Spawn];
    let get = |path, summary| Route::new(Method::GET, path, Role::Viewer, summary).any_cursor();
    let act = |path, summary| {
        Route::new(Method::POST, path, Role::Operator, summary)
            .cursors_with(PARENT)
            .gives::<Cursor>()
    };
    vec![
        get("/v1/cursors", "List cursors")
            .never_wakes()
            .query::<CursorsQuery>()
            .gives::<List<Cursor>>(),
        act("/v1/cursors", "Create a cursor")
            .takes::<NewCursor>()
            .gives::<CreatedCursor>()
            .status(201),
        get("/v1/cursors/{id}", "Read a cursor")
            .never_wakes()
            .gives::<Cursor>(),
        Route {
            method: Method::DELETE,
            ..act(
                "/v1/cursors/{id}",
                "Cancel a cursor with its subtree, and forget them",
            )
        },
        get("/v1/cursors/{id}/logs", "Read a launched agent's log")
            .query::<LogsQuery>()
            .gives_other("text/plain"),
        act("/v1/cursors/{id}/cancel", "Cancel it with its subtree").takes::<Cancellation>(),
        act("/v1/cursors/{id}/pause", "Pause it with its subtree"),
        act("/v1/cursors/{id}/resume", "Resume it"),
        act("/v1/cursors/{id}/message", "Put a message in its inbox")
            .cursors_with(&[Permission::Message])
            .takes::<NewMessage>()
            .gives::<Message>(),
        act(
            "/v1/cursors/{id}/transfer",
            "Move it to another parent or workspace",
        )
        .takes::<Transfer>(),
        act("/v1/cursors/{id}/wait", "Wait until it ends")
            .people(People::With(Role::Viewer))
            .any_cursor()
            .takes::<Wait>(),
    ]
}

fn work() -> Vec<Route> {
    const FILES: &[Permission] = &[
        Permission::Browser,
        Permission::Process,
        Permission::Desktop,
    ];
    const BYTES: &str = "application/octet-stream";
    let events = |path, summary| {
        Route::new(Method::GET, path, Role::Viewer, summary)
            .any_cursor()
            .query::<EventsQuery>()
    };
    let files = |method, path, summary| {
        Route::new(method, path, Role::Operator, summary).cursors_with(FILES)
    };
    let stream = |method, path, summary| Route {
        streaming: true,
        ..Route::new(method, path, Role::Viewer, summary).cursors_with(&[Permission::Desktop])
    };
    vec![
        Route::new(
            Method::POST,
            "/mcp",
            Role::Operator,
            "Speak MCP; callers that are not cursors add `?workspace=`",
        )
        .any_cursor()
        .query::<CursorsQuery>()
        .takes::<Arguments>(),
        Route::new(
            Method::POST,
            "/v1/workspaces/{id}/tools/{tool}",
            Role::Operator,
            "Call a tool",
        )
        .any_cursor()
        .takes::<Arguments>()
        .gives::<ToolOutput>(),
        files(
            Method::GET,
            "/v1/workspaces/{id}/files",
            "List the home folder",
        )
        .gives::<List<FileEntry>>(),
        files(
            Method::GET,
            "/v1/workspaces/{id}/files/{*path}",
            "Download a file, or list a folder",
        )
        .gives_other(BYTES),
        Route {
            body: Some(Payload::Other(BYTES)),
            ..files(
                Method::PUT,
                "/v1/workspaces/{id}/files/{*path}",
                "Upload a file",
            )
            .gives::<FileEntry>()
        },
        events("/v1/events", "Read or wait for events").gives::<EventPage>(),
        events(
            "/v1/events/stream",
            "Follow events; a `gap` event names any that were dropped",
        )
        .gives_other("text/event-stream"),
        stream(
            Method::GET,
            "/v1/workspaces/{id}/stream/ws",
            "Watch as H.264 over a WebSocket",
        )
        .gives_other("video/h264"),
        stream(
            Method::GET,
            "/v1/workspaces/{id}/stream/jpeg",
            "Watch as JPEG, over a WebSocket or in an `<img>`",
        )
        .gives_other("multipart/x-mixed-replace"),
        stream(
            Method::POST,
            "/v1/workspaces/{id}/stream/webrtc",
            "Watch over WebRTC",
        )
        .takes::<StreamOffer>()
        .gives::<StreamAnswer>(),
    ]
}
