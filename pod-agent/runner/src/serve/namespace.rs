//! Makes a user and a network namespace with only loopback, and then hands out descriptors from inside them.
//!
//! This needs no capability, since whoever makes a user namespace has all of them within it. It is a process of its
//! own because one that has several threads can neither make nor enter a user namespace.

use std::fs::{self, File};
use std::io::{self, IoSlice, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::socket::{
    AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socket,
};
use nix::unistd::{getegid, geteuid};

use crate::protocol::Wanted;

/// Serves a [`crate::Namespace`] on standard input until that closes. Call it before any thread has started.
pub fn main() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve() -> io::Result<()> {
    let mut parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let made = make().map_err(errno);
    loop {
        let mut request = [0];
        parent.read_exact(&mut request)?;
        let wanted = Wanted::ALL
            .get(usize::from(request[0]))
            .ok_or(io::ErrorKind::InvalidInput)?;
        let outcome = made.and_then(|()| open(*wanted).map_err(errno));
        let descriptors: Vec<_> = outcome.iter().map(AsRawFd::as_raw_fd).collect();
        let number = outcome.as_ref().err().copied().unwrap_or(0);
        let rights = [ControlMessage::ScmRights(&descriptors)];
        sendmsg::<()>(
            parent.as_raw_fd(),
            &[IoSlice::new(&number.to_be_bytes())],
            &rights,
            MsgFlags::empty(),
            None,
        )?;
    }
}

pub(super) fn errno(error: io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EIO)
}

fn make() -> io::Result<()> {
    unshare_as_same_user(CloneFlags::CLONE_NEWNET)?;
    raise_loopback()
}

/// Moves this process into a new user namespace, and into new namespaces of the kinds in `others`.
///
/// The user keeps its number inside, so files look the same, and a program that it starts there has no capability.
pub(super) fn unshare_as_same_user(others: CloneFlags) -> io::Result<()> {
    let uid = geteuid();
    let gid = getegid();
    unshare(CloneFlags::CLONE_NEWUSER | others)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
}

#[expect(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    let any_socket = open(Wanted::Ipv4Socket)?;
    // SAFETY: the struct is plain data, for which all zeros is a valid value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request only reads an `ifreq`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(any_socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })?;
    Ok(())
}

fn open(wanted: Wanted) -> io::Result<OwnedFd> {
    let family = match wanted {
        Wanted::UserNamespace => return Ok(File::open("/proc/self/ns/user")?.into()),
        Wanted::NetworkNamespace => return Ok(File::open("/proc/self/ns/net")?.into()),
        Wanted::Ipv4Socket => AddressFamily::Inet,
        Wanted::Ipv6Socket => AddressFamily::Inet6,
        Wanted::UnixSocket => AddressFamily::Unix,
    };
    Ok(socket(
        family,
        SockType::Stream,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?)
}

/// Moves this process into the namespaces for good: it has no capability over the ones that it leaves.
pub(super) fn enter(user: OwnedFd, network: OwnedFd) -> io::Result<()> {
    let entered = setns(user, CloneFlags::CLONE_NEWUSER)
        .and_then(|()| setns(network, CloneFlags::CLONE_NEWNET));
    if let Err(error) = entered {
        return Err(io::Error::other(format!(
            "could not enter the workspace's network ({error}); the container's seccomp profile must allow setns"
        )));
    }
    empty_bounding_set()
}

/// Entering a user namespace fills the set of capabilities that a program may ever gain, which a container has empty.
#[expect(unsafe_code)]
pub(super) fn empty_bounding_set() -> io::Result<()> {
    let mut capability: libc::c_ulong = 0;
    loop {
        // SAFETY: this call takes only numbers.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) }) {
            Ok(_) => capability += 1,
            // The kernel has no more.
            Err(Errno::EINVAL) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}
