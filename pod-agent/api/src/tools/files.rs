//! The `file_` tools: the file routes, for agents that have only MCP.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Effect, tools};
use crate::Permission;

/// Any of these lets a cursor reach files. Which ones depends on which it has.
pub(crate) const FILE_PERMISSIONS: &[Permission] = &[
    Permission::Browser,
    Permission::Process,
    Permission::Desktop,
    Permission::Cdp,
];

tools! {
    FileCall in File {
        /// List a folder of home.
        List(List) = "file_list", FILE_PERMISSIONS, Effect::Read;
        /// Read text, a PDF or a picture.
        Read(Read) = "file_read", FILE_PERMISSIONS, Effect::Read;
        /// Write a text file.
        Write(Write) = "file_write", FILE_PERMISSIONS, Effect::Coordinate;
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    pub path: Option<String>,
    pub page: Option<u32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub path: String,
    pub page: Option<u32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub path: String,
    #[serde(alias = "content")]
    pub text: String,
}
