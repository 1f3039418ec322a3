//! Moving a subtree under another parent, here or in another workspace. Permissions only narrow.

use std::collections::BTreeMap;

use agora_api::link::Adoption;
use agora_api::{Code, CursorId, Error, Notice, Result, WorkspaceId};
use jiff::Timestamp;

use crate::record::narrow;
use crate::{Record, Team};

impl Team {
    pub fn reparent(&mut self, id: &CursorId, parent: &CursorId) -> Result<()> {
        let record = self.record(id)?;
        record.check_live()?;
        if record.cursor.parent.as_ref() == Some(parent) {
            return Ok(());
        }
        if self.lineage(parent).any(|above| above.id() == id) {
            return Err(Error::invalid(format!(
                "{id} cannot move under {parent}: that would make a cycle"
            )));
        }
        let subtree = self.subtree(id);
        self.check_room(
            Some(parent),
            levels(subtree.iter().map(|member| &self.cursors[member]))?,
        )?;
        self.attach(id, Some(parent));
        Ok(())
    }

    /// Names the tree that a cursor is in. A root that is made again under its name begins another tree.
    pub fn tree_of(&self, id: &CursorId) -> Option<String> {
        let root = self.lineage(id).last()?;
        Some(format!("{} {}", root.id(), root.cursor.created_at))
    }

    /// Holds the subtree still, until [`Self::depart`] or [`Self::stay`], and copies it out.
    pub fn prepare_departure(
        &mut self,
        id: &CursorId,
        parent: Option<CursorId>,
    ) -> Result<Adoption> {
        self.record(id)?.check_live()?;
        let cursors = self.subtree(id);
        let records: Vec<_> = cursors.iter().map(|member| &self.cursors[member]).collect();
        if let Some(launched) = records
            .iter()
            .find(|record| record.is_live() && record.cursor.adapter.is_some())
        {
            let message = format!(
                "{} was launched in this workspace, so it cannot leave",
                launched.id()
            );
            return Err(Error::new(Code::Conflict, message));
        }
        let records = serde_json::to_value(records).expect("records are plain data");
        self.set_leaving(&cursors, true);
        Ok(Adoption {
            cursors,
            parent,
            records,
        })
    }

    pub fn stay(&mut self, cursors: &[CursorId]) {
        self.set_leaving(cursors, false);
    }

    pub fn depart(&mut self, adoption: &Adoption, to: &WorkspaceId) {
        for id in &adoption.cursors {
            self.release_all(id);
            self.remove(id);
            self.departed.insert(id.clone());
        }
        if let Some(root) = adoption.cursors.first() {
            self.announce(Notice::CursorTransferred {
                cursor: root.clone(),
                parent: adoption.parent.clone(),
                workspace: to.clone(),
            });
        }
    }

    /// Forgets the copies that an interrupted transfer left here, of cursors that belong to another workspace.
    pub fn dismiss(&mut self, cursors: &[CursorId], now: Timestamp) {
        for id in cursors {
            if self.cursors.get(id).is_some_and(|record| !record.leaving) {
                self.forget(id, "it is in another workspace", now);
            }
        }
    }

    /// Takes in a subtree from another pod, which is trusted no more than any caller.
    ///
    /// If an earlier attempt left a copy here, the records replace it, since the cursors have gone on at their source.
    /// That ends once Kubernetes lists the subtree here, and then a repeat changes nothing.
    pub fn adopt(&mut self, adoption: Adoption, now: Timestamp) -> Result<()> {
        let Adoption {
            cursors,
            parent,
            records,
        } = adoption;
        let records: Vec<Record> = serde_json::from_value(records)
            .map_err(|error| Error::invalid(format!("bad records: {error}")))?;
        let root = records
            .first()
            .filter(|_| records.iter().map(Record::id).eq(&cursors));
        let root =
            root.ok_or_else(|| Error::invalid("the records are not those of the cursors named"))?;
        let copy = self
            .by_token(&root.token)
            .filter(|here| here.id() == root.id());
        let Some(copy) = copy else {
            return self.take_in(records, parent, now);
        };
        if copy.object.is_some() && copy.is_live() {
            return Ok(());
        }
        // The work is done on a clone, so that a refusal changes nothing.
        let mut next = self.clone();
        for member in next.subtree(root.id()) {
            next.release_all(&member);
            next.remove(&member);
        }
        next.take_in(records, parent, now)?;
        *self = next;
        Ok(())
    }

    /// `records` is not empty, and begins with the subtree's root.
    fn take_in(
        &mut self,
        records: Vec<Record>,
        parent: Option<CursorId>,
        now: Timestamp,
    ) -> Result<()> {
        let root = records[0].id().clone();
        let clashes = |record: &&Record| {
            self.cursors.contains_key(record.id()) || self.tokens.contains_key(&record.token)
        };
        if let Some(clash) = records.iter().find(clashes) {
            return Err(Error::new(
                Code::Conflict,
                format!("{} has a cursor {} already", self.workspace, clash.id()),
            ));
        }
        let parent = parent.map(|parent| parent.within(self.workspace.namespace()));
        self.check_capacity(records.len())?;
        self.check_room(parent.as_ref(), levels(records.iter())?)?;
        for mut record in records {
            (record.cursor.workspace, record.events_from, record.since) =
                (self.workspace.clone(), self.last_event, now);
            // Kubernetes lists it here only later, and until then its absence must not look like a deletion.
            record.object = None;
            // An open request stays open, but its tab and its events were the other workspace's.
            record.request = Default::default();
            // A credential's name means something else in each workspace.
            record.cursor.grant.credentials.clear();
            self.departed.remove(record.id());
            self.insert(record);
        }
        self.attach(&root, parent.as_ref());
        Ok(())
    }

    fn attach(&mut self, id: &CursorId, parent: Option<&CursorId>) {
        self.edit(id).cursor.parent = parent.cloned();
        self.fit_subtree(id);
        self.announce(Notice::CursorTransferred {
            cursor: id.clone(),
            parent: parent.cloned(),
            workspace: self.workspace.clone(),
        });
    }

    /// Makes `id` and its descendants fit under their parents again, in grants and pauses.
    ///
    /// A declared cursor gets the credentials that its manifest asks for and its parent has. Any other only loses some.
    pub(crate) fn fit_subtree(&mut self, id: &CursorId) {
        for member in self.subtree(id) {
            let object = self.cursors[&member].object.as_ref();
            if let Some(asked) = object.and_then(|object| object.credentials.clone()) {
                self.edit(&member).cursor.grant.credentials = asked;
            }
            let inherited = self
                .lineage(&member)
                .nth(1)
                .map(|parent| parent.cursor.grant.clone());
            if let Some(inherited) = inherited {
                narrow(&mut self.edit(&member).cursor.grant, &inherited);
            }
            self.refresh_status(&member);
        }
    }

    fn set_leaving(&mut self, cursors: &[CursorId], leaving: bool) {
        for id in cursors {
            self.cursors
                .entry(id.clone())
                .and_modify(|record| record.leaving = leaving);
        }
    }
}

/// The height of a subtree given root first, each parent before its children. Anything else is refused.
fn levels<'a>(subtree: impl Iterator<Item = &'a Record>) -> Result<u32> {
    let mut levels = BTreeMap::new();
    for record in subtree {
        let above = record
            .cursor
            .parent
            .as_ref()
            .and_then(|parent| levels.get(parent).copied());
        let above = if levels.is_empty() {
            Some(0)
        } else {
            above.filter(|_| !levels.contains_key(record.id()))
        };
        levels.insert(
            record.id(),
            above.ok_or_else(|| Error::invalid("the records do not form one tree"))? + 1,
        );
    }
    Ok(levels.into_values().max().unwrap_or_default())
}
