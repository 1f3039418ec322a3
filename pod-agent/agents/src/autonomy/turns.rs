//! Carries out the kernel's steps in a task's session.

use std::time::Duration;

use agora_api::Code;
use agora_api::agents::{SessionState, Terminal};
use tokio::time::{Instant, sleep};

use super::Loop;
use super::briefing::{CONTINUE, NUDGE};
use super::kernel::{Kernel, Outcome, Say, Signal, Step};
use crate::Ending;
use crate::acp::{Order, Session, View};

/// How long a turn may go on after `complete_task`.
const AFTERWORD: Duration = Duration::from_secs(30);

impl Loop {
    pub(super) async fn work(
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
    pub(super) async fn dismiss(&self, session: &Session, outcome: &Outcome) {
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
