use agora_api::link::CursorReport;
use agora_common::convert;
use agora_crds::Cursor;

use super::credentials::{credential, running_with};
use super::*;
use crate::plan::cursors::{Change, changes};

fn add(world: &mut World, name: &str, spec: Value, status: Value) {
    let metadata = json!({"namespace": "team", "name": name, "uid": name});
    let cursor = from_value(json!({"metadata": metadata, "spec": spec, "status": status}));
    world.observed.cursors.push(Arc::new(cursor.unwrap()));
}

/// Stores the Cursors' statuses, often enough for a change to pass from a parent to its child.
fn store_statuses(world: &mut World) {
    for _ in 0..3 {
        let stored = |change| match change {
            Change::Keep { cursor, status, .. } => Arc::new(Cursor {
                status: Some(*status),
                ..Cursor::clone(&cursor)
            }),
            Change::Mirror(mirror) => mirror.into(),
            Change::Forget(_) => panic!("a Cursor was deleted"),
        };
        world.observed.cursors = changes(&world.observed).into_iter().map(stored).collect();
    }
}

/// For each Cursor: the credentials that the API lists, and the reason of its last condition.
fn shown(world: &mut World) -> Vec<String> {
    store_statuses(world);
    let line = |cursor: &Arc<Cursor>| {
        let names = Vec::from_iter(convert::cursor(cursor).grant.credentials);
        let conditions = &cursor.status.as_ref().unwrap().conditions;
        format!("{} {}", names.join(","), conditions.last().unwrap().reason)
    };
    world.observed.cursors.iter().map(line).collect()
}

fn edit(world: &mut World, index: usize) -> &mut Cursor {
    Arc::make_mut(&mut world.observed.cursors[index])
}

#[test]
fn without_a_pod_cursors_show_what_they_will_have_and_follow_an_edit() {
    let mut world = World::new(json!({"credentials": [credential("shop"), credential("mail")]}));
    for (name, parent, credentials) in [
        ("lead", None, json!(["shop"])),
        ("child", Some("lead"), json!(["shop", "mail"])),
        ("plain", Some("lead"), json!([])),
        ("typo", None, json!(["shpo"])),
    ] {
        let spec = json!({"workspace": "demo", "parent": parent, "credentials": credentials});
        add(&mut world, name, spec, Value::Null);
    }
    let expected = [
        "shop Granted",
        "shop NotGrantedToParent",
        " TokenIssued",
        "shpo CredentialNotFound",
    ];
    assert_eq!(shown(&mut world), expected);

    edit(&mut world, 0).spec.credentials = vec!["mail".into()];
    let expected = ["mail Granted", "mail NotGrantedToParent"];
    assert_eq!(shown(&mut world)[..2], expected);
}

#[test]
fn a_cursor_gets_no_namesake_in_a_workspace_that_it_was_not_declared_for() {
    let mut world = running_with(&["shop"]);
    for (name, mut spec, member) in [
        ("own", json!({"workspace": "demo"}), None),
        ("claimer", json!({"pool": "ready"}), Some("demo")),
        ("guest", json!({"workspace": "first"}), None),
        ("pool-guest", json!({"pool": "ready"}), Some("first")),
    ] {
        spec["credentials"] = json!(["shop"]);
        let status = json!({"workspace": "demo", "member": member, "color": "#000000"});
        add(&mut world, name, spec, status);
    }
    let declared = world.declared();
    let sent = declared.all_cursors().map(|it| it.credentials.len());
    assert_eq!(Vec::from_iter(sent), [1, 1, 0, 0]);
    assert_eq!(shown(&mut world)[2..], [" Transferred"; 2]);
}

#[test]
fn a_mirror_shows_what_its_pod_granted_and_says_that_an_edit_does_nothing() {
    let mut world = running_with(&["shop", "mail"]);
    let metadata = json!({"namespace": "team", "name": "made"});
    let object = json!({"metadata": metadata, "spec": {"workspace": "demo", "credentials": ["shop", "No.Name"]}});
    let cursor = convert::cursor(&from_value(object).unwrap());
    let snapshot = Arc::make_mut(world.observed.link.snapshot.as_mut().unwrap());
    let id = cursor.id.clone();
    let report = CursorReport { cursor, uid: None };
    snapshot.cursors.insert(id, report.into());
    assert_eq!(shown(&mut world), ["shop Granted"]);

    edit(&mut world, 0).spec.credentials = vec!["mail".into()];
    assert!(world.declared().cursors[0].credentials.is_empty());
    world.observed.link = LinkState::default();
    assert_eq!(shown(&mut world), ["shop Mirrored"]);
}

#[test]
fn an_older_pod_creates_no_cursor_without_its_credentials_and_keeps_those_that_it_has() {
    let mut world = running_with(&["shop"]);
    world.report().unwrap().knows_credentials = false;
    let spec = json!({"workspace": "demo", "credentials": ["shop"]});
    add(&mut world, "new", spec.clone(), Value::Null);
    add(&mut world, "edited", spec, json!({"color": "#000000"}));
    let declared = world.declared();
    assert_eq!(declared.newer_cursors[0].id.name(), "new");
    assert_eq!(declared.cursors[0].id.name(), "edited");

    store_statuses(&mut world);
    let reasons = |index: usize| {
        let status = world.observed.cursors[index].status.as_ref().unwrap();
        Vec::from_iter(status.conditions.iter().map(|it| it.reason.as_str()))
    };
    assert_eq!(reasons(0), ["PodOutdated", "PodOutdated"]);
    assert_eq!(reasons(1), ["TokenIssued", "PodOutdated"]);
}
