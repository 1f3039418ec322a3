//! The files of a workspace's home folder, as the HTTP API shows them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::extract::flag;

/// A file or folder under home. A link that can be followed is described by what it leads to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    /// Its path, relative to home. A byte that is not UTF-8 is written as U+FFFD and two hex digits, which the file routes accept.
    pub id: String,
    pub folder: bool,
    pub bytes: u64,
    #[schemars(with = "String")]
    pub modified_at: Timestamp,
    /// Where it points, if it is a link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// Why it cannot be opened, if it cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Folders come before files and hidden names last, and `img2` comes before `img10`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FilePage {
    pub items: Vec<FileEntry>,
    /// How many entries the whole folder has.
    #[serde(default)]
    pub total: usize,
    /// Present when the folder has more. Pass it as `after`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct FilesQuery {
    /// The `next` of the page before.
    pub after: Option<String>,
    /// The most entries in a page, from 1 to the default of 2500.
    pub limit: Option<usize>,
    /// Gives the path's own entry in place of its contents.
    #[serde(default, deserialize_with = "flag")]
    pub describe: bool,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct UploadQuery {
    /// Answers 409 rather than replace a file, even one that appears during the upload.
    #[serde(default, deserialize_with = "flag")]
    pub only_new: bool,
}
