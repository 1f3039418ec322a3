//! File operations that cannot leave their root: every path is resolved beneath it.

mod walk;

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::OFlag;

use self::walk::{Links, OUTSIDE, open_beneath};
use super::browse;
use super::channel::Channel;
use crate::protocol::{BROWSER_FOLDERS, Entry, Existing, FileOperation, Root, Roots};

/// A longer listing would not fit a frame.
const LISTED: usize = 2500;
/// Starts the name of a file while it is being written.
pub const DRAFT: &str = ".agora-draft-";

pub fn perform(
    mut channel: Channel,
    roots: &Roots,
    root: Root,
    path: &Path,
    operation: FileOperation,
) -> io::Result<()> {
    let root = Beneath {
        folder: roots.path(root),
        root,
    };
    match operation {
        FileOperation::Describe => channel.reply(root.describe(path)),
        FileOperation::List => channel.reply(root.list(path)),
        FileOperation::Inspect => channel.reply(browse::inspect(root, path)),
        FileOperation::Page { after, most } => channel.send_data(|out| {
            let page = browse::page(root, path, after.as_deref(), most)?;
            Ok(serde_json::to_writer(out, &page)?)
        }),
        FileOperation::Read => {
            channel.send_data(|out| io::copy(&mut root.open_file(path)?, out).map(drop))
        }
        FileOperation::Write(existing) => {
            let outcome = root.write(path, existing, channel.incoming_data());
            channel.reply(outcome)
        }
        FileOperation::Append => {
            let outcome = root.append(path, channel.incoming_data());
            channel.reply(outcome)
        }
        FileOperation::Remove => channel.reply(root.remove(path)),
        FileOperation::Rename(to) => channel.reply(root.rename(path, &to)),
        FileOperation::Resolve => channel.reply(
            root.open(path, OFlag::O_PATH)
                .and_then(|file| fs::read_link(held(&file))),
        ),
    }
}

/// The paths in a folder of the container's own. It has none if it does not exist.
pub fn system_folder(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?
            .take(LISTED)
            .map(|entry| Ok(entry?.path()))
            .collect(),
    }
}

/// A path to exactly what `file` is, whatever has been renamed or linked since it was opened.
pub fn held(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub fn entry(path: &Path, metadata: &Metadata) -> io::Result<Entry> {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into();
    let modified = metadata.modified()?.max(std::time::UNIX_EPOCH);
    Ok(Entry {
        name,
        folder: metadata.is_dir(),
        bytes: metadata.len(),
        modified,
    })
}

/// Removes a file, or a folder with its contents. One that is already gone is no error.
pub fn remove_any(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Takes the name in one step, so a file that has appeared meanwhile is never replaced.
fn rename_unless_taken(draft: &Path, target: &Path) -> io::Result<()> {
    if fs::hard_link(draft, target).is_ok() {
        return fs::remove_file(draft);
    }
    // Either the name is taken, and this fails too, or the volume has no hard links.
    File::create_new(target)?;
    fs::rename(draft, target)
}

#[derive(Clone, Copy)]
pub struct Beneath<'a> {
    pub folder: &'a Path,
    pub root: Root,
}

/// Whether `path` is one of the browser's folders or is inside one, provided that no part of it is a link.
fn is_in_browser_folder(path: &Path) -> bool {
    let mut parts = path.components().filter(|part| *part != Component::CurDir);
    let starts_there = parts.next().is_some_and(|first| {
        BROWSER_FOLDERS
            .iter()
            .any(|name| first.as_os_str() == *name)
    });
    starts_there && parts.all(|part| matches!(part, Component::Normal(_)))
}

impl Beneath<'_> {
    pub fn open(self, path: &Path, flags: OFlag) -> io::Result<File> {
        let path = path.strip_prefix(self.folder).unwrap_or(path);
        if self.root != Root::BrowserFiles {
            open_beneath(self.folder, path, flags, Links::Follow)
        } else if is_in_browser_folder(path) {
            open_beneath(self.folder, path, flags, Links::Refuse)
        } else {
            Err(OUTSIDE.into())
        }
    }

    fn open_file(self, path: &Path) -> io::Result<File> {
        let file = self.open(path, OFlag::O_RDONLY | OFlag::O_NONBLOCK)?;
        if file.metadata()?.is_file() {
            Ok(file)
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    }

    /// Calls `act` with a path to `path`'s own name in its folder, so a link there is not followed.
    pub fn in_folder<T>(
        self,
        path: &Path,
        act: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::Error::other("it names no file"))?;
        let folder = self.open(folder, OFlag::O_DIRECTORY)?;
        act(&held(&folder).join(name))
    }

    fn describe(self, path: &Path) -> io::Result<Entry> {
        entry(path, &self.open(path, OFlag::O_PATH)?.metadata()?)
    }

    fn list(self, path: &Path) -> io::Result<Vec<Entry>> {
        let folder = self.open(path, OFlag::O_DIRECTORY)?;
        let found = fs::read_dir(held(&folder))?.flatten().take(LISTED + 1);
        let mut entries: Vec<_> = found
            .filter_map(|found| entry(&found.path(), &found.metadata().ok()?).ok())
            .collect();
        if entries.len() > LISTED {
            return Err(io::Error::other(format!(
                "it has more than the {LISTED} entries that can be listed"
            )));
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn is_browser_folder(self, path: &Path) -> bool {
        self.root == Root::BrowserFiles
            && BROWSER_FOLDERS
                .iter()
                .any(|name| self.folder.join(path) == self.folder.join(name))
    }

    fn create_folders(self, path: &Path) -> io::Result<()> {
        match self.open(path, OFlag::O_DIRECTORY) {
            // The browser's own folders are made in home, which its root cannot open.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && self.is_browser_folder(path) =>
            {
                Self {
                    root: Root::Home,
                    ..self
                }
                .create_folders(path)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.create_folders(path.parent().ok_or(error)?)?;
                self.in_folder(path, |path| {
                    fs::DirBuilder::new().recursive(true).create(path)
                })
            }
            opened => opened.map(drop),
        }
    }

    /// Readers see the old contents or all of the new, even after a crash. A file keeps its mode.
    fn write(self, path: &Path, existing: Existing, mut contents: impl Read) -> io::Result<Entry> {
        self.create_folders(path.parent().unwrap_or(path))?;
        self.in_folder(path, |target| {
            // These are refused before the contents have been sent in vain.
            match fs::symlink_metadata(target) {
                Ok(old) if old.is_dir() => return Err(Errno::EISDIR.into()),
                Ok(_) if existing == Existing::Refuse => return Err(Errno::EEXIST.into()),
                _ => {}
            }
            let draft = target.with_file_name(format!("{DRAFT}{}", std::process::id()));
            remove_any(&draft)?;
            let mut file = File::create_new(&draft)?;
            if let Some(old) = fs::symlink_metadata(target).ok().filter(Metadata::is_file) {
                file.set_permissions(old.permissions())?;
            }
            let written = io::copy(&mut contents, &mut file).and_then(|_| file.sync_all());
            written
                .and_then(|()| match existing {
                    Existing::Replace => fs::rename(&draft, target),
                    Existing::Refuse => rename_unless_taken(&draft, target),
                })
                .inspect_err(|_| drop(fs::remove_file(&draft)))?;
            File::open(target.with_file_name("."))?.sync_all()?;
            entry(path, &file.metadata()?)
        })
    }

    /// A crash may leave only the first part of `contents`.
    fn append(self, path: &Path, mut contents: impl Read) -> io::Result<Entry> {
        self.in_folder(path, |target| {
            let is_new = fs::symlink_metadata(target).is_err();
            let mut file = File::options()
                .append(true)
                .create(true)
                .custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits())
                .open(target)?;
            io::copy(&mut contents, &mut file)?;
            file.sync_data()?;
            if is_new {
                File::open(target.with_file_name("."))?.sync_all()?;
            }
            entry(path, &file.metadata()?)
        })
    }

    fn remove(self, path: &Path) -> io::Result<()> {
        match self.in_folder(path, remove_any) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn rename(self, from: &Path, to: &Path) -> io::Result<()> {
        self.in_folder(from, |from| self.in_folder(to, |to| fs::rename(from, to)))
    }
}
