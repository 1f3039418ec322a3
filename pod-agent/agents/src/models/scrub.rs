//! Takes keys out of a reply as it streams.
//!
//! A program can make a server repeat any text. If a near miss were masked, or were held back for longer than other
//! text, the program could guess a key one byte at a time. So only a whole key is hidden, and what is held back
//! depends only on where lines end.

use crate::text::{HIDDEN, escaped};

/// A shorter key is a placeholder for a server that needs none, and hiding it would garble every error.
pub const SHORTEST_IN_ERRORS: usize = 8;
/// A placeholder such as `not-needed` may also be in the code that a model writes.
pub const SHORTEST_IN_ANSWERS: usize = 16;

pub struct Scrubber {
    /// The longest comes first, since one may contain another.
    spellings: Vec<String>,
    pending: Vec<u8>,
}

impl Scrubber {
    pub fn new<'a>(keys: impl IntoIterator<Item = &'a str>, shortest: usize) -> Self {
        let mut spellings = Vec::new();
        for key in keys.into_iter().filter(|key| key.len() >= shortest) {
            let in_json = escaped(key);
            let in_url = key
                .replace('+', "%2B")
                .replace('/', "%2F")
                .replace('=', "%3D");
            for spelling in [key.into(), in_json.replace('/', "\\/"), in_json, in_url] {
                if !spellings.contains(&spelling) {
                    spellings.push(spelling);
                }
            }
        }
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        Self {
            spellings,
            pending: Vec::new(),
        }
    }

    pub fn finds_key(&self, bytes: &[u8]) -> bool {
        self.spellings.iter().any(|key| find(bytes, key).is_some())
    }

    /// What can be passed on now. A key has no line break, so a whole line never waits.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.pending.extend_from_slice(chunk);
        for spelling in &self.spellings {
            self.pending = hide(&self.pending, spelling);
        }
        let longest = self.spellings.first().map_or(0, String::len);
        let end = self.pending.iter().rev().take(longest);
        let held = end.take_while(|byte| **byte != b'\n').count();
        self.pending.drain(..self.pending.len() - held).collect()
    }

    /// What was held back when the reply ended.
    pub fn finish(self) -> Vec<u8> {
        self.pending
    }
}

fn find(bytes: &[u8], key: &str) -> Option<usize> {
    let mut windows = bytes.windows(key.len());
    windows.position(|window| window == key.as_bytes())
}

fn hide(mut rest: &[u8], key: &str) -> Vec<u8> {
    let mut shown = Vec::with_capacity(rest.len());
    while let Some(start) = find(rest, key) {
        shown.extend_from_slice(&rest[..start]);
        shown.extend_from_slice(HIDDEN.as_bytes());
        rest = &rest[start + key.len()..];
    }
    shown.extend_from_slice(rest);
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubber() -> Scrubber {
        Scrubber::new(["made/up+key", "none"], SHORTEST_IN_ERRORS)
    }

    #[test]
    fn a_key_is_hidden_in_each_spelling_wherever_the_reply_is_cut() {
        let reply = "é none made/up+key\nmade\\/up+key made%2Fup%2Bkey made/up";
        for size in 1..=reply.len() {
            let mut scrubber = scrubber();
            let mut shown = Vec::new();
            for chunk in reply.as_bytes().chunks(size) {
                shown.extend(scrubber.push(chunk));
            }
            shown.extend(scrubber.finish());
            assert_eq!(
                String::from_utf8(shown).unwrap(),
                "é none [hidden]\n[hidden] [hidden] made/up"
            );
        }
    }

    #[test]
    fn a_good_guess_at_a_keys_start_waits_as_long_as_a_bad_one() {
        let passed = |text: &str| scrubber().push(text.as_bytes()).len();
        assert_eq!(
            passed("a long line that ends in made/u"),
            passed("a long line that ends in made/x")
        );
        assert_eq!(passed("data: made/u\n\n"), 14);
    }
}
