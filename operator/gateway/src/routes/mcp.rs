//! MCP. The gateway answers the handshake and `tools/list` itself, so only a tool call wakes a workspace.

use std::sync::Arc;

use agora_api::mcp::{CALL_ID, CallId, SESSION_ID, ToolHost};
use agora_api::tools::{Arguments, Tool};
use agora_api::trace::Span;
use agora_api::{Grant, Me, Permission, Permissions, Result, ToolOutput};
use axum::response::Response;
use bytes::Bytes;
use http::{Method, StatusCode};

use super::system;
use crate::audit::{self, Audit};
use crate::call::Call;
use crate::hold::Waking;
use crate::pod::{self, Message};
use crate::proxy;

/// A request is copied as it is collected, parsed, and written out again for the pod.
const COPIES: usize = 3;

pub async fn serve(call: Call) -> Result<Response> {
    call.workspace()?;
    call.reservation().weigh(&call.body)?;
    call.reservation().reserve(call.body.len() * COPIES)?;
    let request = call.request.clone();
    let body = call.body.clone();
    Ok(agora_api::mcp::serve(Host(Arc::new(call)), request, body).await)
}

#[derive(Clone)]
struct Host(Arc<Call>);

impl ToolHost for Host {
    async fn grant(&self) -> Result<Grant> {
        Ok(match system::me(&self.0).await? {
            Me::Cursor(cursor) => cursor.grant,
            _ => Permissions::from(Permission::ALL).into(),
        })
    }

    async fn call(
        &self,
        tool: &'static Tool,
        arguments: Arguments,
        id: CallId,
    ) -> Result<ToolOutput> {
        let span = Span::of_tool_call(tool.name);
        let calling = audit_and_call(&self.0, tool, arguments, &id);
        let output = span.context().around(calling).await;
        span.end_tool_call(&output);
        output
    }

    /// The pod refuses the call too, and logs that. A workspace is not woken for it.
    async fn log_unknown(&self, name: &str, arguments: Arguments) {
        let name = format!("{name:.100}");
        let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let body = Bytes::from(serde_json::Value::from(arguments).to_string());
        let compose = |call: &Call| {
            let target = format!("/v1/workspaces/{}/tools/{name}", call.workspace()?.id);
            Ok(Message::new(Method::POST, target, body.clone()))
        };
        if self.0.is_running() {
            proxy::deliver_without_waking(&self.0, compose).await.ok();
        }
    }

    /// Another replica may have the call, so the notification goes on to the pod, where the two meet.
    async fn cancel(&self, _: CallId) {
        let with_session = |call: &Call| {
            let mut message = proxy::message_of(call)?;
            if let Some(session) = call.request.headers.get(SESSION_ID) {
                message.headers.insert(SESSION_ID, session.clone());
            }
            Ok(message)
        };
        // A workspace that is not running has no call to cancel.
        proxy::deliver_without_waking(&self.0, with_session)
            .await
            .ok();
    }
}

async fn audit_and_call(
    call: &Call,
    tool: &'static Tool,
    arguments: Arguments,
    id: &CallId,
) -> Result<ToolOutput> {
    if !audit::covers_tool(tool) {
        return call_tool(call, tool, arguments, id).await;
    }
    let mut audit = Audit::begin(call.caller(), format_args!("MCP {}", tool.name));
    audit.workspace.clone_from(&call.asked_for);
    let output = call_tool(call, tool, arguments, id).await;
    audit.end(match &output {
        Ok(_) => StatusCode::OK,
        Err(error) => error.code.status(),
    });
    output
}

async fn call_tool(
    call: &Call,
    tool: &'static Tool,
    arguments: Arguments,
    id: &CallId,
) -> Result<ToolOutput> {
    call.refuse_before_waking(Some(tool))?;
    let query = if call.waking() == Waking::Allowed {
        ""
    } else {
        "?wake=0"
    };
    let body = Bytes::from(serde_json::Value::from(arguments).to_string());
    let compose = |call: &Call| {
        let workspace = &call.workspace()?.id;
        let target = format!("/v1/workspaces/{workspace}/tools/{}{query}", tool.name);
        let mut message = Message::new(Method::POST, target, body.clone());
        message.set_header(CALL_ID, id.as_str())?;
        Ok(message)
    };
    pod::decode(call.reservation(), proxy::deliver(call, compose).await?).await
}
