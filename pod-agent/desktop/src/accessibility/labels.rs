//! Finds the label that a person would take for a field's: the one beside it. No IO.
//!
//! Apps often tie no label to a field, and some tie the wrong one, as Zenity does with its user name.

use std::collections::HashMap;

use agora_api::Rect;

use super::Node;
use super::object::Address;
use super::vocabulary::Role;

/// A label further from its field than this is about something else.
const MAX_GAP: i32 = 300;
const MAX_FIELDS: usize = 500;

/// The label of each field that has one beside it, and has no name of its own other than some label's.
pub fn beside(root: &Node) -> HashMap<&Address, &Node> {
    let mut shown = Vec::new();
    collect(root, &mut shown);
    let is_label = |name: &str| {
        shown
            .iter()
            .any(|node| node.role == Role::Label && node.name == name)
    };
    let mut labels = HashMap::new();
    for field in shown
        .iter()
        .filter(|node| takes_label(node))
        .take(MAX_FIELDS)
    {
        let is_unnamed =
            field.name.is_empty() || field.name == field.value || is_label(&field.name);
        let on_its_left = shown
            .iter()
            .filter(|node| is_left_of(node.bounds, field.bounds));
        let nearest = on_its_left.max_by_key(|node| node.bounds.x);
        if let Some(label) =
            nearest.filter(|node| is_unnamed && node.role == Role::Label && !node.name.is_empty())
        {
            labels.insert(&field.address, *label);
        }
    }
    labels
}

/// LibreOffice's drop-down lists are buttons without a name.
pub fn takes_label(node: &Node) -> bool {
    node.role.takes_text()
        || matches!(node.role, Role::Combobox | Role::Slider)
        || (node.role == Role::Toggle && node.name.is_empty() && node.children().is_empty())
}

fn collect<'a>(node: &'a Node, shown: &mut Vec<&'a Node>) {
    for child in node.children() {
        if child.role == Role::Label || child.role.word().is_some() {
            shown.push(child);
        }
        // Only a tab has a page in it. What is in other controls is a part of them.
        if child.role.word().is_none() || child.role == Role::Tab {
            collect(child, shown);
        }
    }
}

fn is_left_of(one: Rect, field: Rect) -> bool {
    let middle = one.y + one.height as i32 / 2;
    let gap = field.x - (one.x + one.width as i32);
    (field.y..field.y + field.height as i32).contains(&middle) && (-2..=MAX_GAP).contains(&gap)
}
