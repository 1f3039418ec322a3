//! One Chromium that many agents share, driven over its debugging pipe.
//!
//! [`Browser`] knows tabs and their owners, and nothing of permissions or locks: its caller checks
//! those. Calls on one tab take turns; calls on different tabs never wait for each other.
//!
//! | Module | Job |
//! |---|---|
//! | `registry`, `lifecycle` | The tabs, which outlive Chromium; starting and restarting it |
//! | `loading`, `placeholders` | Loading a saved tab when it is needed, and what stands in for it until then |
//! | `front` | The tab that is in front, and pictures of the others |
//! | `whereabouts` | A tab's address and its controls' names, for the action log |
//! | `chromium` | One run of the process: the protocol, cookies and downloads |
//! | `clients` | Playwright and other clients of the protocol, each with one cursor's tabs |
//! | `credentials` | Putting values in the place of their stand-ins, on the way to a site |
//! | `sharing` | Keeping the logins in step with a named profile |
//! | `page` | One tab: what it is doing, reading it, and acting on it |
//! | `memory`, `numbering` | What a tab keeps through a reload; the ids and refs that are used up |
//! | `calls`, `tools`, `steps` | The ways in for a call; one function for each tool; the reply to several in a row |
//! | `../page/*.ts` | The scripts that run beside each document |

mod address;
mod blank_tab;
mod calls;
mod chromium;
mod clients;
mod credentials;
mod fault;
mod front;
mod journal;
mod keys;
mod lifecycle;
mod loading;
mod memory;
mod numbering;
mod page;
mod placeholders;
mod registry;
mod sharing;
mod steps;
mod tools;
mod whereabouts;

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::secrets::hide_in_address;
use agora_api::{CredentialUse, CursorId, Notice, Pointer, Rect, Result, Tab, TabId};
use agora_credentials::{Hider, Keyring, Reference};
use agora_profile::Member;
use agora_proxy::Port;
use agora_runner::Runner;
use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use url::Url;

pub use crate::clients::{Answer, Client, Command, Ending, Leftovers, Prepared, Witness};
use crate::fault::Fault;
pub use crate::front::TabPicture;
pub use crate::keys::{Shortcut, shortcuts_in};
use crate::memory::Cause;
pub use crate::numbering::Numbering;
use crate::page::Page;
use crate::registry::{Entry, Registry};
pub use crate::sharing::joining::bring_up_to_date;
pub use crate::steps::Run;

/// Every call returns within this, which is under the time that clients wait.
const CALL_LIMIT: Duration = Duration::from_secs(49);
/// For what Chromium itself answers, whatever its pages are doing.
const BROWSER_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    pub program: String,
    /// Added to the runner's environment. It must give `DISPLAY`.
    pub env: Vec<(String, String)>,
    /// A sandbox that cannot start is an error, never a reason to go without.
    pub sandbox: bool,
    pub args: Vec<String>,
    /// Opened when Chromium starts with no tabs to restore.
    pub autostart_urls: Vec<String>,
    pub max_tabs: usize,
    pub network: Network,
    /// Whether it will handle credentials. It then loads no code from home or the profile, where apps can write.
    pub has_credentials: bool,
}

/// What Chromium may do without its proxy, and whom it trusts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Network {
    /// Whether its loopback holds only the workspace's own programs, so that the proxy need not judge it.
    pub has_own_localhost: bool,
    /// Whether WebRTC may send UDP, which no proxy sees.
    pub may_use_udp: bool,
    /// Private certificate authorities, as Base64.
    pub authorities: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            program: "chromium".into(),
            env: vec![],
            sandbox: true,
            args: vec![],
            autostart_urls: vec![],
            max_tabs: 32,
            network: Network::default(),
            has_credentials: false,
        }
    }
}

/// The other parts of the workspace that the browser uses.
pub struct Surroundings {
    pub runner: Runner,
    /// Chromium's way into the workspace's proxy.
    pub proxy: Arc<Port>,
    /// Present if the workspace names a profile.
    pub member: Option<Member>,
    pub keyring: Keyring,
    pub notices: mpsc::Sender<Notice>,
}

/// Presses Escape on the display, in the browser's window that has these bounds.
type Escape = Arc<dyn Fn(Rect) -> futures::future::BoxFuture<'static, Result<()>> + Send + Sync>;

#[derive(Clone)]
pub struct Browser(Arc<Shared>);

struct Shared {
    config: Mutex<Config>,
    runner: Runner,
    proxy: Arc<Port>,
    member: Option<Member>,
    keyring: Keyring,
    notices: mpsc::Sender<Notice>,
    lifecycle: tokio::sync::Mutex<lifecycle::Lifecycle>,
    crashed_at: Mutex<Option<Instant>>,
    /// Held while an unloaded tab gets a page or a placeholder, so that none gets two.
    opening: tokio::sync::Mutex<()>,
    /// Held while a placeholder's window is put behind the front tab's, so that no other tab is shown meanwhile.
    stacking: tokio::sync::Mutex<()>,
    is_screen_in_use: watch::Sender<bool>,
    tabs: Mutex<Registry>,
    listed: watch::Sender<Vec<Tab>>,
    pointers: watch::Sender<Vec<Pointer>>,
    escape: std::sync::OnceLock<Escape>,
}

impl Browser {
    /// Starts nothing. The first call that needs Chromium starts it, and each `saved` tab loads when it is needed.
    pub fn new(
        config: Config,
        surroundings: Surroundings,
        saved: Vec<Tab>,
        used: Numbering,
    ) -> Self {
        let mut tabs = Registry::new(used);
        tabs.restore(saved, Cause::Resume);
        Self(Arc::new(Shared {
            config: Mutex::new(config),
            runner: surroundings.runner,
            proxy: surroundings.proxy,
            member: surroundings.member,
            keyring: surroundings.keyring,
            notices: surroundings.notices,
            lifecycle: tokio::sync::Mutex::default(),
            crashed_at: Mutex::default(),
            opening: tokio::sync::Mutex::default(),
            stacking: tokio::sync::Mutex::default(),
            is_screen_in_use: watch::Sender::new(false),
            listed: watch::Sender::new(tabs.saved()),
            tabs: Mutex::new(tabs),
            pointers: watch::Sender::default(),
            escape: std::sync::OnceLock::new(),
        }))
    }

    /// Gives the browser a way to close Chromium's own prompts, which take no input from a debugger.
    pub fn escape_with<F>(&self, press: impl Fn(Rect) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.0
            .escape
            .get_or_init(|| Arc::new(move |bounds| Box::pin(press(bounds))));
    }

    /// Call when a person gives input. The tab in front may now hold their work, so it no longer makes way for new ones.
    pub fn keep_front_tab(&self) {
        if self.0.tabs.lock().is_front_spare() {
            self.0.change_tabs(Registry::keep_front);
        }
    }

    /// Call before input through the display. Chromium then shows its own prompts, until a tool next acts on the tab.
    pub async fn hand_over(&self) {
        self.0.tabs.lock().doubt_front();
        let pages = self.0.tabs.lock().pages();
        join_all(pages.iter().map(|page| page.hand_over())).await;
    }

    /// `max_tabs` applies at once, and the rest when Chromium next starts.
    pub fn configure(&self, config: Config) {
        *self.0.config.lock() = config;
    }

    /// Starts Chromium if it has tabs to reopen or `autostart_urls`.
    pub async fn resume(&self) -> Result<()> {
        if self.0.listed.borrow().is_empty() && self.0.config.lock().autostart_urls.is_empty() {
            return Ok(());
        }
        self.0.chromium().await.map(drop)
    }

    /// Each tab with the bounds of the window that it is in. They are empty if it has no window yet.
    pub async fn windows(&self) -> Vec<(TabId, Rect)> {
        let (pages, absent) = {
            let tabs = self.0.tabs.lock();
            (tabs.pages(), tabs.absent())
        };
        let nowhere = Rect {
            x: 0,
            y: 0,
            width: 0,
            height: 0,
        };
        let locate = async |page: &Arc<Page>| {
            Some((
                page.tab,
                timeout(BROWSER_LIMIT, page.window()).await.ok()?.ok()?,
            ))
        };
        join_all(pages.iter().map(locate))
            .await
            .into_iter()
            .flatten()
            .chain(absent.iter().map(|tab| (tab.id, nowhere)))
            .collect()
    }

    /// Call after dropping the running calls. Once it returns, their input has landed and no button is held.
    pub async fn interrupt(&self) {
        let pages = self.0.tabs.lock().pages();
        let clients = async {
            if !pages.is_empty()
                && let Some(chromium) = self.0.running().await
            {
                chromium.clients.interrupt().await;
            }
        };
        tokio::join!(join_all(pages.iter().map(|page| page.interrupt())), clients);
    }

    /// The tabs, for the caller to store and to give back to [`Self::new`]. Their addresses hold secrets.
    pub fn tabs(&self) -> watch::Receiver<Vec<Tab>> {
        self.0.listed.subscribe()
    }

    /// When Chromium last ended without being asked to.
    pub fn crashed_at(&self) -> Option<Instant> {
        *self.0.crashed_at.lock()
    }

    /// The ids and refs given out so far. The caller must have stored a cover for them before it passes a reply on.
    pub fn numbering(&self) -> Numbering {
        self.0.tabs.lock().numbering.clone()
    }

    /// Where cursors last pointed in the tab that is on the screen. Any other that has a tab is out of sight.
    pub fn pointers(&self) -> watch::Receiver<Vec<Pointer>> {
        self.0.pointers.subscribe()
    }

    /// An ended cursor's isolated tabs close. Its others stay, without an owner, until their room is needed.
    pub fn release(&self, cursor: &CursorId) {
        self.0
            .tabs
            .lock()
            .pages()
            .iter()
            .for_each(|page| page.forget_pointer(cursor));
        for tab in self.0.change_tabs(|tabs| tabs.release(cursor)) {
            self.0.close_tab(tab);
        }
    }

    /// Closes every tab and opens these, as when a checkpoint is restored.
    pub async fn replace_tabs(&self, saved: Vec<Tab>) -> Result<()> {
        let chromium = self.0.running().await;
        if let Err(error) = self.flush().await {
            tracing::warn!(%error, "could not save the tabs that are being replaced");
        }
        let opening = self.0.opening.lock().await;
        for (tab, entry) in self.0.change_tabs(|tabs| tabs.replace(saved)) {
            self.0.dispose(tab, entry);
        }
        drop(opening);
        let Some(chromium) = chromium else {
            return self.resume().await;
        };
        self.0.load_likeliest(&chromium).await?;
        self.0.fill_tab_strip();
        Ok(())
    }

    /// Returns once the profile holds the cookies, session storage and unsent text as they are now, and [`Self::tabs`] is up to date.
    pub async fn flush(&self) -> Result<()> {
        let Some(chromium) = self.0.running().await else {
            return Ok(());
        };
        Ok(timeout(BROWSER_LIMIT, chromium.save_all())
            .await
            .map_err(|_| Fault::Silent)??)
    }

    /// Gives the browser's folder the named profile's data for every site, and not only for those that it has been to.
    pub async fn take_all_logins(&self) -> Result<()> {
        let Some(member) = &self.0.member else {
            return Ok(());
        };
        member.until_joined().await?;
        let lifecycle = self.0.lifecycle.lock().await;
        match lifecycle
            .started()
            .and_then(|chromium| chromium.sharing.clone())
        {
            Some(sharing) => {
                drop(lifecycle);
                Ok(sharing.take_everything().await?)
            }
            None => bring_up_to_date(member, &self.0.runner).await,
        }
    }

    /// Call before Chromium is frozen. The next call then waits for what other members have changed meanwhile.
    pub fn note_freeze(&self) {
        if let Some(sharing) = self.0.ready().and_then(|chromium| chromium.sharing.clone()) {
            sharing.note_freeze();
        }
    }

    /// Closes Chromium cleanly and keeps the tabs. The next call or [`Self::resume`] starts it again.
    pub async fn stop(&self) {
        self.0.stop(false).await;
    }

    /// Like [`Self::stop`], for good.
    pub async fn shutdown(&self) {
        self.0.stop(true).await;
    }
}

impl Shared {
    /// The only way to change the registry, so that watchers miss nothing.
    fn change_tabs<T>(&self, change: impl FnOnce(&mut Registry) -> T) -> T {
        let mut tabs = self.tabs.lock();
        let result = change(&mut tabs);
        let (mut saved, hider) = (tabs.saved(), self.hider());
        for tab in &mut saved {
            hider.hide_in_place(&mut tab.url);
            hider.hide_in_place(&mut tab.title);
        }
        publish(&self.listed, saved);
        publish(&self.pointers, tabs.pointers());
        result
    }

    fn add_tab(
        self: &Arc<Self>,
        owner: Option<CursorId>,
        url: &str,
        is_isolated: bool,
    ) -> Result<TabId> {
        let (entry, limit) = (
            Entry::new(owner.clone(), address::storable(url), is_isolated),
            self.config.lock().max_tabs,
        );
        let (tab, evicted) = self.change_tabs(|tabs| tabs.add(entry, limit))?;
        if let Some((spare, entry)) = evicted {
            self.dispose(spare, entry);
        }
        self.notify(Notice::TabOpened {
            tab,
            cursor: owner,
            url: hide_in_address(&agora_outline::clip(url, 2000)),
        });
        Ok(tab)
    }

    fn close_tab(self: &Arc<Self>, tab: TabId) {
        if let Some(entry) = self.change_tabs(|tabs| tabs.remove(tab)) {
            self.dispose(tab, entry);
        }
    }

    fn dispose(self: &Arc<Self>, tab: TabId, entry: Entry) {
        let heir = self.heir_to_window(None);
        match entry.page {
            Some(page) if heir.is_some() || self.member.is_some() => {
                let this = self.clone();
                tokio::spawn(async move {
                    this.prepare_close(heir).await;
                    page.close();
                });
            }
            Some(page) => page.close(),
            None => {}
        }
        self.notify(Notice::TabClosed { tab });
    }

    /// Chromium forgets the session cookies as its last window closes. So the window is kept for an unloaded
    /// `heir`, or else their latest changes are read first, to be put back afterwards.
    async fn prepare_close(self: &Arc<Self>, heir: Option<TabId>) {
        if let Some(heir) = heir {
            self.keep_window_for(heir).await;
        } else if let Some(chromium) = self.ready() {
            drop(timeout(BROWSER_LIMIT, chromium.read_logins()).await);
        }
    }

    async fn show(&self, page: &Page) -> fault::Outcome<()> {
        page.activate().await?;
        self.change_tabs(|tabs| tabs.put_in_front(page.tab));
        Ok(())
    }

    fn hider(&self) -> Hider {
        self.keyring.hider(Timestamp::now())
    }

    fn note_use(&self, cursor: &CursorId, reference: &Reference, site: &Url, by: CredentialUse) {
        self.notify(Notice::CredentialUsed {
            name: reference.name.clone(),
            key: reference.key.clone(),
            origin: site.origin().ascii_serialization(),
            cursor: cursor.clone(),
            by,
        });
    }

    fn notify(&self, notice: Notice) {
        if let Err(mpsc::error::TrySendError::Full(notice)) = self.notices.try_send(notice) {
            tracing::warn!(?notice, "dropped an event, as the log is behind");
        }
    }
}

fn publish<T: PartialEq>(channel: &watch::Sender<T>, latest: T) {
    channel.send_if_modified(|known| {
        let is_news = *known != latest;
        *known = latest;
        is_news
    });
}
