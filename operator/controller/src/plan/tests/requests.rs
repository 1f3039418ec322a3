use agora_api::Code;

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
