//! Random sequences of events. The world checks every effect as it is given, and the promises below
//! are checked after every event, each on a copy of the world.

use std::time::Duration;

use agora_api::WorkspaceStatus;
use agora_coordination::lifecycle::{Admission, Caller, Event, Need, Request, RequestId};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::world::{Fate, Mode, Outcome, Processes, World};

#[derive(Debug, Clone)]
enum Happening {
    Request(Request),
    End(Index),
    Finish(Outcome),
    AgentsEnd,
    Pass(u64),
    Event(Event<u32>),
    Surroundings { freezes: bool, is_attended: bool },
}

fn happening() -> impl Strategy<Value = Happening> {
    let requests = select(vec![
        Request::Admit(Caller::Agent),
        Request::Admit(Caller::Person),
        Request::Admit(Caller::MovingCursor),
        Request::Use,
        Request::Programs(Need::Wake),
        Request::Programs(Need::IfAwake),
        Request::Programs(Need::IfRunning),
        Request::Takeover,
        Request::Restore,
        Request::Pause,
        Request::Pause,
        Request::Freeze,
        Request::Freeze,
        Request::Suspend,
    ]);
    let drains = (any::<bool>(), 0..90_u64).prop_map(|(only_if_wanted, seconds)| Request::Drain {
        only_if_wanted,
        patience: Duration::from_secs(seconds),
    });
    let declarations = (prop::bool::weighted(0.2), prop::bool::weighted(0.2)).prop_map(
        |(standby, awaiting_import)| Event::Declared {
            standby,
            awaiting_import,
        },
    );
    let news = select(vec![
        Event::Imported,
        Event::StartWanted,
        Event::WokenForTasks,
    ]);
    let surroundings =
        (any::<bool>(), prop::bool::weighted(0.2)).prop_map(|(freezes, is_attended)| {
            Happening::Surroundings {
                freezes,
                is_attended,
            }
        });
    prop_oneof![
        24 => requests.prop_map(Happening::Request),
        1 => drains.prop_map(Happening::Request),
        30 => any::<Index>().prop_map(Happening::End),
        18 => Just(Happening::Finish(Outcome::Succeeds)),
        5 => Just(Happening::Finish(Outcome::Fails)),
        4 => Just(Happening::AgentsEnd),
        12 => select(vec![0, 1, 10, 70]).prop_map(Happening::Pass),
        6 => declarations.prop_map(Happening::Event),
        3 => news.prop_map(Happening::Event),
        3 => surroundings,
    ]
}

fn open_requests(world: &World) -> Vec<RequestId> {
    world.requests.keys().copied().collect()
}

fn happen(world: &mut World, happening: Happening) {
    match happening {
        Happening::Request(request) => {
            world.request(request);
        }
        Happening::End(index) => {
            let open = open_requests(world);
            if !open.is_empty() {
                world.end(*index.get(&open));
            }
        }
        Happening::Finish(outcome) => world.finish(outcome),
        Happening::AgentsEnd => world.end_agents(),
        Happening::Pass(seconds) => world.pass(seconds),
        Happening::Event(event) => world.send(event),
        Happening::Surroundings {
            freezes,
            is_attended,
        } => {
            world.surroundings.freeze_on_idle = freezes;
            world.surroundings.is_attended = is_attended;
        }
    }
}

/// A person's call is admitted, counts as use and takes control, though no time passes. Nobody lets
/// go of anything, except that one restore which has begun may finish.
fn check_takeover_is_not_locked_out(mut world: World) {
    if world.lifecycle.summary().admission != Admission::Open {
        return;
    }
    for request in [
        Request::Admit(Caller::Person),
        Request::Use,
        Request::Takeover,
    ] {
        let id = world.request(request);
        if request == Request::Takeover {
            finish_restore(&mut world);
        }
        world.settle();
        assert_eq!(world.fate(id), Fate::Granted, "{request:?}");
    }
    assert_eq!(world.processes, Processes::Running);
}

fn finish_restore(world: &mut World) {
    for id in open_requests(world) {
        if world.requests.get(&id) == Some(&(Request::Restore, Fate::Granted)) {
            return world.end(id);
        }
    }
}

/// Once everyone has let go, programs are stopped only if the workspace says that it is frozen, and
/// then any use thaws them.
fn check_every_freeze_is_thawed(mut world: World) {
    for id in open_requests(&world) {
        world.end(id);
    }
    world.pass(0);
    world.settle();
    assert_ne!(world.processes, Processes::SomeStopped);
    assert_eq!(
        world.processes == Processes::Stopped,
        world.status() == WorkspaceStatus::Frozen
    );
    world.request(Request::Use);
    world.settle();
    assert_ne!(world.processes, Processes::Stopped);
}

/// A drain outlasts every admitted call, and finishes as soon as the last one has ended.
fn check_calls_end_before_the_stop(mut world: World) {
    let drain = world.request(Request::Drain {
        only_if_wanted: false,
        patience: Duration::from_secs(60),
    });
    for id in open_requests(&world) {
        world.settle();
        if id != drain {
            world.end(id);
        }
    }
    world.settle();
    assert_eq!(world.fate(drain), Fate::Granted);
}

/// Nobody waits for ever, even if nobody lets go.
fn check_every_request_is_answered(mut world: World) {
    world.settle();
    world.pass(90);
    world.settle();
    world.pass(90);
    world.settle();
    for (request, fate) in world.requests.values() {
        // Idleness may just have asked for this one.
        if *request != Request::StopPrograms {
            assert_ne!(*fate, Fate::Waiting, "{request:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_promises_hold_after_any_sequence(
        mode in select(vec![Mode::Pod, Mode::Standalone]),
        happenings in prop::collection::vec(happening(), 1..120),
    ) {
        let mut world = World::new(mode);
        for happening in happenings {
            happen(&mut world, happening);
            assert!(!world.is_cutting_calls_short());
            check_takeover_is_not_locked_out(world.clone());
            check_every_freeze_is_thawed(world.clone());
            check_calls_end_before_the_stop(world.clone());
            check_every_request_is_answered(world.clone());
        }
    }
}
