//! Which of a module's variables stay out of its container. The controller and the pod-agent both go by this.

use super::{DeclaredModule, LaunchStyle, Secret};

/// Headers that Claude adds to each request, one `Name: value` a line.
pub const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
const CLAUDE_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const ADAPTERS: [&str; 3] = ["claude-agent-acp", "claude-code-acp", "codex-acp"];

/// An API that the pod-agent relays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelApi {
    Anthropic,
    OpenAi,
}

impl ModelApi {
    pub const ALL: [Self; 2] = [Self::Anthropic, Self::OpenAi];

    /// The variables that hold a key to it.
    pub fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", CLAUDE_TOKEN],
            Self::OpenAi => &["CODEX_API_KEY", "OPENAI_API_KEY"],
        }
    }

    /// The variable that says where it is served.
    pub fn base_url(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
        }
    }
}

pub fn is_model_key(name: &str) -> bool {
    ModelApi::ALL.iter().any(|api| api.keys().contains(&name))
}

/// Whether a variable is a key, or has a say in where a key goes.
pub fn is_model_setting(name: &str) -> bool {
    let is_base_url = ModelApi::ALL.iter().any(|api| api.base_url() == name);
    is_model_key(name) || is_base_url || name == CUSTOM_HEADERS
}

impl DeclaredModule {
    /// Whether it runs Claude Code or Codex, which are known to work through the relay. The name that an agent gives
    /// itself comes too late for this, since its container has been made by then.
    pub fn is_relayed(&self) -> bool {
        let style = self.launch.as_ref().map(|launch| launch.style);
        let mut words = self.acp.iter().flat_map(|acp| &acp.command);
        let printed = self.login.as_ref().and_then(|login| login.token.as_ref());
        matches!(style, Some(LaunchStyle::Claude | LaunchStyle::Codex))
            || words.any(|word| ADAPTERS.iter().any(|adapter| word.contains(adapter)))
            || printed.is_some_and(|token| token.variable == CLAUDE_TOKEN)
    }

    /// Moves the model's settings out of `env`, if the module is relayed.
    pub fn withhold_model_settings(&mut self) {
        if self.is_relayed() {
            let settings = self.env.extract_if(.., |name, _| is_model_setting(name));
            let settings = settings.map(|(name, value)| (name, Secret(value)));
            self.model_settings.extend(settings);
        }
    }
}
