//! Checks every request against its row in the route table, before any handler runs.

use std::collections::HashMap;

use agora_api::extract::{Path, Query, bearer, flag, stream_token};
use agora_api::listen::UntilDelivered;
use agora_api::routes::{Action, People, Route, RouteId, Target};
use agora_api::shares::Reservation;
use agora_api::token::{
    Assertion, Claims, CursorClaims, Subject, TokenHash, ViewerClaims, invalid_token,
};
use agora_api::{Actor, Code, CursorId, Error, Result, Role, ShareLink, WorkspaceId};
use agora_coordination::lifecycle;
use agora_stream::Viewer;
use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::request::Parts;
use jiff::Timestamp;
use serde::Deserialize;

use super::{body, logging};
use crate::tools::Session;
use crate::workspace::{Identity, Mode, NotAdmitted, Workspace};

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

    fn admitted_as(&self, workspace: &Workspace) -> lifecycle::Caller {
        match self {
            Self::Vouched { .. } => lifecycle::Caller::Person,
            Self::Viewer(_) => lifecycle::Caller::Agent,
            Self::Cursor(id) => match workspace.ledger.read().team.record(id) {
                Ok(record) if record.is_leaving() => lifecycle::Caller::MovingCursor,
                _ => lifecycle::Caller::Agent,
            },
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
) -> Result<Response, NotAdmitted> {
    let route = Route::find(request.method(), path.as_str())?;
    if route.people == People::Anyone {
        return Ok(next.run(request).await);
    }
    let token = match bearer(request.headers()) {
        Some(token) => Some(token.to_owned()),
        None if route.takes_query_token => stream_token(request.headers(), request.uri()),
        None => None,
    };
    let caller = authenticate(&workspace, token.as_deref()).await?;
    let lifecycle = &workspace.lifecycle;
    // The lifecycle sends a moving cursor's call back, for the gateway to replay where it arrives.
    if caller.admitted_as(&workspace) == lifecycle::Caller::MovingCursor {
        lifecycle.admit(lifecycle::Caller::MovingCursor).await?;
    }
    let checked = check(&workspace, &caller, route, &names, &mut request).await;
    let (common, _reservation) = match (checked, &caller) {
        (Err(refusal), Caller::Cursor(id)) => {
            logging::refuse(&workspace, id, route, &names, &refusal).await;
            return Err(refusal.into());
        }
        (checked, _) => checked?,
    };

    // Tool calls count for themselves, since the MCP handshake on the same route must wake nothing.
    let only_watches = matches!(&caller, Caller::Viewer(claims) if !claims.control);
    let wakes = route.wakes && common.wake && route.action != Action::CallTool && !only_watches;
    // History is also read from a pod that admits no calls, and a reader does not hold up a drain.
    let admitted = if route.reads_history && !lifecycle.is_closed() {
        None
    } else {
        Some(lifecycle.admit(caller.admitted_as(&workspace)).await?)
    };
    let entry = match &caller {
        Caller::Cursor(id) => logging::begin(&workspace, id, route, &names),
        Caller::Vouched { .. } | Caller::Viewer(_) => None,
    };
    let in_use = if wakes {
        Some(lifecycle.begin_use().await?)
    } else {
        None
    };
    let extensions = request.extensions_mut();
    extensions.insert(Wakes(wakes));
    extensions.insert(as_viewer(&caller));
    if route.is_live_view
        && let Some(person) = as_person(&caller)
    {
        extensions.insert(person);
    }
    match caller {
        Caller::Cursor(id) => {
            extensions.insert(Actor::Cursor(id));
        }
        Caller::Vouched { subject, .. } => {
            extensions.insert(subject.actor());
        }
        Caller::Viewer(claims) => {
            extensions.insert(claims);
        }
    }
    let mut response = next.run(request).await;
    if let Some(entry) = entry {
        entry.end(&logging::outcome_of(&response)).await;
    }
    // A download goes on after its handler has returned, and a drain must wait for that too.
    if route.id == RouteId::DownloadFile && response.status().is_success() {
        let grants = UntilDelivered::new((admitted, in_use));
        response.extensions_mut().insert(grants);
    }
    Ok(response)
}

/// Checks that the caller may make the request, and reads its body.
async fn check(
    workspace: &Workspace,
    caller: &Caller,
    route: &Route,
    names: &HashMap<String, String>,
    request: &mut Request,
) -> Result<(Common, Option<Reservation>)> {
    authorize(workspace, caller, route)?;
    let common: Common = Query::of(request.uri())?;
    if route.target == Target::WorkspaceInPath
        && let Some(id) = names.get("id")
    {
        workspace.setup.check_is(&id.as_str().into())?;
    }
    if let Some(id) = &common.workspace {
        workspace.setup.check_is(id)?;
    }
    let reservation = body::read(request, route, caller.party()).await?;
    Ok((common, reservation))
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

async fn authenticate(workspace: &Workspace, token: Option<&str>) -> Result<Caller, NotAdmitted> {
    let token = token
        .ok_or_else(|| Error::new(Code::Unauthorized, "send a token as Authorization: Bearer"))?;
    if let Mode::Standalone { admin_token, .. } = &workspace.setup.mode
        && *admin_token == TokenHash::of(token)
    {
        return Ok(Caller::Vouched {
            subject: Subject::Admin,
            until: None,
        });
    }
    if token.starts_with(CursorClaims::PREFIX) {
        return Ok(Caller::Cursor(authenticate_cursor(workspace, token).await?));
    }
    let key = &workspace.setup.key;
    if token.starts_with(ViewerClaims::PREFIX) {
        let claims = key.verify(token, Timestamp::now())?;
        workspace.share_links.check(&claims)?;
        return Ok(Caller::Viewer(claims));
    }
    let assertion: Assertion = key.verify(token, Timestamp::now())?;
    Ok(Caller::Vouched {
        subject: assertion.subject,
        until: assertion.session_ends_at,
    })
}

async fn authenticate_cursor(workspace: &Workspace, token: &str) -> Result<CursorId, NotAdmitted> {
    if let Some(id) = workspace.cursors.with_token(token) {
        return Ok(id);
    }
    let claims: CursorClaims = workspace.setup.key.verify(token, Timestamp::now())?;
    let caller = if workspace.ledger.read().team.has_departed(&claims.cursor) {
        lifecycle::Caller::MovingCursor
    } else {
        lifecycle::Caller::Agent
    };
    // Only a workspace that is open knows all its cursors, and so can say that one does not exist.
    // It is asked again after the wait, which a drain cuts short.
    workspace.lifecycle.admit(caller).await?;
    if let Some(id) = workspace.cursors.await_declaration(token, &claims).await {
        return Ok(id);
    }
    workspace.lifecycle.admit(caller).await?;

    let message = match workspace.status.pod_status().problem {
        Some(problem) if problem.contains(claims.cursor.as_str()) => problem,
        _ => format!("cursor {} no longer exists", claims.cursor),
    };
    Err(Error::new(Code::Unauthorized, message).into())
}

fn authorize(workspace: &Workspace, caller: &Caller, route: &Route) -> Result<()> {
    match (caller, route.people) {
        (Caller::Viewer(_), _) if !route.takes_viewer_tokens => Err(Error::new(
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
        (Caller::Cursor(id), _) => authorize_cursor(workspace, id, route),
    }
}

/// Checks that the cursor has the route's permission, and is in a state to use it.
#[deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]
fn authorize_cursor(workspace: &Workspace, id: &CursorId, route: &Route) -> Result<()> {
    let state = workspace.ledger.read();
    let record = state.team.record(id)?;
    let grant = &record.cursor.grant;
    route.check_cursor(&grant.permissions)?;
    match route.action {
        Action::Describe | Action::CallTool => Ok(()),
        Action::Read | Action::Change if grant.tools.is_some() => Err(Error::new(
            Code::Forbidden,
            "a cursor that is bound by a role acts only through its tools",
        )),
        Action::Read => record.check_live(),
        Action::Change => record.check_active(),
    }
}

fn as_viewer(caller: &Caller) -> Viewer {
    let until = match caller {
        Caller::Cursor(_) => None,
        Caller::Viewer(claims) => Some(claims.expires_at),
        Caller::Vouched { until, .. } => *until,
    };
    Viewer { until }
}

/// Who the caller is at the live view, if they may give input there. A cursor only watches: its
/// input must go through the tools, which obey locks and takeover.
fn as_person(caller: &Caller) -> Option<Identity> {
    let actor = match caller {
        Caller::Cursor(_) => return None,
        Caller::Viewer(claims) if !claims.control => return None,
        Caller::Viewer(claims) => {
            let (_, own) = ShareLink::split_id(&claims.link).ok()?;
            Actor::Human(format!("guest:{own}"))
        }
        Caller::Vouched {
            subject: Subject::User {
                role: Role::Viewer, ..
            },
            ..
        } => return None,
        Caller::Vouched { subject, .. } => subject.actor(),
    };
    Some(Identity {
        actor,
        client: "live-view".into(),
        is_guest: matches!(caller, Caller::Viewer(_)),
    })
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
