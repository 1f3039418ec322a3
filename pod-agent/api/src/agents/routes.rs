//! The rows of the routes table for sessions, modules and autonomy. No cursor may call any of them,
//! so an agent cannot answer its own permission requests or change its policy.

use http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use super::*;
use crate::routes::{People, Route};
use crate::{List, Role};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct AgentEventsQuery {
    /// Only events with a higher id. `Last-Event-ID` wins. Default: the whole current transcript.
    pub after: Option<u64>,
}

/// These routes also answer under `/api/`. For such a path, with or without a query, its `/v1/` form.
pub fn unaliased(path: &str) -> Option<String> {
    let rest = path.strip_prefix("/api/")?;
    let segments: Vec<_> = rest.split('?').next()?.split('/').collect();
    matches!(
        segments[..],
        ["autonomy"] | ["modules", ..] | ["workspaces", _, "agent", ..]
    )
    .then(|| format!("/v1/{rest}"))
}

pub(crate) fn routes() -> Vec<Route> {
    [installation(), session(), autonomy()].concat()
}

macro_rules! agent {
    ($rest:literal) => {
        concat!("/v1/workspaces/{id}/agent", $rest)
    };
}

fn get(path: &'static str, summary: &'static str) -> Route {
    Route::new(Method::GET, path, Role::Viewer, summary)
}

fn installation() -> Vec<Route> {
    let read = |path, summary| get(path, summary).people(People::SignedIn).never_wakes();
    let switch = |path, summary| {
        Route::new(Method::PUT, path, Role::Admin, summary)
            .never_wakes()
            .takes::<SetEnabled>()
    };
    vec![
        read("/v1/modules", "List agent modules").gives::<List<Module>>(),
        switch(
            "/v1/modules/{id}",
            "Switch a module on or off, for every namespace",
        )
        .gives::<Module>(),
        read("/v1/autonomy", "Read the autonomy checklist").gives::<Autonomy>(),
        switch(
            "/v1/autonomy",
            "Switch autonomy on or off, for every namespace",
        )
        .gives::<Autonomy>(),
    ]
}

fn session() -> Vec<Route> {
    let post = |path, summary| {
        Route::new(Method::POST, path, Role::Operator, summary).gives::<AgentSession>()
    };
    vec![
        get(agent!(""), "Read its session, agents and history").gives::<AgentOverview>(),
        post(agent!(""), "Start a session, replacing the current one").takes::<StartSession>(),
        Route {
            method: Method::DELETE,
            ..post(agent!(""), "Stop the session")
        },
        post(
            agent!("/sessions/{sid}/resume"),
            "Resume a session from the history",
        ),
        post(agent!("/messages"), "Begin a turn")
            .takes::<Prompt>()
            .status(202),
        post(agent!("/cancel"), "Cancel the turn or the sign-in"),
        post(agent!("/permissions"), "Answer a permission request").takes::<PermissionAnswer>(),
        post(agent!("/authenticate"), "Run the module's login command").status(202),
        Route::new(
            Method::GET,
            agent!("/login"),
            Role::Operator,
            "Read the sign-in's link and device code",
        )
        .gives::<SignIn>(),
        post(
            agent!("/login/code"),
            "Give the login command a pasted code",
        )
        .takes::<LoginCode>()
        .status(202),
        get(
            agent!("/events"),
            "Follow the session; each `data` is an `AgentEvent`",
        )
        .query::<AgentEventsQuery>()
        .gives_other("text/event-stream"),
    ]
}

fn autonomy() -> Vec<Route> {
    let act = |method, path, summary| Route::new(method, path, Role::Operator, summary);
    let set = |path, summary| Route::new(Method::PUT, path, Role::Admin, summary);
    let host =
        set(agent!("/host-connection"), "Connect it to GitHub").gives::<HostConnectionStatus>();
    vec![
        get(agent!("/binding"), "Read its bound agent").gives::<Binding>(),
        set(agent!("/binding"), "Bind or unbind an agent")
            .takes::<Binding>()
            .gives::<Binding>(),
        get(agent!("/policy"), "Read its policy").gives::<Policy>(),
        set(agent!("/policy"), "Replace its policy")
            .takes::<Policy>()
            .gives::<Policy>(),
        get(agent!("/role"), "Read its role").gives::<AgentRole>(),
        set(
            agent!("/role"),
            "Replace its role, from the next session on",
        )
        .takes::<AgentRole>()
        .gives::<AgentRole>(),
        get(agent!("/host-connection"), "Read its connection to GitHub")
            .gives::<HostConnectionStatus>(),
        Route {
            method: Method::DELETE,
            summary: "Disconnect it from GitHub",
            ..host.clone()
        },
        host.takes::<HostConnection>(),
        get(agent!("/autonomy"), "Read its checklist").gives::<Activation>(),
        act(
            Method::PUT,
            agent!("/autonomy"),
            "Activate or deactivate its loop",
        )
        .takes::<SetActivation>()
        .gives::<Activation>(),
        get(agent!("/loop"), "Read its loop's state and recent runs").gives::<LoopReport>(),
        act(Method::POST, agent!("/loop"), "Look at the queue now")
            .gives::<LoopReport>()
            .status(202),
        act(
            Method::DELETE,
            agent!("/loop"),
            "Cancel the run, and deactivate the loop",
        )
        .gives::<LoopReport>(),
    ]
}
