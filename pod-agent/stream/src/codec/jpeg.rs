//! Whole-screen JPEG files, from libjpeg-turbo.

use std::time::Instant;

use agora_api::Size;
use agora_desktop::capture::{Change, Picture};
use turbojpeg::{Compressor, Subsamp, YuvPlanesImage};
use yuv::{YuvRange, YuvStandardMatrix};

use super::i420::Layout;
use super::{EncodeError, Encoder, Frame};

const QUALITY: i32 = 80;

pub struct Jpeg {
    compressor: Compressor,
    screen: Size,
    layout: Layout,
    planes: Vec<u8>,
}

impl Jpeg {
    pub fn new(screen: Size) -> Result<Self, EncodeError> {
        let mut compressor = Compressor::new()?;
        compressor.set_quality(QUALITY)?;
        let layout = Layout::new(screen, YuvRange::Full, YuvStandardMatrix::Bt601);
        Ok(Self {
            compressor,
            screen,
            planes: vec![0; layout.bytes()],
            layout,
        })
    }
}

impl Encoder for Jpeg {
    fn encode(
        &mut self,
        picture: Picture<'_>,
        change: &Change,
        _key: bool,
    ) -> Result<Frame, EncodeError> {
        let taken = Instant::now();
        self.layout.update(&mut self.planes, picture, change)?;
        let [y_plane, u_plane, v_plane] = self.layout.split(&mut self.planes).map(|plane| &*plane);
        let image = YuvPlanesImage {
            y_plane,
            u_plane,
            v_plane,
            y_stride: self.layout.luma_stride(),
            u_stride: self.layout.chroma_stride(),
            v_stride: self.layout.chroma_stride(),
            width: picture.width,
            height: picture.height,
            subsamp: Subsamp::Sub2x2,
        };
        let data = self.compressor.compress_yuv_planes_to_vec(&image)?.into();
        Ok(Frame {
            taken,
            data,
            key: true,
            screen: self.screen,
        })
    }

    fn can_refine(&self) -> bool {
        false
    }
}
