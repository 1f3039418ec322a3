//! How much space a copy takes, and how much a volume has.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::Pulse;
use crate::protocol::Room;
use crate::serve::listing::Selection;
use crate::serve::replacement;

const BLOCK_BYTES: u64 = 4096;

/// The bytes that the files take, counting a hard-linked one once and a sparse one without its
/// holes. Folders that cannot be listed now are left out, so the copy may need more.
pub fn size(files: &Selection, mut heartbeat: impl FnMut() -> io::Result<()>) -> io::Result<u64> {
    let mut total = 0;
    let mut linked = HashSet::new();
    let mut pulse = Pulse(Instant::now());
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        if pulse.is_due() {
            heartbeat()?;
        }
        for (file_name, found) in files.list(&folder).unwrap_or_default() {
            if found.is_dir() {
                folders.push(folder.join(file_name));
            } else if found.nlink() == 1 || linked.insert((found.dev(), found.ino())) {
                let allocated = found.blocks() * 512;
                total += allocated.min(found.len().next_multiple_of(BLOCK_BYTES));
            }
        }
    }
    Ok(total)
}

/// What an earlier attempt at the copy has left does not count against the next.
pub fn room(root: &Path) -> io::Result<Room> {
    replacement::clear_up(root)?;
    let volume = nix::sys::statvfs::statvfs(root)?;
    Ok(Room {
        device: root.metadata()?.dev(),
        free_bytes: volume
            .blocks_available()
            .saturating_mul(volume.fragment_size()),
    })
}
