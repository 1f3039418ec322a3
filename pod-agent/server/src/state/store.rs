//! The SQLite file: rows of JSON by kind and key, and the event log.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::path::Path;
use std::time::Instant;

use agora_api::{Code, Error, Result};
use anyhow::{Context, ensure};
use rusqlite::{Connection, ErrorCode, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::log::{self, Entry};
use super::reserve::Reserve;

const FORMAT: u32 = 1;
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE records (kind TEXT, key TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, key)) STRICT;
    CREATE TABLE events (id INTEGER PRIMARY KEY, type TEXT NOT NULL, json TEXT NOT NULL) STRICT;
    PRAGMA user_version = 1;
    COMMIT;";

/// Changes that are written together or not at all.
#[derive(Debug, Default)]
pub struct Batch {
    rows: HashMap<(&'static str, String), Option<String>>,
    pub events: VecDeque<Entry>,
}

impl Batch {
    /// `None` deletes the row.
    pub fn put(&mut self, kind: &'static str, key: impl Display, value: Option<&impl Serialize>) {
        let json =
            value.map(|value| serde_json::to_string(value).expect("stored types are plain data"));
        self.rows.insert((kind, key.to_string()), json);
    }

    pub fn absorb(&mut self, later: Self) {
        self.rows.extend(later.rows);
        log::append(&mut self.events, later.events);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.events.is_empty()
    }
}

/// Frees some room on the volume, and says whether it could.
type MakeRoom = Box<dyn Fn() -> bool + Send>;

pub struct Store {
    connection: Connection,
    reserve: Reserve,
    make_room: MakeRoom,
}

impl Store {
    pub fn open(folder: &Path, make_room: MakeRoom) -> anyhow::Result<Self> {
        let path = folder.join("state.db");
        let mut reserve = Reserve::at(folder);
        let mut connected = connect(&path);
        let failure = connected.as_ref().err();
        let failure = failure.and_then(|error| error.downcast_ref::<rusqlite::Error>());
        if failure.is_some_and(|error| is_full(error, &reserve)) {
            make_room();
            reserve.give_up();
            connected = connect(&path);
        }
        let connection = connected.with_context(|| format!("could not open {}", path.display()))?;
        Ok(Self {
            connection,
            reserve,
            make_room,
        })
    }

    pub fn rows<T: DeserializeOwned>(&self, kind: &str) -> anyhow::Result<Vec<T>> {
        let mut select = self
            .connection
            .prepare("SELECT json FROM records WHERE kind = ?")?;
        let rows = select.query_and_then([kind], |row| {
            Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })?;
        rows.collect::<anyhow::Result<_>>()
            .with_context(|| format!("could not read a stored {kind}"))
    }

    pub fn events(&self) -> anyhow::Result<VecDeque<Entry>> {
        let mut select = self
            .connection
            .prepare("SELECT id, type, json FROM events ORDER BY id")?;
        let entry = |row: &rusqlite::Row| {
            Ok(Entry {
                id: row.get::<_, i64>(0)? as u64,
                kind: row.get(1)?,
                json: row.get(2)?,
            })
        };
        Ok(select.query_map([], entry)?.collect::<Result<_, _>>()?)
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let Err(error) = self.try_write(batch) else {
            return Ok(());
        };
        if !is_full(&error, &self.reserve) {
            let message = format!("could not save the state: {error}");
            return Err(Error::new(Code::Internal, message));
        }
        if (self.make_room)() || self.reserve.give_up() {
            return self.write(batch);
        }
        Err(Error::new(
            Code::DiskFull,
            "the workspace's disk is full, so this is not saved yet; delete some files",
        ))
    }

    /// Returns when to call again, if the reserve is still missing.
    pub fn renew_reserve(&mut self) -> Option<Instant> {
        self.reserve.renew()
    }

    fn try_write(&mut self, batch: &Batch) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction()?;
        let run =
            |sql, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(sql)?.execute(values);
        for ((kind, key), json) in &batch.rows {
            match json {
                Some(json) => run(
                    "REPLACE INTO records VALUES (?, ?, ?)",
                    params![kind, key, json],
                )?,
                None => run(
                    "DELETE FROM records WHERE kind = ? AND key = ?",
                    params![kind, key],
                )?,
            };
        }
        for Entry { id, kind, json } in &batch.events {
            run(
                "REPLACE INTO events VALUES (?, ?, ?)",
                params![*id as i64, kind, json],
            )?;
        }
        if let Some(newest) = batch.events.back() {
            run(
                "DELETE FROM events WHERE id <= ?",
                params![newest.id as i64 - log::KEPT as i64],
            )?;
        }
        transaction.commit()
    }
}

/// SQLite says "full" only for `ENOSPC` from a write. A quota, or a refusal at the sync, is an IO error like any other.
fn is_full(error: &rusqlite::Error, reserve: &Reserve) -> bool {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => true,
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => reserve.is_volume_full(),
        _ => false,
    }
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    let connection = Connection::open(path)?;
    // An exclusive lock keeps a second pod-agent out, and spares WAL the shared memory that NFS lacks.
    let pragmas = connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA wal_autocheckpoint = 200; PRAGMA cache_size = -512; BEGIN EXCLUSIVE; COMMIT;",
    );
    let busy = pragmas
        .as_ref()
        .is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy));
    ensure!(!busy, "another pod-agent is using it");
    pragmas?;
    match connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? {
        0 => connection.execute_batch(SCHEMA)?,
        found => ensure!(
            found == FORMAT,
            "a newer Agora wrote it, in format {found}; this one reads format {FORMAT}"
        ),
    }
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(folder: &Path) -> anyhow::Result<Store> {
        Store::open(folder, Box::new(|| false))
    }

    #[test]
    fn a_newer_format_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        open(folder.path())
            .unwrap()
            .connection
            .execute_batch("PRAGMA user_version = 2")
            .unwrap();
        assert!(format!("{:#}", open(folder.path()).err().unwrap()).contains("a newer Agora"));
    }

    #[test]
    fn a_full_disk_is_named_and_loses_nothing_saved() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = open(folder.path()).unwrap();
        let batch = |text: &str| {
            let mut batch = Batch::default();
            batch.put("note", 1, Some(&text));
            batch
        };
        store.write(&batch("kept")).unwrap();
        store
            .connection
            .execute_batch("PRAGMA max_page_count = 8")
            .unwrap();
        assert_eq!(
            store.write(&batch(&"x".repeat(100_000))).unwrap_err().code,
            Code::DiskFull
        );
        assert_eq!(store.rows::<String>("note").unwrap(), ["kept"]);
    }
}
