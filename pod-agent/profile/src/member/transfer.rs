//! Whole files, which a member sends and fetches only while its keeper answers.

use std::io;
use std::time::Duration;

use agora_api::{Code, Error, Result};
use bytes::Bytes;
use futures::Stream;

use super::Member;
use super::client::Client;
use crate::rules::Stamp;
use crate::{File, Fingerprint, Key, Millis, Value};

const ANSWER_LIMIT: Duration = Duration::from_secs(10);

/// Where the databases that a member sends come from.
pub enum Written {
    /// Its browser last wrote to them at this time, and had begun with the version that has this fingerprint.
    At(Millis, Option<Fingerprint>),
    /// They were in a copy that version 0.1 made.
    InEarlierCopy,
}

impl Member {
    /// Offers an origin's databases, and gives the value that they make. The profile takes it unless it has a later one.
    pub async fn send_database(
        &self,
        origin: &str,
        files: Vec<(File, Bytes)>,
        written: Written,
    ) -> Result<Option<Value>> {
        let key = Key::database(origin);
        let current = self.0.state.lock().replica.get(&key).cloned();
        let last_write = current.as_ref().map_or(0, |entry| entry.stamp.at);
        let held = current.and_then(|entry| entry.value);
        let at = match written {
            Written::At(at, base) if base == held.as_ref().map(Fingerprint::of) => {
                at.max(last_write + 1)
            }
            Written::At(at, _) => at,
            Written::InEarlierCopy => Stamp::OF_EARLIER_COPY,
        };
        let list = files.iter().map(|(file, _)| file.clone());
        let value = (!files.is_empty()).then(|| Value::Database(list.collect()));
        if at <= last_write || value == held {
            return Ok(value);
        }

        let client = self.client()?;
        for (file, contents) in files {
            if !held
                .iter()
                .flat_map(Value::files)
                .any(|known| known.contents == file.contents)
            {
                client.put_file(&file, contents).await?;
            }
        }
        let recorded = self.change(|state| state.replica.record_earlier(&key, value.clone(), at));
        recorded.map_err(|cause| Error::new(Code::LimitReached, cause))?;
        let sent = self.until_sent(ANSWER_LIMIT).await;
        // The keeper drops files that nothing names, so this change cannot wait among the unsent ones.
        let refusal = self.change(|state| {
            let refusal = state.replica.refusal_of(&key).cloned();
            state.replica.withdraw(&key);
            refusal
        });
        sent?;
        match refusal {
            Some(cause) => Err(Error::new(Code::LimitReached, cause)),
            None => Ok(value),
        }
    }

    pub async fn fetch_files(&self, files: &[File]) -> Result<Vec<Bytes>> {
        let mut contents = Vec::new();
        if !files.is_empty() {
            let client = self.client()?;
            for file in files {
                contents.push(client.get_file(file).await?);
            }
        }
        Ok(contents)
    }

    /// What a new member's browser begins with, as a tar archive. It is empty unless version 0.1 made the profile.
    pub async fn fetch_earlier_folder(
        &self,
    ) -> Result<impl Stream<Item = io::Result<Bytes>> + use<>> {
        self.client()?.earlier_folder().await
    }

    fn client(&self) -> Result<Client> {
        if self.0.state.lock().failure.is_some() {
            return Err(self.unavailable("only it has the profile's files"));
        }
        Client::new(&self.0.declared.borrow())
    }
}
