//! A workspace's action log, once or as it grows.

use agora_api::{ActionPage, ActionsQuery, LoggedAction};
use anyhow::Result;
use reqwest::Method;

use crate::args::Actions;
use crate::client::Client;
use crate::follow::{POLL_MS, RETRY, next_page};
use crate::output::{Output, note};

/// Each page starts where the last one ended, so a suspend or a lost connection skips nothing.
pub async fn print(client: &Client, output: Output, options: Actions) -> Result<()> {
    let mut query = ActionsQuery {
        cursor: options.cursor,
        since: options.since,
        last: options.last,
        ..ActionsQuery::default()
    };
    let request = |query: &ActionsQuery| {
        let request = client.workspace(Method::GET, &options.workspace, &["actions"]);
        request.query(query)
    };
    loop {
        let page: ActionPage = client.json(request(&query)).await?;
        print_page(output, &page)?;
        let is_at_end = query.last.take().is_some() || !page.more;
        query.since = Some(page.next);
        if is_at_end {
            break;
        }
    }
    if !options.follow {
        return Ok(());
    }
    query.wait_ms = Some(POLL_MS);
    loop {
        let page: ActionPage = next_page(client, || request(&query), true).await?;
        print_page(output, &page)?;
        query.since = Some(page.next);
        // A workspace that has never run answers at once.
        if page.items.is_empty() {
            tokio::time::sleep(RETRY).await;
        }
    }
}

fn print_page(output: Output, page: &ActionPage) -> Result<()> {
    let mut gaps = page.gaps.iter().peekable();
    for action in &page.items {
        while let Some(gap) = gaps.next_if(|gap| gap.id < action.id) {
            note(format_args!("gap: {}", gap.message));
        }
        output.line(action, describe(action))?;
    }
    gaps.for_each(|gap| note(format_args!("gap: {}", gap.message)));
    Ok(())
}

/// Text from pages and agents is quoted, so that none of it can pass for another line or another field.
fn describe(action: &LoggedAction) -> String {
    let LoggedAction {
        id, time, outcome, ..
    } = action;
    let author = match (&action.cursor, &action.person) {
        (Some(cursor), _) => cursor.name().to_owned(),
        (None, person) => format!("person={:?}", person.as_deref().unwrap_or_default()),
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    let tool = match &action.tool {
        tool if tool.chars().all(is_plain) => tool.clone(),
        tool => format!("{tool:?}"),
    };
    let duration = action.duration_ms;
    let mut line = format!("{id} {time:.3} {author} {tool} {outcome} {duration}ms");
    if let Some(step) = action.step {
        line += &format!(" step={step}");
    }
    if action
        .arguments
        .as_object()
        .is_some_and(|it| !it.is_empty())
    {
        line += &format!(" {}", action.arguments);
    }
    let reply = action.summary.lines().next();
    let facts = [
        ("target", action.target.as_deref()),
        ("url", action.url.as_deref()),
        ("reply", reply),
    ];
    for (name, text) in facts {
        if let Some(text) = text {
            line += &format!(" {name}={}", serde_json::Value::from(text));
        }
    }
    line
}
