//! Runs the user's git in the current folder. Nothing here touches the working tree or the index.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, anyhow, ensure};

pub fn require_repository() -> Result<()> {
    run(&mut git(&["rev-parse", "--git-dir"]))
        .map(drop)
        .context("`agora fetch` needs git, and a clone of the repository to run in")
}

/// A valid name also has none of the characters that mean something in a refspec.
pub fn check_branch_name(branch: &str) -> Result<()> {
    let is_valid = succeeds(&mut git(&["check-ref-format", &reference(branch)]))?;
    ensure!(
        is_valid && !branch.starts_with('-') && branch != "HEAD",
        "{branch:?} is not a valid name for a branch"
    );
    Ok(())
}

/// Whether the clone has the commits that the bundle builds on.
pub fn has_prerequisites(bundle: &Path) -> Result<bool> {
    succeeds(git(&["bundle", "verify"]).arg(bundle))
}

pub fn tip_in_bundle(bundle: &Path, branch: &str) -> Result<String> {
    let heads = run(git(&["bundle", "list-heads"]).arg(bundle))
        .context("the download is not a git bundle")?;
    let ending = format!(" {}", reference(branch));
    let tip = heads.lines().find_map(|line| line.strip_suffix(&ending));
    let tip = tip.with_context(|| format!("the download does not hold the branch {branch}"))?;
    Ok(tip.to_owned())
}

/// Adds the bundle's objects to the clone, provided that all of them pass fsck. It changes no branch.
///
/// `git fetch` could do this, but older versions of git ignore `fetch.fsckObjects` for a bundle.
pub fn store_checked_objects(bundle: &Path) -> Result<()> {
    let pack = open_at_pack(bundle).context("could not read the download")?;
    // In a subfolder, `index-pack` finds the clone's objects only if it is given their absolute path.
    let git_dir = run(&mut git(&["rev-parse", "--absolute-git-dir"]))?;
    let mut command = git(&["index-pack", "--stdin", "--fix-thin", "--strict"]);
    run(command.env("GIT_DIR", git_dir).stdin(pack))
        .map(drop)
        .context("the download is incomplete or fails git's checks, so nothing was fetched")
}

/// A bundle is lines of text, an empty line, and then a pack.
fn open_at_pack(bundle: &Path) -> io::Result<File> {
    let mut file = File::open(bundle)?;
    let mut header_bytes = 0;
    for line in BufReader::new(&file).split(b'\n') {
        let line = line?;
        header_bytes += line.len() as u64 + 1;
        if line.is_empty() {
            break;
        }
    }
    file.seek(SeekFrom::Start(header_bytes))?;
    Ok(file)
}

pub fn tip(branch: &str) -> Result<Option<String>> {
    let mut command = git(&["show-ref", "--verify", "--hash", &reference(branch)]);
    let output = finish(&mut command)?;
    Ok(output.status.success().then(|| text(&output.stdout)))
}

pub fn is_ancestor(older: &str, newer: &str) -> Result<bool> {
    succeeds(&mut git(&["merge-base", "--is-ancestor", older, newer]))
}

/// Whether any of the clone's working trees is on the branch.
pub fn is_checked_out(branch: &str) -> Result<bool> {
    let trees = run(&mut git(&["worktree", "list", "--porcelain"]))?;
    let wanted = format!("branch {}", reference(branch));
    Ok(trees.lines().any(|line| line == wanted))
}

/// The refspec has no `+`, so git moves the local branch only forward.
pub fn fetch(bundle: &Path, branch: &str, local_branch: &str) -> Result<()> {
    let mut command = git(&[
        "-c",
        "fetch.fsckObjects=true",
        "fetch",
        "--no-tags",
        "--no-prune",
        "--no-recurse-submodules",
        "--no-write-fetch-head",
    ]);
    let refspec = format!("{}:{}", reference(branch), reference(local_branch));
    run(command.arg(bundle).arg(refspec))
        .map(drop)
        .with_context(|| format!("git could not fetch into the branch {local_branch}"))
}

fn reference(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

fn git(args: &[&str]) -> Command {
    let mut command = Command::new("git");
    // Git runs the clone's hooks, which have no use for the token.
    command.args(args).env_remove("AGORA_TOKEN");
    command
}

/// Gives the output of a command that must succeed.
fn run(command: &mut Command) -> Result<String> {
    let output = finish(command)?;
    ensure!(output.status.success(), "{}", text(&output.stderr));
    Ok(text(&output.stdout))
}

fn succeeds(command: &mut Command) -> Result<bool> {
    Ok(finish(command)?.status.success())
}

fn finish(command: &mut Command) -> Result<Output> {
    command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("git is not installed, or is not on PATH"),
        _ => anyhow!("could not run git: {error}"),
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}
