//! A value that is kept in one versioned JSON file, and is on disk before a change is seen.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agora_api::{Code, Error, Result};
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    value: T,
}

pub struct Stored<T>(Arc<Inner<T>>);

struct Inner<T> {
    path: PathBuf,
    value: Mutex<Arc<T>>,
    writing: Mutex<()>,
}

impl<T: Default + Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static>
    Stored<T>
{
    pub fn open(path: PathBuf) -> Result<Self> {
        Self::open_migrated(path, |_| {})
    }

    /// What `migrate` changes is written with the next update.
    pub fn open_migrated(path: PathBuf, migrate: impl FnOnce(&mut T)) -> Result<Self> {
        let mut value = load(&path)?;
        migrate(&mut value);
        Ok(Self(Arc::new(Inner {
            path,
            value: Mutex::new(Arc::new(value)),
            writing: Mutex::default(),
        })))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.value.lock().clone()
    }

    /// Runs to its end even if the caller stops waiting, so memory and disk never disagree.
    pub async fn update<R: Send + 'static>(
        &self,
        change: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Result<R> {
        let inner = self.0.clone();
        let write = move || {
            let _turn = inner.writing.lock();
            let before = inner.value.lock().clone();
            let mut value = T::clone(&before);
            let outcome = change(&mut value);
            if value != *before {
                save(&inner.path, &value)?;
                *inner.value.lock() = Arc::new(value);
            }
            Ok(outcome)
        };
        crate::finished(tokio::task::spawn_blocking(write)).await
    }
}

pub(crate) fn load<T: Default + DeserializeOwned>(path: &Path) -> Result<T> {
    let unreadable = |why: String| {
        Error::new(
            Code::Internal,
            format!("could not read {}: {why}", path.display()),
        )
    };
    let json = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.map_err(|error| unreadable(error.to_string()))?,
    };
    if serde_json::from_slice::<Versioned<IgnoredAny>>(&json)
        .is_ok_and(|file| file.version > VERSION)
    {
        return Err(unreadable("a newer version of Agora wrote it".into()));
    }
    serde_json::from_slice::<Versioned<T>>(&json)
        .map(|file| file.value)
        .map_err(|error| unreadable(error.to_string()))
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let draft = path.with_extension("new");
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(&serde_json::to_vec(&Versioned {
            version: VERSION,
            value,
        })?)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        path.parent()
            .map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    };
    write().map_err(|error| Error::io(format!("could not write {}", path.display()), &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_change_survives_and_a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("list.json");
        Stored::<Vec<u32>>::open(path.clone())
            .unwrap()
            .update(|list| list.push(7))
            .await
            .unwrap();
        assert_eq!(*Stored::<Vec<u32>>::open(path.clone()).unwrap().get(), [7]);

        fs::write(&path, r#"{"version":2,"value":{}}"#).unwrap();
        assert!(
            load::<Vec<u32>>(&path)
                .unwrap_err()
                .message
                .contains("newer version")
        );
    }
}
