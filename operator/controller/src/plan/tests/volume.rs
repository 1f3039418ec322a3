use agora_crds::{WorkspacePhase as Phase, condition::READY};

use super::*;
use crate::{
    plan::observed::{Source, SourceState},
    queue::Key,
};

fn deleted(spec: Value) -> World {
    let mut world = World::running(spec);
    world.delete();
    world.finish();
    world
}

/// Leaves only the annotation that version 0.1 wrote.
fn remove_marks(world: &mut World) {
    let claim = Arc::make_mut(world.observed.claim.as_mut().unwrap());
    claim
        .annotations_mut()
        .retain(|name, _| name == "agora.dev/made-for");
}

fn starts(mut world: World) -> bool {
    world.wake();
    world.finish();
    world.phase() == Phase::Active
}

#[test]
fn a_sandbox_takes_only_a_sandboxs_data() {
    let (open, sandbox) = (json!({}), json!({"sandbox": true}));
    assert!(starts(deleted(open.clone()).successor(open.clone())));
    assert!(starts(deleted(sandbox.clone()).successor(sandbox.clone())));
    assert!(!starts(deleted(open.clone()).successor(sandbox.clone())));

    let mut forced = deleted(open.clone()).successor(open.clone());
    forced.observed.settings = settings(&["--force-sandbox=true"]).into();
    forced.finish();
    assert!(
        forced
            .condition(READY)
            .contains("=False VolumeNotSandboxed")
    );
    assert!(!starts(forced));

    let mut unmarked = deleted(sandbox.clone());
    remove_marks(&mut unmarked);
    assert!(!starts(unmarked.successor(sandbox)));
}

#[test]
fn a_sandboxs_data_stops_being_one_when_an_unsandboxed_workspace_opens_it() {
    let mut between = deleted(json!({"sandbox": true})).successor(json!({"start": true}));
    between.finish();
    assert!(!starts(between.successor(json!({"sandbox": true}))));
}

#[test]
fn finding_data_without_opening_it_gives_no_right_to_it() {
    let mut world = deleted(json!({})).successor(json!({}));
    world.finish();
    world.workspace().spec.sandbox = true;
    assert!(!starts(world));
}

#[test]
fn a_sandbox_keeps_the_volume_that_it_had_before_an_upgrade() {
    let mut world = deleted(json!({"sandbox": true})).successor(json!({"sandbox": true}));
    remove_marks(&mut world);
    world.observed.has_started = true;
    world.finish();
    assert!(
        starts(world.successor(json!({"sandbox": true}))),
        "its claim was not marked"
    );
    assert!(starts(world));
}

#[test]
fn a_workspace_that_may_not_take_data_does_not_purge_it() {
    let fork = json!({"forkFrom": {"workspace": "other"}, "storage": {"onDelete": "Delete"}});
    let sandbox = json!({"sandbox": true, "start": true, "storage": {"onDelete": "Delete"}});
    for spec in [fork, sandbox] {
        let earlier = deleted(json!({}));
        let mut world = earlier.successor(spec);
        let workspace = Key {
            namespace: "team".into(),
            name: "other".into(),
        };
        world.observed.fork_source = Some(Source {
            controlled_by: None,
            workspace,
            state: SourceState::Empty,
        });
        world.finish();
        world.delete();
        world.finish();
        assert!(world.is_gone() && world.pods_started == 0);
        assert_eq!(world.observed.claim, earlier.observed.claim);
    }
}

#[test]
fn a_fork_takes_its_own_volume_up_again_after_a_restore_and_no_other() {
    let fork = || {
        let mut world = World::new(json!({"forkFrom": {"workspace": "other"}}));
        let workspace = Key {
            namespace: "team".into(),
            name: "other".into(),
        };
        world.observed.fork_source = Some(Source {
            controlled_by: None,
            workspace,
            state: SourceState::Exporting,
        });
        world.finish();
        world
    };
    let mut restored = fork().restored();
    restored.finish();
    assert_eq!(restored.pods_started, 0);
    assert!(starts(restored));

    assert!(!starts(
        fork().successor(json!({"forkFrom": {"workspace": "other"}}))
    ));
    let mut misplaced = fork().restored();
    Arc::make_mut(misplaced.observed.claim.as_mut().unwrap())
        .annotations_mut()
        .clear();
    misplaced.finish();
    assert!(misplaced.condition(READY).contains("VolumeExists"));
}
