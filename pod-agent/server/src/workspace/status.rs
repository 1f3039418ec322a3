//! How the workspace describes itself: to callers, and line by line to the controller.

use std::collections::HashMap;
use std::time::Duration;

use agora_api::link::{CursorReport, PodStatus, Report};
use agora_api::secrets::hide_in_address;
use agora_api::{Attention, Budget, Code, Config, CursorId, Error, Result, WorkspaceStatus};
use agora_coordination::idleness::Idleness;
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use tokio::time::sleep;

use super::Workspace;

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

impl Workspace {
    pub fn needs_you(&self) -> Vec<Attention> {
        let mut queue = self.ledger.read().team.needing_humans();
        queue.extend(self.agents.presence().borrow().needs_you.clone());
        queue.sort_by_key(|attention| attention.since);
        queue
    }

    pub fn pod_status(&self) -> PodStatus {
        let (mut needs_you, problem) = (self.needs_you(), self.problem());
        needs_you.truncate(NEEDS_YOU_SHOWN);
        let autonomy = self.agents.presence().borrow().autonomy.clone();
        let status = {
            let live = self.live.borrow();
            PodStatus {
                status: if self.gate.is_closed() {
                    WorkspaceStatus::Suspending
                } else {
                    live.status
                },
                viewers: live.viewers as u32,
                wants_suspend: live.suspend_asked || live.suspend_due,
                requests: live.requests.clone(),
                needs_you,
                problem,
                wake_at: autonomy.next_poll_at,
                autonomy,
                ..PodStatus::default()
            }
        };
        let state = self.ledger.read();
        PodStatus {
            size: state.desk.size.value,
            layout: state.desk.layout.value,
            cursors: state.team.live().count() as u32,
            controlled_by: state
                .team
                .control(Timestamp::now())
                .map(|lock| lock.holder.clone()),
            imported: state.desk.imported,
            ..status
        }
    }

    fn problem(&self) -> Option<String> {
        let unsaved = || {
            self.ledger
                .written()
                .borrow()
                .failure
                .as_ref()
                .map(ToString::to_string)
        };
        let orphan = || {
            let (declared, state) = (self.declared.borrow().clone(), self.ledger.read());
            let absent = |id: &CursorId| state.team.record(id).is_err();
            let mut waiting = declared
                .cursors
                .iter()
                .filter(|object| !object.mirror && absent(&object.id));
            waiting.find_map(|object| {
                let parent = object.parent.as_ref().filter(|parent| absent(parent))?;
                Some(format!(
                    "cursor {} waits for its parent {parent}, which is not in this workspace",
                    object.id
                ))
            })
        };
        let failed_start = self.live.borrow().problem.clone();
        failed_start
            .or_else(unsaved)
            .or_else(orphan)
            .or_else(|| self.agents.presence().borrow().problem.clone())
    }

    pub fn describe(&self) -> agora_api::Workspace {
        let (status, declared, id) = (
            self.pod_status(),
            self.declared.borrow().clone(),
            &self.setup.id,
        );
        let settings = &declared.settings;
        let (max_cursors, max_tabs, max_depth) =
            (settings.max_cursors, settings.max_tabs, settings.max_depth);
        agora_api::Workspace {
            id: id.clone(),
            name: id.name().into(),
            namespace: id.namespace().map(Into::into),
            status: status.status,
            ready: self.live.borrow().problem.is_none(),
            problem: status.problem,
            held: false,
            config: Config {
                width: status.size.width,
                height: status.size.height,
                layout: status.layout,
                idle_after: settings.idle_after,
                suspend_after: settings.suspend_after,
                freeze_on_idle: settings.freeze_on_idle,
                budget: Budget {
                    max_cursors,
                    max_tabs,
                    max_depth,
                    ..Budget::default()
                },
                browser_args: settings.browser_args.clone(),
                autostart_urls: settings
                    .autostart_urls
                    .iter()
                    .map(|url| hide_in_address(url))
                    .collect(),
                ..Config::default()
            },
            cursors: status.cursors,
            viewers: status.viewers,
            controlled_by: status.controlled_by,
            needs_you: status.needs_you,
            created_at: declared.created_at,
        }
    }

    /// Refuses a drain that the pod asked for but no longer wants.
    pub fn check_wants_suspend(&self) -> Result<()> {
        let asked = self.live.borrow().suspend_asked;
        if asked || self.gate.is_closed() || self.idleness() == Idleness::DueForSuspend {
            return Ok(());
        }
        self.live.send_modify(|live| live.suspend_due = false);
        Err(Error::new(Code::Conflict, "the workspace is in use again"))
    }

    pub fn all_reports(&self) -> Vec<Report> {
        self.news(&mut Reported::default())
    }

    pub fn follow_reports(&self) -> impl Stream<Item = Vec<Report>> + use<> {
        let mut reported = Reported::default();
        let signals = (
            self.live.subscribe(),
            self.ledger.written(),
            self.declared.subscribe(),
            self.agents.presence(),
        );
        let first = self.news(&mut reported);
        let later = stream::unfold(
            (self.clone(), reported, signals),
            |(this, mut reported, mut signals)| async move {
                // The lifecycle is reported at once, as a caller may be waiting on it.
                let merged = async {
                    sleep(BATCH_GAP).await;
                    tokio::select! {
                        _ = signals.1.changed() => {}
                        _ = signals.2.changed() => {}
                        _ = signals.3.changed() => {}
                        () = sleep(HEARTBEAT - BATCH_GAP) => {}
                    }
                };
                tokio::select! {
                    _ = signals.0.changed() => {}
                    () = merged => {}
                }
                Some((this.news(&mut reported), (this, reported, signals)))
            },
        );
        stream::iter([first]).chain(later)
    }

    fn news(&self, reported: &mut Reported) -> Vec<Report> {
        let (status, mut news) = (self.pod_status(), Vec::new());
        if reported.status.replace(status.clone()).as_ref() != Some(&status) {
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
        news.push(Report::Synced);
        news
    }
}
