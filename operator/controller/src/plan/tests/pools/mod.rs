mod hold_ups;
mod races;
mod world;

use std::{sync::Arc, time::Duration};

use agora_api::link::Warmth;
use agora_common::pools::{self, Claim};
use agora_crds::annotation;
use kube::ResourceExt;
use serde_json::json;

use self::world::{World, change};
use super::NOW;
use crate::plan::{
    expiry,
    pools::{plan, template_member, template_objection},
};

fn reason_of_cursor(world: &World, name: &str) -> String {
    let status = world.cursors[name].status.as_ref().unwrap();
    status.conditions[0].reason.clone()
}

/// The member's own reconcile, with a pod that runs.
fn running_member(template: serde_json::Value) -> super::World {
    let mut world = super::World::new(template);
    let member = template_member(&World::new(json!({})).pool.unwrap());
    world.workspace().metadata.name = member.metadata.name;
    world.workspace().metadata.labels = member.metadata.labels;
    world.workspace().metadata.annotations = member.metadata.annotations;
    world.finish();
    world
}

#[test]
fn a_claimed_member_is_replaced_once_its_first_page_has_had_a_moment() {
    let mut world = World::filled(json!({"replicas": 2}));
    world.claim("first");
    assert_eq!(world.members.len(), 2);
    assert_eq!(plan(&world.observe()).recheck, Some(Duration::from_secs(2)));
    world.pass(2);
    assert_eq!(world.starting().len(), 1);
    let status = world.status();
    assert_eq!((status.claims, status.missed), (1, 0));
}

#[test]
fn a_pool_with_no_replicas_makes_one_member_for_each_claim_that_waits() {
    let mut world = World::filled(json!({"replicas": 0}));
    world.want("request");
    world.add_cursor("agent", json!({"pool": "pool"}));
    world.settle();
    assert_eq!(world.starting().len(), 2);
    assert_eq!(reason_of_cursor(&world, "agent"), "WaitingForMember");
    world.start_all();
    world.claim("request");
    world.pass(5);
    assert_eq!(world.members.len(), 2);
    assert!(
        world
            .members
            .contains_key(world.cursors["agent"].workspace())
    );
    assert_eq!(pools::wants(world.pool.as_ref().unwrap()).count(), 0);
    assert_eq!((world.status().claims, world.status().missed), (2, 1));
}

#[test]
fn a_cursor_waits_at_the_max_until_a_member_has_gone() {
    let mut world = World::filled(json!({"replicas": 1, "max": 1, "keepAfter": "1m"}));
    world.claim("vanished");
    world.add_cursor("agent", json!({"pool": "pool"}));
    world.pass(69);
    assert_eq!(reason_of_cursor(&world, "agent"), "PoolFull");
    world.pass(1);
    world.start_all();
    assert!(world.cursors["agent"].first_workspace().is_some());
}

#[test]
fn a_member_outlives_its_last_cursor_a_persons_control_and_its_pool() {
    let mut world = World::filled(json!({"replicas": 2, "keepAfter": "1m"}));
    let member = world.claim("request");
    world.add_cursor("agent", json!({"workspace": member}));
    world.pool = None;
    world.pass(3600);
    assert_eq!(Vec::from_iter(world.members.keys()), [&member]);

    let control = |world: &mut World, person: Option<&str>| {
        let status = json!({"status": {"controlledBy": person}});
        change(world.members.get_mut(&member).unwrap(), status);
        world.settle();
    };
    world.cursors.clear();
    control(&mut world, Some("ann"));
    world.pass(3600);
    control(&mut world, None);
    world.pass(59);
    assert_eq!(world.members.len(), 1);
    world.pass(1);
    assert!(world.members.is_empty());
}

#[test]
fn a_new_leader_deletes_no_running_member_before_its_pod_has_reported() {
    let mut world = World::filled(json!({"keepAfter": "1s"}));
    world.claim("request");
    world.now += Duration::from_secs(3600);
    let mut observed = world.observe();
    assert_eq!(plan(&observed).deletions.len(), 1);
    observed.members[0].snapshot = None;
    assert!(plan(&observed).deletions.is_empty());
}

#[test]
fn a_member_that_was_used_directly_goes_to_no_claim() {
    let uses: [fn(&mut World, &str); 3] = [
        |world, name| world.add_cursor("intruder", json!({"workspace": name})),
        |world, name| {
            let patch = json!({"status": {"controlledBy": "ann"}});
            change(world.members.get_mut(name).unwrap(), patch);
        },
        |world, name| {
            let patch = json!({"metadata": {"generation": 2}});
            change(world.members.get_mut(name).unwrap(), patch);
        },
    ];
    for make_use in uses {
        let mut world = World::filled(json!({}));
        let used = world.members.keys().next().unwrap().clone();
        make_use(&mut world, &used);
        world.add_cursor("agent", json!({"pool": "pool"}));
        world.settle();
        world.start_all();
        assert_eq!(pools::claimer(&world.members[&used]), Some(pools::DIRECT));
        assert!(world.cursors["agent"].first_workspace().unwrap() != used);
        assert_eq!(world.status().claims, 1);
    }
}

#[test]
fn a_restored_cursor_finds_its_member_and_no_other_cursor_can_name_that() {
    let mut world = World::filled(json!({"replicas": 2}));
    world.add_cursor("agent", json!({"pool": "pool"}));
    world.settle();
    let member = world.cursors["agent"].workspace().to_owned();
    let restored = json!({"metadata": {"uid": "restored"}, "status": null});
    change(world.cursors.get_mut("agent").unwrap(), restored);
    world.add_cursor("other", json!({"pool": "pool"}));
    let naming = json!({"metadata": {"annotations": {annotation::MEMBER: member}}});
    change(world.cursors.get_mut("other").unwrap(), naming);
    world.settle();
    assert_eq!(world.cursors["agent"].workspace(), member);
    assert_eq!(reason_of_cursor(&world, "other"), "MemberNotFound");

    world.add_cursor("agent", json!({"pool": "pool"}));
    let made_again = json!({"metadata": {"uid": "again"}});
    change(world.cursors.get_mut("agent").unwrap(), made_again);
    world.settle();
    assert!(world.cursors["agent"].first_workspace().unwrap() != member);
}

#[test]
fn a_new_template_replaces_the_members_one_by_one() {
    for (max, fewest_ready) in [(50, 3), (3, 2)] {
        let mut world = World::filled(json!({"replicas": 3, "max": max}));
        world.edit(json!({"template": {"profile": "new"}}));
        world.settle();
        for _ in 0..3 {
            assert_eq!(world.starting().len(), 1);
            assert_eq!(world.status().ready_replicas, fewest_ready);
            world.start_all();
        }
        assert_eq!(world.status().updated_replicas, 3);
        assert_eq!(world.members.len(), 3);
    }
}

#[test]
fn a_template_that_cannot_start_is_tried_ever_more_slowly_and_leaves_the_old_members() {
    for (max, ready) in [(50, 3), (3, 2)] {
        let mut world = World::filled(json!({"replicas": 3, "max": max}));
        world.edit(json!({"template": {"image": "missing"}}));
        world.settle();
        for delay in [30, 60, 120, 240, 480, 600, 600] {
            world.fail_all();
            let failed = world.starting();
            world.pass(delay - 1);
            assert_eq!(world.starting(), failed);
            let problem = pools::problem(world.pool.as_ref().unwrap()).unwrap();
            assert!(problem.contains("ImagePullFailed"), "{problem}");
            world.pass(1);
            assert!(world.starting().len() == 1 && world.starting() != failed);
            assert_eq!(world.status().ready_replicas, ready);
        }
        world.start_all();
        assert_eq!(pools::problem(world.pool.as_ref().unwrap()), None);
    }
}

#[test]
fn a_forbidden_image_is_refused_by_name_and_no_member_is_made() {
    let member = super::World::new(json!({"image": "evil.example/desktop"}));
    let mut world = World::new(json!({}));
    world.objection = template_objection(&member.observed);
    world.add_cursor("agent", json!({"pool": "pool"}));
    world.settle();
    assert!(world.members.is_empty());
    assert_eq!(reason_of_cursor(&world, "agent"), "ImageNotAllowed");
    let problem = pools::problem(world.pool.as_ref().unwrap()).unwrap();
    assert!(problem.starts_with("spec.template.image is evil.example/desktop"));
}

#[test]
fn a_member_that_the_api_server_refuses_makes_the_pool_back_off() {
    let mut world = World::filled(json!({}));
    world.edit(json!({"replicas": 2}));
    let mut observed = world.observe();
    observed.refusal = Some("exceeded quota".into());
    Arc::make_mut(world.pool.as_mut().unwrap()).status = plan(&observed).status;
    world.pass(29);
    assert!(world.starting().is_empty());
    world.pass(1);
    assert_eq!(world.starting().len(), 1);
}

#[test]
fn a_member_is_ready_only_while_its_pod_says_that_it_is_warm_and_unused() {
    let mut world = running_member(json!({}));
    assert!(world.declared().waits_in_pool);
    for (is_warm, is_used, is_ready) in [
        (false, false, false),
        (true, false, true),
        (true, true, false),
        (true, false, false),
    ] {
        world.report().unwrap().warmth = Some(Warmth {
            is_warm,
            is_used,
            problem: None,
        });
        world.finish();
        assert_eq!(pools::is_ready(&world.observed.workspace), is_ready);
    }
}

#[test]
fn a_members_ttl_counts_from_its_claim() {
    let mut world = running_member(json!({"ttl": "1h"}));
    assert_eq!(expiry::ends_at(&world.observed), None);
    let hour = Duration::from_secs(3600);
    let workspace = &mut world.observed.workspace;
    Arc::make_mut(workspace).metadata.resource_version = Some("1".into());
    let claim = Claim::new(pools::DIRECT.into(), NOW + 5 * hour).patch(workspace);
    change(workspace, claim);
    assert!(workspace.labels().contains_key(agora_crds::label::CLAIMED));
    assert_eq!(expiry::ends_at(&world.observed), Some(NOW + 6 * hour));
    assert!(!world.declared().waits_in_pool);

    world.workspace().labels_mut().clear();
    assert_eq!(expiry::ends_at(&world.observed), Some(NOW + 6 * hour));
    // A copy of its manifest that is made later has a whole ttl.
    let copied = json!({"metadata": {"creationTimestamp": NOW + 9 * hour}});
    change(&mut world.observed.workspace, copied);
    assert_eq!(expiry::ends_at(&world.observed), Some(NOW + 10 * hour));
}

#[test]
fn a_restored_member_is_still_one_and_a_renamed_copy_is_not() {
    let mut world = World::filled(json!({}));
    let (name, mut member) = world.members.pop_first().unwrap();
    change(&mut member, json!({"metadata": {"uid": "restored"}}));
    assert_eq!(pools::pool_of(&member), Some("pool"));
    for other in ["mine", "pool-0123456789", &format!("{name}-copy")] {
        change(&mut member, json!({"metadata": {"name": other}}));
        assert_eq!(pools::pool_of(&member), None);
        assert!(!pools::is_ready(&member));
    }
}
