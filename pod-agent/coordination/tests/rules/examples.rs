use std::time::Duration;

use agora_api::link::{DeclaredCursor, Ending};
use agora_api::token::TokenHash;
use agora_api::tools::Tool;
use agora_api::{
    Actor, Code, CursorBudget, CursorStatus, Grant, Permission, Surface, TabId, WindowId,
    check_name,
};
use agora_coordination::{Recruit, Saved, Team, cursor_name};

use crate::{LIMITS, START, agent, recruit, team};

const MINUTE: Duration = Duration::from_secs(60);

fn family() -> Team {
    let mut team = team("demo");
    for (id, parent) in [("lead", None), ("one", Some("lead")), ("two", Some("lead"))] {
        team.spawn(recruit(id, parent), START).unwrap();
    }
    team
}

fn status(team: &Team, id: &str) -> CursorStatus {
    team.record(&id.into()).unwrap().cursor.status
}

pub fn object(id: &str, parent: Option<&str>) -> DeclaredCursor {
    DeclaredCursor {
        id: id.into(),
        uid: format!("uid-{id}"),
        mirror: false,
        goal: String::new(),
        permissions: None,
        credentials: [].into(),
        parent: parent.map(Into::into),
        budget: None,
        paused: false,
        launch: None,
        worktree: None,
        launched: None,
    }
}

pub fn declare(team: &mut Team, objects: &[DeclaredCursor]) {
    team.declare(objects, |object| TokenHash::of(&object.uid), START);
}

#[test]
fn a_cursor_reaches_descendants_and_can_also_message_its_parent() {
    let mut team = family();
    assert_eq!(
        team.find(&agent("one"), &"two".into()).unwrap_err().code,
        Code::Forbidden
    );
    assert_eq!(
        team.find(&agent("one"), &"lead".into()).unwrap_err().code,
        Code::Forbidden
    );
    assert_eq!(
        team.send(&agent("one"), &"two".into(), "psst".into(), START)
            .unwrap_err()
            .code,
        Code::Forbidden
    );
    team.send(&agent("one"), &"parent".into(), "found it".into(), START)
        .unwrap();
    assert_eq!(
        team.read_inbox(&"lead".into(), None).unwrap()[0].text,
        "found it"
    );
    assert_eq!(team.read_inbox(&"lead".into(), None).unwrap(), []);
    assert_eq!(team.read_inbox(&"lead".into(), Some(0)).unwrap().len(), 1);
}

#[test]
fn a_full_inbox_refuses_instead_of_dropping() {
    let mut team = family();
    let send = |team: &mut Team| team.send(&Actor::Admin, &"one".into(), "hello".into(), START);
    (0..100).for_each(|_| drop(send(&mut team).unwrap()));
    assert_eq!(send(&mut team).unwrap_err().code, Code::LimitReached);
    assert_eq!(team.read_inbox(&"one".into(), None).unwrap().len(), 100);
    assert_eq!(send(&mut team).unwrap().id, 101);
}

#[test]
fn a_budget_binds_the_whole_subtree() {
    let mut team = team("demo");
    let budget = CursorBudget {
        max_cursors: Some(1),
        max_depth: Some(2),
    };
    team.spawn(
        Recruit {
            budget,
            ..recruit("a", None)
        },
        START,
    )
    .unwrap();
    team.spawn(recruit("b", Some("a")), START).unwrap();
    team.spawn(recruit("c", Some("b")), START).unwrap();
    assert!(
        team.spawn(recruit("d", Some("b")), START)
            .unwrap_err()
            .message
            .contains("max_cursors")
    );
    assert!(
        team.spawn(recruit("d", Some("c")), START)
            .unwrap_err()
            .message
            .contains("max_depth")
    );
}

#[test]
fn a_child_cannot_escape_its_parents_role() {
    let mut team = team("demo");
    let grant = Grant {
        tools: Some(vec!["cursor_*".into()]),
        task: true,
        ..Permission::defaults().into()
    };
    team.spawn(
        Recruit {
            grant,
            ..recruit("a", None)
        },
        START,
    )
    .unwrap();
    let child = team.spawn(recruit("b", Some("a")), START).unwrap();
    let allowed = |tool| Tool::named(tool).unwrap().check(&child.grant).is_ok();
    assert_eq!(
        ["cursor_report", "browser_eval", "complete_task"].map(allowed),
        [true, false, false]
    );
}

#[test]
fn a_parent_cannot_undo_a_persons_pause() {
    let mut team = family();
    team.pause(&Actor::Human("on-call".into()), &"one".into())
        .unwrap();
    assert_eq!(
        team.resume(&agent("lead"), &"one".into()).unwrap_err().code,
        Code::Forbidden
    );
}

#[test]
fn a_tabs_lock_keeps_others_from_locking_its_window() {
    let mut team = family();
    let (tab, window) = (Surface::Tab(TabId(1)), Surface::Window(WindowId(9)));
    let lock = team
        .acquire(&agent("one"), tab, &[window], MINUTE, START)
        .unwrap();
    assert_eq!(
        team.acquire(&agent("two"), window, &[tab], MINUTE, START)
            .unwrap_err()
            .lock,
        Some(lock.into())
    );
    team.acquire(&agent("two"), window, &[tab], MINUTE, START + MINUTE)
        .unwrap();
}

#[test]
fn objects_may_be_declared_in_any_order_and_deleting_one_cancels_its_subtree() {
    let mut team = team("demo");
    declare(&mut team, &[object("child", Some("parent"))]);
    assert_eq!(team.records().count(), 0);
    declare(
        &mut team,
        &[object("child", Some("parent")), object("parent", None)],
    );
    team.spawn(recruit("spawned", Some("child")), START)
        .unwrap();
    declare(
        &mut team,
        &[object("child", Some("parent")), object("parent", None)],
    );
    assert_eq!(team.live().count(), 3);
    declare(&mut team, &[object("child", Some("parent"))]);
    assert_eq!(team.live().count(), 0);
}

#[test]
fn deleting_an_ended_cursors_object_cancels_those_below_it() {
    let mut team = team("demo");
    declare(&mut team, &[object("parent", None)]);
    team.spawn(recruit("child", Some("parent")), START).unwrap();
    team.complete(&"parent".into(), 1.into(), START).unwrap();
    declare(&mut team, &[object("parent", None)]);
    assert_eq!(team.live().count(), 1);
    declare(&mut team, &[]);
    assert_eq!(status(&team, "child"), CursorStatus::Cancelled);
}

#[test]
fn the_apis_pause_holds_until_the_spec_changes() {
    let mut team = team("demo");
    let paused = [DeclaredCursor {
        paused: true,
        ..object("a", None)
    }];
    declare(&mut team, &paused);
    team.resume(&Actor::Admin, &"a".into()).unwrap();
    declare(&mut team, &paused);
    assert_eq!(status(&team, "a"), CursorStatus::Pending);
    declare(&mut team, &[object("a", None)]);
    declare(&mut team, &paused);
    assert_eq!(status(&team, "a"), CursorStatus::Paused);
}

#[test]
fn an_object_made_again_is_a_new_cursor_with_a_new_token() {
    let mut team = team("demo");
    declare(&mut team, &[object("a", None)]);
    team.complete(&"a".into(), 1.into(), START).unwrap();
    declare(
        &mut team,
        &[DeclaredCursor {
            uid: "second".into(),
            ..object("a", None)
        }],
    );
    assert_eq!(status(&team, "a"), CursorStatus::Pending);
    assert!(team.by_token(&TokenHash::of("uid-a")).is_none());
}

#[test]
fn old_results_are_forgotten_but_never_a_declared_cursors() {
    let mut team = team("demo");
    declare(&mut team, &[object("declared", None)]);
    team.complete(&"declared".into(), 1.into(), START).unwrap();
    // A restart, after which cursors end before Kubernetes has declared anything.
    let mut team = Team::new(
        "demo".into(),
        LIMITS,
        Saved {
            cursors: team.records().cloned().collect(),
            ..Saved::default()
        },
    );
    for n in 1..=520 {
        let cursor = team.spawn(recruit(&format!("c{n}"), None), START).unwrap();
        team.complete(&cursor.id, 1.into(), START + Duration::from_secs(n))
            .unwrap();
    }
    assert_eq!(
        ["declared", "c20", "c21"].map(|id| team.record(&id.into()).is_ok()),
        [true, false, true]
    );
}

#[test]
fn any_label_gives_a_kubernetes_name() {
    for label in [
        "Flight Finder #2",
        "",
        "調査",
        "-",
        &"long name ".repeat(20),
    ] {
        check_name("name", &cursor_name(label, u32::MAX)).unwrap();
    }
    assert_eq!(cursor_name("Flight Finder #2", 0), "flight-finder-2-bbbbbb");
}

#[test]
fn a_cursor_that_was_launched_before_is_created_as_it_ended_and_its_children_carry_on() {
    let mut team = team("demo");
    let done = Ending {
        status: CursorStatus::Done,
        result: Some(12.into()),
        reason: None,
    };
    let finished = |id, parent| DeclaredCursor {
        launched: Some(done.clone()),
        ..object(id, parent)
    };
    let mut objects = vec![finished("lead", None)];
    objects.extend(["a", "b", "c", "d"].map(|id| finished(id, Some("lead"))));
    objects.push(object("helper", Some("lead")));

    let to_run = team.declare(&objects, |object| TokenHash::of(&object.uid), START);
    assert_eq!(to_run, ["helper".into()]);
    assert_eq!(
        team.live()
            .map(|record| record.id().as_str())
            .collect::<Vec<_>>(),
        ["helper"]
    );
    assert_eq!(
        team.record(&"lead".into()).unwrap().cursor.result,
        Some(12.into())
    );
}

#[test]
fn a_tree_is_its_roots_and_ends_with_it() {
    let mut team = family();
    team.spawn(recruit("stranger", None), START).unwrap();
    let tree = team.tree_of(&"lead".into());
    assert_eq!(team.tree_of(&"two".into()), tree);
    assert_ne!(team.tree_of(&"stranger".into()), tree);
    team.forget(&"lead".into(), "deleted", START);
    team.spawn(recruit("lead", None), START + MINUTE).unwrap();
    assert_ne!(team.tree_of(&"lead".into()), tree);
}

#[test]
fn the_copy_that_an_interrupted_transfer_left_is_replaced_by_the_next_or_dismissed() {
    let (mut source, mut other) = (family(), team("other"));
    let first = source.prepare_departure(&"one".into(), None).unwrap();
    other.adopt(first.clone(), START).unwrap();
    source.stay(&first.cursors);
    source
        .send(
            &Actor::Admin,
            &"one".into(),
            "sent in between".into(),
            START,
        )
        .unwrap();

    other
        .adopt(
            source.prepare_departure(&"one".into(), None).unwrap(),
            START,
        )
        .unwrap();
    assert_eq!(other.read_inbox(&"one".into(), None).unwrap().len(), 1);

    source.dismiss(&first.cursors, START);
    assert!(
        source.record(&"one".into()).is_ok(),
        "a cursor that is leaving was dismissed"
    );
    other.dismiss(&first.cursors, START);
    assert_eq!(other.records().count(), 0);
}
