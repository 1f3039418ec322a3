//! The origins that this browser has been to, and what it holds for each.
//!
//! The record is in Chromium's own folder, so it stays true of that when a checkpoint puts an older folder back.

use std::collections::{BTreeMap, BTreeSet};

use agora_api::Error;
use agora_profile::{Fingerprint, Logins, Millis};
use agora_runner::Runner;
use serde::{Deserialize, Serialize};

use crate::fault::Outcome;
use crate::journal::Journal;

const FILE: &str = "agora-sites.changes";
/// The journal is rewritten when it has more than this for each site, and for a hundred more.
const BYTES_FOR_A_SITE: usize = 1024;
/// A start with more sites than this forgets those for which the browser holds nothing.
const MOST_SITES: usize = 5000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The local storage that Chromium has on its disk. It is absent while a kill could leave something else there.
    pub items: Option<Fingerprint>,
    /// The profile's version of the databases that this browser last took or sent.
    pub database: Option<Fingerprint>,
    /// When a page last wrote to those, if they have not been sent since.
    pub written_at: Option<Millis>,
}

pub struct Sites {
    sites: BTreeMap<String, Site>,
    unsaved: BTreeSet<String>,
    journal: Journal,
}

pub fn fingerprint(items: &Logins) -> Fingerprint {
    Fingerprint::of(&Vec::from_iter(items))
}

impl Sites {
    pub async fn open(runner: &Runner) -> Outcome<Self> {
        let opened = Journal::open::<(String, Site)>(runner, FILE).await;
        let (journal, changes) = opened
            .map_err(|error| Error::io(format!("could not read {FILE} in the profile"), &error))?;
        let mut sites = BTreeMap::new();
        sites.extend(changes);
        if sites.len() > MOST_SITES {
            let empty = Site {
                items: Some(fingerprint(&Logins::new())),
                ..Site::default()
            };
            sites.retain(|_, site| *site != empty);
        }
        Ok(Self {
            sites,
            unsaved: BTreeSet::new(),
            journal,
        })
    }

    pub fn has(&self, origin: &str) -> bool {
        self.sites.contains_key(origin)
    }

    pub fn get(&self, origin: &str) -> Site {
        self.sites.get(origin).cloned().unwrap_or_default()
    }

    pub fn origins(&self) -> Vec<String> {
        self.sites.keys().cloned().collect()
    }

    /// The origin counts as visited from now on.
    pub fn edit(&mut self, origin: &str) -> &mut Site {
        self.unsaved.insert(origin.into());
        self.sites.entry(origin.into()).or_default()
    }

    pub async fn save(&mut self, runner: &Runner) -> Outcome<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let saved = if self.journal.bytes() > (self.sites.len() + 100) * BYTES_FOR_A_SITE {
            self.journal
                .rewrite(runner, &Vec::from_iter(&self.sites))
                .await
        } else {
            let changes: Vec<_> = self
                .unsaved
                .iter()
                .map(|origin| (origin, &self.sites[origin]))
                .collect();
            self.journal.append(runner, &changes).await
        };
        saved
            .map_err(|error| Error::io(format!("could not save {FILE} in the profile"), &error))?;
        self.unsaved.clear();
        Ok(())
    }
}
