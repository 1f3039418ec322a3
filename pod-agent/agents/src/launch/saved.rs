//! What the next pod needs to resume a launched agent. Only Claude Code and Codex are listed.

use std::collections::BTreeMap;
use std::path::Path;

use agora_api::agents::LaunchStyle;
use agora_api::{CursorId, Result};
use serde::{Deserialize, Serialize};

use super::conversation::Conversation;
use crate::Stored;

pub const FILE: &str = "launches.json";
/// Conversations wait to be deleted while their module is off. Beyond this many, the oldest are left where they are.
const DISCARDED: usize = 1000;

pub struct SavedLaunches {
    stored: Stored<Contents>,
    /// It is held while conversations are deleted, so that none is deleted twice.
    pub deleting: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Contents {
    launches: BTreeMap<CursorId, SavedLaunch>,
    /// No agent needs these any more, and they are still in their modules' homes.
    discarded: Vec<Conversation>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedLaunch {
    pub module: String,
    pub style: LaunchStyle,
    pub model: Option<String>,
    /// With the workspace's key, this gives the cursor's token again. Alone it is no credential.
    pub nonce: String,
    pub stage: Stage,
    pub resumes: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The program was stopped before its model had answered, so it can be given its goal again.
    Unstarted,
    /// The program may be acting, and has not named its conversation.
    Started,
    Conversation(String),
}

impl SavedLaunches {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            stored: Stored::open(folder.join(FILE))?,
            deleting: Default::default(),
        })
    }

    pub fn get(&self, cursor: &CursorId) -> Option<SavedLaunch> {
        self.stored.get().launches.get(cursor).cloned()
    }

    pub fn all(&self) -> BTreeMap<CursorId, SavedLaunch> {
        self.stored.get().launches.clone()
    }

    pub fn discarded(&self) -> Vec<Conversation> {
        self.stored.get().discarded.clone()
    }

    pub async fn insert(&self, cursor: &CursorId, launch: SavedLaunch) -> Result<()> {
        let cursor = cursor.clone();
        let insert = move |contents: &mut Contents| {
            contents.launches.insert(cursor, launch);
        };
        self.stored.update(insert).await
    }

    pub async fn note_conversation(&self, cursor: &CursorId, id: String) {
        let cursor = cursor.clone();
        self.change(move |contents| {
            if let Some(launch) = contents.launches.get_mut(&cursor)
                && launch.stage == Stage::Started
            {
                launch.stage = Stage::Conversation(id);
            }
        })
        .await;
    }

    /// Discards the agent's conversation, which may not have been saved yet, so that it begins another.
    pub async fn start_over(&self, cursor: &CursorId) {
        let cursor = cursor.clone();
        self.change(move |contents| {
            if let Some(mut launch) = contents.remove(&cursor) {
                launch.stage = Stage::Unstarted;
                contents.launches.insert(cursor, launch);
            }
        })
        .await;
    }

    /// Forgets the launch, and discards its conversation.
    pub async fn remove(&self, cursor: &CursorId) {
        let cursor = cursor.clone();
        self.change(move |contents| drop(contents.remove(&cursor)))
            .await;
    }

    pub async fn note_deleted(&self, conversation: Conversation) {
        self.change(move |contents| contents.discarded.retain(|other| *other != conversation))
            .await;
    }

    async fn change(&self, change: impl FnOnce(&mut Contents) + Send + 'static) {
        if let Err(error) = self.stored.update(change).await {
            tracing::warn!(%error, "could not save a change to the list of launches");
        }
    }
}

impl Contents {
    fn remove(&mut self, cursor: &CursorId) -> Option<SavedLaunch> {
        let launch = self.launches.remove(cursor)?;
        if let Stage::Conversation(id) = &launch.stage {
            if self.discarded.len() >= DISCARDED {
                self.discarded.remove(0);
            }
            self.discarded.push(Conversation {
                module: launch.module.clone(),
                style: launch.style,
                id: id.clone(),
            });
        }
        Some(launch)
    }
}
