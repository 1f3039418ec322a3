//! What changed between two readings of a page or an app.

use std::collections::HashMap;
use std::ops::Range;

use similar::DiffTag;

use super::{BARRED, Line, clip, compare};

/// What has gone matters less than what is there, so it is summarised.
const MAX_REMOVED: usize = 12;
const MAX_REMOVED_BYTES: usize = 120;
const GAP: &str = "[The page is too large";

/// One line for each change, in reading order: `+` is new, `~` is a control's new state, and `-` has gone.
pub fn changes(old: &[Line], new: &[Line]) -> Vec<String> {
    let mut edits: Vec<_> = compare(old, new)
        .iter()
        .map(|op| op.as_tag_tuple())
        .collect();
    edits.retain(|(tag, removed, added)| {
        *tag != DiffTag::Equal && !borders_gap(old, removed) && !borders_gap(new, added)
    });
    let before = controls(
        edits
            .iter()
            .flat_map(|(_, removed, _)| &old[removed.clone()]),
    );
    let after = controls(edits.iter().flat_map(|(.., added)| &new[added.clone()]));
    let (mut report, mut removed_count, mut barred_count) = (Vec::new(), 0, 0);
    let is_written = |line: &&Line| !line.text.is_empty();
    for (_, removed, added) in edits {
        let has_gone = |line: &&Line| line.control().is_none_or(|id| !after.contains_key(id));
        for line in old[removed].iter().filter(is_written).filter(has_gone) {
            removed_count += 1;
            if removed_count <= MAX_REMOVED {
                report.push(format!("- {}", clip(&line.text, MAX_REMOVED_BYTES)));
            }
        }
        for line in new[added].iter().filter(is_written) {
            match line.control().and_then(|id| before.get(id)) {
                None => report.push(format!("+ {}", line.text)),
                Some(was) if **was == *line.text => report.push(format!("~ {}", line.text)),
                Some(was)
                    if only_lost_focus(
                        &was.replace(BARRED, ""),
                        &line.text.replace(BARRED, ""),
                    ) =>
                {
                    barred_count += usize::from(line.text.contains(BARRED));
                }
                Some(_) => report.push(format!("~ {}", line.text)),
            }
        }
    }
    if removed_count > MAX_REMOVED {
        report.push(format!("- and {} more lines", removed_count - MAX_REMOVED));
    }
    if barred_count > 0 {
        report.push("The controls outside the dialog cannot be used until it closes.".into());
    }
    report
}

/// Two readings of a huge page may stop at different places, which is no change of the page.
fn borders_gap(lines: &[Line], edit: &Range<usize>) -> bool {
    lines[edit.start.saturating_sub(1)..lines.len().min(edit.end + 1)]
        .iter()
        .any(|line| line.text.starts_with(GAP))
}

fn controls<'a>(lines: impl Iterator<Item = &'a Line>) -> HashMap<&'a str, &'a str> {
    lines
        .filter_map(|line| Some((line.control()?, &*line.text)))
        .collect()
}

fn only_lost_focus(was: &str, is: &str) -> bool {
    was == is
        || was
            .rsplit_once(" focused")
            .is_some_and(|(start, end)| is.strip_prefix(start) == Some(end))
}

#[cfg(test)]
mod tests {
    use super::super::lines;
    use super::*;

    #[test]
    fn a_changed_control_is_one_line_and_a_lost_focus_is_none() {
        let old = lines([
            "Cart",
            r#"[e1] textbox "Name" focused"#,
            r#"[e2] checkbox "Gift""#,
            "Empty",
        ]);
        let new = lines([
            "Cart",
            r#"[e1] textbox "Name""#,
            r#"[e2] checkbox "Gift" checked"#,
            "1 item",
        ]);
        assert_eq!(
            changes(&old, &new),
            ["- Empty", r#"~ [e2] checkbox "Gift" checked"#, "+ 1 item"]
        );
    }

    #[test]
    fn a_long_removal_is_counted() {
        let report = changes(&lines((0..100).map(|n| n.to_string())), &[]);
        assert_eq!(
            (report.len(), report.last().unwrap().as_str()),
            (13, "- and 88 more lines")
        );
    }
}
