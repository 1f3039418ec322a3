use agora_api::{
    Code,
    link::{Reply, Request},
};

use super::*;
use crate::plan::requests::*;

fn asked(config: Value) -> agora_api::NewWorkspace {
    from_value(json!({"name": "new", "config": config})).unwrap()
}

#[test]
fn a_workspace_that_an_agent_creates_has_no_more_than_the_agents_own() {
    let repository = json!({"url": "https://git/a", "secretName": "token"});
    let asker = workspace(
        "demo",
        json!({"sandbox": true, "budget": {"memoryMb": 512}, "repository": repository}),
    );
    let spec = created_spec(
        &asker,
        &asked(json!({"budget": {"memory_mb": 9000}, "width": 640})),
    )
    .unwrap();
    assert_eq!(
        (
            spec.sandbox,
            spec.budget.memory_mb,
            spec.width,
            spec.repository
        ),
        (true, 512, 640, None)
    );
    assert_eq!(
        created_spec(&asker, &asked(json!({"profile": "finance"})))
            .unwrap_err()
            .code,
        Code::Forbidden
    );
    assert_eq!(
        local_name(&asker, &"elsewhere.new".into())
            .unwrap_err()
            .code,
        Code::Forbidden
    );
}

#[test]
fn an_agent_takes_no_data_that_a_deleted_workspace_left() {
    let asker = workspace("demo", json!({}));
    let reusing = agora_api::NewWorkspace {
        reuse_data: true,
        ..asked(json!({}))
    };
    assert_eq!(
        created_spec(&asker, &reusing).unwrap_err().code,
        Code::Forbidden
    );
    let left = objects::workspace_claim(&workspace("new", json!({})), &settings(&[]));
    let new = requested_workspace(&asker, "1", "new", Default::default());
    assert_eq!(
        check_room(&new, &[], &[left.into()], 20).unwrap_err().code,
        Code::Conflict
    );
}

#[test]
fn the_volume_of_an_agents_deleted_workspace_keeps_its_place_in_the_quota() {
    let asker = workspace("demo", json!({}));
    let made = |name| requested_workspace(&asker, name, name, Default::default());
    let claim_of =
        |workspace: &Workspace| Arc::new(objects::workspace_claim(workspace, &settings(&[])));
    let claims = [
        claim_of(&asker),
        claim_of(&made("live")),
        claim_of(&made("expired")),
    ];
    let workspaces = [asker.clone().into(), made("live").into()];
    assert_eq!(check_room(&made("new"), &workspaces, &claims, 3), Ok(()));
    assert_eq!(
        check_room(&made("new"), &workspaces, &claims, 2)
            .unwrap_err()
            .code,
        Code::LimitReached
    );
}

fn fork(name: &str) -> Request {
    Request::Fork {
        name: name.into(),
        permissions: Default::default(),
        tree: None,
    }
}

/// Makes each object that the planner asks for, until it replies.
fn reply(
    observed: &mut ObservedNamespace,
    id: &str,
    request: &Request,
) -> agora_api::Result<Reply> {
    for _ in 0..3 {
        match answer(observed, id, request) {
            Answer::Reply(reply) => return reply,
            Answer::CreateWorkspace(mut workspace) => {
                workspace.metadata.uid = Some(format!("workspace {id}"));
                observed.workspaces.push(workspace.into());
            }
            Answer::CreateCursor(mut cursor) => {
                cursor.metadata.uid = Some(format!("cursor {id}"));
                observed.cursors.push(cursor.into());
            }
            other => panic!("a creation has no use for {other:?}"),
        }
    }
    panic!("there was no reply after three rounds");
}

#[test]
fn a_repeated_request_gets_the_same_token_and_another_request_for_the_name_gets_none() {
    let mut observed = namespace(&[]);
    let first = reply(&mut observed, "1", &fork("new"));
    assert!(matches!(&first, Ok(Reply::Created(created)) if created.token.is_some()));
    assert_eq!(reply(&mut observed, "1", &fork("new")), first);
    assert_eq!(observed.cursors.len(), 1);

    let other = reply(&mut observed, "2", &fork("new"));
    assert_eq!(other.unwrap_err().code, Code::Conflict);
}

#[test]
fn the_request_that_fills_the_quota_is_answered_and_the_next_is_refused() {
    let mut observed = namespace(&["--agent-quota=1"]);
    assert!(reply(&mut observed, "1", &fork("first")).is_ok());
    let second = reply(&mut observed, "2", &fork("second"));
    assert_eq!(second.unwrap_err().code, Code::LimitReached);
}
