//! From text and key names to X keysyms.

use std::collections::HashMap;
use std::sync::LazyLock;

use agora_api::{Error, Result, limits};
use xkeysym::Keysym;

const MAX_TEXT_BYTES: usize = 200_000;
const MAX_CHORD_KEYS: usize = 16;
const MAX_KEYS_BYTES: usize = 4_000;
/// A keysym that stands for a code point is this plus the code point.
const UNICODE: u32 = 0x0100_0000;

/// What browsers, Playwright and models call keys, beside their X names.
const ALIASES: &[(&[&str], Keysym)] = &[
    (&["ctrl", "control"], Keysym::Control_L),
    (&["shift"], Keysym::Shift_L),
    (&["alt", "option"], Keysym::Alt_L),
    (
        &["super", "meta", "cmd", "command", "win", "windows"],
        Keysym::Super_L,
    ),
    (&["altgr"], Keysym::ISO_Level3_Shift),
    (&["enter"], Keysym::Return),
    (&["esc"], Keysym::Escape),
    (&["del"], Keysym::Delete),
    (&["ins"], Keysym::Insert),
    (&["pageup", "pgup"], Keysym::Page_Up),
    (&["pagedown", "pgdn"], Keysym::Page_Down),
    (&["arrowup"], Keysym::Up),
    (&["arrowdown"], Keysym::Down),
    (&["arrowleft"], Keysym::Left),
    (&["arrowright"], Keysym::Right),
    (&["printscreen"], Keysym::Print),
    (&["contextmenu"], Keysym::Menu),
];

/// Keysyms by exact name, and then by the name's [`loose`] form.
static NAMES: LazyLock<HashMap<String, Keysym>> = LazyLock::new(|| {
    let keysyms = (0x20..0x2100)
        .chain(0xfe00..=0xffff)
        .chain(0x1008_ff00..=0x1008_ffff)
        .map(Keysym::new);
    let named: Vec<_> = keysyms
        .filter_map(|keysym| Some((keysym.name()?.replace("XK_", ""), keysym)))
        .collect();
    let mut names: HashMap<_, _> = named
        .iter()
        .map(|(name, keysym)| (loose(name), *keysym))
        .collect();
    names.extend(named);
    names.extend(
        ALIASES
            .iter()
            .flat_map(|(names, keysym)| names.iter().map(|name| (name.to_string(), *keysym))),
    );
    names
});

fn loose(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

/// Never one of X's legacy keysyms, as some of those come back as another character.
fn of_char(letter: char) -> Result<Keysym> {
    match letter {
        '\n' | '\r' => Ok(Keysym::Return),
        '\t' => Ok(Keysym::Tab),
        _ if letter.is_control() => Err(Error::invalid(format!(
            "cannot type the control character U+{:04X}; press it as a key",
            u32::from(letter)
        ))),
        ..='\u{ff}' => Ok(Keysym::new(letter.into())),
        _ => Ok(Keysym::new(UNICODE + u32::from(letter))),
    }
}

pub fn of_text(text: &str) -> Result<Vec<Keysym>> {
    limits::check_size("the text to type", text, MAX_TEXT_BYTES)?;
    text.replace("\r\n", "\n").chars().map(of_char).collect()
}

fn of_name(name: &str, in_chord: bool) -> Result<Keysym> {
    match name.chars().collect::<Vec<_>>()[..] {
        // "Ctrl+A" means the A key, not Shift too.
        [letter] => of_char(if in_chord { letter.to_ascii_lowercase() } else { letter }),
        _ => NAMES.get(name).or_else(|| NAMES.get(&loose(name))).copied().ok_or_else(|| {
            Error::invalid(format!(
                "unknown key {name:.40?}; use a character or a name such as Enter, Tab, Escape, Up, F5 or ctrl"
            ))
        }),
    }
}

/// Keys that are pressed together, in the order given.
pub fn of_names(names: &[impl AsRef<str>]) -> Result<Vec<Keysym>> {
    if names.len() > MAX_CHORD_KEYS {
        return Err(Error::invalid(format!(
            "a chord has at most {MAX_CHORD_KEYS} keys"
        )));
    }
    names
        .iter()
        .map(|name| of_name(name.as_ref(), names.len() > 1))
        .collect()
}

/// The keys of a chord such as `ctrl+shift+t` or `ctrl++`.
pub fn of_chord(chord: &str) -> Result<Vec<Keysym>> {
    let names: Vec<_> = match chord.strip_suffix("++") {
        Some(rest) => rest.split('+').chain(["+"]).collect(),
        None if chord == "+" => vec![chord],
        None => chord.split('+').collect(),
    };
    of_names(&names)
}

/// Chords with spaces between them. A space may also stand on either side of a `+`.
pub fn of_chords(chords: &str) -> Result<Vec<Vec<Keysym>>> {
    limits::check_size("the list of keys", chords, MAX_KEYS_BYTES)?;
    match chords {
        " " => Ok(vec![vec![Keysym::space]]),
        _ if chords.trim().is_empty() => Err(Error::invalid("no keys were given")),
        _ => chords
            .replace(" + ", "+")
            .split_whitespace()
            .map(of_chord)
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_understood_in_every_common_spelling() {
        for chord in [
            "ctrl+Page_Down",
            "Control+PageDown",
            "CTRL + PGDN",
            "Control_L+Next",
        ] {
            assert_eq!(
                of_chords(chord).unwrap(),
                [[Keysym::Control_L, Keysym::Page_Down]],
                "{chord}"
            );
        }
        assert_eq!(of_chord("Ctrl+A").unwrap(), [Keysym::Control_L, Keysym::a]);
        assert_eq!(
            of_chord("ctrl++").unwrap(),
            [Keysym::Control_L, Keysym::plus]
        );
        assert_eq!(
            of_chords("A BACKSPACE f5").unwrap(),
            [[Keysym::A], [Keysym::BackSpace], [Keysym::F5]]
        );
        assert_eq!(
            of_chords("Eacute eacute").unwrap(),
            [[Keysym::Eacute], [Keysym::eacute]]
        );
    }

    #[test]
    fn a_windows_line_ending_presses_enter_once() {
        assert_eq!(
            of_text("é\r\n語").unwrap(),
            [Keysym::eacute, Keysym::Return, Keysym::new(0x0100_8a9e)]
        );
    }
}
