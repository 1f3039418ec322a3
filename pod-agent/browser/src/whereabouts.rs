//! What the action log is told of a tab. Nothing here loads a tab or waits for its turn.

use std::time::Duration;

use agora_api::{TabId, TypedInto};
use agora_outline::{Piece, Ref, quote};
use tokio::time::timeout;

use crate::Browser;

/// A client's input waits no longer than this for a busy page to say what it will reach.
const AIM_PATIENCE: Duration = Duration::from_millis(100);

impl Browser {
    /// It may hold secrets.
    pub fn address_of(&self, tab: TabId) -> Option<String> {
        let (page, stored) = {
            let tabs = self.0.tabs.lock();
            (tabs.page(tab), tabs.get(tab)?.url.clone())
        };
        let address = page.map(|page| page.activity().url.clone());
        Some(address.filter(|url| !url.is_empty()).unwrap_or(stored))
    }

    pub fn is_loaded(&self, tab: TabId) -> bool {
        self.0.tabs.lock().page(tab).is_some()
    }

    /// What a ref was when the tab was last read, such as `button "Save"`.
    pub fn name_of(&self, tab: TabId, control: &str) -> Option<String> {
        let wanted = format!("[{}]", Ref::parse(control).ok()?);
        let view = self.0.tabs.lock().get(tab)?.view.clone();
        let lines = view.try_lock().ok()?.seen.as_ref()?.lines.clone();
        let lines = lines.iter().filter(|line| line.text.contains(&wanted));
        lines
            .flat_map(|line| line.pieces())
            .find_map(|piece| match piece {
                Piece::Control { id, role, name, .. } if id == wanted => {
                    Some(format!("{role} {}", quote(&name)))
                }
                Piece::Control { .. } | Piece::Text(_) => None,
            })
    }

    /// The name and kind of what is at a point of a tab, or without one of what has its focus.
    pub async fn aimed_at(
        &self,
        tab: TabId,
        point: Option<(f64, f64)>,
    ) -> Option<(String, TypedInto)> {
        let page = self.0.tabs.lock().page(tab)?;
        let asked = timeout(AIM_PATIENCE, page.attend(page.aimed_at(point))).await;
        let aimed = asked.ok()?.ok()??;
        Some((aimed.label, aimed.typed_into))
    }
}
