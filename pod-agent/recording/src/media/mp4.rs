//! Makes a stored part into an MP4, without encoding it again.
//!
//! Each frame lasts until the next, so a still screen takes no room and the video keeps real time. The index comes
//! first, so that a player can begin before the download has ended.

use anyhow::{Context, Result};
use bytes::BufMut;
use mp4_atom::{
    Avc1, Avcc, Dinf, Dref, DrefEntry, Encode, Ftyp, Hdlr, Mdhd, Mdia, Minf, Moov, Mvhd, Stbl,
    Stco, Stsc, StscEntry, Stsd, Stss, Stsz, StszSamples, Stts, SttsEntry, Tkhd, Trak, Url, Visual,
    Vmhd,
};

use super::part::{Kind, Part};

const TICKS_PER_SECOND: u32 = 1000;
/// The last frame lasts at least this long.
const LAST_FRAME_MS: u32 = 100;
/// The types of H.264's units that describe the stream, which an MP4 has in its index.
const SEQUENCE_SET: u8 = 7;
const PICTURE_SET: u8 = 8;

#[derive(Default)]
struct Samples {
    data: Vec<u8>,
    sizes: Vec<u32>,
    starts_ms: Vec<u32>,
    /// Their numbers, from 1.
    keyframes: Vec<u32>,
}

pub fn make(part: &Part) -> Result<Vec<u8>> {
    let samples = samples(part);
    let mut file = Vec::new();
    Ftyp {
        major_brand: b"isom".into(),
        minor_version: 512,
        compatible_brands: vec![b"isom".into(), b"avc1".into(), b"mp41".into()],
    }
    .encode(&mut file)?;
    // The index says where the frames begin, which is after itself. That number does not change its length.
    let mut trial = Vec::new();
    index(part, &samples, 0)?.encode(&mut trial)?;
    let frames_at = file.len() + trial.len() + 8;
    index(part, &samples, frames_at as u32)?.encode(&mut file)?;
    file.put_u32(samples.data.len() as u32 + 8);
    file.put_slice(b"mdat");
    file.put_slice(&samples.data);
    Ok(file)
}

fn samples(part: &Part) -> Samples {
    let mut samples = Samples::default();
    for record in part.records.iter().filter(|it| it.kind != Kind::Still) {
        let before = samples.data.len();
        for unit in units(record.frame) {
            if !matches!(type_of(unit), SEQUENCE_SET | PICTURE_SET) {
                samples.data.put_u32(unit.len() as u32);
                samples.data.put_slice(unit);
            }
        }
        samples.sizes.push((samples.data.len() - before) as u32);
        let earliest = samples.starts_ms.last().map_or(0, |last| last + 1);
        samples.starts_ms.push(record.at_ms.max(earliest));
        if record.kind == Kind::Keyframe {
            samples.keyframes.push(samples.sizes.len() as u32);
        }
    }
    samples
}

/// The units of a frame in Annex B form, where each follows `00 00 01` and none ends in a zero.
fn units(frame: &[u8]) -> Vec<&[u8]> {
    let starts: Vec<_> = memchr::memmem::find_iter(frame, &[0, 0, 1]).collect();
    let ends = starts.iter().skip(1).copied().chain([frame.len()]);
    let mut units = Vec::new();
    for (start, end) in starts.iter().zip(ends) {
        let unit = &frame[start + 3..end];
        if let Some(last) = unit.iter().rposition(|byte| *byte != 0) {
            units.push(&unit[..=last]);
        }
    }
    units
}

fn type_of(unit: &[u8]) -> u8 {
    unit[0] & 0x1f
}

fn index(part: &Part, samples: &Samples, frames_at: u32) -> Result<Moov> {
    let last_start = samples.starts_ms.last().copied().unwrap_or(0);
    let duration = part.duration_ms().max(last_start + LAST_FRAME_MS);
    let (width, height) = (part.screen.width as u16, part.screen.height as u16);
    let minf = Minf {
        vmhd: Some(Vmhd::default()),
        dinf: Dinf {
            dref: Dref {
                entries: vec![DrefEntry::Url(Url::default())],
            },
        },
        stbl: table(part, samples, duration, frames_at)?,
        ..Minf::default()
    };
    let track = Trak {
        tkhd: Tkhd {
            track_id: 1,
            duration: duration.into(),
            enabled: true,
            in_movie: true,
            width: width.into(),
            height: height.into(),
            ..Tkhd::default()
        },
        mdia: Mdia {
            mdhd: Mdhd {
                timescale: TICKS_PER_SECOND,
                duration: duration.into(),
                language: "und".into(),
                ..Mdhd::default()
            },
            hdlr: Hdlr {
                handler: b"vide".into(),
                name: "Screen".into(),
            },
            minf,
        },
        ..Trak::default()
    };
    Ok(Moov {
        mvhd: Mvhd {
            timescale: TICKS_PER_SECOND,
            duration: duration.into(),
            rate: 1.into(),
            next_track_id: 2,
            ..Mvhd::default()
        },
        trak: vec![track],
        ..Moov::default()
    })
}

fn table(part: &Part, samples: &Samples, duration: u32, frames_at: u32) -> Result<Stbl> {
    let of_keyframe = units(part.records[0].frame);
    let find = |wanted| {
        let found = of_keyframe.iter().find(|unit| type_of(unit) == wanted);
        found.context("its first frame does not describe the stream")
    };
    let codec = Avc1 {
        visual: Visual {
            data_reference_index: 1,
            width: part.screen.width as u16,
            height: part.screen.height as u16,
            ..Visual::default()
        },
        avcc: Avcc::new(find(SEQUENCE_SET)?, find(PICTURE_SET)?)?,
        ..Avc1::default()
    };
    let starts = &samples.starts_ms;
    let ends = starts.iter().skip(1).chain([&duration]);
    let durations = starts.iter().zip(ends).map(|(start, end)| SttsEntry {
        sample_count: 1,
        sample_delta: end - start,
    });
    Ok(Stbl {
        stsd: Stsd {
            codecs: vec![codec.into()],
        },
        stts: Stts {
            entries: durations.collect(),
        },
        stss: Some(Stss {
            entries: samples.keyframes.clone(),
        }),
        stsc: Stsc {
            entries: vec![StscEntry {
                first_chunk: 1,
                samples_per_chunk: starts.len() as u32,
                sample_description_index: 1,
            }],
        },
        stsz: Stsz {
            samples: StszSamples::Different {
                sizes: samples.sizes.clone(),
            },
        },
        stco: Some(Stco {
            entries: vec![frames_at],
        }),
        ..Stbl::default()
    })
}
