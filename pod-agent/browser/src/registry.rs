//! Which tabs exist and whose they are. This outlives any one run of Chromium.
//!
//! A cursor has at most one current tab, which need not be its own.

mod unloaded;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{Code, CursorId, Error, Pointer, Result, Tab, TabId};
use agora_outline::clip;

use self::unloaded::State;
pub use self::unloaded::{Exit, Reopening};
use crate::address;
use crate::memory::{Cause, Submission, Submissions, TabMemory};
use crate::numbering::Numbering;
use crate::page::{Page, View};

/// A browser that is told to quit closes its tabs first. Those closed this shortly before it ends come back.
const LAST_MOMENTS: Duration = Duration::from_secs(2);

pub struct Entry {
    pub owner: Option<CursorId>,
    pub url: String,
    title: String,
    pub is_isolated: bool,
    /// Its owner has ended, so it may be closed to make room.
    is_spare: bool,
    /// Its page is still on the way to `url`, and its own blank address is not news.
    is_arriving: bool,
    /// While the tab is unloaded, this is a placeholder or absent.
    pub page: Option<Arc<Page>>,
    /// Kept across restarts of Chromium, so that no ref is ever given out twice.
    pub view: Arc<tokio::sync::Mutex<View>>,
    state: State,
    submissions: Submissions,
    memory: Arc<TabMemory>,
}

#[derive(Default)]
pub struct Registry {
    entries: BTreeMap<TabId, Entry>,
    current: HashMap<CursorId, TabId>,
    just_lost: Vec<(Instant, Tab, State)>,
    pub numbering: Numbering,
    /// The tab that was opened ahead of need, until a cursor opens one.
    pub blank: Option<TabId>,
    /// The tab that is on the screen.
    front: Option<TabId>,
    /// Whether `front` was put there by us, and no input through the display can have switched tabs since.
    is_front_ours: bool,
}

impl Registry {
    pub fn new(numbering: Numbering) -> Self {
        Self {
            numbering,
            ..Self::default()
        }
    }

    /// Adds saved tabs under their old ids. Their refs go on from the last that they ever gave out.
    pub fn restore(&mut self, saved: Vec<Tab>, cause: Cause) {
        for Tab {
            id,
            owner,
            url,
            title,
            current,
            isolated,
            spare,
            reopens_at,
            unloaded,
        } in saved
        {
            self.numbering.note_tab(id);
            self.current
                .extend(owner.clone().filter(|_| current).map(|owner| (owner, id)));
            let url = address::parse(&url).unwrap_or_else(|_| address::BLANK.into());
            let entry = Entry {
                title,
                is_spare: spare,
                view: Arc::new(View::starting_after(self.numbering.last_ref(id)).into()),
                state: State::Unloaded {
                    cause,
                    mark: unloaded,
                },
                submissions: Submissions::showing(reopens_at.map(|from| Submission {
                    url: url.clone(),
                    from,
                })),
                ..Entry::new(owner, url, isolated)
            };
            self.entries.insert(id, entry);
        }
    }

    /// Puts a checkpoint's tabs in place of all others, and returns those.
    pub fn replace(&mut self, mut saved: Vec<Tab>) -> BTreeMap<TabId, Entry> {
        // A page that has met a fault since the checkpoint would meet it again.
        for tab in &mut saved {
            let same = self.get(tab.id).filter(|entry| entry.url == tab.url);
            tab.unloaded = same.and_then(|entry| entry.state.mark()).or(tab.unloaded);
        }
        let replaced = std::mem::take(&mut self.entries);
        *self = Self::new(std::mem::take(&mut self.numbering));
        self.restore(saved, Cause::Checkpoint);
        replaced
    }

    /// Adds a tab without a page. At the limit, a spare tab gives way and is returned.
    pub fn add(&mut self, entry: Entry, limit: usize) -> Result<(TabId, Option<(TabId, Entry)>)> {
        let mut evicted = None;
        if self.entries.len() >= limit {
            let is_unused = |id: &TabId| !self.current.values().any(|current| current == id);
            let spare = self
                .entries
                .iter()
                .find(|(id, entry)| entry.is_spare && is_unused(id))
                .map(|(id, _)| *id);
            let full = format!(
                "the workspace has its max_tabs of {limit} open; close one with browser_action"
            );
            let id = spare.ok_or_else(|| Error::new(Code::LimitReached, full))?;
            evicted = self.remove(id).map(|entry| (id, entry));
        }
        self.numbering.trim(|tab| self.entries.contains_key(&tab));
        let id = self.numbering.new_tab();
        self.entries.insert(id, entry);
        Ok((id, evicted))
    }

    pub fn front(&self) -> Option<TabId> {
        self.front
    }

    pub fn put_in_front(&mut self, id: TabId) {
        self.front = Some(id);
        self.is_front_ours = true;
    }

    /// Notes a tab that has the address of the one that Chromium shows.
    pub fn infer_front(&mut self, id: TabId) {
        self.front = Some(id);
        self.is_front_ours = false;
    }

    pub fn doubt_front(&mut self) {
        self.is_front_ours = false;
    }

    /// Chromium tells of a switch of tabs only by the address, so one between two tabs at the same address goes unseen.
    pub fn is_surely_in_front(&self, id: TabId) -> bool {
        let Some(own) = self.get(id).filter(|_| self.front == Some(id)) else {
            return false;
        };
        let at_its_address = self.entries.values().filter(|entry| entry.url == own.url);
        self.is_front_ours || at_its_address.count() == 1
    }

    /// Whether the profile has a window. Each isolated tab has one of its own.
    pub fn has_window(&self) -> bool {
        self.pages().iter().any(|page| !self.is_isolated(page.tab))
    }

    pub fn is_front_spare(&self) -> bool {
        self.front
            .and_then(|id| self.entries.get(&id))
            .is_some_and(|entry| entry.is_spare)
    }

    pub fn keep_front(&mut self) {
        if let Some(entry) = self.front.and_then(|id| self.entries.get_mut(&id)) {
            entry.is_spare = false;
        }
    }

    /// Removes a tab. Whoever was in it falls back to their own newest one.
    pub fn remove(&mut self, id: TabId) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        let displaced: Vec<_> = self
            .current
            .extract_if(|_, current| *current == id)
            .collect();
        for (cursor, _) in displaced {
            let newest = self.owned_by(&cursor).next_back();
            self.current.extend(newest.map(|tab| (cursor, tab)));
        }
        if self.front == Some(id) {
            self.front = self.pages().last().map(|page| page.tab);
            self.doubt_front();
        }
        Some(entry)
    }

    /// Removes the tab of a page that closed by itself. Returns whether it was still listed.
    pub fn lose(&mut self, page: &Arc<Page>, now: Instant) -> bool {
        if !self.has_page(page) {
            return false;
        }
        self.just_lost.retain(|(at, ..)| now - *at < LAST_MOMENTS);
        let saved = self.saved().into_iter().find(|tab| tab.id == page.tab);
        let removed = self.remove(page.tab);
        let lost = saved
            .zip(removed)
            .map(|(tab, entry)| (now, tab, entry.state));
        self.just_lost.extend(lost);
        true
    }

    /// A page that a checkpoint has replaced is not its tab's, although the tab's id is in use again.
    pub fn has_page(&self, page: &Arc<Page>) -> bool {
        self.page(page.tab)
            .is_some_and(|listed| Arc::ptr_eq(&listed, page))
    }

    /// Returns whether the page's tab still exists.
    pub fn attach(&mut self, page: Arc<Page>) -> bool {
        let Some(entry) = self.entries.get_mut(&page.tab) else {
            return false;
        };
        entry.page = Some(page);
        true
    }

    pub fn describe(&mut self, id: TabId, url: &str, title: &str) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        // An unloaded tab keeps its address, whatever its dying page or its placeholder says.
        let is_premature = entry.is_arriving && url == address::BLANK;
        if url.is_empty() || is_premature || !entry.state.is_loaded() {
            return;
        }
        entry.is_arriving = false;
        entry.url = address::storable(url);
        // Until its first document has arrived, a tab has the title of the blank one before it.
        if title != address::BLANK || url == address::BLANK {
            entry.title = clip(title, 300).into_owned();
        }
    }

    pub fn retitle(&mut self, id: TabId, title: &str) {
        if let Some(entry) = self.entries.get_mut(&id).filter(|_| !title.is_empty()) {
            entry.title = clip(title, 300).into_owned();
        }
    }

    /// Leaves an ended cursor's tabs open but spare, and returns its isolated ones, which should close.
    pub fn release(&mut self, cursor: &CursorId) -> Vec<TabId> {
        self.current.remove(cursor);
        let mut isolated = Vec::new();
        for (id, entry) in self
            .entries
            .iter_mut()
            .filter(|(_, entry)| entry.owner.as_ref() == Some(cursor))
        {
            entry.owner = None;
            entry.is_spare = true;
            isolated.extend(entry.is_isolated.then_some(*id));
        }
        isolated
    }

    /// Makes a tab a cursor's current one. A tab without an owner becomes its own.
    pub fn focus(&mut self, cursor: &CursorId, id: TabId) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        entry.owner.get_or_insert_with(|| cursor.clone());
        entry.is_spare = false;
        self.current.insert(cursor.clone(), id);
    }

    pub fn current(&self, cursor: &CursorId) -> Option<TabId> {
        self.current
            .get(cursor)
            .copied()
            .or_else(|| self.owned_by(cursor).next_back())
    }

    pub fn owned_by(&self, cursor: &CursorId) -> impl DoubleEndedIterator<Item = TabId> {
        self.entries
            .iter()
            .filter(move |(_, entry)| entry.owner.as_ref() == Some(cursor))
            .map(|(id, _)| *id)
    }

    pub fn get(&self, id: TabId) -> Option<&Entry> {
        self.entries.get(&id)
    }

    pub fn owner(&self, id: TabId) -> Option<CursorId> {
        self.get(id)?.owner.clone()
    }

    pub fn is_isolated(&self, id: TabId) -> bool {
        self.get(id).is_some_and(|entry| entry.is_isolated)
    }

    pub fn page(&self, id: TabId) -> Option<Arc<Page>> {
        self.get(id)?.page.clone()
    }

    pub fn pages(&self) -> Vec<Arc<Page>> {
        self.entries
            .values()
            .filter_map(|entry| entry.page.clone())
            .collect()
    }

    pub fn memory(&self, id: TabId) -> Option<Arc<TabMemory>> {
        self.get(id)
            .filter(|entry| entry.page.is_some() && entry.state.is_loaded())
            .map(|entry| entry.memory.clone())
    }

    pub fn memory_of(&self, page: &Arc<Page>) -> Option<Arc<TabMemory>> {
        self.memory(page.tab).filter(|_| self.has_page(page))
    }

    /// The memories that are saved, which those of isolated tabs are not.
    pub fn memories(&self) -> Vec<(TabId, Arc<TabMemory>)> {
        let shared = self.entries.keys().filter(|id| !self.is_isolated(**id));
        shared
            .filter_map(|id| Some((*id, self.memory(*id)?)))
            .collect()
    }

    /// The open tabs, and those that come back if Chromium turns out to be quitting.
    pub fn may_reopen(&self, now: Instant) -> Vec<TabId> {
        let lost = self
            .just_lost
            .iter()
            .filter(|(at, ..)| now - *at < LAST_MOMENTS)
            .map(|(_, tab, _)| tab.id);
        self.entries.keys().copied().chain(lost).collect()
    }

    pub fn submissions(&mut self, id: TabId) -> Option<&mut Submissions> {
        Some(&mut self.entries.get_mut(&id)?.submissions)
    }

    /// The tab's address, or the one before it if it is that of a form's answer.
    pub fn safe_address(&self, id: TabId) -> Option<String> {
        let entry = self.get(id)?;
        Some(
            entry
                .submissions
                .instead_of(&entry.url)
                .unwrap_or(&entry.url)
                .into(),
        )
    }

    pub fn pointers(&self) -> Vec<Pointer> {
        let front = self.front.and_then(|tab| self.page(tab));
        let mut pointers = front.map(|page| page.screen_pointers()).unwrap_or_default();
        pointers.extend(self.current.keys().cloned().map(Pointer::out_of_sight));
        pointers.sort_by(|a, b| a.cursor.cmp(&b.cursor));
        pointers.dedup_by(|later, first| later.cursor == first.cursor);
        pointers
    }

    /// The tabs as anyone may see them.
    pub fn list(&self) -> Vec<Tab> {
        self.saved().into_iter().map(Tab::without_secrets).collect()
    }

    /// The tabs with their true addresses, which are only for reopening them.
    pub fn saved(&self) -> Vec<Tab> {
        let tab = |(id, entry): (&TabId, &Entry)| Tab {
            id: *id,
            owner: entry.owner.clone(),
            url: entry.url.clone(),
            title: entry.title.clone(),
            current: entry
                .owner
                .as_ref()
                .is_some_and(|owner| self.current(owner) == Some(*id)),
            isolated: entry.is_isolated,
            spare: entry.is_spare,
            reopens_at: entry.submissions.instead_of(&entry.url).map(Into::into),
            unloaded: entry.state.mark(),
        };
        self.entries.iter().map(tab).collect()
    }
}

impl Entry {
    pub fn new(owner: Option<CursorId>, url: String, is_isolated: bool) -> Self {
        Self {
            owner,
            url,
            title: String::new(),
            is_isolated,
            is_spare: false,
            is_arriving: true,
            page: None,
            view: Arc::default(),
            state: State::NEW,
            submissions: Submissions::default(),
            memory: Arc::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(tabs: &mut Registry, cursor: &str) -> Result<TabId> {
        let (id, _) = tabs.add(
            Entry::new(Some(cursor.into()), "http://site/".into(), false),
            3,
        )?;
        tabs.focus(&cursor.into(), id);
        Ok(id)
    }

    #[test]
    fn closing_the_current_tab_never_lands_a_cursor_in_anothers() {
        let mut tabs = Registry::default();
        let [first, second, _] =
            ["ann", "ann", "bob"].map(|cursor| open(&mut tabs, cursor).unwrap());
        tabs.remove(second);
        assert_eq!(tabs.current(&"ann".into()), Some(first));
        tabs.remove(first);
        assert_eq!(tabs.current(&"ann".into()), None);
    }

    #[test]
    fn at_the_limit_only_an_ended_cursors_tab_gives_way() {
        let mut tabs = Registry::default();
        let [_, bobs, _] = ["ann", "bob", "cat"].map(|cursor| open(&mut tabs, cursor).unwrap());
        assert_eq!(open(&mut tabs, "dan").unwrap_err().code, Code::LimitReached);
        tabs.release(&"bob".into());
        open(&mut tabs, "dan").unwrap();
        assert!(tabs.get(bobs).is_none() && tabs.list().len() == 3);
    }

    #[test]
    fn saved_tabs_come_back_with_their_ids_and_owners_but_never_a_local_address() {
        let mut tabs = Registry::default();
        let [first, second] = ["ann", "ann"].map(|cursor| open(&mut tabs, cursor).unwrap());
        tabs.focus(&"ann".into(), first);
        tabs.describe(second, "file:///etc/passwd", "");
        let mut restored = Registry::default();
        restored.restore(tabs.saved(), Cause::Resume);
        assert_eq!(restored.list()[0], tabs.list()[0]);
        assert_eq!(restored.list()[1].url, "about:blank");
        assert_eq!(open(&mut restored, "bob").unwrap(), TabId(3));
    }
}
