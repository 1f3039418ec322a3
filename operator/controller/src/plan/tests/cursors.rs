use agora_api::{CursorId, link::CursorReport};

use super::*;
use crate::plan::cursors::{Change, changes};

#[test]
fn a_mirror_that_is_deleted_before_the_pod_hears_of_it_is_declared_once_and_not_made_again() {
    let (mut world, id) = (World::running(json!({})), CursorId::from("team.child"));
    let cursor = json!({
        "id": id, "workspace": "team.demo", "name": "child", "goal": "", "permissions": [], "status": "running",
        "color": "#000000", "created_at": NOW,
    });
    let report = |world: &mut World, uid: Option<&str>| {
        let report = CursorReport {
            cursor: from_value(cursor.clone()).unwrap(),
            uid: uid.map(Into::into),
        };
        Arc::make_mut(world.observed.link.snapshot.as_mut().unwrap())
            .cursors
            .insert(id.clone(), report.into());
    };
    let told = |world: &World| {
        world
            .declared()
            .cursors
            .into_iter()
            .map(|it| it.uid)
            .collect::<Vec<_>>()
    };

    report(&mut world, None);
    let Some(Change::Mirror(mut mirror)) = changes(&world.observed).pop() else {
        panic!("no mirror was planned")
    };
    mirror.metadata.uid = Some("first".into());
    world
        .observed
        .link
        .new_mirrors
        .insert(id.clone(), mirror.clone().into());
    world.observed.cursors.push(mirror.into());
    assert_eq!(told(&world), ["first"]);

    world.observed.cursors.clear();
    assert!(changes(&world.observed).is_empty());
    assert_eq!(told(&world), ["first"]);

    report(&mut world, Some("first"));
    world.observed.link.new_mirrors.clear();
    assert!(changes(&world.observed).is_empty() && told(&world).is_empty());
}
