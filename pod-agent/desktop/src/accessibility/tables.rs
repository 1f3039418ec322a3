//! Reads the cells of a table or a sheet that are in view. Either may have far too many to list.

use agora_api::Rect;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::Node;
use super::object::{Answer, Object, or_default};
use super::vocabulary::Role;
use super::walk::{AT_ONCE, Scope, Walk};

/// No screen shows more than these.
const MAX_ROWS: usize = 150;
const MAX_COLUMNS: usize = 100;
const CORNER: u32 = 20;
/// How a long table is searched for a cell that is in view.
const SAMPLE_STEP: u32 = 40;
const MAX_SAMPLES: usize = 10;

pub struct Table {
    pub headers: Vec<Node>,
    /// Each row in view, after its number from 0. A cell that is out of view is `None`.
    pub rows: Vec<(i32, Vec<Option<Node>>)>,
    pub row_count: i32,
}

/// The part of a spreadsheet that is in view.
#[derive(Debug, Clone, Default)]
pub struct Sheet {
    pub rows: Vec<Band>,
    pub columns: Vec<Band>,
    /// By row, and then by column.
    pub texts: Vec<Vec<String>>,
}

/// A row or a column, and where it is on the screen.
#[derive(Debug, Clone)]
pub struct Band {
    /// As the sheet writes it: `7` or `B`.
    pub label: String,
    index: i32,
    start: i32,
    length: u32,
}

impl Sheet {
    /// The top left corner of a cell such as `B7`, if it is in view. A band may seem wider than it is, but begins where it says.
    pub fn place_of(&self, cell: &str) -> Option<Rect> {
        let (row, column) = self.find(cell)?;
        let (row, column) = (&self.rows[row], &self.columns[column]);
        Some(Rect {
            x: column.start,
            y: row.start,
            width: column.length.min(CORNER),
            height: row.length.min(CORNER),
        })
    }

    pub fn text_of(&self, cell: &str) -> Option<&str> {
        let (row, column) = self.find(cell)?;
        Some(&self.texts[row][column])
    }

    /// The positions of a cell's row and column among those in view.
    fn find(&self, cell: &str) -> Option<(usize, usize)> {
        let name = cell.trim().replace('$', "").to_ascii_uppercase();
        let (column, row) = split_name(&name)?;
        let position = |bands: &[Band], label| bands.iter().position(|band| band.label == label);
        Some((position(&self.rows, row)?, position(&self.columns, column)?))
    }

    /// Such as `A1:P32`.
    pub fn range(&self) -> String {
        let label = |band: Option<&Band>| band.map(|band| band.label.clone()).unwrap_or_default();
        let first = label(self.columns.first()) + &label(self.rows.first());
        let last = label(self.columns.last()) + &label(self.rows.last());
        format!("{first}:{last}")
    }
}

/// The letters and the digits of a cell's name. Some versions put a word before it.
pub fn split_name(name: &str) -> Option<(&str, &str)> {
    name.split_whitespace().find_map(|word| {
        let (letters, digits) = word.split_at(word.find(|it: char| it.is_ascii_digit())?);
        let is_name = (1..=3).contains(&letters.len())
            && letters.bytes().all(|letter| letter.is_ascii_uppercase())
            && digits.bytes().all(|digit| digit.is_ascii_digit());
        is_name.then_some((letters, digits))
    })
}

#[derive(Clone, Copy)]
enum Axis {
    Down,
    Across,
}

pub async fn sheet(walk: &Walk, sheet: &Object<'_>, bounds: Rect, scope: Scope) -> Answer<Sheet> {
    let (rows, columns) = tokio::try_join!(
        bands(walk, sheet, bounds, scope, Axis::Down),
        bands(walk, sheet, bounds, scope, Axis::Across)
    )?;
    let mut places = Vec::new();
    for row in &rows {
        places.extend(columns.iter().map(|column| (row.index, column.index)));
    }
    let reading = stream::iter(places).map(|(row, column)| text_at(walk, sheet, row, column));
    let texts: Vec<_> = reading.buffered(AT_ONCE).try_collect().await?;
    let texts = texts
        .chunks(columns.len().max(1))
        .map(<[String]>::to_vec)
        .collect();
    Ok(Sheet {
        rows,
        columns,
        texts,
    })
}

async fn text_at(walk: &Walk, sheet: &Object<'_>, row: i32, column: i32) -> Answer<String> {
    if walk.is_spent() {
        return Ok(String::new());
    }
    let Some(cell) = sheet.cell(row, column).await? else {
        return Ok(String::new());
    };
    let text = cell.text(0, -1).await?;
    // LibreOffice gives no text for an error, which must not pass for an empty cell.
    if text.is_empty() && cell.has_formula().await? {
        return Ok("(error or blank)".into());
    }
    Ok(walk.count(text))
}

/// The rows or the columns in view. A number is missing if it is hidden, but also where a merged cell has been crossed,
/// so the sheet is then crossed again elsewhere.
async fn bands(
    walk: &Walk,
    sheet: &Object<'_>,
    bounds: Rect,
    scope: Scope,
    axis: Axis,
) -> Answer<Vec<Band>> {
    let breadth = match axis {
        Axis::Down => bounds.width,
        Axis::Across => bounds.height,
    };
    let mut found: Vec<Band> = Vec::new();
    for inset in [1, breadth as i32 - 2, breadth as i32 / 2] {
        found.extend(cross(walk, sheet, bounds, scope, axis, inset).await?);
        found.sort_by_key(|band| (band.index, band.length));
        found.dedup_by_key(|band| band.index);
        if found
            .array_windows()
            .all(|[one, next]| one.index + 1 == next.index)
        {
            break;
        }
    }
    Ok(found)
}

/// Goes from one cell to the next, `inset` pixels from the sheet's edge.
async fn cross(
    walk: &Walk,
    sheet: &Object<'_>,
    bounds: Rect,
    scope: Scope,
    axis: Axis,
    inset: i32,
) -> Answer<Vec<Band>> {
    let along = |rect: Rect| match axis {
        Axis::Down => (rect.y, rect.height),
        Axis::Across => (rect.x, rect.width),
    };
    let (mut at, length) = along(bounds);
    let (end, origin) = (at + length as i32, walk.toolkit.origin());
    let most = match axis {
        Axis::Down => MAX_ROWS,
        Axis::Across => MAX_COLUMNS,
    };
    let mut bands: Vec<Band> = Vec::new();
    while at + 1 < end && bands.len() < most && !walk.is_spent() {
        let (x, y) = match axis {
            Axis::Down => (bounds.x + inset, at + 1),
            Axis::Across => (at + 1, bounds.y + inset),
        };
        let Some(cell) = sheet
            .at_point((x - scope.shift.0, y - scope.shift.1), origin)
            .await?
        else {
            break;
        };
        let (name, said) = tokio::try_join!(cell.name(), cell.bounds(origin))?;
        let Some((letters, digits)) = split_name(&name) else {
            break;
        };
        let (label, number) = match axis {
            Axis::Down => (digits, digits.parse().unwrap_or(1)),
            Axis::Across => (
                letters,
                letters
                    .bytes()
                    .fold(0, |sum, letter| sum * 26 + i32::from(letter - b'A') + 1),
            ),
        };
        let (start, length) = along(scope.place(said));
        at = (start + length as i32).max(at + 1);
        if bands.last().is_none_or(|last| last.label != label) {
            bands.push(Band {
                label: label.into(),
                index: number - 1,
                start,
                length,
            });
        }
    }
    Ok(bands)
}

/// `None` if the object does not give its cells by row and column, and so is to be read like any other.
pub async fn table(
    walk: &Walk,
    table: &Object<'_>,
    bounds: Rect,
    scope: Scope,
) -> Answer<Option<Table>> {
    let (row_count, column_count) = table.dimensions().await?;
    if column_count <= 0 {
        return Ok(None);
    }
    if column_count > MAX_COLUMNS as i32 {
        walk.note_partial();
    }
    let columns = 0..column_count.min(MAX_COLUMNS as i32);
    let near = middle_row(walk, table, bounds, row_count).await?;
    let first = near.saturating_sub(MAX_ROWS as i32 / 2).max(0);
    let numbers = first..row_count.min(first.saturating_add(MAX_ROWS as i32));

    let read = async |object: Option<_>| match object {
        Some(object) => walk.node(object, scope).await,
        None => Ok(None),
    };
    let headers = try_join_all(
        columns
            .clone()
            .map(async |column| read(table.column_header(column).await?).await),
    )
    .await?;
    let mut rows = Vec::new();
    for number in numbers {
        if walk.is_spent() {
            break;
        }
        let cells = try_join_all(
            columns
                .clone()
                .map(async |column| read(table.cell(number, column).await?).await),
        )
        .await?;
        if cells.iter().any(Option::is_some) {
            rows.push((number, cells));
        } else if !rows.is_empty() && number > near {
            break;
        }
    }
    // A column that is hidden has neither a header nor a cell.
    let is_shown = |column: usize| {
        headers[column].is_some() || rows.iter().any(|(_, cells)| cells[column].is_some())
    };
    let shown: Vec<_> = (0..headers.len()).map(is_shown).collect();
    for (_, cells) in &mut rows {
        let mut shown = shown.iter();
        cells.retain(|_| shown.next() == Some(&true));
    }
    // Toolkits make a new object for a cell each time, or reuse one for another row. So a cell is known by its place.
    for (number, cells) in &mut rows {
        for (column, cell) in cells.iter_mut().flatten().enumerate() {
            cell.address = table.address.inside(*number, column);
        }
    }
    let mut headers: Vec<_> = headers.into_iter().flatten().collect();
    for (column, header) in headers.iter_mut().enumerate() {
        header.address = table.address.inside(-1, column);
    }
    Ok(Some(Table {
        headers,
        rows,
        row_count,
    }))
}

/// A row that is in view, or the first if the table is short enough to go through from there.
async fn middle_row(walk: &Walk, table: &Object<'_>, bounds: Rect, row_count: i32) -> Answer<i32> {
    if row_count <= MAX_ROWS as i32 {
        return Ok(0);
    }
    // The table's edges may be headers, and its columns may not fill it.
    let y = bounds.y + bounds.height as i32 / 2;
    for x in (SAMPLE_STEP / 2..bounds.width)
        .step_by(SAMPLE_STEP as usize)
        .take(MAX_SAMPLES)
    {
        if let Some(cell) = table
            .at_point((bounds.x + x as i32, y), walk.toolkit.origin())
            .await?
            && or_default(cell.role().await)? == Role::Cell
        {
            return table.row_of(&cell).await;
        }
    }
    walk.note_partial();
    Ok(0)
}
