//! What is known of the current turn's tool calls. A request may name one and leave out what earlier updates said of it.

use std::collections::VecDeque;

use agent_client_protocol::v1::schema as acp;
use serde_json::{Map, Value};

use crate::policy::ToolCall;

const KEPT: usize = 64;
/// The fields that say what a call will do.
const SHOWN_FIELDS: [&str; 5] = ["title", "kind", "locations", "rawInput", "content"];

#[derive(Default)]
pub struct Calls(VecDeque<(acp::ToolCallId, Call)>);

#[derive(Clone, Default)]
pub struct Call {
    pub for_policy: ToolCall,
    pub for_people: Map<String, Value>,
}

impl Calls {
    pub fn note(&mut self, update: &acp::ToolCallUpdate) -> &Call {
        let known = self.0.iter().position(|(id, _)| *id == update.tool_call_id);
        let mut call = known
            .and_then(|index| self.0.remove(index))
            .map(|(_, call)| call)
            .unwrap_or_default();
        call.for_policy.learn(&update.fields);
        if let Ok(Value::Object(mut fields)) = serde_json::to_value(&update.fields) {
            fields.retain(|name, value| SHOWN_FIELDS.contains(&name.as_str()) && !value.is_null());
            call.for_people.extend(fields);
        }
        self.0.truncate(KEPT - 1);
        self.0.push_front((update.tool_call_id.clone(), call));
        &self.0[0].1
    }
}
