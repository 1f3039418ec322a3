//! The lines of a PDF, from the text that `pdftotext` gives.

use super::{Line, Place, escape_refs};

pub const PAGE_MARK: &str = "[PDF page ";
const MAX_LINE: usize = 1000;

pub struct Pages {
    pub lines: Vec<Line>,
    /// Some pages have no text, or were not reached.
    pub is_partial: bool,
}

/// `text` ends each page with a form feed, and may stop short. `current` is the page on the screen, from 1.
pub fn pages(text: &str, count: usize, current: usize) -> Pages {
    let mut pages = Pages {
        lines: Vec::new(),
        is_partial: false,
    };
    let mut read = 0;
    for page in text
        .split_inclusive('\u{c}')
        .filter_map(|page| page.strip_suffix('\u{c}'))
    {
        read += 1;
        let place = if read == current {
            Place::OnScreen
        } else {
            Place::OffScreen
        };
        let mut lines = lines_of(page);
        if lines.is_empty() {
            lines.push(
                "[This page has no text. If it is a scan, browser_screenshot shows it.]".into(),
            );
            pages.is_partial = true;
        }
        lines.insert(0, format!("{PAGE_MARK}{read} of {count}]"));
        pages.lines.extend(lines.into_iter().map(|text| Line {
            text: text.into(),
            place,
        }));
    }
    if read < count {
        let text = format!(
            "[The PDF is too long to read whole, so pages {} to {count} are missing.]",
            read + 1
        );
        pages.lines.push(Line {
            text: text.into(),
            place: Place::OffScreen,
        });
        pages.is_partial = true;
    }
    pages
}

/// A page's lines with their columns, but without its margin or its empty lines.
fn lines_of(page: &str) -> Vec<String> {
    let written: Vec<&str> = page
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
        .collect();
    let margin = written
        .iter()
        .map(|line| line.len() - line.trim_start_matches(' ').len())
        .min()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for line in written {
        let mut rest = &line[margin..];
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_LINE));
            lines.push(escape_refs(piece).replace(PAGE_MARK, "\\[PDF page "));
            rest = after;
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_keep_their_columns_and_what_was_not_read_is_named() {
        let Pages { lines, is_partial } =
            pages("  Pears    3\n\n    [e1] x\n\u{c}\n\u{c}Cut sh", 4, 1);
        let texts: Vec<_> = lines.iter().map(|line| &*line.text).collect();
        assert_eq!(
            texts[..4],
            [
                "[PDF page 1 of 4]",
                "Pears    3",
                "  \\[e1] x",
                "[PDF page 2 of 4]"
            ]
        );
        assert!(is_partial && texts[4].contains("no text") && texts[5].contains("pages 3 to 4"));
    }
}
