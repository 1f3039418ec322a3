//! Pictures of a tab, in sizes that models take.

use agora_api::ToolOutput;
use agora_api::limits::{PICTURE_BYTES, PICTURE_SIDE, picture_scale};
use agora_api::tools::browser::{PictureFormat, Screenshot};
use agora_outline::clip;
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, GetLayoutMetricsParams, Viewport,
};
use serde::Deserialize;

use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::page::{Point, Ref};
use crate::tools::{Turn, optional_ref};

/// Text cannot be read in a picture that is shrunk by more, so a longer page is cut.
const MIN_SCALE: f64 = 0.5;
/// The viewport's size is given without its scroll bars, which its picture has.
const SCROLL_BAR: f64 = 16.0;
/// Chromium draws the page again at a zoom's scale, so this bounds the work that a tiny area can ask for.
const MAX_ZOOM: f64 = 10.0;

decoded! {
    Area { x: f64, y: f64, width: f64, height: f64 }
    /// `zoom` is the browser's own, and `scale` that of a page on a small device.
    Visible { page_x: f64, page_y: f64, client_width: f64, client_height: f64, scale: f64, zoom: Option<f64> }
    Layout { css_visual_viewport: Visible, css_content_size: Area }
}

/// What to picture.
struct Shot {
    /// In the page's pixels. Without it, the viewport as it is.
    area: Option<Area>,
    /// How many of the picture's pixels one of the page's is.
    scale: f64,
    remark: String,
}

impl Shot {
    fn of_viewport(visible: &Visible) -> Self {
        let magnified = visible.zoom.unwrap_or(1.0) * visible.scale;
        let Visible {
            page_x: x,
            page_y: y,
            client_width: width,
            client_height: height,
            ..
        } = *visible;
        let shrunk = picture_scale(
            width * magnified + SCROLL_BAR,
            height * magnified + SCROLL_BAR,
        );
        let scale = magnified * shrunk;
        let remark = if scale == 1.0 {
            ""
        } else {
            "\nYour points and boxes in this tab are now in its pixels."
        };
        Self {
            area: (shrunk < 1.0).then_some(Area {
                x,
                y,
                width,
                height,
            }),
            scale,
            remark: remark.into(),
        }
    }

    /// An area that is too large even when shrunk is pictured from where the page is scrolled to.
    fn of_area(whole: Area, visible: &Visible) -> Self {
        let side = f64::from(PICTURE_SIDE);
        let scale = (side / whole.width.max(whole.height)).clamp(MIN_SCALE, 1.0);
        let (width, height) = (
            whole.width.min(side / scale),
            whole.height.min(side / scale),
        );
        let x = visible
            .page_x
            .clamp(whole.x, whole.x + (whole.width - width));
        let y = visible
            .page_y
            .clamp(whole.y, whole.y + (whole.height - height));
        let mut remark = if scale < 1.0 {
            format!("\nIt is shrunk to {:.0}%.", scale * 100.0)
        } else {
            String::new()
        };
        if width < whole.width || height < whole.height {
            let (from_x, from_y) = (x - whole.x, y - whole.y);
            remark += &format!(
                " It is cut to {width:.0}x{height:.0} from {from_x:.0},{from_y:.0} of {:.0}x{:.0}; scroll for more.",
                whole.width, whole.height
            );
        }
        Self {
            area: Some(Area {
                x,
                y,
                width,
                height,
            }),
            scale,
            remark,
        }
    }

    /// Enlarges a part of the viewport to fit the viewport's own picture. `points` is the scale of the caller's points.
    fn of_zoom(edges: [f64; 4], points: f64, visible: &Visible) -> Outcome<Self> {
        let (across, down) = (visible.client_width, visible.client_height);
        let [left, top, right, bottom] = edges.map(|edge| edge / points);
        let (width, height) = (right.min(across) - left, bottom.min(down) - top);
        if left < 0.0 || top < 0.0 || width < 1.0 || height < 1.0 {
            return Err(Fault::invalid(format!(
                "zoom must be the left, top, right and bottom of an area in the viewport, which is {:.0}x{:.0}",
                across * points,
                down * points
            )));
        }
        let enlarged = (across / width).min(down / height).min(MAX_ZOOM);
        let mut remark =
            format!("\nIt is enlarged {enlarged:.1} times. Your points are as before.");
        if right > across + SCROLL_BAR || bottom > down + SCROLL_BAR {
            remark += " It is cut at the edge of the viewport.";
        }
        Ok(Self {
            area: Some(Area {
                x: visible.page_x + left,
                y: visible.page_y + top,
                width,
                height,
            }),
            scale: enlarged * Self::of_viewport(visible).scale,
            remark,
        })
    }

    fn request(
        &self,
        visible: &Visible,
        format: CaptureScreenshotFormat,
    ) -> CaptureScreenshotParams {
        let zoom = visible.zoom.unwrap_or(1.0);
        let is_beyond =
            |area: &Area| area.height > visible.client_height || area.width > visible.client_width;
        let zoomed = |area: &Area| Viewport {
            x: area.x * zoom,
            y: area.y * zoom,
            width: area.width * zoom,
            height: area.height * zoom,
            scale: self.scale / zoom,
        };
        CaptureScreenshotParams {
            format: Some(format),
            capture_beyond_viewport: self.area.as_ref().map(is_beyond),
            clip: self.area.as_ref().map(zoomed),
            ..CaptureScreenshotParams::default()
        }
    }
}

impl Turn<'_> {
    pub(in crate::tools) async fn screenshot(&mut self, call: Screenshot) -> Outcome<ToolOutput> {
        if call.zoom.is_some() && (call.r#ref.is_some() || call.full_page) {
            return Err(Fault::invalid("give zoom without ref or full_page"));
        }
        let element = match optional_ref(call.r#ref.as_ref())? {
            Some(_) if call.full_page => {
                return Err(Fault::invalid("give ref or full_page, not both"));
            }
            Some(target) => Some(self.area_of(target).await?),
            None => None,
        };
        let page = &self.page;
        let Layout {
            css_visual_viewport: visible,
            css_content_size: whole,
        } = page
            .attend(page.session.send_as(GetLayoutMetricsParams::default()))
            .await?;
        let area = element.map(|area| Area {
            x: area.x + visible.page_x,
            y: area.y + visible.page_y,
            ..area
        });
        let area = area.or(call.full_page.then_some(whole));
        let is_of_viewport = area.is_none() && call.zoom.is_none();
        let shot = match (area, call.zoom) {
            (Some(area), _) => Shot::of_area(area, &visible),
            (None, Some(edges)) => {
                Shot::of_zoom(edges, self.view.sizes.scale(self.caller.cursor), &visible)?
            }
            (None, None) => Shot::of_viewport(&visible),
        };

        let capture = async |format| -> Outcome<String> {
            Ok(page
                .attend(page.session.send(shot.request(&visible, format)))
                .await?
                .data
                .into())
        };
        let png = match call.format {
            PictureFormat::Png => Some(capture(CaptureScreenshotFormat::Png).await?),
            PictureFormat::Jpeg => None,
        };
        let (mime, picture) = match png.filter(|png| png.len() <= PICTURE_BYTES) {
            Some(png) => ("image/png", png),
            None => ("image/jpeg", capture(CaptureScreenshotFormat::Jpeg).await?),
        };
        if is_of_viewport {
            let window = self
                .page
                .window()
                .await
                .ok()
                .map(|it| (it.width, it.height));
            self.view
                .sizes
                .note_picture(self.caller.cursor, shot.scale, window);
        }
        let text = format!(
            "Picture of [{}] {}{}",
            page.tab,
            clip(&page.activity().url, 300),
            shot.remark
        );
        Ok(ToolOutput::text(text).with_image(mime, picture))
    }

    async fn area_of(&mut self, target: Ref) -> Outcome<Area> {
        let mut action = self.action();
        let area: Area = action.ask(target, "boxOf", target).await?;
        let centre = Point {
            x: area.x + area.width / 2.0,
            y: area.y + area.height / 2.0,
        };
        let moved = action.in_viewport(target, centre).await?;
        Ok(Area {
            x: area.x + moved.x - centre.x,
            y: area.y + moved.y - centre.y,
            ..area
        })
    }
}
