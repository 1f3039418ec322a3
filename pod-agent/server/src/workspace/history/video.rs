//! Records the screen from the live view's encoder.
//!
//! The recorder is one more subscriber, at the slowest rate. The encoder gives a frame only when pixels change, so on a
//! still screen nothing here runs. It is no viewer, and keeps no workspace awake.

use std::time::{Duration, Instant};

use agora_api::Size;
use agora_recording::media::{Media, Reel, Shot};
use agora_stream::{Frame, Streams};
use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, sleep_until};

use super::History;

/// A part ends at the first of these limits. They bound a download, the work of seeking in it, and how long after
/// `recording.keep` its first frame can still be there.
const PART_BYTES: usize = 4 << 20;
const PART_SHOTS: usize = 1000;
const PART_TIME: Duration = Duration::from_secs(3600);
const SHORTEST_PART_TIME: Duration = Duration::from_secs(5);
/// If the disk is further behind than this, the recorder waits, and the feed skips it to a keyframe.
const WRITE_QUEUE: usize = 16;
const RETRY: Duration = Duration::from_secs(3);

/// The part that is being recorded. It ends when this is dropped.
struct Part {
    shots: mpsc::Sender<(Shot, Instant)>,
    writing: JoinHandle<std::io::Result<()>>,
    screen: Size,
    /// It is `None` once the keyframe that begins the next part has been asked for.
    ends_at: Option<Instant>,
    bytes: usize,
    count: usize,
}

impl History {
    /// Runs for as long as the programs do.
    pub(in crate::workspace) async fn record(self, streams: Streams) {
        loop {
            self.until_may_record_is(true).await;
            let failure = tokio::select! {
                () = self.until_may_record_is(false) => None,
                outcome = self.film(&streams) => outcome.err(),
            };
            self.0.last_frame.send_replace(None);
            let problem = failure.map(|error| format!("{error:#}"));
            let earlier = std::mem::replace(&mut *self.0.video_problem.lock(), problem.clone());
            if let Some(problem) = problem {
                if earlier.as_ref() != Some(&problem) {
                    tracing::warn!(problem, "video is not being recorded");
                }
                sleep(RETRY).await;
            }
        }
    }

    async fn until_may_record_is(&self, wanted: bool) {
        let mut settings = self.0.settings.subscribe();
        let mut state = self.0.ledger.applied();
        while self.may_record() != wanted {
            let is_on = settings.borrow_and_update().is_some_and(|it| it.video);
            tokio::select! {
                _ = settings.changed() => {}
                _ = state.changed(), if is_on => {}
            }
        }
    }

    /// Returns without an error if a person has taken control.
    async fn film(&self, streams: &Streams) -> Result<()> {
        let media = self.0.stores.media.clone();
        if !spawn_blocking(move || media.has_room()).await? {
            bail!("the volume is nearly full");
        }
        *self.0.video_problem.lock() = None;
        let mut frames = streams.frames();
        let mut part: Option<Part> = None;
        let began = Instant::now();
        loop {
            let ends_at = part.as_ref().and_then(|part| part.ends_at);
            let frame = tokio::select! {
                frame = frames.next() => Some(frame.ok().context("the screen cannot be captured")?),
                () = self.0.frame_wanted.notified() => {
                    frames.hurry();
                    continue;
                }
                () = sleep_until(ends_at.unwrap_or_else(Instant::now).into()), if ends_at.is_some() => None,
            };
            // This is asked after the frame was taken, so no frame has anything in it that a person has typed.
            if !self.may_record() {
                return Ok(());
            }
            // A feed that has viewers may begin with a frame that it took long ago, of a screen that is still the same.
            let now = frame.as_ref().map_or_else(Instant::now, |it| it.taken);
            let now = now.max(began);
            if let Some(Frame { key, screen, .. }) = frame
                && key
                && part.as_ref().is_none_or(|it| it.gives_way_to(screen))
            {
                part = Some(Part::begin(
                    &self.0.stores.media,
                    screen,
                    now,
                    self.part_time(),
                ));
            }
            let Some(part) = &mut part else { continue };
            let is_frame = frame.is_some();
            part.add(frame, now).await?;
            if is_frame {
                self.0.last_frame.send_replace(Some(now));
            }
            if part.is_due_to_end(now) {
                part.ends_at = None;
                frames.resync();
            }
        }
    }

    fn part_time(&self) -> Duration {
        let keep = self.0.settings.borrow().and_then(|it| it.keep.duration());
        keep.map_or(PART_TIME, |keep| keep.clamp(SHORTEST_PART_TIME, PART_TIME))
    }
}

impl Part {
    fn begin(media: &Media, screen: Size, began: Instant, longest: Duration) -> Self {
        let (shots, mut queue) = mpsc::channel::<(Shot, Instant)>(WRITE_QUEUE);
        let media = media.clone();
        let writing = spawn_blocking(move || {
            let mut reel = Reel::begin(&media, screen, began)?;
            while let Some((shot, at)) = queue.blocking_recv() {
                reel.add(&shot, at)?;
            }
            reel.add(&Shot::Still, Instant::now())
        });
        Self {
            shots,
            writing,
            screen,
            ends_at: Some(began + longest),
            bytes: 0,
            count: 0,
        }
    }

    fn gives_way_to(&self, screen: Size) -> bool {
        self.ends_at.is_none() || self.screen != screen
    }

    fn is_due_to_end(&self, now: Instant) -> bool {
        let is_full = self.bytes >= PART_BYTES || self.count >= PART_SHOTS;
        self.ends_at.is_some_and(|end| is_full || end <= now)
    }

    async fn add(&mut self, frame: Option<Frame>, at: Instant) -> Result<()> {
        self.bytes += frame.as_ref().map_or(0, |frame| frame.data.len());
        self.count += 1;
        let shot = match frame {
            Some(frame) if frame.key => Shot::Keyframe(frame.data),
            Some(frame) => Shot::Frame(frame.data),
            None => Shot::Still,
        };
        if self.shots.send((shot, at)).await.is_err() {
            (&mut self.writing).await?.context("could not write it")?;
            bail!("its writer has stopped");
        }
        Ok(())
    }
}
