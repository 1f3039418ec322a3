//! Writes cells as the rows of a snapshot. No IO.

use agora_outline::{clip, escape_refs, quote};

use super::Node;
use super::shape::squeezed;
use super::tables::{Sheet, split_name};
use super::vocabulary::Role;

const MAX_CELL: usize = 300;
const MAX_ROW: usize = 3000;

/// LibreOffice puts the cell that is being edited beside the sheet, and meanwhile gives no cell's text.
pub fn edited_cell(spreadsheet: &Node) -> Option<String> {
    let is_editor = |node: &&Node| {
        node.role == Role::Group && node.children().iter().any(|line| line.role == Role::Text)
    };
    let editor = spreadsheet.children().iter().find(is_editor)?;
    let (column, row) = split_name(&editor.name)?;
    let text: Vec<_> = editor.children().iter().map(|line| &*line.value).collect();
    Some(format!(
        "[Cell {column}{row} is being edited, and holds {}. The sheet cannot be read until Enter or Escape ends that.]",
        quote(&clip(&text.join("\n"), MAX_CELL))
    ))
}

/// The columns' letters, and then each row that has anything in it, after its number.
pub fn sheet_lines(sheet: &Sheet) -> Vec<String> {
    let used = |row: &Vec<String>| {
        row.iter()
            .rposition(|text| !text.is_empty())
            .map_or(0, |last| last + 1)
    };
    let width = sheet.texts.iter().map(used).max().unwrap_or_default();
    if width == 0 {
        return vec!["[The cells in view are empty.]".into()];
    }
    let letters = sheet.columns[..width]
        .iter()
        .map(|column| column.label.clone());
    let mut lines = vec![row_line(&Vec::from_iter(
        [String::new()].into_iter().chain(letters),
    ))];
    for (row, texts) in sheet
        .rows
        .iter()
        .zip(&sheet.texts)
        .filter(|(_, texts)| used(texts) > 0)
    {
        let cells = texts[..used(texts)].iter().map(|text| cell_text(text));
        lines.push(row_line(&Vec::from_iter(
            [row.label.clone()].into_iter().chain(cells),
        )));
    }
    lines
}

pub fn cell_text(text: &str) -> String {
    escape_refs(&clip(&squeezed(text), MAX_CELL)).replace('|', "\\|")
}

/// An empty cell leaves one space between its borders, as on a page.
pub fn row_line(cells: &[String]) -> String {
    let mut line = String::new();
    for (column, cell) in cells.iter().enumerate() {
        line += if column > 0 { " |" } else { "" };
        if !cell.is_empty() {
            line.extend([" ", cell]);
        }
    }
    clip(line.trim_start(), MAX_ROW).into_owned()
}
