//! How programs get their network. A runner asks before it starts each one, so no caller can forget to.

use std::io;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::Namespace;

pub trait Network: Send + Sync {
    /// Where programs run, unless they use the network that their runner has.
    fn namespace(&self) -> Option<&Namespace>;

    /// Prepares the way out for one program. An error keeps it from starting.
    fn admit(&self) -> BoxFuture<'_, io::Result<Arc<dyn Access>>>;
}

/// One program's way out. It is kept until nothing is left of the program.
pub trait Access: Send + Sync {
    /// The variables that announce the proxy. They replace a command's own.
    fn variables(&self) -> Vec<(String, String)>;

    /// Private certificate authorities as PEM, or nothing.
    fn authorities(&self) -> String;

    /// A line for each reason why the program did not reach a host.
    fn failures(&self) -> Vec<String>;

    /// Returns once the program may run no longer.
    fn withdrawn(&self) -> BoxFuture<'_, ()>;
}
