//! The state in memory, and how it maps to the store's rows.

use std::collections::HashMap;

use agora_api::{Checkpoint, CursorId, ShareLink, WorkspaceId};
use agora_coordination::{Limits, Saved, Team};
use jiff::Timestamp;

use super::Neighbour;
use super::desktop::{SavedDesktop, Tracked};
use super::log::Entry;
use super::store::{Batch, Store};

const CURSOR: &str = "cursor";
const LOCK: &str = "lock";
const TOPIC: &str = "topic";
const ARCHIVED_TOPIC: &str = "archived-topic";
const POST: &str = "post";
const DESKTOP: &str = "desk";
const CHECKPOINTS: &str = "checkpoints";
const LINKS: &str = "links";

pub struct State {
    pub team: Team,
    pub desktop: Tracked<SavedDesktop>,
    /// Oldest first.
    pub checkpoints: Tracked<Vec<Checkpoint>>,
    /// The share links of a standalone workspace, oldest first.
    pub links: Tracked<Vec<ShareLink>>,
    /// Rises with every change, from 0 at each start.
    pub(super) revision: u64,
    cursor_revisions: HashMap<CursorId, u64>,
}

impl State {
    pub(super) fn load(
        store: &Store,
        workspace: WorkspaceId,
        limits: Limits,
        last_event: u64,
    ) -> anyhow::Result<Self> {
        let (cursors, locks) = (store.rows(CURSOR)?, store.rows(LOCK)?);
        let saved = Saved {
            cursors,
            locks,
            topics: store.rows(TOPIC)?,
            archived_topics: store.rows(ARCHIVED_TOPIC)?,
            posts: store.rows(POST)?,
            last_event,
        };
        Ok(Self {
            team: Team::new(workspace, limits, saved),
            desktop: Tracked::new(store.rows(DESKTOP)?.pop().unwrap_or_default()),
            checkpoints: Tracked::new(store.rows(CHECKPOINTS)?.pop().unwrap_or_default()),
            links: Tracked::new(store.rows(LINKS)?.pop().unwrap_or_default()),
            revision: 0,
            cursor_revisions: HashMap::new(),
        })
    }

    /// Whether there is such a cursor, and it has not ended.
    pub fn is_live(&self, id: &CursorId) -> bool {
        self.team.record(id).is_ok_and(|record| record.is_live())
    }

    /// The revision at which a cursor last changed.
    pub fn revision_of(&self, cursor: &CursorId) -> u64 {
        self.cursor_revisions
            .get(cursor)
            .copied()
            .unwrap_or_default()
    }

    /// Moves what has changed into `batch`, and returns the cursors that were released.
    pub(super) fn collect_changes(
        &mut self,
        batch: &mut Batch,
        neighbour: &dyn Neighbour,
        now: Timestamp,
    ) -> Vec<CursorId> {
        let changes = self.team.take_changes();
        let team = &self.team;
        for (_, notice) in &changes.events {
            neighbour.hear(team, notice);
        }
        let mut new = Batch::default();
        for id in changes.cursors {
            let record = team.record(&id).ok();
            new.put(CURSOR, &id, record);
            match record {
                Some(_) => self.cursor_revisions.insert(id, self.revision + 1),
                None => self.cursor_revisions.remove(&id),
            };
        }
        for surface in changes.locks {
            new.put(LOCK, surface, team.lock(surface));
        }
        for topic in &changes.topics {
            new.put(TOPIC, topic, team.topic(topic));
        }
        for digest in &changes.archived_topics {
            new.put(ARCHIVED_TOPIC, digest, Some(digest));
        }
        for id in changes.posts {
            new.put(POST, id, team.posts().rfind(|post| post.id == id));
        }
        if let Some(desktop) = self.desktop.take_change() {
            new.put(DESKTOP, "", Some(desktop));
        }
        if let Some(checkpoints) = self.checkpoints.take_change() {
            new.put(CHECKPOINTS, "", Some(checkpoints));
        }
        if let Some(links) = self.links.take_change() {
            new.put(LINKS, "", Some(links));
        }
        new.events.extend(
            changes
                .events
                .iter()
                .map(|(id, notice)| Entry::new(*id, now, notice)),
        );
        if !new.is_empty() {
            self.revision += 1;
            batch.absorb(new);
        }
        changes.released
    }
}
