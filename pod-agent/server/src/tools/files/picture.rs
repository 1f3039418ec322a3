//! Shows a picture file in a form that models' services take.
//!
//! A service that refuses a picture refuses the rest of the conversation with it. So each is decoded first, by safe
//! code within a bound on memory.

use std::io::Cursor;

use agora_api::{ToolOutput, limits};
use base64::prelude::*;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};

const MAX_DECODED_BYTES: u64 = 160 << 20;
const MAX_ENCODED_BYTES: usize = limits::PICTURE_BYTES / 4 * 3;

pub fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    image::guess_format(bytes)
        .ok()
        .filter(ImageFormat::reading_enabled)
}

/// Blocks.
pub fn show(bytes: Vec<u8>, format: ImageFormat) -> ImageResult<ToolOutput> {
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
    let mut bounds = Limits::default();
    bounds.max_alloc = Some(MAX_DECODED_BYTES);
    bounds.reserve(decoder.total_bytes())?;
    decoder.set_limits(bounds)?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;

    let (width, height) = (picture.width(), picture.height());
    let is_too_large = width.max(height) > limits::PICTURE_SIDE;
    if is_too_large {
        picture = picture.thumbnail(limits::PICTURE_SIDE, limits::PICTURE_SIDE);
    }
    picture.apply_orientation(orientation);
    let is_fit = !is_too_large
        && orientation == Orientation::NoTransforms
        && matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && bytes.len() <= MAX_ENCODED_BYTES;
    let (format, bytes) = if is_fit {
        (format, bytes)
    } else {
        encode(&picture)?
    };

    let mut text = format!("A picture of {width}x{height}");
    if (picture.width(), picture.height()) != (width, height) {
        text += &format!(", shown as {}x{}", picture.width(), picture.height());
    }
    Ok(ToolOutput::text(text + ".")
        .with_image(format.to_mime_type(), BASE64_STANDARD.encode(bytes)))
}

/// As a PNG, unless that is too large.
fn encode(picture: &DynamicImage) -> ImageResult<(ImageFormat, Vec<u8>)> {
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png)?;
    if png.get_ref().len() <= MAX_ENCODED_BYTES {
        return Ok((ImageFormat::Png, png.into_inner()));
    }
    let mut jpeg = Cursor::new(Vec::new());
    picture.to_rgb8().write_to(&mut jpeg, ImageFormat::Jpeg)?;
    Ok((ImageFormat::Jpeg, jpeg.into_inner()))
}
