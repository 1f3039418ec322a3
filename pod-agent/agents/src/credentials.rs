//! Which values a module's programs can print that nobody should see.

use agora_api::Result;
use agora_runner::{Command, Root};
use serde_json::Value;

use crate::modules::{Environment, Module, TOKEN_FILE};
use crate::text::Secrets;
use crate::vendors::codex;

/// A Secret may also hold a switch such as `true`, and hiding that would garble everything.
const SHORTEST: usize = 8;

impl Module {
    /// Gives `command` the token of the last sign-in, if the module's login command prints one, and
    /// adds all of the module's credentials to `secrets`.
    pub async fn signed_in(&self, command: Command, secrets: &mut Secrets) -> Result<Command> {
        let environment = self.environment().await?;
        add_variables(&environment, &self.spec.secret_variables, secrets);
        for path in [
            codex::home(&environment).join("auth.json"),
            ".claude/.credentials.json".into(),
        ] {
            let stored = self
                .runner
                .read(Root::Profile, path)
                .await
                .unwrap_or_default();
            add_fields(
                &serde_json::from_slice(&stored).unwrap_or_default(),
                secrets,
            );
        }
        let printed = self
            .spec
            .login
            .as_ref()
            .and_then(|login| login.token.as_ref());
        let (Some(printed), Ok(token)) =
            (printed, self.runner.read(Root::Profile, TOKEN_FILE).await)
        else {
            return Ok(command);
        };
        let token = String::from_utf8_lossy(&token);
        secrets.add(token.trim());
        Ok(command.env(&printed.variable, token.trim()))
    }
}

fn add_variables(environment: &Environment, listed: &[String], secrets: &mut Secrets) {
    for (name, value) in environment {
        if listed.contains(name) || names_a_credential(name) {
            add(value, secrets);
        }
    }
}

fn add_fields(stored: &Value, secrets: &mut Secrets) {
    for (name, value) in stored.as_object().into_iter().flatten() {
        match value {
            Value::String(value) if names_a_credential(name) => add(value, secrets),
            other => add_fields(other, secrets),
        }
    }
}

fn add(value: &str, secrets: &mut Secrets) {
    if value.trim().len() >= SHORTEST {
        secrets.add(value.trim());
    }
}

fn names_a_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    ["key", "token", "secret", "password"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_settings() {
        let variables = [
            ("LISTED", "made-up-1\n"),
            ("SWITCH", "true"),
            ("API_KEY", "made-up-2"),
            ("MODEL", "made-up-3"),
        ];
        let environment = variables
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        let mut secrets = Secrets::default();
        add_variables(
            &environment,
            &["LISTED".into(), "SWITCH".into()],
            &mut secrets,
        );
        add_fields(
            &serde_json::json!({ "tokens": { "accessToken": "made-up-4", "plan": "made-up-5" } }),
            &mut secrets,
        );
        assert_eq!(
            secrets.hide("true made-up-1 made-up-2 made-up-3 made-up-4 made-up-5"),
            "true [hidden] [hidden] made-up-3 [hidden] made-up-5"
        );
    }
}
