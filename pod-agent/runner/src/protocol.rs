//! What the pod-agent and a runner say to each other.
//!
//! A call is one byte on the control socket, carrying a fresh socket and any other descriptors. On
//! that socket everything is a frame: a big-endian `u32` length, then as many bytes. The first is a
//! [`Request`] and the last a [`Reply`]. Bulk data is a run of frames closed by an empty one, so a
//! broken transfer never looks complete.

mod memory;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, io};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

pub use self::memory::{Ending, MemoryNews, TabProcesses, Victim};

pub const FRAME_BYTES: usize = 1 << 20;
pub const CHUNK_BYTES: usize = 128 << 10;
/// Descriptors in one call, its own socket included.
pub const DESCRIPTORS: usize = 9;
/// The most memory-mapped files that a copy takes account of, so that their list fits a frame.
pub const MAPPED_INODES: usize = 40_000;

/// A folder that file operations cannot leave, by `..` or by symlink.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Root {
    Home,
    /// Home, for paths inside its [`BROWSER_FOLDERS`]. No link is followed.
    BrowserFiles,
    /// Chromium's profile; in a module's container, the module's own home.
    Profile,
}

/// Where the browser's downloads land, and where files are put for it to upload.
pub const BROWSER_FOLDERS: [&str; 2] = ["Downloads", "Uploads"];

impl Root {
    /// Says why a path was refused, where this root is the reason.
    pub fn explain(self, error: io::Error) -> io::Error {
        if self == Self::BrowserFiles
            && error.kind() == io::ErrorKind::PermissionDenied
            && error.raw_os_error().is_none()
        {
            let reason = "without the process or desktop permission, a cursor reaches only the files in \
                Downloads/ and Uploads/, and follows no link";
            return io::Error::new(error.kind(), reason);
        }
        error
    }
}

/// Where the roots are, as programs see them.
#[derive(Debug, Clone)]
pub struct Roots {
    pub home: PathBuf,
    pub profile: PathBuf,
}

impl Roots {
    pub fn path(&self, root: Root) -> &Path {
        match root {
            Root::Home | Root::BrowserFiles => &self.home,
            Root::Profile => &self.profile,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Replies with the pid, takes signal numbers, and sends an [`Exit`]. Closing kills the tree.
    Start(Program),
    /// Connects the socket that came with the call.
    Connect(PathBuf),
    Freeze,
    Thaw,
    /// Replies whether a process with this name is running.
    IsRunning(String),
    /// Replies with the variables that programs inherit.
    Environment,
    /// Replies with the paths in a folder outside the roots.
    SystemFolder(PathBuf),
    /// The path travels as bytes, since it need not be UTF-8.
    File(Root, OsString, FileOperation),
    /// Sends a tar archive, leaving out paths that start with any of `skip`.
    Archive {
        root: Root,
        skip: Vec<String>,
    },
    /// Takes a tar archive, and only once all of it has come replaces the root's contents.
    Extract(Root),
    /// Replies with the bytes that a copy will take, after `None` every few seconds while it counts
    /// them. Then it answers each [`Round`] with data. `skip` is as for an archive.
    SendCopy {
        root: Root,
        skip: Vec<String>,
    },
    /// Takes [`Delivery`]s and replies to each. The root is replaced only at the last.
    ReceiveCopy(Root),
    /// Replies with the [`Room`] on the root's volume.
    Room(Root),
    /// Replies with the inodes of the files that programs have mapped into memory to write to.
    MappedInodes,
    /// Replies whether the container has a cgroup to read. If so, it sends [`MemoryNews`] and takes
    /// [`TabProcesses`] until the call is closed.
    GuardMemory,
}

/// Asks the source of a copy for whatever has changed since the last round.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    pub programs: Programs,
    /// The answers to [`Request::MappedInodes`] of every container that shares the root.
    pub mapped_inodes: Vec<u64>,
    /// The time just before they were asked.
    pub began: SystemTime,
}

/// Only a round that is made while all programs are stopped leaves the copy exact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Programs {
    Running,
    Stopped,
}

/// What comes next to the destination of a copy.
#[derive(Debug, Serialize, Deserialize)]
pub enum Delivery {
    /// The data of one round follows.
    Round,
    End,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Room {
    /// Tells whether two roots are on one volume.
    pub device: u64,
    pub free_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FileOperation {
    Describe,
    /// Replies with [`Details`].
    Inspect,
    List,
    /// Sends a [`FolderPage`] as data, since it may not fit a frame.
    Page {
        after: Option<String>,
        most: usize,
    },
    Read,
    Write(Existing),
    Append,
    Remove,
    Rename(PathBuf),
    Resolve,
}

/// What a write does about a file that has its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    Replace,
    Refuse,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub path: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub folder: Option<PathBuf>,
    /// The number that each descriptor of the call gets in the program.
    pub descriptors: Vec<i32>,
    /// Whether two more descriptors follow: the user and the network namespace in which it is to run.
    pub is_confined: bool,
    /// Private certificate authorities for it to trust, as PEM.
    pub authorities: String,
    /// Whether its container has a memory guard, to which it must yield the processor.
    pub is_guarded: bool,
    pub side: Side,
}

/// Where a program runs in relation to the browser, whose memory holds the values of credentials.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    /// It can inspect other apps, but neither the browser nor the runner.
    #[default]
    Apps,
    /// Apps cannot inspect it, and it leaves no core dump.
    Browser,
    /// It is in a module's container, where no browser is to be seen.
    Module,
}

/// What the pod-agent can ask of the process that made the namespaces. It sends the number as one byte.
#[derive(Debug, Clone, Copy)]
pub enum Wanted {
    UserNamespace,
    NetworkNamespace,
    Ipv4Socket,
    Ipv6Socket,
    UnixSocket,
}

impl Wanted {
    /// In the order of their numbers.
    pub const ALL: [Self; 5] = [
        Self::UserNamespace,
        Self::NetworkNamespace,
        Self::Ipv4Socket,
        Self::Ipv6Socket,
        Self::UnixSocket,
    ];
}

pub type Reply<T> = Result<T, Failure>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    errno: Option<i32>,
    message: String,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        // Libraries wrap the system's error, whose number is what tells a full disk from a bad archive.
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&cause| {
            cause.source()
        });
        let errno = causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
        Self {
            errno,
            message: error.to_string(),
        }
    }
}

impl From<Failure> for io::Error {
    fn from(Failure { errno, message }: Failure) -> Self {
        match errno.map(Self::from_raw_os_error) {
            Some(error) if error.kind() == io::ErrorKind::CrossesDevices => Self::new(
                io::ErrorKind::PermissionDenied,
                "the path leads outside its folder",
            ),
            Some(error) => error,
            None => Self::new(io::ErrorKind::InvalidInput, format!("{message:.500}")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub folder: bool,
    pub bytes: u64,
    pub modified: SystemTime,
}

/// An entry as a person is shown it. A link that can be followed is described by what it leads to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    /// [`crate::name_from_text`] gives the bytes of its name.
    pub entry: Entry,
    /// Where it points, if it is a link.
    pub link: Option<String>,
    pub obstacle: Option<Obstacle>,
}

/// Why an entry cannot be opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    BrokenLink,
    LinkLoop,
    LinkOutside,
    /// The root follows no link.
    LinkForbidden,
    Unreadable,
    /// It is a pipe, a socket or a device.
    Special,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FolderPage {
    pub entries: Vec<Details>,
    /// How many entries the whole folder has.
    pub total: usize,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

/// How a program ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It, or one of its processes, was killed to keep its container under the memory limit.
    OutOfMemory,
    /// Its runner went away, as when the container is killed.
    Lost,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(number) => {
                write!(
                    f,
                    "killed by {}",
                    Signal::try_from(number).map_or("a signal", Signal::as_str)
                )
            }
            Self::OutOfMemory => f.write_str(
                "ended, as its container was running out of memory and it used the most; \
                 make it use less, or raise memoryMb",
            ),
            Self::Lost => f.write_str("its container was stopped or ran out of memory"),
        }
    }
}
