//! The OpenAPI document, made from the route and tool catalogues.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::routes::{Payload, People, Route};
use crate::stream::{StreamEvent, StreamRequest};
use crate::tools::Tool;
use crate::{Error, Notice};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for route in Route::all() {
        paths[route.path.replace("{*", "{")][route.method.as_str().to_lowercase()] =
            operation(route, &mut schemas);
    }
    // No route names these, as they travel inside streams, but clients need their types.
    schemas.subschema_for::<Notice>();
    schemas.subschema_for::<crate::agents::AgentEvent>();
    schemas.subschema_for::<StreamEvent>();
    schemas.subschema_for::<StreamRequest>();
    let mut definitions = schemas.take_definitions(true);
    definitions.insert("ToolArguments".into(), tool_arguments());
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Agora", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "bearer": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
            "schemas": definitions,
        },
    })
}

/// One route serves every tool, so clients find each tool's arguments here, under its name.
fn tool_arguments() -> Value {
    let mut tools = Map::new();
    for tool in Tool::all() {
        let mut schema = tool.plain_schema();
        schema.insert("description".into(), tool.description().into());
        tools.insert(tool.name.into(), schema.into());
    }
    let names: Vec<&str> = Tool::all().map(|tool| tool.name).collect();
    json!({
        "type": "object",
        "description": "The body of `callTool`, for each tool by its name.",
        "properties": tools,
        "required": names,
    })
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let mut operation = json!({
        "operationId": route.id.operation_id(),
        "summary": route.summary,
        "parameters": parameters(route, schemas),
        "responses": {
            route.status.to_string(): { "description": "Success", "content": content(route.reply, schemas) },
            "default": {
                "description": "A refusal or failure",
                "content": content(Payload::Json(SchemaGenerator::subschema_for::<Error>), schemas),
            },
        },
    });
    if let Some(body) = route.body {
        operation["requestBody"] = json!({ "content": content(body, schemas) });
    }
    if route.people == People::Anyone {
        operation["security"] = json!([]);
    }
    operation
}

fn parameters(route: &Route, schemas: &mut SchemaGenerator) -> Vec<Value> {
    let names = route
        .path
        .split('/')
        .filter_map(|part| Some(part.strip_prefix('{')?.trim_matches(['*', '}'])));
    let in_path =
        names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let declared = route
        .query
        .and_then(|query| query(schemas).get("properties")?.as_object().cloned());
    let mut in_query: Map<_, _> = declared.unwrap_or_default();
    if route.wakes {
        in_query.insert(
            "wake".into(),
            json!({ "enum": [0, 1], "description": "With 0, get 409 instead of waking it." }),
        );
    }
    if route.takes_query_token {
        in_query.insert("token".into(), json!({ "type": "string" }));
    }
    if route.is_live_view {
        in_query.insert(
            "mode".into(),
            json!({ "enum": ["observation"], "description": "8 frames a second." }),
        );
    }
    in_path
        .chain(
            in_query
                .into_iter()
                .map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })),
        )
        .collect()
}

fn content(payload: Payload, schemas: &mut SchemaGenerator) -> Value {
    match payload {
        Payload::Json(schema) => json!({ "application/json": { "schema": schema(schemas) } }),
        Payload::Other(media_type) => json!({ media_type: {} }),
    }
}
