//! The span of a reconcile. Those that start a workspace for a call are part of that call's trace.

use agora_api::trace::{Context, Span, SpanKind, TraceParent};
use agora_crds::{Workspace, WorkspacePhase, annotation};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use crate::queue::Key;

/// A start that comes this long after the last wake has another cause, such as the loss of a pod.
const LONGEST_WAKE: SignedDuration = SignedDuration::from_mins(5);

pub fn of_reconcile(kind: &str, key: &Key, parent: Option<TraceParent>) -> Span {
    let context = Context {
        request_id: None,
        parent,
    };
    let name = format_args!("reconcile {kind}");
    let mut span = Span::within(context, SpanKind::Internal, name);
    span.set("k8s.namespace.name", &*key.namespace);
    span.set("agora.object.name", &*key.name);
    span
}

/// The span of the call that the workspace is being started for.
pub fn waker(workspace: &Workspace) -> Option<TraceParent> {
    let annotations = workspace.annotations();
    let woken_at: Timestamp = annotations.get(annotation::WAKE)?.parse().ok()?;
    let is_waking =
        workspace.pending_wake().is_some() || workspace.phase() == WorkspacePhase::Starting;
    if !is_waking || Timestamp::now().duration_since(woken_at) > LONGEST_WAKE {
        return None;
    }
    annotations.get(annotation::WAKE_TRACE)?.parse().ok()
}
