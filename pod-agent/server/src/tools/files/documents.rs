//! Turns a file into what a model can read, and keeps the latest long texts so that a later part is not worked out again.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, FileEntry, Result, ToolOutput};
use agora_outline::parts::PART_BYTES;
use agora_outline::pdf::PAGE_MARK;
use agora_runner::{Command, OUTPUT_BYTES, Runner};
use futures::TryStreamExt;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{part, picture};
use crate::files::Files;

const MAX_FILE_BYTES: usize = 32 << 20;
/// For all the texts that are kept together. The latest is kept whatever its size.
const KEPT_BYTES: usize = 16 << 20;
const TURN_TIME: Duration = Duration::from_secs(15);
const CONVERSION_LIMIT: Duration = Duration::from_secs(30);

pub struct Documents {
    /// Oldest first.
    kept: Mutex<VecDeque<(FileEntry, Arc<Document>)>>,
    /// One file is in memory at a time.
    turn: Semaphore,
}

struct Document {
    text: String,
    /// What the reader must know of every part.
    caution: Option<&'static str>,
}

impl Default for Documents {
    fn default() -> Self {
        Self {
            kept: Mutex::default(),
            turn: Semaphore::new(1),
        }
    }
}

impl Documents {
    /// `entry` is what this caller has just been allowed to see of the file.
    pub async fn read(
        &self,
        files: &Files<'_>,
        entry: FileEntry,
        number: usize,
    ) -> Result<ToolOutput> {
        // The first part is always read anew.
        if let Some(document) = self.kept(&entry).filter(|_| number > 1) {
            return document.part(number);
        }
        let busy = |_| Error::new(Code::Unavailable, "other files are being read; try again");
        let _turn = timeout(TURN_TIME, self.turn.acquire())
            .await
            .map_err(busy)?;
        let unreadable = |code, cause: &str| {
            Error::new(code, format!("could not read ~/{:.300}: {cause}", entry.id))
        };
        let Some(bytes) = contents(files, &entry).await? else {
            let cause = format!(
                "it has {} bytes, and file_read takes {} MiB at most; the file routes take any size",
                entry.bytes,
                MAX_FILE_BYTES >> 20
            );
            return Err(unreadable(Code::TooLarge, &cause));
        };
        let refused = |cause: String| unreadable(Code::Refused, &cause);
        if let Some(format) = picture::format_of(&bytes) {
            let showing = tokio::task::spawn_blocking(move || picture::show(bytes, format));
            let shown = showing.await.map_err(|error| refused(error.to_string()))?;
            return shown.map_err(|error| {
                refused(format!("the picture is damaged or too large ({error})"))
            });
        }
        let document = if bytes.starts_with(b"%PDF-") {
            let converted = pdf(files.runner, &bytes).await;
            converted.map_err(|error| refused(format!("{error:.300}")))?
        } else {
            text(&bytes).ok_or_else(|| refused("it is not text, a PDF or a picture".into()))?
        };
        let output = document.part(number);
        self.keep(entry, document);
        output
    }

    fn kept(&self, entry: &FileEntry) -> Option<Arc<Document>> {
        let kept = self.kept.lock();
        let found = kept.iter().find(|(known, _)| known == entry);
        found.map(|(_, document)| document.clone())
    }

    fn keep(&self, entry: FileEntry, document: Document) {
        let mut kept = self.kept.lock();
        kept.retain(|(known, _)| known.id != entry.id);
        if document.text.len() > PART_BYTES {
            kept.push_back((entry, document.into()));
        }
        let mut bytes: usize = kept.iter().map(|(_, it)| it.text.len()).sum();
        while bytes > KEPT_BYTES && kept.len() > 1 {
            bytes -= kept.pop_front().map_or(0, |(_, it)| it.text.len());
        }
    }
}

impl Document {
    fn part(&self, number: usize) -> Result<ToolOutput> {
        let empty = self.text.is_empty().then_some("The file is empty.");
        Ok(ToolOutput {
            note: self.caution.or(empty).map(String::from),
            ..ToolOutput::text(part(&self.text, number)?)
        })
    }
}

/// `None` if the file is too large, which it may become while it is read.
async fn contents(files: &Files<'_>, entry: &FileEntry) -> Result<Option<Vec<u8>>> {
    if entry.bytes > MAX_FILE_BYTES as u64 {
        return Ok(None);
    }
    let mut chunks = files.open(&entry.id).await?;
    let mut bytes = Vec::with_capacity(entry.bytes as usize);
    let broken = |error| Error::io(format!("could not read ~/{:.300}", entry.id), &error);
    while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_FILE_BYTES {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

fn text(bytes: &[u8]) -> Option<Document> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (!text.contains('\0')).then(|| Document {
        text: text.into_owned(),
        caution: has_errors
            .then_some("The file is not all UTF-8, so some characters are shown as \u{fffd}."),
    })
}

/// `pdftotext` runs beside the apps, since a file from the web is not to be trusted with this container.
async fn pdf(runner: &Runner, bytes: &[u8]) -> io::Result<Document> {
    let command = Command::new("pdftotext").args(["-layout", "-enc", "UTF-8", "-", "-"]);
    let (command, mut input) = command.pipe_to(0)?;
    // If it ends without reading everything, its own message says why.
    let feed = async move { drop(input.write_all(bytes).await) };
    let (output, ()) = tokio::join!(runner.output(command, CONVERSION_LIMIT), feed);
    let output =
        output.map_err(|error| io::Error::other(format!("pdftotext did not run: {error}")))?;
    if !output.exit.success() {
        let cause = output.stderr.lines().last().unwrap_or_default();
        return Err(io::Error::other(format!("pdftotext said: {cause}")));
    }
    let mut text = String::new();
    for (number, page) in (1..).zip(output.stdout.split_terminator('\u{c}')) {
        let page = match page.trim_end() {
            "" => "[This page has no text. It may be a scan.]",
            written => written,
        };
        text += &format!("{PAGE_MARK}{number}]\n{page}\n");
    }
    let is_cut = output.stdout.len() >= OUTPUT_BYTES;
    Ok(Document {
        text,
        caution: is_cut
            .then_some("The PDF is too long to read whole, so its last pages are missing."),
    })
}
