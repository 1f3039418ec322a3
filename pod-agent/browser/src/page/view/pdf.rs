//! Reads the PDF that Chromium's viewer shows.
//!
//! The viewer keeps its text from scripts, so the file goes to `pdftotext`. That runs beside the browser, as a file
//! from the web is never opened in the pod-agent's own container.

use std::io;
use std::time::{Duration, Instant};

use agora_outline::{clip, pdf};
use agora_runner::{Command, Runner};
use base64::prelude::*;
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use futures::future::select_ok;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};

use crate::chromium::cdp::Session;
use crate::chromium::events::Remote;
use crate::page::{Evaluated, Page};

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/pdf.js"));
const OPENING_LIMIT: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(100);
const CONVERSION_LIMIT: Duration = Duration::from_secs(15);
const MAX_FILE_BYTES: usize = 100 << 20;

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum State {
    Shown { pages: usize, current: usize },
    Locked,
    Damaged,
}

/// A document's PDF. Its text is worked out once.
#[derive(Default)]
pub struct Pdf {
    text: Option<String>,
}

impl Pdf {
    /// The PDF's lines, or why there are none.
    pub async fn read(&mut self, page: &Page, url: &str) -> Result<pdf::Pages, String> {
        let runner = &page
            .shared
            .upgrade()
            .ok_or("the browser has stopped")?
            .runner;
        let (viewer, pages, current) = match find_viewer(page, url).await {
            Some((viewer, State::Shown { pages, current })) => (viewer, pages, current),
            Some((_, State::Locked)) => return Err("it asks for a password".into()),
            Some((_, State::Damaged)) => return Err("Chromium could not open it".into()),
            None => return Err("it has not opened yet".into()),
        };
        let text = match self.text.take() {
            Some(text) => text,
            None => convert(&viewer, runner)
                .await
                .map_err(|error| clip(&error.to_string(), 200).into_owned())?,
        };
        Ok(pdf::pages(self.text.insert(text), pages, current))
    }
}

async fn ask<T: DeserializeOwned>(frame: &Session, call: String) -> Option<T> {
    let request = EvaluateParams {
        return_by_value: Some(true),
        await_promise: Some(true),
        silent: Some(true),
        ..EvaluateParams::new(format!("(() => {{ {SCRIPT}; return agora.{call}; }})()"))
    };
    let evaluated: Evaluated<Remote> = frame.send_as(request).await.ok()?;
    serde_json::from_value(evaluated.result.value?).ok()
}

/// The viewer is a frame in a process of its own, which appears a moment after its document.
async fn find_viewer(page: &Page, url: &str) -> Option<(Session, State)> {
    let deadline = Instant::now() + OPENING_LIMIT;
    while Instant::now() < deadline && !page.activity().is_blocked() {
        let answers = page.sessions().into_iter().map(|frame| {
            Box::pin(async move {
                let state = ask(&frame, format!("describe({})", json!(url)))
                    .await
                    .ok_or(())?;
                Ok::<_, ()>((frame, state))
            })
        });
        if let Ok(Ok((found, _))) = timeout(Duration::from_secs(2), select_ok(answers)).await {
            return Some(found);
        }
        sleep(LOOK_AGAIN).await;
    }
    None
}

async fn convert(viewer: &Session, runner: &Runner) -> io::Result<String> {
    let (command, mut input) = Command::new("pdftotext")
        .args(["-layout", "-enc", "UTF-8", "-", "-"])
        .pipe_to(0)?;
    let feed = async move {
        let (mut offset, mut size) = (0, 1);
        while offset < size {
            let block: Option<(String, usize)> =
                ask(viewer, format!("block({offset}, {size})")).await;
            let block = block.filter(|(data, _)| !data.is_empty());
            let (data, whole) =
                block.ok_or_else(|| io::Error::other("Chromium's viewer did not give the file"))?;
            if offset == 0 {
                size = whole;
            }
            if size > MAX_FILE_BYTES {
                return Err(io::Error::other(format!(
                    "it is over {} MiB",
                    MAX_FILE_BYTES >> 20
                )));
            }
            let bytes = BASE64_STANDARD.decode(data).map_err(io::Error::other)?;
            input.write_all(&bytes).await?;
            offset += bytes.len();
        }
        Ok(())
    };
    let run = async {
        let output = runner.output(command, CONVERSION_LIMIT).await;
        output.map_err(|error| {
            io::Error::other(format!("pdftotext, of poppler-utils, did not run: {error}"))
        })
    };
    let (output, ()) = tokio::try_join!(biased; run, feed)?;
    if output.stdout.is_empty() {
        return Err(io::Error::other(format!(
            "pdftotext said: {}",
            output.stderr.lines().last().unwrap_or_default()
        )));
    }
    Ok(output.stdout)
}
