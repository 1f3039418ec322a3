//! A stand-in for everything around the lifecycle. It carries out effects when a test says so, and
//! checks each of them against what it knows of the programs and the callers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use agora_api::{Code, Delay, Error, Notice, WorkspaceStatus};
use agora_coordination::idleness::Policy;
use agora_coordination::lifecycle::{
    Admission, Answer, Effect, Event, Lifecycle, Off, Request, RequestId, Surroundings, Work,
};

/// Each start of the programs gets a new number as its handle.
type Handle = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Pod,
    Standalone,
}

/// What the processes are really doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Processes {
    None,
    Running,
    Stopped,
    /// A freeze or a thaw is under way or has failed.
    SomeStopped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Waiting,
    Granted,
    Interrupted,
    Refused(Code),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Succeeds,
    Fails,
}

#[derive(Clone)]
pub struct World {
    pub lifecycle: Lifecycle<Handle>,
    pub processes: Processes,
    pub surroundings: Surroundings,
    /// The requests that have not ended.
    pub requests: BTreeMap<RequestId, (Request, Fate)>,
    pub notices: Vec<Notice>,
    /// The work on the programs that is under way.
    pub work: Option<Work<Handle>>,
    mode: Mode,
    now: Instant,
    last_id: u64,
    starts: Handle,
    are_agents_ending: bool,
    drain_deadline: Option<Instant>,
    /// For each `StopPrograms` of a standalone workspace, who asked for that suspend.
    suspends: BTreeMap<RequestId, Option<RequestId>>,
}

impl World {
    pub fn new(mode: Mode) -> Self {
        let now = Instant::now();
        let off = match mode {
            Mode::Pod => Off::Undecided,
            Mode::Standalone => Off::Created,
        };
        Self {
            lifecycle: Lifecycle::new(off, now),
            processes: Processes::None,
            surroundings: Surroundings {
                policy: Policy {
                    idle_after: Delay::minutes(1),
                    suspend_after: Delay::minutes(1),
                },
                freeze_on_idle: false,
                is_attended: false,
                has_agents_at_work: false,
                is_loop_busy: false,
            },
            requests: BTreeMap::new(),
            notices: Vec::new(),
            work: None,
            mode,
            now,
            last_id: 0,
            starts: 0,
            are_agents_ending: false,
            drain_deadline: None,
            suspends: BTreeMap::new(),
        }
    }

    /// A workspace that takes calls, with its programs running.
    pub fn active(mode: Mode) -> Self {
        let mut world = Self::new(mode);
        world.declare();
        world.send(Event::StartWanted);
        world.settle();
        world.notices.clear();
        world
    }

    pub fn declare(&mut self) {
        self.send(Event::Declared {
            standby: false,
            awaiting_import: false,
        });
    }

    pub fn status(&self) -> WorkspaceStatus {
        self.lifecycle.summary().status
    }

    pub fn fate(&self, id: RequestId) -> Fate {
        self.requests[&id].1
    }

    pub fn request(&mut self, request: Request) -> RequestId {
        let id = self.note_request(request);
        self.send(Event::Requested(id, request));
        id
    }

    fn note_request(&mut self, request: Request) -> RequestId {
        self.last_id += 1;
        let id = RequestId(self.last_id);
        self.requests.insert(id, (request, Fate::Waiting));
        id
    }

    pub fn end(&mut self, id: RequestId) {
        // A standalone workspace's own request is ended by its answer, and by nobody else.
        if !self.suspends.contains_key(&id) {
            self.requests.remove(&id);
            self.send(Event::Ended(id));
        }
    }

    pub fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.send(Event::Tick(self.surroundings));
    }

    /// Finishes the work on the programs that is under way, if there is any.
    pub fn finish(&mut self, outcome: Outcome) {
        let Some(work) = self.work.take() else {
            return;
        };
        let result = match outcome {
            Outcome::Succeeds => Ok(()),
            Outcome::Fails => Err(Error::new(Code::Unavailable, "the runner is not up")),
        };
        let (processes, event) = match work {
            Work::Start => {
                self.starts += 1;
                let started = result.clone().map(|()| self.starts);
                (Processes::Running, Event::Started(started))
            }
            Work::Freeze(_) | Work::Pause => (Processes::Stopped, Event::Frozen(result.clone())),
            Work::Thaw => (Processes::Running, Event::Thawed(result.clone())),
            Work::ReleaseSeats(_) => return self.send(Event::SeatsReleased),
            Work::Stop(_) => {
                self.processes = Processes::None;
                return self.send(Event::Stopped);
            }
            Work::EndAgents | Work::Suspend { .. } => unreachable!("it is not on the programs"),
        };
        if result.is_ok() {
            self.processes = processes;
        }
        self.send(event);
    }

    pub fn end_agents(&mut self) {
        if std::mem::take(&mut self.are_agents_ending) {
            self.send(Event::AgentsEnded);
        }
    }

    /// Lets all work succeed, until none is left. No time passes and no request ends.
    pub fn settle(&mut self) {
        self.end_agents();
        for _ in 0..1000 {
            if self.work.is_none() {
                return;
            }
            self.finish(Outcome::Succeeds);
        }
        panic!("the lifecycle never comes to rest");
    }

    /// The requests that are granted, have not ended, and are of a kind that `matches`.
    pub fn holders(&self, matches: impl Fn(Request) -> bool) -> usize {
        let held = |(request, fate): &&(Request, Fate)| *fate == Fate::Granted && matches(*request);
        self.requests.values().filter(held).count()
    }

    pub fn send(&mut self, event: Event<Handle>) {
        let mut events = std::collections::VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            let drain = match event {
                Event::Requested(_, Request::Drain { patience, .. }) => Some(self.now + patience),
                _ => None,
            };
            let effects = self.lifecycle.step(event, self.now);
            if self.lifecycle.summary().admission == Admission::Closed {
                self.drain_deadline = self.drain_deadline.into_iter().chain(drain).min();
            }
            for effect in effects {
                events.extend(self.carry_out(effect));
            }
        }
        if self.holders(|request| request == Request::Pause) > 0 {
            let is_still = matches!(self.processes, Processes::None | Processes::Stopped);
            assert!(is_still && self.work.is_none(), "programs run in a pause");
        }
    }

    fn carry_out(&mut self, effect: Effect<Handle>) -> Vec<Event<Handle>> {
        match effect {
            Effect::Answer(id, answer) => return self.take_answer(id, answer),
            Effect::Interrupt(id) => {
                let before = self
                    .requests
                    .insert(id, (Request::Pause, Fate::Interrupted));
                assert_eq!(before, Some((Request::Pause, Fate::Granted)));
            }
            Effect::Announce(notice) => self.notices.push(notice),
            Effect::Opened => {}
            Effect::Begin(Work::EndAgents) => self.are_agents_ending = true,
            Effect::Begin(Work::Suspend { asker }) => return vec![self.suspend(asker)],
            Effect::Begin(work) => self.begin(work),
        }
        Vec::new()
    }

    fn suspend(&mut self, asker: Option<RequestId>) -> Event<Handle> {
        match self.mode {
            Mode::Pod => Event::SuspendCarriedOut {
                asker,
                outcome: Ok(()),
            },
            Mode::Standalone => {
                let id = self.note_request(Request::StopPrograms);
                self.suspends.insert(id, asker);
                Event::Requested(id, Request::StopPrograms)
            }
        }
    }

    fn is_out_of_patience(&self) -> bool {
        self.drain_deadline.is_some_and(|end| end <= self.now)
    }

    fn begin(&mut self, work: Work<Handle>) {
        assert!(self.work.is_none(), "{work:?} began during {:?}", self.work);
        let users = self.holders(has_programs);
        match work {
            Work::Start => assert_eq!(self.processes, Processes::None),
            Work::ReleaseSeats(_) => assert_eq!((self.processes, users), (Processes::Running, 0)),
            Work::Freeze(_) => {
                assert_eq!((self.processes, users), (Processes::Running, 0));
                self.processes = Processes::SomeStopped;
            }
            Work::Pause => {
                assert_eq!(self.processes, Processes::Running);
                let hurried = |request| matches!(request, Request::Takeover | Request::Restore);
                assert_eq!(self.holders(hurried), 0, "a pause stalls them");
                self.processes = Processes::SomeStopped;
            }
            Work::Thaw => self.processes = Processes::SomeStopped,
            Work::Stop(_) => {
                assert_ne!(self.processes, Processes::Stopped, "they could not save");
                assert!(users == 0 || self.is_out_of_patience(), "they are in use");
            }
            Work::EndAgents | Work::Suspend { .. } => unreachable!("it is not on the programs"),
        }
        self.work = Some(work);
    }

    fn take_answer(&mut self, id: RequestId, answer: Answer<Handle>) -> Vec<Event<Handle>> {
        // Work that a request began goes on after the request has ended.
        let Some(&(request, fate)) = self.requests.get(&id) else {
            return Vec::new();
        };
        assert_eq!(fate, Fate::Waiting, "{request:?} was answered twice");
        let outcome = match answer {
            Answer::Granted => Ok(()),
            Answer::Programs(handle) => {
                assert_eq!((handle, self.processes), (self.starts, Processes::Running));
                Ok(())
            }
            Answer::Refused(error) => {
                assert_ne!(error.code, Code::NotExecuted);
                Err(error)
            }
            Answer::NotExecuted(refusal) => {
                assert!(matches!(request, Request::Admit(_)));
                Err(refusal.into_error())
            }
        };
        let fate = match &outcome {
            Ok(()) => Fate::Granted,
            Err(error) => Fate::Refused(error.code),
        };
        if fate == Fate::Granted {
            self.check_grant(request);
        }
        self.requests.insert(id, (request, fate));
        let Some(asker) = self.suspends.remove(&id) else {
            return Vec::new();
        };
        self.requests.remove(&id);
        vec![
            Event::Ended(id),
            Event::SuspendCarriedOut { asker, outcome },
        ]
    }

    fn check_grant(&self, request: Request) {
        match request {
            Request::Admit(_) => assert_eq!(self.drain_deadline, None, "admitted in a drain"),
            Request::Drain { .. } => {
                assert_eq!(self.processes, Processes::None);
                let calls = self.holders(|request| matches!(request, Request::Admit(_)));
                assert!(calls == 0 || self.is_out_of_patience(), "calls still run");
            }
            Request::Restore => assert_eq!(self.holders(has_programs), 0, "it is not alone"),
            Request::Programs(_) | Request::Takeover => {
                assert_eq!(self.holders(|request| request == Request::Restore), 0);
            }
            _ => {}
        }
    }

    /// Whether a drain has begun to stop the programs while an admitted call still has time left.
    pub fn is_cutting_calls_short(&self) -> bool {
        let calls = self.holders(|request| matches!(request, Request::Admit(_)));
        self.mode == Mode::Pod
            && matches!(self.work, Some(Work::Stop(_)))
            && calls > 0
            && !self.is_out_of_patience()
    }
}

fn has_programs(request: Request) -> bool {
    matches!(
        request,
        Request::Programs(_) | Request::Takeover | Request::Restore
    )
}
