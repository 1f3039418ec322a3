//! A member's requests to its keeper.

use std::io;
use std::time::Duration;

use agora_api::link::{DeclaredProfile, PodClient};
use agora_api::token::WorkspaceKey;
use agora_api::{Code, Error, Result};
use axum::body::Body;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use http::Method;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use crate::rules::Change;
use crate::wire::{self, Answer, Offer};
use crate::{File, Fingerprint};

/// A keeper that says nothing for this long, beyond a wait that was asked for, counts as away.
const SILENCE: Duration = Duration::from_secs(15);

pub struct Client(PodClient);

impl Client {
    pub fn new(declared: &DeclaredProfile) -> Result<Self> {
        let address = declared
            .keeper
            .ok_or_else(|| away("its pod has not started"))?;
        Ok(Self(PodClient::to_keeper(
            address,
            WorkspaceKey::decode(&declared.key)?,
        )))
    }

    pub async fn exchange(&self, offer: &Offer) -> Result<(Answer, Vec<Change>)> {
        let body = serde_json::to_vec(offer).expect("an offer is plain data");
        let wait = if offer.wait {
            wire::WAIT
        } else {
            Duration::ZERO
        };
        let reply = self
            .request(Method::POST, wire::EXCHANGE, body.into(), wait)
            .await?;
        let codec = LinesCodec::new_with_max_length(wire::LINE_BYTES);
        let mut lines = FramedRead::new(StreamReader::new(chunks(reply)), codec);
        let answer: Answer = decode(lines.next().await)?;
        let mut changes = Vec::new();
        for _ in 0..answer.count {
            changes.push(decode(lines.next().await)?);
        }
        // Reading on to the end frees the connection for the next request.
        lines.next().await;
        Ok((answer, changes))
    }

    pub async fn put_file(&self, file: &File, contents: Bytes) -> Result<()> {
        let path = path_of(file);
        self.request(Method::PUT, &path, contents.into(), SILENCE)
            .await
            .map(drop)
    }

    pub async fn get_file(&self, file: &File) -> Result<Bytes> {
        let reply = self
            .request(Method::GET, &path_of(file), Body::empty(), Duration::ZERO)
            .await?;
        let contents =
            axum::body::to_bytes(Body::from_stream(chunks(reply)), file.bytes as usize).await;
        let is_whole = |contents: &Bytes| Fingerprint::of_bytes(contents) == file.contents;
        contents
            .ok()
            .filter(is_whole)
            .ok_or_else(|| away("a database's file arrived damaged"))
    }

    pub async fn earlier_folder(&self) -> Result<impl Stream<Item = io::Result<Bytes>> + use<>> {
        let reply = self.request(
            Method::GET,
            wire::EARLIER_FOLDER,
            Body::empty(),
            Duration::ZERO,
        );
        Ok(chunks(reply.await?))
    }

    async fn request(
        &self,
        method: Method,
        path: &str,
        body: Body,
        wait: Duration,
    ) -> Result<Body> {
        match timeout(wait + SILENCE, self.0.link(method, path, body)).await {
            Ok(Err(error)) if error.code == Code::NotExecuted => Err(away(&error.message)),
            Ok(outcome) => outcome,
            Err(_) => Err(away(&format!("it does not answer at {}", self.0.address()))),
        }
    }
}

fn path_of(file: &File) -> String {
    format!("{}/{}", wire::FILES, file.contents.as_str())
}

/// A reply's body, which fails if it stalls.
fn chunks(reply: Body) -> impl Stream<Item = io::Result<Bytes>> + Send + Unpin + use<> {
    let next = async |mut chunks: axum::body::BodyDataStream| {
        let chunk = timeout(SILENCE, chunks.try_next())
            .await?
            .map_err(io::Error::other)?;
        Ok(chunk.map(|chunk| (chunk, chunks)))
    };
    futures::stream::try_unfold(reply.into_data_stream(), next).boxed()
}

fn decode<T: DeserializeOwned>(line: Option<Result<String, LinesCodecError>>) -> Result<T> {
    match line {
        Some(Ok(line)) => {
            serde_json::from_str(&line).map_err(|_| away("its answer cannot be read"))
        }
        Some(Err(_)) | None => Err(away("its answer broke off")),
    }
}

fn away(cause: &str) -> Error {
    Error::new(Code::Unavailable, cause)
}
