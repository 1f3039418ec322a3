//! Plans are run against a small model of the cluster and the pod.

mod autonomy;
mod copies;
mod credentials;
mod cursors;
mod deletion;
mod grants;
mod keeper;
mod launches;
mod lifecycle;
mod neighbour;
mod network;
mod permissions;
mod pools;
mod problems;
mod profile;
mod reporting;
mod requests;
mod slow_starts;
mod transfers;
mod volume;

use std::sync::Arc;

use agora_api::{
    WorkspaceStatus as PodPhase,
    link::{Declared, PodStatus},
    token::WorkspaceKey,
};
use agora_common::Keys;
use agora_crds::{Workspace, WorkspacePhase, annotation};
use clap::Parser;
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Time};
use kube::ResourceExt;
use serde_json::{Value, from_value, json};

use super::{Step, plan};
use crate::{
    objects::{self, FINALIZER},
    plan::observed::{Attempt, CopyState, LinkState, Observed, ObservedNamespace, Snapshot},
    settings::Settings,
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn settings(options: &[&str]) -> Settings {
    Settings::parse_from(["agora-operator", "--pod-name=test"].iter().chain(options))
}

fn workspace(name: &str, spec: Value) -> Workspace {
    let metadata = json!({"namespace": "team", "name": name, "uid": name, "generation": 1, "creationTimestamp": NOW});
    from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

/// A namespace that holds only the workspace `demo`, whose pod asks for something.
fn namespace(options: &[&str]) -> ObservedNamespace {
    let entries = [Keys::ROOT, Keys::ADMIN_TOKEN].map(|name| (name, name.repeat(4)));
    let asker = Arc::new(workspace("demo", json!({})));
    ObservedNamespace {
        now: NOW,
        settings: settings(options).into(),
        keys: Keys::from_secret(&objects::secret(Default::default(), entries)).unwrap(),
        snapshot: Some(Arc::default()),
        workspaces: vec![asker.clone()],
        linked: ["demo".to_owned()].into(),
        claims: Vec::new(),
        cursors: Vec::new(),
        asker,
    }
}

struct World {
    observed: Observed,
    pods_started: u32,
    /// Every attempt at a copy that was begun.
    copies: Vec<Attempt>,
    /// While this is set, every copy fails with it.
    copy_failure: Option<agora_api::Error>,
}

impl World {
    fn new(spec: Value) -> Self {
        let observed = Observed {
            now: NOW,
            settings: settings(&[]).into(),
            workspace: workspace("demo", spec).into(),
            key: WorkspaceKey::derive(b"root", "demo"),
            keys: namespace(&[]).keys,
            pod: None,
            has_started: false,
            other_pods: Vec::new(),
            link: LinkState::default(),
            findings: None,
            evicted_pod: None,
            claim: None,
            policy: None,
            api_server: Vec::new(),
            storage_classes: Vec::new(),
            keeper: Default::default(),
            fork_source: None,
            pending_forks: Vec::new(),
            is_forked_from: false,
            cursors: Vec::new(),
            switches: Default::default(),
            modules: Vec::new(),
            secrets: Default::default(),
            cursors_with_objects: Default::default(),
            announced: Vec::new(),
            refusals: Default::default(),
        };
        Self {
            observed,
            pods_started: 0,
            copies: Vec::new(),
            copy_failure: None,
        }
    }

    fn running(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.wake();
        world.finish();
        assert_eq!(world.phase(), WorkspacePhase::Active);
        world
    }

    fn workspace(&mut self) -> &mut Workspace {
        Arc::make_mut(&mut self.observed.workspace)
    }

    fn pod(&mut self) -> Option<&mut Pod> {
        self.observed.pod.as_mut().map(Arc::make_mut)
    }

    fn report(&mut self) -> Option<&mut PodStatus> {
        self.observed
            .link
            .snapshot
            .as_mut()
            .map(|snapshot| &mut Arc::make_mut(snapshot).status)
    }

    /// What the pod is told, as soon as it has an address.
    fn declared(&self) -> Declared {
        super::declared::declared(&self.observed, &super::lifecycle::decide(&self.observed))
    }

    fn phase(&self) -> WorkspacePhase {
        self.observed.workspace.phase()
    }

    /// As `Ready=False Held: spec.replicas is 0`.
    fn condition(&self, kind: &str) -> String {
        let found = self
            .observed
            .workspace
            .status
            .as_ref()
            .and_then(|status| status.condition(kind));
        found
            .map(|found| {
                format!(
                    "{kind}={} {}: {}",
                    found.status, found.reason, found.message
                )
            })
            .unwrap_or_default()
    }

    fn delete(&mut self) {
        self.workspace().metadata.deletion_timestamp = Some(Time(NOW));
    }

    fn is_gone(&self) -> bool {
        let metadata = &self.observed.workspace.metadata;
        metadata.deletion_timestamp.is_some() && self.observed.workspace.finalizers().is_empty()
    }

    /// Another Workspace of the same name, which finds this one's volume claim and Cursors.
    fn successor(&self, spec: Value) -> Self {
        let mut next = Self::new(spec);
        next.workspace().metadata.uid =
            Some(format!("after {}", self.observed.workspace.uid().unwrap()));
        next.observed.claim = self.observed.claim.clone();
        next.observed.cursors = self.observed.cursors.clone();
        next
    }

    /// What a backup brings back: each object's spec, labels and annotations, under a new UID and with no status.
    fn restored(&self) -> Self {
        let mut next = self.successor(json!(self.observed.workspace.spec));
        *next.workspace().annotations_mut() = self.observed.workspace.annotations().clone();
        for cursor in &mut next.observed.cursors {
            let cursor = Arc::make_mut(cursor);
            cursor.metadata.uid = Some("restored".into());
            cursor.metadata.owner_references = None;
            cursor.status = None;
        }
        next
    }

    fn wake(&mut self) {
        let wake = self
            .workspace()
            .annotations_mut()
            .entry(annotation::WAKE.into())
            .or_default();
        wake.push('!');
    }

    /// One reconcile, which ends early if its status write is refused. Returns whether it changed anything.
    fn reconcile(&mut self, is_status_stored: bool) -> bool {
        let plan = plan(&self.observed);
        let has_started = plan.start.is_some();
        if let Some(start) = plan.start {
            let mut pod = start.pod;
            assert!(self.observed.pod.is_none(), "a second pod was started");
            self.pods_started += 1;
            pod.metadata.uid = Some(self.pods_started.to_string());
            pod.metadata.creation_timestamp = Some(Time(self.observed.now));
            let mut claim = start.claim;
            claim.metadata.creation_timestamp = Some(Time(self.observed.now));
            claim.spec.get_or_insert_default().volume_name = Some("bound".into());
            self.observed.claim.get_or_insert(claim.into());
            self.take(&Step::MarkClaim(start.marks));
            self.observed.has_started = true;
            self.observed.pod = Some(pod.into());
            *self.workspace().finalizers_mut() = vec![FINALIZER.into()];
        }
        let stored = self.observed.workspace.status.clone();
        let has_news = stored.as_ref() != Some(&plan.status);
        if has_news && !is_status_stored {
            return true;
        }
        self.workspace().status = Some(from_value(json!(plan.status)).unwrap());
        plan.steps.iter().for_each(|step| self.take(step));
        has_started || has_news || !plan.steps.is_empty()
    }

    fn take(&mut self, step: &Step) {
        match step {
            Step::Drain(_) => self.observed.link.drain.running = true,
            Step::Copy { attempt, .. } => {
                self.copies.push(*attempt);
                self.observed.link.copy = CopyState::Running;
            }
            Step::DeletePod => self.pod().unwrap().metadata.deletion_timestamp = Some(Time(NOW)),
            Step::DeleteClaim => {
                assert!(
                    self.observed.pod.is_none(),
                    "a volume was deleted under its pod"
                );
                self.observed.claim = None;
            }
            Step::RemoveFinalizer => self.workspace().finalizers_mut().clear(),
            Step::DeleteWorkspace => self.delete(),
            Step::AddFinalizer => self.workspace().finalizers_mut().push(FINALIZER.into()),
            Step::MarkClaim(marks) => marks
                .clone()
                .put_on(Arc::make_mut(self.observed.claim.as_mut().unwrap())),
            Step::Annotate(name, value) => {
                _ = self
                    .workspace()
                    .annotations_mut()
                    .insert(name.to_string(), value.clone())
            }
            Step::GrowClaim => panic!("the model has no use for {step:?}"),
        }
    }

    fn settle(&mut self) {
        assert!(
            (0..10).any(|_| !self.reconcile(true)),
            "the plan never settles"
        );
    }

    /// The pod takes its next step, if it has one.
    fn advance_pod(&mut self) -> bool {
        let declared = self.declared();
        let Some(pod) = self.pod() else { return false };
        pod.status =
            from_value(json!({"podIP": "10.0.0.9", "containerStatuses": [{"state": {"running": {"startedAt": NOW}}}]}))
                .unwrap();
        if pod.metadata.deletion_timestamp.is_some() {
            (self.observed.pod, self.observed.link) = (None, LinkState::default());
            return true;
        }
        let link = &mut self.observed.link;
        let is_new = link.snapshot.is_none();
        let snapshot = link
            .snapshot
            .get_or_insert_with(|| Snapshot::default().into());
        let report = &mut Arc::make_mut(snapshot).status;
        let before = report.status;
        if std::mem::take(&mut link.drain.running) {
            (link.drain.done, report.status) = (true, PodPhase::Suspending);
            return true;
        }
        if link.copy == CopyState::Running {
            link.copy = match (&self.copy_failure, self.copies.last()) {
                (Some(error), Some(attempt)) => CopyState::Failed(*attempt, error.clone()),
                _ => CopyState::Done,
            };
            return true;
        }
        if matches!(before, PodPhase::Created | PodPhase::Starting) {
            let may_serve = !declared.standby && !declared.awaiting_import;
            report.status = if may_serve {
                PodPhase::Active
            } else {
                PodPhase::Starting
            };
        }
        is_new || report.status != before
    }

    /// Lets the controller and the pod work until neither has more to do.
    fn finish(&mut self) {
        for _ in 0..20 {
            self.settle();
            if !self.advance_pod() {
                return;
            }
        }
        panic!("pods come and go for ever");
    }
}
