//! Argument schemas, cut down to what a model needs: it pays for them on every turn.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

pub(super) fn lean<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.with_transform(RecursiveTransform(trim)).into_generator().into_root_schema_for::<T>();
    let mut root = std::mem::take(schema.ensure_object());
    root.retain(|key, _| !matches!(key.as_str(), "$schema" | "description"));
    root.entry("properties").or_insert_with(|| Map::new().into());
    root
}

fn trim(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else { return };
    unwrap_option(fields);
    merge_choices(fields);
    fields.retain(|key, value| match key.as_str() {
        "title" | "format" | "default" | "uniqueItems" | "minimum" | "maximum" => false,
        "additionalProperties" => !value.is_boolean(),
        _ => true,
    });
    if let Some(Value::String(description)) = fields.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// An optional argument is one that is not `required`; it need not allow `null` as well.
fn unwrap_option(fields: &mut Map<String, Value>) {
    if let Some(Value::Array(choices)) = fields.get("anyOf")
        && let [Value::Object(inner), null] = choices.as_slice()
        && null["type"] == "null"
    {
        let inner = inner.clone();
        fields.remove("anyOf");
        for (key, value) in inner {
            fields.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = fields.get("type")
        && let [only, null] = types.as_slice()
        && null == "null"
    {
        fields["type"] = only.clone();
    }
}

/// An enum whose variants have doc comments comes as `oneOf`; a plain list is shorter.
fn merge_choices(fields: &mut Map<String, Value>) {
    let Some(Value::Array(choices)) = fields.get("oneOf") else { return };
    let names =
        |choice: &Value| choice["enum"].as_array().cloned().or_else(|| Some(vec![choice.get("const")?.clone()]));
    if let Some(names) = choices.iter().map(names).collect::<Option<Vec<_>>>() {
        fields.remove("oneOf");
        fields.insert("type".into(), "string".into());
        fields.insert("enum".into(), names.concat().into());
    }
}
