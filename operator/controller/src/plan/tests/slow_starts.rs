//! What callers are told while a start is slow, and when waiting is given up.

use std::time::Duration;

use agora_crds::condition::{READY, RUNNING};

use super::*;

impl World {
    /// A workspace whose pod has just been given the node `a`.
    fn scheduled() -> Self {
        let mut world = Self::new(json!({"start": true}));
        world.settle();
        world.place();
        world
    }

    fn place(&mut self) {
        self.pod().unwrap().spec.as_mut().unwrap().node_name = Some("a".into());
    }

    fn set_pod_status(&mut self, status: Value) {
        self.pod().unwrap().status = from_value(status).unwrap();
        self.settle();
    }

    fn desktop_waits(&mut self, reason: &str, message: &str) {
        let state = json!({"waiting": {"reason": reason, "message": message}});
        let desktop = json!({"name": "desktop", "image": "registry/own:1", "state": state});
        self.set_pod_status(json!({"podIP": "10.0.0.9", "containerStatuses": [desktop]}));
    }

    fn pass(&mut self, seconds: u64) {
        self.observed.now += Duration::from_secs(seconds);
        self.settle();
    }

    /// Kubernetes records an Event about the object with this UID. The first pod's is "1".
    fn record(&mut self, uid: &str, reason: &str, message: &str) {
        let now = self.observed.now;
        let event = json!({"metadata": {}, "involvedObject": {"uid": uid}, "reason": reason, "message": message,
            "firstTimestamp": now, "lastTimestamp": now});
        let findings = Arc::make_mut(self.observed.findings.get_or_insert_default());
        findings.events.push(from_value(event).unwrap());
        self.settle();
    }

    fn set_node(&mut self, ready: &str, taints: Value) {
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        let node = json!({"spec": {"taints": taints}, "status": status});
        Arc::make_mut(self.observed.findings.get_or_insert_default()).node =
            from_value(node).unwrap();
        self.settle();
    }

    #[track_caller]
    fn assert_waits(&self, expected: &str) {
        let (ready, running) = (self.condition(READY), self.condition(RUNNING));
        assert!(ready.starts_with("Ready=True"), "{ready}");
        assert!(running.contains(expected), "{running}");
    }

    #[track_caller]
    fn assert_blocked(&self, expected: &str) {
        let ready = self.condition(READY);
        assert!(
            ready.starts_with("Ready=False") && ready.contains(expected),
            "{ready}"
        );
    }

    #[track_caller]
    fn assert_recovers(&mut self) {
        self.finish();
        assert_eq!(self.phase(), WorkspacePhase::Active);
        assert_eq!(self.pods_started, 1);
        assert_eq!(self.observed.question(), None);
    }
}

#[test]
fn a_scale_up_of_minutes_is_waited_for_and_does_not_count_against_the_next_step() {
    let mut world = World::new(json!({"start": true}));
    world.settle();
    let refusal = json!({"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"});
    world.set_pod_status(json!({"conditions": [refusal]}));
    world.pass(540);
    world.assert_waits("Insufficient cpu");

    world.place();
    let now = world.observed.now;
    let placed = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": now});
    world.set_pod_status(json!({"conditions": [placed]}));
    world.record("1", "Pulling", "Pulling image \"desktop\"");
    world.pass(300);
    world.assert_waits("ImagePulling");
    world.assert_recovers();
}

#[test]
fn a_start_that_says_nothing_is_not_ready_after_the_deadline_and_recovers_by_itself() {
    let mut world = World::scheduled();
    let recheck = plan(&world.observed).recheck;
    assert_eq!(recheck, Some(Duration::from_secs(600)));
    world.pass(599);
    world.assert_waits("PodStarting");
    world.pass(1);
    world.assert_blocked("StartTimedOut");
    world.assert_recovers();
}

#[test]
fn a_pod_that_has_run_for_long_gets_its_full_time_when_it_stops_answering() {
    let mut world = World::running(json!({}));
    world.pass(3600);
    world.observed.link.snapshot = None;
    world.observed.link.error = Some("refused".into());
    world.reconcile(true);
    world.assert_waits("PodUnreachable");
}

#[test]
fn a_failure_is_shown_at_once_and_blocks_only_when_it_has_been_repeated_for_minutes() {
    for (event, reason) in [
        ("FailedMount", "VolumeMountFailed"),
        ("FailedCreatePodSandBox", "PodSandboxFailed"),
        ("ProvisioningFailed", "VolumeProvisioningFailed"),
    ] {
        let mut world = World::scheduled();
        let mut about = "1";
        if event == "ProvisioningFailed" {
            about = "claim";
            let class = json!({"metadata": {"name": "fast"}, "provisioner": "disks"});
            world.observed.storage_classes = vec![Arc::new(from_value(class).unwrap())];
            let claim = Arc::make_mut(world.observed.claim.as_mut().unwrap());
            claim.metadata.uid = Some(about.into());
            let spec = claim.spec.as_mut().unwrap();
            spec.volume_name = None;
            spec.storage_class_name = Some("fast".into());
        }
        let question = world.observed.question().unwrap();
        assert!(question.events_of.contains(&about.to_owned()));
        world.record(about, event, "it broke");
        world.assert_waits(reason);
        world.pass(130);
        world.record(about, event, "timed out waiting for the condition");
        world.assert_waits(reason);
        world.record(about, event, "it broke again");
        world.assert_blocked(reason);
        world.assert_blocked("it broke again");
        world.assert_recovers();
    }
}

#[test]
fn a_slow_attach_is_waited_for_and_a_failure_that_is_over_is_forgotten() {
    let mut world = World::scheduled();
    world.record("an earlier pod", "FailedMount", "it broke");
    world.assert_waits("VolumeAttaching");
    for _ in 0..3 {
        world.record("1", "FailedAttachVolume", "Multi-Attach error");
        world.pass(120);
        world.assert_waits("Multi-Attach error");
    }
    world.record("1", "SuccessfulAttachVolume", "");
    world.assert_waits("VolumeAttaching");
}

#[test]
fn a_registry_that_fails_is_tried_again_and_one_that_refuses_is_believed() {
    let failure = "Failed to pull image \"registry/own:1\": 503 Service Unavailable";
    let mut world = World::scheduled();
    world.desktop_waits("ErrImagePull", "503 Service Unavailable");
    world.record("1", "Failed", failure);
    world.pass(300);
    world.assert_waits("503 Service Unavailable");
    world.record("1", "Failed", failure);
    world.assert_blocked("ImageUnavailable");
    world.assert_recovers();

    let mut world = World::scheduled();
    world.desktop_waits("ErrImagePull", "registry/own:1: not found");
    world.assert_blocked("ImageUnavailable");
    world.record("1", "Failed", "\"registry/own:1\": not found");
    world.desktop_waits("ImagePullBackOff", "Back-off pulling image");
    world.assert_blocked("not found");
}

#[test]
fn a_new_node_has_time_to_get_its_seccomp_profiles() {
    let mut world = World::scheduled();
    world.pass(200);
    world.desktop_waits("CreateContainerError", "cannot load seccomp profile");
    world.record("1", "Failed", "cannot load seccomp profile");
    world.pass(119);
    world.assert_waits("SeccompProfileMissing");
    world.pass(1);
    world.assert_blocked("seccomp.kubeletRoot");
    world.assert_recovers();
}

#[test]
fn an_image_for_another_processor_names_the_charts_value() {
    let mut world = World::scheduled();
    let error = "no match for platform in manifest: not found";
    world.desktop_waits("ErrImagePull", error);
    world.assert_blocked("images.architectures");

    let mut world = World::scheduled();
    let exit = json!({"exitCode": 255, "message": "exec /bin/agent: exec format error\n"});
    let agent = json!({"name": "agent", "state": {"terminated": exit}});
    world.set_pod_status(json!({"containerStatuses": [agent]}));
    world.assert_blocked("images.architectures");
}

#[test]
fn a_node_is_lost_only_if_its_pod_is_silent_too_and_the_taint_ends_that() {
    let mut world = World::running(json!({}));
    world.place();
    world.set_node("Unknown", json!([]));
    assert_eq!(world.phase(), WorkspacePhase::Active);

    world.observed.link.snapshot = None;
    world.observed.link.error = Some("timed out".into());
    world.settle();
    world.assert_blocked("kubectl taint node a node.kubernetes.io/out-of-service");
    assert!(plan(&world.observed).steps.is_empty());

    world.pod().unwrap().metadata.deletion_timestamp = Some(Time(NOW));
    world.pass(200);
    world.assert_blocked("NodeLost");
    let taint = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"});
    world.set_node("Unknown", json!([taint]));
    world.assert_waits("NodeOutOfService");
}

#[test]
fn an_outdated_pod_that_is_out_of_reach_is_kept() {
    for (ready, reason) in [
        ("Unknown", "NodeLost"),
        ("False", "NodeNotReady"),
        ("True", "PodUnreachable"),
    ] {
        let mut world = World::running(json!({}));
        world.place();
        world.set_node(ready, json!([]));
        world.observed.link.snapshot = None;
        world.observed.link.error = Some("timed out".into());
        world.settle();
        world.pass(3600);
        world.assert_blocked(reason);
        let selector = json!({"nodeSelector": {"pool": "other"}});
        world.workspace().spec = workspace("changed", selector).spec;
        let steps = plan(&world.observed).steps;
        assert!(
            !steps.iter().any(|step| matches!(step, Step::DeletePod)),
            "{reason}"
        );
    }
}

#[test]
fn an_eviction_is_told_with_its_cause() {
    for (cause, is_about_scratch) in [
        ("Usage of EmptyDir volume \"tmp\" exceeds the limit", true),
        ("The node was low on resource: ephemeral-storage", false),
    ] {
        let mut world = World::running(json!({}));
        let pod = json!({"status": {"phase": "Failed", "reason": "Evicted", "message": cause}});
        world.observed.evicted_pod = Some(Arc::new(from_value(pod).unwrap()));
        let event = plan(&world.observed).events.remove(0);
        assert_eq!(event.reason, "PodEvicted");
        assert!(event.note.contains(cause));
        assert_eq!(event.note.contains("scratchMb"), is_about_scratch);
    }
}
