//! The spans that wait to be sent. Adding one never waits: when the queue is full, the span is dropped.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::SpanRecord;
use crate::WorkspaceId;

const MAX_OWN_SPANS: usize = 4096;
/// Pods are not trusted, so each has a share, and together they cannot crowd out the process's own spans.
pub const MAX_SPANS_OF_POD: usize = 1024;
const MAX_SPANS_OF_PODS: usize = 8192;
const MAX_SPAN_BYTES: usize = 2048;

static IS_OPEN: AtomicBool = AtomicBool::new(false);
static WAITING: Mutex<Batch> = Mutex::new(Batch::EMPTY);
static ADDED: Notify = Notify::const_new();

#[derive(Default)]
pub struct Batch {
    pub own: Vec<SpanRecord>,
    pub of_pods: BTreeMap<WorkspaceId, Vec<SpanRecord>>,
}

impl Batch {
    const EMPTY: Self = Self {
        own: Vec::new(),
        of_pods: BTreeMap::new(),
    };

    pub fn is_empty(&self) -> bool {
        self.own.is_empty() && self.of_pods.is_empty()
    }
}

/// Spans are recorded only while the queue is open.
pub fn set_open(is_open: bool) {
    IS_OPEN.store(is_open, Ordering::Relaxed);
}

pub fn is_open() -> bool {
    IS_OPEN.load(Ordering::Relaxed)
}

pub(super) fn add(span: SpanRecord) {
    let own = &mut WAITING.lock().own;
    if own.len() < MAX_OWN_SPANS {
        own.push(span);
        ADDED.notify_one();
    }
}

/// Takes in a span that a workspace's pod has reported.
pub fn add_of_pod(workspace: &WorkspaceId, span: SpanRecord) {
    let is_small = || serde_json::to_vec(&span).is_ok_and(|json| json.len() <= MAX_SPAN_BYTES);
    if !is_open() || !is_small() {
        return;
    }
    let of_pods = &mut WAITING.lock().of_pods;
    if of_pods.values().map(Vec::len).sum::<usize>() >= MAX_SPANS_OF_PODS {
        return;
    }
    let spans = of_pods.entry(workspace.clone()).or_default();
    if spans.len() < MAX_SPANS_OF_POD {
        spans.push(span);
        ADDED.notify_one();
    }
}

/// Returns once a span has been added since this last returned. It is for one caller at a time.
pub async fn added() {
    ADDED.notified().await;
}

pub fn take() -> Batch {
    std::mem::take(&mut WAITING.lock())
}
