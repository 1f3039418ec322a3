//! The files of a workspace's home folder, as the HTTP API shows them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A file or folder under home.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    /// Its path, relative to home.
    pub id: String,
    pub folder: bool,
    pub bytes: u64,
    #[schemars(with = "String")]
    pub modified_at: Timestamp,
}

pub type FilePage = crate::List<FileEntry>;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct FilesQuery {}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct UploadQuery {}
