//! Tells the keys that operate a program from those that spell something, which may be a password.

use agora_credentials::HIDDEN;

const NAMED: &str = "enter return kp_enter tab escape esc backspace delete del insert home end pageup pagedown \
    page_up page_down prior next up down left right arrowup arrowdown arrowleft arrowright space menu contextmenu shift";
/// With one of these held, a letter is a command.
const COMMANDING: &str = "ctrl control alt meta super cmd command win controlormeta";

/// `keys` are chords with spaces between them. Each run of the others becomes one mark, so their number is not told.
pub fn hide_characters(keys: &str) -> String {
    let mut chords = Vec::new();
    for chord in keys.split_whitespace() {
        if is_command(chord) {
            chords.push(chord);
        } else if chords.last() != Some(&HIDDEN) {
            chords.push(HIDDEN);
        }
    }
    chords.join(" ")
}

/// Whether a chord, such as `ctrl+a` or `Enter`, types no character.
pub fn is_command(chord: &str) -> bool {
    let is_in = |names: &str, key: &str| {
        let mut names = names.split_whitespace();
        names.any(|name| name.eq_ignore_ascii_case(key))
    };
    let is_function_key = |key: &str| {
        let number = key.strip_prefix(['f', 'F']);
        number.is_some_and(|number| matches!(number.parse(), Ok(1..=24)))
    };
    let is_commanding = chord.split('+').any(|key| is_in(COMMANDING, key));
    chord.split('+').all(|key| {
        is_in(NAMED, key)
            || is_in(COMMANDING, key)
            || is_function_key(key)
            || is_commanding && key.chars().count() <= 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_spell_are_hidden_with_their_number() {
        assert_eq!(
            hide_characters("ctrl+a shift+h u 2 exclam shift+Tab hunter2 F5 Enter"),
            "ctrl+a [hidden] shift+Tab [hidden] F5 Enter"
        );
    }
}
