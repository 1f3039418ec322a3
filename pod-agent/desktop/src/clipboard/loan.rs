//! Lends the clipboard to people. They paste passwords, so what they put on it is gone when it is taken back.
//!
//! X does not say whose input made an app copy. So a copy counts as a person's from their first key or click until the
//! clipboard is taken back, and for a little longer unless an agent may have made it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use agora_api::Result;
use tokio::sync::oneshot;
use x11rb::protocol::xproto::{Atom, AtomEnum, ConnectionExt as _};
use x11rb::{CURRENT_TIME, NONE};

use super::{Clipboard, Selection};
use crate::x::{Outcome, X};

/// How long an app has to act on a person's copy or paste before an agent's input takes the clipboard back.
const SHORTCUT_TIME: Duration = Duration::from_millis(600);
/// For this long after a click, Chromium lets a page copy, as a button that makes a key and copies it does.
const LATE_COPY_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PersonsInput {
    CopyOrPaste,
    Other,
}

/// What follows the taking back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// An agent's keys, click or program, whose copy must stay.
    MayCopy,
    CopiesNothing,
}

pub(super) struct Loan {
    /// The text that the clipboard held before, once its owner has handed that over.
    before: oneshot::Receiver<Result<String>>,
    /// The selections that have been set since.
    changed: HashSet<Atom>,
    last_input: Instant,
    last_shortcut: Option<Instant>,
    /// It has been taken back, and is kept only to undo a late copy.
    is_over: bool,
}

impl Loan {
    fn has_lapsed(&self) -> bool {
        self.is_over && self.last_input.elapsed() > LATE_COPY_TIME
    }
}

fn handed_over(text: String) -> oneshot::Receiver<Result<String>> {
    let (reply, receiver) = oneshot::channel();
    let _ = reply.send(Ok(text));
    receiver
}

impl Clipboard {
    /// From now on, whatever is copied or set is a person's.
    pub fn lend(&mut self, x: &X, input: PersonsInput) -> Outcome {
        let now = Instant::now();
        let mut loan = match self.loan.take().filter(|loan| !loan.has_lapsed()) {
            Some(loan) => Loan {
                last_input: now,
                is_over: false,
                ..loan
            },
            None => {
                let before = self.current_text(x)?;
                Loan {
                    before,
                    changed: HashSet::new(),
                    last_input: now,
                    last_shortcut: None,
                    is_over: false,
                }
            }
        };
        if input == PersonsInput::CopyOrPaste {
            loan.last_shortcut = Some(now);
            self.has_new_copy = false;
        }
        self.loan = Some(loan);
        Ok(())
    }

    pub fn set_for_person(&mut self, x: &X, text: String) -> Outcome {
        self.lend(x, PersonsInput::CopyOrPaste)?;
        if let Some(loan) = &mut self.loan {
            loan.changed.insert(x.atoms.CLIPBOARD);
        }
        self.set(x, text)
    }

    pub fn is_lent(&self) -> bool {
        self.loan.is_some()
    }

    pub fn holds_a_persons_text(&self, x: &X) -> bool {
        self.loan
            .as_ref()
            .is_some_and(|loan| loan.changed.contains(&x.atoms.CLIPBOARD))
    }

    /// How much longer an app may need for a person's latest copy or paste.
    pub fn busy_for(&self) -> Option<Duration> {
        SHORTCUT_TIME.checked_sub(
            self.loan
                .as_ref()
                .filter(|loan| !loan.is_over)?
                .last_shortcut?
                .elapsed(),
        )
    }

    /// Removes what a person has copied or pasted, and puts back the text that was there before.
    pub fn take_back(&mut self, x: &X, next: Next) -> Outcome {
        let Some(mut loan) = self.loan.take() else {
            return Ok(());
        };
        let changed = std::mem::take(&mut loan.changed);
        if changed.contains(&x.atoms.CLIPBOARD) {
            let text = loan
                .before
                .try_recv()
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default();
            loan.before = handed_over(text.clone());
            self.set(x, text)?;
        } else if changed.contains(&AtomEnum::PRIMARY.into()) {
            x.connection
                .set_selection_owner(NONE, AtomEnum::PRIMARY.into(), CURRENT_TIME)?
                .check()?;
        }
        loan.is_over = true;
        if next == Next::CopiesNothing && !loan.has_lapsed() {
            self.loan = Some(loan);
        }
        Ok(())
    }

    pub(super) fn app_has_set(&mut self, x: &X, selection: Atom) -> Outcome {
        self.loan.take_if(|loan| loan.has_lapsed());
        let Some(loan) = &mut self.loan else {
            return Ok(());
        };
        loan.changed.insert(selection);
        if loan.is_over {
            self.take_back(x, Next::CopiesNothing)
        } else {
            Ok(())
        }
    }

    /// A request to ourselves would be served only after the person's text had replaced ours.
    fn current_text(&mut self, x: &X) -> Outcome<oneshot::Receiver<Result<String>>> {
        if x.connection
            .get_selection_owner(x.atoms.CLIPBOARD)?
            .reply()?
            .owner
            == self.owner
        {
            return Ok(handed_over(self.text.clone()));
        }
        self.read(x, Selection::Clipboard)
    }
}
