//! `desktop_windows` and `desktop_window`.

use std::time::Duration;

use agora_api::tools::desktop::{self as tools, WindowAction};
use agora_api::{Error, Rect, Result, Size, ToolOutput, WindowId};
use x11rb::protocol::xproto::ConnectionExt as _;
use x11rb::wrapper::ConnectionExt as _;

use super::Context;
use super::aftermath::Detail;
use crate::Window;
use crate::display::Session;
use crate::input::Holder;
use crate::rest::Lag;
use crate::wm::Placement;
use crate::x::Outcome;

const CLOSE_TIME: Duration = Duration::from_secs(3);

/// The title is quoted, so that an app cannot make it look like another line.
pub fn name(window: &Window) -> String {
    format!(
        "[{}] {}",
        window.id,
        serde_json::Value::from(window.title.as_str())
    )
}

impl Context<'_> {
    /// With its bounds in the caller's coordinates.
    pub(super) fn as_seen(&self, window: Window) -> Window {
        Window {
            bounds: self.screen().rect(window.bounds),
            ..window
        }
    }

    pub(super) async fn windows(&self) -> Result<ToolOutput> {
        let holder = self.holder();
        let focus = self
            .desktop
            .run(move |session| Ok(session.seats.focus(&holder)))
            .await?;
        let windows: Vec<_> = self
            .desktop
            .windows()
            .into_iter()
            .map(|window| self.as_seen(window))
            .collect();
        let marked = |window: &Window| {
            line(window)
                + if Some(window.id) == focus {
                    " (your focus)"
                } else {
                    ""
                }
        };
        let lines: Vec<_> = windows.iter().map(marked).collect();
        let text = if lines.is_empty() {
            "No window is open.".to_owned()
        } else {
            lines.join("\n")
        };
        Ok(ToolOutput::text(text).with_data(&windows))
    }

    /// Closing one window by force takes the rest of its app's with it.
    pub(super) fn windows_acted_on(&self, call: &tools::Window) -> Vec<WindowId> {
        let windows = self.desktop.windows();
        let named = windows.iter().find(|window| window.id == call.window);
        let killed = named
            .and_then(|window| window.pid)
            .filter(|_| call.action == WindowAction::Kill);
        let touched = windows.iter().filter(|window| {
            window.id == call.window || (killed.is_some() && window.pid == killed)
        });
        touched.map(|window| window.id).collect()
    }

    pub(super) async fn window(&self, call: tools::Window) -> Result<ToolOutput> {
        let (id, action, placement) = (call.window, call.action, self.placement(&call)?);
        let before = self.desktop.windows();
        let (holder, permit) = (self.holder(), self.permit.clone());
        let window = self.desktop.run(move |session| {
            permit.check()?;
            act(session, holder, id, action, placement)?;
            session.wm.settle(&session.x)?;
            session.x.connection.sync()?;
            Ok(session.wm.describe(id)?)
        });
        let window = window.await?;
        if matches!(action, WindowAction::Close | WindowAction::Kill) {
            return self
                .await_closing(before, window)
                .await
                .map(ToolOutput::text);
        }
        let aftermath = self
            .aftermath(
                before,
                Some(window.clone()),
                Lag::None,
                Detail::WindowsAndText,
            )
            .await?;
        let window = self.as_seen(window);
        Ok(ToolOutput::text(self.report(vec![line(&window)], &aftermath)).with_data(&window))
    }

    async fn await_closing(&self, before: Vec<Window>, window: Window) -> Result<String> {
        let is_open = |windows: &[Window]| windows.iter().any(|it| it.serial == window.serial);
        let is_question = |it: &Window| it.pid == window.pid && it.opened > self.began;
        let mut windows = self.desktop.0.published.windows.subscribe();
        let answered =
            windows.wait_for(|windows| !is_open(windows) || windows.iter().any(is_question));
        drop(tokio::time::timeout(CLOSE_TIME, answered).await);
        let question = self.desktop.windows().into_iter().find(is_question);
        let detail = if question.is_some() {
            Detail::WindowsAndText
        } else {
            Detail::Windows
        };
        let aftermath = self.aftermath(before, question, Lag::None, detail).await?;
        let mut head = Vec::new();
        if is_open(&aftermath.after) {
            head.push(format!(
                "{} was asked to close and is still open; it may be asking something",
                name(&window)
            ));
        }
        Ok(self.report(head, &aftermath))
    }

    fn placement(&self, call: &tools::Window) -> Result<Placement> {
        let screen = self.screen();
        let Size { width, height } = screen.size;
        let given = call.x.or(call.y).is_some() || call.width.or(call.height).is_some();
        if given != (call.action == WindowAction::Move) {
            return Err(Error::invalid(
                "x, y, width and height go with the move action, which needs at least one",
            ));
        }
        screen.point(call.x.unwrap_or(0), call.y.unwrap_or(0))?;
        if !(1..=width).contains(&call.width.unwrap_or(1))
            || !(1..=height).contains(&call.height.unwrap_or(1))
        {
            return Err(Error::invalid(format!(
                "a window's size must be 1x1 to {}",
                screen.size
            )));
        }
        Ok(Placement {
            x: call.x.map(|x| screen.screen_x(x)),
            y: call.y.map(|y| screen.screen_y(y)),
            width: call.width.map(|width| screen.screen_x(width as i32) as u32),
            height: call
                .height
                .map(|height| screen.screen_y(height as i32) as u32),
        })
    }
}

pub fn line(window: &Window) -> String {
    let Rect {
        x,
        y,
        width,
        height,
    } = window.bounds;
    format!(
        "{} {width}x{height} at {x},{y} {}",
        name(window),
        window.class
    )
    .trim_end()
    .to_owned()
}

fn act(
    session: &mut Session,
    holder: Holder,
    window: WindowId,
    action: WindowAction,
    to: Placement,
) -> Outcome {
    let Session { x, wm, seats, .. } = session;
    let wish = &mut wm.edit(window)?.wish;
    match action {
        WindowAction::Close => return wm.close(x, window),
        WindowAction::Kill => return Ok(x.connection.kill_client(window.0)?.check()?),
        WindowAction::Focus => {
            seats.set_focus(holder, window);
            wm.lift(window);
        }
        WindowAction::Move => wm.place(window, to)?,
        WindowAction::Maximize => (wish.maximized, wish.fullscreen) = (true, false),
        WindowAction::Fullscreen => wish.fullscreen = true,
        WindowAction::Restore => {
            (wish.maximized, wish.fullscreen, wish.pinned) = (false, false, false)
        }
    }
    wm.raise(window);
    Ok(())
}
