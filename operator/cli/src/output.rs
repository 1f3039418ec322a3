//! What the command prints. Control codes are taken out of text from pages and agents.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use agora_api::{Checkpoint, Cursor, FileEntry, List, ShareLink, Workspace};
use anyhow::{Context, Result};
use reqwest::Response;
use serde::Serialize;
use serde_json::Value;

const LONGEST_CELL: usize = 100;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints one line: `value` under `--json`, and otherwise `text`.
    pub fn line(self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let line = if self.json {
            printable_json(value)?
        } else {
            printable(&text.to_string())
        };
        Ok(writeln!(io::stdout(), "{line}")?)
    }

    pub fn list<T: Row + Serialize>(self, list: &List<T>) -> Result<()> {
        if self.json {
            return self.line(list, "");
        }
        Ok(io::stdout()
            .write_all(table(T::HEADINGS, list.items.iter().map(Row::cells)).as_bytes())?)
    }
}

/// A line for the person, on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

pub fn printable(text: &str) -> String {
    text.replace(steers_terminal, " ")
}

/// Whether a terminal may act on it: a control code, a line separator, or a mark that reorders the text around it.
fn steers_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON has to escape only some of those characters. This escapes the rest too, which changes no value.
fn printable_json(value: &impl Serialize) -> Result<String> {
    let mut json = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if steers_terminal(character) {
            json += &format!("\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    Ok(json)
}

/// Prints a reply as it arrives. A pipe gets its exact bytes, and a terminal no ASCII control codes.
pub async fn stream(mut response: Response) -> Result<()> {
    let terminal = io::stdout().is_terminal();
    let mut line_is_open = false;
    while let Some(chunk) = response.chunk().await.context("the reply was cut short")? {
        let mut bytes = Vec::from(chunk);
        if terminal {
            bytes.retain(|byte| !byte.is_ascii_control() || b"\n\t".contains(byte));
            line_is_open = bytes.last().map_or(line_is_open, |last| *last != b'\n');
        }
        io::stdout().write_all(&bytes)?;
        io::stdout().flush()?;
    }
    if line_is_open {
        writeln!(io::stdout())?;
    }
    Ok(())
}

fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    // The first column is never cut, since it holds the id that other commands take.
    let cell = |(column, text): (usize, &String)| match text.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) if column > 0 => printable(&text[..end]) + "…",
        _ => printable(text),
    };
    let mut lines = vec![headings.iter().map(ToString::to_string).collect::<Vec<_>>()];
    lines.extend(rows.map(|row| row.iter().enumerate().map(cell).collect()));
    let width = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
            + 3
    };
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    let pad = |line: &Vec<String>| {
        line.iter()
            .zip(&widths)
            .map(|(text, width)| format!("{text:width$}"))
            .collect::<String>()
    };
    lines
        .iter()
        .map(|line| pad(line).trim_end().to_owned() + "\n")
        .collect()
}

pub trait Row {
    const HEADINGS: &[&str];

    /// One for each heading.
    fn cells(&self) -> Vec<String>;
}

impl Row for Workspace {
    const HEADINGS: &[&str] = &["WORKSPACE", "STATUS", "CURSORS", "NOTE"];

    fn cells(&self) -> Vec<String> {
        let waiting = self
            .needs_you
            .first()
            .map(|attention| format!("needs you: {}", attention.reason));
        let membership = self.pool.as_ref().map(|pool| {
            if self.claimed {
                format!("claimed from the pool {pool}")
            } else {
                format!("unclaimed in the pool {pool}")
            }
        });
        let note = waiting
            .or_else(|| self.problem.clone())
            .or(membership)
            .unwrap_or_default();
        vec![
            self.id.to_string(),
            self.status.to_string(),
            self.cursors.to_string(),
            note,
        ]
    }
}

impl Row for Cursor {
    const HEADINGS: &[&str] = &["CURSOR", "WORKSPACE", "STATUS", "NOTE"];

    fn cells(&self) -> Vec<String> {
        let result = self.result.as_ref().map(plain);
        let progress = self.progress.as_ref().map(|progress| progress.text.clone());
        let note = result
            .or_else(|| self.reason.clone())
            .or(progress)
            .unwrap_or_else(|| self.goal.clone());
        vec![
            self.id.to_string(),
            self.workspace.name().to_owned(),
            self.status.to_string(),
            note,
        ]
    }
}

impl Row for Checkpoint {
    const HEADINGS: &[&str] = &["CHECKPOINT", "CREATED", "TABS", "SNAPSHOT", "LABEL"];

    fn cells(&self) -> Vec<String> {
        let snapshot = if self.snapshot_bytes.is_some() {
            "yes"
        } else {
            "no"
        };
        let (created, label) = (
            format!("{:.0}", self.created_at),
            self.label.clone().unwrap_or_default(),
        );
        vec![
            self.id.clone(),
            created,
            self.tabs.len().to_string(),
            snapshot.into(),
            label,
        ]
    }
}

impl Row for ShareLink {
    const HEADINGS: &[&str] = &["LINK", "ALLOWS", "ENDS", "MADE BY"];

    fn cells(&self) -> Vec<String> {
        let allows = if self.control { "control" } else { "watch" };
        vec![
            self.id.clone(),
            allows.into(),
            format!("{:.0}", self.expires_at),
            self.created_by.clone(),
        ]
    }
}

impl Row for FileEntry {
    const HEADINGS: &[&str] = &["BYTES", "MODIFIED", "PATH"];

    fn cells(&self) -> Vec<String> {
        let (bytes, slash) = if self.folder {
            ("-".into(), "/")
        } else {
            (self.bytes.to_string(), "")
        };
        vec![
            bytes,
            format!("{:.0}", self.modified_at),
            format!("{}{slash}", self.id),
        ]
    }
}

/// A string without its quotes, and anything else as JSON.
fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_can_neither_start_a_row_nor_drive_the_terminal() {
        let rows = [
            vec!["añb".into(), "one\ntwo\x1b[2J\u{9b}x".into()],
            vec!["c".into(), String::new()],
        ];
        assert_eq!(
            table(&["ID", "NOTE"], rows.into_iter()),
            "ID    NOTE\nañb   one two [2J x\nc\n"
        );
    }

    #[test]
    fn a_name_cannot_be_made_to_read_as_another() {
        assert_eq!(printable("a\u{202e}moc.knab\u{2069}"), "a moc.knab ");
    }

    #[test]
    fn json_keeps_its_values_and_cannot_drive_the_terminal() {
        let site = "ñ\\\x1b[2J\u{9b}2J\x7f\u{202e}";
        let json = printable_json(&site).unwrap();
        assert_eq!(json, r#""ñ\\\u001b[2J\u009b2J\u007f\u202e""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), site);
    }

    #[test]
    fn a_long_cell_is_cut_between_characters() {
        let printed = table(
            &["ID", "NOTE"],
            [vec!["a".into(), "語".repeat(500)]].into_iter(),
        );
        assert_eq!(
            printed,
            format!("ID   NOTE\na    {}…\n", "語".repeat(LONGEST_CELL))
        );
    }

    #[test]
    fn a_long_id_is_printed_whole() {
        let id = "a".repeat(144);
        assert_eq!(
            table(&["ID"], [vec![id.clone()]].into_iter()),
            format!("ID\n{id}\n")
        );
    }
}
