//! What a pool and its Cursors say while they wait for a place or a node.

use std::time::Duration;

use agora_common::pools;
use serde_json::json;

use super::{
    reason_of_cursor,
    world::{World, change, writes},
};
use crate::plan::pools::plan;

fn problem(world: &World) -> Option<&str> {
    pools::problem(world.pool.as_ref().unwrap())
}

#[test]
fn a_place_that_comes_free_changes_only_the_oldest_cursor() {
    let mut world = World::filled(json!({"replicas": 1, "max": 1, "keepAfter": "1m"}));
    world.claim("request");
    for name in ["a", "b", "c"] {
        world.add_cursor(name, json!({"pool": "pool"}));
    }
    world.settle();
    let last = json!(world.cursors["c"]);
    world.pass(70);
    assert_eq!(reason_of_cursor(&world, "a"), "WaitingForMember");
    assert_eq!(reason_of_cursor(&world, "b"), "PoolFull");
    world.start_all();
    assert!(world.cursors["a"].first_workspace().is_some());
    assert_eq!(json!(world.cursors["c"]), last);
}

#[test]
fn a_member_that_no_node_takes_is_reported_and_kept() {
    let mut world = World::new(json!({"replicas": 0}));
    world.add_cursor("agent", json!({"pool": "pool"}));
    world.settle();
    let pending = world.starting();
    let since = world.now;
    let refuse = |world: &mut World, kinds: &[&str]| {
        let conditions = Vec::from_iter(kinds.iter().map(|kind| {
            json!({"type": kind, "status": "False", "reason": "Unschedulable",
                "message": "no node has the label", "lastTransitionTime": since})
        }));
        let status = json!({"status": {"phase": "Starting", "conditions": conditions}});
        change(world.members.get_mut(&pending[0]).unwrap(), status);
    };
    refuse(&mut world, &["Running"]);
    world.pass(29);
    assert_eq!(problem(&world), None);
    assert_eq!(plan(&world.observe()).recheck, Some(Duration::from_secs(1)));
    world.pass(1);
    assert!(problem(&world).unwrap().contains("no node has the label"));
    assert!(pools::is_held_up(world.pool.as_ref().unwrap()));
    let told = &world.cursors["agent"].status.as_ref().unwrap().conditions[0];
    assert!(told.message.contains("no node has the label"));

    refuse(&mut world, &["Running", "Ready"]);
    world.pass(3600);
    world.pass(3600);
    assert_eq!(world.starting(), pending);
    world.start_all();
    assert_eq!(problem(&world), None);
}

#[test]
fn a_member_that_is_stuck_deleting_is_named_if_it_leaves_no_room() {
    for (max, seconds, is_named) in [(1, 119, false), (1, 120, true), (2, 120, false)] {
        let mut world = World::filled(json!({"max": max}));
        let name = world.members.keys().next().unwrap().clone();
        let deleted = json!({"metadata": {"deletionTimestamp": world.now}});
        change(world.members.get_mut(&name).unwrap(), deleted);
        world.now += Duration::from_secs(seconds);
        for _ in 0..2 {
            let mut writes = writes(&world.observe());
            while !writes.is_empty() {
                world.write(&mut writes);
            }
        }
        assert_eq!(
            problem(&world).map(|it| it.contains(&name)),
            is_named.then_some(true)
        );
        let message = &world.status().conditions[0].message;
        assert_eq!(message.contains("being deleted"), max == 1);
    }
}
