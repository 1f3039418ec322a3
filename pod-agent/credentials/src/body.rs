//! Finds the fields of a request's body, and replaces their values with the escaping of its format.
//!
//! Every other byte stays as the page wrote it.

use std::ops::Range;

use encoding_rs::Encoding;
use memchr::memmem;
use serde::de::IgnoredAny;
use url::form_urlencoded;

pub struct Body<'a> {
    bytes: &'a [u8],
    /// In the order in which they are sent.
    pub(crate) parts: Vec<Part>,
    /// If it is not, a server may find other fields in it.
    pub(crate) is_as_declared: bool,
}

/// One named value.
pub(crate) struct Part {
    pub name: String,
    pub value: String,
    place: Range<usize>,
    format: Format,
}

#[derive(Clone, Copy)]
enum Format {
    Form,
    Multipart,
    JsonString,
    JsonNumber,
}

impl<'a> Body<'a> {
    /// Pages often send JSON or a form under the wrong type, so the body decides which of those it is.
    pub fn read(bytes: &'a [u8], content_type: &str) -> Self {
        let (kind, parameters) = content_type.split_once(';').unwrap_or((content_type, ""));
        let kind = kind.trim().to_lowercase();
        let lower = parameters.to_lowercase();
        let is_in_utf8 = !lower.contains("charset") || lower.contains("charset=utf-8");
        let (parts, is_as_declared) = if kind == "multipart/form-data" {
            (multipart_parts(bytes, parameters), true)
        } else if serde_json::from_slice::<IgnoredAny>(bytes).is_ok() {
            (
                json_parts(bytes),
                kind.ends_with("json") || kind == "text/plain",
            )
        } else {
            (
                form_parts(bytes),
                kind == "application/x-www-form-urlencoded",
            )
        };
        Self {
            bytes,
            parts,
            is_as_declared: is_as_declared && is_in_utf8,
        }
    }

    pub fn contains(&self, text: &str) -> bool {
        memmem::find(self.bytes, text.as_bytes()).is_some()
    }

    /// The body with new values for some parts, given by their indexes in rising order.
    pub(crate) fn with(&self, values: &[(usize, String)], charset: &'static Encoding) -> Vec<u8> {
        let (mut bytes, mut done) = (Vec::with_capacity(self.bytes.len()), 0);
        for (index, value) in values {
            let part = &self.parts[*index];
            bytes.extend(&self.bytes[done..part.place.start]);
            bytes.extend(part.format.write(value, charset));
            done = part.place.end;
        }
        bytes.extend(&self.bytes[done..]);
        bytes
    }
}

impl Format {
    fn write(self, value: &str, charset: &'static Encoding) -> Vec<u8> {
        let (encoded, ..) = charset.encode(value);
        match (self, value.parse::<u64>()) {
            (Self::Form, _) => String::from_iter(form_urlencoded::byte_serialize(&encoded)).into(),
            (Self::Multipart, _) => encoded.into(),
            // The page would have lost a code's leading zeros too.
            (Self::JsonNumber, Ok(number)) => number.to_string().into(),
            (Self::JsonNumber | Self::JsonString, _) => serde_json::json!(value).to_string().into(),
        }
    }
}

fn form_parts(bytes: &[u8]) -> Vec<Part> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for pair in bytes.split(|byte| *byte == b'&') {
        let decoded = form_urlencoded::parse(pair).next();
        if let Some(((name, value), equals)) = decoded.zip(memchr::memchr(b'=', pair)) {
            parts.push(Part {
                name: name.into(),
                value: value.into(),
                place: start + equals + 1..start + pair.len(),
                format: Format::Form,
            });
        }
        start += pair.len() + 1;
    }
    parts
}

/// Only what a browser writes is read. Servers differ on all else, so a value could land in another field.
fn multipart_parts(bytes: &[u8], parameters: &str) -> Vec<Part> {
    let Some(boundary) = parameters.trim().strip_prefix("boundary=") else {
        return Vec::new();
    };
    let boundary = boundary.trim_matches('"');
    if !boundary
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return Vec::new();
    }
    let delimiter = format!("--{boundary}");
    let starts: Vec<_> = memmem::find_iter(bytes, &delimiter)
        .filter(|&at| at == 0 || bytes[..at].ends_with(b"\r\n"))
        .collect();
    let read = |between: &[usize]| {
        let end = between[1] - 2;
        let part = bytes.get(between[0] + delimiter.len()..end)?;
        let rest = part.strip_prefix(b"\r\nContent-Disposition: form-data; name=\"")?;
        let (name, rest) = rest.split_at(memchr::memchr3(b'"', b'\r', b'\n', rest)?);
        // A file has more headers. A site keeps it, whatever its field is called.
        let value = rest.strip_prefix(b"\"\r\n\r\n")?;
        Some(Part {
            name: String::from_utf8_lossy(name).into(),
            value: String::from_utf8_lossy(value).into(),
            place: end - value.len()..end,
            format: Format::Multipart,
        })
    };
    starts.windows(2).filter_map(read).collect()
}

/// The strings and numbers of valid JSON. Each is named by its key, or by that of the list that it is in.
fn json_parts(json: &[u8]) -> Vec<Part> {
    let (mut parts, mut at) = (Vec::new(), 0);
    // The latest key at each depth. A list starts with the one that it is under.
    let mut keys = vec![String::new()];
    while let Some(first) = json.get(at) {
        let rest = &json[at..];
        let (length, format) = match first {
            b'"' => (string_length(rest), Some(Format::JsonString)),
            b'-' | b'0'..=b'9' => {
                let is_of_number = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
                let length = rest.iter().take_while(is_of_number).count();
                (length, Some(Format::JsonNumber))
            }
            b'{' | b'[' => {
                keys.push(keys.last().cloned().unwrap_or_default());
                (1, None)
            }
            b'}' | b']' => {
                keys.pop();
                (1, None)
            }
            _ => (1, None),
        };
        if let Some(format) = format {
            let token = &rest[..length];
            let value = serde_json::from_slice(token)
                .unwrap_or_else(|_| String::from_utf8_lossy(token).into_owned());
            if rest[length..].trim_ascii_start().starts_with(b":") {
                keys.pop();
                keys.push(value.chars().take(MAX_NAME_CHARACTERS).collect());
            } else {
                parts.push(Part {
                    name: name_among(&keys),
                    value,
                    place: at..at + length,
                    format,
                });
            }
        }
        at += length;
    }
    parts
}

/// Every item of a list repeats its name, so a long one would cost more than the body.
const MAX_NAME_CHARACTERS: usize = 100;

/// `{"password": {"value": …}}` is a password.
fn name_among(keys: &[String]) -> String {
    match keys {
        [.., outer, own] if own == "value" && !outer.is_empty() => outer.clone(),
        _ => keys.last().cloned().unwrap_or_default(),
    }
}

/// The length of the string with which `json` begins, with its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut length = 1;
    while json[length] != b'"' {
        length += if json[length] == b'\\' { 2 } else { 1 };
    }
    length + 1
}
