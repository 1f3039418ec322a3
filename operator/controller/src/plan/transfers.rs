//! Which cursors may move to which workspace. A cursor that arrives has the destination's logins, and the pod that asks
//! is not trusted.
//!
//! A cursor is where its object says that it is. The destination's pod takes the records first and the objects move
//! next, so a transfer that is cut off leaves a copy in one of the two pods, which is then dismissed.

use std::time::Duration;

use agora_api::{
    Code, CursorId, Error, Result,
    link::{Adoption, Permit, Request},
    token::WorkspaceKey,
};
use agora_common::convert;
use agora_crds::{Cursor, CursorStatus, Workspace, WorkspacePhase, condition::READY};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};

use super::{
    observed::{ObservedNamespace, OtherPod, Snapshot, Stray},
    requests::{self, Answer, forbidden},
};
use crate::{objects, queue::Key};

/// Nothing queues a workspace when another one's pod gives up a transfer, so its strays are looked at this often.
pub const STRAY_POLL: Duration = Duration::from_secs(2);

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

/// The writes that complete a transfer, in order.
#[derive(Debug)]
pub struct Move {
    pub to: Key,
    /// Every cursor of the transfer, for the audit log.
    pub cursors: Vec<CursorId>,
    /// The records to hand to the destination's pod. They are absent once the root's object has moved, because from
    /// then on the cursors may be at work in their new pod.
    pub adoption: Option<Adoption>,
    /// The objects that have yet to move, with the root's first.
    pub objects: Vec<MovedObject>,
}

#[derive(Debug)]
pub struct MovedObject {
    pub cursor: Cursor,
    /// A mirror is deleted with the Workspace that it is in, so it gets a new owner.
    pub owner: Option<OwnerReference>,
    pub status: CursorStatus,
}

impl Transfer<'_> {
    pub fn next_step(&self, observed: &ObservedNamespace) -> Result<Answer> {
        let key = observed.keys.workspace(&self.to.uid().unwrap_or_default());
        let creator = observed.cursor(&requests::creators_name(self.to));
        self.authorise(&key, creator, observed.now)?;
        self.check_destination()?;

        let Some(source) = &observed.snapshot else {
            return Ok(Answer::Wait);
        };
        let mut moving = Vec::new();
        for id in &self.adoption.cursors {
            let object = observed.cursor(id.name());
            match self.judge(id, object, source)? {
                Object::NotReady => return Ok(Answer::Wait),
                Object::ToMove => moving.extend(object),
                Object::Settled => {}
            }
        }

        let phase = self.to.phase();
        if !phase.is_running() || !observed.linked.contains(&self.to.name_any()) {
            if phase == WorkspacePhase::Starting || self.to.pending_wake().is_some() {
                return Ok(Answer::Wait);
            }
            return Ok(Answer::Wake(self.to.clone().into()));
        }
        let is_root_moving = moving.first().is_some_and(|first| self.is_root(first));
        Ok(Answer::Move(Box::new(Move {
            to: Key::of(self.to),
            cursors: self.adoption.cursors.clone(),
            adoption: is_root_moving.then(|| self.adoption.clone()),
            objects: moving
                .into_iter()
                .map(|cursor| self.moved(cursor))
                .collect(),
        })))
    }

    fn is_root(&self, cursor: &Cursor) -> bool {
        self.adoption.cursors.first() == Some(&objects::cursor_id(cursor))
    }

    fn moved(&self, cursor: &Cursor) -> MovedObject {
        let mut status = cursor.status.clone().unwrap_or_default();
        status.workspace = Some(self.to.name_any());
        // The destination may have other credentials under the same names.
        status.credentials.clear();
        if self.is_root(cursor) {
            let parent = self.adoption.parent.as_ref();
            status.parent = parent.map(|parent| parent.name().to_owned());
        }
        let owner = if cursor.is_mirror() {
            self.to.owner_ref(&())
        } else {
            None
        };
        MovedObject {
            cursor: cursor.clone(),
            owner,
            status,
        }
    }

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
        if object.first_workspace() == Some(&destination)
            && Some(issuer) != self.to.metadata.uid.as_ref()
        {
            let message = format!(
                "{id} began in an earlier workspace named {destination}, and the present one honours none of that \
                 one's tokens: create a new cursor there"
            );
            return Err(Error::new(Code::Conflict, message));
        }
        Ok(Object::ToMove)
    }
}

/// Whether the destination's pod may yet take cursors that it failed to take, so that the request should wait.
pub fn may_pass(error: &Error) -> bool {
    matches!(
        error.code,
        Code::NotExecuted | Code::Unavailable | Code::Timeout
    )
}

/// The cursors that a pod is to forget.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Dismissal {
    pub cursors: Vec<CursorId>,
    pub recheck: Option<Duration>,
}

/// A stray is dismissed unless a transfer of it may be under way, in either direction. `own` is what its pod said.
pub fn dismissal(own: &Snapshot, strays: &[Stray]) -> Dismissal {
    let mut dismissal = Dismissal::default();
    for Stray { id, other_pod } in strays {
        let may_be_arriving = match other_pod {
            OtherPod::Absent => false,
            OtherPod::Silent => true,
            OtherPod::Reported(other) => is_sending(other, id),
        };
        if may_be_arriving || is_sending(own, id) {
            dismissal.recheck = Some(STRAY_POLL);
        } else {
            dismissal.cursors.push(id.clone());
        }
    }
    dismissal
}

/// Whether the pod that gave `snapshot` is asking to send this cursor away.
fn is_sending(snapshot: &Snapshot, id: &CursorId) -> bool {
    let mut requests = snapshot.status.requests.values();
    requests.any(|request| matches!(request, Request::Transfer { adoption, .. } if adoption.cursors.contains(id)))
}
