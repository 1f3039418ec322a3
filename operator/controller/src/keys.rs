//! The Secret with the root key and the admin token.
//!
//! The controller makes it, and not the chart, so that it is the same after `helm upgrade`, `helm template` and
//! `helm uninstall`.

use agora_api::token::random_secret;
use agora_common::Keys;
use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};

use crate::{objects, settings::Settings};

pub async fn load_or_create(client: Client, settings: &Settings) -> anyhow::Result<Keys> {
    let secrets = Api::<Secret>::namespaced(client, &settings.namespace);
    let name = &settings.keys_secret;
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        ..ObjectMeta::default()
    };
    let fresh = objects::secret(
        metadata,
        [
            (Keys::ROOT, random_secret()),
            (Keys::ADMIN_TOKEN, random_secret()),
        ],
    );
    let secret = match secrets.create(&PostParams::default(), &fresh).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => secrets.get(name).await,
        created => created,
    };
    Keys::from_secret(
        &secret.with_context(|| format!("could not read or create the Secret {name}"))?,
    )
}
