//! A snapshot is the profile as one archive, which a checkpoint keeps on the volume.

use std::io;
use std::pin::pin;

use agora_api::{Code, Error, Result};
use agora_runner::Root;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::format::{self, Reader, Version};
use super::{Copies, Manifest, NOT_OF_THE_PROFILE, roots};

impl Copies {
    /// Every program is paused while the profile is read.
    pub(in crate::workspace) async fn write_snapshot(
        &self,
        file: &mut (impl AsyncWrite + Unpin),
    ) -> Result<()> {
        self.let_browser_save(self.control.last_input()).await?;
        let pause = self.lifecycle.pause().await?;
        self.write_archive(file)
            .await
            .map_err(|error| Error::io("could not write the snapshot", &error))?;
        if pause.is_interrupted() {
            let message = "someone took control while the snapshot was being written; try again";
            return Err(Error::new(Code::Conflict, message));
        }
        Ok(())
    }

    async fn write_archive(&self, file: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let manifest = serde_json::to_vec(&Manifest::of_profile())?;
        let runner = &self.setup.runner;
        let profile = runner.archive(Root::Profile, NOT_OF_THE_PROFILE).await?;
        let mut sections = pin!(
            format::section(stream::iter([Ok(manifest.into())])).chain(format::section(profile))
        );
        file.write_all(&Version::Archive.magic()).await?;
        while let Some(bytes) = sections.try_next().await? {
            file.write_all(&bytes).await?;
        }
        Ok(())
    }

    /// The browser must not be running.
    pub(in crate::workspace) async fn restore_snapshot(
        &self,
        file: impl AsyncRead + Unpin + Send,
    ) -> io::Result<()> {
        self.extract(Reader::open(file).await?).await.map(drop)
    }

    /// Replaces each root that an archive has.
    pub(super) async fn extract(
        &self,
        mut archive: Reader<impl AsyncRead + Unpin + Send>,
    ) -> io::Result<Manifest> {
        let manifest: Manifest = serde_json::from_slice(&archive.small_section().await?)?;
        for &(root, _) in roots(manifest.contents) {
            self.setup.runner.extract(root, archive.section()).await?;
        }
        Ok(manifest)
    }
}

/// Reads a whole snapshot, and fails if any of it is damaged.
pub(in crate::workspace) async fn check_snapshot(
    file: impl AsyncRead + Unpin + Send,
) -> io::Result<()> {
    let mut reader = Reader::open(file).await?;
    reader.small_section().await?;
    reader.section().try_for_each(async |_| Ok(())).await
}
