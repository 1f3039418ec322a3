//! Answers what a pod asks of the cluster. Each request can be repeated from any point, with the same result.

use std::time::Duration;

use agora_api::{
    Code, CreatedWorkspace, Error, Permissions, check_name,
    link::{Reply, Request},
};
use agora_common::convert;
use agora_crds::{Workspace, WorkspaceSpec};
use kube::ResourceExt;

use crate::{
    Controller, cluster, objects,
    observe::{Observed, is_deleted},
    plan::{requests as rules, transfers::Transfer},
    queue::Key,
};

/// Of one pod in one reconcile. The replies queue the next.
const AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_millis(100);

pub(super) enum Unanswered {
    Refused(Error),
    /// It waits for another workspace, or for an object.
    NotYet,
    Failed(cluster::Error),
}

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<cluster::Error> for Unanswered {
    fn from(error: cluster::Error) -> Self {
        let code = match error.status() {
            Some(status) if status.is_invalid() => Code::InvalidArgument,
            Some(status) if status.is_forbidden() => Code::Forbidden,
            _ => return Self::Failed(error),
        };
        Self::Refused(Error::new(code, error.to_string()))
    }
}

impl Controller {
    pub(super) async fn answer_requests(&self, observed: &Observed) -> Result<(), cluster::Error> {
        let key = Key::of(&*observed.workspace);
        let (Some(link), Some(report)) = (self.links.get(&key), observed.report()) else {
            return Ok(());
        };
        let open = report
            .requests
            .iter()
            .filter(|(id, _)| !observed.link.replies.contains_key(*id));
        for (id, request) in open.take(AT_ONCE).collect::<Vec<_>>() {
            match self.answer(&observed.workspace, id, request).await {
                Ok(reply) => link.reply(id.clone(), Ok(reply)),
                Err(Unanswered::Refused(error)) => link.reply(id.clone(), Err(error)),
                Err(Unanswered::NotYet) => self.queue.add_after(key.clone(), POLL),
                Err(Unanswered::Failed(error)) => return Err(error),
            }
        }
        Ok(())
    }

    async fn answer(
        &self,
        asker: &Workspace,
        id: &str,
        request: &Request,
    ) -> Result<Reply, Unanswered> {
        match request {
            Request::Create {
                workspace,
                permissions,
                tree,
            } => {
                agora_api::check_browser_args(
                    &workspace.config.browser_args,
                    &self.settings.allowed_browser_args,
                )?;
                let (name, spec) = (
                    rules::local_name(asker, &workspace.name)?,
                    rules::created_spec(asker, workspace)?,
                );
                self.create(asker, id, name, spec, permissions, tree.as_deref())
                    .await
            }
            Request::Fork {
                name,
                permissions,
                tree,
            } => {
                check_name("workspace", name)?;
                self.create(
                    asker,
                    id,
                    name,
                    convert::fork_spec(asker),
                    permissions,
                    tree.as_deref(),
                )
                .await
            }
            Request::List => {
                let created = self
                    .cluster
                    .workspaces
                    .all()
                    .into_iter()
                    .filter(|other| agora_common::convert::is_created_by(other, asker));
                let created = created.map(|other| convert::workspace(&other));
                Ok(Reply::Workspaces(
                    [convert::workspace(asker)]
                        .into_iter()
                        .chain(created)
                        .collect(),
                ))
            }
            Request::Transfer {
                to,
                adoption,
                tree,
                permit,
            } => {
                let key = Key::of(asker).sibling(rules::local_name(asker, to)?);
                let to = self
                    .cluster
                    .workspaces
                    .get(&key)
                    .filter(|to| !is_deleted(&**to));
                let to = to.ok_or_else(|| {
                    Error::new(
                        Code::NotFound,
                        format!("there is no workspace {}", key.name),
                    )
                })?;
                let transfer = Transfer {
                    from: asker,
                    to: &to,
                    adoption,
                    tree: tree.as_deref(),
                    permit: permit.as_deref(),
                };
                self.transfer(&transfer).await
            }
            Request::Unknown => Err(Error::invalid(
                "the controller is too old for this request: upgrade the chart",
            )
            .into()),
        }
    }

    async fn create(
        &self,
        asker: &Workspace,
        id: &str,
        name: &str,
        spec: WorkspaceSpec,
        permissions: &Permissions,
        tree: Option<&str>,
    ) -> Result<Reply, Unanswered> {
        let key = Key::of(asker).sibling(name);
        let workspace = match self.cluster.workspaces.get(&key) {
            Some(existing) if rules::is_result_of(&existing, asker, id) => {
                Workspace::clone(&existing)
            }
            Some(_) => {
                return Err(Error::new(
                    Code::Conflict,
                    format!("the workspace {name} exists already"),
                )
                .into());
            }
            None => {
                self.create_within_quota(&rules::requested_workspace(asker, id, name, spec))
                    .await?
            }
        };
        let cursor = self
            .cluster
            .ensure(&rules::creators_cursor(
                &workspace,
                asker,
                permissions,
                tree,
            ))
            .await?;
        let token = objects::cursor_token(
            &cursor,
            &workspace,
            &self.keys.workspace(&workspace.uid().unwrap_or_default()),
        );
        tracing::info!(target: "audit", workspace = %key, by = %Key::of(asker), "an agent created a workspace and got a token");
        let (workspace, cursor) = (
            convert::workspace(&workspace),
            Some(objects::cursor_id(&cursor)),
        );
        Ok(Reply::Created(Box::new(CreatedWorkspace {
            workspace,
            cursor,
            token: Some(token),
        })))
    }

    async fn create_within_quota(&self, workspace: &Workspace) -> Result<Workspace, Unanswered> {
        let _turn = self.quota_turn.acquire().await;
        let cluster = &self.cluster;
        rules::check_room(
            workspace,
            &cluster.workspaces.all(),
            &cluster.claims.all(),
            self.settings.agent_quota,
        )?;
        Ok(cluster.create(workspace).await?)
    }
}
