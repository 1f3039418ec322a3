//! Writing one part of video.

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use agora_api::Size;
use bytes::Bytes;
use jiff::Timestamp;

use super::Media;
use super::files::{self, Name};
use super::part::{self, Kind, Record};

/// What the screen showed at a moment.
pub enum Shot {
    Keyframe(Bytes),
    Frame(Bytes),
    /// The same as before.
    Still,
}

/// A part that is open. It is closed when this is dropped.
pub struct Reel {
    media: Media,
    file: File,
    name: Name,
    began: Instant,
    bytes: u64,
}

impl Reel {
    /// The part is listed once it has its first frame, which must be a keyframe taken at `began`.
    pub fn begin(media: &Media, screen: Size, began: Instant) -> io::Result<Self> {
        let name = media.new_name(Timestamp::now() - began.elapsed(), files::Kind::OpenVideo)?;
        let mut reel = Self {
            file: File::create(media.path(name)).map_err(|error| media.after_failure(error))?,
            media: media.clone(),
            name,
            began,
            bytes: 0,
        };
        reel.write(&part::header(screen))?;
        Ok(reel)
    }

    pub fn add(&mut self, shot: &Shot, at: Instant) -> io::Result<()> {
        let (kind, frame) = match shot {
            Shot::Keyframe(frame) => (Kind::Keyframe, &frame[..]),
            Shot::Frame(frame) => (Kind::Frame, &frame[..]),
            Shot::Still => (Kind::Still, &[][..]),
        };
        let at_ms = at.duration_since(self.began).as_millis() as u32;
        self.write(&Record { kind, at_ms, frame }.to_bytes())?;
        self.name.end = self.name.start + i64::from(at_ms);
        let open = &mut self.media.contents().open;
        open.retain(|(name, _)| name.start != self.name.start);
        open.push((self.name, self.bytes));
        open.sort_by_key(|(name, _)| name.start);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes += bytes.len() as u64;
        let written = self.file.write_all(bytes);
        written.map_err(|error| self.media.after_failure(error))
    }
}

impl Drop for Reel {
    fn drop(&mut self) {
        let _ = self.file.sync_data();
        let mut contents = self.media.contents();
        let is_this = |(name, _): &(Name, u64)| name.start == self.name.start;
        match contents.open.iter().position(is_this) {
            Some(index) => {
                contents.open.remove(index);
                self.media.close(&mut contents, self.name, self.bytes);
            }
            None => self.media.delete(&[self.name]),
        }
    }
}
