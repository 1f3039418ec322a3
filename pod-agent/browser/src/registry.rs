//! Which tabs exist and whose they are. This outlives any one run of Chromium.
//!
//! A cursor has at most one current tab, which need not be its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{Code, CursorId, Error, Pointer, Result, Tab, TabId};

use crate::address;
use crate::memory::{Cause, Submission, Submissions, TabMemory};
use crate::numbering::Numbering;
use crate::page::{Page, View};
use crate::text::clip;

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
    pub page: Option<Arc<Page>>,
    /// Kept across restarts of Chromium, so that no ref is ever given out twice.
    pub view: Arc<tokio::sync::Mutex<View>>,
    /// Why it has lost its page, until it gets another.
    lost_by: Option<Cause>,
    submissions: Submissions,
    memory: Arc<TabMemory>,
}

/// How a tab that has no page gets one.
pub struct Reopening {
    pub url: String,
    pub is_isolated: bool,
    /// Absent if the tab has never had a page.
    pub cause: Option<Cause>,
    /// The address of the form's answer that `url` stands in for.
    pub answer: Option<String>,
}

#[derive(Default)]
pub struct Registry {
    entries: BTreeMap<TabId, Entry>,
    current: HashMap<CursorId, TabId>,
    just_lost: Vec<(Instant, Tab)>,
    pub numbering: Numbering,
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
                lost_by: Some(cause),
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
    pub fn replace(&mut self, saved: Vec<Tab>) -> BTreeMap<TabId, Entry> {
        let replaced = std::mem::take(&mut self.entries);
        *self = Self::new(std::mem::take(&mut self.numbering));
        self.restore(saved, Cause::Checkpoint);
        replaced
    }

    /// How to reopen a tab, if it has no page.
    pub fn reopening(&self, id: TabId) -> Option<Reopening> {
        let entry = self.get(id).filter(|entry| entry.page.is_none())?;
        let earlier = entry.submissions.instead_of(&entry.url);
        Some(Reopening {
            url: address::parse(earlier.unwrap_or(&entry.url))
                .unwrap_or_else(|_| address::BLANK.into()),
            is_isolated: entry.is_isolated,
            cause: entry.lost_by,
            answer: earlier.map(|_| entry.url.clone()),
        })
    }

    pub fn begin_reopening(&mut self, id: TabId, reopening: &Reopening, memory: Arc<TabMemory>) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        entry.url.clone_from(&reopening.url);
        entry.submissions = Submissions::default();
        entry.memory = memory;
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
            self.front = self.entries.keys().next_back().copied();
            self.doubt_front();
        }
        Some(entry)
    }

    /// Removes the tab of a page that closed by itself. Returns whether it was still listed.
    pub fn lose(&mut self, page: &Arc<Page>, now: Instant) -> bool {
        if !self
            .page(page.tab)
            .is_some_and(|listed| Arc::ptr_eq(&listed, page))
        {
            return false;
        }
        self.just_lost.retain(|(at, _)| now - *at < LAST_MOMENTS);
        let saved = self.saved().into_iter().find(|tab| tab.id == page.tab);
        self.just_lost.extend(saved.map(|tab| (now, tab)));
        self.remove(page.tab).is_some()
    }

    /// Forgets the pages of a Chromium that ended at `ended`, and keeps their tabs for the next one.
    pub fn detach_all(&mut self, ended: Instant) {
        for entry in self.entries.values_mut() {
            entry.page = None;
            entry.is_arriving = true;
            entry.lost_by.get_or_insert(Cause::Restart);
        }
        let lost = std::mem::take(&mut self.just_lost);
        // The first to go was the current one, if any was: the others only fell to their owner afterwards.
        let lost = lost
            .into_iter()
            .rev()
            .filter(|(at, _)| ended - *at < LAST_MOMENTS);
        self.restore(lost.map(|(_, tab)| tab).collect(), Cause::Restart);
    }

    /// Returns whether the page's tab still exists.
    pub fn attach(&mut self, page: Arc<Page>) -> bool {
        let Some(entry) = self.entries.get_mut(&page.tab) else {
            return false;
        };
        let id = page.tab;
        entry.page = Some(page);
        entry.lost_by = None;
        self.put_in_front(id);
        true
    }

    pub fn describe(&mut self, id: TabId, url: &str, title: &str) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        if url.is_empty() || (entry.is_arriving && url == address::BLANK) {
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

    fn owned_by(&self, cursor: &CursorId) -> impl DoubleEndedIterator<Item = TabId> {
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
            .filter(|entry| entry.page.is_some())
            .map(|entry| entry.memory.clone())
    }

    /// A page that a checkpoint has replaced has none, although its tab's id is in use again.
    pub fn memory_of(&self, page: &Arc<Page>) -> Option<Arc<TabMemory>> {
        self.page(page.tab)
            .filter(|listed| Arc::ptr_eq(listed, page))
            .and_then(|_| self.memory(page.tab))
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
            .filter(|(at, _)| now - *at < LAST_MOMENTS)
            .map(|(_, tab)| tab.id);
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
            lost_by: None,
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
