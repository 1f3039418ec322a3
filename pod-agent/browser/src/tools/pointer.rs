//! Clicking, hovering, scrolling and dragging.

use std::time::Instant;

use agora_api::CursorId;
use agora_api::tools::browser::{Click, Drag, Hover, Scroll};
use serde::Deserialize;
use serde_json::json;

use super::{Turn, optional_ref};
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::keys;
use crate::page::{Action, Aim, Point, Press, Purpose, Ref, Report};

const MAX_SCROLL: f64 = 10_000_000.0;
const MAX_ATTEMPTS: u32 = 3;
const OVERSHOOT: f64 = 1.5;

#[derive(Clone, Copy)]
pub enum Target {
    Ref(Ref),
    /// A point as the agent gave it, and how many of its pixels one of the page's is.
    Point(Point, f64),
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Landing {
    Landed,
    Unseen,
    Slipped,
    Missed { cause: String },
}

decoded! {
    Wheel { x: f64, y: f64, screen: f64 }
}

impl Target {
    pub async fn aim(self, action: &mut Action<'_>, purpose: Purpose) -> Outcome<Aim> {
        match self {
            Self::Ref(target) => action.aim(target, purpose).await,
            Self::Point(Point { x, y }, scale) => {
                let world = action.view.main_world(action.page).await?;
                let label = world
                    .call("whatIsAt", json!({ "x": x, "y": y, "scale": scale }))
                    .await?;
                Ok(Aim {
                    point: Point {
                        x: x / scale,
                        y: y / scale,
                    },
                    label,
                    has_scrolled: false,
                })
            }
        }
    }

    /// Clicks, and returns the target's label. A press that the page's guard stopped has had no
    /// effect, so it is tried again once whatever the pointer's arrival changed has settled.
    pub async fn click(
        self,
        action: &mut Action<'_>,
        cursor: &CursorId,
        press: Press,
    ) -> Outcome<String> {
        let (started, mut attempts) = (Instant::now(), 1..MAX_ATTEMPTS);
        let mut aim = self.aim(action, Purpose::Click).await?;
        action.begin().await?;
        loop {
            action.page.place_pointer(cursor, aim.point);
            Action::landed(action.page.click(aim.point, press).await)?;
            match self.landing(action).await {
                Landing::Landed => {}
                Landing::Unseen => action.doubt("The click was sent, but the target was not seen to get it."),
                Landing::Slipped => {
                    action.doubt("The target moved while the button was down, so the page may not have counted a click.")
                }
                Landing::Missed { cause } if attempts.next().is_none() => {
                    return Err(Fault::refused(format!("Not clicked: {cause}")));
                }
                Landing::Missed { .. } => {
                    action.settle().await?;
                    action.page.wait_while(|activity, now| activity.requests.open_since(started, now)).await?;
                    aim = self.aim(action, Purpose::Click).await?;
                    continue;
                }
            }
            return Ok(aim.label);
        }
    }

    async fn landing(self, action: &mut Action<'_>) -> Landing {
        let Self::Ref(target) = self else {
            return Landing::Landed;
        };
        let Ok(world) = action.world_of(target) else {
            return Landing::Landed;
        };
        action
            .check(&world, "landing", ())
            .await
            .unwrap_or(Landing::Landed)
    }
}

/// A sortable list moves an item only once the pointer has crossed the middle of the next.
fn just_past(from: Point, to: Point) -> Point {
    let beyond = |from: f64, to: f64| to + (to - from).clamp(-OVERSHOOT, OVERSHOOT);
    Point {
        x: beyond(from.x, to.x),
        y: beyond(from.y, to.y),
    }
}

impl Turn<'_> {
    /// `prefix` is that of the arguments' names.
    async fn target(
        &mut self,
        prefix: &str,
        text: Option<&String>,
        x: Option<f64>,
        y: Option<f64>,
    ) -> Outcome<Target> {
        match (optional_ref(text)?, x, y) {
            (Some(target), None, None) => Ok(Target::Ref(target)),
            (None, Some(x), Some(y)) => {
                let (cursor, sizes) = (self.caller.cursor, &mut self.view.sizes);
                if let Ok(window) = self.page.window().await
                    && let Some(news) =
                        sizes.outdates_picture(cursor, (window.width, window.height))
                {
                    return Err(Fault::refused(format!(
                        "Nothing was done. {news} Take a new screenshot."
                    )));
                }
                Ok(Target::Point(Point { x, y }, sizes.scale(cursor)))
            }
            _ => Err(Fault::invalid(format!(
                "give either {prefix}ref, or both {prefix}x and {prefix}y"
            ))),
        }
    }

    pub(super) async fn click(&mut self, call: Click) -> Outcome<Report> {
        let target = self.target("", call.r#ref.as_ref(), call.x, call.y).await?;
        let modifiers = keys::modifiers(call.modifiers.as_deref().unwrap_or_default())?;
        let count = Some(call.count.unwrap_or(1)).filter(|count| (1..=3).contains(count));
        let count = count.ok_or_else(|| Fault::invalid("count must be 1, 2 or 3"))?;
        let (cursor, mut action) = (self.caller.cursor, self.action());
        let label = target
            .click(
                &mut action,
                cursor,
                Press {
                    button: call.button,
                    count,
                    modifiers,
                },
            )
            .await?;
        action.finish(format!("Clicked {label}.")).await
    }

    pub(super) async fn hover(&mut self, call: Hover) -> Outcome<Report> {
        let target = self.target("", call.r#ref.as_ref(), call.x, call.y).await?;
        let (cursor, mut action) = (self.caller.cursor, self.action());
        let Aim { point, label, .. } = target.aim(&mut action, Purpose::Point).await?;
        action.begin().await?;
        action.page.place_pointer(cursor, point);
        Action::landed(action.page.hover(point).await)?;
        action.finish(format!("Hovering over {label}.")).await
    }

    pub(super) async fn drag(&mut self, call: Drag) -> Outcome<Report> {
        let source = self.target("", call.r#ref.as_ref(), call.x, call.y).await?;
        let destination = self
            .target("to_", call.to_ref.as_ref(), call.to_x, call.to_y)
            .await?;
        let (cursor, mut action) = (self.caller.cursor, self.action());
        source.aim(&mut action, Purpose::Grab).await?;
        let Aim {
            point: mut to,
            label: goal,
            ..
        } = destination.aim(&mut action, Purpose::Goal).await?;
        // If the two ends are not on one screen, the page is scrolled with the button down.
        let Aim {
            point: from,
            label,
            has_scrolled: is_far,
        } = source.aim(&mut action, Purpose::Grab).await?;
        action.begin().await?;
        let mut at = from;
        let moved = async {
            action.page.grab(from).await?;
            if is_far {
                at = Point {
                    y: from.y + 8.0,
                    ..from
                };
                action.page.carry(from, at).await?;
                to = destination.aim(&mut action, Purpose::Drop).await?.point;
            }
            if matches!(destination, Target::Ref(_)) {
                to = just_past(from, to);
            }
            action.page.carry(at, to).await?;
            action.page.let_go().await
        };
        Action::landed(moved.await)?;
        action.page.place_pointer(cursor, to);
        action.finish(format!("Dragged {label} to {goal}.")).await
    }

    pub(super) async fn scroll(&mut self, call: Scroll) -> Outcome<Report> {
        let target = optional_ref(call.r#ref.as_ref())?;
        let place = match (call.x, call.y) {
            (None, None) => None,
            (x, y) => Some(self.target("", call.r#ref.as_ref(), x, y).await?),
        };
        if [call.dx, call.dy]
            .into_iter()
            .flatten()
            .any(|pixels| pixels.abs() > MAX_SCROLL)
        {
            return Err(Fault::invalid(format!(
                "dx and dy must be within {MAX_SCROLL} pixels"
            )));
        }
        let (cursor, mut action) = (self.caller.cursor, self.action());
        let given_point = match place {
            Some(place) => Some(place.aim(&mut action, Purpose::Point).await?.point),
            None => None,
        };
        let world = match target {
            Some(target) => action.world_of(target)?,
            None => action.view.main_world(action.page).await?,
        };
        action.begin().await?;
        let summary = if let (Some(target), None, None) = (target, call.dx, call.dy) {
            let label: String = action.ask(target, "reveal", target).await?;
            action.settle().await?;
            format!("Scrolled to {label}.")
        } else {
            let Wheel { x, y, screen } = match given_point {
                Some(point) => {
                    action.page.place_pointer(cursor, point);
                    world.call("aimWheelAt", point).await?
                }
                None => world.call("aimWheel", target).await?,
            };
            let point = match target {
                Some(target) => action.in_viewport(target, Point { x, y }).await?,
                None => Point { x, y },
            };
            let dy = call
                .dy
                .unwrap_or(if call.dx.is_some() { 0.0 } else { screen });
            Action::landed(action.page.wheel(point, call.dx.unwrap_or(0.0), dy).await)?;
            action.check::<()>(&world, "drawn", ()).await;
            action.settle().await?;
            match action.check::<Option<(i64, i64)>>(&world, "wheelTravel", ()).await.flatten() {
                Some((0, 0)) => {
                    "Turned the wheel, but nothing scrolled: this is the end, or it does not scroll.".into()
                }
                Some((dx, dy)) => format!("Scrolled by dx={dx}, dy={dy}."),
                None => "Turned the wheel.".into(),
            }
        };
        let mut report = action.report(summary).await?;
        report.shows_screen = true;
        Ok(report)
    }
}
