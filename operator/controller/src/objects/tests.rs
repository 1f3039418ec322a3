//! Every variant of every object is built here, so [`typed`] sees each key that the manifests can have.
//!
//! The pod is the security boundary, so its shape is also kept in `golden/`, where a change shows in a review.
//! `UPDATE=1 cargo test --workspace` rewrites those files. If the annotation `agora.dev/spec` changes in them,
//! the upgrade will give every running workspace the condition `RestartRequired`.

use std::{env, fs, path::Path, sync::Arc};

use agora_api::link::DeclaredNetwork;
use agora_api::token::WorkspaceKey;
use agora_crds::AgentModule;
use clap::Parser;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::from_value;

use super::*;
use crate::settings::Settings;

/// These options of the chart each add something to an object.
const EVERY_OPTION: [&str; 6] = [
    r#"--pod={"priorityClassName": "desks", "podLabels": {"team": "a"}, "podAnnotations": {"cost": "b"}}"#,
    "--default-storage-class=gp3",
    "--pull-secrets=registry",
    "--sandbox-runtime-class=gvisor",
    "--scraper-namespace=monitoring",
    "--sandbox-blocked-cidrs=203.0.113.0/24,2001:db8::/32",
];

fn settings(options: &[&str]) -> Settings {
    Settings::parse_from(["agora-operator", "--pod-name=test"].iter().chain(options))
}

fn workspace(spec: Value) -> Workspace {
    let metadata = json!({"namespace": "team", "name": "demo", "uid": "uid"});
    from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

/// A sandboxed workspace that sets every field which shows in an object.
fn tuned_workspace() -> Workspace {
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]});
    workspace(json!({
        "sandbox": true,
        "image": "desktop:custom",
        "runtimeClassName": "kata",
        "budget": {"memoryMb": 512, "cpuPercent": 50},
        "storage": {"size": "1Gi", "className": "fast"},
        "nodeSelector": {"pool": "agents"},
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}},
        "tolerations": [{"key": "agents", "operator": "Exists"}],
    }))
}

fn modules() -> Vec<Arc<AgentModule>> {
    let module =
        |name: &str, spec: Value| Arc::new(AgentModule::new(name, from_value(spec).unwrap()));
    vec![
        module("plain", json!({"image": "plain:1"})),
        module(
            "keyed",
            json!({"image": "keyed:1", "secretName": "keys", "env": {"MODE": "fast"}}),
        ),
    ]
}

fn pod(workspace: &Workspace, settings: &Settings, modules: &[Arc<AgentModule>]) -> Pod {
    let secret = Default::default();
    let template = PodTemplate {
        workspace,
        settings,
        key: &WorkspaceKey::derive(b"root", "uid"),
        modules: modules
            .iter()
            .map(|module| (module, module.spec.secret_name.as_ref().map(|_| &secret)))
            .collect(),
    };
    template.pod()
}

fn policy(workspace: &Workspace, settings: &Settings) -> NetworkPolicy {
    let network = DeclaredNetwork {
        sandbox: workspace.spec.sandbox,
        cluster_ranges: settings
            .sandbox_blocked_cidrs
            .iter()
            .map(ToString::to_string)
            .collect(),
        api_server: vec![
            ([10, 96, 0, 1], 443).into(),
            ([198, 51, 100, 1], 443).into(),
        ],
        ..DeclaredNetwork::default()
    };
    let profile = workspace.spec.profile.as_deref();
    network_policy(workspace, settings, &network, Layer::Second, profile)
}

fn assert_golden(name: &str, object: &impl Serialize) {
    // Cargo runs tests in their package's folder. A path that was compiled in could be another checkout's.
    let file = Path::new("src/objects/golden").join(name);
    let built = serde_saphyr::to_string(object).unwrap();
    if env::var_os("UPDATE").is_some() {
        fs::write(&file, &built).unwrap();
    }
    assert!(
        fs::read_to_string(&file).unwrap_or_default() == built,
        "{name} has changed: run `UPDATE=1 cargo test --workspace` and review the difference"
    );
}

#[test]
fn the_default_pod_is_the_one_that_was_reviewed() {
    let pod = pod(&workspace(json!({})), &settings(&[]), &[]);
    assert_golden("default-pod.yaml", &pod);
}

#[test]
fn a_sandbox_with_modules_gets_the_pod_and_the_policy_that_were_reviewed() {
    let workspace = tuned_workspace();
    let settings = settings(&EVERY_OPTION);
    assert_golden("sandbox-pod.yaml", &pod(&workspace, &settings, &modules()));
    assert_golden("sandbox-policy.yaml", &policy(&workspace, &settings));
}

#[test]
fn a_keeper_gets_the_pod_and_the_policy_that_were_reviewed() {
    let settings = settings(&EVERY_OPTION);
    let mut claim = profile_claim(&tuned_workspace(), "work", &settings);
    claim.metadata.uid = Some("claim".into());
    let keeper = KeeperTemplate {
        profile: "work",
        claim: &claim,
        key: WorkspaceKey::derive(b"root", "claim"),
        settings: &settings,
    };
    assert_golden("keeper-pod.yaml", &keeper.pod(None));
    assert_golden("keeper-policy.yaml", &keeper.policy());
}

#[test]
#[cfg(debug_assertions)]
fn no_variant_of_an_object_loses_a_key() {
    for workspace in [
        workspace(json!({})),
        workspace(json!({"profile": "work"})),
        tuned_workspace(),
    ] {
        for options in [&[][..], &EVERY_OPTION, &["--browser-sandbox=false"]] {
            let settings = settings(options);
            pod(&workspace, &settings, &[]);
            pod(&workspace, &settings, &modules());
            policy(&workspace, &settings);
            workspace_claim(&workspace, &settings);
            profile_claim(&workspace, "work", &settings);
            service_account(&workspace);

            let mut marks = ClaimMarks::of(&workspace, &settings).patch();
            marks["metadata"]["labels"][label::CREATED_BY] = json!("creator");
            typed::<PersistentVolumeClaim>(marks);
        }
    }
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = ".spec.containers[0].securityContext.readOnlyRootFileSystem")]
fn a_misspelt_key_is_named() {
    let container = json!({"name": "agent", "securityContext": {"readOnlyRootFileSystem": true}});
    typed::<Pod>(json!({"spec": {"containers": [container]}}));
}
