//! Agora's contract: every operation, wire type, error and token, declared once.
//!
//! [`tools`] and [`routes`] are the two catalogues. MCP, REST, the OpenAPI document and the
//! permission checks of both the gateway and the pod-agent all come from them.

pub mod agents;
mod board;
mod browser_rules;
mod cdp;
mod config;
mod credentials;
mod cursor;
mod duration;
mod error;
mod event;
pub mod extract;
mod files;
mod history;
pub mod ice;
mod id;
pub mod limits;
pub mod link;
pub mod listen;
pub mod mcp;
pub mod network;
pub mod openapi;
mod pool;
pub mod routes;
mod rules;
mod screen;
pub mod secrets;
mod share_link;
pub mod shares;
mod stored_data;
pub mod stream;
mod system;
mod team;
pub mod token;
pub mod tools;
pub mod trace;
mod unread;
mod workspace;

pub use board::*;
pub use browser_rules::*;
pub use cdp::*;
pub use config::*;
pub use credentials::*;
pub use cursor::*;
pub use duration::*;
pub use error::*;
pub use event::*;
pub use files::*;
pub use history::*;
pub use id::*;
pub use network::{AllowHost, Network, NetworkRule, NetworkStatus, Proxy, RefusedHost};
pub use pool::*;
pub use rules::*;
pub use screen::*;
pub use share_link::*;
pub use stored_data::*;
pub use system::*;
pub use team::*;
pub use tools::ToolOutput;
pub use workspace::*;
