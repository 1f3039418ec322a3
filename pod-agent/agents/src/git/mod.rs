//! Git, run in the `desktop` container. It never runs a repository's hooks, and never holds a credential.

mod author;
mod checkout;
mod gaps;
mod history;
mod locks;
mod push;
mod push_guard;
mod relay;
mod worktrees;

use std::path::{Path, PathBuf};
use std::time::Duration;

use agora_api::{Code, Error, Result};
use agora_runner::{Command, Exit, Output, Runner};

use self::author::Variables;
pub use self::checkout::Checkout;
pub use self::push::PushFailure;
pub use self::worktrees::Worktrees;
use crate::text::tail;

/// Long enough to clone a large repository.
const LIMIT: Duration = Duration::from_secs(15 * 60);
const LOCK_ADVICE: &str = " Try again when no other git is running in the workspace.";
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.askPass=",
    "credential.helper=",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// Git in one folder.
#[derive(Clone)]
pub struct Git {
    runner: Runner,
    folder: PathBuf,
    variables: Variables,
}

impl Git {
    pub fn new(runner: &Runner, folder: impl Into<PathBuf>) -> Self {
        Self {
            runner: runner.clone(),
            folder: folder.into(),
            variables: Variables::new(),
        }
    }

    /// The same, with these environment variables too.
    pub fn with(&self, variables: Variables) -> Self {
        let mut git = self.clone();
        git.variables.extend(variables);
        git
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What it printed. A failure says "could not `step`", with git's reason. Its code is `Refused` only if git
    /// ended by itself, and so has tidied up.
    pub async fn run(&self, step: &str, args: &[&str]) -> Result<String> {
        Ok(self.run_exactly(step, args).await?.trim_end().into())
    }

    /// Like `run`, but it keeps the white space at the end.
    pub async fn run_exactly(&self, step: &str, args: &[&str]) -> Result<String> {
        let output = self.output(step, args).await?;
        if !output.exit.success() {
            let reasons = output
                .stderr
                .lines()
                .filter(|line| line.starts_with("fatal:") || line.starts_with("error:"));
            let reason = reasons.collect::<Vec<_>>().join(" ");
            let reason = if reason.is_empty() {
                format!("{} ({})", output.stderr.trim(), output.exit)
            } else {
                reason
            };
            let code = if matches!(output.exit, Exit::Code(_)) {
                Code::Refused
            } else {
                Code::Unavailable
            };
            let advice = if reason.contains(".lock': File exists") {
                LOCK_ADVICE
            } else {
                ""
            };
            return Err(Error::new(
                code,
                format!("could not {step}: {}{advice}", tail(&reason, 600)),
            ));
        }
        Ok(output.stdout)
    }

    /// What it printed, or `None` if it answered no.
    pub async fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output("read the repository", args).await?;
        if !matches!(output.exit, Exit::Code(_)) {
            let message = format!(
                "could not read the repository: git was ended ({})",
                output.exit
            );
            return Err(Error::new(Code::Unavailable, message));
        }
        Ok(output
            .exit
            .success()
            .then(|| output.stdout.trim_end().into()))
    }

    /// `None` on a detached `HEAD`, and outside a repository.
    pub async fn branch(&self) -> Option<String> {
        self.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])
            .await
            .ok()
            .flatten()
    }

    pub async fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
        .await
    }

    /// What exists only in this working folder, in words: changed files, or commits on no branch.
    pub async fn unsaved_work(&self, ignored_too: bool) -> Result<Option<String>> {
        let ignored = if ignored_too {
            "--ignored=matching"
        } else {
            "--ignored=no"
        };
        let status = [
            "status",
            "--porcelain=v1",
            "--branch",
            "--untracked-files=normal",
            "--ignore-submodules=none",
            ignored,
        ];
        let status = self.run("look for unsaved work", &status).await?;
        if let Some(change) = status.lines().nth(1) {
            return Ok(Some(format!(
                "uncommitted changes, such as {:.200}",
                change.get(3..).unwrap_or(change)
            )));
        }
        let adrift = status.starts_with("## HEAD (no branch)")
            && self
                .run(
                    "look for unsaved work",
                    &["for-each-ref", "--count=1", "--contains=HEAD"],
                )
                .await?
                .is_empty();
        Ok(adrift.then(|| "commits that are on no branch".into()))
    }

    fn command(&self, args: &[&str]) -> Command {
        Command::new("git")
            .args(["-C", &*self.folder.to_string_lossy()])
            .args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]))
            .args(args.iter().copied())
            .envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_OPTIONAL_LOCKS", "0"),
                ("LC_ALL", "C"),
            ])
            .envs(self.variables.clone())
    }

    async fn output(&self, step: &str, args: &[&str]) -> Result<Output> {
        self.runner
            .output(self.command(args), LIMIT)
            .await
            .map_err(|error| Error::io(format!("could not run git to {step}"), &error))
    }
}

/// Refuses what git would take for a flag. Git judges the rest.
fn check_revision(what: &str, name: &str) -> Result<()> {
    if name.is_empty()
        || name.len() > 255
        || name.starts_with('-')
        || name.contains(|c: char| c.is_control() || c == ' ')
    {
        let rule = "it must be 1 to 255 characters without spaces, and not start with a hyphen";
        return Err(Error::invalid(format!(
            "{name:.80?} cannot be a {what}: {rule}"
        )));
    }
    Ok(())
}
