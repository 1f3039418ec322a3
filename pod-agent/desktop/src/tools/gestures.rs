//! Checks the input tools' arguments and turns them into steps. Nothing is sent unless all of a call is valid.

use std::time::Duration;

use agora_api::tools::desktop::{DesktopCall, Key, KeyAction, MouseButton};
use agora_api::{Error, Result, Size, WindowId};
use xkeysym::Keysym;

use super::aiming::Aim;
use super::view::View;
use crate::accessibility::Role;
use crate::input::keys;
use crate::input::step::{self, Point, Step};

const MAX_CLICKS: u32 = 10;
/// X gives times in milliseconds, and Chromium does not count a press that has the same time as the one before.
const BETWEEN_CLICKS: Duration = Duration::from_millis(5);
const MAX_NOTCHES: u32 = 200;
const MAX_PATH_POINTS: usize = 1000;

/// The steps of an input tool, or none for any other. `aim` is for a call that names a control.
pub fn of_call(
    call: &DesktopCall,
    view: &View,
    screen: Size,
    aim: Option<&Aim>,
) -> Result<Vec<Step>> {
    let point = |x, y, in_image| view.frame(screen, in_image)?.point(x, y);
    let target = |x, y, in_image| match (aim, x, y) {
        (Some(aim), None, None) => Ok(aim.point),
        (None, Some(x), Some(y)) => point(x, y, in_image),
        _ => Err(Error::invalid("give either ref, or both x and y")),
    };
    let held = |modifiers: &Option<String>| modifiers.as_deref().map_or(Ok(Vec::new()), chord);
    match call {
        DesktopCall::Click(call) => click(
            Some(target(call.x, call.y, call.in_image)?),
            call.button,
            call.count.unwrap_or(1),
            &held(&call.modifiers)?,
        ),
        DesktopCall::Move(call) => Ok(vec![Step::Move(point(call.x, call.y, call.in_image)?)]),
        DesktopCall::Drag(call) => {
            let path = [
                point(call.x, call.y, call.in_image)?,
                point(call.to_x, call.to_y, call.in_image)?,
            ];
            drag(&path, call.button, &held(&call.modifiers)?)
        }
        DesktopCall::Scroll(call) if (call.dx, call.dy) == (0, 0) => {
            Err(Error::invalid("give dx or dy, in wheel notches"))
        }
        DesktopCall::Scroll(call) => scroll(
            Some(target(call.x, call.y, call.in_image)?),
            call.dx,
            call.dy,
            &held(&call.modifiers)?,
        ),
        DesktopCall::Type(call) => match aim {
            Some(aim) => Ok([enter(aim, call.text.is_empty())?, text(&call.text)?].concat()),
            None => Ok(in_window(call.window, text(&call.text)?)),
        },
        DesktopCall::Key(call) => key(call),
        _ => Ok(Vec::new()),
    }
}

/// Makes a control ready for text: a one-line field to have its text replaced, and a longer one to be added to.
fn enter(aim: &Aim, is_to_be_emptied: bool) -> Result<Vec<Step>> {
    let control = aim.control();
    let has_lines = control.is_multi_line || control.role == Role::Document;
    let keys = match (control.sheet.is_some(), has_lines) {
        (true, _) => "",
        // A click would move a caret that has been put somewhere on purpose.
        (_, true) if control.is_focused => return Ok(vec![Step::Focus(aim.window.id)]),
        (_, true) => "ctrl+End",
        (_, false) if is_to_be_emptied => "ctrl+a Delete",
        (_, false) => "ctrl+a",
    };
    let mut steps = click(Some(aim.point), MouseButton::Left, 1, &[])?;
    if !keys.is_empty() {
        steps.extend(taps(&keys::of_chords(keys)?));
    }
    Ok(steps)
}

/// One chord, or none if the text is blank.
pub fn chord(text: &str) -> Result<Vec<Keysym>> {
    if text.trim().is_empty() {
        Ok(Vec::new())
    } else {
        Ok(keys::of_chords(text)?.concat())
    }
}

pub fn number(button: MouseButton) -> u8 {
    match button {
        MouseButton::Left => 1,
        MouseButton::Middle => 2,
        MouseButton::Right => 3,
        MouseButton::Back => 8,
        MouseButton::Forward => 9,
    }
}

/// Goes to `point` if there is one, then does `steps` with keys held.
pub fn at(
    point: Option<Point>,
    held: &[Keysym],
    steps: impl IntoIterator<Item = Step>,
) -> Vec<Step> {
    point
        .map(Step::Move)
        .into_iter()
        .chain(step::holding(held, steps))
        .collect()
}

pub fn click(
    point: Option<Point>,
    button: MouseButton,
    count: u32,
    held: &[Keysym],
) -> Result<Vec<Step>> {
    if !(1..=MAX_CLICKS).contains(&count) {
        return Err(Error::invalid(format!(
            "count must be 1 to {MAX_CLICKS}, not {count}"
        )));
    }
    let mut clicks = Vec::new();
    for index in 0..count {
        if index > 0 {
            clicks.push(Step::Pause(BETWEEN_CLICKS));
        }
        clicks.extend(step::clicks(number(button), 1));
    }
    Ok(at(point, held, clicks))
}

pub fn scroll(point: Option<Point>, dx: i32, dy: i32, held: &[Keysym]) -> Result<Vec<Step>> {
    if dx.unsigned_abs().max(dy.unsigned_abs()) > MAX_NOTCHES {
        return Err(Error::invalid(format!(
            "scroll by at most {MAX_NOTCHES} wheel notches at a time"
        )));
    }
    Ok(at(point, held, step::wheel(dx, dy)))
}

pub fn drag(path: &[Point], button: MouseButton, held: &[Keysym]) -> Result<Vec<Step>> {
    if !(2..=MAX_PATH_POINTS).contains(&path.len()) {
        return Err(Error::invalid(format!(
            "a drag's path needs 2 to {MAX_PATH_POINTS} points"
        )));
    }
    Ok(at(Some(path[0]), held, step::drag(number(button), path)))
}

pub fn text(text: &str) -> Result<Vec<Step>> {
    Ok(keys::of_text(text)?.into_iter().map(Step::Char).collect())
}

pub fn taps(chords: &[Vec<Keysym>]) -> Vec<Step> {
    chords
        .iter()
        .flat_map(|chord| step::holding(chord, []))
        .collect()
}

fn key(call: &Key) -> Result<Vec<Step>> {
    let chords = keys::of_chords(&call.keys)?;
    let steps = match call.action {
        KeyAction::Press => taps(&chords),
        KeyAction::Down => step::press(&chords.concat()).collect(),
        KeyAction::Up => step::release(&chords.concat()).collect(),
    };
    Ok(in_window(call.window, steps))
}

fn in_window(window: Option<WindowId>, steps: Vec<Step>) -> Vec<Step> {
    window.map(Step::Focus).into_iter().chain(steps).collect()
}
