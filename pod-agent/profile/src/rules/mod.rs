//! What a profile holds and how changes to it merge. Nothing here does any IO, or reads a clock.

mod entry;
pub mod limits;
mod login;
mod master;
mod replica;
#[cfg(test)]
mod tests;

pub use self::entry::{Change, Edit, Entry, Millis, Stamp, edits};
pub use self::login::{Cookie, CookieName, File, Fingerprint, Key, Logins, Rank, Value, origin_of};
pub use self::master::{Feed, Head, Master, Position, Unsaved};
pub use self::replica::{News, Replica, Standing};
