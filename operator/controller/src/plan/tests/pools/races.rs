//! Two leaders and any number of gateways, each with a stale cache, in any order.

use std::{collections::BTreeMap, time::Duration};

use agora_common::pools;
use kube::ResourceExt;
use proptest::prelude::*;
use serde_json::json;

use super::world::{World, Write, writes};

const MAX: usize = 4;

#[derive(Clone, Debug)]
enum Event {
    /// A leader plans, with its caches of the pool, the members and the Cursors each so many events behind.
    Plan(usize, [usize; 3]),
    /// The next request of a leader's plan reaches the API server.
    Write(usize),
    /// A gateway claims with a cache that is so many events behind.
    Claim(usize),
    Want,
    AddCursor,
    DeleteCursor,
    StartMember,
    FailMember,
    Scale(usize),
    ChangeTemplate,
    /// A lease's time passes. Requests that were under way are lost, and deleted members finish going.
    Pass,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        8 => (0..2_usize, [0..6_usize, 0..6, 0..6]).prop_map(|(leader, lags)| Event::Plan(leader, lags)),
        20 => (0..2_usize).prop_map(Event::Write),
        3 => (0..8_usize).prop_map(Event::Claim),
        1 => Just(Event::Want),
        2 => Just(Event::AddCursor),
        1 => Just(Event::DeleteCursor),
        6 => Just(Event::StartMember),
        1 => Just(Event::FailMember),
        1 => (0..=MAX).prop_map(Event::Scale),
        1 => Just(Event::ChangeTemplate),
        2 => Just(Event::Pass),
    ]
}

struct Run {
    world: World,
    /// The world after each event since a lease's time last passed.
    history: Vec<World>,
    under_way: [Vec<Write>; 2],
    /// The first claimer of each member, and the first member of each Cursor.
    claimers: BTreeMap<String, String>,
    homes: BTreeMap<String, String>,
}

impl Run {
    fn seen(&self, lag: usize) -> &World {
        &self.history[self.history.len().saturating_sub(lag + 1)]
    }

    fn plan(&self, [pool, members, cursors]: [usize; 3]) -> Vec<Write> {
        let mut seen = World {
            pool: self.seen(pool).pool.clone(),
            members: self.seen(members).members.clone(),
            cursors: self.seen(cursors).cursors.clone(),
            ..self.world.clone()
        };
        let planned = writes(&seen.observe());
        if !matches!(planned.last(), Some(Write::Create(_))) {
            return planned;
        }
        seen.pool.clone_from(&self.world.pool);
        seen.members.clone_from(&self.world.members);
        writes(&seen.observe())
    }

    fn take(&mut self, event: Event, id: &str) {
        let starting = self.world.starting().pop();
        match event {
            Event::Plan(leader, lags) if self.under_way[leader].is_empty() => {
                self.under_way[leader] = self.plan(lags);
            }
            Event::Plan(leader, _) | Event::Write(leader) => {
                if !self.under_way[leader].is_empty() {
                    self.world.write(&mut self.under_way[leader]);
                }
            }
            Event::Claim(lag) => {
                let seen = self.seen(lag).clone();
                if let Some(member) = self.world.claim_from(&seen, id) {
                    let earlier = self.claimers.insert(member, pools::api_claimer(id));
                    assert_eq!(earlier, None, "a member was handed out twice");
                }
            }
            Event::Want => self.world.want(id),
            Event::AddCursor => self.world.add_cursor(id, json!({"pool": "pool"})),
            Event::DeleteCursor => drop(self.world.cursors.pop_first()),
            Event::StartMember => starting.into_iter().for_each(|it| self.world.start(&it)),
            Event::FailMember => starting.into_iter().for_each(|it| self.world.fail(&it)),
            Event::Scale(replicas) => self.world.edit(json!({"replicas": replicas})),
            Event::ChangeTemplate => self.world.edit(json!({"template": {"profile": id}})),
            Event::Pass => {
                self.under_way = Default::default();
                self.history.clear();
                self.world.finish_deletions();
                self.world.now += Duration::from_secs(20);
            }
        }
        self.history.push(self.world.clone());
    }

    fn check(&mut self) {
        let world = &self.world;
        assert!(world.members.len() <= MAX, "the pool is above its max");
        for (name, member) in &world.members {
            let Some(claimer) = pools::claimer(member) else {
                assert!(!self.claimers.contains_key(name), "a claim was undone");
                continue;
            };
            let first = self.claimers.entry(name.clone()).or_insert(claimer.into());
            assert_eq!(first, claimer, "a member was handed out twice");
            if let Some(deleted) = &member.metadata.deletion_timestamp {
                let claimed = pools::time(member, agora_crds::annotation::CLAIMED_AT).unwrap();
                let kept = deleted.0.duration_since(claimed).as_secs();
                assert!(kept >= 30, "a claimed member was retired after {kept} s");
            }
        }
        for cursor in world.cursors.values() {
            let Some(home) = cursor.first_workspace() else {
                continue;
            };
            let first = self.homes.entry(cursor.name_any()).or_insert(home.into());
            assert_eq!(first, home, "a Cursor got a second member");
            assert_eq!(self.claimers[home], pools::cursor_claimer(cursor));
            let member = world.members.get(home);
            assert!(
                member.is_some_and(|member| pools::is_claimed(member)),
                "a live Cursor lost its member"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_race_hands_a_member_out_twice_or_passes_the_max(events in prop::collection::vec(event(), 100..200)) {
        let world = World::filled(json!({"replicas": 2, "max": MAX, "keepAfter": "30s"}));
        let mut run = Run {
            history: vec![world.clone()],
            world,
            under_way: Default::default(),
            claimers: BTreeMap::new(),
            homes: BTreeMap::new(),
        };
        for (index, event) in events.into_iter().enumerate() {
            run.take(event, &format!("event-{index}"));
            run.check();
        }

        // Once the claimers have gone, so do their members, and the pool fills again.
        let mut world = run.world;
        world.cursors.clear();
        for _ in 0..2 * MAX {
            world.pass(600);
            world.start_all();
        }
        let replicas = world.pool.as_ref().unwrap().spec.replicas;
        assert_eq!(world.members.len(), replicas as usize);
        assert_eq!(world.status().updated_replicas, replicas);
    }
}
