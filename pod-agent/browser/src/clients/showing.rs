//! Tells a client of the targets that it may see, as Chromium would if there were no others.
//!
//! A client is never attached to another cursor's tab, not even for a moment. So it cannot hold one up,
//! and a hung one cannot hold it up.

use std::collections::HashSet;
use std::sync::Arc;

use chromiumoxide_cdp::cdp::browser_protocol::target::DetachFromTargetParams;
use serde_json::{Value, json};

use super::message::{Caller, Refusal};
use super::orders::Place;
use super::peer::{Attachment, MAX_SESSIONS, Peer, Then};
use super::targets::{Kind, Seen, Targets};

impl Peer {
    /// Brings every session up to date with `seen`. `held` are the new pages that wait for a client.
    pub fn show(&mut self, targets: &Targets, held: &HashSet<String>) {
        let is_out_of_sight = |session: &Attachment| match session.is_child {
            true => targets.is_inside_by_id(&session.target),
            false => self.find(&session.target).is_err(),
        };
        let lost = self
            .sessions
            .iter()
            .filter(|(_, session)| is_out_of_sight(session));
        for session in lost.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.detach(&session);
        }
        let is_looking =
            |session: &Attachment| session.discovery.is_some() || session.auto_attach.is_some();
        let looking = self
            .sessions
            .iter()
            .filter(|(_, session)| is_looking(session));
        for session in looking.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.discover(&session);
            self.auto_attach(&session, held);
        }
    }

    fn discover(&mut self, session: &str) {
        let discovery = self.sessions.get_mut(session).map(|own| &mut own.discovery);
        let Some(Some((filter, told))) = discovery else {
            return;
        };
        let mut news = Vec::new();
        for (id, _) in told.extract_if(|id, _| self.seen.iter().all(|seen| seen.id != *id)) {
            news.push(("Target.targetDestroyed", json!({ "targetId": id })));
        }
        for target in self.seen.iter().filter(|target| filter.admits(target)) {
            let method = match told.insert(target.id.clone(), target.info.clone()) {
                None => "Target.targetCreated",
                Some(earlier) if Arc::ptr_eq(&earlier, &target.info) => continue,
                Some(_) if target.kind == Kind::Browser => continue,
                Some(_) => "Target.targetInfoChanged",
            };
            news.push((method, json!({ "targetInfo": target.describe() })));
        }
        for (method, params) in news {
            self.tell(session, method, &params);
        }
    }

    fn auto_attach(&mut self, session: &str, held: &HashSet<String>) {
        let Some(parent) = self.sessions.get_mut(session) else {
            return;
        };
        let Some((wanted, done)) = &mut parent.auto_attach else {
            return;
        };
        let is_below = |target: &Seen| match parent.kind {
            Kind::Tab => target.kind == Kind::Page && target.tab == parent.tab,
            _ => matches!(target.kind, Kind::Tab | Kind::Page | Kind::SiteWorker),
        };
        done.retain(|id| self.seen.iter().any(|seen| seen.id == *id));
        let mut new = Vec::new();
        for target in &self.seen {
            if is_below(target) && wanted.filter.admits(target) && done.insert(target.id.clone()) {
                new.push(target.clone());
            }
        }
        let holds_new_pages = wanted.holds_new_pages;
        for target in new {
            let page = target.info["targetId"].as_str();
            let is_held = holds_new_pages && page.is_some_and(|page| held.contains(page));
            self.attach(session, target, is_held, None);
        }
    }

    /// Whether a new page should wait until this client has set it up.
    pub fn wants_held(&self, page: &Seen) -> bool {
        let related = self.seen.iter().filter(|seen| seen.tab == page.tab);
        let wishes = self
            .sessions
            .values()
            .filter(|own| own.kind == Kind::Browser);
        wishes
            .filter_map(|session| session.auto_attach.as_ref())
            .any(|(wanted, _)| {
                wanted.holds_new_pages && related.clone().any(|seen| wanted.filter.admits(seen))
            })
    }

    pub fn attach(&mut self, parent: &str, target: Seen, is_held: bool, caller: Option<Caller>) {
        if let Some(caller) = caller
            .as_ref()
            .filter(|_| self.sessions.len() >= MAX_SESSIONS)
        {
            let full = format!("a connection can have {MAX_SESSIONS} sessions; detach from some");
            return self.reply(caller, Err(Refusal::new(full)));
        }
        if matches!(target.kind, Kind::Browser | Kind::Tab) {
            let session = self.make_up_session();
            return self.add_session(session, parent, &target, is_held, caller);
        }
        let params = json!({ "targetId": target.id, "flatten": true });
        let then = Then::Attached {
            parent: parent.into(),
            target,
            is_held,
        };
        self.ask_browser("Target.attachToTarget", &params, caller, then);
    }

    pub fn add_session(
        &mut self,
        session: String,
        parent: &str,
        target: &Seen,
        is_held: bool,
        caller: Option<Caller>,
    ) {
        // Either may have gone while Chromium was attaching.
        let current = self.find(&target.id).cloned();
        let Some(target) = current.ok().filter(|_| self.sessions.contains_key(parent)) else {
            self.detach_in_chromium(self.root.id(), &session);
            if let Some(caller) = caller {
                self.reply(&caller, Err(Refusal::no_target()));
            }
            return;
        };
        let attachment = Attachment::new(Some(parent), &target);
        self.sessions.insert(session.clone(), attachment);
        let mut info = target.describe();
        info["attached"] = true.into();
        let params =
            json!({ "sessionId": session, "targetInfo": info, "waitingForDebugger": is_held });
        self.tell(parent, "Target.attachedToTarget", &params);
        if let Some(caller) = caller {
            self.reply(&caller, Ok(json!({ "sessionId": session })));
        }
    }

    /// Ends a session and those below it, and tells the client.
    pub fn detach(&mut self, session: &str) {
        let Some(ended) = self.sessions.remove(session) else {
            return;
        };
        let is_below = |other: &Attachment| other.parent.as_deref() == Some(session);
        let below = self.sessions.iter().filter(|(_, other)| is_below(other));
        for child in below.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.detach(&child);
        }
        let parent = ended.parent.unwrap_or_default();
        match ended.place {
            Place::Browser => {}
            _ if ended.is_child => self.detach_in_chromium(&parent, session),
            _ => self.detach_in_chromium(self.root.id(), session),
        }
        self.hand.forget(session);
        self.released.extend(ended.tab);
        let params = json!({ "sessionId": session, "targetId": ended.target });
        self.tell(&parent, "Target.detachedFromTarget", &params);
        self.abandon(session);
    }

    /// Chromium refuses this for a session that it has ended itself, which does no harm.
    pub fn detach_in_chromium(&self, parent: &str, session: &str) {
        let detach = DetachFromTargetParams::builder().session_id(session.to_owned());
        self.root.child(parent).post(detach.build());
    }

    /// Takes on a frame or worker that Chromium has attached below one of the client's sessions.
    pub fn add_child(&mut self, parent: &str, attached: &Value) {
        let Some(above) = self.sessions.get(parent) else {
            return;
        };
        let child = Attachment {
            target: super::targets::text(&attached["targetInfo"], "targetId").into(),
            kind: Kind::Part,
            tab: above.tab,
            place: above.place,
            is_child: true,
            is_waiting: attached["waitingForDebugger"] == true,
            ..Attachment::new(Some(parent), &Seen::browser())
        };
        let session = super::targets::text(attached, "sessionId");
        self.sessions.insert(session.into(), child);
        self.tell(parent, "Target.attachedToTarget", attached);
    }
}
