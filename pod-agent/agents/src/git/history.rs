//! Questions about commits, and a branch as a file that git can fetch from.

use std::io;

use agora_api::{Code, Error, Result};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio_util::io::ReaderStream;

use super::checkout::BASE;
use super::{Git, check_revision};

impl Git {
    pub async fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&format!("refs/heads/{branch}")).await
    }

    /// A commit counts as its own ancestor.
    pub async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let answer = self
            .ask(&["merge-base", "--is-ancestor", older, newer])
            .await?;
        Ok(answer.is_some())
    }

    pub async fn have_same_files(&self, one: &str, other: &str) -> Result<bool> {
        let answer = self.ask(&["diff-tree", "--quiet", one, other]).await?;
        Ok(answer.is_some())
    }

    /// Where `commit` left the repository's own branch, as that was last fetched.
    pub async fn fork_point(&self, commit: &str) -> Result<Option<String>> {
        for base in [BASE, "FETCH_HEAD", "refs/remotes/origin/HEAD"] {
            if let Some(found) = self.ask(&["merge-base", base, commit]).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The tree that merging two commits would give, or `None` if they conflict. It changes no file.
    pub async fn merged_tree(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.ask(&["merge-tree", "--write-tree", "--no-messages", one, other])
            .await
    }

    /// Makes a commit that is on no branch yet. This needs the variables of an author.
    pub async fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree];
        for parent in parents {
            args.extend(["-p", parent]);
        }
        self.run("make a commit", &args).await
    }

    /// A git bundle of `branch`. Unless it is `whole`, it leaves out the commits that the repository's own branch has.
    pub async fn bundle(
        &self,
        branch: &str,
        whole: bool,
    ) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        check_revision("branch", branch)?;
        let reference = format!("refs/heads/{branch}");
        // This takes only a ref's exact name, so `main~1` is no branch.
        let Some(tip) = self
            .ask(&["show-ref", "--verify", "--hash", &reference])
            .await?
        else {
            let message = format!("the checkout has no branch {branch:.80?}");
            return Err(Error::new(Code::NotFound, message));
        };
        let excluded = match self.fork_point(&tip).await? {
            _ if whole => None,
            // Git refuses to make a bundle without a commit.
            Some(base) if base == tip => Some(format!("^{tip}^@")),
            Some(base) => Some(format!("^{base}")),
            None => None,
        };
        let failed = |error| Error::io("could not run git to make a bundle", &error);
        let command = self.command(&["bundle", "create", "--quiet", "-", &reference]);
        let (command, output) = command.args(excluded).pipe_from(&[1]).map_err(failed)?;
        let process = self.runner.spawn(command).await.map_err(failed)?;
        let end = stream::once(async move {
            match process.wait().await {
                exit if exit.success() => Ok(Bytes::new()),
                exit => Err(io::Error::other(format!("git ended ({exit})"))),
            }
        });
        Ok(ReaderStream::new(output).chain(end).boxed())
    }
}
