//! One run of Chromium, from its start to its exit, and the pages that it has meanwhile.

pub mod cdp;
mod cookie_file;
mod downloads;
pub mod events;
mod guarding;
mod jar;
mod launch;
mod profile;
mod renderers;
mod routing;
mod wire;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use agora_api::secrets::hide_in_log;
use agora_api::{Code, Error, Notice, Result, TabId, Unloaded};
use agora_runner::TabProcesses;
use chromiumoxide_cdp::cdp::browser_protocol::browser::CloseParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    CreateBrowserContextParams, CreateTargetParams, GetTargetsParams, SetDiscoverTargetsParams,
};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{oneshot, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};

use self::cdp::Session;
pub use self::cookie_file::CookieFile;
use self::events::{Event, Target, decoded};
pub use self::jar::Jar;
use self::launch::Launched;
pub use self::renderers::REPORT_DELAY;
pub use self::wire::decode;
use crate::Shared;
use crate::clients::{self, Clients};
use crate::credentials::{DevTools, StandIns};
use crate::fault::{Fault, Outcome};
use crate::memory::Memory;
use crate::page::{self, Health, Page};
use crate::sharing::{Ending, Sharing, joining};

const START_LIMIT: Duration = Duration::from_secs(45);
const EXIT_LIMIT: Duration = Duration::from_secs(5);
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct Chromium {
    pub session: Session,
    shared: Arc<Shared>,
    /// Pages by their own session's id and by those of their frames in other processes.
    pages: Mutex<HashMap<String, Arc<Page>>>,
    /// Chromium announces a page before it answers the command that made it. Pages are made one at
    /// a time, so that the announcement can be told from that of a tab that a person opened.
    creating: tokio::sync::Mutex<()>,
    awaited: Mutex<Option<Awaited>>,
    renderers: Mutex<renderers::Renderers>,
    unfinished: Mutex<HashMap<String, routing::Download>>,
    downloads: downloads::Downloads,
    jar: Arc<Jar>,
    cookie_file: tokio::sync::Mutex<CookieFile>,
    /// Present if the workspace names a profile.
    pub sharing: Option<Arc<Sharing>>,
    pub memory: Memory,
    pub clients: Clients,
    pub stand_ins: Arc<StandIns>,
    pub devtools: DevTools,
    must_exit: watch::Sender<bool>,
    has_started: AtomicBool,
    is_closing: AtomicBool,
    disconnected_at: OnceLock<Instant>,
    /// Why the process ended, once it has.
    exit: watch::Sender<Option<String>>,
}

/// Where a new page goes. One that opens a window is in front all the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placing {
    Front,
    Behind,
    /// Behind the others, and aware of that, so that it can tell when it is shown.
    Placeholder,
}

/// A page that has been asked for.
struct Awaited {
    tab: TabId,
    placing: Placing,
    is_in_front: bool,
    page: oneshot::Sender<Arc<Page>>,
}

decoded! {
    Targets { target_infos: Vec<Target> }
}

impl Chromium {
    /// Starts Chromium with the saved cookies and no tabs.
    pub async fn start(shared: &Arc<Shared>) -> Result<Arc<Self>> {
        let config = shared.config.lock().clone();
        let membership = match &shared.member {
            Some(member) => Some((member.clone(), joining::join(member, &shared.runner).await?)),
            None => None,
        };
        let cookie_file = CookieFile::open(&shared.runner).await?;
        let launched = launch::launch(&config, &shared.runner, &shared.proxy.url()).await?;
        let (session, pump) = Session::connect();
        let memory = Memory::new(shared.clone(), session.clone()).await;
        let jar = Arc::new(Jar::new(session.clone()));
        let sharing = membership.map(|(member, profile)| {
            Sharing::new(
                member,
                profile,
                session.clone(),
                jar.clone(),
                shared.runner.clone(),
            )
        });
        let chromium = Arc::new(Self {
            session,
            shared: shared.clone(),
            pages: Mutex::default(),
            creating: tokio::sync::Mutex::default(),
            awaited: Mutex::default(),
            renderers: Mutex::default(),
            unfinished: Mutex::default(),
            downloads: downloads::Downloads::default(),
            jar,
            cookie_file: cookie_file.into(),
            sharing: sharing.map(Arc::new),
            memory,
            clients: Clients::new(shared.clone()),
            stand_ins: Arc::new(StandIns::new(shared.clone())),
            devtools: DevTools::default(),
            must_exit: watch::Sender::new(false),
            has_started: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
            disconnected_at: OnceLock::new(),
            exit: watch::Sender::new(None),
        });
        tokio::spawn(chromium.clone().run(pump, launched));
        let outcome = timeout(START_LIMIT, chromium.prepare()).await;
        if let Ok(Ok(())) = outcome {
            chromium.has_started.store(true, Ordering::Relaxed);
            return Ok(chromium);
        }
        chromium.must_exit.send_replace(true);
        let reason = match (outcome, chromium.exited().await) {
            (Ok(Err(Fault::Disconnected)), reason) => reason,
            (Ok(Err(fault)), _) => fault.to_string(),
            _ => format!("it did not answer within {} s", START_LIMIT.as_secs()),
        };
        Err(Error::new(
            Code::Unavailable,
            format!("the browser could not start: {reason}"),
        ))
    }

    async fn prepare(&self) -> Outcome<()> {
        self.session
            .send(SetDiscoverTargetsParams {
                discover: true,
                filter: Some(page::only(&clients::KINDS)),
            })
            .await?;
        let saved = self.cookie_file.lock().await.cookies();
        match (&self.sharing, saved) {
            (Some(sharing), _) => sharing.restore_cookies().await?,
            (None, Some(saved)) => self.jar.replace(&saved).await?,
            (None, None) => {}
        }
        tokio::try_join!(
            downloads::allow(&self.session, &self.shared.runner, None),
            self.clients.prepare(&self.session),
            self.stand_ins.prepare(&self.session),
            self.devtools.prepare(&self.session),
        )?;
        self.session.send(page::attach_to("page")).await.map(drop)
    }

    async fn run(self: Arc<Self>, pump: cdp::Pump, launched: Launched) {
        let Launched {
            process,
            commands,
            replies,
            complaint,
        } = launched;
        let mut must_exit = self.must_exit.subscribe();
        let pumping = pump.run(
            replies,
            commands,
            |incoming| self.clients.hear(incoming),
            |session, event| self.receive(session, event),
        );
        let was_killed = tokio::select! {
            () = pumping => false,
            () = self.clients.follow_tabs() => false,
            () = self.clients.check_histories() => false,
            () = self.keep_saving() => false,
            () = self.keep_sharing() => false,
            _ = must_exit.wait_for(|must| *must) => true,
        };
        self.disconnected_at.get_or_init(Instant::now);
        self.clients.end_all(clients::Ending::BrowserCrashed);
        let pages = std::mem::take(&mut *self.pages.lock());
        pages
            .values()
            .for_each(|page| page.update(|activity| activity.end(Health::BrowserLost)));
        self.awaited.lock().take();
        self.shared.runner.group_renderers(TabProcesses::default());
        let status = timeout(
            if was_killed {
                Duration::from_secs(1)
            } else {
                EXIT_LIMIT
            },
            process.wait(),
        )
        .await;
        drop(process);
        if let Some(sharing) = &self.sharing {
            let is_clean = self.was_closed() && !was_killed && status.is_ok();
            sharing
                .note_end(if is_clean {
                    Ending::Clean
                } else {
                    Ending::Abrupt
                })
                .await;
        }
        let complaint = timeout(EXIT_LIMIT, complaint)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        let complaint = hide_in_log(&complaint);
        let status = status
            .map(|status| format!(" ({status})"))
            .unwrap_or_default();
        tracing::debug!(complaint, "Chromium ended{status}");
        let reason = launch::explain(&complaint, self.has_started.load(Ordering::Relaxed));
        self.exit.send_replace(Some(reason + &status));
    }

    fn receive(self: &Arc<Self>, session: &str, mut event: Event) {
        let page = self.pages.lock().get(session).cloned();
        self.guard(session, &mut event, page.as_ref());
        self.memory.observe(session, &event, page.as_ref());
        if let Some(sharing) = &self.sharing {
            let is_shared = |page: &&Page| {
                self.shared
                    .tabs
                    .lock()
                    .get(page.tab)
                    .is_some_and(|tab| !tab.is_isolated)
            };
            sharing.observe(session, &event, page.as_deref().filter(is_shared));
        }
        self.route(session, event);
    }

    async fn keep_sharing(&self) {
        match &self.sharing {
            Some(sharing) => sharing.follow().await,
            None => std::future::pending().await,
        }
    }

    /// Chromium has no event for a changed cookie, a switch of tabs or most changes of title.
    async fn keep_saving(&self) {
        let mut ticks = interval(SAVE_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut was_failing = false;
        loop {
            ticks.tick().await;
            self.stand_ins.end_those_past(Instant::now());
            // The pages are being torn down, and what they report now is not what should come back.
            if self.was_closed() || !self.has_started.load(Ordering::Relaxed) {
                continue;
            }
            let outcome = self.save().await;
            if let (Err(Fault::Told(error)), false) = (&outcome, was_failing) {
                tracing::warn!(%error, "logins are not being saved");
            }
            was_failing = outcome.is_err();
        }
    }

    /// Saves the cookies and what the pages have reported, and brings the tabs' addresses and titles up to date.
    async fn save(&self) -> Outcome<()> {
        self.refresh_tabs().await?;
        let (cookies, pages) = tokio::join!(self.save_cookies(), self.memory.save());
        cookies.and(pages)
    }

    async fn save_cookies(&self) -> Outcome<()> {
        let mut file = self.cookie_file.lock().await;
        // Sharing reads them often enough.
        let cookies = match self.sharing {
            Some(_) => Some(self.jar.latest().await),
            None => self.jar.read().await?,
        };
        match cookies {
            Some(cookies) => Ok(file.save(&self.shared.runner, cookies).await?),
            None => Ok(()),
        }
    }

    /// Also saves what the pages have not reported yet.
    pub async fn save_all(&self) -> Outcome<()> {
        let share = async {
            match &self.sharing {
                Some(sharing) => sharing.flush().await,
                None => Ok(()),
            }
        };
        let (shared, ()) = tokio::join!(share, self.memory.gather());
        self.save().await.and(shared)
    }

    pub async fn refresh_tabs(&self) -> Outcome<()> {
        let request = GetTargetsParams {
            filter: Some(page::only(&["page", "tab"])),
        };
        let Targets { target_infos } = self.session.send_as(request).await?;
        target_infos
            .iter()
            .for_each(|target| self.note_target(target));
        self.note_front(&target_infos);
        Ok(())
    }

    /// Makes the blank page of a tab that is in the registry. It is ready to load an address.
    pub async fn create_page(
        &self,
        tab: TabId,
        is_isolated: bool,
        placing: Placing,
    ) -> Outcome<Arc<Page>> {
        let context = match self.context_of_ended(tab) {
            _ if !is_isolated => None,
            Some(context) => Some(context),
            None => Some(self.create_context().await?),
        };
        self.create_page_in(tab, context, placing).await
    }

    /// Like [`Self::create_page`]. Without a `context`, the page has the workspace's logins.
    pub async fn create_page_in(
        &self,
        tab: TabId,
        context: Option<String>,
        placing: Placing,
    ) -> Outcome<Arc<Page>> {
        let is_isolated = context.is_some();
        let page = self.create_target(tab, context, placing).await?;
        // Local storage can be written only once there is a page.
        if placing != Placing::Placeholder && !is_isolated {
            self.wait_for_logins().await;
        }
        Ok(page)
    }

    /// Makes a context without any logins. Its downloads go where all others do.
    pub async fn create_context(&self) -> Outcome<String> {
        let created = self.session.send(CreateBrowserContextParams::default());
        let context = created.await?.browser_context_id.inner().clone();
        downloads::allow(&self.session, &self.shared.runner, Some(context.clone())).await?;
        Ok(context)
    }

    async fn create_target(
        &self,
        tab: TabId,
        context: Option<String>,
        placing: Placing,
    ) -> Outcome<Arc<Page>> {
        let _creating = self.creating.lock().await;
        let mut target = CreateTargetParams::new("about:blank");
        let has_window = context.is_none() && self.shared.tabs.lock().has_window();
        let is_in_front = placing == Placing::Front || !has_window;
        target.background = Some(!is_in_front);
        target.browser_context_id = context.map(Into::into);
        let (sender, page) = oneshot::channel();
        *self.awaited.lock() = Some(Awaited {
            tab,
            placing,
            is_in_front,
            page: sender,
        });
        let created = self.session.send(target).await;
        created.inspect_err(|_| drop(self.awaited.lock().take()))?;
        page.await.map_err(|_| Fault::Disconnected)
    }

    /// The context of a page that is being ended for lack of memory. It holds an isolated tab's logins.
    fn context_of_ended(&self, tab: TabId) -> Option<String> {
        let mark = self.shared.tabs.lock().mark(tab);
        mark.filter(|mark| *mark == Unloaded::OutOfMemory)?;
        let is_ended = |page: &Page| page.tab == tab && page.activity().health == Health::Crashed;
        self.find_page(is_ended)?.context.clone()
    }

    /// Returns at once, unless session cookies are being put back or another member has changed a login.
    pub async fn wait_for_logins(&self) {
        self.jar.until_whole().await;
        if let Some(sharing) = &self.sharing {
            sharing.catch_up().await;
        }
    }

    /// Takes note of the cookies as they are now, and tells a named profile of any change.
    pub async fn read_logins(&self) -> Outcome<()> {
        match &self.sharing {
            Some(sharing) => sharing.look_now().await,
            None => self.jar.read().await.map(drop),
        }
    }

    /// Saves what can be saved and ends the process. The registry keeps the tabs.
    pub async fn close(&self) {
        self.clients.end_all(clients::Ending::BrowserStopped);
        if !matches!(
            timeout(EXIT_LIMIT, self.save_all()).await,
            Ok(Ok(()) | Err(Fault::Disconnected))
        ) {
            tracing::warn!("the browser is closing without a last save of its cookies and tabs");
        }
        self.is_closing.store(true, Ordering::Relaxed);
        self.session.post(CloseParams::default());
        if timeout(EXIT_LIMIT, self.exited()).await.is_err() {
            self.must_exit.send_replace(true);
            self.exited().await;
        }
        if let Some(sharing) = &self.sharing {
            sharing.part().await;
        }
    }

    pub fn was_closed(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    pub fn disconnected_at(&self) -> Instant {
        self.disconnected_at
            .get()
            .copied()
            .unwrap_or_else(Instant::now)
    }

    /// Waits for the process to end, and says why it did.
    pub async fn exited(&self) -> String {
        self.exit
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|reason| reason.clone())
            .unwrap_or_default()
    }

    fn notify(&self, notice: Notice) {
        self.shared.notify(notice);
    }
}
