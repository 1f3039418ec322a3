//! One story for each thing that a caller can count on.

use std::time::Duration;

use agora_api::{Code, Notice, WorkspaceStatus};
use agora_coordination::lifecycle::{AGENT_CALLS, Admission, Caller, Event, Need, Request};

use crate::world::{Fate, Mode, Outcome, Processes, World};

const CALL: Request = Request::Admit(Caller::Agent);
const EVICTION: Request = Request::Drain {
    only_if_wanted: false,
    patience: Duration::from_secs(60),
};
const WANTED_DRAIN: Request = Request::Drain {
    only_if_wanted: true,
    patience: Duration::from_secs(60),
};

#[test]
fn an_early_call_is_held_for_a_moment_and_then_sent_back() {
    let mut world = World::new(Mode::Pod);
    let too_early = world.request(CALL);
    world.pass(1);
    assert_eq!(world.fate(too_early), Fate::Refused(Code::NotExecuted));

    let just_early = world.request(CALL);
    world.declare();
    assert_eq!(world.fate(just_early), Fate::Granted);
}

#[test]
fn a_fork_opens_only_once_its_copy_has_arrived() {
    let mut world = World::new(Mode::Pod);
    world.send(Event::Declared {
        standby: false,
        awaiting_import: true,
    });
    assert_eq!(
        world.lifecycle.summary().admission,
        Admission::AwaitingImport
    );
    world.send(Event::Imported);
    assert_eq!(world.lifecycle.summary().admission, Admission::Open);
}

#[test]
fn a_drain_refuses_new_calls_and_serves_admitted_ones_to_their_end() {
    let mut world = World::active(Mode::Pod);
    let running = world.request(CALL);
    let drain = world.request(EVICTION);
    let late = world.request(CALL);
    world.pass(50);
    world.settle();
    let programs = world.request(Request::Programs(Need::Wake));
    assert_eq!(world.fate(late), Fate::Refused(Code::NotExecuted));
    assert_eq!(world.fate(programs), Fate::Granted);

    world.end(programs);
    world.end(running);
    world.settle();
    assert_eq!(world.fate(drain), Fate::Granted);
    assert!(!world.lifecycle.summary().wants_suspend);
}

#[test]
fn a_call_that_never_ends_does_not_keep_the_pod() {
    let mut world = World::active(Mode::Pod);
    world.request(CALL);
    let drain = world.request(EVICTION);
    world.pass(60);
    world.settle();
    assert_eq!(world.fate(drain), Fate::Granted);
}

#[test]
fn a_failed_freeze_thaws_what_it_stopped() {
    for request in [Request::Freeze, Request::Pause] {
        let mut world = World::active(Mode::Pod);
        let asker = world.request(request);
        world.finish(Outcome::Fails);
        assert_eq!(world.fate(asker), Fate::Refused(Code::Unavailable));
        world.settle();
        assert_eq!(world.processes, Processes::Running);
        assert_eq!(world.status(), WorkspaceStatus::Active);
    }
}

#[test]
fn a_failed_thaw_is_reported_and_tried_again() {
    let mut world = World::active(Mode::Pod);
    let pause = world.request(Request::Pause);
    world.settle();
    world.end(pause);
    world.finish(Outcome::Fails);
    assert!(world.lifecycle.summary().problem.is_some());
    world.pass(1);
    world.settle();
    assert_eq!(world.processes, Processes::Running);
    assert_eq!(world.lifecycle.summary().problem, None);
}

#[test]
fn a_takeover_interrupts_a_copy_and_overtakes_a_waiting_freeze() {
    let mut world = World::active(Mode::Pod);
    let pause = world.request(Request::Pause);
    world.settle();
    let freeze = world.request(Request::Freeze);
    let takeover = world.request(Request::Takeover);
    world.settle();
    assert_eq!(world.fate(takeover), Fate::Granted);
    assert_eq!(world.fate(pause), Fate::Interrupted);
    assert_eq!(world.fate(freeze), Fate::Refused(Code::Conflict));
    assert!(world.notices.is_empty(), "a pause is not announced");
}

#[test]
fn agents_cannot_fill_the_places_that_are_kept_for_people() {
    let mut world = World::active(Mode::Pod);
    for _ in 0..AGENT_CALLS {
        world.request(CALL);
    }
    let agent = world.request(CALL);
    let person = world.request(Request::Admit(Caller::Person));
    assert_eq!(world.fate(agent), Fate::Refused(Code::LimitReached));
    assert_eq!(world.fate(person), Fate::Granted);
}

#[test]
fn use_withdraws_the_wish_of_an_idle_pod_but_not_a_suspend_that_was_asked_for() {
    let mut world = World::active(Mode::Pod);
    for _ in 0..3 {
        world.pass(60);
        world.settle();
    }
    assert!(world.lifecycle.summary().wants_suspend);
    world.request(Request::Use);
    let drain = world.request(WANTED_DRAIN);
    assert_eq!(world.fate(drain), Fate::Refused(Code::Conflict));

    world.request(Request::Suspend);
    world.request(Request::Use);
    let drain = world.request(WANTED_DRAIN);
    world.settle();
    assert_eq!(world.fate(drain), Fate::Granted);
    assert!(world.lifecycle.summary().wants_suspend);
}

#[test]
fn an_unused_standalone_workspace_idles_freezes_and_suspends_and_still_takes_calls() {
    let mut world = World::active(Mode::Standalone);
    world.surroundings.freeze_on_idle = true;
    for _ in 0..4 {
        world.pass(60);
        world.settle();
    }
    let expected = [
        Notice::WorkspaceIdle,
        Notice::WorkspaceFrozen,
        Notice::WorkspaceSuspended,
    ];
    assert_eq!(world.notices, expected);

    let watcher = world.request(Request::Programs(Need::IfAwake));
    assert_eq!(world.fate(watcher), Fate::Refused(Code::Suspended));
    world.request(Request::Programs(Need::Wake));
    world.settle();
    assert_eq!(world.status(), WorkspaceStatus::Active);
}

#[test]
fn a_pod_that_woke_to_look_for_tasks_starts_nothing_unless_it_is_used() {
    let mut world = World::new(Mode::Pod);
    world.declare();
    world.send(Event::WokenForTasks);
    let mut used = world.clone();

    world.pass(5);
    assert!(world.work.is_none() && world.lifecycle.summary().wants_suspend);

    used.request(Request::Use);
    used.settle();
    assert_eq!(used.status(), WorkspaceStatus::Active);
}

#[test]
fn a_pod_tries_its_start_until_it_works_and_says_why_it_has_not() {
    let mut world = World::new(Mode::Pod);
    world.declare();
    world.send(Event::StartWanted);
    world.finish(Outcome::Fails);
    let problem = world.lifecycle.summary().problem.unwrap();
    assert_eq!(problem, "the desktop cannot start: the runner is not up");
    assert!(world.work.is_none(), "it is tried again only after a wait");
    world.pass(2);
    world.settle();
    assert_eq!(world.status(), WorkspaceStatus::Active);
}
