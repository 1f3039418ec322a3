//! In a folder that it trusts, Codex starts the MCP servers of `.codex/config.toml` and runs what
//! `.codex/rules` allows. In any folder that it does not distrust, it follows `AGENTS.md` wherever that links to.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use agora_api::{Code, Error, Result};
use agora_runner::{Root, Runner};
use serde_json::{Map, Value, json};

use super::codex_provider::Provider;
use super::instructions;
use crate::modules::{Environment, Module};

const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "AGENTS.override.md"];
/// The adapter adds the JSON object in this variable to each session's configuration.
const SESSION_CONFIG: &str = "CODEX_CONFIG";
const PROMPT_KEY: &str = "developer_instructions";
/// Codex's sandbox needs user namespaces, which a module's container may not make, and it has no setting that makes
/// it ask about every command instead. A command that ignores this advice runs in the sandbox or not at all.
const ASK_FOR_EACH_COMMAND: &str = "\n\nThe sandbox is not available in this workspace, so a command that does not \
    ask for escalation may fail with an error from bwrap. Give every command, even one that only reads, \
    `sandbox_permissions: \"require_escalated\"`. A policy or a person then answers. Plain reads within the working \
    folder with cat, ls, rg, `sed -n`, find, `git status`, `git diff` and `git log` are the most likely to be allowed. \
    Use no unquoted wildcards, variables, subshells or redirections to files, and set `workdir` in place of `cd`. \
    Edit files with apply_patch.";
/// With this feature, Codex waits for ever for a model that it cannot reach, and a task's time would run out.
const ENDLESS_RETRIES: &str = "unbounded_connection_retries";
/// Without this variable, the adapter leaves out Agora's MCP server if the checkout names one `agora`.
pub const KEEP_SERVERS: [(&str, &str); 1] = [("DISABLE_MCP_CONFIG_FILTERING", "true")];

pub async fn instructions(runner: &Runner, folder: &Path) -> String {
    instructions::read(runner, folder, &INSTRUCTIONS).await
}

/// The `--config` setting that distrusts `folder` for one launch.
pub fn launch_setting(folder: &Path) -> String {
    format!(
        "projects={{{}={{trust_level=\"untrusted\"}}}}",
        json!(folder.to_string_lossy())
    )
}

/// The variable that gives a session its provider, and Agora's and the checkout's instructions after the module's
/// own. Other agents ignore it.
pub async fn session_variable(
    module: &Module,
    environment: &Environment,
    folder: &Path,
    provider: Option<&Provider>,
) -> Option<(&'static str, String)> {
    let mut config = session_config(environment)?;
    if let Some(provider) = provider {
        provider.add_to(&mut config);
    }
    if let Some(features) = config
        .entry("features")
        .or_insert(json!({}))
        .as_object_mut()
    {
        features.entry(ENDLESS_RETRIES).or_insert(false.into());
    }
    let stored = stored_config(module, environment).await;
    let modules = config
        .get(PROMPT_KEY)
        .and_then(Value::as_str)
        .or_else(|| stored.get(PROMPT_KEY)?.as_str());
    let mut prompt = modules.unwrap_or_default().to_owned();
    if uses_sandbox(module) {
        prompt += ASK_FOR_EACH_COMMAND;
    }
    prompt += &instructions(&module.runner, folder).await;
    config.insert(PROMPT_KEY.into(), prompt.into());
    Some((SESSION_CONFIG, Value::Object(config).to_string()))
}

/// In any other mode, Codex may refuse a command that asks to leave the sandbox.
fn uses_sandbox(module: &Module) -> bool {
    let mode = module.spec.acp.as_ref().and_then(|acp| acp.mode.as_deref());
    matches!(mode, None | Some("read-only" | "workspace-write" | "agent"))
}

/// What the module adds to each session's configuration. It is `None` if that is not JSON, which the adapter reports.
pub fn session_config(environment: &Environment) -> Option<Map<String, Value>> {
    match environment.get(SESSION_CONFIG) {
        Some(given) => serde_json::from_str(given).ok(),
        None => Some(Map::new()),
    }
}

/// The module's `config.toml`. It is empty if it cannot be read, which Codex reports.
pub async fn stored_config(module: &Module, environment: &Environment) -> toml::Table {
    let stored = read_config(&module.runner, &home(environment).join("config.toml")).await;
    stored.unwrap_or_default().parse().unwrap_or_default()
}

/// Marks `folder` as untrusted in the module's own configuration, and gives the `cwd` for a session there.
///
/// The adapter overrides that mark for the exact text of `cwd`, while Codex looks up the plain path. So
/// `cwd` ends in a slash, and the override applies to nothing.
pub async fn distrust(module: &Module, folder: &Path) -> Result<PathBuf> {
    let path = home(&module.environment().await?).join("config.toml");
    let failed = |why: String| {
        let what = format!(
            "could not mark the checkout as untrusted in Codex's {}",
            path.display()
        );
        Error::new(
            Code::Refused,
            format!("{what}, which must be a TOML file in the module's home: {why:.300}"),
        )
    };
    let before = read_config(&module.runner, &path)
        .await
        .map_err(|error| failed(error.to_string()))?;
    let after = with_distrust(&before, &folder.to_string_lossy()).map_err(failed)?;
    if after != before {
        module
            .runner
            .write(Root::Profile, &path, after)
            .await
            .map_err(|error| failed(error.to_string()))?;
    }
    Ok(folder.join(""))
}

/// Where Codex keeps its configuration and its sign-in. A relative path starts in the module's home.
pub fn home(environment: &Environment) -> &Path {
    Path::new(
        environment
            .get("CODEX_HOME")
            .map_or(".codex", String::as_str),
    )
}

async fn read_config(runner: &Runner, path: &Path) -> io::Result<String> {
    match runner.read(Root::Profile, path).await {
        Ok(bytes) => String::from_utf8(bytes).map_err(io::Error::other),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error),
    }
}

/// Comments are kept, unless the file already has another entry for `folder`.
fn with_distrust(config: &str, folder: &str) -> Result<String, String> {
    // The error's full form quotes the file, which may hold a key.
    let before: toml::Table = config
        .parse()
        .map_err(|error: toml::de::Error| error.message().to_owned())?;
    let mut after = before.clone();
    let mut table = &mut after;
    for key in ["projects", folder] {
        let entry = table
            .entry(key)
            .or_insert_with(|| toml::Table::new().into());
        table = entry
            .as_table_mut()
            .ok_or_else(|| format!("{key} is not a table"))?;
    }
    table.insert("trust_level".into(), "untrusted".into());
    if after == before {
        return Ok(config.into());
    }
    let appended = format!(
        "{config}\n[projects.{}]\ntrust_level = \"untrusted\"\n",
        json!(folder)
    );
    if appended
        .parse::<toml::Table>()
        .is_ok_and(|parsed| parsed == after)
    {
        return Ok(appended);
    }
    toml::to_string(&after).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_ends_up_untrusted_and_the_other_settings_stay() {
        let commented = "# Mine.\nmodel = 'm'";
        let trusting = "model = 'm'\n[projects.'/w/a.b']\ntrust_level = 'trusted'\n";
        let inline = "model = 'm'\nprojects = { '/other' = { trust_level = 'trusted' } }\n";
        for before in [commented, trusting, inline] {
            let after = with_distrust(before, "/w/a.b").unwrap();
            let parsed: toml::Table = after.parse().unwrap();
            assert_eq!(
                parsed["projects"]["/w/a.b"]["trust_level"].as_str(),
                Some("untrusted")
            );
            assert_eq!(parsed["model"].as_str(), Some("m"));
            assert_eq!(with_distrust(&after, "/w/a.b").unwrap(), after);
        }
        assert!(
            with_distrust(commented, "/w")
                .unwrap()
                .starts_with(commented)
        );
        assert_eq!(
            with_distrust("projects = 1", "/w").unwrap_err(),
            "projects is not a table"
        );
        assert!(
            !with_distrust("key = 'made-up", "/w")
                .unwrap_err()
                .contains("made-up")
        );
    }
}
