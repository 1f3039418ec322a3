//! The rules by which cursors use credentials that they cannot read. Nothing here does IO.
//!
//! | Module | Job |
//! |---|---|
//! | `keyring`, `entry`, `reference` | The workspace's credentials, and who may use which where |
//! | `totp` | One-time codes from a seed |
//! | `stand_in`, `names` | What a page gets in place of a value, and where a sign-in would send it |
//! | `body` | Finding and replacing fields in forms, JSON and multipart bodies |
//! | `spellings`, `hiding` | The ways in which a site may repeat a value, and taking them out of text |

mod body;
mod entry;
mod hiding;
mod keyring;
mod names;
mod reference;
mod spellings;
mod stand_in;
mod totp;

pub use self::body::Body;
pub use self::hiding::{HIDDEN, Hider};
pub use self::keyring::{Keyring, Value, describe};
pub use self::reference::Reference;
pub use self::spellings::Echoes;
pub use self::stand_in::{Field, Scripted, Sender, StandIn, Swap};
