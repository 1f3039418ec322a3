//! What the first reply about a reloaded tab says. Pure.

use agora_api::{CursorId, TabId};
use agora_outline::clip;

use super::kept::Saved;

/// Any further cursors are told at every call, until the tab's owner has moved on.
const MAX_TOLD: usize = 256;

#[derive(Debug, Clone, Copy)]
pub enum Cause {
    Resume,
    Restart,
    Checkpoint,
    OutOfMemory,
}

impl Cause {
    /// The words that follow "as".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Resume => "the workspace resumed",
            Self::Restart => "the browser restarted",
            Self::Checkpoint => "a checkpoint was restored",
            Self::OutOfMemory => "it had been ended for lack of memory",
        }
    }
}

/// A reload that nobody asked for, and what had been saved before it.
pub struct Reload {
    cause: Cause,
    is_isolated: bool,
    has_storage: bool,
    is_storage_cut: bool,
    pub fields: usize,
    withheld: usize,
    answer: Option<String>,
    told: Vec<CursorId>,
}

impl Reload {
    pub fn new(cause: Cause, is_isolated: bool, saved: &Saved) -> Self {
        Self {
            cause,
            is_isolated,
            has_storage: !saved.storage.is_empty(),
            is_storage_cut: saved.is_storage_cut,
            fields: saved.field_count(),
            withheld: saved.withheld,
            answer: saved.answer.clone(),
            told: Vec::new(),
        }
    }

    pub fn is_news_to(&self, cursor: &CursorId) -> bool {
        !self.told.contains(cursor)
    }

    pub fn headline(&self, tab: TabId) -> String {
        let cause = self.cause.reason();
        format!("The page in {tab} was reloaded, as {cause}.")
    }

    /// The whole note, given how many fields have their text again.
    pub fn tell(&mut self, cursor: &CursorId, tab: TabId, placed: usize) -> String {
        if self.told.len() < MAX_TOLD {
            self.told.push(cursor.clone());
        }
        let mut sentences = vec![
            self.headline(tab),
            "Its earlier refs, history and script state are gone.".into(),
        ];
        if let Some(answer) = &self.answer {
            sentences.push(format!(
                "It had sent a form, and showed the answer at {} . The form was not sent again: \
                 the page from before it was opened instead.",
                clip(answer, 200)
            ));
        }
        if self.is_isolated {
            sentences.push(
                "It is isolated, so its cookies, storage and unsent text are gone too.".into(),
            );
        } else if self.is_storage_cut {
            sentences.push("Some of its session storage was too large to keep.".into());
        } else if self.has_storage {
            sentences.push("Its session storage was kept.".into());
        }
        if placed > 0 {
            sentences.push(format!(
                "What was entered in {} was put back.",
                fields(placed)
            ));
        }
        if self.fields > placed {
            sentences.push(format!(
                "What was entered in {} has not come back so far.",
                fields(self.fields - placed)
            ));
        }
        if self.withheld > 0 {
            let withheld = fields(self.withheld);
            sentences.push(format!(
                "The text of {withheld} is lost, as it was secret or could not be saved whole."
            ));
        }
        sentences.join(" ")
    }
}

fn fields(count: usize) -> String {
    if count == 1 {
        "1 field".into()
    } else {
        format!("{count} fields")
    }
}
