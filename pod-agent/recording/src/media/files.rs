//! The files of the recordings: their names, and which of them must go. It does no IO.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::volume::Volume;

/// Recordings take no more than this, nor more than a fifth of their volume.
const MAX_BYTES: u64 = 1 << 30;
const MAX_FILES: usize = 20_000;
/// They leave this much of the volume free, or a tenth of it if that is less.
const MAX_HEADROOM: u64 = 1 << 30;

/// Times are in milliseconds since 1970. Files sort by their ends, and the first is the first to go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub end: i64,
    pub start: i64,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Video,
    /// A part that is being recorded, or was when the process was killed.
    OpenVideo,
    Picture,
}

impl Name {
    pub fn at(time: i64, kind: Kind) -> Self {
        Self {
            start: time,
            end: time,
            kind,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        match name.split_once('.')? {
            (times, "video") => {
                let (start, end) = times.split_once('-')?;
                Some(Self {
                    start: start.parse().ok()?,
                    end: end.parse().ok()?,
                    kind: Kind::Video,
                })
            }
            (start, "open") => Some(Self::at(start.parse().ok()?, Kind::OpenVideo)),
            (time, "jpg") => Some(Self::at(time.parse().ok()?, Kind::Picture)),
            _ => None,
        }
    }

    pub fn file_name(&self) -> String {
        let Self { start, end, .. } = self;
        match self.kind {
            Kind::Video => format!("{start}-{end}.video"),
            Kind::OpenVideo => format!("{start}.open"),
            Kind::Picture => format!("{start}.jpg"),
        }
    }
}

/// The files that are complete, with their sizes.
#[derive(Default)]
pub struct Files {
    sizes: BTreeMap<Name, u64>,
    bytes: u64,
}

impl Files {
    pub fn add(&mut self, name: Name, bytes: u64) {
        self.bytes += bytes;
        self.bytes -= self.sizes.insert(name, bytes).unwrap_or(0);
    }

    pub fn has(&self, name: Name) -> bool {
        self.sizes.contains_key(&name)
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.is_empty()
    }

    pub fn videos(&self) -> impl Iterator<Item = (Name, u64)> {
        let all = self.sizes.iter().map(|(name, bytes)| (*name, *bytes));
        all.filter(|(name, _)| name.kind == Kind::Video)
    }

    /// Takes out the files that are too old or too many, or that take room which the volume needs.
    pub fn take_excess(&mut self, volume: Volume, keep: Option<Duration>, now: i64) -> Vec<Name> {
        let oldest = keep.map_or(i64::MIN, |keep| now - keep.as_millis() as i64);
        let lacking = headroom(volume).saturating_sub(volume.free);
        let most = MAX_BYTES
            .min(volume.size / 5)
            .min(self.bytes.saturating_sub(lacking));
        self.take_while(|files, name| {
            name.end < oldest || files.bytes > most || files.sizes.len() > MAX_FILES
        })
    }

    pub fn take_older_half(&mut self) -> Vec<Name> {
        let half = self.sizes.len() / 2;
        self.take_while(|files, _| files.sizes.len() > half)
    }

    fn take_while(&mut self, must_go: impl Fn(&Self, Name) -> bool) -> Vec<Name> {
        let mut taken = Vec::new();
        while let Some((&name, &bytes)) = self.sizes.first_key_value()
            && must_go(self, name)
        {
            self.sizes.remove(&name);
            self.bytes -= bytes;
            taken.push(name);
        }
        taken
    }
}

fn headroom(volume: Volume) -> u64 {
    MAX_HEADROOM.min(volume.size / 10)
}

/// Recording goes on a little below the headroom, since old files are making way for it then.
pub fn has_room(volume: Volume) -> bool {
    volume.free >= headroom(volume) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of ten files of 100 bytes go, by their times.
    fn excess(size: u64, free: u64, keep_ms: u64) -> Vec<i64> {
        let mut files = Files::default();
        (1..=10).for_each(|time| files.add(Name::at(time, Kind::Picture), 100));
        let keep = Some(Duration::from_millis(keep_ms));
        let taken = files.take_excess(Volume { size, free }, keep, 10);
        taken.iter().map(|name| name.end).collect()
    }

    #[test]
    fn the_oldest_go_for_their_age_for_their_share_and_for_the_volumes_headroom() {
        assert_eq!(excess(10_000, 5000, 99), [0; 0]);
        assert_eq!(excess(10_000, 5000, 7), [1, 2]);
        assert_eq!(excess(4000, 3000, 99), [1, 2]);
        assert_eq!(excess(10_000, 750, 99), [1, 2, 3]);
        assert_eq!(excess(10_000, 0, 99).len(), 10);
    }
}
