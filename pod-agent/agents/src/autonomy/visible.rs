//! The part of a Markdown text that GitHub shows. A member who assigns an issue has read no more than that.
//!
//! The text keeps its own spelling, so code and commands stay exact. What goes is HTML comments and attributes, the
//! titles of links, pictures' descriptions, definitions that show nowhere, and characters that have no shape.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

const ADDRESS_BYTES: usize = 300;

pub fn visible(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_FOOTNOTES;
    let events: Vec<_> = Parser::new_ext(markdown, options)
        .into_offset_iter()
        .collect();
    let mut reading = Reading {
        source: markdown,
        position: 0,
        shown: String::new(),
        html: Html::Text,
        links: Vec::new(),
        used_footnotes: HashSet::new(),
    };
    for (event, _) in &events {
        if let Event::FootnoteReference(label) = event {
            reading.used_footnotes.insert(label.to_lowercase());
        }
    }
    for (event, range) in events {
        // An event that starts earlier is inside something that has been skipped or copied whole.
        if range.start >= reading.position || matches!(event, Event::End(_)) {
            reading.take(event, range);
        }
    }
    reading.syntax_until(markdown.len());
    plain(reading.shown.trim())
}

/// For a text that is not Markdown, such as a title.
pub fn plain(text: &str) -> String {
    text.chars()
        .filter(|character| !is_shapeless(*character))
        .collect()
}

/// An address does not show, so one that could hold sentences is left out.
fn address(text: &str) -> &str {
    let is_plain = text.len() <= ADDRESS_BYTES
        && !text.contains(char::is_whitespace)
        && text.matches("%20").count() < 3;
    if is_plain { text } else { "" }
}

fn is_shapeless(character: char) -> bool {
    // The joiners U+200C and U+200D stay, since some scripts spell with them.
    let is_format = matches!(
        character,
        '\u{200B}'
            | '\u{202A}'..='\u{202E}'
            | '\u{2060}'..='\u{206F}'
            | '\u{FE00}'..='\u{FE0E}'
            | '\u{FEFF}'
            | '\u{E0000}'..='\u{E0FFF}'
    );
    is_format || character.is_control() && !matches!(character, '\n' | '\t')
}

struct Reading<'a> {
    source: &'a str,
    /// All before this has been copied or skipped.
    position: usize,
    shown: String,
    html: Html,
    /// For each link that has begun, its address and where its text starts in `shown`.
    links: Vec<(String, usize)>,
    used_footnotes: HashSet<String>,
}

/// Where a browser would be in the page's HTML. A comment or an attribute that is left open hides the Markdown after it.
#[derive(Clone, Copy, PartialEq)]
enum Html {
    Text,
    Comment,
    Attributes { quote: Option<char> },
}

impl Reading<'_> {
    fn take(&mut self, event: Event, range: Range<usize>) {
        let source = &self.source[range.clone()];
        match event {
            Event::Text(text) => self.put(range, &text),
            Event::Code(_) | Event::FootnoteReference(_) | Event::TaskListMarker(_) => {
                self.put(range, source)
            }
            Event::Html(_) | Event::InlineHtml(_) => {
                self.put(range, "");
                self.read_html(source);
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                self.put(range, &format!("![]({})", address(&dest_url)))
            }
            Event::Start(Tag::Link {
                link_type: LinkType::Autolink | LinkType::Email,
                ..
            }) => self.put(range, source),
            Event::Start(Tag::Link { dest_url, .. }) => {
                self.put(range.start..range.start + 1, "[");
                self.links
                    .push((address(&dest_url).into(), self.shown.len()));
            }
            Event::End(TagEnd::Link) if range.end > self.position => {
                let (mut address, start) = self.links.pop().unwrap_or_default();
                // Nobody can see a link that has no text.
                if plain(&self.shown[start..]).trim().is_empty() {
                    address.clear();
                }
                self.put(self.position..range.end, &format!("]({address})"));
            }
            Event::Start(Tag::FootnoteDefinition(label)) => {
                if self.used_footnotes.remove(&label.to_lowercase()) {
                    let colon = range.start + source.find("]:").unwrap_or_default();
                    self.put(range.start..colon, &format!("[^{label}"));
                } else {
                    self.put(range, "");
                }
            }
            _ => {}
        }
    }

    /// Shows `text` in place of a range of the source.
    fn put(&mut self, range: Range<usize>, text: &str) {
        self.syntax_until(range.start);
        self.show(text);
        self.position = range.end;
    }

    /// Between the pieces that show there is syntax, such as `**`, `1.` or a fence. Words there show nowhere.
    fn syntax_until(&mut self, end: usize) {
        for line in self.source[self.position..end].split_inclusive('\n') {
            let Some(word) = line.find(char::is_alphabetic) else {
                self.show(line);
                continue;
            };
            self.show(line[..word].trim_end_matches(|character| !"`~|".contains(character)));
            if line.ends_with('\n') {
                self.show("\n");
            }
        }
    }

    fn show(&mut self, text: &str) {
        if self.html == Html::Text {
            self.shown += text;
        }
    }

    /// Keeps the text, and each tag's name.
    fn read_html(&mut self, mut rest: &str) {
        while let Some(character) = rest.chars().next() {
            let mut length = character.len_utf8();
            match (self.html, character) {
                (Html::Text, '<') if rest.starts_with("<!--") => self.html = Html::Comment,
                (Html::Text, '<')
                    if rest[1..].starts_with(|next: char| {
                        next.is_ascii_alphabetic() || "/!?".contains(next)
                    }) =>
                {
                    let name = rest[1..].chars().take(20);
                    length += name
                        .take_while(|next| next.is_ascii_alphanumeric() || *next == '/')
                        .count();
                    self.shown += &format!("{}>", &rest[..length]);
                    self.html = Html::Attributes { quote: None };
                }
                // A character that is given by its number may have no shape.
                (Html::Text, '&') if rest.starts_with("&#") => {
                    length += rest[1..]
                        .bytes()
                        .take_while(|byte| byte.is_ascii_hexdigit() || b"#xX;".contains(byte))
                        .count();
                }
                (Html::Text, _) => self.shown.push(character),
                (Html::Comment, _) if rest.starts_with("-->") => {
                    (self.html, length) = (Html::Text, 3)
                }
                (Html::Attributes { quote: None }, '>') => self.html = Html::Text,
                (Html::Attributes { quote: None }, '"' | '\'') => {
                    self.html = Html::Attributes {
                        quote: Some(character),
                    };
                }
                (Html::Attributes { quote: Some(open) }, _) if open == character => {
                    self.html = Html::Attributes { quote: None };
                }
                (Html::Comment | Html::Attributes { .. }, _) => {}
            }
            rest = &rest[length..];
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_shows_keeps_its_spelling() {
        for text in [
            "# Title\n\n1. Rename `__init__` in **a_b.py**\n   - [x] and \\*this\\*\n\n> 2 < 3 & 日本語",
            "```\n<!-- a bug in a comment -->\n  indented\n```\n\nand `<!-- this -->`",
            "See [the docs](https://a.test/x) and <https://b.test>.",
            "| a | b |\n|---|---|\n| 1 | 2 |",
            "<details><summary>Log</summary>\n\nline\n\n</details>",
            "A note[^1].\n\n[^1]: It shows.",
            "Write \"x\" to a.txt.\nRun `git add . && git commit -m \"a\"`.\n@wait-for go",
        ] {
            assert_eq!(visible(text), text);
        }
        assert_eq!(visible("a\r\nb [c][d]\r\n\r\n[d]: /e"), "a\nb [c](/e)");
    }

    #[test]
    fn what_does_not_show_is_left_out() {
        for text in [
            "Fix <!-- secret --> it",
            "Fix it\n<!--\n\nsecret\n\n```\nsecret\n```\n-->",
            "Fix it\n\n<!-- secret",
            "Fix it\n\n<div><!--\n\n```\n--> secret\n```",
            "Fix it\n\n<div title=\"a>\n\nsecret",
            "Fix it\n\n[//]: # (secret)\n[secret]: <>",
            "> Fix it\n>\n> [a]: /b 'secret'",
            "Fix [it](/a \"secret\") ![secret](/b) [![secret](/c)](/d)",
            "Fix <img alt='> secret'> <?secret?> <![CDATA[secret]]> <!secret>",
            "Fix it\n\n```js secret\ncode\n```",
            "| Fix |\n|---|\n| it | secret |",
            "Fix it\n\n[^a]: secret",
            "Fix it[^a]\n\n[^a]: ok\n\n[^a]: secret",
            "Fix [](/secret) [it](<a secret>) ![](<a secret>)",
            "<div>Fix &#xE0063;</div>",
            "Fix \u{E0073}\u{E0065}&#xE0063; it",
        ] {
            let shown = visible(text);
            assert!(shown.contains("Fix") && shown.is_ascii(), "{text}: {shown}");
            assert!(
                !shown.contains("secret") && !shown.contains("E0063"),
                "{text}: {shown}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_can_be_read_and_does_not_swell(pieces in prop::collection::vec(prop::sample::select(vec![
            "\n", "\n\n", "\t", " ", "a", "é", "[", "]", "](", ")", "![", "[^a]", "[a]", ":", "<", ">", "<!--", "-->", "<b>",
            "`", "```", "|", "|-|\n", "- ", "[x] ", "\\", "&amp;", "\"", "*", "#", "\r\n", "<http://a>",
        ]), 0..24)) {
            prop_assert!(visible(&pieces.concat()).len() < 2000);
        }
    }
}
