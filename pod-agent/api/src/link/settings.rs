//! A workspace's configuration, as the link carries it.

use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::{AllowedArgs, Config};

/// The fields of [`Config`] and its budget that only the operator acts on. A pod is not sent them, and has their
/// defaults. The network travels apart, since rules that cannot be read must not fall back to the default.
const NOT_SENT: [&str; 6] = [
    "profile",
    "ttl",
    "sandbox",
    "memory_mb",
    "cpu_percent",
    "network",
];

/// The [`Config`] that a pod acts on. A new field of that reaches the pod without any change here.
///
/// The link groups the fields differently from the HTTP API: the width and the height are under `size`, and the
/// budget's fields are at the top level.
///
/// Reading it never fails because of one field, since refusing a declaration would cut the pod off from every later
/// one. An unknown field is ignored, an unreadable one gets its default, and one that breaks a rule is repaired.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings(pub Config);

impl Deref for Settings {
    type Target = Config;

    fn deref(&self) -> &Config {
        &self.0
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sent = Map::new();
        sent.insert("size".into(), json!(self.size()));
        for (name, value) in fields(json!(self.0)) {
            match name.as_str() {
                "width" | "height" => {}
                "budget" => sent.extend(fields(value)),
                _ => {
                    sent.insert(name, value);
                }
            }
        }
        sent.retain(|name, _| !NOT_SENT.contains(&name.as_str()));
        sent.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut sent = Map::deserialize(deserializer)?;
        if let Some(size) = sent.remove("size") {
            sent.extend(fields(size));
        }
        let mut config = Config::default();
        for (name, value) in sent {
            match with_field(&config, &name, value) {
                Some(changed) => config = changed,
                None => tracing::info!(setting = name, "ignoring a setting that cannot be read"),
            }
        }
        let (config, problems) = config.repair(AllowedArgs::Any);
        for problem in problems {
            tracing::warn!(%problem, "a setting breaks a rule, so it was repaired");
        }
        Ok(Self(config))
    }
}

/// Sets the field `name` of the configuration or of its budget, if either has it and can read `value`.
fn with_field(config: &Config, name: &str, value: Value) -> Option<Config> {
    let mut at_top = json!(config);
    let mut in_budget = at_top.clone();
    at_top[name] = value.clone();
    in_budget["budget"][name] = value;
    serde_json::from_value(at_top)
        .or_else(|_| serde_json::from_value(in_budget))
        .ok()
}

fn fields(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    /// Pods of version 0.1 read this, so it may gain fields but never lose or change one.
    fn message() -> Value {
        json!({
            "size": {"width": 640, "height": 480},
            "layout": "max",
            "idle_after": "1m",
            "suspend_after": "never",
            "freeze_on_idle": true,
            "max_cursors": 1,
            "max_tabs": 2,
            "max_depth": 3,
            "browser_args": ["--js-flags=--jitless"],
            "autostart_urls": ["https://example.com"],
        })
    }

    #[test]
    fn the_message_is_the_one_that_running_pods_know() {
        let mut settings: Settings = from_value(message()).unwrap();
        assert_eq!((settings.width, settings.budget.max_tabs), (640, 2));
        settings.0.profile = Some("work".into());
        assert_eq!(json!(settings).to_string(), message().to_string());
    }

    #[test]
    fn no_field_makes_a_pod_refuse_its_settings() {
        let mut sent = message();
        sent["layout"] = json!("from a later version");
        sent["unknown"] = json!(true);
        sent["size"]["width"] = json!(1);
        sent["browser_args"] = json!(["--incognito", "--js-flags=--jitless"]);

        let mut expected = message();
        expected["layout"] = json!("tile");
        expected["size"]["width"] = json!(320);
        assert_eq!(json!(from_value::<Settings>(sent).unwrap()), expected);
    }
}
