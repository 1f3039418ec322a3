//! The resources and the HTTP API agree on fields, defaults and rules.

use agora_api::{AllowedArgs, Config, Delay};
use agora_crds::{
    ApiForm, Span, WorkspacePhase, WorkspaceSpec, WorkspaceStatus, camel_case, definitions,
};
use serde_json::{Value, from_value, json};

fn workspace_schema(part: &str) -> Value {
    definitions()[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part].clone()
}

/// Each field of the API's `Config`, as its path and its default.
fn config_fields() -> Vec<(String, Value)> {
    let mut fields = Vec::new();
    for (name, value) in json!(Config::default()).as_object().unwrap() {
        match value.as_object() {
            Some(group) => {
                for (inner, value) in group {
                    fields.push((format!("{name}.{inner}"), value.clone()));
                }
            }
            None => fields.push((name.clone(), value.clone())),
        }
    }
    fields
}

fn schema_of<'a>(spec: &'a Value, field: &str) -> &'a Value {
    let pointer = format!(
        "/properties/{}",
        camel_case(field).replace('.', "/properties/")
    );
    spec.pointer(&pointer)
        .unwrap_or_else(|| panic!("the Workspace lacks {field}"))
}

fn api_accepts(field: &str, value: Value) -> bool {
    let mut config = json!(Config::default());
    *config
        .pointer_mut(&format!("/{}", field.replace('.', "/")))
        .unwrap() = value;
    from_value::<Config>(config)
        .unwrap()
        .check(AllowedArgs::Any)
        .is_ok()
}

#[test]
fn the_api_server_fills_in_the_apis_defaults() {
    let spec = workspace_schema("spec");
    for (field, default) in config_fields() {
        // The schema leaves out a default that means the same as an absent field.
        let is_empty = [json!([]), json!("never")].contains(&default);
        let expected = if is_empty { Value::Null } else { default };
        assert_eq!(schema_of(&spec, &field)["default"], expected, "{field}");
    }
}

#[test]
fn the_api_accepts_each_bound_of_the_schema_and_nothing_beyond() {
    let spec = workspace_schema("spec");
    for (field, _) in config_fields() {
        let schema = schema_of(&spec, &field);
        let is_list = schema["type"] == "array";
        let item = if is_list { &schema["items"] } else { schema };
        let prefix = if field == "browser_args" { "--" } else { "" };
        let text = |length: u64| json!(format!("{prefix:a<0$}", length as usize));
        let accepts =
            |value: Value| api_accepts(&field, if is_list { json!([value]) } else { value });

        if item["type"] == "integer" {
            let min = item["minimum"].as_u64().unwrap();
            let max = item["maximum"].as_u64().expect("every number has a bound");
            assert!(accepts(json!(min)) && accepts(json!(max)), "{field}");
            assert!(!accepts(json!(max + 1)), "{field}");
            assert!(min == 0 || !accepts(json!(min - 1)), "{field}");
        } else if item.to_string().contains("must be a duration above zero") {
            assert!(accepts(json!("1ms")) && !accepts(json!("0s")), "{field}");
        } else if let Some(max) = item["maxLength"].as_u64() {
            assert!(accepts(text(max)) && !accepts(text(max + 1)), "{field}");
            assert!(!accepts(text(0)), "{field}");
        }
        if is_list {
            let most = schema["maxItems"].as_u64().unwrap() as usize;
            assert!(api_accepts(&field, json!(vec![text(8); most])), "{field}");
            assert!(
                !api_accepts(&field, json!(vec![text(8); most + 1])),
                "{field}"
            );
        }
    }
}

#[test]
fn a_config_comes_back_from_a_manifest_unchanged() {
    let config: Config = from_value(json!({
        "width": 640, "height": 480, "layout": "float", "profile": "work", "idle_after": "1m30s",
        "suspend_after": "never", "freeze_on_idle": true, "ttl": "3660d", "sandbox": true,
        "budget": {"memory_mb": 512, "cpu_percent": 50, "max_cursors": 1, "max_tabs": 2, "max_depth": 3},
        "browser_args": ["--lang=de"], "autostart_urls": ["https://example.com"],
    }))
    .unwrap();
    let manifest = json!(WorkspaceSpec::from_api(&config));
    assert_eq!(manifest["budget"]["maxTabs"], 2);
    assert_eq!(manifest["idleAfter"], "1m30s");
    assert_eq!(
        from_value::<WorkspaceSpec>(manifest).unwrap().to_api(),
        config
    );
    assert_eq!(WorkspaceSpec::default().ttl, None);
}

#[test]
fn a_stored_duration_that_is_too_long_for_the_api_means_never() {
    assert_eq!(Span::from("999999d").to_api(), Delay::Never);
}

#[test]
fn a_phase_has_a_capital_in_a_status_and_none_in_the_api() {
    let schema = workspace_schema("status");
    for word in schema["properties"]["phase"]["enum"].as_array().unwrap() {
        let status: WorkspaceStatus = from_value(json!({"phase": word})).unwrap();
        assert_eq!(json!(status)["phase"], *word);
    }
    let status = WorkspaceStatus {
        phase: WorkspacePhase::Active,
        ..Default::default()
    };
    assert_eq!(json!(status)["phase"], "Active");
    assert_eq!(json!(status.phase), "active");
}
