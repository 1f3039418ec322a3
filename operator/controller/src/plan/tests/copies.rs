//! Forks.

use std::time::Duration;

use agora_api::{Code, Error};
use agora_crds::{
    CopyPhase, CopyStatus, WorkspacePhase as Phase,
    condition::{FORKED, READY, RUNNING},
};
use serde_json::json;

use super::World;
use crate::{
    plan::{
        needs_source_awake,
        observed::{CopyState, Source, SourceState},
        plan,
    },
    queue::Key,
};

fn source(state: SourceState) -> Option<Source> {
    let workspace = Key {
        namespace: "team".into(),
        name: "other".into(),
    };
    Some(Source {
        workspace,
        state,
        controlled_by: None,
    })
}

impl World {
    /// A fork of a running source. Its copies fail with `failure`, if there is one.
    fn fork(failure: Option<Error>) -> Self {
        let mut world = Self::new(json!({"forkFrom": {"workspace": "other"}}));
        world.observed.fork_source = source(SourceState::Exporting);
        world.copy_failure = failure;
        world.finish();
        world
    }

    fn fork_status(&self) -> CopyStatus {
        let status = self.observed.workspace.status.as_ref();
        status.unwrap().fork.clone().unwrap()
    }

    /// Lets time pass until the plan asks to be made again, and returns how many seconds that was.
    fn await_recheck(&mut self) -> u64 {
        let delay = plan(&self.observed).recheck.unwrap();
        self.observed.now += delay;
        self.finish();
        delay.as_secs()
    }

    fn change_spec(&mut self) {
        *self.workspace().metadata.generation.as_mut().unwrap() += 1;
    }
}

#[test]
fn a_fork_takes_no_call_before_its_copy_has_arrived() {
    let mut world = World::new(json!({"forkFrom": {"workspace": "other"}}));
    world.finish();
    assert!(world.condition(READY).contains("SourceNotFound") && world.observed.pod.is_none());
    assert_eq!(world.fork_status().phase, CopyPhase::Pending);

    for state in [SourceState::Starting, SourceState::Broken("why".into())] {
        world.observed.fork_source = source(state);
        world.finish();
        assert_eq!(world.phase(), Phase::Starting);
        assert!(needs_source_awake(&world.observed.workspace));
    }

    world.observed.fork_source = source(SourceState::Exporting);
    world.finish();
    assert!(world.phase() == Phase::Active && world.condition(FORKED).contains("=True Copied"));
    assert_eq!(world.fork_status().phase, CopyPhase::Copied);
    assert!(!needs_source_awake(&world.observed.workspace));
}

#[test]
fn a_failing_copy_backs_off_and_then_stops_with_its_cause() {
    let mut world = World::fork(Some(Error::invalid("could not read notes.txt")));
    let mut waits = Vec::new();
    while world.fork_status().phase == CopyPhase::Retrying {
        assert!(world.condition(RUNNING).contains("notes.txt"));
        assert!(!needs_source_awake(&world.observed.workspace));
        waits.push(world.await_recheck());
    }
    assert_eq!(waits, [3, 6, 12, 24, 48]);

    world.observed.now += Duration::from_secs(3600);
    world.wake();
    world.finish();
    assert_eq!(world.copies.len(), 6);
    assert!(world.observed.pod.is_none() && !needs_source_awake(&world.observed.workspace));
    let ready = world.condition(READY);
    assert!(ready.starts_with("Ready=False CopyFailed") && ready.contains("notes.txt"));

    world.copy_failure = None;
    world.change_spec();
    world.finish();
    assert_eq!(world.phase(), Phase::Active);
}

#[test]
fn a_copy_says_whose_takeover_it_may_be_waiting_for() {
    let mut world = World::fork(Some(Error::invalid("broken")));
    world.change_spec();
    world.observed.fork_source.as_mut().unwrap().controlled_by = Some("ana".into());
    world.settle();
    let running = world.condition(RUNNING);
    assert!(running.ends_with("until ana gives control of other back"));
}

#[test]
fn a_new_leader_keeps_the_count_and_the_wait() {
    let mut world = World::fork(Some(Error::invalid("broken")));
    world.await_recheck();
    world.observed.link = Default::default();
    world.finish();
    assert_eq!(world.copies.len(), 2);
    assert_eq!(world.await_recheck(), 6);
    assert_eq!(world.fork_status().failures, 3);
}

#[test]
fn a_pod_that_is_not_ready_for_the_copy_is_no_failure() {
    let mut world = World::fork(Some(Error::invalid("broken")));
    world.change_spec();
    world.observed.link.copy = CopyState::Postponed("its desktop container is not up".into());
    world.finish();
    assert_eq!(world.fork_status().failures, 0);
    assert!(world.condition(RUNNING).contains("container is not up"));
}

#[test]
fn a_fork_whose_desktop_cannot_start_says_so_and_keeps_no_source_awake() {
    let mut world = World::fork(Some(Error::invalid("broken")));
    world.change_spec();
    let desktop = json!({"name": "desktop", "state": {"waiting": {"reason": "InvalidImageName"}}});
    let status = json!({"podIP": "10.0.0.9", "containerStatuses": [desktop]});
    world.pod().unwrap().status = serde_json::from_value(status).unwrap();
    world.settle();
    assert!(world.condition(READY).contains("=False ImageUnavailable"));
    assert!(!needs_source_awake(&world.observed.workspace));
}

#[test]
fn a_fork_that_does_not_fit_stops_at_once_and_gets_a_new_volume_when_it_asks_for_more() {
    let mut world = World::fork(Some(Error::new(Code::DiskFull, "the copy needs 9 GiB")));
    assert_eq!(world.copies.len(), 1);
    assert_eq!(world.fork_status().phase, CopyPhase::Failed);
    assert!(world.condition(READY).contains("raise spec.storage.size"));

    world.copy_failure = None;
    world.workspace().spec.storage = serde_json::from_value(json!({"size": "10Gi"})).unwrap();
    world.change_spec();
    world.finish();
    assert_eq!(world.phase(), Phase::Active);
    let claim = json!(world.observed.claim);
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "10Gi");
}

#[test]
fn a_fork_that_has_its_copy_never_loses_its_volume_to_a_larger_one() {
    let mut world = World::fork(None);
    let claim = world.observed.claim.clone();
    world.workspace().spec.storage = serde_json::from_value(json!({"size": "10Gi"})).unwrap();
    world.change_spec();
    world.observed.pod = None;
    world.observed.link = Default::default();
    world.finish();
    assert_eq!(world.observed.claim, claim);
}

#[test]
fn a_fork_whose_status_has_only_the_condition_is_not_copied_again() {
    let mut world = World::fork(None);
    world.workspace().status.as_mut().unwrap().fork = None;
    world.workspace().metadata.annotations = None;
    world.observed.pod = None;
    world.observed.link = Default::default();
    assert!(!world.declared().awaiting_import);
    world.finish();
    assert_eq!(world.copies.len(), 1);
    assert_eq!(world.fork_status().phase, CopyPhase::Copied);
}
