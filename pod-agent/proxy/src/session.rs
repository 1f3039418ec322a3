//! One connection from a client.
//!
//! Requests are read, since each may be for another target. Replies are not: their bytes are passed back as they come,
//! so a server that bends HTTP meets the same client as it would without a proxy.

use std::io;
use std::pin::pin;
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use crate::dial::{self, CONNECT_TIME, Plan};
use crate::port::PortState;
use crate::pump::Pump;
use crate::request::{Plain, Request};
use crate::route::Route;
use crate::{Client, Failure};

/// Chromium connects ahead of need, and keeps such a connection for a minute.
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(90);
/// How long a client that was sent a failure gets to finish its request. Closing sooner could cost it the reply.
const PARTING_TIME: Duration = Duration::from_secs(2);
/// Bounds what the kernel holds for a client that has stopped reading.
const SEND_BUFFER_BYTES: usize = 512 << 10;
const READ_BUFFER_BYTES: usize = 16 << 10;

struct Session<'a> {
    port: &'a PortState,
    requests: BufReader<ReadHalf<'a>>,
    replies: WriteHalf<'a>,
}

/// How the work for one target ended.
enum Ending {
    /// The client has gone on to another target.
    Next(Request),
    Closed,
    /// The client is sent a reset, so that it cannot take half of a reply for the whole.
    Broken,
    Failed(Failure),
}

pub async fn serve(port: &PortState, mut connection: TcpStream) {
    // A socket that refuses these has been closed, which reading it will show.
    let _ = connection.set_nodelay(true);
    let _ = SockRef::from(&connection).set_send_buffer_size(SEND_BUFFER_BYTES);
    let (requests, replies) = connection.split();
    let mut session = Session {
        port,
        requests: BufReader::with_capacity(READ_BUFFER_BYTES, requests),
        replies,
    };
    let mut ending = match timeout(FIRST_REQUEST_TIME, Request::read(&mut session.requests)).await {
        Ok(Ok(Some(request))) => Ending::Next(request),
        Ok(Err(failure)) => Ending::Failed(failure),
        Ok(Ok(None)) | Err(_) => Ending::Closed,
    };
    loop {
        ending = match ending {
            Ending::Next(request) => session.serve(request).await,
            Ending::Closed => return,
            Ending::Broken => return drop(connection.set_zero_linger()),
            Ending::Failed(failure) => {
                return drop(timeout(PARTING_TIME, session.part(&failure)).await);
            }
        };
    }
}

impl Session<'_> {
    async fn serve(&mut self, request: Request) -> Ending {
        let port = self.port;
        let target = request.target().clone();
        let is_plain = matches!(request, Request::Plain(_));
        let late = Failure::NotConnected(target.clone(), io::ErrorKind::TimedOut);
        let ending = match timeout(CONNECT_TIME, connect(port, &request))
            .await
            .unwrap_or(Err(late))
        {
            Ok((plan, mut server)) => {
                port.note_reached(&target);
                tokio::select! {
                    biased;
                    failure = plan.withdrawn(&port.proxy) => {
                        if let Some(failure) = failure {
                            port.note_failure(&target, &failure);
                        }
                        Ending::Broken
                    }
                    ending = self.converse(request, &plan, &mut server) => ending,
                }
            }
            Err(failure) => Ending::Failed(failure),
        };
        let Ending::Failed(failure) = &ending else {
            return ending;
        };
        port.note_failure(&target, failure);
        // A page must not take the proxy's reply for the site's. These clients ask their port for the cause.
        if is_plain && port.client != Client::Program {
            return Ending::Closed;
        }
        ending
    }

    async fn converse(&mut self, request: Request, plan: &Plan, server: &mut TcpStream) -> Ending {
        if matches!(request, Request::Tunnel(_))
            && self
                .replies
                .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
                .await
                .is_err()
        {
            return Ending::Closed;
        }
        let Self {
            port,
            requests,
            replies,
        } = self;
        let (from_server, mut to_server) = server.split();
        let pump = Pump::new(&port.proxy.pipes);
        let is_plain = matches!(request, Request::Plain(_));
        let mut sending = pin!(async {
            let next = match request {
                Request::Tunnel(_) => pass_the_rest(requests, &mut to_server, &pump)
                    .await
                    .map(|()| None),
                Request::Plain(first) => {
                    pass_requests(first, plan, requests, &mut to_server, &pump).await
                }
            };
            if !matches!(next, Ok(Some(_))) {
                let _ = to_server.shutdown().await;
            }
            next
        });
        let mut receiving = pin!(async {
            if let Route::Through(upstream) = &plan.route
                && is_plain
                && let Err(failure) = upstream.check_reply(from_server.as_ref()).await
            {
                return Ending::Failed(failure);
            }
            match pump
                .run(from_server.as_ref(), replies)
                .await
                .and(replies.shutdown().await)
            {
                Ok(()) => Ending::Closed,
                Err(_) => Ending::Broken,
            }
        });
        // Either side may have finished while the other has more to say, as when a server refuses an upload early.
        tokio::select! {
            next = &mut sending => match next {
                Ok(Some(ending)) => ending,
                Ok(None) | Err(_) => pump.unless_silent(receiving).await.unwrap_or(Ending::Broken),
            },
            ending = &mut receiving => {
                if matches!(ending, Ending::Closed) && !is_plain {
                    pump.unless_silent(sending).await;
                }
                ending
            }
        }
    }

    async fn part(&mut self, failure: &Failure) -> io::Result<()> {
        self.replies.write_all(failure.reply().as_bytes()).await?;
        self.replies.shutdown().await?;
        tokio::io::copy_buf(&mut self.requests, &mut tokio::io::sink())
            .await
            .map(drop)
    }
}

async fn connect(port: &PortState, request: &Request) -> Result<(Plan, TcpStream), Failure> {
    let mut plan = dial::plan(port, request.target()).await?;
    let mut server = plan.connect(port).await?;
    if let (Route::Through(upstream), Request::Tunnel(_)) = (&plan.route, request) {
        upstream.tunnel(&mut server, &plan.target).await?;
    }
    Ok((plan, server))
}

/// Passes on requests for as long as they are for one target. It gives no ending if the client just stops asking.
async fn pass_requests(
    mut request: Plain,
    plan: &Plan,
    client: &mut BufReader<ReadHalf<'_>>,
    server: &mut WriteHalf<'_>,
    pump: &Pump<'_>,
) -> io::Result<Option<Ending>> {
    loop {
        server
            .write_all(&request.head(&plan.route, &plan.target))
            .await?;
        request.pass_body(client, server).await?;
        if request.opens_websocket(&plan.route) {
            return pass_the_rest(client, server, pump).await.map(|()| None);
        }
        request = match Request::read(client).await {
            Ok(Some(Request::Plain(next))) if next.target == request.target => next,
            Ok(next) => return Ok(next.map(Ending::Next)),
            Err(_) => return Ok(Some(Ending::Broken)),
        };
    }
}

async fn pass_the_rest(
    client: &mut BufReader<ReadHalf<'_>>,
    server: &mut WriteHalf<'_>,
    pump: &Pump<'_>,
) -> io::Result<()> {
    server.write_all(client.buffer()).await?;
    pump.run(client.get_ref().as_ref(), server).await
}
