//! All the clients of one run of Chromium.
//!
//! One lock guards them. It is never held across a wait, and is taken before the registry's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agora_api::{CursorId, TabId};
use chromiumoxide_cdp::cdp::browser_protocol::browser::ResetPermissionsParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::DisposeBrowserContextParams;
use futures::future::{BoxFuture, Shared as SharedFuture};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::downloads::Downloads;
use super::holding::Holds;
use super::orders::Contexts;
use super::outbox::Ending;
use super::peer::{Peer, PeerId};
use super::targets::{Held, Kind, Seen, Targets};
use super::trace::Trace;
use crate::Shared;
use crate::chromium::cdp::Session;
use crate::page::Page;

/// When all clients together are further behind than this, the one that is furthest behind is closed.
const MAX_BACKLOG: usize = 128 << 20;

#[derive(Clone)]
pub struct Clients(Arc<Mutex<Hub>>);

pub struct Hub {
    pub shared: Arc<Shared>,
    pub targets: Targets,
    /// The session through which clients reach the browser. It is absent until Chromium has started.
    pub browser: Option<Session>,
    pub peers: HashMap<PeerId, Peer>,
    pub last_peer: PeerId,
    /// The commands that were attaching a client as it left. Their sessions must be ended.
    pub unwanted_sessions: HashSet<u64>,
    pub downloads: Downloads,
    pub shared_context: Option<String>,
    pub holds: Holds,
    pub trace: Trace,
    pub has_history_to_check: Arc<Notify>,
    /// The question that each hung page has yet to answer, by its target.
    pub probes: HashMap<String, SharedFuture<BoxFuture<'static, ()>>>,
}

impl Clients {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self(Arc::new(Mutex::new(Hub {
            shared,
            targets: Targets::default(),
            browser: None,
            peers: HashMap::new(),
            last_peer: 0,
            unwanted_sessions: HashSet::new(),
            downloads: Downloads::default(),
            shared_context: None,
            holds: Holds::default(),
            trace: Trace::default(),
            has_history_to_check: Arc::default(),
            probes: HashMap::new(),
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Hub> {
        self.0.lock()
    }

    /// Tabs change hands and are loaded without any event of Chromium's.
    pub async fn follow_tabs(&self) {
        let mut tabs = self.lock().shared.listed.subscribe();
        while tabs.changed().await.is_ok() {
            self.lock().refresh();
        }
    }

    /// Call when a tab has been sealed, or is so no longer.
    pub fn refresh(&self) {
        self.lock().refresh();
    }

    pub fn service_workers(&self, test: impl Fn(&url::Url) -> bool) -> Vec<String> {
        self.lock().targets.service_workers(test)
    }

    pub fn has_session_in(&self, tab: TabId) -> bool {
        let hub = self.lock();
        let mut sessions = hub.peers.values().flat_map(|peer| peer.sessions.values());
        sessions.any(|session| session.tab == Some(tab) && session.kind != Kind::Tab)
    }

    /// A context that a client has made lasts for as long as that client, even without pages.
    pub fn keeps_context(&self, context: &str) -> bool {
        let hub = self.lock();
        hub.peers
            .values()
            .any(|peer| peer.contexts.contains_key(context))
    }

    pub fn end_all(&self, ending: Ending) {
        let mut hub = self.lock();
        for id in hub.peers.keys().copied().collect::<Vec<_>>() {
            hub.peers[&id].outbox.end(ending);
            hub.remove(id);
        }
    }
}

impl Hub {
    pub fn refresh(&mut self) {
        self.look();
        self.show();
    }

    /// Works out what each client may see now.
    pub fn look(&mut self) {
        if self.peers.is_empty() {
            return;
        }
        if !self.histories_to_check().is_empty() {
            self.has_history_to_check.notify_one();
        }
        let mut by_cursor = HashMap::new();
        for peer in self.peers.values() {
            by_cursor
                .entry(peer.cursor.clone())
                .or_insert_with(|| self.seen_by(&peer.cursor));
        }
        for peer in self.peers.values_mut() {
            let seen: &Vec<Seen> = &by_cursor[&peer.cursor];
            let is_hung = |page: &&Seen| page.kind == Kind::Page && peer.hung.contains(&page.id);
            let hung: Vec<_> = seen.iter().filter(is_hung).map(|page| page.tab).collect();
            let answering = seen.iter().filter(|target| !hung.contains(&target.tab));
            peer.seen.truncate(1);
            peer.seen.extend(answering.cloned());
        }
    }

    pub fn show(&mut self) {
        for peer in self.peers.values_mut() {
            peer.show(&self.targets, &mut self.holds);
        }
        self.forget_orphaned_trace();
    }

    fn seen_by(&self, cursor: &CursorId) -> Vec<Seen> {
        let mut held = Vec::new();
        let tabs = self.shared.tabs.lock();
        for page in tabs
            .pages()
            .iter()
            .filter(|page| !tabs.is_placeholder(page))
        {
            held.push(Held {
                tab: page.tab,
                target: page.target.clone(),
                is_isolated: tabs.is_isolated(page.tab),
                is_own: tabs.owner(page.tab).as_ref() == Some(cursor) && !page.family.is_sealed(),
            });
        }
        drop(tabs);
        self.targets.seen_by(&held, &self.contexts_of(cursor).own)
    }

    /// A cursor's own contexts are those that its clients have made, and those of its isolated tabs.
    pub fn contexts_of(&self, cursor: &CursorId) -> Contexts {
        let clients = self.peers.values().filter(|peer| peer.cursor == *cursor);
        let mut own: Vec<_> = clients
            .flat_map(|peer| peer.contexts.keys().cloned())
            .collect();
        let tabs = self.shared.tabs.lock();
        for page in tabs.pages() {
            if tabs.is_isolated(page.tab) && tabs.owner(page.tab).as_ref() == Some(cursor) {
                own.extend(page.context.clone());
            }
        }
        own.sort();
        own.dedup();
        Contexts {
            shared: self.shared_context.clone(),
            own,
        }
    }

    pub fn pages_in(&self, context: &str) -> Vec<Arc<Page>> {
        let mut pages = self.shared.tabs.lock().pages();
        pages.retain(|page| page.context.as_deref() == Some(context));
        pages
    }

    /// Call before a context is disposed of, so that its tabs count as closed and not as lost.
    pub fn give_up_context(&mut self, context: &str) {
        for page in self.pages_in(context) {
            page.update(|activity| activity.is_closing = true);
        }
        for peer in self.peers.values_mut() {
            peer.contexts.remove(context);
        }
    }

    pub fn keep_backlog_in_bounds(&self) {
        let outboxes = self.peers.values().map(|peer| &peer.outbox);
        if outboxes.clone().map(|outbox| outbox.bytes()).sum::<usize>() > MAX_BACKLOG
            && let Some(furthest_behind) = outboxes.max_by_key(|outbox| outbox.bytes())
        {
            furthest_behind.end(Ending::TooSlow);
        }
    }

    /// Ends a client's sessions and its empty contexts. Returns those with tabs that it wanted to end with it.
    pub fn remove(&mut self, id: PeerId) -> Vec<String> {
        let Some(mut peer) = self.peers.remove(&id) else {
            return Vec::new();
        };
        peer.let_go_of_mouse();
        // Ending a session undoes all that was set up through it, and ends those below it.
        for (id, session) in peer.sessions.iter().filter(|(_, own)| !own.is_child) {
            peer.detach_in_chromium(&session.through, id);
            self.release(&session.target);
        }
        self.unwanted_sessions.extend(peer.attachings());
        for context in peer.permitted_in {
            peer.browser.post(ResetPermissionsParams {
                browser_context_id: context.map(Into::into),
            });
        }
        self.forget_orphaned_trace();
        let mut doomed = Vec::new();
        for (context, ends_with_client) in peer.contexts {
            if self.pages_in(&context).is_empty() {
                peer.browser.post(DisposeBrowserContextParams::new(context));
            } else if ends_with_client {
                doomed.push(context);
            }
        }
        doomed
    }
}
