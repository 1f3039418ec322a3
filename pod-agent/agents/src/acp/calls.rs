//! What is known of the current turn's tool calls. A request may name one and leave out what earlier updates said of it.

use std::collections::VecDeque;

use agent_client_protocol::v1::schema as acp;
use serde_json::{Map, Value};

use super::permissions::REQUEST_BYTES;
use crate::policy::ToolCall;

const KEPT: usize = 64;
/// The fields that say what a call will do.
const SHOWN_FIELDS: [&str; 5] = ["title", "kind", "locations", "rawInput", "content"];

#[derive(Default)]
pub struct Calls(VecDeque<(acp::ToolCallId, Call)>);

#[derive(Clone)]
pub struct Call {
    pub for_policy: ToolCall,
    /// `None` once it has been too large to show, so that it is not kept either.
    pub for_people: Option<Map<String, Value>>,
}

impl Default for Call {
    fn default() -> Self {
        Self {
            for_policy: ToolCall::default(),
            for_people: Some(Map::new()),
        }
    }
}

impl Calls {
    pub fn note(&mut self, update: &acp::ToolCallUpdate) -> &Call {
        let known = self.0.iter().position(|(id, _)| *id == update.tool_call_id);
        let mut call = known
            .and_then(|index| self.0.remove(index))
            .map(|(_, call)| call)
            .unwrap_or_default();
        call.for_policy.learn(&update.fields);
        if let Some(shown) = &mut call.for_people
            && let Ok(Value::Object(mut fields)) = serde_json::to_value(&update.fields)
        {
            fields.retain(|name, value| SHOWN_FIELDS.contains(&name.as_str()) && !value.is_null());
            shown.extend(fields);
            if !serde_json::to_vec(shown).is_ok_and(|json| json.len() <= REQUEST_BYTES) {
                call.for_people = None;
            }
        }
        self.0.truncate(KEPT - 1);
        self.0.push_front((update.tool_call_id.clone(), call));
        &self.0[0].1
    }
}
