//! Why a session starts, which gives it its first title and its cursor a goal.

use agora_api::CredentialNames;
use agora_api::agents::SavedSession;

use super::title_from;

pub enum Origin {
    /// With the credentials that they grant it.
    Person(CredentialNames),
    History(SavedSession),
    /// With the goal of the unattended loop's task.
    Task(String),
}

impl Origin {
    pub fn saved(&self) -> Option<&SavedSession> {
        match self {
            Self::History(saved) => Some(saved),
            Self::Person(_) | Self::Task(_) => None,
        }
    }

    /// The branch that it has to run on.
    pub fn branch(&self) -> Option<&str> {
        self.saved()?.branch.as_deref()
    }

    pub fn title(&self) -> Option<String> {
        match self {
            Self::Person(_) => None,
            Self::History(saved) => saved.title.clone(),
            Self::Task(goal) => Some(title_from(goal)),
        }
    }

    pub fn credentials(&self) -> CredentialNames {
        match self {
            Self::Person(granted) => granted.clone(),
            Self::History(saved) => saved.credentials.clone(),
            Self::Task(_) => CredentialNames::new(),
        }
    }

    pub fn goal(&self) -> &str {
        match self {
            Self::Person(_) => "Work with a person in the Agent tab",
            Self::History(_) => "Continue an earlier session with a person in the Agent tab",
            Self::Task(goal) => goal,
        }
    }
}
