//! The browser's folder that version 0.1 kept on a profile's volume.
//!
//! The keeper never writes to it. A pod of that version may still have it open, so the keeper goes on taking in what
//! changes there, as if from a member that only sends.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::Keeper;
use crate::folder::{self, Folder, Listed, cookies, databases, list_if_any};
use crate::rules::Stamp;
use crate::{Earlier, Fingerprint, Key, Logins, Millis, Value};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Databases are many files, so they get only every so many looks.
const LOOKS_FOR_DATABASES: usize = 20;
/// The rows that say how each part's files looked when they were last taken in.
const LOOKS: &str = "earlier looks";

pub struct EarlierFolder {
    keeper: Keeper,
    disk: Disk,
    /// How the files of each part looked when they were last read, whether that succeeded or not.
    looks: BTreeMap<String, Fingerprint>,
}

/// What is read in one go.
enum Part {
    Cookies,
    Items,
    Database(String),
}

impl Part {
    /// It is also the kind of the rows that have its logins as they were last taken in.
    fn name(&self) -> String {
        match self {
            Self::Cookies => "earlier cookies".into(),
            Self::Items => "earlier items".into(),
            Self::Database(origin) => format!("earlier database {origin}"),
        }
    }
}

impl EarlierFolder {
    pub fn new(keeper: Keeper) -> Self {
        Self {
            disk: Disk(keeper.0.earlier_path.clone()),
            looks: BTreeMap::new(),
            keeper,
        }
    }

    pub async fn take_in(&mut self) {
        self.take_in_often_changed().await;
        for origin in databases::origins(&self.disk).await.unwrap_or_default() {
            self.take_in_part(Part::Database(origin)).await;
        }
    }

    pub async fn follow(mut self) {
        loop {
            for _ in 0..LOOKS_FOR_DATABASES {
                tokio::time::sleep(LOOK_EVERY).await;
                self.take_in_often_changed().await;
            }
            self.take_in().await;
        }
    }

    async fn take_in_often_changed(&mut self) {
        let birth = folder::birth(&self.disk).await.unwrap_or_default();
        *self.keeper.0.earlier.lock() = Some(Earlier { birth });
        self.take_in_part(Part::Cookies).await;
        self.take_in_part(Part::Items).await;
    }

    /// One damaged part does not cost the others, and is tried again when its files change.
    async fn take_in_part(&mut self, part: Part) {
        let listed = self.list(&part).await;
        let look = match &listed {
            Ok(files) => look_of(files),
            Err(error) => Fingerprint::of(&error.to_string()),
        };
        if self.looks.insert(part.name(), look.clone()) == Some(look) {
            return;
        }
        let taken = async { self.take_in_files(&part, listed?).await };
        if let Err(error) = taken.await {
            tracing::warn!(
                part = part.name(),
                "could not take in the logins of version 0.1: {error:#}"
            );
        }
    }

    async fn take_in_files(&self, part: &Part, files: Vec<Listed>) -> anyhow::Result<()> {
        let kind = format!("{LOOKS} of {}", part.name());
        let look = look_of(&files);
        let last_look = {
            let kind = kind.clone();
            let read = self
                .keeper
                .in_vault(move |vault| vault.store().rows::<Fingerprint>(&kind));
            read.await?.pop()
        };
        if last_look.as_ref() == Some(&look) {
            return Ok(());
        }
        let logins = self.read(part).await?;
        // A browser that was writing may have left files that do not fit together. The next look finds them changed.
        if matches!(part, Part::Items) && self.list(part).await? != files {
            return Ok(());
        }
        let at = match last_look {
            Some(_) => last_change(&files),
            None => Stamp::OF_EARLIER_FOLDER,
        };
        let name = part.name();
        let taken = self.keeper.in_vault(move |vault| {
            vault.take_in(&name, &logins, at)?;
            vault
                .store()
                .write(|writing| writing.put(&kind, &(), Some(look)))
        });
        Ok(taken.await?)
    }

    async fn list(&self, part: &Part) -> io::Result<Vec<Listed>> {
        let mut files = match part {
            Part::Cookies => self.disk.list("").await?,
            Part::Items => list_if_any(&self.disk, folder::LOCAL_STORAGE).await?,
            Part::Database(origin) => databases::list(&self.disk, origin).await?,
        };
        files.retain(|file| !matches!(part, Part::Cookies) || file.name == cookies::FILE);
        Ok(files)
    }

    async fn read(&self, part: &Part) -> anyhow::Result<Logins> {
        let origin = match part {
            Part::Cookies => return cookies::read(&self.disk).await.context(cookies::FILE),
            Part::Items => return Ok(folder::items(&self.disk).await?),
            Part::Database(origin) => origin,
        };
        let mut files = Vec::new();
        for (file, contents) in databases::read(&self.disk, origin).await? {
            self.keeper
                .in_vault(move |vault| vault.files.put(&contents))
                .await?;
            files.push(file);
        }
        let database =
            (!files.is_empty()).then(|| (Key::database(origin), Value::Database(files.into())));
        Ok(database.into_iter().collect())
    }
}

fn look_of(files: &[Listed]) -> Fingerprint {
    let looks: Vec<_> = files
        .iter()
        .map(|file| (&file.name, file.bytes, file.modified))
        .collect();
    Fingerprint::of(&looks)
}

fn last_change(files: &[Listed]) -> Millis {
    let latest = files.iter().map(|file| crate::millis(file.modified)).max();
    latest.unwrap_or_else(crate::now)
}

/// Apps could write to the folder, so no link in it is followed: one might lead to the keeper's key.
struct Disk(PathBuf);

impl Disk {
    fn path(&self, path: &str) -> io::Result<PathBuf> {
        let found = self.0.join(path).canonicalize()?;
        if !found.starts_with(self.0.canonicalize()?) {
            return Err(io::Error::other(format!("{path} leads out of the folder")));
        }
        Ok(found)
    }
}

impl Folder for Disk {
    async fn list(&self, path: &str) -> io::Result<Vec<Listed>> {
        list(&self.path(path)?)
    }

    async fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let path = self.path(path)?;
        let found = path.metadata()?;
        if !found.is_file() || found.len() > crate::limits::ITEMS_BYTES as u64 {
            return Err(io::Error::other("it is not a file of at most 64 MiB"));
        }
        tokio::fs::read(path).await
    }
}

/// The files and folders in `path`, in order, without links and sockets.
fn list(path: &Path) -> io::Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if let (Ok(found), Ok(name)) = (entry.metadata(), entry.file_name().into_string())
            && (found.is_file() || found.is_dir())
        {
            listed.push(Listed {
                name,
                is_folder: found.is_dir(),
                bytes: found.len(),
                modified: found.modified()?,
            });
        }
    }
    listed.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(listed)
}

/// Writes the folder as a tar archive, which is empty if there is no folder.
pub fn pack(root: &Path, out: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(out);
    let mut unread = Vec::from_iter(root.is_dir().then(String::new));
    while let Some(folder) = unread.pop() {
        for entry in unless_gone(list(&root.join(&folder)))?.unwrap_or_default() {
            let name = format!("{folder}{}", entry.name);
            if folder::NOT_COPIED
                .iter()
                .any(|start| name.starts_with(start))
            {
                continue;
            }
            if entry.is_folder {
                unread.push(name + "/");
            } else if let Some(file) = unless_gone(fs::File::open(root.join(&name)))? {
                let found = file.metadata()?;
                let mut header = tar::Header::new_gnu();
                header.set_metadata(&found);
                // The archive stays whole even if a browser changes the file's length meanwhile.
                archive.append_data(
                    &mut header,
                    name,
                    file.chain(io::repeat(0)).take(found.len()),
                )?;
            }
        }
    }
    archive.finish()
}

fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
