//! Keeps an X server running, and reports what happens on it.

use std::sync::Arc;
use std::time::Duration;

use agora_api::{Layout, Notice, Result, Size};
use agora_runner::Process;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::display::{ANSWER_TIME, Display, Published, restarting};
use crate::xvfb::Xvfb;
use crate::{Config, Window};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);
const STOP_TIME: Duration = Duration::from_secs(2);

/// The display that is running now, if one is.
#[derive(Clone)]
pub struct Current(pub watch::Receiver<Option<Display>>);

impl Current {
    pub fn now(&self) -> Option<Display> {
        self.0
            .borrow()
            .clone()
            .filter(|display| !display.has_ended())
    }

    /// Waits out a restart.
    pub async fn wait(&self) -> Result<Display> {
        timeout(ANSWER_TIME, self.wait_without_limit())
            .await
            .ok()
            .flatten()
            .ok_or_else(restarting)
    }

    /// `None` once the desktop has shut down.
    pub async fn wait_without_limit(&self) -> Option<Display> {
        let is_up = |display: &Option<Display>| {
            display.as_ref().is_some_and(|display| !display.has_ended())
        };
        self.0.clone().wait_for(is_up).await.ok()?.clone()
    }
}

pub struct Supervisor {
    pub xvfb: Arc<Xvfb>,
    pub size: watch::Receiver<Size>,
    pub layout: watch::Receiver<Layout>,
    pub published: Published,
    pub current: watch::Sender<Option<Display>>,
    pub notices: mpsc::Sender<Notice>,
}

pub struct Server {
    process: Process,
    display: Display,
}

impl Supervisor {
    pub async fn start(&self) -> Result<Server> {
        let (process, connection) = self.xvfb.start().await?;
        let config = Config {
            size: *self.size.borrow(),
            layout: *self.layout.borrow(),
        };
        let display = Display::start(connection, config, self.published.clone()).await?;
        self.current.send_replace(Some(display.clone()));
        Ok(Server { process, display })
    }

    /// Runs until `stop` changes or closes, and holds it until the server is gone.
    pub async fn run(self, mut server: Server, mut stop: watch::Receiver<()>) {
        tokio::select! {
            () = self.keep_up(&mut server) => {}
            () = self.report_windows() => {}
            _ = stop.changed() => {}
        }
        self.current.send_replace(None);
        server.process.stop(STOP_TIME).await;
    }

    async fn keep_up(&self, server: &mut Server) {
        loop {
            let reason = server.ended().await;
            tracing::warn!(reason, "restarting the display");
            self.current.send_replace(None);
            self.published.windows.send_replace(Vec::new());
            self.published.pointers.send_replace(Vec::new());
            *server = self.start_again().await;
            let _ = self.notices.send(Notice::DesktopRestarted { reason }).await;
        }
    }

    async fn start_again(&self) -> Server {
        let mut delay = FIRST_RETRY;
        loop {
            sleep(delay).await;
            match self.start().await {
                Ok(server) => return server,
                Err(error) => tracing::warn!(%error, "could not restart the display"),
            }
            delay = SLOWEST_RETRY.min(delay * 2);
        }
    }

    async fn report_windows(&self) {
        let (mut windows, mut before) = (self.published.windows.subscribe(), Vec::new());
        let lacks = |list: &[Window], window: &Window| {
            list.iter().all(|other| other.serial != window.serial)
        };
        // This may start after the first window has opened.
        windows.mark_changed();
        while windows.changed().await.is_ok() {
            let now = windows.borrow_and_update().clone();
            for window in before.iter().filter(|window| lacks(&now, window)) {
                let _ = self
                    .notices
                    .send(Notice::WindowClosed { window: window.id })
                    .await;
            }
            for window in now.iter().filter(|window| lacks(&before, window)) {
                let _ = self
                    .notices
                    .send(Notice::WindowOpened {
                        window: window.id,
                        title: window.title.clone(),
                    })
                    .await;
            }
            before = now;
        }
    }
}

impl Server {
    /// Waits for the server or our connection to it to end, makes sure that the server is gone, and says why.
    async fn ended(&self) -> String {
        tokio::select! {
            _ = self.process.wait() => {}
            () = self.display.ended() => {}
        }
        let exit = timeout(STOP_TIME, self.process.wait()).await;
        self.process.stop(STOP_TIME).await;
        exit.map_or("the window manager lost its connection".into(), |exit| {
            format!("Xvfb ended: {exit}")
        })
    }
}
