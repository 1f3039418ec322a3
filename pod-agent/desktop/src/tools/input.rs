//! The tools that click, move, drag, scroll, type and press keys.

use std::time::Duration;

use agora_api::tools::desktop::{DesktopCall, Type};
use agora_api::{Code, Error, Result, ToolOutput, TypedInto, WindowId};
use agora_outline::Ref;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

use super::aftermath::Detail;
use super::aiming::{Aim, Purpose};
use super::{Context, gestures, typing, windows};
use crate::Window;
use crate::clipboard::{Intent, Means, Selection};
use crate::input::step::Step;
use crate::rest::Lag;

/// How long a call waits while another cursor gives input to the same window.
const TURN_TIME: Duration = Duration::from_secs(8);

/// The control that a call names, if it names one.
pub fn target_of(call: &DesktopCall) -> Result<Option<(Ref, Option<&str>, Purpose)>> {
    let (id, cell, purpose) = match call {
        DesktopCall::Click(call) => (&call.r#ref, call.cell.as_deref(), Purpose::Click),
        DesktopCall::Type(call) => (&call.r#ref, call.cell.as_deref(), Purpose::Type),
        DesktopCall::Scroll(call) => (&call.r#ref, None, Purpose::Scroll),
        _ => return Ok(None),
    };
    match (
        id.as_deref().filter(|id| !id.is_empty()),
        cell.filter(|cell| !cell.is_empty()),
    ) {
        (Some(id), cell) => Ok(Some((Ref::parse(id)?, cell, purpose))),
        (None, Some(_)) => Err(Error::invalid("cell goes with the ref of its sheet")),
        (None, None) => Ok(None),
    }
}

impl Context<'_> {
    /// `done` is the word that the reply begins with.
    pub(super) async fn input(&self, call: &DesktopCall, done: &str) -> Result<ToolOutput> {
        let before = self.desktop.windows();
        let target = target_of(call)?;
        let reached = async || match target {
            Some((id, ..)) => self.window_with(id).map(Some),
            None => self.window_reached_by(self.steps(call, None)?).await,
        };
        let turn = self.take_turn_at(reached().await?.as_ref()).await?;
        // The cursor whose turn it was may have opened a dialog.
        let window = reached().await?;
        let aim = match target {
            Some((id, cell, purpose)) => {
                let (window, reading) = self.locate(id).await?;
                Some(Aim::at(id, cell, window, reading, purpose)?)
            }
            None => None,
        };
        let steps = self.steps(call, aim.as_ref())?;
        let mut notes = Vec::new();
        if let Some(window) = &window {
            notes.extend(self.check_window(call, window, aim.is_some()).await?);
        }
        let intent = intent(&steps, window.as_ref(), aim.as_ref());
        let clipboard = self
            .desktop
            .use_clipboard(self.cursor, Means::Seat, intent)
            .await?;
        self.play(&steps).await?;
        drop(turn);

        let aftermath = self
            .aftermath(
                before,
                window.clone(),
                Lag::after(&steps),
                Detail::WindowsAndText,
            )
            .await?;
        let mut typed_into = TypedInto::Unknown;
        if let (DesktopCall::Type(typed), Some(window), Some((subject, Ok(reading)))) =
            (call, &window, &aftermath.subject)
            && subject.id == window.id
        {
            notes.extend(typing::difference(typed, aim.as_ref(), reading));
            typed_into = typing::field_of(typed, aim.as_ref(), reading);
        }
        notes.extend(clipboard.warning());
        let mut summary = match (&aim, call) {
            (Some(aim), DesktopCall::Type(_)) => format!("{done} into {}.", aim.label),
            (Some(aim), _) => format!("{done} {}.", aim.label),
            (None, _) => format!("{done}."),
        };
        if let Some(focus) = &aftermath.focus {
            summary += &format!(" Your focus: {}", windows::name(focus));
        }
        notes.insert(0, summary);
        Ok(ToolOutput {
            typed_into,
            ..ToolOutput::text(self.report(notes, &aftermath))
        })
    }

    pub(super) fn steps(&self, call: &DesktopCall, aim: Option<&Aim>) -> Result<Vec<Step>> {
        gestures::of_call(call, &self.view(), self.size(), aim)
    }

    /// The window that `steps` would end in, as things stand.
    pub(super) async fn window_reached_by(&self, steps: Vec<Step>) -> Result<Option<Window>> {
        let holder = self.holder();
        let reached = self
            .desktop
            .run(move |it| it.seats.reached(&it.x, &it.wm, &holder, &steps));
        Ok(reached.await?.and_then(|id| self.desktop.window(id)))
    }

    /// A window has one caret, so two cursors' keys must not be mixed in it.
    pub(super) async fn take_turn_at(
        &self,
        window: Option<&Window>,
    ) -> Result<Option<OwnedMutexGuard<()>>> {
        let Some(window) = window else {
            return Ok(None);
        };
        let turn = self
            .desktop
            .0
            .users
            .lock()
            .turn_at(window, &self.desktop.windows());
        let busy = |_| {
            let message = format!(
                "another cursor is typing in {}; nothing was sent, so try again",
                windows::name(window)
            );
            Error::new(Code::Conflict, message)
        };
        timeout(TURN_TIME, turn.lock_owned())
            .await
            .map(Some)
            .map_err(busy)
    }

    /// Refuses text that would go to a window that the caller has not heard of, and notes what else may send input astray.
    async fn check_window(
        &self,
        call: &DesktopCall,
        window: &Window,
        has_ref: bool,
    ) -> Result<Vec<String>> {
        let is_unaimed_text = matches!(call, DesktopCall::Type(_)) && !has_ref;
        let last_call = *self.caller.last_call.lock();
        if is_unaimed_text
            && matches!(call, DesktopCall::Type(Type { window: None, .. }))
            && window.parent.is_some()
            && last_call.is_some_and(|ended| window.opened > ended)
        {
            let message = format!(
                "Nothing was typed: the dialog {} has opened since your last call, and has your focus. \
                 Look at it, and repeat the call if the text is meant for it.",
                windows::name(window)
            );
            return Err(Error::new(Code::Refused, message));
        }
        let mut notes = Vec::new();
        if !matches!(call, DesktopCall::Move(_) | DesktopCall::Scroll(_)) {
            notes.extend(self.take_over(window).filter(|_| is_unaimed_text));
        }
        if matches!(call, DesktopCall::Click(_) | DesktopCall::Drag(_)) || has_ref {
            self.check_no_menu_in_the_way(window.id).await?;
        }
        Ok(notes)
    }

    /// Makes the caller a window's latest user, and returns what it must be told before it trusts the caret.
    pub(super) fn take_over(&self, window: &Window) -> Option<String> {
        let other = self.desktop.0.users.lock().take_over(window, self.cursor)?;
        Some(format!(
            "Another cursor ({other}) has used this window since you did, so its caret may have moved. Check where the text went."
        ))
    }

    /// Chromium takes every pointer while one of its menus is open, so a click on another app would only close the menu.
    async fn check_no_menu_in_the_way(&self, window: WindowId) -> Result<()> {
        let found = self
            .desktop
            .run(move |it| it.wm.browser_with_menu(&it.x, window))
            .await?;
        match found.and_then(|id| self.desktop.window(id)) {
            Some(browser) => Err(Error::new(
                Code::Conflict,
                format!(
                    "Nothing was sent: a menu is open in {}, and would take the click. Try again, or close it with Escape there.",
                    windows::name(&browser)
                ),
            )),
            None => Ok(()),
        }
    }
}

/// What the steps, or the control that they click, ask of the clipboard.
pub fn intent(steps: &[Step], window: Option<&Window>, aim: Option<&Aim>) -> Intent {
    let mut intent = Intent::of_steps(steps);
    // In a browser the middle button opens links and closes tabs.
    let is_middle = |step: &Step| {
        matches!(
            step,
            Step::Button {
                button: 2,
                down: true
            }
        )
    };
    if steps.iter().any(is_middle) && window.is_some_and(|window| !window.browser) {
        intent.pastes.push(Selection::Primary);
    }
    let pressed = aim
        .map(Aim::control)
        .filter(|control| !control.role.takes_text());
    let name = pressed
        .map(|control| control.name.to_lowercase())
        .unwrap_or_default();
    match name.split(|it: char| !it.is_alphabetic()).next() {
        Some("paste") => intent.pastes.push(Selection::Clipboard),
        Some("copy" | "cut") => intent.copies = true,
        _ => {}
    }
    intent
}
