//! What agents have lately typed into secret fields. A site may repeat it, and so may the agent.

use std::collections::{HashMap, VecDeque};

use agora_api::CursorId;
use agora_credentials::Hider;

const KEPT: usize = 64;
const MAX_SECRET_BYTES: usize = 256;

#[derive(Default)]
pub struct TypedSecrets {
    /// Newest first, each with the root of the tree that typed it.
    values: VecDeque<(CursorId, String)>,
    of_all: Hider,
    of_trees: HashMap<CursorId, Hider>,
}

impl TypedSecrets {
    pub fn add(&mut self, tree: &CursorId, secret: String) {
        let new = (tree.clone(), secret);
        if new.1.len() > MAX_SECRET_BYTES || self.values.contains(&new) {
            return;
        }
        let values = &mut self.values;
        values.push_front(new);
        values.truncate(KEPT);
        self.of_all = Hider::of(values.iter().map(|(_, value)| value));
        let own = values.iter().filter(|(of, _)| of == tree);
        self.of_trees
            .insert(tree.clone(), Hider::of(own.map(|(_, value)| value)));
        self.of_trees
            .retain(|tree, _| values.iter().any(|(of, _)| of == tree));
    }

    pub fn of_all(&self) -> Hider {
        self.of_all.clone()
    }

    pub fn of_tree(&self, tree: &CursorId) -> Hider {
        self.of_trees.get(tree).cloned().unwrap_or_default()
    }
}
