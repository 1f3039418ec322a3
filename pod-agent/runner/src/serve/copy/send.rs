//! The source's side of a copy: it remembers what it has sent, and sends what differs.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

use super::{Attributes, Change, Pulse};
use crate::protocol::{CHUNK_BYTES, Programs, Round};
use crate::serve::access::{Unlocked, is_foreign, open_unlocking};
use crate::serve::listing::{Selection, unreadable};

/// A file's times move in steps, so a second write within one step leaves no trace. A step is
/// shorter than the first of these, or than the second on a volume that counts whole seconds.
const FINE_STEP: Duration = Duration::from_millis(100);
const COARSE_STEP: Duration = Duration::from_secs(2);

pub struct Sender<'a> {
    files: &'a Selection<'a>,
    sent: Entries,
    files_sent: u64,
}

/// What the destination has in one folder.
type Entries = HashMap<OsString, Sent>;

enum Sent {
    Folder(Attributes, Entries),
    File(SentFile),
    Symlink(OsString, SystemTime),
}

#[derive(Clone, Copy)]
struct SentFile {
    /// The file as it was just before it was read. It is absent if it could change unnoticed.
    version: Option<Version>,
    /// Names that have the same number are hard links to one file at the destination.
    number: u64,
}

/// The kernel moves a file's change time at every write, `chmod` and link, and no program can set it.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Version {
    fn of(found: &Metadata) -> Self {
        Self {
            inode: found.ino(),
            size: found.len(),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    /// Whether the last change was so long before `time` that a later one is sure to get another time.
    fn had_settled_by(self, time: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let step = if nanoseconds == 0 {
            COARSE_STEP
        } else {
            FINE_STEP
        };
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        SystemTime::UNIX_EPOCH + changed + step < time
    }
}

impl<'a> Sender<'a> {
    pub fn new(files: &'a Selection<'a>) -> Self {
        Self {
            files,
            sent: Entries::new(),
            files_sent: 0,
        }
    }

    pub fn round(&mut self, round: Round, out: &mut dyn Write) -> io::Result<()> {
        let mut walk = Walk {
            files: self.files,
            programs: round.programs,
            began: round.began,
            mapped: round.mapped_inodes.into_iter().collect(),
            originals: HashMap::new(),
            files_sent: &mut self.files_sent,
            pulse: Pulse(Instant::now()),
            out,
        };
        walk.folder(Path::new(""), &mut self.sent)
    }
}

/// One round.
struct Walk<'a> {
    files: &'a Selection<'a>,
    programs: Programs,
    /// A file that has changed since may have been mapped since, so the next round sends it again.
    began: SystemTime,
    /// A write through a shared memory map need not move a file's times, so these always count as changed.
    mapped: HashSet<u64>,
    /// For each file with several names, by device and inode, the first name that this round met.
    originals: HashMap<(u64, u64), (PathBuf, SentFile)>,
    files_sent: &'a mut u64,
    pulse: Pulse,
    out: &'a mut dyn Write,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, sent: &mut Entries) -> io::Result<()> {
        let files = self.files;
        let Some((listed, _unlocked)) = self.open(folder, || files.list(folder))? else {
            return Ok(());
        };
        // Removals go first, to make room.
        let present: HashSet<_> = listed.iter().map(|(file_name, _)| file_name).collect();
        for (file_name, _) in sent.extract_if(|file_name, _| !present.contains(file_name)) {
            let name = folder.join(file_name).into();
            self.send(&Change::Remove { name })?;
        }
        for (file_name, found) in listed {
            if self.pulse.is_due() {
                self.send(&Change::Heartbeat)?;
                self.out.flush()?;
            }
            let name = folder.join(&file_name);
            let before = sent.remove(&file_name);
            let after = if found.is_dir() {
                Some(self.subfolder(&name, &found, before)?)
            } else if found.is_symlink() {
                self.symlink(&name, &found, before)?
            } else {
                self.file(&name, &found, before)?
            };
            if let Some(after) = after {
                sent.insert(file_name, after);
            }
        }
        Ok(())
    }

    fn subfolder(
        &mut self,
        name: &Path,
        found: &Metadata,
        before: Option<Sent>,
    ) -> io::Result<Sent> {
        let attributes = Attributes::of(found)?;
        let (sent_attributes, mut entries) = match before {
            Some(Sent::Folder(attributes, entries)) => (Some(attributes), entries),
            other => {
                self.clear(name, other)?;
                (None, Entries::new())
            }
        };
        if sent_attributes != Some(attributes) {
            let name = name.into();
            self.send(&Change::Folder { name, attributes })?;
        }
        self.folder(name, &mut entries)?;
        Ok(Sent::Folder(attributes, entries))
    }

    fn symlink(
        &mut self,
        name: &Path,
        found: &Metadata,
        before: Option<Sent>,
    ) -> io::Result<Option<Sent>> {
        let target = match fs::read_link(self.files.path(name)) {
            Ok(target) => target.into_os_string(),
            // Something else has taken its place since it was listed.
            Err(error) if has_vanished(&error) || error.kind() == io::ErrorKind::InvalidInput => {
                return Ok(before);
            }
            Err(error) if self.is_locked_for_now(name, &error) => return Ok(before),
            Err(error) => return Err(unreadable(name, &error)),
        };
        let modified = Attributes::of(found)?.modified;
        let is_current = matches!(
            &before,
            Some(Sent::Symlink(sent, time)) if *sent == target && *time == modified
        );
        if !is_current {
            self.clear(name, before)?;
            self.send(&Change::Symlink {
                name: name.into(),
                target: target.clone(),
                modified,
            })?;
        }
        Ok(Some(Sent::Symlink(target, modified)))
    }

    fn file(
        &mut self,
        name: &Path,
        found: &Metadata,
        mut before: Option<Sent>,
    ) -> io::Result<Option<Sent>> {
        let identity = (found.dev(), found.ino());
        if let Some((original, file)) = self.originals.get(&identity).cloned() {
            if !matches!(&before, Some(Sent::File(sent)) if sent.number == file.number) {
                self.clear(name, before)?;
                self.send(&Change::HardLink {
                    name: name.into(),
                    original: original.into(),
                })?;
            }
            return Ok(Some(Sent::File(file)));
        }

        let is_mapped = self.mapped.contains(&found.ino());
        let file = match before {
            Some(Sent::File(sent)) if !is_mapped && sent.version == Some(Version::of(found)) => {
                sent
            }
            // Sending it now would be in vain, but a later round must do so even if it is no longer mapped.
            _ if is_mapped && self.programs == Programs::Running => {
                if let Some(Sent::File(sent)) = &mut before {
                    sent.version = None;
                }
                return Ok(before);
            }
            _ => {
                let files = self.files;
                let Some((opened, unlocked)) = self.open(name, || files.open(name))? else {
                    return Ok(before);
                };
                drop(unlocked);
                let opened_as = opened.metadata()?;
                if !opened_as.is_file() {
                    return Ok(before);
                }
                self.clear(name, before)?;
                self.send_file(name, opened, &opened_as)?
            }
        };
        if found.nlink() > 1 {
            self.originals.insert(identity, (name.into(), file));
        }
        Ok(Some(Sent::File(file)))
    }

    fn send_file(&mut self, name: &Path, file: File, found: &Metadata) -> io::Result<SentFile> {
        let version = Version::of(found);
        let can_trust_version =
            version.had_settled_by(self.began) && !self.mapped.contains(&found.ino());
        self.send(&Change::File {
            name: name.into(),
            attributes: Attributes::of(found)?,
            size: found.len(),
        })?;
        send_data(file, found.len(), self.out).map_err(|error| unreadable(name, &error))?;
        *self.files_sent += 1;
        Ok(SentFile {
            version: can_trust_version.then_some(version),
            number: *self.files_sent,
        })
    }

    /// Gives `None` for what a later round will deal with.
    ///
    /// What its owner has locked waits until the programs are stopped. Then none of them sees its
    /// permissions change, or has a change of its own undone, unless they are thawed mid-round.
    fn open<T>(
        &self,
        name: &Path,
        open: impl Fn() -> io::Result<T>,
    ) -> io::Result<Option<(T, Option<Unlocked>)>> {
        let path = self.files.path(name);
        let opened = match self.programs {
            Programs::Running => open().map(|opened| (opened, None)),
            Programs::Stopped => open_unlocking(&path, open),
        };
        match opened {
            Ok(opened) => Ok(Some(opened)),
            Err(error) if has_vanished(&error) => Ok(None),
            Err(error) if self.is_locked_for_now(name, &error) => Ok(None),
            Err(error) => Err(unreadable(name, &error)),
        }
    }

    /// A running program may lock a file, or any folder above it, at any moment.
    fn is_locked_for_now(&self, name: &Path, error: &io::Error) -> bool {
        self.programs == Programs::Running
            && error.kind() == io::ErrorKind::PermissionDenied
            && !is_foreign(&self.files.path(name))
    }

    /// Frees a name at the destination, if anything was sent under it.
    fn clear(&mut self, name: &Path, before: Option<Sent>) -> io::Result<()> {
        match before {
            Some(_) => self.send(&Change::Remove { name: name.into() }),
            None => Ok(()),
        }
    }

    fn send(&mut self, change: &Change) -> io::Result<()> {
        let json = serde_json::to_vec(change)?;
        self.out.write_all(&(json.len() as u32).to_be_bytes())?;
        self.out.write_all(&json)
    }
}

/// Whether a program has removed or replaced something since it was listed.
fn has_vanished(error: &io::Error) -> bool {
    let errno = error.raw_os_error().map(Errno::from_raw);
    matches!(
        errno,
        Some(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::ENXIO)
    )
}

/// Sends the first `size` bytes of a file, less its holes.
fn send_data(mut file: File, size: u64, out: &mut dyn Write) -> io::Result<()> {
    let mut position = 0;
    while let Some((start, end)) = next_piece(&file, position, size)? {
        out.write_all(&start.to_be_bytes())?;
        out.write_all(&(end - start).to_be_bytes())?;
        file.seek(SeekFrom::Start(start))?;
        // A file that shrinks meanwhile is filled up with zeros here, and sent again by the next round.
        let piece = (&file).chain(io::repeat(0)).take(end - start);
        io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, piece), out)?;
        position = end;
    }
    out.write_all(&[0; 16])
}

/// Where the next run of data begins and ends.
///
/// Looking for data also waits for a write that is under way. Such a write has already moved the
/// file's times, so it would go unnoticed if the file were read before it had finished.
fn next_piece(file: &File, position: u64, size: u64) -> io::Result<Option<(u64, u64)>> {
    if position >= size {
        return Ok(None);
    }
    let piece = lseek(file, position as i64, Whence::SeekData)
        .and_then(|start| Ok((start as u64, lseek(file, start, Whence::SeekHole)? as u64)));
    match piece {
        // A hole that was made between the two seeks must not end the file.
        Ok((start, end)) if start < size => Ok(Some((start, end.clamp(start + 1, size)))),
        Ok(_) | Err(Errno::ENXIO) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
