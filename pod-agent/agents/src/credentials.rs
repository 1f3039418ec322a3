//! The credentials that a module's program is given, and which values it can print that nobody should see.

use std::sync::Arc;

use agora_api::Result;
use agora_api::agents::is_model_key;
use agora_runner::{Command, Root};
use serde_json::Value;

use crate::context::Context;
use crate::models::{self, Relays};
use crate::modules::{Environment, Module};
use crate::text::Secrets;
use crate::vendors::codex;

/// A Secret may also hold a switch such as `true`, and hiding that would garble everything.
const SHORTEST: usize = 8;

impl Module {
    /// Gives `command` the way to its model, and adds all of the module's credentials to `secrets`. The relays must be
    /// kept for as long as the program runs.
    pub async fn signed_in(
        &self,
        context: &Arc<Context>,
        command: Command,
        secrets: &mut Secrets,
    ) -> Result<(Command, Relays)> {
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
        context.sign_ins.move_from_home(self).await?;
        let settings = models::settings(context, &self.spec.id);
        for (name, value) in &settings {
            if is_model_key(name) && value.expose().len() >= SHORTEST {
                secrets.add_withheld(value.expose());
            }
        }
        let relays = Relays::open(context, self).await?;
        let mut variables: Vec<(&str, String)> = relays.variables();
        for (_, stand_in) in variables.iter().filter(|(name, _)| is_model_key(name)) {
            secrets.add(stand_in);
        }
        // A token that no relay stands in for is the program's to hold.
        if let Some(printed) = self.printed_token()
            && !(self.spec.is_relayed() && is_model_key(&printed.variable))
            && let Some(token) = context.sign_ins.token(&self.spec.id)
        {
            secrets.add(token.expose());
            variables.push((&printed.variable, token.expose().into()));
        }
        Ok((command.envs(variables), relays))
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
