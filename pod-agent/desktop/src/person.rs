//! The seat that is kept for people, which interruptions do not touch.

use std::time::Duration;

use agora_api::stream::PersonInput;
use agora_api::{Error, Result};
use xkeysym::Keysym;

use crate::Desktop;
use crate::input::step::{self, Point, Step};
use crate::input::{Holder, keys};
use crate::play::play;

/// How long an app has to act on Ctrl+C before its clipboard is read.
const COPY_TIME: Duration = Duration::from_millis(200);
const BUTTONS: std::ops::RangeInclusive<u8> = 1..=9;

/// One viewer's use of the seat. Dropping it releases every key and button.
pub struct PersonSeat(pub(crate) Desktop);

impl PersonSeat {
    /// Returns the clipboard's text for [`PersonInput::Copy`].
    pub async fn apply(&mut self, input: PersonInput) -> Result<Option<String>> {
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
            PersonInput::SetClipboard { text } => return self.0.set_clipboard(text).await.map(|()| None),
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

    fn let_go(&self) {
        self.0.post(|session| session.seats.let_go(&session.x, &Holder::Person));
    }
}

impl Drop for PersonSeat {
    fn drop(&mut self) {
        self.let_go();
    }
}
