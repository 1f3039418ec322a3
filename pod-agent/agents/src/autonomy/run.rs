//! One run: find the next task, give it a branch and a session, and deliver what it completes.

use agora_api::agents::{DeclaredAutonomy, Delivery, Run, Task, Terminal, Work};

use super::Loop;
use super::briefing;
use super::checks::{bound_agent, policy_set};
use super::kernel::{Kernel, Outcome};
use super::queue::{Assignment, Job};
use crate::START_PATIENCE;
use crate::acp::View;
use crate::github::{Forge, Queue, Trouble};
use crate::text::head;

/// How a run ended, with what it did if it got so far.
pub struct Ended {
    pub outcome: Outcome,
    pub delivery: Option<Outcome>,
    pub session: Option<(View, u32)>,
    pub work: Option<Work>,
}

impl Ended {
    pub fn describe(&self, run: &mut Run) {
        run.work.clone_from(&self.work);
        if let Some((view, turns)) = self.session.clone() {
            (run.session, run.turns, run.decisions) =
                (view.session.id, turns, view.decisions.into());
        }
    }
}

impl From<Outcome> for Ended {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            delivery: None,
            session: None,
            work: None,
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
        let (forge, queue, job) = self.unless_stopped(self.look(&settings)).await?;
        match job {
            Job::Deliver(number) => Ok(self.deliver(&queue.name, number).await.into()),
            Job::Work(assignment) => self.run_task(&settings, &forge, &queue, *assignment).await,
        }
    }

    async fn look(&self, settings: &DeclaredAutonomy) -> Result<(Forge, Queue, Job), Outcome> {
        if !self.context.declared().switches.autonomy {
            return Err(blocked("autonomy is switched off for the whole cluster"));
        }
        bound_agent(settings)
            .and(policy_set(settings))
            .map_err(blocked)?;
        let (forge, queue) = self.connect(settings).await?;
        let job = self.next_job(&forge, &queue, settings.delivery).await?;
        Ok((forge, queue, job))
    }

    async fn run_task(
        &self,
        settings: &DeclaredAutonomy,
        forge: &Forge,
        queue: &Queue,
        mut assignment: Assignment,
    ) -> Result<Ended, Outcome> {
        let agent = bound_agent(settings).map_err(blocked)?;
        let _reservation = self.sessions.reserve().await.map_err(blocked)?;
        if self
            .sessions
            .awaiting_sign_in()
            .is_some_and(|session| session.now().agent == agent)
        {
            return Err(Outcome::passing(
                Terminal::BlockedAwaitingInput,
                "the agent is waiting for sign-in",
            ));
        }
        self.unless_stopped(self.prepare(settings, forge, queue, &mut assignment))
            .await?;

        let _awake = self.context.stay_awake();
        let task = task_of(&assignment);
        let prompt = briefing::prompt(
            &task,
            &assignment.material,
            &assignment.notes,
            rand::random(),
        );
        let goal = format!("Issue #{}: {}", task.number, task.title);
        let name = queue.name.clone();
        let begin = self
            .journal
            .update(|journal| journal.begin(name, task, assignment.memo));
        begin.await.map_err(blocked)?;
        self.show();

        let session = self
            .sessions
            .start_for_task(agent, &goal)
            .await
            .map_err(blocked)?;
        *self.worker.lock() = session.now().cursor;
        let mut kernel = Kernel::new(settings.budget);
        let time = settings.budget.max_time.duration();
        let mut ended = Ended::from(self.work(&mut kernel, &session, &prompt, time).await);
        if let Some(refusal) = self.refusal.lock().take()
            && matches!(
                ended.outcome.terminal,
                Terminal::EndTurn | Terminal::MaxIterations
            )
        {
            ended.outcome.reason += &format!(". Its last complete_task was refused, as {refusal}");
        }
        self.dismiss(&session, &ended.outcome).await;
        ended.session = Some((session.view.borrow().clone(), kernel.turns));

        let journal = self.journal.get();
        if let Some(current) = &journal.current {
            ended.work = self.survey(current).await;
        }
        if journal.current_has_undelivered() {
            ended.delivery = Some(self.deliver(&queue.name, assignment.number).await);
        }
        Ok(ended)
    }

    async fn prepare(
        &self,
        settings: &DeclaredAutonomy,
        forge: &Forge,
        queue: &Queue,
        assignment: &mut Assignment,
    ) -> Result<(), Outcome> {
        let agent = bound_agent(settings).map_err(blocked)?;
        self.agent_available(agent, START_PATIENCE)
            .await
            .map_err(blocked)?;
        let git = self.repository(START_PATIENCE).await.map_err(blocked)?;
        if settings.delivery == Delivery::PullRequest {
            self.may_deliver(forge, queue).await?;
        }
        self.context.remove_abandoned_locks(&git).await;
        let target = self.starting_point(&git, forge, assignment).await?;
        let has_leftovers = self.has_leftovers(&git).await.map_err(blocked)?;
        let branch = assignment.memo.branch(assignment.number);
        let note = self.occupy(&git, &branch, &target, has_leftovers).await;
        assignment.notes += &note.map_err(blocked)?;
        Ok(())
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
}

fn task_of(assignment: &Assignment) -> Task {
    let Assignment {
        number,
        url,
        occasion,
        material,
        memo,
        ..
    } = assignment;
    let title = material
        .issue
        .as_ref()
        .map_or("", |issue| head(issue.title.trim(), 250));
    Task {
        number: *number,
        title: if title.is_empty() {
            format!("Issue {number}")
        } else {
            title.into()
        },
        url: head(url, 2048).into(),
        branch: memo.branch(*number),
        occasion: *occasion,
    }
}
