//! Reading a page of the log. It costs the same however long the log is.

use agora_api::{ActionGap, ActionPage, CursorId};
use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::database::Database;

#[derive(Debug, Clone)]
pub struct Selection {
    /// `None` selects everyone's actions, people's too.
    pub cursors: Option<Cursors>,
    /// Only ids between these two are selected.
    pub since: u64,
    pub before: u64,
    pub end: End,
    pub most: usize,
}

/// Which end of the selection a page is taken from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    Oldest,
    Newest,
}

#[derive(Debug, Clone)]
pub struct Cursors {
    /// Each with the time when it was made. What is older was done by an earlier cursor that had its id.
    pub members: Vec<(CursorId, Timestamp)>,
    /// The root of their tree, if that is still known.
    pub tree: Option<CursorId>,
}

impl Cursors {
    fn are_touched_by(&self, gap: &ActionGap) -> bool {
        let is_of_another_tree =
            matches!((&gap.cursor, &self.tree), (Some(theirs), Some(own)) if theirs != own);
        !is_of_another_tree && self.members.iter().any(|(_, made)| *made <= gap.until)
    }
}

impl Database {
    pub fn read(&self, selection: &Selection) -> Result<ActionPage> {
        let since = selection.since.min(self.last_id) as i64;
        let before = selection.before.min(self.last_id + 1) as i64;
        let mut ids = self.ids(selection, since, before)?;
        let more = ids.len() > selection.most;
        ids.truncate(selection.most);

        // The page covers the ids above the first of these, up to the second.
        let (after, last) = match (selection.end, ids.last()) {
            (End::Oldest, Some(id)) if more => (since, *id),
            (End::Newest, Some(id)) if more => (*id - 1, before - 1),
            _ => (since, before - 1),
        };
        let mut gaps = self.gaps(after, last)?;
        if let Some(cursors) = &selection.cursors {
            gaps.retain(|gap| cursors.are_touched_by(gap));
        }

        ids.sort_unstable();
        let mut select = self
            .connection
            .prepare_cached("SELECT json FROM actions WHERE id = ?")?;
        let mut items = Vec::with_capacity(ids.len());
        for id in ids {
            let json: String = select.query_row([id], |row| row.get(0))?;
            items.push(serde_json::from_str(&json)?);
        }
        Ok(ActionPage {
            items,
            gaps,
            next: last.max(since) as u64,
            more,
        })
    }

    /// Up to one more than a page holds, beginning at the selection's end.
    fn ids(&self, selection: &Selection, mut since: i64, mut before: i64) -> Result<Vec<i64>> {
        let most = selection.most + 1;
        let order = match selection.end {
            End::Oldest => "ASC",
            End::Newest => "DESC",
        };
        let select = |condition: &str| {
            self.connection.prepare_cached(&format!(
                "SELECT id FROM actions WHERE id > ? AND id < ? {condition} ORDER BY id {order} LIMIT ?"
            ))
        };
        let Some(cursors) = &selection.cursors else {
            let mut select = select("")?;
            let ids = select.query_map([since, before, most as i64], |row| row.get(0))?;
            return Ok(ids.collect::<Result<_, _>>()?);
        };
        let mut select = select("AND cursor = ? AND time >= ?")?;
        let mut ids = Vec::<i64>::new();
        for (cursor, made) in &cursors.members {
            let made = made.as_microsecond();
            let values = params![since, before, cursor.as_str(), made, most as i64];
            for id in select.query_map(values, |row| row.get(0))? {
                ids.push(id?);
            }
            ids.sort();
            if selection.end == End::Newest {
                ids.reverse();
            }
            ids.truncate(most);
            // Once there are enough, the other cursors need be searched only as far as these reach.
            match (ids.get(most - 1), selection.end) {
                (Some(id), End::Oldest) => before = *id,
                (Some(id), End::Newest) => since = *id,
                (None, _) => {}
            }
        }
        Ok(ids)
    }
}
