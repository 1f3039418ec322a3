//! Takes in the copy that a fork begins with.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use agora_api::{Code, Error, Result};
use agora_coordination::lifecycle::{Admission, Event, Summary};
use agora_runner::{CopyDestination, Root};
use futures::future::try_join_all;
use tokio::io::AsyncRead;

use super::format::{Reader, Version};
use super::{Contents, Copies, Heading, Manifest, roots};

/// The controller may begin an import just before its declaration arrives.
const DECLARATION_WAIT: Duration = Duration::from_secs(5);

impl Copies {
    /// How many bytes are free for a copy. The profile and home may or may not share a volume.
    pub async fn room(&self) -> Result<u64> {
        self.await_runner().await?;
        let mut volumes = HashMap::new();
        for &(root, _) in roots(Contents::Everything) {
            let room = self.setup.runner.room(root).await;
            let room = room.map_err(|error| Error::io("could not measure the volume", &error))?;
            volumes.insert(room.device, room.free_bytes);
        }
        Ok(volumes.into_values().fold(0, u64::saturating_add))
    }

    /// Repeating an import that has succeeded changes nothing.
    pub async fn import(&self, export: impl AsyncRead + Unpin + Send) -> Result<()> {
        let mut has_imported = self.has_imported.lock().await;
        if *has_imported {
            return Ok(());
        }
        self.check_awaits_import().await?;
        let manifest = self.receive(export).await.map_err(|error| {
            // The source has put its own words for what went wrong into the stream.
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
            match cause {
                Some(cause) => Error::clone(cause),
                None => Error::io("could not import the copy", &error),
            }
        })?;
        self.ledger
            .commit(|state| {
                state.desktop.tabs = manifest.tabs;
                state.desktop.apps = manifest.apps;
                state.desktop.numbering = manifest.numbering;
                state.desktop.imported = true;
                Ok(())
            })
            .await?;
        *has_imported = true;
        self.lifecycle.tell(Event::Imported);
        Ok(())
    }

    async fn check_awaits_import(&self) -> Result<()> {
        let mut changes = self.lifecycle.changes();
        let is_declared = |summary: &Summary| summary.admission != Admission::NotYet;
        let _ = tokio::time::timeout(DECLARATION_WAIT, changes.wait_for(is_declared)).await;
        if self.lifecycle.summary().admission != Admission::AwaitingImport {
            let message = "the workspace is not waiting for an import";
            return Err(Error::new(Code::Conflict, message));
        }
        Ok(())
    }

    async fn receive(&self, export: impl AsyncRead + Unpin + Send) -> io::Result<Manifest> {
        let mut reader = Reader::open(export).await?;
        // An upgrade leaves older pods running, and they export as a snapshot is stored.
        if reader.version() == Version::Archive {
            return self.extract(reader).await;
        }
        let mut destinations: Vec<(Root, CopyDestination)> = Vec::new();
        let manifest = loop {
            let root = match serde_json::from_slice(&reader.small_section().await?)? {
                Heading::Round(root) => root,
                Heading::Heartbeat => continue,
                Heading::End(manifest) => break manifest,
            };
            let index = match destinations.iter().position(|(begun, _)| *begun == root) {
                Some(index) => index,
                None => {
                    destinations.push((root, self.setup.runner.copy_to(root).await?));
                    destinations.len() - 1
                }
            };
            destinations[index].1.round(reader.section()).await?;
        };
        let finished = destinations.into_iter().map(|(_, copy)| copy.finish());
        try_join_all(finished).await?;
        Ok(manifest)
    }
}
