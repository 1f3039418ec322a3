//! MCP. The gateway answers the handshake and `tools/list` itself, so only a tool call wakes a workspace.

use std::sync::Arc;

use agora_api::mcp::ToolHost;
use agora_api::tools::{Arguments, Tool};
use agora_api::{Grant, Me, Permission, Permissions, Result, ToolOutput};
use axum::response::Response;
use http::{Method, Request, StatusCode};

use super::{refuse_before_waking, system};
use crate::audit::{self, Audit};
use crate::call::Call;
use crate::hold::Waking;
use crate::proxy::{self, Message};

/// A request is copied as it is collected, parsed, and written out again for the pod.
const COPIES: usize = 3;

pub async fn serve(call: Call) -> Result<Response> {
    call.site()?;
    call.ticket().weigh(&call.body)?;
    call.ticket().reserve(call.body.len() * COPIES)?;
    let request = Request::from_parts(call.request.clone(), call.body.clone().into());
    Ok(agora_api::mcp::serve(Host(Arc::new(call)), request).await)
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

    async fn call(&self, tool: &'static Tool, arguments: Arguments) -> Result<ToolOutput> {
        let mut audit =
            audit::covers_tool(tool).then(|| Audit::begin(self.0.caller(), format_args!("MCP {}", tool.name)));
        audit.iter_mut().for_each(|audit| audit.workspace.clone_from(&self.0.workspace));
        let output = call_tool(&self.0, tool, arguments).await;
        let status = output.as_ref().map_or_else(|error| error.code.status(), |_| StatusCode::OK);
        audit.into_iter().for_each(|audit| audit.end(status));
        output
    }
}

async fn call_tool(call: &Call, tool: &'static Tool, arguments: Arguments) -> Result<ToolOutput> {
    refuse_before_waking(call, Some(tool))?;
    let query = if call.waking() == Waking::Allowed { "" } else { "?wake=0" };
    let target = format!("/v1/workspaces/{}/tools/{}{query}", call.site()?.id, tool.name);
    let message = Message::new(Method::POST, target, serde_json::Value::from(arguments).to_string().into());
    proxy::decode(call.ticket(), proxy::deliver(call, &message).await?).await
}
