//! Why a session starts, which gives it its first title and its cursor a goal.

use agora_api::agents::SavedSession;

use super::title_from;

pub enum Origin {
    Person,
    History(SavedSession),
    /// With the goal of the unattended loop's task.
    Task(String),
}

impl Origin {
    pub fn saved(&self) -> Option<&SavedSession> {
        match self {
            Self::History(saved) => Some(saved),
            Self::Person | Self::Task(_) => None,
        }
    }

    /// The branch that it has to run on.
    pub fn branch(&self) -> Option<&str> {
        self.saved()?.branch.as_deref()
    }

    pub fn title(&self) -> Option<String> {
        match self {
            Self::Person => None,
            Self::History(saved) => saved.title.clone(),
            Self::Task(goal) => Some(title_from(goal)),
        }
    }

    pub fn goal(&self) -> &str {
        match self {
            Self::Person => "Work with a person in the Agent tab",
            Self::History(_) => "Continue an earlier session with a person in the Agent tab",
            Self::Task(goal) => goal,
        }
    }
}
