//! Holds the first request for a page of an origin until the browser has that origin's local storage and IndexedDB.

use std::collections::BTreeSet;
use std::sync::Arc;

use agora_profile::origin_of;
use base64::prelude::*;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    ContinueRequestParams, EnableParams, FulfillRequestParams, HeaderEntry, RequestPattern,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::ResourceType;

use super::{Sharing, hidden_pages};
use crate::chromium::cdp::Session;
use crate::chromium::events::Paused;
use crate::fault::Outcome;

#[derive(Default)]
pub struct Gate {
    held: BTreeSet<String>,
}

impl Gate {
    /// From now on, requests for pages of `origins` are held, in every tab and frame.
    pub async fn hold(&mut self, browser: &Session, origins: &BTreeSet<String>) -> Outcome<()> {
        // An origin that needs no holding any more only passes at once. Turning interception off would let go of a
        // request that is being held.
        if origins.is_subset(&self.held) {
            return Ok(());
        }
        let pattern = |origin: &String| RequestPattern {
            url_pattern: Some(format!("{origin}/*")),
            resource_type: Some(ResourceType::Document),
            ..RequestPattern::default()
        };
        let enable = EnableParams {
            patterns: Some(origins.iter().map(pattern).collect()),
            ..EnableParams::default()
        };
        browser.send(enable).await?;
        self.held.clone_from(origins);
        Ok(())
    }
}

/// A page that loaded without its databases would make empty ones, which would then replace the profile's.
pub async fn pass(sharing: Arc<Sharing>, paused: Paused) {
    let Paused {
        request_id,
        request,
        ..
    } = paused;
    let origin = origin_of(&request.url).filter(|_| !request.url.ends_with(hidden_pages::PATH));
    let prepared = match origin {
        Some(origin) => sharing.prepare([origin].into()).await,
        None => Ok(()),
    };
    match prepared {
        Ok(()) => sharing.browser.post(ContinueRequestParams::new(request_id)),
        Err(error) => sharing
            .browser
            .post(refusal(request_id, &error.to_string())),
    }
}

fn refusal(request: String, cause: &str) -> FulfillRequestParams {
    let text =
        format!("Agora did not load this page, as it could not fetch the site's logins: {cause}");
    let headers = [
        ("content-type", "text/plain; charset=utf-8"),
        ("cache-control", "no-store"),
    ];
    FulfillRequestParams {
        response_headers: Some(
            headers
                .map(|(name, value)| HeaderEntry::new(name, value))
                .into(),
        ),
        body: Some(BASE64_STANDARD.encode(text).into()),
        ..FulfillRequestParams::new(request, 503)
    }
}
