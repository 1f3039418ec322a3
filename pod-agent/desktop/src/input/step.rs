//! All input, an agent's or a person's, is a list of small steps.

use std::time::Duration;

use agora_api::WindowId;
use xkeysym::Keysym;

/// Toolkits start a drag only after several motions, with time to see each.
const DRAG_MOTIONS: i32 = 8;
const DRAG_MOTION_TIME: Duration = Duration::from_millis(10);
const DRAG_REST: Duration = Duration::from_millis(60);

const WHEEL_UP: u8 = 4;
const WHEEL_DOWN: u8 = 5;
const WHEEL_LEFT: u8 = 6;
const WHEEL_RIGHT: u8 = 7;

/// A pixel of the screen, or of a window wherever that is now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub x: i32,
    pub y: i32,
    pub within: Option<WindowId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Move(Point),
    Button {
        button: u8,
        down: bool,
    },
    Focus(WindowId),
    Key {
        keysym: Keysym,
        down: bool,
    },
    /// One character of text: a press and a release, whatever Caps Lock says.
    Char(Keysym),
    Pause(Duration),
}

impl Step {
    /// The keysym that this presses.
    pub fn presses(self) -> Option<Keysym> {
        match self {
            Self::Key { keysym, down: true } | Self::Char(keysym) => Some(keysym),
            _ => None,
        }
    }

    pub fn is_keyboard(self) -> bool {
        matches!(self, Self::Key { .. } | Self::Char(_))
    }

    pub fn holds(self) -> bool {
        matches!(
            self,
            Self::Key { down: true, .. } | Self::Button { down: true, .. }
        )
    }
}

pub fn is_wheel(button: u8) -> bool {
    (WHEEL_UP..=WHEEL_RIGHT).contains(&button)
}

pub fn press(keys: &[Keysym]) -> impl Iterator<Item = Step> {
    keys.iter().map(|&keysym| Step::Key { keysym, down: true })
}

pub fn release(keys: &[Keysym]) -> impl Iterator<Item = Step> {
    keys.iter().rev().map(|&keysym| Step::Key {
        keysym,
        down: false,
    })
}

pub fn holding(keys: &[Keysym], steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    press(keys).chain(steps).chain(release(keys)).collect()
}

pub fn clicks(button: u8, count: u32) -> impl Iterator<Item = Step> {
    (0..count).flat_map(move |_| [true, false].map(|down| Step::Button { button, down }))
}

/// Positive notches are right and down.
pub fn wheel(dx: i32, dy: i32) -> impl Iterator<Item = Step> {
    let turn = |notches: i32, back, on| {
        clicks(if notches < 0 { back } else { on }, notches.unsigned_abs())
    };
    turn(dy, WHEEL_UP, WHEEL_DOWN).chain(turn(dx, WHEEL_LEFT, WHEEL_RIGHT))
}

/// Presses where the pointer is, which is the start of `path`, follows it and releases.
pub fn drag(button: u8, path: &[Point]) -> Vec<Step> {
    let motions = (DRAG_MOTIONS / (path.len() as i32 - 1).max(1)).max(1);
    let mut steps = vec![Step::Button { button, down: true }, Step::Pause(DRAG_REST)];
    for [from, to] in path.array_windows() {
        for motion in 1..=motions {
            let between = |from: i32, to: i32| from + (to - from) * motion / motions;
            let point = Point {
                x: between(from.x, to.x),
                y: between(from.y, to.y),
                ..*to
            };
            steps.extend([Step::Move(point), Step::Pause(DRAG_MOTION_TIME)]);
        }
    }
    steps.extend([
        Step::Pause(DRAG_REST),
        Step::Button {
            button,
            down: false,
        },
    ]);
    steps
}
