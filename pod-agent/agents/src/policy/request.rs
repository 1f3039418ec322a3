//! What a tool call would touch, read from its typed fields. Its title is only ever shown.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use agent_client_protocol::v1::schema::{self as acp, ToolKind};
use agora_api::agents::RequestKind;
use agora_runner::{Root, Runner};
use serde_json::Value;

use super::reading::{self, Reach};
use super::shell::{self, Command};
use super::{Read, Subject};
use crate::text::head;

/// A call with more paths, or a longer command, cannot be read.
const PATHS: usize = 64;
const COMMAND_BYTES: usize = 32 << 10;
/// These change the folder that the rest of a line runs in, or run a script that may.
const MOVES: [&str; 8] = [
    "cd", "pushd", "popd", "source", ".", "eval", "builtin", "command",
];

#[derive(Debug, Clone, Default)]
pub struct ToolCall {
    kind: ToolKind,
    title: Option<String>,
    name: Option<String>,
    /// The MCP server that Codex says it belongs to.
    server: Option<String>,
    paths: BTreeSet<PathBuf>,
    command: Option<CommandLine>,
    /// Where the command runs, if the agent says so.
    cwd: Option<PathBuf>,
    host: Option<String>,
}

#[derive(Debug, Clone)]
enum CommandLine {
    Script(String),
    Words(shell::Words),
}

impl ToolCall {
    pub fn learn(&mut self, fields: &acp::ToolCallUpdateFields) {
        let short = |text: &str| head(text, 200).to_owned();
        self.kind = fields.kind.unwrap_or(self.kind);
        self.title = fields.title.as_deref().map(short).or(self.title.take());
        self.name = fields.name.as_deref().map(short).or(self.name.take());
        let located = fields
            .locations
            .iter()
            .flatten()
            .map(|location| location.path.as_path());
        let changed = fields
            .content
            .iter()
            .flatten()
            .filter_map(|content| match content {
                acp::ToolCallContent::Diff(diff) => Some(diff.path.as_path()),
                _ => None,
            });
        let input = |key| fields.raw_input.as_ref()?.get(key)?.as_str();
        let named = ["file_path", "notebook_path", "path"]
            .into_iter()
            .filter_map(input)
            .map(Path::new);
        for path in located.chain(changed).chain(named) {
            if self.paths.len() <= PATHS {
                self.paths.insert(path.into());
            }
        }
        if let Some(raw) = &fields.raw_input {
            self.server = input("server").map(short);
            self.command = raw.get("command").and_then(command_line);
            self.cwd = input("cwd").map(PathBuf::from);
            self.host = input("url").and_then(|url| {
                Some(
                    reqwest::Url::parse(url)
                        .ok()?
                        .host_str()?
                        .trim_end_matches('.')
                        .into(),
                )
            });
        }
    }

    pub fn title(&self) -> &str {
        self.title
            .as_deref()
            .or(self.name.as_deref())
            .unwrap_or("The agent asks for permission")
    }

    /// What it would do, in words for the agent.
    pub fn describe(&self) -> String {
        let paths: Vec<_> = self.paths.iter().map(|it| it.to_string_lossy()).collect();
        let whole = match &self.command {
            Some(CommandLine::Script(script)) => script.clone(),
            Some(CommandLine::Words(words)) => words.join(" "),
            None if paths.is_empty() => self.title().into(),
            None => format!("{}: {}", self.title(), paths.join(", ")),
        };
        head(&whole, 500).into()
    }

    /// Codex quotes a script for `bash -c`, and its adapter removes the quotes unless they are of both kinds. That is
    /// the case exactly when the result has a single quote, and a character that Codex never puts in double quotes.
    pub fn remove_codex_quotes(&mut self) {
        if let Some(CommandLine::Script(script)) = &mut self.command
            && script.contains('\'')
            && script.contains(['$', '`', '!', '^'])
            && let Some(unquoted) = shell::unquote(script)
        {
            *script = unquoted;
        }
    }

    /// Whether it calls Agora's own MCP server, as Claude or Codex says so. `meta` is the request's.
    pub fn is_agora_tool(&self, meta: Option<&acp::Meta>) -> bool {
        let approves_mcp =
            meta.and_then(|meta| meta.get("is_mcp_tool_approval")) == Some(&Value::Bool(true));
        let claude_name = self
            .name
            .as_deref()
            .and_then(|name| name.strip_prefix("mcp__agora__"));
        claude_name.is_some_and(|name| agora_api::tools::Tool::named(name).is_ok())
            || approves_mcp && self.server.as_deref() == Some("agora")
    }

    pub fn kind(&self) -> RequestKind {
        match self.kind {
            ToolKind::Read | ToolKind::Search => RequestKind::Read,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => RequestKind::Write,
            ToolKind::Execute => RequestKind::Execute,
            ToolKind::Fetch => RequestKind::Network,
            _ => RequestKind::Other,
        }
    }

    /// Never empty. Paths are resolved in the agent's own container, starting at `folder`.
    pub async fn subjects(
        &self,
        kind: RequestKind,
        runner: &Runner,
        folder: &Path,
    ) -> Vec<Subject> {
        let mut subjects = Vec::new();
        match kind {
            RequestKind::Execute => subjects = self.command_subjects(runner, folder).await,
            RequestKind::Network => subjects.extend(self.host.clone().map(Subject::Host)),
            RequestKind::Other => {}
            RequestKind::Read | RequestKind::Write if self.paths.len() > PATHS => {}
            RequestKind::Read | RequestKind::Write => {
                for path in &self.paths {
                    let path = resolve_from(runner, folder, path).await;
                    subjects.push(path.map_or(Subject::Unreadable, Subject::Path));
                }
            }
        }
        if subjects.is_empty() {
            vec![Subject::Unreadable]
        } else {
            subjects
        }
    }

    fn commands(&self) -> Option<Vec<Command>> {
        match self.command.as_ref()? {
            CommandLine::Script(script) => shell::parse(script),
            CommandLine::Words(words) => shell::unwrap_shell(Command {
                words: words.clone(),
                has_wildcard: false,
            }),
        }
    }

    async fn command_subjects(&self, runner: &Runner, folder: &Path) -> Vec<Subject> {
        let mut commands = self.commands().unwrap_or_default();
        let mut cwd = match &self.cwd {
            Some(cwd) => resolve_from(runner, folder, cwd).await,
            None => Some(folder.to_owned()),
        };
        // Going to the folder that it is in does nothing. After any other move, a relative path could mean anything.
        while commands.len() > 1 && cwd.as_deref() == Some(folder) && goes_to(&commands[0], folder)
        {
            commands.remove(0);
        }
        let mut subjects = Vec::new();
        for command in commands {
            let room = PATHS.saturating_sub(subjects.len());
            let reads = match &cwd {
                Some(cwd) => reads_of(&command, room, runner, cwd, folder).await,
                None => None,
            };
            let Some(reads) = reads else {
                if may_move(&command) {
                    cwd = None;
                }
                subjects.push(Subject::Command(command.words));
                continue;
            };
            for read in reads {
                subjects.push(Subject::Reading(command.words.clone(), read));
            }
        }
        subjects
    }
}

fn may_move(command: &Command) -> bool {
    let mut words = command.words.iter().map(String::as_str);
    let program = words.find(|word| !word.contains('=') && !matches!(*word, "!" | "time"));
    program.is_some_and(|program| MOVES.contains(&program))
}

fn goes_to(command: &Command, folder: &Path) -> bool {
    matches!(&command.words[..], [cd, target] if cd == "cd" && Path::new(target) == folder)
}

/// What `command` reads when it runs in `cwd`. It is `None` if it may do more, or names more than `room` paths.
async fn reads_of(
    command: &Command,
    room: usize,
    runner: &Runner,
    cwd: &Path,
    folder: &Path,
) -> Option<Vec<Read>> {
    let reading = reading::recognize(command)?;
    // Another folder may hold a repository of its own, whose settings can make git start any program.
    if reading.paths.len() > room || command.words[0] == "git" && cwd != folder {
        return None;
    }
    let mut reads = Vec::new();
    for path in reading.paths {
        reads.push(
            match (
                resolve_from(runner, cwd, Path::new(path)).await,
                reading.reach,
            ) {
                (Some(path), Reach::Names) => Read::Names(path),
                (Some(path), Reach::Contents) => Read::Contents(path),
                (None, _) => Read::Unreadable,
            },
        );
    }
    if reads.is_empty() {
        reads.push(Read::Nothing);
    }
    Some(reads)
}

fn command_line(command: &Value) -> Option<CommandLine> {
    match command {
        _ if command.to_string().len() > COMMAND_BYTES => None,
        Value::String(script) => Some(CommandLine::Script(script.clone())),
        Value::Array(words) => {
            let words = words.iter().map(|word| Some(word.as_str()?.into()));
            words.collect::<Option<_>>().map(CommandLine::Words)
        }
        _ => None,
    }
}

/// A path that starts with `~` is in some home, and not under `start`.
async fn resolve_from(runner: &Runner, start: &Path, path: &Path) -> Option<PathBuf> {
    if path.to_string_lossy().starts_with('~') {
        return None;
    }
    resolve(runner, &start.join(path)).await
}

/// `path` without links, whether or not it exists yet. `None` if it leaves home or cannot be told.
pub async fn resolve(runner: &Runner, path: &Path) -> Option<PathBuf> {
    for existing in path.ancestors().take(64) {
        let resolved = match runner.resolve(Root::Home, existing).await {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            resolved => resolved.ok()?,
        };
        let rest = path.strip_prefix(existing).ok()?;
        let Some(first) = rest.iter().next() else {
            return Some(resolved);
        };
        // A name that is listed but does not resolve is a dangling link, and a write would follow it.
        let dangles = runner
            .list(Root::Home, &resolved)
            .await
            .ok()?
            .iter()
            .any(|entry| first == entry.name.as_str());
        let descends = rest
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        return (descends && !dangles).then(|| resolved.join(rest));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_quotes_that_codex_added_are_removed() {
        for (reported, script) in [
            (r#"'rg "''^a" b'"#, r#"rg "^a" b"#),
            (r#""sed -n '1,"'$p'"' a""#, "sed -n '1,$p' a"),
            ("sed -n '1,5p' a", "sed -n '1,5p' a"),
            // Each of these names one program, in a folder with a space in its name.
            ("'git add /../x'", "'git add /../x'"),
            (r#""git add "/../x!"#, r#""git add "/../x!"#),
        ] {
            let mut call = ToolCall {
                command: Some(CommandLine::Script(reported.into())),
                ..ToolCall::default()
            };
            call.remove_codex_quotes();
            assert_eq!(call.describe(), script);
        }
    }
}
