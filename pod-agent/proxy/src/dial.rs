//! Connecting to a target. A name is looked up once, and the connection goes to an address that was judged.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::lookup::Lookups;
use crate::port::PortState;
use crate::route::{self, Route};
use crate::{Failure, Login, Settings, Shared, Upstream};
use agora_network::{Entry, Reason, Target, Zone};

/// How long connecting may take, with the lookup. It is less than a browser call waits for a site.
pub const CONNECT_TIME: Duration = Duration::from_secs(20);
/// How long an address is tried alone before the next is tried too.
const HEAD_START: Duration = Duration::from_millis(250);
/// As Chromium has it. A NAT forgets a connection that is silent for a few minutes.
const KEEPALIVE: Duration = Duration::from_secs(45);

/// How a target is to be reached, with all that is needed to judge that again.
pub struct Plan {
    asked: Target,
    /// What was asked for, or the alias that takes its place.
    pub target: Target,
    addresses: Vec<IpAddr>,
    pub route: Route,
}

pub async fn plan(port: &PortState, asked: &Target) -> Result<Plan, Failure> {
    if port.proxy.own_ports.contains(asked) {
        let address = Ipv4Addr::LOCALHOST.into();
        return Ok(Plan {
            asked: asked.clone(),
            target: asked.clone(),
            addresses: vec![address],
            route: Route::Direct(vec![(address, Zone::Localhost)]),
        });
    }
    let settings = port.proxy.settings().await?;
    check_not_denied(&settings, asked)?;
    let aliases = port.aliases.lock().clone();
    let target = aliases
        .apply(asked)
        .ok_or_else(|| Failure::NotResolved(asked.clone()))?;
    settings.policy.judge_name(&target)?;
    let patience = Lookups::patience(settings.upstream.is_some());
    let addresses = port
        .proxy
        .lookups
        .find(&target.host, &port.lookups, patience)
        .await;
    // The rules may have changed during the lookup.
    let route = route::choose(&*port.proxy.settings().await?, &target, &addresses)?;
    Ok(Plan {
        asked: asked.clone(),
        target,
        addresses,
        route,
    })
}

/// An alias is judged by where it leads, so that it opens nothing. Only `deny` also counts for the name that it replaces.
fn check_not_denied(settings: &Settings, asked: &Target) -> Result<(), Failure> {
    match settings.policy.judge_name(asked) {
        Err(refusal) if matches!(refusal.reason, Reason::Denied(_) | Reason::DeniedByChart(_)) => {
            Err(refusal.into())
        }
        _ => Ok(()),
    }
}

impl Plan {
    /// Connects to the target or to the company's proxy, as the route says.
    pub async fn connect(&mut self, port: &PortState) -> Result<TcpStream, Failure> {
        match &self.route {
            Route::Direct(addresses) => {
                let attempt = connect_to_any(&port.proxy, addresses, self.target.port).await;
                let (connection, address) = attempt
                    .map_err(|error| Failure::NotConnected(self.asked.clone(), error.kind()))?;
                self.addresses = vec![address];
                Ok(connection)
            }
            Route::Through(upstream) => connect_to_upstream(port, upstream).await,
        }
    }

    /// Returns once the settings no longer lead this way, with the refusal if that is the cause.
    pub async fn withdrawn(&self, proxy: &Shared) -> Option<Failure> {
        let mut changes = proxy.settings.subscribe();
        loop {
            let settings = changes.borrow_and_update().clone()?;
            let route = check_not_denied(&settings, &self.asked)
                .and_then(|()| route::choose(&settings, &self.target, &self.addresses));
            match (&self.route, route) {
                _ if proxy.own_ports.contains(&self.asked) => {}
                (Route::Direct(_), Ok(Route::Direct(_))) => {}
                // A new password leaves alone what the old one opened.
                (Route::Through(old), Ok(Route::Through(new))) if old.target == new.target => {}
                (_, route) => return route.err(),
            }
            changes.changed().await.ok()?;
        }
    }
}

async fn connect_to_upstream(port: &PortState, upstream: &Upstream) -> Result<TcpStream, Failure> {
    if let Login::Missing(why) = &upstream.login {
        return Err(upstream.fail(format_args!("has no login: {why}")));
    }
    let target = &upstream.target;
    let policy = port
        .proxy
        .settings()
        .await?
        .policy
        .allowing(Entry::for_target(target));
    let mut addresses = Vec::new();
    for address in port
        .proxy
        .lookups
        .find(&target.host, &port.lookups, Lookups::patience(false))
        .await
    {
        let zone = match upstream.is_judged {
            true => policy.judge(target, address)?,
            false => Zone::Private,
        };
        addresses.push((address, zone));
    }
    if addresses.is_empty() {
        return Err(upstream.fail("has no address"));
    }
    match timeout(
        CONNECT_TIME / 2,
        connect_to_any(&port.proxy, &addresses, target.port),
    )
    .await
    {
        Ok(Ok((connection, _))) => Ok(connection),
        Ok(Err(error)) => Err(upstream.fail(format_args!("cannot be reached: {}", error.kind()))),
        Err(_) => Err(upstream.fail("does not answer")),
    }
}

/// Tries the addresses in turn, and gives the first one's error if none answers.
async fn connect_to_any(
    proxy: &Shared,
    addresses: &[(IpAddr, Zone)],
    port: u16,
) -> io::Result<(TcpStream, IpAddr)> {
    let mut untried = addresses.iter();
    let mut attempts = FuturesUnordered::new();
    let mut first_error = None;
    loop {
        if let Some(&(address, zone)) = untried.next() {
            attempts.push(async move {
                Ok((
                    connect(proxy, SocketAddr::new(address, port), zone).await?,
                    address,
                ))
            });
        }
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(connected))) => return Ok(connected),
            Ok(Some(Err(error))) => drop(first_error.get_or_insert(error)),
            Ok(None) => return Err(first_error.unwrap_or(io::ErrorKind::HostUnreachable.into())),
            Err(_) => {}
        }
    }
}

async fn connect(proxy: &Shared, address: SocketAddr, zone: Zone) -> io::Result<TcpStream> {
    let socket = match zone {
        Zone::Localhost => proxy.local_socket(address.ip())?,
        Zone::Private | Zone::Public if address.is_ipv4() => TcpSocket::new_v4()?,
        Zone::Private | Zone::Public => TcpSocket::new_v6()?,
    };
    let connection = socket.connect(address).await?;
    connection.set_nodelay(true)?;
    SockRef::from(&connection).set_tcp_keepalive(
        &TcpKeepalive::new()
            .with_time(KEEPALIVE)
            .with_interval(KEEPALIVE),
    )?;
    Ok(connection)
}
