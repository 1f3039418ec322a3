//! Tells a client of the targets that it may see, as Chromium would if there were no others.
//!
//! A client is never attached to another cursor's tab, not even for a moment. So it cannot hold one up,
//! and a hung one cannot hold it up.

use std::sync::Arc;

use chromiumoxide_cdp::cdp::browser_protocol::target::DetachFromTargetParams;
use serde_json::{Value, json};

use super::holding::{Holds, RUN};
use super::message::{Caller, Refusal};
use super::peer::{Attachment, MAX_SESSIONS, Peer, Then};
use super::targets::{Kind, Seen, Targets};

impl Peer {
    /// Brings every session up to date with `seen`.
    pub fn show(&mut self, targets: &Targets, holds: &mut Holds) {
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
            self.auto_attach(&session, holds);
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

    fn auto_attach(&mut self, session: &str, holds: &mut Holds) {
        let Some(parent) = self.sessions.get_mut(session) else {
            return;
        };
        let Some((wanted, done)) = &mut parent.auto_attach else {
            return;
        };
        let is_below = |target: &&Seen| match parent.kind {
            Kind::Tab => target.kind == Kind::Page && target.tab == parent.tab,
            _ => matches!(target.kind, Kind::Tab | Kind::Page | Kind::SiteWorker),
        };
        done.retain(|id| self.seen.iter().any(|seen| seen.id == *id));
        let mut new = Vec::new();
        for target in self.seen.iter().filter(is_below) {
            let is_ready = wanted.filter.admits(target) && !holds.awaits_spare(&target.id);
            if is_ready && done.insert(target.id.clone()) {
                new.push(target.clone());
            }
        }
        let holds_new_pages = wanted.holds_new_pages;
        for target in new {
            match holds_new_pages
                .then(|| holds.take_spare(&target.id))
                .flatten()
            {
                Some((spare, through)) => {
                    let attachment = Attachment {
                        through,
                        is_waiting: true,
                        ..Attachment::new(Some(session), &target)
                    };
                    self.add_session(spare, attachment, None);
                }
                None => self.attach(session, target, None),
            }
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

    pub fn attach(&mut self, parent: &str, target: Seen, caller: Option<Caller>) {
        if let Some(caller) = caller
            .as_ref()
            .filter(|_| self.sessions.len() >= MAX_SESSIONS)
        {
            let full = format!("a connection can have {MAX_SESSIONS} sessions; detach from some");
            return self.reply(caller, Err(Refusal::new(full)));
        }
        if matches!(target.kind, Kind::Browser | Kind::Tab) {
            let session = self.make_up_session();
            return self.add_session(session, Attachment::new(Some(parent), &target), caller);
        }
        let params = json!({ "targetId": target.id, "flatten": true });
        let attachment = Attachment {
            through: self.browser.id().into(),
            ..Attachment::new(Some(parent), &target)
        };
        self.ask_browser(
            "Target.attachToTarget",
            &params,
            caller,
            Then::Attached(attachment.into()),
        );
    }

    pub fn add_session(&mut self, session: String, attachment: Attachment, caller: Option<Caller>) {
        let parent = attachment.parent.clone().unwrap_or_default();
        // Either may have gone while Chromium was attaching.
        let target = self.find(&attachment.target).ok();
        let Some(target) = target.filter(|_| self.sessions.contains_key(&parent)) else {
            self.detach_in_chromium(&attachment.through, &session);
            if let Some(caller) = caller {
                self.reply(&caller, Err(Refusal::no_target()));
            }
            return;
        };
        let mut info = target.describe();
        info["attached"] = true.into();
        let params = json!({ "sessionId": session, "targetInfo": info, "waitingForDebugger": attachment.is_waiting });
        self.tell(&parent, "Target.attachedToTarget", &params);
        if let Some(caller) = caller {
            self.reply(&caller, Ok(json!({ "sessionId": session })));
        }
        self.sessions.insert(session, attachment);
    }

    /// Ends a session and those below it, and tells the client.
    pub fn detach(&mut self, session: &str) {
        let Some(ended) = self.sessions.remove(session) else {
            return self.abandon(session);
        };
        let is_below = |other: &Attachment| other.parent.as_deref() == Some(session);
        let below = self.sessions.iter().filter(|(_, other)| is_below(other));
        for child in below.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.detach(&child);
        }
        let parent = ended.parent.unwrap_or_default();
        self.detach_in_chromium(&ended.through, session);
        self.hand.forget(session);
        let params = json!({ "sessionId": session, "targetId": ended.target });
        self.tell(&parent, "Target.detachedFromTarget", &params);
        self.abandon(session);
    }

    /// Chromium refuses this for a session that it has ended itself, which does no harm.
    pub fn detach_in_chromium(&self, through: &str, session: &str) {
        if through.is_empty() {
            return;
        }
        let detach = DetachFromTargetParams::builder().session_id(session.to_owned());
        self.browser.child(through).post(detach.build());
    }

    /// Ends a session that the client may not have. A service worker would wait for ever if that came before it had started.
    pub fn pass_over(&mut self, through: &str, session: &str) {
        let then = Then::Detach {
            through: through.into(),
            session: session.into(),
        };
        self.ask(&self.browser.child(session), RUN, "{}".into(), None, then);
    }

    /// Takes on a frame or worker that Chromium has attached below one of the client's sessions.
    pub fn add_child(&mut self, parent: &str, attached: &Value) {
        let Some(above) = self.sessions.get(parent) else {
            return;
        };
        let child = Attachment {
            target: super::targets::text(&attached["targetInfo"], "targetId").into(),
            through: parent.into(),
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
