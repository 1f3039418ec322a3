//! A request on its way through the gateway.
//!
//! It is an [`Incoming`] once its caller is known, and a [`Call`] once that caller is known to be
//! allowed. Only [`authorise`] makes a `Call`, and handlers and the proxy take nothing else.

mod authorise;
mod incoming;
mod rules;
mod transferred;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use agora_api::shares::Reservation;
use agora_api::token::{Assertion, Subject};
use agora_api::tools::Tool;
use agora_api::{Code, Error, Result, Role, WorkspaceId};
use hyper::upgrade::OnUpgrade;
use jiff::Timestamp;

pub use self::authorise::authorise;
pub use self::incoming::Incoming;
use crate::audit::Audit;
use crate::auth::{Caller, Scope, identify};
use crate::cache::KnownWorkspace;
use crate::hold::{Waking, running_pod};

/// How long the watch may take to deliver an object that the API server has.
pub const WATCH_LAG: Duration = Duration::from_secs(10);
/// How often a stream's caller is checked again.
const RECHECK: Duration = Duration::from_secs(15);
/// With the time that a decision of RBAC is remembered, this ends a share link's streams within 5 s.
const RECHECK_LINK: Duration = Duration::from_secs(1);

/// A request whose caller may use its route. It gives read-only access to the request, so what was
/// checked cannot change afterwards.
pub struct Call {
    incoming: Incoming,
    /// This is `None` when the call is not about one existing workspace, as when a person lists them.
    admission: Option<Admission>,
}

/// The finding that a caller may use a route on one workspace.
struct Admission {
    workspace: Arc<KnownWorkspace>,
    /// The highest role that has been confirmed there.
    role: Role,
}

impl Deref for Call {
    type Target = Incoming;

    fn deref(&self) -> &Incoming {
        &self.incoming
    }
}

impl Call {
    /// The workspace that the caller was allowed into, for a route that cannot do without one.
    pub fn workspace(&self) -> Result<&Arc<KnownWorkspace>> {
        self.workspace_if_any().ok_or_else(no_workspace_named)
    }

    pub fn workspace_if_any(&self) -> Option<&Arc<KnownWorkspace>> {
        self.admission
            .as_ref()
            .map(|admission| &admission.workspace)
    }

    /// The pool that the caller was allowed to claim from, if the call is a claim.
    pub fn pool(&self) -> Option<&WorkspaceId> {
        self.incoming.pool.as_ref()
    }

    /// Lets this one call into the member that its claim got. The caller has no other right there.
    pub fn enter_member(&mut self, workspace: Arc<KnownWorkspace>) {
        let role = Role::Operator;
        self.admission = Some(Admission { workspace, role });
    }

    /// Gives back the call's place in its party's share, and keeps `place` instead.
    pub fn move_to(&mut self, place: Reservation) {
        self.incoming.reservation = place;
    }

    /// Takes the caller's connection, which becomes usable once a 101 reply has been sent.
    pub fn take_upgrade(&mut self) -> Option<OnUpgrade> {
        self.incoming.request.extensions.remove()
    }

    pub fn waking(&self) -> Waking {
        match self.caller() {
            Caller::Cursor(cursor) if cursor.view().status.has_ended() => Waking::CursorEnded,
            Caller::Viewer { claims, .. } if !claims.control => Waking::WatchOnly,
            _ if self.route.reads_history => Waking::ToRead {
                may_ask: self.options().is_ok_and(|options| options.wake),
            },
            _ if self.route.wakes && self.options().is_ok_and(|options| options.wake) => {
                Waking::Allowed
            }
            _ => Waking::Declined,
        }
    }

    pub fn is_running(&self) -> bool {
        let workspace = self.workspace_if_any();
        workspace.is_some_and(|workspace| running_pod(&self.gateway, workspace).is_some())
    }

    /// A running pod checks a cursor's permissions itself. When none is running, this checks them
    /// against the Cursor object, so that a pod is not started only to refuse the call.
    pub fn refuse_before_waking(&self, tool: Option<&Tool>) -> Result<()> {
        let Caller::Cursor(cursor) = self.caller() else {
            return Ok(());
        };
        if running_pod(&self.gateway, &cursor.workspace).is_some() {
            return Ok(());
        }
        let grant = &cursor.view().grant;
        self.route.check_cursor(&grant.permissions)?;
        if let Some(tool) = tool
            && let Err(refusal) = tool.check(grant)
        {
            // No pod is there to put the call in its action log, so the audit log has it.
            let mut audit = Audit::begin(self.caller(), format_args!("refused {}", tool.name));
            audit.workspace.clone_from(&self.asked_for);
            audit.end(refusal.code.status());
            return Err(refusal);
        }
        Ok(())
    }

    /// The token that the pod is shown. A pod runs untrusted programs, so it never sees a token that
    /// is good for more than its own workspace.
    pub fn token_for_pod(&self) -> Result<String> {
        let admission = self.admission.as_ref().ok_or_else(no_workspace_named)?;
        let key = || self.gateway.keys().workspace(&admission.workspace.uid);
        let subject = match self.caller() {
            Caller::Cursor(cursor) => return Ok(cursor.token.clone()),
            Caller::Viewer { claims, .. } => return Ok(key().sign(claims)),
            Caller::Admin => Subject::Admin,
            Caller::User(user) => Subject::User {
                name: user.name.clone(),
                role: admission.role,
            },
        };
        let assertion = Assertion {
            session_ends_at: self.identity.ends_at,
            ..Assertion::new(subject, Timestamp::now())
        };
        Ok(key().sign(&assertion))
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
        let Some(Admission { workspace, role }) = &self.admission else {
            return Ok(());
        };
        let access = rules::of(self.route.id).access(*role);
        let scope = Scope::Workspace(workspace.id.clone());
        caller.require(&self.gateway, access, &scope).await
    }
}

fn no_workspace_named() -> Error {
    Error::invalid("name a workspace, as in `?workspace=demo`")
}
