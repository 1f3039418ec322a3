//! Answers what a pod asks of the cluster. Each request can be repeated from any point, with the same result.

use std::time::Duration;

use agora_api::{
    Code, CreatedWorkspace, Error, Permissions, WorkspaceId, check_name,
    link::{Adoption, Reply, Request},
    token::random_secret,
};
use agora_common::convert;
use agora_crds::{Cursor, CursorStatus, Workspace, WorkspaceSpec, annotation, label};
use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::{
    Controller, cluster,
    link::within,
    objects,
    observe::{Observed, is_deleted},
    plan::requests as rules,
    queue::Key,
};

/// Of one pod in one reconcile. The replies queue the next.
const AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_millis(100);
const ADOPTION_TIME: Duration = Duration::from_secs(15);

enum Unanswered {
    Refused(Error),
    /// It waits for another workspace.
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
        let (Some(link), Some(report)) = (self.links.get(&key), observed.report()) else { return Ok(()) };
        let open = report.requests.iter().filter(|(id, _)| !observed.link.replies.contains_key(*id));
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

    async fn answer(&self, asker: &Workspace, id: &str, request: &Request) -> Result<Reply, Unanswered> {
        match request {
            Request::Create { workspace, permissions } => {
                agora_api::check_browser_args(&workspace.config.browser_args, &self.settings.allowed_browser_args)?;
                let (name, spec) = (rules::local_name(asker, &workspace.name)?, rules::created_spec(asker, workspace)?);
                self.create(asker, id, name, spec, permissions).await
            }
            Request::Fork { name, permissions } => {
                check_name("workspace", name)?;
                self.create(asker, id, name, convert::fork_spec(asker), permissions).await
            }
            Request::List => {
                let created = self
                    .cluster
                    .workspaces
                    .all()
                    .into_iter()
                    .filter(|other| agora_common::convert::is_created_by(other, asker));
                let created = created.map(|other| convert::workspace(&other));
                Ok(Reply::Workspaces([convert::workspace(asker)].into_iter().chain(created).collect()))
            }
            Request::Transfer { to, adoption } => self.transfer(asker, to, adoption).await,
            Request::Unknown => {
                Err(Error::invalid("the controller is too old for this request: upgrade the chart").into())
            }
        }
    }

    async fn create(
        &self,
        asker: &Workspace,
        id: &str,
        name: &str,
        spec: WorkspaceSpec,
        permissions: &Permissions,
    ) -> Result<Reply, Unanswered> {
        let key = Key::of(asker).sibling(name);
        let workspace = match self.cluster.workspaces.get(&key) {
            Some(existing) if rules::is_result_of(&existing, asker, id) => Workspace::clone(&existing),
            Some(_) => return Err(Error::new(Code::Conflict, format!("the workspace {name} exists already")).into()),
            None => self.create_within_quota(&rules::requested_workspace(asker, id, name, spec)).await?,
        };
        let cursor = self.cluster.ensure(&rules::creators_cursor(&workspace, asker, permissions)).await?;
        let token =
            objects::cursor_token(&cursor, &workspace, &self.keys.workspace(&workspace.uid().unwrap_or_default()));
        tracing::info!(target: "audit", workspace = %key, by = %Key::of(asker), "an agent created a workspace and got a token");
        let (workspace, cursor) = (convert::workspace(&workspace), Some(objects::cursor_id(&cursor)));
        Ok(Reply::Created(Box::new(CreatedWorkspace { workspace, cursor, token: Some(token) })))
    }

    async fn create_within_quota(&self, workspace: &Workspace) -> Result<Workspace, Unanswered> {
        let (key, quota) = (Key::of(workspace), self.settings.agent_quota);
        if self.cluster.claims.get(&key.sibling(&objects::workspace_object(&key.name))).is_some() {
            let message = format!("a deleted workspace named {} has left its data: choose another name", key.name);
            return Err(Error::new(Code::Conflict, message).into());
        }
        let _turn = self.quota_turn.acquire().await;
        let all = self.cluster.workspaces.all();
        let neighbours = all.iter().filter(|other| other.metadata.namespace == workspace.metadata.namespace);
        if neighbours.filter(|other| other.labels().contains_key(label::CREATED_BY)).count() >= quota {
            let message = format!(
                "agents have made {quota} workspaces in this namespace, which is the chart's workspaces.agentQuota"
            );
            return Err(Error::new(Code::LimitReached, message).into());
        }
        Ok(self.cluster.create(workspace).await?)
    }

    async fn transfer(&self, asker: &Workspace, to: &WorkspaceId, adoption: &Adoption) -> Result<Reply, Unanswered> {
        let key = Key::of(asker).sibling(rules::local_name(asker, to)?);
        let to = self.cluster.workspaces.get(&key).filter(|to| !is_deleted(&**to));
        let to = to.ok_or_else(|| Error::new(Code::NotFound, format!("there is no workspace {}", key.name)))?;
        rules::check_destination(asker, &to, &self.settings)?;
        let mut moving = Vec::new();
        for id in &adoption.cursors {
            let cursor = self.cluster.cursors.get(&key.sibling(id.name()));
            rules::check_movable(asker, &to, id, cursor.as_deref())?;
            moving.extend(cursor.filter(|cursor| cursor.workspace() != key.name));
        }
        let Some(link) = self.links.get(&key).filter(|_| to.phase().is_running()) else {
            if to.pending_wake().is_none() && to.phase() != agora_crds::WorkspacePhase::Starting {
                self.cluster
                    .patch(&*to, json!({"metadata": {"annotations": {annotation::WAKE: random_secret()}}}))
                    .await?;
            }
            return Err(Unanswered::NotYet);
        };
        match within(ADOPTION_TIME, link.client().adopt(adoption)).await {
            Err(error) if matches!(error.code, Code::NotExecuted | Code::Unavailable | Code::Timeout) => {
                return Err(Unanswered::NotYet);
            }
            outcome => outcome?,
        }
        for cursor in moving {
            self.move_cursor(Cursor::clone(&cursor), &to, adoption).await.map_err(Unanswered::Failed)?;
        }
        tracing::info!(target: "audit", from = %Key::of(asker), to = %key, cursors = ?adoption.cursors, "cursors were transferred");
        Ok(Reply::Done)
    }

    async fn move_cursor(&self, mut cursor: Cursor, to: &Workspace, adoption: &Adoption) -> Result<(), cluster::Error> {
        if cursor.is_mirror() {
            cursor = self.cluster.patch(&cursor, json!({"metadata": {"ownerReferences": [to.owner_ref(&())]}})).await?;
        }
        let is_root = adoption.cursors.first() == Some(&objects::cursor_id(&cursor));
        let status = cursor.status.get_or_insert_with(CursorStatus::default);
        status.workspace = Some(to.name_any());
        if is_root {
            status.parent = adoption.parent.as_ref().map(|parent| parent.name().to_owned());
        }
        self.cluster.write_status(&cursor).await.map(drop)
    }
}
