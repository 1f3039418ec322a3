//! Sends a copy while the programs run, and pauses them only for what changed meanwhile.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant, SystemTime};

use agora_api::link::Export;
use agora_api::{Code, Error, Result, Tab};
use agora_runner::{CopySource, MAPPED_INODES, Programs, Root, Round};
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::format::{self, Version};
use super::{Contents, Copies, Heading, Manifest, roots};
use crate::workspace::tabs;

/// A reader that stalls for this long loses its copy, so that a pause never outlasts it.
const READER_PATIENCE: Duration = Duration::from_secs(30);
/// A round that sends less than this leaves too little behind to be worth another before the pause.
const SMALL_ROUND_BYTES: usize = 8 << 20;
/// How many times a takeover may interrupt the pause before the copy gives up.
const PAUSES: usize = 5;
/// The longest that the desktop stands still under a person who has taken control.
const PAUSE_UNDER_A_PERSON: Duration = Duration::from_secs(2);
/// The importer gives up on a stream that is silent for 30 s.
const HEARTBEAT: Duration = Duration::from_secs(10);
const CONTROL_POLL: Duration = Duration::from_millis(250);

/// One export that is under way.
struct Exporter {
    copies: Copies,
    sources: Vec<(Root, CopySource)>,
    out: Output,
}

struct Output(mpsc::Sender<Bytes>);

impl Copies {
    /// A failure after the first byte is written into the stream, for the importer to report.
    pub async fn export(&self, export: Export) -> Result<impl Stream<Item = Bytes> + use<>> {
        self.await_runner().await?;
        self.take_all_logins().await?;
        let mut sources = Vec::new();
        for &(root, skip) in roots(Contents::Everything) {
            let source = self.setup.runner.copy_from(root, skip).await;
            sources.push((root, source.map_err(unreadable)?));
        }
        let size = sources.iter().map(|(_, source)| source.size()).sum();
        check_fits(size, export.room)?;

        let (sender, mut chunks) = mpsc::channel(16);
        let mut exporter = Exporter {
            copies: self.clone(),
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

    fn manifest(&self) -> Manifest {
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
            contents: Contents::Everything,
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
        let saved = self.copies.let_browser_save(last_input);
        self.out.while_waiting(saved).await??;
        for _ in 0..PAUSES {
            self.catch_up().await?;
            if let Some((manifest, frozen)) = self.last_round().await? {
                tracing::info!(
                    took_ms = began.elapsed().as_millis() as u64,
                    frozen_ms = frozen.as_millis() as u64,
                    "exported a copy"
                );
                return self.out.heading(&Heading::End(manifest)).await;
            }
            // Another pause would only get in the same person's way again.
            let control_returned = async {
                while self.copies.control.is_held_by_a_person() {
                    sleep(CONTROL_POLL).await;
                }
            };
            self.out.while_waiting(control_returned).await?;
        }
        let message = format!("takeovers of the source interrupted the copy {PAUSES} times");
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

    /// Gives the manifest and how long the pause was, or `None` if the pause ended before the round
    /// did, so that programs may have written meanwhile.
    async fn last_round(&mut self) -> Result<Option<(Manifest, Duration)>> {
        let pause = self.copies.lifecycle.pause();
        let pause = self.out.while_waiting(pause).await??;
        let paused = Instant::now();
        let manifest = self.copies.manifest();
        let control = self.copies.control.clone();
        let in_a_persons_way = async {
            sleep(PAUSE_UNDER_A_PERSON).await;
            if !control.is_held_by_a_person() {
                std::future::pending::<()>().await;
            }
        };
        let mut round = pin!(self.round(Programs::Stopped));
        tokio::select! {
            sent = &mut round => {
                sent?;
                Ok((!pause.is_interrupted()).then(|| (manifest, paused.elapsed())))
            }
            () = in_a_persons_way => {
                drop(pause);
                // A round cannot be left halfway, and what it sends still brings the copy nearer.
                round.await?;
                Ok(None)
            }
        }
    }

    /// Sends what has changed in each root, and returns how many bytes that was.
    async fn round(&mut self, programs: Programs) -> Result<usize> {
        let began = SystemTime::now();
        let mut mapped_inodes = Vec::new();
        for runner in self.copies.agents.connected_runners() {
            mapped_inodes.extend(runner.mapped_inodes().await.map_err(unreadable)?);
        }
        mapped_inodes.truncate(MAPPED_INODES);
        let round = Round {
            programs,
            mapped_inodes,
            began,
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
    /// Keeps the stream alive until `wait` is over.
    async fn while_waiting<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        let mut wait = pin!(wait);
        loop {
            match timeout(HEARTBEAT, &mut wait).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => self.heading(&Heading::Heartbeat).await?,
            }
        }
    }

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
