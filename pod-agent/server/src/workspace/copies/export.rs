//! Sends a copy while the programs run, and pauses them only for what changed meanwhile.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use agora_api::link::{Contents, Export};
use agora_api::{Code, Error, Result, Tab};
use agora_runner::{CopySource, MAPPED_INODES, Programs, Root, Round};
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use tokio::sync::mpsc;

use super::format::{self, Version};
use super::{Copies, Heading, Manifest, roots};
use crate::workspace::tabs;

/// A reader that stalls for this long loses its copy, so that a pause never outlasts it.
const READER_PATIENCE: Duration = Duration::from_secs(30);
/// A round that sends less than this leaves too little behind to be worth another before the pause.
const SMALL_ROUND_BYTES: usize = 8 << 20;
/// How many times a takeover may interrupt the pause before the copy gives up.
const PAUSES: usize = 5;

/// One export that is under way.
struct Exporter {
    copies: Copies,
    contents: Contents,
    sources: Vec<(Root, CopySource)>,
    out: Output,
}

struct Output(mpsc::Sender<Bytes>);

impl Copies {
    /// A failure after the first byte is written into the stream, for the importer to report.
    pub async fn export(&self, export: Export) -> Result<impl Stream<Item = Bytes> + use<>> {
        self.await_runner().await?;
        let mut sources = Vec::new();
        for &(root, skip) in roots(export.contents) {
            let source = self.setup.runner.copy_from(root, skip).await;
            sources.push((root, source.map_err(unreadable)?));
        }
        let size = sources.iter().map(|(_, source)| source.size()).sum();
        check_fits(size, export.room)?;

        let (sender, mut chunks) = mpsc::channel(16);
        let mut exporter = Exporter {
            copies: self.clone(),
            contents: export.contents,
            sources,
            out: Output(sender),
        };
        tokio::spawn(async move {
            if let Err(error) = exporter.run().await {
                tracing::warn!(%error, "could not export");
                let _ = exporter.out.send(format::failure(&error)).await;
            }
        });
        Ok(stream::poll_fn(move |context| chunks.poll_recv(context)))
    }

    fn manifest(&self, contents: Contents) -> Manifest {
        if contents == Contents::Profile {
            return Manifest::of_profile();
        }
        // A fork has none of the source's cursors, so its tabs have no owners.
        let unowned = |tab: Tab| Tab {
            spare: tab.spare || tab.owner.is_some(),
            owner: None,
            current: false,
            ..tab
        };
        let mut tabs = self.tabs.with_secrets();
        tabs.retain(|tab| !tab.isolated);
        let apps = self.ledger.read().desktop.apps.clone();
        Manifest {
            contents,
            tabs: tabs.into_iter().map(unowned).collect(),
            apps,
            numbering: Some(tabs::used_numbers(&self.ledger)),
        }
    }
}

impl Exporter {
    async fn run(&mut self) -> Result<()> {
        let began = Instant::now();
        // Whatever was done before the copy was asked for must be in it.
        let last_input = self.copies.control.last_input();
        self.out.send(Version::Export.magic()).await?;
        self.round(Programs::Running).await?;
        self.copies.let_browser_save(last_input).await?;
        for _ in 0..PAUSES {
            self.catch_up().await?;
            let paused = Instant::now();
            if let Some(manifest) = self.last_round().await? {
                tracing::info!(
                    took_ms = began.elapsed().as_millis() as u64,
                    frozen_ms = paused.elapsed().as_millis() as u64,
                    "exported a copy"
                );
                return self.out.heading(&Heading::End(manifest)).await;
            }
        }
        let message = format!("a takeover of the source interrupted the copy {PAUSES} times");
        Err(Error::new(Code::Conflict, message))
    }

    /// Repeats rounds until one is small, or programs write so fast that rounds stop shrinking. Each
    /// must send less than half as much as the one before, so there are few.
    async fn catch_up(&mut self) -> Result<()> {
        let mut before = usize::MAX;
        loop {
            let sent = self.round(Programs::Running).await?;
            if sent < SMALL_ROUND_BYTES || sent > before / 2 {
                return Ok(());
            }
            before = sent;
        }
    }

    /// Gives `None` if the pause was interrupted, so that programs may have written meanwhile.
    async fn last_round(&mut self) -> Result<Option<Manifest>> {
        let pause = self.copies.lifecycle.pause().await?;
        let manifest = self.copies.manifest(self.contents);
        self.round(Programs::Stopped).await?;
        Ok((!pause.is_interrupted()).then_some(manifest))
    }

    /// Sends what has changed in each root, and returns how many bytes that was.
    async fn round(&mut self, programs: Programs) -> Result<usize> {
        let mut mapped_inodes = Vec::new();
        for runner in self.copies.agents.connected_runners() {
            mapped_inodes.extend(runner.mapped_inodes().await.map_err(unreadable)?);
        }
        mapped_inodes.truncate(MAPPED_INODES);
        let round = Round {
            programs,
            mapped_inodes,
        };
        let mut sent = 0;
        for (root, source) in &mut self.sources {
            self.out.heading(&Heading::Round(*root)).await?;
            let changes = source.round(&round).await.map_err(unreadable)?;
            sent += self.out.section(changes).await?;
        }
        Ok(sent)
    }
}

impl Output {
    async fn heading(&self, heading: &Heading) -> Result<()> {
        let json = serde_json::to_vec(heading).expect("a heading is plain data");
        self.section(stream::iter([Ok(json.into())])).await?;
        Ok(())
    }

    /// Returns how many bytes it sent.
    async fn section(&self, chunks: impl Stream<Item = io::Result<Bytes>>) -> Result<usize> {
        let mut sent = 0;
        let mut encoded = pin!(format::section(chunks));
        while let Some(bytes) = encoded.try_next().await.map_err(unreadable)? {
            sent += bytes.len();
            self.send(bytes).await?;
        }
        Ok(sent)
    }

    async fn send(&self, bytes: Bytes) -> Result<()> {
        let gone = |_| Error::new(Code::Unavailable, "the copy's reader has stalled or gone");
        self.0
            .send_timeout(bytes, READER_PATIENCE)
            .await
            .map_err(gone)
    }
}

fn check_fits(size: u64, room: Option<u64>) -> Result<()> {
    let Some(room) = room.filter(|room| size > *room) else {
        return Ok(());
    };
    let message = format!(
        "the copy needs {} MiB, and the volume has {} MiB free",
        size.div_ceil(1 << 20),
        room >> 20
    );
    Err(Error::new(Code::DiskFull, message))
}

fn unreadable(error: io::Error) -> Error {
    Error::io("could not copy the source's files", &error)
}
