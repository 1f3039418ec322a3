//! One line of a snapshot, and the text and controls that it is made of.

use std::borrow::Cow;

/// The last state of every control behind a modal dialog.
pub const BARRED: &str = " disabled by dialog";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    OffScreen,
    OnScreen,
    /// On screen wherever the page is scrolled to, like a toolbar or a dialog.
    Pinned,
}

/// Some text, one control, or a sentence or a table's row with any number of both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub text: Box<str>,
    pub place: Place,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// `states` is all that follows the name, such as ` value="Ann" required`.
    Control {
        /// Such as `[e3]`.
        id: &'a str,
        role: &'a str,
        name: String,
        states: &'a str,
    },
}

/// Text from a page must not pass for a control.
pub fn escape_refs(text: &str) -> String {
    let (mut escaped, mut rest) = (String::new(), text);
    while let Some((at, id)) = next_ref(rest) {
        escaped.extend([&rest[..at], "\\", id]);
        rest = &rest[at + id.len()..];
    }
    escaped + rest
}

/// The first `[e3]` that is not escaped, with where it starts.
fn next_ref(text: &str) -> Option<(usize, &str)> {
    text.match_indices("[e").find_map(|(at, _)| {
        let digits = text[at + 2..]
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count();
        let is_ref =
            digits > 0 && text[at + 2 + digits..].starts_with(']') && !text[..at].ends_with('\\');
        is_ref.then(|| (at, &text[at..at + digits + 3]))
    })
}

/// The JSON string that `text` starts with, and its length there.
pub(crate) fn quoted(text: &str) -> Option<(String, usize)> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    Some((strings.next()?.ok()?, strings.byte_offset()))
}

/// A control's states go on to the end of its cell, the next control, or the dot before the next words.
fn length_of_states(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, character) in text.char_indices() {
        if !is_quoted
            && [" |", " · ", " [e"]
                .iter()
                .any(|end| text[at..].starts_with(end))
        {
            return at;
        }
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
    }
    text.len()
}

impl Line {
    /// The `[e3]` of the line's first control.
    pub fn control(&self) -> Option<&str> {
        next_ref(&self.text).map(|(_, id)| id)
    }

    /// The ref that the text at this byte belongs to, or follows.
    pub fn last_ref_before(&self, end: usize) -> Option<&str> {
        let (mut last, mut rest) = (None, &self.text[..end]);
        while let Some((at, id)) = next_ref(rest) {
            last = Some(id);
            rest = &rest[at + id.len()..];
        }
        last
    }

    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let (mut pieces, mut rest) = (Vec::new(), &*self.text);
        while let Some((at, id)) = next_ref(rest) {
            pieces.push(Piece::Text(&rest[..at]));
            rest = rest[at + id.len()..].trim_start();
            let (role, after) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
            rest = after;
            // A search gives matching text a ref, and it stays text.
            if role != "text" {
                let (name, length) = rest
                    .starts_with(" \"")
                    .then(|| quoted(rest))
                    .flatten()
                    .unwrap_or_default();
                let (states, after) = rest[length..].split_at(length_of_states(&rest[length..]));
                pieces.push(Piece::Control {
                    id,
                    role,
                    name,
                    states,
                });
                rest = after.strip_prefix(" ·").unwrap_or(after);
            }
        }
        pieces.push(Piece::Text(rest));
        pieces
    }

    /// The words that a person sees, without refs, roles and states.
    pub fn words(&self) -> Cow<'_, str> {
        if self.control().is_none() {
            return Cow::Borrowed(&self.text);
        }
        let mut words = String::new();
        for piece in self.pieces() {
            match piece {
                Piece::Text(text) => words += text,
                Piece::Control { name, .. } => words += &name,
            }
        }
        Cow::Owned(words.trim().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_read_as_its_words_and_page_text_is_never_a_control() {
        let text = r#"\[e9] x | [e1] link "A | [e2] b" · ripe | [e3] textbox "Qty" value="3 | 4" required | end"#;
        let row = Line {
            text: text.into(),
            place: Place::OnScreen,
        };
        assert_eq!(row.control(), Some("[e1]"));
        assert_eq!(row.words(), r"\[e9] x | A | [e2] b ripe | Qty | end");
        let states = r#" value="3 | 4" required"#;
        assert!(row.pieces().contains(&Piece::Control {
            id: "[e3]",
            role: "textbox",
            name: "Qty".into(),
            states
        }));
    }
}
