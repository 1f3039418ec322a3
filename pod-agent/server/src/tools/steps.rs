//! `browser_steps`: runs browser calls in order, each with the checks that it would meet alone.

use std::time::{Duration, Instant};

use agora_api::tools::browser::TabAction;
use agora_api::tools::steps::{Planned, Steps, malformed};
use agora_api::tools::timing::Allowance;
use agora_api::tools::{BrowserCall, Call};
use agora_api::{Code, Error, Result, TabId, ToolOutput};
use agora_browser::Run;
use agora_outline::Target;
use tokio::time::timeout;

use super::Session;
use crate::caller::owner;
use crate::workspace::{Entry, Programs};

/// What the steps leave of a call's time, so that the reply can still say how far they got.
const REPLY_TIME: Duration = Duration::from_secs(5);

const MAX_RETRIES: usize = 3;

struct Step {
    planned: Planned,
    targets: Vec<(&'static str, Target)>,
}

impl Session {
    pub(super) async fn steps(
        &self,
        call: Steps,
        programs: &Programs,
        time: Allowance,
    ) -> Result<ToolOutput> {
        let tab = call.tab;
        let mut steps = plan(call)?;
        let mut run = Run::of(steps.len());
        // The guard is around them all, so a takeover ends them even if it comes and goes during a wait.
        let running = self.run_steps(&mut steps, tab, &mut run, programs, time);
        let control = &self.workspace.control;
        control.check_input(&self.actor, &[])?;
        let outcome = control
            .guard_input(&self.actor, programs, Vec::new(), running)
            .await;
        let stop = outcome
            .err()
            .map(|error| stopped(error, &steps, run.done() - usize::from(run.is_in_doubt())));
        let message = stop.as_ref().map(|error| &*error.message);
        let output = programs
            .browser
            .reply_to_steps(&owner(&self.actor), run, message)
            .await;
        programs.reserve_numbers().await;
        match stop {
            Some(error) => Err(Error {
                message: output.text,
                ..error
            }),
            None => Ok(output),
        }
    }

    async fn run_steps(
        &self,
        steps: &mut [Step],
        mut tab: Option<TabId>,
        run: &mut Run,
        programs: &Programs,
        time: Allowance,
    ) -> Result<()> {
        let started = Instant::now();
        for (number, step) in (1..).zip(steps) {
            if let Some(tab) = tab {
                step.planned.default_to(tab);
            }
            if changes_current_tab(&step.planned.call()?) {
                tab = None;
            }
            let time = time.after(started.elapsed() + REPLY_TIME);
            let limit = time.for_step().ok_or_else(|| {
                let cause =
                    "it was not run, as one call has no more time; send the rest in another";
                Error::new(Code::Timeout, cause)
            })?;
            let (history, planned) = (&self.workspace.history, &step.planned);
            let entry = history.begin(&self.actor, planned.tool.name, &planned.as_given());
            entry.set_step(number);
            let performing = self.run_step(step, run, programs, time, &entry);
            let outcome = timeout(limit, performing).await.unwrap_or_else(|_| {
                let cause = "the call's time ran out during it; it may be partly done, so look before repeating";
                Err(Error::new(Code::Timeout, cause))
            });
            if run.is_in_doubt() {
                entry.doubt();
            }
            entry.end(&outcome).await;
            outcome?;
            if run.is_in_doubt() {
                return Err(Error::new(
                    Code::Refused,
                    "the page did not take it as it was meant",
                ));
            }
        }
        Ok(())
    }

    async fn run_step(
        &self,
        step: &mut Step,
        run: &mut Run,
        programs: &Programs,
        time: Allowance,
        entry: &Entry,
    ) -> Result<ToolOutput> {
        let planned = &mut step.planned;
        planned
            .tool
            .check(&self.workspace.cursors.grant(&self.actor)?)?;
        let (owner, tab) = (owner(&self.actor), planned.call()?.tab());
        entry.place_in_browser(&planned.call()?);
        let mut retries = 0..MAX_RETRIES;
        loop {
            let mut stale = Vec::new();
            for (argument, target) in &step.targets {
                let found = programs.browser.find(&owner, tab, target).await?;
                planned.set(argument, found.to_string());
                stale.push(format!("{found} is stale"));
            }
            let mut call = planned.call()?;
            entry.place_in_browser(&call);
            call.shorten_wait(time);
            self.note_work(&Call::Browser(call.clone()));
            match self.browser(call, Some(run), programs).await {
                // The page has drawn the target again since it was found, and has had no input.
                Err(error)
                    if stale.iter().any(|start| error.message.starts_with(start))
                        && retries.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }
}

fn plan(call: Steps) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (number, planned) in (1..).zip(call.plan()?) {
        let mut targets = Vec::new();
        for (argument, text) in &planned.targets {
            let target = Target::parse(text).map_err(|error| malformed(number, &error))?;
            targets.push((*argument, target));
        }
        steps.push(Step { planned, targets });
    }
    Ok(steps)
}

fn changes_current_tab(call: &BrowserCall) -> bool {
    match call {
        BrowserCall::Open(_) => true,
        BrowserCall::Action(order) => matches!(order.action, TabAction::Focus | TabAction::Close),
        _ => false,
    }
}

/// Words the error that ended the steps, of which `done` went well.
fn stopped(error: Error, steps: &[Step], done: usize) -> Error {
    let (number, count) = (done + 1, steps.len());
    let name = steps.get(done).map_or("", |step| step.planned.name());
    let rest = match count.saturating_sub(number) {
        0 => String::new(),
        1 => format!(", so step {count} was not run"),
        _ => format!(", so steps {} to {count} were not run", number + 1),
    };
    Error {
        message: format!("Stopped at step {number} of {count} ({name}){rest}: {error}"),
        // Clients repeat a call that has this code, which would repeat the steps that were done.
        code: match error.code {
            Code::NotExecuted if done > 0 => Code::Unavailable,
            code => code,
        },
        ..error
    }
}
