//! Prometheus metrics. No label takes its value from a caller.

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::get;
use prometheus::{
    HistogramVec, IntCounter, IntCounterVec, IntGauge, TextEncoder, exponential_buckets,
    register_histogram_vec, register_int_counter, register_int_counter_vec, register_int_gauge,
};
use tokio::time::Instant;

agora_common::metrics! {
    REQUESTS: IntCounterVec = register_int_counter_vec!("agora_gateway_requests_total", "Replies", &["route", "status"]);
    SECONDS: HistogramVec = exponential_buckets(0.001, 4.0, 9).and_then(|buckets| {
        register_histogram_vec!("agora_gateway_request_seconds", "Time until a reply begins", &["route"], buckets)
    });
    WAKES: IntCounter = register_int_counter!("agora_gateway_wakes_total", "Workspaces asked to start");
    REPLAYS: IntCounter = register_int_counter!("agora_gateway_replays_total", "Calls that a pod did not execute");
    SHED: IntCounterVec = register_int_counter_vec!("agora_gateway_shed_total", "Refusals for lack of room", &["limit"]);
    HELD: IntGauge = register_int_gauge!("agora_gateway_held_requests", "Calls that wait for a pod");
    STREAMS: IntGauge = register_int_gauge!("agora_gateway_streams", "Open WebSockets and endless replies");
}

pub fn router() -> Router {
    Router::new().route(
        "/metrics",
        get(async || {
            TextEncoder
                .encode_to_string(&prometheus::gather())
                .unwrap_or_default()
        }),
    )
}

pub async fn count(request: Request, next: Next) -> Response {
    let path = request.extensions().get::<MatchedPath>().cloned();
    let start = Instant::now();
    let response = next.run(request).await;
    let route = path.as_ref().map_or("none", MatchedPath::as_str);
    REQUESTS
        .with_label_values(&[route, &format!("{}xx", response.status().as_u16() / 100)])
        .inc();
    SECONDS
        .with_label_values(&[route])
        .observe(start.elapsed().as_secs_f64());
    response
}

/// Adds one to a gauge while it lives.
pub struct Counted(&'static IntGauge);

impl Counted {
    pub fn new(gauge: &'static IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
