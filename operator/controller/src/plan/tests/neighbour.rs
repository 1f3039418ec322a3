//! What a workspace asks of the cluster, and what the chart lets it ask.

use jiff::SignedDuration;

use super::*;

fn with_chart(spec: Value, chart: Value) -> World {
    let mut world = World::new(spec);
    world.observed.settings = settings(&[&format!("--pod={chart}")]).into();
    world.wake();
    world.finish();
    world
}

fn pod_json(world: &mut World) -> Value {
    json!(world.pod().expect("it has a pod"))
}

fn desktop_memory(world: &mut World) -> Value {
    pod_json(world)["spec"]["containers"][1]["resources"]["requests"]["memory"].clone()
}

/// Lets the pod report `peak` MiB, and starts the next pod.
fn restart_after_peak(world: &mut World, peak: u32) {
    world.report().unwrap().memory_peak_mb = Some(peak);
    world.settle();
    assert_eq!(world.condition("RestartRequired"), "");
    world.report().unwrap().wants_suspend = true;
    world.finish();
    assert_eq!(world.phase(), WorkspacePhase::Suspended);
    world.wake();
    world.finish();
}

#[test]
fn the_request_follows_the_budget() {
    for (budget, request) in [
        (256, "256Mi"),
        (600, "384Mi"),
        (2048, "512Mi"),
        (65536, "16384Mi"),
    ] {
        let mut world = World::running(json!({"budget": {"memoryMb": budget}}));
        assert_eq!(desktop_memory(&mut world), request);
    }
}

#[test]
fn the_request_follows_the_last_run_up_and_down_and_never_passes_the_limit() {
    let mut world = World::running(json!({}));
    for (peak, request) in [
        (1536, "1536Mi"),
        (768, "768Mi"),
        (u32::MAX, "2048Mi"),
        (256, "512Mi"),
    ] {
        restart_after_peak(&mut world, peak);
        assert_eq!(desktop_memory(&mut world), request);
    }
}

#[test]
fn a_pod_that_is_evicted_comes_back_with_the_request_that_it_needed() {
    let mut world = World::running(json!({}));
    world.report().unwrap().memory_peak_mb = Some(1792);
    world.settle();
    (world.observed.pod, world.observed.link) = (None, LinkState::default());
    world.finish();
    assert_eq!(desktop_memory(&mut world), "1792Mi");
}

#[test]
fn a_request_that_no_node_has_room_for_falls_back_to_the_usual_one() {
    let mut world = World::running(json!({}));
    restart_after_peak(&mut world, 2048);
    world.observed.link = LinkState {
        error: Some("it has no address".into()),
        ..LinkState::default()
    };
    let refusal =
        json!({"type": "PodScheduled", "status": "False", "message": "Insufficient memory"});
    world.pod().unwrap().status = from_value(json!({"conditions": [refusal]})).unwrap();
    world.settle();
    assert_eq!(desktop_memory(&mut world), "2048Mi");
    world.observed.now += SignedDuration::from_hours(1);
    world.finish();
    assert_eq!(desktop_memory(&mut world), "512Mi");
}

#[test]
fn a_pod_is_marked_against_eviction_only_while_it_is_in_use() {
    let mut world = World::running(json!({}));
    let annotations = pod_json(&mut world)["metadata"]["annotations"].clone();
    assert_eq!(annotations["karpenter.sh/do-not-disrupt"], "true");
    assert_eq!(json!(plan(&world.observed).eviction_marks), json!({}));

    for idle in [PodPhase::Idle, PodPhase::Frozen] {
        world.report().unwrap().status = idle;
        assert_eq!(
            json!(plan(&world.observed).eviction_marks),
            json!({"karpenter.sh/do-not-disrupt": null, "cluster-autoscaler.kubernetes.io/safe-to-evict": "true"})
        );
    }
    world.observed.is_forked_from = true;
    assert_eq!(json!(plan(&world.observed).eviction_marks), json!({}));
}

#[test]
fn a_mark_that_the_chart_sets_is_left_alone() {
    let chart = json!({"podAnnotations": {"karpenter.sh/do-not-disrupt": "false"}});
    let mut world = with_chart(json!({}), chart);
    let annotations = pod_json(&mut world)["metadata"]["annotations"].clone();
    assert_eq!(annotations["karpenter.sh/do-not-disrupt"], "false");
    assert_eq!(json!(plan(&world.observed).eviction_marks), json!({}));
}

#[test]
fn an_author_tolerates_only_what_the_chart_allows() {
    let pool = json!({"key": "pool", "value": "desktops", "effect": "NoSchedule"});
    let chart = json!({"tolerations": [pool], "allowedTolerations": ["spot", "team.example/*"]});
    for (toleration, is_allowed) in [
        (pool.clone(), true),
        (json!({"key": "spot", "operator": "Exists"}), true),
        (json!({"key": "team.example/a", "value": "b"}), true),
        (json!({"key": "pool", "operator": "Exists"}), false),
        (
            json!({"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}),
            false,
        ),
        (
            json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}),
            true,
        ),
        (json!({"operator": "Exists"}), false),
        (json!({"key": "", "operator": "Exists"}), false),
    ] {
        let world = with_chart(json!({"tolerations": [toleration]}), chart.clone());
        assert_eq!(world.observed.pod.is_some(), is_allowed, "{toleration}");
        assert_eq!(
            world
                .condition("Ready")
                .contains("workspaces.allowedTolerations"),
            !is_allowed
        );
    }
}

#[test]
fn an_author_cannot_leave_the_charts_nodes() {
    let required = |terms: Value| json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    let has = |key: &str| json!({"key": key, "operator": "Exists"});
    let chart = json!({
        "nodeSelector": {"pool": "desktops"},
        "nodeAffinity": required(json!([{"matchExpressions": [has("chart")]}])),
    });
    let own = required(json!([{"matchExpressions": [has("a")]}, {"matchExpressions": [has("b")]}]));
    let mut world = with_chart(json!({"nodeAffinity": own}), chart.clone());
    assert_eq!(
        pod_json(&mut world)["spec"]["affinity"]["nodeAffinity"],
        required(json!([
            {"matchExpressions": [has("chart"), has("a")]},
            {"matchExpressions": [has("chart"), has("b")]},
        ]))
    );

    let world = with_chart(json!({"nodeSelector": {"pool": "gpu"}}), chart);
    assert!(world.observed.pod.is_none());
    assert!(
        world
            .condition("Ready")
            .starts_with("Ready=False NodeSelectorNotAllowed: spec.nodeSelector has pool=gpu")
    );
}

#[test]
fn without_a_user_id_the_cluster_chooses_one() {
    let mut world = with_chart(json!({}), json!({"userId": null}));
    let context = pod_json(&mut world)["spec"]["securityContext"].clone();
    assert_eq!(context["runAsNonRoot"], true);
    for field in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert_eq!(context[field], Value::Null);
    }
}

#[test]
fn a_ttl_that_ends_within_a_second_is_looked_at_again_when_it_ends() {
    let mut world = World::running(json!({"ttl": "1h"}));
    let claimed_at = world.observed.now + SignedDuration::from_millis(400);
    let annotations = world.workspace().annotations_mut();
    annotations.insert(
        agora_crds::annotation::CLAIMED_AT.into(),
        claimed_at.to_string(),
    );
    world.observed.now =
        claimed_at + SignedDuration::from_hours(1) - SignedDuration::from_millis(300);
    let recheck = crate::plan::plan(&world.observed).recheck;
    assert_eq!(recheck, Some(std::time::Duration::from_millis(300)));
}

#[test]
fn a_workspace_that_gitops_manages_stops_at_its_ttl_and_is_not_deleted() {
    let mut world = World::running(json!({"ttl": "1h"}));
    let labels = world.workspace().labels_mut();
    labels.insert("kustomize.toolkit.fluxcd.io/name".into(), "desks".into());
    world.observed.now += SignedDuration::from_hours(1);
    world.wake();
    world.finish();
    assert!(
        world
            .observed
            .workspace
            .metadata
            .deletion_timestamp
            .is_none()
    );
    assert!(world.observed.pod.is_none() && world.observed.claim.is_some());
    assert!(world.condition("Ready").starts_with("Ready=False Expired"));

    world.workspace().spec.ttl = None;
    world.wake();
    world.finish();
    assert_eq!(world.phase(), WorkspacePhase::Active);
}

#[test]
fn a_desktop_that_was_killed_for_memory_is_degraded_for_an_hour() {
    let mut world = World::running(json!({}));
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": NOW}});
    let status = world.pod().unwrap().status.as_mut().unwrap();
    status.container_statuses =
        from_value(json!([{"name": "desktop", "lastState": killed}])).unwrap();
    assert_eq!(plan(&world.observed).events[0].reason, "OutOfMemory");
    world.settle();
    assert!(
        world
            .condition("Degraded")
            .starts_with("Degraded=True OutOfMemory")
    );
    let recheck = plan(&world.observed).recheck.unwrap();
    world.observed.now += recheck;
    world.settle();
    assert_eq!(world.condition("Degraded"), "");
}
