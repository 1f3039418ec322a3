//! Checks that an app shows the text that was typed into it. Apps complete, correct and cut what they are given.

use std::collections::HashSet;

use agora_api::TypedInto;
use agora_api::tools::desktop::Type;
use agora_outline::{Piece, clip, quote};

use super::aiming::Aim;
use crate::accessibility::Reading;

const MAX_CHECKED: usize = 200;
const MAX_QUOTED: usize = 100;

/// A note for the reply, if the window as it now reads does not have `text` as it was typed.
pub fn difference(call: &Type, aim: Option<&Aim>, reading: &Reading) -> Option<String> {
    // The reply gives the text of a cell that is being edited, and no other can be read meanwhile.
    if reading.edited_cell.is_some() {
        return None;
    }
    let text = call.text.as_str();
    if let Some(note) = aim.and_then(|aim| difference_in_cell(call, aim, reading)) {
        return Some(note);
    }
    let is_one_piece = !text.contains(['\n', '\r', '\t']);
    match aim.filter(|aim| aim.control().role.takes_text() && !aim.control().is_multi_line) {
        // Enter or Tab sends the field off, and the app may then put anything in it.
        Some(_) if !is_one_piece => None,
        Some(aim) => {
            let value = reading.controls.get(&aim.id)?.value.as_ref()?;
            (value != text).then(|| {
                format!(
                    "The field does not hold just what was typed, but {}.",
                    quoted(value)
                )
            })
        }
        None if has_secret_field(reading) => None,
        None => {
            let shown = all_text(reading);
            let pieces = text.split(['\n', '\r', '\t']).map(squeezed);
            // A sheet shows a formula's result.
            let mut checked = pieces
                .filter(|piece| !piece.is_empty() && !piece.starts_with('='))
                .take(MAX_CHECKED);
            let cells = whole_values(reading);
            let missing = checked.find(|piece| match &cells {
                Some(cells) => !cells.contains(piece),
                None => !has_whole(&shown, piece),
            })?;
            Some(format!(
                "The window does not show {} as it was typed. Check what became of it.",
                quoted(&missing)
            ))
        }
    }
}

/// Text is known to be no secret if it went to a field that is none, or if the window shows all of it.
pub fn field_of(call: &Type, aim: Option<&Aim>, reading: &Reading) -> TypedInto {
    let breaks = ['\n', '\r', '\t'];
    let text = call.text.trim_end_matches(breaks);
    let field = aim.map(Aim::control).filter(|it| it.role.takes_text());
    if let Some(field) = field.filter(|_| !text.contains(breaks)) {
        return match field.value {
            Some(_) => TypedInto::Plain,
            None => TypedInto::Secret,
        };
    }
    let shown = all_text(reading);
    let mut pieces = text.split(breaks).map(squeezed).enumerate();
    let is_shown = pieces.all(|(index, piece)| index < MAX_CHECKED && shown.contains(&piece));
    if is_shown && !has_secret_field(reading) {
        TypedInto::Plain
    } else {
        TypedInto::Unknown
    }
}

/// Checks the cell that was aimed at, once a key has left it.
fn difference_in_cell(call: &Type, aim: &Aim, reading: &Reading) -> Option<String> {
    let (cell, sheet) = (
        call.cell.as_deref()?,
        reading.controls.get(&aim.id)?.sheet.as_ref()?,
    );
    let (typed, _) = call.text.split_once(['\n', '\r', '\t'])?;
    let shown = sheet.text_of(cell)?;
    let differs = !typed.is_empty() && !typed.starts_with('=') && shown != typed;
    differs.then(|| {
        format!(
            "The cell does not show {} as it was typed, but {}.",
            quoted(typed),
            quoted(shown)
        )
    })
}

/// What the cells and fields of a window with a sheet hold. Text is only right there if it is all of one.
fn whole_values(reading: &Reading) -> Option<HashSet<String>> {
    let sheet = reading
        .controls
        .values()
        .find_map(|control| control.sheet.as_ref())?;
    let fields = reading
        .controls
        .values()
        .filter_map(|control| control.value.as_ref());
    Some(
        sheet
            .texts
            .iter()
            .flatten()
            .chain(fields)
            .map(|text| squeezed(text))
            .collect(),
    )
}

fn quoted(text: &str) -> String {
    quote(&clip(text, MAX_QUOTED))
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn has_secret_field(reading: &Reading) -> bool {
    reading
        .controls
        .values()
        .any(|control| control.value.is_none())
}

fn all_text(reading: &Reading) -> String {
    let mut text = String::new();
    for piece in reading.lines.iter().flat_map(|line| line.pieces()) {
        match piece {
            Piece::Text(words) => text += &words.replace("\\|", "|").replace("\\[", "["),
            Piece::Control { name, .. } => text += &name,
        }
        text.push(' ');
    }
    for value in reading
        .controls
        .values()
        .filter_map(|control| control.value.as_ref())
    {
        text.extend([value, " "]);
    }
    squeezed(&text)
}

/// Whether `shown` has the piece with no letter after it, which would be the app's own completion.
fn has_whole(shown: &str, piece: &str) -> bool {
    let mut found = shown.match_indices(piece);
    found.any(|(at, _)| !shown[at + piece.len()..].starts_with(char::is_alphabetic))
}
