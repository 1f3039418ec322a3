//! One run: find the next task, give it a branch and a session, and carry out the kernel's steps.

use std::time::Duration;

use agora_api::Code;
use agora_api::agents::{DeclaredAutonomy, Run, SessionState, Task, Terminal};
use tokio::time::{Instant, sleep};

use super::Loop;
use super::checks::{bound_agent, nothing_unsaved, policy_set};
use super::github::{Issue, Queue, Trouble};
use super::journal::Current;
use super::kernel::{Kernel, Outcome, Say, Signal, Step};
use crate::acp::{Order, Session, View};
use crate::text::head;
use crate::{Ending, START_PATIENCE};

/// How long a turn may go on after `complete_task`.
const AFTERWORD: Duration = Duration::from_secs(30);
const ISSUE_BYTES: usize = 64 << 10;
const CONTINUE: &str = "Go on with the task. When it is done and committed, call complete_task.";
const NUDGE: &str = "You have not called complete_task. Nobody can answer questions. Finish the task, commit, and call complete_task.";

/// How a run ended, with its session and turns if it got so far.
pub struct Ended {
    pub outcome: Outcome,
    pub worked: Option<(View, u32)>,
}

impl Ended {
    pub fn describe(&self, run: &mut Run) {
        if let Some((view, turns)) = self.worked.clone() {
            (run.session, run.turns, run.decisions) =
                (view.session.id, turns, view.decisions.into());
        }
    }
}

impl From<Outcome> for Ended {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            worked: None,
        }
    }
}

pub(super) fn blocked(remedy: impl ToString) -> Outcome {
    Outcome::passing(Terminal::BlockedPrecondition, remedy.to_string())
}

impl From<Trouble> for Outcome {
    fn from(trouble: Trouble) -> Self {
        let terminal = match trouble {
            Trouble::Refused(_) => Terminal::BlockedPrecondition,
            Trouble::Limited(_) => Terminal::BlockedRateLimited,
            Trouble::Unavailable(_) => Terminal::BlockedHostUnavailable,
        };
        Self::passing(terminal, trouble.to_string())
    }
}

impl Loop {
    pub(super) async fn run_once(&self) -> Result<Ended, Outcome> {
        let settings = self.context.settings();
        let (queue, issue) = self.unless_stopped(self.next_issue(&settings)).await?;
        let _reservation = self.sessions.reserve().await.map_err(blocked)?;
        if self
            .sessions
            .awaiting_sign_in()
            .is_some_and(|session| Some(session.now().agent) == settings.agent)
        {
            return Err(Outcome::passing(
                Terminal::BlockedAwaitingInput,
                "the agent is waiting for sign-in",
            ));
        }
        let (number, title) = (issue.number, head(&issue.title, 300).into());
        let task = Task {
            number,
            title,
            url: head(&issue.html_url, 2048).into(),
            branch: format!("agora/issue-{number}"),
        };
        self.unless_stopped(self.prepare(&settings, &task)).await?;

        let _awake = self.context.stay_awake();
        let current = Current {
            queue,
            task: task.clone(),
            summary: None,
        };
        let begin = self
            .journal
            .update(|journal| (journal.current, journal.next_poll_at) = (Some(current), None));
        begin.await.map_err(blocked)?;
        self.show();
        let goal = format!("Issue #{number}: {}", task.title);
        let session = self
            .sessions
            .start_for_task(bound_agent(&settings).map_err(blocked)?, &goal)
            .await
            .map_err(blocked)?;
        *self.worker.lock() = session.now().cursor;
        let mut kernel = Kernel::new(settings.budget);
        let outcome = self
            .work(
                &mut kernel,
                &session,
                &briefing(&task, &issue),
                settings.budget.max_time.duration(),
            )
            .await;
        self.dismiss(&session, &outcome).await;
        Ok(Ended {
            outcome,
            worked: Some((session.view.borrow().clone(), kernel.turns)),
        })
    }

    async fn next_issue(&self, settings: &DeclaredAutonomy) -> Result<(String, Issue), Outcome> {
        if !self.context.declared().switches.autonomy {
            return Err(blocked("autonomy is switched off for the whole cluster"));
        }
        bound_agent(settings)
            .and(policy_set(settings))
            .map_err(blocked)?;
        let (forge, Queue { name: queue, login }) = self.connect(settings).await?;
        let journal = self.journal.get();
        let wanted = |number| journal.wants(&queue, number);
        let issue = self.ask_host(async |client| {
            // It goes first, since what it left uncommitted would block any other.
            let unfinished = match journal.unfinished().filter(|task| wanted(task.number)) {
                Some(task) => {
                    forge
                        .oldest(&client, &login, |number| number == task.number)
                        .await?
                }
                None => None,
            };
            if unfinished.is_some() {
                Ok(unfinished)
            } else {
                forge.oldest(&client, &login, wanted).await
            }
        });
        match (
            issue.await?,
            journal
                .set_aside
                .get(&queue)
                .map_or(0, |numbers| numbers.len()),
        ) {
            (Some(issue), _) => Ok((queue, issue)),
            (None, 0) => Err(Outcome::passing(
                Terminal::Idle,
                format!("no issue assigned to {login} is left"),
            )),
            (None, aside) => Err(Outcome::passing(
                Terminal::Idle,
                format!("nothing is left but {aside} set aside; activate the loop again to retry"),
            )),
        }
    }

    async fn prepare(&self, settings: &DeclaredAutonomy, task: &Task) -> Result<(), Outcome> {
        self.agent_available(bound_agent(settings).map_err(blocked)?, START_PATIENCE)
            .await
            .map_err(blocked)?;
        let git = self.repository(START_PATIENCE).await.map_err(blocked)?;
        nothing_unsaved(&git, Some(&task.branch))
            .await
            .map_err(blocked)?;
        self.switch(&git, &task.branch).await
    }

    async fn work(
        &self,
        kernel: &mut Kernel,
        session: &Session,
        briefing: &str,
        time: Option<Duration>,
    ) -> Outcome {
        let mut overruled = std::pin::pin!(self.overruled(session, time));
        let mut next = None;
        loop {
            let signal = tokio::select! {
                biased;
                signal = &mut overruled => signal,
                signal = self.take_turn(session, next) => signal,
            };
            let completed = self
                .journal
                .get()
                .current
                .as_ref()
                .and_then(|current| current.summary.clone());
            next = match kernel.step(completed.map_or(signal, Signal::Completed)) {
                Step::Prompt {
                    text: Say::Task,
                    after,
                } => Some((briefing, after)),
                Step::Prompt {
                    text: Say::Continue,
                    after,
                } => Some((CONTINUE, after)),
                Step::Prompt {
                    text: Say::Nudge,
                    after,
                } => Some((NUDGE, after)),
                Step::End(outcome) => return outcome,
            };
        }
    }

    /// Waits for the turn that `prompt` begins or, without one, for the session to open.
    async fn take_turn(&self, session: &Session, prompt: Option<(&str, Duration)>) -> Signal {
        if let Some((text, after)) = prompt {
            sleep(after).await;
            // If it is refused for any other reason than a pause, the session's state says why.
            while let Err(refusal) = session.order(Order::Prompt(text.into())).await
                && refusal.code == Code::Paused
            {
                session.until(|view| !view.session.paused).await;
            }
        }
        let at_rest = |view: &View| match view.session.state {
            SessionState::Starting | SessionState::Running => false,
            SessionState::Ready => prompt.is_none() || view.last_turn.is_some(),
            _ => true,
        };
        let view = session.until(at_rest).await;
        match (view.session.state, view.last_turn.clone()) {
            (SessionState::Ready, None) => Signal::Opened,
            (SessionState::Ready, Some(end)) => self
                .open_question(&view)
                .map_or(Signal::TurnEnded(end), Signal::Unanswered),
            (SessionState::WaitingForSignIn | SessionState::SigningIn, _) => Signal::NeedsSignIn,
            (SessionState::Failed, _) => Signal::Crashed(
                view.session
                    .error
                    .map(|error| error.message)
                    .unwrap_or_default(),
            ),
            _ => Signal::Cancelled("its session was stopped".into()),
        }
    }

    /// Whatever ends a run from outside its turns.
    async fn overruled(&self, session: &Session, time: Option<Duration>) -> Signal {
        let completed = async {
            let _ = self.completion.subscribe().changed().await;
            sleep(AFTERWORD).await;
        };
        // Opening the session has a limit of its own.
        let time_up = async {
            session
                .until(|view| view.session.state != SessionState::Starting)
                .await;
            spend_unpaused(session, time.unwrap_or(Duration::MAX)).await;
        };
        tokio::select! {
            signal = self.stopped() => signal,
            () = completed => Signal::TimeUp,
            () = time_up => {
                let view = session.view.borrow().clone();
                self.open_question(&view).map_or(Signal::TimeUp, Signal::Unanswered)
            }
        }
    }

    pub(super) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, Outcome>>,
    ) -> Result<T, Outcome> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            _ = self.stopped() => Err(Outcome::passing(Terminal::Cancelled, "the run was stopped before it had a task")),
        }
    }

    fn open_question(&self, view: &View) -> Option<String> {
        let permission = self
            .context
            .presence
            .borrow()
            .needs_you
            .first()
            .map(|need| need.reason.clone());
        permission.or_else(|| {
            self.context
                .host
                .awaits_person(view.session.cursor.as_ref()?)
        })
    }

    /// A session that waits for sign-in stays, so that someone can.
    async fn dismiss(&self, session: &Session, outcome: &Outcome) {
        let (cursor, reason) = (self.worker.lock().take(), outcome.reason.clone());
        if outcome.retry && self.sessions.awaiting_sign_in().is_some() {
            return;
        }
        let ending = match outcome.terminal {
            Terminal::Completed => Ending::Done(reason.into()),
            Terminal::Cancelled => Ending::Cancelled(reason),
            _ => Ending::Failed(reason),
        };
        cursor
            .iter()
            .for_each(|cursor| self.context.host.end_cursor(cursor, ending.clone()));
        session.stop().await;
    }
}

/// Returns once the session has had `time`, without counting the time for which it was paused.
async fn spend_unpaused(session: &Session, mut time: Duration) {
    let mut view = session.view.clone();
    loop {
        let since = Instant::now();
        let pause = async { view.wait_for(|view| view.session.paused).await.is_ok() };
        tokio::select! {
            () = sleep(time) => return,
            true = pause => time = time.saturating_sub(since.elapsed()),
        }
        session.until(|view| !view.session.paused).await;
    }
}

fn briefing(
    Task {
        number,
        title,
        url,
        branch,
    }: &Task,
    issue: &Issue,
) -> String {
    let body = head(issue.body.as_deref().unwrap_or_default(), ISSUE_BYTES);
    format!(
        "Resolve this issue, unattended. Branch {branch} is checked out, and may hold earlier work on it. \
         Commit your work there, then call the agora tool complete_task.\n\nIssue #{number}: {title}\n{url}\n\n{body}"
    )
}
