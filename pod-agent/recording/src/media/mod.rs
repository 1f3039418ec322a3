//! Parts of video and pictures of tabs, in one folder. Everything here blocks.
//!
//! They are the least precious thing on the volume, so they are deleted, oldest first, before anything else lacks room.

mod files;
mod mp4;
mod part;
mod reel;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, RecordingPart, Result};
use jiff::Timestamp;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::files::{Files, Kind, Name};
use self::part::Part;
pub use self::reel::{Reel, Shot};
use crate::volume::Volume;

#[derive(Clone)]
pub struct Media(Arc<Shared>);

struct Shared {
    volume: PathBuf,
    folder: PathBuf,
    /// It is read from the folder when it is first needed.
    contents: Mutex<Option<Contents>>,
}

#[derive(Default)]
struct Contents {
    files: Files,
    /// The parts that are being written, with their ends and sizes so far. Two overlap for a moment as one ends.
    open: Vec<(Name, u64)>,
    /// Files are named by their times, which are kept apart by a millisecond.
    last_start: i64,
}

impl Media {
    pub fn new(state: &Path) -> Self {
        Self(Arc::new(Shared {
            volume: state.into(),
            folder: state.join("recordings"),
            contents: Mutex::default(),
        }))
    }

    pub fn has_room(&self) -> bool {
        files::has_room(Volume::at(&self.0.volume))
    }

    /// Deletes what is older than `keep` or beyond the bounds on size. It says whether any file is left.
    pub fn tidy(&self, keep: Option<Duration>) -> bool {
        let now = Timestamp::now().as_millisecond();
        let volume = Volume::at(&self.0.volume);
        let excess = self.contents().files.take_excess(volume, keep, now);
        self.delete(&excess);
        !self.contents().files.is_empty()
    }

    /// Call when a write has failed for lack of room, which a quota does not foretell. It says whether anything went.
    pub fn give_way(&self) -> bool {
        let older = self.contents().files.take_older_half();
        self.delete(&older);
        !older.is_empty()
    }

    /// Returns the picture's id.
    pub fn add_picture(&self, jpeg: &[u8]) -> io::Result<String> {
        let name = self.new_name(Timestamp::now(), Kind::Picture)?;
        if let Err(error) = fs::write(self.path(name), jpeg) {
            self.delete(&[name]);
            return Err(self.after_failure(error));
        }
        self.contents().files.add(name, jpeg.len() as u64);
        Ok(name.start.to_string())
    }

    pub fn picture(&self, id: &str) -> Result<Vec<u8>> {
        let name = id.parse().ok().map(|time| Name::at(time, Kind::Picture));
        let name = name.filter(|name| self.contents().files.has(*name));
        let name = name.ok_or_else(|| missing("picture", id))?;
        fs::read(self.path(name)).map_err(|error| Error::io("could not read the picture", &error))
    }

    pub fn parts(&self) -> Vec<RecordingPart> {
        let contents = self.contents();
        let all = contents.files.videos().chain(contents.open.iter().copied());
        let describe = |(name, bytes): (Name, u64)| {
            Some(RecordingPart {
                id: name.start.to_string(),
                start: Timestamp::from_millisecond(name.start).ok()?,
                end: Timestamp::from_millisecond(name.end).ok()?,
                bytes,
                live: name.kind == Kind::OpenVideo,
            })
        };
        all.filter_map(describe).collect()
    }

    pub fn mp4(&self, id: &str) -> Result<Vec<u8>> {
        let failed = |error: io::Error| Error::io("could not read the part", &error);
        // It is opened under the lock, since a part that ends gets another name.
        let file = {
            let contents = self.contents();
            let mut all = contents.files.videos().chain(contents.open.iter().copied());
            let found = all.find(|(name, _)| Ok(name.start) == id.parse());
            let (name, _) = found.ok_or_else(|| missing("part", id))?;
            fs::File::open(self.path(name)).map_err(failed)?
        };
        let mut stored = Vec::new();
        io::Read::read_to_end(&mut &file, &mut stored).map_err(failed)?;
        let damaged =
            |cause: String| Error::new(Code::Internal, format!("the part is damaged: {cause}"));
        let part = Part::read(&stored).ok_or_else(|| damaged("it has no whole frame".into()))?;
        mp4::make(&part).map_err(|error| damaged(error.to_string()))
    }

    fn new_name(&self, time: Timestamp, kind: Kind) -> io::Result<Name> {
        if !self.has_room() {
            return Err(io::Error::new(
                ErrorKind::StorageFull,
                "the volume is nearly full",
            ));
        }
        fs::create_dir_all(&self.0.folder)?;
        let mut contents = self.contents();
        contents.last_start = time.as_millisecond().max(contents.last_start + 1);
        Ok(Name::at(contents.last_start, kind))
    }

    fn after_failure(&self, error: io::Error) -> io::Error {
        if matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        ) {
            self.give_way();
        }
        error
    }

    fn path(&self, name: Name) -> PathBuf {
        self.0.folder.join(name.file_name())
    }

    fn delete(&self, names: &[Name]) {
        for name in names {
            let _ = fs::remove_file(self.path(*name));
        }
    }

    fn contents(&self) -> MappedMutexGuard<'_, Contents> {
        MutexGuard::map(self.0.contents.lock(), |contents| {
            contents.get_or_insert_with(|| self.read_folder())
        })
    }

    fn read_folder(&self) -> Contents {
        let entries = fs::read_dir(&self.0.folder).into_iter().flatten().flatten();
        let named = entries.filter_map(|entry| {
            let name = Name::parse(entry.file_name().to_str()?)?;
            Some((name, entry.metadata().ok()?.len()))
        });
        let mut contents = Contents::default();
        for (name, bytes) in Vec::from_iter(named) {
            if name.kind != Kind::OpenVideo {
                contents.files.add(name, bytes);
                continue;
            }
            // A kill has left this part open. It ends where its last whole record does.
            let stored = fs::read(self.path(name)).unwrap_or_default();
            match Part::read(&stored) {
                Some(part) => {
                    let end = name.start + i64::from(part.duration_ms());
                    self.close(&mut contents, Name { end, ..name }, bytes);
                }
                None => self.delete(&[name]),
            }
        }
        contents
    }

    fn close(&self, contents: &mut Contents, open: Name, bytes: u64) {
        let closed = Name {
            kind: Kind::Video,
            ..open
        };
        // A volume that is full may refuse even a new name. The part keeps its old one then, and still gives way.
        let is_renamed = fs::rename(self.path(open), self.path(closed)).is_ok();
        contents
            .files
            .add(if is_renamed { closed } else { open }, bytes);
    }
}

fn missing(what: &str, id: &str) -> Error {
    Error::new(
        Code::NotFound,
        format!("there is no {what} {id:.40?}; it may have expired, or given way to other files"),
    )
}
