//! One file in the profile for each tab that has something to keep.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use agora_api::TabId;
use agora_runner::{Root, Runner};
use serde::{Deserialize, Serialize};

use super::kept::Saved;

const FOLDER: &str = "agora-tabs";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File<T> {
    version: u32,
    tab: T,
}

pub struct Files {
    /// Workspaces that share a profile have tabs with the same ids, so each has a folder of its own.
    folder: String,
    /// The files that exist, each with a digest of its contents if those are known.
    known: HashMap<TabId, Option<u64>>,
}

fn digest(contents: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    contents.hash(&mut hasher);
    hasher.finish()
}

impl Files {
    pub async fn find(runner: &Runner, series: u64) -> Self {
        let folder = format!("{FOLDER}/{series:x}");
        let entries = runner
            .list(Root::Profile, &folder)
            .await
            .unwrap_or_default();
        let tabs = entries
            .iter()
            .filter_map(|entry| entry.name.strip_suffix(".json")?.parse().ok());
        Self {
            known: tabs.map(|tab| (TabId(tab), None)).collect(),
            folder,
        }
    }

    fn path(&self, tab: TabId) -> String {
        format!("{}/{}.json", self.folder, tab.0)
    }

    /// A file that is damaged or of a newer format is set aside, and the tab reopens without it.
    pub async fn read(&mut self, runner: &Runner, tab: TabId) -> Saved {
        if !self.known.contains_key(&tab) {
            return Saved::default();
        }
        let contents = runner
            .read(Root::Profile, self.path(tab))
            .await
            .unwrap_or_default();
        self.known.insert(tab, Some(digest(&contents)));
        match serde_json::from_slice(&contents) {
            Ok(File {
                version: VERSION,
                tab: saved,
            }) => saved,
            _ => {
                let path = self.path(tab);
                tracing::warn!(
                    "{path} is unreadable, so it is set aside and the tab reopens without it"
                );
                if runner
                    .rename(Root::Profile, &path, format!("{path}.unreadable"))
                    .await
                    .is_ok()
                {
                    self.known.remove(&tab);
                }
                Saved::default()
            }
        }
    }

    /// Touches the disk only if the file would change.
    pub async fn write(&mut self, runner: &Runner, tab: TabId, saved: &Saved) -> io::Result<()> {
        if *saved == Saved::default() {
            return self.remove(runner, tab).await;
        }
        let contents = serde_json::to_vec(&File {
            version: VERSION,
            tab: saved,
        })?;
        let digest = Some(digest(&contents));
        if self.known.get(&tab) != Some(&digest) {
            // A write that is given up halfway may still land.
            self.known.insert(tab, None);
            runner
                .write(Root::Profile, self.path(tab), contents)
                .await?;
            self.known.insert(tab, digest);
        }
        Ok(())
    }

    pub async fn keep_only(&mut self, runner: &Runner, tabs: &[TabId]) -> io::Result<()> {
        let others: Vec<TabId> = self
            .known
            .keys()
            .copied()
            .filter(|tab| !tabs.contains(tab))
            .collect();
        for tab in others {
            self.remove(runner, tab).await?;
        }
        Ok(())
    }

    async fn remove(&mut self, runner: &Runner, tab: TabId) -> io::Result<()> {
        if self.known.contains_key(&tab) {
            runner.remove(Root::Profile, self.path(tab)).await?;
            self.known.remove(&tab);
        }
        Ok(())
    }
}
