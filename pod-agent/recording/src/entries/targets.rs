//! Reads what an action was done to from its reply, which begins by saying that.

use std::sync::LazyLock;

use regex::Regex;

/// A note on a reloaded tab may come before the reply's own first line.
const LINES_SEARCHED: usize = 4;

pub(super) static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#""(?:[^"\\]|\\.)*""#;
    let done = "Clicked|Filled|Typed|Sent the keys|Chose|Hovering|Dragged|Scrolled|Moved";
    let control = format!(r"(?: into| to| in| over)? (?:\[e[0-9]+\] )?([a-z][a-z0-9-]* {name})");
    let window = format!(r"\. Your focus: \[[0-9a-fx]+\] ({name})");
    Regex::new(&format!("^(?:{done})(?:{control}|{window})")).expect("the pattern is fixed")
});

pub fn target_in(reply: &str) -> Option<String> {
    let mut lines = reply.lines().take(LINES_SEARCHED);
    let found = lines.find_map(|line| SENTENCE.captures(line))?;
    match found.get(1) {
        Some(control) => Some(control.as_str().into()),
        None => Some(format!("window {}", &found[2])),
    }
}
