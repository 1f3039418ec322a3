//! The vendors' programs run `git status`, `diff` and `log` without asking, and a repository's own
//! configuration can make those start any program. No clone brings such a setting, but `.git` is in the shared home.

use std::path::Path;
use std::time::Duration;

use agora_api::{Code, Error, Result};
use agora_runner::{Root, Runner};

use crate::git::Git;

const PATIENCE: Duration = Duration::from_secs(20);
/// A runner cuts off output at twice this.
const SETTINGS_BYTES: usize = 512 << 10;
/// The only hook that git runs for a command that just looks.
const HOOK: &str = "post-index-change";
/// What `git lfs install` writes.
const LFS: [&str; 5] = [
    "git-lfs clean -- %f",
    "git-lfs smudge -- %f",
    "git-lfs smudge --skip -- %f",
    "git-lfs filter-process",
    "git-lfs filter-process --skip",
];

/// `runner` is the module's, so that this sees what the agent's own git sees.
pub async fn check_repository(runner: &Runner, folder: &Path) -> Result<()> {
    let late = |_| {
        Error::new(
            Code::Timeout,
            format!("git did not list the settings of {}", folder.display()),
        )
    };
    let Some(culprit) = tokio::time::timeout(PATIENCE, find_program(runner, folder))
        .await
        .map_err(late)?
    else {
        return Ok(());
    };
    let why = format!(
        "the repository in {} has {culprit:.200}, which the agent would run unasked",
        folder.display()
    );
    Err(Error::new(
        Code::Refused,
        format!("{why}; remove it, or move it to the module's image or home"),
    ))
}

/// `None` also outside a repository and in an image without git, where nothing would run.
async fn find_program(runner: &Runner, folder: &Path) -> Option<String> {
    let git = Git::new(runner, folder);
    let common = git.ask(&["rev-parse", "--git-common-dir"]).await.ok()??;
    let listed = git
        .ask(&["config", "--list", "--show-scope", "--null"])
        .await
        .ok()??;
    if listed.len() > SETTINGS_BYTES {
        return Some("more git settings than can be checked".into());
    }
    let mut hooks = folder.join(common).join("hooks");
    for (key, value) in own_settings(&listed) {
        if names_a_program(key, value) {
            return Some(format!("the git setting {key}"));
        }
        if key == "core.hookspath" {
            hooks = folder.join(value);
        }
    }
    // A listing also shows a link that leads out of home. A folder out there is the module's own, or `/dev/null`.
    let hooked = runner
        .list(Root::Home, &hooks)
        .await
        .ok()?
        .iter()
        .any(|entry| entry.name == HOOK);
    hooked.then(|| format!("the git hook {}", hooks.join(HOOK).display()))
}

/// The keys and values that come from the repository, and not from the module's image or home.
fn own_settings(listed: &str) -> Vec<(&str, &str)> {
    let mut settings = Vec::new();
    let mut fields = listed.split('\0');
    while let (Some(scope), Some(setting)) = (fields.next(), fields.next()) {
        if matches!(scope, "local" | "worktree") {
            settings.push(setting.split_once('\n').unwrap_or((setting, "")));
        }
    }
    settings
}

fn names_a_program(key: &str, value: &str) -> bool {
    let section = key.split('.').next().unwrap_or_default();
    let name = key.rsplit('.').next().unwrap_or_default();
    match (section, name) {
        _ if value.is_empty() => false,
        ("filter", "clean" | "smudge" | "process") => !LFS.contains(&value),
        ("core", "fsmonitor") => !matches!(value, "true" | "false"),
        ("diff", "external" | "textconv" | "command")
        | ("gpg", "program")
        | ("hook", "command") => true,
        ("lfs", "clean" | "smudge" | "path") | ("remote", "uploadpack") => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_repositorys_own_programs_count() {
        let listed = "global\0diff.external\nmine\0local\0core.bare\0local\0filter.lfs.clean\ngit-lfs clean -- %f\0\
            local\0core.fsmonitor\ntrue\0local\0filter.a.b.clean\nsh x\0worktree\0core.fsmonitor\n./x\0";
        let found = own_settings(listed)
            .into_iter()
            .filter(|(key, value)| names_a_program(key, value));
        assert_eq!(
            Vec::from_iter(found),
            [("filter.a.b.clean", "sh x"), ("core.fsmonitor", "./x")]
        );
    }
}
