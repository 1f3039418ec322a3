//! Pushes one commit to one branch, never by force.

use agora_api::agents::Repository;
use agora_api::{Code, Error};
use agora_runner::Output;

use super::Git;
use super::push_guard::Update;
use super::relay::{Errand, Relay, Remote};
use crate::context::Context;
use crate::text::head;

/// These overrule whatever the checkout's own settings would add to a push.
const PUSH: [&str; 10] = [
    "-c",
    "http.proxy=",
    "-c",
    "push.pushOption=",
    "push",
    "--porcelain",
    "--no-verify",
    "--no-follow-tags",
    "--no-signed",
    "--recurse-submodules=no",
];

#[derive(Debug, PartialEq)]
pub enum PushFailure {
    /// The server's branch has commits that this one lacks.
    Behind,
    /// The server will not take this push, though it might take another.
    Rejected(String),
    /// The credential may not push at all.
    Denied(String),
    Unavailable(String),
}

impl From<Error> for PushFailure {
    fn from(error: Error) -> Self {
        match error.code {
            Code::Forbidden | Code::Conflict => Self::Denied(error.message),
            Code::Refused => Self::Rejected(error.message),
            _ => Self::Unavailable(error.message),
        }
    }
}

impl Context {
    pub async fn check_may_push(&self, repository: &Repository) -> Result<(), PushFailure> {
        let remote = self.remote_to_push_to(repository).await?;
        Ok(remote.check_may_push(&self.outside).await?)
    }

    /// Succeeds too if the branch is at `commit` already.
    pub async fn push(
        &self,
        git: &Git,
        repository: &Repository,
        commit: &str,
        branch: &str,
    ) -> Result<(), PushFailure> {
        let remote = self.remote_to_push_to(repository).await?;
        let token = remote.token.clone();
        let reference = format!("refs/heads/{branch}");
        let refspec = format!("{commit}:{reference}");
        let commit = commit.into();
        let relay = Relay::open(
            &self.outside,
            remote,
            Errand::Push(Update { commit, reference }),
        )?;
        let args = [&PUSH[..], &["--", &relay.url, &refspec]].concat();
        let output = git.output("push", &args).await?;
        if let Some(failure) = relay.failure() {
            self.app_tokens.forget(&token);
            return Err(failure.into());
        }
        if !relay.was_asked() && output.exit.success() {
            let why = "the checkout's git settings sent the push to another address";
            return Err(PushFailure::Rejected(why.into()));
        }
        let stderr = output.stderr.replace(&relay.url, &repository.url);
        judge(&Output { stderr, ..output })
    }

    async fn remote_to_push_to(&self, repository: &Repository) -> Result<Remote, PushFailure> {
        let missing = || PushFailure::Denied("the repository has no credential".into());
        self.remote(repository).await?.ok_or_else(missing)
    }
}

fn judge(output: &Output) -> Result<(), PushFailure> {
    if output.exit.success() {
        return Ok(());
    }
    // The line of a ref that was not taken is `!`, the refspec and a summary, with tabs between them.
    let refused = output.stdout.lines().find(|line| line.starts_with("!\t"));
    let summary = refused.and_then(|line| line.rsplit('\t').next());
    let said = output
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("remote:"));
    let said: Vec<_> = said.flat_map(str::split_whitespace).collect();
    Err(match summary {
        Some(summary) if summary.starts_with("[rejected]") => PushFailure::Behind,
        Some(summary) if summary.starts_with("[remote rejected]") => {
            let reason = summary.trim_start_matches("[remote rejected]").trim();
            let why = format!("{} {reason}", head(&said.join(" "), 1000));
            PushFailure::Rejected(head(why.trim(), 1500).into())
        }
        _ if output.stdout.is_empty() && output.stderr.contains("bad object") => {
            PushFailure::Rejected("its commit is no longer in the checkout".into())
        }
        _ => PushFailure::Unavailable(format!(
            "{} ({})",
            head(output.stderr.trim(), 600),
            output.exit
        )),
    })
}
