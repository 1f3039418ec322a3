//! Random sequences of operations, with every invariant checked after each one.

use std::collections::BTreeMap;
use std::time::Duration;

use agora_api::{
    Actor, CursorId, CursorStatus, Permission, Permissions, PostKind, Surface, TabId, TakeControl,
};
use agora_coordination::{Changes, Record, Recruit, Team};
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::{LIMITS, START, recruit, team};

#[derive(Debug, Clone)]
enum Operation {
    Spawn(CursorId, Option<CursorId>, Permissions),
    Complete(CursorId),
    Cancel(CursorId),
    Forget(CursorId),
    Pause(CursorId),
    Resume(CursorId),
    Reparent(CursorId, CursorId),
    Emigrate(CursorId, Option<CursorId>),
    Post(CursorId, PostKind, &'static str),
    Acquire(Actor, Surface),
    Release(Actor, Surface),
    RequestHuman(CursorId),
    TakeControl(Actor),
    ReturnControl(Actor),
    Expire,
}

fn operation() -> impl Strategy<Value = Operation> {
    use Operation::*;
    let id = || select(&["a", "b", "c", "d", "e", "f", "g", "h"][..]).prop_map(CursorId::from);
    let actor = || prop_oneof![4 => id().prop_map(Actor::Cursor), 1 => select(vec![Actor::Human("on-call".into()), Actor::Admin])];
    let surface = || (0..2u32).prop_map(|tab| Surface::Tab(TabId(tab)));
    let permissions = subsequence(Permission::ALL.to_vec(), 0..=Permission::ALL.len())
        .prop_map(Permissions::from_iter);
    let kind = select(
        &[
            PostKind::Claim,
            PostKind::Claim,
            PostKind::Release,
            PostKind::Done,
        ][..],
    );
    prop_oneof![
        12 => (id(), prop::option::weighted(0.8, id()), permissions).prop_map(|(id, parent, asked)| Spawn(id, parent, asked)),
        1 => id().prop_map(Complete),
        1 => id().prop_map(Cancel),
        1 => id().prop_map(Forget),
        1 => id().prop_map(Pause),
        2 => id().prop_map(Resume),
        4 => (id(), id()).prop_map(|(id, parent)| Reparent(id, parent)),
        2 => (id(), prop::option::of(id())).prop_map(|(id, parent)| Emigrate(id, parent)),
        4 => (id(), kind, select(&["x", "y", "z"][..])).prop_map(|(id, kind, topic)| Post(id, kind, topic)),
        4 => (actor(), surface()).prop_map(|(actor, surface)| Acquire(actor, surface)),
        1 => (actor(), surface()).prop_map(|(actor, surface)| Release(actor, surface)),
        1 => id().prop_map(RequestHuman),
        1 => actor().prop_map(TakeControl),
        1 => actor().prop_map(ReturnControl),
        1 => Just(Expire),
    ]
}

fn perform(
    operation: &Operation,
    team: &mut Team,
    other: &mut Team,
    now: Timestamp,
) -> agora_api::Result<()> {
    let lease = Duration::from_secs(15);
    match operation.clone() {
        Operation::Spawn(id, parent, asked) => {
            team.spawn(
                Recruit {
                    parent,
                    grant: asked.into(),
                    ..recruit(id.as_str(), None)
                },
                now,
            )?;
        }
        Operation::Complete(id) => team.complete(&id, 1.into(), now)?,
        Operation::Cancel(id) => team.cancel(&id, "enough", now)?,
        Operation::Forget(id) => team.forget(&id, "enough", now),
        Operation::Pause(id) => team.pause(&Actor::Admin, &id)?,
        Operation::Resume(id) => team.resume(&Actor::Admin, &id)?,
        Operation::Reparent(id, parent) => team.reparent(&id, &parent)?,
        // Ids are unique across a cluster, so one never arrives where it is already in use.
        Operation::Emigrate(id, _) if other.record(&id).is_ok() => {}
        Operation::Emigrate(id, parent) => {
            let adoption = team.prepare_departure(&id, parent)?;
            other
                .adopt(adoption.clone(), now)
                .inspect_err(|_| team.stay(&adoption.cursors))?;
            team.depart(&adoption, &"other".into());
        }
        Operation::Post(id, kind, topic) => {
            drop(team.post(&id, kind, topic, String::new(), now)?)
        }
        Operation::Acquire(actor, surface) => {
            drop(team.acquire(&actor, surface, &[], lease, now)?)
        }
        Operation::Release(actor, surface) => team.release(&actor, surface, now)?,
        Operation::RequestHuman(id) => drop(team.request_human(&id, "log in".into(), None, now)?),
        Operation::TakeControl(actor) => {
            let request = TakeControl {
                ttl_ms: Some(lease.as_millis() as u64),
                ..TakeControl::default()
            };
            team.take_control(&actor, &request, now)?;
        }
        Operation::ReturnControl(actor) => team.return_control(&actor, Default::default(), now)?,
        Operation::Expire => team.expire_locks(now),
    }
    Ok(())
}

fn check_tree(team: &Team) {
    for record in team.records() {
        let lineage: Vec<_> = team.lineage(record.id()).take(10).collect();
        assert!(
            lineage.len() <= LIMITS.max_depth as usize,
            "too deep, or a cycle"
        );
        assert_eq!(
            lineage.last().unwrap().cursor.parent,
            None,
            "an ancestor is missing"
        );
        assert!(
            team.children(record.id())
                .filter(|child| child.is_live())
                .count()
                <= LIMITS.max_cursors as usize
        );
        for above in &lineage[1..] {
            assert!(
                record
                    .cursor
                    .grant
                    .permissions
                    .is_subset(&above.cursor.grant.permissions),
                "a child exceeds its parent"
            );
            match above.cursor.status {
                CursorStatus::Cancelled => {
                    assert!(!record.is_live(), "it outlived a cancelled ancestor")
                }
                CursorStatus::Paused if record.is_live() => {
                    assert_eq!(record.cursor.status, CursorStatus::Paused)
                }
                _ => {}
            }
        }
    }
    let holders = team.locks(START).filter_map(|lock| lock.holder.cursor());
    for holder in holders.chain(
        team.claims()
            .filter(|claim| !claim.done)
            .map(|claim| &claim.holder),
    ) {
        assert!(
            team.record(holder).unwrap().is_live(),
            "an ended cursor owns something"
        );
    }
}

fn check_step(
    before: &Team,
    after: &Team,
    changes: &Changes,
    operation: &Operation,
    now: Timestamp,
) {
    let records = |team: &Team| -> BTreeMap<CursorId, Record> {
        team.records()
            .map(|r| (r.id().clone(), r.clone()))
            .collect()
    };
    let (old, new) = (records(before), records(after));
    for id in old
        .keys()
        .chain(new.keys())
        .filter(|id| old.get(id) != new.get(id))
    {
        assert!(changes.cursors.contains(id), "a change would not be stored");
        let Some((old, new)) = old.get(id).zip(new.get(id)) else {
            continue;
        };
        assert!(
            new.cursor
                .grant
                .permissions
                .is_subset(&old.cursor.grant.permissions),
            "permissions grew"
        );
        assert!(
            old.is_live() || old.cursor.status == new.cursor.status,
            "an ending was rewritten"
        );
        let is_answer =
            matches!(operation, Operation::ReturnControl(actor) if actor.cursor().is_none());
        assert!(
            !old.has_open_request() || new.has_open_request() || !new.is_live() || is_answer,
            "{operation:?} dropped a request for a person"
        );
        assert_eq!(
            old.is_live() && !new.is_live(),
            changes.released.contains(id)
        );
    }
    for claim in before.claims() {
        let held = after.topic(&claim.topic).map(|held| &held.claim);
        assert!(
            held.is_none_or(|held| held.holder == claim.holder),
            "a claim was stolen"
        );
        assert!(
            !claim.done || held == Some(claim),
            "a finished topic was reopened"
        );
        assert!(held == Some(claim) || changes.topics.contains(&claim.topic));
    }
    for lock in before.locks(now) {
        let held = after.lock(lock.surface);
        if let Some(taker) = held
            .map(|held| &held.holder)
            .filter(|taker| **taker != lock.holder)
        {
            let in_control = before
                .control(now)
                .is_some_and(|control| control.holder == *taker);
            assert!(
                in_control || taker.priority() > lock.holder.priority(),
                "{operation:?} stole a lock"
            );
        }
        assert!(held == Some(lock) || changes.locks.contains(&lock.surface));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_rules_hold_after_any_sequence(steps in prop::collection::vec((prop::bool::weighted(0.8), operation()), 1..120)) {
        let (mut first, mut second) = (team("first"), team("second"));
        for (tick, (in_first, operation)) in (0..).zip(&steps) {
            let now = START + Duration::from_secs(tick);
            let (team, other) = if *in_first { (&mut first, &mut second) } else { (&mut second, &mut first) };
            let before = team.clone();
            let outcome = perform(operation, team, other, now);
            let changes = team.take_changes();
            other.take_changes();
            if outcome.is_err() {
                assert_eq!(changes, Changes::default(), "a refusal changed something");
            }
            check_step(&before, team, &changes, operation, now);
            check_tree(team);
            check_tree(other);
        }
    }
}
