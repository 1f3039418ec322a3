//! Request extractors whose refusals are [`Error`]s that name the field at fault.

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Uri, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::{Code, Error, Result, limits};

/// A JSON body, whatever its `Content-Type`. An empty body counts as `{}`.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse(&read_body(request.into_body()).await?).map(Self)
    }
}

/// Reads a body within the limits on its size and on the time that it takes.
pub async fn read_body(body: Body) -> Result<Bytes> {
    match tokio::time::timeout(
        limits::BODY_TIME,
        Limited::new(body, limits::BODY_BYTES).collect(),
    )
    .await
    {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Error::new(
            Code::TooLarge,
            "the body is over 8 MB; use the file routes for large data",
        )),
        Ok(Err(error)) => Err(Error::invalid(format!("could not read the body: {error}"))),
        Err(_) => Err(Error::invalid(format!(
            "the body did not arrive within {} s",
            limits::BODY_TIME.as_secs()
        ))),
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(body)
        .trim_ascii();
    let mut json = serde_json::Deserializer::from_slice(if body.is_empty() { b"{}" } else { body });
    let value = decode(&mut json)?;
    json.end()
        .map_err(|error| Error::invalid(format!("the body is not one JSON value: {error}")))?;
    Ok(value)
}

/// Counts the values in `json` without parsing it, and refuses more than a server can afford to parse.
pub fn check_values(json: &[u8]) -> Result<usize> {
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    if values > limits::JSON_VALUES {
        return Err(Error::new(
            Code::TooLarge,
            format!("the JSON has more than {} values", limits::JSON_VALUES),
        ));
    }
    Ok(values)
}

pub(crate) fn decode<'de, T: Deserialize<'de>>(from: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(from)
        .map_err(|error| Error::invalid(format!("{:.600}", error.to_string())))
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> Query<T> {
    pub fn of(uri: &Uri) -> Result<T> {
        axum::extract::Query::try_from_uri(uri)
            .map(|query| query.0)
            .map_err(|error| Error::invalid(error.body_text()))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::of(&parts.uri).map(Self)
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|error| Error::invalid(error.body_text()))
    }
}

/// Reads a query flag such as `?purge=1`, for `#[serde(deserialize_with)]`.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "1" | "true" | "" => Ok(true),
        "0" | "false" => Ok(false),
        other => Err(serde::de::Error::custom(format!(
            "{other:.40?} is not 1 or 0"
        ))),
    }
}

/// The token in `Authorization: Bearer`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The WebSocket subprotocol that a browser offers beside its token, and that the server then chooses.
pub const STREAM_PROTOCOL: &str = "agora";

/// The token that a WebSocket offers as its second subprotocol. Unlike a query, proxies do not log that.
pub fn protocol_token(headers: &HeaderMap) -> Option<&str> {
    let (first, token) = headers
        .get(header::SEC_WEBSOCKET_PROTOCOL)?
        .to_str()
        .ok()?
        .split_once(',')?;
    (first.trim() == STREAM_PROTOCOL).then(|| token.trim())
}

/// A token in one of the places that a browser can put it. Only a route with `takes_query_token` may accept these.
pub fn stream_token(headers: &HeaderMap, uri: &Uri) -> Option<String> {
    protocol_token(headers)
        .map(String::from)
        .or_else(|| query_token(uri))
}

/// The token in `?token=`.
pub fn query_token(uri: &Uri) -> Option<String> {
    #[derive(Deserialize)]
    struct Token {
        token: Option<String>,
    }
    Query::<Token>::of(uri).ok()?.token
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn json_weighs_its_values_and_not_its_text() {
        assert_eq!(check_values(br#"{"a":"\",[{\\","b":[1,2]}"#), Ok(4));
        assert_eq!(
            check_values("[0,".repeat(200_000).as_bytes())
                .unwrap_err()
                .code,
            Code::TooLarge
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_hides_a_value_from_the_count(texts: Vec<String>) {
            prop_assert_eq!(check_values(&serde_json::to_vec(&texts).unwrap()), Ok(texts.len().max(1)));
        }
    }
}
