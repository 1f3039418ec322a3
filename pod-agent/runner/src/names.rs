//! File names as text, and the order in which people expect them.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const MARK: char = char::REPLACEMENT_CHARACTER;

/// Writes each byte that is not UTF-8 as `�` and two hex digits, so that no two names look alike
/// and [`name_from_text`] gives the same bytes back. Other names stay as they are.
pub fn name_as_text(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_bytes().utf8_chunks() {
        let valid = chunk.valid();
        for (index, character) in valid.char_indices() {
            if escaped_byte(&valid[index..]).is_some() {
                // A name that only looks escaped has its own mark escaped.
                escape(character.to_string().as_bytes(), &mut text);
            } else {
                text.push(character);
            }
        }
        escape(chunk.invalid(), &mut text);
    }
    text
}

/// Only bytes above ASCII can be escaped, so this never makes a `/` or a `..`.
pub fn name_from_text(mut text: &str) -> OsString {
    let mut name = Vec::new();
    while let Some(character) = text.chars().next() {
        let (first, rest) = text.split_at(character.len_utf8());
        if let Some(byte) = escaped_byte(text) {
            name.push(byte);
            text = &rest[2..];
        } else {
            name.extend(first.as_bytes());
            text = rest;
        }
    }
    OsString::from_vec(name)
}

fn escape(bytes: &[u8], text: &mut String) {
    for byte in bytes {
        text.push_str(&format!("{MARK}{byte:02X}"));
    }
}

fn escaped_byte(text: &str) -> Option<u8> {
    let digits = text.strip_prefix(MARK)?.get(..2)?;
    let byte = u8::from_str_radix(digits, 16).ok()?;
    (!byte.is_ascii() && digits == digits.to_ascii_uppercase()).then_some(byte)
}

/// Sorts without regard to case, and numbers by their value: `img2` comes before `IMG10`.
#[derive(Debug, PartialEq, Eq)]
pub struct NaturalName {
    folded: String,
    pub name: OsString,
}

impl NaturalName {
    pub fn new(name: OsString) -> Self {
        let folded = name.to_string_lossy().to_lowercase();
        Self { folded, name }
    }

    /// A number compares as the digit 0, then by its length and digits. Anything else is one byte.
    fn parts(&self) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let both_digits = |a: &u8, b: &u8| a.is_ascii_digit() && b.is_ascii_digit();
        self.folded.as_bytes().chunk_by(both_digits).map(|part| {
            if part[0].is_ascii_digit() {
                let zeros = part.iter().take_while(|digit| **digit == b'0').count();
                (b'0', part.len() - zeros, &part[zeros..])
            } else {
                (part[0], 0, part)
            }
        })
    }
}

impl Ord for NaturalName {
    /// The bytes decide between `a1` and `A01`, so that paging skips neither.
    fn cmp(&self, other: &Self) -> Ordering {
        let by_parts = self.parts().cmp(other.parts());
        by_parts.then_with(|| self.name.cmp(&other.name))
    }
}

impl PartialOrd for NaturalName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn no_escape_makes_a_separator() {
        assert_eq!(name_from_text("�2E�2E�2F"), "�2E�2E�2F");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_name_comes_back_from_its_text(
            pieces in prop::collection::vec(
                select(vec!["�".as_bytes(), "ñ".as_bytes(), b"E9", b"e9", b"E", b"\xe9", b"\xef\xbf"]),
                0..8,
            )
        ) {
            let name = OsString::from_vec(pieces.concat());
            prop_assert_eq!(name_from_text(&name_as_text(&name)), name);
        }
    }
}
