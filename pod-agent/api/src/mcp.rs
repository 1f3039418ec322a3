//! The tool catalogue as an MCP server: streamable HTTP, with no sessions to lose.
//!
//! A client cancels a call by hanging up or, before protocol 2026-07-28, with a notification that names the call's
//! id. Clients that share a token number their calls alike, so each gets a session id. It is only a label: nothing is
//! stored under it, and it never expires.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::token::{TokenHash, random_secret};
use crate::tools::{Arguments, Effect, Tool, team};
use crate::{Code, Grant, Result, ToolOutput, limits, trace};

const INSTRUCTIONS: &str = "You share a persistent Linux desktop with other agents. Its browser stays logged in. \
    cursor_status gives your goal. For a login or CAPTCHA, call human_request. End with cursor_complete.";

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// Carries a [`CallId`] from the gateway to a pod.
pub const CALL_ID: HeaderName = HeaderName::from_static("agora-call-id");

/// Tells one call from its caller's others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallId(String);

impl CallId {
    fn new(session: Option<&HeaderValue>, request: &Value) -> Self {
        let kind = if session.is_some() { "once" } else { "reused" };
        let session = session.and_then(|session| session.to_str().ok());
        Self(format!(
            "{kind}-{}",
            TokenHash::of(&json!([session, request]).to_string()).as_str()
        ))
    }

    pub fn in_headers(headers: &HeaderMap) -> Option<Self> {
        Some(Self(headers.get(CALL_ID)?.to_str().ok()?.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether no other call can have this id, which holds within a session.
    pub fn is_unique(&self) -> bool {
        self.0.starts_with("once-")
    }
}

/// An authenticated caller's way to its workspace.
pub trait ToolHost: Clone + Send + Sync + 'static {
    fn grant(&self) -> impl Future<Output = Result<Grant>> + Send;
    /// Dropping the future stops the tool. If [`Self::cancel`] stops it, the error's code is `Cancelled`.
    fn call(
        &self,
        tool: &'static Tool,
        arguments: Arguments,
        id: CallId,
    ) -> impl Future<Output = Result<ToolOutput>> + Send;
    /// Notes a call of a tool that does not exist in the action log. The caller has been refused already.
    fn log_unknown(&self, name: &str, arguments: Arguments) -> impl Future<Output = ()> + Send;
    fn cancel(&self, id: CallId) -> impl Future<Output = ()> + Send;
}

/// The parts of a message that decide whether it begins a session or cancels a call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Heading {
    method: String,
    params: Cancellation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cancellation {
    request_id: Value,
}

/// Answers one request to `/mcp`.
pub async fn serve(host: impl ToolHost, mut request: Parts, body: Bytes) -> Response {
    let session = request.headers.remove(SESSION_ID);
    let heading: Heading = serde_json::from_slice(&body).unwrap_or_default();
    if heading.method == "notifications/cancelled" {
        host.cancel(CallId::new(session.as_ref(), &heading.params.request_id))
            .await;
        return StatusCode::ACCEPTED.into_response();
    }
    let was_cancelled = Arc::new(AtomicBool::new(false));
    let server = Server {
        host,
        session,
        was_cancelled: was_cancelled.clone(),
        trace: trace::Context::current(),
    };
    let mut response = answer(server, Request::from_parts(request, body.into())).await;
    // A cancelled call gets no result, which its client would take for an error of the protocol.
    if was_cancelled.load(Ordering::Relaxed) {
        return StatusCode::ACCEPTED.into_response();
    }
    if heading.method == "initialize" {
        response.headers_mut().insert(
            SESSION_ID,
            HeaderValue::try_from(random_secret()).expect("Base64 is ASCII"),
        );
    }
    response
}

async fn answer(server: Server<impl ToolHost>, request: Request) -> Response {
    // A bearer token is required, which already defeats the DNS rebinding that a host list prevents.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(limits::BODY_BYTES);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    service.handle(request).await.map(Body::new)
}

#[derive(Clone)]
struct Server<H> {
    host: H,
    session: Option<HeaderValue>,
    was_cancelled: Arc<AtomicBool>,
    trace: trace::Context,
}

impl<H> Server<H> {
    /// MCP carries a message's own `traceparent` in its `_meta`, which comes before that of the HTTP request.
    fn trace_of(&self, message: &RequestContext<RoleServer>) -> trace::Context {
        let given = message.meta.get("traceparent").and_then(Value::as_str);
        let parent = given.and_then(|parent| parent.parse().ok());
        trace::Context {
            parent: parent.or(self.trace.parent),
            ..self.trace.clone()
        }
    }
}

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
        let grant = self
            .host
            .grant()
            .await
            .map_err(|error| ErrorData::internal_error(error.message, None))?;
        Ok(ListToolsResult::with_all_items(
            Tool::all()
                .filter(|tool| tool.check(&grant).is_ok())
                .map(describe)
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let trace = self.trace_of(&context);
        let arguments = request.arguments.unwrap_or_default();
        let tool = match Tool::named(&request.name) {
            Ok(tool) => tool,
            Err(error) => {
                let logging = self.host.log_unknown(&request.name, arguments);
                trace.around(logging).await;
                return Err(ErrorData::invalid_params(error.message, None));
            }
        };
        let id = CallId::new(self.session.as_ref(), &json!(context.id));
        // This runs in a task of its own, which a client's hanging up would not end.
        let call = trace.around(self.host.call(tool, arguments, id));
        let Some(outcome) = context.ct.run_until_cancelled(call).await else {
            return Err(ErrorData::internal_error("the client has hung up", None));
        };
        if outcome
            .as_ref()
            .is_err_and(|error| error.code == Code::Cancelled)
        {
            self.was_cancelled.store(true, Ordering::Relaxed);
        }
        let result = match outcome {
            Ok(ToolOutput {
                text, note, image, ..
            }) => {
                let image = image.map(|image| ContentBlock::image(image.data, image.mime_type));
                CallToolResult::success(
                    [text]
                        .into_iter()
                        .chain(note)
                        .map(ContentBlock::text)
                        .chain(image)
                        .collect(),
                )
            }
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        };
        Ok(result.into())
    }
}

fn describe(tool: &Tool) -> rmcp::model::Tool {
    let described = rmcp::model::Tool::new(tool.name, tool.description(), tool.input_schema());
    let hints = hints(tool);
    if hints == ToolAnnotations::new() {
        return described;
    }
    described.annotate(hints)
}

/// MCP takes a tool to be destructive and to reach the outside world, so only what differs from that is said.
fn hints(tool: &Tool) -> ToolAnnotations {
    let hints = match tool.effect {
        Effect::Read => ToolAnnotations::new().read_only(true),
        Effect::Coordinate if team::HARMLESS.contains(&tool.name) => {
            ToolAnnotations::new().destructive(false)
        }
        Effect::Coordinate | Effect::Input => ToolAnnotations::new(),
    };
    if team::stays_within_agora(tool.name) {
        return hints.open_world(false);
    }
    hints
}
