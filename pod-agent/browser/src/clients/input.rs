//! What a client's input means for others: its pointer on the screen, and a clean stop for a takeover.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::hub::Clients;
use super::message::Command;
use super::peer::{Peer, Then};
use super::targets::Kind;
use crate::Shared;
use crate::page::{Activity, Point, Viewport};

/// How long a takeover waits for a page to take the input that it has been sent.
const DELIVERY_LIMIT: Duration = Duration::from_secs(2);
/// Windows move, so a tab's place on the screen is looked up again after this long.
const LOCATE_EVERY: Duration = Duration::from_secs(1);
const CHOOSER: &str = "Page.setInterceptFileChooserDialog";

#[derive(Default)]
pub struct Hand {
    /// The press of the button that is down, by its session.
    pressed: HashMap<String, Value>,
    /// Whether a click has begun and not ended.
    pub is_clicking: bool,
    /// The commands by which sessions have asked to meet their pages' requests for files.
    choosers: HashMap<String, Value>,
    /// Whether those requests go to a person for now.
    is_handed_over: bool,
    emulated: HashSet<String>,
    located: Option<(String, Instant)>,
}

impl Hand {
    pub fn forget(&mut self, session: &str) {
        self.pressed.remove(session);
        self.choosers.remove(session);
        self.emulated.remove(session);
    }
}

impl Command {
    pub fn is_input(&self) -> bool {
        self.method.starts_with("Input.")
    }

    pub fn is_of_mouse(&self) -> bool {
        self.method == "Input.dispatchMouseEvent"
    }

    /// Before it presses, Playwright has the page swallow every click that misses its target. A person's
    /// clicks would be swallowed too, if Playwright were stopped between that and its own.
    fn sets_trap_for_clicks(&self) -> bool {
        self.method == "Runtime.callFunctionOn"
            && memchr::memmem::find(&self.params, b"setupHitTargetInterceptor").is_some()
    }
}

impl Peer {
    /// Call for each command that goes on to a page.
    pub fn follow_input(&mut self, shared: &Arc<Shared>, command: &Command) {
        let session = &command.caller.session;
        let params = || command.read_params().unwrap_or_default();
        if command.is_input() {
            let tab = self.sessions.get(session).and_then(|own| own.tab);
            let page = tab.and_then(|tab| shared.tabs.lock().page(tab));
            page.inspect(|page| page.update(Activity::allow_for_popup));
        }
        match command.method.as_str() {
            "Input.dispatchMouseEvent" => self.follow_mouse(shared, session, params()),
            "Emulation.setDeviceMetricsOverride" => {
                self.hand.emulated.insert(session.clone());
            }
            "Emulation.clearDeviceMetricsOverride" => drop(self.hand.emulated.remove(session)),
            CHOOSER if params()["enabled"] == true => {
                self.hand.choosers.insert(session.clone(), params());
            }
            CHOOSER => drop(self.hand.choosers.remove(session)),
            _ if command.sets_trap_for_clicks() => self.hand.is_clicking = true,
            _ => {}
        }
    }

    fn follow_mouse(&mut self, shared: &Arc<Shared>, session: &str, event: Value) {
        let at = event["x"].as_f64().zip(event["y"].as_f64());
        if event["type"] == "mousePressed" {
            self.hand.is_clicking = true;
            self.hand.pressed.insert(session.into(), event);
        } else if event["type"] == "mouseReleased" {
            self.hand.is_clicking = false;
            self.hand.pressed.remove(session);
        }
        let own = self
            .sessions
            .get(session)
            .filter(|own| own.kind == Kind::Page);
        let page = own.and_then(|own| shared.tabs.lock().page(own.tab?));
        let (Some(page), Some((x, y))) = (page, at) else {
            return;
        };
        page.place_pointer(&self.cursor, Point { x, y });
        shared.change_tabs(|tabs| tabs.focus(&self.cursor, page.tab));
        let is_recent = |(of, at): &(String, Instant)| of == session && at.elapsed() < LOCATE_EVERY;
        if !self.hand.located.as_ref().is_some_and(is_recent) {
            self.hand.located = Some((session.into(), Instant::now()));
            let viewport = match self.hand.emulated.contains(session) {
                true => Viewport::Emulated,
                false => Viewport::Real,
            };
            let shared = shared.clone();
            tokio::spawn(async move {
                if page.locate(viewport).await.is_ok() {
                    shared.change_tabs(|_| ());
                }
            });
        }
    }

    /// Ends a drag that was cut short.
    pub fn let_go_of_mouse(&mut self) {
        for (session, mut release) in std::mem::take(&mut self.hand.pressed) {
            release["type"] = "mouseReleased".into();
            release["buttons"] = 0.into();
            // With no count, the page sees the button come up, but no click.
            release["clickCount"] = 0.into();
            self.tell_page(&session, "Input.cancelDragging", &json!({}), Then::Relay);
            self.tell_page(
                &session,
                "Input.dispatchMouseEvent",
                &release,
                Then::RelayAfterInput,
            );
        }
    }

    fn hand_over(&mut self) {
        self.let_go_of_mouse();
        self.hand.is_handed_over = true;
        for session in self.hand.choosers.clone().keys() {
            self.tell_page(session, CHOOSER, &json!({ "enabled": false }), Then::Relay);
        }
    }

    /// Call before each command that had to wait for any takeover to end.
    pub fn take_back(&mut self) {
        if std::mem::take(&mut self.hand.is_handed_over) {
            for (session, params) in self.hand.choosers.clone() {
                self.tell_page(&session, CHOOSER, &params, Then::Relay);
            }
        }
    }

    fn tell_page(&mut self, session: &str, method: &str, params: &Value, then: Then) {
        let to = self.browser.child(session);
        self.ask(&to, method, params.to_string().into(), None, then);
    }
}

impl Clients {
    /// Once this returns, the clients' input has landed, no button is held, and a person gets the real file choosers.
    pub async fn interrupt(&self) {
        let mut busy = Vec::new();
        for (id, peer) in &mut self.lock().peers {
            peer.hand_over();
            busy.push((*id, peer.outbox.clone()));
        }
        let delivered = busy.iter().map(|(id, outbox)| {
            outbox.until(|| {
                !self
                    .lock()
                    .peers
                    .get(id)
                    .is_some_and(Peer::has_input_on_its_way)
            })
        });
        drop(timeout(DELIVERY_LIMIT, join_all(delivered)).await);
    }
}
