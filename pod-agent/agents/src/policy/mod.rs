//! The policy: ordered rules that answer an agent's permission requests.
//!
//! A request is split into subjects: each path, each command of a line, a host. Each takes the first
//! rule that matches it, and the request is allowed only if all are. Doubt counts against it: a
//! subject that cannot be read matches every denial of its kind, and no allowance that has scopes.
//!
//! A command that only reads is split further, by the paths that it reads. Rules of the kind `read` match those too.

mod reading;
mod request;
mod shell;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::Meta;
use agora_api::agents::{Decision, PolicyRule, RequestKind};
use agora_api::limits::{POLICY_RULES, RULE_ID_BYTES, RULE_SCOPES, SCOPE_BYTES};
use agora_api::{Error, Result};
use agora_runner::Runner;

pub use self::request::ToolCall;

/// A file in one of these can make an agent's program start another without asking.
const SETTINGS_FOLDERS: [&str; 2] = [".git", ".cursor"];

#[derive(Debug, Clone)]
pub enum Subject {
    /// Absolute, and free of links.
    Path(PathBuf),
    Command(shell::Words),
    /// A command that only reads, with one of the things that it reads.
    Reading(shell::Words, Read),
    Host(String),
    Unreadable,
}

/// Paths are absolute, and free of links.
#[derive(Debug, Clone)]
pub enum Read {
    /// The command only prints, or filters its input.
    Nothing,
    Names(PathBuf),
    Contents(PathBuf),
    Unreadable,
}

/// The decision with the id of the rule that made it, or `None` if no rule matches.
pub async fn judge(
    rules: &[PolicyRule],
    call: &ToolCall,
    meta: Option<&Meta>,
    runner: &Runner,
    folder: &Path,
) -> Option<(Decision, String)> {
    // The role decides these, when they are called.
    if call.is_agora_tool(meta) {
        return Some((Decision::Allow, "@agora-tool".into()));
    }
    // A manifest's rules have passed no check, and a denial that cannot be read would deny nothing.
    check(rules).ok()?;
    let (kind, folder) = (call.kind(), request::resolve(runner, folder).await?);
    let subjects = call.subjects(kind, runner, &folder).await;
    let reads = subjects.iter().any(|it| matches!(it, Subject::Reading(..)));
    let mut rules: Vec<_> = rules
        .iter()
        .filter(|rule| rule.kind == kind || reads && rule.kind == RequestKind::Read)
        .cloned()
        .collect();
    follow_denials(&mut rules, runner, &folder).await;
    decide(&rules, kind, &subjects, &folder)
}

/// Whether `call` is a line of commands that only read, and only within `folder`.
pub async fn only_reads_within(call: &ToolCall, runner: &Runner, folder: &Path) -> bool {
    let Some(folder) = request::resolve(runner, folder).await else {
        return false;
    };
    let subjects = call.subjects(call.kind(), runner, &folder).await;
    subjects.iter().all(|subject| match subject {
        Subject::Reading(_, Read::Nothing) => true,
        Subject::Reading(_, Read::Names(path) | Read::Contents(path)) => path.starts_with(&folder),
        _ => false,
    })
}

/// A denied link also denies where it leads. An allowed one does not, or making a link would widen the allowance.
async fn follow_denials(rules: &mut [PolicyRule], runner: &Runner, folder: &Path) {
    for rule in rules
        .iter_mut()
        .filter(|rule| rule.decision == Decision::Deny)
        .filter(|rule| matches!(rule.kind, RequestKind::Read | RequestKind::Write))
    {
        for scope in rule.scopes.clone() {
            let target = request::resolve(runner, &path_scope(folder, &scope)).await;
            rule.scopes
                .extend(target.map(|path| path.to_string_lossy().into_owned()));
        }
    }
}

fn path_scope(folder: &Path, scope: &str) -> PathBuf {
    folder.join(scope.trim_end_matches("/**"))
}

fn decide(
    rules: &[PolicyRule],
    kind: RequestKind,
    subjects: &[Subject],
    folder: &Path,
) -> Option<(Decision, String)> {
    let first_match = |subject: &Subject| {
        rules.iter().find(|rule| match subject {
            Subject::Reading(_, read) if rule.kind == RequestKind::Read => {
                matches_read(rule, read, folder)
            }
            _ => rule.kind == kind && matches(rule, subject, folder),
        })
    };
    let matched: Vec<_> = subjects.iter().map(first_match).collect();
    if let Some(denial) = matched
        .iter()
        .flatten()
        .find(|rule| rule.decision == Decision::Deny)
    {
        return Some((Decision::Deny, denial.id.clone()));
    }
    let ids: BTreeSet<_> = matched
        .into_iter()
        .map(|rule| Some(rule?.id.as_str()))
        .collect::<Option<_>>()?;
    Some((Decision::Allow, Vec::from_iter(ids).join(",")))
}

fn matches(rule: &PolicyRule, subject: &Subject, folder: &Path) -> bool {
    let denies = rule.decision == Decision::Deny;
    if let Subject::Path(path) = subject
        && !denies
        && rule.kind == RequestKind::Write
        && is_in_settings(path)
    {
        let mut scopes = rule.scopes.iter().map(|scope| path_scope(folder, scope));
        return scopes.any(|scope| is_in_settings(&scope) && path.starts_with(scope));
    }
    let in_scope = |scope: &String| match subject {
        Subject::Path(path) => {
            let scope = path_scope(folder, scope);
            // Searching or deleting a folder reaches all that is in it.
            path.starts_with(&scope) || denies && scope.starts_with(path)
        }
        Subject::Command(words) | Subject::Reading(words, _) => {
            command_scope(scope).is_some_and(|scope| match denies {
                true => mentions(words, &scope.words),
                false => {
                    words.starts_with(&scope.words)
                        && (scope.open || words.len() == scope.words.len())
                }
            })
        }
        Subject::Host(host) => match scope.to_ascii_lowercase().strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => host.eq_ignore_ascii_case(scope),
        },
        Subject::Unreadable => denies,
    };
    rule.scopes.is_empty() || rule.scopes.iter().any(in_scope)
}

fn matches_read(rule: &PolicyRule, read: &Read, folder: &Path) -> bool {
    let mut scopes = rule.scopes.iter().map(|scope| path_scope(folder, scope));
    match read {
        _ if rule.scopes.is_empty() => true,
        Read::Nothing => rule.decision == Decision::Allow,
        // Listing a folder shows nothing of what a denied file in it holds.
        Read::Names(path) => scopes.any(|scope| path.starts_with(scope)),
        Read::Contents(path) => matches(rule, &Subject::Path(path.clone()), folder),
        Read::Unreadable => matches(rule, &Subject::Unreadable, folder),
    }
}

fn is_in_settings(path: &Path) -> bool {
    path.iter()
        .any(|part| SETTINGS_FOLDERS.iter().any(|folder| part == *folder))
}

struct CommandScope {
    words: shell::Words,
    /// It ended in `*`, which stands for any further arguments.
    open: bool,
}

fn command_scope(scope: &str) -> Option<CommandScope> {
    let [shell::Command { mut words, .. }] = shell::parse(scope)?.try_into().ok()?;
    let open = words.pop_if(|last| last == "*").is_some();
    (!words.is_empty()).then_some(CommandScope { words, open })
}

/// Whether all of `wanted` occur in order, so that `rm` is found in `sudo /bin/rm -r` and in `eval 'a;rm x'`.
fn mentions(words: &[String], wanted: &[String]) -> bool {
    let mut words = shell::fragments(words);
    shell::fragments(wanted)
        .all(|wanted| words.any(|word| word == wanted || word.rsplit('/').next() == Some(wanted)))
}

pub fn check(rules: &[PolicyRule]) -> Result<()> {
    if rules.len() > POLICY_RULES || rules.iter().any(|rule| rule.scopes.len() > RULE_SCOPES) {
        return Err(Error::invalid(format!(
            "a policy has {POLICY_RULES} rules at most, and a rule {RULE_SCOPES} scopes"
        )));
    }
    let mut ids = BTreeSet::new();
    for PolicyRule {
        id, kind, scopes, ..
    } in rules
    {
        if !(1..=RULE_ID_BYTES).contains(&id.len()) || id.contains(['@', ',']) || !ids.insert(id) {
            return Err(Error::invalid(format!(
                "the rule id {id:.80?} must be unique, and 1 to {RULE_ID_BYTES} bytes without @ or a comma"
            )));
        }
        for scope in scopes {
            check_scope(*kind, scope).map_err(|must| {
                Error::invalid(format!("rule {id}: the scope {scope:.80?} must be {must}"))
            })?;
        }
    }
    Ok(())
}

fn check_scope(kind: RequestKind, scope: &str) -> Result<(), &'static str> {
    let (valid, must) = match kind {
        _ if !(1..=SCOPE_BYTES).contains(&scope.len()) => (false, "1 to 1024 bytes"),
        RequestKind::Read | RequestKind::Write => (
            !scope.trim_end_matches("/**").contains('*')
                && !scope.starts_with('~')
                && !scope.split('/').any(|part| part == ".."),
            "a file or folder, without .., ~ or wildcards",
        ),
        RequestKind::Execute => (
            command_scope(scope).is_some(),
            "one command, which may end in *",
        ),
        RequestKind::Network => (
            scope
                .strip_prefix("*.")
                .unwrap_or(scope)
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)),
            "a host name, which may start with *.",
        ),
        RequestKind::Other => (false, "left out, since a rule of the kind other has none"),
    };
    if valid { Ok(()) } else { Err(must) }
}

#[cfg(test)]
mod tests {
    use RequestKind::{Execute, Network, Write};

    use super::*;

    fn rule(id: &str, kind: RequestKind, decision: Decision, scopes: &[&str]) -> PolicyRule {
        PolicyRule {
            id: id.into(),
            kind,
            decision,
            scopes: scopes.iter().map(ToString::to_string).collect(),
        }
    }

    fn verdict(rules: &[PolicyRule], kind: RequestKind, subjects: &[Subject]) -> String {
        check(rules).unwrap();
        decide(rules, kind, subjects, Path::new("/w"))
            .map_or("none".into(), |(decision, id)| format!("{decision:?} {id}"))
    }

    #[test]
    fn a_line_is_allowed_only_if_each_of_its_commands_is() {
        let rules = [
            rule("no-push", Execute, Decision::Deny, &["git push"]),
            rule("list", Execute, Decision::Allow, &["ls"]),
            rule("git", Execute, Decision::Allow, &["git *"]),
        ];
        let run = |line| {
            verdict(
                &rules,
                Execute,
                &Vec::from_iter(
                    shell::parse(line)
                        .unwrap()
                        .into_iter()
                        .map(|command| Subject::Command(command.words)),
                ),
            )
        };
        let lines = [
            "ls",
            "ls -l",
            "lsof",
            "ls; rm -rf x",
            "ls && git add .",
            "ls; env /usr/bin/git -C . push",
            "X=1 git log",
        ];
        assert_eq!(
            lines.map(run),
            [
                "Allow list",
                "none",
                "none",
                "none",
                "Allow git,list",
                "Deny no-push",
                "none"
            ]
        );
        assert_eq!(
            ["bash -ec 'git push'", "eval 'ls;git push'"].map(run),
            ["Deny no-push"; 2]
        );
        assert_eq!(
            verdict(&rules, Execute, &[Subject::Unreadable]),
            "Deny no-push"
        );
        assert_eq!(
            verdict(&rules[1..], Execute, &[Subject::Unreadable]),
            "none"
        );
    }

    #[test]
    fn a_command_that_only_reads_takes_the_first_rule_of_either_kind() {
        let rules = [
            rule("no-log", Execute, Decision::Deny, &["git log"]),
            rule("no-keys", RequestKind::Read, Decision::Deny, &["keys"]),
            rule("here", RequestKind::Read, Decision::Allow, &["."]),
            rule("nothing-else", Execute, Decision::Deny, &[]),
        ];
        for (command, read, expected) in [
            ("cat", Read::Contents("/w/a".into()), "Allow here"),
            ("cat", Read::Contents("/w/keys/a".into()), "Deny no-keys"),
            ("cat", Read::Contents("/a".into()), "Deny nothing-else"),
            ("cat", Read::Unreadable, "Deny no-keys"),
            ("rg", Read::Contents("/w".into()), "Deny no-keys"),
            ("ls", Read::Names("/w".into()), "Allow here"),
            ("ls", Read::Names("/w/keys".into()), "Deny no-keys"),
            ("tail", Read::Nothing, "Allow here"),
            ("git log", Read::Names("/w".into()), "Deny no-log"),
        ] {
            let words = command.split(' ').map(Into::into).collect();
            let subjects = [Subject::Reading(words, read)];
            assert_eq!(
                verdict(&rules, Execute, &subjects),
                expected,
                "{subjects:?}"
            );
        }
    }

    #[test]
    fn paths_and_hosts_match_by_whole_parts() {
        let rules = [
            rule("no-keys", Write, Decision::Deny, &["src/keys"]),
            rule("src", Write, Decision::Allow, &["./src/**"]),
            rule("docs", Network, Decision::Allow, &["*.Example.test"]),
        ];
        let write = |path: &str| verdict(&rules, Write, &[Subject::Path(path.into())]);
        let paths = ["/w/src/a", "/w/src2/a", "/w/src/keys/a", "/w/src"];
        assert_eq!(
            paths.map(write),
            ["Allow src", "none", "Deny no-keys", "Deny no-keys"]
        );
        let fetch = |host: &str| verdict(&rules, Network, &[Subject::Host(host.into())]);
        assert_eq!(
            ["a.example.test", "badexample.test"].map(fetch),
            ["Allow docs", "none"]
        );
    }

    #[test]
    fn settings_that_start_programs_are_written_only_by_a_rule_that_names_them() {
        let rules = [
            rule("here", Write, Decision::Allow, &["."]),
            rule("all", Write, Decision::Allow, &[]),
            rule("named", Write, Decision::Allow, &[".cursor/rules"]),
        ];
        let write = |path: &str| verdict(&rules, Write, &[Subject::Path(path.into())]);
        let paths = [
            "/w/.gitignore",
            "/w/.git/config",
            "/w/a/.git",
            "/w/.cursor/hooks.json",
            "/w/.cursor/rules/a",
        ];
        assert_eq!(
            paths.map(write),
            ["Allow here", "none", "none", "none", "Allow named"]
        );
    }

    #[test]
    fn a_scope_that_could_never_match_is_refused() {
        for (kind, scope) in [
            (Write, "*.rs"),
            (Write, "../x"),
            (Execute, "a; b"),
            (Execute, "*"),
            (Network, "https://a.test"),
        ] {
            assert!(
                check(&[rule("r", kind, Decision::Deny, &[scope])])
                    .unwrap_err()
                    .message
                    .contains(scope)
            );
        }
    }
}
