//! A workspace's events and an agent's log, once or as they come.

use std::time::Duration;

use agora_api::{Code, CursorId, Event, EventPage, EventsQuery, Gap};
use anyhow::Result;
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;

use crate::args::Events;
use crate::client::Client;
use crate::output::{self, Output, note};
use crate::progress::with_progress;

/// Shorter than the idle limit of common proxies.
pub const POLL_MS: u64 = 10_000;
pub const RETRY: Duration = Duration::from_secs(1);

pub async fn logs(client: &Client, cursor: &CursorId, follow: bool) -> Result<()> {
    let cursor = client.cursor_id(cursor);
    let request = client
        .request(Method::GET, ["cursors", cursor.as_str(), "logs"])
        .query(&[("follow", u8::from(follow))]);
    output::stream(client.send(request).await?).await
}

/// Each page starts where the last one ended, so a suspend or a lost connection skips nothing.
pub async fn events(client: &Client, output: Output, options: Events) -> Result<()> {
    let Events {
        workspace,
        follow,
        types,
        since,
        last,
    } = options;
    let wait_ms = follow.then_some(POLL_MS);
    let mut query = EventsQuery {
        workspace: Some(client.workspace_id(&workspace)),
        since,
        types,
        wait_ms,
        last,
    };
    let mut answered = false;
    loop {
        let page: EventPage = if follow {
            let request = || client.request(Method::GET, ["events"]).query(&query);
            next_page(client, request, answered).await?
        } else {
            with_progress(
                client,
                &workspace,
                client.json(client.request(Method::GET, ["events"]).query(&query)),
            )
            .await?
        };
        if let Some(Gap { from, to }) = page.gap {
            note(format_args!("events {from} to {to} are no longer kept"));
        }
        for event in &page.items {
            output.line(event, describe(event))?;
        }
        if !follow && page.items.is_empty() {
            return Ok(());
        }
        (query.since, query.last, answered) = (Some(page.next), None, true);
    }
}

/// Waits out a suspend and, once the gateway has `answered` and so is known to be one, an outage.
pub async fn next_page<T: DeserializeOwned>(
    client: &Client,
    request: impl Fn() -> RequestBuilder,
    mut answered: bool,
) -> Result<T> {
    let mut said = false;
    loop {
        let error = match client.json(request().query(&[("wake", 0)])).await {
            Ok(page) => return Ok(page),
            Err(error) => error,
        };
        match error
            .downcast_ref::<agora_api::Error>()
            .map(|refusal| refusal.code)
        {
            Some(Code::Suspended | Code::NotExecuted | Code::Unavailable | Code::Timeout) => {
                answered = true
            }
            None if answered => {}
            _ => return Err(error),
        }
        if !std::mem::replace(&mut said, true) {
            note(format_args!("waiting: {error:#}"));
        }
        tokio::time::sleep(RETRY).await;
    }
}

fn describe(
    Event {
        id,
        time,
        r#type,
        details,
    }: &Event,
) -> String {
    let details = details.iter().filter(|(_, value)| !value.is_null());
    details.fold(format!("{id} {time:.0} {type}"), |line, (name, value)| {
        format!("{line} {name}={value}")
    })
}
