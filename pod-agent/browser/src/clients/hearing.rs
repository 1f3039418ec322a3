//! Passes Chromium's replies and events to the clients that they are for.
//!
//! This runs as the pipe is read, so clients get everything in Chromium's order. Nothing here waits.

use serde_json::{Value, json};

use super::holding::{SETUP_LIMIT, let_run};
use super::hub::{Clients, Hub};
use super::message::{self, Refusal};
use super::peer::{Asked, Peer, PeerId, Then};
use super::targets::text;
use crate::chromium::cdp::Incoming;
use crate::chromium::decode;
use crate::sharing::WITNESS_DOMAIN;

/// Backlogs are added up only once some client's is at least this.
const NOTABLE_BACKLOG: usize = 1 << 20;

impl Clients {
    /// Returns whether the message was a client's, and so is of no concern to the rest of the browser.
    pub fn hear(&self, incoming: &Incoming<'_>) -> bool {
        let mut hub = self.lock();
        let hearer = match (incoming.id, incoming.method.zip(incoming.params)) {
            (Some(id), _) => hub.hear_reply(id, incoming),
            (None, Some((method, params))) => {
                let session = incoming.session_id.unwrap_or_default();
                let is_for_all = hub.browser.as_ref().is_some_and(|all| all.id() == session);
                if is_for_all || hub.holds.is_source(session) {
                    self.hear_of_session(&mut hub, session, method, params.get());
                    return true;
                }
                let hearer = hub.owner_of(session);
                match hearer {
                    Some(id) => self.pass_event(&mut hub, id, session, method, params.get()),
                    None => hub.overhear(session, method, params.get()),
                }
                hearer
            }
            (None, None) => None,
        };
        let peer = hearer.and_then(|id| hub.peers.get(&id));
        if peer.is_some_and(|peer| peer.outbox.bytes() > NOTABLE_BACKLOG) {
            hub.keep_backlog_in_bounds();
        }
        hearer.is_some()
    }

    fn hear_of_session(&self, hub: &mut Hub, through: &str, method: &str, params: &str) {
        let params: Value = decode(params).unwrap_or_default();
        match method {
            "Target.attachedToTarget" if hub.holds.is_source(through) => {
                self.hear_of_spare(hub, &params)
            }
            // The client is told once the command that asked for this has been answered.
            "Target.attachedToTarget" => hub.targets.update(&params["targetInfo"]),
            "Target.detachedFromTarget" => {
                for peer in hub.peers.values_mut() {
                    peer.detach(text(&params, "sessionId"));
                }
            }
            _ => {}
        }
    }

    fn pass_event(&self, hub: &mut Hub, id: PeerId, session: &str, method: &str, params: &str) {
        match method {
            "Tracing.dataCollected" => return hub.gather_trace(session, params),
            "Tracing.tracingComplete" => {
                return hub.finish_trace(id, session, decode(params).unwrap_or_default());
            }
            _ => {}
        }
        let Some(peer) = hub.peers.get_mut(&id) else {
            return;
        };
        if !method.starts_with("Target.") {
            return peer.outbox.push(message::event(session, method, params));
        }
        let params: Value = decode(params).unwrap_or_default();
        let (child, info) = (text(&params, "sessionId"), &params["targetInfo"]);
        match method {
            "Target.detachedFromTarget" => peer.detach(child),
            "Target.attachedToTarget" => {
                let is_part = matches!(text(info, "type"), "iframe" | "worker" | "worklet");
                if is_part && !hub.targets.is_inside(info) {
                    peer.add_child(session, &params);
                    self.release_in_time(id, child);
                } else {
                    peer.pass_over(session, child);
                }
            }
            _ => {}
        }
    }

    /// A frame or worker must not wait for ever for a client that is stuck, since a person may be using its tab.
    fn release_in_time(&self, id: PeerId, session: &str) {
        let (this, session) = (self.clone(), session.to_owned());
        tokio::spawn(async move {
            tokio::time::sleep(SETUP_LIMIT).await;
            if let Some(peer) = this.lock().peers.get(&id)
                && peer
                    .sessions
                    .get(&session)
                    .is_some_and(|own| own.is_waiting)
            {
                let_run(&peer.browser.child(&session));
            }
        });
    }
}

impl Hub {
    fn owner_of(&self, session: &str) -> Option<PeerId> {
        let mut peers = self.peers.iter().filter(|_| !session.is_empty());
        let (id, _) = peers.find(|(_, peer)| peer.sessions.contains_key(session))?;
        Some(*id)
    }

    /// Follows the targets and frames through the events of Agora's own sessions.
    fn overhear(&mut self, session: &str, method: &str, params: &str) {
        let read = || decode::<Value>(params).unwrap_or_default();
        let has_changed = match (session, method) {
            ("", "Target.targetCreated") => {
                self.targets.add(read()["targetInfo"].take());
                true
            }
            ("", "Target.targetInfoChanged") => {
                self.targets.update(&read()["targetInfo"]);
                true
            }
            ("", "Target.targetDestroyed") => {
                self.targets.remove(text(&read(), "targetId"));
                true
            }
            ("", "Target.targetCrashed") => {
                self.peers
                    .values()
                    .for_each(|peer| peer.tell_of_crash(&read()));
                false
            }
            (_, "Page.frameStartedNavigating") => {
                let departure = read();
                self.targets
                    .depart(text(&departure, "frameId"), text(&departure, "url"))
            }
            (_, "Page.frameNavigated") => {
                let frame = &read()["frame"];
                self.targets.arrive(text(frame, "id"), text(frame, "url"))
            }
            ("", "Browser.downloadWillBegin" | "Browser.downloadProgress") => {
                self.hear_of_download(method, read());
                false
            }
            _ => false,
        };
        if has_changed {
            self.refresh();
        }
    }

    /// Returns the client that had asked.
    fn hear_reply(&mut self, id: u64, incoming: &Incoming<'_>) -> Option<PeerId> {
        if self.unwanted_sessions.remove(&id)
            && let Some((browser, result)) = self.browser.as_ref().zip(incoming.result)
        {
            let attached: Value = decode(result.get()).unwrap_or_default();
            browser.relay("Target.detachFromTarget", attached.to_string().into());
        }
        let (asker, Asked { caller, then, .. }) = self
            .peers
            .iter_mut()
            .find_map(|(asker, peer)| Some((*asker, peer.take_asked(id)?)))?;
        if let Then::Detach { through, session } = &then {
            self.peers[&asker].detach_in_chromium(through, session);
        }
        let Some(result) = incoming.result.map(|result| result.get()) else {
            let error = incoming.error.map_or("{}", |error| error.get());
            if let Some(caller) = caller {
                let reply = match decode::<Refusal>(error) {
                    Ok(refusal) if refusal == Refusal::no_session() => caller.reply(Err(refusal)),
                    _ => caller.relay("error", error),
                };
                self.peers[&asker].outbox.push(reply);
            }
            return Some(asker);
        };
        let read = || decode::<Value>(result).unwrap_or_default();
        if matches!(then, Then::ListTargets(_) | Then::Describe(_)) {
            // Chromium has no event for most changes of title.
            for info in read()["targetInfos"].as_array().into_iter().flatten() {
                self.targets.update(info);
            }
            self.refresh();
        }
        let peer = self.peers.get_mut(&asker)?;
        let outcome = match then {
            Then::Relay | Then::RelayAfterInput | Then::Detach { .. } => {
                if let Some(caller) = caller {
                    peer.outbox.push(caller.relay("result", result));
                }
                return Some(asker);
            }
            Then::Attached(attachment) => {
                let session = text(&read(), "sessionId").into();
                peer.add_session(session, *attachment, caller);
                return Some(asker);
            }
            Then::RelayCookies => Ok(without_witness(read())),
            Then::Reply(result) => Ok(result),
            Then::ListTargets(filter) => {
                let listed = peer.seen.iter().filter(|target| filter.admits(target));
                let infos: Vec<_> = listed.map(|target| target.describe()).collect();
                Ok(json!({ "targetInfos": infos }))
            }
            Then::Describe(target) => describe(peer, &target),
        };
        peer.reply(&caller?, outcome);
        Some(asker)
    }
}

impl Peer {
    fn tell_of_crash(&self, crash: &Value) {
        for (id, session) in &self.sessions {
            if let Some((_, told)) = &session.discovery
                && told.contains_key(text(crash, "targetId"))
            {
                self.tell(id, "Target.targetCrashed", crash);
            }
        }
    }
}

pub fn describe(peer: &Peer, target: &str) -> Result<Value, Refusal> {
    Ok(json!({ "targetInfo": peer.find(target)?.describe() }))
}

fn without_witness(mut result: Value) -> Value {
    if let Some(cookies) = result["cookies"].as_array_mut() {
        cookies.retain(|cookie| cookie["domain"] != WITNESS_DOMAIN);
    }
    result
}
