//! Whether agents' scripts may be in a page, and whether they must be kept out. Pure.
//!
//! A page's scripts can reach into the pages that it opens, and theirs into it. So such pages share one record.

use agora_api::TabId;
use agora_credentials::Scripted;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Family(Mutex<State>);

#[derive(Default)]
struct State {
    is_scripted: bool,
    /// Whether an agent has had a hand in the document that is on its way.
    is_next_scripted: bool,
    /// The tabs whose documents were given a real value.
    sealed: Vec<TabId>,
}

/// The refusal of a script, or of a seal.
#[derive(Debug, PartialEq, Eq)]
pub struct Refused;

impl Family {
    pub fn scripted(&self) -> Scripted {
        match self.0.lock().is_scripted {
            true => Scripted::Yes,
            false => Scripted::No,
        }
    }

    pub fn is_sealed(&self) -> bool {
        !self.0.lock().sealed.is_empty()
    }

    /// Call before an agent's script or command is sent. It must not be sent if this fails.
    pub fn admit_script(&self) -> Result<(), Refused> {
        let mut state = self.0.lock();
        if !state.sealed.is_empty() {
            return Err(Refused);
        }
        (state.is_scripted, state.is_next_scripted) = (true, true);
        Ok(())
    }

    /// Call when a script has ended. Chromium may have held it back until a new document had arrived.
    pub fn note_script_ended(&self) {
        self.0.lock().is_scripted = true;
    }

    /// Keeps agents' scripts out until the tab's document has gone, unless one has been let in already.
    pub fn seal(&self, tab: TabId) -> Result<(), Refused> {
        let mut state = self.0.lock();
        if state.is_scripted {
            return Err(Refused);
        }
        if !state.sealed.contains(&tab) {
            state.sealed.push(tab);
        }
        Ok(())
    }

    /// A tab has asked for a new document, on which a debugger that is attached would have a hand.
    pub fn depart(&self, by_debugger: Scripted) {
        self.0.lock().is_next_scripted = by_debugger == Scripted::Yes;
    }

    /// The family's only tab has a new document, so no script of the last one is left.
    pub fn start_afresh(&self) {
        let mut state = self.0.lock();
        state.is_scripted = state.is_next_scripted;
    }

    /// A tab's document has gone. Returns whether it was sealed.
    pub fn unseal(&self, tab: TabId) -> bool {
        let mut state = self.0.lock();
        let was_sealed = state.sealed.contains(&tab);
        state.sealed.retain(|sealed| *sealed != tab);
        was_sealed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_counts_for_the_next_document_if_that_was_already_on_its_way() {
        let family = Family::default();
        family.depart(Scripted::No);
        family.admit_script().unwrap();
        family.start_afresh();
        assert_eq!(family.seal(TabId(1)), Err(Refused));
        family.depart(Scripted::No);
        family.start_afresh();
        assert_eq!(family.seal(TabId(1)), Ok(()));
        assert_eq!(family.admit_script(), Err(Refused));
    }
}
