//! The worker that stays with one program. As a subreaper it inherits whatever the program leaves
//! behind, so even a daemon that forks twice is reaped, and ends with the tree.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::PollTimeout;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::WaitStatus;
use nix::unistd::{Pid, setsid};

use super::channel::Channel;
use super::wall::{self, AppsNamespace, Wall};
use super::{Signals, authorities, guard, namespace, tree, wait_for};
use crate::protocol::{Exit, Program, Roots, Side};

/// Above every number that a program's descriptors may take.
const SPARE_DESCRIPTORS: i32 = 64;
/// A program that fails this soon after the memory guard has killed a part of it has failed for that reason.
const AFTER_WARNING: Duration = Duration::from_secs(5);

pub fn keep(
    mut channel: Channel,
    program: Program,
    descriptors: Vec<OwnedFd>,
    roots: &Roots,
    apps: &AppsNamespace,
) -> io::Result<()> {
    prctl::set_child_subreaper(true)?;
    let signals = Signals::block()?;
    let pid = match start(program, descriptors, roots, apps) {
        Ok(pid) => pid,
        Err(error) => return channel.reply(Err::<(), _>(error)),
    };
    let outcome = channel
        .reply(Ok(pid.as_raw()))
        .and_then(|()| attend(&mut channel, pid, &signals));
    report(&mut channel, pid, tree::kill_all(), None).and(outcome)
}

/// Passes on signals and the exit, until the tree is empty or the pod-agent hangs up.
fn attend(channel: &mut Channel, pid: Pid, signals: &Signals) -> io::Result<()> {
    let mut warned_at = None;
    while tree::has_children() {
        if wait_for(&signals.queue, Some(&channel.socket), PollTimeout::NONE)? {
            let Ok(number) = channel.receive::<i32>() else {
                return Ok(());
            };
            tree::signal_all(Signal::try_from(number)?);
        }
        while let Some(signal) = signals.queue.read_signal()? {
            if signal.ssi_signo == guard::WARNING as u32 {
                warned_at = Some(Instant::now());
            }
        }
        report(channel, pid, tree::reap(), warned_at)?;
    }
    Ok(())
}

fn report(
    channel: &mut Channel,
    pid: Pid,
    ended: impl IntoIterator<Item = WaitStatus>,
    warned_at: Option<Instant>,
) -> io::Result<()> {
    let was_warned = warned_at.is_some_and(|at| at.elapsed() < AFTER_WARNING);
    ended
        .into_iter()
        .filter(|status| status.pid() == Some(pid))
        .try_for_each(|status| match status {
            WaitStatus::Exited(_, 1..) | WaitStatus::Signaled(..) if was_warned => {
                channel.send(&Exit::OutOfMemory)
            }
            WaitStatus::Exited(_, code) => channel.send(&Exit::Code(code)),
            WaitStatus::Signaled(_, signal, _) => channel.send(&Exit::Signal(signal as i32)),
            _ => Ok(()),
        })
}

#[expect(unsafe_code)]
fn start(
    program: Program,
    mut descriptors: Vec<OwnedFd>,
    roots: &Roots,
    apps: &AppsNamespace,
) -> io::Result<Pid> {
    if program.is_confined {
        let (network, user) = descriptors
            .pop()
            .zip(descriptors.pop())
            .ok_or(io::ErrorKind::InvalidInput)?;
        namespace::enter(user, network)?;
    }
    let side = program.side;
    let wall = match side {
        Side::Apps if program.is_confined => Some(Wall::required(apps)?),
        Side::Apps => Wall::if_possible(apps)?,
        Side::Browser | Side::Module => None,
    };
    let mut moves = Vec::new();
    for (descriptor, number) in descriptors.iter().zip(program.descriptors) {
        // Out of the way first, so that no move overwrites the source of a later one.
        let spare = fcntl(descriptor, FcntlArg::F_DUPFD_CLOEXEC(SPARE_DESCRIPTORS))?;
        // SAFETY: `fcntl` has just opened it.
        moves.push((unsafe { OwnedFd::from_raw_fd(spare) }, number));
    }
    let mut command = Command::new(program.path);
    if !program.authorities.is_empty() {
        let bundle = authorities::bundle(&roots.profile, &program.authorities)?;
        // A container that names a bundle of its own keeps it.
        let unset = authorities::VARIABLES
            .into_iter()
            .filter(|name| env::var_os(name).is_none());
        command.envs(unset.map(|name| (name, &bundle)));
    }
    command
        .args(program.args)
        .env("HOME", &roots.home)
        .env("PATH", searchable_path()?)
        .envs(program.env);
    command.current_dir(roots.home.join(program.folder.unwrap_or_default()));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let is_guarded = program.is_guarded;
    let prepare = move || {
        setsid()?;
        // This comes before the moves, which may take the number of the wall's descriptor.
        if let Some(wall) = &wall {
            wall.enter()?;
        }
        if side == Side::Browser {
            wall::forbid_core_dumps()?;
        }
        if is_guarded {
            // SAFETY: it takes no pointer. If it fails, the program only keeps its priority.
            unsafe { nix::libc::nice(guard::PROGRAM_NICENESS) };
        }
        SigSet::empty().thread_set_mask()?;
        for (descriptor, number) in &moves {
            // SAFETY: whatever held this number belongs to the keeper, and the program must not have it.
            Errno::result(unsafe { nix::libc::dup2(descriptor.as_raw_fd(), *number) })?;
        }
        Ok(())
    };
    // SAFETY: the keeper has a single thread, and `prepare` only makes system calls.
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok(Pid::from_raw(child.id().cast_signed()))
}

/// `PATH` without the folders that this user cannot enter, which would turn "not found" into
/// "permission denied".
fn searchable_path() -> io::Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::join_paths(env::split_paths(&path).filter(|folder| folder.join(".").is_dir()))
        .map_err(io::Error::other)
}
