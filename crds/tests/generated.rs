//! What is generated from the types must match them. `UPDATE=1 cargo test -p agora-crds` rewrites it.

use std::{env, fs, path::Path, time::Duration};

use agora_crds::{AgentModule, ApiForm, Cursor, Span, Workspace, WorkspacePool, definitions};
use serde_json::Value;

fn assert_current(path: &str, wanted: &str) {
    // Cargo runs tests in their package's folder. A path that was compiled in could be another checkout's.
    let file = Path::new(path);
    if env::var_os("UPDATE").is_some() {
        fs::write(file, wanted).unwrap();
    }
    let found = fs::read_to_string(file).unwrap_or_default();
    assert!(
        found == wanted,
        "{path} is out of date: run `UPDATE=1 cargo test -p agora-crds`"
    );
}

#[test]
fn manifests_match_the_types() {
    for definition in definitions() {
        let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
        let yaml = serde_saphyr::to_string(&definition).unwrap();
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), definition);
        let manifest = format!("# Generated from crds/src. Do not edit.\n{yaml}");
        assert_current(&format!("manifests/{plural}.yaml"), &manifest);
        assert_current(
            &format!("../charts/agora/files/crds/{plural}.yaml"),
            &manifest,
        );
    }
}

#[test]
fn the_reference_page_matches_the_types() {
    let mut page = String::from(
        "# Resources\n\nThe fields of `agora.dev/v1alpha1`, generated from `crds/src`. \
         [Workspaces](workspaces.md) explains how they work together, and `crds/examples` has manifests to start from. \
         Names are DNS labels, without dots. A duration is written as `90s`, `1h30m`, `2d` or `never`.\n",
    );
    for definition in definitions() {
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        page += &format!(
            "\n## {}\n\n{}\n",
            text(&definition["spec"]["names"]["kind"]),
            text(&schema["description"])
        );
        for part in ["spec", "status"] {
            let Some(fields) = schema["properties"].get(part) else {
                continue;
            };
            page += &format!("\n### {part}\n\n{}\n\n", text(&fields["description"]));
            page += "| Field | Type | Default | Meaning |\n|---|---|---|---|\n";
            add_rows(&mut page, "", fields);
        }
    }
    assert_current("../docs/resources.md", &page);
}

fn add_rows(page: &mut String, prefix: &str, object: &Value) {
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let required = object["required"]
            .as_array()
            .is_some_and(|names| names.contains(&name.as_str().into()));
        let default = match &field["default"] {
            Value::Null if required => "required".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            value => format!("`{}`", text(value)),
        };
        *page += &format!(
            "| `{prefix}{name}` | {} | {default} | {} |\n",
            type_of(field),
            text(&field["description"])
        );
        let is_kubernetes_own =
            ["conditions", "nodeAffinity", "tolerations"].contains(&name.as_str());
        // A pool's template has the fields of a Workspace, which are listed already.
        if !is_kubernetes_own && name != "template" {
            add_rows(page, &format!("{prefix}{name}."), field);
            add_rows(page, &format!("{prefix}{name}[]."), &field["items"]);
        }
    }
}

fn type_of(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        return choices
            .iter()
            .map(|choice| format!("`{}`", text(choice)))
            .collect::<Vec<_>>()
            .join(", ");
    }
    match (field["type"].as_str(), field.get("maximum")) {
        (Some("array"), _) => format!("list of {}", type_of(&field["items"])),
        (_, Some(maximum)) => format!("{} to {maximum}", field["minimum"]),
        (kind, None) => kind.unwrap_or("any").to_owned(),
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), |text| text.replace('\n', " "))
}

/// Whether every field of `part` is in `whole`, with the same value.
fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, value)| is_within(value, &whole[name])),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .all(|(index, item)| is_within(item, &whole[index])),
        _ => part == whole,
    }
}

#[test]
fn examples_use_only_fields_that_exist() {
    fn recode<K: serde::Serialize + serde::de::DeserializeOwned>(manifest: &Value) -> Value {
        let mut defaulted = manifest.clone();
        defaulted
            .as_object_mut()
            .unwrap()
            .entry("spec")
            .or_insert(serde_json::json!({}));
        serde_json::to_value(serde_json::from_value::<K>(defaulted).unwrap()).unwrap()
    }
    for file in fs::read_dir("examples").unwrap() {
        let path = file.unwrap().path();
        for document in fs::read_to_string(&path).unwrap().split("\n---\n") {
            let manifest: Value = serde_saphyr::from_str(document).unwrap();
            let recoded = match manifest["kind"].as_str() {
                Some("Workspace") => recode::<Workspace>(&manifest),
                Some("Cursor") => recode::<Cursor>(&manifest),
                Some("WorkspacePool") => recode::<WorkspacePool>(&manifest),
                Some("AgentModule") => recode::<AgentModule>(&manifest),
                _ => continue,
            };
            assert!(
                is_within(&manifest, &recoded),
                "{} has a field that the types lack",
                path.display()
            );
        }
    }
}

#[test]
fn durations_are_read_and_written_in_the_same_units() {
    for (text, seconds) in [
        ("45s", Some(45)),
        ("1h30m", Some(5400)),
        ("400d", Some(34_560_000)),
        ("never", None),
    ] {
        let duration = seconds.map(Duration::from_secs);
        assert_eq!(Span::from(text).duration(), duration);
        assert_eq!(Span::from_api(&Span::from(text).to_api()), Span::from(text));
    }
}
