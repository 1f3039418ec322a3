//! Keys as the protocol wants them, from the names that models write. The layout is US.

use agora_api::{Error, Result};
use agora_outline::clip;

pub const ALT: i64 = 1;
pub const CONTROL: i64 = 2;
pub const META: i64 = 4;
pub const SHIFT: i64 = 8;

const MAX_CHORDS: usize = 200;

/// The key's name in the DOM, its Windows key code, and other names for it.
const NAMED: [(&str, i64, &[&str]); 20] = [
    ("Backspace", 8, &[]),
    ("Tab", 9, &[]),
    ("Enter", 13, &["return"]),
    ("Shift", 16, &[]),
    ("Control", 17, &["ctrl", "controlormeta"]),
    ("Alt", 18, &["option"]),
    ("CapsLock", 20, &[]),
    ("Escape", 27, &["esc"]),
    ("PageUp", 33, &["pgup"]),
    ("PageDown", 34, &["pgdn"]),
    ("End", 35, &[]),
    ("Home", 36, &[]),
    ("ArrowLeft", 37, &["left"]),
    ("ArrowUp", 38, &["up"]),
    ("ArrowRight", 39, &["right"]),
    ("ArrowDown", 40, &["down"]),
    ("Insert", 45, &[]),
    ("Delete", 46, &["del"]),
    ("Meta", 91, &["cmd", "command", "super", "win"]),
    ("ContextMenu", 93, &["menu"]),
];

/// A key's character, its shifted one, its place and its key code.
const PUNCTUATION: [(char, char, &str, i64); 12] = [
    (' ', ' ', "Space", 32),
    (';', ':', "Semicolon", 186),
    ('=', '+', "Equal", 187),
    (',', '<', "Comma", 188),
    ('-', '_', "Minus", 189),
    ('.', '>', "Period", 190),
    ('/', '?', "Slash", 191),
    ('`', '~', "Backquote", 192),
    ('[', '{', "BracketLeft", 219),
    ('\\', '|', "Backslash", 220),
    (']', '}', "BracketRight", 221),
    ('\'', '"', "Quote", 222),
];
const SHIFTED_DIGITS: &str = ")!@#$%^&*(";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Key {
    pub name: String,
    pub code: String,
    pub key_code: i64,
    /// What it types, if anything.
    pub text: Option<String>,
    /// The modifier that it is, or that it needs.
    pub modifier: i64,
}

/// Keys that go down in order and come up in reverse.
pub type Chord = Vec<Key>;

impl Key {
    /// The key that types a character. One that the layout lacks still types it.
    pub fn typing(character: char) -> Self {
        let (code, key_code, is_shifted) = match character {
            '\n' | '\r' => return Self::named("Enter").unwrap_or_default(),
            '\t' => return Self::named("Tab").unwrap_or_default(),
            'a'..='z' | 'A'..='Z' => {
                let upper = character.to_ascii_uppercase();
                (format!("Key{upper}"), upper as i64, character == upper)
            }
            '0'..='9' => (format!("Digit{character}"), character as i64, false),
            _ => match (
                SHIFTED_DIGITS.find(character),
                PUNCTUATION
                    .iter()
                    .find(|key| [key.0, key.1].contains(&character)),
            ) {
                (Some(digit), _) => (format!("Digit{digit}"), 48 + digit as i64, true),
                (_, Some((plain, _, code, key_code))) => {
                    ((*code).into(), *key_code, character != *plain)
                }
                _ => (String::new(), 0, false),
            },
        };
        let modifier = if is_shifted { SHIFT } else { 0 };
        Self {
            name: character.into(),
            code,
            key_code,
            text: Some(character.into()),
            modifier,
        }
    }

    fn named(name: &str) -> Option<Self> {
        let plain = name.replace('_', "").to_ascii_lowercase();
        if let Some(number @ 1..=24) = plain
            .strip_prefix('f')
            .and_then(|number| number.parse::<i64>().ok())
        {
            let name = format!("F{number}");
            return Some(Self {
                code: name.clone(),
                name,
                key_code: 111 + number,
                ..Self::default()
            });
        }
        if let Some((character, ..)) = PUNCTUATION
            .iter()
            .find(|key| key.2.eq_ignore_ascii_case(&plain))
        {
            return Some(Self::typing(*character));
        }
        let (name, key_code, _) = NAMED.iter().find(|(name, _, others)| {
            name.eq_ignore_ascii_case(&plain) || others.contains(&&*plain)
        })?;
        let modifiers = [
            ("Alt", ALT),
            ("Control", CONTROL),
            ("Meta", META),
            ("Shift", SHIFT),
        ];
        let modifier = modifiers
            .iter()
            .find(|(known, _)| known == name)
            .map_or(0, |(_, bit)| *bit);
        let code = if modifier == 0 {
            (*name).into()
        } else {
            format!("{name}Left")
        };
        Some(Self {
            name: (*name).into(),
            code,
            key_code: *key_code,
            text: (*name == "Enter").then(|| "\r".into()),
            modifier,
        })
    }

    fn is_modifier(&self) -> bool {
        self.modifier != 0 && self.text.is_none()
    }
}

/// Parses chords such as `ctrl+shift+k`, separated by spaces.
pub fn parse(keys: &str) -> Result<Vec<Chord>> {
    let chords: Vec<&str> = if keys == " " {
        vec!["Space"]
    } else {
        keys.split_whitespace().collect()
    };
    if chords.is_empty() || chords.len() > MAX_CHORDS {
        return Err(Error::invalid(format!(
            "keys must name 1 to {MAX_CHORDS} keys or chords, such as \"ctrl+a Delete\""
        )));
    }
    // `ctrl + a` would otherwise type `+a`.
    let is_modifier = |name| Key::named(name).is_some_and(|key| key.is_modifier());
    if let Some(pair) = chords
        .windows(2)
        .find(|pair| is_modifier(pair[0]) && pair[1].starts_with('+'))
    {
        return Err(Error::invalid(format!(
            "write a chord without spaces, such as \"{}+a\"",
            pair[0]
        )));
    }
    chords.into_iter().map(chord).collect()
}

fn chord(text: &str) -> Result<Chord> {
    let split = text[..text.floor_char_boundary(text.len() - 1)].rfind('+');
    let (held, last) = split.map_or(("", text), |at| (&text[..at], &text[at + 1..]));
    let mut keys = modifier_keys(held)?;
    let is_shifted = keys.iter().any(|key| key.modifier == SHIFT);
    let mut characters = last.chars();
    keys.push(match (characters.next(), characters.next()) {
        (Some(character), None) if is_shifted => Key::typing(shifted(character)),
        // `ctrl+A` means the A key, not Shift as well.
        (Some(character), None) if !keys.is_empty() => Key::typing(character.to_ascii_lowercase()),
        (Some(character), None) => Key::typing(character),
        _ => Key::named(last).ok_or_else(|| {
            unknown(
                "key",
                last,
                "Enter, Tab, Escape, ArrowDown or one character; for text, use browser_type",
            )
        })?,
    });
    Ok(keys)
}

fn shifted(character: char) -> char {
    let digit = character
        .to_digit(10)
        .and_then(|digit| SHIFTED_DIGITS.chars().nth(digit as usize));
    let punctuation = PUNCTUATION
        .iter()
        .find(|key| key.0 == character)
        .map(|key| key.1);
    digit
        .or(punctuation)
        .unwrap_or(character.to_ascii_uppercase())
}

fn modifier_keys(names: &str) -> Result<Vec<Key>> {
    let key = |name| {
        Key::named(name)
            .filter(Key::is_modifier)
            .ok_or_else(|| unknown("modifier", name, "ctrl, shift, alt or meta"))
    };
    names
        .split('+')
        .filter(|name| !name.is_empty())
        .map(key)
        .collect()
}

/// Parses modifiers such as `ctrl+shift` into the protocol's bits.
pub fn modifiers(names: &str) -> Result<i64> {
    Ok(modifier_keys(names)?
        .iter()
        .fold(0, |bits, key| bits | key.modifier))
}

fn unknown(kind: &str, name: &str, examples: &str) -> Error {
    Error::invalid(format!(
        "{:?} is not a {kind}; give {examples}",
        clip(name, 40)
    ))
}

/// A chord that uses the clipboard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortcut {
    Copy,
    Paste,
}

impl Shortcut {
    pub(crate) fn of(chord: &Chord) -> Option<Self> {
        let held = chord.iter().fold(0, |bits, key| bits | key.modifier);
        let (has_command, has_shift) = (held & (CONTROL | META) != 0, held & SHIFT != 0);
        chord
            .iter()
            .find_map(|key| match key.name.to_lowercase().as_str() {
                "c" | "x" | "insert" if has_command => Some(Self::Copy),
                "delete" if has_shift => Some(Self::Copy),
                "v" if has_command => Some(Self::Paste),
                "insert" if has_shift => Some(Self::Paste),
                _ => None,
            })
    }
}

/// Those among the keys of a `browser_press`, in order. Keys that cannot be read have none, and the tool refuses them.
pub fn shortcuts_in(keys: &str) -> Vec<Shortcut> {
    parse(keys)
        .unwrap_or_default()
        .iter()
        .filter_map(Shortcut::of)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(keys: &str) -> Vec<String> {
        let join = |chord: Chord| {
            chord
                .into_iter()
                .map(|key| key.name)
                .collect::<Vec<_>>()
                .join(" ")
        };
        parse(keys).unwrap().into_iter().map(join).collect()
    }

    #[test]
    fn common_spellings_of_a_key_all_work() {
        assert_eq!(
            names("Ctrl+A shift+1 Page_Down esc ctrl++ + é"),
            [
                "Control a",
                "Shift !",
                "PageDown",
                "Escape",
                "Control +",
                "+",
                "é"
            ]
        );
        assert_eq!(names("1 + 2"), ["1", "+", "2"]);
        assert!(parse("ctrl + a").is_err_and(|error| error.message.contains("ctrl+a")));
    }

    #[test]
    fn an_unknown_key_is_named_and_nothing_is_pressed() {
        assert!(
            parse("Tab hello")
                .unwrap_err()
                .message
                .contains("\"hello\" is not a key")
        );
        assert!(
            parse("a+b")
                .unwrap_err()
                .message
                .contains("\"a\" is not a modifier")
        );
    }
}
