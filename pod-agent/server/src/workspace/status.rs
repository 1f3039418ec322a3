//! How the workspace describes itself: to callers, and line by line to the controller.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use agora_agents::{Agents, Presence};
use agora_api::link::{CursorReport, PodStatus, Report, Request, Sharing, Warmth};
use agora_api::{Config, CursorId, Permission, trace};
use agora_coordination::lifecycle::Summary;
use agora_profile::Member;
use futures::future::OptionFuture;
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::sleep;

use super::{Control, LatestDeclared, Lifecycle, Memory, Network, Setup};
use crate::state::{Ledger, Written};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// Changes that come faster than this are merged.
const BATCH_GAP: Duration = Duration::from_millis(250);
/// The queue travels in the Workspace's status, which must stay small.
const NEEDS_YOU_SHOWN: usize = 32;

/// What one status stream has said so far.
#[derive(Default)]
struct Reported {
    status: Option<PodStatus>,
    cursors: HashMap<CursorId, u64>,
}

/// It only reads the other parts, and has no state of its own.
#[derive(Clone)]
pub struct Status {
    pub(super) setup: Arc<Setup>,
    pub(super) ledger: Ledger,
    pub(super) lifecycle: Lifecycle,
    pub(super) agents: Arc<Agents>,
    pub(super) declared: LatestDeclared,
    pub(super) control: Control,
    pub(super) network: Network,
    pub(super) memory: Memory,
    pub(super) requests: watch::Receiver<BTreeMap<String, Request>>,
    pub(super) viewers: watch::Receiver<usize>,
    pub(super) warmth: watch::Receiver<Warmth>,
}

/// Everything whose change can be news.
struct Sources {
    lifecycle: watch::Receiver<Summary>,
    requests: watch::Receiver<BTreeMap<String, Request>>,
    viewers: watch::Receiver<usize>,
    warmth: watch::Receiver<Warmth>,
    written: watch::Receiver<Written>,
    declared: LatestDeclared,
    presence: watch::Receiver<Presence>,
    sharing: Option<watch::Receiver<Sharing>>,
    enforcement: watch::Receiver<super::network::Finding>,
    memory: watch::Receiver<agora_runner::MemoryReport>,
}

impl Sources {
    /// Returns when the next batch is due. A caller may be waiting on the lifecycle or on a
    /// request, so those are reported at once, and other changes are merged.
    async fn next_batch(&mut self) {
        let merged = async {
            sleep(BATCH_GAP).await;
            let sharing = OptionFuture::from(self.sharing.as_mut().map(watch::Receiver::changed));
            tokio::select! {
                _ = self.written.changed() => {}
                _ = self.declared.changed() => {}
                _ = self.presence.changed() => {}
                () = trace::queue::added() => {}
                Some(_) = sharing => {}
                Ok(()) = self.enforcement.changed() => {}
                Ok(()) = self.memory.changed() => {}
                () = sleep(HEARTBEAT - BATCH_GAP) => {}
            }
        };
        tokio::select! {
            _ = self.lifecycle.changed() => {}
            _ = self.requests.changed() => {}
            _ = self.viewers.changed() => {}
            Ok(()) = self.warmth.changed() => {}
            () = merged => {}
        }
    }
}

impl Status {
    pub fn pod_status(&self) -> PodStatus {
        let lifecycle = self.lifecycle.summary();
        let problem = lifecycle.problem.or_else(|| self.lesser_problem());
        let mut needs_you = self.control.needs_you();
        needs_you.truncate(NEEDS_YOU_SHOWN);
        let autonomy = self.agents.presence().borrow().autonomy.clone();
        let requests = self.requests.borrow().clone();
        let enforcement = Some(self.network.enforcement());
        let viewers = *self.viewers.borrow() as u32;
        let out_of_memory = self.memory.out_of_memory();
        let waits_in_pool = self.declared.borrow().waits_in_pool;
        let warmth = waits_in_pool.then(|| Warmth {
            is_used: self.control.has_been_used(),
            ..self.warmth.borrow().clone()
        });
        let state = self.ledger.read();
        let takeover = state.team.control(Timestamp::now());
        PodStatus {
            status: lifecycle.status,
            wants_suspend: lifecycle.wants_suspend,
            problem,
            out_of_memory,
            memory_peak_mb: self.memory.peak_mb(),
            size: state.desktop.size.value,
            layout: state.desktop.layout.value,
            cursors: state.team.live().count() as u32,
            viewers,
            controlled_by: takeover.map(|lock| lock.holder.clone()),
            needs_you,
            wake_at: autonomy.next_poll_at,
            autonomy,
            imported: state.desktop.imported,
            enforcement,
            warmth,
            permissions: Permission::ALL.map(|it| it.to_string()).into(),
            knows_credentials: true,
            knows_recording: true,
            profile: self
                .setup
                .member
                .as_ref()
                .map(|member| member.sharing().borrow().clone()),
            requests,
        }
    }

    /// What is wrong with a workspace whose programs are in order.
    fn lesser_problem(&self) -> Option<String> {
        if let Some(failure) = &self.ledger.written().borrow().failure {
            return Some(failure.to_string());
        }
        self.network
            .problem()
            .or_else(|| self.orphan())
            .or_else(|| self.agents.presence().borrow().problem.clone())
            .or_else(|| self.memory.crash())
    }

    /// Names a declared cursor that cannot be created, because its parent is not here.
    fn orphan(&self) -> Option<String> {
        let declared = self.declared.borrow().clone();
        let state = self.ledger.read();
        let is_absent = |id: &CursorId| state.team.record(id).is_err();
        for object in declared.all_cursors() {
            if !object.mirror
                && is_absent(&object.id)
                && let Some(parent) = &object.parent
                && is_absent(parent)
            {
                return Some(format!(
                    "cursor {} waits for its parent {parent}, which is not in this workspace",
                    object.id
                ));
            }
        }
        None
    }

    pub fn describe(&self) -> agora_api::Workspace {
        let status = self.pod_status();
        let declared = self.declared.borrow().clone();
        let id = &self.setup.id;
        agora_api::Workspace {
            id: id.clone(),
            name: id.name().into(),
            namespace: id.namespace().map(Into::into),
            status: status.status,
            ready: self.lifecycle.summary().problem.is_none(),
            problem: match (status.problem, status.out_of_memory) {
                (Some(problem), Some(out_of_memory)) => Some(format!("{problem}; {out_of_memory}")),
                (problem, out_of_memory) => problem.or(out_of_memory),
            },
            held: false,
            deleting: false,
            pool: None,
            claimed: false,
            config: Config {
                width: status.size.width,
                height: status.size.height,
                layout: status.layout,
                network: self.network.rules(),
                ..declared.settings.0.clone().without_secrets()
            },
            cursors: status.cursors,
            viewers: status.viewers,
            controlled_by: status.controlled_by,
            needs_you: status.needs_you,
            created_at: declared.created_at,
        }
    }

    /// The page where a person answers this cursor's request. It lets nobody in, since the cursor could use it too.
    pub fn link_to_request(&self, cursor: &CursorId) -> String {
        let id = &self.setup.id;
        if self.setup.is_standalone() {
            let base = &self.setup.local_url;
            return format!("{base}/view#workspace={id}&request={cursor}");
        }
        let base = self.declared.borrow().public_url.clone();
        let base = base.unwrap_or_default();
        format!("{base}/#/workspaces/{id}?request={cursor}")
    }

    pub fn all_reports(&self) -> Vec<Report> {
        self.news(&mut Reported::default())
    }

    pub fn follow_reports(&self) -> impl Stream<Item = Vec<Report>> + use<> {
        let mut reported = Reported::default();
        let sources = Sources {
            lifecycle: self.lifecycle.changes(),
            requests: self.requests.clone(),
            viewers: self.viewers.clone(),
            warmth: self.warmth.clone(),
            written: self.ledger.written(),
            declared: self.declared.clone(),
            presence: self.agents.presence(),
            sharing: self.setup.member.as_ref().map(Member::sharing),
            enforcement: self.network.findings(),
            memory: self.memory.changes(),
        };
        let first = self.news(&mut reported);
        let later = stream::unfold(
            (self.clone(), reported, sources),
            |(this, mut reported, mut sources)| async move {
                sources.next_batch().await;
                Some((this.news(&mut reported), (this, reported, sources)))
            },
        );
        stream::iter([first]).chain(later)
    }

    fn news(&self, reported: &mut Reported) -> Vec<Report> {
        let mut news = Vec::new();
        let status = self.pod_status();
        if reported.status.as_ref() != Some(&status) {
            reported.status = Some(status.clone());
            news.push(Report::Workspace(status.into()));
        }
        let state = self.ledger.read();
        let gone = reported
            .cursors
            .extract_if(|id, _| state.team.record(id).is_err());
        news.extend(gone.map(|(id, _)| Report::CursorGone { id }));
        for record in state.team.records() {
            let revision = state.revision_of(record.id());
            if reported.cursors.insert(record.id().clone(), revision) != Some(revision) {
                news.push(Report::Cursor(
                    CursorReport {
                        cursor: record.cursor.clone(),
                        uid: record.uid().map(Into::into),
                    }
                    .into(),
                ));
            }
        }
        let spans = trace::queue::take().own.into_iter();
        news.extend(spans.map(|span| Report::Span(span.into())));
        news.push(Report::Synced);
        news
    }
}
