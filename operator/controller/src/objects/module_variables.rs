//! A module's variables, divided between its container and the pod-agent.
//!
//! A Claude or Codex module's model keys, and the settings that say where those go, travel only over the link.

use std::collections::BTreeMap;

use agora_api::agents::{self as api, is_model_setting};
use agora_crds::AgentModuleSpec;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::secret_entry;

/// What the pod-agent is sent. As in a container, `env` counts before the Secret.
pub fn model_settings(
    module: &AgentModuleSpec,
    secret: Option<&Secret>,
) -> BTreeMap<String, api::Secret> {
    if !module.is_relayed() {
        return BTreeMap::new();
    }
    let stored = keys(secret).filter_map(|name| Some((name, secret_entry(secret?, name)?)));
    let own = module
        .env
        .iter()
        .map(|(name, value)| (name, value.as_str()));
    stored
        .chain(own)
        .filter(|(name, _)| is_model_setting(name))
        .map(|(name, value)| (name.clone(), api::Secret(value.into())))
        .collect()
}

/// The container's `env`.
pub(super) fn env(module: &AgentModuleSpec, secret: Option<&Secret>, home: &str) -> Vec<Value> {
    let is_relayed = module.is_relayed();
    let mut env = Vec::new();
    // `envFrom` cannot leave a key out, so each of the others is named. They come first, so that `$(NAME)` finds them.
    for name in keys(secret).filter(|name| is_relayed && !is_model_setting(name)) {
        if is_variable_name(name) && name != "HOME" && !module.env.contains_key(name) {
            let source = json!({"name": module.secret_name, "key": name, "optional": true});
            env.push(json!({"name": name, "valueFrom": {"secretKeyRef": source}}));
        }
    }
    env.push(json!({"name": "HOME", "value": home}));
    for (name, value) in &module.env {
        if !(is_relayed && is_model_setting(name)) {
            env.push(json!({"name": name, "value": value}));
        }
    }
    env
}

/// The container's `envFrom`.
pub(super) fn env_from(module: &AgentModuleSpec, secret: Option<&Secret>) -> Option<Value> {
    let takes_all = secret.is_some() && !module.is_relayed();
    takes_all.then(|| json!([{"secretRef": {"name": module.secret_name, "optional": true}}]))
}

fn keys(secret: Option<&Secret>) -> impl Iterator<Item = &String> {
    let data = secret.and_then(|secret| secret.data.as_ref());
    data.into_iter().flat_map(BTreeMap::keys)
}

/// A Secret's key may start with a digit, but some API servers refuse a pod with such a variable.
fn is_variable_name(key: &str) -> bool {
    !key.starts_with(|first: char| first.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::from_value;

    use super::*;

    fn secret() -> Secret {
        let names = [
            "ANTHROPIC_API_KEY",
            "OPENAI_BASE_URL",
            "GH_TOKEN",
            "MODE",
            "1ST",
        ];
        let data = names.map(|name| (name.into(), ByteString(b"stored\n".into())));
        Secret {
            data: Some(data.into()),
            ..Secret::default()
        }
    }

    fn module(commands: Value) -> AgentModuleSpec {
        let mut spec = commands;
        spec["image"] = "agent:1".into();
        spec["secretName"] = "keys".into();
        spec["env"] = json!({"OPENAI_BASE_URL": "own", "CODEX_API_KEY": "own", "MODE": "fast"});
        from_value(spec).unwrap()
    }

    #[test]
    fn a_vendors_model_settings_go_to_the_pod_agent_and_the_rest_to_the_container() {
        let token = json!({"prefix": "sk-ant", "variable": "CLAUDE_CODE_OAUTH_TOKEN"});
        for commands in [
            json!({"launch": {"command": ["mine"], "style": "claude"}}),
            json!({"launch": {"command": ["mine"], "style": "codex"}}),
            json!({"acp": {"command": ["npx", "@agentclientprotocol/codex-acp"]}}),
            json!({"login": {"command": ["mine"], "token": token}}),
        ] {
            let (module, secret) = (module(commands), secret());
            assert_eq!(
                json!(model_settings(&module, Some(&secret))),
                json!({"ANTHROPIC_API_KEY": "stored", "CODEX_API_KEY": "own", "OPENAI_BASE_URL": "own"})
            );
            let source = json!({"name": "keys", "key": "GH_TOKEN", "optional": true});
            assert_eq!(
                env(&module, Some(&secret), "/home"),
                [
                    json!({"name": "GH_TOKEN", "valueFrom": {"secretKeyRef": source}}),
                    json!({"name": "HOME", "value": "/home"}),
                    json!({"name": "MODE", "value": "fast"}),
                ]
            );
            assert_eq!(env_from(&module, Some(&secret)), None);
        }
    }

    #[test]
    fn another_modules_container_gets_everything() {
        let (module, secret) = (module(json!({"launch": {"command": ["mine"]}})), secret());
        assert!(model_settings(&module, Some(&secret)).is_empty());
        assert_eq!(env(&module, Some(&secret), "/home").len(), 4);
        assert!(env_from(&module, Some(&secret)).is_some());
    }
}
