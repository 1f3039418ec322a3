//! What was done in a workspace, kept on its volume. Callers decide who may read it.
//!
//! | Module | Job |
//! |---|---|
//! | [`entries`] | What is stored of a tool call or a CDP command, without secrets and within bounds. It does no IO |
//! | [`log`] | The action log: one thread and its SQLite file |
//! | [`media`] | Parts of video and pictures of tabs, which give way when the volume fills |

pub mod entries;
pub mod log;
pub mod media;
mod volume;
