//! The workspace's checkout of `spec.repository`. It appears whole or not at all, and is never reset.

use std::sync::Arc;
use std::time::Duration;

use agora_api::agents::Repository;
use agora_api::{Code, Error, Result};
use agora_runner::Root;

use super::relay::{Errand, Relay, Remote};
use super::{Git, check_revision};
use crate::context::Context;
use crate::github::{Forge, Trouble};

/// The newest commit that has been fetched of the repository's own branch.
pub(super) const BASE: &str = "refs/agora/base";
const UNFINISHED: &str = ".agora-cloning";

#[derive(Default)]
pub struct Checkout {
    cloning: tokio::sync::Mutex<()>,
}

impl Context {
    /// The checkout, cloned if it is missing, or `None` without a repository. A clone that takes
    /// longer than `patience` goes on in the background.
    pub async fn checked_out(self: &Arc<Self>, patience: Duration) -> Result<Option<Git>> {
        let Some(repository) = self.declared().repository.clone() else {
            return Ok(None);
        };
        let context = self.clone();
        let ensure = tokio::spawn(async move {
            let outcome = context
                .closing
                .run_until_cancelled(context.ensure(&repository))
                .await
                .transpose();
            context.publish(|presence| {
                presence.problem = outcome.as_ref().err().map(ToString::to_string)
            });
            context.check_open().and(outcome)
        });
        let slow = |_| {
            Error::new(
                Code::Unavailable,
                "the repository is still being cloned; try again shortly",
            )
        };
        tokio::time::timeout(patience, crate::finished(ensure))
            .await
            .map_err(slow)?
    }

    /// Where sessions work: the checkout, or else home.
    pub async fn working_folder(self: &Arc<Self>, patience: Duration) -> Result<Git> {
        Ok(self
            .checked_out(patience)
            .await?
            .unwrap_or_else(|| self.git_at_home()))
    }

    /// Fetches `branch`, or else the repository's own, and returns its newest commit.
    pub async fn fetch(&self, git: &Git, branch: Option<&str>) -> Result<String> {
        let repository = self.declared().repository.clone().unwrap_or_default();
        let (theirs, ours) = match branch.or(repository.branch.as_deref()) {
            Some(branch) => (
                format!("refs/heads/{branch}"),
                format!("refs/remotes/origin/{branch}"),
            ),
            None => ("HEAD".into(), BASE.into()),
        };
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        self.transfer(git, &repository, &fetch, &format!("+{theirs}:{ours}"))
            .await?;
        let step = "find the fetched commit";
        let commit = git.run(step, &["rev-parse", "--verify", &ours]).await?;
        if branch.is_none() && ours != BASE {
            git.run(step, &["update-ref", BASE, &commit]).await?;
        }
        Ok(commit)
    }

    /// `None` for a repository without a credential. It refuses an address that the network rules do.
    pub(super) async fn remote(&self, repository: &Repository) -> Result<Option<Remote>> {
        check(repository)?;
        self.outside.check(&repository.url).await?;
        let token = match (&repository.token, &repository.app) {
            (Some(token), _) => token.clone(),
            (None, Some(app)) => {
                let forge = Forge::for_checkout(repository, app, self.settings().host_connection)?;
                let token = async { self.github(&forge)?.token().await };
                token.await.map_err(|trouble| match trouble {
                    Trouble::Refused(why) => Error::new(Code::Forbidden, why),
                    other => Error::new(Code::Unavailable, other.to_string()),
                })?
            }
            (None, None) => return Ok(None),
        };
        let username = repository
            .username
            .as_deref()
            .map_or("x-access-token", str::trim);
        Ok(Some(Remote {
            url: repository.url.clone(),
            username: username.into(),
            token,
        }))
    }

    fn git_at_home(&self) -> Git {
        Git::new(&self.desktop, self.desktop.path(Root::Home))
    }

    async fn ensure(&self, repository: &Repository) -> Result<Git> {
        let _turn = self.checkout.cloning.lock().await;
        let (name, home) = (folder_name(&repository.url), self.git_at_home());
        let git = Git::new(&self.desktop, home.folder().join(&name));
        let failed = |error| {
            Error::io(
                format!("could not check out the repository at {name}"),
                &error,
            )
        };
        self.desktop.connected().await.map_err(failed)?;
        if self
            .desktop
            .describe(Root::Home, format!("{name}/.git"))
            .await
            .is_ok()
        {
            return Ok(git);
        }
        self.desktop
            .remove(Root::Home, UNFINISHED)
            .await
            .map_err(failed)?;
        let branch = repository
            .branch
            .as_ref()
            .map(|branch| format!("--branch={branch}"));
        let clone: Vec<_> = ["clone", "--quiet"]
            .into_iter()
            .chain(branch.as_deref())
            .collect();
        self.transfer(&home, repository, &clone, UNFINISHED).await?;
        let set_origin = [
            "-C",
            UNFINISHED,
            "remote",
            "set-url",
            "--",
            "origin",
            &repository.url,
        ];
        home.run("name the repository's origin", &set_origin)
            .await?;
        self.desktop
            .rename(Root::Home, UNFINISHED, &name)
            .await
            .map_err(failed)?;
        Ok(git)
    }

    /// Runs `git ARGS -- URL LAST`.
    async fn transfer(
        &self,
        git: &Git,
        repository: &Repository,
        args: &[&str],
        last: &str,
    ) -> Result<()> {
        check(repository)?;
        let step = format!("{} {}", args[0], repository.url);
        let because = |cause: Error| Error::new(cause.code, format!("could not {step}: {cause}"));
        let Some(remote) = self.remote(repository).await.map_err(because)? else {
            return git
                .run(&step, &[args, &["--", &repository.url, last]].concat())
                .await
                .map(drop);
        };
        let token = remote.token.clone();
        let relay = Relay::open(&self.outside, remote, Errand::Fetch)?;
        let outcome = git
            .run(
                &step,
                &[&["-c", "http.proxy="], args, &["--", &relay.url, last]].concat(),
            )
            .await;
        if outcome.is_err() {
            // An App's token may have been revoked, and the next attempt then needs another.
            self.app_tokens.forget(&token);
        }
        outcome.map(drop).map_err(|error| match relay.failure() {
            Some(failure) => Error {
                code: error.code,
                ..because(failure)
            },
            None => Error::new(
                error.code,
                error.message.replace(&relay.url, &repository.url),
            ),
        })
    }
}

fn check(repository: &Repository) -> Result<()> {
    if let Some(problem) = &repository.problem {
        return Err(Error::new(
            Code::Conflict,
            format!("the repository has no credential: {problem}"),
        ));
    }
    if reqwest::Url::parse(&repository.url)
        .is_ok_and(|url| !url.username().is_empty() || url.password().is_some())
    {
        return Err(Error::invalid(
            "the repository's address must not hold a credential; give it in a Secret",
        ));
    }
    repository
        .branch
        .as_deref()
        .map_or(Ok(()), |branch| check_revision("branch", branch))
}

/// As `git clone` would name it.
fn folder_name(url: &str) -> String {
    let last = url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/')
        .rsplit('/')
        .next();
    let name = last.unwrap_or_default().replace(
        |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c),
        "-",
    );
    match crate::text::head(name.trim_start_matches(['.', '-']), 100) {
        "" | super::worktrees::FOLDER => "repository".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::folder_name;

    #[test]
    fn a_checkout_is_one_visible_folder_of_home() {
        let urls = [
            "https://example.test/a/shop.git",
            "https://example.test/shop/",
            "http://h/..",
            "http://h/a/.config",
        ];
        assert_eq!(
            urls.map(folder_name),
            ["shop", "shop", "repository", "config"]
        );
    }
}
