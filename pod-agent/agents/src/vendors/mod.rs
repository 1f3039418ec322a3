//! What keeps the vendors' programs from obeying a prompt's syntax or a checkout's files.
//!
//! Each program assumes that its user wrote the prompt and trusts the folder. Here strangers and other
//! agents write both, and the program runs beside its module's credentials. So the text is only text,
//! and a checkout gives instructions to the model and nothing to the program.

pub mod claude;
pub mod codex;
pub mod codex_provider;
mod cursor;
mod git;
mod instructions;

use std::path::Path;

use agora_api::Result;
use agora_api::agents::DeclaredModule;

use crate::modules::Module;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Claude,
    Codex,
    Cursor,
}

impl Vendor {
    /// Goes by the name that an ACP agent gives itself, so that it holds for any module that wraps one.
    pub fn of_agent(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let known = [
            ("claude", Self::Claude),
            ("codex", Self::Codex),
            ("cursor", Self::Cursor),
        ];
        known
            .into_iter()
            .find(|(word, _)| name.contains(word))
            .map(|(_, vendor)| vendor)
    }

    /// Cursor reads a checkout's files as it starts, so it has to be known before it can give its name.
    pub fn of_module(module: &DeclaredModule) -> Option<Self> {
        let program = module
            .acp
            .as_ref()
            .and_then(|acp| acp.command.first()?.rsplit('/').next());
        (module.id == "cursor" || matches!(program, Some("agent" | "cursor-agent")))
            .then_some(Self::Cursor)
    }

    /// The ACP mode in which it asks before it acts.
    pub fn asking_mode(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("default"),
            Self::Codex => Some("read-only"),
            Self::Cursor => None,
        }
    }

    /// Refuses a folder with files that the program would obey, and cannot be told to ignore.
    pub async fn check_folder(self, module: &Module, folder: &Path) -> Result<()> {
        match self {
            Self::Claude | Self::Codex => {}
            Self::Cursor => cursor::check_folder(&module.runner, folder).await?,
        }
        git::check_repository(&module.runner, folder).await
    }
}
