//! One viewer's place in a feed. It yields only frames that the viewer can decode.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::audience::Ending;
use crate::codec::{Format, Frame};
use crate::feed::Run;
use crate::pace::{Mode, OBSERVING};

/// Everyone pays for a keyframe, so one viewer may cause them only this often.
const RESYNC_GAP: Duration = Duration::from_secs(1);

pub struct Subscription {
    run: Arc<Run>,
    mode: Mode,
    /// The least time between frames. Only JPEG can be thinned for one viewer.
    spacing: Duration,
    next_frame: Instant,
    next_resync: Instant,
    /// `None` until tuned in, and after losing the thread.
    frames: Option<Receiver<Frame>>,
    needs_key: bool,
}

impl Subscription {
    pub(crate) fn new(run: Arc<Run>, format: Format, mode: Mode) -> Self {
        run.channel
            .want(|demand| demand.interactive += usize::from(mode == Mode::Interactive));
        let spacing = if (format, mode) == (Format::Jpeg, Mode::Observation) {
            OBSERVING
        } else {
            Duration::ZERO
        };
        let now = Instant::now();
        Self {
            run,
            mode,
            spacing,
            next_frame: now,
            next_resync: now,
            frames: None,
            needs_key: true,
        }
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> Result<Frame, Ending> {
        wait_until(self.next_frame).await;
        loop {
            if let Some(frame) = self.advance().await? {
                self.next_frame = Instant::now() + self.spacing;
                return Ok(frame);
            }
        }
    }

    /// Makes the next frame a keyframe.
    pub fn resync(&mut self) {
        self.frames = None;
    }

    /// Asks for a frame even if the screen is still.
    pub fn repeat(&self) {
        self.run.channel.want(|demand| demand.repeat = true);
    }

    /// Asks the feed to catch up with the screen. It answers with a frame, or if nothing has changed in [`Self::stillness`].
    pub fn hurry(&self) {
        self.run.channel.want(|demand| demand.hurry = true);
    }

    /// When the screen was last found to be as the newest frame shows it.
    pub fn stillness(&self) -> watch::Receiver<std::time::Instant> {
        self.run.channel.still_at.subscribe()
    }

    async fn advance(&mut self) -> Result<Option<Frame>, Ending> {
        let Some(frames) = &mut self.frames else {
            return Ok(self.tune_in().await);
        };
        match frames.recv().await {
            Ok(frame) => {
                self.needs_key &= !frame.key;
                Ok((!self.needs_key).then_some(frame))
            }
            Err(RecvError::Lagged(_)) => {
                self.resync();
                Ok(None)
            }
            Err(RecvError::Closed) => Err(Ending::Failed(
                self.run.channel.failure().unwrap_or_default(),
            )),
        }
    }

    /// Skips to the present: to the newest frame if that is a keyframe, or else to a new keyframe.
    async fn tune_in(&mut self) -> Option<Frame> {
        let channel = &self.run.channel;
        let (mut newest, mut frames) = channel.tune_in();
        if newest.is_none() {
            wait_until(self.next_resync).await;
            (newest, frames) = channel.tune_in();
        }
        self.frames = Some(frames);
        self.needs_key = newest.is_none();
        if self.needs_key {
            channel.want(|demand| demand.keyframe = true);
            self.next_resync = Instant::now() + RESYNC_GAP;
        }
        newest
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.run
            .channel
            .want(|demand| demand.interactive -= usize::from(self.mode == Mode::Interactive));
    }
}

/// Unlike a timer, which rounds up to a millisecond, this costs nothing if the time has passed.
async fn wait_until(time: Instant) {
    if time > Instant::now() {
        sleep_until(time).await;
    }
}
