//! The pod-agent's connection to one runner.

mod call;
mod copy;
mod files;
mod memory;
mod namespace;
mod network;
mod process;

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream as StdStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{
    AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socket,
};
use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;

use self::call::{Call, within};
pub use self::copy::{CopyDestination, CopySource};
use self::memory::Guard;
pub use self::memory::MemoryReport;
pub use self::namespace::{Namespace, socket_in};
pub use self::network::{Access, Network};
pub use self::process::{Command, OUTPUT_BYTES, Output, Process};
use crate::protocol::{Request, Root, Roots};

/// How long a call waits for a runner whose container is starting again.
const RECONNECT_WAIT: Duration = Duration::from_secs(20);

type Connection = Option<Arc<UnixStream>>;

/// When the last clone is dropped, the runner ends all its programs.
#[derive(Clone)]
pub struct Runner {
    connection: watch::Receiver<Connection>,
    roots: Arc<Roots>,
    network: Option<Arc<dyn Network>>,
    guard: Guard,
    has_container: bool,
    /// Whether the browser is among the processes that its programs see, as it is on a standalone workspace's host.
    can_see_browser: bool,
}

/// Whom a child runner becomes before it starts anything.
#[derive(Debug, Clone, Copy)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

impl User {
    /// `nobody` if this process is root; otherwise programs run as the same user.
    pub fn unprivileged() -> Option<Self> {
        nix::unistd::geteuid().is_root().then_some(Self {
            uid: 65534,
            gid: 65534,
        })
    }
}

impl Runner {
    /// Waits at `socket` for the runner of another container, and again each time that it restarts.
    /// That container is kept under its memory limit for as long as its runner is connected.
    pub fn listen(socket: &Path, roots: Roots) -> io::Result<Self> {
        if socket.exists() {
            std::fs::remove_file(socket)?;
        }
        let listener = UnixListener::bind(socket)?;
        let (current, connection) = watch::channel(None);
        let guard = Guard::default();
        let guarding = guard.clone();
        tokio::spawn(async move {
            while let Some(Ok((stream, _))) = until_unused(&current, listener.accept()).await {
                let stream = Arc::new(stream);
                tokio::select! {
                    () = hold(&current, stream.clone()) => {}
                    () = guarding.keep_running(&stream) => {}
                }
            }
        });
        Ok(Self {
            connection,
            roots: roots.into(),
            guard,
            has_container: true,
            can_see_browser: false,
            network: None,
        })
    }

    /// Starts `program`, which must call [`crate::serve::main`], as a child. It creates the roots
    /// and gives them to `user`.
    pub fn child(
        mut program: tokio::process::Command,
        roots: Roots,
        user: Option<User>,
    ) -> io::Result<Self> {
        for root in [&roots.home, &roots.profile] {
            std::fs::DirBuilder::new().recursive(true).create(root)?;
            std::os::unix::fs::chown(root, user.map(|user| user.uid), user.map(|user| user.gid))?;
        }
        program
            .arg("--home")
            .arg(&roots.home)
            .arg("--profile")
            .arg(&roots.profile);
        if let Some(User { uid, gid }) = user {
            program.args(["--user", &format!("{uid}:{gid}")]);
        }
        let inherited = ["PATH", "LANG", "TZ"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        // Its own group keeps Ctrl-C from reaching it before the last checkpoint.
        program.env_clear().envs(inherited).process_group(0);

        let (current, connection) = watch::channel(None);
        let mut started = start_child(&mut program)?;
        tokio::spawn(async move {
            loop {
                let (stream, mut child) = started;
                hold(&current, Arc::new(stream)).await;
                let _ = child.wait().await;
                let Some(()) =
                    until_unused(&current, tokio::time::sleep(Duration::from_millis(200))).await
                else {
                    break;
                };
                let Ok(again) = start_child(&mut program) else {
                    break;
                };
                started = again;
            }
        });
        Ok(Self {
            connection,
            roots: roots.into(),
            guard: Guard::default(),
            has_container: false,
            can_see_browser: true,
            network: None,
        })
    }

    /// Says that its container is the one that has the browser, from which its apps must then be kept.
    pub fn with_browser(self) -> Self {
        Self {
            can_see_browser: true,
            ..self
        }
    }

    /// Every program that it starts from now on gets its network from `network`.
    pub fn with_network(self, network: Arc<dyn Network>) -> Self {
        Self {
            network: Some(network),
            ..self
        }
    }

    /// A stream socket in the network that programs have.
    pub fn socket(&self, family: AddressFamily) -> io::Result<OwnedFd> {
        let namespace = self
            .network
            .as_ref()
            .and_then(|network| network.namespace());
        socket_in(namespace, family)
    }

    /// Where `root` is, as programs see it.
    pub fn path(&self, root: Root) -> &Path {
        self.roots.path(root)
    }

    pub fn is_connected(&self) -> bool {
        self.connection.borrow().is_some()
    }

    /// Waits, without limit, until the runner is there.
    pub async fn connected(&self) -> io::Result<()> {
        self.control().await.map(drop)
    }

    /// A blocking socket connected to `path` in the runner's container, as the runner's user.
    pub async fn connect(&self, path: impl AsRef<Path>) -> io::Result<StdStream> {
        let socket = socket(
            AddressFamily::Unix,
            SockType::Stream,
            SockFlag::SOCK_CLOEXEC,
            None,
        )?;
        self.call(
            &Request::Connect(path.as_ref().into()),
            vec![socket.try_clone()?],
        )
        .await?
        .reply::<()>()
        .await?;
        Ok(socket.into())
    }

    /// Stops every program. File operations work meanwhile.
    pub async fn freeze(&self) -> io::Result<()> {
        self.call(&Request::Freeze, Vec::new()).await?.reply().await
    }

    /// Lets every program run again.
    pub async fn thaw(&self) -> io::Result<()> {
        self.call(&Request::Thaw, Vec::new()).await?.reply().await
    }

    /// Whether a process called `name` runs in the container, frozen or not.
    pub async fn is_running(&self, name: &str) -> io::Result<bool> {
        self.call(&Request::IsRunning(name.into()), Vec::new())
            .await?
            .reply()
            .await
    }

    /// The variables that programs inherit, which in a pod are the container's.
    pub async fn environment(&self) -> io::Result<Vec<(String, String)>> {
        self.call(&Request::Environment, Vec::new())
            .await?
            .reply()
            .await
    }

    /// The paths in a folder of the container's own, such as one that its image has filled.
    pub async fn system_folder(&self, folder: impl Into<PathBuf>) -> io::Result<Vec<PathBuf>> {
        self.call(&Request::SystemFolder(folder.into()), Vec::new())
            .await?
            .reply()
            .await
    }

    async fn control(&self) -> io::Result<Arc<UnixStream>> {
        let mut connection = self.connection.clone();
        connection
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|control| control.clone())
            .ok_or_else(absent)
    }

    async fn call(&self, request: &Request, descriptors: Vec<OwnedFd>) -> io::Result<Call> {
        let control = tokio::time::timeout(RECONNECT_WAIT, self.control())
            .await
            .map_err(|_| absent())??;
        call_over(&control, request, descriptors).await
    }
}

async fn call_over(
    control: &UnixStream,
    request: &Request,
    descriptors: Vec<OwnedFd>,
) -> io::Result<Call> {
    let (ours, theirs) = StdStream::pair()?;
    let raw: Vec<_> = [theirs.as_raw_fd()]
        .into_iter()
        .chain(descriptors.iter().map(AsRawFd::as_raw_fd))
        .collect();
    let send = || {
        let rights = [ControlMessage::ScmRights(&raw)];
        Ok(sendmsg::<()>(
            control.as_raw_fd(),
            &[IoSlice::new(&[0])],
            &rights,
            MsgFlags::MSG_NOSIGNAL,
            None,
        )?)
    };
    within(control.async_io(Interest::WRITABLE, send)).await?;
    drop((theirs, descriptors));
    let mut call = Call::new(asynchronous(ours)?);
    call.send(request).await?;
    Ok(call)
}

fn absent() -> io::Error {
    io::Error::new(
        io::ErrorKind::NotConnected,
        "the container that runs programs is not up",
    )
}

fn asynchronous(stream: StdStream) -> io::Result<UnixStream> {
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

fn start_child(
    program: &mut tokio::process::Command,
) -> io::Result<(UnixStream, tokio::process::Child)> {
    let (ours, theirs) = StdStream::pair()?;
    let child = program.stdin(OwnedFd::from(theirs)).spawn();
    // Our copy of its end would hide its death.
    program.stdin(std::process::Stdio::null());
    Ok((asynchronous(ours)?, child?))
}

/// Offers `stream` to callers until the runner hangs up, which is all that it ever does on it.
async fn hold(current: &watch::Sender<Connection>, stream: Arc<UnixStream>) {
    current.send_replace(Some(stream.clone()));
    until_unused(
        current,
        stream.async_io(Interest::READABLE, || stream.try_read(&mut [0])),
    )
    .await;
    current.send_replace(None);
}

async fn until_unused<T>(
    current: &watch::Sender<Connection>,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        () = current.closed() => None,
        done = work => Some(done),
    }
}
