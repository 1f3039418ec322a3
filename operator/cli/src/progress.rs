//! Says what a slow call is waiting for.

use std::pin::pin;
use std::time::Duration;

use agora_api::{Workspace, WorkspaceId};
use anyhow::Result;
use reqwest::Method;
use tokio::time::{Instant, interval_at, sleep};

use crate::client::Client;
use crate::output::note;

const INTERVAL: Duration = Duration::from_secs(1);
/// A state that has not changed is said again this often.
const REMINDER: Duration = Duration::from_secs(15);

/// Awaits `work`. If that takes a while, the workspace's state goes to standard error as it changes.
pub async fn with_progress<T>(
    client: &Client,
    workspace: &WorkspaceId,
    work: impl Future<Output = T>,
) -> T {
    tokio::select! {
        outcome = work => outcome,
        never = report(client, workspace) => match never {},
    }
}

/// Awaits `work`. If that takes a while, `state` goes to standard error from time to time.
pub async fn with_reminder<T>(state: &str, work: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let mut reminders = interval_at(start + INTERVAL, REMINDER);
    let mut work = pin!(work);
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            _ = reminders.tick() => note(format_args!("[{} s] {state}", start.elapsed().as_secs())),
        }
    }
}

pub async fn read(client: &Client, workspace: &WorkspaceId) -> Result<Workspace> {
    client
        .json(client.workspace(Method::GET, workspace, &[]))
        .await
}

pub fn describe(
    Workspace {
        id,
        status,
        problem,
        ..
    }: &Workspace,
) -> String {
    problem.as_ref().map_or_else(
        || format!("{id} is {status}"),
        |problem| format!("{id} is {status}: {problem}"),
    )
}

async fn report(client: &Client, workspace: &WorkspaceId) -> std::convert::Infallible {
    let start = Instant::now();
    let (mut said, mut said_at) = (String::new(), start);
    loop {
        sleep(INTERVAL).await;
        let Ok(state) = read(client, workspace)
            .await
            .map(|workspace| describe(&workspace))
        else {
            continue;
        };
        if state != said || said_at.elapsed() >= REMINDER {
            note(format_args!("[{} s] {state}", start.elapsed().as_secs()));
            (said, said_at) = (state, Instant::now());
        }
    }
}
