//! Files in a runner's container. A path is relative to its root, or absolute and inside it.

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::Runner;
use super::call::Call;
use crate::protocol::{Details, Entry, Existing, FileOperation, FolderPage, Request, Root};

/// The most that [`Runner::read`] or [`Runner::page`] holds in memory.
const READ_BYTES: usize = 16 << 20;

impl Runner {
    pub async fn describe(&self, root: Root, path: impl AsRef<Path>) -> io::Result<Entry> {
        self.file(root, path, FileOperation::Describe)
            .await?
            .reply()
            .await
    }

    pub async fn list(&self, root: Root, path: impl AsRef<Path>) -> io::Result<Vec<Entry>> {
        self.file(root, path, FileOperation::List)
            .await?
            .reply()
            .await
    }

    /// Unlike [`Self::describe`], this succeeds for a link that cannot be followed, and says why.
    pub async fn inspect(&self, root: Root, path: impl AsRef<Path>) -> io::Result<Details> {
        self.file(root, path, FileOperation::Inspect)
            .await?
            .reply()
            .await
    }

    /// Up to `most` entries of a folder of any size. `after` is the `next` of the page before.
    pub async fn page(
        &self,
        root: Root,
        path: impl AsRef<Path>,
        after: Option<String>,
        most: usize,
    ) -> io::Result<FolderPage> {
        let operation = FileOperation::Page { after, most };
        let chunks = self.file(root, path, operation).await?.download();
        Ok(serde_json::from_slice(&collect(chunks.boxed()).await?)?)
    }

    /// The absolute path, free of links, of something that exists.
    pub async fn resolve(&self, root: Root, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        self.file(root, path, FileOperation::Resolve)
            .await?
            .reply()
            .await
    }

    pub async fn read(&self, root: Root, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        collect(self.download(root, path).await?).await
    }

    pub async fn download(
        &self,
        root: Root,
        path: impl AsRef<Path>,
    ) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        Ok(self
            .file(root, path, FileOperation::Read)
            .await?
            .download()
            .boxed())
    }

    /// Writes atomically and durably, creating folders as needed.
    pub async fn write(
        &self,
        root: Root,
        path: impl AsRef<Path>,
        contents: impl AsRef<[u8]>,
    ) -> io::Result<()> {
        let contents = Bytes::copy_from_slice(contents.as_ref());
        self.upload(root, path, stream::iter([Ok(contents)]))
            .await
            .map(drop)
    }

    /// Like [`Self::write`]. If `contents` fails, the old file stays.
    pub async fn upload(
        &self,
        root: Root,
        path: impl AsRef<Path>,
        contents: impl Stream<Item = io::Result<Bytes>>,
    ) -> io::Result<Entry> {
        self.file(root, path, FileOperation::Write(Existing::Replace))
            .await?
            .upload(contents)
            .await
    }

    /// Like [`Self::upload`], but fails if the name is taken by the time that all has been written.
    pub async fn upload_new(
        &self,
        root: Root,
        path: impl AsRef<Path>,
        contents: impl Stream<Item = io::Result<Bytes>>,
    ) -> io::Result<Entry> {
        self.file(root, path, FileOperation::Write(Existing::Refuse))
            .await?
            .upload(contents)
            .await
    }

    /// Adds to a file's end durably, and creates the file if its folder exists.
    pub async fn append(
        &self,
        root: Root,
        path: impl AsRef<Path>,
        contents: impl Into<Bytes>,
    ) -> io::Result<()> {
        let mut call = self.file(root, path, FileOperation::Append).await?;
        let appended = call.upload::<Entry>(stream::iter([Ok(contents.into())]));
        appended.await.map(drop)
    }

    /// Removes a file, a link or a whole folder. One that is already gone is no error.
    pub async fn remove(&self, root: Root, path: impl AsRef<Path>) -> io::Result<()> {
        self.file(root, path, FileOperation::Remove)
            .await?
            .reply()
            .await
    }

    pub async fn rename(
        &self,
        root: Root,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
    ) -> io::Result<()> {
        self.file(root, from, FileOperation::Rename(to.as_ref().into()))
            .await?
            .reply()
            .await
    }

    /// All of `root` as a tar archive, except paths that start with one of `skip`.
    pub async fn archive(
        &self,
        root: Root,
        skip: &[&str],
    ) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        let skip = skip.iter().map(ToString::to_string).collect();
        Ok(self
            .call(&Request::Archive { root, skip }, Vec::new())
            .await?
            .download()
            .boxed())
    }

    /// Replaces all of `root` from a tar archive. If `archive` fails, even at its very end, nothing changes.
    pub async fn extract(
        &self,
        root: Root,
        archive: impl Stream<Item = io::Result<Bytes>>,
    ) -> io::Result<()> {
        self.call(&Request::Extract(root), Vec::new())
            .await?
            .upload(archive)
            .await
    }

    async fn file(
        &self,
        root: Root,
        path: impl AsRef<Path>,
        operation: FileOperation,
    ) -> io::Result<Call> {
        self.call(
            &Request::File(root, path.as_ref().into(), operation),
            Vec::new(),
        )
        .await
    }
}

async fn collect(mut chunks: BoxStream<'static, io::Result<Bytes>>) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        contents.extend_from_slice(&chunk);
        if contents.len() > READ_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
    }
    Ok(contents)
}
