//! Bringing the team in line with the Cursor objects that Kubernetes holds.

use std::collections::BTreeSet;

use agora_api::link::DeclaredCursor;
use agora_api::token::TokenHash;
use agora_api::{
    Actor, CredentialNames, CursorId, CursorStatus, Grant, MAX_CREDENTIALS, Permission,
};
use jiff::Timestamp;

use crate::record::{Object, Record};
use crate::{Recruit, Team};

const DELETED: &str = "its Cursor object was deleted";

impl Team {
    /// Applies the whole list of objects; `token_of` gives a declared cursor's token. Returns the
    /// cursors that this created and that are yet to run. One whose parent does not exist yet waits for a later list.
    pub fn declare(
        &mut self,
        objects: &[DeclaredCursor],
        token_of: impl Fn(&DeclaredCursor) -> TokenHash,
        now: Timestamp,
    ) -> Vec<CursorId> {
        let listed: BTreeSet<_> = objects.iter().map(|object| &object.id).collect();
        self.departed.retain(|id| listed.contains(id));
        let is_deleted = |record: &Record| {
            record.object.is_some() && !record.leaving && !listed.contains(record.id())
        };
        let deleted = self
            .live()
            .filter(|record| !record.leaving && self.lineage(record.id()).any(is_deleted));
        for id in deleted
            .map(|record| record.id().clone())
            .collect::<Vec<_>>()
        {
            self.cancel_subtree(&id, DELETED, now);
        }

        let mut manifests: Vec<_> = objects
            .iter()
            .filter(|object| !object.mirror && !self.departed.contains(&object.id))
            .collect();
        self.declared = manifests.iter().map(|object| object.id.clone()).collect();
        for object in &manifests {
            if self
                .cursors
                .get(&object.id)
                .is_some_and(|record| record.token != token_of(object))
            {
                self.forget(&object.id, DELETED, now);
            }
        }
        manifests.retain(|object| !self.cursors.contains_key(&object.id));
        let mut created = Vec::new();
        let mut finished_parents = Vec::new();
        while let Some(ready) = manifests
            .iter()
            .position(|object| object.parent.iter().all(|id| self.cursors.contains_key(id)))
        {
            let object = manifests.remove(ready);
            let recruit = recruit(object, token_of(object));
            let Some(ending) = &object.launched else {
                self.create_declared(recruit, now);
                created.push(object.id.clone());
                continue;
            };
            self.enrol(recruit, now);
            // The children of a cursor that finished carry on, so it ends only once they have been created.
            let has_children = manifests
                .iter()
                .any(|other| other.parent.as_ref() == Some(&object.id));
            if has_children && ending.status != CursorStatus::Cancelled {
                finished_parents.push((&object.id, ending));
            } else {
                self.end_as_before(&object.id, ending, now);
            }
        }
        for (id, ending) in finished_parents {
            self.end_as_before(id, ending, now);
        }
        objects.iter().for_each(|object| self.follow(object));
        created
    }

    /// Whether a Cursor manifest declares it.
    pub fn is_declared(&self, id: &CursorId) -> bool {
        self.declared.contains(id)
    }

    /// Whether it has just moved to another workspace, and Kubernetes has not caught up.
    pub fn has_departed(&self, id: &CursorId) -> bool {
        self.departed.contains(id)
    }

    /// There is no caller to refuse, so a cursor that does not fit is created as failed.
    fn create_declared(&mut self, recruit: Recruit, now: Timestamp) {
        if let Err(refusal) = self.spawn(recruit.clone(), now) {
            let failed = self.enrol(
                Recruit {
                    parent: None,
                    ..recruit
                },
                now,
            );
            self.fail(&failed.id, refusal.message, now)
                .expect("a new cursor is live, and refusals are short");
        }
    }

    /// Of a spec, only `paused` and `credentials` can change, and each acts when it does.
    /// In between, a pause or a resume through the API holds.
    fn follow(&mut self, object: &DeclaredCursor) {
        let id = &object.id;
        let Some(record) = self.cursors.get(id) else {
            return;
        };
        let seen = Object {
            uid: object.uid.clone(),
            paused: object.paused,
            credentials: (!object.mirror).then(|| asked_credentials(object)),
        };
        if record.object.as_ref() == Some(&seen) {
            return;
        }
        let was_paused = record.object.as_ref().is_some_and(|before| before.paused);
        let changes_pause = record.is_live() && seen.paused != was_paused;
        let granted = &record.cursor.grant.credentials;
        let changes_grant = seen.credentials.as_ref().is_some_and(|it| it != granted);
        self.edit(id).object = Some(seen);
        if changes_pause {
            self.set_paused(id, object.paused.then_some(Actor::HUMAN_PRIORITY));
        }
        // This applies to a cursor that has ended too, since its children may live on.
        if changes_grant {
            self.fit_subtree(id);
        }
    }
}

fn asked_credentials(object: &DeclaredCursor) -> CredentialNames {
    let names = object.credentials.iter().take(MAX_CREDENTIALS);
    names.cloned().collect()
}

fn recruit(object: &DeclaredCursor, token: TokenHash) -> Recruit {
    Recruit {
        id: object.id.clone(),
        name: object.id.name().into(),
        goal: object.goal.clone(),
        parent: object.parent.clone(),
        grant: Grant {
            permissions: object
                .permissions
                .clone()
                .unwrap_or_else(Permission::defaults),
            credentials: asked_credentials(object),
            ..Grant::default()
        },
        budget: object.budget.unwrap_or_default(),
        adapter: object.launch.as_ref().map(|launch| launch.adapter.clone()),
        token,
    }
}
