//! What may cross between a caller and a pod. Everything that is not listed here is dropped.
//!
//! A pod runs untrusted programs, and its replies are served from the dashboard's origin. So it gets no credential
//! that works elsewhere, and it can set no cookie, redirect nobody and serve no page.

use agora_api::NOT_EXECUTED;
use agora_api::link::Permit;
use agora_api::routes::{Payload, Route};
use http::header::*;
use http::{StatusCode, Uri};

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const TO_POD: [HeaderName; 6] = [
    ACCEPT,
    CONTENT_TYPE,
    CONTENT_LENGTH,
    RANGE,
    LAST_EVENT_ID,
    Permit::HEADER,
];
const FROM_POD: [HeaderName; 6] = [
    CONTENT_LENGTH,
    CONTENT_RANGE,
    ACCEPT_RANGES,
    LAST_MODIFIED,
    RETRY_AFTER,
    NOT_EXECUTED,
];
/// The subprotocols are not among these, since one of them may be a token.
const HANDSHAKE: [HeaderName; 4] = [
    SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_VERSION,
    SEC_WEBSOCKET_ACCEPT,
    SEC_WEBSOCKET_EXTENSIONS,
];
/// No browser runs these.
const INERT_TYPES: [&str; 3] = ["application/json", "text/plain", "text/event-stream"];

fn only(names: &[HeaderName], headers: &HeaderMap) -> HeaderMap {
    names
        .iter()
        .filter_map(|name| Some((name.clone(), headers.get(name)?.clone())))
        .collect()
}

fn handshake(headers: &HeaderMap) -> HeaderMap {
    let mut kept = only(&HANDSHAKE, headers);
    kept.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    kept.insert(UPGRADE, HeaderValue::from_static("websocket"));
    kept
}

pub fn wants_websocket(request: &HeaderMap, route: &Route) -> bool {
    route.upgrades
        && request
            .get(UPGRADE)
            .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub fn for_pod(request: &HeaderMap, route: &Route) -> HeaderMap {
    if wants_websocket(request, route) {
        handshake(request)
    } else {
        only(&TO_POD, request)
    }
}

/// The path, and the query without `token`.
pub fn target(uri: &Uri) -> String {
    let path = uri.path().to_owned();
    let is_kept =
        |pair: &&str| url::form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| name != "token");
    let pairs: Vec<_> = uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(is_kept)
        .collect();
    if pairs.is_empty() {
        path
    } else {
        format!("{path}?{}", pairs.join("&"))
    }
}

/// Browsers take the last type of a list, so a list counts as no type.
pub fn media_type(headers: &HeaderMap) -> Option<&str> {
    let value = headers
        .get(CONTENT_TYPE)?
        .to_str()
        .ok()
        .filter(|value| !value.contains(','))?;
    value.split(';').next().map(str::trim)
}

pub fn for_caller(status: StatusCode, reply: &HeaderMap, route: &Route) -> HeaderMap {
    if status == StatusCode::SWITCHING_PROTOCOLS {
        return handshake(reply);
    }
    let mut kept = only(&FROM_POD, reply);
    let is_declared = |sent| {
        (route.is_live_view || route.reads_history)
            && matches!(route.reply, Payload::Other(declared) if declared == sent)
    };
    if media_type(reply).is_some_and(|sent| INERT_TYPES.contains(&sent) || is_declared(sent)) {
        kept.extend(only(&[CONTENT_TYPE], reply));
    } else {
        kept.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/octet-stream"),
        );
        kept.insert(CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
    }
    if status == StatusCode::UNAUTHORIZED {
        kept.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    kept
}

#[cfg(test)]
mod tests {
    use agora_api::routes::RouteId;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs
            .iter()
            .map(|(name, value)| {
                (
                    HeaderName::from_static(name),
                    HeaderValue::from_static(value),
                )
            })
            .collect()
    }

    #[test]
    fn no_credential_of_the_caller_reaches_a_pod() {
        let sent = headers(&[
            ("cookie", "a=b"),
            ("authorization", "Bearer x"),
            ("upgrade", "websocket"),
            ("sec-websocket-protocol", "agora, x"),
        ]);
        for route in Route::all() {
            let passed = for_pod(&sent, route);
            assert!(!passed.contains_key(COOKIE) && !passed.contains_key(AUTHORIZATION));
            assert!(!passed.contains_key(SEC_WEBSOCKET_PROTOCOL));
            assert_eq!(passed.contains_key(UPGRADE), route.upgrades);
        }
        assert_eq!(
            target(
                &"/v1/x?token=a&mode=b%20c&%74oken=d&&wake=0"
                    .parse()
                    .unwrap()
            ),
            "/v1/x?mode=b%20c&wake=0"
        );
    }

    #[test]
    fn a_pod_can_set_no_cookie_and_serve_no_page() {
        let route = RouteId::DownloadFile.route();
        for kind in [
            "text/html",
            "image/svg+xml",
            "text/javascript",
            "text/plain;,text/html",
            "multipart/x-mixed-replace",
        ] {
            let sent = headers(&[
                ("content-type", kind),
                ("set-cookie", "a=b"),
                ("location", "/"),
                ("refresh", "0"),
            ]);
            let download = headers(&[
                ("content-type", "application/octet-stream"),
                ("content-disposition", "attachment"),
            ]);
            assert_eq!(for_caller(StatusCode::OK, &sent, route), download, "{kind}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_spelling_of_a_query_takes_a_token_to_a_pod(query in "(token|%74oken|a|[&=+%;?]){0,12}") {
            let passed = target(&format!("/v1/x?{query}").parse().unwrap());
            prop_assert_eq!(agora_api::extract::query_token(&passed.parse().unwrap()), None);
        }
    }
}
