//! Asks a page what a CDP client's input is about to reach. This takes no turn at the tab, and leaves its refs alone.

use agora_api::TypedInto;
use chromiumoxide_cdp::cdp::browser_protocol::page::CreateIsolatedWorldParams;
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use serde::Deserialize;
use serde_json::json;

use super::{Evaluated, Page};
use crate::chromium::events::decoded;
use crate::fault::Outcome;

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/aimed.js"));

decoded! {
    Aimed { label: String, typed_into: TypedInto }
    Found { value: Option<Aimed> }
}

impl Page {
    /// What is at a point of the main frame, or without one what has the focus there.
    pub async fn aimed_at(&self, point: Option<(f64, f64)>) -> Outcome<Option<Aimed>> {
        let world = CreateIsolatedWorldParams {
            world_name: Some("agora-aimed".into()),
            ..CreateIsolatedWorldParams::new(self.target.clone())
        };
        let context = self.session.send(world).await?.execution_context_id;
        let point = json!(point.map(|(x, y)| json!({ "x": x, "y": y })));
        // The world lasts as long as its document, and keeps the script. So a field stays secret once it has been.
        let source = format!(
            "(globalThis.aimedAt ??= (() => {{ {SCRIPT}; return agora.aimedAt; }})())({point})"
        );
        let request = EvaluateParams {
            context_id: Some(context),
            silent: Some(true),
            return_by_value: Some(true),
            ..EvaluateParams::new(source)
        };
        let found: Evaluated<Found> = self.session.send_as(request).await?;
        Ok(found.result.value)
    }
}
