//! The running desktop: display, browser and live view, wired to each other and to the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;

use agora_api::{LabelledPointer, Notice, Pointer, Result, Surface, Tab};
use agora_browser::Browser;
use agora_desktop::Desktop;
use agora_stream::{Streams, TabPicture, TabPictures};
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::Workspace;
use crate::state::State;

const NOTICE_QUEUE: usize = 1024;

#[derive(Clone)]
pub struct Machine {
    pub desktop: Desktop,
    pub browser: Browser,
    pub streams: Streams,
    pub stream_routes: axum::Router,
    /// Ends the recording of tabs and apps, so that shutting them down does not erase them.
    recording: CancellationToken,
}

impl Machine {
    pub(super) async fn start(workspace: &Workspace) -> Result<Self> {
        let (runner, (notices, inbox)) = (&workspace.setup.runner, mpsc::channel(NOTICE_QUEUE));
        tokio::spawn(log_notices(workspace.clone(), inbox));
        let desk = workspace.ledger.read().desk.clone();
        let config = agora_desktop::Config { size: desk.size.value, layout: desk.layout.value };
        let desktop = Desktop::start(config, runner.clone(), notices.clone()).await?;
        desktop.restore_apps(desk.apps).await;
        let tabs = tabs_to_reopen(&workspace.ledger.read(), desk.tabs);
        let browser = Browser::new(workspace.browser_config(&desktop), runner.clone(), tabs, notices);
        let display = desktop.clone();
        browser.escape_with(move |bounds| super::control::press_escape(display.clone(), bounds));

        let (pointers, labelled) = watch::channel(Vec::new());
        let config = agora_stream::Config { ice_servers: workspace.setup.ice_servers.clone() };
        let streams = Streams::new(desktop.clone(), config, labelled, tab_pictures(browser.clone()));
        let machine =
            Self { stream_routes: streams.router(), desktop, browser, streams, recording: CancellationToken::new() };
        machine.follow(record(workspace.clone(), machine.clone()));
        machine.follow(label_pointers(workspace.clone(), machine.clone(), pointers));
        machine.follow(reopen(machine.browser.clone()));
        Ok(machine)
    }

    pub(super) async fn stop(&self, workspace: &Workspace) {
        self.recording.cancel();
        let tabs = self.browser.tabs().borrow().clone();
        let apps = self.desktop.restorable_apps().borrow().clone();
        workspace.ledger.apply(|state| (state.desk.tabs, state.desk.apps) = (tabs, apps));
        tokio::join!(self.streams.shutdown(), self.browser.shutdown());
        self.desktop.shutdown().await;
    }

    fn follow(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.recording.clone().run_until_cancelled_owned(task));
    }

    /// The other surfaces that show the same thing as `surfaces`: a tab's window, a window's tabs.
    pub async fn overlapping(&self, surfaces: &[Surface]) -> Vec<Surface> {
        let windows: Vec<_> = self.desktop.windows().into_iter().filter(|window| window.browser).collect();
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
            for window in windows.iter().filter(|window| !known || window.bounds == bounds) {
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

    pub fn tabs(&self) -> Vec<Tab> {
        let open = self.running_machine().map(|machine| machine.browser.tabs().borrow().clone());
        open.unwrap_or_else(|| self.ledger.read().desk.tabs.clone())
    }
}

/// A tab whose owner is no longer live stays open for anyone.
pub(super) fn tabs_to_reopen(state: &State, mut tabs: Vec<Tab>) -> Vec<Tab> {
    for tab in &mut tabs {
        let is_live = |owner: &_| state.team.record(owner).is_ok_and(|record| record.is_live());
        tab.spare |= tab.owner.take_if(|owner| !is_live(owner) && *owner != agora_api::CursorId::admin()).is_some();
        tab.current &= tab.owner.is_some();
    }
    tabs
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
            state.team.announce(notice);
            closed.inspect(|surface| state.team.surface_gone(*surface, Timestamp::now()));
        });
    }
}

/// Saves tabs and apps as they change, so that a pod killed without warning loses neither, and reports the viewers.
async fn record(workspace: Workspace, machine: Machine) {
    let (mut tabs, mut apps, mut viewers) =
        (machine.browser.tabs(), machine.desktop.restorable_apps(), machine.streams.viewers());
    // This task may start after their first changes.
    tabs.mark_changed();
    apps.mark_changed();
    viewers.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = tabs.changed() => {
                let tabs = tabs.borrow().clone();
                workspace.ledger.apply(|state| state.desk.tabs = tabs);
            }
            Ok(()) = apps.changed() => {
                let apps = apps.borrow().clone();
                workspace.ledger.apply(|state| state.desk.apps = apps);
            }
            Ok(()) = viewers.changed() => workspace.live.send_modify(|live| live.viewers = *viewers.borrow()),
            else => return,
        }
        // A page that changes its title all the time must not keep the disk busy.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
}

/// Shows each cursor once: where it last pointed, whether by its seat or in a tab.
async fn label_pointers(workspace: Workspace, machine: Machine, out: watch::Sender<Vec<LabelledPointer>>) {
    let (mut seats, mut in_tabs) = (machine.desktop.pointers(), machine.browser.pointers());
    let (mut before, mut shown) = (Vec::new(), BTreeMap::<_, Pointer>::new());
    loop {
        let now = [seats.borrow_and_update().as_slice(), in_tabs.borrow_and_update().as_slice()].concat();
        shown.retain(|_, pointer| now.contains(pointer));
        for pointer in &now {
            if pointer.is_in_sight() && !before.contains(pointer) || !shown.contains_key(&pointer.cursor) {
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
        let known = state.team.record(cursor).map(|record| (record.cursor.name.clone(), record.cursor.color.clone()));
        let (name, color) = known.unwrap_or_else(|_| (cursor.to_string(), "#64748b".into()));
        LabelledPointer { cursor: cursor.clone(), name, color, x: *x, y: *y }
    });
    labelled.collect()
}

fn tab_pictures(browser: Browser) -> TabPictures {
    Arc::new(move |cursor| {
        let browser = browser.clone();
        Box::pin(async move {
            let picture = browser.capture(&cursor).await?;
            Ok(picture.map(|picture| TabPicture { jpeg: picture.jpeg.into(), pointer: picture.pointer }))
        })
    })
}
