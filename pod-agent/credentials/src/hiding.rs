//! Takes secret values out of text, however it spells them.
//!
//! An agent can print a guess and see whether it is hidden. So only a whole value counts, never a part of one, which
//! would let the agent find it a character at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use crate::spellings::{self, MIN_CHARACTERS};

pub const HIDDEN: &str = "[hidden]";

/// It is cheap to clone, and empty by default.
#[derive(Clone, Default)]
pub struct Hider(Vec<Arc<Search>>);

struct Search {
    /// The values whose spellings can begin with each byte.
    by_first_byte: Vec<Vec<Arc<str>>>,
    in_base64: AhoCorasick,
}

enum Found {
    Spelled(Range<usize>),
    InBase64(Range<usize>),
}

impl Hider {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        let mut by_first_byte = vec![Vec::<Arc<str>>::new(); 256];
        let mut in_base64 = Vec::new();
        for value in values {
            // A page does not draw the spaces before it.
            let shown: Arc<str> = value.trim_start().into();
            if shown.trim_end().chars().count() < MIN_CHARACTERS {
                continue;
            }
            in_base64.extend(spellings::in_base64(value));
            for byte in shown.chars().take(1).flat_map(spellings::first_bytes) {
                let values = &mut by_first_byte[usize::from(byte)];
                if values.last() != Some(&shown) {
                    values.push(shown.clone());
                }
            }
        }
        if by_first_byte.iter().all(Vec::is_empty) {
            return Self::default();
        }
        let in_base64 = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(in_base64)
            .expect("the values are bounded, far below its limits");
        Self(vec![Arc::new(Search {
            by_first_byte,
            in_base64,
        })])
    }

    pub fn and(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.replace_in(text.as_bytes(), HIDDEN) {
            Some(hidden) => String::from_utf8_lossy(&hidden).into_owned().into(),
            None => text.into(),
        }
    }

    pub fn hide_in_place(&self, text: &mut String) {
        if let Cow::Owned(hidden) = self.hide(text) {
            *text = hidden;
        }
    }

    /// Changes only strings, so that the JSON keeps its shape whatever a value is.
    pub fn hide_in_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => self.hide_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.hide_in_json(it)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Like [`Self::hide_in_json`], for JSON that has not been parsed. It gives nothing if there is nothing to hide.
    pub fn hide_in_json_text(&self, json: &[u8]) -> Option<String> {
        if self.0.iter().all(|search| search.all_in(json).is_empty()) {
            return None;
        }
        // JavaScript's strings may hold half of a surrogate pair, which cannot be parsed here.
        let Ok(mut parsed) = serde_json::from_slice(json) else {
            return Some(self.hide(&String::from_utf8_lossy(json)).into_owned());
        };
        self.hide_in_json(&mut parsed);
        Some(parsed.to_string())
    }

    /// `text` with `mark` in place of each value, if it has any. Base64 is overwritten, so that it can still be decoded.
    pub(crate) fn replace_in(&self, text: &[u8], mark: &str) -> Option<Vec<u8>> {
        let mut found: Vec<_> = self.0.iter().flat_map(|it| it.all_in(text)).collect();
        if found.is_empty() {
            return None;
        }
        found.sort_by_key(|found| (found.range().start, usize::MAX - found.range().end));
        let (mut replaced, mut done) = (Vec::with_capacity(text.len()), 0);
        for found in found {
            let range = found.range();
            replaced.extend(&text[done..range.start.max(done)]);
            match found {
                Found::Spelled(_) if range.start >= done => replaced.extend(mark.as_bytes()),
                Found::Spelled(_) => {}
                Found::InBase64(_) => {
                    let left = range.end.saturating_sub(range.start.max(done));
                    replaced.resize(replaced.len() + left, b'A');
                }
            }
            done = done.max(range.end);
        }
        replaced.extend(&text[done..]);
        Some(replaced)
    }
}

impl Search {
    fn all_in(&self, text: &[u8]) -> Vec<Found> {
        let in_base64 = self.in_base64.find_iter(text);
        let mut found: Vec<_> = in_base64.map(|it| Found::InBase64(it.range())).collect();
        for (start, byte) in text.iter().enumerate() {
            for value in &self.by_first_byte[usize::from(*byte)] {
                if may_begin(&text[start..], value) {
                    found.extend(spellings::spelled_at(text, start, value).map(Found::Spelled));
                }
            }
        }
        found
    }
}

/// Rules out most places by their second byte, which keeps a search of megabytes quick.
fn may_begin(text: &[u8], value: &str) -> bool {
    let may_differ = |byte: &u8| matches!(byte, b'%' | b'&' | b'\\' | b'+' | b' ' | 0x80..);
    match text {
        [first, second, ..] => {
            value.as_bytes().get(1) == Some(second) || may_differ(first) || may_differ(second)
        }
        _ => false,
    }
}

impl Found {
    fn range(&self) -> Range<usize> {
        let (Self::Spelled(range) | Self::InBase64(range)) = self;
        range.clone()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use url::form_urlencoded::byte_serialize;

    use super::*;

    fn hide(value: &str, text: &str) -> String {
        Hider::of([&value.to_owned()]).hide(text).into_owned()
    }

    #[test]
    fn a_value_is_hidden_in_each_servers_spelling() {
        for spelling in [
            "a&b \"c\"/\\ü😀+1",
            "a&amp;b &#34;c&#34;/\\ü😀&#43;1",
            "a&amp;b &quot;c&quot;&#x2F;\\&uuml;&#x1f600;+1",
            r#"a\u0026b \"c\"\/\\\u00fc\ud83d\ude00+1"#,
            r#"a&b \\\"c\\\"/\\\\ü😀\x2b1"#,
            "a%26b+%22c%22%2f%5C%C3%BC%F0%9F%98%80%2B1",
            "a%2526b%2520%2522c%2522/%255C%25C3%25BC😀%252B1",
        ] {
            let hidden = hide("a&b \"c\"/\\ü😀+1", &format!("<{spelling}>"));
            assert_eq!(hidden, "<[hidden]>", "{spelling}");
        }
    }

    #[test]
    fn a_value_is_hidden_as_a_reply_shows_it() {
        assert_eq!(hide(" open  sesame ", "No: open sesame"), "No: [hidden]");
    }

    #[test]
    fn a_guess_that_is_partly_right_looks_like_any_other() {
        for guess in ["open-sesam", "open-sesam…", "pen-sesame", "open&x;sesame"] {
            assert_eq!(hide("open-sesame", guess), guess);
        }
    }

    #[test]
    fn a_short_value_is_hidden_only_as_a_word() {
        assert_eq!(
            hide("4711", "4711, 847110, pin%3D4711"),
            "[hidden], 847110, pin%3D[hidden]"
        );
        assert_eq!(hide("eu", "eu"), "eu");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_is_hidden_in_json_addresses_and_base64(
            value in "[!-~]{2}[ -~éß😀]{6,20}[!-~]{2}",
            before in "[a-z]{0,5}",
        ) {
            let json = serde_json::to_string(&value).unwrap();
            prop_assert_eq!(hide(&value, &format!("<{}>", &json[1..json.len() - 1])), "<[hidden]>");
            let escaped: String = byte_serialize(value.as_bytes()).collect();
            prop_assert_eq!(hide(&value, &format!("<{escaped}>")), "<[hidden]>");
            let hidden = hide(&value, &BASE64_STANDARD.encode(format!("{before}{value}xyz")));
            let decoded = BASE64_STANDARD.decode(hidden).unwrap();
            prop_assert!(decoded[before.len() + 1..][..value.len() - 2].iter().all(|byte| *byte == 0));
        }
    }
}
