//! Holds a new page back until its owner's client has set it up, so that routes and scripts apply from its first request.
//!
//! A session that is attached to a page on its way somewhere is not heard until the page has arrived. Only one that
//! Chromium attaches by itself, as it makes the page, is in time. So every new page gets a spare session of that kind,
//! which is given to a client or else ended at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::DetachFromTargetParams;
use serde_json::Value;

use super::hub::{Clients, Hub};
use super::peer::Peer;
use super::targets::text;
use crate::chromium::cdp::Session;
use crate::page::{self, Page};

/// A new page, frame or worker waits this long for a client to set it up.
pub const SETUP_LIMIT: Duration = Duration::from_secs(5);

pub const RUN: &str = "Runtime.runIfWaitingForDebugger";

/// Nothing is kept for the reply, which never comes if the session ends first.
pub fn let_run(session: &Session) {
    session.relay(RUN, Bytes::from_static(b"{}"));
}

#[derive(Default)]
pub struct Holds {
    /// The session with the browser through which the spare ones are attached.
    source: Option<Session>,
    /// The targets of the pages that are waiting.
    pub held: HashSet<String>,
    spares: HashMap<String, Spare>,
}

enum Spare {
    Free(String),
    Taken,
}

impl Holds {
    /// Call before there is any page. Chromium would attach to those too, which takes time and may disturb them.
    pub fn attach_spares_through(&mut self, source: Session) {
        source.post(page::attach_to("page"));
        self.source = Some(source);
    }

    pub fn is_source(&self, session: &str) -> bool {
        self.source
            .as_ref()
            .is_some_and(|source| source.id() == session)
    }

    /// A page and its spare session are announced one after the other, in either order.
    pub fn awaits_spare(&self, page: &str) -> bool {
        self.held.contains(page) && !self.spares.contains_key(page)
    }

    /// Gives the page's spare session, and the one that it was attached through.
    pub fn take_spare(&mut self, page: &str) -> Option<(String, String)> {
        let spare = self
            .spares
            .get_mut(page)
            .filter(|_| self.held.contains(page))?;
        match std::mem::replace(spare, Spare::Taken) {
            Spare::Free(session) => Some((session, self.source.as_ref()?.id().into())),
            Spare::Taken => None,
        }
    }

    fn end_spare(&mut self, page: &str) {
        if let (Some(Spare::Free(session)), Some(source)) = (self.spares.remove(page), &self.source)
        {
            let_run(&source.child(&session));
            source.post(
                DetachFromTargetParams::builder()
                    .session_id(session)
                    .build(),
            );
        }
    }
}

impl Clients {
    /// Shows a new page to its owner's clients, and lets it run once they have set it up.
    pub fn welcome(&self, page: &Arc<Page>) {
        let mut hub = self.lock();
        // A person may have made it as a copy of another tab, with that one's history.
        if hub.shared.tabs.lock().owner(page.tab).is_none() {
            hub.targets.doubt(&page.target);
        }
        hub.look();
        let is_wanted = |peer: &Peer| {
            let seen = peer.find(&page.target);
            seen.is_ok_and(|seen| peer.wants_held(seen))
        };
        if hub.peers.values().any(is_wanted) {
            hub.holds.held.insert(page.target.clone());
            let (this, target) = (self.clone(), page.target.clone());
            tokio::spawn(async move {
                tokio::time::sleep(SETUP_LIMIT).await;
                this.lock().release(&target);
            });
        } else {
            hub.holds.end_spare(&page.target);
            page.run();
        }
        hub.show();
    }

    pub(super) fn hear_of_spare(&self, hub: &mut Hub, attached: &Value) {
        let page = text(&attached["targetInfo"], "targetId").to_owned();
        let spare = Spare::Free(text(attached, "sessionId").into());
        hub.holds.spares.insert(page.clone(), spare);
        let Some(source) = hub.holds.source.clone().filter(|_| !hub.peers.is_empty()) else {
            return hub.holds.end_spare(&page);
        };
        hub.show();
        // By the time of this reply, the page has been welcomed if it ever will be.
        let (this, announced) = (self.clone(), source.send(GetVersionParams::default()));
        tokio::spawn(async move {
            drop(announced.await);
            let holds = &mut this.lock().holds;
            if !holds.held.contains(&page) {
                holds.end_spare(&page);
            }
        });
    }
}

impl Hub {
    /// Lets a new page run, if it was waiting.
    pub fn release(&mut self, target: &str) {
        if !self.holds.held.remove(target) {
            return;
        }
        self.holds.end_spare(target);
        for peer in self.peers.values() {
            let sessions = peer.sessions.iter();
            for (session, _) in sessions.filter(|(_, own)| own.target == target && own.is_waiting) {
                let_run(&peer.browser.child(session));
            }
        }
        let pages = self.shared.tabs.lock().pages();
        if let Some(page) = pages.iter().find(|page| page.target == target) {
            page.run();
        }
    }
}
