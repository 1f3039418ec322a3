//! What the pages' events say about where to look. An event is only a hint: a turn reads the truth for itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use agora_profile::{limits, origin_of};
use chromiumoxide_cdp::cdp::browser_protocol::dom_storage;
use chromiumoxide_cdp::cdp::browser_protocol::storage::TrackIndexedDbForOriginParams;

use crate::chromium::cdp::Session;
use crate::chromium::events::{Event, ItemChanged, Response};
use crate::page::Page;

/// When more of an origin's items than this have changed, all are read.
const MOST_NAMED: usize = 256;

/// Which of an origin's items may have changed.
#[derive(Debug, Clone, Default)]
pub struct Names {
    /// Those that an event has named.
    pub named: BTreeSet<String>,
    pub has_all: bool,
}

impl Names {
    pub fn of(named: BTreeSet<String>) -> Self {
        Self {
            named,
            has_all: false,
        }
    }

    pub fn all() -> Self {
        Self {
            named: BTreeSet::new(),
            has_all: true,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.has_all |= more.has_all;
        if self.named.len() + more.named.len() <= MOST_NAMED {
            self.named.extend(more.named);
        } else {
            self.has_all = true;
        }
    }
}

/// What has been seen since the last turn, by origin.
#[derive(Default)]
pub struct Found {
    pub loaded: BTreeSet<String>,
    pub changed: BTreeMap<String, Names>,
    /// Those that have written to IndexedDB.
    pub written: BTreeSet<String>,
    /// Those that have made, upgraded or deleted a database. A page does the first by merely looking for a login.
    pub reshaped: BTreeSet<String>,
}

#[derive(Default)]
pub struct Sightings {
    found: Found,
    /// The origins of each tab's page and frames, by its session.
    showing: HashMap<String, BTreeSet<String>>,
    /// A page may write as it is left, when no event tells of that any more. So its origin is read in the turn after next.
    left: BTreeSet<String>,
    has_loaded_a_page: bool,
    /// Chromium makes a hidden page only while it has some other.
    pub has_had_a_page: bool,
    /// Whether the browser lacks something that the turns have been told of.
    pub is_behind: bool,
}

impl Sightings {
    pub fn observe(
        &mut self,
        browser: &Session,
        session: &str,
        event: &Event,
        page: Option<&Page>,
    ) {
        match (event, page) {
            (Event::Attached(attached), _)
                if matches!(&*attached.target_info.r#type, "page" | "iframe") =>
            {
                browser
                    .child(&attached.session_id)
                    .post(dom_storage::EnableParams::default());
                self.has_had_a_page = true;
            }
            (Event::Detached(detached), _) => self.leave(&detached.session_id),
            (Event::Requested(request), Some(page)) => {
                if request.request_id == request.loader_id {
                    self.has_loaded_a_page = true;
                    if let Some(origin) = origin_of(&request.request.url) {
                        page.session
                            .post(TrackIndexedDbForOriginParams::new(origin));
                    }
                }
                if let Some(redirect) = &request.redirect_response {
                    self.note_response(redirect);
                }
            }
            (Event::Responded(responded), Some(_)) => self.note_response(&responded.response),
            (Event::Navigated(navigated), Some(page)) => {
                if navigated.frame.id == page.target {
                    self.leave(session);
                }
                if let Some(origin) = origin_of(&navigated.frame.url) {
                    self.has_loaded_a_page = true;
                    self.found.loaded.insert(origin.clone());
                    // A frame of another site has a session of its own, and its storage is not shared.
                    if session == page.session.id() {
                        self.showing
                            .entry(session.into())
                            .or_default()
                            .insert(origin);
                    }
                }
            }
            (
                Event::ItemAdded(item)
                | Event::ItemUpdated(item)
                | Event::ItemRemoved(item)
                | Event::ItemsCleared(item),
                Some(_),
            ) => self.note_item(item),
            (Event::DatabaseWritten(database), Some(_)) => {
                self.found.written.extend(own_origin(&database.storage_key))
            }
            (Event::DatabasesChanged(database), Some(_)) => self
                .found
                .reshaped
                .extend(own_origin(&database.storage_key)),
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
        self.left.extend(self.showing.values().flatten().cloned());
        self.look_where_left();
    }

    fn look_where_left(&mut self) {
        for origin in std::mem::take(&mut self.left) {
            self.found
                .changed
                .entry(origin)
                .or_default()
                .add(Names::all());
        }
    }

    fn leave(&mut self, session: &str) {
        self.left
            .extend(self.showing.remove(session).unwrap_or_default());
    }

    /// A site may sign out with a header that empties its storage, and no other event tells of that.
    fn note_response(&mut self, response: &Response) {
        let clears_storage = |(name, value): (&String, &String)| {
            name.eq_ignore_ascii_case("clear-site-data")
                && (value.contains("\"storage\"") || value.contains("\"*\""))
        };
        if response.headers.iter().any(clears_storage)
            && let Some(origin) = origin_of(&response.url)
        {
            self.found.written.insert(origin.clone());
            self.left.insert(origin);
        }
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
            Some(name) => Names::of([name].into()),
            None => Names::all(),
        };
        self.found.changed.entry(origin).or_default().add(names);
    }
}

/// The storage of a frame in another site's page has a `^` in its key, and is not shared.
fn own_origin(storage_key: &str) -> Option<String> {
    origin_of(storage_key).filter(|_| !storage_key.contains('^'))
}
