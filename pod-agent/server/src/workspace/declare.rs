//! Taking in what Kubernetes, or the command line, declares.

use std::sync::Arc;
use std::time::Duration;

use agora_api::link::{Declared, DeclaredCursor, Settings};
use agora_api::token::{CursorClaims, TokenHash};
use agora_api::{Actor, Layout, Notice, Result, Size, WorkspaceStatus};
use jiff::Timestamp;

use super::{Workspace, limits};

const RETRY_START: Duration = Duration::from_secs(2);

fn needs_program(object: &DeclaredCursor) -> bool {
    !object.mirror && (object.launch.is_some() || object.worktree.is_some())
}

impl Workspace {
    pub async fn declare(&self, declared: Declared) -> Result<()> {
        declared.settings.size.check()?;
        // A pod that may start no program leaves new cursors that need one to a later declaration.
        let may_start = !declared.standby && !declared.awaiting_import;
        let is_known = |object: &DeclaredCursor| {
            self.ledger
                .read()
                .team
                .record(&object.id)
                .is_ok_and(|record| record.uid() == Some(&object.uid))
        };
        let objects = declared
            .cursors
            .iter()
            .filter(|object| may_start || !needs_program(object) || is_known(object));
        let objects: Vec<_> = objects.cloned().collect();
        let (created, screen_changed) = self.ledger.apply(|state| {
            let settings = &declared.settings;
            state.team.limits = limits(settings);
            let created = state.team.declare(
                &objects,
                |object| TokenHash::of(&self.declared_token(object)),
                Timestamp::now(),
            );
            let screen = (
                state.desk.size.declare(settings.size),
                state.desk.layout.declare(settings.layout),
            );
            let changed = screen != (state.desk.size, state.desk.layout);
            if changed {
                (state.desk.size, state.desk.layout) = screen;
            }
            (created, changed)
        });
        self.declared.send_replace(Arc::new(declared));
        self.release_ended().await;
        let agents_declared = self.declare_agents().await;
        for object in objects
            .into_iter()
            .filter(|object| needs_program(object) && created.contains(&object.id))
        {
            tokio::spawn(self.clone().launch_declared(object));
        }
        if let Some(machine) = self.running_machine() {
            machine
                .browser
                .configure(self.browser_config(&machine.desktop));
        }
        if screen_changed && (self.gate.is_open() || self.live.borrow().had_head_start) {
            tokio::spawn(self.clone().show_declared_screen());
        }
        self.open_if_ready();
        agents_declared
    }

    /// Starts the desktop ahead of the first declaration. Calls still wait for that.
    pub fn take_head_start(&self, settings: Settings) {
        let is_current = self.ledger.apply(|state| {
            let desk = &mut state.desk;
            let screen = (
                desk.size.declare(settings.size),
                desk.layout.declare(settings.layout),
            );
            if !desk.has_run {
                (desk.size, desk.layout) = screen;
            }
            // A restarted container gets the settings that its pod was made with, which must not undo later ones.
            screen == (desk.size, desk.layout)
        });
        if is_current {
            self.declared.send_replace(Arc::new(Declared {
                settings,
                ..Declared::default()
            }));
            self.live.send_modify(|live| live.had_head_start = true);
            let this = self.clone();
            // A failure is met again, and reported, once the workspace opens.
            tokio::spawn(async move {
                (
                    this.setup.runner.connected().await,
                    this.machine().await.map(drop),
                )
            });
        }
    }

    /// The same token that the controller puts in the Cursor's Secret.
    pub fn declared_token(&self, object: &DeclaredCursor) -> String {
        self.setup.key.sign(&CursorClaims {
            issuer: self.setup.id.clone(),
            cursor: object.id.clone(),
            nonce: object.uid.clone(),
        })
    }

    pub async fn resize(&self, actor: &Actor, size: Size) -> Result<()> {
        self.check_not_in_the_way(actor)?;
        let size = size.check()?;
        self.machine().await?.desktop.resize(size).await?;
        self.commit(|state| {
            state.desk.size.value = size;
            state.team.announce(Notice::WorkspaceResized {
                width: size.width,
                height: size.height,
            });
            Ok(())
        })
        .await
    }

    pub async fn set_layout(&self, actor: &Actor, layout: Layout) -> Result<()> {
        self.check_not_in_the_way(actor)?;
        self.machine().await?.desktop.set_layout(layout).await?;
        self.commit(|state| {
            state.desk.layout.value = layout;
            state.team.announce(Notice::LayoutChanged { layout });
            Ok(())
        })
        .await
    }

    /// A pod exists because someone wants the desktop, so it starts at once; standalone waits for a call.
    pub(super) fn open_if_ready(&self) {
        let declared = self.declared.borrow().clone();
        let ready = !declared.standby && (!declared.awaiting_import || self.live.borrow().imported);
        if !ready || !self.gate.open() {
            return;
        }
        match self.is_standalone() {
            true => {}
            // Woken to look for tasks, which needs no desktop. Any call starts it.
            false if self.agents.autonomy.is_due() => self
                .live
                .send_modify(|live| live.status = WorkspaceStatus::Idle),
            false => drop(tokio::spawn(self.clone().start_when_possible())),
        }
        self.agents.begin();
    }

    /// Files and tabs pass to a workspace that is made again under the same name. Cursors do not.
    pub(super) fn disown_earlier_workspace(&self) {
        let key = Some(TokenHash::of(&self.setup.key.encode()));
        self.ledger.apply(|state| {
            if state.desk.key != key {
                let earlier: Vec<_> = state
                    .team
                    .records()
                    .map(|record| record.id().clone())
                    .collect();
                earlier.iter().for_each(|id| {
                    state
                        .team
                        .forget(id, "its workspace was deleted", Timestamp::now())
                });
                (state.desk.key, state.desk.imported) = (key, false);
            }
        });
        self.ledger.take_released();
    }

    async fn start_when_possible(self) {
        let _ = self.setup.runner.connected().await;
        while self.gate.is_open() && self.status() == WorkspaceStatus::Starting {
            if let Err(error) = self.machine().await {
                tracing::error!(%error, "could not start the desktop");
                tokio::time::sleep(RETRY_START).await;
            }
        }
        self.gate.touch();
    }

    async fn show_declared_screen(self) {
        let shown = async {
            let machine = self.machine().await?;
            let (size, layout) = {
                let desk = &self.ledger.read().desk;
                (desk.size.value, desk.layout.value)
            };
            machine.desktop.resize(size).await?;
            machine.desktop.set_layout(layout).await
        };
        if let Err(error) = shown.await {
            tracing::error!(%error, "could not apply the declared size and layout");
        }
    }
}
