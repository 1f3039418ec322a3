use agora_api::Permission;
use agora_crds::{Cursor, CursorStatus};
use k8s_openapi::api::core::v1::Secret;

use super::*;
use crate::objects::secret_entry;
use crate::plan::cursors::{Change, changes};

fn cursor(name: &str, spec: Value, status: Value) -> Arc<Cursor> {
    let metadata = json!({"namespace": "team", "name": name, "uid": name});
    Arc::new(from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap())
}

fn planned(world: &World, name: &str) -> (Secret, CursorStatus) {
    let found = changes(&world.observed)
        .into_iter()
        .find_map(|change| match change {
            Change::Keep {
                cursor,
                secret,
                status,
                ..
            } if cursor.name_any() == name => Some((*secret?, *status)),
            _ => None,
        });
    found.unwrap()
}

#[test]
fn a_secret_has_the_cdp_address_only_if_its_cursor_really_has_the_permission() {
    let mut world = World::new(json!({}));
    let asking =
        |parent: Value| json!({"workspace": "demo", "permissions": ["cdp"], "parent": parent});
    world.observed.cursors = vec![
        cursor(
            "plain",
            json!({"workspace": "demo"}),
            json!({"permissions": ["browser"]}),
        ),
        cursor("script", asking(Value::Null), Value::Null),
        cursor("narrowed", asking(json!("plain")), Value::Null),
    ];
    for (name, has_address) in [("plain", false), ("script", true), ("narrowed", false)] {
        let (secret, _) = planned(&world, name);
        assert_eq!(
            secret_entry(&secret, "AGORA_CDP_URL").is_some(),
            has_address,
            "{name}"
        );
    }
}

#[test]
fn a_secret_follows_its_cursor_to_another_workspace_with_the_same_token() {
    let spec = json!({"workspace": "demo", "permissions": ["cdp"]});
    let mut world = World::new(json!({}));
    world.observed.cursors = vec![cursor("script", spec.clone(), Value::Null)];
    let (before, mut status) = planned(&world, "script");
    let token = secret_entry(&before, "AGORA_TOKEN").unwrap();

    status.workspace = Some("other".into());
    status.color = Some("#000000".into());
    world.observed.workspace = workspace("other", json!({})).into();
    world.observed.cursors = vec![cursor("script", spec.clone(), json!(status))];
    let (after, _) = planned(&world, "script");
    assert_eq!(secret_entry(&after, "AGORA_TOKEN"), Some(token));
    assert_eq!(secret_entry(&after, "AGORA_WORKSPACE"), Some("team.other"));
    let address = secret_entry(&after, "AGORA_CDP_URL").unwrap();
    assert!(address.starts_with("ws://"));
    assert!(address.ends_with(&format!("/v1/workspaces/team.other/cdp?token={token}")));

    status.permissions.clear();
    world.observed.cursors = vec![cursor("script", spec, json!(status))];
    assert_eq!(
        secret_entry(&planned(&world, "script").0, "AGORA_CDP_URL"),
        None
    );
}

#[test]
fn a_pod_that_is_older_than_a_permission_never_reads_it_and_the_cursors_that_wait_say_so() {
    let mut world = World::running(json!({}));
    let arrived = json!({"workspace": "demo", "issuerUid": "first", "color": "#000000"});
    world.observed.cursors = vec![
        cursor("plain", json!({"workspace": "demo"}), Value::Null),
        cursor(
            "script",
            json!({"workspace": "demo", "permissions": ["cdp"]}),
            Value::Null,
        ),
        cursor(
            "child",
            json!({"workspace": "demo", "parent": "script"}),
            Value::Null,
        ),
        cursor(
            "narrowed",
            json!({"workspace": "first", "permissions": ["cdp"]}),
            arrived,
        ),
    ];
    let declared = world.declared();
    assert_eq!(declared.cursors.len(), 3);
    assert!(!json!(declared.cursors).to_string().contains("cdp"));
    assert_eq!(declared.newer_cursors[0].id.name(), "script");

    let reasons = |world: &World| {
        ["plain", "script", "child", "narrowed"]
            .map(|name| planned(world, name).1.conditions.remove(0).reason)
    };
    assert_eq!(
        reasons(&world),
        ["TokenIssued", "PodOutdated", "PodOutdated", "TokenIssued"]
    );
    world.report().unwrap().permissions = vec![Permission::Cdp.to_string()];
    assert_eq!(reasons(&world), ["TokenIssued"; 4]);
}
