//! Writes a window's tree as the lines of a snapshot, in the form that pages have.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use agora_api::Rect;
use agora_api::secrets::hide_in_text;
use agora_outline::{BARRED, Line, Place, Ref, clip, escape_refs, quote};

use super::labels;
use super::object::Address;
use super::refs::{Identity, Refs};
use super::rows::{cell_text, edited_cell, row_line, sheet_lines};
use super::shape::{
    count_controls, has_control, in_reading_order, is_list_of_items, scrolls_controls, squeezed,
    words_in,
};
use super::tables::{Sheet, Table};
use super::vocabulary::{Role, State};
use super::{Content, Node, Tree};
use crate::Window;

const MAX_NAME: usize = 200;
const MAX_VALUE: usize = 300;
const MAX_LINE: usize = 1000;
/// A group lends its name to the controls in it that have none, if it has no more than a field and its button.
const MAX_NAMED_BY_GROUP: usize = 2;
/// A field with one of these in its name is secret, even while its app shows what it holds.
const SECRET_WORDS: [&str; 5] = ["password", "passphrase", "passcode", "pin", "secret"];
const PARTIAL: &str = "[The window has too much to read whole, so some is missing.]";

pub struct Reading {
    pub lines: Arc<[Line]>,
    pub controls: HashMap<Ref, Control>,
    pub is_partial: bool,
    /// Whether a modal dialog keeps input from the window.
    pub is_barred: bool,
    /// Says that a sheet's cell is being edited, and what it holds so far.
    pub edited_cell: Option<String>,
}

pub struct Control {
    /// Such as `[e3] button "Save"`.
    pub label: String,
    pub name: String,
    pub role: Role,
    /// The part of it that is in view.
    pub bounds: Rect,
    pub is_disabled: bool,
    pub is_read_only: bool,
    pub is_focused: bool,
    pub is_multi_line: bool,
    pub is_in_menu: bool,
    /// All of its text, unless that is secret.
    pub value: Option<String>,
    pub sheet: Option<Sheet>,
    /// Its own line, and those of what is in it.
    pub lines: Range<usize>,
}

impl Reading {
    pub fn has_open_menu(&self) -> bool {
        self.controls.values().any(|control| control.is_in_menu)
    }
}

/// What a node hands down to those in it.
#[derive(Clone, Copy)]
struct Scope<'a> {
    clip: Option<Rect>,
    is_in_menu: bool,
    /// The nearest group that has a name.
    group: Option<&'a Node>,
    /// The words of the table's row or the list's entry, which tell its controls from those of the others.
    row: &'a str,
}

struct Writer<'a> {
    window: &'a Window,
    refs: &'a mut Refs,
    is_barred: bool,
    is_partial: bool,
    lines: Vec<String>,
    controls: HashMap<Ref, Control>,
    /// The label on the last line, which may be there to name the control after it.
    label: Option<String>,
    /// The labels that are beside fields, by the field's address.
    beside: HashMap<&'a Address, &'a Node>,
    edited_cell: Option<String>,
}

pub fn write(tree: &Tree, window: &Window, refs: &mut Refs) -> Reading {
    let mut writer = Writer {
        window,
        refs,
        is_barred: tree.is_barred,
        is_partial: tree.is_partial,
        lines: Vec::new(),
        controls: HashMap::new(),
        label: None,
        beside: tree.roots.iter().flat_map(labels::beside).collect(),
        edited_cell: None,
    };
    for root in &tree.roots {
        let scope = Scope {
            clip: None,
            is_in_menu: root.role == Role::Popup,
            group: None,
            row: "",
        };
        writer.children(root, scope);
    }
    let Writer {
        mut lines,
        controls,
        is_partial,
        edited_cell,
        ..
    } = writer;
    if tree.is_partial {
        lines.push(PARTIAL.into());
    }
    refs.trim(window.id, |id| {
        controls.get(id).map(|control| control.bounds)
    });
    let line = |text: String| Line {
        text: hide_in_text(&text).into(),
        place: Place::OnScreen,
    };
    Reading {
        lines: lines.into_iter().map(line).collect(),
        controls,
        is_partial,
        is_barred: tree.is_barred,
        edited_cell,
    }
}

impl Writer<'_> {
    fn children(&mut self, node: &Node, scope: Scope<'_>) {
        for child in in_reading_order(node.children()) {
            self.node(child, scope);
        }
    }

    fn node(&mut self, node: &Node, outer: Scope<'_>) {
        let is_popup = matches!(node.role, Role::Menu | Role::Popup);
        let scope = Scope {
            clip: match node.role {
                Role::ScrollPane | Role::Table => Some(node.bounds),
                _ => outer.clip.filter(|_| !is_popup),
            },
            is_in_menu: outer.is_in_menu || is_popup,
            group: if node.name.trim().is_empty() {
                outer.group
            } else {
                Some(node)
            },
            ..outer
        };
        match node.role {
            Role::Label
                if self
                    .beside
                    .values()
                    .any(|label| label.address == node.address) => {}
            Role::Label => self.label(node),
            Role::Spreadsheet => {
                self.edited_cell = edited_cell(node);
                self.is_partial |= self.edited_cell.is_some();
                self.children(node, scope);
            }
            Role::Text => self.long_text(node),
            // What cannot be typed into, and has no name, is only the app's way to show a text.
            Role::Field
                if !node.states.has(State::Editable) && node.states.has(State::MultiLine) =>
            {
                self.long_text(node)
            }
            Role::Progress => self.text(&format!("(progress: {} {})", node.name, node.value)),
            Role::Menu if node.name.is_empty() || is_list_of_items(node) => {
                self.children(node, scope)
            }
            Role::ScrollPane if scrolls_controls(node) => {
                self.control(node, "scrollable", outer, scope)
            }
            role => match role.word() {
                Some(word) => self.control(node, word, outer, scope),
                None => self.children(node, scope),
            },
        }
    }

    fn label(&mut self, node: &Node) {
        let count = self.lines.len();
        self.text(&node.name);
        self.label = (self.lines.len() == count + 1).then(|| squeezed(&node.name));
    }

    fn text(&mut self, text: &str) {
        self.label = None;
        for line in text
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty())
        {
            let mut rest = line;
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_LINE));
                self.lines.push(escape_refs(piece));
                rest = after;
            }
        }
    }

    fn long_text(&mut self, node: &Node) {
        self.text(&node.value);
        if let Some(length) = node.full_length {
            self.is_partial = true;
            self.lines.push(format!(
                "[That is the part around the caret, of {length} characters.]"
            ));
        }
    }

    fn control(&mut self, node: &Node, word: &str, outer: Scope<'_>, scope: Scope<'_>) {
        let name = self.name_of(node, outer);
        let start = self.lines.len();
        let (id, words) = self.describe(node, word, &name, outer);
        self.lines.push(words);
        match &node.content {
            Content::Sheet(sheet) => match &self.edited_cell {
                Some(remark) => self.lines.push(remark.clone()),
                None => self.lines.extend(sheet_lines(sheet)),
            },
            Content::Table(table) => self.table(table, scope),
            Content::Children(_) if has_own_lines(node) && !is_secret(node, &name) => {
                self.long_text(node)
            }
            Content::Children(children) => {
                let is_entry = matches!(node.role, Role::Option | Role::Cell);
                let row = if is_entry { &name } else { scope.row };
                // What is in a control often only repeats its name or its value.
                let is_news = |child: &&Node| {
                    has_control(child) || ![&name, &node.value].contains(&&words_in(child))
                };
                for child in in_reading_order(children).into_iter().filter(is_news) {
                    self.node(child, Scope { row, ..scope });
                }
            }
        }
        self.label = None;
        if let Some(control) = self.controls.get_mut(&id) {
            control.lines = start..self.lines.len();
        }
    }

    /// Its own name, or else the words in it, the label before it, or the name of its group. A label that names it is dropped.
    fn name_of(&mut self, node: &Node, scope: Scope<'_>) -> String {
        let label = self.label.take();
        if let Some(beside) = self.beside.get(&node.address) {
            return squeezed(&beside.name);
        }
        let mut name = squeezed(&node.name);
        if node.role == Role::Combobox && name == squeezed(&node.value) {
            name.clear();
        }
        // A list's entry is often named by its tooltip.
        if let (Role::Option, [only]) = (node.role, node.children()) {
            name = Some(words_in(only))
                .filter(|words| !words.is_empty())
                .unwrap_or(name);
        }
        let is_field = node.role.takes_text() || matches!(node.role, Role::Combobox | Role::Slider);
        let is_area = matches!(
            node.role,
            Role::Table | Role::Document | Role::ScrollPane | Role::Canvas
        );
        if name.is_empty() && !is_field && !is_area {
            name = words_in(node);
        }
        if let Some(label) =
            label.filter(|label| *label == name || (name.is_empty() && labels::takes_label(node)))
        {
            self.lines.pop();
            name = label;
        }
        match scope.group {
            Some(group)
                if name.is_empty() && !is_area && count_controls(group) <= MAX_NAMED_BY_GROUP =>
            {
                squeezed(&group.name)
            }
            _ => name,
        }
    }

    /// Gives the control a ref, and returns that with its words in a line.
    fn describe(&mut self, node: &Node, word: &str, name: &str, scope: Scope<'_>) -> (Ref, String) {
        let identity = Identity {
            address: node.address.clone(),
            // A field of GTK 4's is known to be a password's only once it has text.
            role: if node.role == Role::Password {
                Role::Field
            } else {
                node.role
            },
            words: format!("{name}\n{}", scope.row),
        };
        let id = self.refs.of(self.window, identity, node.bounds);
        let label = format!("[{id}] {word} {}", quote(&clip(name, MAX_NAME)));
        let has = |state| node.states.has(state);
        let is_secret = is_secret(node, name);
        let control = Control {
            label: label.clone(),
            name: name.into(),
            role: node.role,
            bounds: scope
                .clip
                .map_or(node.bounds, |clip| node.bounds.within(clip)),
            is_disabled: !has(State::Sensitive) && !has(State::Enabled),
            is_read_only: node.role.takes_text()
                && (has(State::ReadOnly) || (node.role != Role::Spinner && !has(State::Editable))),
            is_focused: has(State::Focused),
            is_multi_line: has(State::MultiLine),
            is_in_menu: scope.is_in_menu,
            value: (!is_secret).then(|| node.value.clone()),
            sheet: match &node.content {
                Content::Sheet(sheet) => Some(sheet.clone()),
                Content::Children(_) | Content::Table(_) => None,
            },
            lines: self.lines.len()..self.lines.len() + 1,
        };
        let states = [
            (has(State::Indeterminate), "mixed"),
            (has(State::Checked) && node.role != Role::Toggle, "checked"),
            (
                (has(State::Checked) || has(State::Pressed)) && node.role == Role::Toggle,
                "pressed",
            ),
            (
                has(State::Selected) && !matches!(node.role, Role::Menu | Role::MenuItem),
                "selected",
            ),
            (
                has(State::Expanded) || (node.role == Role::Menu && !node.children().is_empty()),
                "expanded",
            ),
            (has(State::Expandable) && !has(State::Expanded), "collapsed"),
            (control.is_disabled, "disabled"),
            (control.is_read_only, "read-only"),
            (has(State::Required), "required"),
            (has(State::Invalid), "invalid"),
            (control.is_focused && node.role.takes_text(), "focused"),
        ];
        let mut words = label + &value_words(node, is_secret);
        for (_, state) in states.into_iter().filter(|(holds, _)| *holds) {
            words.extend([" ", state]);
        }
        if self.is_barred && !scope.is_in_menu {
            words += BARRED;
        }
        self.controls.insert(id, control);
        (id, words)
    }

    /// A row's first cell has the row's ref. Other cells have one only if they can be ticked.
    fn table(&mut self, table: &Table, scope: Scope<'_>) {
        let headers = table.headers.iter().map(|header| {
            self.describe(header, "columnheader", &words_in(header), scope)
                .1
        });
        let headers: Vec<_> = headers.collect();
        self.row(headers);
        for (_, cells) in &table.rows {
            let texts: Vec<_> = cells
                .iter()
                .map(|cell| cell.as_ref().map(words_in).unwrap_or_default())
                .collect();
            let row = &texts.join("\n");
            let first = texts.iter().position(|text| !text.is_empty()).unwrap_or(0);
            let mut words = Vec::new();
            for (column, (cell, text)) in cells.iter().zip(&texts).enumerate() {
                words.push(match cell {
                    Some(cell) if cell.role == Role::Checkbox => {
                        self.describe(cell, "checkbox", &texts[first], Scope { row, ..scope })
                            .1
                    }
                    Some(cell) if column == first || cell.states.has(State::Checkable) => {
                        self.describe(cell, "cell", text, Scope { row, ..scope }).1
                    }
                    _ => cell_text(text),
                });
            }
            self.row(words);
        }
        if let (Some((first, _)), Some((last, _))) = (table.rows.first(), table.rows.last())
            && table.rows.len() < table.row_count as usize
        {
            let (first, last, count) = (first + 1, last + 1, table.row_count);
            self.lines.push(format!(
                "[Rows {first} to {last} of {count} are in view. Scroll for the others.]"
            ));
        }
    }

    fn row(&mut self, cells: Vec<String>) {
        if !cells.is_empty() {
            self.lines.push(row_line(&cells));
        }
    }
}

fn value_words(node: &Node, is_secret: bool) -> String {
    match &node.content {
        Content::Sheet(sheet) => format!(" showing={}", sheet.range()),
        _ if is_secret && node.value.is_empty() => " secret".into(),
        _ if is_secret => " secret filled".into(),
        _ if has_own_lines(node) => " editor".into(),
        _ if node.role == Role::Field && node.states.has(State::MultiLine) => {
            format!(" editor value={}", quote(&node.value))
        }
        _ if node.value.is_empty() => String::new(),
        _ if node.value.len() > MAX_VALUE => {
            format!(
                " value={} length={}",
                quote(&clip(&node.value, MAX_VALUE)),
                node.value.chars().count()
            )
        }
        _ => format!(" value={}", quote(&node.value)),
    }
}

/// Whether a field's text follows it as lines, so that a change to one line is told as that.
fn has_own_lines(node: &Node) -> bool {
    node.role == Role::Field
        && node.states.has(State::MultiLine)
        && (node.value.contains('\n') || node.value.len() > MAX_VALUE)
}

fn is_secret(node: &Node, name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|character: char| !character.is_alphabetic());
    let is_named_so =
        !node.states.has(State::MultiLine) && words.any(|word| SECRET_WORDS.contains(&word));
    node.role == Role::Password || (node.role == Role::Field && is_named_so)
}
