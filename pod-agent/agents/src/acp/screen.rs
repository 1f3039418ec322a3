//! Reading a login command's terminal. Only a link, a device code and a complaint ever leave it.

use agora_api::agents::SignIn;

/// `output` without escape sequences. A cursor movement becomes a space or a line break.
pub fn plain(output: &str) -> String {
    let (mut text, mut rest) = (String::new(), output.chars());
    while let Some(character) = rest.next() {
        match character {
            '\x1b' => match rest.next() {
                Some('[') => match rest.find(|end| ('@'..='~').contains(end)) {
                    Some('C' | 'G') => text.push(' '),
                    Some('A' | 'B' | 'E' | 'F' | 'H') => text.push('\n'),
                    _ => {}
                },
                Some(']') => drop(
                    rest.find(|end| matches!(end, '\x07' | '\x1b'))
                        .filter(|end| *end == '\x1b')
                        .map(|_| rest.next()),
                ),
                Some('(' | ')') => drop(rest.next()),
                _ => {}
            },
            '\r' | '\n' => text.push('\n'),
            other if other.is_control() => text.push(' '),
            other => text.push(other),
        }
    }
    text
}

/// The words that are known to be whole, since something follows them.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.trim_end_matches(|character: char| !character.is_whitespace())
        .split_whitespace()
}

pub fn sign_in(text: &str) -> SignIn {
    let url = words(text)
        .find_map(|word| Some(word[word.find("https://")?..].trim_end_matches(['.', ',', ')'])));
    let device_code = words(text).find(|word| is_device_code(word));
    SignIn {
        url: url.filter(|url| url.len() <= 4096).map(Into::into),
        device_code: device_code.map(Into::into),
        needs_code: url.is_some() && device_code.is_none() && text.to_lowercase().contains("paste"),
    }
}

fn is_device_code(word: &str) -> bool {
    let is_group = |group: &str| {
        (4..=6).contains(&group.len())
            && group
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
    };
    word.split_once('-')
        .is_some_and(|(left, right)| is_group(left) && is_group(right))
}

pub fn token<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let found = words(text)
        .rev()
        .filter_map(|word| Some(&word[word.find(prefix)?..]));
    let is_part = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    found
        .filter_map(|token| token.split(|character| !is_part(character)).next())
        .find(|token| token.len() >= prefix.len() + 8)
}

/// The last whole line that reports a failure. Viewers read it, so a device code is left out, and so is
/// a long word, which could be a credential.
pub fn complaint(text: &str) -> Option<String> {
    let complains = |line: &&str| {
        ["error", "invalid", "failed"]
            .iter()
            .any(|sign| line.to_lowercase().contains(sign))
    };
    let line = text
        .rsplit('\n')
        .skip(1)
        .filter(|line| !line.trim_start().starts_with("https://"))
        .find(complains)?;
    let is_private = |word: &str| {
        word.len() > 16 || is_device_code(word.trim_matches(|c: char| !c.is_alphanumeric()))
    };
    let words: Vec<_> = line
        .split_whitespace()
        .map(|word| if is_private(word) { "…" } else { word })
        .take(60)
        .collect();
    Some(words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coloured_link_and_device_code_are_found() {
        let printed = "1. Open this link\r\n   \x1b[94mhttps://example.test/device\x1b[0m\r\n2. Enter this one-time code\r\n \x1b[94mAB12-CD345\x1b[0m\r\n";
        let found = sign_in(&plain(printed));
        assert_eq!(
            (found.url.unwrap(), found.device_code.unwrap()),
            ("https://example.test/device".into(), "AB12-CD345".into())
        );
        assert!(!found.needs_code);
    }

    #[test]
    fn a_link_or_token_that_is_still_arriving_is_not_taken() {
        let printed = "\x1b]8;id=1;https://example.test/a\x1b\\https://example.test/a\x1b]8;;\x07\r\nPaste\x1b[8Gcode\x1b[13Ghere";
        assert_eq!(plain(printed), "https://example.test/a\n\nPaste code here");
        assert!(sign_in(&plain(printed)).needs_code);
        assert_eq!(sign_in("https://example.te").url, None);
        assert_eq!(token("sk-oat-0123456789", "sk-oat-"), None);
        assert_eq!(
            token("sk-oat-0123456789\nexport T=sk-oat-...\n", "sk-oat-"),
            Some("sk-oat-0123456789")
        );
    }

    #[test]
    fn a_complaint_holds_no_credential() {
        assert_eq!(
            complaint("ok\nError: could not store sk-oat-0123456789abc\n").unwrap(),
            "Error: could not store …"
        );
        assert_eq!(
            complaint("Error: nobody entered AB12-CD345.\n").unwrap(),
            "Error: nobody entered …"
        );
    }
}
