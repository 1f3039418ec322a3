//! One capture and encode of the screen, shared by all who watch in that format.
//!
//! The first subscriber starts a task that owns the X connection and the encoder. It ends, freeing
//! both, when the last subscriber leaves or when it fails; the next subscriber starts another.

use std::sync::{Arc, Weak};

use agora_api::Size;
use agora_desktop::Desktop;
use agora_desktop::capture::Screen;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use crate::codec::{EncodeError, Encoder, Format, Frame};
use crate::pace::{Demand, Mode, Pace};
use crate::subscription::Subscription;

/// How many H.264 frames a subscriber may fall behind before it skips to a keyframe.
const H264_BACKLOG: usize = 16;

pub struct Feed {
    format: Format,
    desktop: Desktop,
    running: Mutex<Weak<Run>>,
}

/// Keeps a feed's task alive.
pub struct Run {
    pub channel: Arc<Channel>,
    _task: AbortOnDropHandle<()>,
}

/// What passes between a feed's task and its subscribers.
pub struct Channel {
    state: Mutex<State>,
    demand_changed: Notify,
    pub still_at: watch::Sender<std::time::Instant>,
}

struct State {
    demand: Demand,
    /// Replaced by the cause if the task fails, which closes every receiver.
    frames: Result<broadcast::Sender<Frame>, String>,
    /// The newest frame, if it is a keyframe.
    standalone: Option<Frame>,
}

impl Feed {
    pub fn new(format: Format, desktop: Desktop) -> Self {
        Self {
            format,
            desktop,
            running: Mutex::default(),
        }
    }

    pub fn subscribe(&self, mode: Mode) -> Subscription {
        let mut running = self.running.lock();
        let healthy = running
            .upgrade()
            .filter(|run| run.channel.failure().is_none());
        let run = healthy.unwrap_or_else(|| self.start());
        *running = Arc::downgrade(&run);
        Subscription::new(run, self.format, mode)
    }

    /// Raises the frame rate for a while.
    pub fn note_input(&self) {
        if let Some(run) = self.running.lock().upgrade() {
            run.channel
                .want(|demand| demand.last_input = Some(Instant::now()));
        }
    }

    fn start(&self) -> Arc<Run> {
        let channel = Arc::new(Channel::new(self.format));
        let task = tokio::spawn(run(self.format, self.desktop.clone(), channel.clone()));
        Arc::new(Run {
            channel,
            _task: AbortOnDropHandle::new(task),
        })
    }
}

impl Channel {
    fn new(format: Format) -> Self {
        let frames = broadcast::Sender::new(if format == Format::H264 {
            H264_BACKLOG
        } else {
            1
        });
        let state = State {
            demand: Demand::default(),
            frames: Ok(frames),
            standalone: None,
        };
        Self {
            state: Mutex::new(state),
            demand_changed: Notify::new(),
            still_at: watch::Sender::new(Instant::now().into_std()),
        }
    }

    pub fn want(&self, change: impl FnOnce(&mut Demand)) {
        change(&mut self.state.lock().demand);
        self.demand_changed.notify_one();
    }

    /// The frames from now on, and the newest one before them if it decodes on its own.
    pub fn tune_in(&self) -> (Option<Frame>, broadcast::Receiver<Frame>) {
        let state = self.state.lock();
        let closed = |_| broadcast::channel(1).1;
        (
            state.standalone.clone(),
            state
                .frames
                .as_ref()
                .map_or_else(closed, broadcast::Sender::subscribe),
        )
    }

    pub fn failure(&self) -> Option<String> {
        self.state.lock().frames.as_ref().err().cloned()
    }

    fn publish(&self, frame: Frame) {
        let mut state = self.state.lock();
        // Everyone who has asked is tuned in already, and will get this one.
        state.demand.keyframe &= !frame.key;
        state.standalone = frame.key.then(|| frame.clone());
        if let Ok(frames) = &state.frames {
            let _ = frames.send(frame);
        }
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

async fn run(format: Format, desktop: Desktop, channel: Arc<Channel>) {
    let Err(error) = produce(format, desktop, &channel).await;
    tracing::warn!(?format, %error, "the live view stopped");
    channel.state.lock().frames = Err(error.to_string());
}

async fn produce(
    format: Format,
    desktop: Desktop,
    channel: &Channel,
) -> Result<std::convert::Infallible, Failure> {
    let connection = desktop.connect().await?;
    let screen = spawn_blocking(|| Screen::new(connection)).await??;
    let mut camera = Camera {
        format,
        screen,
        encoder: None,
    };
    let mut pace = Pace::new(Instant::now());
    let mut key = true;
    loop {
        let frame;
        (frame, camera) = spawn_blocking(move || (camera.shoot(key), camera)).await?;
        if let Some(frame) = frame? {
            channel.publish(frame);
        }
        pace.can_refine = camera
            .encoder
            .as_ref()
            .is_some_and(|(_, encoder)| encoder.can_refine());
        until_due(&camera.screen, &mut pace, channel).await?;
        key = pace.begin(&mut channel.state.lock().demand, Instant::now());
    }
}

async fn until_due(screen: &Screen, pace: &mut Pace, channel: &Channel) -> Result<(), Failure> {
    loop {
        let now = Instant::now();
        let demand = channel.state.lock().demand;
        let due = pace.due(&demand, now);
        if due.is_some_and(|due| due <= now) {
            return Ok(());
        }
        tokio::select! {
            biased;
            damage = screen.damaged(), if !pace.damaged => pace.damaged = damage.map(|()| true)?,
            () = std::future::ready(()), if demand.hurry && !pace.damaged => {
                channel.state.lock().demand.hurry = false;
                channel.still_at.send_replace(Instant::now().into_std());
            }
            () = channel.demand_changed.notified() => {}
            () = sleep_until(due.unwrap_or(now)), if due.is_some() => {}
        }
    }
}

/// The screen, and an encoder of its size.
struct Camera {
    format: Format,
    screen: Screen,
    encoder: Option<(Size, Box<dyn Encoder>)>,
}

impl Camera {
    /// Gives no frame if the screen shrank while it was read. That is damage, so another shot follows.
    fn shoot(&mut self, key: bool) -> Result<Option<Frame>, EncodeError> {
        let Some(change) = self.screen.refresh()? else {
            return Ok(None);
        };
        let picture = self.screen.picture();
        let size = Size {
            width: picture.width as _,
            height: picture.height as _,
        };
        let encoder = match &mut self.encoder {
            Some((fitted, encoder)) if *fitted == size => encoder,
            slot => &mut slot.insert((size, self.format.encoder(size)?)).1,
        };
        encoder.encode(picture, &change, key).map(Some)
    }
}
