//! Reading what untrusted programs print: in bounded pieces, and without credentials.

use std::borrow::Cow;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

pub const HIDDEN: &str = "[hidden]";

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    limit: usize,
    skipping: bool,
}

pub enum Line {
    Text(String),
    /// Reported as soon as the limit is passed. The rest of that line is skipped.
    TooLong,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, reader),
            line: Vec::new(),
            limit,
            skipping: false,
        }
    }

    /// `None` at the end. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let buffer = self.reader.fill_buf().await.unwrap_or_default();
            if buffer.is_empty() {
                return (!self.line.is_empty()).then(|| self.take());
            }
            let mut rest = buffer;
            let used = match self.skipping {
                true => std::io::BufRead::skip_until(&mut rest, b'\n'),
                false => std::io::BufRead::read_until(&mut rest, b'\n', &mut self.line),
            };
            let used = used.ok()?;
            let complete = buffer[..used].ends_with(b"\n");
            self.reader.consume(used);
            if self.line.len() > self.limit {
                (self.line, self.skipping) = (Vec::new(), !complete);
                return Some(Line::TooLong);
            }
            if complete && !std::mem::take(&mut self.skipping) {
                return Some(self.take());
            }
        }
    }

    pub async fn discard(mut self) {
        let _ = tokio::io::copy_buf(&mut self.reader, &mut tokio::io::sink()).await;
    }

    fn take(&mut self) -> Line {
        let line = String::from_utf8(std::mem::take(&mut self.line));
        Line::Text(line.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
    }
}

/// Credentials that must not be shown, in each of their spellings.
#[derive(Clone, Default)]
pub struct Secrets {
    all: Vec<String>,
    /// Those that the program was given, and so may print in pieces.
    given: Vec<String>,
}

impl Secrets {
    /// Adds one that the program was given.
    pub fn add(&mut self, secret: &str) {
        add_spellings(&mut self.all, secret);
        add_spellings(&mut self.given, secret);
    }

    /// Adds one that the program does not have, but that a person may paste. It is hidden only when it comes whole:
    /// if its start were held back, a program that reads its own log could guess it one byte at a time.
    pub fn add_withheld(&mut self, secret: &str) {
        add_spellings(&mut self.all, secret);
    }

    pub fn hide<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        let hide = |text: Cow<'a, str>, secret: &String| match text.contains(secret) {
            true => text.replace(secret, HIDDEN).into(),
            false => text,
        };
        self.all.iter().fold(text.into(), hide)
    }

    /// Takes from `pending` what can be shown now. An end that may be the start of a secret, or of a
    /// character, stays until more has come.
    pub fn release(&self, pending: &mut Vec<u8>) -> String {
        let unfinished = pending
            .utf8_chunks()
            .last()
            .map_or(0, |chunk| chunk.invalid().len());
        let held = pending.split_off(pending.len() - unfinished);
        let mut text = self.hide(String::from_utf8_lossy(pending)).into_owned();
        let suspect = self.unfinished(&text);
        *pending = [text.split_off(text.len() - suspect).into_bytes(), held].concat();
        text
    }

    /// How many bytes at the end of `text` may be the start of a secret.
    pub fn unfinished(&self, text: &str) -> usize {
        let starts = self
            .given
            .iter()
            .flat_map(|secret| secret.char_indices().map(|(length, _)| &secret[..length]));
        starts
            .filter(|start| text.ends_with(start))
            .map(str::len)
            .max()
            .unwrap_or(0)
    }
}

/// A secret is also hidden as JSON spells it, in a line of JSON and in JSON that such a line quotes.
fn add_spellings(spellings: &mut Vec<String>, secret: &str) {
    let once = escaped(secret);
    for spelling in [escaped(&once), once, secret.to_owned()] {
        if !spelling.is_empty() && !spellings.contains(&spelling) {
            spellings.push(spelling);
        }
    }
    // One may contain another.
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
}

/// `text` as it stands between the quotes of a JSON string.
pub fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`, without the blank space at its ends.
pub fn tail(text: &str, bytes: usize) -> &str {
    let text = text.trim();
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_wherever_the_output_is_cut() {
        let mut secrets = Secrets::default();
        secrets.add("agc_agc_1");
        let printed = "é agc_agc_agc_1 agc 日本\n".as_bytes();
        for size in 1..=printed.len() {
            let (mut pending, mut shown) = (Vec::new(), String::new());
            for piece in printed.chunks(size) {
                pending.extend(piece);
                shown += &secrets.release(&mut pending);
            }
            assert_eq!(shown, "é agc_[hidden] agc 日本\n");
        }
    }

    #[test]
    fn a_guess_at_a_withheld_secret_is_not_held_back() {
        let mut secrets = Secrets::default();
        secrets.add_withheld("made-up-key");
        let mut pending = b"made-up-key made-up".to_vec();
        assert_eq!(secrets.release(&mut pending), "[hidden] made-up");
    }

    #[tokio::test]
    async fn an_overlong_line_costs_only_itself() {
        let printed = format!("one\n{}\ntwo", "x".repeat(200_000));
        let mut lines = Lines::new(printed.as_bytes(), 100);
        assert!(matches!(lines.next().await, Some(Line::Text(line)) if line == "one\n"));
        assert!(matches!(lines.next().await, Some(Line::TooLong)));
        assert!(matches!(lines.next().await, Some(Line::Text(line)) if line == "two"));
        assert!(lines.next().await.is_none());
    }
}
