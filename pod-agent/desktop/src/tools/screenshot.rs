//! `desktop_screenshot`.

use agora_api::tools::desktop::{PictureFormat, Screenshot};
use agora_api::{Code, Error, Rect, Result, Size, ToolOutput};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::Context;
use super::view::Frame;
use crate::x::rectangle;
use crate::{capture, picture, wm};

impl Context<'_> {
    pub(super) async fn screenshot(&self, call: &Screenshot) -> Result<ToolOutput> {
        let frame = self.subject(call)?.scaled(call.scale, call.max_width)?;
        let mut output = self.picture(frame, call.format).await?;
        let mut view = self.caller.view.lock();
        if call.window.is_none() && call.region.is_none() {
            view.whole = Some(frame);
        } else {
            view.part = Some(frame);
            output.text += " To point at a pixel of this picture, pass in_image.";
        }
        Ok(output)
    }

    /// A region of a window is in that window's own pixels.
    pub(super) fn subject(&self, call: &Screenshot) -> Result<Frame> {
        let outer = match call.window {
            Some(id) => {
                let window = self.desktop.windows().into_iter().find(|window| window.id == id);
                Frame::unscaled(Rect { x: 0, y: 0, ..window.ok_or_else(|| wm::gone(id))?.bounds }, Some(id))
            }
            None => self.screen(),
        };
        Ok(Frame::unscaled(call.region.map_or(Ok(outer.area), |region| outer.region(region))?, outer.within))
    }

    pub(super) async fn picture(
        &self,
        Frame { area, within, size }: Frame,
        format: PictureFormat,
    ) -> Result<ToolOutput> {
        let captured = self.desktop.run(move |session| {
            within.map(|window| session.wm.client(window)).transpose()?;
            let drawable = within.map_or(session.x.root, |window| window.0);
            let pixels = capture::read_area(&session.x.connection, drawable, rectangle(area), picture::rgb);
            Ok(pixels.map_err(|error| Error::new(Code::Unavailable, format!("{error}; try again")))??)
        });
        let (captured, from) = (captured.await?, Size { width: area.width, height: area.height });
        let encoded = tokio::task::spawn_blocking(move || {
            picture::encode(captured, from, size, format).map(|(kind, file)| (kind, BASE64_STANDARD.encode(file)))
        });
        let (kind, data) = encoded.await.map_err(|error| Error::new(Code::Internal, error.to_string()))??;
        let scaled = if size == from { String::new() } else { format!(", scaled from {from}") };
        Ok(ToolOutput::text(format!("Screenshot of {size}{scaled}.")).with_image(kind, data))
    }
}
