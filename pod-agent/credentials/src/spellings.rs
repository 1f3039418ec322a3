//! The ways in which a site may repeat a value.
//!
//! Each server escapes its own choice of characters, in its own notation. So a text is searched for a value one
//! character at a time, and each character may be written in any of the notations.

use std::ops::Range;

use base64::prelude::*;

/// A shorter value turns up by chance in any text, so hiding it would show what it is.
pub const MIN_CHARACTERS: usize = 4;
/// A shorter value counts only as a word of its own.
const DISTINCT_CHARACTERS: usize = 8;
/// How many times over a character may be escaped, as in JSON within JSON or an address within an address.
const MAX_NESTING: usize = 3;
/// The longest character reference in HTML that is looked for, as in `&#x0001F600;`.
const MAX_REFERENCE_BYTES: usize = 12;
/// HTML's names for U+00A0 to U+00FF, in that order. Some servers write them.
const LATIN_NAMES: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn \
    sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml \
    Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times \
    Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute \
    ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml \
    yacute thorn yuml";

/// Where `text` spells `value` from `start` on, if it does.
pub fn spelled_at(text: &[u8], start: usize, value: &str) -> Option<Range<usize>> {
    let (count, end) = longest_spelling(text, start, value);
    let whole = count == value.chars().count();
    (whole && (count >= DISTINCT_CHARACTERS || stands_alone(text, start..end)))
        .then_some(start..end)
}

/// How many of the characters of `value` follow `start`, and where they end.
fn longest_spelling(text: &[u8], start: usize, value: &str) -> (usize, usize) {
    // A `%`, `&` or `\` may be itself or begin an escape, so every reading is followed.
    let (mut ends, mut next, mut count) = (vec![start], Vec::new(), 0);
    let mut previous = None;
    for character in value.chars() {
        next.clear();
        for &at in &ends {
            next.extend(lengths_of(&text[at..], character).map(|length| at + length));
        }
        // A page draws a run of spaces as one, and none at the end of a line.
        if character == ' ' && (previous == Some(' ') || value.trim_end().chars().count() <= count)
        {
            next.extend(&ends);
        }
        if next.is_empty() {
            break;
        }
        next.sort_unstable();
        next.dedup();
        std::mem::swap(&mut ends, &mut next);
        previous = Some(character);
        count += 1;
    }
    (count, ends.last().copied().unwrap_or(start))
}

/// The bytes with which a spelling of `character` can begin.
pub fn first_bytes(character: char) -> [u8; 6] {
    let own = character.encode_utf8(&mut [0; 4]).as_bytes()[0];
    let in_form = if character == ' ' { b'+' } else { own };
    let latin = u8::try_from(character).unwrap_or(own);
    [own, in_form, latin, b'%', b'&', b'\\']
}

fn stands_alone(text: &[u8], found: Range<usize>) -> bool {
    let before = &text[..found.start];
    let follows_escape = matches!(before, [.., b'%', _, _] | [.., b'\\', _]);
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    (follows_escape || !is_in_word(before.last())) && !is_in_word(text.get(found.end))
}

/// The length of each way in which `text` begins with `character`.
fn lengths_of(text: &[u8], character: char) -> impl Iterator<Item = usize> {
    let mut buffer = [0; 4];
    let own = character.encode_utf8(&mut buffer).as_bytes();
    let latin = u8::try_from(character).ok().filter(|byte| !byte.is_ascii());
    let plain = text.starts_with(own).then_some(own.len());
    let mut escaped = [None; MAX_NESTING + 1];
    match text.first() {
        Some(b'+') if character == ' ' => escaped[0] = Some(1),
        Some(b'%') => {
            escaped[0] = percent_escaped(text, own);
            escaped[1] = latin.and_then(|byte| percent_escaped(text, &[byte]));
        }
        Some(b'&') => escaped[0] = referenced(text, character),
        Some(b'\\') => escaped = backslashed(text, character),
        Some(&byte) if Some(byte) == latin => escaped[0] = Some(1),
        _ => {}
    }
    plain.into_iter().chain(escaped.into_iter().flatten())
}

fn hexadecimal(digits: &[u8]) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// `%26`, or `%2526` if it was escaped twice.
fn percent_escaped(text: &[u8], bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    for &byte in bytes {
        let rest = text[at..].strip_prefix(b"%")?;
        let mut pairs = rest.chunks(2).take(MAX_NESTING);
        let last = pairs.position(|pair| pair != b"25" || byte == b'%')?;
        let digits = rest.get(2 * last..2 * last + 2)?;
        (hexadecimal(digits)? == u32::from(byte)).then_some(())?;
        at += 3 + 2 * last;
    }
    Some(at)
}

fn html_name(character: char) -> Option<&'static str> {
    match character {
        '&' => Some("amp"),
        '<' => Some("lt"),
        '>' => Some("gt"),
        '"' => Some("quot"),
        '\'' => Some("apos"),
        '€' => Some("euro"),
        '\u{a0}'..='ÿ' => LATIN_NAMES.split(' ').nth(character as usize - 0xa0),
        _ => None,
    }
}

/// `&#38;`, `&#x26;` or `&amp;`.
fn referenced(text: &[u8], character: char) -> Option<usize> {
    let within = &text[..text.len().min(MAX_REFERENCE_BYTES)];
    let end = memchr::memchr(b';', within)?;
    let is_it = match &text[1..end] {
        [b'#', b'x' | b'X', digits @ ..] => hexadecimal(digits)? == u32::from(character),
        [b'#', digits @ ..] => str::from_utf8(digits).ok()?.parse() == Ok(u32::from(character)),
        name => name == html_name(character)?.as_bytes(),
    };
    is_it.then_some(end + 1)
}

/// `\"`, `\u0022` or `\x22`, behind as many backslashes as strings within strings give it.
fn backslashed(text: &[u8], character: char) -> [Option<usize>; MAX_NESTING + 1] {
    let run = |text: &[u8]| {
        let backslashes = text.iter().take(1 << MAX_NESTING);
        backslashes.take_while(|byte| **byte == b'\\').count()
    };
    let count = run(text);
    let mut lengths = [None; MAX_NESTING + 1];
    if character == '\\' {
        for (depth, length) in lengths.iter_mut().enumerate().skip(1) {
            *length = Some(1 << depth).filter(|length| *length <= count);
        }
    }
    let in_units = || {
        let mut at = 0;
        for unit in character.encode_utf16(&mut [0; 2]) {
            at += run(&text[at..]);
            let digits = text[at..].strip_prefix(b"u")?.get(..4)?;
            (hexadecimal(digits)? == u32::from(*unit)).then_some(())?;
            at += 5;
        }
        Some(at)
    };
    lengths[0] = match &text[count..] {
        [b'u', ..] => in_units(),
        [b'x', high, low, ..] => {
            (hexadecimal(&[*high, *low]) == Some(character.into())).then_some(count + 3)
        }
        [b't', ..] if character == '\t' => Some(count + 1),
        [byte, ..] if byte.is_ascii_punctuation() && char::from(*byte) == character => {
            Some(count + 1)
        }
        _ => None,
    };
    lengths
}

/// What Base64 makes of a value, at each of the three places that it can have among other bytes. The letters at
/// the ends are left out where they depend on those.
pub fn in_base64(value: &str) -> Vec<String> {
    if value.len() < DISTINCT_CHARACTERS {
        return Vec::new();
    }
    let mut spellings = Vec::new();
    for offset in 0..3_usize {
        let padded = [&[0; 2][..offset], value.as_bytes()].concat();
        let (first, end) = ((8 * offset).div_ceil(6), 8 * padded.len() / 6);
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            spellings.push(alphabet.encode(&padded)[first..end].to_owned());
        }
    }
    spellings.dedup();
    spellings
}

/// Whether a site's own addresses and markup may well have it, as with `admin` or `2024`. Replacing it there would break the site.
fn is_commonplace(value: &str) -> bool {
    let is_word = value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    value.len() < 6 || is_word && value.len() <= DISTINCT_CHARACTERS
}

/// The values that one request has given a site, each with what a page may see in its place.
#[derive(Default)]
pub struct Echoes(Vec<(String, String)>);

impl Echoes {
    /// `stand_in` must have no character that needs escaping.
    pub fn add(&mut self, value: &str, stand_in: &str) {
        if !is_commonplace(value) {
            self.0.push((value.into(), stand_in.into()));
        }
    }

    /// A part of the site's response with the stand-ins in place of the values, if it has any.
    pub fn replace_in(&self, response: &[u8]) -> Option<Vec<u8>> {
        let mut replaced = None::<Vec<u8>>;
        for (value, stand_in) in &self.0 {
            let hider = crate::Hider::of([value]);
            let text = replaced.as_deref().unwrap_or(response);
            replaced = hider.replace_in(text, stand_in).or(replaced);
        }
        replaced
    }
}
