//! `desktop_screenshot`.

use agora_api::tools::desktop::{PictureFormat, Region, Screenshot};
use agora_api::{Code, Error, Rect, Result, Size, ToolOutput};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::Context;
use super::view::{Frame, Scaling};
use crate::x::rectangle;
use crate::{capture, picture, wm};

impl Context<'_> {
    pub(super) async fn screenshot(&self, call: &Screenshot) -> Result<ToolOutput> {
        let frame = self.subject(call)?.scaled(call.scale, call.max_width)?;
        if call.window.is_none() && call.region.is_none() {
            return self.whole_screen(frame, call.format).await;
        }
        let mut output = self.picture(frame, call.format).await?;
        *self.caller.part.lock() = Some(frame);
        output.text += " To point at a pixel of this picture, pass in_image.";
        Ok(output)
    }

    /// From now on, the caller's coordinates are pixels of this picture.
    pub(super) async fn whole_screen(
        &self,
        frame: Frame,
        format: PictureFormat,
    ) -> Result<ToolOutput> {
        let mut output = self.picture(frame, format).await?;
        let screen = Size {
            width: frame.area.width,
            height: frame.area.height,
        };
        let scaling = Scaling {
            screen,
            picture: frame.size,
        };
        let scalings = &self.desktop.0.scalings;
        scalings.send_if_modified(|all| all.insert(self.cursor.clone(), scaling) != Some(scaling));
        if frame.size != screen {
            output.text += " Give coordinates in this picture's pixels.";
        }
        Ok(output)
    }

    /// Enlarges a region to the size of the caller's pictures of the screen. Its coordinates stay as they are.
    pub(super) async fn zoom(&self, region: Region) -> Result<ToolOutput> {
        let screen = self.screen();
        let frame = Frame::unscaled(screen.region(region)?, None).filling(screen.size);
        let mut output = self.picture(frame, PictureFormat::default()).await?;
        output.text += " Keep giving coordinates in pixels of the whole screen's picture.";
        Ok(output)
    }

    /// A region of a window is in pixels of that window's default picture, or in its own if the caller chooses a size.
    fn subject(&self, call: &Screenshot) -> Result<Frame> {
        let outer = match call.window {
            Some(id) => {
                let window = self
                    .desktop
                    .windows()
                    .into_iter()
                    .find(|window| window.id == id);
                let own = Frame::unscaled(
                    Rect {
                        x: 0,
                        y: 0,
                        ..window.ok_or_else(|| wm::gone(id))?.bounds
                    },
                    Some(id),
                );
                if call.scale.is_none() && call.max_width.is_none() {
                    own.fitted()
                } else {
                    own
                }
            }
            None => self.screen(),
        };
        Ok(Frame::unscaled(
            call.region
                .map_or(Ok(outer.area), |region| outer.region(region))?,
            outer.within,
        ))
    }

    async fn picture(
        &self,
        Frame { area, within, size }: Frame,
        format: PictureFormat,
    ) -> Result<ToolOutput> {
        let captured = self.desktop.run(move |session| {
            within.map(|window| session.wm.client(window)).transpose()?;
            let drawable = within.map_or(session.x.root, |window| window.0);
            let pixels = capture::read_area(
                &session.x.connection,
                drawable,
                rectangle(area),
                picture::rgb,
            );
            Ok(pixels
                .map_err(|error| Error::new(Code::Unavailable, format!("{error}; try again")))??)
        });
        let (captured, from) = (
            captured.await?,
            Size {
                width: area.width,
                height: area.height,
            },
        );
        let encoded = tokio::task::spawn_blocking(move || {
            picture::encode(captured, from, size, format)
                .map(|(kind, file)| (kind, BASE64_STANDARD.encode(file)))
        });
        let (kind, data) = encoded
            .await
            .map_err(|error| Error::new(Code::Internal, error.to_string()))??;
        let scaled = if size == from {
            String::new()
        } else {
            format!(", scaled from {from}")
        };
        Ok(ToolOutput::text(format!("Screenshot of {size}{scaled}.")).with_image(kind, data))
    }
}
