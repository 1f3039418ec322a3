//! Writing a page, or a part of it, to a file in home.

use std::path::Path;
use std::time::Duration;

use agora_api::{Code, Error};
use agora_outline::{Line, clip, csv, quote};
use agora_runner::{Root, name_from_text};
use base64::prelude::*;
use chromiumoxide_cdp::cdp::browser_protocol::page::PrintToPdfParams;
use serde::Deserialize;

use super::Turn;
use super::secret::sealed;
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::page::{Form, Reading, Ref, Scope};

const PRINT_LIMIT: Duration = Duration::from_secs(40);
const MAX_LISTED_TABLES: usize = 20;
/// `page/transcribe.ts` puts this for a line break within a cell.
const BREAK_IN_CELL: char = '\u{2028}';

decoded! {
    Printed { data: String }
}

/// A file's contents, and what the reply says of them.
struct Saved {
    bytes: Vec<u8>,
    what: String,
    caution: Option<String>,
}

struct Table {
    id: String,
    /// How many rows the page says that it has, which may be more than it draws.
    declared_rows: usize,
    rows: Vec<Vec<String>>,
}

impl Turn<'_> {
    pub(super) async fn save(&mut self, path: &str, root: Option<Ref>) -> Outcome<String> {
        let path = path.strip_prefix("~/").unwrap_or(path);
        let ending = Path::new(path).extension().unwrap_or_default();
        let saved = match &*ending.to_string_lossy().to_ascii_lowercase() {
            "csv" => self.table(root).await?,
            "md" => self.markdown(root).await?,
            "pdf" if root.is_none() => self.print().await?,
            "pdf" => return Err(Fault::invalid("a .pdf has the whole page, so give no ref")),
            _ => {
                return Err(Fault::invalid(
                    "save must be a path that ends in .csv for a table, .md for text or .pdf for the printed page",
                ));
            }
        };
        let (runner, files) = (&self.shared.runner, self.caller.files);
        let on_disk = name_from_text(path);
        let existed = runner.describe(files, &on_disk).await.is_ok();
        let shown = shown(runner.path(Root::Home), path);
        let written = runner.write(files, &on_disk, &saved.bytes).await;
        written.map_err(|error| {
            Error::io(format!("could not write {shown}"), &files.explain(error))
        })?;
        let replacing = if existed {
            ", in place of the old file"
        } else {
            ""
        };
        let caution = saved.caution.map(|text| format!("\n{text}"));
        Ok(format!(
            "Saved {} to {shown}{replacing}.{}",
            saved.what,
            caution.unwrap_or_default()
        ))
    }

    async fn transcribe(&mut self, root: Option<Ref>, form: Form) -> Outcome<Reading> {
        let scope = Scope {
            root,
            form,
            ..Scope::default()
        };
        let reading = self.view.read_afresh(&self.page, &scope).await?;
        if reading.is_cut {
            let message = "Nothing was saved: the page is too large to read whole. Give the ref of a part of it.";
            return Err(Error::new(Code::TooLarge, message).into());
        }
        Ok(reading)
    }

    async fn table(&mut self, root: Option<Ref>) -> Outcome<Saved> {
        let reading = self.transcribe(root, Form::Tables).await?;
        let Table {
            declared_rows,
            rows,
            ..
        } = only_table(tables_in(&reading.lines))?;
        let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
        let caution = (declared_rows > rows.len()).then(|| {
            format!(
                "The page says that this table has {declared_rows} rows, and draws only these. \
                 Scroll it, or go to its next page, and save the rest."
            )
        });
        let unread = "Only part of the page could be read, so it may have other tables.";
        let caution = caution.or_else(|| reading.is_partial.then(|| unread.into()));
        Ok(Saved {
            bytes: csv::write(&rows).into(),
            what: format!(
                "{} rows of {columns} columns, the first being {},",
                rows.len(),
                first_row(&rows)
            ),
            caution,
        })
    }

    async fn markdown(&mut self, root: Option<Ref>) -> Outcome<Saved> {
        let reading = self.transcribe(root, Form::Markdown).await?;
        let lines: Vec<_> = reading.lines.iter().map(|line| &*line.text).collect();
        let text = lines.join("\n").trim_matches('\n').to_owned() + "\n";
        Ok(Saved {
            what: format!("{} bytes of text", text.len()),
            bytes: text.into(),
            caution: (reading.is_partial).then(|| {
                "Only part of the page could be read, and the file says where some is missing."
                    .into()
            }),
        })
    }

    async fn print(&mut self) -> Outcome<Saved> {
        // A print has no masks, and a page may be showing the value.
        if self.page.family.is_sealed() {
            return Err(sealed("Printing is"));
        }
        let request = PrintToPdfParams {
            print_background: Some(true),
            prefer_css_page_size: Some(true),
            ..PrintToPdfParams::default()
        };
        let printing = self.page.session.send_as(request);
        let Printed { data } = self.page.attend_for(PRINT_LIMIT, printing).await?;
        let bytes = BASE64_STANDARD.decode(data);
        let bytes = bytes.map_err(|error| Error::new(Code::Internal, error.to_string()))?;
        Ok(Saved {
            what: format!("the printed page, of {} bytes,", bytes.len()),
            bytes,
            caution: None,
        })
    }
}

fn shown(home: &Path, path: &str) -> String {
    let inside = Path::new(path)
        .strip_prefix(home)
        .unwrap_or(Path::new(path));
    let path = Path::new("~").join(inside);
    clip(&path.to_string_lossy(), 300).into_owned()
}

/// Reads the lines that `page/transcribe.ts` writes for tables.
fn tables_in(lines: &[Line]) -> Vec<Table> {
    let mut tables = Vec::new();
    for line in lines {
        let mut fields = line.text.split('\t');
        match (fields.next(), tables.last_mut()) {
            (Some("table"), _) => tables.push(Table {
                id: fields.next().unwrap_or_default().into(),
                declared_rows: fields
                    .next()
                    .and_then(|rows| rows.parse().ok())
                    .unwrap_or(0),
                rows: Vec::new(),
            }),
            (Some("row"), Some(table)) => {
                let cells = fields.map(|cell| cell.replace(BREAK_IN_CELL, "\n"));
                table.rows.push(cells.collect());
            }
            _ => {}
        }
    }
    tables
}

fn only_table(mut tables: Vec<Table>) -> Outcome<Table> {
    match tables.len() {
        0 => Err(Fault::refused(
            "Nothing was saved: there is no table here. Save the text as .md instead.",
        )),
        1 => Ok(tables.remove(0)),
        count => {
            let mut message =
                format!("Nothing was saved: there are {count} tables here. Give one's ref:");
            for Table { id, rows, .. } in tables.iter().take(MAX_LISTED_TABLES) {
                message += &format!(
                    "\n[{id}] table of {} rows, from {}",
                    rows.len(),
                    first_row(rows)
                );
            }
            if count > MAX_LISTED_TABLES {
                message += "\nFor a later one, give the ref of any text in it, from browser_find.";
            }
            Err(Fault::refused(message))
        }
    }
}

fn first_row(rows: &[Vec<String>]) -> String {
    let first = rows.first().map(|cells| cells.join(" | "));
    quote(&clip(&first.unwrap_or_default(), 80))
}
