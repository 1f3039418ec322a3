//! Keeps apps out of the browser's memory and descriptors, and out of the runner's, though all have one user.
//!
//! The kernel lets no process inspect one in an outer user namespace. So all of a runner's apps share a namespace
//! inside the browser's, where they can still inspect each other. Signals, files and sockets cross it as before.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;

use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, setns};
use nix::sys::prctl;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use super::landlock::Domain;
use super::namespace;

/// The user namespace of one session's apps, which is made when the first of them starts.
///
/// Workers share no memory, so its descriptor waits in a socket that they all inherit, where they only peek at it.
/// If two workers each make one, both use the one that is first in the queue.
pub struct AppsNamespace {
    sender: UnixDatagram,
    queue: UnixDatagram,
}

impl AppsNamespace {
    pub fn new() -> io::Result<Self> {
        let (sender, queue) = UnixDatagram::pair()?;
        sender.set_nonblocking(true)?;
        queue.set_nonblocking(true)?;
        Ok(Self { sender, queue })
    }

    /// The inner error says why the kernel gives no namespace.
    fn open(&self) -> io::Result<Result<OwnedFd, Errno>> {
        if let Some(made) = self.peek()? {
            return Ok(Ok(made));
        }
        let refusal = self.make_in_child()?;
        Ok(self.peek()?.ok_or(refusal))
    }

    fn peek(&self) -> io::Result<Option<OwnedFd>> {
        let mut byte = [0];
        let mut space = nix::cmsg_space!(RawFd);
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let flags = MsgFlags::MSG_PEEK | MsgFlags::MSG_CMSG_CLOEXEC;
        let queue = self.queue.as_raw_fd();
        let message = match recvmsg::<()>(queue, &mut buffers, Some(&mut space), flags) {
            Err(Errno::EAGAIN) => return Ok(None),
            received => received?,
        };
        if let Some(ControlMessageOwned::ScmRights(received)) = message.cmsgs()?.next()
            && let [descriptor] = received[..]
        {
            #[expect(unsafe_code)]
            // SAFETY: the kernel has just opened it for us, and nothing else knows its number.
            return Ok(Some(unsafe { OwnedFd::from_raw_fd(descriptor) }));
        }
        Err(io::Error::other("could not open the apps' user namespace"))
    }

    /// A child makes it, since the worker must stay outside. Returns the child's error, which is 0 for none.
    fn make_in_child(&self) -> io::Result<Errno> {
        #[expect(unsafe_code)]
        // SAFETY: a worker has a single thread.
        let ForkResult::Parent { child } = (unsafe { fork() })? else {
            std::process::exit(self.make().map_or_else(namespace::errno, |()| 0));
        };
        match waitpid(child, None)? {
            WaitStatus::Exited(_, number) => Ok(Errno::from_raw(number)),
            _ => Err(io::Error::other(
                "the process that makes the apps' user namespace was killed",
            )),
        }
    }

    fn make(&self) -> io::Result<()> {
        // A process that has given up root could not write its own maps otherwise.
        prctl::set_dumpable(true)?;
        namespace::unshare_as_same_user(CloneFlags::empty())?;
        let made = File::open("/proc/self/ns/user")?;
        sendmsg::<()>(
            self.sender.as_raw_fd(),
            &[IoSlice::new(&[0])],
            &[ControlMessage::ScmRights(&[made.as_raw_fd()])],
            MsgFlags::empty(),
            None,
        )?;
        Ok(())
    }
}

/// The best that this kernel and container offer to hold one app.
pub enum Wall {
    Namespace(OwnedFd),
    /// A domain cannot be shared, so this also keeps the app from inspecting those that it did not start.
    Landlock(Domain),
}

impl Wall {
    /// For a worker in the workspace's network. That proves that namespaces are allowed, so a refusal is an error.
    pub fn required(apps: &AppsNamespace) -> io::Result<Self> {
        apps.open()?.map(Self::Namespace).map_err(|refusal| {
            io::Error::other(format!(
                "could not make the user namespace that keeps apps from the browser ({refusal}); \
                 check the node's user.max_user_namespaces"
            ))
        })
    }

    pub fn if_possible(apps: &AppsNamespace) -> io::Result<Option<Self>> {
        match apps.open()? {
            Ok(namespace) => Ok(Some(Self::Namespace(namespace))),
            Err(_) => Ok(Domain::new()?.map(Self::Landlock)),
        }
    }

    /// Puts this process behind the wall for good. It only makes system calls, so it may follow a fork.
    pub fn enter(&self) -> io::Result<()> {
        match self {
            Self::Namespace(namespace) => {
                setns(namespace, CloneFlags::CLONE_NEWUSER)?;
                namespace::empty_bounding_set()
            }
            Self::Landlock(domain) => domain.enter(),
        }
    }
}

/// Keeps the kernel from writing this process's memory anywhere, whatever signal an app sends it.
///
/// One byte is too little for a file. Unlike 0, it also stops a dump that the node would pipe to a program. An app may
/// change the limits of any process of its user, but can raise no hard one.
#[expect(unsafe_code)]
pub fn forbid_core_dumps() -> io::Result<()> {
    let limit_to = |bytes| {
        let limit = libc::rlimit {
            rlim_cur: bytes,
            rlim_max: bytes,
        };
        // SAFETY: the call only reads the struct, which outlives it.
        Errno::result(unsafe { libc::setrlimit(libc::RLIMIT_CORE, &limit) })
    };
    // The first fails if the hard limit is 0 already.
    limit_to(1).or_else(|_| limit_to(0))?;
    Ok(())
}
