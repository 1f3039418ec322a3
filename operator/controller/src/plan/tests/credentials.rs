use agora_api::{MAX_CREDENTIAL_KEYS, MAX_CREDENTIAL_VALUE_BYTES, MAX_CREDENTIALS, limits};
use agora_api::{Permission, link::Request};
use agora_common::convert;
use agora_crds::condition::{CREDENTIALS_USABLE, READY, RESTART_REQUIRED};
use k8s_openapi::{ByteString, api::core::v1::Secret};

use super::*;
use crate::plan::requests::{Answer, answer};

const CANARY: &str = "canary-sesame";

pub(super) fn credential(name: &str) -> Value {
    json!({"name": name, "secretName": format!("{name}-login"), "origins": [format!("https://{name}.example")]})
}

pub(super) fn running_with(names: &[&str]) -> World {
    let credentials: Vec<_> = names.iter().map(|name| credential(name)).collect();
    let mut world = World::running(json!({"credentials": credentials}));
    world.report().unwrap().knows_credentials = true;
    for name in names {
        store(&mut world, name, [("password", CANARY)]);
    }
    world
}

pub(super) fn store<K: ToString, V: Into<Vec<u8>>>(
    world: &mut World,
    name: &str,
    entries: impl IntoIterator<Item = (K, V)>,
) {
    let entry = |(key, value): (K, V)| (key.to_string(), ByteString(value.into()));
    let secret = Secret {
        data: Some(entries.into_iter().map(entry).collect()),
        ..Secret::default()
    };
    let secrets = &mut world.observed.secrets;
    secrets.insert(format!("{name}-login"), secret.into());
    world.settle();
}

#[test]
fn a_changed_secret_reaches_the_pod_that_runs_and_changes_no_object() {
    let mut world = running_with(&["shop"]);
    let before = json!(*world.observed.workspace);
    store(&mut world, "shop", [("password", " another\n")]);
    let sent = world.declared().credentials.remove(0);
    assert_eq!(sent.values["password"].0, " another\n");
    assert_eq!(json!(*world.observed.workspace), before);

    world.workspace().spec.credentials.clear();
    world.settle();
    assert_eq!(world.declared().credentials, []);
    assert_eq!(world.condition(CREDENTIALS_USABLE), "");
    assert_eq!(world.condition(RESTART_REQUIRED), "");
    assert_eq!(world.pods_started, 1);
}

#[test]
fn a_pod_has_nothing_of_its_credentials_but_their_names_in_its_head_start() {
    let mut with = World::new(json!({"credentials": [credential("shop")]}));
    store(&mut with, "shop", [("password", CANARY)]);
    let pods = [with, World::new(json!({}))].map(|mut world| {
        world.wake();
        plan(&world.observed).start.unwrap().pod
    });
    let [with, without] = pods.map(|pod| json!(pod).to_string());
    assert_eq!(with.replace(r#",\"credentials\":[\"shop\"]"#, ""), without);
    assert_ne!(with, without);
}

#[test]
fn a_bad_secret_is_its_own_credentials_problem_and_is_never_quoted() {
    let one = |key: &str, value: Vec<u8>| vec![(key.to_owned(), value)];
    let many = (0..=MAX_CREDENTIAL_KEYS).map(|key| (key.to_string(), CANARY.into()));
    let cases = [
        (Vec::new(), "has no keys"),
        (many.collect(), "more than 16 keys"),
        (one("pin", CANARY.repeat(400).into()), "longer than 4096"),
        (one("pin", [CANARY.as_bytes(), &[0xff]].concat()), "UTF-8"),
        (one("pin", format!("{CANARY}\0").into()), "UTF-8"),
        (one("totp", format!("{CANARY}!").into()), "its totp"),
    ];
    for (entries, cause) in cases {
        let mut world = running_with(&["shop", "mail"]);
        store(&mut world, "shop", entries);
        let usable = world.condition(CREDENTIALS_USABLE);
        assert!(usable.contains("=False InvalidCredential: credential shop: "));
        assert!(usable.contains(cause), "{usable}");
        assert!(world.condition(READY).starts_with("Ready=True Running"));
        assert_eq!(world.declared().credentials[1].values["password"].0, CANARY);
        assert!(
            !json!(*world.observed.workspace)
                .to_string()
                .contains(CANARY)
        );
    }
}

#[test]
fn a_missing_secret_takes_its_values_away_with_one_warning_and_stops_no_start() {
    let mut world = running_with(&["shop"]);
    world.observed.secrets.clear();
    assert_eq!(plan(&world.observed).events[0].reason, "SecretNotUsable");
    world.settle();
    assert_eq!(plan(&world.observed).events, []);
    let sent = world.declared().credentials.remove(0);
    assert!(sent.values.is_empty() && sent.problem.unwrap().contains("shop-login"));

    let mut next = World::new(json!(world.observed.workspace.spec));
    next.wake();
    assert!(plan(&next.observed).start.is_some());
}

#[test]
fn an_origin_that_the_schema_lets_through_is_named_without_a_pod() {
    let mut shop = credential("shop");
    shop["origins"] = json!(["https://shop.example:99999"]);
    let mut world = World::new(json!({"credentials": [shop]}));
    store(&mut world, "shop", [("password", CANARY)]);
    let usable = world.condition(CREDENTIALS_USABLE);
    assert!(usable.contains("=False") && usable.contains("shop.example:99999"));
}

#[test]
fn the_largest_secrets_leave_most_of_a_declaration_to_the_rest() {
    let names: Vec<_> = (0..MAX_CREDENTIALS).map(|it| format!("c{it}")).collect();
    let credentials: Vec<_> = names.iter().map(|name| credential(name)).collect();
    let mut world = World::new(json!({"credentials": credentials}));
    // JSON spells each of these bytes with six.
    let value = vec![1; MAX_CREDENTIAL_VALUE_BYTES];
    let entries = (0..MAX_CREDENTIAL_KEYS).map(|key| (key, value.clone()));
    store(&mut world, "c0", entries);
    let secret = world.observed.secrets["c0-login"].clone();
    for name in names {
        let secrets = &mut world.observed.secrets;
        secrets.insert(format!("{name}-login"), secret.clone());
    }
    let declared = world.declared();
    assert!(json!(declared).to_string().len() < limits::BODY_BYTES / 4);
    assert_eq!(declared.credentials[0].problem, None);
    let last = declared.credentials.last().unwrap();
    assert!(last.problem.as_ref().unwrap().contains("1024 KiB"));
}

#[test]
fn a_pod_that_is_older_than_credentials_is_named_until_it_has_gone() {
    let mut world = running_with(&["shop"]);
    world.report().unwrap().knows_credentials = false;
    world.settle();
    world.observed.link = LinkState::default();
    world.settle();
    let outdated = world.condition(CREDENTIALS_USABLE);
    assert!(outdated.contains("=False PodOutdated"), "{outdated}");
    let listed = agora_common::credentials::list(&world.observed.workspace).remove(0);
    assert!(listed.problem.unwrap().contains("suspend the workspace"));

    world.observed.pod = None;
    world.settle();
    assert!(world.condition(CREDENTIALS_USABLE).contains("=True"));
}

#[test]
fn only_a_fork_that_a_person_makes_at_the_gateway_keeps_the_references() {
    let mut observed = namespace(&[]);
    observed.asker = workspace("demo", json!({"credentials": [credential("shop")]})).into();
    assert_eq!(convert::fork_spec(&observed.asker).credentials.len(), 1);
    // A pod could claim that no cursor asked, so the tree makes no difference.
    for tree in [None, Some("tree".to_owned())] {
        let fork = Request::Fork {
            name: "new".into(),
            permissions: Permission::defaults(),
            tree: tree.clone(),
        };
        let create = Request::Create {
            workspace: from_value(json!({"name": "new"})).unwrap(),
            permissions: Permission::defaults(),
            tree,
        };
        for request in [fork, create] {
            let Answer::CreateWorkspace(made) = answer(&observed, "1", &request) else {
                panic!("{request:?} made no workspace");
            };
            assert_eq!(made.spec.credentials, []);
        }
    }
}
