//! What the pages' events say about where to look. An event is only a hint: a turn reads the truth for itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use agora_profile::{limits, origin_of};
use chromiumoxide_cdp::cdp::browser_protocol::dom_storage;
use chromiumoxide_cdp::cdp::browser_protocol::storage::TrackIndexedDbForOriginParams;

use crate::chromium::cdp::Session;
use crate::chromium::events::{Event, ItemChanged};
use crate::page::Page;

/// When more of an origin's items than this have changed, all are read.
const MOST_NAMED: usize = 256;

/// Which of an origin's items may have changed.
#[derive(Debug, Clone)]
pub enum Names {
    Some(BTreeSet<String>),
    All,
}

impl Names {
    pub fn add(&mut self, more: Self) {
        match (&mut *self, more) {
            (Self::Some(names), Self::Some(more)) if names.len() + more.len() <= MOST_NAMED => {
                names.extend(more)
            }
            _ => *self = Self::All,
        }
    }
}

impl Default for Names {
    fn default() -> Self {
        Self::Some(BTreeSet::new())
    }
}

/// What has been seen since the last turn, by origin.
#[derive(Default)]
pub struct Found {
    pub loaded: BTreeSet<String>,
    pub changed: BTreeMap<String, Names>,
    /// Those that have written to IndexedDB.
    pub databases: BTreeSet<String>,
}

#[derive(Default)]
pub struct Sightings {
    found: Found,
    /// The origin that each tab shows, by its session.
    showing: HashMap<String, String>,
    /// A page may write as it is left, when no event tells of that any more. So its origin is read in the turn after next.
    left: BTreeSet<String>,
    has_loaded_a_page: bool,
    /// Chromium makes a hidden page only while it has some other.
    pub has_had_a_page: bool,
    /// Whether the browser lacks something that the turns have been told of.
    pub is_behind: bool,
}

impl Sightings {
    pub fn observe(&mut self, browser: &Session, event: &Event, page: Option<&Page>) {
        match (event, page) {
            (Event::Attached(attached), _)
                if matches!(&*attached.target_info.r#type, "page" | "iframe") =>
            {
                browser
                    .child(&attached.session_id)
                    .post(dom_storage::EnableParams::default());
                self.has_had_a_page = true;
            }
            (Event::Detached(detached), _) => {
                self.left.extend(self.showing.remove(&detached.session_id))
            }
            (Event::Requested(request), Some(page)) if request.request_id == request.loader_id => {
                self.has_loaded_a_page = true;
                if let Some(origin) = origin_of(&request.request.url) {
                    page.session
                        .post(TrackIndexedDbForOriginParams::new(origin));
                }
            }
            (Event::Navigated(navigated), Some(page)) => {
                let origin = origin_of(&navigated.frame.url);
                self.has_loaded_a_page |= origin.is_some();
                self.found.loaded.extend(origin.clone());
                if navigated.frame.id == page.target {
                    self.note_arrival(page.session.id(), origin);
                }
            }
            (
                Event::ItemAdded(item)
                | Event::ItemUpdated(item)
                | Event::ItemRemoved(item)
                | Event::ItemsCleared(item),
                Some(_),
            ) => self.note_item(item),
            (Event::DatabaseWritten(database) | Event::DatabasesChanged(database), Some(_)) => {
                self.found
                    .databases
                    .extend(own_origin(&database.storage_key));
            }
            _ => {}
        }
    }

    pub fn has_loaded_a_page(&self) -> bool {
        self.has_loaded_a_page
    }

    pub fn take(&mut self) -> Found {
        let found = std::mem::take(&mut self.found);
        self.look_where_left();
        found
    }

    /// Has the next turn read every origin whose events may still be on their way.
    pub fn look_everywhere(&mut self) {
        self.left.extend(self.showing.values().cloned());
        self.look_where_left();
    }

    fn look_where_left(&mut self) {
        let left = std::mem::take(&mut self.left);
        self.found
            .changed
            .extend(left.into_iter().map(|origin| (origin, Names::All)));
    }

    fn note_arrival(&mut self, session: &str, origin: Option<String>) {
        let before = match origin {
            Some(origin) => self.showing.insert(session.into(), origin),
            None => self.showing.remove(session),
        };
        self.left.extend(before);
    }

    fn note_item(&mut self, item: &ItemChanged) {
        let key = item.storage_id.storage_key.as_deref().unwrap_or_default();
        let Some(origin) = own_origin(key).filter(|_| item.storage_id.is_local_storage) else {
            return;
        };
        // An event has U+FFFD in place of half a surrogate pair, so such a name cannot be looked up.
        let is_usable =
            |name: &String| name.len() <= limits::ITEM_NAME_BYTES && !name.contains('\u{fffd}');
        let names = match item.key.clone().filter(is_usable) {
            Some(name) => Names::Some([name].into()),
            None => Names::All,
        };
        self.found.changed.entry(origin).or_default().add(names);
    }
}

/// The storage of a frame in another site's page has a `^` in its key, and is not shared.
fn own_origin(storage_key: &str) -> Option<String> {
    origin_of(storage_key).filter(|_| !storage_key.contains('^'))
}
