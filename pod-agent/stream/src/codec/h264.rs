//! H.264 access units in Annex B form, from GStreamer's x264enc.
//!
//! Pictures go straight into the encoder's pad, so a frame is encoded on the caller's thread, with
//! no queue and no copy. GStreamer is initialised here, when the first viewer needs it.

use std::time::Instant;

use agora_api::Size;
use agora_desktop::capture::{Change, Picture};
use gstreamer::prelude::*;
use gstreamer::{self as gst, FlowError};
use gstreamer_app::AppSink;
use gstreamer_video::DownstreamForceKeyUnitEvent;
use yuv::{YuvRange, YuvStandardMatrix};

use super::backlog::Backlog;
use super::i420::Layout;
use super::{EncodeError, Encoder, Frame};

/// The rate that x264 budgets for. At a lower one, frames are as large and the bit rate falls.
const FRAME_RATE: usize = 30;
/// x264's constant rate factor. With `qcomp=1` it does not vary with the picture's complexity.
const QUALITY: usize = 20;
/// The peak bit rate, per pixel of the screen: 8 Mbit/s at 1280×800.
const BITS_PER_PIXEL_SECOND: usize = 8;
const BURST_MS: usize = 300;
/// Slices cost CPU, so a screen gets another thread only when one might not keep up.
const PIXELS_PER_THREAD: usize = 1920 * 1200;
/// Limited range, the BT.601 matrix, and the sRGB curve and primaries that apps draw with.
/// Chromium decodes the BT.709 matrix with visibly too little blue.
const COLORIMETRY: &str = "2:4:7:1";

pub struct H264 {
    pipeline: gst::Pipeline,
    input: gst::Pad,
    output: AppSink,
    screen: Size,
    layout: Layout,
    planes: gst::Buffer,
    backlog: Backlog,
    frames: u64,
}

impl H264 {
    pub fn new(screen: Size) -> Result<Self, EncodeError> {
        gst::init()?;
        let layout = Layout::new(screen, YuvRange::Limited, YuvStandardMatrix::Bt601);
        let pixels = layout.width * layout.height;
        let bytes_per_second = pixels * BITS_PER_PIXEL_SECOND / 8;
        let pipeline = launch(bytes_per_second, pixels.div_ceil(PIXELS_PER_THREAD))?;
        let encoder = Self {
            input: pipeline
                .by_name("encoder")
                .and_then(|x264| x264.static_pad("sink"))
                .expect("named in `launch`"),
            output: pipeline
                .by_name("output")
                .and_downcast()
                .expect("named in `launch`"),
            planes: gst::Buffer::from_mut_slice(vec![0; layout.bytes()]),
            backlog: Backlog::new(
                bytes_per_second / FRAME_RATE,
                bytes_per_second * BURST_MS / 1000,
            ),
            frames: 0,
            pipeline,
            screen,
            layout,
        };
        encoder.start()?;
        Ok(encoder)
    }

    fn start(&self) -> Result<(), EncodeError> {
        self.pipeline.set_state(gst::State::Playing)?;
        let caps = gst::Caps::builder("video/x-raw")
            .field("format", "I420")
            .field("width", self.layout.width as i32)
            .field("height", self.layout.height as i32)
            .field("framerate", gst::Fraction::new(FRAME_RATE as i32, 1))
            .field("colorimetry", COLORIMETRY)
            .build();
        self.send(gst::event::StreamStart::new("screen"))?;
        self.send(gst::event::Caps::new(&caps))?;
        self.send(gst::event::Segment::new(&gst::FormattedSegment::<
            gst::ClockTime,
        >::new()))
    }

    fn send(&self, event: gst::Event) -> Result<(), EncodeError> {
        if self.input.send_event(event) {
            Ok(())
        } else {
            Err(FlowError::NotNegotiated.into())
        }
    }
}

fn launch(bytes_per_second: usize, threads: usize) -> Result<gst::Pipeline, EncodeError> {
    let kilobits = bytes_per_second * 8 / 1000;
    let description = format!(
        "x264enc name=encoder speed-preset=ultrafast tune=zerolatency threads={threads} aud=false \
           pass=qual quantizer={QUALITY} bitrate={kilobits} vbv-buf-capacity={BURST_MS} \
           option-string=keyint=infinite:qcomp=1 \
         ! video/x-h264,stream-format=byte-stream,profile=constrained-baseline \
         ! appsink name=output sync=false async=false enable-last-sample=false"
    );
    let pipeline = gst::parse::launch_full(&description, None, gst::ParseFlags::FATAL_ERRORS)?;
    Ok(pipeline
        .downcast()
        .expect("several elements make a pipeline"))
}

impl Encoder for H264 {
    fn encode(
        &mut self,
        picture: Picture<'_>,
        change: &Change,
        key: bool,
    ) -> Result<Frame, EncodeError> {
        let taken = Instant::now();
        let planes = self.planes.make_mut();
        planes.set_pts(gst::ClockTime::SECOND * self.frames / FRAME_RATE as u64);
        self.frames += 1;
        self.layout
            .update(&mut planes.map_writable()?, picture, change)?;
        if key {
            self.send(
                DownstreamForceKeyUnitEvent::builder()
                    .all_headers(true)
                    .build(),
            )?;
        }
        self.input.chain(self.planes.clone())?;
        let sample = self.output.try_pull_sample(gst::ClockTime::SECOND);
        let unit = sample
            .and_then(|sample| sample.buffer_owned())
            .ok_or(FlowError::Error)?;
        self.backlog.record(unit.size());
        let data = unit.map_readable()?.to_vec().into();
        Ok(Frame {
            taken,
            data,
            key: !unit.flags().contains(gst::BufferFlags::DELTA_UNIT),
            screen: self.screen,
        })
    }

    fn can_refine(&self) -> bool {
        self.backlog.may_be_blurred()
    }
}

impl Drop for H264 {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
