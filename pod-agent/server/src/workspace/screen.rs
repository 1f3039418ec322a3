//! The screen's size and layout, which both the spec and the API can set.

use agora_api::{Actor, Layout, Notice, Result, Size, WorkspaceStatus};

use super::{Control, Lifecycle};
use crate::state::Ledger;

#[derive(Clone)]
pub struct Screen {
    ledger: Ledger,
    lifecycle: Lifecycle,
    control: Control,
}

impl Screen {
    pub(super) fn new(ledger: &Ledger, lifecycle: &Lifecycle, control: &Control) -> Self {
        Self {
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            control: control.clone(),
        }
    }

    pub async fn resize(&self, actor: &Actor, size: Size) -> Result<()> {
        self.control.check_not_in_the_way(actor)?;
        let size = size.check()?;
        let programs = self.lifecycle.programs().await?;
        programs.desktop.resize(size).await?;
        self.ledger
            .commit(|state| {
                state.desktop.size.value = size;
                state.team.announce(Notice::WorkspaceResized {
                    width: size.width,
                    height: size.height,
                });
                Ok(())
            })
            .await
    }

    pub async fn set_layout(&self, actor: &Actor, layout: Layout) -> Result<()> {
        self.control.check_not_in_the_way(actor)?;
        let programs = self.lifecycle.programs().await?;
        programs.desktop.set_layout(layout).await?;
        self.ledger
            .commit(|state| {
                state.desktop.layout.value = layout;
                state.team.announce(Notice::LayoutChanged { layout });
                Ok(())
            })
            .await
    }

    /// Whether declaring this size and layout would change the screen.
    fn would_change(&self, size: Size, layout: Layout) -> bool {
        let saved = &self.ledger.read().desktop;
        saved.size.declare(size) != saved.size || saved.layout.declare(layout) != saved.layout
    }

    /// Stores what the spec says, and shows it in the background.
    pub(super) fn declare(&self, size: Size, layout: Layout) {
        if !self.would_change(size, layout) {
            return;
        }
        self.ledger.apply(|state| {
            state.desktop.size = state.desktop.size.declare(size);
            state.desktop.layout = state.desktop.layout.declare(layout);
        });
        let this = self.clone();
        tokio::spawn(async move {
            if let Err(error) = this.show_stored().await {
                tracing::error!(%error, "could not apply the declared size and layout");
            }
        });
    }

    async fn show_stored(&self) -> Result<()> {
        let programs = match self.lifecycle.programs_if_running().await? {
            Some(programs) => programs,
            None if self.lifecycle.summary().status == WorkspaceStatus::Frozen => {
                self.lifecycle.programs().await?
            }
            // The next start reads what is stored.
            None => return Ok(()),
        };
        let size = self.ledger.read().desktop.size.value;
        let layout = self.ledger.read().desktop.layout.value;
        programs.desktop.resize(size).await?;
        programs.desktop.set_layout(layout).await
    }
}
