use std::time::Duration;

use agora_crds::{WorkspacePhase as Phase, condition::READY};

use super::*;
use crate::plan::deletion::{is_abandoned, is_kept_for};

fn forked_source(spec: Value) -> World {
    let mut world = World::running(spec);
    world.observed.pending_forks = vec!["copy".into()];
    world.observed.is_forked_from = true;
    world
}

#[test]
fn a_deleted_or_expired_source_stops_its_programs_and_stays_until_its_fork_has_the_copy() {
    let expire = |world: &mut World| world.observed.now += Duration::from_secs(3600);
    for end in [World::delete, expire] {
        let mut world = forked_source(json!({"ttl": "1h", "storage": {"onDelete": "Delete"}}));
        end(&mut world);
        world.finish();
        assert!(!world.is_gone() && world.observed.claim.is_some());
        assert!(world.observed.pod.is_some() && world.declared().standby);

        world.observed.pending_forks.clear();
        world.observed.is_forked_from = false;
        world.finish();
        assert!(world.is_gone() && world.observed.claim.is_none());
    }
}

#[test]
fn a_fork_that_cannot_start_keeps_its_deleted_sources_data_but_no_pod_and_is_named() {
    let mut world = forked_source(json!({"storage": {"onDelete": "Delete"}}));
    world.observed.is_forked_from = false;
    world.delete();
    world.observed.now += Duration::from_secs(86_400);
    world.finish();
    assert!(!world.is_gone() && world.observed.claim.is_some() && world.observed.pod.is_none());
    assert!(
        world.condition(READY).contains("ForkPending")
            && world.condition(READY).contains("waits for copy")
    );
}

#[test]
fn a_fork_that_is_made_after_the_deletion_does_not_hold_it_up() {
    let mut source = World::running(json!({}));
    source.delete();
    let mut fork = workspace("copy", json!({"forkFrom": {"workspace": "demo"}}));
    assert!(is_kept_for(&source.observed.workspace, &fork));
    fork.metadata.creation_timestamp = Some(Time(NOW + Duration::from_secs(1)));
    assert!(!is_kept_for(&source.observed.workspace, &fork));
}

#[test]
fn a_pod_with_no_owner_is_deleted_unless_it_is_still_restoring_files() {
    let mut pod = World::running(json!({})).pod().unwrap().clone();
    assert!(!is_abandoned(&pod));
    pod.metadata.owner_references = None;
    assert!(is_abandoned(&pod));

    pod.spec.as_mut().unwrap().init_containers =
        from_value(json!([{"name": "restore-wait"}])).unwrap();
    assert!(!is_abandoned(&pod));
    let finished = json!({"name": "restore-wait", "state": {"terminated": {"exitCode": 0}}});
    pod.status = from_value(json!({"initContainerStatuses": [finished]})).unwrap();
    assert!(is_abandoned(&pod));
}

#[test]
fn a_restore_repeats_neither_a_wake_nor_a_start() {
    let mut started = World::new(json!({"start": true}));
    started.finish();
    for original in [World::running(json!({})), started] {
        let mut world = original.restored();
        world.finish();
        assert_eq!(world.pods_started, 0);
        world.wake();
        world.finish();
        assert_eq!(world.phase(), Phase::Active);
    }
}
