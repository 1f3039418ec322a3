//! A file in the profile that is only appended to, so that a write costs as much as the change.
//!
//! Each line is one batch of changes. A line that a kill has cut short is skipped.

use std::io;

use agora_runner::{Root, Runner};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Journal {
    path: &'static str,
    bytes: usize,
}

impl Journal {
    /// Gives the changes too, oldest first.
    pub async fn open<T: DeserializeOwned>(
        runner: &Runner,
        path: &'static str,
    ) -> io::Result<(Self, Vec<T>)> {
        let text = match runner.read(Root::Profile, path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let lines = text.split(|byte| *byte == b'\n');
        let batches = lines.filter_map(|line| serde_json::from_slice::<Vec<T>>(line).ok());
        let bytes = text.len();
        Ok((Self { path, bytes }, batches.flatten().collect()))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub async fn append(&mut self, runner: &Runner, changes: &[impl Serialize]) -> io::Result<()> {
        // The line break comes first, so that it parts this line from one that was cut short.
        let line = format!("\n{}", serde_json::to_string(changes)?);
        self.bytes += line.len();
        runner.append(Root::Profile, self.path, line).await
    }

    /// Replaces the whole file with `changes`.
    pub async fn rewrite(&mut self, runner: &Runner, changes: &[impl Serialize]) -> io::Result<()> {
        let line = serde_json::to_vec(changes)?;
        runner.write(Root::Profile, self.path, &line).await?;
        self.bytes = line.len();
        Ok(())
    }

    pub async fn remove(&mut self, runner: &Runner) -> io::Result<()> {
        runner.remove(Root::Profile, self.path).await?;
        self.bytes = 0;
        Ok(())
    }
}
