//! `file_list`, `file_read` and `file_write`.

mod documents;
mod picture;

use std::path::Path;

use agora_api::tools::FileCall;
use agora_api::tools::files::{List, Read, Write};
use agora_api::{Error, FileEntry, FilesQuery, Result, ToolOutput};
use agora_outline::{parts, quote};

pub use self::documents::Documents;
use super::Session;
use crate::files::Files;

/// A larger folder is for the file routes, which can start anywhere in it.
const MAX_LISTED: usize = 10_000;

impl Session {
    pub(super) async fn file(&self, call: FileCall) -> Result<ToolOutput> {
        let files = Files::of(&self.workspace, &self.actor)?;
        match call {
            FileCall::List(call) => list(&files, call).await,
            FileCall::Read(call) => self.read(&files, call).await,
            FileCall::Write(call) => write(&files, call).await,
        }
    }

    async fn read(&self, files: &Files<'_>, call: Read) -> Result<ToolOutput> {
        let path = files.in_home(&call.path);
        let entry = files.describe_readable(&path).await?;
        if entry.folder {
            return Err(Error::invalid(format!(
                "~/{path:.300} is a folder; file_list lists it"
            )));
        }
        let documents = &self.workspace.documents;
        documents.read(files, entry, page_number(call.page)?).await
    }
}

fn page_number(page: Option<u32>) -> Result<usize> {
    match page.unwrap_or(1) {
        0 => Err(Error::invalid("page counts from 1")),
        number => Ok(number as usize),
    }
}

/// One part of a text, with a last line that leads to the next.
fn part(text: &str, number: usize) -> Result<String> {
    let parts = parts::of_text(text);
    let count = parts.len();
    let Some(part) = parts.get(number - 1) else {
        return Err(Error::invalid(format!(
            "page must be 1 to {count} here, not {number}"
        )));
    };
    Ok(match count {
        1 => text.to_owned(),
        _ => format!("{part}\n{}", parts::footer(number as u32, count as u32)),
    })
}

async fn write(files: &Files<'_>, call: Write) -> Result<ToolOutput> {
    let path = files.in_home(&call.path);
    if call.path.ends_with('/') {
        return Err(Error::invalid("path must name a file, and not end in /"));
    }
    let existed = files.describe(&path).await.is_ok();
    let contents = futures::stream::iter([Ok(call.text.into())]);
    let entry = files.write(&path, contents).await?;
    let replacing = if existed {
        ", in place of the old file"
    } else {
        ""
    };
    let text = format!("Wrote {} bytes to ~/{path:.300}{replacing}.", entry.bytes);
    Ok(ToolOutput::text(text).with_data(&entry))
}

async fn list(files: &Files<'_>, call: List) -> Result<ToolOutput> {
    let path = files.in_home(call.path.as_deref().unwrap_or_default());
    let number = page_number(call.page)?;
    if files.describe(&path).await.is_ok_and(|entry| !entry.folder) {
        return Err(Error::invalid(format!(
            "~/{path:.300} is a file; file_read reads it"
        )));
    }
    let mut lines = Vec::new();
    let mut query = FilesQuery::default();
    let total = loop {
        let page = files.list(&path, query.clone()).await?;
        lines.extend(page.items.iter().map(line));
        query.after = page.next;
        if query.after.is_none() || lines.len() >= MAX_LISTED {
            break page.total;
        }
    };
    if query.after.is_some() {
        lines.push(format!(
            "[Only the first {} of {total} entries can be listed.]",
            lines.len()
        ));
    }
    if lines.is_empty() {
        lines.push("The folder is empty.".into());
    }
    part(&lines.join("\n"), number).map(ToolOutput::text)
}

/// The name is quoted, since it may hold any character.
fn line(entry: &FileEntry) -> String {
    let name = Path::new(&entry.id).file_name().unwrap_or_default();
    let mut line = quote(&name.to_string_lossy());
    if entry.folder {
        line += " folder";
    } else {
        line += &format!(" {} bytes", entry.bytes);
    }
    line += &format!(" {:.0}", entry.modified_at);
    if let Some(problem) = &entry.problem {
        line += &format!(" ({problem})");
    }
    line
}
