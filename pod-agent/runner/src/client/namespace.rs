//! The pod-agent's hold on the namespaces that programs run in.

use std::io::{self, IoSliceMut, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::sync::Mutex;

use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, MsgFlags, SockFlag, SockType, recvmsg, socket,
};

use crate::protocol::Wanted;

/// A network that has only loopback. The programs of every container are started in it, so they share a `localhost`.
///
/// A child of the pod-agent makes it, and no runner. So it outlives any runner's container, and nothing that programs
/// can touch decides what it is.
pub struct Namespace {
    maker: Mutex<UnixStream>,
    child: Child,
    user: OwnedFd,
    network: OwnedFd,
}

impl Namespace {
    /// Starts `program`, which must call [`crate::serve::namespace::main`]. It fails where user namespaces are denied.
    pub fn make(mut program: Command) -> io::Result<Self> {
        let (maker, theirs) = UnixStream::pair()?;
        let mut child = program.stdin(OwnedFd::from(theirs)).spawn()?;
        // Its copy of the child's end would hide the child's death.
        drop(program);
        let both = ask(&maker, Wanted::UserNamespace)
            .and_then(|user| Ok((user, ask(&maker, Wanted::NetworkNamespace)?)));
        let (user, network) = both.inspect_err(|_| end(&mut child))?;
        Ok(Self {
            maker: maker.into(),
            child,
            user,
            network,
        })
    }

    /// A stream socket inside it, which this process can then use as any other.
    fn socket(&self, family: AddressFamily) -> io::Result<OwnedFd> {
        let wanted = match family {
            AddressFamily::Inet => Wanted::Ipv4Socket,
            AddressFamily::Inet6 => Wanted::Ipv6Socket,
            AddressFamily::Unix => Wanted::UnixSocket,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        ask(
            &self
                .maker
                .lock()
                .expect("nothing panics while it is locked"),
            wanted,
        )
    }

    pub(super) fn descriptors(&self) -> io::Result<[OwnedFd; 2]> {
        Ok([self.user.try_clone()?, self.network.try_clone()?])
    }
}

/// A stream socket in `namespace`, or in this process's own network if there is none.
pub fn socket_in(namespace: Option<&Namespace>, family: AddressFamily) -> io::Result<OwnedFd> {
    match namespace {
        Some(namespace) => namespace.socket(family),
        None => Ok(socket(
            family,
            SockType::Stream,
            SockFlag::SOCK_CLOEXEC,
            None,
        )?),
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        end(&mut self.child);
    }
}

/// Both steps fail only if the child has gone already.
fn end(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

/// The maker answers with an error's number, or with zero and a descriptor. It does nothing else, so it answers at once.
fn ask(mut maker: &UnixStream, wanted: Wanted) -> io::Result<OwnedFd> {
    maker.write_all(&[wanted as u8])?;
    let mut errno = [0; 4];
    let mut space = nix::cmsg_space!(RawFd);
    let mut buffers = [IoSliceMut::new(&mut errno)];
    let reply = recvmsg::<()>(
        maker.as_raw_fd(),
        &mut buffers,
        Some(&mut space),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )?;
    if let Some(ControlMessageOwned::ScmRights(received)) = reply.cmsgs()?.next()
        && let [descriptor] = received[..]
    {
        #[expect(unsafe_code)]
        // SAFETY: the kernel has just opened it for us, and nothing else knows its number.
        return Ok(unsafe { OwnedFd::from_raw_fd(descriptor) });
    }
    match i32::from_be_bytes(errno) {
        0 => Err(io::Error::other(
            "the process that holds the workspace's network has ended",
        )),
        number => Err(io::Error::from_raw_os_error(number)),
    }
}
