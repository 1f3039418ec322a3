//! A root as one tar archive, which is how a snapshot stores the profile.

use std::io::{self, Read, Write};
use std::path::Path;

use super::access::open_unlocking;
use super::listing::{Selection, unreadable};
use super::replacement::Replacement;

/// No program may be running meanwhile.
pub fn pack(files: &Selection, out: &mut dyn Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(out);
    archive.follow_symlinks(false);
    pack_folder(files, Path::new(""), &mut archive)?;
    archive.finish()
}

fn pack_folder(
    files: &Selection,
    folder: &Path,
    archive: &mut tar::Builder<&mut dyn Write>,
) -> io::Result<()> {
    let (listed, _unlocked) = open_unlocking(&files.path(folder), || files.list(folder))
        .map_err(|error| unreadable(folder, &error))?;
    // A locked folder is stored as it is now, unlocked, since `tar` could not unpack it otherwise.
    if !folder.as_os_str().is_empty() {
        archive.append_dir(folder, files.path(folder))?;
    }
    for (file_name, found) in listed {
        let name = folder.join(file_name);
        if found.is_dir() {
            pack_folder(files, &name, archive)?;
        } else if found.is_file() {
            pack_file(files, &name, archive).map_err(|error| unreadable(&name, &error))?;
        } else {
            archive.append_path_with_name(files.path(&name), &name)?;
        }
    }
    Ok(())
}

fn pack_file(
    files: &Selection,
    name: &Path,
    archive: &mut tar::Builder<&mut dyn Write>,
) -> io::Result<()> {
    let (mut file, unlocked) = open_unlocking(&files.path(name), || files.open(name))?;
    // The archive must have the file's own permissions.
    drop(unlocked);
    archive.append_file(name, &mut file)
}

pub fn extract(root: &Path, mut archive: impl Read) -> io::Result<()> {
    let replacement = Replacement::begin(root)?;
    tar::Archive::new(&mut archive).unpack(replacement.folder())?;
    // Reading on to the end proves that the sender vouches for the whole archive.
    io::copy(&mut archive, &mut io::sink())?;
    replacement.commit()
}
