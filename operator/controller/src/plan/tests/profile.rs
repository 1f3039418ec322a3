//! A workspace as a member of a named profile.

use agora_api::link::{DeclaredProfile, Sharing};
use agora_crds::condition::{PROFILE_SHARED, READY, RESTART_REQUIRED};

use super::*;
use crate::plan::network::PolicyChange;

impl World {
    fn member() -> Self {
        let mut world = Self::running(json!({"profile": "work"}));
        world.observed.keeper = DeclaredProfile {
            keeper: Some(([10, 0, 0, 7], 7789).into()),
            key: "key".into(),
            problem: None,
        };
        world
    }

    /// A running pod as version 0.1 made it, and the status that was stored for it.
    fn upgraded(metadata: Value, reason: &str) -> Self {
        let mut world = Self::running(json!({"profile": "work"}));
        let pod = world.pod().unwrap();
        pod.metadata = from_value(metadata).unwrap();
        pod.metadata.uid = Some("old".into());
        pod.spec.as_mut().unwrap().node_name = Some("a".into());
        let shared = json!({"type": PROFILE_SHARED, "status": "False", "reason": reason, "message": "", "lastTransitionTime": NOW});
        let status =
            json!({"phase": "Active", "conditions": [shared], "profileCopy": {"phase": "Copied"}});
        world.workspace().status = from_value(status).unwrap();
        world
    }

    fn shares(&mut self, sharing: Sharing) -> String {
        self.report().unwrap().profile = Some(sharing);
        self.settle();
        self.condition(PROFILE_SHARED)
    }

    fn reachable_keepers(&self) -> Vec<String> {
        let Some(PolicyChange::Apply(policy)) = plan(&self.observed).policy else {
            panic!("it has no policy");
        };
        let rules = policy.spec.unwrap().egress.unwrap();
        let peers = rules.into_iter().filter_map(|rule| rule.to).flatten();
        let selectors = peers.filter_map(|peer| peer.pod_selector?.match_labels);
        selectors
            .map(|labels| labels["agora.dev/keeper"].clone())
            .collect()
    }
}

fn old_copy() -> Value {
    json!({"name": "workspace-demo", "annotations": {"agora.dev/profile-copy": "work"}})
}

#[test]
fn a_member_mounts_only_its_own_volume_and_its_pod_never_holds_the_key() {
    let mut world = World::new(json!({"profile": "work"}));
    world.observed.keeper.key = "the-profiles-key".into();
    world.wake();
    let pod = plan(&world.observed).start.unwrap().pod;
    assert_eq!(pod.name_any(), "workspace-demo-0");
    assert!(!json!(pod).to_string().contains("the-profiles-key"));
    let volumes = pod.spec.unwrap().volumes.unwrap().into_iter();
    let claims = volumes.filter_map(|volume| volume.persistent_volume_claim);
    let names: Vec<_> = claims.map(|claim| claim.claim_name).collect();
    assert_eq!(names, ["workspace-demo"]);
}

#[test]
fn the_condition_follows_the_pod_and_names_what_stops_the_keeper() {
    let mut world = World::member();
    assert!(world.shares(Sharing::Joining).contains("=False Joining"));
    assert!(world.shares(Sharing::Shared).contains("=True Shared"));
    let cause = "it is full".to_owned();
    let partly = world.shares(Sharing::Partly { cause });
    assert!(partly.contains("=False PartlyShared") && partly.ends_with("it is full"));

    world.observed.keeper.problem = Some("exceeded quota".into());
    let joining = world.shares(Sharing::Joining);
    assert!(joining.contains("=False KeeperNotReady") && joining.ends_with("exceeded quota"));
    let cause = "connection refused".to_owned();
    let away = world.shares(Sharing::KeeperAway { cause });
    assert!(away.contains("=False KeeperAway") && away.ends_with("exceeded quota"));
    assert_eq!(
        world.declared().profile.unwrap().problem.unwrap(),
        "exceeded quota"
    );
    assert!(world.condition(READY).contains("=True Running"));
}

#[test]
fn a_new_leader_leaves_the_condition_as_it_was() {
    let mut world = World::member();
    let before = world.shares(Sharing::Shared);
    world.observed.link = Default::default();
    world.settle();
    assert_eq!(world.condition(PROFILE_SHARED), before);
}

#[test]
fn a_member_reaches_only_the_keeper_that_its_pod_was_made_for_whatever_its_rules() {
    let mut world = World::member();
    let closed = json!({"profile": "bank", "network": {"public": false, "deny": ["10.0.0.0/8"]}});
    world.workspace().spec = from_value(closed).unwrap();
    world.settle();
    assert_eq!(world.reachable_keepers(), ["work"]);
    let status = world.observed.workspace.status.as_ref().unwrap();
    assert_eq!(status.profile.as_deref(), Some("work"));

    world.observed.pod = None;
    world.observed.link = Default::default();
    world.finish();
    assert_eq!(world.reachable_keepers(), ["bank"]);

    let private = World::running(json!({}));
    assert!(private.reachable_keepers().is_empty() && private.declared().profile.is_none());
}

#[test]
fn a_member_that_is_made_a_sandbox_loses_its_keeper_at_once() {
    let mut world = World::member();
    world.workspace().spec = from_value(json!({"sandbox": true})).unwrap();
    let declared = world.declared().profile.unwrap();
    assert!(declared.keeper.is_none() && declared.key.is_empty());
    assert!(world.reachable_keepers().is_empty());
    assert!(world.shares(Sharing::Shared).contains("=False Sandboxed"));
}

#[test]
fn an_old_holder_and_an_old_copy_go_on_taking_calls_and_say_when_they_will_share() {
    for (pod, reason) in [
        (json!({"name": "profile-work"}), "Open"),
        (old_copy(), "OneWayCopy"),
    ] {
        let mut world = World::upgraded(pod, reason);
        world.finish();
        assert_eq!(
            (world.phase(), world.pods_started),
            (WorkspacePhase::Active, 1)
        );
        let declared = world.declared();
        assert!(!declared.awaiting_import && declared.profile.is_none());
        assert!(
            world
                .condition(PROFILE_SHARED)
                .contains("=False SharesAtNextStart")
        );
        assert!(world.condition(RESTART_REQUIRED).contains("=True"));
    }
}

#[test]
fn an_old_pod_that_does_not_have_its_profile_yet_is_replaced_and_takes_no_call_meanwhile() {
    let mut copy = World::upgraded(old_copy(), "Copying");
    copy.report().unwrap().status = PodPhase::Starting;
    copy.workspace().status = Some(plan(&copy.observed).status);
    assert!(copy.declared().awaiting_import);

    let mut holder = World::upgraded(json!({"name": "profile-work"}), "Open");
    holder.pod().unwrap().spec.as_mut().unwrap().node_name = None;
    holder.observed.link = Default::default();
    for mut world in [copy, holder] {
        world.finish();
        assert_eq!(world.phase(), WorkspacePhase::Active);
        assert_eq!(objects::member_of(world.pod().unwrap()), Some("work"));
    }
}
