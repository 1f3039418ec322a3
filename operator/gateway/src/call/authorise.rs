//! Turns an [`Incoming`] request into a [`Call`], or refuses it. Nothing here wakes a workspace.
//!
//! The workspace in the URL is checked before the body is read, so that a caller who is not allowed
//! there cannot make the gateway hold a body. What the body names is checked afterwards.

#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

use std::sync::Arc;
use std::time::Duration;

use agora_api::link::Permit;
use agora_api::routes::{Cursors, Payload, People, Route, Target};
use agora_api::tools::Tool;
use agora_api::{
    Code, Error, Fork, NewCursor, NewViewerToken, NewWorkspace, Permission, Permissions, Result,
    Role, ShareLink, Transfer, WorkspaceId, check_name,
};
use agora_crds::Workspace;
use axum::body::{Body, HttpBody};
use http::HeaderValue;
use jiff::Timestamp;
use kube::Api;

use super::rules::{self, Extra};
use super::{Admission, Call, Incoming, WATCH_LAG, no_workspace_named, transferred};
use crate::auth::{Access, Caller, MIRROR_LAG, Scope};
use crate::cache::{Cache, KnownWorkspace, no_cursor, no_workspace};
use crate::gateway::{Gateway, ask_kubernetes};
use crate::hold::running_pod;
use crate::stored::{self, Stored};

/// An upload up to this size is kept, so that it can be sent again like any other call.
const KEPT_UPLOAD_BYTES: u64 = 1 << 20;

pub struct Authorised {
    pub call: Call,
    /// This is the unread body of an upload that is too large to keep.
    pub upload: Option<Body>,
}

pub struct Refusal {
    pub error: Error,
    /// The audit log records which workspace a refused request asked for.
    pub asked_for: Option<WorkspaceId>,
}

impl Refusal {
    fn of(incoming: &Incoming, error: Error) -> Self {
        Self {
            error,
            asked_for: incoming.asked_for.clone(),
        }
    }
}

pub async fn authorise(mut incoming: Incoming, body: Body) -> Result<Authorised, Refusal> {
    let (admission, upload) = match check(&mut incoming, body).await {
        Ok(checked) => checked,
        Err(error) => return Err(Refusal::of(&incoming, error)),
    };
    let call = Call {
        incoming,
        admission,
    };
    match check_tool_and_grant(&call) {
        Ok(()) => Ok(Authorised { call, upload }),
        Err(error) => Err(Refusal::of(&call, error)),
    }
}

/// Returns the workspace that the caller is allowed into, and the body if it was left unread.
async fn check(incoming: &mut Incoming, body: Body) -> Result<(Option<Admission>, Option<Body>)> {
    check_kind_of_token(incoming)?;
    let admission = admit_by_url(incoming).await?;
    let upload = read_body(incoming, body).await?;
    let admission = check_extra(incoming, admission).await?;
    Ok((admission, upload))
}

/// Refuses an unknown tool, and a cursor that lacks the permission, before a pod is started for it. A pod that runs
/// refuses them itself, and logs that.
fn check_tool_and_grant(call: &Call) -> Result<()> {
    if call.is_running() {
        return Ok(());
    }
    let tool = match call.params.get("tool") {
        Some(name) => Some(Tool::named(name)?),
        None => None,
    };
    call.refuse_before_waking(tool)
}

fn check_kind_of_token(incoming: &Incoming) -> Result<()> {
    let route = incoming.route;
    match incoming.caller() {
        Caller::Viewer { .. } if !route.takes_viewer_tokens => Err(Error::new(
            Code::Forbidden,
            "a viewer token opens streams and nothing else",
        )),
        Caller::Cursor(_) if route.cursors == Cursors::None => {
            route.check_cursor(&Permissions::default())
        }
        Caller::Admin | Caller::User(_) | Caller::Cursor(_) | Caller::Viewer { .. } => Ok(()),
    }
}

/// Admits the caller to the workspace that the URL names, or else to the one that its token is for.
async fn admit_by_url(incoming: &mut Incoming) -> Result<Option<Admission>> {
    let options = incoming.options()?;
    let id = incoming.id_in_path().to_owned();
    let home = incoming.caller().home().cloned();
    match incoming.route.target {
        Target::WorkspaceInPath => return admit(incoming, &id.as_str().into()).await.map(Some),
        Target::CursorInPath => {
            // A cursor's token reaches only its own pod, which looks the other cursor up itself.
            if home.is_none() {
                return admit_by_cursor(incoming, &id).await.map(Some);
            }
        }
        Target::WorkspaceInQuery => {
            if let Some(id) = &options.workspace {
                return admit(incoming, id).await.map(Some);
            }
        }
        Target::NotInUrl => {}
    }
    let Some(workspace) = home else {
        return Ok(None);
    };
    incoming.asked_for = Some(workspace.id.clone());
    let role = role_of(incoming.route);
    Ok(Some(Admission { workspace, role }))
}

/// Reads the body into `incoming`, or hands it back if it is an upload that is too large to keep.
async fn read_body(incoming: &mut Incoming, body: Body) -> Result<Option<Body>> {
    let is_upload = matches!(incoming.route.body, Some(Payload::Other(_)));
    let size = body.size_hint().exact();
    if is_upload && size.is_none_or(|bytes| bytes > KEPT_UPLOAD_BYTES) {
        return Ok(Some(body));
    }
    incoming.body = incoming.reservation.read(body).await?;
    Ok(None)
}

/// Makes the route's further check. Returns the admission that the call goes on with, which is
/// `by_url` unless the check found the call's workspace elsewhere.
async fn check_extra(
    incoming: &mut Incoming,
    by_url: Option<Admission>,
) -> Result<Option<Admission>> {
    let in_url = || {
        by_url
            .as_ref()
            .map(|admission| &*admission.workspace)
            .ok_or_else(no_workspace_named)
    };
    match rules::of(incoming.route.id).extra {
        Extra::None => {}
        Extra::NewWorkspace => check_new_workspace(incoming).await?,
        Extra::Fork => check_fork(incoming, in_url()?).await?,
        Extra::Transfer => check_transfer(incoming, in_url()?).await?,
        Extra::StoredDataInPath => check_stored_data(incoming).await?,
        Extra::ClusterSwitch => incoming.require(Access::SWITCH, &Scope::Cluster).await?,
        Extra::NewCursor => return admit_new_cursor(incoming, by_url).await,
        Extra::NewShareLink => return admit_new_share_link(incoming).await.map(Some),
        Extra::ShareLinkInPath => {
            let (workspace, _) = ShareLink::split_id(incoming.id_in_path())?;
            return admit(incoming, &workspace).await.map(Some);
        }
    }
    Ok(by_url)
}

/// RBAC does not know cursors. A cursor's request goes to its pod, and the controller decides.
async fn check_new_workspace(incoming: &mut Incoming) -> Result<()> {
    if let Caller::Cursor(_) = incoming.caller() {
        return Ok(());
    }
    let request: NewWorkspace = incoming.json()?;
    let id = incoming.full_id(&request.name)?;
    let scope = Scope::around(id.namespace());
    incoming.asked_for = Some(id);
    incoming.require(Access::CREATE, &scope).await
}

/// The data belongs to no workspace, so a role that is narrowed to some workspaces does not reach it.
async fn check_stored_data(incoming: &Incoming) -> Result<()> {
    let id = incoming.full_id(&incoming.id_in_path().into())?;
    let scope = Scope::around(id.namespace());
    incoming.require(access_of(incoming.route), &scope).await
}

/// As with a new workspace, the controller decides for a cursor.
async fn check_fork(incoming: &Incoming, source: &KnownWorkspace) -> Result<()> {
    if let Caller::Cursor(_) = incoming.caller() {
        return Ok(());
    }
    let Fork { name } = incoming.json()?;
    check_name("the name", &name)?;
    incoming
        .require(Access::CREATE, &Scope::around(source.id.namespace()))
        .await
}

/// A moved cursor's token opens its new workspace, so a person must be able to control that one too. The call then
/// carries a permit, which is what the controller goes by. A cursor gets none, and is judged by what its tree made.
async fn check_transfer(incoming: &mut Incoming, from: &KnownWorkspace) -> Result<()> {
    incoming.request.headers.remove(Permit::HEADER);
    let request: Transfer = incoming.json()?;
    let Some(to) = request.workspace else {
        return Ok(());
    };
    if incoming.caller().home().is_some() {
        return Ok(());
    }
    let to = incoming.full_id(&to.within(from.id.namespace()))?;
    let scope = Scope::Workspace(to.clone());
    incoming
        .require(Access::of_role(Role::Operator), &scope)
        .await?;
    let to = find(incoming, &to).await?;
    crate::pools::take_out(&incoming.gateway, &to).await?;
    let permit = Permit {
        from: from.uid.clone(),
        cursor: incoming.full_cursor_id(incoming.id_in_path())?,
        expires_at: Timestamp::now() + Permit::LIFE,
    };
    let signed = incoming.gateway.keys().workspace(&to.uid).sign(&permit);
    let signed = HeaderValue::try_from(signed).expect("a token is plain ASCII");
    incoming.request.headers.insert(Permit::HEADER, signed);
    Ok(())
}

/// A new cursor goes in the workspace that the body names, or else in the caller's own, or else
/// in its parent's. A claim from a pool has no workspace yet.
async fn admit_new_cursor(
    incoming: &mut Incoming,
    own: Option<Admission>,
) -> Result<Option<Admission>> {
    let request: NewCursor = incoming.json()?;
    if let Some(pool) = request.checked_pool()? {
        check_claim(incoming, pool, &request).await.map(|()| None)
    } else if let Some(id) = &request.workspace {
        admit(incoming, id).await.map(Some)
    } else if own.is_some() {
        Ok(own)
    } else if let Some(parent) = &request.parent {
        admit_by_cursor(incoming, parent.as_str()).await.map(Some)
    } else {
        Err(Error::invalid(
            "workspace: name the workspace that the cursor is for, or a pool to claim one from",
        ))
    }
}

/// The right to claim gives one member. A cursor that could make further workspaces takes an operator's rights too.
async fn check_claim(
    incoming: &mut Incoming,
    pool: &WorkspaceId,
    request: &NewCursor,
) -> Result<()> {
    if incoming.caller().home().is_some() {
        return Err(agora_api::cursor_may_not_claim());
    }
    let pool = incoming
        .full_id(pool)
        .map_err(|error| Error::invalid(format!("pool: {error}")))?;
    incoming
        .require(Access::CLAIM, &Scope::Pool(pool.clone()))
        .await?;
    let mut permissions = request.permissions.iter().flatten();
    if permissions.any(|permission| *permission == Permission::Workspace) {
        let scope = Scope::around(pool.namespace());
        let allowed = incoming.require(Access::of_role(Role::Operator), &scope);
        allowed.await.map_err(|error| Error {
            message: format!(
                "the permission `workspace` takes more than the right to claim: {error}"
            ),
            ..error
        })?;
    }
    incoming.pool = Some(pool);
    Ok(())
}

/// A link gives no more than its maker has.
async fn admit_new_share_link(incoming: &mut Incoming) -> Result<Admission> {
    let request: NewViewerToken = incoming.json()?;
    let admission = admit(incoming, &request.workspace).await?;
    if request.control {
        let scope = Scope::Workspace(admission.workspace.id.clone());
        incoming
            .require(Access::of_role(Role::Operator), &scope)
            .await?;
    }
    Ok(admission)
}

/// Checks that the caller may use the route on workspace `id`, and then finds that workspace.
async fn admit(incoming: &mut Incoming, id: &WorkspaceId) -> Result<Admission> {
    let id = incoming.full_id(id)?;
    incoming.asked_for = Some(id.clone());
    let scope = Scope::Workspace(id.clone());
    transferred::catch_up(incoming, &id).await?;
    incoming.require(access_of(incoming.route), &scope).await?;

    let mut role = role_of(incoming.route);
    if incoming.route.is_live_view {
        // Whoever may control a workspace gets the mouse and keyboard with its stream.
        let control = Access::of_role(Role::Operator);
        if incoming
            .caller()
            .may(&incoming.gateway, control, &scope)
            .await?
        {
            role = Role::Operator;
        }
    }
    let workspace = find(incoming, &id).await?;
    incoming.count_against(&workspace.id)?;
    Ok(Admission { workspace, role })
}

/// Admits the caller to the workspace that cursor `id` is in.
async fn admit_by_cursor(incoming: &mut Incoming, id: &str) -> Result<Admission> {
    let id = incoming.full_cursor_id(id)?;
    let cache = &incoming.gateway.cache;
    if let Some(known) = cache.expect(MIRROR_LAG, |cache| cache.cursor(&id)).await {
        return admit(incoming, &known.view.workspace).await;
    }
    // Only a caller who is allowed in the namespace learns that the cursor does not exist.
    let scope = Scope::around(id.namespace());
    incoming.require(access_of(incoming.route), &scope).await?;
    Err(no_cursor(&id))
}

/// Finds a workspace that the caller is already known to be allowed into. One that was made a
/// moment ago, by `kubectl` or another replica, is found too.
async fn find(incoming: &Incoming, id: &WorkspaceId) -> Result<Arc<KnownWorkspace>> {
    let gateway = &incoming.gateway;
    if let Some(home) = incoming.caller().home() {
        return Ok(home.clone());
    }
    if let Some(workspace) = gateway.cache.workspace(id) {
        if running_pod(gateway, &workspace).is_none() {
            return current_holder(gateway, workspace).await;
        }
        return Ok(workspace);
    }
    let namespace = id.namespace().unwrap_or_default();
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

/// The workspace that has `known`'s name now. One with no pod can be deleted and made again sooner
/// than the watch says so.
async fn current_holder(
    gateway: &Gateway,
    known: Arc<KnownWorkspace>,
) -> Result<Arc<KnownWorkspace>> {
    let uid = match stored::shared_read(gateway, &known).await {
        Stored::Same(_) | Stored::Unknown => return Ok(known),
        Stored::Gone => return Err(no_workspace(&known.id)),
        Stored::Successor { uid } => uid,
    };
    let successor = |cache: &Cache| cache.workspace(&known.id).filter(|found| found.uid == uid);
    gateway
        .cache
        .expect(WATCH_LAG, successor)
        .await
        .ok_or_else(|| no_workspace(&known.id))
}

/// The least role with which a person may use `route` on a workspace.
fn role_of(route: &Route) -> Role {
    match route.people {
        People::With(role) => role,
        People::Anyone | People::SignedIn => Role::Viewer,
    }
}

fn access_of(route: &Route) -> Access {
    rules::of(route.id).access(role_of(route))
}
