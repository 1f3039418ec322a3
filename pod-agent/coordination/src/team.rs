//! The team's state, and the questions that every rule asks of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use agora_api::token::TokenHash;
use agora_api::{
    Actor, Code, CursorId, CursorStatus, Error, Lock, Notice, Post, Result, Surface, WorkspaceId,
};

use crate::board::TopicDigest;
use crate::{HeldTopic, Record};

/// A workspace's budget for cursors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Live direct children of any one cursor.
    pub max_cursors: u32,
    /// Levels of the tree; a cursor without a parent is on the first.
    pub max_depth: u32,
}

#[derive(Debug, Clone)]
pub struct Team {
    pub(crate) workspace: WorkspaceId,
    pub limits: Limits,
    pub(crate) cursors: BTreeMap<CursorId, Record>,
    pub(crate) tokens: HashMap<TokenHash, CursorId>,
    /// Those with a Cursor manifest, which would be created again if they were forgotten.
    pub(crate) declared: BTreeSet<CursorId>,
    /// Moved away, though Kubernetes may still list them here.
    pub(crate) departed: BTreeSet<CursorId>,
    pub(crate) locks: BTreeMap<Surface, Lock>,
    pub(crate) topics: BTreeMap<String, HeldTopic>,
    /// Topics that are done, and no longer listed.
    pub(crate) archived_topics: BTreeSet<TopicDigest>,
    pub(crate) posts: VecDeque<Post>,
    pub(crate) last_event: u64,
    pub(crate) changes: Changes,
}

/// What a team is rebuilt from.
#[derive(Debug, Default)]
pub struct Saved {
    pub cursors: Vec<Record>,
    pub locks: Vec<Lock>,
    pub topics: Vec<HeldTopic>,
    pub archived_topics: Vec<TopicDigest>,
    pub posts: Vec<Post>,
    pub last_event: u64,
}

/// The keys of what has changed or gone, and the events that say why.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub cursors: BTreeSet<CursorId>,
    pub locks: BTreeSet<Surface>,
    pub topics: BTreeSet<String>,
    pub archived_topics: Vec<TopicDigest>,
    pub posts: BTreeSet<u64>,
    /// With their ids.
    pub events: Vec<(u64, Notice)>,
    /// Cursors that have ended or left, whose tabs, seats and processes must go.
    pub released: Vec<CursorId>,
}

impl Team {
    pub fn new(workspace: WorkspaceId, limits: Limits, mut saved: Saved) -> Self {
        saved.posts.sort_by_key(|post| post.id);
        // Until the first declaration says which, any cursor with an object may have a manifest.
        let declared = saved
            .cursors
            .iter()
            .filter(|it| it.object.is_some())
            .map(|it| it.id().clone())
            .collect();
        Self {
            workspace,
            limits,
            tokens: saved
                .cursors
                .iter()
                .map(|record| (record.token.clone(), record.id().clone()))
                .collect(),
            cursors: saved
                .cursors
                .into_iter()
                .map(|record| (record.id().clone(), record))
                .collect(),
            declared,
            departed: BTreeSet::new(),
            locks: saved
                .locks
                .into_iter()
                .map(|lock| (lock.surface, lock))
                .collect(),
            topics: saved
                .topics
                .into_iter()
                .map(|held| (held.claim.topic.clone(), held))
                .collect(),
            archived_topics: saved.archived_topics.into_iter().collect(),
            posts: saved.posts.into(),
            last_event: saved.last_event,
            changes: Changes::default(),
        }
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    /// Adds an event to the log, and returns its id.
    pub fn announce(&mut self, notice: Notice) -> u64 {
        self.last_event += 1;
        self.changes.events.push((self.last_event, notice));
        self.last_event
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.cursors.values()
    }

    pub fn live(&self) -> impl Iterator<Item = &Record> {
        self.records().filter(|record| record.is_live())
    }

    pub fn record(&self, id: &CursorId) -> Result<&Record> {
        self.cursors.get(id).ok_or_else(|| missing(id))
    }

    pub fn by_token(&self, token: &TokenHash) -> Option<&Record> {
        self.cursors.get(self.tokens.get(token)?)
    }

    /// Whether `actor` may see and act on `id`: a cursor reaches only itself and its descendants.
    pub fn reaches(&self, actor: &Actor, id: &CursorId) -> bool {
        actor
            .cursor()
            .is_none_or(|own| self.lineage(id).any(|ancestor| ancestor.id() == own))
    }

    /// The cursor that `actor` means by an id, or by a name that only one within its reach has.
    pub fn find(&self, actor: &Actor, reference: &CursorId) -> Result<&Record> {
        if let Some(record) = self
            .cursors
            .get(&reference.within(self.workspace.namespace()))
        {
            let outside = || {
                Error::new(
                    Code::Forbidden,
                    format!("cursor {reference} is not one of your descendants"),
                )
            };
            return self
                .reaches(actor, record.id())
                .then_some(record)
                .ok_or_else(outside);
        }
        let mut named = self.records().filter(|record| {
            record.cursor.name == reference.as_str() && self.reaches(actor, record.id())
        });
        match (named.next(), named.next()) {
            (Some(only), None) => Ok(only),
            (Some(one), Some(other)) => Err(Error::invalid(format!(
                "several cursors are named {reference}; use an id, such as {} or {}",
                one.id(),
                other.id()
            ))),
            (None, _) => Err(missing(reference)),
        }
    }

    /// The cursor, then its parent, and so on.
    pub fn lineage(&self, id: &CursorId) -> impl Iterator<Item = &Record> + use<'_> {
        std::iter::successors(self.cursors.get(id), |record| {
            self.cursors.get(record.cursor.parent.as_ref()?)
        })
    }

    pub fn children<'a>(&'a self, id: &'a CursorId) -> impl Iterator<Item = &'a Record> {
        self.records()
            .filter(move |record| record.cursor.parent.as_ref() == Some(id))
    }

    /// The cursor and its descendants, each parent before its children.
    pub fn subtree(&self, id: &CursorId) -> Vec<CursorId> {
        let below = |record: &Record| {
            self.lineage(record.id())
                .position(|ancestor| ancestor.id() == id)
        };
        let mut found: Vec<_> = self
            .records()
            .filter_map(|record| Some((below(record)?, record.id().clone())))
            .collect();
        found.sort();
        found.into_iter().map(|(_, id)| id).collect()
    }

    /// The record to change. `id` must have been looked up already.
    pub(crate) fn edit(&mut self, id: &CursorId) -> &mut Record {
        self.changes.cursors.insert(id.clone());
        self.cursors
            .get_mut(id)
            .expect("the cursor was looked up before it is edited")
    }

    pub(crate) fn insert(&mut self, record: Record) {
        let id = record.id().clone();
        self.tokens.insert(record.token.clone(), id.clone());
        self.changes.cursors.insert(id.clone());
        self.cursors.insert(id, record);
    }

    pub(crate) fn remove(&mut self, id: &CursorId) {
        if let Some(record) = self.cursors.remove(id) {
            self.tokens.remove(&record.token);
            self.changes.cursors.insert(id.clone());
        }
    }

    /// Brings a cursor's shown status in line with its activity and with pauses above it.
    pub(crate) fn refresh_status(&mut self, id: &CursorId) {
        let record = &self.cursors[id];
        let paused = record.is_live() && self.lineage(id).any(|above| above.paused_by.is_some());
        let status = if paused {
            CursorStatus::Paused
        } else {
            record.activity
        };
        if status != record.cursor.status {
            self.edit(id).cursor.status = status;
            if !status.has_ended() {
                self.announce(Notice::CursorStatus {
                    cursor: id.clone(),
                    status,
                });
            }
        }
    }
}

fn missing(id: &CursorId) -> Error {
    Error::new(
        Code::NotFound,
        format!("this workspace has no cursor {id:.130}"),
    )
}
