//! The running programs: display, browser and live view, wired to each other and to the ledger.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::link::Warmth;
use agora_api::{CursorId, Notice, Result, Surface};
use agora_browser::{Browser, Numbering, Surroundings};
use agora_coordination::lifecycle::Event;
use agora_credentials::Keyring;
use agora_desktop::{Desktop, Scaling};
use agora_stream::{Sights, Streams};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::front::{self, Front};
use super::warmth::keep_warm;
use super::{History, LatestDeclared, Lifecycle, Network, Setup, credentials, pointers, tabs};
use crate::state::{Ledger, State};

const NOTICE_QUEUE: usize = 1024;
/// Long enough for the keeper of a named profile to be started again.
const KEEPER_PATIENCE: Duration = Duration::from_secs(5);
/// Chromium cannot be told to write local storage, but does so within this long of a change.
const STORAGE_DELAY: Duration = Duration::from_millis(1500);
/// A page that changes its title all the time must not keep the disk busy.
const SAVING_GAP: Duration = Duration::from_millis(100);

pub struct Programs {
    pub desktop: Desktop,
    pub browser: Browser,
    pub front: Front,
    pub streams: Streams,
    pub stream_routes: axum::Router,
    ledger: Ledger,
    /// Ends the tasks that follow the programs, so that shutting tabs and apps down does not erase them.
    following: CancellationToken,
    /// The tab ids and refs that the disk is known to cover.
    reserved: Mutex<Numbering>,
}

/// Starts and stops the programs. The lifecycle decides when.
#[derive(Clone)]
pub struct Starter {
    setup: Arc<Setup>,
    ledger: Ledger,
    network: Network,
    keyring: Keyring,
    declared: LatestDeclared,
    history: History,
    viewers: watch::Sender<usize>,
    warmth: watch::Sender<Warmth>,
}

impl Starter {
    pub(super) fn new(
        setup: &Arc<Setup>,
        ledger: &Ledger,
        network: &Network,
        keyring: &Keyring,
        declared: &LatestDeclared,
        history: &History,
    ) -> Self {
        Self {
            setup: setup.clone(),
            ledger: ledger.clone(),
            network: network.clone(),
            keyring: keyring.clone(),
            declared: declared.clone(),
            history: history.clone(),
            viewers: watch::Sender::default(),
            warmth: watch::Sender::default(),
        }
    }

    /// How many people watch the live view.
    pub(super) fn viewers(&self) -> watch::Receiver<usize> {
        self.viewers.subscribe()
    }

    pub(super) fn warmth(&self) -> watch::Receiver<Warmth> {
        self.warmth.subscribe()
    }

    /// Tells the lifecycle that the programs are wanted, as soon as their container is up. Pulling
    /// its image can take any time, and is no failure to start.
    pub(super) fn start_once_possible(&self, lifecycle: &Lifecycle) {
        let runner = self.setup.runner.clone();
        let lifecycle = lifecycle.clone();
        tokio::spawn(async move {
            let _ = runner.connected().await;
            lifecycle.tell(Event::StartWanted);
        });
    }

    pub(super) async fn start(&self) -> Result<Arc<Programs>> {
        let Self { ledger, setup, .. } = self;
        let (notices, inbox) = mpsc::channel(NOTICE_QUEUE);
        tokio::spawn(log_notices(ledger.clone(), self.keyring.clone(), inbox));

        let saved = ledger.read().desktop.clone();
        let config = agora_desktop::Config {
            size: saved.size.value,
            layout: saved.layout.value,
        };
        let desktop = Desktop::start(config, setup.runner.clone(), notices.clone()).await?;
        desktop.restore_apps(saved.apps).await;
        desktop.restore_reserved_refs(saved.reserved_refs);
        desktop.restore_scalings(scalings_to_restore(&ledger.read()));

        let tabs = tabs::to_reopen(&ledger.read(), saved.tabs);
        let used = tabs::used_numbers(ledger);
        ledger.apply(|state| {
            state.desktop.numbering = Some(used.clone());
            state.desktop.has_run = true;
        });
        let config = self.browser_config(&desktop);
        let surroundings = Surroundings {
            runner: setup.runner.clone(),
            proxy: self.network.browser_port(),
            member: setup.member.clone(),
            keyring: self.keyring.clone(),
            notices,
        };
        let browser = Browser::new(config, surroundings, tabs, used);
        let display = desktop.clone();
        browser.escape_with(move |bounds| front::press_escape(display.clone(), bounds));

        let (labels, labelled) = watch::channel(Vec::new());
        let front = Front::new(&desktop, &browser, ledger);
        let streams = Streams::new(desktop.clone(), labelled, sights(front.clone()));
        let programs = Arc::new(Programs {
            stream_routes: streams.router(),
            desktop,
            browser,
            front,
            streams,
            ledger: ledger.clone(),
            following: CancellationToken::new(),
            reserved: Mutex::default(),
        });
        programs.follow(save_changes(programs.clone(), self.viewers.clone()));
        programs.follow(pointers::follow(ledger.clone(), programs.clone(), labels));
        programs.follow(self.history.clone().record(programs.streams.clone()));
        programs.follow(reopen(programs.browser.clone()));
        programs.follow(keep_warm(
            programs.browser.clone(),
            self.declared.clone(),
            self.warmth.clone(),
        ));
        Ok(programs)
    }

    pub(super) async fn stop(&self, programs: &Programs) {
        programs.following.cancel();
        let tabs = programs.browser.tabs().borrow().clone();
        let apps = programs.desktop.restorable_apps().borrow().clone();
        let scalings = programs.desktop.scalings().borrow().clone();
        self.ledger.apply(|state| {
            state.desktop.tabs = tabs;
            state.desktop.apps = apps;
            state.desktop.scalings = scalings;
        });
        tokio::join!(programs.streams.shutdown(), programs.browser.shutdown());
        // The exact count is known now, so the next refs need skip no numbers.
        self.ledger.apply(|state| {
            *programs.reserved.lock() = Numbering::default();
            state.desktop.numbering = Some(programs.browser.numbering());
        });
        tokio::join!(programs.desktop.shutdown(), self.send_last_logins());
        self.viewers.send_replace(0);
    }

    /// What the keeper does not take in time stays on this volume, and is sent after the next start.
    async fn send_last_logins(&self) {
        let Some(member) = &self.setup.member else {
            return;
        };
        for outcome in [
            member.until_sent(KEEPER_PATIENCE).await,
            member.save().await,
        ] {
            if let Err(error) = outcome {
                tracing::warn!(%error, "could not pass on the last changes to logins");
            }
        }
    }

    /// Gives a browser that has started the settings that are declared now.
    pub(super) fn reconfigure(&self, programs: &Programs) {
        let config = self.browser_config(&programs.desktop);
        programs.browser.configure(config);
    }

    fn browser_config(&self, desktop: &Desktop) -> agora_browser::Config {
        let declared = self.declared.borrow().clone();
        let settings = &declared.settings;
        agora_browser::Config {
            env: vec![("DISPLAY".into(), desktop.display())],
            sandbox: self.setup.browser_sandbox,
            args: settings.browser_args.clone(),
            autostart_urls: settings.autostart_urls.clone(),
            max_tabs: settings.budget.max_tabs as usize,
            network: self.network.for_browser(),
            has_credentials: !declared.credentials.is_empty(),
            ..agora_browser::Config::default()
        }
    }
}

impl Programs {
    /// Returns once no kill could lead to an id or a ref that has been given out being given again.
    pub async fn reserve_numbers(&self) {
        if self.reserved.lock().covers(&self.browser.numbering()) {
            return;
        }
        let reserved = self.ledger.apply(|state| {
            let numbering = state.desktop.numbering.get_or_insert_default();
            numbering.reserve(&self.browser.numbering());
            numbering.clone()
        });
        // A failing disk must not stop the browser. The ledger goes on trying, and reports the failure.
        if self.ledger.flush().await.is_ok() && !self.following.is_cancelled() {
            *self.reserved.lock() = reserved;
        }
    }

    /// Returns once a login that was made by `last_input` is in the profile's files.
    pub(super) async fn let_browser_save(&self, last_input: Option<Instant>) {
        if self.browser.tabs().borrow().is_empty() {
            return;
        }
        let written_at = last_input.map_or_else(Instant::now, |input| input + STORAGE_DELAY);
        let (flushed, ()) = tokio::join!(
            self.browser.flush(),
            tokio::time::sleep_until(written_at.into())
        );
        if let Err(error) = flushed {
            tracing::warn!(%error, "could not save the latest cookies");
        }
    }

    fn follow(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.following.clone().run_until_cancelled_owned(task));
    }

    /// The other surfaces that show the same thing as `surfaces`: a tab's window, a window's tabs.
    pub async fn overlapping(&self, surfaces: &[Surface]) -> Vec<Surface> {
        let windows: Vec<_> = self
            .desktop
            .windows()
            .into_iter()
            .filter(|window| window.browser)
            .collect();
        let concerns_browser = |surface: &Surface| match surface {
            Surface::Window(id) => windows.iter().any(|window| window.id == *id),
            Surface::Tab(_) | Surface::Workspace => true,
        };
        if !surfaces.iter().any(concerns_browser) {
            return Vec::new();
        }
        let mut overlapping = Vec::new();
        for (tab, bounds) in self.browser.windows().await {
            // Chromium names its windows only by their bounds. When that is not enough, all are guarded.
            let known = windows.iter().any(|window| window.bounds == bounds);
            for window in windows
                .iter()
                .filter(|window| !known || window.bounds == bounds)
            {
                let (tab, window) = (Surface::Tab(tab), Surface::Window(window.id));
                if surfaces.contains(&tab) {
                    overlapping.push(window);
                }
                if surfaces.contains(&window) {
                    overlapping.push(tab);
                }
            }
        }
        overlapping
    }
}

impl fmt::Debug for Programs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Programs").finish_non_exhaustive()
    }
}

/// Leaves out the cursors that ended while the desktop was not running.
fn scalings_to_restore(state: &State) -> BTreeMap<CursorId, Scaling> {
    let mut scalings = state.desktop.scalings.clone();
    scalings.retain(|id, _| id.is_admin_or_user() || state.is_live(id));
    scalings
}

async fn reopen(browser: Browser) {
    if let Err(error) = browser.resume().await {
        tracing::warn!(%error, "could not reopen the tabs; the next browser call tries again");
    }
}

async fn log_notices(ledger: Ledger, keyring: Keyring, mut inbox: mpsc::Receiver<Notice>) {
    while let Some(mut notice) = inbox.recv().await {
        credentials::hide_in_notice(&keyring, &mut notice);
        let closed = match notice {
            Notice::TabClosed { tab } => Some(Surface::Tab(tab)),
            Notice::WindowClosed { window } => Some(Surface::Window(window)),
            _ => None,
        };
        ledger.apply(|state| {
            if let Notice::TabOpened { tab, .. } = notice {
                state
                    .desktop
                    .numbering
                    .get_or_insert_default()
                    .note_tab(tab);
            }
            state.team.announce(notice);
            if let Some(surface) = closed {
                state.team.surface_gone(surface);
            }
        });
    }
}

/// Saves tabs and apps as they change, so that a pod that is killed without warning loses neither.
/// It also passes on the number of viewers.
async fn save_changes(programs: Arc<Programs>, viewer_count: watch::Sender<usize>) {
    let ledger = &programs.ledger;
    let mut tabs = programs.browser.tabs();
    let mut apps = programs.desktop.restorable_apps();
    let mut scalings = programs.desktop.scalings();
    let mut refs = programs.desktop.reserved_refs();
    let mut viewers = programs.streams.viewers();
    // This task may start after their first changes.
    tabs.mark_changed();
    apps.mark_changed();
    scalings.mark_changed();
    refs.mark_changed();
    viewers.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = tabs.changed() => {
                let tabs = tabs.borrow().clone();
                ledger.apply(|state| state.desktop.tabs = tabs);
                // A new tab's numbers are stored while its page loads.
                programs.reserve_numbers().await;
            }
            Ok(()) = apps.changed() => {
                let apps = apps.borrow().clone();
                ledger.apply(|state| state.desktop.apps = apps);
            }
            Ok(()) = scalings.changed() => {
                let scalings = scalings.borrow().clone();
                ledger.apply(|state| state.desktop.scalings = scalings);
            }
            Ok(()) = refs.changed() => {
                let reserved = *refs.borrow();
                ledger.apply(|state| state.desktop.reserved_refs = reserved);
            }
            Ok(()) = viewers.changed() => {
                let count = *viewers.borrow();
                viewer_count.send_replace(count);
                if count > 0 {
                    programs.browser.note_screen_in_use();
                }
            }
            else => return,
        }
        tokio::time::sleep(SAVING_GAP).await;
    }
}

fn sights(front: Front) -> Sights {
    Arc::new(move |cursor| {
        let front = front.clone();
        Box::pin(async move { front.sight_of(&cursor).await })
    })
}
