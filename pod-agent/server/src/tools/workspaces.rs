//! The `workspace_` tools.

use agora_api::tools::team::{Operation, WorkspaceCreate, WorkspaceOp};
use agora_api::{
    Checkpoint, CreatedWorkspace, Error, NewCheckpoint, NewWorkspace, Restore, Result,
    ReturnControl, Size, TakeControl, ToolOutput, Workspace,
};
use agora_outline::quote;

use super::{Session, listing};

impl Session {
    pub(super) async fn list_workspaces(&self) -> Result<ToolOutput> {
        let workspaces = if self.workspace.setup.is_standalone() {
            vec![self.workspace.status.describe()]
        } else {
            self.workspace.cluster.related_workspaces().await?
        };
        Ok(ToolOutput::text(listing(
            workspaces.iter().map(line),
            "There are none.",
            "kubectl lists all",
        ))
        .with_data(&workspaces))
    }

    pub(super) async fn create_workspace(
        &self,
        WorkspaceCreate {
            name,
            start,
            config,
        }: WorkspaceCreate,
    ) -> Result<ToolOutput> {
        let request = NewWorkspace {
            name: name.as_str().into(),
            start,
            config,
            reuse_data: false,
        };
        Ok(created(
            &self
                .workspace
                .cluster
                .create_workspace(&self.actor, request)
                .await?,
        ))
    }

    pub(super) fn workspace_info(&self) -> ToolOutput {
        let workspace = self.workspace.status.describe();
        let (config, budget) = (&workspace.config, workspace.config.budget);
        let mut lines = vec![
            line(&workspace),
            format!(
                "tabs: {} of {}, viewers: {}",
                self.workspace.tabs.list().len(),
                budget.max_tabs,
                workspace.viewers
            ),
            format!(
                "max_cursors: {}, max_depth: {}",
                budget.max_cursors, budget.max_depth
            ),
            format!(
                "idle_after: {}, suspend_after: {}",
                config.idle_after, config.suspend_after
            ),
        ];
        lines.extend(
            workspace
                .controlled_by
                .as_ref()
                .map(|holder| format!("{holder} has taken control")),
        );
        ToolOutput::text(lines.join("\n")).with_data(&workspace)
    }

    pub(super) async fn operate(&self, request: WorkspaceOp) -> Result<ToolOutput> {
        let Self { workspace, actor } = self;
        let needs = |what| Error::invalid(format!("this op needs {what}"));
        match request.op {
            Operation::Fork => {
                let name = request.name.ok_or_else(|| needs("name"))?;
                return Ok(created(&workspace.cluster.fork(actor, name).await?));
            }
            Operation::Checkpoint => {
                let new = NewCheckpoint {
                    label: request.name,
                    snapshot: request.snapshot,
                };
                return Ok(checkpoints(&[workspace.checkpoints.create(new).await?]));
            }
            Operation::Checkpoints => return Ok(checkpoints(&workspace.checkpoints.list())),
            Operation::DeleteCheckpoint => {
                let name = request.name.ok_or_else(|| needs("name"))?;
                let deleted = workspace.checkpoints.delete(name).await?;
                let text = format!("Deleted checkpoint {}.", deleted.id);
                return Ok(ToolOutput::text(text).with_data(&deleted));
            }
            Operation::Restore => {
                let restore = Restore {
                    checkpoint: request.name,
                };
                workspace.checkpoints.restore(actor, restore).await?;
            }
            Operation::ControlTake => {
                let take = TakeControl::default();
                workspace.takeovers.take(actor, take).await?;
            }
            Operation::ControlReturn => {
                let give_back = ReturnControl::default();
                workspace.takeovers.give_back(actor, give_back).await?;
            }
            Operation::Thaw => {
                workspace.lifecycle.programs().await?;
            }
            Operation::Freeze => {
                workspace.control.check_not_in_the_way(actor)?;
                workspace.lifecycle.freeze().await?;
            }
            Operation::Suspend => {
                workspace.control.check_not_in_the_way(actor)?;
                workspace.lifecycle.suspend().await?;
                return Ok(ToolOutput::text(
                    "The workspace is suspending. Your next call wakes it.",
                ));
            }
            Operation::Resize => {
                let (Some(width), Some(height)) = (request.width, request.height) else {
                    return Err(needs("width and height"));
                };
                let size = Size { width, height };
                workspace.screen.resize(actor, size).await?;
            }
            Operation::Layout => {
                let layout = request.layout.ok_or_else(|| needs("layout"))?;
                workspace.screen.set_layout(actor, layout).await?;
            }
        }
        Ok(self.workspace_info())
    }
}

fn line(workspace: &Workspace) -> String {
    let Workspace {
        id,
        status,
        config,
        cursors,
        ..
    } = workspace;
    format!(
        "[{id}] {status}, {}, layout {}, {cursors} live cursors",
        config.size(),
        serde_json::json!(config.layout)
    )
}

fn created(created: &CreatedWorkspace) -> ToolOutput {
    let (id, token) = (
        &created.workspace.id,
        created.token.as_deref().unwrap_or_default(),
    );
    ToolOutput::text(format!(
        "Created {id}. Your token for it, shown only once: {token}"
    ))
    .with_data(created)
}

fn checkpoints(checkpoints: &[Checkpoint]) -> ToolOutput {
    let lines = checkpoints.iter().map(
        |Checkpoint {
             id,
             label,
             tabs,
             snapshot_bytes,
             ..
         }| {
            let label = label
                .as_ref()
                .map(|label| format!(" {}", quote(label)))
                .unwrap_or_default();
            format!(
                "[{id}]{label} {} tabs{}",
                tabs.len(),
                if snapshot_bytes.is_some() {
                    ", with the profile"
                } else {
                    ""
                }
            )
        },
    );
    ToolOutput::text(listing(
        lines,
        "There are no checkpoints.",
        "the checkpoints route lists all",
    ))
    .with_data(&checkpoints)
}
