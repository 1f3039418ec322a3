//! Reads one page of a transcript. Whatever is missing from it is a `gap` event in its place.

use std::path::PathBuf;
use std::{fs, io};

use agora_api::agents::TranscriptPage;
use agora_api::{Error, Result};
use serde_json::Value;

use super::{Kept, gap, part_path};

pub struct Reading {
    folder: PathBuf,
    /// The ids that name the page's parts, oldest first.
    parts: Vec<u64>,
    before: u64,
    has_earlier: bool,
    is_cut: bool,
    lost: Option<u64>,
}

impl Reading {
    /// Takes parts from the newest backwards, until they hold `bytes`.
    pub(super) fn new(folder: PathBuf, kept: &Kept, before: u64, bytes: u64) -> Self {
        let mut candidates = kept.parts.range(..before).rev();
        let mut parts = Vec::new();
        let mut taken = 0;
        while taken < bytes
            && let Some((first, size)) = candidates.next()
        {
            parts.push(*first);
            taken += size;
        }
        parts.reverse();
        Self {
            folder,
            parts,
            before,
            has_earlier: candidates.next().is_some(),
            is_cut: kept.is_cut,
            lost: kept.lost.filter(|lost| *lost < before),
        }
    }

    pub fn read(self) -> Result<TranscriptPage> {
        let start = self.parts.first().copied();
        let mut events = Vec::new();
        if self.is_cut && !self.has_earlier {
            events.push(gap(start.unwrap_or(1).saturating_sub(1)));
        }
        for first in &self.parts {
            self.read_part(*first, &mut events)?;
        }
        events.extend(self.lost.map(gap));
        Ok(TranscriptPage {
            events,
            earlier: start.filter(|_| self.has_earlier),
            follow_after: None,
        })
    }

    fn read_part(&self, first: u64, events: &mut Vec<Value>) -> Result<()> {
        let content = match fs::read(part_path(&self.folder, first)) {
            Ok(content) => content,
            // It has made room for newer events since the page was found.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                events.push(gap(first));
                return Ok(());
            }
            Err(error) => return Err(Error::io("could not read the transcript", &error)),
        };
        let mut next = first;
        for line in content.split_inclusive(|byte| *byte == b'\n') {
            let event: Value = serde_json::from_slice(line).unwrap_or_else(|_| gap(next));
            let id = event["id"].as_u64().unwrap_or(next);
            if id >= self.before {
                break;
            }
            next = id + 1;
            events.push(event);
        }
        Ok(())
    }
}
