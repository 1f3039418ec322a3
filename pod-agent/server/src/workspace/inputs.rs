//! The calls that are giving input now, so that a takeover, a pause or a new lock can wait for them.

use std::sync::Arc;
use std::time::Instant;

use agora_api::{Actor, Error, Surface};
use parking_lot::Mutex;
use tokio::sync::{SetOnce, watch};

#[derive(Clone, Default)]
pub struct Inputs {
    running: watch::Sender<Vec<Arc<Input>>>,
    /// When an agent or a person last gave input.
    latest: Arc<Mutex<Option<Instant>>>,
}

/// One call, which may still be waiting for its turn at a tab or a window.
pub struct Input {
    pub actor: Actor,
    pub surfaces: Vec<Surface>,
    reason_to_stop: SetOnce<Error>,
}

/// Its input is on the list for as long as this is held.
pub struct Listed {
    inputs: Inputs,
    input: Arc<Input>,
}

impl Inputs {
    pub fn list(&self, actor: &Actor, surfaces: &[Surface]) -> Listed {
        let input = Arc::new(Input {
            actor: actor.clone(),
            surfaces: surfaces.to_vec(),
            reason_to_stop: SetOnce::new(),
        });
        self.running
            .send_modify(|running| running.push(input.clone()));
        Listed {
            inputs: self.clone(),
            input,
        }
    }

    pub fn any(&self, matches: impl Fn(&Input) -> bool) -> bool {
        self.running.borrow().iter().any(|input| matches(input))
    }

    /// Returns once no listed input matches.
    pub async fn ended(&self, matches: impl Fn(&Input) -> bool) {
        let mut running = self.running.subscribe();
        let _ = running
            .wait_for(|running| !running.iter().any(|input| matches(input)))
            .await;
    }

    /// Tells each input for which `reason` gives one to stop.
    pub fn stop(&self, reason: impl Fn(&Input) -> Option<Error>) {
        for input in self.running.borrow().iter() {
            if let Some(reason) = reason(input) {
                drop(input.reason_to_stop.set(reason));
            }
        }
    }

    pub fn latest(&self) -> Option<Instant> {
        *self.latest.lock()
    }

    pub fn note(&self, given: Instant) {
        *self.latest.lock() = Some(given);
    }
}

impl Listed {
    /// Returns the reason, once this input has been told to stop.
    pub async fn told_to_stop(&self) -> Error {
        self.input.reason_to_stop.wait().await.clone()
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.inputs.note(Instant::now());
        self.inputs
            .running
            .send_modify(|running| running.retain(|input| !Arc::ptr_eq(input, &self.input)));
    }
}
