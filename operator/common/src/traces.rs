//! Sends the spans that have ended to an OpenTelemetry collector, as OTLP over HTTP.
//!
//! One task does that, and nothing waits for it. Spans that the collector does not take are dropped.

use std::time::Duration;

use agora_api::trace::queue::{self, Batch};
use agora_api::trace::{SpanKind, SpanRecord};
use anyhow::Context;
use jiff::Timestamp;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{self as otlp, ResourceSpans, ScopeSpans, Status};
use prost::Message;
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use crate::Outbound;

const PATH: &str = "/v1/traces";
const GATHERING: Duration = Duration::from_secs(1);
const SEND_PATIENCE: Duration = Duration::from_secs(10);
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, clap::Args)]
pub struct Traces {
    /// A collector's address for OTLP over HTTP, such as http://collector:4318. Without it, no span is recorded.
    #[arg(long, env = "AGORA_OTLP_ENDPOINT", hide_env_values = true, value_parser = traces_url)]
    otlp_endpoint: Option<Url>,
}

#[derive(Clone)]
pub struct Exporter {
    client: reqwest::Client,
    url: Url,
    service: &'static str,
}

/// People give either a collector's address or that of its traces.
fn traces_url(endpoint: &str) -> Result<Url, &'static str> {
    let url = Url::parse(endpoint.trim()).ok();
    let mut url = url
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("it must be an http or https address, such as http://collector:4318")?;
    let base = url.path().trim_end_matches('/').trim_end_matches(PATH);
    url.set_path(&format!("{base}{PATH}"));
    Ok(url)
}

impl Traces {
    pub fn are_collected(&self) -> bool {
        self.otlp_endpoint.is_some()
    }

    pub fn start(
        &self,
        service: &'static str,
        outbound: &Outbound,
    ) -> anyhow::Result<Option<Exporter>> {
        let Some(url) = self.otlp_endpoint.clone() else {
            return Ok(None);
        };
        let client = outbound.client()?.timeout(SEND_PATIENCE).build();
        let exporter = Exporter {
            client: client.context("could not make the client for traces")?,
            url,
            service,
        };
        queue::set_open(true);
        tokio::spawn(exporter.clone().run());
        Ok(Some(exporter))
    }
}

impl Exporter {
    async fn run(self) {
        let mut was_failing = false;
        loop {
            queue::added().await;
            tokio::time::sleep(GATHERING).await;
            let batch = queue::take();
            if batch.is_empty() {
                continue;
            }
            let outcome = self.send(batch).await;
            match &outcome {
                Err(error) if !was_failing => tracing::warn!(
                    error = format!("{error:#}"),
                    "the collector takes no traces, so they are dropped; it must take OTLP over HTTP, usually on port 4318"
                ),
                Ok(()) if was_failing => tracing::info!("the collector takes traces again"),
                Ok(()) | Err(_) => {}
            }
            was_failing = outcome.is_err();
        }
    }

    /// Sends the last spans of a process that is exiting, if the collector takes them at once.
    pub async fn finish(self) {
        let _ = tokio::time::timeout(EXIT_PATIENCE, self.send(queue::take())).await;
    }

    async fn send(&self, batch: Batch) -> anyhow::Result<()> {
        let mut resource_spans = vec![of_service(self.service, None, batch.own)];
        // A pod does not get to say whose its spans are.
        for (workspace, spans) in batch.of_pods {
            resource_spans.push(of_service(
                "agora-pod-agent",
                Some(workspace.as_str()),
                spans,
            ));
        }
        let body = ExportTraceServiceRequest { resource_spans }.encode_to_vec();
        let request = self.client.post(self.url.clone()).body(body);
        let reply = request
            .header(CONTENT_TYPE, "application/x-protobuf")
            .send()
            .await;
        // The address may hold a password.
        reply
            .and_then(reqwest::Response::error_for_status)
            .map_err(reqwest::Error::without_url)?;
        Ok(())
    }
}

fn of_service(service: &str, workspace: Option<&str>, spans: Vec<SpanRecord>) -> ResourceSpans {
    let mut attributes = vec![attribute("service.name".into(), service.into())];
    attributes.extend(workspace.map(|id| attribute("agora.workspace.id".into(), id.into())));
    let scope = InstrumentationScope {
        name: "agora".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    ResourceSpans {
        resource: Some(Resource {
            attributes,
            ..Default::default()
        }),
        scope_spans: vec![ScopeSpans {
            scope: Some(scope),
            spans: spans.into_iter().map(span).collect(),
            ..Default::default()
        }],
        ..Default::default()
    }
}

fn span(record: SpanRecord) -> otlp::Span {
    let nanoseconds = |time: Timestamp| time.as_nanosecond().try_into().unwrap_or(0);
    let kind = match record.kind {
        SpanKind::Server => otlp::span::SpanKind::Server,
        SpanKind::Internal => otlp::span::SpanKind::Internal,
    };
    let has_failed = record.attributes.contains_key(SpanRecord::ERROR_TYPE);
    let parent = record.parent.map(|it| it.span.get().to_be_bytes().into());
    let attributes = record.attributes.into_iter();
    otlp::Span {
        trace_id: record.identity.trace.get().to_be_bytes().into(),
        span_id: record.identity.span.get().to_be_bytes().into(),
        parent_span_id: parent.unwrap_or_default(),
        name: record.name,
        kind: kind.into(),
        start_time_unix_nano: nanoseconds(record.start),
        end_time_unix_nano: nanoseconds(record.end),
        attributes: attributes
            .map(|(name, value)| attribute(name, value))
            .collect(),
        status: has_failed.then(|| Status {
            code: otlp::status::StatusCode::Error.into(),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn attribute(key: String, value: Value) -> KeyValue {
    let value = match (value.as_i64(), value) {
        (Some(number), _) => any_value::Value::IntValue(number),
        (None, Value::String(text)) => any_value::Value::StringValue(text),
        (None, other) => any_value::Value::StringValue(other.to_string()),
    };
    KeyValue {
        key,
        value: Some(AnyValue { value: Some(value) }),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collectors_address_is_taken_with_or_without_its_path() {
        for given in ["", "/", "/v1/traces", "/v1/traces/ "] {
            let url = traces_url(&format!("http://collector:4318{given}")).unwrap();
            assert_eq!(url.as_str(), "http://collector:4318/v1/traces");
        }
        assert!(traces_url("collector:4317").is_err());
    }
}
