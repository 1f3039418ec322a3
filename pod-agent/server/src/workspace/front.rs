//! What is in front on the screen.
//!
//! The browser knows which tab is in front within its windows, and the desktop knows which window
//! is in front of the others. This is where the two are joined.

use std::time::Duration;

use agora_api::stream::Field;
use agora_api::tools::DesktopCall;
use agora_api::tools::desktop::{Key, KeyAction};
use agora_api::{Code, CursorId, Error, Rect, Result, Surface, TabId};
use agora_browser::Browser;
use agora_coordination::{Medium, Place};
use agora_desktop::{Desktop, Window};
use agora_stream::{Sight, TabPicture};
use jiff::Timestamp;

use super::OnDrop;
use crate::state::Ledger;

/// How long after a resume an app may still be about to open its window.
const APP_START: Duration = Duration::from_secs(20);
/// Chromium may answer for a tab before it has put the tab's window on the screen.
const BROWSER_WINDOW_TIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Front {
    desktop: Desktop,
    browser: Browser,
    ledger: Ledger,
    started_at: Timestamp,
}

impl Front {
    pub(super) fn new(desktop: &Desktop, browser: &Browser, ledger: &Ledger) -> Self {
        Self {
            desktop: desktop.clone(),
            browser: browser.clone(),
            ledger: ledger.clone(),
            started_at: Timestamp::now(),
        }
    }

    /// Where a cursor works: the window that it last gave input to, or else its current tab.
    pub async fn place_of(&self, cursor: &CursorId) -> Option<Place> {
        let tab = self.browser.current_tab(cursor).map(Place::Tab);
        if tab.is_some() && self.medium_of(cursor) == Medium::Browser {
            return tab;
        }
        match self.desktop.focus_of(cursor).await {
            Some(window) if window.browser => {
                let in_front = self.browser.front_tab_unless_anothers(cursor);
                in_front.map(Place::Tab).or(tab)
            }
            Some(Window {
                id,
                serial,
                class,
                title,
                ..
            }) => Some(Place::Window {
                id,
                serial,
                display_started_at: self.started_at,
                class,
                title,
            }),
            None => tab,
        }
    }

    fn medium_of(&self, cursor: &CursorId) -> Medium {
        let team = &self.ledger.read().team;
        team.record(cursor)
            .map_or(Medium::Browser, |record| record.medium)
    }

    /// Shows a person the place of a cursor's request, or else where it works now, and sends their keys there.
    pub(super) async fn present(&self, cursor: &CursorId) -> Result<Option<Surface>> {
        let requested = {
            let team = &self.ledger.read().team;
            team.record(cursor)?.requested_place().cloned()
        };
        if let Some(place) = requested
            && let Some(shown) = self.present_place(place).await?
        {
            return Ok(Some(shown));
        }
        match self.place_of(cursor).await {
            Some(place) => self.present_place(place).await,
            None => Ok(None),
        }
    }

    /// Gives `None` if the place has closed.
    async fn present_place(&self, place: Place) -> Result<Option<Surface>> {
        let (surface, window) = match place {
            Place::Tab(tab) => {
                if !self.browser.bring_to_front(tab).await? {
                    return Ok(None);
                }
                (Surface::Tab(tab), self.window_of(tab).await?)
            }
            Place::Window {
                id,
                serial,
                display_started_at,
                class,
                title,
            } => {
                let window = if display_started_at == self.started_at {
                    self.desktop.window(id).filter(|it| it.serial == serial)
                } else {
                    self.reopened_window(&class, &title).await
                };
                let Some(window) = window else {
                    return Ok(None);
                };
                (Surface::Window(window.id), window)
            }
        };
        self.desktop.present(window.id).await?;
        if let Surface::Tab(tab) = surface {
            self.browser.wait_until_drawn(tab).await;
        }
        Ok(Some(surface))
    }

    /// Finds a window again after a resume, unless it could be mistaken for another app's.
    async fn reopened_window(&self, class: &str, title: &str) -> Option<Window> {
        let apps = self.desktop.restorable_apps().borrow().len();
        if apps == 0 {
            return None;
        }
        let patience = Timestamp::now().duration_until(self.started_at + APP_START);
        let find = |windows: &[Window]| {
            let mut alike = windows
                .iter()
                .filter(|window| window.class == class && (apps == 1 || window.title == title));
            alike.next().filter(|_| alike.next().is_none()).cloned()
        };
        self.desktop
            .wait_for_window(patience.try_into().unwrap_or_default(), find)
            .await
    }

    /// Puts the window of a tab above all others.
    pub async fn lift(&self, tab: TabId) -> Result<()> {
        if self.desktop.windows().len() < 2 {
            return Ok(());
        }
        self.desktop.lift(self.window_of(tab).await?.id).await
    }

    async fn window_of(&self, tab: TabId) -> Result<Window> {
        let bounds = self.browser.window_of(tab).await?;
        self.desktop
            .wait_for_window(BROWSER_WINDOW_TIME, |windows| {
                browser_window_at(windows, bounds).cloned()
            })
            .await
            .ok_or_else(no_browser_window)
    }

    /// What someone who follows a cursor is shown. That is the screen only if the cursor's work is sure to be on it.
    pub(super) async fn sight_of(&self, cursor: &CursorId) -> Result<Sight> {
        match self.browser.current_tab(cursor) {
            Some(tab) if self.medium_of(cursor) != Medium::Desktop => {
                self.sight_of_tab(tab, cursor).await
            }
            Some(_) | None => Ok(Sight::Screen),
        }
    }

    /// The screen if the tab is sure to be on it, and otherwise a picture of the tab with the cursor's pointer.
    pub(super) async fn sight_of_tab(&self, tab: TabId, cursor: &CursorId) -> Result<Sight> {
        if self.browser.is_surely_in_front(tab) && !self.is_under_an_app(tab).await? {
            return Ok(Sight::Screen);
        }
        if let Some(obstacle) = self.browser.obstacle_to_picture(tab) {
            return Ok(Sight::Unavailable(obstacle.into()));
        }
        let picture = self.browser.capture(tab, cursor).await?;
        Ok(Sight::Tab(TabPicture {
            jpeg: picture.jpeg.into(),
            pointer: picture.pointer,
        }))
    }

    async fn is_under_an_app(&self, tab: TabId) -> Result<bool> {
        let windows = self.desktop.windows();
        if windows.iter().all(|window| window.browser) {
            return Ok(false);
        }
        let own = self.window_of(tab).await?;
        let mut above = windows.iter().take_while(|window| window.id != own.id);
        Ok(above.any(|window| !window.browser && window.bounds.overlaps(own.bounds)))
    }

    /// The text field that a person's keys would reach.
    pub(super) async fn focused_field(&self) -> Option<Field> {
        let window = self.desktop.focus_of_person().await?;
        if !window.browser {
            return None;
        }
        let (tab, field) = self.browser.focused_field().await?;
        let is_in_that_window = self.window_of(tab).await.ok()?.id == window.id;
        is_in_that_window.then_some(field)
    }
}

/// Chromium names its windows only by their bounds. Of several with the same, the foremost is the one that it last activated.
fn browser_window_at(windows: &[Window], bounds: Rect) -> Option<&Window> {
    let distance = |window: &&Window| {
        let own = window.bounds;
        own.x.abs_diff(bounds.x)
            + own.y.abs_diff(bounds.y)
            + own.width.abs_diff(bounds.width)
            + own.height.abs_diff(bounds.height)
    };
    let of_browser = windows.iter().filter(|window| window.browser);
    of_browser.min_by_key(distance)
}

fn no_browser_window() -> Error {
    Error::new(Code::NotFound, "the browser has no window on the screen")
}

/// Presses Escape in the browser's window that has these bounds. Only a real key closes Chromium's own prompts.
pub(super) async fn press_escape(desktop: Desktop, bounds: Rect) -> Result<()> {
    let windows = desktop.windows();
    let window = browser_window_at(&windows, bounds).ok_or_else(no_browser_window)?;
    // A seat of its own leaves every cursor's focus where it was.
    let presser = CursorId::from("browser");
    let _seat = OnDrop::new({
        let (desktop, presser) = (desktop.clone(), presser.clone());
        move || drop(tokio::spawn(async move { desktop.release(&presser).await }))
    });
    let key = Key {
        keys: "Escape".into(),
        window: Some(window.id),
        action: KeyAction::Press,
    };
    desktop
        .call(&presser, DesktopCall::Key(key))
        .await
        .map(drop)
}
