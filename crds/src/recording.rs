//! What a workspace keeps of what is done in it.

use agora_api as api;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApiForm, Span, shared::shared_struct};

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    pub struct Recording like api::Recording {
        /// Record the screen, and picture each step in a tab that is not on it.
        pub video: bool,
        /// The age at which actions and video are deleted. With `never`, only their limits on size hold.
        pub keep: Span,
    }
}

impl Default for Recording {
    fn default() -> Self {
        Self::from_api(&api::Recording::default())
    }
}
