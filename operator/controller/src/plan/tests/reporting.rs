//! What people are told: refused writes, Events and the webhook.

use agora_crds::Cursor;

use super::*;
use crate::plan::{
    cursors::Change,
    observed::{Refusal, Write},
};

fn event_reasons(world: &World) -> Vec<String> {
    let events = plan(&world.observed).events;
    events.into_iter().map(|event| event.reason).collect()
}

#[test]
fn a_refused_start_is_reported_once_and_not_repeated_in_the_same_reconcile() {
    let mut world = World::new(json!({"start": true}));
    let refusal = Refusal::Denied("exceeded quota".into());
    world.observed.refusals.insert(Write::Start, refusal);
    assert_eq!(event_reasons(&world), ["Starting", "Refused"]);

    world.settle();
    assert_eq!(world.pods_started, 0);
    assert_eq!(
        world.condition("Ready"),
        "Ready=False Refused: exceeded quota"
    );
    assert_eq!(plan(&world.observed).status.replicas, 0);
    assert!(event_reasons(&world).is_empty());

    world.observed.refusals.clear();
    world.finish();
    assert_eq!(world.phase(), WorkspacePhase::Active);
}

#[test]
fn a_cursor_whose_secret_is_refused_says_so() {
    let mut world = World::new(json!({}));
    let cursor =
        json!({"metadata": {"namespace": "team", "name": "lead"}, "spec": {"workspace": "demo"}});
    world
        .observed
        .cursors
        .push(from_value::<Cursor>(cursor).unwrap().into());
    let refusal = Refusal::NameTaken("lead-token exists".into());
    world
        .observed
        .refusals
        .insert(Write::Token("lead".into()), refusal);

    let Some(Change::Keep { secret, status, .. }) = plan(&world.observed).cursors.pop() else {
        panic!("the Cursor was not kept")
    };
    assert!(secret.is_none());
    assert_eq!(status.conditions[0].reason, "NameTaken");
}

#[test]
fn a_volume_that_cannot_grow_gets_an_event_and_stays_ready() {
    let mut world = World::running(json!({}));
    let refusal = Refusal::Denied("exceeded quota".into());
    world.observed.refusals.insert(Write::Growth, refusal);
    assert_eq!(event_reasons(&world), ["VolumeNotGrown"]);
    assert_eq!(
        Some(plan(&world.observed).status),
        world.observed.workspace.status
    );
}

#[test]
fn a_request_for_a_person_is_announced_until_its_acceptance_is_stored() {
    let mut world = World::running(json!({}));
    let attention = json!([{"kind": "human_request", "reason": "a captcha", "since": NOW}]);
    world.report().unwrap().needs_you = from_value(attention).unwrap();
    world.settle();
    let first = plan(&world.observed);
    assert_eq!(first.announcements.len(), 1);
    assert!(!first.status.needs_human[0].notified);

    world.observed.announced = first.announcements.clone();
    let second = plan(&world.observed);
    assert_eq!(second.announcements, first.announcements);
    assert!(second.status.needs_human[0].notified);

    world.settle();
    assert!(plan(&world.observed).announcements.is_empty());
}
