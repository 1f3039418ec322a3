//! Waits until an app has done what its input asked of it.
//!
//! X has no word for that. An app counts as at rest when it has drawn nothing for a moment and answers a ping at once,
//! since one that is working out what to draw next answers late.

use std::time::Duration;

use agora_api::{Result, WindowId};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use xkeysym::Keysym;

use crate::display::Display;
use crate::drawing::ask_to_draw;
use crate::input::step::Step;

/// Longer than the gap between two frames of an animation, and shorter than a caret's blink.
const QUIET_TIME: Duration = Duration::from_millis(80);
/// An app that answers later than this was busy.
const PROMPT_ANSWER: Duration = Duration::from_millis(30);
/// How long an app may go on drawing, and how long it may not answer.
const MOVING_TIME: Duration = Duration::from_millis(1500);
const BUSY_TIME: Duration = Duration::from_secs(4);
const BUTTON_TIME: Duration = Duration::from_millis(250);
/// Enough for a chord's presses and releases.
const LAST_STEPS: usize = 6;
const REDRAW_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Reached,
    StillDrawing,
    NotAnswering,
    NotAwaited,
}

/// How long an app may take to begin what it was asked, while it looks idle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lag {
    None,
    /// A button that is pressed by a key is drawn as pressed for a quarter of a second before it acts.
    OfButton,
}

impl Lag {
    pub fn after(steps: &[Step]) -> Self {
        let last_keys = steps
            .iter()
            .rev()
            .take(LAST_STEPS)
            .filter_map(|step| step.presses());
        let mut keys = last_keys.peekable();
        let presses_button = matches!(
            keys.peek(),
            Some(&(Keysym::Return | Keysym::KP_Enter | Keysym::space))
        );
        if presses_button || keys.any(|key| key == Keysym::Alt_L) {
            Self::OfButton
        } else {
            Self::None
        }
    }
}

/// `app` is any window that the app has or has had.
pub async fn wait(display: &Display, app: WindowId, lag: Lag) -> Result<Rest> {
    let mut signs = watch_app(display, app).await?;
    let (started, mut busy) = (Instant::now(), Duration::ZERO);
    loop {
        let was_quiet = is_quiet(&mut signs).await;
        let asked = Instant::now();
        let answer = display
            .run(move |it| it.seats.ping_app(&it.x, &it.wm, app))
            .await?;
        // Toolkits answer pings, and a terminal has no buttons.
        let may_yet_begin = lag == Lag::OfButton
            && answer.is_some()
            && started.elapsed() < BUTTON_TIME + QUIET_TIME;
        if let Some(answer) = answer
            && timeout(BUSY_TIME.saturating_sub(busy).max(QUIET_TIME), answer)
                .await
                .is_err()
        {
            return Ok(Rest::NotAnswering);
        }
        if asked.elapsed() > PROMPT_ANSWER {
            busy += asked.elapsed();
        } else if was_quiet && !may_yet_begin && !signs.has_changed().unwrap_or(false) {
            return Ok(Rest::Reached);
        }
        if started.elapsed() > MOVING_TIME + busy.min(BUSY_TIME) {
            return Ok(Rest::StillDrawing);
        }
    }
}

/// Whether an app that answers no pings has read all the events sent to it so far.
///
/// It is asked to draw, which it does only after those events. That is done twice, since the first drawing may be the
/// echo of an early key, and the app may stall after it.
pub async fn has_read_events(display: &Display, window: WindowId) -> Result<bool> {
    let mut signs = watch_app(display, window).await?;
    for _ in 0..2 {
        let deadline = Instant::now() + REDRAW_TIME;
        while !is_quiet(&mut signs).await && Instant::now() < deadline {}
        let asking = display.run(move |session| ask_to_draw(&session.x, window));
        if asking.await.is_err() || timeout(REDRAW_TIME, signs.changed()).await.is_err() {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn watch_app(display: &Display, app: WindowId) -> Result<watch::Receiver<()>> {
    display
        .run(move |it| it.drawing.watch(&it.x, &it.wm, app))
        .await
}

async fn is_quiet(signs: &mut watch::Receiver<()>) -> bool {
    signs.mark_unchanged();
    !matches!(timeout(QUIET_TIME, signs.changed()).await, Ok(Ok(())))
}
