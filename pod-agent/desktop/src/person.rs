//! The seat that is kept for people, which interruptions do not touch.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use agora_api::stream::PersonInput;
use agora_api::{Error, Result};
use xkeysym::Keysym;

use crate::clipboard::{Clipboard, Next, PersonsInput, Selection, has_selected_text};
use crate::display::Session;
use crate::input::step::{self, Point, Step};
use crate::input::{Holder, keys};
use crate::play::play;
use crate::x::{Outcome, X};
use crate::{Desktop, Window};

/// How long an app has to act on Ctrl+C before its clipboard is read.
const COPY_TIME: Duration = Duration::from_millis(200);
/// How long a busy app has to copy before it counts as having copied nothing. Later input waits meanwhile.
const SLOW_COPY_TIME: Duration = Duration::from_secs(1);
const COPY_POLL: Duration = Duration::from_millis(20);
/// Parts of terminals' window classes. X has no other way to tell a terminal.
const TERMINALS: [&str; 7] = [
    "term",
    "rxvt",
    "konsole",
    "kitty",
    "alacritty",
    "tilix",
    "st-256color",
];
/// How long an agent's input waits for a person who keeps copying and pasting.
const PATIENCE: Duration = Duration::from_secs(3);
const BUTTONS: std::ops::RangeInclusive<u8> = 1..=9;

/// One viewer's use of the seat. Dropping it releases every key and button, and takes back the clipboard.
pub struct PersonSeat {
    desktop: Desktop,
    is_control_down: bool,
}

impl PersonSeat {
    pub(crate) fn new(desktop: Desktop) -> Self {
        Self {
            desktop,
            is_control_down: false,
        }
    }

    /// Returns text for [`PersonInput::Copy`] and its kin.
    pub async fn apply(&mut self, input: PersonInput) -> Result<Option<String>> {
        if let Some(kind) = self.effect_on_clipboard(&input) {
            self.desktop.post(
                self.desktop
                    .on_clipboard(move |clipboard, x| clipboard.lend(x, kind)),
            );
        }
        let steps = match input {
            PersonInput::Move { x, y } => {
                let size = *self.desktop.size().borrow();
                let within = |value: u16, length: u32| u32::from(value).min(length - 1) as i32;
                vec![Step::Move(Point {
                    x: within(x, size.width),
                    y: within(y, size.height),
                    within: None,
                })]
            }
            PersonInput::Button { button, down } if BUTTONS.contains(&button) => {
                vec![Step::Button { button, down }]
            }
            PersonInput::Button { button, .. } => {
                return Err(Error::invalid(format!("there is no button {button}")));
            }
            PersonInput::Wheel { dx, dy } => step::wheel(dx.into(), dy.into()).collect(),
            PersonInput::Key { keysym, down } => match Keysym::new(keysym) {
                // The keysyms that follow already show a lock's effect.
                Keysym::NoSymbol | Keysym::Caps_Lock | Keysym::Num_Lock => Vec::new(),
                keysym => vec![Step::Key { keysym, down }],
            },
            PersonInput::Text { text } => {
                keys::of_text(&text)?.into_iter().map(Step::Char).collect()
            }
            PersonInput::SetClipboard { text } => {
                return self.set_clipboard(text).await.map(|()| None);
            }
            PersonInput::Copy => return self.copy().await.map(Some),
            PersonInput::CopyNew => return self.copy_new().await.map(Some),
            PersonInput::CopySelection => return self.copy_selection().await.map(Some),
            PersonInput::Release => {
                self.let_go();
                Vec::new()
            }
        };
        self.play(&steps).await.map(|()| None)
    }

    async fn play(&self, steps: &[Step]) -> Result<()> {
        play(
            &self.desktop.running().await?,
            &Holder::Person,
            None,
            steps,
            std::time::Instant::now(),
        )
        .await
    }

    async fn copy(&self) -> Result<String> {
        tokio::time::sleep(COPY_TIME).await;
        if let Some(terminal) = self.terminal().await
            && let Some(text) = self.selected_in(terminal).await?
        {
            return Ok(text);
        }
        self.desktop.clipboard().await
    }

    async fn copy_new(&self) -> Result<String> {
        // In a terminal, Ctrl+C is mostly an interrupt, and the person goes on typing.
        let patience = match self.terminal().await {
            Some(_) => COPY_TIME,
            None => SLOW_COPY_TIME,
        };
        let deadline = Instant::now() + patience;
        let has_new_copy = |session: &mut Session| Ok(session.clipboard.has_new_copy());
        while !self.desktop.run(has_new_copy).await? {
            if Instant::now() > deadline {
                return Ok(String::new());
            }
            tokio::time::sleep(COPY_POLL).await;
        }
        self.desktop.clipboard().await
    }

    /// Ctrl+Insert copies as Ctrl+C does, and is no interrupt even to a terminal inside a page or an editor.
    async fn copy_selection(&self) -> Result<String> {
        if let Some(terminal) = self.terminal().await {
            return Ok(self.selected_in(terminal).await?.unwrap_or_default());
        }
        let key = |keysym, down| Step::Key { keysym, down };
        self.play(&[
            key(Keysym::Control_L, true),
            key(Keysym::Insert, true),
            key(Keysym::Insert, false),
            key(Keysym::Control_L, false),
        ])
        .await?;
        self.copy_new().await
    }

    /// The window that the person's keys go to, if it is a terminal.
    async fn terminal(&self) -> Option<Window> {
        let window = self.desktop.focus_of_person().await?;
        let class = window.class.to_lowercase();
        let is_terminal = TERMINALS.iter().any(|part| class.contains(part));
        is_terminal.then_some(window)
    }

    async fn selected_in(&self, window: Window) -> Result<Option<String>> {
        let has_text = move |session: &mut Session| has_selected_text(&session.x, window.id.0);
        if !self.desktop.run(has_text).await? {
            return Ok(None);
        }
        self.desktop.selection(Selection::Primary).await.map(Some)
    }

    /// `None` if `input` can make no app copy or paste.
    fn effect_on_clipboard(&mut self, input: &PersonInput) -> Option<PersonsInput> {
        match *input {
            PersonInput::Key { keysym, down } => match Keysym::new(keysym) {
                Keysym::Control_L | Keysym::Control_R => {
                    self.is_control_down = down;
                    None
                }
                _ if !down => None,
                key if self.is_control_down
                    && key
                        .key_char()
                        .is_some_and(|letter| "cxvCXV".contains(letter)) =>
                {
                    Some(PersonsInput::CopyOrPaste)
                }
                _ => Some(PersonsInput::Other),
            },
            PersonInput::Button { down: true, .. } => Some(PersonsInput::Other),
            PersonInput::Copy | PersonInput::CopySelection => Some(PersonsInput::CopyOrPaste),
            PersonInput::Release => {
                self.is_control_down = false;
                None
            }
            _ => None,
        }
    }

    async fn set_clipboard(&self, text: String) -> Result<()> {
        self.desktop
            .run(
                self.desktop
                    .on_clipboard(|clipboard, x| clipboard.set_for_person(x, text)),
            )
            .await
    }

    fn let_go(&self) {
        self.desktop
            .post(|session| session.seats.let_go(&session.x, &Holder::Person));
    }
}

impl Drop for PersonSeat {
    fn drop(&mut self) {
        self.let_go();
        self.desktop.take_back_clipboard_soon();
    }
}

impl Desktop {
    /// Once this has succeeded, nothing that a person has copied or pasted is on the clipboard.
    ///
    /// It first lets a copy or paste that is under way finish, or the person would get the agents' text.
    pub async fn take_back_clipboard(&self, next: Next) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while self.0.is_clipboard_lent.load(Ordering::Acquire) {
            let attempt = self.on_clipboard(move |clipboard, x| match clipboard.busy_for() {
                Some(time) if Instant::now() < deadline => Ok(Some(time)),
                _ => clipboard.take_back(x, next).map(|()| None),
            });
            match self.run(attempt).await? {
                Some(time) => tokio::time::sleep(time).await,
                None => break,
            }
        }
        Ok(())
    }

    /// The same without waiting, which would never end in a frozen workspace.
    pub fn take_back_clipboard_soon(&self) {
        self.post(self.on_clipboard(|clipboard, x| clipboard.take_back(x, Next::CopiesNothing)));
    }

    /// Makes a job for the display's thread, which then publishes whether the clipboard is lent.
    fn on_clipboard<T, F>(&self, act: F) -> impl FnOnce(&mut Session) -> Outcome<T> + use<T, F>
    where
        F: FnOnce(&mut Clipboard, &X) -> Outcome<T>,
    {
        let is_lent = self.0.is_clipboard_lent.clone();
        move |session| {
            // Set first, since an app may have the person's text before `act` returns.
            is_lent.store(true, Ordering::Release);
            let outcome = act(&mut session.clipboard, &session.x);
            is_lent.store(session.clipboard.is_lent(), Ordering::Release);
            outcome
        }
    }
}
