//! Lets a client in, with its cursor's tabs loaded and ready to be attached.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use agora_api::{CdpVersion, Code, CursorId, Error, Result};
use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToBrowserTargetParams, GetBrowserContextsParams,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use futures::FutureExt;
use futures::future::join_all;
use serde::Deserialize;
use tokio::time::timeout;

use super::Client;
use super::hub::{Clients, Hub};
use super::peer::Peer;
use crate::chromium::cdp::Session;
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::loading::Need;
use crate::page::{Activity, Health, Page};
use crate::{BROWSER_LIMIT, Browser, CALL_LIMIT, Shared};

const MAX_CLIENTS: usize = 64;
const MAX_CLIENTS_OF_CURSOR: usize = 16;
/// A page that takes longer than this to answer is left out until it does. Playwright would wait for it for ever.
const ANSWER_LIMIT: Duration = Duration::from_secs(2);

decoded! {
    Contexts { default_browser_context_id: Option<String> }
}

impl Browser {
    /// Starts Chromium if need be. The caller adds the address of the WebSocket.
    pub async fn version(&self) -> Result<CdpVersion> {
        let chromium = self.0.chromium().await?;
        let asked = timeout(
            BROWSER_LIMIT,
            chromium.session.send(GetVersionParams::default()),
        );
        let version = asked.await.map_err(|_| Fault::Silent)??;
        Ok(CdpVersion {
            browser: version.product,
            protocol_version: version.protocol_version,
            user_agent: version.user_agent,
            v8_version: version.js_version,
            web_socket_debugger_url: String::new(),
        })
    }

    /// Gives a client of the DevTools protocol its own view of the browser. That ends when it is dropped.
    pub async fn connect(&self, cursor: &CursorId) -> Result<Client> {
        // A task of its own, so that a caller who gives up leaves no tab half loaded.
        let connecting = tokio::spawn(connect(self.0.clone(), cursor.clone()));
        let joined = timeout(CALL_LIMIT, connecting)
            .await
            .map_err(|_| Fault::Silent)?;
        Ok(joined.map_err(|error| Error::new(Code::Internal, error.to_string()))??)
    }
}

async fn connect(shared: Arc<Shared>, cursor: CursorId) -> Outcome<Client> {
    let chromium = shared.chromium().await?;
    let clients = &chromium.clients;
    clients.lock().check_room(&cursor)?;
    chromium.wait_for_logins().await;
    let pages = load_tabs(&shared, &cursor).await;
    join_all(pages.iter().map(|page| clients.check_history(page))).await;
    let hung = join_all(pages.iter().map(|page| clients.unless_it_answers(page))).await;
    let hung: HashSet<_> = hung.into_iter().flatten().collect();

    let mut hub = clients.lock();
    let is_running = !chromium.was_closed() && chromium.session.is_connected();
    let browser = hub.browser.clone().filter(|_| is_running);
    let browser = browser.ok_or(Fault::Disconnected)?;
    hub.check_room(&cursor)?;
    // A page may have answered meanwhile.
    let hung = hung
        .into_iter()
        .filter(|page| hub.probes.contains_key(page));
    let peer = Peer::new(cursor.clone(), browser, hung.collect());
    let outbox = peer.outbox.clone();
    hub.last_peer += 1;
    let id = hub.last_peer;
    hub.peers.insert(id, peer);
    hub.refresh();
    drop(hub);
    Ok(Client {
        shared,
        chromium,
        cursor,
        id,
        outbox,
        long_waits: AtomicUsize::new(0),
    })
}

/// A client learns a tab's address from its page, so each must have arrived. One that a tool would refuse to load stays hidden.
async fn load_tabs(shared: &Arc<Shared>, cursor: &CursorId) -> Vec<Arc<Page>> {
    let own: Vec<_> = shared.tabs.lock().owned_by(cursor).collect();
    let mut pages = Vec::new();
    for tab in own {
        match shared.load(tab, Need::Use).await {
            Ok(()) => pages.extend(shared.tabs.lock().page(tab)),
            Err(error) => tracing::debug!(%error, %tab, "a client is not shown this tab"),
        }
    }
    let arrivals = pages
        .iter()
        .map(|page| page.wait_while(Activity::loading_until));
    drop(timeout(BROWSER_LIMIT, join_all(arrivals)).await);
    pages
}

impl Hub {
    fn check_room(&self, cursor: &CursorId) -> Result<()> {
        let own = self.peers.values().filter(|peer| peer.cursor == *cursor);
        if own.count() < MAX_CLIENTS_OF_CURSOR && self.peers.len() < MAX_CLIENTS {
            return Ok(());
        }
        Err(Error::new(
            Code::LimitReached,
            format!(
                "a cursor can have {MAX_CLIENTS_OF_CURSOR} CDP connections, and a workspace {MAX_CLIENTS}; close one"
            ),
        ))
    }
}

impl Clients {
    /// Call as Chromium starts. Attaching to the browser takes longer with each tab, so it is done once for all clients.
    pub async fn prepare(&self, own: &Session) -> Outcome<()> {
        let attach = || own.send(AttachToBrowserTargetParams::default());
        let contexts = own.send_as::<Contexts, _>(GetBrowserContextsParams::default());
        let (for_clients, for_spares, contexts) = tokio::try_join!(attach(), attach(), contexts)?;
        let mut hub = self.lock();
        hub.browser = Some(own.child(for_clients.session_id.inner()));
        hub.shared_context = contexts.default_browser_context_id;
        hub.holds
            .attach_spares_through(own.child(for_spares.session_id.inner()));
        Ok(())
    }

    /// Gives the page's target if a script keeps it busy, it shows a dialog or it has crashed.
    async fn unless_it_answers(&self, page: &Arc<Page>) -> Option<String> {
        let answer = self
            .lock()
            .probes
            .entry(page.target.clone())
            .or_insert_with(|| {
                let asking = tokio::spawn(self.clone().show_once_it_answers(page.clone()));
                asking.map(drop).boxed().shared()
            })
            .clone();
        let is_blocked = page.activity().is_blocked();
        let is_hung = is_blocked || timeout(ANSWER_LIMIT, answer).await.is_err();
        is_hung.then(|| page.target.clone())
    }

    async fn show_once_it_answers(self, page: Arc<Page>) {
        let is_gone = |health| matches!(health, Health::Closed | Health::BrowserLost);
        page.until(|activity| !activity.is_blocked() || is_gone(activity.health))
            .await;
        drop(page.session.send(EvaluateParams::new("0")).await);
        let mut hub = self.lock();
        hub.probes.remove(&page.target);
        let mut was_hidden = false;
        for peer in hub.peers.values_mut() {
            was_hidden |= peer.hung.remove(&page.target);
        }
        if was_hidden {
            hub.refresh();
        }
    }
}
