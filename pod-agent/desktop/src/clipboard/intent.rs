//! What a call's keys ask of the clipboard.

use xkeysym::Keysym;

use super::Selection;
use crate::input::step::Step;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Intent {
    pub copies: bool,
    /// The selections that it may paste. Keys that copy first are no excuse, since nothing may be selected.
    pub pastes: Vec<Selection>,
}

impl Intent {
    pub(crate) fn of_steps(steps: &[Step]) -> Self {
        let mut intent = Self::default();
        let (mut has_control, mut has_shift) = (false, false);
        for step in steps {
            let Step::Key { keysym, down } = *step else {
                continue;
            };
            match keysym {
                Keysym::Control_L | Keysym::Control_R => has_control = down,
                Keysym::Shift_L | Keysym::Shift_R => has_shift = down,
                _ if !down => {}
                Keysym::c | Keysym::C | Keysym::x | Keysym::X | Keysym::Insert if has_control => {
                    intent.copies = true
                }
                Keysym::Delete if has_shift => intent.copies = true,
                Keysym::v | Keysym::V if has_control => intent.pastes.push(Selection::Clipboard),
                // Terminals paste the one, and other apps the other.
                Keysym::Insert if has_shift => intent
                    .pastes
                    .extend([Selection::Clipboard, Selection::Primary]),
                _ => {}
            }
        }
        intent
    }
}
