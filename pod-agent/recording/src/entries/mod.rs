//! Turns a call or a command into what the log stores of it.
//!
//! Secrets are removed in three ways. A credential's value, or what an agent has typed into a secret field, is found
//! wherever it appears. What is typed is stored only if its field is known not to be secret. And text that has the
//! form of a secret, such as a token or `password=…`, is hidden by that.

mod calls;
pub mod cdp;
mod cutting;
mod keys;
mod patterns;
mod targets;

pub use self::calls::{Author, CallEntry};
pub use self::cutting::Cleaner;
pub use self::patterns::prepare;
