//! The reference pages come from the catalogues. `UPDATE=1 cargo test -p agora-api` rewrites them.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use agora_api::routes::{Cursors, People, Route, RouteId};
use agora_api::tools::{Effect, Tool};
use agora_api::{Notice, openapi};
use serde_json::{Value, json};

const GENERATED: &str =
    "<!-- Generated from pod-agent/api by `UPDATE=1 cargo test -p agora-api`. -->";

fn check(name: &str, wanted: &str) {
    // Cargo runs tests in their package's folder. A path that was compiled in could be another checkout's.
    let path = Path::new("../../docs").join(name);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == wanted,
        "docs/{name} is stale: UPDATE=1 cargo test -p agora-api"
    );
}

fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap().into()
}

fn kind(schema: &Value) -> String {
    let names = |names: Vec<String>| {
        names
            .iter()
            .map(|name| format!("`{name}`"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    match (&schema["enum"], &schema["items"], &schema["properties"]) {
        (Value::Array(choices), _, _) => names(choices.iter().map(word).collect()),
        (_, items @ Value::Object(_), _) => format!("list of {}", kind(items)),
        (_, _, Value::Object(fields)) => {
            format!("object with {}", names(fields.keys().cloned().collect()))
        }
        _ => schema["type"].as_str().unwrap_or("any").into(),
    }
}

fn tool_section(tool: &Tool) -> String {
    let permissions: Vec<_> = tool
        .permissions
        .iter()
        .map(|permission| format!("`{permission}`"))
        .collect();
    let needs = match &permissions[..] {
        [] => "Needs no permission.".into(),
        any => format!("Needs {}.", any.join(" or ")),
    };
    let effect = if tool.effect == Effect::Input {
        " Counts as input."
    } else {
        ""
    };
    let mut text = format!(
        "\n## `{}`\n\n{} {needs}{effect}\n",
        tool.name,
        tool.description()
    );
    let schema = Value::from(tool.plain_schema());
    for (index, (name, argument)) in schema["properties"].as_object().unwrap().iter().enumerate() {
        text += if index == 0 {
            "\n| Argument | Type | Notes |\n|---|---|---|\n"
        } else {
            ""
        };
        let required = schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&json!(name)));
        let notes = [
            required.then_some("Required."),
            argument["description"].as_str(),
        ];
        writeln!(
            text,
            "| `{name}` | {} | {} |",
            kind(argument),
            notes.into_iter().flatten().collect::<Vec<_>>().join(" ")
        )
        .unwrap();
    }
    text
}

fn route_row(route: &Route) -> String {
    let people = match route.people {
        People::Anyone => "anyone".into(),
        People::SignedIn => "signed in".into(),
        People::With(role) => word(role),
    };
    let cursors = match route.cursors {
        Cursors::None => "no".into(),
        Cursors::All => "yes".into(),
        Cursors::With(any) => any
            .iter()
            .map(|permission| format!("`{permission}`"))
            .collect::<Vec<_>>()
            .join(" or "),
    };
    let (path, wakes) = (
        route
            .path
            .replace("/v1/workspaces/{id}", "W")
            .replace("{*", "{"),
        if route.wakes { "yes" } else { "no" },
    );
    format!(
        "| `{} {path}` | {} | {people} | {cursors} | {wakes} |\n",
        route.method, route.summary
    )
}

#[test]
fn the_openapi_document_is_current() {
    check("openapi.json", &format!("{:#}\n", openapi::document()));
}

/// Generated clients name their methods after these ids.
#[test]
fn every_route_has_its_own_camel_case_operation_id() {
    let document = openapi::document();
    let mut names = HashSet::new();
    for methods in document["paths"].as_object().unwrap().values() {
        for operation in methods.as_object().unwrap().values() {
            let name = operation["operationId"].as_str().unwrap();
            assert!(name.starts_with(char::is_lowercase), "{name}");
            assert!(name.chars().all(|c| c.is_ascii_alphanumeric()), "{name}");
            assert!(names.insert(name), "two operations are called {name}");
        }
    }
    assert_eq!(names.len(), RouteId::ALL.len());
}

#[test]
fn the_tool_reference_is_current() {
    let intro = "Call a tool over MCP at `/mcp`, or post the same arguments to `/v1/workspaces/{id}/tools/{tool}`. A cursor sees\n\
        only the tools that its permissions allow. Locks and a takeover refuse those that count as input.";
    check(
        "tools.md",
        &format!(
            "{GENERATED}\n# Tools\n\n{intro}\n{}",
            Tool::all().map(tool_section).collect::<String>()
        ),
    );
}

#[test]
fn the_route_reference_is_current() {
    let mut page = format!(
        "{GENERATED}\n# Routes and events\n\n[The HTTP API](api.md) has the conventions, and [openapi.json](openapi.json) the types. \
         `W` is `/v1/workspaces/{{id}}`.\n\n## Routes\n\n| Route | Does | People | Cursors | Wakes |\n|---|---|---|---|---|\n"
    );
    page.extend(Route::all().iter().map(route_row));
    page += "\n## Events\n\n| Type | Meaning |\n|---|---|\n";
    page.extend(
        Notice::types()
            .map(|(kind, meaning)| format!("| `{kind}` | {} |\n", meaning.replace('\n', " "))),
    );
    check("routes.md", &page);
}

#[test]
fn every_event_type_is_described() {
    let variants = schemars::schema_for!(Notice).to_value()["oneOf"]
        .as_array()
        .unwrap()
        .len();
    assert_eq!(Notice::types().count(), variants);
}

/// Model APIs refuse a tool whose schema is not a plain object, or that refers to definitions.
#[test]
fn every_tool_schema_is_one_that_model_apis_take() {
    for tool in Tool::all() {
        let schema = Value::from(tool.input_schema());
        assert_eq!(schema["type"], "object", "{}", tool.name);
        assert!(
            !["\"$ref\"", "\"oneOf\"", "\"allOf\""]
                .iter()
                .any(|word| schema.to_string().contains(word)),
            "{}",
            tool.name
        );
        assert!(
            schema["properties"]
                .as_object()
                .unwrap()
                .values()
                .all(Value::is_object),
            "{}",
            tool.name
        );
    }
}
