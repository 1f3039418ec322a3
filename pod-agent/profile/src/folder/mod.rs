//! Reads logins from the files in a Chromium's folder.
//!
//! IndexedDB always travels as files. Cookies and local storage are read this way only from the folders of version 0.1,
//! where a named profile was one browser's folder.

pub mod cookies;
pub mod databases;
mod local_storage;

use std::io;
use std::time::SystemTime;

pub use self::local_storage::{LOCAL_STORAGE, items};

/// Paths that start with these are locks that belong to one Chromium, and caches that it rebuilds.
pub const NOT_COPIED: &[&str] = &[
    "Singleton",
    "Default/Cache",
    "Default/Code Cache",
    "Default/GPUCache",
    "GrShaderCache",
    "ShaderCache",
    "BrowserMetrics",
];

/// A way to a Chromium's folder. A keeper opens it itself, and a member asks its runner.
pub trait Folder: Sync {
    fn list(&self, path: &str) -> impl Future<Output = io::Result<Vec<Listed>>> + Send;
    fn read(&self, path: &str) -> impl Future<Output = io::Result<Vec<u8>>> + Send;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub is_folder: bool,
    pub bytes: u64,
    pub modified: SystemTime,
}

/// What a folder has, which is nothing if it is missing.
pub async fn list_if_any(folder: &impl Folder, path: &str) -> io::Result<Vec<Listed>> {
    match folder.list(path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed,
    }
}

/// The second in which a browser first opened the folder. A copy has the same, which is the only record of what it is
/// a copy of.
pub async fn birth(folder: &impl Folder) -> io::Result<Option<u64>> {
    let listed = list_if_any(folder, "Default").await?;
    // Chromium makes this file at once, and never writes to it.
    let lock = listed.iter().find(|file| file.name == "LOCK");
    Ok(lock.map(|lock| crate::millis(lock.modified) / 1000))
}
