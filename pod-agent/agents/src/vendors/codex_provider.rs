//! Leads Codex to the relay. It ignores `OPENAI_BASE_URL`, so the relay is given to it as a provider of models.

use agora_api::agents::{ModelApi, is_model_key};
use agora_api::{Code, Error, Result};
use agora_runner::Root;
use serde_json::{Map, Value, json};

use super::codex;
use crate::models::Relays;
use crate::modules::{Environment, Module, Purpose};

const ID: &str = "agora";
/// The adapter prefers this variable to the configuration.
const CHOICE: &str = "MODEL_PROVIDER";

pub struct Provider {
    definition: Value,
}

impl Provider {
    /// Gives none if Codex would not have used the module's key, so that it goes on as it is set up.
    pub async fn choose(
        module: &Module,
        relays: &Relays,
        purpose: Purpose,
    ) -> Result<Option<Self>> {
        let Some(relay) = relays.get(ModelApi::OpenAi) else {
            return Ok(None);
        };
        let (variable, _) = relay.stand_ins[0];
        if !relay.has_own_upstream {
            let environment = module.environment().await?;
            let config = config(module, &environment, purpose).await;
            // Only `codex exec` puts a key before a subscription, and only this one.
            let key_wins = matches!(purpose, Purpose::Launch) && variable == "CODEX_API_KEY";
            let has_subscription = !key_wins && has_subscription(module, &environment).await;
            match destination(&config, has_subscription) {
                Destination::Vendor => {}
                Destination::NeedsNoKey => return Ok(None),
                Destination::Elsewhere => return Err(undeclared_server(module)),
            }
        }
        let definition = json!({
            // Codex goes by this name in choosing which of the API's features to use.
            "name": "OpenAI",
            "base_url": relay.url,
            "env_key": variable,
            "env_http_headers": { "OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT" },
        });
        Ok(Some(Self { definition }))
    }

    /// The flags for `codex exec`.
    pub fn arguments(&self) -> [String; 2] {
        let table = toml::Value::try_from(&self.definition).expect("it has only text and tables");
        [
            format!("--config=model_provider=\"{ID}\""),
            format!("--config=model_providers.{ID}={table}"),
        ]
    }

    /// Adds it to a session's configuration.
    pub fn add_to(&self, config: &mut Map<String, Value>) {
        config.insert("model_provider".into(), ID.into());
        config.insert("model_providers".into(), json!({ ID: self.definition }));
    }

    /// The variable that overrules the module's own choice for a session, if it has made one.
    pub fn overruling(environment: &Environment) -> Option<(&'static str, &'static str)> {
        environment.contains_key(CHOICE).then_some((CHOICE, ID))
    }
}

/// Where Codex's own configuration would send the module's key.
#[derive(Debug, PartialEq)]
enum Destination {
    Vendor,
    Elsewhere,
    NeedsNoKey,
}

fn destination(config: &Value, has_subscription: bool) -> Destination {
    let chosen = config["model_provider"].as_str().unwrap_or("openai");
    let provider = &config["model_providers"][chosen];
    let uses_login = chosen == "openai" || provider["requires_openai_auth"] == true;
    let uses_key = match provider["env_key"].as_str() {
        Some(variable) => is_model_key(variable),
        None => uses_login && !has_subscription,
    };
    if !uses_key {
        Destination::NeedsNoKey
    } else if chosen == "openai" && config["openai_base_url"].is_null() {
        Destination::Vendor
    } else {
        Destination::Elsewhere
    }
}

fn undeclared_server(module: &Module) -> Error {
    let id = &module.spec.id;
    Error::new(
        Code::Refused,
        format!(
            "module {id} cannot run: Codex's configuration names a server for its key, and cannot choose where a \
             key goes; set OPENAI_BASE_URL in the module's env or Secret"
        ),
    )
}

async fn config(module: &Module, environment: &Environment, purpose: Purpose) -> Value {
    let mut config = json!(codex::stored_config(module, environment).await);
    if matches!(purpose, Purpose::Session) {
        for (name, value) in codex::session_config(environment).unwrap_or_default() {
            config[name] = value;
        }
        if let Some(chosen) = environment.get(CHOICE) {
            config["model_provider"] = chosen.as_str().into();
        }
    }
    config
}

async fn has_subscription(module: &Module, environment: &Environment) -> bool {
    let path = codex::home(environment).join("auth.json");
    let stored = module.runner.read(Root::Profile, path).await;
    let stored: Value = serde_json::from_slice(&stored.unwrap_or_default()).unwrap_or_default();
    stored["tokens"].is_object()
}

#[cfg(test)]
mod tests {
    use super::Destination::{Elsewhere, NeedsNoKey, Vendor};
    use super::*;

    #[test]
    fn a_key_that_is_meant_for_another_server_does_not_go_to_the_vendor() {
        let own =
            |provider| json!({ "model_provider": "own", "model_providers": { "own": provider } });
        for (config, has_subscription, expected) in [
            (json!({}), false, Vendor),
            (json!({}), true, NeedsNoKey),
            (json!({ "openai_base_url": "https://a" }), false, Elsewhere),
            (own(json!({ "env_key": "OPENAI_API_KEY" })), true, Elsewhere),
            (
                own(json!({ "requires_openai_auth": true })),
                false,
                Elsewhere,
            ),
            (own(json!({ "env_key": "AZURE_KEY" })), false, NeedsNoKey),
            (json!({ "model_provider": "ollama" }), false, NeedsNoKey),
        ] {
            assert_eq!(destination(&config, has_subscription), expected, "{config}");
        }
    }
}
