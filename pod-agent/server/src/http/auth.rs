//! Checks every request against its row in the route table, before any handler runs.

use std::collections::HashMap;

use agora_api::extract::{Path, Query, bearer, flag, stream_token};
use agora_api::routes::{People, Route};
use agora_api::token::{
    Assertion, Claims, CursorClaims, Subject, TokenHash, ViewerClaims, invalid_token,
};
use agora_api::{Actor, Code, CursorId, Error, Result, Role, WorkspaceId};
use agora_stream::Viewer;
use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::Method;
use http::request::Parts;
use jiff::Timestamp;
use serde::Deserialize;

use super::body;
use crate::tools::Session;
use crate::workspace::{Mode, Workspace};

enum Caller {
    Cursor(CursorId),
    Vouched {
        subject: Subject,
        until: Option<Timestamp>,
    },
    Viewer(ViewerClaims),
}

impl Caller {
    /// Those with whom it shares memory for requests. Runaway agents cannot keep a person out.
    fn party(&self) -> &'static str {
        match self {
            Self::Cursor(_) => "its agents",
            Self::Vouched { .. } => "its users",
            Self::Viewer(_) => "its viewers",
        }
    }
}

/// The query parameters that mean the same on every route.
#[derive(Deserialize)]
struct Common {
    workspace: Option<WorkspaceId>,
    #[serde(default = "yes", deserialize_with = "flag")]
    wake: bool,
}

fn yes() -> bool {
    true
}

/// Whether the request counts as use, and so may start or thaw the desktop.
#[derive(Clone, Copy)]
pub struct Wakes(pub bool);

pub async fn admit(
    State(workspace): State<Workspace>,
    path: MatchedPath,
    Path(names): Path<HashMap<String, String>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let route = Route::find(request.method(), path.as_str())?;
    if route.people == People::Anyone {
        return Ok(next.run(request).await);
    }
    let of_stream = || stream_token(request.headers(), request.uri()).filter(|_| route.streaming);
    let token = bearer(request.headers())
        .map(String::from)
        .or_else(of_stream);
    let caller = authenticate(&workspace, token.as_deref()).await?;
    authorize(&workspace, &caller, route)?;
    let common: Common = Query::of(request.uri())?;
    let in_path = names
        .get("id")
        .filter(|_| route.path.starts_with("/v1/workspaces/"))
        .map(|id| id.as_str().into());
    in_path
        .iter()
        .chain(&common.workspace)
        .try_for_each(|id| workspace.check_is(id))?;

    let _ticket = body::read(&mut request, route, caller.party()).await?;

    // Tool calls count for themselves, since the MCP handshake on the same route must wake nothing.
    let only_watches = matches!(&caller, Caller::Viewer(claims) if !claims.control);
    let wakes = route.wakes && common.wake && !calls_tools(route) && !only_watches;
    let _pass = workspace.gate.admit(wakes).await?;
    if wakes {
        workspace.rouse().await?;
    }
    let extensions = request.extensions_mut();
    extensions.insert(Wakes(wakes));
    extensions.insert(as_viewer(&caller));
    match caller {
        Caller::Cursor(id) => drop(extensions.insert(Actor::Cursor(id))),
        Caller::Vouched { subject, .. } => drop(extensions.insert(subject.actor())),
        Caller::Viewer(claims) => drop(extensions.insert(claims)),
    }
    Ok(next.run(request).await)
}

pub async fn admit_controller(
    State(workspace): State<Workspace>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let token = bearer(request.headers()).ok_or_else(invalid_token)?;
    match workspace
        .setup
        .key
        .verify::<Assertion>(token, Timestamp::now())?
        .subject
    {
        Subject::Controller => Ok(next.run(request).await),
        _ => Err(Error::new(
            Code::Forbidden,
            "only the controller may use the link",
        )),
    }
}

async fn authenticate(workspace: &Workspace, token: Option<&str>) -> Result<Caller> {
    let token = token
        .ok_or_else(|| Error::new(Code::Unauthorized, "send a token as Authorization: Bearer"))?;
    let (key, now) = (&workspace.setup.key, Timestamp::now());
    match &workspace.setup.mode {
        Mode::Standalone { admin_token, .. } if *admin_token == TokenHash::of(token) => {
            Ok(Caller::Vouched {
                subject: Subject::Admin,
                until: None,
            })
        }
        _ if token.starts_with(CursorClaims::PREFIX) => workspace
            .authenticate_cursor(token)
            .await
            .map(Caller::Cursor),
        _ if token.starts_with(ViewerClaims::PREFIX) => {
            let claims = key.verify(token, now)?;
            workspace.check_share_link(&claims)?;
            Ok(Caller::Viewer(claims))
        }
        _ => key.verify(token, now).map(
            |Assertion {
                 subject,
                 session_ends_at,
                 ..
             }| Caller::Vouched {
                subject,
                until: session_ends_at,
            },
        ),
    }
}

fn authorize(workspace: &Workspace, caller: &Caller, route: &Route) -> Result<()> {
    match (caller, route.people) {
        (Caller::Viewer(_), _) if !route.streaming => Err(Error::new(
            Code::Forbidden,
            "a viewer token opens only streams",
        )),
        (
            Caller::Vouched {
                subject: Subject::User { role, .. },
                ..
            },
            People::With(needed),
        ) if *role < needed => Err(Error::new(Code::Forbidden, "your role does not allow this")),
        (Caller::Viewer(_) | Caller::Vouched { .. }, _) => Ok(()),
        (Caller::Cursor(id), _) => {
            let state = workspace.ledger.read();
            let record = state.team.record(id)?;
            route.check_cursor(&record.cursor.grant.permissions)?;
            match route.method {
                _ if calls_tools(route) => Ok(()),
                Method::GET if !route.wakes => Ok(()),
                _ if record.cursor.grant.tools.is_some() => Err(Error::new(
                    Code::Forbidden,
                    "a cursor that is bound by a role acts only through its tools",
                )),
                Method::GET => record.check_live(),
                _ if route.path == "/v1/cursors/{id}/wait" => record.check_live(),
                _ => record.check_active(),
            }
        }
    }
}

/// Such routes leave the checks to each tool, so that MCP reports a refusal as a result.
fn calls_tools(route: &Route) -> bool {
    route.path == "/mcp" || route.path.ends_with("/tools/{tool}")
}

/// A cursor only watches: its input must go through the tools, which obey locks and takeover.
fn as_viewer(caller: &Caller) -> Viewer {
    match caller {
        Caller::Cursor(_) => Viewer {
            control: false,
            until: None,
        },
        Caller::Viewer(claims) => Viewer {
            control: claims.control,
            until: Some(claims.expires_at),
        },
        Caller::Vouched { subject, until } => Viewer {
            control: !matches!(
                subject,
                Subject::User {
                    role: Role::Viewer,
                    ..
                }
            ),
            until: *until,
        },
    }
}

impl FromRequestParts<Workspace> for Session {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, workspace: &Workspace) -> Result<Self> {
        let actor = parts
            .extensions
            .get::<Actor>()
            .cloned()
            .ok_or_else(invalid_token)?;
        Ok(Self {
            workspace: workspace.clone(),
            actor,
        })
    }
}
