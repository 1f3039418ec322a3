//! What each session of the history said and did, kept on disk as it happens.
//!
//! A transcript is a folder of parts. A part has one event on each line, and is named after its first event's id.
//! Events are only ever appended, and room is made by deleting whole parts, so a write costs what it adds.

mod page;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use agora_api::token::TokenHash;

pub use self::page::Reading;

/// A file of this name says that the transcript's start has been deleted.
const CUT_MARK: &str = "cut";
const PART_SUFFIX: &str = ".jsonl";

/// In bytes.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// A part is closed once it has reached this size.
    pub part: u64,
    pub session: u64,
    pub total: u64,
}

pub const BOUNDS: Bounds = Bounds {
    part: 512 << 10,
    session: 64 << 20,
    total: 256 << 20,
};

pub struct Transcripts {
    root: PathBuf,
    bounds: Bounds,
    /// By folder.
    kept: HashMap<PathBuf, Kept>,
    recording: Option<Recording>,
}

#[derive(Default)]
struct Kept {
    /// Each part's size, by its first event's id.
    parts: BTreeMap<u64, u64>,
    is_cut: bool,
    /// The newest event that could not be written, until a `gap` has been written in its place.
    lost: Option<u64>,
}

struct Recording {
    folder: PathBuf,
    /// A part is never opened again, so nothing follows a line that a crash or a full disk cut short.
    part: Option<(u64, File)>,
}

impl Kept {
    fn read(folder: &Path) -> Self {
        let mut kept = Self::default();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            kept.is_cut |= name == CUT_MARK;
            if let Some(Ok(first)) = name.strip_suffix(PART_SUFFIX).map(str::parse) {
                let size = entry.metadata().map_or(0, |metadata| metadata.len());
                kept.parts.insert(first, size);
            }
        }
        kept
    }

    fn bytes(&self) -> u64 {
        self.parts.values().sum()
    }
}

impl Transcripts {
    pub fn open(root: PathBuf, bounds: Bounds) -> Self {
        let folders = fs::read_dir(&root).into_iter().flatten().flatten();
        let kept = folders
            .map(|entry| (entry.path(), Kept::read(&entry.path())))
            .collect();
        Self {
            root,
            bounds,
            kept,
            recording: None,
        }
    }

    /// The highest id that any part begins with.
    pub fn newest_part(&self) -> u64 {
        let firsts = self.kept.values().flat_map(|kept| kept.parts.keys());
        firsts.copied().max().unwrap_or(0)
    }

    pub fn has(&self, session: &str) -> bool {
        self.kept.contains_key(&self.folder_of(session))
    }

    pub fn is_recording(&self, session: &str) -> bool {
        let recording = self.recording.as_ref();
        recording.is_some_and(|recording| recording.folder == self.folder_of(session))
    }

    /// Later events go to this session's transcript or, with `None`, to none.
    pub fn record(&mut self, session: Option<&str>) {
        self.recording = session.map(|session| Recording {
            folder: self.folder_of(session),
            part: None,
        });
    }

    /// A failure does not stop the session. The transcript gets a `gap` where the event would have been.
    pub fn append(&mut self, id: u64, event: &str) {
        let Some(recording) = &mut self.recording else {
            return;
        };
        let kept = self.kept.entry(recording.folder.clone()).or_default();
        if let Err(error) = recording.write(kept, id, event) {
            if kept.lost.is_none() {
                tracing::warn!(%error, "could not add to a session's transcript");
            }
            kept.lost = Some(id);
            recording.part = None;
            return;
        }
        let size = kept.parts.last_key_value().map_or(0, |(_, size)| *size);
        let is_full = size >= self.bounds.part;
        let is_new = recording.part.as_ref().is_some_and(|part| part.0 == id);
        let folder = recording.folder.clone();
        if is_full {
            recording.part = None;
        }
        if is_full || is_new {
            self.make_room(&folder);
        }
    }

    /// Deletes the transcripts of all sessions but these and the one that is being recorded.
    pub fn keep_only<'a>(&mut self, sessions: impl Iterator<Item = &'a str>) {
        let mut wanted: HashSet<_> = sessions.map(|session| self.folder_of(session)).collect();
        if let Some(recording) = &self.recording {
            wanted.insert(recording.folder.clone());
        }
        for (folder, _) in self.kept.extract_if(|folder, _| !wanted.contains(folder)) {
            if let Err(error) = fs::remove_dir_all(folder) {
                tracing::warn!(%error, "could not delete a session's transcript");
            }
        }
    }

    /// Finds the page of events whose ids are below `before`. Reading it then holds up no writer.
    pub fn find_page(&self, session: &str, before: u64) -> Reading {
        let folder = self.folder_of(session);
        let kept = self.kept.get(&folder);
        Reading::new(
            folder,
            kept.unwrap_or(&Kept::default()),
            before,
            self.bounds.part,
        )
    }

    /// The oldest parts go first: the session's own to keep its bound, and then anyone's to keep the total.
    fn make_room(&mut self, folder: &Path) {
        while self.kept[folder].bytes() > self.bounds.session {
            self.delete_first_part(folder);
        }
        while self.kept.values().map(Kept::bytes).sum::<u64>() > self.bounds.total {
            let oldest = self
                .kept
                .iter()
                .filter_map(|(folder, kept)| Some((kept.parts.keys().next()?, folder)))
                .min();
            let Some(folder) = oldest.map(|(_, folder)| folder.clone()) else {
                return;
            };
            self.delete_first_part(&folder);
        }
    }

    fn delete_first_part(&mut self, folder: &Path) {
        let Some(kept) = self.kept.get_mut(folder) else {
            return;
        };
        let Some((first, _)) = kept.parts.pop_first() else {
            return;
        };
        kept.is_cut = true;
        let marked = File::create(folder.join(CUT_MARK));
        let deleted = fs::remove_file(part_path(folder, first));
        if let Err(error) = marked.and(deleted) {
            tracing::warn!(%error, "could not shorten a session's transcript");
        }
    }

    /// An agent chooses its sessions' ids, so they are no safe names for files.
    fn folder_of(&self, session: &str) -> PathBuf {
        self.root.join(TokenHash::of(session).as_str())
    }
}

impl Recording {
    fn write(&mut self, kept: &mut Kept, id: u64, event: &str) -> io::Result<()> {
        let (first, file) = match &mut self.part {
            Some(part) => part,
            None => {
                DirBuilder::new()
                    .recursive(true)
                    .mode(0o700)
                    .create(&self.folder)?;
                let first = kept.lost.unwrap_or(id);
                let file = File::create(part_path(&self.folder, first))?;
                kept.parts.insert(first, 0);
                self.part.insert((first, file))
            }
        };
        let lines = match kept.lost {
            Some(lost) => format!("{}\n{event}\n", gap(lost)),
            None => format!("{event}\n"),
        };
        let size = kept.parts.entry(*first).or_default();
        if let Err(error) = file.write_all(lines.as_bytes()) {
            // A disk that stays full must not collect an empty file for each event.
            if *size == 0 {
                kept.parts.remove(first);
                let _ = fs::remove_file(part_path(&self.folder, *first));
            }
            return Err(error);
        }
        *size += lines.len() as u64;
        kept.lost = None;
        Ok(())
    }
}

/// The event that stands for those up to `id` that are gone.
pub fn gap(id: u64) -> serde_json::Value {
    serde_json::json!({ "id": id, "type": "gap" })
}

fn part_path(folder: &Path, first: u64) -> PathBuf {
    folder.join(format!("{first}{PART_SUFFIX}"))
}
