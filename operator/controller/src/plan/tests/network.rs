//! What a pod is told of its network, its NetworkPolicy, and what agents may pass on.

use std::net::IpAddr;

use agora_api::link::{Enforcement, Enforcer, Reply};
use agora_api::{Code, NewWorkspace};
use agora_network::IpNet;
use k8s_openapi::api::networking::v1::NetworkPolicy;

use super::*;
use crate::plan::network::PolicyChange;
use crate::plan::requests::created_spec;

const INTERNET: &str = "203.0.113.7";
const SERVICE: &str = "10.96.4.2";
const METADATA: &str = "169.254.169.254";
const API_SERVER: &str = "192.0.2.1";

fn world(spec: Value, options: &[&str]) -> World {
    let mut world = World::new(spec);
    world.observed.settings = settings(options).into();
    world.observed.api_server = vec![format!("{API_SERVER}:443").parse().unwrap()];
    world.wake();
    world.finish();
    world
}

fn report(world: &mut World, by: Option<Enforcer>) {
    let snapshot = Arc::make_mut(world.observed.link.snapshot.as_mut().unwrap());
    snapshot.status.enforcement = by.map(|by| Enforcement {
        by,
        message: "why".into(),
    });
}

fn policy(world: &World) -> NetworkPolicy {
    match plan(&world.observed).policy {
        Some(PolicyChange::Apply(policy)) => policy,
        _ => panic!("no policy is written"),
    }
}

/// Evaluates a policy's egress as Kubernetes describes it, for the rules that name addresses or no destination.
fn lets_out(policy: &NetworkPolicy, address: &str, port: u16) -> bool {
    let address: IpAddr = address.parse().unwrap();
    let holds = |range: &Value| {
        range
            .as_str()
            .is_some_and(|range| range.parse::<IpNet>().unwrap().contains(&address))
    };
    let any_or_absent = |list: &Value, test: &dyn Fn(&Value) -> bool| {
        list.as_array().is_none_or(|list| list.iter().any(test))
    };
    let has_address = |peer: &Value| {
        holds(&peer["ipBlock"]["cidr"])
            && !peer["ipBlock"]["except"]
                .as_array()
                .into_iter()
                .flatten()
                .any(holds)
    };
    let has_port = |rule: &Value| {
        rule["protocol"] == "TCP" && (rule["port"].is_null() || rule["port"] == port)
    };
    let rules = &json!(policy)["spec"]["egress"];
    rules.as_array().unwrap().iter().any(|rule| {
        any_or_absent(&rule["to"], &has_address) && any_or_absent(&rule["ports"], &has_port)
    })
}

fn reached(network: Value, options: &[&str]) -> Vec<&'static str> {
    let policy = policy(&world(json!({"network": network}), options));
    [INTERNET, SERVICE, METADATA, API_SERVER]
        .into_iter()
        .filter(|address| lets_out(&policy, address, 443))
        .collect()
}

fn enforced(world: &World) -> (String, String) {
    let found = plan(&world.observed)
        .status
        .condition("NetworkEnforced")
        .cloned()
        .unwrap();
    (found.status, found.reason)
}

#[test]
fn the_policy_follows_the_rules_as_far_as_addresses_can() {
    assert_eq!(reached(json!({}), &[]), [INTERNET]);
    assert_eq!(reached(json!({"public": false}), &[]), [""; 0]);
    assert_eq!(
        reached(json!({"allow": ["shop"]}), &[]),
        [INTERNET, SERVICE, API_SERVER]
    );
    assert_eq!(
        reached(json!({"public": false, "allow": ["10.96.0.0/16:443"]}), &[]),
        [SERVICE]
    );
    assert_eq!(
        reached(json!({"public": false, "allow": ["10.96.0.0/16:80"]}), &[]),
        [""; 0]
    );
    assert_eq!(
        reached(
            json!({"allow": ["0.0.0.0/0", METADATA]}),
            &["--network-deny=203.0.113.0/24"]
        ),
        [SERVICE, API_SERVER]
    );
    assert_eq!(
        reached(json!({}), &["--network-allow=169.254.169.254,192.0.2.1"]),
        [INTERNET, METADATA, API_SERVER]
    );
    assert_eq!(
        reached(
            json!({"allow": ["shop"]}),
            &["--force-sandbox=true", "--network-allow=10.0.0.0/8"]
        ),
        [INTERNET]
    );
    assert_eq!(
        reached(
            json!({}),
            &["--force-sandbox=true", "--proxy-url=http://10.96.4.2:443"]
        ),
        [INTERNET, SERVICE]
    );
}

#[test]
fn a_name_opens_nothing_in_a_policy_that_is_the_only_layer() {
    assert_eq!(
        reached(
            json!({"allow": ["shop"], "direct": true}),
            &["--allow-direct=true"]
        ),
        [INTERNET]
    );
    assert_eq!(
        reached(json!({"allow": ["shop"]}), &["--browser-sandbox=false"]),
        [INTERNET]
    );
    assert_eq!(
        reached(
            json!({"allow": ["0.0.0.0/0"]}),
            &["--browser-sandbox=false"]
        ),
        [INTERNET, SERVICE]
    );
    let mut world = world(json!({"network": {"allow": ["shop"]}}), &[]);
    report(&mut world, Some(Enforcer::NetworkPolicy));
    assert!(!lets_out(&policy(&world), SERVICE, 443));
}

#[test]
fn every_kind_of_name_server_stays_in_reach() {
    let policy = policy(&world(
        json!({"sandbox": true, "network": {"public": false}}),
        &[],
    ));
    for resolver in ["10.96.0.10", "169.254.20.10", "169.254.10.11", METADATA] {
        assert!(
            lets_out(&policy, resolver, 53) && !lets_out(&policy, resolver, 80),
            "{resolver}"
        );
    }
}

#[test]
fn a_policy_is_written_only_when_it_is_missing_or_changed() {
    let mut world = world(
        json!({}),
        &[r#"--extra-rules={"egress": [{"ports": [{"port": 22}]}]}"#],
    );
    let mut stored = policy(&world);
    assert!(lets_out(&stored, SERVICE, 22));
    world.observed.policy = Some(stored.clone().into());
    assert!(plan(&world.observed).policy.is_none());

    stored.spec.as_mut().unwrap().egress = None;
    world.observed.policy = Some(stored.into());
    assert!(lets_out(&policy(&world), SERVICE, 22));
}

#[test]
fn the_condition_says_what_the_pod_found_and_an_open_sandbox_is_not_ready() {
    let mut world = world(json!({"sandbox": true}), &[]);
    for (by, status, reason) in [
        (None, "False", "PodOutdated"),
        (Some(Enforcer::Namespace), "True", "Namespace"),
        (Some(Enforcer::Unknown), "Unknown", "Testing"),
        (Some(Enforcer::NetworkPolicy), "True", "NetworkPolicy"),
        (Some(Enforcer::Nothing), "False", "NotEnforced"),
    ] {
        report(&mut world, by);
        assert_eq!(enforced(&world), (status.into(), reason.into()));
        let ready = plan(&world.observed)
            .status
            .condition("Ready")
            .cloned()
            .unwrap();
        assert_eq!(
            ready.reason == "NetworkNotEnforced",
            by == Some(Enforcer::Nothing)
        );
    }
}

#[test]
fn a_pod_hears_that_its_finding_is_recorded_only_once_the_api_server_has_stored_it() {
    let mut world = world(json!({"sandbox": true}), &[]);
    let is_told = |world: &World| {
        plan(&world.observed)
            .link
            .unwrap()
            .1
            .network
            .is_policy_recorded
    };
    report(&mut world, Some(Enforcer::NetworkPolicy));
    assert!(!is_told(&world));
    let status = plan(&world.observed).status;
    Arc::make_mut(&mut world.observed.workspace).status = Some(status);
    assert!(is_told(&world));
}

#[test]
fn a_pod_goes_as_soon_as_it_may_no_longer_be_direct() {
    let mut world = world(
        json!({"network": {"direct": true}}),
        &["--allow-direct=true"],
    );
    let is_deleted = |world: &World| {
        plan(&world.observed)
            .steps
            .iter()
            .any(|step| matches!(step, Step::DeletePod))
    };
    assert!(!is_deleted(&world));
    world.observed.settings = settings(&[]).into();
    assert!(is_deleted(&world));
}

#[test]
fn the_charts_password_goes_only_to_the_charts_proxy_and_never_into_the_pods_manifest() {
    let options = [
        "--proxy-url=http://proxy:3128",
        "--proxy-username=ann",
        "--proxy-password=hunter2",
    ];
    let told = |world: &World| json!(plan(&world.observed).link.unwrap().1).to_string();
    let usual = world(json!({}), &options);
    assert!(told(&usual).contains("hunter2"));
    let manifest = json!(usual.observed.pod).to_string();
    assert!(manifest.contains("proxy:3128") && !manifest.contains("hunter2"));
    let own = world(
        json!({"network": {"proxy": {"url": "http://mine:3128"}}}),
        &options,
    );
    assert!(!told(&own).contains("hunter2"));
}

#[test]
fn a_pod_that_knows_no_rules_is_sent_no_workspace_that_has_some() {
    let mut world = world(json!({"network": {"allow": ["shop"]}}), &[]);
    let listed = Reply::Workspaces(vec![agora_common::convert::workspace(
        &world.observed.workspace,
    )]);
    world.observed.link.replies.insert("1".into(), Ok(listed));
    for (by, has_rules) in [(None, false), (Some(Enforcer::Namespace), true)] {
        report(&mut world, by);
        assert_eq!(
            json!(plan(&world.observed).link.unwrap().1.replies)
                .to_string()
                .contains("network"),
            has_rules
        );
    }
}

#[test]
fn a_workspace_that_an_agent_makes_gets_at_most_its_creators_rules() {
    let own = json!({"public": false, "allow": ["*.corp.example", "10.2.0.0/16"], "deny": ["hr.corp.example"], "proxy": {"url": "http://proxy:3128"}});
    let creator = workspace("demo", json!({"network": own}));
    let created = |config: Value| {
        let request: NewWorkspace = from_value(json!({"name": "child", "config": config})).unwrap();
        created_spec(&creator, &request).map(|spec| spec.network)
    };
    assert_eq!(created(json!({})).unwrap(), creator.spec.network);
    assert_eq!(
        created(json!({"sandbox": true})).unwrap().allow,
        ["*.corp.example"]
    );

    let narrower = created(json!({"network": {"allow": ["wiki.corp.example:443"]}})).unwrap();
    assert_eq!(
        (narrower.public, &narrower.deny, &narrower.proxy),
        (
            false,
            &creator.spec.network.deny,
            &creator.spec.network.proxy
        )
    );
    for wider in [
        json!({"allow": ["10.0.0.0/8"]}),
        json!({"allow": ["shop"]}),
        json!({"direct": true}),
        json!({"proxy": {"url": "http://mine"}}),
    ] {
        assert_eq!(
            created(json!({"network": wider})).unwrap_err().code,
            Code::Forbidden,
            "{wider}"
        );
    }
}
