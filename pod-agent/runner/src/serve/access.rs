//! Reaching files that the runner's user owns but has taken its own permissions from, as `chmod 0`
//! or Go's read-only module cache do.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Gives the owner every permission on a file or folder, until it is dropped.
pub struct Unlocked {
    path: PathBuf,
    before: Permissions,
}

impl Unlocked {
    pub fn new(path: &Path) -> io::Result<Self> {
        let before = fs::symlink_metadata(path)?.permissions();
        fs::set_permissions(path, Permissions::from_mode(before.mode() | 0o700))?;
        Ok(Self {
            path: path.into(),
            before,
        })
    }

    /// Says that the file has been renamed, so that it gets its permissions back under its new name.
    pub fn moved_to(&mut self, path: PathBuf) {
        self.path = path;
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        // This fails only if the file has gone.
        let _ = fs::set_permissions(&self.path, self.before.clone());
    }
}

/// Whether `error` is one that [`Unlocked`] would get round.
pub fn is_locked_by_owner(path: &Path, error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
        && fs::symlink_metadata(path).is_ok_and(|found| !found.is_symlink() && is_own(path, &found))
}

/// Whether `path` is known to be another user's. It is not if it has gone, or is in a locked folder.
pub fn is_foreign(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| !found.is_symlink() && !is_own(path, &found))
}

/// An NFS server may act as a file's owner for a user with another id, which only a `chmod` can tell.
fn is_own(path: &Path, found: &Metadata) -> bool {
    found.uid() == nix::unistd::geteuid().as_raw()
        || fs::set_permissions(path, found.permissions()).is_ok()
}

/// Runs `open`, and once more with `path` unlocked if its owner has locked it.
///
/// A file that is open can be locked again at once. A folder must stay unlocked while anything in
/// it is used.
pub fn open_unlocking<T>(
    path: &Path,
    open: impl Fn() -> io::Result<T>,
) -> io::Result<(T, Option<Unlocked>)> {
    match open() {
        Err(error) if is_locked_by_owner(path, &error) => {
            let unlocked = Unlocked::new(path)?;
            Ok((open()?, Some(unlocked)))
        }
        opened => Ok((opened?, None)),
    }
}

/// Removes a file, or a folder with its contents, whatever their permissions are.
pub fn remove_unlocking(path: &Path) -> io::Result<()> {
    match super::files::remove_any(path) {
        Err(error) if is_locked_by_owner(path, &error) && path.is_dir() => {
            let _unlocked = Unlocked::new(path)?;
            for entry in fs::read_dir(path)? {
                remove_unlocking(&entry?.path())?;
            }
            fs::remove_dir(path)
        }
        removed => removed,
    }
}
