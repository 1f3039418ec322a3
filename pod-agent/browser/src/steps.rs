//! The one reply to a run of steps: what each did, where they stopped, and the page's change as a whole.

use agora_api::tools::Image;
use agora_api::{TabId, ToolOutput};
use agora_outline::search::contains;
use agora_outline::{Line, MAX_REPLY, clip, quote};

/// What the steps' own lines may take of a reply. The rest is for the page.
const STEPS_BYTES: usize = 6000;
/// They may take this much when there is nothing to say of the page.
const STEPS_ALONE_BYTES: usize = MAX_REPLY - STOP_BYTES - 100;
const STOP_BYTES: usize = 2000;
const MAX_SHOWN_BYTES: usize = 300;
const CUT: &str = " [Cut to fit this reply.]";

/// What a step learnt that its text does not say.
#[derive(Default)]
pub struct Findings {
    /// No step follows, so a snapshot can be left to the page's part of the reply, where it is not cut.
    pub is_last: bool,
    /// The line that gives the page's address, if the step changed that.
    pub address: Option<String>,
    /// The page did not take the step as it was meant, so the steps that count on it must not run.
    pub is_doubtful: bool,
    /// The text that appeared. A later step may take it away again before the agent has seen it.
    pub shown: Vec<String>,
}

/// The steps of one call that have been done.
pub struct Run {
    planned: usize,
    done: Vec<(String, Findings)>,
    image: Option<Image>,
    /// The tab that the last step named, if it did not use the current one.
    pub(crate) tab: Option<TabId>,
    /// The last step searched the page or saved it. The caller has said what it wants of a new page, and gets no more.
    pub(crate) ends_in_choice: bool,
}

impl Run {
    pub fn of(planned: usize) -> Self {
        Self {
            planned,
            done: Vec::new(),
            image: None,
            tab: None,
            ends_in_choice: false,
        }
    }

    pub fn done(&self) -> usize {
        self.done.len()
    }

    /// Whether the page did not take the last step as it was meant.
    pub fn is_in_doubt(&self) -> bool {
        self.done.last().is_some_and(|(_, found)| found.is_doubtful)
    }

    /// What the next step starts from.
    pub(crate) fn next(&self) -> Findings {
        Findings {
            is_last: self.done() + 1 == self.planned,
            ..Findings::default()
        }
    }

    /// It takes the step's picture, if that has one.
    pub(crate) fn add(&mut self, output: &mut ToolOutput, findings: Findings) {
        let text = [output.text.clone()].into_iter().chain(output.note.clone());
        self.done
            .push((text.collect::<Vec<_>>().join("\n"), findings));
        self.image = output.image.take();
    }

    /// The reply up to the page's part. `page` has the lines that this part is about, if there is one.
    pub(crate) fn head(&self, page: Option<&[Line]>, stop: Option<&str>) -> String {
        let mut entries = Vec::new();
        for (number, (text, findings)) in (1..).zip(&self.done) {
            let is_gone = |text: &&str| page.is_none_or(|lines| !contains(lines, text));
            let shown = findings.shown.iter().map(String::as_str);
            let gone: Vec<_> = shown.filter(is_gone).collect();
            let mut entry = format!(
                "{number}. {}",
                if text.is_empty() { "Loaded." } else { text }
            );
            // The page's part gives the last address.
            if let Some(address) = &findings.address
                && (page.is_none()
                    || self.done[number..]
                        .iter()
                        .any(|(_, later)| later.address.is_some()))
            {
                entry += &format!(" {address}");
            }
            if !gone.is_empty() {
                let gone = quote(&clip(&gone.join(" "), MAX_SHOWN_BYTES));
                entry += &format!("\nIt showed {gone}, which has gone since.");
            }
            // Text from a page must not pass for another step.
            entries.push(entry.replace('\n', "\n   "));
        }
        let room = page.map_or(STEPS_ALONE_BYTES, |_| STEPS_BYTES);
        let mut lines = shared_out(entries, room);
        lines.extend(stop.map(|stop| clip(stop, STOP_BYTES).into_owned()));
        lines.join("\n")
    }

    pub(crate) fn into_output(self, text: String) -> ToolOutput {
        ToolOutput {
            image: self.image,
            ..ToolOutput::text(text)
        }
    }
}

/// Cuts the longest entries until all fit, so that one long result does not hide what the other steps did.
fn shared_out(entries: Vec<String>, mut room: usize) -> Vec<String> {
    let mut lengths: Vec<_> = entries.iter().map(|entry| entry.len() + 1).collect();
    lengths.sort_unstable();
    let mut longest = usize::MAX;
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            longest = share - 1;
            break;
        }
        room -= length;
    }
    let fitted = |entry: String| {
        if entry.len() <= longest {
            entry
        } else {
            format!("{}{CUT}", clip(&entry, longest - CUT.len()))
        }
    };
    entries.into_iter().map(fitted).collect()
}

#[cfg(test)]
mod tests {
    use agora_api::tools::steps::MAX_STEPS;

    use super::*;

    #[test]
    fn short_results_stay_whole_and_long_ones_share_what_is_left() {
        let mut entries = vec!["é".repeat(6000); MAX_STEPS - 1];
        entries.insert(20, "Clicked.".into());
        let fitted = shared_out(entries, STEPS_BYTES);
        assert!(fitted.join("\n").len() <= STEPS_BYTES);
        assert!(fitted[20] == "Clicked." && fitted[21].ends_with(CUT));
    }
}
