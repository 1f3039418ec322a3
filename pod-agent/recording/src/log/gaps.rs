//! Keeping the log within its bounds, and saying where that or a fault has left a gap.

use agora_api::{ActionGap, CursorId, GapReason};
use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;
use serde::Deserialize;
use serde_json::json;

use super::database::Database;

const MAX_GAPS: i64 = 1000;
/// The log is cut by this part of its limit at once, so that it seldom has to be measured.
const PARTS: u64 = 8;

impl Database {
    pub(super) fn add_gap(
        &self,
        id: i64,
        reason: GapReason,
        tree: Option<&str>,
        until: i64,
    ) -> Result<()> {
        self.run(
            "INSERT INTO gaps VALUES (?, ?, ?, ?)",
            params![id, json!(reason).as_str(), tree, until],
        )?;
        self.run(
            "DELETE FROM gaps WHERE rowid <= last_insert_rowid() - ? AND reason NOT IN ('expired', 'full')",
            [MAX_GAPS],
        )
    }

    /// The gaps with an id above `after`, up to `last`.
    pub(super) fn gaps(&self, after: i64, last: i64) -> Result<Vec<ActionGap>> {
        let mut select = self.connection.prepare_cached(
            "SELECT id, reason, tree, until FROM gaps WHERE id > ? AND id <= ? ORDER BY id",
        )?;
        let gaps = select.query_and_then([after, last], |row| {
            let reason = GapReason::deserialize(json!(row.get_ref(1)?.as_str()?))?;
            let cursor = row.get_ref(2)?.as_str_or_null()?.map(CursorId::from);
            Ok(ActionGap {
                id: row.get::<_, i64>(0)? as u64,
                message: describe(reason, cursor.as_ref()),
                until: Timestamp::from_microsecond(row.get(3)?)?,
                reason,
                cursor,
            })
        })?;
        gaps.collect()
    }

    pub fn drop_older_than(&self, oldest: Timestamp) -> Result<()> {
        let first_kept = "SELECT id FROM actions WHERE time >= ? ORDER BY id LIMIT 1";
        let first_kept = self.number(first_kept, [oldest.as_microsecond()])?;
        let last = "SELECT max(id) FROM actions WHERE id < ?";
        match self.number(last, [first_kept.unwrap_or(i64::MAX)])? {
            Some(last) => self.drop_through(last, GapReason::Expired, None),
            None => Ok(()),
        }
    }

    /// A tree of cursors that has over half of the log loses its own oldest actions. So one that floods the log cannot
    /// push out the actions of the others, as long as those fit in the other half.
    pub fn keep_within(&self, limit: u64) -> Result<()> {
        let pragma = |name| Ok::<_, anyhow::Error>(self.number(name, [])?.unwrap_or(0) as u64);
        let pages = pragma("PRAGMA page_count")? - pragma("PRAGMA freelist_count")?;
        if pages * pragma("PRAGMA page_size")? <= limit {
            return Ok(());
        }
        let mut select = self.connection.prepare(
            "SELECT tree, sum(octet_length(json)) AS bytes FROM actions GROUP BY tree ORDER BY bytes DESC",
        )?;
        let trees = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let trees: Vec<(String, i64)> = trees.collect::<Result<_, _>>()?;
        let total: i64 = trees.iter().map(|(_, bytes)| bytes).sum();
        let greediest = trees.first().filter(|(_, bytes)| *bytes > total / 2);
        let tree = greediest.map(|(tree, _)| tree.as_str());

        let mut select = self.connection.prepare(
            "SELECT id, octet_length(json) FROM actions WHERE ?1 IS NULL OR tree = ?1 ORDER BY id",
        )?;
        let mut rows = select.query([tree])?;
        let (mut freed, mut last) = (0, 0);
        while freed < total / PARTS as i64
            && let Some(row) = rows.next()?
        {
            last = row.get(0)?;
            freed += row.get::<_, i64>(1)?;
        }
        drop(rows);
        self.drop_through(last, GapReason::Full, tree)
    }

    /// Drops the actions up to `last`, of one tree or of all. One gap takes the place of those that were among them.
    fn drop_through(&self, last: i64, reason: GapReason, tree: Option<&str>) -> Result<()> {
        let among = "id <= ?1 AND (?2 IS NULL OR tree = ?2)";
        let values = params![last, tree];
        let Some(until) = self.number(
            &format!("SELECT max(time) FROM actions WHERE {among}"),
            values,
        )?
        else {
            return Ok(());
        };
        self.run(&format!("DELETE FROM actions WHERE {among}"), values)?;
        self.run(&format!("DELETE FROM gaps WHERE {among}"), values)?;
        self.add_gap(last, reason, tree, until)
    }
}

fn describe(reason: GapReason, tree: Option<&CursorId>) -> String {
    let sentence = match (reason, tree) {
        (GapReason::Full, Some(root)) => {
            return format!(
                "Earlier actions of {root} and its descendants were dropped, as they took over half of a full log."
            );
        }
        (GapReason::Full, None) => "Earlier actions were dropped, as the log was full.",
        (GapReason::Expired, _) => "Earlier actions were dropped, as they were too old to keep.",
        (GapReason::Killed, _) => {
            "The workspace stopped without warning. Its last actions before that may be missing."
        }
        (GapReason::Unwritten, _) => "Actions are missing here, as the disk was full or too slow.",
        (GapReason::Damaged, _) => "Earlier actions were lost, as the log's file was damaged.",
    };
    sentence.into()
}
