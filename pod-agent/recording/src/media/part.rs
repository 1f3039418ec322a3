//! A part of video as it is stored: the encoder's frames in a file that is only appended to.
//!
//! The file begins with the line `agora video 1` and the screen's width and height. Each record then has its kind in one
//! byte, its time in milliseconds from the part's start, its length, and a frame in Annex B form. Numbers take four
//! bytes, high byte first. A kill can only cut the last record short, so all before that stays playable.

use agora_api::Size;
use bytes::{Buf, BufMut};

const FIRST_LINE: &[u8] = b"agora video 1\n";

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Kind {
    Keyframe = 1,
    Frame = 2,
    /// It has no frame, and says that the screen was still being recorded at its time.
    Still = 3,
}

#[derive(Debug, PartialEq)]
pub struct Record<'a> {
    pub kind: Kind,
    pub at_ms: u32,
    pub frame: &'a [u8],
}

#[derive(Debug, PartialEq)]
pub struct Part<'a> {
    pub screen: Size,
    pub records: Vec<Record<'a>>,
}

pub fn header(screen: Size) -> Vec<u8> {
    let mut header = FIRST_LINE.to_vec();
    header.put_u32(screen.width);
    header.put_u32(screen.height);
    header
}

impl Record<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![self.kind as u8];
        bytes.put_u32(self.at_ms);
        bytes.put_u32(self.frame.len() as u32);
        bytes.put_slice(self.frame);
        bytes
    }
}

impl<'a> Part<'a> {
    /// Reads as far as the file is whole. It gives `None` if that is not as far as a keyframe.
    pub fn read(file: &'a [u8]) -> Option<Self> {
        let mut rest = file.strip_prefix(FIRST_LINE)?;
        let screen = Size {
            width: rest.try_get_u32().ok()?,
            height: rest.try_get_u32().ok()?,
        };
        let records: Vec<_> = std::iter::from_fn(|| next_record(&mut rest)).collect();
        (records.first()?.kind == Kind::Keyframe).then_some(Self { screen, records })
    }

    pub fn duration_ms(&self) -> u32 {
        self.records.last().map_or(0, |record| record.at_ms)
    }
}

fn next_record<'a>(rest: &mut &'a [u8]) -> Option<Record<'a>> {
    let byte = rest.try_get_u8().ok()?;
    let kinds = [Kind::Keyframe, Kind::Frame, Kind::Still];
    let kind = kinds.into_iter().find(|kind| *kind as u8 == byte)?;
    let at_ms = rest.try_get_u32().ok()?;
    let length = rest.try_get_u32().ok()? as usize;
    let frame = rest.split_off(..length)?;
    Some(Record { kind, at_ms, frame })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_ends_anywhere_has_the_frames_that_were_written_whole() {
        let mut file = header(Size::default());
        let mut ends = Vec::new();
        for (kind, at_ms) in [(Kind::Keyframe, 0), (Kind::Frame, 70), (Kind::Frame, 90)] {
            let frame = &[9; 20];
            file.extend(Record { kind, at_ms, frame }.to_bytes());
            ends.push(file.len());
        }
        // A node that loses power may leave zeros where the last writes would have been.
        file.extend([0; 30]);
        for length in 0..=file.len() {
            let found = Part::read(&file[..length]).map_or(0, |part| part.records.len());
            assert_eq!(found, ends.iter().filter(|end| **end <= length).count());
        }
    }
}
