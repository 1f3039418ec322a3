//! Turns Anthropic's and OpenAI's computer-use actions into steps, and says what to answer with.

use std::time::Duration;

use agora_api::tools::computer::{Computer, ComputerAction as Action, ScrollDirection};
use agora_api::tools::desktop::{MouseButton, Region};
use agora_api::{Error, Result};
use xkeysym::Keysym;

use super::gestures;
use super::view::Frame;
use crate::input::keys;
use crate::input::step::{self, Point, Step};

const MAX_ACTIONS: usize = 100;
const MAX_REPEAT: u32 = 100;
const MAX_STEPS: usize = 250_000;
const MAX_WAIT: Duration = Duration::from_secs(40);
/// OpenAI's `wait` has no duration.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// Between the actions of a batch, so that a menu opened by one is there for the next.
const BETWEEN_ACTIONS: Duration = Duration::from_millis(100);
/// How far Chromium scrolls for one notch.
const PIXELS_PER_NOTCH: u32 = 120;

#[derive(Debug, Clone, Copy)]
pub enum Answer {
    Screenshot,
    Zoom(Region),
    Position,
}

pub struct Plan {
    pub steps: Vec<Step>,
    /// The last action decides it.
    pub answer: Answer,
}

/// `pointer` is where the caller's pointer is, in screen pixels.
pub fn plan(call: &Computer, frame: &Frame, pointer: (i32, i32)) -> Result<Plan> {
    let is_action = call.action.or(call.r#type).is_some();
    let actions = match call.actions.as_deref() {
        Some([_, ..]) if is_action => {
            return Err(Error::invalid(
                "give one action or a list of actions, not both",
            ));
        }
        Some(batch) if !is_action => batch,
        _ => std::slice::from_ref(call),
    };
    if !(1..=MAX_ACTIONS).contains(&actions.len()) {
        return Err(Error::invalid(format!(
            "actions must hold 1 to {MAX_ACTIONS} actions"
        )));
    }
    let mut pointer = Point {
        x: pointer.0,
        y: pointer.1,
        within: None,
    };
    let mut plan = Plan {
        steps: Vec::new(),
        answer: Answer::Screenshot,
    };
    for fields in actions {
        let action = fields
            .action
            .or(fields.r#type)
            .ok_or_else(|| missing("action or type"))?;
        let steps = Reader {
            fields,
            frame,
            pointer,
        }
        .steps(action)?;
        let last_move = steps.iter().rev().find_map(|step| {
            if let Step::Move(to) = step {
                Some(*to)
            } else {
                None
            }
        });
        pointer = last_move.unwrap_or(pointer);
        plan.steps.extend(
            (!plan.steps.is_empty())
                .then_some(Step::Pause(BETWEEN_ACTIONS))
                .into_iter()
                .chain(steps),
        );
        plan.answer = answer(action, fields, frame)?;
        if plan.steps.len() > MAX_STEPS {
            return Err(Error::invalid(
                "these actions are too much input for one call; split them",
            ));
        }
    }
    let waited: Duration = plan
        .steps
        .iter()
        .filter_map(|step| {
            if let Step::Pause(time) = step {
                Some(time)
            } else {
                None
            }
        })
        .sum();
    if waited > MAX_WAIT {
        return Err(too_long());
    }
    Ok(plan)
}

fn answer(action: Action, fields: &Computer, frame: &Frame) -> Result<Answer> {
    match action {
        Action::CursorPosition => Ok(Answer::Position),
        Action::Zoom => {
            let [x, y, right, bottom] = fields.region.ok_or_else(|| missing("region"))?;
            let length =
                |start: i32, end: i32| u32::try_from(end.saturating_sub(start)).unwrap_or(0);
            let region = Region {
                x,
                y,
                width: length(x, right),
                height: length(y, bottom),
            };
            frame.region(region).map(|_| Answer::Zoom(region))
        }
        _ => Ok(Answer::Screenshot),
    }
}

/// Reads one action's fields, in either vendor's spelling.
struct Reader<'a> {
    fields: &'a Computer,
    frame: &'a Frame,
    pointer: Point,
}

impl Reader<'_> {
    fn steps(&self, action: Action) -> Result<Vec<Step>> {
        let button = self.fields.button.unwrap_or_default();
        let click = |button, count| gestures::click(self.point()?, button, count, &self.held()?);
        let half_click = |down| {
            Ok(gestures::at(
                self.point()?,
                &[],
                [Step::Button {
                    button: gestures::number(button),
                    down,
                }],
            ))
        };
        match action {
            Action::Screenshot | Action::Zoom | Action::CursorPosition => Ok(Vec::new()),
            Action::Wait => Ok(vec![Step::Pause(self.duration()?)]),
            Action::LeftClick => click(button, 1),
            Action::RightClick => click(MouseButton::Right, 1),
            Action::MiddleClick => click(MouseButton::Middle, 1),
            Action::DoubleClick => click(button, 2),
            Action::TripleClick => click(button, 3),
            Action::MouseMove => Ok(step::holding(
                &self.held()?,
                [Step::Move(
                    self.point()?
                        .ok_or_else(|| missing("coordinate, or x and y"))?,
                )],
            )),
            Action::LeftClickDrag => gestures::drag(&self.path()?, button, &self.held()?),
            Action::LeftMouseDown => half_click(true),
            Action::LeftMouseUp => half_click(false),
            Action::Scroll => self
                .notches()
                .and_then(|(dx, dy)| gestures::scroll(self.point()?, dx, dy, &self.held()?)),
            Action::Type => {
                gestures::text(self.fields.text.as_deref().ok_or_else(|| missing("text"))?)
            }
            Action::Key => match self.fields.repeat.unwrap_or(1) {
                times @ 1..=MAX_REPEAT => {
                    Ok(gestures::taps(&self.chords()?).repeat(times as usize))
                }
                times => Err(Error::invalid(format!(
                    "repeat must be 1 to {MAX_REPEAT}, not {times}"
                ))),
            },
            Action::HoldKey => Ok(step::holding(
                &self.chords()?.concat(),
                [Step::Pause(self.duration()?)],
            )),
        }
    }

    fn point(&self) -> Result<Option<Point>> {
        match (self.fields.coordinate, self.fields.x, self.fields.y) {
            (Some([x, y]), ..) | (None, Some(x), Some(y)) => self.frame.point(x, y).map(Some),
            (None, None, None) => Ok(None),
            _ => Err(missing("both x and y")),
        }
    }

    fn path(&self) -> Result<Vec<Point>> {
        if let Some(path) = &self.fields.path {
            return path
                .iter()
                .map(|point| self.frame.point(point.x, point.y))
                .collect();
        }
        let start = self
            .fields
            .start_coordinate
            .map_or(Ok(self.pointer), |[x, y]| self.frame.point(x, y))?;
        Ok(vec![
            start,
            self.point()?.ok_or_else(|| missing("coordinate or path"))?,
        ])
    }

    fn chords(&self) -> Result<Vec<Vec<Keysym>>> {
        match (&self.fields.text, self.fields.keys.as_deref()) {
            (_, Some([only])) => keys::of_chords(only),
            (_, Some(names @ [_, ..])) => Ok(vec![keys::of_names(names)?]),
            (Some(text), _) => keys::of_chords(text),
            (None, _) => Err(missing("text or keys")),
        }
    }

    fn held(&self) -> Result<Vec<Keysym>> {
        match &self.fields.keys {
            Some(names) => keys::of_names(names),
            None => gestures::chord(self.fields.text.as_deref().unwrap_or_default()),
        }
    }

    fn notches(&self) -> Result<(i32, i32)> {
        let Computer {
            scroll_direction,
            scroll_amount,
            scroll_x,
            scroll_y,
            ..
        } = *self.fields;
        let of_pixels = |pixels: i32| {
            pixels.signum()
                * (pixels.unsigned_abs().saturating_add(PIXELS_PER_NOTCH / 2) / PIXELS_PER_NOTCH)
                    .max(1) as i32
        };
        let amount = scroll_amount.unwrap_or(3);
        Ok(match scroll_direction {
            Some(ScrollDirection::Up) => (0, amount.saturating_neg()),
            Some(ScrollDirection::Down) => (0, amount),
            Some(ScrollDirection::Left) => (amount.saturating_neg(), 0),
            Some(ScrollDirection::Right) => (amount, 0),
            None if scroll_x.or(scroll_y).is_none() => {
                return Err(missing("scroll_direction, scroll_x or scroll_y"));
            }
            None => (scroll_x.map_or(0, of_pixels), scroll_y.map_or(0, of_pixels)),
        })
    }

    fn duration(&self) -> Result<Duration> {
        let Some(seconds) = self.fields.duration else {
            return Ok(DEFAULT_WAIT);
        };
        Duration::try_from_secs_f64(seconds)
            .ok()
            .filter(|time| *time <= MAX_WAIT)
            .ok_or_else(too_long)
    }
}

fn missing(fields: &str) -> Error {
    Error::invalid(format!("this action needs {fields}"))
}

fn too_long() -> Error {
    Error::invalid(format!(
        "one call's durations must add up to between 0 and {} seconds",
        MAX_WAIT.as_secs()
    ))
}
