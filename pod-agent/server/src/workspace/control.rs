//! Who may give input: locks, and stopping calls that have lost the right midway.

mod locking;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use agora_agents::Agents;
use agora_api::{Actor, Attention, Error, Lock, Result, Surface};
use agora_coordination::TAKEOVER_TIME;
use jiff::Timestamp;

use super::inputs::{Input, Inputs, Listed};
use super::{Lifecycle, Programs};
use crate::state::Ledger;

/// Input prolongs a takeover in steps of this, to spare the disk.
const PROLONG_STEP: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Control {
    ledger: Ledger,
    lifecycle: Lifecycle,
    agents: Arc<Agents>,
    inputs: Inputs,
    was_taken_over: Arc<AtomicBool>,
}

impl Control {
    pub(super) fn new(ledger: &Ledger, lifecycle: &Lifecycle, agents: &Arc<Agents>) -> Self {
        Self {
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            agents: agents.clone(),
            inputs: Inputs::default(),
            was_taken_over: Arc::default(),
        }
    }

    /// When an agent or a person last gave input.
    pub(super) fn last_input(&self) -> Option<Instant> {
        self.prolong_takeover();
        self.inputs.latest()
    }

    pub(super) fn note_takeover(&self) {
        self.was_taken_over.store(true, Ordering::SeqCst);
    }

    /// Whether it has a cursor, live or ended, or anyone has taken control since the pod-agent started.
    pub fn has_been_used(&self) -> bool {
        let has_cursor = self.ledger.read().team.records().next().is_some();
        has_cursor || self.was_taken_over.load(Ordering::SeqCst)
    }

    pub(super) fn is_held_by_a_person(&self) -> bool {
        let state = self.ledger.read();
        let takeover = state.team.control(Timestamp::now());
        takeover.is_some_and(|lock| lock.holder.cursor().is_none())
    }

    /// What waits for a person, longest first.
    pub(super) fn needs_you(&self) -> Vec<Attention> {
        let mut queue = self.ledger.read().team.needing_humans();
        queue.extend(self.agents.presence().borrow().needs_you.clone());
        queue.sort_by_key(|attention| attention.since);
        queue
    }

    /// Runs `input` if `actor` may act on `surfaces`. It is dropped the moment that someone else
    /// takes control, or the cursor is paused or ends, or it has held up a new lock for too long.
    pub async fn guard_input<T>(
        &self,
        actor: &Actor,
        programs: &Programs,
        surfaces: Vec<Surface>,
        input: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut changes = self.ledger.applied();
        let listed = self.admit_input(actor, programs, surfaces).await?;
        let forbidden = async {
            loop {
                let _ = changes.changed().await;
                if let Err(error) = self.check_input(actor, &[]) {
                    return error;
                }
            }
        };
        let reason = tokio::select! {
            biased;
            reason = forbidden => reason,
            reason = listed.told_to_stop() => reason,
            done = input => return done,
        };
        Err(Error {
            message: format!("the call was stopped partway: {reason}"),
            ..reason
        })
    }

    /// Checks that `actor` may act on `surfaces` now.
    pub async fn admit_input(
        &self,
        actor: &Actor,
        programs: &Programs,
        surfaces: Vec<Surface>,
    ) -> Result<Listed> {
        // The call is listed before it is checked. So either the check sees a takeover or a lock,
        // or that sees this call and waits for it.
        let listed = self.inputs.list(actor, &surfaces);
        let guarded = self.with_overlapping(actor, programs, surfaces).await;
        self.check_input(actor, &guarded)?;
        Ok(listed)
    }

    pub fn check_input(&self, actor: &Actor, surfaces: &[Surface]) -> Result<()> {
        let team = &self.ledger.read().team;
        if let Some(id) = actor.cursor() {
            team.record(id)?.check_active()?;
        }
        team.check_input(actor, surfaces, Timestamp::now())
    }

    /// Keeps a cursor from changing the whole desktop under someone who has taken control.
    pub fn check_not_in_the_way(&self, actor: &Actor) -> Result<()> {
        match actor.cursor() {
            Some(_) => self.check_input(actor, &[]),
            None => Ok(()),
        }
    }

    pub fn locks(&self) -> Vec<Lock> {
        self.ledger
            .read()
            .team
            .locks(Timestamp::now())
            .cloned()
            .collect()
    }

    pub(super) fn prolong_takeover(&self) {
        let Some(latest) = self
            .lifecycle
            .started_programs()
            .and_then(|programs| programs.streams.take_last_input())
        else {
            return;
        };
        self.inputs.note(latest);
        let until = Timestamp::now() + TAKEOVER_TIME - latest.elapsed();
        self.ledger.apply(|state| {
            if state.team.control(until - PROLONG_STEP).is_none() {
                state.team.prolong_control(until);
            }
        });
    }

    /// Returns once every running input is by someone who may still give it.
    pub(super) async fn forbidden_input_stopped(&self) {
        let is_forbidden = |input: &Input| self.check_input(&input.actor, &[]).is_err();
        self.inputs.ended(is_forbidden).await;
    }

    /// Asking Chromium where its tabs are takes time, so it is done only if a lock could depend on it.
    async fn with_overlapping(
        &self,
        actor: &Actor,
        programs: &Programs,
        mut surfaces: Vec<Surface>,
    ) -> Vec<Surface> {
        let of_other_kind = |lock: &Lock| {
            surfaces.iter().any(|surface| {
                std::mem::discriminant(surface) != std::mem::discriminant(&lock.surface)
            })
        };
        if self.locks().iter().any(|lock| {
            lock.holder != *actor && lock.surface != Surface::Workspace && of_other_kind(lock)
        }) {
            surfaces.extend(programs.overlapping(&surfaces).await);
        }
        surfaces
    }
}
