//! Following one request through the gateway, the controller and a pod: its id, and the spans of its trace.
//!
//! A task's [`Context`] says which request it serves. Spans that end wait in one bounded [`queue`] for each process.
//! The gateway and the controller send theirs to the collector. A pod sends its own up the link, so that it needs no
//! way to the collector.

mod parent;
pub mod queue;
mod requests;

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::parent::TraceParent;
pub use self::requests::identify;
use crate::{Code, Result};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
pub const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

tokio::task_local! {
    static CURRENT: Context;
}

/// The request that a task serves, and the span that its own spans belong to.
#[derive(Debug, Clone, Default)]
pub struct Context {
    pub request_id: Option<Arc<str>>,
    pub parent: Option<TraceParent>,
}

impl Context {
    /// It is empty outside a request. A task that is spawned has to be given it again.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    pub fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    /// Adds the headers by which the next server joins this request.
    pub fn pass_on(&self, headers: &mut HeaderMap) {
        let value = |text: &str| HeaderValue::try_from(text).expect("it was checked or made here");
        if let Some(id) = &self.request_id {
            headers.insert(REQUEST_ID, value(id));
        }
        if let Some(parent) = self.parent {
            headers.insert(TRACEPARENT, value(&parent.to_string()));
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Server,
    #[serde(other)]
    Internal,
}

/// A span that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SpanRecord {
    pub name: String,
    pub kind: SpanKind,
    /// Its trace and its own id.
    pub identity: TraceParent,
    pub parent: Option<TraceParent>,
    pub start: Timestamp,
    pub end: Timestamp,
    /// They name what was done, and never hold arguments, replies or errors' messages.
    pub attributes: BTreeMap<String, Value>,
}

impl SpanRecord {
    /// The attribute that only a span that failed has.
    pub const ERROR_TYPE: &str = "error.type";
}

/// A span that ends when it is dropped. It records nothing unless traces are collected and its caller samples this one.
pub struct Span {
    record: Option<Box<SpanRecord>>,
    context: Context,
}

impl Span {
    /// Starts a span within the task's context.
    pub fn start(kind: SpanKind, name: impl std::fmt::Display) -> Self {
        Self::within(Context::current(), kind, name)
    }

    pub fn within(mut context: Context, kind: SpanKind, name: impl std::fmt::Display) -> Self {
        let parent = context.parent;
        if !queue::is_open() || parent.is_some_and(|parent| !parent.is_sampled) {
            return Self {
                record: None,
                context,
            };
        }
        let identity = parent.map_or_else(TraceParent::of_new_trace, TraceParent::child);
        context.parent = Some(identity);
        let now = Timestamp::now();
        let record = SpanRecord {
            name: name.to_string(),
            kind,
            identity,
            parent,
            start: now,
            end: now,
            attributes: BTreeMap::new(),
        };
        Self {
            record: Some(record.into()),
            context,
        }
    }

    /// The span of a tool call, as OpenTelemetry's conventions for MCP name it.
    pub fn of_tool_call(tool: &str) -> Self {
        let mut span = Self::start(SpanKind::Server, format_args!("tools/call {tool}"));
        span.set("mcp.method.name", "tools/call");
        span.set("gen_ai.operation.name", "execute_tool");
        span.set("gen_ai.tool.name", tool);
        span
    }

    /// Those conventions have one type for every error that a tool returns, so Agora's code is given beside it.
    pub fn end_tool_call<T>(mut self, outcome: &Result<T>) {
        if let Err(error) = outcome {
            self.set(SpanRecord::ERROR_TYPE, "tool_error");
            self.set("agora.error.code", error.code.to_string());
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        if let Some(record) = &mut self.record {
            record.attributes.insert(name.into(), value.into());
        }
    }

    pub fn fail(&mut self, code: Code) {
        self.set(SpanRecord::ERROR_TYPE, code.to_string());
    }

    /// The context for work that is part of this span.
    pub fn context(&self) -> Context {
        self.context.clone()
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(id) = self.context.request_id.take() {
            self.set("agora.request.id", &*id);
        }
        if let Some(mut record) = self.record.take() {
            record.end = Timestamp::now();
            queue::add(*record);
        }
    }
}
