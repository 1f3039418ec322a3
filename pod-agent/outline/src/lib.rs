//! What a model reads: the lines of a page or an app, cut into parts, compared or searched. Pure, and bounded.

pub mod changes;
pub mod csv;
mod line;
pub mod parts;
pub mod pdf;
mod reference;
pub mod search;
mod target;

use std::borrow::Cow;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

pub use self::line::{BARRED, Line, Piece, Place, escape_refs};
pub use self::reference::Ref;
pub use self::target::Target;

/// No reply's text is longer.
pub const MAX_REPLY: usize = 12_000;

/// After this, a comparison settles for a coarser answer that is still correct.
const DIFF_LIMIT: Duration = Duration::from_millis(200);

fn compare(old: &[Line], new: &[Line]) -> Vec<DiffOp> {
    fn texts(lines: &[Line]) -> Vec<&str> {
        lines.iter().map(|line| &*line.text).collect()
    }
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &texts(old),
        &texts(new),
        Some(Instant::now() + DIFF_LIMIT),
    )
}

/// At most `limit` bytes of the text, with a mark where it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!(
        "{}…",
        &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))]
    ))
}

/// Others' text, quoted on one line so that it cannot pass for ours.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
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
    texts
        .into_iter()
        .map(|text| Line {
            text: text.as_ref().into(),
            place: Place::OffScreen,
        })
        .collect()
}
