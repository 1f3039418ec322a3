//! The rules by which cursors share a workspace. There is no IO here, and time is passed in.
//!
//! A [`Team`] holds the cursors, the locks and the board. Each operation either fails and changes
//! nothing, or succeeds and leaves a note of what it did in [`Changes`], for its owner to store and
//! announce. The [`lifecycle`] decides when calls are admitted, and when programs start and stop.

mod board;
mod declared;
pub mod idleness;
mod inbox;
mod life;
pub mod lifecycle;
mod locks;
mod record;
mod requests;
mod spawn;
mod takeover;
mod team;
mod transfer;

pub use board::HeldTopic;
pub use record::{Record, cursor_name};
pub use requests::{Medium, Place};
pub use spawn::Recruit;
pub use takeover::TAKEOVER_TIME;
pub use team::{Changes, Limits, Saved, Team};
