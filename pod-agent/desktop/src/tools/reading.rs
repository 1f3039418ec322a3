//! `desktop_snapshot`, and what any reply says of a window's text.

use std::sync::Arc;

use agora_api::tools::desktop::Snapshot;
use agora_api::{Code, Error, Result, ToolOutput, WindowId};
use agora_outline::changes::changes;
use agora_outline::parts::{PART_BYTES, Parts, footer};
use agora_outline::{Line, MAX_REPLY, Place, Ref, escape_refs, fitting};

use super::{Context, windows};
use crate::accessibility::{self, Control, Menus, Reading, Unreadable};
use crate::drawing::has_popup;
use crate::{Window, wm};

/// How many windows a cursor's last sight of is remembered.
const MAX_SEEN: usize = 8;
/// More change than this is easier to read as a snapshot.
const MAX_CHANGES_BYTES: usize = 6000;
/// For a part's last line, and for the notes that may follow.
const RESERVED_BYTES: usize = 600;
const LINE_CHARS: usize = 1000;
/// Refs are reserved this many at a time, so that few readings change what is stored.
const RESERVED_REFS: u32 = 1000;

/// What a cursor has been shown of apps' text.
#[derive(Default)]
pub struct Sight {
    /// By a window's serial number, the latest last.
    seen: Vec<(u64, Arc<[Line]>)>,
    /// The snapshot whose parts are being read.
    parts: Option<(u64, Option<Ref>, Parts)>,
}

impl Sight {
    /// Remembers a window's lines, and returns those that it had before.
    fn replace(&mut self, window: &Window, lines: Arc<[Line]>) -> Option<Arc<[Line]>> {
        let index = self
            .seen
            .iter()
            .position(|(serial, _)| *serial == window.serial);
        let before = index.map(|index| self.seen.remove(index).1);
        self.seen.push((window.serial, lines));
        if self.seen.len() > MAX_SEEN {
            self.seen.remove(0);
        }
        before
    }

    /// The changes where those are known and few, and otherwise the first part of a snapshot. It fits in `room` bytes.
    pub fn tell(&mut self, window: &Window, reading: &Reading, room: usize) -> Vec<String> {
        let room = room.saturating_sub(RESERVED_BYTES);
        // The rows are still there, and their changes are told once they can be read again.
        if let Some(remark) = &reading.edited_cell {
            return vec![remark.clone()];
        }
        if let Some(before) = self.replace(window, reading.lines.clone()) {
            let mut changes = changes(&without_closed_menu(&before, reading), &reading.lines);
            if changes.is_empty() && before != reading.lines && before.len() > reading.lines.len() {
                changes.push("The menu has closed.".into());
            }
            if fitting(&changes, MAX_CHANGES_BYTES.min(room)).len() == changes.len() {
                return changes;
            }
        }
        let parts = Parts::new(reading.lines.clone(), room.min(PART_BYTES));
        let text = part(&parts, 1);
        self.parts = Some((window.serial, None, parts));
        vec![text]
    }
}

/// The items of a menu that has closed would otherwise hide what choosing one of them did.
fn without_closed_menu(before: &[Line], now: &Reading) -> Vec<Line> {
    let is_gone_item = |line: &&Line| {
        let id = line.control().and_then(|id| Ref::parse(id).ok());
        line.text.contains("] menuitem ") && id.is_some_and(|id| !now.controls.contains_key(&id))
    };
    before
        .iter()
        .filter(|line| !is_gone_item(line))
        .cloned()
        .collect()
}

fn part(parts: &Parts, number: u32) -> String {
    let text = parts.lines(number).join("\n");
    match parts.count() {
        1 if text.is_empty() => "[Nothing to read here. Use desktop_screenshot.]".into(),
        1 => text,
        count => format!("{text}\n{}", footer(number, count)),
    }
}

pub fn unreadable(window: &Window, cause: Unreadable) -> Error {
    let name = windows::name(window);
    let (code, message) = match cause {
        Unreadable::NoTree if window.browser => (
            Code::Refused,
            format!(
                "{name} is a browser's window. Use browser_snapshot for its page, or desktop_screenshot."
            ),
        ),
        Unreadable::NoTree => (
            Code::Refused,
            format!(
                "{name} does not describe itself as text. Use desktop_screenshot, and act by coordinates."
            ),
        ),
        Unreadable::Hung => (
            Code::Timeout,
            format!(
                "{name} does not answer, so it is busy or hung. Use desktop_screenshot, or try again."
            ),
        ),
    };
    Error::new(code, message)
}

impl Context<'_> {
    pub(super) async fn read(&self, window: &Window) -> Result<Reading, Unreadable> {
        let shared = &self.desktop.0;
        let open = self.desktop.windows();
        let is_sibling = |other: &&Window| other.pid == window.pid && other.id != window.id;
        let siblings: Vec<_> = open.iter().filter(is_sibling).cloned().collect();
        let id = window.id;
        let menus = if siblings.is_empty()
            || self.desktop.run(move |it| has_popup(&it.x, id)).await == Ok(true)
        {
            Menus::Own
        } else {
            Menus::OfAnotherWindow
        };
        let tree = accessibility::read(&shared.apps.bus, window, &siblings, menus).await?;

        let mut refs = shared.refs.lock();
        let open: Vec<_> = self
            .desktop
            .windows()
            .iter()
            .map(|it| (it.id, it.serial))
            .collect();
        refs.keep_only(&open);
        let reading = accessibility::write(&tree, window, &mut refs);
        let wanted = (refs.last() + RESERVED_REFS / 2).next_multiple_of(RESERVED_REFS);
        shared.reserved_refs.send_if_modified(|reserved| {
            std::mem::replace(reserved, wanted.max(*reserved)) < wanted
        });
        Ok(reading)
    }

    /// The window that has a ref, as it reads now. The ref is among its controls.
    pub(super) async fn locate(&self, id: Ref) -> Result<(Window, Reading)> {
        let window = self.window_with(id)?;
        let reading = self
            .read(&window)
            .await
            .map_err(|cause| unreadable(&window, cause))?;
        if !reading.controls.contains_key(&id) {
            return Err(id.stale("its control has gone, is out of view or has changed"));
        }
        Ok((window, reading))
    }

    pub(super) fn window_with(&self, id: Ref) -> Result<Window> {
        let open = self.desktop.windows();
        let mut refs = self.desktop.0.refs.lock();
        refs.keep_only(&Vec::from_iter(open.iter().map(|it| (it.id, it.serial))));
        let found = refs.window_of(id);
        match open.into_iter().find(|window| Some(window.id) == found) {
            Some(window) => Ok(window),
            None if (1..=refs.last()).contains(&id.0) => Err(id.stale("its window has closed")),
            None => Err(Error::new(
                Code::Refused,
                format!("{id} is not a ref of any app. Use desktop_snapshot to get refs."),
            )),
        }
    }

    /// The window that is named, or else the one that the caller's keys would go to.
    pub(super) async fn chosen_window(&self, named: Option<WindowId>) -> Result<Window> {
        let id = match named {
            Some(id) => id,
            None => {
                let holder = self.holder();
                self.desktop
                    .run(move |it| Ok(it.seats.window_for_keys(&it.wm, &holder)?))
                    .await?
            }
        };
        self.desktop.window(id).ok_or_else(|| wm::gone(id))
    }

    pub(super) async fn snapshot(&self, call: Snapshot) -> Result<ToolOutput> {
        let root = call.r#ref.as_deref().map(Ref::parse).transpose()?;
        let number = Some(call.page.unwrap_or(1)).filter(|number| *number > 0);
        let number = number.ok_or_else(|| Error::invalid("page counts from 1"))?;
        let (window, reading) = match root {
            Some(root) => self.locate(root).await?,
            None => {
                let window = self.chosen_window(call.window).await?;
                let reading = self
                    .read(&window)
                    .await
                    .map_err(|cause| unreadable(&window, cause))?;
                (window, reading)
            }
        };
        let mut head = vec![format!("Window: {}", windows::name(&window))];
        let dialogs = self
            .desktop
            .windows()
            .into_iter()
            .filter(|it| it.parent == Some(window.id));
        head.extend(
            dialogs
                .take(1)
                .map(|dialog| format!("It has a dialog open: {}", windows::name(&dialog))),
        );
        let head = head.join("\n");

        let mut sight = self.caller.sight.lock();
        let lines = match root {
            Some(root) => lines_of(&reading, &reading.controls[&root]),
            None => {
                sight.replace(&window, reading.lines.clone());
                reading.lines
            }
        };
        let parts = match sight.parts.take() {
            Some((serial, known, mut parts))
                if number > 1 && (serial, known) == (window.serial, root) =>
            {
                parts.rebase(lines, number);
                parts
            }
            _ => Parts::new(
                lines,
                (MAX_REPLY - RESERVED_BYTES)
                    .saturating_sub(head.len())
                    .min(PART_BYTES),
            ),
        };
        let text = match parts.count() {
            count if number > count => Err(Error::invalid(format!(
                "page must be 1 to {count} here, not {number}"
            ))),
            _ => Ok(format!("{head}\n{}", part(&parts, number))),
        };
        sight.parts = Some((window.serial, root, parts));
        text.map(ToolOutput::text)
    }
}

/// A control's own lines. A value that a snapshot cuts short is given in full.
fn lines_of(reading: &Reading, control: &Control) -> Arc<[Line]> {
    let mut lines = reading.lines[control.lines.clone()].to_vec();
    if let ([line], Some(value)) = (&lines[..], &control.value)
        && line.text.contains("…\" length=")
    {
        let characters: Vec<_> = agora_api::secrets::hide_in_text(value).chars().collect();
        lines.extend(characters.chunks(LINE_CHARS).map(|piece| Line {
            text: escape_refs(&String::from_iter(piece)).into(),
            place: Place::OnScreen,
        }));
    }
    lines.into()
}
