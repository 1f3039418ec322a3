//! What the controller and the gateway must agree on, or would both need.

pub mod autonomy;
pub mod convert;
pub mod credentials;
mod keys;
pub mod managed;
mod outbound;
pub mod pools;
pub mod retained;
pub mod sites;
pub mod stored_data;
mod traces;
pub mod watch;

use tracing_subscriber::EnvFilter;

pub use self::keys::Keys;
pub use self::outbound::Outbound;
pub use self::traces::Traces;

/// Declares metrics that register themselves on first use.
#[macro_export]
macro_rules! metrics {
    ($($name:ident: $kind:ty = $register:expr;)*) => {
        $(pub static $name: std::sync::LazyLock<$kind> =
            std::sync::LazyLock::new(|| $register.expect("each name is registered once"));)*
    };
}

/// One JSON object a line, at the level in `RUST_LOG`. Audit lines are written at any level.
pub fn init_logs() {
    let level = std::env::var("RUST_LOG").unwrap_or_else(|_| "info".into());
    // rmcp logs each connection, and whole messages at debug level.
    let filter = EnvFilter::new(format!("{level},audit=info,rmcp=error"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter)
        .init();
}
