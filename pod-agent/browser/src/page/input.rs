//! Real input, which pages see as trusted.
//!
//! A press and its release are sent together, so dropping a call leaves no key or button down. A
//! drag is the exception: its button is on record until it is released.
//!
//! Chromium acknowledges input that it drops, so each gesture first checks that the page can be reached.

use std::collections::BTreeMap;
use std::time::Duration;

use agora_api::CursorId;
use agora_api::tools::browser::Button;
use chromiumoxide_cdp::cdp::browser_protocol::input::{
    CancelDraggingParams, DispatchKeyEventParams, DispatchKeyEventType as KeyStep,
    DispatchMouseEventParams, DispatchMouseEventType as MouseStep, InsertTextParams, MouseButton,
};
use chromiumoxide_cdp::cdp::browser_protocol::page::GetLayoutMetricsParams;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::Page;
use crate::chromium::events::decoded;
use crate::fault::Outcome;
use crate::keys::{self, Key};

const INTERRUPT_LIMIT: Duration = Duration::from_secs(2);
/// The tab strip and the address bar.
const TOOLBARS_HEIGHT: f64 = 87.0;
const DRAG_STEPS: u32 = 10;
/// The key code that browsers report while an input method has the keyboard.
const INPUT_METHOD_KEY: i64 = 229;

decoded! {
    Size { client_height: f64 }
    Layout { layout_viewport: Size }
}

/// CSS pixels of the tab's viewport.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Press {
    pub button: Button,
    pub count: u8,
    pub modifiers: i64,
}

impl Press {
    pub const PLAIN: Self = Self {
        button: Button::Left,
        count: 1,
        modifiers: 0,
    };
}

/// Whether a page knows its true size.
#[derive(Clone, Copy)]
pub enum Viewport {
    Real,
    Emulated,
}

#[derive(Default)]
pub struct Mouse {
    pub pointers: BTreeMap<CursorId, Point>,
    /// Where the viewport is on the screen.
    pub origin: (f64, f64),
    held_at: Option<Point>,
}

fn mouse(step: MouseStep, at: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(step, at.x, at.y)
}

fn with_button(step: MouseStep, at: Point, button: Button, count: i64) -> DispatchMouseEventParams {
    let (button, bit) = match button {
        Button::Left => (MouseButton::Left, 1),
        Button::Right => (MouseButton::Right, 2),
        Button::Middle => (MouseButton::Middle, 4),
    };
    let is_down = step != MouseStep::MouseReleased;
    DispatchMouseEventParams {
        button: Some(button),
        buttons: Some(if is_down { bit } else { 0 }),
        force: is_down.then_some(0.5),
        click_count: Some(count),
        ..mouse(step, at)
    }
}

fn key_event(step: KeyStep, key: &Key, modifiers: i64) -> DispatchKeyEventParams {
    let text = key
        .text
        .clone()
        .filter(|_| step == KeyStep::KeyDown && modifiers & !keys::SHIFT == 0);
    let step = if step == KeyStep::KeyDown && text.is_none() {
        KeyStep::RawKeyDown
    } else {
        step
    };
    DispatchKeyEventParams {
        modifiers: Some(modifiers),
        key: Some(key.name.clone()),
        code: Some(key.code.clone()),
        windows_virtual_key_code: Some(key.key_code),
        unmodified_text: text.clone(),
        text,
        ..DispatchKeyEventParams::new(step)
    }
}

impl Page {
    async fn send_mouse(&self, events: Vec<DispatchMouseEventParams>) -> Outcome<()> {
        let replies: Vec<_> = events
            .into_iter()
            .map(|event| self.session.send(event))
            .collect();
        self.attend(try_join_all(replies)).await.map(drop)
    }

    pub fn place_pointer(&self, cursor: &CursorId, at: Point) {
        self.mouse.lock().pointers.insert(cursor.clone(), at);
    }

    /// Finds where the viewport is on the screen, for pointers that no tool has placed.
    pub async fn locate(&self, viewport: Viewport) -> Outcome<()> {
        let window = self.window().await?;
        let above = match viewport {
            Viewport::Emulated => TOOLBARS_HEIGHT,
            Viewport::Real => {
                let layout = self.session.send_as(GetLayoutMetricsParams::default());
                let Layout { layout_viewport } = self.attend(layout).await?;
                f64::from(window.height) - layout_viewport.client_height
            }
        };
        self.mouse.lock().origin = (f64::from(window.x), f64::from(window.y) + above);
        Ok(())
    }

    pub async fn hover(&self, at: Point) -> Outcome<()> {
        self.check_reachable().await?;
        self.send_mouse(vec![mouse(MouseStep::MouseMoved, at)])
            .await
    }

    pub async fn click(
        &self,
        at: Point,
        Press {
            button,
            count,
            modifiers,
        }: Press,
    ) -> Outcome<()> {
        self.check_reachable().await?;
        let press = |count| {
            [MouseStep::MousePressed, MouseStep::MouseReleased]
                .map(|step| with_button(step, at, button, count))
        };
        let events = [mouse(MouseStep::MouseMoved, at)]
            .into_iter()
            .chain((1..=i64::from(count)).flat_map(press));
        self.send_mouse(
            events
                .map(|event| DispatchMouseEventParams {
                    modifiers: Some(modifiers),
                    ..event
                })
                .collect(),
        )
        .await
    }

    pub async fn wheel(&self, at: Point, dx: f64, dy: f64) -> Outcome<()> {
        self.check_reachable().await?;
        let turn = DispatchMouseEventParams {
            delta_x: Some(dx),
            delta_y: Some(dy),
            ..mouse(MouseStep::MouseWheel, at)
        };
        self.send_mouse(vec![mouse(MouseStep::MouseMoved, at), turn])
            .await
    }

    pub async fn grab(&self, at: Point) -> Outcome<()> {
        self.check_reachable().await?;
        self.mouse.lock().held_at = Some(at);
        self.send_mouse(vec![
            mouse(MouseStep::MouseMoved, at),
            with_button(MouseStep::MousePressed, at, Button::Left, 1),
        ])
        .await
    }

    /// Moves in steps, each of which the page sees, since drag code acts on movement and not on arrival.
    pub async fn carry(&self, from: Point, to: Point) -> Outcome<()> {
        for step in (1..=DRAG_STEPS).chain([DRAG_STEPS]) {
            let share = f64::from(step) / f64::from(DRAG_STEPS);
            let at = Point {
                x: from.x + (to.x - from.x) * share,
                y: from.y + (to.y - from.y) * share,
            };
            self.mouse.lock().held_at = Some(at);
            self.send_mouse(vec![with_button(
                MouseStep::MouseMoved,
                at,
                Button::Left,
                0,
            )])
            .await?;
        }
        Ok(())
    }

    pub async fn let_go(&self) -> Outcome<()> {
        self.check_reachable().await?;
        let held_at = self.mouse.lock().held_at.take();
        self.send_mouse(
            held_at
                .map(|at| with_button(MouseStep::MouseReleased, at, Button::Left, 1))
                .into_iter()
                .collect(),
        )
        .await
    }

    /// Ends a drag that was cut short.
    pub(super) fn abandon_drag(&self) {
        let Some(at) = self.mouse.lock().held_at.take() else {
            return;
        };
        self.session.post(CancelDraggingParams::default());
        self.session
            .post(with_button(MouseStep::MouseReleased, at, Button::Left, 1));
    }

    pub async fn interrupt(&self) {
        self.abandon_drag();
        let delivered = async {
            self.session.input_delivered().await;
            Ok(())
        };
        drop(self.attend_for(INTERRUPT_LIMIT, delivered).await);
        self.hand_over().await;
    }

    pub async fn press(&self, chord: &[Key]) -> Outcome<()> {
        self.check_reachable().await?;
        let held = |keys: &[Key]| keys.iter().fold(0, |bits, key| bits | key.modifier);
        let downs = chord
            .iter()
            .enumerate()
            .map(|(index, key)| key_event(KeyStep::KeyDown, key, held(&chord[..=index])));
        let ups = chord
            .iter()
            .enumerate()
            .rev()
            .map(|(index, key)| key_event(KeyStep::KeyUp, key, held(&chord[..index])));
        let replies: Vec<_> = downs
            .chain(ups)
            .map(|event| self.session.send(event))
            .collect();
        self.attend(try_join_all(replies)).await.map(drop)
    }

    /// Enters text in one piece, as an input method does: between a key going down and coming up.
    pub async fn insert(&self, text: &str) -> Outcome<()> {
        self.check_reachable().await?;
        let key = Key {
            name: "Process".into(),
            key_code: INPUT_METHOD_KEY,
            ..Key::default()
        };
        self.session.post(key_event(KeyStep::KeyDown, &key, 0));
        let inserted = self.session.send(InsertTextParams::new(text));
        let released = self.session.send(key_event(KeyStep::KeyUp, &key, 0));
        self.attend(async { inserted.await.and(released.await) })
            .await
            .map(drop)
    }
}
