//! What can be told of a node from those in it. No IO.

use super::Node;
use super::vocabulary::Role;

/// GTK gives the role of a menu both to the item that opens one and to the list that a combo box drops.
pub fn is_list_of_items(menu: &Node) -> bool {
    menu.children()
        .iter()
        .any(|item| item.bounds.within(menu.bounds) == item.bounds)
}

/// Tables and texts say for themselves that they have more.
pub fn scrolls_controls(pane: &Node) -> bool {
    let has = |wanted: &[Role]| {
        pane.children()
            .iter()
            .any(|child| wanted.contains(&child.role))
    };
    has(&[Role::ScrollBar]) && !has(&[Role::Table, Role::Field, Role::Document, Role::Spreadsheet])
}

/// The buttons that a combo box or a button is made of are no controls of their own.
pub fn has_control(node: &Node) -> bool {
    (node.role.word().is_some() && node.role != Role::Toggle)
        || node.children().iter().any(has_control)
}

pub fn count_controls(group: &Node) -> usize {
    let count = |node: &Node| {
        if node.role.word().is_some() {
            1
        } else {
            count_controls(node)
        }
    };
    group.children().iter().map(count).sum()
}

pub fn words_in(node: &Node) -> String {
    if !node.name.is_empty() {
        return squeezed(&node.name);
    }
    let words = node
        .children()
        .iter()
        .filter(|child| !child.role.takes_text())
        .map(words_in);
    squeezed(&words.collect::<Vec<_>>().join(" "))
}

pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// From the top, and from the left among those that are side by side. Toolkits list a grid's widgets in any order.
pub fn in_reading_order(nodes: &[Node]) -> Vec<&Node> {
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.sort_by_key(|node| node.bounds.y);
    let mut start = 0;
    while let Some(first) = nodes.get(start) {
        let bottom = first.bounds.y + first.bounds.height as i32;
        let is_beside = |node: &&&Node| node.bounds.y + node.bounds.height as i32 / 2 < bottom;
        let end = start + nodes[start..].iter().take_while(is_beside).count().max(1);
        nodes[start..end].sort_by_key(|node| node.bounds.x);
        start = end;
    }
    nodes
}
