//! The workspace's cursors, as the agents crate may use them.

use agora_agents::{Ending, Host, Identity};
use agora_api::agents::Usage;
use agora_api::token::{TokenHash, WorkspaceKey};
use agora_api::{CursorId, CursorStatus, Grant, Permission, Result, WorkspaceId, limits};
use agora_coordination::Recruit;
use jiff::Timestamp;
use tokio::sync::watch;

use crate::state::Ledger;
use crate::workspace::new_identity;

pub struct Cursors {
    pub workspace: WorkspaceId,
    pub key: WorkspaceKey,
    pub ledger: Ledger,
}

impl Host for Cursors {
    fn create_cursor(
        &self,
        adapter: &str,
        name: &str,
        goal: &str,
        grant: Grant,
    ) -> Result<Identity> {
        let identity = new_identity(&self.workspace, &self.key, adapter);
        let recruit = Recruit {
            id: identity.cursor.clone(),
            name: name.into(),
            goal: goal.into(),
            parent: None,
            grant,
            budget: Default::default(),
            adapter: Some(adapter.into()),
            token: TokenHash::of(&identity.token),
        };
        self.ledger
            .apply(|state| state.team.spawn(recruit, Timestamp::now()))
            .map(|_| identity)
    }

    fn end_cursor(&self, cursor: &CursorId, ending: Ending) {
        let now = Timestamp::now();
        let note =
            |reason: &str| reason[..reason.floor_char_boundary(limits::NOTE_BYTES)].to_owned();
        // The only refusal is that it has ended already.
        let _ = self.ledger.apply(|state| {
            state.team.record(cursor)?.check_live()?;
            match ending {
                Ending::Done(result) => state.team.complete(cursor, result, now),
                Ending::Closed(result) => {
                    let children = state.team.children(cursor);
                    let children: Vec<_> = children.map(|child| child.id().clone()).collect();
                    for child in &children {
                        // Ending one may have pushed out another that had ended long ago.
                        let _ = state.team.cancel(child, "its session was stopped", now);
                    }
                    state.team.complete(cursor, result.into(), now)
                }
                Ending::Failed(reason) => state.team.fail(cursor, note(&reason), now),
                Ending::Cancelled(reason) => state.team.cancel(cursor, &note(&reason), now),
            }
        });
    }

    fn set_usage(&self, cursor: &CursorId, usage: Usage) {
        // A cursor that has been deleted has nowhere to show it.
        let _ = self
            .ledger
            .apply(|state| state.team.set_usage(cursor, usage));
    }

    fn awaits_person(&self, cursor: &CursorId) -> Option<String> {
        let state = self.ledger.read();
        let cursor = &state.team.record(cursor).ok()?.cursor;
        if cursor.status != CursorStatus::NeedsHuman {
            return None;
        }
        cursor.reason.clone()
    }

    fn is_paused(&self, cursor: &CursorId) -> bool {
        let state = self.ledger.read();
        let record = state.team.record(cursor);
        record.is_ok_and(|record| record.cursor.status == CursorStatus::Paused)
    }

    fn has_permission(&self, cursor: &CursorId, permission: Permission) -> bool {
        let state = self.ledger.read();
        let record = state.team.record(cursor);
        record.is_ok_and(|record| record.cursor.grant.permissions.contains(&permission))
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.ledger.applied()
    }
}
