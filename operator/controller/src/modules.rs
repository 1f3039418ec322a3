//! Installs the AgentModules that ship with the chart. Helm cannot: on a first install their CRD is not yet served.

use std::{collections::BTreeMap, time::Duration};

use agora_crds::AgentModule;
use futures::future::join_all;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};

/// Specs by name, with only the fields that the chart sets. Any other, such as `enabled`, stays as people set it.
pub type Shipped = BTreeMap<String, Value>;

const RETRY: Duration = Duration::from_secs(10);

/// Returns when all are installed. One that fails is tried again, and does not hold up the others.
pub async fn install(client: kube::Client, shipped: &Shipped) {
    let modules = Api::<AgentModule>::all(client);
    let as_chart = PatchParams::apply("agora-chart").force();
    let install = async |(name, spec): (&String, &Value)| {
        let module = json!({ "apiVersion": "agora.dev/v1alpha1", "kind": "AgentModule", "metadata": { "name": name }, "spec": spec });
        while let Err(error) = modules.patch(name, &as_chart, &Patch::Apply(&module)).await {
            tracing::error!(module = name, %error, "could not install a module, and will try again");
            tokio::time::sleep(RETRY).await;
        }
    };
    join_all(shipped.iter().map(install)).await;
}
