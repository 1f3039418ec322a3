mod board;
mod credentials;
mod examples;
mod invariants;
mod requests;

use agora_api::token::TokenHash;
use agora_api::{Actor, CursorBudget, CursorId, Permission};
use agora_coordination::{Limits, Recruit, Saved, Team};
use jiff::Timestamp;

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const LIMITS: Limits = Limits {
    max_cursors: 3,
    max_depth: 4,
};

fn team(name: &str) -> Team {
    Team::new(name.into(), LIMITS, Saved::default())
}

fn recruit(id: &str, parent: Option<&str>) -> Recruit {
    Recruit {
        id: id.into(),
        name: id.into(),
        goal: String::new(),
        parent: parent.map(CursorId::from),
        grant: Permission::defaults().into(),
        budget: CursorBudget::default(),
        adapter: None,
        token: TokenHash::of(id),
    }
}

fn agent(id: &str) -> Actor {
    Actor::Cursor(id.into())
}
