//! Listing pools, and claiming a member of one.

use agora_api::{CreatedCursor, List, Pool};
use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use crate::args::Claim;
use crate::client::Client;
use crate::lifecycle::until_executed;
use crate::output::{Output, Row, note};
use crate::progress::with_reminder;

pub async fn list(client: &Client, output: Output) -> Result<()> {
    let request = client
        .request(Method::GET, ["pools"])
        .query(&[("namespace", client.listed_namespace())]);
    let pools: List<Pool> = client.json(request).await?;
    output.list(&pools)?;
    // A cell would cut the cause short, so each is printed whole below the table.
    if !output.json {
        for pool in &pools.items {
            if let Some(problem) = &pool.problem {
                output.line(pool, format_args!("{}: {problem}", pool.id))?;
            }
        }
    }
    Ok(())
}

/// Standard output gets only the token, so that a script can put it in a variable.
pub async fn claim(client: &Client, output: Output, claim: Claim) -> Result<()> {
    // A pool's id has the form of a workspace's, and a bare name is in the same namespace.
    let pool = client.workspace_id(&claim.pool.as_str().into());
    let mut body = json!({
        "pool": pool,
        "name": claim.name,
        "goal": claim.goal,
        "permissions": claim.permissions,
    });
    // An older gateway refuses the field, even if it is empty.
    if !claim.credentials.is_empty() {
        let names = claim.credentials.iter().map(|name| name.trim());
        body["credentials"] = names.filter(|name| !name.is_empty()).collect();
    }
    let request = || client.request(Method::POST, ["cursors"]).json(&body);
    let waiting = format!("waiting for a member of {pool}");
    let made: CreatedCursor = with_reminder(&waiting, until_executed(client, request)).await?;
    if !output.json {
        let cursor = &made.cursor;
        note(format_args!(
            "{} has claimed {}",
            cursor.id, cursor.workspace
        ));
    }
    output.line(&made, &made.token)
}

impl Row for Pool {
    const HEADINGS: &[&str] = &[
        "POOL", "WAITING", "STARTING", "CLAIMED", "MAX", "MISSED", "PROFILE", "NOTE",
    ];

    fn cells(&self) -> Vec<String> {
        let note = if self.problem.is_some() {
            "cannot start"
        } else if self.claimed >= self.max {
            "full"
        } else {
            ""
        };
        vec![
            self.id.to_string(),
            format!("{}/{}", self.waiting, self.replicas),
            self.starting.to_string(),
            self.claimed.to_string(),
            self.max.to_string(),
            self.missed.to_string(),
            self.profile.clone().unwrap_or_default(),
            note.into(),
        ]
    }
}
