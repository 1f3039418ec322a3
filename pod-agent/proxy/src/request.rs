//! A client's requests: reading one, and writing it for the next hop.
//!
//! A company's proxy must see a request end exactly where this one does, or the rest would reach it as a request that
//! was never judged. So a body whose length could be read in two ways is refused, and chunks are framed anew.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::Failure;
use crate::route::Route;
use agora_network::Target;

/// Chromium sends addresses of up to 2 MiB, though few servers take a tenth of this.
const HEAD_BYTES: u64 = 256 << 10;
const HEADERS: usize = 256;
/// The line that gives a chunk's size, or one of a trailer.
const LINE_BYTES: u64 = 8 << 10;

pub enum Request {
    /// `CONNECT`, after which the connection carries whatever the client likes.
    Tunnel(Target),
    Plain(Plain),
}

/// A request for an `http://` address.
pub struct Plain {
    pub target: Target,
    method: String,
    path: String,
    minor_version: u8,
    headers: Vec<(String, Vec<u8>)>,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    Bytes(u64),
    Chunks,
}

impl Request {
    pub fn target(&self) -> &Target {
        match self {
            Self::Tunnel(target) | Self::Plain(Plain { target, .. }) => target,
        }
    }

    /// Reads up to the request's body. There is none if the client has hung up.
    pub async fn read(client: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Self>, Failure> {
        let mut head = Vec::new();
        let mut client = client.take(HEAD_BYTES);
        // A client that speaks SOCKS or TLS sends no line, and would wait for an answer.
        if let Ok([first, ..]) = client.fill_buf().await
            && !first.is_ascii_alphabetic()
            && !first.is_ascii_whitespace()
        {
            return Err(NOT_HTTP);
        }
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            match client.read_until(b'\n', &mut head).await {
                Ok(1..) => {}
                _ if client.limit() == 0 => {
                    return Err(Failure::BadRequest("has more than 256 KiB of headers"));
                }
                _ => return Ok(None),
            }
        }
        Self::parse(&head).map(Some)
    }

    fn parse(head: &[u8]) -> Result<Self, Failure> {
        let mut headers = [httparse::EMPTY_HEADER; HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).map_err(|_| NOT_HTTP)?;
        let (Some(method), Some(address), Some(minor_version)) =
            (parsed.method, parsed.path, parsed.version)
        else {
            return Err(NOT_HTTP);
        };
        if method.eq_ignore_ascii_case("CONNECT") {
            return Target::parse(address, None)
                .map(Self::Tunnel)
                .ok_or(NO_HOST);
        }
        let rest = match address.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => rest,
            _ => {
                return Err(Failure::BadRequest(
                    "must be for a whole http:// address; ask for any other with CONNECT",
                ));
            }
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let plain = Plain {
            target: Target::parse(authority, Some(80)).ok_or(NO_HOST)?,
            method: method.into(),
            path: if path.starts_with('/') {
                path.into()
            } else {
                format!("/{path}")
            },
            minor_version,
            headers: parsed
                .headers
                .iter()
                .map(|header| (header.name.into(), header.value.into()))
                .collect(),
            body: Body::Bytes(0),
        };
        let body = plain.framing().ok_or(Failure::BadRequest(
            "does not give its body's length in one clear way",
        ))?;
        Ok(Self::Plain(Plain { body, ..plain }))
    }
}

const NOT_HTTP: Failure = Failure::BadRequest("is not HTTP/1.1");
const NO_HOST: Failure = Failure::BadRequest("names no valid host and port");

impl Plain {
    fn values(&self, name: &str) -> Vec<&[u8]> {
        let named = self
            .headers
            .iter()
            .filter(|(own, _)| own.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.trim_ascii()).collect()
    }

    fn framing(&self) -> Option<Body> {
        // The next proxy drops each header that `Connection` names.
        let options = [self.values("connection"), self.values("proxy-connection")]
            .concat()
            .join(&b',');
        let is_framing = |name: &[u8]| {
            ["content-length", "transfer-encoding"]
                .iter()
                .any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
        };
        if options
            .split(|byte| *byte == b',')
            .any(|name| is_framing(name.trim_ascii()))
        {
            return None;
        }
        match (
            &self.values("content-length")[..],
            &self.values("transfer-encoding")[..],
        ) {
            ([], []) => Some(Body::Bytes(0)),
            ([length], []) if length.iter().all(u8::is_ascii_digit) => {
                str::from_utf8(length).ok()?.parse().ok().map(Body::Bytes)
            }
            ([], [coding])
                if coding.eq_ignore_ascii_case(b"chunked") && self.minor_version == 1 =>
            {
                Some(Body::Chunks)
            }
            _ => None,
        }
    }

    /// Whether what follows it is no longer HTTP. That is safe only on a connection to the target itself.
    pub fn opens_websocket(&self, route: &Route) -> bool {
        matches!(route, Route::Direct(_))
            && self
                .values("upgrade")
                .iter()
                .any(|to| to.eq_ignore_ascii_case(b"websocket"))
    }

    /// The request's head as the next hop should get it. A company's proxy is told `target`, which has been judged.
    pub fn head(&self, route: &Route, target: &Target) -> Vec<u8> {
        let Self {
            method,
            path,
            minor_version,
            ..
        } = self;
        let mut dropped = vec!["proxy-authorization", "proxy-connection"];
        if !self.opens_websocket(route) {
            dropped.push("upgrade");
        }
        let start = match route {
            Route::Direct(_) => format!("{method} {path} HTTP/1.{minor_version}\r\n"),
            Route::Through(upstream) => {
                dropped.push("host");
                let host = if target.port == 80 {
                    target.host.to_string()
                } else {
                    target.to_string()
                };
                let login = upstream.authorization();
                format!(
                    "{method} http://{host}{path} HTTP/1.{minor_version}\r\nHost: {host}\r\n{login}"
                )
            }
        };
        let mut head = start.into_bytes();
        let has_connection = !self.values("connection").is_empty();
        for (name, value) in &self.headers {
            // A client says this to a proxy in place of `Connection`.
            let is_renamed = name.eq_ignore_ascii_case("proxy-connection") && !has_connection;
            let name = if is_renamed { "Connection" } else { name };
            if !dropped
                .iter()
                .any(|dropped| name.eq_ignore_ascii_case(dropped))
            {
                head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
            }
        }
        head.extend(b"\r\n");
        head
    }

    pub async fn pass_body(
        &self,
        client: &mut (impl AsyncBufRead + Unpin),
        server: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        match self.body {
            Body::Bytes(length) => pass_exactly(length, client, server).await,
            Body::Chunks => pass_chunks(client, server).await,
        }
    }
}

async fn pass_exactly(
    length: u64,
    client: &mut (impl AsyncBufRead + Unpin),
    server: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    if length > 0 && tokio::io::copy_buf(&mut client.take(length), server).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// Chunks' extensions and the trailer are left out, as a proxy may do.
async fn pass_chunks(
    client: &mut (impl AsyncBufRead + Unpin),
    server: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    loop {
        let Ok(httparse::Status::Complete((_, size))) =
            httparse::parse_chunk_size(&read_line(client).await?)
        else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        if size == 0 {
            while !read_line(client).await?.trim_ascii().is_empty() {}
            return server.write_all(b"0\r\n\r\n").await;
        }
        server.write_all(format!("{size:x}\r\n").as_bytes()).await?;
        pass_exactly(size, client, server).await?;
        if read_line(client).await? != b"\r\n" {
            return Err(io::ErrorKind::InvalidData.into());
        }
        server.write_all(b"\r\n").await?;
    }
}

async fn read_line(client: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    client.take(LINE_BYTES).read_until(b'\n', &mut line).await?;
    match line.ends_with(b"\n") {
        true => Ok(line),
        false => Err(io::ErrorKind::InvalidData.into()),
    }
}
