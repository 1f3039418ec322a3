//! Launched programs, and which of them to start again after a suspend or a crash of the display.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{App, Code, CursorId, Error, Notice, Result};
use agora_runner::{Command, Exit, Process, Runner};
use futures::future::OptionFuture;
use parking_lot::Mutex;
use tokio::net::unix::pipe;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::time::timeout;
use x11rb::wrapper::ConnectionExt as _;

use crate::accessibility::{Bus, SessionBus};
use crate::display::Display;
use crate::output::Excerpt;
use crate::roster::Roster;
use crate::supervisor::Current;

const MAX_PROGRAMS: usize = 128;
const LOG_BYTES: usize = 1 << 10;
/// A program that succeeds this soon is taken for a launcher, and the daemon that it leaves behind for the app.
const LAUNCHER_TIME: Duration = Duration::from_secs(10);
/// Between SIGTERM and SIGKILL.
const STOP_TIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Launch {
    pub app: App,
    pub restore: bool,
    pub owner: Option<CursorId>,
}

pub struct Running {
    pub launch: Launch,
    pub process: Process,
    pub output: Excerpt,
    /// Absent in an image that has no D-Bus.
    session_bus: Option<SessionBus>,
    /// Set once the app has ended, with all that it started.
    pub exit: watch::Sender<Option<Exit>>,
    _slot: OwnedSemaphorePermit,
}

impl Running {
    async fn stop_bus(&self) {
        OptionFuture::from(self.session_bus.as_ref().map(SessionBus::stop)).await;
    }
}

/// What came of asking for an app to be stopped.
pub enum Stopped {
    Now(Exit),
    /// It had ended by itself, or another call had stopped it.
    Already(Exit),
}

pub struct Apps {
    pub runner: Runner,
    pub restorable: watch::Sender<Vec<App>>,
    pub bus: Bus,
    display_name: String,
    current: Current,
    notices: mpsc::Sender<Notice>,
    slots: Arc<Semaphore>,
    roster: Mutex<Roster>,
}

impl Apps {
    pub fn new(
        runner: Runner,
        display_name: String,
        current: Current,
        notices: mpsc::Sender<Notice>,
    ) -> Arc<Self> {
        let (restorable, slots) = (
            watch::Sender::default(),
            Semaphore::new(MAX_PROGRAMS).into(),
        );
        Arc::new(Self {
            runner,
            restorable,
            bus: Bus::default(),
            display_name,
            current,
            notices,
            slots,
            roster: Mutex::default(),
        })
    }

    /// Without a UTF-8 locale, terminals drop the characters that are typed into them.
    pub fn command(&self, app: &App) -> Command {
        Command::new(&app.command)
            .args(&app.args)
            .env("DISPLAY", &self.display_name)
            .env("LC_CTYPE", "C.UTF-8")
    }

    /// A place among the programs that may run at once.
    pub fn slot(&self) -> Result<OwnedSemaphorePermit> {
        let full =
            || format!("{MAX_PROGRAMS} programs are running already; stop one with desktop_apps");
        self.slots
            .clone()
            .try_acquire_owned()
            .map_err(|_| Error::new(Code::LimitReached, full()))
    }

    pub fn list(&self) -> Vec<Arc<Running>> {
        self.roster.lock().list()
    }

    pub async fn launch(self: &Arc<Self>, launch: Launch) -> Result<Arc<Running>> {
        let started = self.start(launch).await?;
        let running = started.0.clone();
        self.restorable.send_if_modified(|apps| {
            apps.extend(running.launch.restore.then(|| running.launch.app.clone()));
            running.launch.restore
        });
        tokio::spawn(self.clone().attend(started));
        Ok(running)
    }

    /// Starts those of `apps` that are not running.
    pub async fn restore(self: &Arc<Self>, apps: Vec<App>) {
        let mut present = self.restorable.borrow().clone();
        for app in apps {
            if !remove_one(&mut present, &app)
                && let Err(error) = self
                    .launch(Launch {
                        app,
                        restore: true,
                        owner: None,
                    })
                    .await
            {
                tracing::warn!(%error, "could not restore an app");
            }
        }
    }

    pub async fn stop(&self, pid: u32) -> Result<Stopped> {
        let Some(running) = self.roster.lock().retire(pid) else {
            return self.earlier_exit(pid).await.map(Stopped::Already);
        };
        self.forget(&running.launch);
        // In a task of its own, so that the app ends even if the caller goes away.
        let stopping = tokio::spawn(async move { running.process.stop(STOP_TIME).await });
        Ok(Stopped::Now(stopping.await.unwrap_or(Exit::Lost)))
    }

    /// Waits for the app if another call is still stopping it.
    async fn earlier_exit(&self, pid: u32) -> Result<Exit> {
        let Some(mut ending) = self.roster.lock().ending_of(pid) else {
            let message = format!("no launched app has pid {pid}; desktop_apps lists them");
            return Err(Error::new(Code::NotFound, message));
        };
        drop(timeout(2 * STOP_TIME, ending.wait_for(Option::is_some)).await);
        let exit = *ending.borrow();
        exit.ok_or_else(|| {
            let message = format!("{pid} has been told to stop, and its end has not been seen yet");
            Error::new(Code::Timeout, message)
        })
    }

    /// Gives up every app and starts no more, leaving the list of restorable ones as it is.
    pub fn take_all(&self) -> Vec<Arc<Running>> {
        self.slots.close();
        self.roster.lock().take_all()
    }

    pub async fn stop_all(&self) {
        futures::future::join_all(self.take_all().iter().map(async |running| {
            running.process.stop(STOP_TIME).await;
            running.stop_bus().await;
        }))
        .await;
        self.bus.stop().await;
    }

    async fn start(&self, launch: Launch) -> Result<(Arc<Running>, pipe::Receiver, Display)> {
        let (_slot, display) = (self.slot()?, self.current.wait().await?);
        let unable = |error| could_not_start(&launch.app, &error);
        let prepared = self
            .bus
            .prepare(&self.runner, &display, &self.display_name)
            .await;
        let session_bus = prepared
            .inspect_err(
                |error| tracing::debug!(%error, "the app starts without D-Bus, and so has no text"),
            )
            .ok();
        let mut command = self.command(&launch.app);
        if let Some(bus) = &session_bus {
            command = bus.offer_to(command);
        }
        let (command, output) = command.pipe_from(&[1, 2]).map_err(unable)?;
        let process = match self.runner.spawn(command).await {
            Ok(process) => process,
            Err(error) => {
                OptionFuture::from(session_bus.as_ref().map(SessionBus::stop)).await;
                return Err(unable(error));
            }
        };
        let running = Running {
            launch,
            process,
            output: Excerpt::new(LOG_BYTES),
            session_bus,
            exit: watch::Sender::default(),
            _slot,
        };
        let running = Arc::new(running);
        self.roster.lock().add(running.clone());
        Ok((running, output, display))
    }

    /// Stays with an app until it ends for good: one marked `restore` is started again if the display took it down.
    async fn attend(
        self: Arc<Self>,
        (mut running, mut output, mut display): (Arc<Running>, pipe::Receiver, Display),
    ) {
        loop {
            let (launch, exit) = (running.launch.clone(), self.follow(&running, output).await);
            let Some(exit) = exit else { return };
            let survived = display
                .run(|session| Ok(session.x.connection.sync()?))
                .await
                .is_ok();
            if !launch.restore || exit.success() || survived {
                return self.forget(&launch);
            }
            let Some(_) = self.current.wait_without_limit().await else {
                return;
            };
            let Ok(again) = self.start(launch).await else {
                return;
            };
            (running, output, display) = again;
        }
    }

    /// How the app ended, unless it was stopped.
    async fn follow(&self, running: &Arc<Running>, output: pipe::Receiver) -> Option<Exit> {
        let (pid, command) = (running.process.pid(), running.launch.app.command.clone());
        let (cursor, started) = (running.launch.owner.clone(), Instant::now());
        let _ = self
            .notices
            .send(Notice::AppLaunched {
                cursor,
                pid,
                command: command.clone(),
            })
            .await;
        // Its children may hold the output open until they are killed.
        let ended = async {
            let exit = running.process.wait().await;
            if exit.success() && started.elapsed() < LAUNCHER_TIME {
                running.process.emptied().await;
            }
            running.process.kill().await;
            running.stop_bus().await;
            exit
        };
        let (exit, ()) = tokio::join!(ended, running.output.fill(output));
        let listed = {
            let mut roster = self.roster.lock();
            roster.has(running) && roster.retire(pid).is_some()
        };
        running.exit.send_replace(Some(exit));
        let _ = self
            .notices
            .send(Notice::AppExited {
                pid,
                command,
                status: exit.to_string(),
            })
            .await;
        listed.then_some(exit)
    }

    fn forget(&self, launch: &Launch) {
        self.restorable
            .send_if_modified(|apps| launch.restore && remove_one(apps, &launch.app));
    }
}

fn remove_one(apps: &mut Vec<App>, app: &App) -> bool {
    apps.iter()
        .position(|other| other == app)
        .map(|index| apps.remove(index))
        .is_some()
}

pub fn could_not_start(App { command, .. }: &App, error: &io::Error) -> Error {
    let hint = if command.contains(' ') {
        "put its arguments in args"
    } else {
        "it must be in the desktop's image"
    };
    match error.kind() {
        io::ErrorKind::NotFound => Error::new(
            Code::NotFound,
            format!("there is no program {command:.200?}; {hint}"),
        ),
        io::ErrorKind::NotConnected | io::ErrorKind::TimedOut => {
            Error::new(Code::Unavailable, error.to_string())
        }
        _ => Error::new(
            Code::Refused,
            format!("could not start {command:.200?}: {error}"),
        ),
    }
}
