//! The files of home that one caller may reach, for the file routes and the file tools alike.

use std::io::{self, ErrorKind};
use std::path::Path;

use agora_api::{Actor, Error, FileEntry, FilePage, FilesQuery, Result};
use agora_runner::{BROWSER_FOLDERS, Details, Entry, Obstacle, Root, Runner, name_from_text};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use nix::errno::Errno;

use crate::workspace::Workspace;

const LARGEST_PAGE: usize = 2500;

/// Its paths are relative to home, as [`Files::in_home`] gives them.
pub struct Files<'a> {
    pub runner: &'a Runner,
    root: Root,
}

impl<'a> Files<'a> {
    pub fn of(workspace: &'a Workspace, actor: &Actor) -> Result<Self> {
        Ok(Self {
            runner: &workspace.setup.runner,
            root: workspace.cursors.files_of(actor)?,
        })
    }

    /// Tools write home as `~`, and programs give its whole path, so callers do too.
    pub fn in_home(&self, path: &str) -> String {
        let path = Path::new(path);
        let mut homes = [Path::new("~"), Path::new("."), self.runner.path(Root::Home)].into_iter();
        let inside = homes.find_map(|home| path.strip_prefix(home).ok());
        inside.unwrap_or(path).to_string_lossy().into()
    }

    pub async fn list(&self, folder: &str, query: FilesQuery) -> Result<FilePage> {
        if folder.is_empty() && self.root == Root::BrowserFiles {
            return Ok(self.browser_folders().await);
        }
        let most = query.limit.unwrap_or(LARGEST_PAGE);
        if !(1..=LARGEST_PAGE).contains(&most) {
            return Err(Error::invalid(format!(
                "limit must be from 1 to {LARGEST_PAGE}"
            )));
        }
        let listing = self
            .runner
            .page(self.root, name_from_text(folder), query.after, most);
        let page = listing.await.map_err(failed("list", self.root, folder))?;
        let inside = |details: Details| {
            let path = Path::new(folder).join(&details.entry.name);
            describe(path.to_string_lossy().into(), details)
        };
        Ok(FilePage {
            items: page.entries.into_iter().take(most).map(inside).collect(),
            total: page.total,
            next: page.next,
        })
    }

    /// A cursor that reaches only the browser's folders sees only those in home.
    async fn browser_folders(&self) -> FilePage {
        let mut items = Vec::new();
        for folder in BROWSER_FOLDERS {
            items.extend(self.describe(folder).await.ok());
        }
        FilePage {
            total: items.len(),
            items,
            next: None,
        }
    }

    pub async fn describe(&self, path: &str) -> Result<FileEntry> {
        Ok(describe(path.into(), self.inspect(path).await?))
    }

    /// Like [`Self::describe`], but what cannot be opened is an error.
    pub async fn describe_readable(&self, path: &str) -> Result<FileEntry> {
        let details = self.inspect(path).await?;
        match details.obstacle {
            Some(obstacle) => Err(Error::io(step("read", path), &refusal(obstacle))),
            None => Ok(describe(path.into(), details)),
        }
    }

    async fn inspect(&self, path: &str) -> Result<Details> {
        let details = self.runner.inspect(self.root, name_from_text(path)).await;
        details.map_err(failed("read", self.root, path))
    }

    /// A file that cannot be opened fails here, and not in the stream.
    pub async fn open(&self, path: &str) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        let unreadable = failed("read", self.root, path);
        let chunks = self.runner.download(self.root, name_from_text(path)).await;
        let mut chunks = chunks.map_err(&unreadable)?;
        Ok(match chunks.try_next().await.map_err(&unreadable)? {
            Some(first) => stream::iter([Ok(first)]).chain(chunks).boxed(),
            None => stream::empty().boxed(),
        })
    }

    pub async fn write(
        &self,
        path: &str,
        contents: impl Stream<Item = io::Result<Bytes>>,
    ) -> Result<FileEntry> {
        let written = self
            .runner
            .upload(self.root, name_from_text(path), contents)
            .await;
        self.describe_written(path, written)
    }

    /// Like [`Self::write`], but fails if the name is taken.
    pub async fn write_new(
        &self,
        path: &str,
        contents: impl Stream<Item = io::Result<Bytes>>,
    ) -> Result<FileEntry> {
        let written = self
            .runner
            .upload_new(self.root, name_from_text(path), contents)
            .await;
        self.describe_written(path, written)
    }

    fn describe_written(&self, path: &str, written: io::Result<Entry>) -> Result<FileEntry> {
        let details = Details {
            entry: written.map_err(failed("write", self.root, path))?,
            link: None,
            obstacle: None,
        };
        Ok(describe(path.into(), details))
    }
}

fn describe(id: String, details: Details) -> FileEntry {
    FileEntry {
        id,
        folder: details.entry.folder,
        bytes: details.entry.bytes,
        modified_at: Timestamp::try_from(details.entry.modified).unwrap_or_default(),
        link: details.link,
        problem: details
            .obstacle
            .map(|obstacle| refusal(obstacle).to_string()),
    }
}

fn refusal(obstacle: Obstacle) -> io::Error {
    let (kind, reason) = match obstacle {
        Obstacle::BrokenLink => (
            ErrorKind::NotFound,
            "it is a link to something that does not exist",
        ),
        Obstacle::LinkLoop => (ErrorKind::InvalidInput, "it leads into a loop of links"),
        Obstacle::LinkOutside => (
            ErrorKind::PermissionDenied,
            "it is a link that leads outside the home folder",
        ),
        Obstacle::LinkForbidden => {
            return Root::BrowserFiles.explain(ErrorKind::PermissionDenied.into());
        }
        Obstacle::Unreadable => (
            ErrorKind::PermissionDenied,
            "its permissions do not allow reading it",
        ),
        Obstacle::Special => (
            ErrorKind::InvalidInput,
            "it is a pipe, socket or device, and not a regular file",
        ),
    };
    io::Error::new(kind, reason)
}

/// Says in plain words what the system says in its own.
fn reworded(error: io::Error) -> io::Error {
    let reason = match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::ELOOP) => return refusal(Obstacle::LinkLoop),
        Some(Errno::ENOENT) => "there is no such file or folder",
        Some(Errno::EEXIST) => "that name is taken",
        Some(Errno::EISDIR) => "a folder has that name",
        Some(Errno::ENOTDIR) => "a part of that path is not a folder",
        Some(Errno::EACCES) => "the permissions of the file or its folder do not allow it",
        Some(Errno::ENAMETOOLONG) => "the name is too long",
        Some(Errno::ENOSPC | Errno::EDQUOT) => "the disk is full",
        _ => return error,
    };
    io::Error::new(error.kind(), reason)
}

fn step(verb: &str, path: &str) -> String {
    let home = if path.starts_with('/') { "" } else { "~/" };
    format!("could not {verb} {home}{path:.300}")
}

fn failed(verb: &str, root: Root, path: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::io(step(verb, path), &reworded(root.explain(error)))
}
