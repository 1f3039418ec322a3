//! The keeper's copy of the profile, kept in step with its volume.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use agora_api::link::Sites;
use anyhow::Context;

use super::files::Files;
use crate::rules::{
    Change, Edit, Fingerprint, Head, Key, Logins, Master, Millis, Unsaved, Value, edits,
};
use crate::store::{Store, Writing};

const HEAD: &str = "head";
const ROW: &str = "row";

pub struct Vault {
    master: Master,
    /// After a failed write, the master has changes that the disk lacks.
    is_ahead_of_disk: bool,
    store: Store,
    pub files: Files,
}

impl Vault {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let files = Files::open(&folder.join("files"));
        let mut vault = Self {
            files: files.with_context(|| format!("could not open {}", folder.display()))?,
            store: Store::open(folder)?,
            master: Master::default(),
            is_ahead_of_disk: true,
        };
        vault.recover()?;
        vault.files.remove_all_but(&files_in_use(&vault.master))?;
        Ok(vault)
    }

    /// Goes back to what the disk has, if a write has failed.
    pub fn recover(&mut self) -> anyhow::Result<()> {
        if !self.is_ahead_of_disk {
            return Ok(());
        }
        let new = || Head::new(format!("{:032x}", rand::random::<u128>()));
        let head = self.store.rows(HEAD)?.pop().unwrap_or_else(new);
        self.master = Master::open(head, self.store.rows(ROW)?, rand::random());
        self.master.expire(crate::now());
        self.save(|_| Ok(()))
    }

    pub fn master(&self) -> &Master {
        &self.master
    }

    pub fn sites(&self) -> Sites {
        let names: Vec<_> = self
            .master
            .sites()
            .take(Sites::MOST_NAMED)
            .cloned()
            .collect();
        let count = self.master.sites().len() as u32;
        Sites {
            version: crc32fast::hash(format!("{count} {names:?}").as_bytes()).into(),
            names,
            count,
        }
    }

    /// Stores the changes that win, and says by their places why any were refused.
    pub fn offer(&mut self, changes: Vec<Change>) -> anyhow::Result<BTreeMap<usize, String>> {
        let mut refusals = BTreeMap::new();
        for (place, change) in changes.into_iter().enumerate() {
            if let Err(cause) = self.offer_one(change) {
                refusals.insert(place, cause.to_owned());
            }
        }
        self.save(|_| Ok(()))?;
        Ok(refusals)
    }

    /// Takes in how `logins` differ from the last ones of this `kind`, as a member that wrote them at `at` would.
    pub fn take_in(&mut self, kind: &str, logins: &Logins, at: Millis) -> anyhow::Result<()> {
        let before: Logins = self.store.rows::<(Key, Value)>(kind)?.into_iter().collect();
        let mut taken = Vec::new();
        for edit in edits(&before, logins) {
            let entry = edit.entry(self.master.get(&edit.key), at, 0);
            // That browser knows nothing of the members' changes, so a write of its own counts only from its true time.
            let change = entry.map(|mut entry| {
                entry.stamp.at = entry.stamp.at.min(at);
                Change {
                    key: edit.key.clone(),
                    entry,
                }
            });
            match change.map_or(Ok(()), |change| self.offer_one(change)) {
                Ok(()) => taken.push(edit),
                Err(cause) => tracing::warn!(
                    site = edit.key.site(),
                    "a login of version 0.1 is not shared: {cause}"
                ),
            }
        }
        self.save(|writing| {
            for Edit { key, after, .. } in &taken {
                writing.put(kind, key, after.as_ref().map(|value| (key, value)))?;
            }
            Ok(())
        })
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    pub fn tidy(&mut self) -> anyhow::Result<()> {
        self.master.expire(crate::now());
        self.save(|_| Ok(()))?;
        Ok(self.files.remove_long_unused(&files_in_use(&self.master))?)
    }

    fn offer_one(&mut self, change: Change) -> Result<(), &'static str> {
        let mut files = change.entry.value.iter().flat_map(Value::files);
        if !files.all(|file| self.files.has(file)) {
            return Err("a file of its IndexedDB has not arrived");
        }
        self.master.offer(change, crate::now())
    }

    /// Writes what has changed, together with whatever `more` writes.
    fn save(&mut self, more: impl FnOnce(&Writing) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let Unsaved { head, rows } = self.master.take_unsaved();
        self.is_ahead_of_disk = true;
        self.store.write(|writing| {
            if head.is_some() {
                writing.put(HEAD, &(), head)?;
            }
            for (number, row) in rows {
                writing.put(ROW, &number, row)?;
            }
            more(writing)
        })?;
        self.is_ahead_of_disk = false;
        Ok(())
    }
}

fn files_in_use(master: &Master) -> BTreeSet<&Fingerprint> {
    let values = master
        .entries()
        .filter_map(|change| change.entry.value.as_ref());
    values
        .flat_map(Value::files)
        .map(|file| &file.contents)
        .collect()
}
