//! Every argument of every tool is read the same in each spelling that models use. The cases come from the schemas.

use agora_api::tools::Tool;
use serde_json::{Map, Value, json};

/// Respells one value, given its schema. `None` leaves it as it is.
type Spelling = fn(&Value, &Value) -> Option<Value>;

const AS_DECLARED: Spelling = |_, _| None;

/// A value for the argument `name`, with every field given, and respelled from the inside out.
fn example(name: &str, schema: &Value, spelling: Spelling) -> Value {
    let value = match (schema["type"].as_str(), name) {
        _ if schema["enum"].is_array() => schema["enum"][1].clone(),
        (Some("object"), _) => fields(schema, spelling).into(),
        (Some("array"), _) => {
            let length = schema["minItems"].as_u64().unwrap_or(1);
            (0..length)
                .map(|_| example(name, &schema["items"], spelling))
                .collect()
        }
        (Some("integer" | "number"), _) => json!(7),
        (Some("boolean"), _) => json!(true),
        (_, "surface") => json!("tab:7"),
        (_, "type") => json!("click"),
        (_, "idle_after" | "suspend_after" | "ttl" | "keep") => json!("7s"),
        _ => json!("7"),
    };
    spelling(schema, &value).unwrap_or(value)
}

fn fields(schema: &Value, spelling: Spelling) -> Map<String, Value> {
    let properties = schema["properties"].as_object().unwrap();
    properties
        .iter()
        .map(|(name, property)| (name.clone(), example(name, property, spelling)))
        .collect()
}

/// The whole call as text, or the refusal.
fn read(tool: &Tool, arguments: impl Into<Value>) -> Result<String, String> {
    let arguments = serde_json::from_value(arguments.into()).unwrap();
    tool.parse(arguments)
        .map(|call| format!("{call:?}"))
        .map_err(|error| error.message)
}

fn call(tool: &str, arguments: Value) -> Result<String, String> {
    read(Tool::named(tool).unwrap(), arguments)
}

#[test]
fn each_spelling_of_each_argument_means_the_same() {
    let spellings: [Spelling; 7] = [
        |schema, _| (schema["type"] == "integer").then(|| json!(7.0)),
        |_, value| value.is_number().then(|| json!(" 7.0")),
        |_, value| value.is_boolean().then(|| json!("True")),
        |schema, value| {
            schema
                .get("enum")
                .map(|_| value.as_str().unwrap().to_uppercase().into())
        },
        |schema, value| (schema["type"] == "string" && value == "7").then(|| json!(7)),
        |_, value| {
            value
                .as_array()
                .filter(|items| items.len() == 1)
                .map(|items| items[0].clone())
        },
        |_, value| (value.is_array() || value.is_object()).then(|| value.to_string().into()),
    ];
    for tool in Tool::all() {
        let schema = Value::from(tool.plain_schema());
        let meant = read(tool, fields(&schema, AS_DECLARED)).unwrap();
        for spelling in spellings {
            let arguments = Value::from(fields(&schema, spelling));
            assert_eq!(
                read(tool, arguments.clone()).as_ref(),
                Ok(&meant),
                "{} {arguments}",
                tool.name
            );
        }
    }
}

#[test]
fn null_for_each_optional_argument_is_the_same_as_leaving_it_out() {
    for tool in Tool::all() {
        let schema = Value::from(tool.plain_schema());
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let mut short = fields(&schema, AS_DECLARED);
        let mut long: Map<_, _> = short
            .keys()
            .map(|name| (name.clone(), Value::Null))
            .collect();
        short.retain(|name, _| required.contains(&json!(name)));
        long.extend(short.clone());
        assert_eq!(read(tool, long).unwrap(), read(tool, short).unwrap());
    }
}

#[test]
fn a_wrong_value_for_any_argument_is_refused_by_name() {
    for tool in Tool::all() {
        let schema = Value::from(tool.plain_schema());
        for (name, property) in schema["properties"].as_object().unwrap() {
            let wrong = match property["type"].as_str() {
                None => vec![],
                Some("integer") => vec![
                    json!(1.5),
                    json!("1,000"),
                    json!("7px"),
                    json!(""),
                    json!(true),
                    json!(1e30),
                ],
                Some("number") => vec![
                    json!("NaN"),
                    json!("1,5"),
                    json!(""),
                    json!(true),
                    json!([7]),
                ],
                Some("boolean") => vec![json!("maybe"), json!(""), json!(2)],
                Some("string") => vec![json!(["a", "b"]), json!({ "a": 1 }), json!(1e21)],
                Some(_) => vec![json!([null]), json!({ "unheard_of": 1 })],
            };
            for value in wrong {
                let mut arguments = fields(&schema, AS_DECLARED);
                arguments[name] = value.clone();
                let refusal = read(tool, arguments)
                    .expect_err(&format!("{} took {value} for {name}", tool.name));
                assert!(
                    refusal.starts_with(&format!("bad arguments to {}: {name}", tool.name)),
                    "{refusal}"
                );
            }
        }
    }
}

#[test]
fn text_is_never_changed() {
    for text in [
        " 007 ",
        "1.50",
        "True",
        "null",
        "[1, 2]",
        "{\"a\": 1}",
        "\"quoted\"",
        "",
    ] {
        let exactly = format!("{text:?}");
        assert!(
            call("browser_type", json!({ "text": text }))
                .unwrap()
                .contains(&exactly)
        );
        assert!(
            call("desktop_exec", json!({ "command": "echo", "args": [text] }))
                .unwrap()
                .contains(&exactly)
        );
        assert!(
            call("cursor_complete", json!({ "result": text }))
                .unwrap()
                .contains(&exactly)
        );
    }
    for text in ["-l -a", "a,b", "[draft] one", "{\"a\": 1}"] {
        let with =
            |args: Value| call("desktop_exec", json!({ "command": "ls", "args": args })).unwrap();
        assert_eq!(with(json!(text)), with(json!([text])));
    }
}

#[test]
fn other_names_for_arguments_and_choices_are_read_as_leniently() {
    let sent = json!({ "actions": [{ "type": "Drag", "path": [[1, "2"]], "scrollX": "120", "button": null }] });
    let meant = json!({ "actions": [{ "type": "left_click_drag", "path": [{ "x": 1, "y": 2 }], "scroll_x": 120 }] });
    assert_eq!(
        call("computer", sent).unwrap(),
        call("computer", meant).unwrap()
    );
}
