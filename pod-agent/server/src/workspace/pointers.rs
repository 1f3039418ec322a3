//! The labelled pointers that the live view draws over the screen.

use std::collections::BTreeMap;
use std::sync::Arc;

use agora_api::{LabelledPointer, Pointer};
use tokio::sync::watch;

use super::Programs;
use crate::state::{Ledger, State};

/// Shows each cursor once: where it last pointed, whether by its seat or in a tab.
pub(super) async fn follow(
    ledger: Ledger,
    programs: Arc<Programs>,
    out: watch::Sender<Vec<LabelledPointer>>,
) {
    let mut seats = programs.desktop.pointers();
    let mut in_tabs = programs.browser.pointers();
    let mut before = Vec::new();
    let mut shown = BTreeMap::<_, Pointer>::new();
    loop {
        let now = [
            seats.borrow_and_update().as_slice(),
            in_tabs.borrow_and_update().as_slice(),
        ]
        .concat();
        shown.retain(|_, pointer| now.contains(pointer));
        for pointer in &now {
            if pointer.is_in_sight() && !before.contains(pointer)
                || !shown.contains_key(&pointer.cursor)
            {
                shown.insert(pointer.cursor.clone(), pointer.clone());
            }
        }
        before = now;
        out.send_replace(label(&ledger.read(), shown.values()));
        tokio::select! {
            Ok(()) = seats.changed() => {}
            Ok(()) = in_tabs.changed() => {}
            else => return,
        }
    }
}

fn label<'a>(state: &State, pointers: impl Iterator<Item = &'a Pointer>) -> Vec<LabelledPointer> {
    let labelled = pointers.map(|Pointer { cursor, x, y }| {
        let known = state
            .team
            .record(cursor)
            .map(|record| (record.cursor.name.clone(), record.cursor.color.clone()));
        let (name, color) = known.unwrap_or_else(|_| (cursor.to_string(), "#64748b".into()));
        LabelledPointer {
            cursor: cursor.clone(),
            name,
            color,
            x: *x,
            y: *y,
        }
    });
    labelled.collect()
}
