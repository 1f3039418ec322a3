//! What the next reply tells the agent about its page.

use agora_outline::clip;

use super::{Activity, Expected};
use crate::page::asked;

const MAX_NOTES: usize = 8;
const MAX_NOTE: usize = 400;
/// A page with advertisements may be refused dozens of hosts.
const REFUSALS_PER_DOCUMENT: usize = 3;

impl Activity {
    /// Keeps something to tell in the next reply. Failed requests give way to anything else.
    pub fn note(&mut self, note: &str) {
        if self.notes.iter().any(|old| old == note) {
            return;
        }
        if self.notes.len() == MAX_NOTES {
            self.notes.remove(
                self.notes
                    .iter()
                    .position(|old| old.starts_with("A request"))
                    .unwrap_or(0),
            );
        }
        self.notes.push(clip(note, MAX_NOTE).into());
    }

    /// Tells of a host that one of the document's requests was refused.
    pub(super) fn note_refusal(&mut self, refusal: String) {
        if self.told_refusals.len() < REFUSALS_PER_DOCUMENT
            && !self.told_refusals.contains(&refusal)
        {
            self.note(&format!("A request got {refusal}"));
            self.told_refusals.push(refusal);
        }
    }

    pub fn has_notes(&self) -> bool {
        !self.notes.is_empty() || self.unprompted_popup.is_some()
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        if let Some(url) = self.unprompted_popup.take() {
            self.note(&format!(
                "The page tried to open a popup for {url}, and it was blocked."
            ));
        }
        std::mem::take(&mut self.notes)
    }

    /// Says what the prompt that covers the tab is, as far as that is known, and what to do about it.
    pub fn prompt_note(&self) -> String {
        if let Some(sign_in) = &self.sign_in {
            return sign_in.to_string();
        }
        if self.is_blank() {
            let request = self
                .app_link
                .as_ref()
                .map(|url| format!(", and only asked {}", asked::app_request(url)));
            return format!(
                "This tab has loaded no page{}. Navigate or close it.",
                request.unwrap_or_default()
            );
        }
        let subject = self
            .app_link
            .as_ref()
            .map(|url| format!(", asking {}", asked::app_request(url)));
        format!(
            "A prompt of Chromium's own covers this tab{}. Dismiss it with browser_dialog accept=false.",
            subject.unwrap_or_default()
        )
    }

    pub fn prompt_dismissed(&mut self) {
        self.fulfil(Expected::Prompt);
        let note = match self.app_link.take() {
            Some(url) => asked::refusal(&asked::app_request(&url)),
            None => "A prompt of Chromium's own covered the tab, and was dismissed.".into(),
        };
        self.note(&note);
    }
}
