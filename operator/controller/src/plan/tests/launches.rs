use agora_api::{
    CursorStatus as Status,
    link::{CursorReport, Ending},
};
use agora_crds::{Cursor, CursorPhase, label};

use super::*;
use crate::plan::cursors::{Change, changes};

fn with_agent() -> World {
    let mut world = World::running(json!({}));
    let spec = json!({"workspace": "demo", "launch": {"adapter": "command", "command": ["pay"]}});
    let metadata = json!({"namespace": "team", "name": "payer", "uid": "first"});
    world.observed.cursors.push(
        from_value::<Cursor>(json!({"metadata": metadata, "spec": spec}))
            .unwrap()
            .into(),
    );
    store_cursors(&mut world);
    world
}

/// Returns whether anything was written.
fn store_cursors(world: &mut World) -> bool {
    let mut stored = Vec::new();
    for change in changes(&world.observed) {
        let Change::Keep {
            cursor,
            note,
            status,
            ..
        } = change
        else {
            continue;
        };
        let mut cursor = Cursor::clone(&cursor);
        cursor
            .annotations_mut()
            .extend(note.map(|note| (annotation::LAUNCHED.to_owned(), note)));
        stored.push(Arc::new(Cursor {
            status: Some(*status),
            ..cursor
        }));
    }
    let before = std::mem::replace(&mut world.observed.cursors, stored);
    json!(before) != json!(world.observed.cursors)
}

fn report(world: &mut World, status: Status, result: Value) {
    let cursor = json!({
        "id": "team.payer", "workspace": "team.demo", "name": "payer", "goal": "", "permissions": [], "status": status,
        "color": "#000000", "created_at": NOW, "result": result, "ended_at": status.has_ended().then_some(NOW),
    });
    let report = CursorReport {
        cursor: from_value(cursor).unwrap(),
        uid: world.observed.cursors[0].uid(),
    };
    Arc::make_mut(world.observed.link.snapshot.as_mut().unwrap())
        .cursors
        .insert("team.payer".into(), report.into());
    store_cursors(world);
    assert!(
        !store_cursors(world),
        "the Cursor is written again and again"
    );
}

fn told(world: &World) -> Option<Ending> {
    world.declared().cursors.remove(0).launched
}

#[test]
fn an_agent_that_finished_keeps_its_result_when_its_workspace_is_made_again_or_restored() {
    let mut world = with_agent();
    report(&mut world, Status::Done, json!({"paid": 12}));
    let mut unannotated = world.successor(json!({}));
    Arc::make_mut(&mut unannotated.observed.cursors[0])
        .annotations_mut()
        .clear();

    for mut next in [world.successor(json!({})), world.restored(), unannotated] {
        assert_eq!(
            told(&next),
            Some(Ending {
                status: Status::Done,
                result: Some(json!({"paid": 12})),
                reason: None
            })
        );
        store_cursors(&mut next);
        assert_eq!(next.observed.cursors[0].phase(), CursorPhase::Done);
        next.wake();
        next.finish();
        report(&mut next, Status::Done, Value::Null);
        assert_eq!(
            next.observed.cursors[0].status.as_ref().unwrap().result,
            Some(json!({"paid": 12}))
        );
    }
}

#[test]
fn an_agent_that_was_cut_short_fails_and_one_that_never_ran_is_launched() {
    let mut world = with_agent();
    assert_eq!(told(&world.restored()), None);
    report(&mut world, Status::Running, Value::Null);
    for next in [world.successor(json!({})), world.restored()] {
        assert_eq!(told(&next).unwrap().status, Status::Failed);
    }
}

#[test]
fn large_results_do_not_make_a_declaration_too_large() {
    let mut world = with_agent();
    report(&mut world, Status::Done, json!("x".repeat(60_000)));
    world.observed.cursors = vec![world.observed.cursors[0].clone(); 200];
    let declared = world.declared();
    assert!(
        declared
            .cursors
            .iter()
            .all(|cursor| cursor.launched.as_ref().unwrap().status == Status::Done)
    );
    assert!(json!(declared).to_string().len() < 1 << 20);
}

#[test]
fn a_restored_mirror_is_deleted() {
    let mut world = with_agent();
    Arc::make_mut(&mut world.observed.cursors[0])
        .labels_mut()
        .insert(label::MIRROR.into(), "true".into());
    assert!(matches!(
        changes(&world.restored().observed)[..],
        [Change::Forget(_)]
    ));
}
