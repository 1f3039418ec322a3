//! Holding a call until its workspace runs, and waking the workspace if the call may.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use agora_api::link::{PodClient, TLS_PORT};
use agora_api::trace::{self, Span, SpanKind};
use agora_api::{Code, Error, Result, WorkspaceId};
use agora_common::convert::unmet;
use agora_crds::{Workspace, WorkspacePhase, annotation, condition};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::cache::{KnownWorkspace, no_workspace};
use crate::call::Incoming;
use crate::gateway::{Gateway, ask_kubernetes};
use crate::metrics::{self, Counted};
use crate::stored::{self, Stored};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Waking {
    Allowed,
    /// The route or `?wake=0` says no.
    Declined,
    /// The caller has a share link without `control`.
    WatchOnly,
    CursorEnded,
    /// The call reads history, which a pod that starts no programs can answer. It may ask for one unless it says `?wake=0`.
    ToRead {
        may_ask: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Send(IpAddr),
    Wake,
    AskToRead,
    Wait,
}

fn next_step(id: &WorkspaceId, workspace: &Workspace, waking: Waking) -> Result<Step> {
    if workspace.metadata.deletion_timestamp.is_some() {
        return Err(Error::new(
            Code::NotFound,
            format!("workspace {id} is being deleted"),
        ));
    }
    if let Waking::ToRead { may_ask } = waking {
        return next_step_to_read(id, workspace, may_ask);
    }
    if workspace.spec.replicas == 0 {
        let message = format!(
            "workspace {id} is held suspended; release it with `kubectl scale --replicas=1`"
        );
        return Err(Error::new(Code::Suspended, message));
    }
    if let Some(address) = running_at(workspace) {
        return Ok(Step::Send(address));
    }
    let is_stopped = matches!(
        workspace.phase(),
        WorkspacePhase::Created | WorkspacePhase::Suspending | WorkspacePhase::Suspended
    );
    let needs_wake = is_stopped && workspace.pending_wake().is_none();
    match (waking, unmet(workspace, condition::READY)) {
        (Waking::CursorEnded, _) => Err(Error::new(Code::CursorEnded, "this cursor has ended")),
        (Waking::Declined, _) if needs_wake => Err(Error::new(
            Code::Suspended,
            format!("workspace {id} is not running, and this call does not start it"),
        )),
        (Waking::WatchOnly, _) if needs_wake => Err(Error::new(
            Code::Suspended,
            format!("workspace {id} is not running, and a watch-only link cannot start it"),
        )),
        (_, Some(problem)) => Err(Error::new(
            Code::Unavailable,
            format!("workspace {id} cannot start: {problem}"),
        )),
        _ if needs_wake => Ok(Step::Wake),
        _ => Ok(Step::Wait),
    }
}

/// A workspace that is held suspended can be read too, since that runs none of its programs.
fn next_step_to_read(id: &WorkspaceId, workspace: &Workspace, may_ask: bool) -> Result<Step> {
    if let Some(address) = running_at(workspace) {
        return Ok(Step::Send(address));
    }
    let now = Timestamp::now();
    let halfway = now + Workspace::READ_TIME / 2;
    let has_asked = workspace.read_until(now).is_some_and(|end| end > halfway);
    let status = workspace.status.as_ref();
    let reader = status.and_then(|status| status.reader_ip.as_ref()?.parse().ok());
    let is_starting = workspace.phase() == WorkspacePhase::Starting;
    match (reader, unmet(workspace, condition::READY)) {
        _ if may_ask && !has_asked && !is_starting => Ok(Step::AskToRead),
        (Some(address), _) => Ok(Step::Send(address)),
        (None, _) if !may_ask && !is_starting => Err(Error::new(
            Code::Suspended,
            format!("workspace {id} is not running"),
        )),
        (None, Some(problem)) if is_starting => Err(Error::new(
            Code::Unavailable,
            format!("workspace {id} cannot start: {problem}"),
        )),
        (None, _) => Ok(Step::Wait),
    }
}

pub fn running_at(workspace: &Workspace) -> Option<IpAddr> {
    workspace
        .status
        .as_ref()
        .filter(|status| status.phase.is_running())?
        .pod_ip
        .as_ref()?
        .parse()
        .ok()
}

fn pod_at(gateway: &Gateway, workspace: &KnownWorkspace, address: IpAddr) -> PodClient {
    workspace.pod(
        SocketAddr::new(address, TLS_PORT),
        gateway.keys().workspace(&workspace.uid),
    )
}

pub fn running_pod(gateway: &Gateway, workspace: &KnownWorkspace) -> Option<PodClient> {
    Some(pod_at(
        gateway,
        workspace,
        running_at(&*workspace.object()?)?,
    ))
}

/// One call's wait. It ends before the call's client or front door gives up, and says what it was waiting for.
pub struct Hold<'a> {
    gateway: &'a Gateway,
    workspace: &'a KnownWorkspace,
    waking: Waking,
    object: watch::Receiver<Option<Arc<Workspace>>>,
    deadline: Instant,
    pause: Duration,
    /// It lasts from when the call first finds no pod until it has one.
    span: Option<Span>,
}

impl<'a> Hold<'a> {
    pub fn new(call: &'a Incoming, workspace: &'a KnownWorkspace, waking: Waking) -> Self {
        Self {
            gateway: &call.gateway,
            workspace,
            waking,
            object: workspace.follow(),
            deadline: call.waits_until(),
            pause: FIRST_PAUSE,
            span: None,
        }
    }

    pub async fn pod(&mut self) -> Result<PodClient> {
        let pod = self.wait_for_pod().await;
        if let (Some(mut span), Err(error)) = (self.span.take(), &pod) {
            span.fail(error.code);
        }
        pod
    }

    async fn wait_for_pod(&mut self) -> Result<PodClient> {
        loop {
            let object = self
                .object
                .borrow_and_update()
                .clone()
                .ok_or_else(|| no_workspace(&self.workspace.id))?;
            let step = match next_step(&self.workspace.id, &object, self.waking) {
                Ok(step) => step,
                Err(refusal) => {
                    self.confirm(refusal).await?;
                    let awaited = "the gateway's watch has not reported its latest change";
                    self.wait_until(self.deadline, awaited).await?;
                    continue;
                }
            };
            if !matches!(step, Step::Send(_)) && self.span.is_none() {
                let mut span = Span::start(SpanKind::Internal, "wake");
                span.set("agora.workspace.id", self.workspace.id.as_str());
                self.span = Some(span);
            }
            let woken = match step {
                Step::Send(address) => return Ok(pod_at(self.gateway, self.workspace, address)),
                Step::Wake | Step::AskToRead => timeout_at(self.deadline, self.ask(&object, step))
                    .await
                    .unwrap_or(Ok(())),
                Step::Wait => Ok(()),
            };
            let awaited = unmet(&object, condition::RUNNING)
                .unwrap_or("the controller has not started it yet");
            match woken {
                Ok(()) => self.wait_until(self.deadline, awaited).await?,
                Err(error) => self.pause(&error.message).await?,
            }
        }
    }

    /// Fails with the refusal that holds now. It succeeds if only the cached copy would refuse the call.
    async fn confirm(&self, refusal: Error) -> Result<()> {
        let id = &self.workspace.id;
        match stored::shared_read(self.gateway, self.workspace).await {
            Stored::Same(object) => next_step(id, &object, self.waking).map(drop),
            Stored::Successor { .. } | Stored::Gone => Err(no_workspace(id)),
            Stored::Unknown => Err(refusal),
        }
    }

    /// Waits before another try, a little longer each time, but only until the workspace changes.
    pub async fn pause(&mut self, reason: &str) -> Result<()> {
        let until = self.deadline.min(Instant::now() + self.pause);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        self.wait_until(until, reason).await
    }

    async fn wait_until(&mut self, until: Instant, reason: &str) -> Result<()> {
        let _held = Counted::new(&metrics::HELD);
        timeout_at(until, self.object.changed()).await.ok();
        if Instant::now() < self.deadline {
            return Ok(());
        }
        let id = &self.workspace.id;
        let seconds = self.gateway.settings.longest_reply.wait().as_secs();
        let message = format!(
            "workspace {id} took no call within {seconds} s, so nothing was done: {reason}"
        );
        Err(Error::new(Code::NotExecuted, message))
    }

    /// The write names the version that it is based on, so it can wake neither a successor nor a workspace that has
    /// run and been suspended since.
    async fn ask(&self, object: &Workspace, step: Step) -> Result<()> {
        let mut woken_at = self.workspace.woken_at.lock().await;
        if *woken_at == object.metadata.resource_version {
            return Ok(());
        }
        let workspaces = Api::<Workspace>::namespaced(
            self.gateway.kube.clone(),
            &object.namespace().unwrap_or_default(),
        );
        let now = Timestamp::now();
        let (purpose, annotations) = if step == Step::Wake {
            let context = self.span.as_ref().map(Span::context).unwrap_or_default();
            let parent = context.parent.filter(|_| trace::queue::is_open());
            let annotations = json!({annotation::WAKE: now, annotation::WAKE_TRACE: parent});
            ("wake it", annotations)
        } else {
            ("read its history", json!({annotation::READ: now}))
        };
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": object.metadata.resource_version,
            "annotations": annotations,
        }}));
        let params = PatchParams::default();
        match ask_kubernetes(
            purpose,
            workspaces.patch_metadata(self.workspace.id.name(), &params, &patch),
        )
        .await
        {
            Ok(_) if step == Step::Wake => metrics::WAKES.inc(),
            Ok(_) => {}
            // The watch is about to deliver what got there first.
            Err(error) if matches!(error.code, Code::Conflict | Code::NotFound) => {}
            Err(error) => return Err(error),
        }
        woken_at.clone_from(&object.metadata.resource_version);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn step(waking: Waking, spec: Value, status: Value) -> Result<Step, Code> {
        let metadata = json!({"generation": 2, "annotations": {annotation::WAKE: "first"}});
        let mut workspace: Workspace =
            from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap();
        workspace
            .status
            .as_mut()
            .unwrap()
            .acknowledged_wake
            .get_or_insert("first".into());
        next_step(&"team.demo".into(), &workspace, waking).map_err(|error| error.code)
    }

    #[test]
    fn a_stopped_workspace_is_woken_once_and_only_by_a_call_that_may() {
        for phase in ["Created", "Suspending", "Suspended"] {
            let stopped = json!({"phase": phase});
            assert_eq!(
                step(Waking::Allowed, json!({}), stopped.clone()),
                Ok(Step::Wake)
            );
            assert_eq!(
                step(Waking::Declined, json!({}), stopped.clone()),
                Err(Code::Suspended)
            );
            assert_eq!(
                step(Waking::WatchOnly, json!({}), stopped.clone()),
                Err(Code::Suspended)
            );
            assert_eq!(
                step(Waking::CursorEnded, json!({}), stopped),
                Err(Code::CursorEnded)
            );
            assert_eq!(
                step(
                    Waking::Allowed,
                    json!({}),
                    json!({"phase": phase, "acknowledgedWake": "0"})
                ),
                Ok(Step::Wait)
            );
        }
    }

    #[test]
    fn a_held_workspace_takes_no_call_even_while_its_pod_runs() {
        let active = json!({"phase": "Active", "podIP": "10.0.0.1"});
        assert_eq!(
            step(Waking::Declined, json!({}), active.clone()),
            Ok(Step::Send([10, 0, 0, 1].into()))
        );
        assert_eq!(
            step(Waking::Allowed, json!({"replicas": 0}), active),
            Err(Code::Suspended)
        );
    }

    #[test]
    fn a_problem_ends_the_wait_unless_the_spec_has_changed_since() {
        let ready = json!({"type": "Ready", "status": "False", "reason": "X", "message": "x",
            "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status =
            |seen| json!({"phase": "Starting", "observedGeneration": seen, "conditions": [ready]});
        assert_eq!(
            step(Waking::Allowed, json!({}), status(2)),
            Err(Code::Unavailable)
        );
        assert_eq!(step(Waking::Allowed, json!({}), status(1)), Ok(Step::Wait));
    }
}
