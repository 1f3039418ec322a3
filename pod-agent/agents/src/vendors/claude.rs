//! Claude Code expands `@file` and `/command` in a prompt before any permission check. It also takes hooks,
//! allowances, MCP servers and variables from a checkout.

use std::path::Path;

use agent_client_protocol::v1::schema::Meta;
use agora_runner::Runner;
use serde_json::json;

use super::instructions;

const INSTRUCTIONS: [&str; 5] = [
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    ".claude/rules/",
];

/// Claude does not say where a command runs, and its shell would stay wherever the last one left it. With this
/// variable each starts in the session's folder, which is where the policy looks for its paths.
pub const STAY_IN_FOLDER: [(&str, &str); 1] = [("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1")];

/// With these, standard input must be [`launch_input`].
pub const LAUNCH_FLAGS: [&str; 4] = [
    "--setting-sources=user",
    "--strict-mcp-config",
    "--input-format=stream-json",
    // Versions before 2.1.248 do not know `client_composed`, but expand no file that may not be read.
    "--disallowedTools=Read(//**)",
];

/// The goal as a message that is delivered as it is written.
pub fn launch_input(goal: &str) -> String {
    let message = json!({ "type": "user", "message": { "role": "user", "content": goal }, "client_composed": true });
    format!("{message}\n")
}

/// The `_meta` of a session. Other agents ignore it, so every agent gets it, whatever it calls itself.
pub fn session_meta() -> Meta {
    // These also hold for the prompts that Claude writes to itself, such as a scheduled one.
    let credentials =
        ["~/.claude/.credentials.json", "//proc/**/environ"].map(|path| format!("Read({path})"));
    let options = json!({ "settingSources": ["user"], "verbatimPrompts": true, "disallowedTools": credentials });
    Meta::from_iter([("claudeCode".into(), json!({ "options": options }))])
}

/// Claude ignores a checkout's instructions along with its settings, so they are given to it here.
pub async fn add_instructions(meta: &mut Meta, runner: &Runner, folder: &Path) {
    let text = instructions::read(runner, folder, &INSTRUCTIONS).await;
    if !text.is_empty() {
        meta.insert("systemPrompt".into(), json!({ "append": text }));
    }
}
