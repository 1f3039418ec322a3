//! Converts between the pixels of a caller's screenshots and those of the screen.

use agora_api::limits::picture_scale;
use agora_api::tools::desktop::Region;
use agora_api::{Error, Rect, Result, Size, WindowId};
use serde::{Deserialize, Serialize};

use crate::input::step::Point;
use crate::wm::layout::whole;

/// What one screenshot showed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Frame {
    /// Of the screen, or of `within`.
    pub area: Rect,
    pub within: Option<WindowId>,
    /// The picture's size.
    pub size: Size,
}

impl Frame {
    pub fn unscaled(area: Rect, within: Option<WindowId>) -> Self {
        Self {
            area,
            within,
            size: Size {
                width: area.width,
                height: area.height,
            },
        }
    }

    /// Shrinks the picture, if need be, to a size that a model's service passes on as it is.
    pub fn fitted(self) -> Self {
        let Size { width, height } = self.size;
        let scale = picture_scale(width.into(), height.into());
        let shrunk = |length: u32| ((f64::from(length) * scale) as u32).max(1);
        Self {
            size: Size {
                width: shrunk(width),
                height: shrunk(height),
            },
            ..self
        }
    }

    /// Makes the picture as large as fits in `bounds`, keeping its shape.
    pub fn filling(self, bounds: Size) -> Self {
        let Rect { width, height, .. } = self.area;
        let scale = (f64::from(bounds.width) / f64::from(width))
            .min(f64::from(bounds.height) / f64::from(height));
        self.times(scale).fitted()
    }

    /// The size that the caller chose, or else one that is [`fitted`](Self::fitted).
    pub fn scaled(self, scale: Option<f64>, max_width: Option<u32>) -> Result<Self> {
        if scale.is_none() && max_width.is_none() {
            return Ok(self.fitted());
        }
        let scale = scale.unwrap_or(1.0);
        if !(0.05..=1.0).contains(&scale) {
            return Err(Error::invalid(format!(
                "scale must be 0.05 to 1, not {scale}"
            )));
        }
        if max_width == Some(0) {
            return Err(Error::invalid("max_width must be at least 1"));
        }
        Ok(self.times(
            scale.min(f64::from(max_width.unwrap_or(u32::MAX)) / f64::from(self.area.width)),
        ))
    }

    fn times(self, scale: f64) -> Self {
        let scaled = |length: u32| ((f64::from(length) * scale).round() as u32).max(1);
        Self {
            size: Size {
                width: scaled(self.area.width),
                height: scaled(self.area.height),
            },
            ..self
        }
    }

    /// The middle of what a pixel of the picture showed.
    pub fn point(&self, x: i32, y: i32) -> Result<Point> {
        let Self { area, within, size } = *self;
        if !(0..size.width as i32).contains(&x) || !(0..size.height as i32).contains(&y) {
            return Err(Error::invalid(format!(
                "{x},{y} is off the screen or picture, which is {size} for you"
            )));
        }
        let middle =
            |pixel: i32, from: u32, to: u32| (2 * pixel + 1) * to as i32 / (2 * from as i32);
        Ok(Point {
            x: area.x + middle(x, size.width, area.width),
            y: area.y + middle(y, size.height, area.height),
            within,
        })
    }

    /// What a region of the picture showed.
    pub fn region(
        &self,
        Region {
            x,
            y,
            width,
            height,
        }: Region,
    ) -> Result<Rect> {
        let fits = |start: i32, length: u32, limit| {
            length > 0 && start >= 0 && length.saturating_add(start as u32) <= limit
        };
        if !fits(x, width, self.size.width) || !fits(y, height, self.size.height) {
            let size = self.size;
            return Err(Error::invalid(format!(
                "a region of {width}x{height} at {x},{y} is empty or not inside {size}"
            )));
        }
        let (x, right) = (self.screen_x(x), self.screen_x(x + width as i32));
        let (y, bottom) = (self.screen_y(y), self.screen_y(y + height as i32));
        Ok(Rect {
            x,
            y,
            width: right.abs_diff(x),
            height: bottom.abs_diff(y),
        })
    }

    pub fn screen_x(&self, x: i32) -> i32 {
        rescale(x, self.size.width, self.area.width)
    }

    pub fn screen_y(&self, y: i32) -> i32 {
        rescale(y, self.size.height, self.area.height)
    }

    /// The pixel of a whole-screen picture that shows a pixel of the screen.
    pub fn pixel(&self, (x, y): (i32, i32)) -> (i32, i32) {
        let under =
            |pixel: i32, from: u32, to: u32| (2 * pixel + 1) * to as i32 / (2 * from as i32);
        (
            under(x, self.area.width, self.size.width),
            under(y, self.area.height, self.size.height),
        )
    }

    /// Where a whole-screen picture shows a part of the screen.
    pub fn rect(&self, rect: Rect) -> Rect {
        let x = |x| rescale(x, self.area.width, self.size.width);
        let y = |y| rescale(y, self.area.height, self.size.height);
        Rect {
            x: x(rect.x),
            y: y(rect.y),
            width: x(rect.width as i32) as u32,
            height: y(rect.height as i32) as u32,
        }
    }
}

fn rescale(value: i32, from: u32, to: u32) -> i32 {
    (f64::from(value) * f64::from(to) / f64::from(from)).round() as i32
}

/// The sizes of a caller's latest picture of the whole screen and of that screen, which give its coordinates their meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scaling {
    pub screen: Size,
    pub picture: Size,
}

/// A caller's latest screenshots.
#[derive(Debug, Clone, Copy)]
pub struct View {
    pub whole: Option<Scaling>,
    pub part: Option<Frame>,
}

impl View {
    /// What the caller's coordinates refer to. They are the screen's own until it has seen the screen at this size.
    pub fn screen(&self, size: Size) -> Frame {
        self.seen(size)
            .unwrap_or(Frame::unscaled(whole(size), None))
    }

    /// A picture of the whole screen that keeps the scale of the latest, if there is one.
    pub fn next_screen(&self, size: Size) -> Frame {
        self.seen(size)
            .unwrap_or(Frame::unscaled(whole(size), None).fitted())
    }

    fn seen(&self, size: Size) -> Option<Frame> {
        let scaling = self.whole.filter(|scaling| scaling.screen == size)?;
        Some(Frame {
            area: whole(size),
            within: None,
            size: scaling.picture,
        })
    }

    pub fn frame(&self, size: Size, in_image: bool) -> Result<Frame> {
        let on_screen = |Frame { area, within, .. }: &Frame| {
            within.is_some()
                || (area.x as u32 + area.width <= size.width
                    && area.y as u32 + area.height <= size.height)
        };
        if !in_image {
            return Ok(self.screen(size));
        }
        self.part
            .filter(on_screen)
            .ok_or_else(|| Error::invalid("in_image needs a window or region screenshot first"))
    }
}

#[cfg(test)]
mod tests {
    use agora_api::limits::PICTURE_SIDE;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn a_pixel_of_a_scaled_picture_is_clicked_where_it_was_seen(
            (width, height, scale) in (320..=3840u32, 240..=2160u32, 0.05..=1.0),
            (x, y) in (0..4000u32, 0..4000u32),
        ) {
            let frame = Frame::unscaled(whole(Size { width, height }), None).scaled(Some(scale), None).unwrap();
            let seen = ((x % frame.size.width) as i32, (y % frame.size.height) as i32);
            let point = frame.point(seen.0, seen.1).unwrap();
            prop_assert!(point.x < width as i32 && point.y < height as i32);
            prop_assert_eq!(frame.pixel((point.x, point.y)), seen);
        }

        #[test]
        fn no_default_picture_or_zoom_is_one_that_a_service_would_shrink(
            (width, height) in (1..=3840u32, 1..=2160u32),
        ) {
            let frame = Frame::unscaled(whole(Size { width, height }), None);
            for Frame { size, .. } in [frame.scaled(None, None).unwrap(), frame.filling(Size::MAX)] {
                prop_assert!(size.width.max(size.height) <= PICTURE_SIDE);
                prop_assert_eq!(picture_scale(size.width.into(), size.height.into()), 1.0);
            }
        }
    }
}
