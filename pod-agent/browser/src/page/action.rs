//! One action on a tab: aim, send input, wait until the page is at rest, and say what changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{CursorId, TypedInto};
use agora_outline::Ref;
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{
    Activity, CHOOSER_NOTE, Expected, Health, Page, Point, Report, Scope, View, World, dialog_note,
};
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};

const MAX_ROUNDS: usize = 6;
/// After this long, no new round starts.
const ROUNDS_LIMIT: Duration = Duration::from_secs(8);
const SETTLE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Click,
    Grab,
    /// Only to be under the pointer, which even a disabled control can be.
    Point,
    /// The end of a drag that has not begun.
    Goal,
    /// The end of a drag under way, when anything may be in front of it.
    Drop,
}

decoded! {
    Aim { point: Point, label: String, has_scrolled: bool }
    Settled { complaints: Vec<String>, is_downloading: bool }
}

pub struct Action<'a> {
    pub page: &'a Arc<Page>,
    pub view: &'a mut View,
    pub typed_into: TypedInto,
    /// The frame that the input goes to, if it is not the main one.
    inner: Option<World>,
    notes: Vec<String>,
    is_doubtful: bool,
    /// Closes the prompts that the action raises. It runs from when the action begins.
    uncovering: Option<JoinHandle<()>>,
}

impl<'a> Action<'a> {
    pub fn new(page: &'a Arc<Page>, view: &'a mut View) -> Self {
        Self {
            page,
            view,
            typed_into: TypedInto::Unknown,
            inner: None,
            notes: Vec::new(),
            is_doubtful: false,
            uncovering: None,
        }
    }

    /// Calls a page script about a ref, in the ref's frame.
    pub async fn ask<T: DeserializeOwned>(
        &mut self,
        target: Ref,
        method: &str,
        argument: impl Serialize,
    ) -> Outcome<T> {
        let world = self.world_of(target)?;
        world.call(method, argument).await.map_err(|fault| {
            if matches!(fault, Fault::Gone) {
                Fault::stale(target)
            } else {
                fault
            }
        })
    }

    pub fn world_of(&mut self, target: Ref) -> Outcome<World> {
        let (world, around) = self.view.locate(self.page, target)?;
        if !around.is_empty() {
            self.inner = Some(world.clone());
        }
        Ok(world)
    }

    pub async fn focused_world(&mut self) -> Outcome<World> {
        let world = self.view.focused_world(self.page).await?;
        if !world.is_same(&self.view.main_world(self.page).await?) {
            self.inner = Some(world.clone());
        }
        Ok(world)
    }

    /// Brings a ref into view. Returns a point where input will reach it, and its label.
    pub async fn aim(&mut self, target: Ref, purpose: Purpose) -> Outcome<Aim> {
        let aim: Aim = self
            .ask(target, "aim", json!({ "ref": target, "purpose": purpose }))
            .await?;
        Ok(Aim {
            point: self.in_viewport(target, aim.point).await?,
            ..aim
        })
    }

    /// Shows a cursor's pointer on a ref that gets keys. The page sees no movement.
    pub async fn point_at(&mut self, cursor: &CursorId, target: Ref) {
        if let Ok(middle) = self.ask(target, "middleOf", target).await {
            self.show_pointer(cursor, target, middle);
        }
    }

    /// Like [`Self::point_at`], given the ref's middle in its own frame.
    pub fn show_pointer(&mut self, cursor: &CursorId, target: Ref, middle: Point) {
        if let Ok((left, top)) = self.view.origin_of(self.page, target) {
            let point = Point {
                x: left + middle.x,
                y: top + middle.y,
            };
            self.page.place_pointer(cursor, point);
        }
    }

    /// Carries a point from a ref's frame out to the tab's viewport.
    pub async fn in_viewport(&mut self, target: Ref, mut point: Point) -> Outcome<Point> {
        let (world, around) = self.view.locate(self.page, target)?;
        for (outer, frame) in &around {
            point = outer
                .call(
                    "outOfFrame",
                    json!({ "ref": frame, "x": point.x, "y": point.y }),
                )
                .await?;
        }
        // Chromium routes input between processes by what was last drawn, so a scroll must be drawn first.
        if let Some((main, _)) = around.last() {
            main.call::<()>("drawn", ()).await?;
            world.call::<()>("drawn", ()).await?;
        }
        Ok(point)
    }

    /// Call just before the input. From here on, what the page does counts as the action's effect.
    pub async fn begin(&mut self) -> Outcome<()> {
        self.page.check_reachable().await?;
        let main = self.view.main_world(self.page).await?;
        self.begin_unseen();
        self.page.mouse.lock().origin = main.call("begin", ()).await?;
        if let Some(inner) = &self.inner {
            inner.call::<(f64, f64)>("begin", ()).await?;
        }
        Ok(())
    }

    /// Like [`Self::begin`], for an action that must work even when the page's scripts cannot run.
    pub fn begin_unseen(&mut self) {
        self.page.update(Activity::begin_action);
        self.page.driving.lock().is_acting = true;
        self.page.drive();
        self.uncovering
            .get_or_insert_with(|| tokio::spawn(self.page.clone().keep_uncovered()));
    }

    /// Closes a prompt that the action has raised, and tells of one that stays.
    async fn see_to_prompt(&mut self) -> Outcome<()> {
        if self.uncovering.is_none() {
            if self.page.activity().sign_in.is_none() && self.page.is_covered().await {
                self.notes.push(self.page.activity().prompt_note());
            }
            return Ok(());
        }
        match self.page.uncover().await {
            Ok(true) => self.settle().await?,
            Ok(false) => {}
            Err(fault) => self.notes.push(self.page.explain(fault).to_string()),
        }
        Ok(())
    }

    /// Input that opens a dialog, or ends its own page, has landed all the same.
    pub fn landed<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Fault::Blocked | Fault::Gone) => Ok(None),
            Err(Fault::Silent) => Err(agora_api::Error::new(
                agora_api::Code::Timeout,
                "the input was sent, but the page's script is still running; look at the page before repeating it",
            )
            .into()),
            Err(fault) => Err(fault),
        }
    }

    /// Asks the page about the input just sent, unless it has left or cannot answer.
    pub async fn check<T: DeserializeOwned>(
        &self,
        world: &World,
        method: &str,
        argument: impl Serialize,
    ) -> Option<T> {
        let is_leaving = {
            let activity = self.page.activity();
            activity.is_blocked() || activity.loading_until(Instant::now()).is_some()
        };
        if is_leaving {
            None
        } else {
            self.page
                .unless_leaving(world.call(method, argument))
                .await
                .ok()
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Notes that the page did not take the action as it was meant, which ends a run of steps.
    pub fn doubt(&mut self, note: impl Into<String>) {
        self.note(note);
        self.is_doubtful = true;
    }

    /// Waits for the page's scripts and for its requests by turns, since each can start the other.
    pub async fn settle(&mut self) -> Outcome<()> {
        let started = Instant::now();
        let rounds = async {
            for _ in 0..MAX_ROUNDS {
                self.page.wait_while(Activity::loading_until).await?;
                if self.page.activity().navigation.is_some() {
                    break;
                }
                let was_replaced = self.settle_scripts().await?;
                let had_requests = self.page.update(|activity| activity.requests.next_round());
                let has_waited = self.page.wait_while(Activity::busy_until).await?;
                if !(was_replaced || had_requests || has_waited) || started.elapsed() > ROUNDS_LIMIT
                {
                    break;
                }
            }
            Ok(())
        };
        match timeout(SETTLE_LIMIT, rounds).await {
            Ok(Err(Fault::Blocked | Fault::Silent)) | Err(_) => Ok(()),
            Ok(outcome) => outcome,
        }
    }

    /// Returns whether the document was replaced meanwhile.
    async fn settle_scripts(&mut self) -> Outcome<bool> {
        let main = match self.view.main_world(self.page).await {
            Err(Fault::Gone) => return Ok(true),
            main => main?,
        };
        let worlds = [&main].into_iter().chain(&self.inner);
        let settling = worlds.map(|world| {
            self.page
                .unless_leaving(world.call::<Settled>("settle", ()))
        });
        for outcome in join_all(settling).await {
            match outcome {
                Ok(Settled {
                    complaints,
                    is_downloading,
                }) => {
                    self.is_doubtful |= !complaints.is_empty();
                    self.notes.extend(
                        complaints
                            .iter()
                            .map(|complaint| format!("Invalid {complaint}")),
                    );
                    if is_downloading {
                        self.page
                            .update(|activity| activity.expect(Expected::Download, Instant::now()));
                    }
                }
                Err(Fault::Gone) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(!self.view.is_current(self.page))
    }

    /// Settles, then reports.
    pub async fn finish(mut self, summary: impl Into<String>) -> Outcome<Report> {
        self.settle().await?;
        self.report(summary).await
    }

    /// Reads the page and compares it with what the agent last saw. The action is done by now, so a
    /// page that cannot be read is part of the report, and no error.
    pub async fn report(mut self, summary: impl Into<String>) -> Outcome<Report> {
        self.see_to_prompt().await?;
        let mut report = Report::new(summary.into());
        let is_readable = {
            let activity = self.page.activity();
            !activity.is_blocked() && activity.navigation.is_none()
        };
        if is_readable {
            match self.view.read(self.page, &Scope::default()).await {
                Ok(reading) => report.compare(self.view.seen.replace(reading.clone()), reading),
                Err(Fault::Blocked) => {}
                Err(fault) => self.notes.push(format!(
                    "The result cannot be read: {}.",
                    self.page.explain(fault)
                )),
            }
        }
        report.typed_into = self.typed_into;
        report.is_doubtful = self.is_doubtful;
        report.notes = std::mem::take(&mut self.notes);
        report.notes.extend(self.page.update(Activity::take_notes));
        let activity = self.page.activity();
        if activity.health == Health::BrowserLost {
            return Err(Fault::Disconnected);
        }
        report.notes.extend(unfinished(&activity));
        if report.is_new_document() {
            // A demand for a password is no failure, since the next step may answer it.
            let is_error =
                activity.status.is_some_and(|status| status >= 400) && activity.sign_in.is_none();
            report.is_doubtful |= is_error || activity.failure.is_some();
            report.notes.splice(
                0..0,
                activity
                    .failure
                    .clone()
                    .into_iter()
                    .chain(activity.status.map(|status| format!("HTTP {status}"))),
            );
        }
        Ok(report)
    }
}

/// What the page is waiting for, or is still busy with.
fn unfinished(activity: &Activity) -> impl Iterator<Item = String> {
    let loading = activity
        .navigation
        .as_ref()
        .map(|navigation| &*navigation.url)
        .or(activity.requests.unanswered());
    let states = [
        (activity.health == Health::Closed, "The tab has closed."),
        (
            activity.health == Health::Crashed,
            "The tab has crashed. Reload it with browser_action.",
        ),
        (activity.chooser.is_some(), CHOOSER_NOTE),
        (
            activity.is_downloading(),
            "A download is still running. A later reply will give its path.",
        ),
        (
            activity.is_parsing() && !activity.is_blocked(),
            "The page is still loading.",
        ),
    ];
    let states = states
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, note)| note.to_owned());
    let loading = loading
        .filter(|_| !activity.is_blocked())
        .map(|what| format!("Still waiting for {what}. Use browser_wait."));
    let sign_in = activity.sign_in.as_ref().map(ToString::to_string);
    activity
        .dialog
        .as_ref()
        .map(dialog_note)
        .into_iter()
        .chain(sign_in)
        .chain(states)
        .chain(loading)
}

impl Drop for Action<'_> {
    fn drop(&mut self) {
        if let Some(uncovering) = &self.uncovering {
            uncovering.abort();
            self.page.abandon_drag();
            self.page.driving.lock().is_acting = false;
            self.page.update(|activity| activity.requests.end_action());
        }
    }
}
