//! GitHub's API, as far as the unattended loop and an App's checkout need it.
//!
//! | Module | Job |
//! |---|---|
//! | `forge` | A connection's settings, checked |
//! | `client` | Requests and pages |
//! | `trouble` | What a failed request means. Pure |
//! | `app` | An App's installation tokens |
//! | `issues`, `pulls`, `members` | The requests about each |

mod app;
mod client;
mod forge;
mod issues;
mod members;
mod pulls;
mod trouble;

pub use self::app::AppTokens;
pub use self::client::{Client, Pages, Queue};
pub use self::forge::{Forge, GITHUB};
pub use self::issues::{Comment, Event, Issue};
pub use self::members::{Members, Person};
pub use self::pulls::NewPull;
pub use self::trouble::{Trouble, backed_off};
