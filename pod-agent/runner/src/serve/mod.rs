//! The runner itself: a single thread that forks one worker for each call.
//!
//! When the pod-agent disconnects, every descendant is killed, so each connection starts clean.
//! SIGTERM takes effect only then: the pod-agent needs its runner to write the last checkpoint.

mod access;
mod account;
mod archive;
mod authorities;
mod browse;
mod channel;
mod copy;
mod files;
mod guard;
mod keeper;
mod landlock;
mod listing;
pub mod namespace;
mod options;
mod replacement;
mod tree;
mod user;
mod wall;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, UnixAddr, connect, recvmsg};
use nix::unistd::{ForkResult, Pid, dup2_stdin, fork, getpid};

use self::channel::Channel;
use self::listing::Selection;
use self::options::Options;
use self::wall::AppsNamespace;
use crate::protocol::{DESCRIPTORS, Request, Roots};

const RECONNECT_MS: u8 = 20;

/// Runs the runner. Call it before any thread has started.
pub fn main(args: impl Iterator<Item = OsString>) -> ExitCode {
    match Options::parse(args).and_then(|options| run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("agora-runner: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> io::Result<()> {
    if let Some((uid, gid)) = options.user {
        user::become_user(uid, gid, &options.roots)?;
    }
    prctl::set_child_subreaper(true)?;
    let mut signals = Signals::block()?;
    let Some(socket) = &options.socket else {
        let control = io::stdin().as_fd().try_clone_to_owned()?;
        // A worker that kept the socket open would hide the runner's death.
        dup2_stdin(File::open("/dev/null")?)?;
        return session(control.into(), &options.roots, &mut signals);
    };
    account::prepare(&options.roots.home);
    while !signals.terminating {
        match UnixStream::connect(socket) {
            Ok(control) => session(control, &options.roots, &mut signals)?,
            Err(_) => drop(signals.wait(None, RECONNECT_MS.into())?),
        }
    }
    Ok(())
}

fn session(control: UnixStream, roots: &Roots, signals: &mut Signals) -> io::Result<()> {
    for root in [&roots.home, &roots.profile] {
        if let Err(error) = replacement::finish(root) {
            eprintln!(
                "agora-runner: could not finish replacing {}: {error}",
                root.display()
            );
        }
    }
    let runner = getpid();
    let apps = AppsNamespace::new()?;
    loop {
        if signals.wait(Some(&control), PollTimeout::NONE)? {
            let Some(descriptors) = receive(&control) else {
                break;
            };
            #[expect(unsafe_code)]
            // SAFETY: the runner has a single thread.
            if let Ok(ForkResult::Child) = unsafe { fork() } {
                drop(control);
                std::process::exit(work(runner, descriptors, roots, &apps).is_err().into());
            }
        }
    }
    tree::kill_all();
    Ok(())
}

/// The next call's descriptors, or `None` once the pod-agent has gone.
fn receive(control: &UnixStream) -> Option<Vec<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; DESCRIPTORS]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(
        control.as_raw_fd(),
        &mut buffers,
        Some(&mut space),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )
    .ok()?;
    let ControlMessageOwned::ScmRights(received) = message.cmsgs().ok()?.next()? else {
        return None;
    };
    #[expect(unsafe_code)]
    // SAFETY: the kernel has just opened these for us, and nothing else knows their numbers.
    Some(
        received
            .into_iter()
            .map(|raw| unsafe { OwnedFd::from_raw_fd(raw) })
            .collect(),
    )
}

fn work(
    runner: Pid,
    mut descriptors: Vec<OwnedFd>,
    roots: &Roots,
    apps: &AppsNamespace,
) -> io::Result<()> {
    let mut channel = Channel::new(descriptors.remove(0).into());
    match channel.receive()? {
        Request::Start(program) => keeper::keep(channel, program, descriptors, roots, apps),
        Request::Connect(path) => {
            let socket = descriptors.first().ok_or(io::ErrorKind::InvalidInput)?;
            channel.reply(
                UnixAddr::new(&path)
                    .and_then(|to| connect(socket.as_raw_fd(), &to))
                    .map_err(Into::into),
            )
        }
        Request::Freeze => channel.reply(tree::freeze(runner)),
        Request::Thaw => channel.reply(tree::thaw(runner)),
        Request::IsRunning(name) => channel.reply(Ok(tree::is_running(runner, &name, &roots.home))),
        Request::Environment => {
            let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
            channel.reply(Ok(Vec::from_iter(
                std::env::vars_os().map(|(name, value)| (text(name), text(value))),
            )))
        }
        Request::SystemFolder(path) => channel.reply(files::system_folder(&path)),
        Request::File(root, path, operation) => {
            files::perform(channel, roots, root, path.as_ref(), operation)
        }
        Request::Archive { root, skip } => {
            let root = roots.path(root);
            channel.send_data(|out| archive::pack(&Selection { root, skip: &skip }, out))
        }
        Request::SendCopy { root, skip } => {
            let root = roots.path(root);
            copy::send(channel, &Selection { root, skip: &skip })
        }
        Request::ReceiveCopy(root) => copy::receive(channel, roots.path(root)),
        Request::Room(root) => channel.reply(copy::room(roots.path(root))),
        Request::MappedInodes => channel.reply(Ok(tree::mapped_inodes(runner))),
        Request::GuardMemory => guard::guard(channel, runner, roots),
        Request::Extract(root) => {
            let outcome = archive::extract(roots.path(root), channel.incoming_data());
            channel.reply(outcome)
        }
    }
}

struct Signals {
    queue: SignalFd,
    terminating: bool,
}

impl Signals {
    fn block() -> io::Result<Self> {
        let signals = SigSet::from_iter([
            Signal::SIGCHLD,
            Signal::SIGTERM,
            Signal::SIGINT,
            guard::WARNING,
        ]);
        signals.thread_block()?;
        Ok(Self {
            queue: SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?,
            terminating: false,
        })
    }

    /// Sleeps until a signal comes or `socket` is readable, and says whether it is.
    fn wait(&mut self, socket: Option<&UnixStream>, timeout: PollTimeout) -> io::Result<bool> {
        let readable = wait_for(&self.queue, socket, timeout)?;
        while let Some(signal) = self.queue.read_signal()? {
            self.terminating |=
                [Signal::SIGTERM as u32, Signal::SIGINT as u32].contains(&signal.ssi_signo);
        }
        tree::reap().for_each(drop);
        Ok(readable)
    }
}

fn wait_for(
    signals: &SignalFd,
    socket: Option<&UnixStream>,
    timeout: PollTimeout,
) -> io::Result<bool> {
    let watched = [Some(signals.as_fd()), socket.map(AsFd::as_fd)];
    let mut watched: Vec<_> = watched
        .into_iter()
        .flatten()
        .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
        .collect();
    match poll(&mut watched, timeout) {
        Ok(_) | Err(nix::Error::EINTR) => Ok(watched
            .get(1)
            .is_some_and(|socket| socket.any() == Some(true))),
        Err(error) => Err(error.into()),
    }
}
