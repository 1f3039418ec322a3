//! Creating cursors, within the budgets of the workspace and of every ancestor.

use agora_api::limits::{self, check_size};
use agora_api::token::TokenHash;
use agora_api::{Code, Cursor, CursorBudget, CursorId, CursorStatus, Error, Grant, Notice, Result};
use jiff::Timestamp;

use crate::record::{free_color, narrow};
use crate::{Record, Team};

/// Live cursors in one workspace, whatever its budget.
const LIVE_CURSORS: usize = 2000;

/// A cursor to create.
#[derive(Debug, Clone)]
pub struct Recruit {
    pub id: CursorId,
    pub name: String,
    pub goal: String,
    pub parent: Option<CursorId>,
    /// What it asks for. It gets the part that its parent has.
    pub grant: Grant,
    pub budget: CursorBudget,
    pub adapter: Option<String>,
    pub token: TokenHash,
}

impl Team {
    pub fn spawn(&mut self, recruit: Recruit, now: Timestamp) -> Result<Cursor> {
        check_size("the goal", &recruit.goal, limits::GOAL_BYTES)?;
        check_size("the name", &recruit.name, limits::NAME_BYTES)?;
        if recruit.name.contains(char::is_control) {
            return Err(Error::invalid("the name must be one line"));
        }
        if self.cursors.contains_key(&recruit.id) {
            return Err(Error::new(
                Code::Conflict,
                format!("cursor {} exists already", recruit.id),
            ));
        }
        self.check_capacity(1)?;
        self.check_room(recruit.parent.as_ref(), 1)?;
        Ok(self.enrol(recruit, now))
    }

    /// Creates a cursor without checking limits. Its parent must exist.
    pub(crate) fn enrol(&mut self, recruit: Recruit, now: Timestamp) -> Cursor {
        let Recruit {
            id,
            name,
            goal,
            parent,
            mut grant,
            budget,
            adapter,
            token,
        } = recruit;
        if let Some(parent) = &parent {
            narrow(&mut grant, &self.cursors[parent].cursor.grant);
        }
        let events_from = self.announce(Notice::CursorCreated {
            cursor: id.clone(),
            parent: parent.clone(),
        });
        let cursor = Cursor {
            id: id.clone(),
            workspace: self.workspace.clone(),
            name,
            goal,
            parent,
            grant,
            status: CursorStatus::Pending,
            color: free_color(self.live()),
            progress: None,
            reason: None,
            result: None,
            usage: None,
            adapter,
            created_at: now,
            ended_at: None,
            paused_by_admin: false,
        };
        self.insert(Record {
            cursor,
            token,
            budget,
            activity: CursorStatus::Pending,
            paused_by: None,
            since: now,
            inbox: Default::default(),
            object: None,
            events_from,
            request: Default::default(),
            is_script: false,
            medium: Default::default(),
            leaving: false,
            progress_logged_at: None,
        });
        self.refresh_status(&id);
        self.cursors[&id].cursor.clone()
    }

    pub(crate) fn check_capacity(&self, more: usize) -> Result<()> {
        if self.live().count() + more > LIVE_CURSORS {
            return Err(Error::new(
                Code::LimitReached,
                format!("a workspace holds {LIVE_CURSORS} live cursors at most"),
            ));
        }
        Ok(())
    }

    /// Whether `parent` can take one more child, with a subtree of `levels` counting that child.
    pub(crate) fn check_room(&self, parent: Option<&CursorId>, levels: u32) -> Result<()> {
        let lineage: Vec<_> = parent
            .iter()
            .flat_map(|parent| self.lineage(parent))
            .collect();
        let too_deep = |whose: String, limit| {
            Err(Error::new(
                Code::LimitReached,
                format!("the tree would be deeper than {whose} max_depth of {limit} allows"),
            ))
        };
        let deepest = self.limits.max_depth.min(limits::DEPTH);
        if lineage.len() as u32 + levels > deepest {
            return too_deep("the workspace's".into(), deepest);
        }
        for (below, ancestor) in (levels..).zip(&lineage) {
            if let Some(limit) = ancestor.budget.max_depth.filter(|limit| below > *limit) {
                return too_deep(format!("{}'s", ancestor.id()), limit);
            }
        }
        let Some(parent) = parent else { return Ok(()) };
        self.record(parent)?.check_live()?;
        let most = lineage
            .iter()
            .filter_map(|above| above.budget.max_cursors)
            .fold(self.limits.max_cursors, u32::min);
        if self
            .children(parent)
            .filter(|child| child.is_live())
            .count()
            >= most as usize
        {
            let message = format!(
                "{parent} has the {most} live children that max_cursors allows; wait for one to end"
            );
            return Err(Error::new(Code::LimitReached, message));
        }
        Ok(())
    }
}
