//! A named profile: the logins that several workspaces share.
//!
//! One [`keeper`] has the profile's volume, and decides which write to a key wins. Each [`Member`] has a replica on
//! its own volume, with the changes that it has not sent yet. Nothing here knows how to drive a browser.
//!
//! | Module | Job |
//! |---|---|
//! | `rules` | What is shared, and how changes merge, without IO |
//! | `wire`, `store` | The exchange between a member and the keeper, and how both store their rows |
//! | `keeper` | The keeper's server |
//! | `member` | The replica, and the task that keeps it in step |
//! | `folder` | Reading logins from the files of a Chromium that is not ours to ask |

pub mod folder;
pub mod keeper;
mod member;
mod rules;
mod store;
mod wire;

pub use self::member::{Member, Written};
pub use self::rules::{
    Cookie, CookieName, Edit, File, Fingerprint, Key, Logins, Millis, News, Rank, Value, edits,
    limits, origin_of,
};
pub use self::wire::Earlier;

/// The time by this node's own clock.
pub fn now() -> Millis {
    millis(std::time::SystemTime::now())
}

fn millis(time: std::time::SystemTime) -> Millis {
    let since_1970 = time.duration_since(std::time::UNIX_EPOCH);
    since_1970.unwrap_or_default().as_millis() as Millis
}
