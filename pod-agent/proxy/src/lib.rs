//! An HTTP proxy that applies a [`Policy`]. It passes TLS through unopened, and replies exactly as servers send them.
//!
//! Each client gets a [`Port`] of its own. That is how the proxy shares out connections, and how it can tell a client
//! afterwards why one of its own failed.
//!
//! | Module | Job |
//! |---|---|
//! | `port` | Listening for one client, within its share |
//! | `session`, `request` | One connection from a client, and the requests on it |
//! | `route` | Judging a target's addresses, and choosing the way to it. Pure |
//! | `lookup`, `aliases`, `dial`, `upstream` | Finding addresses and connecting, directly or through a company's proxy |
//! | `own` | The pod-agent's own ports, which no rule closes |
//! | `pump` | Moving bytes |

mod aliases;
mod dial;
mod failure;
mod lookup;
mod own;
mod port;
mod pump;
mod request;
mod route;
mod session;
mod upstream;

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

pub use nix::sys::socket::AddressFamily;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, watch};

pub use self::aliases::Aliases;
pub use self::failure::Failure;
use self::lookup::Lookups;
pub use self::lookup::{Resolver, system_resolver};
pub use self::own::OwnPort;
use self::own::OwnPorts;
pub use self::port::{Client, Port};
use self::pump::Pipes;
pub use self::upstream::{Login, Upstream};
use agora_network::{Policy, Refusal};

/// The connections that all clients together may have beyond those that each is sure of.
const SHARED_CONNECTIONS: usize = 2048;
/// The same for lookups, each of which takes a thread.
const SHARED_LOOKUPS: usize = 64;
/// How long a connection waits for the first settings.
const SETTINGS_TIME: Duration = Duration::from_secs(30);
const BACKLOG: u32 = 1024;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub policy: Policy,
    /// The company's proxy, which is then the only way to the internet.
    pub upstream: Option<Upstream>,
}

/// Makes a stream socket in the network that the workspace's programs know as `localhost`.
pub type Localhost = Box<dyn Fn(AddressFamily) -> io::Result<OwnedFd> + Send + Sync>;

/// What the proxy needs from the process around it.
pub struct Surroundings {
    pub localhost: Localhost,
    pub resolver: Resolver,
    pub on_refusal: Box<dyn Fn(&Refusal) + Send + Sync>,
}

#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    settings: watch::Sender<Option<Arc<Settings>>>,
    localhost: Localhost,
    on_refusal: Box<dyn Fn(&Refusal) + Send + Sync>,
    lookups: Lookups,
    own_ports: OwnPorts,
    pipes: Pipes,
    spare_connections: Arc<Semaphore>,
    spare_lookups: Arc<Semaphore>,
}

impl Proxy {
    /// It lets nothing through until it is configured.
    pub fn new(surroundings: Surroundings) -> Self {
        Self(Arc::new(Shared {
            settings: watch::Sender::default(),
            localhost: surroundings.localhost,
            on_refusal: surroundings.on_refusal,
            lookups: Lookups::new(surroundings.resolver),
            own_ports: OwnPorts::default(),
            pipes: Pipes::default(),
            spare_connections: Semaphore::new(SHARED_CONNECTIONS).into(),
            spare_lookups: Semaphore::new(SHARED_LOOKUPS).into(),
        }))
    }

    /// Open connections that the new settings forbid are cut.
    pub fn configure(&self, settings: Settings) {
        self.0.settings.send_if_modified(|current| {
            let is_new = current.as_deref() != Some(&settings);
            *current = Some(settings.into());
            is_new
        });
    }

    /// Opens a port on the client's loopback.
    pub fn open(&self, client: Client) -> io::Result<Port> {
        let socket = match client {
            Client::Browser | Client::Program => self.0.local_socket(Ipv4Addr::LOCALHOST.into())?,
            Client::PodAgent => TcpSocket::new_v4()?,
        };
        Port::serve(self.0.clone(), client, listen(socket, 0)?)
    }

    /// Listens on the loopback of the workspace's programs. With port 0 it takes any that is free.
    pub fn listen_for_programs(&self, port: u16) -> io::Result<TcpListener> {
        listen(self.0.local_socket(Ipv4Addr::LOCALHOST.into())?, port)
    }

    /// Lets clients reach a port of [`Self::listen_for_programs`] whatever the rules say.
    pub fn keep_reachable(&self, port: u16) -> OwnPort {
        self.0.own_ports.add(port)
    }
}

fn listen(socket: TcpSocket, port: u16) -> io::Result<TcpListener> {
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(BACKLOG)
}

impl Shared {
    async fn settings(&self) -> Result<Arc<Settings>, Failure> {
        let mut settings = self.settings.subscribe();
        let first = tokio::time::timeout(SETTINGS_TIME, settings.wait_for(Option::is_some)).await;
        first
            .ok()
            .and_then(|found| found.ok()?.clone())
            .ok_or(Failure::NoRules)
    }

    /// A socket for `address` in the programs' network.
    fn local_socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        let family = match address {
            IpAddr::V4(_) => AddressFamily::Inet,
            IpAddr::V6(_) => AddressFamily::Inet6,
        };
        let socket = std::net::TcpStream::from((self.localhost)(family)?);
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }
}
