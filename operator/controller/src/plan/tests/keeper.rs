//! A profile's keeper: when it runs, where, and what its members are told.

use std::time::Duration;

use agora_api::link::DeclaredProfile;
use agora_common::sites::SiteList;

use super::*;
use crate::{
    plan::{
        keeper::{self, Heard, KeeperStep, ObservedProfile},
        network::PolicyChange,
        observed::{Findings, Refusal, is_deleted},
    },
    queue::Key,
};

struct Profile {
    observed: ObservedProfile,
    made: u32,
}

impl Profile {
    /// The profile `work`, whose first member has just been given a pod.
    fn new(options: &[&str]) -> Self {
        let member =
            World::running(json!({"profile": "work", "storage": {"className": "fast"}})).observed;
        let observed = ObservedProfile {
            now: NOW,
            settings: settings(options).into(),
            keys: namespace(&[]).keys,
            profile: Key::of(&*member.workspace).sibling("work"),
            claim: None,
            pod: None,
            secrets: Vec::new(),
            policy: None,
            members: Vec::from_iter(member.pod),
            workspaces: vec![member.workspace],
            old_holder: None,
            storage_classes: Vec::new(),
            heard: Heard::Nothing,
            findings: None,
            sites_written_at: None,
            refusal: None,
        };
        Self { observed, made: 0 }
    }

    fn running() -> Self {
        let mut profile = Self::new(&[]);
        profile.settle();
        profile.place("a");
        profile
    }

    fn stamp<K: ResourceExt>(&mut self, mut object: K) -> Arc<K> {
        self.made += 1;
        object.meta_mut().uid = Some(self.made.to_string());
        object.meta_mut().creation_timestamp = Some(Time(self.observed.now));
        object.into()
    }

    fn settle(&mut self) {
        for _ in 0..5 {
            let plan = keeper::plan(&self.observed);
            if let Some(PolicyChange::Apply(policy)) = plan.policy {
                self.observed.policy = Some(policy.into());
            }
            self.observed
                .secrets
                .retain(|it| !plan.stale_secrets.contains(it));
            match plan.step {
                Some(KeeperStep::CreateClaim(mut claim)) => {
                    claim.spec.as_mut().unwrap().volume_name = Some("bound".into());
                    self.observed.claim = Some(self.stamp(*claim));
                }
                Some(KeeperStep::Start(key, pod)) => {
                    assert!(self.observed.pod.is_none(), "a second keeper was started");
                    assert!(self.observed.policy.is_some(), "it would run unguarded");
                    self.observed.secrets.push(Arc::new(*key));
                    self.observed.pod = Some(self.stamp(*pod));
                }
                Some(KeeperStep::Tolerate(all)) => {
                    self.pod().spec.as_mut().unwrap().tolerations = Some(all)
                }
                Some(KeeperStep::DeletePod) => {
                    self.pod().metadata.deletion_timestamp = Some(Time(NOW))
                }
                None => return,
            }
        }
        panic!("the plan never settles");
    }

    fn pod(&mut self) -> &mut Pod {
        Arc::make_mut(self.observed.pod.as_mut().unwrap())
    }

    fn place(&mut self, node: &str) {
        self.pod().spec.as_mut().unwrap().node_name = Some(node.into());
        self.pod().status = from_value(json!({"podIP": "10.0.0.7"})).unwrap();
    }

    fn find_no_node(&mut self) {
        let refusal =
            json!({"type": "PodScheduled", "status": "False", "message": "untolerated taint"});
        self.pod().status = from_value(json!({"conditions": [refusal]})).unwrap();
        self.settle();
    }

    fn is_stopped(&mut self) -> bool {
        self.settle();
        is_deleted(self.pod())
    }

    fn remove_pod(&mut self) {
        self.observed.pod = None;
        self.observed.heard = Heard::Nothing;
        self.settle();
    }

    fn declared(&self) -> DeclaredProfile {
        keeper::plan(&self.observed).declared
    }

    fn stop_member(&mut self) {
        Arc::make_mut(&mut self.observed.members[0])
            .metadata
            .deletion_timestamp = Some(Time(NOW));
    }

    fn erase(&mut self) {
        let claim = Arc::make_mut(self.observed.claim.as_mut().unwrap());
        claim.metadata.deletion_timestamp = Some(Time(NOW));
    }
}

#[test]
fn a_keeper_runs_from_the_first_members_pod_until_the_last_has_gone() {
    let mut profile = Profile::new(&[]);
    profile.settle();
    assert_eq!(
        json!(profile.observed.claim)["spec"]["storageClassName"],
        "fast"
    );
    assert_eq!(profile.declared().keeper, None);
    profile.place("a");
    let declared = profile.declared();
    assert_eq!(declared.keeper.unwrap().to_string(), "10.0.0.7:7789");
    assert_eq!(declared.problem, None);
    let key = objects::secret_entry(&profile.observed.secrets[0], "workspace.key");
    assert_eq!(key, Some(declared.key.as_str()));

    profile.stop_member();
    assert!(!profile.is_stopped());
    profile.observed.members.clear();
    assert!(profile.is_stopped());
    profile.remove_pod();
    assert!(profile.observed.pod.is_none());
}

#[test]
fn no_two_profiles_have_the_same_key() {
    let keys = namespace(&[]).keys;
    let key = keys.profile("team", "work", "1");
    for other in [
        keys.profile("other", "work", "1"),
        keys.profile("team", "bank", "1"),
        keys.profile("team", "work", "2"),
        keys.workspace("1"),
    ] {
        assert!(key != other);
    }
}

#[test]
fn an_ended_or_outdated_keeper_is_replaced_once_it_has_gone() {
    let mut profile = Profile::running();
    profile.pod().status =
        from_value(json!({"phase": "Failed", "message": "out of pods"})).unwrap();
    assert!(profile.declared().problem.unwrap().contains("out of pods"));
    assert!(
        !profile.is_stopped(),
        "a node that refuses it would be asked without a pause"
    );
    profile.observed.now += keeper::plan(&profile.observed).recheck.unwrap();
    assert!(profile.is_stopped());
    profile.remove_pod();
    assert!(!profile.is_stopped());

    profile.observed.settings = settings(&["--pod-agent-image=newer"]).into();
    assert!(profile.is_stopped());
    profile.remove_pod();
    assert_eq!(
        json!(profile.pod())["spec"]["containers"][0]["image"],
        "newer"
    );
}

#[test]
fn members_are_told_why_a_keeper_cannot_start() {
    let mut profile = Profile::running();
    let container = json!({"name": "keeper", "image": "absent:1", "state": {"waiting": {"reason": "ErrImagePull"}}});
    profile.pod().status = from_value(json!({"containerStatuses": [container]})).unwrap();
    assert!(profile.declared().problem.unwrap().contains("absent:1"));

    let node = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    let lost = Findings {
        events: Vec::new(),
        node: from_value(node).unwrap(),
    };
    profile.observed.findings = Some(lost.into());
    for deleted in [None, Some(Time(NOW))] {
        profile.pod().metadata.deletion_timestamp = deleted;
        assert!(
            profile
                .declared()
                .problem
                .unwrap()
                .contains("kubectl taint node a")
        );
    }

    profile.observed.pod = None;
    profile.observed.refusal = Some(Refusal::Denied("exceeded quota".into()));
    assert_eq!(profile.declared().problem.unwrap(), "exceeded quota");
}

#[test]
fn a_keeper_tolerates_what_workspaces_may_only_when_no_plain_node_can_take_it() {
    let mut profile = Profile::new(&[r#"--pod={"allowedTolerations": ["gpu", "team/*"]}"#]);
    let own = |key| json!({"key": key, "operator": "Exists"});
    let suspended =
        json!({"profile": "work", "tolerations": [own("team/a"), own("control-plane")]});
    profile
        .observed
        .workspaces
        .push(workspace("other", suspended).into());
    profile.settle();
    assert_eq!(json!(profile.pod())["spec"]["tolerations"], json!([]));
    profile.find_no_node();
    assert_eq!(
        json!(profile.pod())["spec"]["tolerations"],
        json!([own("gpu"), own("team/a")])
    );
    assert!(
        profile
            .declared()
            .problem
            .unwrap()
            .contains("untolerated taint")
    );
}

#[test]
fn a_keeper_runs_on_the_node_of_an_old_holder_for_as_long_as_that_exists() {
    let holder = json!({"metadata": {"name": "profile-work"}, "spec": {"nodeName": "b"}});
    let mut profile = Profile::running();
    profile.observed.old_holder = Some(Arc::new(from_value(holder).unwrap()));
    assert!(profile.is_stopped());
    profile.remove_pod();
    let affinity = json!(profile.pod())["spec"]["affinity"].to_string();
    assert!(affinity.contains("metadata.name") && affinity.contains(r#"["b"]"#));
    profile.find_no_node();
    assert!(
        json!(profile.pod())
            .to_string()
            .contains("node.kubernetes.io/unschedulable")
    );

    let mut unplaced = Profile {
        observed: profile.observed.clone(),
        ..profile
    };
    unplaced.observed.old_holder = None;
    assert!(unplaced.is_stopped());

    profile.place("b");
    profile.observed.old_holder = None;
    assert!(!profile.is_stopped());
}

#[test]
fn a_member_that_comes_just_after_an_erasure_gets_a_new_profile_and_nothing_of_the_old() {
    let mut profile = Profile::running();
    let old = profile.declared();
    profile.erase();
    let during = profile.declared();
    assert!(during.keeper.is_none() && during.key.is_empty());
    assert!(profile.is_stopped());
    profile.remove_pod();
    assert!(profile.observed.pod.is_none());

    profile.observed.claim = None;
    profile.settle();
    assert_ne!(profile.declared().key, old.key);
    assert_eq!(profile.observed.secrets.len(), 1);
    let claim = profile.observed.claim.as_deref().unwrap();
    assert!(objects::is_owned_by(&*profile.observed.secrets[0], claim));
    assert!(objects::is_owned_by(
        profile.observed.policy.as_deref().unwrap(),
        claim
    ));
}

#[test]
fn a_member_that_is_stopping_does_not_bring_back_an_erased_profile() {
    let mut profile = Profile::new(&[]);
    profile.stop_member();
    profile.settle();
    assert!(profile.observed.claim.is_none());
}

#[test]
fn sites_are_written_on_a_change_with_pauses_and_at_once_before_the_stop() {
    let mut profile = Profile::running();
    profile.observed.heard = Heard::Sites(SiteList::default());
    assert_eq!(keeper::plan(&profile.observed).sites, None);

    let sites = SiteList::checked(vec!["shop.example".into()], 1);
    profile.observed.heard = Heard::Sites(sites.clone());
    assert_eq!(keeper::plan(&profile.observed).sites, Some(sites.clone()));

    profile.observed.sites_written_at = Some(NOW - Duration::from_secs(1));
    let plan = keeper::plan(&profile.observed);
    assert_eq!(
        (plan.sites, plan.recheck),
        (None, Some(Duration::from_secs(2)))
    );

    profile.observed.members.clear();
    assert!(profile.observed.is_about_to_stop());
    assert_eq!(keeper::plan(&profile.observed).sites, Some(sites));
}
