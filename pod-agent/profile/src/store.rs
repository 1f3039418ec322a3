//! The SQLite file of a keeper or a member: rows of JSON by kind and key. A write costs only the rows that it names.

use std::path::Path;

use anyhow::{Context, ensure};
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FILE: &str = "profile.db";
const FORMAT: u32 = 1;
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE rows (kind TEXT, key TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, key)) STRICT;
    PRAGMA user_version = 1;
    COMMIT;";
/// The exclusive lock keeps a second process out, and spares WAL the shared memory that NFS lacks. Deleted logins are
/// overwritten.
const PRAGMAS: &str = "
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 1048576; PRAGMA cache_size = -256;
    PRAGMA temp_store = MEMORY; BEGIN EXCLUSIVE; COMMIT;";

pub struct Store(Connection);

/// Changes that are written together or not at all.
pub struct Writing<'a>(rusqlite::Transaction<'a>);

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        Self::connect(&path).with_context(|| format!("could not open {}", path.display()))
    }

    fn connect(path: &Path) -> anyhow::Result<Self> {
        let connection = Connection::open(path)?;
        connection.execute_batch(PRAGMAS)?;
        match connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? {
            0 => connection.execute_batch(SCHEMA)?,
            found => ensure!(
                found == FORMAT,
                "it has version {found}, and this release of Agora reads only version {FORMAT}"
            ),
        }
        Ok(Self(connection))
    }

    pub fn rows<T: DeserializeOwned>(&self, kind: &str) -> anyhow::Result<Vec<T>> {
        let mut select = self.0.prepare("SELECT json FROM rows WHERE kind = ?")?;
        let rows = select.query_and_then([kind], |row| {
            Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })?;
        let rows: anyhow::Result<_> = rows.collect();
        rows.with_context(|| format!("could not read the {kind} rows of {FILE}"))
    }

    pub fn write(
        &mut self,
        fill: impl FnOnce(&Writing) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let writing = Writing(self.0.transaction()?);
        fill(&writing)?;
        Ok(writing.0.commit()?)
    }
}

impl Writing<'_> {
    /// `None` deletes the row. A row that stays as it is costs no write.
    pub fn put(
        &self,
        kind: &str,
        key: &impl Serialize,
        value: Option<impl Serialize>,
    ) -> anyhow::Result<()> {
        const PUT: &str = "INSERT INTO rows VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json";
        const DELETE: &str = "DELETE FROM rows WHERE kind = ? AND key = ?";
        let key = serde_json::to_string(key)?;
        match value {
            Some(value) => {
                let json = serde_json::to_string(&value)?;
                self.0
                    .prepare_cached(PUT)?
                    .execute(params![kind, key, json])?
            }
            None => self.0.prepare_cached(DELETE)?.execute(params![kind, key])?,
        };
        Ok(())
    }
}
