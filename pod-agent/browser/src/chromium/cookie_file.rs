//! Keeps a copy of the cookies in the profile.
//!
//! Chromium writes its own store only every 30 s, and never keeps session cookies. The copy is the
//! truth at a start: it replaces that store, so a logout also survives a kill.
//!
//! Changes go to a journal beside the file, until that is as long as the file itself.

use std::io;
use std::sync::Arc;

use agora_api::{Code, Error, Result};
use agora_profile::folder::cookies::{self, FILE, Listed};
use agora_profile::{Key, Logins, Value, edits};
use agora_runner::{Root, Runner};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::events::decoded;
use super::wire::decode;
use crate::journal::Journal;

const JOURNAL: &str = "agora-cookies.changes";
const DAMAGED: &str = "agora-cookies.json.damaged";
const VERSION: u32 = 1;
/// Up to this many cookies take about a block of the disk, as a line of the journal does.
const FEW: usize = 16;

#[derive(Serialize, Deserialize)]
struct Saved<C> {
    #[serde(default)]
    version: u32,
    cookies: Vec<C>,
}

decoded! {
    Versioned { version: u64 }
}

pub struct CookieFile {
    /// What the file and its journal hold together. It is absent if there is no file.
    saved: Option<Arc<Logins>>,
    file_bytes: usize,
    journal: Journal,
}

impl CookieFile {
    /// Refuses a file of a newer format, before Chromium can change anything in the profile.
    pub async fn open(runner: &Runner) -> Result<Self> {
        let journal = async {
            let opened = Journal::open::<(Key, Option<Value>)>(runner, JOURNAL).await;
            opened.map_err(|error| {
                Error::io(format!("could not read {JOURNAL} in the profile"), &error)
            })
        };
        let (file, (journal, changes)) = tokio::try_join!(read(runner), journal)?;
        let (mut saved, file_bytes) = match file {
            Some((cookies, bytes)) => (Some(cookies), bytes),
            None => (None, 0),
        };
        if let Some(cookies) = &mut saved {
            for (key, value) in changes {
                match value {
                    Some(value) => cookies.insert(key, value),
                    None => cookies.remove(&key),
                };
            }
        }
        Ok(Self {
            saved: saved.map(Arc::new),
            file_bytes,
            journal,
        })
    }

    pub fn cookies(&self) -> Option<Arc<Logins>> {
        self.saved.clone()
    }

    /// Writes what has changed, if anything has.
    pub async fn save(&mut self, runner: &Runner, cookies: Arc<Logins>) -> Result<()> {
        let outcome = self.write(runner, cookies).await;
        outcome.map_err(|error| Error::io("could not save the cookies", &error))
    }

    async fn write(&mut self, runner: &Runner, cookies: Arc<Logins>) -> io::Result<()> {
        let Some(saved) = &self.saved else {
            self.journal.remove(runner).await?;
            return self.rewrite(runner, cookies).await;
        };
        if Arc::ptr_eq(saved, &cookies) {
            return Ok(());
        }
        let changes: Vec<_> = edits(saved, &cookies)
            .into_iter()
            .map(|edit| (edit.key, edit.after))
            .collect();
        if changes.is_empty() {
            self.saved = Some(cookies);
            return Ok(());
        }
        if self.journal.bytes() == 0 && cookies.len() <= FEW.max(changes.len()) {
            return self.rewrite(runner, cookies).await;
        }
        // The journal always ends with the newest changes, so one that outlives a rewrite of the file undoes nothing.
        self.journal.append(runner, &changes).await?;
        self.saved = Some(cookies.clone());
        if self.journal.bytes() > self.file_bytes {
            self.rewrite(runner, cookies).await?;
            self.journal.remove(runner).await?;
        }
        Ok(())
    }

    async fn rewrite(&mut self, runner: &Runner, cookies: Arc<Logins>) -> io::Result<()> {
        let mut listed: Vec<_> = cookies
            .iter()
            .filter_map(|(key, value)| Listed::of(key, value))
            .collect();
        listed.sort_by_key(|cookie| cookie.rank);
        let file = serde_json::to_vec(&Saved {
            version: VERSION,
            cookies: listed,
        })?;
        runner.write(Root::Profile, FILE, &file).await?;
        self.file_bytes = file.len();
        self.saved = Some(cookies);
        Ok(())
    }
}

/// The file's cookies, and its length.
async fn read(runner: &Runner) -> Result<Option<(Logins, usize)>> {
    let bytes = match runner.read(Root::Profile, FILE).await {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => {
            return Err(Error::io(
                format!("could not read {FILE} in the profile"),
                &error,
            ));
        }
    };
    let text = String::from_utf8_lossy(&bytes);
    if let Ok(saved) = decode::<Saved<Box<RawValue>>>(&text)
        && saved.version == VERSION
    {
        return Ok(Some((cookies::from_list(&saved.cookies), bytes.len())));
    }
    if let Ok(Versioned { version }) = decode(&text)
        && version > u64::from(VERSION)
    {
        let message = format!(
            "the browser could not start: {FILE} in its profile has version {version}, and this release of Agora \
             reads only version {VERSION}; use the newer release that wrote it"
        );
        return Err(Error::new(Code::Unavailable, message));
    }
    tracing::warn!(
        "{FILE} is damaged, so it is kept as {DAMAGED} and only Chromium's own cookies are used"
    );
    let moved = runner.rename(Root::Profile, FILE, DAMAGED).await;
    moved.map_err(|error| Error::io(format!("could not set the damaged {FILE} aside"), &error))?;
    Ok(None)
}
