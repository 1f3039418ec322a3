//! What a workspace may reach.

use agora_api as api;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApiForm, ObjectName, shared::shared_struct};

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    pub struct Network like api::Network {
        /// Whether it may reach the internet. If not, it reaches only what `allow` lists.
        pub public: bool,
        /// Hosts, such as `shop`, `*.corp.example`, `10.2.0.0/16` or `db.team:5432`. A private one needs an entry.
        pub allow: Vec<String>,
        /// Hosts that it may not reach, whatever else says that it may.
        pub deny: Vec<String>,
        /// A company's proxy, which is then its way to the internet. Default: the chart's.
        pub proxy: Option<Proxy>,
        /// Programs use the pod's own network, if the chart's `workspaces.network.allowDirect` permits that.
        pub direct: bool,
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::from_api(&api::Network::default())
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct Proxy like api::Proxy {
        /// Such as `http://proxy.corp:3128`.
        pub url: String,
        /// A Secret labelled `agora.dev/usable=true`, with the keys `username` and `password`.
        pub secret_name: Option<ObjectName>,
    }
}
