//! Framing and decoding of what Chromium writes. Pages choose much of it, so nothing in it may
//! end the connection.

use std::io;

use bytes::{Buf, BytesMut};
use serde::de::DeserializeOwned;
use tokio_util::codec::Decoder;

/// Larger messages, such as a page's giant console line, are dropped.
const MAX_MESSAGE: usize = 48 << 20;
const MAX_IDLE_BUFFER: usize = 256 << 10;

#[derive(Default)]
pub struct Messages {
    searched: usize,
    is_skipping: bool,
}

/// What stands in for a reply that is too large, so that whoever asked does not wait for ever.
fn refusal_of(message: &[u8]) -> Option<BytesMut> {
    let rest = message.strip_prefix(br#"{"id":"#)?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let id = str::from_utf8(&rest[..digits]).ok()?;
    let cause = format!("the reply is larger than {} MiB", MAX_MESSAGE >> 20);
    let refusal = format!(r#"{{"id":{id},"error":{{"code":-32000,"message":"{cause}"}}}}"#);
    Some(refusal.as_str().into())
}

/// What stands in for the news of an intercepted upload that is too large, so that the upload is not held for ever.
fn summary_of(message: &[u8]) -> Option<BytesMut> {
    let start = br#"{"method":"Fetch.requestPaused","params":{"requestId":""#;
    let rest = message.strip_prefix(start)?;
    let id = str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()?;
    let event =
        format!(r#"{{"method":"Agora.requestPausedUnread","params":{{"requestId":"{id}"}}}}"#);
    Some(event.as_str().into())
}

impl Decoder for Messages {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        while let Some(offset) = memchr::memchr(0, &buffer[self.searched..]) {
            let message = buffer.split_to(std::mem::take(&mut self.searched) + offset);
            buffer.advance(1);
            if message.len() > MAX_IDLE_BUFFER {
                *buffer = BytesMut::from(&buffer[..]);
            }
            if !std::mem::take(&mut self.is_skipping) {
                return Ok(Some(message));
            }
        }
        let mut refusal = None;
        if !self.is_skipping && buffer.len() > MAX_MESSAGE {
            self.is_skipping = true;
            refusal = refusal_of(buffer).or_else(|| summary_of(buffer));
            *buffer = BytesMut::new();
        } else if self.is_skipping {
            buffer.clear();
        }
        self.searched = buffer.len();
        Ok(refusal)
    }
}

/// Decodes JSON whose strings, like JavaScript's, may hold half of a surrogate pair.
pub fn decode<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&mend_surrogates(json)))
}

fn mend_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, None),
            (Some(0xd800..=0xdfff), _) => (6, Some("\u{fffd}")),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, None),
        };
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_costs_one_character_not_the_message() {
        let text: String = decode(r#""a\ud83d \ud83d\ude00 \\ud83d \ude00""#).unwrap();
        assert_eq!(text, "a\u{fffd} 😀 \\ud83d \u{fffd}");
    }

    #[test]
    fn an_oversized_message_is_dropped_and_the_next_one_arrives() {
        let (mut messages, mut buffer) = (
            Messages::default(),
            BytesMut::from(&vec![b'x'; MAX_MESSAGE + 1][..]),
        );
        assert_eq!(messages.decode(&mut buffer).unwrap(), None);
        buffer.extend_from_slice(b"xx\0next\0par");
        assert_eq!(
            messages.decode(&mut buffer).unwrap().as_deref(),
            Some(&b"next"[..])
        );
        assert_eq!(messages.decode(&mut buffer).unwrap(), None);
    }
}
