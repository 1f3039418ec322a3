//! One turn of sharing, and what is kept from one to the next.

use std::collections::BTreeSet;
use std::time::Duration;

use agora_profile::Millis;

use super::cookies::Cookies;
use super::gate::Gate;
use super::items::Items;
use super::sites::Sites;
use super::{Ending, Sharing, databases};
use crate::fault::Outcome;

const LONG_AGO: Millis = 1;

pub struct Turns {
    sites: Sites,
    cookies: Cookies,
    items: Items,
    gate: Gate,
    /// The origins that the profile has data for, and that this browser has never been to. Each gets its data only
    /// when a page of it is asked for, so that a start does not grow with their number.
    unvisited: BTreeSet<String>,
    /// Those whose data could not be fetched. The page that says so is no visit.
    turned_away: BTreeSet<String>,
}

impl Turns {
    pub async fn new(sharing: &Sharing, sites: Sites) -> Self {
        // All that has changed until now is in what is read next.
        sharing.member.take_news();
        let mut unvisited = sharing.member.origins();
        unvisited.retain(|origin| !sites.has(origin));
        Self {
            cookies: Cookies::new(sharing.jar.latest().await),
            items: Items::new(&sharing.member, &sites),
            gate: Gate::default(),
            unvisited,
            turned_away: BTreeSet::new(),
            sites,
        }
    }

    /// A site that this browser has been to may have a service worker, which answers a page without passing the gate.
    /// So those sites are brought up to date before any page loads.
    pub async fn begin(&mut self, sharing: &Sharing) -> Outcome<()> {
        self.send_databases(sharing).await;
        for origin in self.sites.origins() {
            if let Err(error) =
                databases::take(&sharing.member, &sharing.runner, &mut self.sites, &origin).await
            {
                tracing::warn!(%error, origin, "this site keeps the IndexedDB that it had");
            }
        }
        self.take(sharing, Duration::MAX).await
    }

    /// See [`Items::take_turn`] for `patience`.
    pub async fn take(&mut self, sharing: &Sharing, patience: Duration) -> Outcome<()> {
        let Sharing { member, runner, .. } = sharing;
        let news = member.take_news();
        if news.cookies {
            self.cookies.note_news();
        }
        self.note_sightings(sharing);
        for origin in news.origins {
            if self.sites.has(&origin) {
                self.items.note_news(origin);
            } else {
                self.unvisited.insert(origin);
            }
        }
        let has_page = {
            let mut sightings = sharing.sightings.lock();
            // A tab that is about to load must wait for this turn, if it has anything to write.
            sightings.is_behind = self.is_behind();
            sightings.has_had_a_page
        };

        let cookies = self.cookies.take_turn(sharing).await;
        let gate = self.gate.hold(&sharing.browser, &self.unvisited).await;
        if has_page {
            self.items
                .take_turn(sharing, &mut self.sites, patience)
                .await;
        }
        sharing.sightings.lock().is_behind = self.is_behind();
        let sites = self.sites.save(runner).await;
        cookies.and(gate).and(sites)
    }

    /// Gives those of `origins` that are unvisited their data. No page of theirs may be open.
    pub async fn prepare(&mut self, sharing: &Sharing, origins: BTreeSet<String>) -> Outcome<()> {
        self.note_sightings(sharing);
        for origin in origins {
            if !self.unvisited.contains(&origin) {
                continue;
            }
            self.turned_away.insert(origin.clone());
            databases::take(&sharing.member, &sharing.runner, &mut self.sites, &origin).await?;
            self.turned_away.remove(&origin);
            self.visit(&origin);
        }
        if self.items.is_behind() {
            self.items
                .take_turn(sharing, &mut self.sites, Duration::MAX)
                .await;
        }
        Ok(())
    }

    pub async fn end(&mut self, sharing: &Sharing, ending: Ending) -> Outcome<()> {
        self.note_sightings(sharing);
        if ending == Ending::Clean {
            self.items.note_all_written(&mut self.sites);
        }
        self.sites.save(&sharing.runner).await
    }

    /// No page may have opened in this run of Chromium, or it must have ended.
    pub async fn send_databases(&mut self, sharing: &Sharing) {
        if sharing.is_of_current_profile() {
            databases::send_written(&sharing.member, &sharing.runner, &mut self.sites).await;
        }
    }

    fn note_sightings(&mut self, sharing: &Sharing) {
        let found = sharing.sightings.lock().take();
        for origin in &(&found.loaded - &self.turned_away) {
            self.visit(origin);
        }
        for (origin, names) in found.changed {
            if self.sites.has(&origin) {
                self.items.note_changed(origin, names);
            }
        }
        for origin in found.reshaped.union(&found.written) {
            if !self.sites.has(origin) {
                continue;
            }
            let site = self.sites.edit(origin);
            if found.written.contains(origin) {
                site.written_at = Some(sharing.member.now());
            } else {
                // This replaces the version that the browser began with, and none that another member has sent since.
                site.written_at.get_or_insert(LONG_AGO);
            }
        }
    }

    fn visit(&mut self, origin: &str) {
        if self.unvisited.remove(origin) || !self.sites.has(origin) {
            self.sites.edit(origin);
            self.items.note_first_visit(origin);
        }
    }

    fn is_behind(&self) -> bool {
        self.cookies.is_behind() || self.items.is_behind()
    }
}
