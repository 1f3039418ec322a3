//! Argument schemas, cut down to what a model needs: it pays for them on every turn.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

/// How deeply the schema for any JSON describes lists within lists. Two levels make a table.
const LIST_DEPTH: u32 = 2;

pub(super) fn lean<T: JsonSchema>() -> Map<String, Value> {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .with_transform(RecursiveTransform(trim))
        .into_generator()
        .into_root_schema_for::<T>();
    let mut root = std::mem::take(schema.ensure_object());
    root.retain(|key, _| !matches!(key.as_str(), "$schema" | "description"));
    root.entry("properties")
        .or_insert_with(|| Map::new().into());
    root
}

/// Makes a [`lean`] schema fit for OpenAI's strict mode, in which a model must give every property.
///
/// Each optional property also takes `null`, and every value has a type. Clients add `required` and
/// `additionalProperties` themselves when they turn strict mode on, so other models do not pay for them.
pub(super) fn allow_strict_mode(schema: &mut Map<String, Value>) {
    if let Some(Value::Object(items)) = schema.get_mut("items") {
        allow_strict_mode(items);
    }
    let required = schema
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else {
        return;
    };
    if properties.is_empty() {
        // Clients take an object with no properties to be free-form, which strict mode cannot express.
        schema.insert("additionalProperties".into(), false.into());
        return;
    }
    for (name, property) in properties {
        let Value::Object(property) = property else {
            continue;
        };
        allow_strict_mode(property);
        if let Some(Value::Array(choices)) = property.get_mut("anyOf") {
            choices
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(allow_strict_mode);
            choices.push(json!({ "type": "null" }));
        } else if !property.contains_key("type") {
            property.insert("anyOf".into(), any_json(LIST_DEPTH).into());
        } else if !required.contains(&name.as_str().into()) {
            allow_null(property);
        }
    }
}

/// A list of types is the shortest form. Gemini's clients mistranslate it beside `items`, `properties` or `enum`.
fn allow_null(schema: &mut Map<String, Value>) {
    if ["items", "properties", "enum"]
        .iter()
        .any(|key| schema.contains_key(*key))
    {
        let description = schema.shift_remove("description");
        let choices = json!([std::mem::take(schema), { "type": "null" }]);
        schema.extend(description.map(|text| ("description".to_owned(), text)));
        schema.insert("anyOf".into(), choices);
    } else {
        schema["type"] = json!([schema["type"], "null"]);
    }
}

/// The kinds of JSON value, spelled out, since strict mode has no schema for "anything".
///
/// The object takes any fields. It declares one because strict mode and Gemini both refuse an object with none.
fn any_json(list_depth: u32) -> Vec<Value> {
    let mut kinds =
        Vec::from(["string", "number", "boolean", "null"].map(|kind| json!({ "type": kind })));
    kinds.push(
        json!({ "type": "object", "properties": { "summary": { "type": ["string", "null"] } } }),
    );
    if list_depth > 0 {
        kinds.push(json!({ "type": "array", "items": { "anyOf": any_json(list_depth - 1) } }));
    }
    kinds
}

fn trim(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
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

/// Leaves one way to tell an optional argument: it is not `required`.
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
    let Some(Value::Array(choices)) = fields.get("oneOf") else {
        return;
    };
    let names = |choice: &Value| {
        choice["enum"]
            .as_array()
            .cloned()
            .or_else(|| Some(vec![choice.get("const")?.clone()]))
    };
    if let Some(names) = choices.iter().map(names).collect::<Option<Vec<_>>>() {
        fields.remove("oneOf");
        fields.insert("type".into(), "string".into());
        fields.insert("enum".into(), names.concat().into());
    }
}
