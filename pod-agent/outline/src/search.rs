//! Finding words in a page's lines, whatever their case.

use super::pdf::PAGE_MARK;
use super::{Line, Piece, clip, fitting};

const MAX_BYTES: usize = 8000;
const MAX_MATCHES: usize = 40;
const MAX_MATCH_BYTES: usize = 500;
const MAX_CONTEXT_BYTES: usize = 120;
/// Words that belong together may be on several lines, as a label and its button are.
const MAX_SPAN: usize = 5;

pub fn words_of(query: &str) -> Vec<String> {
    query.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether the page shows a phrase, even one that runs across links.
pub fn contains(lines: &[Line], phrase: &str) -> bool {
    let letters = |text: &str| {
        unmarked(text)
            .split_whitespace()
            .collect::<String>()
            .to_lowercase()
    };
    let phrase = letters(phrase);
    let holds_phrase =
        |piece: &Piece<'_>| value_of(piece).is_some_and(|value| letters(value).contains(&phrase));
    lines
        .iter()
        .map(|line| letters(&line.words()))
        .collect::<String>()
        .contains(&phrase)
        || lines
            .iter()
            .any(|line| line.text.contains(" value=") && line.pieces().iter().any(holds_phrase))
}

/// Text without the marks that a snapshot adds to it, so that `103` finds `10^(3)`.
fn unmarked(text: &str) -> String {
    let mut plain = text
        .replace("~~", "")
        .replace("\\|", "|")
        .replace("\\[", "[");
    for opening in ["^(", "_("] {
        let mut pieces = plain.split(opening);
        let first = pieces.next().unwrap_or_default().to_owned();
        plain = pieces.fold(first, |joined, piece| joined + &piece.replacen(')', "", 1));
    }
    plain
}

fn value_of<'a>(piece: &Piece<'a>) -> Option<&'a str> {
    let Piece::Control { states, .. } = piece else {
        return None;
    };
    let (_, value) = states.split_once(" value=")?;
    [" options=", " suggestions="]
        .iter()
        .find_map(|list| Some(value.split_once(list)?.0))
        .or(Some(value))
}

/// The lines that have all the words, those with the exact phrase first, each between its neighbours.
pub fn search(lines: &[Line], words: &[String]) -> Option<String> {
    let lower: Vec<String> = lines
        .iter()
        .map(|line| searchable(line).to_lowercase())
        .collect();
    let has_all = |span: &[String]| {
        words
            .iter()
            .all(|word| span.iter().any(|text| text.contains(word)))
    };
    let starts_span = |at: usize, length: usize| {
        let span = &lower[at..lower.len().min(at + length)];
        has_all(span) && (length == 1 || !has_all(&span[1..]))
    };
    let found = (1..=MAX_SPAN).map(|length| {
        (
            length,
            (0..lines.len())
                .filter(|at| starts_span(*at, length))
                .collect::<Vec<_>>(),
        )
    });
    let (length, mut matches) = found.into_iter().find(|(_, matches)| !matches.is_empty())?;
    let phrase = words.join(" ");
    matches.sort_by_cached_key(|at| {
        (
            !is_named(&lines[*at], &phrase),
            !lower[*at].contains(&phrase),
        )
    });
    let excerpts = matches
        .iter()
        .take(MAX_MATCHES)
        .map(|at| excerpt(lines, *at..lines.len().min(at + length), &words[0]));
    let shown = fitting(excerpts, MAX_BYTES);
    let count = match (matches.len(), shown.len()) {
        (1, _) => "1 match:".into(),
        (all, shown) if all == shown => format!("{all} matches:"),
        (all, shown) => {
            format!("{all} matches, of which these are the best {shown}; add words to narrow them:")
        }
    };
    Some(format!("{count}\n{}", shown.join("\n\n")))
}

/// Whether the phrase is all that the line says, or the whole name of one of its controls.
fn is_named(line: &Line, phrase: &str) -> bool {
    let has_name = |piece: &Piece<'_>| matches!(piece, Piece::Control { name, .. } if name.to_lowercase() == phrase);
    line.words().to_lowercase() == phrase || line.pieces().iter().any(has_name)
}

/// A line without its refs and addresses, both as it is written and without its marks.
fn searchable(line: &Line) -> String {
    let mut text = String::new();
    for piece in line.pieces() {
        match piece {
            Piece::Text(words) => text += words,
            Piece::Control {
                role, name, states, ..
            } => {
                text += &format!(
                    " {role} \"{name}\"{}",
                    states.split(" href=\"").next().unwrap_or(states)
                );
            }
        }
    }
    let has_marks = ["~~", "^(", "_(", "\\"]
        .iter()
        .any(|mark| text.contains(mark));
    if has_marks {
        format!("{text} {}", unmarked(&text))
    } else {
        text
    }
}

fn excerpt(lines: &[Line], span: std::ops::Range<usize>, word: &str) -> String {
    let context = |line: &Line| format!("  {}", clip(&line.text, MAX_CONTEXT_BYTES));
    let before = span.start.checked_sub(1).map(|at| context(&lines[at]));
    let after = lines.get(span.end).map(context);
    let page = lines[..span.start.saturating_sub(1)]
        .iter()
        .rfind(|line| line.text.starts_with(PAGE_MARK));
    let is_top_of_page = before
        .as_ref()
        .is_some_and(|line| line.trim_start().starts_with(PAGE_MARK));
    page.filter(|_| !is_top_of_page)
        .map(context)
        .into_iter()
        .chain(before)
        .chain(lines[span].iter().map(|line| around(line, word)))
        .chain(after)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A long line, cut to the stretch that has the word.
fn around(line: &Line, word: &str) -> String {
    let at = line
        .text
        .to_lowercase()
        .find(word)
        .filter(|at| at + word.len() + 20 > MAX_MATCH_BYTES);
    match at.map(|at| {
        line.text
            .floor_char_boundary(at.saturating_sub(MAX_MATCH_BYTES / 2))
    }) {
        Some(start) => {
            format!(
                "{} …{}",
                line.last_ref_before(start).unwrap_or_default(),
                clip(&line.text[start..], MAX_MATCH_BYTES)
            )
        }
        None => clip(&line.text, MAX_MATCH_BYTES).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::lines;
    use super::*;

    #[test]
    fn a_phrase_is_found_across_a_link() {
        let page = lines(["Read the", r#"[e1] link "terms""#, ", then agree."]);
        assert!(contains(&page, "the Terms, then") && !contains(&page, "link"));
        assert!(
            search(&page, &words_of("terms agree"))
                .unwrap()
                .contains("[e1]")
        );
    }

    #[test]
    fn an_exact_name_comes_before_passing_mentions() {
        let mut page = lines((0..100).map(|n| format!("Call push to add item {n}")));
        page.extend(lines([r#"[e7] link "push""#]));
        let found = search(&page, &words_of("PUSH")).unwrap();
        assert!(
            found.starts_with("101 matches, of which")
                && found.lines().nth(2) == Some(r#"[e7] link "push""#)
        );
    }
}
