//! One request to a pod, and the reading of its reply.
//!
//! Nothing here knows who is calling, so authentication can use it to ask a pod about a new cursor.

use std::time::Duration;

use agora_api::extract::parse;
use agora_api::link::PodClient;
use agora_api::shares::Reservation;
use agora_api::{Code, Error, Result, trace};
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::cache::KnownWorkspace;
use crate::gateway::Gateway;
use crate::hold::running_pod;

/// How long a pod has to answer a read that the cache could answer instead.
const PEEK_TIME: Duration = Duration::from_secs(5);

/// A request that can be sent more than once.
pub struct Message {
    method: Method,
    target: String,
    pub headers: HeaderMap,
    body: Bytes,
}

impl Message {
    pub fn new(method: Method, target: String, body: Bytes) -> Self {
        Self {
            method,
            target,
            headers: HeaderMap::new(),
            body,
        }
    }

    pub fn set_header(&mut self, name: HeaderName, value: &str) -> Result<()> {
        self.headers
            .insert(name, HeaderValue::try_from(value).map_err(malformed)?);
        Ok(())
    }

    pub async fn send(&self, pod: &PodClient, token: &str, patience: Duration) -> Result<Response> {
        self.send_with_body(pod, token, self.body.clone().into(), patience)
            .await
    }

    /// Sends `body` in place of the message's own, for an upload that is too large to keep.
    pub async fn send_with_body(
        &self,
        pod: &PodClient,
        token: &str,
        body: Body,
        patience: Duration,
    ) -> Result<Response> {
        let mut request = Request::builder()
            .method(&self.method)
            .uri(&self.target)
            .body(body)
            .map_err(malformed)?;
        *request.headers_mut() = self.headers.clone();
        trace::Context::current().pass_on(request.headers_mut());
        let token = HeaderValue::try_from(format!("Bearer {token}")).map_err(malformed)?;
        request.headers_mut().insert(header::AUTHORIZATION, token);
        let late = "the workspace's pod did not answer, so the call may have run";
        timeout(patience, pod.send(request))
            .await
            .map_err(|_| Error::new(Code::Timeout, late))?
    }
}

fn malformed(error: impl std::error::Error) -> Error {
    Error::invalid(format!("could not pass the request on: {error}"))
}

/// The error in a pod's reply, or one that says why that could not be read.
pub async fn refusal(reservation: &Reservation, reply: Response) -> Error {
    decode_body(reservation, reply)
        .await
        .unwrap_or_else(|error| error)
}

/// The value in a pod's reply, or the error that the pod gave.
pub async fn decode<T: DeserializeOwned>(reservation: &Reservation, reply: Response) -> Result<T> {
    if reply.status().is_success() {
        decode_body(reservation, reply).await
    } else {
        Err(refusal(reservation, reply).await)
    }
}

async fn decode_body<T: DeserializeOwned>(reservation: &Reservation, reply: Response) -> Result<T> {
    let unreadable = |error: Error| match error.code {
        Code::LimitReached => Error::new(
            Code::Unavailable,
            format!("the call ran, but its reply was dropped: {error}"),
        ),
        _ => Error::new(
            Code::Unavailable,
            format!("could not read the pod's reply: {error}"),
        ),
    };
    let body = reservation
        .read(reply.into_body())
        .await
        .map_err(unreadable)?;
    reservation
        .weigh(&body)
        .and_then(|()| parse(&body))
        .map_err(unreadable)
}

/// Reads `path` from the pod without waiting for one. `None` means that no pod could say.
pub async fn peek<T: DeserializeOwned>(
    gateway: &Gateway,
    workspace: &KnownWorkspace,
    reservation: &Reservation,
    token: &str,
    path: &str,
) -> Result<Option<T>> {
    let Some(pod) = running_pod(gateway, workspace) else {
        return Ok(None);
    };
    let message = Message::new(Method::GET, path.into(), Bytes::new());
    let answer = match message.send(&pod, token, PEEK_TIME).await {
        Ok(reply) => decode(reservation, reply).await,
        Err(error) => Err(error),
    };
    match answer {
        Err(error) if error.code.status().is_server_error() => Ok(None),
        answer => answer.map(Some),
    }
}
