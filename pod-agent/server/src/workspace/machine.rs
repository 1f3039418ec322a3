//! The running desktop: display, browser and live view, wired to each other and to the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;

use agora_api::{LabelledPointer, Notice, Pointer, Result, Surface, Tab};
use agora_browser::{Browser, Numbering};
use agora_desktop::Desktop;
use agora_stream::{Streams, TabPicture, TabPictures};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::Workspace;
use crate::state::State;

const NOTICE_QUEUE: usize = 1024;
const MAX_UNCOUNTED_TABS: u32 = 100_000_000;

#[derive(Clone)]
pub struct Machine {
    pub desktop: Desktop,
    pub browser: Browser,
    pub streams: Streams,
    pub stream_routes: axum::Router,
    /// Ends the recording of tabs and apps, so that shutting them down does not erase them.
    recording: CancellationToken,
    /// The tab ids and refs that the disk is known to cover.
    reserved: Arc<Mutex<Numbering>>,
}

impl Machine {
    pub(super) async fn start(workspace: &Workspace) -> Result<Self> {
        let (runner, (notices, inbox)) = (&workspace.setup.runner, mpsc::channel(NOTICE_QUEUE));
        tokio::spawn(log_notices(workspace.clone(), inbox));
        let desk = workspace.ledger.read().desk.clone();
        let config = agora_desktop::Config {
            size: desk.size.value,
            layout: desk.layout.value,
        };
        let desktop = Desktop::start(config, runner.clone(), notices.clone()).await?;
        desktop.restore_apps(desk.apps).await;
        desktop.restore_scalings(scalings_to_restore(&workspace.ledger.read()));
        let tabs = tabs_to_reopen(&workspace.ledger.read(), desk.tabs);
        let used = workspace.numbering();
        workspace
            .ledger
            .apply(|state| state.desk.numbering = Some(used.clone()));
        let browser = Browser::new(
            workspace.browser_config(&desktop),
            runner.clone(),
            tabs,
            used,
            notices,
        );
        let display = desktop.clone();
        browser.escape_with(move |bounds| super::control::press_escape(display.clone(), bounds));

        let (pointers, labelled) = watch::channel(Vec::new());
        let streams = Streams::new(desktop.clone(), labelled, tab_pictures(browser.clone()));
        super::control::hand_over_to_people(&streams, browser.clone());
        let machine = Self {
            stream_routes: streams.router(),
            desktop,
            browser,
            streams,
            recording: CancellationToken::new(),
            reserved: Arc::default(),
        };
        machine.follow(record(workspace.clone(), machine.clone()));
        machine.follow(label_pointers(workspace.clone(), machine.clone(), pointers));
        machine.follow(reopen(machine.browser.clone()));
        Ok(machine)
    }

    pub(super) async fn stop(&self, workspace: &Workspace) {
        self.recording.cancel();
        let tabs = self.browser.tabs().borrow().clone();
        let apps = self.desktop.restorable_apps().borrow().clone();
        workspace
            .ledger
            .apply(|state| (state.desk.tabs, state.desk.apps) = (tabs, apps));
        let scalings = self.desktop.scalings().borrow().clone();
        workspace
            .ledger
            .apply(|state| state.desk.scalings = scalings);
        tokio::join!(self.streams.shutdown(), self.browser.shutdown());
        // The exact count is known now, so the next refs need skip no numbers.
        workspace.ledger.apply(|state| {
            *self.reserved.lock() = Numbering::default();
            state.desk.numbering = Some(self.browser.numbering());
        });
        self.desktop.shutdown().await;
    }

    /// Returns once no kill could lead to an id or a ref that has been given out being given again.
    pub async fn reserve_numbers(&self, workspace: &Workspace) {
        if self.reserved.lock().covers(&self.browser.numbering()) {
            return;
        }
        let reserved = workspace.ledger.apply(|state| {
            let numbering = state.desk.numbering.get_or_insert_default();
            numbering.reserve(&self.browser.numbering());
            numbering.clone()
        });
        // A failing disk must not stop the browser. The ledger goes on trying, and reports the failure.
        if workspace.ledger.flush().await.is_ok() && !self.recording.is_cancelled() {
            *self.reserved.lock() = reserved;
        }
    }

    fn follow(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.recording.clone().run_until_cancelled_owned(task));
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
                overlapping.extend(surfaces.contains(&tab).then_some(window));
                overlapping.extend(surfaces.contains(&window).then_some(tab));
            }
        }
        overlapping
    }
}

impl Workspace {
    pub(super) fn browser_config(&self, desktop: &Desktop) -> agora_browser::Config {
        let settings = &self.declared.borrow().settings;
        agora_browser::Config {
            env: vec![("DISPLAY".into(), desktop.display())],
            sandbox: self.setup.browser_sandbox,
            args: settings.browser_args.clone(),
            autostart_urls: settings.autostart_urls.clone(),
            max_tabs: settings.max_tabs as usize,
            ..agora_browser::Config::default()
        }
    }

    /// The tabs as anyone may see them.
    pub fn tabs(&self) -> Vec<Tab> {
        self.saved_tabs()
            .into_iter()
            .map(Tab::without_secrets)
            .collect()
    }

    /// The tab ids and refs that are used up.
    pub(super) fn numbering(&self) -> Numbering {
        let events = u32::try_from(self.ledger.last_event())
            .unwrap_or(u32::MAX)
            .min(MAX_UNCOUNTED_TABS);
        let desk = &self.ledger.read().desk;
        let last_open = desk
            .tabs
            .iter()
            .map(|tab| tab.id.0)
            .max()
            .unwrap_or_default();
        match &desk.numbering {
            Some(numbering) => numbering.clone(),
            // Each tab that was opened logged an event, which bounds the ids of those that have closed.
            None if desk.has_run || last_open > 0 => {
                Numbering::uncounted(last_open.saturating_add(events))
            }
            None => Numbering::fresh(),
        }
    }

    /// The tabs with their true addresses, which are only for reopening them.
    pub(super) fn saved_tabs(&self) -> Vec<Tab> {
        let open = self
            .running_machine()
            .map(|machine| machine.browser.tabs().borrow().clone());
        open.unwrap_or_else(|| self.ledger.read().desk.tabs.clone())
    }
}

/// A tab whose owner is no longer live stays open for anyone.
pub(super) fn tabs_to_reopen(state: &State, mut tabs: Vec<Tab>) -> Vec<Tab> {
    for tab in &mut tabs {
        let is_live = |owner: &_| {
            state
                .team
                .record(owner)
                .is_ok_and(|record| record.is_live())
        };
        tab.spare |= tab
            .owner
            .take_if(|owner| !is_live(owner) && !owner.is_admin_or_user())
            .is_some();
        tab.current &= tab.owner.is_some();
    }
    tabs
}

/// Leaves out the cursors that ended while the desktop was not running.
fn scalings_to_restore(state: &State) -> BTreeMap<agora_api::CursorId, agora_desktop::Scaling> {
    let mut scalings = state.desk.scalings.clone();
    scalings.retain(|id, _| {
        id.is_admin_or_user() || state.team.record(id).is_ok_and(|it| it.is_live())
    });
    scalings
}

async fn reopen(browser: Browser) {
    if let Err(error) = browser.resume().await {
        tracing::warn!(%error, "could not reopen the tabs; the next browser call tries again");
    }
}

async fn log_notices(workspace: Workspace, mut inbox: mpsc::Receiver<Notice>) {
    while let Some(notice) = inbox.recv().await {
        let closed = match notice {
            Notice::TabClosed { tab } => Some(Surface::Tab(tab)),
            Notice::WindowClosed { window } => Some(Surface::Window(window)),
            _ => None,
        };
        workspace.ledger.apply(|state| {
            if let Notice::TabOpened { tab, .. } = notice {
                state.desk.numbering.get_or_insert_default().note_tab(tab);
            }
            state.team.announce(notice);
            closed.inspect(|surface| state.team.surface_gone(*surface, Timestamp::now()));
        });
    }
}

/// Saves tabs and apps as they change, so that a pod killed without warning loses neither, and reports the viewers.
async fn record(workspace: Workspace, machine: Machine) {
    let (mut tabs, mut apps, mut viewers) = (
        machine.browser.tabs(),
        machine.desktop.restorable_apps(),
        machine.streams.viewers(),
    );
    let mut scalings = machine.desktop.scalings();
    // This task may start after their first changes.
    scalings.mark_changed();
    tabs.mark_changed();
    apps.mark_changed();
    viewers.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = tabs.changed() => {
                let tabs = tabs.borrow().clone();
                workspace.ledger.apply(|state| state.desk.tabs = tabs);
                // A new tab's numbers are stored while its page loads.
                machine.reserve_numbers(&workspace).await;
            }
            Ok(()) = apps.changed() => {
                let apps = apps.borrow().clone();
                workspace.ledger.apply(|state| state.desk.apps = apps);
            }
            Ok(()) = scalings.changed() => {
                let scalings = scalings.borrow().clone();
                workspace.ledger.apply(|state| state.desk.scalings = scalings);
            }
            Ok(()) = viewers.changed() => workspace.live.send_modify(|live| live.viewers = *viewers.borrow()),
            else => return,
        }
        // A page that changes its title all the time must not keep the disk busy.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
}

/// Shows each cursor once: where it last pointed, whether by its seat or in a tab.
async fn label_pointers(
    workspace: Workspace,
    machine: Machine,
    out: watch::Sender<Vec<LabelledPointer>>,
) {
    let (mut seats, mut in_tabs) = (machine.desktop.pointers(), machine.browser.pointers());
    let (mut before, mut shown) = (Vec::new(), BTreeMap::<_, Pointer>::new());
    loop {
        let now = [
            seats.borrow_and_update().as_slice(),
            in_tabs.borrow_and_update().as_slice(),
        ]
        .concat();
        shown.retain(|_, pointer| now.contains(pointer));
        for pointer in &now {
            if pointer.is_in_sight() && !before.contains(pointer)
                || !shown.contains_key(&pointer.cursor)
            {
                shown.insert(pointer.cursor.clone(), pointer.clone());
            }
        }
        before = now;
        out.send_replace(label(&workspace.ledger.read(), shown.values()));
        tokio::select! {
            Ok(()) = seats.changed() => {}
            Ok(()) = in_tabs.changed() => {}
            else => return,
        }
    }
}

fn label<'a>(state: &State, pointers: impl Iterator<Item = &'a Pointer>) -> Vec<LabelledPointer> {
    let labelled = pointers.map(|Pointer { cursor, x, y }| {
        let known = state
            .team
            .record(cursor)
            .map(|record| (record.cursor.name.clone(), record.cursor.color.clone()));
        let (name, color) = known.unwrap_or_else(|_| (cursor.to_string(), "#64748b".into()));
        LabelledPointer {
            cursor: cursor.clone(),
            name,
            color,
            x: *x,
            y: *y,
        }
    });
    labelled.collect()
}

fn tab_pictures(browser: Browser) -> TabPictures {
    Arc::new(move |cursor| {
        let browser = browser.clone();
        Box::pin(async move {
            let picture = browser.capture(&cursor).await?;
            Ok(picture.map(|picture| TabPicture {
                jpeg: picture.jpeg.into(),
                pointer: picture.pointer,
            }))
        })
    })
}
