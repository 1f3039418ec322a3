//! The contents of IndexedDB's files, each stored once under its fingerprint.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use agora_api::{Code, Error};

use crate::{File, Fingerprint, limits};

/// A file that no entry names is kept this long, for a member that is sending a database or fetching a replaced one.
const GRACE: Duration = Duration::from_secs(120);
/// Even an empty file counts for this much.
const BLOCK_BYTES: u64 = 4096;
const DRAFT: &str = "draft";

pub struct Files {
    folder: PathBuf,
    stored: BTreeMap<Fingerprint, Stored>,
    used_bytes: u64,
}

struct Stored {
    bytes: u64,
    last_wanted: Instant,
}

impl Files {
    pub fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut files = Self {
            folder: folder.into(),
            stored: BTreeMap::new(),
            used_bytes: 0,
        };
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Ok(name) =
                Fingerprint::try_from(entry.file_name().to_string_lossy().into_owned())
            {
                files.note(name, entry.metadata()?.len());
            }
        }
        Ok(files)
    }

    pub fn has(&self, file: &File) -> bool {
        self.stored
            .get(&file.contents)
            .is_some_and(|stored| stored.bytes == file.bytes)
    }

    pub fn path(&self, name: &Fingerprint) -> PathBuf {
        self.folder.join(name.as_str())
    }

    pub fn put(&mut self, contents: &[u8]) -> anyhow::Result<Fingerprint> {
        let name = Fingerprint::of_bytes(contents);
        let bytes = contents.len() as u64;
        if let Some(stored) = self.stored.get_mut(&name) {
            stored.last_wanted = Instant::now();
            return Ok(name);
        }
        if self.used_bytes + bytes.max(BLOCK_BYTES) > limits::FILES_BYTES {
            return Err(Error::new(
                Code::LimitReached,
                "the profile's 1 GiB for IndexedDB is full",
            )
            .into());
        }
        let mut draft = fs::File::create(self.folder.join(DRAFT))?;
        draft.write_all(contents)?;
        draft.sync_all()?;
        fs::rename(self.folder.join(DRAFT), self.path(&name))?;
        fs::File::open(&self.folder)?.sync_all()?;
        self.note(name.clone(), bytes);
        Ok(name)
    }

    pub fn remove_all_but(&mut self, in_use: &BTreeSet<&Fingerprint>) -> io::Result<()> {
        self.remove_if(|name, _| !in_use.contains(name))
    }

    pub fn remove_long_unused(&mut self, in_use: &BTreeSet<&Fingerprint>) -> io::Result<()> {
        for (name, stored) in &mut self.stored {
            if in_use.contains(name) {
                stored.last_wanted = Instant::now();
            }
        }
        self.remove_if(|_, stored| stored.last_wanted.elapsed() > GRACE)
    }

    fn remove_if(&mut self, test: impl Fn(&Fingerprint, &Stored) -> bool) -> io::Result<()> {
        let unwanted: Vec<_> = self
            .stored
            .extract_if(.., |name, stored| test(name, stored))
            .collect();
        for (name, stored) in unwanted {
            self.used_bytes -= stored.bytes.max(BLOCK_BYTES);
            fs::remove_file(self.path(&name))?;
        }
        Ok(())
    }

    fn note(&mut self, name: Fingerprint, bytes: u64) {
        self.used_bytes += bytes.max(BLOCK_BYTES);
        let last_wanted = Instant::now();
        self.stored.insert(name, Stored { bytes, last_wanted });
    }
}
