//! Waits for what an action has set off, and says what that was: windows that came, went or changed size, and new text.

use std::time::Duration;

use agora_api::{Result, WindowId};
use agora_outline::{MAX_REPLY, fitting};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Context, windows};
use crate::Window;
use crate::accessibility::{Reading, Unreadable};
use crate::drawing::is_connected;
use crate::rest::{self, Lag, Rest};

/// How long an app that has closed its last window is given to open another or to exit, with a splash screen and without.
const LOADING_TIME: Duration = Duration::from_secs(10);
const NEXT_WINDOW_TIME: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// How often the wait starts again because the app has opened or closed another window.
const MAX_ROUNDS: usize = 3;
const MAX_WINDOW_LINES_BYTES: usize = 3000;
const MAX_RESIZED_AWAITED: usize = 8;

/// Whether the reply gives an app's text, which a caller that works from pictures has no use for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Windows,
    WindowsAndText,
}

/// The desktop once it has come to rest.
pub struct Aftermath {
    before: Vec<Window>,
    pub after: Vec<Window>,
    rest: Rest,
    pub focus: Option<Window>,
    /// The window that the reply's text is about: the caller's focus if that is in the app that was acted on.
    pub subject: Option<(Window, Result<Reading, Unreadable>)>,
}

impl Aftermath {
    /// Leaves a window out of the news, for a reply that names it anyway.
    pub fn take_as_known(&mut self, window: &Window) {
        self.before.push(window.clone());
    }
}

impl Context<'_> {
    /// `acted_on` is the window that got the input, and `before` lists those that were open until then.
    pub(super) async fn aftermath(
        &self,
        before: Vec<Window>,
        acted_on: Option<Window>,
        lag: Lag,
        detail: Detail,
    ) -> Result<Aftermath> {
        let observing = self.observe(before.clone(), acted_on, lag, detail);
        match timeout_at(self.deadline(), observing).await {
            Ok(aftermath) => aftermath,
            Err(_) => Ok(Aftermath {
                before,
                after: self.desktop.windows(),
                rest: Rest::NotAwaited,
                focus: self.desktop.focus_of(self.cursor).await,
                subject: None,
            }),
        }
    }

    async fn observe(
        &self,
        before: Vec<Window>,
        acted_on: Option<Window>,
        lag: Lag,
        detail: Detail,
    ) -> Result<Aftermath> {
        let mut rounds = 1..MAX_ROUNDS;
        loop {
            let rest = self.come_to_rest(&before, acted_on.as_ref(), lag).await?;
            let after = self.desktop.windows();
            let focus = self.desktop.focus_of(self.cursor).await;
            let of_app = |window: &Window| acted_on.as_ref().is_some_and(|it| it.pid == window.pid);
            let still_open = acted_on.as_ref().and_then(|it| self.desktop.window(it.id));
            let subject = match focus.clone().filter(of_app).or(still_open) {
                Some(window) if detail == Detail::WindowsAndText && rest != Rest::NotAnswering => {
                    let reading = self.read(&window).await;
                    Some((window, reading))
                }
                _ => None,
            };
            let ids = |windows: &[Window]| {
                Vec::from_iter(windows.iter().filter(|it| of_app(it)).map(|it| it.serial))
            };
            if rest != Rest::Reached
                || ids(&after) == ids(&self.desktop.windows())
                || rounds.next().is_none()
            {
                return Ok(Aftermath {
                    before,
                    after,
                    rest,
                    focus,
                    subject,
                });
            }
        }
    }

    async fn come_to_rest(
        &self,
        before: &[Window],
        acted_on: Option<&Window>,
        lag: Lag,
    ) -> Result<Rest> {
        let display = self.desktop.running().await?;
        let mut rest = Rest::Reached;
        if let Some(window) = acted_on {
            rest = rest::wait(&display, window.id, lag).await?;
            if let Some(next) = self.next_window(window).await? {
                rest = rest::wait(&display, next, Lag::None).await?;
                self.follow_app(window).await?;
            }
        }
        // Other apps draw again when the layout gives them another size. One that is hung is not this caller's concern.
        let now = self.desktop.windows();
        let resized = now
            .iter()
            .filter(|window| size_before(before, window).is_some());
        let others = resized.filter(|window| acted_on.is_none_or(|it| it.pid != window.pid));
        let waits = others
            .take(MAX_RESIZED_AWAITED)
            .map(|window| rest::wait(&display, window.id, Lag::None));
        drop(tokio::time::timeout(Duration::from_millis(500), try_join_all(waits)).await);
        Ok(rest)
    }

    /// Waits for an app that has no window left, as after a dialog that comes before its document. Returns its next.
    async fn next_window(&self, closed: &Window) -> Result<Option<WindowId>> {
        let (started, app) = (Instant::now(), closed.id);
        if self
            .desktop
            .window(app)
            .is_some_and(|it| it.serial == closed.serial)
        {
            return Ok(None);
        }
        loop {
            let mut own = self.desktop.windows();
            own.retain(|window| window.pid.is_some() && window.pid == closed.pid);
            if let Some(window) = own.iter().find(|window| !window.is_splash) {
                let is_new = window.opened > closed.opened && closed.parent.is_none();
                return Ok(is_new.then_some(window.id));
            }
            let is_loading = self.desktop.windows().iter().any(|window| window.is_splash);
            let limit = if is_loading {
                LOADING_TIME
            } else {
                NEXT_WINDOW_TIME
            };
            let may_open_one = closed.pid.is_some() && !closed.browser && started.elapsed() < limit;
            if !may_open_one || !self.desktop.run(move |it| is_connected(&it.x, app)).await? {
                return Ok(None);
            }
            sleep(LOOK_AGAIN).await;
        }
    }

    /// Gives a caller whose window has closed the foremost one that its app has opened in its place.
    async fn follow_app(&self, closed: &Window) -> Result<()> {
        let is_successor =
            |it: &Window| it.pid == closed.pid && !it.is_splash && it.opened > self.began;
        let Some(next) = self.desktop.windows().into_iter().find(is_successor) else {
            return Ok(());
        };
        let holder = self.holder();
        let following = self.desktop.run(move |session| {
            if session.seats.focus(&holder).is_none() {
                session
                    .seats
                    .set_focus(holder, session.wm.client(next.id)?.id());
            }
            Ok(())
        });
        following.await
    }

    /// The reply: `head`, and then what the action has brought about.
    pub(super) fn report(&self, head: Vec<String>, aftermath: &Aftermath) -> String {
        let mut lines = head;
        let news = self.window_news(aftermath);
        let has_news = !news.is_empty();
        lines.extend(news);
        match aftermath.rest {
            Rest::Reached => {}
            Rest::NotAwaited => lines.push("The call had no time left to see the result. Use desktop_snapshot or desktop_screenshot.".into()),
            Rest::StillDrawing => lines.push("The app is still drawing. Use desktop_wait for what you expect.".into()),
            Rest::NotAnswering => lines.push("The app does not answer, and may not have acted yet. Use desktop_wait or desktop_screenshot.".into()),
        }
        match &aftermath.subject {
            Some((window, Ok(reading))) => {
                let room = MAX_REPLY.saturating_sub(lines.join("\n").len());
                let told = self.caller.sight.lock().tell(window, reading, room);
                if told.is_empty() && !has_news && !reading.is_partial {
                    lines.push("The window's text and controls are as before.".into());
                } else if !told.is_empty()
                    && aftermath.focus.as_ref().is_none_or(|it| it.id != window.id)
                {
                    lines.push(format!("Window: {}", windows::name(window)));
                }
                lines.extend(told);
            }
            Some((window, Err(Unreadable::Hung))) => {
                lines.push(super::reading::unreadable(window, Unreadable::Hung).message)
            }
            Some((_, Err(Unreadable::NoTree))) | None => {}
        }
        lines.join("\n")
    }

    /// A line for each window that has opened, closed or changed size, whoever made it do so.
    pub(super) fn window_news(&self, Aftermath { before, after, .. }: &Aftermath) -> Vec<String> {
        let lacks = |list: &[Window], window: &Window| {
            !window.is_splash && list.iter().all(|it| it.serial != window.serial)
        };
        let mut lines = Vec::new();
        for window in before.iter().filter(|window| lacks(after, window)) {
            lines.push(format!("Closed {}", windows::name(window)));
        }
        for window in after {
            let line = windows::line(&self.as_seen(window.clone()));
            if lacks(before, window) {
                lines.push(format!("Opened {line}"));
            } else if let Some(old) = size_before(before, window) {
                let old = self.as_seen(old.clone()).bounds;
                lines.push(format!("Resized {line}, from {}x{}", old.width, old.height));
            }
        }
        let count = lines.len();
        let mut lines = fitting(lines, MAX_WINDOW_LINES_BYTES);
        if lines.len() < count {
            lines.push(format!(
                "{} more windows changed; see desktop_windows.",
                count - lines.len()
            ));
        }
        lines
    }
}

/// The window as it was, if it had another size then.
fn size_before<'a>(before: &'a [Window], window: &Window) -> Option<&'a Window> {
    let size = |window: &Window| (window.bounds.width, window.bounds.height);
    before
        .iter()
        .find(|old| old.serial == window.serial && size(old) != size(window))
}
