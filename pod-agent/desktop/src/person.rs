//! The seat that is kept for people, which interruptions do not touch.

use std::sync::atomic::Ordering;
use std::time::Duration;

use agora_api::stream::PersonInput;
use agora_api::{Error, Result};
use xkeysym::Keysym;

use crate::Desktop;
use crate::display::Session;
use crate::input::step::{self, Point, Step};
use crate::input::{Holder, keys};
use crate::play::play;
use crate::x::Outcome;

/// How long an app has to act on Ctrl+C before its clipboard is read.
const COPY_TIME: Duration = Duration::from_millis(200);
const BUTTONS: std::ops::RangeInclusive<u8> = 1..=9;

/// One viewer's use of the seat. Dropping it releases every key and button, and takes back the clipboard.
pub struct PersonSeat(pub(crate) Desktop);

impl PersonSeat {
    /// Returns the clipboard's text for [`PersonInput::Copy`].
    pub async fn apply(&mut self, input: PersonInput) -> Result<Option<String>> {
        if matches!(input, PersonInput::Button { down: true, .. } | PersonInput::Key { down: true, .. }) {
            self.0.post(self.0.lending());
        }
        let steps = match input {
            PersonInput::Move { x, y } => {
                let size = *self.0.size().borrow();
                let within = |value: u16, length: u32| u32::from(value).min(length - 1) as i32;
                vec![Step::Move(Point { x: within(x, size.width), y: within(y, size.height), within: None })]
            }
            PersonInput::Button { button, down } if BUTTONS.contains(&button) => vec![Step::Button { button, down }],
            PersonInput::Button { button, .. } => return Err(Error::invalid(format!("there is no button {button}"))),
            PersonInput::Wheel { dx, dy } => step::wheel(dx.into(), dy.into()).collect(),
            PersonInput::Key { keysym, down } => match Keysym::new(keysym) {
                // The keysyms that follow already show a lock's effect.
                Keysym::NoSymbol | Keysym::Caps_Lock | Keysym::Num_Lock => Vec::new(),
                keysym => vec![Step::Key { keysym, down }],
            },
            PersonInput::Text { text } => keys::of_text(&text)?.into_iter().map(Step::Char).collect(),
            PersonInput::SetClipboard { text } => return self.set_clipboard(text).await.map(|()| None),
            PersonInput::Copy => {
                tokio::time::sleep(COPY_TIME).await;
                return self.0.clipboard().await.map(Some);
            }
            PersonInput::Release => {
                self.let_go();
                Vec::new()
            }
        };
        play(&self.0.running().await?, &Holder::Person, None, &steps).await.map(|()| None)
    }

    /// Both steps are one job, so that no agent can take the clipboard back between them.
    async fn set_clipboard(&self, text: String) -> Result<()> {
        let lend = self.0.lending();
        self.0
            .run(move |session| {
                lend(session)?;
                session.clipboard.set(&session.x, text)
            })
            .await
    }

    fn let_go(&self) {
        self.0.post(|session| session.seats.let_go(&session.x, &Holder::Person));
    }
}

impl Drop for PersonSeat {
    fn drop(&mut self) {
        self.let_go();
        self.0.take_back_clipboard_soon();
    }
}

impl Desktop {
    /// Once this has succeeded, nothing that a person has copied or pasted is on the clipboard.
    pub async fn take_back_clipboard(&self) -> Result<()> {
        if !self.0.is_clipboard_lent.load(Ordering::Acquire) {
            return Ok(());
        }
        self.run(self.taking_back()).await
    }

    /// The same without waiting, which would never end in a frozen workspace.
    pub fn take_back_clipboard_soon(&self) {
        self.post(self.taking_back());
    }

    fn lending(&self) -> impl FnOnce(&mut Session) -> Outcome + use<> {
        let is_lent = self.0.is_clipboard_lent.clone();
        move |session| {
            is_lent.store(true, Ordering::Release);
            session.clipboard.lend(&session.x)
        }
    }

    fn taking_back(&self) -> impl FnOnce(&mut Session) -> Outcome + use<> {
        let is_lent = self.0.is_clipboard_lent.clone();
        move |session| {
            session.clipboard.take_back(&session.x)?;
            is_lent.store(false, Ordering::Release);
            Ok(())
        }
    }
}
