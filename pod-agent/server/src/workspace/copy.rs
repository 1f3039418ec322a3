//! Consistent copies of the profile and home, out of this workspace and into it.

use std::io;
use std::time::Duration;

use agora_api::link::Contents;
use agora_api::{App, Code, Error, Result, Tab, WorkspaceStatus};
use agora_browser::Numbering;
use agora_runner::Root;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncRead;
use tokio::sync::mpsc;

use super::power::Power;
use super::{Machine, Workspace};
use crate::archive::{self, Chunks, Reader};

/// Locks that belong to one Chromium, and caches that it rebuilds.
const NOT_OF_THE_PROFILE: &[&str] = &[
    "Singleton",
    "Default/Cache",
    "Default/Code Cache",
    "Default/GPUCache",
    "GrShaderCache",
    "ShaderCache",
    "BrowserMetrics",
];
const NOT_OF_HOME: &[&str] = &[".cache/chromium", ".cache/fontconfig"];
/// Chromium cannot be told to write local storage, but does so within this long of a change.
const STORAGE_DELAY: Duration = Duration::from_millis(1500);
/// A reader that stalls for this long loses its copy, so that the workspace thaws.
const READER_PATIENCE: Duration = Duration::from_secs(30);

/// An archive's first section. The profile follows, and then home if it holds everything.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    contents: Contents,
    tabs: Vec<Tab>,
    apps: Vec<App>,
    /// Version 0.1 wrote none.
    numbering: Option<Numbering>,
}

impl Workspace {
    /// The archive, which ends in an error unless it is whole.
    pub fn export(&self, contents: Contents) -> Chunks {
        let (out, mut chunks) = mpsc::channel(16);
        let this = self.clone();
        tokio::spawn(async move {
            let send = async |chunk| {
                out.send_timeout(Ok(chunk), READER_PATIENCE)
                    .await
                    .map_err(|_| io::ErrorKind::TimedOut.into())
            };
            let copied = async { this.copy_out(&this.power().await?, contents, send).await };
            if let Err(error) = copied.await {
                tracing::warn!(%error, "could not export");
                let _ = out
                    .send_timeout(Err(io::Error::other(error)), READER_PATIENCE)
                    .await;
            }
        });
        stream::poll_fn(move |context| chunks.poll_recv(context)).boxed()
    }

    pub async fn import(&self, archive: impl AsyncRead + Unpin + Send) -> Result<()> {
        let _power = self.power().await?;
        if self.live.borrow().imported {
            return Ok(());
        }
        if !self.declared.borrow().awaiting_import || self.gate.is_open() {
            return Err(Error::new(
                Code::Conflict,
                "the workspace is not waiting for an import",
            ));
        }
        let manifest = self
            .copy_in(archive)
            .await
            .map_err(|error| Error::io("could not import the copy", &error))?;
        self.commit(|state| {
            if manifest.contents == Contents::Everything {
                (state.desk.tabs, state.desk.apps) = (manifest.tabs, manifest.apps);
                state.desk.numbering = manifest.numbering;
            }
            state.desk.imported = true;
            Ok(())
        })
        .await?;
        self.live.send_modify(|live| live.imported = true);
        self.open_if_ready();
        Ok(())
    }

    /// Passes an archive to `write`, with every program stopped meanwhile.
    pub(super) async fn copy_out<F>(
        &self,
        _: &Power<'_>,
        contents: Contents,
        write: impl FnMut(Bytes) -> F,
    ) -> Result<()>
    where
        F: Future<Output = io::Result<()>>,
    {
        let running = self
            .running_machine()
            .filter(|_| self.status() != WorkspaceStatus::Frozen);
        if let Some(machine) = &running {
            self.let_browser_save(machine).await;
            self.stop_programs(true).await?;
        }
        let copied = async { self.archive(contents).await?.try_for_each(write).await }.await;
        if running.is_some() {
            self.stop_programs(false).await?;
        }
        copied.map_err(|error| Error::io("could not copy the workspace's files", &error))
    }

    pub(super) async fn copy_in(
        &self,
        archive: impl AsyncRead + Unpin + Send,
    ) -> io::Result<Manifest> {
        let mut reader = Reader::open(archive).await?;
        let manifest: Manifest = serde_json::from_slice(&reader.small_section().await?)?;
        self.setup
            .runner
            .extract(Root::Profile, reader.section())
            .await?;
        if manifest.contents == Contents::Everything {
            self.setup
                .runner
                .extract(Root::Home, reader.section())
                .await?;
        }
        Ok(manifest)
    }

    /// Returns once a login made just now is in the profile's files.
    pub(super) async fn let_browser_save(&self, machine: &Machine) {
        if machine.browser.tabs().borrow().is_empty() {
            return;
        }
        let since_input = self
            .last_input
            .lock()
            .map_or(STORAGE_DELAY, |input| input.elapsed());
        if let (Err(error), ()) = tokio::join!(
            machine.browser.flush(),
            tokio::time::sleep(STORAGE_DELAY.saturating_sub(since_input))
        ) {
            tracing::warn!(%error, "could not save the latest cookies");
        }
    }

    async fn archive(&self, contents: Contents) -> io::Result<Chunks> {
        let mut manifest = Manifest {
            contents,
            tabs: Vec::new(),
            apps: Vec::new(),
            numbering: None,
        };
        let mut roots = vec![(Root::Profile, NOT_OF_THE_PROFILE)];
        if contents == Contents::Everything {
            let shared = self.saved_tabs().into_iter().filter(|tab| !tab.isolated);
            manifest.tabs = shared
                .map(|tab| Tab {
                    spare: tab.spare || tab.owner.is_some(),
                    owner: None,
                    current: false,
                    ..tab
                })
                .collect();
            manifest.apps = self.ledger.read().desk.apps.clone();
            manifest.numbering = Some(self.numbering());
            roots.push((Root::Home, NOT_OF_HOME));
        }
        let mut sections = vec![stream::iter([Ok(serde_json::to_vec(&manifest)?.into())]).boxed()];
        for (root, skip) in roots {
            sections.push(self.setup.runner.archive(root, skip).await?);
        }
        Ok(archive::encode(sections))
    }
}
