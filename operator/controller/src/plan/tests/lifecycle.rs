use std::time::Duration;

use agora_crds::{WorkspacePhase as Phase, condition::*};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

#[derive(Clone, Copy, Debug)]
enum Event {
    Reconcile,
    ReconcileWithConflict,
    PodAdvances,
    Wake,
    Scale(u32),
    PodAsksToSuspend,
    PodIsDeleted,
    PodIsEvicted,
    ControllerRestarts,
    ForkWaits(bool),
}

fn event() -> impl Strategy<Value = Event> {
    use Event::*;
    let rare = vec![
        ReconcileWithConflict,
        Wake,
        Scale(0),
        Scale(1),
        PodAsksToSuspend,
        PodIsDeleted,
        PodIsEvicted,
        ControllerRestarts,
        ForkWaits(true),
        ForkWaits(false),
    ];
    prop_oneof![2 => Just(Reconcile), 1 => Just(PodAdvances), 2 => prop::sample::select(rare)]
}

fn happen(world: &mut World, event: Event) {
    match event {
        Event::Reconcile => _ = world.reconcile(true),
        Event::ReconcileWithConflict => _ = world.reconcile(false),
        Event::PodAdvances => _ = world.advance_pod(),
        Event::Wake => world.wake(),
        Event::Scale(replicas) => world.workspace().spec.replicas = replicas,
        Event::PodAsksToSuspend => {
            let serving = world
                .report()
                .filter(|report| report.status == PodPhase::Active);
            serving
                .into_iter()
                .for_each(|report| report.wants_suspend = true);
        }
        Event::PodIsDeleted => world
            .pod()
            .into_iter()
            .for_each(|pod| pod.metadata.deletion_timestamp = Some(Time(NOW))),
        Event::PodIsEvicted => {
            world
                .pod()
                .into_iter()
                .for_each(|pod| pod.status = from_value(json!({"phase": "Failed"})).unwrap());
            world.observed.link = LinkState::default();
            world.settle();
        }
        Event::ControllerRestarts => {
            world.observed.link = LinkState {
                snapshot: world.observed.link.snapshot.take(),
                ..LinkState::default()
            };
        }
        Event::ForkWaits(waits) => world.observed.is_forked_from = waits,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_happened_it_settles_and_can_be_woken(events in prop::collection::vec(event(), 0..60)) {
        let mut world = World::new(json!({}));
        events.into_iter().for_each(|event| happen(&mut world, event));
        world.observed.is_forked_from = false;
        world.finish();
        prop_assert!(matches!(world.phase(), Phase::Created | Phase::Active | Phase::Suspended), "{:?}", world.phase());
        prop_assert_eq!(world.observed.pod.is_some(), world.phase() == Phase::Active);
        prop_assert_eq!(world.observed.workspace.pending_wake(), None);
        world.wake();
        world.finish();
        prop_assert_eq!(world.phase() == Phase::Active, world.observed.workspace.spec.replicas == 1);
    }
}

#[test]
fn a_workspace_that_never_starts_costs_one_write() {
    let mut world = World::new(json!({}));
    assert!(world.reconcile(true));
    world.observed.now += Duration::from_secs(3600);
    assert!(!world.reconcile(true));
    assert_eq!((world.phase(), world.pods_started), (Phase::Created, 0));
    assert!(world.observed.workspace.finalizers().is_empty());
}

#[test]
fn start_applies_only_once() {
    let mut world = World::running(json!({"start": true}));
    happen(&mut world, Event::PodAsksToSuspend);
    world.finish();
    assert_eq!((world.phase(), world.pods_started), (Phase::Suspended, 1));
}

#[test]
fn a_wake_or_a_scale_up_during_a_suspend_is_served_by_the_next_pod() {
    for (suspend, resume) in [
        (Event::PodAsksToSuspend, Event::Wake),
        (Event::Scale(0), Event::Scale(1)),
    ] {
        let mut world = World::running(json!({}));
        happen(&mut world, suspend);
        world.settle();
        happen(&mut world, resume);
        world.finish();
        assert_eq!(
            (world.phase(), world.pods_started),
            (Phase::Active, 2),
            "{resume:?}"
        );
    }
}

#[test]
fn an_unreachable_pod_is_neither_suspended_nor_replaced() {
    let mut world = World::running(json!({}));
    world.observed.link = LinkState {
        error: Some("timed out".into()),
        ..LinkState::default()
    };
    world.observed.now += Duration::from_secs(86_400);
    world.settle();
    assert_eq!(world.pod().unwrap().metadata.deletion_timestamp, None);
    assert!(world.condition(RUNNING).contains("timed out"));
}

#[test]
fn a_new_controller_changes_nothing_about_a_running_workspace() {
    let mut world = World::running(json!({}));
    world.observed.link = LinkState::default();
    assert!(!world.reconcile(true));
    world.observed.settings = settings(&["--desktop-image=newer"]).into();
    world.finish();
    assert_eq!((world.phase(), world.pods_started), (Phase::Active, 1));
    assert!(world.condition(RESTART_REQUIRED).contains("=True"));
}

#[test]
fn a_suspended_workspace_wakes_at_the_time_that_it_left_if_autonomy_is_on() {
    let mut world = World::running(json!({}));
    world.report().unwrap().wake_at = Some(NOW + Duration::from_millis(59_500));
    happen(&mut world, Event::PodAsksToSuspend);
    world.finish();
    assert_eq!(
        (world.phase(), plan(&world.observed).recheck),
        (Phase::Suspended, Some(Duration::from_secs(60)))
    );
    world.observed.now += Duration::from_secs(60);
    world.finish();
    assert_eq!(world.phase(), Phase::Suspended);
    world.observed.switches.autonomy = true;
    world.finish();
    assert_eq!(world.phase(), Phase::Active);
}

#[test]
fn switching_autonomy_on_starts_an_autonomous_workspace_once() {
    let mut world = World::new(json!({"autonomy": {"active": true}}));
    world.finish();
    assert_eq!(world.phase(), Phase::Created);
    world.observed.switches.autonomy = true;
    world.finish();
    happen(&mut world, Event::PodAsksToSuspend);
    world.finish();
    assert_eq!((world.phase(), world.pods_started), (Phase::Suspended, 1));
}

#[test]
fn an_expired_workspace_is_deleted_and_keeps_its_volume_unless_told_otherwise() {
    for (on_delete, is_kept) in [("Retain", true), ("Delete", false)] {
        let mut world = World::running(json!({"ttl": "1h30m", "storage": {"onDelete": on_delete}}));
        world.observed.now += Duration::from_secs(5400);
        world.finish();
        assert!(world.observed.workspace.finalizers().is_empty() && world.observed.pod.is_none());
        assert_eq!(world.observed.claim.is_some(), is_kept);
    }
}

#[test]
fn a_source_that_starts_only_to_export_stays_suspended() {
    let mut world = World::running(json!({}));
    happen(&mut world, Event::Scale(0));
    world.finish();
    world.observed.is_forked_from = true;
    world.finish();
    assert!(world.observed.pod.is_some() && world.declared().standby);
    assert_eq!(
        (world.phase(), plan(&world.observed).status.pod_ip),
        (Phase::Suspended, None)
    );
    world.observed.is_forked_from = false;
    world.finish();
    assert!(world.observed.pod.is_none());
}

#[test]
fn a_suspended_workspace_has_a_pod_without_programs_for_as_long_as_it_is_read() {
    let ask_to_read = |world: &mut World| {
        let now = world.observed.now.to_string();
        let workspace = std::sync::Arc::make_mut(&mut world.observed.workspace);
        let annotations = workspace.metadata.annotations.get_or_insert_default();
        annotations.insert(agora_crds::annotation::READ.into(), now);
        world.finish();
    };
    let mut world = World::running(json!({}));
    happen(&mut world, Event::Scale(0));
    world.finish();
    ask_to_read(&mut world);
    let next = plan(&world.observed);
    assert!(world.declared().standby && next.status.reader_ip.is_some());
    assert_eq!(
        (world.phase(), next.status.pod_ip),
        (Phase::Suspended, None)
    );

    world.observed.now += next.recheck.unwrap();
    world.finish();
    assert!(world.observed.pod.is_none());
    assert_eq!(plan(&world.observed).status.reader_ip, None);
}

#[test]
fn only_a_pod_that_a_caller_waits_for_gets_a_head_start() {
    let has_head_start = |spec, is_called| {
        let mut world = World::new(spec);
        if is_called {
            world.wake();
        }
        world.reconcile(true);
        world
            .pod()
            .unwrap()
            .annotations()
            .contains_key("agora.dev/head-start")
    };
    assert!(has_head_start(json!({}), true));
    assert!(!has_head_start(json!({"start": true}), false));
}
