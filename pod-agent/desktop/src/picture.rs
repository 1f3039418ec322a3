//! Scales and encodes captured pixels.

use agora_api::limits::PICTURE_BYTES;
use agora_api::tools::desktop::PictureFormat;
use agora_api::{Code, Error, Result, Size};

use crate::capture::Picture;

/// The first that gives a small enough file is used. Only a very large picture of noise needs any but the first.
const JPEG_QUALITIES: [i32; 4] = [80, 50, 20, 5];
/// Base64 makes four bytes of three.
const MAX_FILE_BYTES: usize = PICTURE_BYTES / 4 * 3;
const RGB: usize = 3;

/// A copy of a capture, as red, green and blue bytes.
pub fn rgb(captured: Picture<'_>) -> Result<Vec<u8>> {
    let mut pixels = vec![0; captured.width * captured.height * RGB];
    let (width, height) = (captured.width as u32, captured.height as u32);
    yuv::bgra_to_rgb(
        captured.pixels,
        captured.stride() as u32,
        &mut pixels,
        width * RGB as u32,
        width,
        height,
    )
    .map_err(failed)?;
    Ok(pixels)
}

/// Encodes [`rgb`] pixels of size `from` at size `to`. Returns the media type too: a PNG that is too large for a
/// model becomes a JPEG.
pub fn encode(
    mut pixels: Vec<u8>,
    from: Size,
    to: Size,
    format: PictureFormat,
) -> Result<(&'static str, Vec<u8>)> {
    if to != from {
        pixels = resample(&pixels, from, to);
    }
    if matches!(format, PictureFormat::Png) {
        let png = png(&pixels, to).map_err(failed)?;
        if png.len() <= MAX_FILE_BYTES {
            return Ok(("image/png", png));
        }
    }
    let (width, height) = (to.width as usize, to.height as usize);
    let image = turbojpeg::Image {
        pixels: &pixels[..],
        width,
        pitch: width * RGB,
        height,
        format: turbojpeg::PixelFormat::RGB,
    };
    for quality in JPEG_QUALITIES {
        let jpeg = turbojpeg::compress(image, quality, turbojpeg::Subsamp::None).map_err(failed)?;
        if jpeg.len() <= MAX_FILE_BYTES {
            return Ok(("image/jpeg", jpeg.to_vec()));
        }
    }
    Err(Error::new(
        Code::TooLarge,
        "the screenshot is too large at any quality; give a smaller scale",
    ))
}

fn png(pixels: &[u8], size: Size) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size.width, size.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fastest);
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(file)
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Internal,
        format!("could not encode the screenshot: {error}"),
    )
}

/// Each pixel is the mean of the area that it covers, so thin strokes of text fade rather than vanish.
fn resample(pixels: &[u8], from: Size, to: Size) -> Vec<u8> {
    let stride = from.width as usize * RGB;
    let columns: Vec<_> = (0..to.width)
        .map(|column| coverage(column, from.width, to.width))
        .collect();
    let mut resampled = Vec::with_capacity((to.width * to.height) as usize * RGB);
    let mut row = vec![0.0; stride];
    for y in 0..to.height {
        row.fill(0.0);
        for (source, share) in coverage(y, from.height, to.height) {
            let bytes = &pixels[source * stride..][..stride];
            row.iter_mut()
                .zip(bytes)
                .for_each(|(sum, &byte)| *sum += f32::from(byte) * share);
        }
        for column in &columns {
            let mean = |channel| {
                column
                    .iter()
                    .map(|(source, share)| row[source * RGB + channel] * share)
                    .sum::<f32>()
            };
            resampled.extend([0, 1, 2].map(|channel| (mean(channel) + 0.5) as u8));
        }
    }
    resampled
}

/// Along one axis, the source pixels under pixel `index`, each with its share of it.
fn coverage(index: u32, from: u32, to: u32) -> Vec<(usize, f32)> {
    let (start, end) = (index * from, (index + 1) * from);
    let share =
        |source: u32| (end.min((source + 1) * to) - start.max(source * to)) as f32 / from as f32;
    (start / to..end.div_ceil(to))
        .map(|source| (source as usize, share(source)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_weighs_each_pixel_by_how_much_of_it_is_covered() {
        let row = [[0, 0, 255], [90, 0, 255], [0, 30, 255]].concat();
        let shrunk = resample(
            &row.repeat(2),
            Size {
                width: 3,
                height: 2,
            },
            Size {
                width: 2,
                height: 1,
            },
        );
        assert_eq!(shrunk, [30, 0, 255, 30, 20, 255]);
    }

    #[test]
    fn the_largest_screen_full_of_noise_is_within_the_limit_on_bytes() {
        let mut noise = vec![0; (Size::MAX.width * Size::MAX.height) as usize * RGB];
        rand::fill(&mut noise[..]);
        let (kind, file) = encode(noise, Size::MAX, Size::MAX, PictureFormat::Png).unwrap();
        assert_eq!(kind, "image/jpeg");
        assert!(file.len().div_ceil(3) * 4 <= PICTURE_BYTES);
    }
}
