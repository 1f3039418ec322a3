//! The display, window manager, seats, clipboard and capture.
//!
//! [`Desktop`] knows nothing of permissions or locks: its caller checks those first, with [`Desktop::targets`].

mod accessibility;
mod apps;
pub mod capture;
mod clipboard;
mod display;
mod drawing;
mod front;
mod input;
mod output;
mod person;
mod picture;
mod play;
mod rest;
mod roster;
mod screen;
mod sharing;
mod supervisor;
mod tools;
mod wm;
mod x;
mod xvfb;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use agora_api::{
    App, Code, CursorId, Error, Layout, Notice, Pointer, Rect, Result, Size, WindowId,
};
use agora_runner::{Runner, Signal};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{mpsc, watch};
use x11rb::rust_connection::RustConnection;

use self::accessibility::Refs;
use self::apps::Apps;
pub use self::clipboard::{Intent, Means, Next, Selection};
use self::display::{Display, Published, Session};
pub use self::person::PersonSeat;
pub use self::sharing::ClipboardUse;
use self::supervisor::{Current, Supervisor};
pub use self::tools::Scaling;
use self::x::Outcome;
use self::xvfb::Xvfb;

/// How long the app that owns the clipboard has to hand it over.
const PASTE_TIME: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy)]
pub struct Config {
    pub size: Size,
    pub layout: Layout,
}

/// A managed window. Its app chooses `title`, `class` and `pid`, so they are not to be trusted.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Window {
    pub id: WindowId,
    pub title: String,
    pub class: String,
    pub pid: Option<u32>,
    /// Whether it belongs to Chromium or an app built on it.
    pub browser: bool,
    #[serde(flatten)]
    pub bounds: Rect,
    /// The window that it is a dialog of.
    #[serde(skip)]
    pub parent: Option<WindowId>,
    /// Whether it only says that its app is starting.
    #[serde(skip)]
    pub is_splash: bool,
    /// No other window has this, though a later one may have the same id.
    #[serde(skip)]
    pub serial: u64,
    #[serde(skip)]
    pub opened: Instant,
}

/// One workspace's desktop. Its X server is restarted if it dies. Dropping the last clone ends it and the apps.
#[derive(Clone)]
pub struct Desktop(Arc<Shared>);

struct Shared {
    xvfb: Arc<Xvfb>,
    current: Current,
    published: Published,
    size: watch::Sender<Size>,
    layout: watch::Sender<Layout>,
    apps: Arc<Apps>,
    callers: Mutex<HashMap<CursorId, Arc<tools::Caller>>>,
    scalings: watch::Sender<BTreeMap<CursorId, Scaling>>,
    refs: Mutex<Refs>,
    reserved_refs: watch::Sender<u32>,
    users: Mutex<tools::Users>,
    /// Held by a call whose keys copy or paste.
    clipboard_turn: Arc<tokio::sync::Mutex<()>>,
    /// Spares agents' input a trip to the display's thread, which alone writes it.
    is_clipboard_lent: Arc<AtomicBool>,
    interruptions: watch::Sender<()>,
    stop: watch::Sender<()>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.apps
            .take_all()
            .iter()
            .for_each(|app| app.process.signal(Signal::SIGKILL));
    }
}

impl Desktop {
    pub async fn start(
        config: Config,
        runner: Runner,
        notices: mpsc::Sender<Notice>,
    ) -> Result<Self> {
        let (sender, receiver) = watch::channel(None);
        let xvfb = Arc::new(Xvfb::reserve(runner.clone())?);
        let shared = Shared {
            apps: Apps::new(
                runner,
                xvfb.name(),
                Current(receiver.clone()),
                notices.clone(),
            ),
            xvfb: xvfb.clone(),
            current: Current(receiver),
            published: Published::default(),
            size: watch::Sender::new(config.size.check()?),
            layout: watch::Sender::new(config.layout),
            callers: Mutex::default(),
            scalings: watch::Sender::default(),
            refs: Mutex::default(),
            reserved_refs: watch::Sender::default(),
            users: Mutex::default(),
            clipboard_turn: Arc::default(),
            is_clipboard_lent: Arc::default(),
            interruptions: watch::Sender::default(),
            stop: watch::Sender::default(),
        };
        let (size, layout, published) = (
            shared.size.subscribe(),
            shared.layout.subscribe(),
            shared.published.clone(),
        );
        let supervisor = Supervisor {
            xvfb,
            size,
            layout,
            published,
            current: sender,
            notices,
        };
        let server = supervisor.start().await?;
        tokio::spawn(supervisor.run(server, shared.stop.subscribe()));
        Ok(Self(shared.into()))
    }

    /// The value of `DISPLAY`, which is all that an app needs. It never changes.
    pub fn display(&self) -> String {
        self.0.xvfb.name()
    }

    /// Waits out a restart of the X server.
    pub async fn wait_for_display(&self) -> Result<()> {
        self.running().await.map(drop)
    }

    /// A new connection to the X server. It breaks if the server dies; the next one waits for the restart.
    pub async fn connect(&self) -> Result<RustConnection> {
        self.running().await?;
        self.0.xvfb.connect().await
    }

    pub fn size(&self) -> watch::Receiver<Size> {
        self.0.size.subscribe()
    }

    pub async fn resize(&self, size: Size) -> Result<()> {
        let (size, published) = (size.check()?, self.0.size.clone());
        self.run(move |session| {
            if session.wm.size() != size {
                session.wm.resize(&session.x, size)?;
                published.send_replace(size);
            }
            Ok(())
        })
        .await
    }

    pub async fn set_layout(&self, layout: Layout) -> Result<()> {
        let published = self.0.layout.clone();
        self.run(move |session| {
            session.wm.set_layout(layout);
            published.send_replace(layout);
            Ok(())
        })
        .await
    }

    /// Front to back.
    pub fn windows(&self) -> Vec<Window> {
        self.0.published.windows.borrow().clone()
    }

    /// The pointers of the cursors that have a seat.
    pub fn pointers(&self) -> watch::Receiver<Vec<Pointer>> {
        self.0.published.pointers.subscribe()
    }

    /// Ends every call that acts on the desktop, and releases whatever agents hold down. Once this has succeeded,
    /// the X server has delivered the last event of every call that began before it.
    pub async fn interrupt(&self) -> Result<()> {
        self.0.interruptions.send_replace(());
        let Some(display) = self.0.current.now() else {
            return Ok(());
        };
        let handed_over = display
            .run(|session| session.seats.hand_over(&session.x))
            .await;
        handed_over.or_else(|error| {
            if display.has_ended() {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    /// Forgets a cursor that has ended, and frees its seat before any later call can ask for one.
    pub async fn release(&self, cursor: &CursorId) {
        if let Some(caller) = self.0.callers.lock().remove(cursor) {
            caller.end();
        }
        self.0
            .scalings
            .send_if_modified(|scalings| scalings.remove(cursor).is_some());
        self.0.published.authors.lock().forget(cursor);
        let cursor = cursor.clone();
        self.post(move |session| session.seats.forget(&session.x, &cursor));
    }

    /// Frees every agent's seat. Each keeps its focus and position for the next seat that it gets.
    pub async fn release_seats(&self) {
        self.post(|Session { x, seats, .. }| {
            seats
                .agents()
                .iter()
                .try_for_each(|cursor| seats.vacate(x, cursor))
        });
    }

    /// The running apps that were launched with `restore`. Shutting down leaves it as it is.
    pub fn restorable_apps(&self) -> watch::Receiver<Vec<App>> {
        self.0.apps.restorable.subscribe()
    }

    /// Starts those of `apps` that are not running.
    pub async fn restore_apps(&self, apps: Vec<App>) {
        self.0.apps.restore(apps).await;
    }

    /// The scale of each cursor's coordinates. It must outlast a suspend, since the cursor still has its picture.
    pub fn scalings(&self) -> watch::Receiver<BTreeMap<CursorId, Scaling>> {
        self.0.scalings.subscribe()
    }

    pub fn restore_scalings(&self, scalings: BTreeMap<CursorId, Scaling>) {
        self.0.scalings.send_replace(scalings);
    }

    /// A number above every ref that has been given out. It must outlast a suspend, or an old ref could name a new control.
    pub fn reserved_refs(&self) -> watch::Receiver<u32> {
        self.0.reserved_refs.subscribe()
    }

    pub fn restore_reserved_refs(&self, reserved: u32) {
        self.0.refs.lock().skip_to(reserved);
        self.0.reserved_refs.send_replace(reserved);
    }

    pub async fn person_seat(&self) -> Result<PersonSeat> {
        self.running().await.map(|_| PersonSeat::new(self.clone()))
    }

    /// Stops the apps, and then the X server.
    pub async fn shutdown(&self) {
        self.0.apps.stop_all().await;
        self.0.stop.send_replace(());
        self.0.stop.closed().await;
    }

    async fn running(&self) -> Result<Display> {
        self.0.current.wait().await
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Session) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.running().await?.run(job).await
    }

    fn post(&self, job: impl FnOnce(&mut Session) -> Outcome + Send + 'static) {
        if let Some(display) = self.0.current.now() {
            display.post(job);
        }
    }

    async fn clipboard(&self) -> Result<String> {
        self.selection(Selection::Clipboard).await
    }

    async fn selection(&self, selection: Selection) -> Result<String> {
        let text = self
            .run(move |session| session.clipboard.read(&session.x, selection))
            .await?;
        let late = |_| {
            Error::new(
                Code::Timeout,
                "the app that owns the clipboard does not answer",
            )
        };
        tokio::time::timeout(PASTE_TIME, text)
            .await
            .map_err(late)?
            .map_err(|_| display::restarting())?
    }
}
