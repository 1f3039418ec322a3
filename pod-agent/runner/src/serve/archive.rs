//! Packs a root into a tar archive, and replaces a root's contents from one.
//!
//! A root is a mount point and cannot be swapped in one rename, so a replacement passes through
//! three folder names inside it. From [`READY`] on, it can be finished after a crash at any step.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::files::remove_any;

const INCOMING: &str = ".agora-incoming";
const READY: &str = ".agora-ready";
const MOVING: &str = ".agora-moving";

pub fn pack(root: &Path, skip: &[String], out: &mut dyn Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(out);
    archive.follow_symlinks(false);
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
            let name = path.strip_prefix(root).map_err(io::Error::other)?;
            let skipped = |start: &str| {
                name.as_os_str()
                    .as_encoded_bytes()
                    .starts_with(start.as_bytes())
            };
            if skipped(INCOMING) || skip.iter().any(|start| skipped(start)) {
                continue;
            }
            // Sockets and pipes belong to programs that the copy will not have.
            if kind.is_file() || kind.is_dir() || kind.is_symlink() {
                let named = |error| io::Error::other(format!("{}: {error}", name.display()));
                archive.append_path_with_name(&path, name).map_err(named)?;
            }
            if kind.is_dir() {
                folders.push(path);
            }
        }
    }
    archive.finish()
}

pub fn replace(root: &Path, mut archive: impl Read) -> io::Result<()> {
    let incoming = root.join(INCOMING);
    remove_any(&incoming)?;
    fs::create_dir(&incoming)?;
    // Reading on to the end proves that the sender vouches for the whole archive.
    let unpacked = tar::Archive::new(&mut archive)
        .unpack(&incoming)
        .and_then(|()| io::copy(&mut archive, &mut io::sink()));
    unpacked.inspect_err(|_| drop(remove_any(&incoming)))?;
    nix::unistd::syncfs(File::open(root)?)?;
    fs::rename(incoming, root.join(READY))?;
    finish_replacing(root)
}

pub fn finish_replacing(root: &Path) -> io::Result<()> {
    let (ready, moving) = (root.join(READY), root.join(MOVING));
    if ready.exists() {
        let old = fs::read_dir(root)?.flatten().map(|entry| entry.path());
        old.filter(|path| *path != ready)
            .try_for_each(|path| remove_any(&path))?;
        fs::rename(ready, &moving)?;
    }
    if moving.exists() {
        for entry in fs::read_dir(&moving)?.flatten() {
            fs::rename(entry.path(), root.join(entry.file_name()))?;
        }
        fs::remove_dir(moving)?;
        File::open(root)?.sync_all()?;
    }
    Ok(())
}
