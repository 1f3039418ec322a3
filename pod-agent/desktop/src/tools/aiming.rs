//! Turns a ref into a point that input will reach it at, or says why there is none. No IO.

use agora_api::{Code, Error, Result};
use agora_outline::{Ref, clip};

use crate::Window;
use crate::accessibility::{Control, Reading, Role};
use crate::input::step::Point;

/// Wide controls often take a click only on their box or their words, which begin at the left.
const NEAR_LEFT_EDGE: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Click,
    Type,
    /// The wheel turns over a control that is disabled too.
    Scroll,
}

/// A control, as its window read just before the action.
pub struct Aim {
    pub id: Ref,
    pub window: Window,
    pub reading: Reading,
    pub point: Point,
    /// What a reply calls the target.
    pub label: String,
}

impl Aim {
    /// `cell` is one of a sheet's, such as `B7`. The reading must have the ref.
    pub fn at(
        id: Ref,
        cell: Option<&str>,
        window: Window,
        reading: Reading,
        purpose: Purpose,
    ) -> Result<Self> {
        let control = &reading.controls[&id];
        let refuse = |cause: &str| {
            Err(Error::new(
                Code::Refused,
                format!("{} {cause}.", control.label),
            ))
        };
        let is_of_menu = control.is_in_menu
            || matches!(control.role, Role::Menu | Role::MenuItem | Role::Combobox);
        let takes_keys =
            control.role.takes_text() || cell.is_some() || control.role == Role::Document;
        match purpose {
            _ if reading.is_barred && !control.is_in_menu => {
                return refuse("is disabled by a dialog; answer that first");
            }
            _ if reading.has_open_menu() && !is_of_menu => {
                return refuse("is covered by an open menu; choose from it, or press Escape");
            }
            Purpose::Click | Purpose::Type if control.is_disabled => return refuse("is disabled"),
            Purpose::Type if control.sheet.is_some() && reading.edited_cell.is_some() => {
                return refuse(
                    "has a cell that is still being edited; press Enter to keep that, or Escape",
                );
            }
            Purpose::Type if control.is_read_only => return refuse("is read-only"),
            Purpose::Type if control.sheet.is_some() && !takes_keys => {
                return refuse("is a sheet, so give the cell to type in");
            }
            Purpose::Type if !takes_keys => return refuse("takes no text"),
            Purpose::Click | Purpose::Type | Purpose::Scroll => {}
        }
        let (bounds, label) = match (cell, &control.sheet) {
            (None, _) => (control.bounds, control.label.clone()),
            (Some(cell), Some(sheet)) => match sheet.place_of(cell) {
                Some(bounds) => (
                    bounds,
                    format!("{} of {}", cell.trim().to_uppercase(), control.label),
                ),
                None => {
                    let cause = format!(
                        "shows {}, and not {:?}; unless that is hidden, scroll there, or press ctrl+shift+F5 and type its name and Enter",
                        sheet.range(),
                        clip(cell, 40)
                    );
                    return refuse(&cause);
                }
            },
            (Some(_), None) => return refuse("is no sheet, so it takes no cell"),
        };
        // A menu may reach beyond its window.
        let visible = if control.is_in_menu {
            bounds
        } else {
            bounds.within(window.bounds)
        };
        if visible.width == 0 || visible.height == 0 {
            return refuse("lies outside its window; make the window larger with desktop_window");
        }
        let across = match control.role {
            Role::Checkbox | Role::Radio => NEAR_LEFT_EDGE.min(visible.width / 2),
            _ => visible.width / 2,
        };
        let point = Point {
            x: visible.x - window.bounds.x + across as i32,
            y: visible.y - window.bounds.y + visible.height as i32 / 2,
            within: Some(window.id),
        };
        Ok(Self {
            id,
            window,
            reading,
            point,
            label,
        })
    }

    pub fn control(&self) -> &Control {
        &self.reading.controls[&self.id]
    }
}
