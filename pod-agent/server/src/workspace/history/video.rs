//! Records the screen from the live view's encoder.
//!
//! The recorder is one more subscriber, at the slowest rate. The encoder gives a frame only when pixels change, so on a
//! still screen nothing here runs. It is no viewer, and keeps no workspace awake.

use std::time::{Duration, Instant};

use agora_api::Size;
use agora_recording::media::{Reel, Shot};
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
        let mut last_problem = None;
        loop {
            self.until_may_record_is(true).await;
            let failure = tokio::select! {
                () = self.until_may_record_is(false) => None,
                outcome = self.film(&streams) => outcome.err(),
            };
            let problem = failure.map(|error| format!("{error:#}"));
            self.0.video_problem.lock().clone_from(&problem);
            let earlier = std::mem::replace(&mut last_problem, problem.clone());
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
        let mut stillness = frames.stillness();
        let mut part: Option<Part> = None;
        let began = Instant::now();
        loop {
            let ends_at = part.as_ref().and_then(|part| part.ends_at);
            let (frame, at) = tokio::select! {
                biased;
                frame = frames.next() => {
                    let frame = frame.ok().context("the screen cannot be captured")?;
                    // A feed that has viewers may begin with an old frame, of a screen that is still the same.
                    let at = frame.taken.max(began);
                    (Some(frame), at)
                }
                // While a keyframe is awaited, frames are skipped, so the video may be behind a screen that is still.
                Ok(()) = stillness.changed(), if ends_at.is_some() => (None, *stillness.borrow()),
                () = self.0.frame_wanted.notified() => {
                    frames.hurry();
                    continue;
                }
                () = sleep_until(ends_at.unwrap_or(began).into()), if ends_at.is_some() => (None, Instant::now()),
            };
            // This is asked after the frame was taken, so no frame has anything in it that a person has typed.
            if !self.may_record() {
                return Ok(());
            }
            if let Some(Frame { key, screen, .. }) = frame
                && key
                && part.as_ref().is_none_or(|it| it.gives_way_to(screen))
            {
                part = Some(Part::begin(self, screen, at));
            }
            let Some(part) = &mut part else { continue };
            part.add(frame, at).await?;
            if part.is_due_to_end(at) {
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
    fn begin(history: &History, screen: Size, began: Instant) -> Self {
        let (shots, mut queue) = mpsc::channel::<(Shot, Instant)>(WRITE_QUEUE);
        let media = history.0.stores.media.clone();
        let recorded_until = history.0.recorded_until.clone();
        let writing = spawn_blocking(move || {
            let mut reel = Reel::begin(&media, screen, began)?;
            while let Some((shot, at)) = queue.blocking_recv() {
                reel.add(&shot, at)?;
                recorded_until.send_modify(|until| *until = Some(at).max(*until));
            }
            reel.add(&Shot::Still, Instant::now())
        });
        Self {
            shots,
            writing,
            screen,
            ends_at: Some(began + history.part_time()),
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
