//! `desktop_wait`.

use std::time::Duration;

use agora_api::tools::desktop::Wait;
use agora_api::{Code, Error, Result, ToolOutput, limits};
use agora_outline::search::contains;
use agora_outline::{MAX_REPLY, clip, quote};
use tokio::time::{Instant, sleep, timeout_at};

use super::reading::unreadable;
use super::{Context, windows};
use crate::Window;
use crate::accessibility::Unreadable;

const MAX_QUERY: usize = 1000;
const LOOK_AGAIN: Duration = Duration::from_millis(150);
/// An app may describe a window only some time after it has opened it.
const SETTING_UP: Duration = Duration::from_secs(2);

impl Context<'_> {
    pub(super) async fn wait(&self, call: Wait) -> Result<ToolOutput> {
        let awaited = Awaited::of(&call)?;
        let limit = limits::wait(call.timeout_ms, Wait::DEFAULT).min(Wait::LONGEST);
        let deadline = Instant::now() + limit;
        let mut saw = awaited.at_first_look();
        loop {
            let started = Instant::now();
            let looked = timeout_at(self.deadline(), self.look_for(&awaited, &saw)).await;
            if let Some(reply) = looked.unwrap_or(Ok(None))? {
                return Ok(ToolOutput::text(reply));
            }
            if Instant::now() >= deadline {
                let message = format!(
                    "waited {} ms and did not see {awaited}. Call again to go on waiting.",
                    limit.as_millis()
                );
                return Err(Error::new(Code::Timeout, message));
            }
            saw = format!("Saw {awaited}.");
            // Reading takes at most half of an app's time.
            sleep(
                started
                    .elapsed()
                    .max(LOOK_AGAIN)
                    .min(deadline - Instant::now()),
            )
            .await;
        }
    }

    /// The reply, if what is awaited has come about.
    async fn look_for(&self, awaited: &Awaited<'_>, saw: &str) -> Result<Option<String>> {
        let mut candidates = self.desktop.windows();
        let focus = self.desktop.focus_of(self.cursor).await;
        match (awaited.window, &focus) {
            (Some(wanted), _) => candidates.retain(|window| is_meant(window, wanted)),
            (None, Some(focus)) => candidates.retain(|window| window.pid == focus.pid),
            (None, None) => candidates.retain(|window| !window.browser),
        }
        if awaited.window_is_to_go {
            return Ok(candidates
                .is_empty()
                .then(|| "No such window is open now.".into()));
        }
        let mut found = None;
        for window in candidates.into_iter().filter(|window| !window.is_splash) {
            let reading = self.read(&window).await;
            let in_title = |text: &str| window.title.to_lowercase().contains(&text.to_lowercase());
            let shows =
                |text| in_title(text) || reading.as_ref().is_ok_and(|it| contains(&it.lines, text));
            let is_whole = reading.as_ref().is_ok_and(|reading| !reading.is_partial);
            let is_chosen = awaited.window.is_some() || focus.is_some();
            let needs_text = awaited.gone.is_some() || !awaited.text.is_none_or(in_title);
            if is_chosen
                && needs_text
                && matches!(reading, Err(Unreadable::NoTree))
                && window.opened.elapsed() > SETTING_UP
            {
                return Err(unreadable(&window, Unreadable::NoTree));
            }
            if awaited.gone.is_some_and(|text| shows(text) || !is_whole) {
                return Ok(None);
            }
            if found.is_none() && awaited.text.is_none_or(shows) {
                found = Some((window, reading));
            }
        }
        let Some((window, reading)) = found else {
            let absent = "No such window is open, so that text does not show.";
            return Ok((awaited.text.is_none() && awaited.gone.is_some()).then(|| absent.into()));
        };
        let mut reply = vec![
            saw.to_owned(),
            format!("Window: {}", windows::line(&self.as_seen(window.clone()))),
        ];
        if let Ok(reading) = reading {
            let room = MAX_REPLY.saturating_sub(reply.join("\n").len());
            reply.extend(self.caller.sight.lock().tell(&window, &reading, room));
        }
        Ok(Some(reply.join("\n")))
    }
}

/// `wanted` is a window's id, or some of its title.
fn is_meant(window: &Window, wanted: &str) -> bool {
    let id = wanted
        .trim()
        .trim_matches(['[', ']'])
        .trim_start_matches("win:");
    id.parse() == Ok(window.id.0)
        || window
            .title
            .to_lowercase()
            .contains(&wanted.trim().to_lowercase())
}

struct Awaited<'a> {
    window: Option<&'a str>,
    window_is_to_go: bool,
    text: Option<&'a str>,
    gone: Option<&'a str>,
}

impl<'a> Awaited<'a> {
    /// `gone` is a text that is to go. As `true` it turns round the wait for `text`, or else for `window`.
    fn of(call: &'a Wait) -> Result<Self> {
        let [window, text, gone] = [&call.window, &call.text, &call.gone]
            .map(|it| it.as_deref().filter(|it| !it.trim().is_empty()));
        for given in [window, text, gone].into_iter().flatten() {
            limits::check_size("what to wait for", given, MAX_QUERY)?;
        }
        let (text, gone, window_is_to_go) = match gone {
            Some("true") => (None, text, text.is_none()),
            Some("false") => (text, None, false),
            _ => (text, gone, false),
        };
        if window.or(text).or(gone).is_none() {
            return Err(Error::invalid("give window, text or gone"));
        }
        Ok(Self {
            window,
            window_is_to_go,
            text,
            gone,
        })
    }
}

impl Awaited<'_> {
    /// A text that is absent from the start may have been misspelt, so it is not said to have gone.
    fn at_first_look(&self) -> String {
        match self.gone {
            Some(text) => format!(
                "{} did not show when the wait began.",
                quote(&clip(text, 100))
            ),
            None => format!("Saw {self}."),
        }
    }
}

impl std::fmt::Display for Awaited<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let quoted = |text: &str| quote(&clip(text, 100));
        let mut conditions = Vec::new();
        conditions.extend(self.text.map(|text| format!("{} appear", quoted(text))));
        conditions.extend(self.gone.map(|text| format!("{} go", quoted(text))));
        match self.window.map(quoted) {
            Some(window) if self.window_is_to_go => write!(f, "the window {window} close"),
            Some(window) if conditions.is_empty() => write!(f, "the window {window}"),
            Some(window) => write!(f, "{} in the window {window}", conditions.join(" and ")),
            None => f.write_str(&conditions.join(" and ")),
        }
    }
}
