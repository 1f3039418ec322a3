//! Starts Chromium when it is needed, and starts it again after a crash.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{Code, Error, Notice, Result};
use agora_profile::Member;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::chromium::{Chromium, Placing};
use crate::fault::Outcome;
use crate::registry::Exit;
use crate::sharing::{Sharing, joining};
use crate::{Shared, address};

/// After this many crashes in a row, each soon after its start, only a call starts Chromium again.
const MAX_QUICK_CRASHES: u32 = 3;
const QUICK: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Lifecycle {
    running: Option<Arc<Chromium>>,
    /// A Chromium that was started while the profile's keeper had not answered. It has no page.
    ahead: Option<Arc<Chromium>>,
    quick_crashes: u32,
    is_shut_down: bool,
}

impl Lifecycle {
    /// The Chromium that has the profile's folder open.
    pub fn started(&self) -> Option<&Arc<Chromium>> {
        self.running.as_ref().or(self.ahead.as_ref())
    }
}

impl Shared {
    /// The running Chromium. A start goes on even if its caller gives up.
    pub(crate) async fn chromium(self: &Arc<Self>) -> Result<Arc<Chromium>> {
        match self.ready() {
            Some(chromium) => Ok(chromium),
            None => tokio::spawn(self.clone().start())
                .await
                .map_err(|e| Error::new(Code::Internal, e.to_string()))?,
        }
    }

    /// Chromium, if it can be used at once.
    pub(crate) fn ready(&self) -> Option<Arc<Chromium>> {
        let running = self.lifecycle.try_lock().ok()?.running.clone();
        running.filter(|chromium| chromium.session.is_connected())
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
            // The lock is not held meanwhile, so that a stop does not wait for the keeper.
            if let Some(member) = self.member.as_ref().filter(|member| !member.has_joined()) {
                let (joined, ()) = tokio::join!(member.until_joined(), self.start_ahead(member));
                joined?;
            }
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
            let chromium = self.start_with_logins(lifecycle.ahead.take()).await?;
            lifecycle.running = Some(chromium.clone());
            self.notify(Notice::BrowserStarted);
            tokio::spawn(self.clone().restart_after(chromium.clone()));
            self.open_autostart_tabs(&chromium).await?;
            self.load_likeliest(&chromium).await?;
            self.fill_tab_strip();
            Ok(chromium)
        }
        .boxed()
    }

    /// A wake then waits for the keeper and for Chromium at the same time.
    async fn start_ahead(self: &Arc<Self>, member: &Member) {
        let mut lifecycle = self.lifecycle.lock().await;
        let has_none = lifecycle.ahead.is_none() && lifecycle.running.is_none();
        if has_none
            && !lifecycle.is_shut_down
            && let Ok(Some(_)) = joining::joined_profile(member, &self.runner).await
        {
            lifecycle.ahead = Chromium::start(self).await.ok();
        }
    }

    /// Gives a Chromium that may load pages.
    async fn start_with_logins(
        self: &Arc<Self>,
        mut ahead: Option<Arc<Chromium>>,
    ) -> Result<Arc<Chromium>> {
        let is_usable = |chromium: &Chromium| {
            let sharing = chromium.sharing.as_deref();
            chromium.session.is_connected() && sharing.is_some_and(Sharing::is_of_current_profile)
        };
        if let Some(useless) = ahead.take_if(|chromium| !is_usable(chromium)) {
            useless.close().await;
        }
        let chromium = match ahead {
            Some(chromium) => chromium,
            None => Chromium::start(self).await?,
        };
        if let Some(sharing) = &chromium.sharing
            && let Err(error) = sharing.begin().await
        {
            chromium.close().await;
            return Err(error.into());
        }
        Ok(chromium)
    }

    /// Waits out the Chromium that was running, and keeps its tabs.
    async fn collect_exited(&self, lifecycle: &mut Lifecycle) {
        let Some(chromium) = lifecycle.running.take() else {
            return;
        };
        let reason = chromium.exited().await;
        let ended = chromium.disconnected_at();
        if chromium.was_closed() {
            return self.change_tabs(|tabs| tabs.detach_all(Exit::Closed, ended));
        }
        *self.crashed_at.lock() = Some(ended);
        self.change_tabs(|tabs| tabs.detach_all(Exit::Crashed, ended));
        tracing::warn!(reason, "the browser crashed");
        self.notify(Notice::BrowserCrashed { reason });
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
    async fn open_autostart_tabs(self: &Arc<Self>, chromium: &Chromium) -> Outcome<()> {
        if !self.tabs.lock().list().is_empty() {
            return Ok(());
        }
        let urls = self.config.lock().autostart_urls.clone();
        let mut added = Vec::new();
        for url in urls {
            match address::parse(&url).and_then(|url| Ok((self.add_tab(None, &url, false)?, url))) {
                Ok(tab) => added.push(tab),
                Err(error) => tracing::warn!(%error, "skipped one of autostart_urls"),
            }
        }
        for (tab, url) in added {
            let page = chromium.create_page(tab, false, Placing::Front).await?;
            page.start_loading(url);
        }
        Ok(())
    }

    pub(crate) async fn stop(&self, for_good: bool) {
        let mut lifecycle = self.lifecycle.lock().await;
        lifecycle.is_shut_down |= for_good;
        if let Some(chromium) = lifecycle.ahead.take().or(lifecycle.running.clone()) {
            chromium.close().await;
        }
        self.collect_exited(&mut lifecycle).await;
    }
}
