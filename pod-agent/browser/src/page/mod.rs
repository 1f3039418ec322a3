//! One tab's page in the running Chromium.

mod action;
mod activity;
mod aimed;
mod asked;
mod covered;
mod driving;
mod family;
mod files;
mod focus;
mod http_auth;
mod input;
mod report;
mod requests;
mod unreached;
mod view;
mod world;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use agora_api::{Code, CursorId, Error, Pointer, Rect, TabId};
use agora_credentials::Hider;
use base64::prelude::*;
use chromiumoxide_cdp::cdp::browser_protocol::browser::GetWindowForTargetParams;
use chromiumoxide_cdp::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    self, BringToFrontParams, CaptureScreenshotFormat, CaptureScreenshotParams, NavigateParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    CloseTargetParams, FilterEntry, SetAutoAttachParams, TargetFilter,
};
use chromiumoxide_cdp::cdp::browser_protocol::{inspector, log, network};
use chromiumoxide_cdp::cdp::js_protocol::runtime;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};

pub use agora_outline::Ref;

pub use self::action::{Action, Aim, Purpose};
pub use self::activity::{Activity, CHOOSER_NOTE, Expected, Health, SIGN_IN_FAILURE};
pub use self::asked::SignIn;
pub use self::family::Family;
pub use self::files::{Handle, Takes};
pub use self::http_auth::{Covering, Login, intercept_nothing};
pub use self::input::{Point, Press, Viewport};
pub use self::report::{Report, dialog_note};
pub use self::unreached::navigation_error;
pub use self::view::{Form, Reading, Scope, Untold, View};
pub use self::world::{Evaluated, World};
use crate::Shared;
use crate::chromium::cdp::Session;
use crate::chromium::events::{Target, decoded};
use crate::fault::{Fault, Outcome};

/// How long a page may take over one step before it counts as hung.
pub const ANSWER_LIMIT: Duration = Duration::from_secs(15);

pub struct Page {
    pub tab: TabId,
    /// Also the id of its main frame.
    pub target: String,
    pub opener: Option<String>,
    pub context: Option<String>,
    pub session: Session,
    activity: watch::Sender<Activity>,
    /// The sessions of frames that run in other processes.
    frames: Mutex<HashMap<String, Session>>,
    mouse: Mutex<input::Mouse>,
    shared: Weak<Shared>,
    driving: Mutex<driving::Driving>,
    /// Held from finding a prompt to noting that it was closed.
    uncovering: tokio::sync::Mutex<()>,
    reach: Mutex<covered::Reach>,
    offer: Mutex<Option<http_auth::Offer>>,
    pub family: Arc<Family>,
}

decoded! {
    Bounds { left: i32, top: i32, width: u32, height: u32 }
    Window { bounds: Bounds }
}

pub fn only(kinds: &[&str]) -> TargetFilter {
    let entries = kinds.iter().map(|&kind| FilterEntry {
        exclude: None,
        r#type: Some(kind.into()),
    });
    TargetFilter::new(entries.collect::<Vec<_>>())
}

/// New targets wait until they are watched, so that none of their events is missed.
pub fn attach_to(kind: &str) -> SetAutoAttachParams {
    SetAutoAttachParams {
        flatten: Some(true),
        filter: Some(only(&[kind])),
        ..SetAutoAttachParams::new(true, true)
    }
}

fn watch_session(session: &Session) {
    let keep_nothing = network::EnableParams::builder()
        .max_total_buffer_size(1)
        .max_resource_buffer_size(1);
    session.post(page::EnableParams::default());
    session.post(runtime::EnableParams::default());
    session.post(log::EnableParams::default());
    session.post(keep_nothing.max_post_data_size(1).build());
    // Chromium holds a page's workers and worklets back whatever the filter says, and only an attached one can be let go.
    session.post(SetAutoAttachParams {
        filter: Some(only(&["iframe", "worker", "worklet"])),
        ..attach_to("iframe")
    });
}

impl Page {
    pub fn new(
        tab: TabId,
        target: &Target,
        session: Session,
        family: Arc<Family>,
        shared: &Arc<Shared>,
    ) -> Self {
        session.post(inspector::EnableParams::default());
        watch_session(&session);
        Self {
            tab,
            target: target.target_id.clone(),
            opener: target.opener_id.clone(),
            context: target.browser_context_id.clone(),
            activity: watch::Sender::new(Activity::new(
                session.id(),
                &target.target_id,
                &target.url,
            )),
            session,
            frames: Mutex::default(),
            mouse: Mutex::default(),
            shared: Arc::downgrade(shared),
            driving: Mutex::default(),
            uncovering: tokio::sync::Mutex::default(),
            reach: Mutex::default(),
            offer: Mutex::default(),
            family,
        }
    }

    /// Without this, a tab in the background acknowledges input and loses it.
    pub fn keep_awake(&self) {
        self.session.post(SetFocusEmulationEnabledParams::new(true));
    }

    /// The page's next documents come from their server, whatever the site's service worker has stored.
    pub fn bypass_worker(&self) {
        for session in self.sessions() {
            session.post(network::SetBypassServiceWorkerParams::new(true));
        }
    }

    pub fn end_bypass_of_worker(&self) {
        for session in self.sessions() {
            session.post(network::SetBypassServiceWorkerParams::new(false));
        }
    }

    /// Agents drive a new page from its first script if they drive the page that opened it.
    pub fn take_after(&self, opener: &Self) {
        if opener.is_driven() {
            self.drive();
        }
    }

    /// Lets a new page run.
    pub fn run(&self) {
        self.session
            .post(runtime::RunIfWaitingForDebuggerParams::default());
    }

    pub fn adopt_frame(&self, frame: String, session: Session) {
        watch_session(&session);
        session.post(SetFocusEmulationEnabledParams::new(true));
        let mut driving = self.driving.lock();
        if driving.is_driven() {
            driving.include(&session);
        }
        session.post(runtime::RunIfWaitingForDebuggerParams::default());
        self.frames.lock().insert(frame, session);
    }

    pub fn forget_frame(&self, session: &str) {
        self.frames.lock().retain(|_, known| known.id() != session);
        self.driving.lock().forget(session);
    }

    /// The page's session, and those of its frames in other processes.
    pub fn sessions(&self) -> Vec<Session> {
        [self.session.clone()]
            .into_iter()
            .chain(self.frames.lock().values().cloned())
            .collect()
    }

    pub fn hider(&self) -> Hider {
        let shared = self.shared.upgrade();
        shared.map(|shared| shared.hider()).unwrap_or_default()
    }

    /// Do not hold the result across an await: events wait for it.
    pub fn activity(&self) -> watch::Ref<'_, Activity> {
        self.activity.borrow()
    }

    pub fn update<T: Default>(&self, change: impl FnOnce(&mut Activity) -> T) -> T {
        let mut result = T::default();
        self.activity
            .send_modify(|activity| result = change(activity));
        result
    }

    pub async fn until(&self, holds: impl Fn(&Activity) -> bool) {
        drop(self.activity.subscribe().wait_for(holds).await);
    }

    /// Awaits a step that needs the page's scripts to run, and gives up as soon as they cannot.
    pub async fn attend<T>(&self, step: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        self.attend_for(ANSWER_LIMIT, step).await
    }

    pub async fn attend_for<T>(
        &self,
        limit: Duration,
        step: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        tokio::select! {
            biased;
            outcome = step => outcome,
            () = self.until(Activity::is_blocked) => Err(Fault::Blocked),
            fault = self.held_by_prompt() => Err(fault),
            () = sleep(limit) => Err(Fault::Silent),
        }
    }

    /// Chromium holds commands back while a new document is on its way, so a step about the old one gives up then.
    pub async fn unless_leaving<T>(&self, step: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        tokio::select! {
            biased;
            outcome = step => outcome,
            () = self.until(|activity| activity.navigation.is_some()) => Err(Fault::Gone),
        }
    }

    /// Waits for as long as `busy_until` gives a time to wait for. Returns whether it did at all.
    pub async fn wait_while(
        &self,
        busy_until: impl Fn(&Activity, Instant) -> Option<Instant>,
    ) -> Outcome<bool> {
        let (mut activity, mut has_waited) = (self.activity.subscribe(), false);
        loop {
            let deadline = match &*activity.borrow_and_update() {
                blocked if blocked.is_blocked() => return Err(Fault::Blocked),
                current => busy_until(current, Instant::now()),
            };
            let Some(deadline) = deadline else {
                return Ok(has_waited);
            };
            has_waited = true;
            tokio::select! {
                _ = activity.changed() => {}
                () = sleep_until(deadline.into()) => {}
            }
        }
    }

    /// Says what stands behind a fault, and the way out.
    pub fn explain(&self, fault: Fault) -> Error {
        let (activity, tab) = (self.activity(), self.tab);
        match (
            fault,
            activity.health,
            &activity.dialog,
            &activity.navigation,
        ) {
            (Fault::Told(error), ..) => error,
            (_, Health::BrowserLost, ..) => Fault::Disconnected.into(),
            (_, Health::Closed, ..) => Error::new(
                Code::NotFound,
                format!("{tab} has closed; see browser_tabs"),
            ),
            (_, Health::Crashed, ..) => Error::new(
                Code::Refused,
                format!("{tab} has crashed; reload it with browser_action, or navigate"),
            ),
            (_, _, Some(dialog), _) => Error::new(Code::Refused, dialog_note(dialog)),
            (Fault::Silent, .., Some(navigation)) => Error::new(
                Code::Timeout,
                format!(
                    "{tab} is still waiting for {}; try again, or navigate",
                    navigation.url
                ),
            ),
            (Fault::Silent, ..) => Error::new(
                Code::Timeout,
                format!(
                    "{tab} does not answer, as a script keeps it busy; try again, or reload, navigate or close it"
                ),
            ),
            (fault, ..) => fault.into(),
        }
    }

    /// Loads a new page's first document in the background.
    pub fn start_loading(&self, url: String) {
        if url == crate::address::BLANK {
            return;
        }
        self.update(|activity| activity.expect(Expected::Arrival, Instant::now()));
        // A document that arrives before the page has acknowledged being watched is never announced.
        let (session, watched) = (
            self.session.clone(),
            self.session.send(page::EnableParams::default()),
        );
        tokio::spawn(async move {
            drop(watched.await);
            session.post(NavigateParams::new(url));
        });
    }

    pub async fn activate(&self) -> Outcome<()> {
        self.session
            .send(BringToFrontParams::default())
            .await
            .map(drop)
    }

    pub fn close(&self) {
        self.session
            .browser()
            .post(CloseTargetParams::new(self.target.clone()));
    }

    pub async fn window(&self) -> Outcome<Rect> {
        let request = GetWindowForTargetParams {
            target_id: Some(self.target.clone().into()),
        };
        let Window { bounds } = self.session.browser().send_as(request).await?;
        Ok(Rect {
            x: bounds.left,
            y: bounds.top,
            width: bounds.width,
            height: bounds.height,
        })
    }

    /// A JPEG of the viewport, for the live view.
    pub async fn preview(&self) -> Outcome<Vec<u8>> {
        let request = CaptureScreenshotParams::builder()
            .format(CaptureScreenshotFormat::Jpeg)
            .quality(70)
            .build();
        let picture = self.attend(self.session.send(request)).await?;
        BASE64_STANDARD
            .decode(&picture.data)
            .map_err(|error| Error::new(Code::Internal, error.to_string()).into())
    }

    pub fn pointer_of(&self, cursor: &CursorId) -> Option<(i32, i32)> {
        self.mouse
            .lock()
            .pointers
            .get(cursor)
            .map(|point| (point.x as i32, point.y as i32))
    }

    pub fn forget_pointer(&self, cursor: &CursorId) {
        self.mouse.lock().pointers.remove(cursor);
    }

    pub fn screen_pointers(&self) -> Vec<Pointer> {
        let mouse = self.mouse.lock();
        let on_screen = |(cursor, point): (&CursorId, &Point)| Pointer {
            cursor: cursor.clone(),
            x: (mouse.origin.0 + point.x) as i32,
            y: (mouse.origin.1 + point.y) as i32,
        };
        mouse.pointers.iter().map(on_screen).collect()
    }
}
