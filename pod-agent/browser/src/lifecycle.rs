//! Starts Chromium when it is needed, gives it the registry's tabs, and starts it again after a crash.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{Code, Error, Notice, Result, Tab};
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::chromium::Chromium;
use crate::fault::Outcome;
use crate::{Shared, address};

/// After this many crashes in a row, each soon after its start, only a call starts Chromium again.
const MAX_QUICK_CRASHES: u32 = 3;
const QUICK: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Lifecycle {
    running: Option<Arc<Chromium>>,
    quick_crashes: u32,
    is_shut_down: bool,
}

impl Shared {
    /// The running Chromium. A start goes on even if its caller gives up.
    pub(crate) async fn chromium(self: &Arc<Self>) -> Result<Arc<Chromium>> {
        let ready = self
            .lifecycle
            .try_lock()
            .ok()
            .and_then(|lifecycle| lifecycle.running.clone());
        match ready.filter(|chromium| chromium.session.is_connected()) {
            Some(chromium) => Ok(chromium),
            None => tokio::spawn(self.clone().start())
                .await
                .map_err(|e| Error::new(Code::Internal, e.to_string()))?,
        }
    }

    /// Chromium, if it runs. This waits out a start, and begins none.
    pub(crate) async fn running(&self) -> Option<Arc<Chromium>> {
        self.lifecycle
            .lock()
            .await
            .running
            .clone()
            .filter(|chromium| chromium.session.is_connected())
    }

    /// Boxed, since a start leads to a watch that leads to a start.
    fn start(self: Arc<Self>) -> BoxFuture<'static, Result<Arc<Chromium>>> {
        async move {
            let mut lifecycle = self.lifecycle.lock().await;
            if lifecycle.is_shut_down {
                return Err(Error::new(
                    Code::Unavailable,
                    "the workspace is shutting down",
                ));
            }
            match &lifecycle.running {
                Some(chromium) if chromium.session.is_connected() => return Ok(chromium.clone()),
                _ => self.collect_exited(&mut lifecycle).await,
            }
            let chromium = Chromium::start(&self).await?;
            lifecycle.running = Some(chromium.clone());
            self.notify(Notice::BrowserStarted);
            tokio::spawn(self.clone().restart_after(chromium.clone()));
            self.add_autostart_tabs();
            self.open_pages(&chromium).await?;
            Ok(chromium)
        }
        .boxed()
    }

    /// Waits out the Chromium that was running, and keeps its tabs.
    async fn collect_exited(&self, lifecycle: &mut Lifecycle) {
        let Some(chromium) = lifecycle.running.take() else {
            return;
        };
        let reason = chromium.exited().await;
        self.change_tabs(|tabs| tabs.detach_all(chromium.disconnected_at()));
        if !chromium.was_closed() {
            tracing::warn!(reason, "the browser crashed");
            self.notify(Notice::BrowserCrashed { reason });
        }
    }

    async fn restart_after(self: Arc<Self>, chromium: Arc<Chromium>) {
        let started = Instant::now();
        chromium.exited().await;
        let mut lifecycle = self.lifecycle.lock().await;
        if lifecycle
            .running
            .as_ref()
            .is_none_or(|running| !Arc::ptr_eq(running, &chromium))
        {
            return;
        }
        self.collect_exited(&mut lifecycle).await;
        lifecycle.quick_crashes = if started.elapsed() < QUICK {
            lifecycle.quick_crashes + 1
        } else {
            0
        };
        let is_wanted =
            lifecycle.quick_crashes <= MAX_QUICK_CRASHES && !self.tabs.lock().list().is_empty();
        drop(lifecycle);
        // The display or the whole container may have gone with it, and need a moment to return.
        for pause in [0, 1, 2, 4, 8]
            .map(Duration::from_secs)
            .into_iter()
            .filter(|_| is_wanted)
        {
            tokio::time::sleep(pause).await;
            match self.clone().start().await {
                Ok(_) => return,
                Err(_) if self.lifecycle.lock().await.is_shut_down => return,
                Err(error) => tracing::warn!(%error, "could not restart the browser"),
            }
        }
    }

    /// Saved tabs already include those that an earlier start opened, wherever they have gone since.
    fn add_autostart_tabs(&self) {
        if !self.tabs.lock().list().is_empty() {
            return;
        }
        let urls = self.config.lock().autostart_urls.clone();
        for url in urls {
            if let Err(error) = address::parse(&url).and_then(|url| self.add_tab(None, &url, false))
            {
                tracing::warn!(%error, "skipped one of autostart_urls");
            }
        }
    }

    /// Gives a page to each tab that has none. The pages load in the background.
    pub(crate) async fn open_pages(&self, chromium: &Chromium) -> Outcome<()> {
        let tabs = self.tabs.lock().saved();
        for Tab { id, .. } in tabs {
            let Some(reopening) = self.tabs.lock().reopening(id) else {
                continue;
            };
            let memory = chromium.memory.recall(id, &reopening).await;
            self.change_tabs(|tabs| tabs.begin_reopening(id, &reopening, memory.clone()));
            let page = chromium.create_page(id, reopening.is_isolated).await?;
            memory.seed(&page.session);
            page.start_loading(reopening.url);
        }
        Ok(())
    }

    pub(crate) async fn stop(&self, for_good: bool) {
        let mut lifecycle = self.lifecycle.lock().await;
        lifecycle.is_shut_down |= for_good;
        if let Some(chromium) = &lifecycle.running {
            chromium.close().await;
        }
        self.collect_exited(&mut lifecycle).await;
    }
}
