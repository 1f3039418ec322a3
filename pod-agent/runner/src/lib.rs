//! The runner starts programs and touches files on the pod-agent's behalf, inside the container
//! that those programs live in.
//!
//! [`Runner`] is the pod-agent's end and [`serve`] is the runner's. A runner is as untrusted as its
//! container, so its replies are bounded in size and time, and no descriptor ever travels from it.

mod client;
mod names;
mod protocol;
pub mod serve;

pub use client::{
    Access, Command, CopyDestination, CopySource, MemoryReport, Namespace, Network, OUTPUT_BYTES,
    Output, Process, Runner, User, socket_in,
};
pub use names::name_from_text;
pub use nix::sys::signal::Signal;
pub use nix::sys::socket::AddressFamily;
pub use protocol::{
    BROWSER_FOLDERS, Details, Ending, Entry, Exit, FolderPage, MAPPED_INODES, Obstacle, Programs,
    Room, Root, Roots, Round, TabProcesses, Victim,
};
