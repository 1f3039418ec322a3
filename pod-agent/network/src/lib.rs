//! What a workspace may reach.
//!
//! The rules do no IO: a [`Policy`] judges a [`Target`] and an address by its lists of [`Entry`], and gives a
//! [`Refusal`] that says what to change. The crate `agora-proxy` applies a policy to connections.

mod address;
mod entry;
mod policy;
mod refusal;
mod target;

pub use address::{GLOBAL_V6, METADATA_RANGES, PRIVATE_RANGES};
pub use entry::{ENTRY_LENGTH, Entry, EntryError, entry_pattern};
pub use ipnet::IpNet;
pub use policy::{Cluster, Lists, Machine, Policy, Private, Zone};
pub use refusal::{Reason, Refusal};
pub use target::{Host, Target};
