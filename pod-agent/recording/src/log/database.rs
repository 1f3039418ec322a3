//! The log's SQLite file, and the changes that are made to it.

use std::path::Path;

use agora_api::{CursorId, GapReason, LoggedAction};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};

use super::{CallKey, Row};

pub const FILE: &str = "actions.db";
const FORMAT: u32 = 1;
/// Times are in microseconds. `running` has the calls that are taking long. `unsettled` has a row from the first call
/// until a clean stop.
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE actions (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, cursor TEXT, tree TEXT NOT NULL, json TEXT NOT NULL) STRICT;
    CREATE INDEX actions_of_cursor ON actions (cursor, id, time);
    CREATE TABLE gaps (id INTEGER NOT NULL, reason TEXT NOT NULL, tree TEXT, until INTEGER NOT NULL) STRICT;
    CREATE TABLE running (key INTEGER PRIMARY KEY, tree TEXT NOT NULL, json TEXT NOT NULL) STRICT;
    CREATE TABLE unsettled (one INTEGER PRIMARY KEY) STRICT;
    PRAGMA user_version = 1;
    COMMIT;";
/// A node that loses power loses the last commits, whose ids a reader may have seen. So they are not given again.
const IDS_SKIPPED_AFTER_KILL: u64 = 100_000;

#[derive(Debug)]
pub enum Change {
    Unsettled,
    Settled,
    Running(CallKey, Box<Row>),
    Ended(Option<CallKey>, Box<Row>),
    /// Its id is 0 until it has been given one.
    Gap {
        id: u64,
        reason: GapReason,
        until: Timestamp,
    },
}

impl Change {
    pub fn gap(reason: GapReason) -> Self {
        Self::Gap {
            id: 0,
            reason,
            until: Timestamp::now(),
        }
    }
}

pub struct Database {
    pub(super) connection: Connection,
    pub last_id: u64,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let connection = Connection::open(folder.join(FILE))?;
        // As for the state, an exclusive lock spares WAL the shared memory that NFS lacks. Without spilling, a
        // transaction stays in memory until it is committed, and so can wait there while the disk is full.
        connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA journal_size_limit = 1048576; PRAGMA cache_size = -512; PRAGMA cache_spill = OFF;
             PRAGMA secure_delete = FAST;",
        )?;
        connection.set_prepared_statement_cache_capacity(32);
        match connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? {
            0 => connection.execute_batch(SCHEMA)?,
            found => ensure!(
                found == FORMAT,
                "a newer Agora wrote it, in format {found}; this one reads format {FORMAT}"
            ),
        }
        let mut database = Self {
            connection,
            last_id: 0,
        };
        for table in ["actions", "gaps"] {
            let last = database.number(&format!("SELECT max(id) FROM {table}"), [])?;
            database.last_id = database.last_id.max(last.unwrap_or(0) as u64);
        }
        Ok(database)
    }

    /// The changes that account for a kill of the last process, if it was killed. This one began at `started`.
    pub fn recovery(&mut self, started: Timestamp) -> Result<Vec<Change>> {
        if self.number("SELECT max(one) FROM unsettled", [])?.is_none() {
            return Ok(Vec::new());
        }
        self.last_id += IDS_SKIPPED_AFTER_KILL;
        let mut select = self
            .connection
            .prepare("SELECT tree, json FROM running ORDER BY key")?;
        let rows = select.query_and_then([], |row| {
            let row = Row {
                tree: CursorId::from(row.get_ref(0)?.as_str()?),
                action: serde_json::from_str(row.get_ref(1)?.as_str()?)?,
            };
            Ok(Change::Ended(None, row.into()))
        })?;
        let mut changes: Vec<_> = rows.collect::<Result<_>>()?;
        changes.push(Change::Gap {
            id: 0,
            reason: GapReason::Killed,
            until: started,
        });
        changes.push(Change::Settled);
        Ok(changes)
    }

    /// A change keeps the id that it is given, in case it has to be applied again after a commit that failed.
    pub fn apply(&mut self, change: &mut Change) -> Result<()> {
        match change {
            Change::Unsettled => self.run("REPLACE INTO unsettled VALUES (1)", []),
            Change::Settled => {
                self.run("DELETE FROM running", [])?;
                self.run("DELETE FROM unsettled", [])
            }
            Change::Running(CallKey(key), row) => self.run(
                "REPLACE INTO running VALUES (?, ?, ?)",
                params![*key as i64, row.tree.as_str(), json(&row.action)],
            ),
            Change::Ended(running, row) => {
                if let Some(CallKey(key)) = running {
                    self.run("DELETE FROM running WHERE key = ?", [*key as i64])?;
                }
                let Row { action, tree } = &mut **row;
                self.give_id(&mut action.id);
                let cursor = action.cursor.as_ref().map(CursorId::as_str);
                let (id, time) = (action.id as i64, action.time.as_microsecond());
                self.run(
                    "INSERT INTO actions VALUES (?, ?, ?, ?, ?)",
                    params![id, time, cursor, tree.as_str(), json(action)],
                )
            }
            Change::Gap { id, reason, until } => {
                self.give_id(id);
                self.run("DELETE FROM gaps WHERE id = ?", [*id as i64])?;
                self.add_gap(*id as i64, *reason, None, until.as_microsecond())
            }
        }
    }

    fn give_id(&mut self, id: &mut u64) {
        if *id == 0 {
            self.last_id += 1;
            *id = self.last_id;
        }
    }

    pub fn is_in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    /// Makes the commits so far outlast a loss of power.
    pub fn sync(&self) -> Result<()> {
        let checkpoint = "PRAGMA wal_checkpoint(PASSIVE)";
        Ok(self.connection.query_row(checkpoint, [], |_| Ok(()))?)
    }

    /// The first change begins a transaction.
    pub(super) fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        if !self.is_in_transaction() {
            self.connection.prepare_cached("BEGIN")?.execute([])?;
        }
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        self.run("COMMIT", [])
    }

    pub fn roll_back(&self) {
        let _ = self.run("ROLLBACK", []);
    }

    /// The value of a query that gives one number or nothing.
    pub(super) fn number(&self, sql: &str, values: impl Params) -> Result<Option<i64>> {
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query(values)?;
        Ok(rows.next()?.map(|row| row.get(0)).transpose()?.flatten())
    }
}

fn json(action: &LoggedAction) -> String {
    serde_json::to_string(action).expect("an action is plain data")
}
