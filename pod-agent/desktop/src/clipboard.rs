//! The clipboard: offers our text to apps, and reads theirs.

mod authors;
mod intent;
mod loan;

use std::collections::HashMap;

use agora_api::{Code, Error, Result, limits};
use tokio::sync::oneshot;
use x11rb::protocol::Event;
use x11rb::protocol::xfixes::{ConnectionExt as _, SelectionEventMask};
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ConnectionExt as _, EventMask, PropMode, Property, SELECTION_NOTIFY_EVENT,
    SelectionNotifyEvent, SelectionRequestEvent, Window,
};
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{CURRENT_TIME, NONE};

pub use self::authors::{Authors, Means};
pub use self::intent::Intent;
use self::loan::Loan;
pub use self::loan::{Next, PersonsInput};
use crate::x::{Outcome, X, latin1};

/// One X request carries twice this, so we never need to send in parts.
pub const MAX_BYTES: usize = limits::BODY_BYTES;

/// Where X keeps text for other apps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Selection {
    /// What was last copied.
    Clipboard,
    /// What was last selected, which is all that a terminal offers.
    Primary,
}

/// A transfer from an app. Each has a window of its own, so that late parts of one cannot join another.
struct Reading {
    selection: Atom,
    bytes: Vec<u8>,
    target: Atom,
    in_parts: bool,
    reply: oneshot::Sender<Result<String>>,
}

pub struct Clipboard {
    owner: Window,
    text: String,
    readings: HashMap<Window, Reading>,
    loan: Option<Loan>,
    /// Whether an app has copied since a person last pressed keys that copy or paste.
    has_new_copy: bool,
}

impl Clipboard {
    pub fn new(x: &X) -> Outcome<Self> {
        let owner = x.hidden_window(EventMask::NO_EVENT)?;
        x.connection.xfixes_query_version(5, 0)?.reply()?;
        for selection in [x.atoms.CLIPBOARD, AtomEnum::PRIMARY.into()] {
            x.connection.xfixes_select_selection_input(
                owner,
                selection,
                SelectionEventMask::SET_SELECTION_OWNER
                    | SelectionEventMask::SELECTION_WINDOW_DESTROY
                    | SelectionEventMask::SELECTION_CLIENT_CLOSE,
            )?;
        }
        Ok(Self {
            owner,
            text: String::new(),
            readings: HashMap::new(),
            loan: None,
            has_new_copy: false,
        })
    }

    /// Sets the primary selection too, which is what terminals paste.
    pub fn set(&mut self, x: &X, text: String) -> Outcome {
        limits::check_size("the clipboard text", &text, MAX_BYTES)?;
        self.text = text;
        x.connection
            .set_selection_owner(self.owner, AtomEnum::PRIMARY.into(), CURRENT_TIME)?;
        Ok(x.connection
            .set_selection_owner(self.owner, x.atoms.CLIPBOARD, CURRENT_TIME)?
            .check()?)
    }

    pub fn is_ours(&self, owner: Window) -> bool {
        owner == self.owner
    }

    pub fn has_new_copy(&self) -> bool {
        self.has_new_copy
    }

    /// The text is empty if the selection holds none.
    pub fn read(
        &mut self,
        x: &X,
        selection: Selection,
    ) -> Outcome<oneshot::Receiver<Result<String>>> {
        let selection = match selection {
            Selection::Clipboard => x.atoms.CLIPBOARD,
            Selection::Primary => AtomEnum::PRIMARY.into(),
        };
        let window = x.hidden_window(EventMask::PROPERTY_CHANGE)?;
        let target = x.atoms.UTF8_STRING;
        let (reply, text) = oneshot::channel();
        self.readings.insert(
            window,
            Reading {
                selection,
                bytes: Vec::new(),
                target,
                in_parts: false,
                reply,
            },
        );
        ask(x, window, selection, target)?;
        Ok(text)
    }

    pub fn handle(&mut self, x: &X, event: &Event) -> Outcome {
        match event {
            Event::SelectionRequest(request) => self.serve(x, request),
            Event::SelectionNotify(answer) if answer.property == NONE => {
                self.refused(x, answer.requestor)
            }
            Event::SelectionNotify(answer) => self.receive(x, answer.requestor),
            Event::XfixesSelectionNotify(change) if ![self.owner, NONE].contains(&change.owner) => {
                self.has_new_copy |= change.selection == x.atoms.CLIPBOARD;
                self.app_has_set(x, change.selection)
            }
            Event::PropertyNotify(change) if change.state == Property::NEW_VALUE => {
                let in_parts = self
                    .readings
                    .get(&change.window)
                    .is_some_and(|reading| reading.in_parts);
                if in_parts {
                    self.receive(x, change.window)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    /// Ends the transfers that nobody waits for any more.
    pub fn tidy(&mut self, x: &X) -> Outcome {
        for (window, _) in self
            .readings
            .extract_if(|_, reading| reading.reply.is_closed())
        {
            x.connection.destroy_window(window)?;
        }
        Ok(())
    }

    fn serve(&self, x: &X, request: &SelectionRequestEvent) -> Outcome {
        let SelectionRequestEvent {
            time,
            requestor,
            selection,
            target,
            ..
        } = *request;
        let (atoms, string) = (&x.atoms, Atom::from(AtomEnum::STRING));
        let mut property = if request.property == NONE {
            target
        } else {
            request.property
        };
        let put = |kind, bytes: &[u8]| {
            x.connection
                .change_property8(PropMode::REPLACE, requestor, property, kind, bytes)
        };
        if target == atoms.TARGETS {
            let targets = [
                atoms.TARGETS,
                atoms.UTF8_STRING,
                atoms.TEXT_PLAIN_UTF8,
                atoms.TEXT,
                string,
            ];
            x.set_numbers(requestor, property, AtomEnum::ATOM, &targets)?;
        } else if [atoms.UTF8_STRING, atoms.TEXT_PLAIN_UTF8, atoms.TEXT].contains(&target) {
            put(
                if target == atoms.TEXT {
                    atoms.UTF8_STRING
                } else {
                    target
                },
                self.text.as_bytes(),
            )?;
        } else if target == string {
            put(
                string,
                &self
                    .text
                    .chars()
                    .map(|letter| u8::try_from(letter).unwrap_or(b'?'))
                    .collect::<Vec<_>>(),
            )?;
        } else {
            property = NONE;
        }
        let response_type = SELECTION_NOTIFY_EVENT;
        let answer = SelectionNotifyEvent {
            response_type,
            sequence: 0,
            time,
            requestor,
            selection,
            target,
            property,
        };
        x.connection
            .send_event(false, requestor, EventMask::NO_EVENT, answer)?;
        Ok(())
    }

    /// Older apps offer only Latin-1.
    fn refused(&mut self, x: &X, window: Window) -> Outcome {
        match self.readings.get_mut(&window) {
            Some(reading) if reading.target == x.atoms.UTF8_STRING => {
                reading.target = AtomEnum::STRING.into();
                ask(x, window, reading.selection, reading.target)
            }
            _ => self.finish(x, window, Ok(String::new())),
        }
    }

    /// Deleting the property is what asks for the next part, and an empty part is the last.
    fn receive(&mut self, x: &X, window: Window) -> Outcome {
        let Some(reading) = self.readings.get_mut(&window) else {
            return Ok(());
        };
        let length = MAX_BYTES as u32 / 4 + 1;
        let part = x
            .connection
            .get_property(true, window, x.atoms.CLIPBOARD, AtomEnum::ANY, 0, length)?
            .reply()?;
        if part.type_ == x.atoms.INCR {
            reading.in_parts = true;
            return Ok(());
        }
        reading.bytes.extend(&part.value);
        let text = if reading.bytes.len() > MAX_BYTES {
            Err(Error::new(
                Code::TooLarge,
                format!("the clipboard holds more than {MAX_BYTES} bytes"),
            ))
        } else if reading.in_parts && !part.value.is_empty() {
            return Ok(());
        } else if part.type_ == Atom::from(AtomEnum::STRING) {
            Ok(latin1(&reading.bytes))
        } else if [x.atoms.UTF8_STRING, x.atoms.TEXT_PLAIN_UTF8].contains(&part.type_) {
            Ok(String::from_utf8_lossy(&reading.bytes).into_owned())
        } else {
            Ok(String::new())
        };
        self.finish(x, window, text)
    }

    fn finish(&mut self, x: &X, window: Window, text: Result<String>) -> Outcome {
        if let Some(reading) = self.readings.remove(&window) {
            let _ = reading.reply.send(text);
            x.connection.destroy_window(window)?;
        }
        Ok(())
    }
}

/// Whether the text that was last selected is in the app that has this window.
pub fn has_selected_text(x: &X, window: Window) -> Outcome<bool> {
    let primary = x.connection.get_selection_owner(AtomEnum::PRIMARY.into())?;
    Ok(x.same_client(primary.reply()?.owner, window))
}

fn ask(x: &X, window: Window, selection: Atom, target: Atom) -> Outcome {
    x.connection
        .convert_selection(window, selection, target, x.atoms.CLIPBOARD, CURRENT_TIME)?;
    Ok(())
}
