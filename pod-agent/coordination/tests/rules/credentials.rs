use agora_api::link::DeclaredCursor;
use agora_api::{CredentialNames, MAX_CREDENTIALS};
use agora_coordination::{Saved, Team};

use crate::examples::{declare, object};
use crate::{LIMITS, START, recruit, team};

fn names(names: &str) -> CredentialNames {
    names.split_whitespace().map(Into::into).collect()
}

fn spawn(team: &mut Team, id: &str, parent: Option<&str>, asked: &str) {
    let mut recruit = recruit(id, parent);
    recruit.grant.credentials = names(asked);
    team.spawn(recruit, START).unwrap();
}

fn manifest(id: &str, parent: Option<&str>, asked: &str) -> DeclaredCursor {
    DeclaredCursor {
        credentials: names(asked),
        ..object(id, parent)
    }
}

fn granted(team: &Team, id: &str) -> CredentialNames {
    let record = team.record(&id.into()).unwrap();
    record.cursor.grant.credentials.clone()
}

#[test]
fn a_child_has_at_most_its_parents_credentials_wherever_it_is_moved() {
    let mut team = team("demo");
    spawn(&mut team, "lead", None, "bank shop");
    spawn(&mut team, "other", None, "shop mail");
    spawn(&mut team, "child", Some("lead"), "bank shop mail");
    spawn(&mut team, "grandchild", Some("child"), "bank");
    assert_eq!(granted(&team, "child"), names("bank shop"));

    team.reparent(&"child".into(), &"other".into()).unwrap();
    team.reparent(&"child".into(), &"lead".into()).unwrap();
    assert_eq!(granted(&team, "child"), names("shop"));
    assert_eq!(granted(&team, "grandchild"), names(""));
}

#[test]
fn an_edit_of_a_manifest_reaches_descendants_even_through_a_cursor_that_has_ended() {
    let mut team = team("demo");
    let objects = |asked| {
        [
            manifest("declared", Some("lead"), "bank shop"),
            manifest("lead", None, asked),
        ]
    };
    declare(&mut team, &objects("shop"));
    spawn(&mut team, "spawned", Some("declared"), "bank shop");
    declare(&mut team, &objects("bank shop"));
    assert_eq!(granted(&team, "declared"), names("bank shop"));
    assert_eq!(granted(&team, "spawned"), names("shop"));

    team.complete(&"lead".into(), 1.into(), START).unwrap();
    declare(&mut team, &objects("bank"));
    assert_eq!(granted(&team, "declared"), names("bank"));
    assert_eq!(granted(&team, "spawned"), names(""));
}

#[test]
fn an_edit_made_while_the_pod_was_away_counts_and_a_mirror_changes_nothing() {
    let mut team = team("demo");
    spawn(&mut team, "made-here", None, "shop");
    let mirror = DeclaredCursor {
        mirror: true,
        ..manifest("made-here", None, "bank")
    };
    declare(&mut team, &[manifest("a", None, "shop"), mirror.clone()]);
    let stored = serde_json::to_string(&team.records().collect::<Vec<_>>()).unwrap();
    let saved = Saved {
        cursors: serde_json::from_str(&stored).unwrap(),
        ..Saved::default()
    };
    let mut team = Team::new("demo".into(), LIMITS, saved);
    declare(&mut team, &[manifest("a", None, ""), mirror]);
    assert_eq!(granted(&team, "a"), names(""));
    assert_eq!(granted(&team, "made-here"), names("shop"));
}

#[test]
fn no_credential_follows_a_cursor_to_another_workspace() {
    let mut here = team("here");
    let mut there = team("there");
    declare(&mut here, &[manifest("lead", None, "shop")]);
    spawn(&mut here, "child", Some("lead"), "shop");
    spawn(&mut there, "host", None, "shop");
    let parent = Some("host".into());
    let adoption = here.prepare_departure(&"lead".into(), parent).unwrap();
    there.adopt(adoption, START).unwrap();
    assert_eq!(granted(&there, "lead"), names(""));
    assert_eq!(granted(&there, "child"), names(""));
}

#[test]
fn a_manifest_grants_a_bounded_number() {
    let mut team = team("demo");
    let asked: Vec<_> = (0..=MAX_CREDENTIALS).map(|n| format!("c{n}")).collect();
    declare(&mut team, &[manifest("a", None, &asked.join(" "))]);
    assert_eq!(granted(&team, "a").len(), MAX_CREDENTIALS);
}
