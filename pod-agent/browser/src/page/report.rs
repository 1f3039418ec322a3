//! The text of a reply about a page. It never passes [`MAX_REPLY`].

use agora_api::TypedInto;
use agora_outline::changes::changes;
use agora_outline::parts::{PART_BYTES, Parts, footer};
use agora_outline::{MAX_REPLY, clip, fitting};

use super::view::{Effects, Untold};
use super::{Reading, Scope, View};
use crate::chromium::events::Dialog;
use crate::steps::Findings;

const MAX_NOTES_BYTES: usize = 5000;
const MAX_SHOWN_LINES: usize = 3;
/// More change than this is easier to read as a snapshot.
const MAX_CHANGES_BYTES: usize = 6000;
/// For a part's last line, and for the note on a reload that may be put before the reply.
const RESERVED_BYTES: usize = 1100;

/// What a call did and found.
pub struct Report {
    pub summary: String,
    pub notes: Vec<String>,
    pub reading: Option<Reading>,
    before: Option<Reading>,
    /// The call moved the screen, so what is on it matters even where nothing changed.
    pub shows_screen: bool,
    /// The page did not take the action as it was meant, and a note says how.
    pub is_doubtful: bool,
    /// The page itself was asked for, so even a step gives it, unless it is the last.
    pub is_snapshot: bool,
    /// Each step has said what it did, so there is nothing to add if no line has changed.
    pub ends_steps: bool,
    /// How many bytes the text may take.
    pub room: usize,
    pub typed_into: TypedInto,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            summary: String::new(),
            notes: Vec::new(),
            reading: None,
            before: None,
            shows_screen: false,
            is_doubtful: false,
            is_snapshot: false,
            ends_steps: false,
            room: MAX_REPLY,
            typed_into: TypedInto::Unknown,
        }
    }
}

pub fn dialog_note(dialog: &Dialog) -> String {
    let default = dialog
        .default_prompt
        .as_ref()
        .filter(|text| !text.is_empty());
    let default = default
        .map(|text| format!(" (default {:?})", clip(text, 200)))
        .unwrap_or_default();
    format!(
        "A dialog is open: {} {:?}{default}. Answer it with browser_dialog.",
        dialog.r#type, dialog.message
    )
}

impl Report {
    pub fn new(summary: String) -> Self {
        Self {
            summary,
            ..Self::default()
        }
    }

    pub fn compare(&mut self, before: Option<Reading>, now: Reading) {
        (self.before, self.reading) = (before, Some(now));
    }

    /// Makes the reply a snapshot, whatever the agent has seen.
    pub fn forget_before(&mut self) {
        self.before = None;
    }

    pub fn is_new_document(&self) -> bool {
        self.reading.is_some() && self.before.is_none()
    }

    /// What one step of several did. The page's lines are left for a later reply to tell.
    pub fn write_step(mut self, view: &mut View, findings: &mut Findings) -> String {
        findings.is_doubtful = self.is_doubtful;
        self.notes.retain(|note| note != "HTTP 200");
        let Some(reading) = self.reading.take() else {
            return self.head(&[]).join("\n");
        };
        findings.is_doubtful |= !reading.challenges.is_empty();
        self.notes.extend(view.news.take_passed(&reading.lines));
        let effects = view.news.effects.take();
        let mut head = self.head(&reading.challenges);
        let [url, _] = heading(&reading);
        match self.before {
            Some(before) => {
                let changes = changes(&before.lines, &reading.lines);
                let has_moved = before.url != reading.url;
                if changes.is_empty() && !has_moved && self.notes.is_empty() && !self.shows_screen {
                    let is_partial = before.is_partial || reading.is_partial;
                    head.push(
                        new_look(effects.as_ref(), &changes)
                            .unwrap_or_else(|| quiet(effects, is_partial)),
                    );
                }
                findings.address = has_moved.then_some(url);
                findings.shown = added_text(&changes);
                if self.shows_screen {
                    view.untold = Some(Untold::Everything);
                }
                view.untold.get_or_insert(Untold::Since(before));
            }
            None => {
                findings.address = Some(url);
                view.untold = Some(Untold::Everything);
            }
        }
        head.join("\n")
    }

    /// The changes where those are known and few, and otherwise the first part of a snapshot.
    pub fn write(mut self, view: &mut View, scope: Scope) -> String {
        let Some(reading) = self.reading.take() else {
            return self.head(&[]).join("\n");
        };
        self.notes.extend(view.news.take_passed(&reading.lines));
        let effects = view.news.effects.take();
        let mut head = self.head(&reading.challenges);
        if scope == Scope::default() {
            match view.untold.take() {
                Some(Untold::Since(known)) if self.before.is_some() => self.before = Some(known),
                Some(_) => self.before = None,
                None => {}
            }
        }
        if let Some(before) = &self.before {
            let has_moved = before.url != reading.url && before.scroll.0 != reading.scroll.0;
            let is_long = reading
                .lines
                .iter()
                .map(|line| line.text.len() + 1)
                .sum::<usize>()
                > PART_BYTES;
            let changes = changes(&before.lines, &reading.lines);
            let are_few =
                fitting(&changes, MAX_CHANGES_BYTES.min(self.room / 2)).len() == changes.len();
            if are_few && !(is_long && (has_moved || self.shows_screen)) {
                let old = heading(before);
                let new: Vec<_> = heading(&reading)
                    .into_iter()
                    .filter(|line| !old.contains(line))
                    .collect();
                let is_quiet = changes.is_empty()
                    && new.is_empty()
                    && self.notes.is_empty()
                    && !self.shows_screen
                    && !self.ends_steps;
                let is_partial = before.is_partial || reading.is_partial;
                head.extend(
                    new_look(effects.as_ref(), &changes)
                        .or_else(|| is_quiet.then(|| quiet(effects, is_partial))),
                );
                return [head, new, changes].concat().join("\n");
            }
        }
        head.extend(heading(&reading));
        let head = head.join("\n");
        let parts = Parts::new(
            reading.lines.clone(),
            self.room
                .saturating_sub(RESERVED_BYTES + head.len())
                .min(PART_BYTES),
        );
        let text = format!("{head}\n{}", body(&reading, &parts, 1));
        view.parts = Some((scope, reading, parts));
        text
    }

    fn head(&self, challenges: &[String]) -> Vec<String> {
        let challenges = challenges.iter().map(|provider| {
            format!("CHALLENGE DETECTED: {provider}. A person must solve it: call human_request.")
        });
        let summary =
            Some(clip(&self.summary, 600).into_owned()).filter(|summary| !summary.is_empty());
        let notes = self.notes.iter().map(|note| clip(note, 1500).into_owned());
        fitting(
            summary.into_iter().chain(challenges).chain(notes),
            MAX_NOTES_BYTES.min(self.room / 2),
        )
    }

    /// A part after the first.
    pub fn part(reading: &Reading, parts: &Parts, number: u32) -> String {
        format!(
            "{}\n{}",
            heading(reading).join("\n"),
            body(reading, parts, number)
        )
    }
}

/// The first few lines of plain text among some changes.
fn added_text(changes: &[String]) -> Vec<String> {
    let added = changes
        .iter()
        .filter_map(|change| change.strip_prefix("+ "));
    let plain = added.filter(|text| !text.contains("[e"));
    plain.take(MAX_SHOWN_LINES).map(String::from).collect()
}

/// Says that the control that was pressed is drawn differently, unless its line says what happened.
fn new_look(effects: Option<&Effects>, changes: &[String]) -> Option<String> {
    let look = effects?.new_look.as_ref()?;
    let id = look
        .r#ref
        .map(|number| format!("[e{number}] "))
        .unwrap_or_default();
    let is_told = changes.iter().any(|change| change.contains(&id));
    (!is_told).then(|| {
        format!(
            "The look of {id}{} changed; browser_screenshot shows how.",
            clip(&look.label, 200)
        )
    })
}

/// What can be said when no line has changed.
fn quiet(effects: Option<Effects>, is_partial: bool) -> String {
    match effects.and_then(|effects| effects.lesser) {
        _ if is_partial => {
            "Only part of the page could be read, and that part reads as before.".into()
        }
        Some(effect) => format!(
            "The text and controls are as before. {}",
            clip(&effect, 300)
        ),
        None => "Nothing changed on the page.".into(),
    }
}

fn heading(reading: &Reading) -> [String; 2] {
    [
        format!("URL: {}", clip(&reading.url, 500)),
        format!("Title: {}", clip(&reading.title, 250)),
    ]
}

fn body(reading: &Reading, parts: &Parts, number: u32) -> String {
    let (mut lines, count) = (parts.lines(number), parts.count());
    let footer = match number {
        _ if reading.lines.is_empty() => "[Nothing to read here.]".into(),
        _ if count == 1 => return lines.join("\n"),
        1 => {
            let ((at, end), top) = (reading.scroll, parts.top().filter(|_| reading.scroll.0 > 0));
            let top = top
                .map(|part| format!(" The top of the page is in page={part}."))
                .unwrap_or_default();
            let start = if parts.has_screen() {
                "the screen"
            } else {
                "the top, as the screen has nothing to read"
            };
            format!(
                "[Part 1 of {count}: {start} (scrolled {at}/{end}) and what follows. \
                 For the rest use browser_snapshot with page=2 to {count} or a ref, or browser_find.{top}]"
            )
        }
        _ => footer(number, count),
    };
    lines.push(&footer);
    lines.join("\n")
}
