//! Chromium's targets, and which of them a cursor's clients may see. These rules do no IO.

use std::collections::HashSet;
use std::sync::Arc;

use agora_api::TabId;
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Origin, Url};

use crate::address;

/// The id of the target that stands for the browser.
pub const BROWSER: &str = "browser";
/// The kinds of target that clients can be shown. Agora makes up the other two, `browser` and `tab`.
pub const KINDS: [&str; 5] = [
    "page",
    "iframe",
    "worker",
    "shared_worker",
    "service_worker",
];

#[derive(Default)]
pub struct Targets {
    /// Each as Chromium describes it. They are in the order of their making, so a parent comes before its children.
    known: Vec<Arc<Value>>,
    /// Frames that have set out for a page of the browser or the machine, where a client's scripts must not run.
    inside: HashSet<String>,
    /// Those whose history may have such a page.
    doubted: HashSet<String>,
}

/// A tab with a loaded page.
pub struct Held {
    pub tab: TabId,
    pub target: String,
    pub is_isolated: bool,
    /// Whether it belongs to the cursor that is looking. One that holds a credential's real value is nobody's.
    pub is_own: bool,
}

/// A target that a client may see.
#[derive(Clone)]
pub struct Seen {
    pub id: String,
    pub kind: Kind,
    pub tab: Option<TabId>,
    pub is_isolated: bool,
    /// It is the same `Arc` for as long as nothing in it changes. A tab has that of its page.
    pub info: Arc<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Browser,
    Tab,
    Page,
    /// A frame or worker, which is attached through its page.
    Part,
    /// A shared worker or a service worker.
    SiteWorker,
}

/// The first entry that matches a kind of target decides.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Filter(Vec<FilterEntry>);

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct FilterEntry {
    r#type: Option<String>,
    #[serde(default)]
    exclude: bool,
}

impl Default for Filter {
    fn default() -> Self {
        let entry = |kind: Option<&str>| FilterEntry {
            r#type: kind.map(Into::into),
            exclude: kind.is_some(),
        };
        Self([Some("browser"), Some("tab"), None].map(entry).into())
    }
}

impl Filter {
    pub fn admits(&self, target: &Seen) -> bool {
        let kind = match target.kind {
            Kind::Tab => "tab",
            _ => text(&target.info, "type"),
        };
        let matches = |entry: &&FilterEntry| entry.r#type.as_ref().is_none_or(|own| own == kind);
        self.0
            .iter()
            .find(matches)
            .is_some_and(|entry| !entry.exclude)
    }
}

impl Seen {
    pub fn browser() -> Self {
        let info = json!({
            "targetId": BROWSER, "type": "browser", "title": "", "url": "", "attached": true, "canAccessOpener": false,
        });
        Self {
            id: BROWSER.into(),
            kind: Kind::Browser,
            tab: None,
            is_isolated: false,
            info: Arc::new(info),
        }
    }

    pub fn describe(&self) -> Value {
        let mut info = Value::clone(&self.info);
        if self.kind == Kind::Tab {
            info["targetId"] = self.id.as_str().into();
            info["type"] = "tab".into();
        }
        info
    }
}

/// Nothing is prerendered, so a tab keeps one page for life and can be named after it.
pub fn tab_around(page: &str) -> String {
    format!("{page}-TAB")
}

pub fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

fn origin_of(info: &Value) -> Option<Origin> {
    Some(Url::parse(text(info, "url")).ok()?.origin())
}

impl Targets {
    pub fn add(&mut self, info: Value) {
        self.known.push(Arc::new(info));
    }

    pub fn update(&mut self, info: &Value) {
        let same = |known: &&mut Arc<Value>| known["targetId"] == info["targetId"];
        if let Some(known) = self.known.iter_mut().find(same)
            && **known != *info
        {
            *known = Arc::new(info.clone());
        }
    }

    pub fn remove(&mut self, id: &str) {
        self.known.retain(|known| known["targetId"] != id);
        self.inside.remove(id);
        self.doubted.remove(id);
    }

    /// The ids of the service workers whose addresses pass a test.
    pub fn service_workers(&self, test: impl Fn(&Url) -> bool) -> Vec<String> {
        let passes = |info: &&Arc<Value>| {
            info["type"] == "service_worker"
                && Url::parse(text(info, "url")).is_ok_and(|url| test(&url))
        };
        let workers = self.known.iter().filter(passes);
        workers.map(|info| text(info, "targetId").into()).collect()
    }

    pub fn doubt(&mut self, id: &str) {
        self.doubted.insert(id.into());
    }

    pub fn may_be_cleared(&self, id: &str) -> bool {
        self.doubted.contains(id) && !self.is_inside_by_id(id)
    }

    /// Notes that a tab's history has only pages of the web.
    pub fn clear(&mut self, id: &str) {
        if self.may_be_cleared(id) {
            self.doubted.remove(id);
        }
    }

    /// Notes that a frame has set out for `url`. Returns whether that changes what clients may see.
    pub fn depart(&mut self, frame: &str, url: &str) -> bool {
        address::is_inside(url) && self.inside.insert(frame.into())
    }

    /// Like [`Self::depart`], for a frame that has its new document.
    pub fn arrive(&mut self, frame: &str, url: &str) -> bool {
        match address::is_inside(url) {
            true => {
                self.doubt(frame);
                self.inside.insert(frame.into())
            }
            false => self.inside.remove(frame),
        }
    }

    pub fn is_inside(&self, info: &Value) -> bool {
        self.inside.contains(text(info, "targetId")) || address::is_inside(text(info, "url"))
    }

    pub fn is_inside_by_id(&self, id: &str) -> bool {
        let is_it = |info: &Arc<Value>| info["targetId"] == id && self.is_inside(info);
        self.inside.contains(id) || self.known.iter().any(is_it)
    }

    /// A cursor sees its own tabs with their frames and workers. A worker that serves a whole site is its own
    /// only while nobody else has that site open, since whoever is attached to it can change every tab's requests.
    pub fn seen_by(&self, tabs: &[Held], own_contexts: &[String]) -> Vec<Seen> {
        let mut seen: Vec<Seen> = Vec::new();
        let mut site_workers = Vec::new();
        let mut anothers = Vec::new();
        for info in self.known.iter().filter(|info| !self.is_inside(info)) {
            let id = text(info, "targetId");
            let is_isolated = own_contexts
                .iter()
                .any(|own| info["browserContextId"] == **own);
            let as_kind = |kind, tab| Seen {
                id: id.into(),
                kind,
                tab,
                is_isolated,
                info: info.clone(),
            };
            match text(info, "type") {
                "page" => match tabs
                    .iter()
                    .find(|tab| tab.target == id && tab.is_own && !self.doubted.contains(id))
                {
                    Some(held) => {
                        let page = Seen {
                            is_isolated: held.is_isolated,
                            ..as_kind(Kind::Page, Some(held.tab))
                        };
                        seen.push(Seen {
                            id: tab_around(id),
                            kind: Kind::Tab,
                            ..page.clone()
                        });
                        seen.push(page);
                    }
                    None => anothers.push(info),
                },
                "iframe" | "worker" => {
                    match seen.iter().find(|parent| info["parentId"] == parent.id) {
                        Some(parent) => seen.push(as_kind(Kind::Part, parent.tab)),
                        None if info["type"] == "iframe" => anothers.push(info),
                        None => {}
                    }
                }
                _ => site_workers.push(as_kind(Kind::SiteWorker, None)),
            }
        }
        site_workers.retain(|worker| {
            let is_served = |user: &Arc<Value>| {
                user["browserContextId"] == worker.info["browserContextId"]
                    && origin_of(user).is_some_and(|own| origin_of(&worker.info) == Some(own))
            };
            let serves_own = seen.iter().any(|own| is_served(&own.info));
            worker.is_isolated || serves_own && !anothers.iter().any(|user| is_served(user))
        });
        seen.append(&mut site_workers);
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(id: &str, kind: &str, url: &str, parent: Option<&str>) -> Value {
        json!({"targetId": id, "type": kind, "url": url, "parentId": parent, "browserContextId": "shared"})
    }

    fn seen(targets: &Targets) -> Vec<String> {
        let held = |number, target: &str| Held {
            tab: TabId(number),
            target: target.into(),
            is_isolated: false,
            is_own: target == "own",
        };
        let all = targets.seen_by(&[held(1, "own"), held(2, "other")], &[]);
        all.into_iter().map(|target| target.id).collect()
    }

    #[test]
    fn a_sites_worker_is_seen_only_while_nobody_else_has_the_site_open() {
        let mut targets = Targets::default();
        targets.add(target("own", "page", "http://a/", None));
        targets.add(target("frame", "iframe", "http://b/", Some("own")));
        targets.add(target("other", "page", "http://c/", None));
        targets.add(target("theirs", "worker", "http://c/w.js", Some("other")));
        targets.add(target("of a", "service_worker", "http://a/sw.js", None));
        targets.add(target("of c", "service_worker", "http://c/sw.js", None));
        assert_eq!(seen(&targets), ["own-TAB", "own", "frame", "of a"]);
        targets.update(&target("other", "page", "http://a/too", None));
        assert_eq!(seen(&targets), ["own-TAB", "own", "frame"]);
    }

    #[test]
    fn a_tab_is_hidden_from_setting_out_for_the_browsers_pages_until_its_history_has_none() {
        let mut targets = Targets::default();
        targets.add(target("own", "page", "http://a/", None));
        assert!(!targets.depart("own", "mailto:a@b"));
        assert!(targets.depart("own", "chrome://settings/"));
        targets.depart("own", "http://a/");
        assert!(seen(&targets).is_empty());
        targets.arrive("own", "chrome://settings/");
        targets.clear("own");
        targets.arrive("own", "http://a/");
        assert!(seen(&targets).is_empty());
        targets.clear("own");
        assert_eq!(seen(&targets).len(), 2);
    }
}
