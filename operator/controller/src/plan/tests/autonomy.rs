use agora_api::agents::Delivery;

use super::credentials::store;
use super::*;

fn running_loop(connection: Value) -> World {
    let mut world = World::running(json!({}));
    let spec = json!({
        "repository": {"url": "https://github.com/a/b", "secretName": "github-login"},
        "autonomy": {"hostConnection": connection},
    });
    world.workspace().spec = workspace("any", spec).spec;
    world
}

#[test]
fn a_token_reaches_a_pod_in_the_form_that_every_version_reads_and_nothing_is_delivered_unasked() {
    let mut world = running_loop(json!({"repository": "a/b", "secretName": "github-login"}));
    store(&mut world, "github", [("token", "t")]);
    let autonomy = world.declared().agents.autonomy;
    assert_eq!(
        json!(autonomy.host_connection),
        json!({"url": null, "repository": "a/b", "token": "t"})
    );
    assert_eq!(autonomy.delivery, Delivery::None);
}

#[test]
fn an_app_travels_where_an_older_pod_does_not_read_it() {
    let connection =
        json!({"repository": "a/b", "secretName": "github-login", "assignee": "robot"});
    let mut world = running_loop(connection);
    store(
        &mut world,
        "github",
        [("appId", "7\n"), ("privateKey", "pem")],
    );
    let agents = world.declared().agents;
    let app = agents.repository.unwrap().app.unwrap();
    assert_eq!((app.id.as_str(), app.private_key.expose()), ("7", "pem"));
    assert_eq!(agents.autonomy.host_connection, None);
    assert_eq!(
        agents.autonomy.newer_host_connection.unwrap().app,
        Some(app)
    );

    store(&mut world, "github", [("appId", "7")]);
    let problem = world.declared().agents.autonomy.host_problem.unwrap();
    assert!(problem.ends_with("nor both appId and privateKey"));
}
