//! Whose copy each selection holds, and whether a cursor knows that before it pastes. No IO.
//!
//! X says only which app has copied. The author is taken to be the cursor that was giving that app input.

use std::collections::HashMap;

use agora_api::{Code, CursorId, Error, Result};

use super::{Intent, Selection};

/// How a cursor reaches an app.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Means {
    Seat,
    Browser,
    Program,
}

#[derive(Default)]
struct Activity {
    running: usize,
    copying: usize,
    /// When it was last begun or ended, by [`Authors::clock`].
    at: u64,
}

struct Copy {
    /// More than one if it cannot be told which of them made it.
    authors: Vec<CursorId>,
    /// Those who know whose it is, and may paste it.
    aware: Vec<CursorId>,
    /// Those who have been told in passing that it has replaced theirs.
    warned: Vec<CursorId>,
}

#[derive(Default)]
pub struct Authors {
    clock: u64,
    activities: HashMap<(CursorId, Means), Activity>,
    copies: HashMap<Selection, Copy>,
    /// The cursors that have put something on the clipboard, and so may count on its being there.
    have_copied: Vec<CursorId>,
}

impl Authors {
    pub fn begin(&mut self, cursor: &CursorId, means: Means, intent: &Intent) {
        self.clock += 1;
        let activity = self.activities.entry((cursor.clone(), means)).or_default();
        activity.running += 1;
        activity.copying += usize::from(intent.copies);
        activity.at = self.clock;
    }

    pub fn end(&mut self, cursor: &CursorId, means: Means, intent: &Intent) {
        self.clock += 1;
        if let Some(activity) = self.activities.get_mut(&(cursor.clone(), means)) {
            activity.running = activity.running.saturating_sub(1);
            activity.copying = activity.copying.saturating_sub(intent.copies.into());
            activity.at = self.clock;
        }
    }

    pub fn forget(&mut self, cursor: &CursorId) {
        self.activities.retain(|(other, _), _| other != cursor);
        self.have_copied.retain(|other| other != cursor);
    }

    /// An app has copied. `reaches` says whether a cursor's input by some means goes to that app.
    pub fn app_has_copied(
        &mut self,
        selection: Selection,
        reaches: impl Fn(&CursorId, Means) -> bool,
    ) {
        let suspects = self
            .activities
            .iter()
            .filter(|((cursor, means), _)| reaches(cursor, *means));
        // Keys that copy come before any other input under way, and that before the input that ended last.
        let rank = |activity: &Activity| match activity {
            Activity { copying: 1.., .. } => u64::MAX,
            Activity { running: 1.., .. } => u64::MAX - 1,
            Activity { at, .. } => *at,
        };
        let best = suspects.clone().map(|(_, activity)| rank(activity)).max();
        let likeliest = suspects.filter(|(_, activity)| Some(rank(activity)) == best);
        let mut authors: Vec<_> = likeliest.map(|((cursor, _), _)| cursor.clone()).collect();
        authors.sort();
        authors.dedup();
        self.set(selection, authors);
    }

    /// With no authors, the selection is empty or no cursor's, and anyone may paste it.
    pub fn set(&mut self, selection: Selection, authors: Vec<CursorId>) {
        if authors.is_empty() {
            self.copies.remove(&selection);
            return;
        }
        for author in authors.iter().filter(|_| selection == Selection::Clipboard) {
            if !self.have_copied.contains(author) {
                self.have_copied.push(author.clone());
            }
        }
        let aware = if authors.len() == 1 {
            authors.clone()
        } else {
            Vec::new()
        };
        let warned = Vec::new();
        self.copies.insert(
            selection,
            Copy {
                authors,
                aware,
                warned,
            },
        );
    }

    /// Says whose copy a selection holds, unless the cursor knows. From then on it does.
    pub fn tell(&mut self, cursor: &CursorId, selection: Selection) -> Option<String> {
        let copy = self
            .copies
            .get_mut(&selection)
            .filter(|copy| !copy.aware.contains(cursor))?;
        copy.aware.push(cursor.clone());
        Some(copy.describe(selection))
    }

    /// Refuses, once, to paste what another cursor has copied.
    pub fn check_paste(&mut self, cursor: &CursorId, intent: &Intent) -> Result<()> {
        let told: Vec<_> = intent
            .pastes
            .iter()
            .filter_map(|it| self.tell(cursor, *it))
            .collect();
        match told.first() {
            Some(whose) => Err(Error::new(
                Code::Conflict,
                format!(
                    "Nothing was pasted. {whose} Copy yours again, or repeat this call to paste that."
                ),
            )),
            None => Ok(()),
        }
    }

    /// Says once that a cursor's copy has been replaced, since a paste from a menu or a toolbar cannot be seen coming.
    pub fn warn(&mut self, cursor: &CursorId) -> Option<String> {
        let copy = self.copies.get_mut(&Selection::Clipboard)?;
        if !self.have_copied.contains(cursor)
            || copy.aware.contains(cursor)
            || copy.warned.contains(cursor)
        {
            return None;
        }
        copy.warned.push(cursor.clone());
        Some(copy.describe(Selection::Clipboard))
    }
}

impl Copy {
    fn describe(&self, selection: Selection) -> String {
        let names: Vec<_> = self.authors.iter().map(CursorId::as_str).collect();
        let names = names.join(" or ");
        match selection {
            Selection::Clipboard => {
                format!("The clipboard now holds what another cursor copied ({names}).")
            }
            Selection::Primary => {
                format!("The text that was last selected is another cursor's ({names}).")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paste() -> Intent {
        Intent {
            copies: false,
            pastes: vec![Selection::Clipboard],
        }
    }

    #[test]
    fn a_copy_that_either_of_two_cursors_may_have_made_is_neither_ones_to_paste_unasked() {
        let [ann, bob] = ["ann", "bob"].map(CursorId::from);
        let mut authors = Authors::default();
        for cursor in [&ann, &bob] {
            authors.begin(cursor, Means::Browser, &Intent::default());
        }
        authors.app_has_copied(Selection::Clipboard, |_, _| true);
        for cursor in [&ann, &bob] {
            assert!(authors.check_paste(cursor, &paste()).is_err());
            assert!(authors.check_paste(cursor, &paste()).is_ok());
        }

        authors.begin(
            &bob,
            Means::Browser,
            &Intent {
                copies: true,
                pastes: Vec::new(),
            },
        );
        authors.app_has_copied(Selection::Clipboard, |_, _| true);
        assert!(authors.check_paste(&bob, &paste()).is_ok());
        assert!(authors.warn(&ann).is_some() && authors.warn(&ann).is_none());
        assert!(authors.check_paste(&ann, &paste()).is_err());
    }
}
