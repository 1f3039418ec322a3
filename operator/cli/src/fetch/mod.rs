//! Brings a branch of a workspace's checkout into the user's own clone.

mod git;

use std::convert::Infallible;
use std::io::Write;
use std::str::FromStr;

use agora_api::WorkspaceId;
use agora_api::agents::{LoopReport, leftovers_branch};
use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::args::Fetch;
use crate::client::Client;
use crate::output::{Output, note};
use crate::progress::{with_progress, with_reminder};

#[derive(Debug, Clone, PartialEq)]
pub enum Wanted {
    Issue(u64),
    Branch(String),
}

impl FromStr for Wanted {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.strip_prefix('#').unwrap_or(text).parse() {
            Ok(number) => Self::Issue(number),
            Err(_) => Self::Branch(text.into()),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// Without the commits that the repository's own branch has.
    Thin,
    Whole,
}

/// What became of the local branch.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Created,
    Updated,
    UpToDate,
    /// It has all of the workspace's commits, and more of its own.
    Ahead,
}

#[derive(Serialize)]
struct Fetched {
    branch: String,
    local_branch: String,
    /// Where the branch is in the workspace.
    commit: String,
    outcome: Outcome,
    /// Whether the clone lacked earlier commits, so that the whole history was downloaded.
    whole: bool,
    /// The branch that holds what the latest run did not commit.
    leftovers: Option<String>,
}

pub async fn fetch(client: &Client, output: Output, options: Fetch) -> Result<()> {
    let workspace = &options.workspace;
    git::require_repository()?;
    let request = client.workspace(Method::GET, workspace, &["agent", "loop"]);
    let report: LoopReport = with_progress(client, workspace, client.json(request)).await?;
    let branch = match options.wanted {
        Wanted::Issue(number) => latest_branch(&report, number),
        Wanted::Branch(branch) => branch,
    };
    let local_branch = options.local_branch.unwrap_or_else(|| branch.clone());
    git::check_branch_name(&branch)?;
    git::check_branch_name(&local_branch)?;

    let mut extent = Extent::Thin;
    let mut bundle = download(client, workspace, &branch, extent).await?;
    if !git::has_prerequisites(bundle.path())? {
        extent = Extent::Whole;
        bundle = download(client, workspace, &branch, extent).await?;
    }
    let commit = git::tip_in_bundle(bundle.path(), &branch)?;
    git::store_checked_objects(bundle.path())?;
    let outcome = plan(&local_branch, &commit)?;
    match outcome {
        Outcome::Created | Outcome::Updated => git::fetch(bundle.path(), &branch, &local_branch)?,
        Outcome::UpToDate | Outcome::Ahead => {}
    }

    let fetched = Fetched {
        leftovers: leftovers_of(&report, &branch),
        whole: extent == Extent::Whole,
        branch,
        local_branch,
        commit,
        outcome,
    };
    output.line(&fetched, describe(&fetched))?;
    if let Some(leftovers) = &fetched.leftovers
        && !output.json
    {
        let workspace = client.workspace_id(workspace);
        note(format_args!(
            "The run also left uncommitted work. `agora fetch {workspace} {leftovers}` gets it."
        ));
    }
    Ok(())
}

/// The reply names a branch of the user's clone, so only the names that this issue can have are taken from it.
fn latest_branch(report: &LoopReport, number: u64) -> String {
    let first = format!("agora/issue-{number}");
    let is_later = |branch: &str| {
        let count = branch.strip_prefix(&format!("{first}-"));
        count.is_some_and(|count| count.parse::<u32>().is_ok())
    };
    let ended = report.runs.iter().map(|run| &run.task);
    let mut tasks = report.status.task.iter().chain(ended);
    match tasks.find(|task| task.number == number) {
        Some(task) if is_later(&task.branch) => task.branch.clone(),
        Some(_) | None => first,
    }
}

fn leftovers_of(report: &LoopReport, branch: &str) -> Option<String> {
    let latest = report.runs.iter().find(|run| run.task.branch == branch)?;
    latest.work.as_ref()?.uncommitted.as_ref()?;
    Some(leftovers_branch(branch))
}

async fn download(
    client: &Client,
    workspace: &WorkspaceId,
    branch: &str,
    extent: Extent,
) -> Result<NamedTempFile> {
    let request = client
        .workspace(Method::GET, workspace, &["repository", "bundle"])
        .query(&[("branch", branch)])
        .query(&[("whole", extent == Extent::Whole)]);
    let mut response = with_progress(client, workspace, client.send(request)).await?;
    let save = async {
        let mut file = NamedTempFile::new().context("could not make a temporary file")?;
        while let Some(chunk) = response
            .chunk()
            .await
            .context("the download was cut short, so nothing was fetched")?
        {
            file.write_all(&chunk)
                .with_context(|| format!("could not write {}", file.path().display()))?;
        }
        Ok(file)
    };
    with_reminder(&format!("downloading {branch}"), save).await
}

/// Decides what fetching `commit` would do. Git refuses the same two cases, but with no word on what to do instead.
fn plan(local_branch: &str, commit: &str) -> Result<Outcome> {
    let outcome = match git::tip(local_branch)? {
        None => Outcome::Created,
        Some(tip) if tip == commit => return Ok(Outcome::UpToDate),
        Some(tip) if git::is_ancestor(commit, &tip)? => return Ok(Outcome::Ahead),
        Some(tip) if git::is_ancestor(&tip, commit)? => Outcome::Updated,
        Some(_) => bail!(
            "your branch {local_branch} has diverged from the workspace's, and was left as it is; \
             fetch into another with --as NAME"
        ),
    };
    if git::is_checked_out(local_branch)? {
        bail!(
            "your branch {local_branch} is checked out, and was left as it is; \
             switch to another first, or fetch into another with --as NAME"
        );
    }
    Ok(outcome)
}

fn describe(fetched: &Fetched) -> String {
    let (name, commit) = (&fetched.local_branch, &fetched.commit);
    match fetched.outcome {
        Outcome::Created => format!("Created the branch {name} at {commit:.12}"),
        Outcome::Updated => format!("Moved the branch {name} forward to {commit:.12}"),
        Outcome::UpToDate => format!("The branch {name} is already at {commit:.12}"),
        Outcome::Ahead => format!("The branch {name} already has {commit:.12}, and later commits"),
    }
}
