//! How much room the volume has. Apps share it, so that can change at any time.

use std::path::Path;

use nix::sys::statvfs::statvfs;

#[derive(Debug, Clone, Copy)]
pub struct Volume {
    pub size: u64,
    pub free: u64,
}

impl Volume {
    /// A volume that gives no figures counts as endless. A write that fails then shows that it is full.
    pub fn at(folder: &Path) -> Self {
        match statvfs(folder) {
            Ok(found) if found.blocks() > 0 => Self {
                size: found.blocks().saturating_mul(found.fragment_size()),
                free: found
                    .blocks_available()
                    .saturating_mul(found.fragment_size()),
            },
            _ => Self {
                size: u64::MAX,
                free: u64::MAX,
            },
        }
    }
}
