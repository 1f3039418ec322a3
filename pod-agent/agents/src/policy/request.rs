//! What a tool call would touch, read from its typed fields. Its title is only ever shown.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use agent_client_protocol::v1::schema::{self as acp, ToolKind};
use agora_api::agents::RequestKind;
use agora_runner::{Root, Runner};
use serde_json::Value;

use super::{Subject, shell};
use crate::text::head;

/// A call with more paths, or a longer command, cannot be read.
const PATHS: usize = 64;
const COMMAND_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Default)]
pub struct ToolCall {
    kind: ToolKind,
    title: Option<String>,
    name: Option<String>,
    /// The MCP server that Codex says it belongs to.
    server: Option<String>,
    paths: BTreeSet<PathBuf>,
    commands: Option<Vec<shell::Words>>,
    host: Option<String>,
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
            self.commands = raw.get("command").and_then(commands);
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
            RequestKind::Execute => subjects.extend(
                self.commands
                    .iter()
                    .flatten()
                    .cloned()
                    .map(Subject::Command),
            ),
            RequestKind::Network => subjects.extend(self.host.clone().map(Subject::Host)),
            RequestKind::Other => {}
            RequestKind::Read | RequestKind::Write if self.paths.len() > PATHS => {}
            RequestKind::Read | RequestKind::Write => {
                for path in &self.paths {
                    subjects.push(
                        resolve(runner, &folder.join(path))
                            .await
                            .filter(|_| !path.starts_with("~"))
                            .map_or(Subject::Unreadable, Subject::Path),
                    );
                }
            }
        }
        if subjects.is_empty() {
            vec![Subject::Unreadable]
        } else {
            subjects
        }
    }
}

fn commands(command: &Value) -> Option<Vec<shell::Words>> {
    match command {
        _ if command.to_string().len() > COMMAND_BYTES => None,
        Value::String(line) => shell::parse(line),
        Value::Array(words) => shell::unwrap_shell(
            words
                .iter()
                .map(|word| Some(word.as_str()?.into()))
                .collect::<Option<_>>()?,
        ),
        _ => None,
    }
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
