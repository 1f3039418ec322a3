//! The CustomResourceDefinitions, with the rules that the derive cannot state.

use agora_api::{NAME_LENGTH, NAME_PATTERN};
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{AgentModule, Cursor, Workspace, WorkspacePool};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// A module's container is `module-<name>`, which must itself be a DNS label.
const MODULE_NAME_LENGTH: usize = NAME_LENGTH - "module-".len();

/// A member's name is its pool's, a hyphen and ten digits.
const POOL_NAME_LENGTH: usize = NAME_LENGTH - 11;

/// The definitions of Workspace, Cursor, WorkspacePool and AgentModule, ready to apply.
pub fn definitions() -> [Value; 4] {
    [
        definition::<Workspace>(NAME_LENGTH, |schema| {
            schema["properties"]["spec"]["default"] = json!({})
        }),
        definition::<Cursor>(NAME_LENGTH, fix_cursor_spec),
        definition::<WorkspacePool>(POOL_NAME_LENGTH, |schema| {
            schema["properties"]["spec"]["properties"]["template"]["default"] = json!({})
        }),
        definition::<AgentModule>(MODULE_NAME_LENGTH, |_| {}),
    ]
}

fn definition<K: CustomResourceExt>(name_length: usize, amend: impl FnOnce(&mut Value)) -> Value {
    let mut definition = json!(K::crd());
    definition["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let schema = definition
        .pointer_mut(SCHEMA)
        .expect("the derive makes one version, with a schema");
    tidy(schema);
    if let Some(status) = schema.pointer_mut("/properties/status") {
        remove_defaults(status);
    }
    let name = json!({"type": "string", "maxLength": name_length, "pattern": NAME_PATTERN});
    schema["properties"]["metadata"] = json!({"type": "object", "properties": {"name": name}});
    amend(schema);
    definition
}

/// The pod reads these fields once, so a change would silently do nothing.
fn fix_cursor_spec(schema: &mut Value) {
    let spec = &mut schema["properties"]["spec"];
    let fields = spec["properties"]
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    let is_fixed = |field: &&String| !["paused", "credentials"].contains(&field.as_str());
    let rules = fields.filter(is_fixed).map(|field| {
        let (new, old) = (format!("self.{field}"), format!("oldSelf.{field}"));
        json!({
            "rule": format!("has({new}) ? has({old}) && {new} == {old} : !has({old})"),
            "fieldPath": format!(".{field}"),
            "message": "cannot change: delete the Cursor and create it again",
        })
    });
    let of_pools = [
        json!({
            "rule": "!(has(self.pool) && has(self.workspace))",
            "fieldPath": ".pool",
            "message": "give pool or workspace, not both: a claim gets a workspace of the pool's choosing",
        }),
        json!({
            "rule": "has(self.pool) || has(self.workspace)",
            "fieldPath": ".workspace",
            "reason": "FieldValueRequired",
            "message": "name a workspace, or a pool to claim one from",
        }),
        json!({
            "rule": "!(has(self.pool) && has(self.parent))",
            "fieldPath": ".parent",
            "message": "give pool or parent, not both: a child is in its parent's workspace",
        }),
    ];
    spec["x-kubernetes-validations"] = rules.chain(of_pools).collect();
    schema["x-kubernetes-validations"] = json!([{
        "rule": "!has(self.spec.parent) || self.spec.parent != self.metadata.name",
        "fieldPath": ".spec.parent",
        "message": "a cursor cannot be its own parent",
    }]);
}

/// Makes the API server drop nulls instead of storing them, and removes what it would store or warn of needlessly:
/// empty defaults, and integer formats that it does not know.
fn tidy(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.retain(|key, value| match key.as_str() {
                "nullable" => false,
                "default" => ![json!(null), json!([]), json!({}), json!("")].contains(value),
                "format" => !value
                    .as_str()
                    .is_some_and(|format| format.starts_with("uint")),
                _ => !value.is_null(),
            });
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(tidy);
        }
        Value::Number(number) => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0) {
                *schema = json!(whole as i64);
            }
        }
        _ => {}
    }
}

fn remove_defaults(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.shift_remove("default");
        fields.values_mut().for_each(remove_defaults);
    }
}
