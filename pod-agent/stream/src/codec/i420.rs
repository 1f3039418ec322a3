//! Keeps a 4:2:0 copy of the screen current, converting only the rows that changed.

use std::ops::Range;

use agora_api::Size;
use agora_desktop::capture::{Change, Picture};
use yuv::{
    BufferStoreMut, YuvConversionMode, YuvError, YuvPlanarImageMut, YuvRange, YuvStandardMatrix,
};

/// Three planes in one allocation, as GStreamer lays out I420: an even size, and rows of whole words.
#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub height: usize,
    range: YuvRange,
    matrix: YuvStandardMatrix,
}

impl Layout {
    pub fn new(screen: Size, range: YuvRange, matrix: YuvStandardMatrix) -> Self {
        let even = |length| (length as usize).next_multiple_of(2);
        Self {
            width: even(screen.width),
            height: even(screen.height),
            range,
            matrix,
        }
    }

    pub fn luma_stride(&self) -> usize {
        self.width.next_multiple_of(4)
    }

    pub fn chroma_stride(&self) -> usize {
        (self.width / 2).next_multiple_of(4)
    }

    pub fn bytes(&self) -> usize {
        (self.luma_stride() + self.chroma_stride()) * self.height
    }

    pub fn split<'a>(&self, planes: &'a mut [u8]) -> [&'a mut [u8]; 3] {
        let (y, chroma) = planes.split_at_mut(self.luma_stride() * self.height);
        let (u, v) = chroma.split_at_mut(chroma.len() / 2);
        [y, u, v]
    }

    pub fn update(
        &self,
        planes: &mut [u8],
        picture: Picture<'_>,
        change: &Change,
    ) -> Result<(), YuvError> {
        for rows in &change.bands {
            self.convert(planes, picture, rows)?;
            self.pad(planes, picture, rows);
        }
        Ok(())
    }

    fn convert(
        &self,
        planes: &mut [u8],
        picture: Picture<'_>,
        rows: &Range<usize>,
    ) -> Result<(), YuvError> {
        let [y, u, v] = self.split(planes);
        let chroma = bytes_of(
            &(rows.start / 2..rows.end.div_ceil(2)),
            self.chroma_stride(),
        );
        let mut band = YuvPlanarImageMut {
            y_plane: BufferStoreMut::Borrowed(&mut y[bytes_of(rows, self.luma_stride())]),
            u_plane: BufferStoreMut::Borrowed(&mut u[chroma.clone()]),
            v_plane: BufferStoreMut::Borrowed(&mut v[chroma]),
            y_stride: self.luma_stride() as u32,
            u_stride: self.chroma_stride() as u32,
            v_stride: self.chroma_stride() as u32,
            width: picture.width as u32,
            height: rows.len() as u32,
        };
        let pixels = &picture.pixels[bytes_of(rows, picture.stride())];
        let mode = YuvConversionMode::Balanced;
        yuv::bgra_to_yuv420(
            &mut band,
            pixels,
            picture.stride() as u32,
            self.range,
            self.matrix,
            mode,
        )
    }

    /// Repeats an odd screen's last column and row, so that no dark edge shows or costs bits.
    fn pad(&self, luma: &mut [u8], picture: Picture<'_>, rows: &Range<usize>) {
        let stride = self.luma_stride();
        if picture.width < self.width {
            for row in luma[bytes_of(rows, stride)].chunks_exact_mut(stride) {
                row[picture.width] = row[picture.width - 1];
            }
        }
        if rows.end % 2 == 1 {
            luma.copy_within(
                bytes_of(&(rows.end - 1..rows.end), stride),
                rows.end * stride,
            );
        }
    }
}

fn bytes_of(rows: &Range<usize>, stride: usize) -> Range<usize> {
    rows.start * stride..rows.end * stride
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn convert(planes: &mut [u8], layout: Layout, size: Size, pixels: &[u8], rows: Range<usize>) {
        let picture = Picture {
            width: size.width as usize,
            height: size.height as usize,
            pixels,
        };
        layout
            .update(planes, picture, &Change { bands: vec![rows] })
            .unwrap();
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..Default::default() })]

        #[test]
        fn converting_the_changed_rows_equals_converting_everything(
            width in 1..70usize, height in 2..40usize, first in 0..20usize, count in 1..20usize, paint: u8,
        ) {
            let size = Size { width: width as _, height: height as _ };
            let layout = Layout::new(size, YuvRange::Limited, YuvStandardMatrix::Bt709);
            let top = (first * 2 % height) & !1;
            let rows = top..(top + count * 2).min(height);
            let mut pixels: Vec<_> = (0..width * height * 4).map(|index| (index * 37) as u8).collect();
            let (mut updated, mut fresh) = (vec![0; layout.bytes()], vec![0; layout.bytes()]);

            convert(&mut updated, layout, size, &pixels, 0..height);
            pixels[bytes_of(&rows, width * 4)].fill(paint);
            convert(&mut updated, layout, size, &pixels, rows);
            convert(&mut fresh, layout, size, &pixels, 0..height);

            let corner = (layout.height - 1) * layout.luma_stride() + layout.width - 1;
            prop_assert_eq!(fresh[corner], fresh[(height - 1) * layout.luma_stride() + width - 1]);
            prop_assert_eq!(updated, fresh);
        }
    }
}
