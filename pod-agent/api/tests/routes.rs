//! The facts in each row of the route catalogue agree with one another.

use agora_api::routes::{Action, Route, RouteId, Target};
use http::Method;
use schemars::SchemaGenerator;

#[test]
fn every_id_has_a_row_that_its_method_and_path_find() {
    assert_eq!(Route::all().len(), RouteId::ALL.len());
    for &id in RouteId::ALL {
        let route = id.route();
        assert_eq!(route.id, id);
        assert_eq!(Route::find(&route.method, route.path).unwrap().id, id);
    }
}

/// The gateway checks RBAC on the target, so a wrong one would check the wrong workspace.
#[test]
fn each_target_agrees_with_its_url() {
    for route in Route::all() {
        let has_workspace_query = route.query.is_some_and(|query| {
            let schema = query(&mut SchemaGenerator::default());
            schema.pointer("/properties/workspace").is_some()
        });
        let expected = if route.path.starts_with("/v1/workspaces/{id}") {
            Target::WorkspaceInPath
        } else if route.path.starts_with("/v1/cursors/{id}") {
            Target::CursorInPath
        } else if has_workspace_query {
            Target::WorkspaceInQuery
        } else {
            Target::NotInUrl
        };
        assert_eq!(route.target, expected, "{:?}", route.id);
    }
}

/// A route that is wrongly said to change nothing would escape both a pause and the audit log.
#[test]
fn each_action_agrees_with_its_method() {
    for route in Route::all() {
        let expected = match route.id {
            RouteId::SpeakMcp | RouteId::CallTool => Action::CallTool,
            RouteId::WaitForCursor => Action::Read,
            // A WebSocket always begins with a GET.
            RouteId::SpeakCdp => Action::Change,
            _ if route.method != Method::GET => Action::Change,
            _ if route.wakes || route.reads_history => Action::Read,
            _ => Action::Describe,
        };
        assert_eq!(route.action, expected, "{:?}", route.id);
    }
}
