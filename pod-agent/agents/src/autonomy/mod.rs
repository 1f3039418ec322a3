//! The unattended loop: a bound agent works through assigned issues, one run at a time.
//!
//! | Module | Job |
//! |---|---|
//! | `run` | The order of one run's steps |
//! | `queue` | Choosing the next delivery, review or issue |
//! | `reading`, `approval`, `visible` | Keeping only what members wrote or approved. The last two are pure |
//! | `briefing` | The prompt, and a pull request's description. Pure |
//! | `branch`, `leftovers` | Giving a task the checkout |
//! | `kernel`, `turns` | What to do after each turn, which is pure, and doing it |
//! | `completion`, `work`, `delivery` | Accepting, showing and delivering the work |
//! | `journal` | What outlasts a restart. Pure |
//! | `settings`, `configure`, `checks`, `host` | The settings, the checklist, and the standing with GitHub |

mod approval;
mod branch;
mod briefing;
mod checks;
mod completion;
mod configure;
mod delivery;
mod host;
mod journal;
mod kernel;
mod leftovers;
mod queue;
mod reading;
mod run;
mod settings;
mod turns;
mod visible;
mod work;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::agents::{
    AgentEventBody, DeclaredAutonomy, LoopReport, LoopStatus, SessionState, Terminal,
};
use agora_api::{Code, CursorId, Delay, Error, Result};
use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use self::host::{KnownDelivery, KnownLogin};
use self::journal::Journal;
use self::kernel::{Outcome, Signal};
use self::run::Ended;
pub(crate) use self::settings::Settings;
use crate::context::Context;
use crate::{Sessions, Stored};

pub(crate) const JOURNAL: &str = "loop.json";
const POLL_EVERY: Delay = Delay::minutes(5);
const SHORTEST_POLL: Duration = Duration::from_secs(1);
const SET_ASIDE_LISTED: usize = 100;
const LONGEST_OUTAGE_PAUSE: Duration = Duration::from_secs(3600);

pub struct Loop {
    context: Arc<Context>,
    sessions: Arc<Sessions>,
    journal: Stored<Journal>,
    login: Mutex<Option<KnownLogin>>,
    delivery: Mutex<Option<KnownDelivery>>,
    /// When no review was found, unless the loop has rested since.
    reviews_read_at: Mutex<Option<Instant>>,
    /// The cursor that may call `complete_task` now.
    worker: Mutex<Option<CursorId>>,
    completion: watch::Sender<()>,
    /// Why `complete_task` was last refused in the current run.
    refusal: Mutex<Option<String>>,
    /// Why the current run must stop. Cleared as each one starts.
    stop: watch::Sender<Option<Signal>>,
    /// Held for the length of a run.
    running: tokio::sync::Mutex<()>,
    look_now: Notify,
}

impl Loop {
    pub(crate) fn open(
        context: Arc<Context>,
        sessions: Arc<Sessions>,
        folder: &Path,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            context,
            sessions,
            journal: Stored::open_migrated(folder.join(JOURNAL), |journal: &mut Journal| {
                journal.migrate(Timestamp::now())
            })?,
            login: Mutex::default(),
            delivery: Mutex::default(),
            reviews_read_at: Mutex::default(),
            worker: Mutex::default(),
            completion: watch::Sender::default(),
            refusal: Mutex::default(),
            stop: watch::Sender::default(),
            running: Default::default(),
            look_now: Notify::new(),
        }))
    }

    pub fn report(&self) -> LoopReport {
        let journal = self.journal.get();
        let set_aside = journal.set_aside.values().flatten().copied();
        LoopReport {
            status: self.status(),
            set_aside: set_aside.take(SET_ASIDE_LISTED).collect(),
            runs: journal.runs.clone(),
        }
    }

    /// Whether it is active and its time to look at the queue has come.
    pub fn is_due(&self) -> bool {
        self.status()
            .next_poll_at
            .is_some_and(|due| due <= Timestamp::now())
    }

    /// Whether a run is under way or about to be. Looking at the queue is not use, but should finish.
    pub fn is_busy(&self) -> bool {
        self.running.try_lock().is_err() || self.is_due()
    }

    pub fn look_now(&self) -> Result<LoopReport> {
        if !self.context.settings().active {
            return Err(Error::new(
                Code::Conflict,
                "the loop is not active; activate it first",
            ));
        }
        self.look_now.notify_one();
        Ok(self.report())
    }

    /// Returns once the run has ended and its session is gone.
    pub async fn cancel(&self) -> Result<LoopReport> {
        let was_running = self.context.settings().active || self.journal.get().current.is_some();
        self.set(|settings, declared| {
            settings.active = settings::Override::of(&declared.active, false)
        })
        .await?;
        let _ended = self
            .halt(Signal::Cancelled("a person cancelled it".into()))
            .await;
        if was_running {
            self.journal
                .update(|journal| {
                    journal.terminal = Some((Terminal::Cancelled, "a person cancelled it".into()))
                })
                .await?;
            self.show();
        }
        Ok(self.report())
    }

    /// Stops the run, and keeps the next from starting while the result is held.
    async fn halt(&self, why: Signal) -> impl Sized {
        self.stop.send_replace(Some(why));
        self.running.lock().await
    }

    pub(crate) async fn interrupt(&self) {
        self.halt(Signal::Interrupted).await;
    }

    /// Call after each change to what is declared.
    pub(crate) fn reconsider(&self) {
        self.look_now.notify_one();
        self.show();
    }

    pub(crate) async fn keep_going(self: Arc<Self>) {
        if self.journal.get().current.is_some() {
            self.record(Outcome::interrupted().into()).await;
        }
        while !self.context.closing.is_cancelled() {
            let terminal = {
                let _running = self.running.lock().await;
                self.stop.send_replace(None);
                // This run answers every request so far.
                self.look_now.notified().now_or_never();
                self.run_if_active().await
            };
            if terminal != Some(Terminal::Completed) {
                self.context.closing.run_until_cancelled(self.rest()).await;
                *self.reviews_read_at.lock() = None;
            }
        }
    }

    async fn run_if_active(&self) -> Option<Terminal> {
        self.undo_interrupted_switch().await;
        self.survey_late().await;
        if self.context.settings().active {
            let ended = self.run_once().await.unwrap_or_else(Ended::from);
            // Cancel may have cut off a switch just now, and its remains would keep the loop from being activated again.
            self.undo_interrupted_switch().await;
            return self.record(ended).await;
        }
        let _ = self
            .journal
            .update(|journal| {
                journal.retry_what_was_set_aside();
                journal.next_poll_at = None;
            })
            .await;
        // The installation's checklist asks whether any workspace's token works.
        let _ = self
            .unless_stopped(async { Ok(self.connect(&self.context.settings()).await?) })
            .await;
        None
    }

    async fn record(&self, ended: Ended) -> Option<Terminal> {
        let every = poll_every(&self.context.settings()).duration();
        let recorded = self.journal.update(move |journal| {
            let terminal = journal.end(ended.outcome.clone(), ended.delivery.clone(), |run| {
                ended.describe(run)
            });
            let outages = match terminal {
                Terminal::BlockedModelUnavailable => journal.outages_in_a_row,
                _ => 0,
            };
            let next = every.map(|every| Timestamp::now() + pause(every, outages));
            journal.next_poll_at = next.map(|next| next.max(journal.quiet_until.unwrap_or(next)));
            terminal
        });
        let terminal = recorded
            .await
            .inspect_err(|error| tracing::error!(%error, "could not record a run"))
            .ok();
        self.show();
        terminal
    }

    async fn rest(&self) {
        // Should the journal be unwritable, its time has passed, and the usual interval applies.
        let left = self
            .status()
            .next_poll_at
            .and_then(|due| Timestamp::now().duration_until(due).try_into().ok());
        let settings = self.context.settings();
        let wait = left
            .or(poll_every(&settings).duration())
            .filter(|_| settings.active)
            .unwrap_or(Duration::MAX);
        let signed_in = async {
            let signing_in = |state| {
                matches!(
                    state,
                    SessionState::WaitingForSignIn
                        | SessionState::SigningIn
                        | SessionState::Starting
                )
            };
            Some(
                self.sessions
                    .awaiting_sign_in()?
                    .until(|view| !signing_in(view.session.state))
                    .await,
            )
        };
        tokio::select! {
            Some(_) = signed_in => {}
            _ = tokio::time::timeout(wait, self.look_now.notified()) => {}
        }
    }

    async fn stopped(&self) -> Signal {
        let (mut stop, mut declared) = (self.stop.subscribe(), self.context.declared.subscribe());
        let switched_off = async {
            let was_on = declared.borrow().switches.autonomy;
            declared
                .wait_for(|declared| was_on && !declared.switches.autonomy)
                .await
                .is_ok()
        };
        tokio::select! {
            biased;
            () = self.context.closing.cancelled() => Signal::Interrupted,
            Some(why) = async { stop.wait_for(Option::is_some).await.ok()?.clone() } => why,
            true = switched_off => Signal::SwitchedOff,
        }
    }

    fn status(&self) -> LoopStatus {
        let (journal, active) = (self.journal.get(), self.context.settings().active);
        let (terminal, reason) = journal.terminal.clone().unzip();
        LoopStatus {
            active,
            task: journal.current.as_ref().map(|current| current.task.clone()),
            terminal,
            reason,
            completed: journal.completed(),
            next_poll_at: journal.next_poll_at.filter(|_| active),
            host_authorized: self
                .login
                .lock()
                .as_ref()
                .is_some_and(KnownLogin::is_authorized),
        }
    }

    /// Tells the workspace, and tells the transcript's readers unless only the time has moved on.
    fn show(&self) {
        self.context.publish(|presence| {
            let before = std::mem::replace(&mut presence.autonomy, self.status());
            if presence.autonomy
                != (LoopStatus {
                    next_poll_at: presence.autonomy.next_poll_at,
                    ..before
                })
            {
                self.sessions.shared.events.push(AgentEventBody::Loop {
                    status: presence.autonomy.clone().into(),
                });
            }
        });
    }
}

fn poll_every(settings: &DeclaredAutonomy) -> Delay {
    settings.poll_every.unwrap_or(POLL_EVERY)
}

/// Each attempt during an outage of the model is a session in the history, so they become rarer as it goes on.
fn pause(every: Duration, outages: u32) -> Duration {
    let every = every.max(SHORTEST_POLL);
    let doubled = every.saturating_mul(2u32.saturating_pow(outages.saturating_sub(1)));
    doubled.min(LONGEST_OUTAGE_PAUSE).max(every)
}
