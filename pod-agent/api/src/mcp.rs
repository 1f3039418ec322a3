//! The tool catalogue as an MCP server: streamable HTTP, with no sessions to lose.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::tools::{Arguments, Effect, Tool, team};
use crate::{Grant, Result, ToolOutput, limits};

const INSTRUCTIONS: &str = "You share a persistent Linux desktop with other agents. Its browser stays logged in. \
    cursor_status gives your goal. For a login or CAPTCHA, call human_request. End with cursor_complete.";

/// An authenticated caller's way to its workspace.
pub trait ToolHost: Clone + Send + Sync + 'static {
    fn grant(&self) -> impl Future<Output = Result<Grant>> + Send;
    fn call(&self, tool: &'static Tool, arguments: Arguments) -> impl Future<Output = Result<ToolOutput>> + Send;
}

/// Answers one request to `/mcp`.
pub async fn serve(host: impl ToolHost, request: Request) -> Response {
    // A bearer token is required, which already defeats the DNS rebinding that a host list prevents.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(limits::BODY_BYTES);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(Server(host.clone())), sessions, config);
    service.handle(request).await.map(Body::new)
}

struct Server<H>(H);

impl<H: ToolHost> ServerHandler for Server<H> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("agora", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let grant = self.0.grant().await.map_err(|error| ErrorData::internal_error(error.message, None))?;
        Ok(ListToolsResult::with_all_items(
            Tool::all().filter(|tool| tool.check(&grant).is_ok()).map(describe).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::named(&request.name).map_err(|error| ErrorData::invalid_params(error.message, None))?;
        let result = match self.0.call(tool, request.arguments.unwrap_or_default()).await {
            Ok(ToolOutput { text, note, image, .. }) => {
                let image = image.map(|image| ContentBlock::image(image.data, image.mime_type));
                CallToolResult::success([text].into_iter().chain(note).map(ContentBlock::text).chain(image).collect())
            }
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        };
        Ok(result.into())
    }
}

fn describe(tool: &Tool) -> rmcp::model::Tool {
    let described = rmcp::model::Tool::new(tool.name, tool.description(), tool.input_schema());
    match tool.effect {
        Effect::Read => described.annotate(ToolAnnotations::new().read_only(true)),
        Effect::Coordinate if team::HARMLESS.contains(&tool.name) => {
            described.annotate(ToolAnnotations::new().destructive(false).open_world(false))
        }
        // MCP takes a tool with no hints to be destructive.
        Effect::Coordinate | Effect::Input => described,
    }
}
