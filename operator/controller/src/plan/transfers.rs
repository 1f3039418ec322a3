//! Which cursors may move to which workspace. A cursor that arrives has the destination's logins, and the pod that asks
//! is not trusted.
//!
//! A cursor is where its object says that it is. The destination's pod takes the records first and the objects move
//! next, so a transfer that is cut off leaves a copy in one of the two pods, which is then dismissed.

use agora_api::{
    Code, CursorId, Error, Result,
    link::{Adoption, Permit, Request},
    token::WorkspaceKey,
};
use agora_common::convert;
use agora_crds::{Cursor, Workspace, condition::READY};
use jiff::Timestamp;
use kube::ResourceExt;

use super::requests::{self, forbidden};
use crate::link::Snapshot;

/// A pod's request to move a subtree out of the workspace `from`.
pub struct Transfer<'a> {
    pub from: &'a Workspace,
    pub to: &'a Workspace,
    pub adoption: &'a Adoption,
    pub tree: Option<&'a str>,
    pub permit: Option<&'a str>,
}

/// What remains to be done about one cursor's object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// It is yet to be made, or to record whose key signed the token. Moved now, it would name the wrong key for good.
    NotReady,
    ToMove,
    /// An earlier attempt moved it, or the cursor has ended and its object was deleted.
    Settled,
}

impl Transfer<'_> {
    /// `key` is the destination's, and `creator` is the Cursor named by [`requests::creators_name`] for it.
    pub fn authorise(
        &self,
        key: &WorkspaceKey,
        creator: Option<&Cursor>,
        now: Timestamp,
    ) -> Result<()> {
        let permit = self
            .permit
            .and_then(|permit| key.verify::<Permit>(permit, now).ok());
        let is_permitted = permit.is_some_and(|permit| {
            Some(permit.from) == self.from.uid()
                && self.adoption.cursors.first() == Some(&permit.cursor)
        });
        let is_own = convert::is_created_by(self.to, self.from)
            && creator
                .zip(self.tree)
                .is_some_and(|(creator, tree)| requests::is_creator(creator, self.from, tree));
        if is_permitted || is_own {
            return Ok(());
        }
        Err(forbidden(format!(
            "a cursor can transfer only into a workspace that its own tree created or forked; a person who controls {} \
             can do it with POST /v1/cursors/{{id}}/transfer",
            self.to.name_any()
        )))
    }

    pub fn check_destination(&self) -> Result<()> {
        let name = self.to.name_any();
        if self.to.uid() == self.from.uid() {
            return Err(Error::invalid(format!("the cursor is in {name} already")));
        }
        if self.to.spec.replicas == 0 {
            return Err(Error::new(
                Code::Suspended,
                format!("the workspace {name} is held at 0 replicas"),
            ));
        }
        match convert::unmet(self.to, READY) {
            Some(problem) => Err(Error::new(
                Code::Unavailable,
                format!("the workspace {name} cannot start: {problem}"),
            )),
            None => Ok(()),
        }
    }

    /// A pod gives away only its own cursors. `source` is what that pod last said.
    pub fn judge(
        &self,
        id: &CursorId,
        object: Option<&Cursor>,
        source: &Snapshot,
    ) -> Result<Object> {
        let not_here = || forbidden(format!("the cursor {id} is not in this workspace"));
        if id.namespace() != self.from.metadata.namespace.as_deref() {
            return Err(not_here());
        }
        let Some(object) = object else {
            return match source.cursors.get(id).filter(|report| report.uid.is_some()) {
                None => Ok(Object::NotReady),
                Some(report) if report.cursor.status.has_ended() => Ok(Object::Settled),
                Some(_) => Err(Error::new(
                    Code::Conflict,
                    format!("the Cursor object of {id} has been deleted"),
                )),
            };
        };
        let destination = self.to.name_any();
        if object.workspace() == destination {
            return Ok(Object::Settled);
        }
        if object.workspace() != self.from.name_any() {
            return Err(not_here());
        }
        let Some(issuer) = object
            .status
            .as_ref()
            .and_then(|status| status.issuer_uid.as_ref())
        else {
            return Ok(Object::NotReady);
        };
        if *object.spec.workspace == destination && Some(issuer) != self.to.metadata.uid.as_ref() {
            let message = format!(
                "{id} began in an earlier workspace named {destination}, and the present one honours none of that \
                 one's tokens: create a new cursor there"
            );
            return Err(Error::new(Code::Conflict, message));
        }
        Ok(Object::ToMove)
    }
}

/// Whether the pod that gave `snapshot` is asking to send this cursor away.
pub fn is_sending(snapshot: &Snapshot, id: &CursorId) -> bool {
    let mut requests = snapshot.status.requests.values();
    requests.any(|request| matches!(request, Request::Transfer { adoption, .. } if adoption.cursors.contains(id)))
}
