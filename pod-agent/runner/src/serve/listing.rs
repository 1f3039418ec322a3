//! Which of a root's files belong in a copy or an archive of it.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use super::files::DRAFT;
use super::replacement::INCOMING;

/// A root, less the paths that start with any of `skip`. Names are relative to the root.
pub struct Selection<'a> {
    pub root: &'a Path,
    pub skip: &'a [String],
}

impl Selection<'_> {
    pub fn path(&self, name: &Path) -> PathBuf {
        self.root.join(name)
    }

    /// The files, folders and symbolic links in one folder. Sockets and pipes are left out, since
    /// they belong to programs that the copy will not have.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
        let mut listed = Vec::new();
        for entry in fs::read_dir(self.path(folder))? {
            let entry = entry?;
            let file_name = entry.file_name();
            if self.skips(&folder.join(&file_name)) {
                continue;
            }
            match entry.metadata() {
                Ok(found) if found.is_file() || found.is_dir() || found.is_symlink() => {
                    listed.push((file_name, found));
                }
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(listed)
    }

    /// Opens a file that was listed. If a link or a pipe has taken its place, this neither follows
    /// the one nor waits for the other.
    pub fn open(&self, name: &Path) -> io::Result<File> {
        File::options()
            .read(true)
            .custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits())
            .open(self.path(name))
    }

    fn skips(&self, name: &Path) -> bool {
        let whole = name.as_os_str().as_encoded_bytes();
        let last = name.file_name().unwrap_or_default().as_encoded_bytes();
        whole == INCOMING.as_bytes()
            || last.starts_with(DRAFT.as_bytes())
            || self
                .skip
                .iter()
                .any(|start| whole.starts_with(start.as_bytes()))
    }
}

/// An error that names the file. It has no error number, which would hide its text from the caller.
pub fn unreadable(name: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("could not read {}: {error}", name.display()))
}
