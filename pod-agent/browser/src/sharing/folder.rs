//! Chromium's folder as the runner shows it.

use std::io;

use agora_profile::folder::{Folder, Listed};
use agora_runner::{Root, Runner};

pub struct ThroughRunner<'a>(pub &'a Runner);

impl Folder for ThroughRunner<'_> {
    async fn list(&self, path: &str) -> io::Result<Vec<Listed>> {
        let entries = self.0.list(Root::Profile, path).await?.into_iter();
        let listed = entries.map(|entry| Listed {
            name: entry.name,
            is_folder: entry.folder,
            bytes: entry.bytes,
            modified: entry.modified,
        });
        Ok(listed.collect())
    }

    async fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.0.read(Root::Profile, path).await
    }
}
