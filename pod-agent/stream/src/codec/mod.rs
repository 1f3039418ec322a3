//! Turns the screen's pixels into frames. Everything here blocks.

mod backlog;
mod h264;
mod i420;
mod jpeg;

use std::time::Instant;

use agora_api::Size;
use agora_desktop::capture::{CaptureError, Change, Picture};
use bytes::Bytes;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    H264,
    Jpeg,
}

impl Format {
    pub fn encoder(self, size: Size) -> Result<Box<dyn Encoder>, EncodeError> {
        Ok(match self {
            Self::H264 => Box::new(h264::H264::new(size)?),
            Self::Jpeg => Box::new(jpeg::Jpeg::new(size)?),
        })
    }
}

/// One encoded picture of the screen.
#[derive(Debug, Clone)]
pub struct Frame {
    pub data: Bytes,
    /// Whether it decodes without the frames before it.
    pub key: bool,
    pub screen: Size,
    /// When its encoding began, just after the screen was read.
    pub taken: Instant,
}

/// Encodes a screen of one size. Its first frame is a keyframe, and must cover the whole screen.
pub trait Encoder: Send {
    /// Encodes `picture`, which differs from the previous one only by `change`.
    fn encode(
        &mut self,
        picture: Picture<'_>,
        change: &Change,
        key: bool,
    ) -> Result<Frame, EncodeError>;

    /// Whether encoding the same picture again would sharpen it.
    fn can_refine(&self) -> bool;
}

#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error(transparent)]
    Capture(#[from] CaptureError),
    #[error("could not convert the screen's colours: {0}")]
    Colours(#[from] yuv::YuvError),
    #[error("could not encode JPEG: {0}")]
    Jpeg(#[from] turbojpeg::Error),
    #[error("could not start GStreamer's x264 encoder: {0}")]
    Launch(#[from] gstreamer::glib::Error),
    #[error("could not start the H.264 encoder: {0}")]
    Start(#[from] gstreamer::StateChangeError),
    #[error("could not prepare a picture for H.264: {0}")]
    Buffer(#[from] gstreamer::glib::BoolError),
    #[error("could not encode H.264: {0}")]
    Flow(#[from] gstreamer::FlowError),
}
