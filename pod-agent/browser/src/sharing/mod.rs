//! Keeps one run of Chromium in step with a named profile.
//!
//! It works in turns. A turn first records what the browser has done, and then gives it what other members have done.
//! What it writes becomes the reading that the next turn compares with, so a change never comes back as a new one.
//!
//! | Module | Job |
//! |---|---|
//! | `joining` | Making the browser's folder one of this profile's, before Chromium starts |
//! | `sightings` | What the pages' events say about where to look |
//! | `cookies`, `items`, `databases` | One kind of login each |
//! | `races` | Rules for cookies that a site keeps renewing |
//! | `sites` | The origins that this browser has been to, and what it holds for them |
//! | `gate` | Holding a request until its origin has its data |
//! | `hidden_pages` | The only way to an origin's local storage |

mod cookies;
mod databases;
mod folder;
mod gate;
mod hidden_pages;
mod items;
pub mod joining;
mod races;
mod sightings;
mod sites;
mod turn;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use agora_profile::Member;
use agora_runner::Runner;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

pub use self::cookies::WITNESS_DOMAIN;
use self::hidden_pages::Interceptions;
use self::sightings::Sightings;
use self::sites::Sites;
use self::turn::Turns;
use crate::chromium::Jar;
use crate::chromium::cdp::Session;
use crate::chromium::events::{Event, Paused};
use crate::fault::{Fault, Outcome};
use crate::page::Page;

/// Chromium has no event for a changed cookie, so it is asked this often, or less often if that is slow.
const SHORTEST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_millis(700);
/// With no page open, nothing but a service worker or the keeper can change anything.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
/// A regular turn leaves further sites to the next after this long, so that cookies do not wait behind them.
const TURN_PATIENCE: Duration = Duration::from_millis(300);
/// News that comes faster than this is taken in together.
const NEWS_GAP: Duration = Duration::from_millis(100);
/// What the keeper does not have by then stays on this volume, and is sent at the next start.
const PARTING_LIMIT: Duration = Duration::from_secs(10);

pub struct Sharing {
    member: Member,
    browser: Session,
    /// The profile that Chromium's folder belongs to.
    profile_id: String,
    sightings: Mutex<Sightings>,
    interceptions: Interceptions,
    /// Absent until the member has caught up with its keeper.
    turns: tokio::sync::Mutex<Option<Turns>>,
    /// When the last regular turn that has ended began.
    last_turn: Mutex<Instant>,
    /// No call has caught up since the workspace was frozen.
    was_frozen: AtomicBool,
    jar: Arc<Jar>,
    runner: Runner,
}

/// How Chromium ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It has written all that it held.
    Clean,
    Abrupt,
}

impl Sharing {
    pub fn new(
        member: Member,
        profile_id: String,
        browser: Session,
        jar: Arc<Jar>,
        runner: Runner,
    ) -> Self {
        Self {
            member,
            browser,
            profile_id,
            sightings: Mutex::default(),
            interceptions: Interceptions::default(),
            turns: tokio::sync::Mutex::default(),
            last_turn: Mutex::new(Instant::now()),
            was_frozen: AtomicBool::new(false),
            jar,
            runner,
        }
    }

    /// Gives a Chromium that has just started the cookies that the member knows of, which may be before it has caught up.
    pub async fn restore_cookies(&self) -> Outcome<()> {
        self.jar.replace(&cookies::wanted(&self.member)).await
    }

    /// It is not if the profile was erased while the workspace was suspended.
    pub fn is_of_current_profile(&self) -> bool {
        self.member.profile_id().as_ref() == Some(&self.profile_id)
    }

    /// Call once the member has caught up, and before any page opens.
    pub async fn begin(&self) -> Outcome<()> {
        let sites = Sites::open(&self.runner).await?;
        let mut turns = self.turns.lock().await;
        turns
            .insert(Turns::new(self, sites).await)
            .begin(self)
            .await
    }

    /// Sees each event before its page does. `page` is absent for an isolated tab, which shares nothing.
    pub fn observe(&self, session: &str, event: &Event, page: Option<&Page>) {
        self.sightings
            .lock()
            .observe(&self.browser, session, event, page);
    }

    /// Answers a held request if it is the gate's or a hidden page's, and otherwise gives it back.
    pub fn intercept(self: &Arc<Self>, session: &str, paused: Paused) -> Option<Paused> {
        if session.is_empty() {
            tokio::spawn(gate::pass(self.clone(), paused));
            return None;
        }
        self.interceptions
            .answer(&self.browser.child(session), paused)
    }

    /// Takes turns for as long as Chromium runs.
    pub async fn follow(&self) {
        let mut answers = self.member.answers();
        let mut was_failing = false;
        loop {
            let began = Instant::now();
            let outcome = self.take_turn(TURN_PATIENCE).await;
            if let (Err(error), false) = (&outcome, was_failing)
                && !matches!(error, Fault::Disconnected)
            {
                tracing::warn!(%error, "logins are not being shared");
            }
            was_failing = outcome.is_err();
            *self.last_turn.lock() = began;
            let pause = match self.sightings.lock().has_loaded_a_page() {
                true => (began.elapsed() * 15).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
                false => IDLE_PAUSE,
            };
            sleep(NEWS_GAP).await;
            let news = answers.wait_for(|()| self.member.has_news());
            drop(timeout(pause - NEWS_GAP, news).await);
        }
    }

    /// Call before a tab loads, once it has a page. It returns at once unless the browser is behind.
    pub async fn catch_up(&self) {
        let is_behind = self.member.has_news() || self.sightings.lock().is_behind;
        if is_behind && let Err(error) = self.take_turn(Duration::MAX).await {
            tracing::debug!(%error, "a tab loads after a turn that failed");
        }
    }

    /// Records what the browser has done, without waiting for the next turn.
    pub async fn look_now(&self) -> Outcome<()> {
        self.take_turn(TURN_PATIENCE).await
    }

    pub fn note_freeze(&self) {
        self.was_frozen.store(true, Ordering::Relaxed);
    }

    /// Call before a tool acts. It catches up only if the turns have stood still, so a busy profile slows no call.
    pub async fn catch_up_after_standstill(&self) {
        let has_stalled = self.last_turn.lock().elapsed() > 2 * IDLE_PAUSE;
        if has_stalled || self.was_frozen.load(Ordering::Relaxed) {
            self.catch_up().await;
            self.was_frozen.store(false, Ordering::Relaxed);
        }
    }

    /// Returns once all that the browser has done is on this workspace's volume.
    pub async fn flush(&self) -> Outcome<()> {
        self.jar.until_whole().await;
        self.sightings.lock().look_everywhere();
        self.take_turn(Duration::MAX).await?;
        Ok(self.member.save().await?)
    }

    /// Gives the browser the data of every site, as a fork copies only what the browser holds.
    pub async fn take_everything(&self) -> Outcome<()> {
        self.prepare(self.member.origins()).await
    }

    /// Call when Chromium has ended.
    pub async fn note_end(&self, ending: Ending) {
        if let Some(turns) = &mut *self.turns.lock().await
            && let Err(error) = turns.end(self, ending).await
        {
            tracing::warn!(%error, "could not note what the browser holds");
        }
    }

    /// Sends the databases that pages have written to, whose files can be read now that Chromium has ended.
    pub async fn part(&self) {
        if let Some(mut turns) = self.turns.lock().await.take()
            && timeout(PARTING_LIMIT, turns.send_databases(self))
                .await
                .is_err()
        {
            tracing::warn!("some databases are sent only at the browser's next start");
        }
    }

    async fn prepare(&self, origins: BTreeSet<String>) -> Outcome<()> {
        match &mut *self.turns.lock().await {
            Some(turns) => turns.prepare(self, origins).await,
            None => Ok(()),
        }
    }

    async fn take_turn(&self, patience: Duration) -> Outcome<()> {
        match &mut *self.turns.lock().await {
            Some(turns) => turns.take(self, patience).await,
            None => Ok(()),
        }
    }
}
