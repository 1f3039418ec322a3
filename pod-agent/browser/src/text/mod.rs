//! What a model reads: the lines of a page, cut into parts or compared. Pure, and bounded.

pub mod changes;
pub mod parts;
pub mod search;

use std::borrow::Cow;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

/// No reply's text is longer.
pub const MAX_REPLY: usize = 12_000;

/// After this, a comparison settles for a coarser answer that is still correct.
const DIFF_LIMIT: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    OffScreen,
    OnScreen,
    /// On screen wherever the page is scrolled to, like a toolbar or a dialog.
    Pinned,
}

/// One line of a snapshot: some text, or one control.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub text: Box<str>,
    pub place: Place,
}

impl Line {
    /// The `[e3]` that a control's line starts with.
    pub fn control(&self) -> Option<&str> {
        let number = self.text.strip_prefix("[e")?.split_once(']')?.0;
        number.parse::<u32>().is_ok().then(|| &self.text[..number.len() + 3])
    }

    /// The words that a person sees, without a control's ref, role and states.
    pub fn words(&self) -> Cow<'_, str> {
        let name = self.control().and_then(|_| {
            let quoted = &self.text[self.text.find('"')?..];
            serde_json::Deserializer::from_str(quoted).into_iter::<String>().next()?.ok()
        });
        name.map_or(Cow::Borrowed(&*self.text), Cow::Owned)
    }
}

fn compare(old: &[Line], new: &[Line]) -> Vec<DiffOp> {
    fn texts(lines: &[Line]) -> Vec<&str> {
        lines.iter().map(|line| &*line.text).collect()
    }
    similar::capture_diff_slices_deadline(Algorithm::Myers, &texts(old), &texts(new), Some(Instant::now() + DIFF_LIMIT))
}

/// At most `limit` bytes of the text, with a mark where it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))]))
}

/// As many of the first lines as fit in `limit` bytes.
pub fn fitting<T: AsRef<str>>(lines: impl IntoIterator<Item = T>, limit: usize) -> Vec<T> {
    let mut used = 0;
    let fits = |line: &T| {
        used += line.as_ref().len() + 1;
        used <= limit
    };
    lines.into_iter().take_while(fits).collect()
}

#[cfg(test)]
fn lines<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Vec<Line> {
    texts.into_iter().map(|text| Line { text: text.as_ref().into(), place: Place::OffScreen }).collect()
}
