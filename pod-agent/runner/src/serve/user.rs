//! Giving up root, for a runner that is the child of a standalone pod-agent.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

use crate::Roots;

pub fn become_user(uid: Uid, gid: Gid, roots: &Roots) -> io::Result<()> {
    let closed = |folder: &&Path| {
        fs::metadata(folder).is_ok_and(|found| found.permissions().mode() & 0o001 == 0)
    };
    if let Some(closed) = roots.home.ancestors().skip(1).filter(closed).last() {
        let advice = |error| {
            format!(
                "user {uid} cannot enter {}; choose a state folder elsewhere ({error})",
                closed.display()
            )
        };
        open_a_way(closed, roots).map_err(|error| io::Error::other(advice(error)))?;
    }
    setgroups(&[])?;
    setgid(gid)?;
    Ok(setuid(uid)?)
}

/// The roots may lie inside a folder such as /root, which must stay closed. In a mount namespace of
/// our own, an empty folder covers it and holds the roots alone, at their usual paths.
fn open_a_way(closed: &Path, roots: &Roots) -> io::Result<()> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    let held = [
        (File::open(&roots.home)?, &roots.home),
        (File::open(&roots.profile)?, &roots.profile),
    ];
    mount(
        Some("tmpfs"),
        closed,
        Some("tmpfs"),
        MsFlags::empty(),
        Some("mode=711,size=64k"),
    )?;
    umask(Mode::from_bits_truncate(0o022));
    for (folder, path) in held {
        DirBuilder::new().recursive(true).mode(0o711).create(path)?;
        mount(
            Some(format!("/proc/self/fd/{}", folder.as_raw_fd()).as_str()),
            path,
            NONE,
            MsFlags::MS_BIND,
            NONE,
        )?;
    }
    Ok(())
}
