//! The ConfigMap that holds what `PUT /v1/autonomy` last set. Helm does not own it, so an upgrade leaves it alone.

use k8s_openapi::api::core::v1::ConfigMap;

pub const ENABLED: &str = "enabled";

pub fn map_name(release: &str) -> String {
    format!("{release}-autonomy")
}

pub fn is_on(map: &ConfigMap) -> bool {
    map.data
        .as_ref()
        .and_then(|data| data.get(ENABLED))
        .is_some_and(|value| value == "true")
}
