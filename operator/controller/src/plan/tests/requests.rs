use agora_api::Code;
use agora_crds::{Cursor, CursorSpec};

use super::*;
use crate::plan::requests::*;

fn asked(config: Value) -> agora_api::NewWorkspace {
    from_value(json!({"name": "new", "config": config})).unwrap()
}

#[test]
fn a_workspace_that_an_agent_creates_has_no_more_than_the_agents_own() {
    let repository = json!({"url": "https://git/a", "secretName": "token"});
    let asker = workspace("demo", json!({"sandbox": true, "budget": {"memoryMb": 512}, "repository": repository}));
    let spec = created_spec(&asker, &asked(json!({"budget": {"memory_mb": 9000}, "width": 640}))).unwrap();
    assert_eq!((spec.sandbox, spec.budget.memory_mb, spec.width, spec.repository), (true, 512, 640, None));
    assert_eq!(created_spec(&asker, &asked(json!({"profile": "finance"}))).unwrap_err().code, Code::Forbidden);
    assert_eq!(local_name(&asker, &"elsewhere.new".into()).unwrap_err().code, Code::Forbidden);
}

#[test]
fn a_cursor_leaves_a_sandbox_only_for_a_workspace_made_from_it() {
    let asker = workspace("demo", json!({"sandbox": true}));
    let mut own = requested_workspace(&asker, "1", "own", Default::default());
    own.metadata.creation_timestamp = Some(Time(NOW));
    assert_eq!(check_destination(&asker, &own, &settings(&[])), Ok(()));
    assert_eq!(
        check_destination(&asker, &workspace("trusted", json!({})), &settings(&[])).unwrap_err().code,
        Code::Forbidden
    );
}

#[test]
fn a_pod_cannot_move_another_workspaces_cursor() {
    let (asker, to) = (workspace("demo", json!({})), workspace("to", json!({})));
    let cursor_in =
        |workspace: &str| Cursor::new("agent", CursorSpec { workspace: workspace.into(), ..Default::default() });
    assert!(check_movable(&asker, &to, &"team.agent".into(), Some(&cursor_in("demo"))).is_ok());
    assert!(check_movable(&asker, &to, &"team.agent".into(), Some(&cursor_in("third"))).is_err());
    assert!(check_movable(&asker, &to, &"elsewhere.agent".into(), None).is_err());
}
