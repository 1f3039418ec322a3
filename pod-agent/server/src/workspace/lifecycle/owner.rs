//! The one task that owns the lifecycle's state, and so sees every event in one order.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use agora_coordination::lifecycle::{
    Answer, Effect, Event, Lifecycle as Rules, Off, Request, RequestId, Summary,
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::MissedTickBehavior;

use super::Effects;
use crate::workspace::Programs;

const TICK: Duration = Duration::from_millis(250);

pub(super) enum Message {
    Request(RequestId, Request, Asker),
    Ended(RequestId),
    Event(Event<Arc<Programs>>),
}

/// The ways to reach whoever made a request.
pub(super) struct Asker {
    pub(super) answer: Option<oneshot::Sender<Answer<Arc<Programs>>>>,
    pub(super) interrupted: Arc<AtomicBool>,
}

pub struct Owner {
    rules: Rules<Arc<Programs>>,
    inbox: mpsc::UnboundedReceiver<Message>,
    askers: HashMap<RequestId, Asker>,
    summary: watch::Sender<Summary>,
    programs: watch::Sender<Option<Arc<Programs>>>,
}

impl Owner {
    pub(super) fn new(off: Off, inbox: mpsc::UnboundedReceiver<Message>) -> Self {
        let rules = Rules::new(off, Instant::now());
        Self {
            summary: watch::Sender::new(rules.summary()),
            programs: watch::Sender::default(),
            askers: HashMap::new(),
            rules,
            inbox,
        }
    }

    pub(super) fn summary(&self) -> watch::Receiver<Summary> {
        self.summary.subscribe()
    }

    pub(super) fn programs(&self) -> watch::Receiver<Option<Arc<Programs>>> {
        self.programs.subscribe()
    }

    pub async fn run(mut self, effects: Effects) {
        let effects = Arc::new(effects);
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = ticks.tick() => self.step(Event::Tick(effects.surroundings()), &effects),
                Some(message) = self.inbox.recv() => self.take(message, &effects),
            }
        }
    }

    fn take(&mut self, message: Message, effects: &Arc<Effects>) {
        let event = match message {
            Message::Request(id, request, asker) => {
                // A viewer or an agent may have arrived since the last tick, and that withdraws the
                // wish which this request depends on.
                if matches!(request, Request::Drain { .. } | Request::StopPrograms) {
                    self.step(Event::Tick(effects.surroundings()), effects);
                }
                self.askers.insert(id, asker);
                Event::Requested(id, request)
            }
            Message::Ended(id) => {
                self.askers.remove(&id);
                Event::Ended(id)
            }
            Message::Event(event) => event,
        };
        self.step(event, effects);
    }

    fn step(&mut self, event: Event<Arc<Programs>>, effects: &Arc<Effects>) {
        let decided = self.rules.step(event, Instant::now());
        // A caller who gets an answer must find the state that it was given in.
        self.publish();
        for effect in decided {
            match effect {
                Effect::Answer(id, answer) => self.answer(id, answer),
                Effect::Interrupt(id) => {
                    if let Some(asker) = self.askers.get(&id) {
                        asker.interrupted.store(true, Ordering::SeqCst);
                    }
                }
                Effect::Announce(notice) => effects.announce(notice),
                Effect::Opened => effects.open(),
                Effect::Begin(work) => effects.begin(work),
            }
        }
    }

    fn answer(&mut self, id: RequestId, answer: Answer<Arc<Programs>>) {
        if let Some(asker) = self.askers.get_mut(&id)
            && let Some(sender) = asker.answer.take()
        {
            // A caller who has just hung up has also sent word of that.
            let _ = sender.send(answer);
        }
    }

    fn publish(&self) {
        let programs = self.rules.programs();
        let were_started = self.programs.borrow().is_some();
        if programs.is_some() != were_started {
            self.programs.send_replace(programs.cloned());
        }
        let summary = self.rules.summary();
        if summary == *self.summary.borrow() {
            return;
        }
        let status = summary.status;
        let before = self.summary.send_replace(summary);
        if before.status != status {
            tracing::info!(%status, "the workspace changed state");
        }
    }
}
