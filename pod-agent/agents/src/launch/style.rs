//! The flags and output formats of Claude Code and Codex. The goal goes in on standard input and
//! the token in the environment, so neither shows in a process listing.

use std::path::Path;

use agora_api::agents::{LaunchStyle, OwnWorktree, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::conversation;
use crate::text::head;
use crate::vendors::{claude, codex};

const BRIEFING: &str = include_str!("briefing.txt");
/// How much of a tool's arguments or result the log shows.
const EXCERPT_BYTES: usize = 400;
/// Codex's own tools that act on something, and two features that would outlast a launch: a snapshot
/// of the shell writes the token to a file, and memories pass a conversation on to later ones.
const CODEX_FEATURES_OFF: [&str; 10] = [
    "shell_tool",
    "unified_exec",
    "view_image",
    "apps",
    "plugins",
    "hooks",
    "browser_use",
    "computer_use",
    "shell_snapshot",
    "memories",
];

pub fn briefing(worktree: Option<&OwnWorktree>) -> String {
    let own = worktree.map(|OwnWorktree { path, branch, first_port, last_port }| {
        format!("Your own git worktree is {path}, on branch {branch}: work and commit there. Your ports are {first_port} to {last_port}.\n")
    });
    format!("{BRIEFING}{}", own.unwrap_or_default())
}

/// What a program of this style reads on standard input.
pub fn input(style: LaunchStyle, goal: &str) -> String {
    let goal = if goal.trim().is_empty() {
        "You have no goal yet: look in your inbox."
    } else {
        goal
    };
    match style {
        LaunchStyle::Claude => claude::launch_input(goal),
        LaunchStyle::Codex | LaunchStyle::Plain => goal.into(),
    }
}

pub fn arguments(
    style: LaunchStyle,
    mcp_url: &str,
    briefing: &str,
    folder: &Path,
    model: Option<&str>,
) -> Vec<String> {
    let mut arguments = match style {
        LaunchStyle::Plain => return Vec::new(),
        LaunchStyle::Claude => claude_arguments(mcp_url, briefing),
        LaunchStyle::Codex => codex_arguments(mcp_url, briefing, folder),
    };
    arguments.extend(model.map(|model| format!("--model={model}")));
    arguments
}

/// What follows all other arguments to go on with a conversation, so a resumed agent is confined as it was before.
pub fn resume_arguments(style: LaunchStyle, conversation: &str) -> Vec<String> {
    match style {
        LaunchStyle::Plain => Vec::new(),
        LaunchStyle::Claude => vec![format!("--resume={conversation}")],
        LaunchStyle::Codex => vec!["resume".into(), conversation.into(), "-".into()],
    }
}

fn claude_arguments(mcp_url: &str, briefing: &str) -> Vec<String> {
    // Claude expands the variable itself.
    let server = json!({ "type": "http", "url": mcp_url, "headers": { "Authorization": "Bearer ${AGORA_TOKEN}" } });
    let mut arguments = vec![
        "-p".into(),
        "--output-format=stream-json".into(),
        "--verbose".into(),
        format!(
            "--mcp-config={}",
            json!({ "mcpServers": { "agora": server } })
        ),
        "--tools=".into(),
        "--allowedTools=mcp__agora".into(),
        "--permission-mode=dontAsk".into(),
        format!("--system-prompt={briefing}"),
    ];
    arguments.extend(claude::LAUNCH_FLAGS.map(String::from));
    arguments
}

fn codex_arguments(mcp_url: &str, briefing: &str, folder: &Path) -> Vec<String> {
    // A JSON string is a TOML string too.
    let settings = [
        format!("mcp_servers.agora.url={}", json!(mcp_url)),
        "mcp_servers.agora.bearer_token_env_var=\"AGORA_TOKEN\"".into(),
        "mcp_servers.agora.required=true".into(),
        "mcp_servers.agora.default_tools_approval_mode=\"approve\"".into(),
        "approval_policy=\"never\"".into(),
        "web_search=\"disabled\"".into(),
        format!("developer_instructions={}", json!(briefing)),
        codex::launch_setting(folder),
    ];
    let settings = settings
        .into_iter()
        .chain(CODEX_FEATURES_OFF.map(|feature| format!("features.{feature}=false")));
    let flags = [
        "exec",
        "--json",
        "--skip-git-repo-check",
        "--sandbox=read-only",
    ]
    .map(String::from);
    flags
        .into_iter()
        .chain(settings.map(|setting| format!("--config={setting}")))
        .collect()
}

/// One line of either program's output. Their `type`s do not overlap.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record {
    System {
        session_id: Option<String>,
    },
    #[serde(rename = "thread.started")]
    ThreadStarted {
        thread_id: String,
    },
    #[serde(rename = "turn.started")]
    TurnStarted,
    Assistant {
        message: Message,
    },
    User {
        message: Message,
    },
    Result {
        usage: Tokens,
        num_turns: u64,
        total_cost_usd: Option<f64>,
        subtype: String,
    },
    #[serde(rename = "item.completed")]
    Item {
        item: Item,
    },
    #[serde(rename = "turn.completed")]
    TurnCompleted {
        usage: Tokens,
    },
    #[serde(rename = "turn.failed")]
    TurnFailed {
        error: Failure,
    },
    Error(Failure),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    content: Vec<Item>,
    #[serde(default)]
    usage: Tokens,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    #[serde(alias = "agent_message")]
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        input: Value,
    },
    ToolResult(Outcome),
    McpToolCall {
        tool: String,
        arguments: Value,
        result: Option<Outcome>,
        error: Option<Failure>,
    },
    Error(Failure),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Outcome {
    content: Content,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Items(Vec<Item>),
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

/// Claude counts cached input apart from `input_tokens`, and Codex within it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

/// Turns output into a readable log, and adds up usage on the way.
#[derive(Default)]
pub struct Reader {
    /// This includes what the agent used in earlier pods.
    pub usage: Usage,
    earlier: Usage,
    /// The id under which the program saves its conversation.
    pub conversation: Option<String>,
    /// Whether it has printed anything but the lines that come before its model's first answer.
    pub may_have_acted: bool,
    /// Claude prints a message once for each of its blocks.
    last_message: Option<String>,
}

impl Reader {
    pub fn after(earlier: Usage) -> Self {
        Self {
            usage: earlier.clone(),
            earlier,
            ..Self::default()
        }
    }

    /// What to log for `line`. One that is not understood is logged as it is.
    pub fn read(&mut self, line: &str) -> String {
        let Ok(record) = serde_json::from_str(line) else {
            self.may_have_acted = true;
            return line.into();
        };
        self.may_have_acted |= !matches!(
            record,
            Record::System { .. }
                | Record::ThreadStarted { .. }
                | Record::TurnStarted
                | Record::Item {
                    item: Item::Error(_)
                }
        );
        match record {
            Record::System {
                session_id: Some(id),
            }
            | Record::ThreadStarted { thread_id: id } => {
                if self.conversation.is_none() && conversation::is_id(&id) {
                    self.conversation = Some(id);
                }
                String::new()
            }
            Record::Assistant { message } => {
                if message.id != self.last_message {
                    self.last_message = message.id;
                    self.add_turn(&message.usage);
                }
                message.content.iter().map(describe).collect()
            }
            Record::User { message } => message.content.iter().map(describe).collect(),
            Record::Result {
                usage,
                num_turns,
                total_cost_usd,
                subtype,
            } => {
                // Claude's tokens and turns are this process's. Its cost includes that of each
                // earlier process that had time to save it.
                self.usage = self.earlier.clone();
                self.add_turn(&usage);
                self.usage.turns = self.earlier.turns.saturating_add(num_turns);
                if total_cost_usd > self.earlier.cost_usd {
                    self.usage.cost_usd = total_cost_usd;
                }
                if subtype == "success" {
                    String::new()
                } else {
                    format!("error: {subtype}\n")
                }
            }
            Record::Item { item } => describe(&item),
            Record::TurnCompleted { usage } => {
                // Codex's tokens are those of the whole conversation.
                self.usage.input_tokens = 0;
                self.usage.output_tokens = 0;
                self.add_turn(&usage);
                String::new()
            }
            Record::TurnFailed { error } | Record::Error(error) => describe(&Item::Error(error)),
            Record::System { session_id: None } | Record::TurnStarted | Record::Other => {
                String::new()
            }
        }
    }

    fn add_turn(&mut self, tokens: &Tokens) {
        let input = [
            tokens.input_tokens,
            tokens.cache_creation_input_tokens,
            tokens.cache_read_input_tokens,
        ];
        self.usage.input_tokens = input
            .into_iter()
            .fold(self.usage.input_tokens, u64::saturating_add);
        self.usage.output_tokens = self
            .usage
            .output_tokens
            .saturating_add(tokens.output_tokens);
        self.usage.turns = self.usage.turns.saturating_add(1);
    }
}

fn describe(item: &Item) -> String {
    let call = |name: &str, arguments: &Value| {
        format!(
            "> {} {}\n",
            name.trim_start_matches("mcp__agora__"),
            head(&arguments.to_string(), EXCERPT_BYTES)
        )
    };
    let reply = |text: &str| format!("< {}\n", head(text.trim_end(), EXCERPT_BYTES));
    let outcome = |outcome: &Outcome| match &outcome.content {
        Content::Text(text) => reply(text),
        Content::Items(items) => reply(&items.iter().map(describe).collect::<String>()),
    };
    match item {
        Item::Text { text } => format!("{text}\n"),
        Item::ToolUse { name, input } => call(name, input),
        Item::ToolResult(result) => outcome(result),
        Item::McpToolCall {
            tool,
            arguments,
            result,
            error,
        } => {
            let answer = result
                .as_ref()
                .map(outcome)
                .or_else(|| error.as_ref().map(|error| reply(&error.message)));
            call(tool, arguments) + &answer.unwrap_or_default()
        }
        Item::Error(Failure { message }) => format!("error: {message}\n"),
        Item::Other => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_that_is_cancelled_early_has_each_message_counted_once() {
        let mut reader = Reader::default();
        for id in ["a", "a", "b"] {
            let usage =
                json!({ "input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5 });
            let message =
                json!({ "id": id, "content": [{ "type": "text", "text": "hi" }], "usage": usage });
            assert_eq!(
                reader.read(&json!({ "type": "assistant", "message": message }).to_string()),
                "hi\n"
            );
        }
        assert_eq!(
            reader.usage,
            Usage {
                input_tokens: 200,
                output_tokens: 10,
                turns: 2,
                ..Usage::default()
            }
        );
        assert_eq!(reader.read("not JSON\n"), "not JSON\n");
    }
}
