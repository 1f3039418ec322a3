//! Whether the workspace's programs could get at the `--credentials` file.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agora_runner::User;

/// The folders of `--state-dir` that programs own. Tools, checkpoints and exports read them too.
const PROGRAMS_FOLDERS: [&str; 4] = ["home", "profile", "profile-copy", "modules"];
const READ: u32 = 0o4;
const ENTER: u32 = 0o1;

/// Whether the file, or a folder in its path, is among the workspace's own files.
pub fn is_in_workspace(file: &Path, state_dir: &Path) -> bool {
    let Ok(state_dir) = state_dir.canonicalize() else {
        return false;
    };
    let folders = PROGRAMS_FOLDERS.map(|name| state_dir.join(name));
    file.ancestors()
        .filter_map(|step| step.canonicalize().ok())
        .any(|step| folders.iter().any(|folder| step.starts_with(folder)))
}

/// What to do about it, if programs that run as `user` can read the file. It goes by modes alone.
pub fn advice(file: &Path, user: Option<User>) -> Option<&'static str> {
    let Some(user) = user else {
        return Some(
            "they run as you, so give no cursor process or desktop, or start this as root",
        );
    };
    let file = file.canonicalize().ok()?;
    let mut folders = file.ancestors().skip(1);
    let is_readable = allows(&file, user, READ) && folders.all(|it| allows(it, user, ENTER));
    is_readable.then_some("let root own it, and chmod 600 it")
}

fn allows(path: &Path, user: User, access: u32) -> bool {
    let Ok(found) = fs::metadata(path) else {
        return false;
    };
    if found.uid() == user.uid {
        // An owner can change the mode.
        true
    } else if found.gid() == user.gid {
        found.mode() & (access << 3) != 0
    } else {
        found.mode() & access != 0
    }
}
