//! The thread that owns one X server's connection, and with it the window manager, seats and clipboard.
//!
//! It runs short jobs in the order that they were sent, between X's events. Nothing else blocks on X, so a frozen
//! server stalls no other work; and a job whose sender has given up is never started.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, Pointer, Result};
use parking_lot::Mutex;
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::rust_connection::RustConnection;

use crate::clipboard::{Authors, Clipboard};
use crate::drawing::Drawing;
use crate::input::Seats;
use crate::wm::WindowManager;
use crate::x::{Outcome, X};
use crate::{Config, Window};

const QUEUED_JOBS: usize = 1024;
/// So that an app which floods us with events cannot keep jobs waiting.
const EVENTS_PER_TURN: usize = 256;
const TIDY_EVERY: Duration = Duration::from_secs(2);
pub const ANSWER_TIME: Duration = Duration::from_secs(30);

type Job = Box<dyn FnOnce(&mut Session) + Send>;

/// What the thread keeps current for others. It outlives any one X server.
#[derive(Clone, Default)]
pub struct Published {
    pub windows: watch::Sender<Vec<Window>>,
    pub pointers: watch::Sender<Vec<Pointer>>,
    pub authors: Arc<Mutex<Authors>>,
}

pub struct Session {
    pub x: X,
    pub wm: WindowManager,
    pub seats: Seats,
    pub clipboard: Clipboard,
    pub drawing: Drawing,
}

#[derive(Clone)]
pub struct Display {
    jobs: mpsc::Sender<Job>,
}

impl Display {
    pub async fn start(
        connection: RustConnection,
        config: Config,
        published: Published,
    ) -> Result<Self> {
        let (jobs, queue) = mpsc::channel(QUEUED_JOBS);
        let (started, start) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(no_thread)?;
        let thread = move || {
            let session = match Session::new(connection, config, &published) {
                Ok(session) => session,
                Err(fault) => return drop(started.send(Err(fault))),
            };
            let _ = started.send(Ok(()));
            if let Err(error) = runtime.block_on(session.serve(queue, &published)) {
                tracing::debug!(%error, "the display's connection ended");
            }
        };
        std::thread::Builder::new()
            .name("display".into())
            .spawn(thread)
            .map_err(no_thread)?;
        answer(start).await.map(|()| Self { jobs })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Session) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.send(Box::new(move |session| {
            if !reply.is_closed() {
                let outcome =
                    job(session).and_then(|value| session.wm.settle(&session.x).map(|()| value));
                let _ = reply.send(outcome);
            }
        }))?;
        answer(result).await
    }

    /// Runs a job that nobody waits for. If the server is gone, so is whatever it would have cleaned up.
    pub fn post(&self, job: impl FnOnce(&mut Session) -> Outcome + Send + 'static) {
        let _ = self.send(Box::new(|session| log(job(session))));
    }

    pub async fn ended(&self) {
        self.jobs.closed().await;
    }

    pub fn has_ended(&self) -> bool {
        self.jobs.is_closed()
    }

    fn send(&self, job: Job) -> Result<()> {
        self.jobs.try_send(job).map_err(|_| {
            if self.has_ended() {
                restarting()
            } else {
                silent()
            }
        })
    }
}

impl Session {
    fn new(connection: RustConnection, config: Config, published: &Published) -> Outcome<Self> {
        let x = X::new(connection)?;
        let wm = WindowManager::start(&x, config, published.windows.clone())?;
        Ok(Self {
            seats: Seats::new(&x)?,
            clipboard: Clipboard::new(&x)?,
            drawing: Drawing::new(&x)?,
            wm,
            x,
        })
    }

    async fn serve(
        mut self,
        mut jobs: mpsc::Receiver<Job>,
        published: &Published,
    ) -> Result<(), Box<dyn std::error::Error>> {
        // Tokio only says when it is readable: x11rb does the reading.
        let socket = UnixStream::from_std(
            self.x
                .connection
                .stream()
                .as_fd()
                .try_clone_to_owned()?
                .into(),
        )?;
        let mut tidy = interval(TIDY_EVERY);
        tidy.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let pointers = self.seats.pointers();
            if *published.pointers.borrow() != pointers {
                published.pointers.send_replace(pointers);
            }
            let caught_up = self.catch_up(published)?;
            tokio::select! {
                job = jobs.recv() => match job {
                    Some(job) => job(&mut self),
                    None => return Ok(()),
                },
                _ = tidy.tick() => log(self.tidy()),
                ready = socket.readable() => ready.map(|()| forget_readiness(&socket))?,
                () = std::future::ready(()), if !caught_up => {}
            }
        }
    }

    /// Handles waiting events. Returns whether none is left, with all our requests sent.
    fn catch_up(&mut self, published: &Published) -> Outcome<bool> {
        for _ in 0..EVENTS_PER_TURN {
            self.wm.settle(&self.x)?;
            self.x.connection.flush()?;
            let Some(event) = self.x.connection.poll_for_event()? else {
                return Ok(true);
            };
            log(self.handle(&event, published));
        }
        self.wm.settle(&self.x).map(|()| false)
    }

    fn tidy(&mut self) -> Outcome {
        self.seats.tidy(&self.x)?;
        self.clipboard.tidy(&self.x)?;
        self.drawing.tidy(&self.x)
    }

    fn handle(&mut self, event: &Event, published: &Published) -> Outcome {
        if let Event::XfixesSelectionNotify(change) = event {
            self.attribute_copy(&published.authors, change);
        }
        self.drawing.handle(&self.x, event)?;
        self.clipboard.handle(&self.x, event)?;
        if let Some(news) = self.wm.handle(&self.x, event)? {
            self.seats.follow(&self.x, news);
        }
        Ok(())
    }
}

fn forget_readiness(socket: &UnixStream) {
    let _ = socket.try_io(Interest::READABLE, || {
        Err::<(), _>(std::io::ErrorKind::WouldBlock.into())
    });
}

/// Any window can vanish between an event and our answer, so a failed request is routine.
fn log(outcome: Outcome) {
    if let Err(fault) = outcome {
        tracing::trace!(%fault, "an X request failed");
    }
}

async fn answer<T>(result: oneshot::Receiver<Outcome<T>>) -> Result<T> {
    Ok(timeout(ANSWER_TIME, result)
        .await
        .map_err(|_| silent())?
        .map_err(|_| restarting())??)
}

pub fn restarting() -> Error {
    Error::new(
        Code::Unavailable,
        "the display stopped and is being restarted; try again",
    )
}

pub fn silent() -> Error {
    Error::new(
        Code::Timeout,
        "the display does not answer; an app may have grabbed it, so try stopping that app",
    )
}

fn no_thread(error: std::io::Error) -> Error {
    Error::new(
        Code::Internal,
        format!("could not start the display's thread: {error}"),
    )
}
