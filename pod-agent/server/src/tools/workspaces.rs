//! The `workspace_` tools.

use agora_api::tools::team::{Operation, WorkspaceCreate, WorkspaceOp};
use agora_api::{
    Checkpoint, CreatedWorkspace, Error, NewCheckpoint, NewWorkspace, Restore, Result,
    ReturnControl, Size, TakeControl, ToolOutput, Workspace,
};

use super::{Session, listing, quoted};

impl Session {
    pub(super) async fn list_workspaces(&self) -> Result<ToolOutput> {
        let workspaces = self.workspace.related_workspaces().await?;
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
                .create_workspace(&self.actor, request)
                .await?,
        ))
    }

    pub(super) fn workspace_info(&self) -> ToolOutput {
        let workspace = self.workspace.describe();
        let (config, budget) = (&workspace.config, workspace.config.budget);
        let mut lines = vec![
            line(&workspace),
            format!(
                "tabs: {} of {}, viewers: {}",
                self.workspace.tabs().len(),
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
        let (
            Self { workspace, actor },
            WorkspaceOp {
                op,
                name,
                snapshot,
                width,
                height,
                layout,
            },
        ) = (self, request);
        let needs = |what| Error::invalid(format!("this op needs {what}"));
        match op {
            Operation::Fork => {
                return Ok(created(
                    &workspace
                        .fork(actor, name.ok_or_else(|| needs("name"))?)
                        .await?,
                ));
            }
            Operation::Checkpoint => {
                return Ok(checkpoints(&[workspace
                    .checkpoint(NewCheckpoint {
                        label: name,
                        snapshot,
                    })
                    .await?]));
            }
            Operation::Checkpoints => return Ok(checkpoints(&workspace.checkpoints())),
            Operation::DeleteCheckpoint => {
                let deleted = workspace
                    .delete_checkpoint(&name.ok_or_else(|| needs("name"))?)
                    .await?;
                return Ok(
                    ToolOutput::text(format!("Deleted checkpoint {}.", deleted.id))
                        .with_data(&deleted),
                );
            }
            Operation::Restore => drop(
                workspace
                    .restore(actor, Restore { checkpoint: name })
                    .await?,
            ),
            Operation::ControlTake => drop(
                workspace
                    .take_control(actor, TakeControl::default())
                    .await?,
            ),
            Operation::ControlReturn => {
                workspace
                    .return_control(actor, ReturnControl::default())
                    .await?
            }
            Operation::Thaw => drop(workspace.machine().await?),
            Operation::Freeze => workspace.freeze(actor).await?,
            Operation::Suspend => {
                workspace.suspend(actor).await?;
                return Ok(ToolOutput::text(
                    "The workspace is suspending. Your next call wakes it.",
                ));
            }
            Operation::Resize => {
                let (width, height) = width.zip(height).ok_or_else(|| needs("width and height"))?;
                workspace.resize(actor, Size { width, height }).await?;
            }
            Operation::Layout => {
                workspace
                    .set_layout(actor, layout.ok_or_else(|| needs("layout"))?)
                    .await?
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
                .map(|label| format!(" {}", quoted(label)))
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
