//! Replaces all of a root's contents, or none of them.
//!
//! A root is a mount point and cannot be swapped in one rename, so a replacement passes through
//! three folder names inside it. From [`READY`] on, it can be finished after a crash at any step.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::access::{Unlocked, is_locked_by_owner, remove_unlocking};

pub const INCOMING: &str = ".agora-incoming";
const READY: &str = ".agora-ready";
const MOVING: &str = ".agora-moving";

/// A folder to fill with a root's new contents. Unless it is committed, it is removed when dropped.
pub struct Replacement<'a> {
    root: &'a Path,
    /// The root, locked, so that a retry waits until the attempt before it has cleared up.
    lock: File,
}

impl<'a> Replacement<'a> {
    pub fn begin(root: &'a Path) -> io::Result<Self> {
        let lock = clear_up(root)?;
        let replacement = Self { root, lock };
        fs::create_dir(replacement.folder())?;
        Ok(replacement)
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join(INCOMING)
    }

    pub fn commit(self) -> io::Result<()> {
        nix::unistd::syncfs(&self.lock)?;
        fs::rename(self.folder(), self.root.join(READY))?;
        finish(self.root)
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        // Whatever is left is removed by the next replacement.
        let _ = remove_unlocking(&self.folder());
    }
}

/// Waits for any replacement that is under way, and removes what one that was killed has left.
/// Returns the root, locked.
pub fn clear_up(root: &Path) -> io::Result<File> {
    let lock = File::open(root)?;
    // Some network volumes cannot lock a folder. There, a retry that comes too soon fails.
    let _ = lock.lock();
    remove_unlocking(&root.join(INCOMING))?;
    Ok(lock)
}

/// Finishes a replacement that was committed, if there is one.
pub fn finish(root: &Path) -> io::Result<()> {
    let ready = root.join(READY);
    let moving = root.join(MOVING);
    if ready.exists() {
        for entry in fs::read_dir(root)? {
            let old = entry?.path();
            if old != ready {
                remove_unlocking(&old)?;
            }
        }
        fs::rename(ready, &moving)?;
    }
    if moving.exists() {
        for entry in fs::read_dir(&moving)? {
            let entry = entry?;
            move_out(&entry.path(), root.join(entry.file_name()))?;
        }
        fs::remove_dir(moving)?;
        File::open(root)?.sync_all()?;
    }
    Ok(())
}

/// A folder can get a new parent only while its owner may write to it.
fn move_out(from: &Path, to: PathBuf) -> io::Result<()> {
    match fs::rename(from, &to) {
        Err(error) if is_locked_by_owner(from, &error) => {
            let mut unlocked = Unlocked::new(from)?;
            fs::rename(from, &to)?;
            unlocked.moved_to(to);
            Ok(())
        }
        moved => moved,
    }
}
