//! What a tab's documents have reported, and what is still to be given back to them. Pure.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

const MAX_DOCUMENTS: usize = 200;
const MAX_AREAS: usize = 32;
const MAX_STORAGE_BYTES: usize = 4 << 20;
const MAX_DRAFTS_BYTES: usize = 3 << 20;

/// What `page/keeper.ts` sends.
#[derive(Deserialize)]
pub struct Message {
    pub document: String,
    #[serde(flatten)]
    pub news: News,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum News {
    Hello {
        url: String,
        place: String,
    },
    Drafts {
        url: String,
        drafts: String,
        count: usize,
        withheld: usize,
        placed: usize,
    },
    /// The items are absent if they are too large.
    Storage {
        area: String,
        items: Option<String>,
    },
    Seeded {
        area: String,
    },
    /// A field has had a `change` event, at this time by the document's clock.
    Changed {
        at: u64,
    },
    /// A form's fields are being gathered, as they are just before it is sent.
    Submitting,
    /// Someone has pressed or typed in the document.
    Touched,
    /// The document needs a closed shadow root opened.
    Closed,
    Gone,
}

/// Where our script runs in one document.
#[derive(Debug, Clone, PartialEq)]
pub struct Context {
    pub session: String,
    pub id: i64,
}

/// One origin's session storage, as JSON that only the script reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub area: String,
    pub items: String,
}

/// The unsent text of one document, as JSON that only the script reads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Drafts {
    /// The address of the tab's top document.
    top: String,
    /// Which frame it was. This is empty for the top one.
    place: String,
    pub url: String,
    pub drafts: String,
    count: usize,
}

/// All that is stored of a tab.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    pub storage: Vec<Area>,
    pub is_storage_cut: bool,
    pub documents: Vec<Drafts>,
    /// How many fields held text that was not saved.
    pub withheld: usize,
    /// The address of a form's answer that was not reopened, until the tab's owner has heard of that.
    pub answer: Option<String>,
}

impl Saved {
    pub fn field_count(&self) -> usize {
        self.documents.iter().map(|document| document.count).sum()
    }
}

struct Document {
    context: Context,
    first_url: String,
    drafts: Drafts,
    withheld: usize,
    placed: usize,
}

/// Saved drafts that wait for their document.
struct Offer {
    drafts: Drafts,
    taken_by: Option<String>,
}

#[derive(Default)]
pub struct Kept {
    /// The one that changed last comes last.
    storage: Vec<Area>,
    is_storage_cut: bool,
    /// The areas that no document has been given yet.
    unseeded: Vec<String>,
    documents: HashMap<String, Document>,
    offers: Vec<Offer>,
    answer: Option<String>,
    /// The tab's owner has heard of the reload, so a later one is its own doing.
    is_settled: bool,
    /// The stored copy may be out of date.
    pub is_changed: bool,
}

impl Kept {
    pub fn new(saved: Saved) -> Self {
        Self {
            unseeded: saved.storage.iter().map(|area| area.area.clone()).collect(),
            storage: saved.storage,
            offers: saved
                .documents
                .into_iter()
                .map(|drafts| Offer {
                    drafts,
                    taken_by: None,
                })
                .collect(),
            is_changed: saved.answer.is_some(),
            answer: saved.answer,
            ..Self::default()
        }
    }

    pub fn saved(&self) -> Saved {
        let top = self
            .top()
            .map(|top| top.drafts.url.as_str())
            .unwrap_or_default();
        let live = self.documents.values().map(|document| Drafts {
            top: top.into(),
            ..document.drafts.clone()
        });
        let waiting = self
            .offers
            .iter()
            .filter(|offer| !self.is_taken(offer))
            .map(|offer| offer.drafts.clone());
        let mut documents: Vec<_> = live
            .chain(waiting)
            .filter(|drafts| drafts.count > 0)
            .collect();
        documents.sort_by(|a, b| a.place.cmp(&b.place));
        Saved {
            storage: self.storage.clone(),
            is_storage_cut: self.is_storage_cut,
            documents,
            withheld: self
                .documents
                .values()
                .map(|document| document.withheld)
                .sum(),
            answer: self.answer.clone(),
        }
    }

    fn top(&self) -> Option<&Document> {
        self.documents
            .values()
            .find(|document| document.drafts.place.is_empty())
    }

    fn is_taken(&self, offer: &Offer) -> bool {
        offer
            .taken_by
            .as_ref()
            .is_some_and(|document| self.documents.contains_key(document))
    }

    /// Notes a new document, and returns the drafts that were typed in the same frame of the same page.
    pub fn greet(
        &mut self,
        id: &str,
        context: Context,
        url: String,
        place: String,
    ) -> Option<Drafts> {
        if place.is_empty() {
            self.drop_documents(|_| true);
            self.is_changed |= !self.offers.is_empty();
            self.offers.retain(|offer| {
                !self.is_settled || (offer.taken_by.is_none() && offer.drafts.top == url)
            });
        }
        if self.documents.len() >= MAX_DOCUMENTS {
            return None;
        }
        let is_top = |address: &String| match self.top() {
            Some(top) => *address == top.first_url || *address == top.drafts.url,
            None => *address == url,
        };
        let fits = |offer: &Offer| {
            offer.drafts.place == place && offer.drafts.url == url && is_top(&offer.drafts.top)
        };
        let found = self
            .offers
            .iter()
            .position(|offer| fits(offer) && !self.is_taken(offer));
        let given = found.map(|index| {
            self.offers[index].taken_by = Some(id.into());
            self.offers[index].drafts.clone()
        });
        let drafts = given.clone().unwrap_or(Drafts {
            place,
            url: url.clone(),
            ..Drafts::default()
        });
        self.documents.insert(
            id.into(),
            Document {
                context,
                first_url: url,
                drafts,
                withheld: 0,
                placed: 0,
            },
        );
        given
    }

    pub fn note_drafts(
        &mut self,
        id: &str,
        url: String,
        drafts: String,
        [count, withheld, placed]: [usize; 3],
    ) {
        let others = self.documents.iter().filter(|(other, _)| *other != id);
        let fits = others
            .map(|(_, other)| other.drafts.drafts.len())
            .sum::<usize>()
            + drafts.len()
            <= MAX_DRAFTS_BYTES;
        let Some(document) = self.documents.get_mut(id) else {
            return;
        };
        document.drafts.url = url;
        document.drafts.drafts = if fits { drafts } else { String::new() };
        document.drafts.count = if fits { count } else { 0 };
        document.withheld = withheld + count - document.drafts.count;
        document.placed = placed;
        self.is_changed = true;
    }

    pub fn note_storage(&mut self, area: String, items: Option<String>) {
        let items = items.filter(|items| items.len() <= MAX_STORAGE_BYTES);
        let known = self
            .storage
            .iter()
            .find(|known| known.area == area)
            .map_or("[]", |known| &known.items);
        if items.as_deref() == Some(known) {
            return;
        }
        self.is_changed = true;
        self.storage.retain(|known| known.area != area);
        match items {
            None => self.is_storage_cut = true,
            Some(items) if items == "[]" => {}
            Some(items) => self.storage.push(Area { area, items }),
        }
        let bytes = |storage: &[Area]| storage.iter().map(|area| area.items.len()).sum::<usize>();
        while self.storage.len() > MAX_AREAS || bytes(&self.storage) > MAX_STORAGE_BYTES {
            self.storage.remove(0);
            self.is_storage_cut = true;
        }
    }

    pub fn note_seeded(&mut self, area: &str) {
        self.unseeded.retain(|unseeded| unseeded != area);
    }

    /// Once someone has used the tab, a field that appears is their doing, and may be another one.
    pub fn note_touch(&mut self) {
        self.is_changed |= !self.offers.is_empty();
        self.offers.clear();
    }

    pub fn settle(&mut self) {
        self.is_settled = true;
        self.is_changed |= self.answer.take().is_some();
    }

    pub fn forget_document(&mut self, id: &str) {
        self.drop_documents(|(known, _)| known == id);
    }

    pub fn forget_session(&mut self, session: &str) {
        self.drop_documents(|(_, context)| context.session == session);
    }

    fn drop_documents(&mut self, has_gone: impl Fn((&str, &Context)) -> bool) {
        for (_, gone) in self
            .documents
            .extract_if(|id, document| has_gone((id, &document.context)))
        {
            self.is_changed |= gone.drafts.count + gone.withheld > 0;
        }
    }

    pub fn seeds(&self) -> impl Iterator<Item = &Area> {
        self.storage
            .iter()
            .filter(|area| self.unseeded.contains(&area.area))
    }

    pub fn contexts(&self) -> Vec<Context> {
        self.documents
            .values()
            .map(|document| document.context.clone())
            .collect()
    }

    /// How many fields have their saved text again.
    pub fn placed(&self) -> usize {
        self.documents
            .values()
            .map(|document| document.placed)
            .sum()
    }
}
