//! The one error that callers see, and its one mapping to HTTP.

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Lock;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Marks a reply that the gateway may replay. Only a pod's lifecycle sets it, for a call that it did
/// not admit. An error does not get it from its code, since code that runs later could pick that too.
pub const NOT_EXECUTED: HeaderName = HeaderName::from_static("agora-not-executed");

/// A refusal or failure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// A sentence that names the cause and, where there is one, the way out.
    #[serde(rename = "error")]
    pub message: String,
    pub code: Code,
    /// The lock that blocked the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock: Option<Box<Lock>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    /// A deleted workspace of this name left its data, which `reuse_data` would take.
    DataRetained,
    /// Someone else holds the tab, the window or the whole workspace.
    Locked,
    Paused,
    CursorEnded,
    /// The MCP client that made the call has cancelled it.
    Cancelled,
    /// The workspace is not running, and this call may not start it.
    Suspended,
    TooLarge,
    /// The request was well formed, but its target cannot take it, as with a covered button.
    Refused,
    /// The workspace's network rules do not allow the host.
    NetworkDenied,
    LimitReached,
    /// Every input seat is in use. Try again shortly.
    SeatsBusy,
    /// All the members that the pool may have are claimed. Try again shortly.
    PoolFull,
    Timeout,
    Unavailable,
    /// Nothing was done, so the call is safe to repeat.
    NotExecuted,
    DiskFull,
    #[serde(other)]
    Internal,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidArgument => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::NetworkDenied => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict
            | Self::DataRetained
            | Self::Locked
            | Self::Paused
            | Self::CursorEnded
            | Self::Cancelled
            | Self::Suspended => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Refused => StatusCode::UNPROCESSABLE_ENTITY,
            Self::LimitReached | Self::SeatsBusy | Self::PoolFull => StatusCode::TOO_MANY_REQUESTS,
            Self::Timeout => StatusCode::GATEWAY_TIMEOUT,
            Self::Unavailable | Self::NotExecuted => StatusCode::SERVICE_UNAVAILABLE,
            Self::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            code,
            lock: None,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// Words a refusal that is not Agora's own, from its status and headers.
    pub fn from_proxy(status: StatusCode, headers: &HeaderMap) -> Self {
        let server = headers
            .get(header::SERVER)
            .and_then(|name| name.to_str().ok());
        let proxy = match server {
            Some(name) => format!("a proxy in front of Agora ({name:.60})"),
            None => "a proxy in front of Agora".into(),
        };
        let (code, message) = match status.as_u16() {
            413 => (
                Code::TooLarge,
                format!("{proxy} refuses a request this large; raise its limit on bodies"),
            ),
            408 | 504 | 524 => (
                Code::Timeout,
                format!(
                    "{proxy} gave up waiting, so the call may have run; raise its timeout, or set the chart's \
                     gateway.longestReply to it"
                ),
            ),
            502 | 503 => (
                Code::Unavailable,
                format!("{proxy} got no reply from the gateway"),
            ),
            _ => (
                Code::Unavailable,
                "this is not one of Agora's replies; check the URL, and any proxy on the way"
                    .into(),
            ),
        };
        Self::new(code, format!("{message} (HTTP {})", status.as_u16()))
    }

    /// Names the `step` that failed, as in "could not write notes.txt".
    pub fn io(step: impl std::fmt::Display, source: &std::io::Error) -> Self {
        use std::io::ErrorKind as Kind;
        let code = match source.kind() {
            Kind::NotFound => Code::NotFound,
            Kind::PermissionDenied | Kind::CrossesDevices | Kind::ReadOnlyFilesystem => {
                Code::Forbidden
            }
            Kind::InvalidInput
            | Kind::InvalidFilename
            | Kind::IsADirectory
            | Kind::NotADirectory => Code::InvalidArgument,
            Kind::AlreadyExists | Kind::DirectoryNotEmpty => Code::Conflict,
            Kind::StorageFull | Kind::QuotaExceeded => Code::DiskFull,
            Kind::FileTooLarge => Code::TooLarge,
            Kind::TimedOut => Code::Timeout,
            Kind::NotConnected | Kind::BrokenPipe | Kind::ConnectionReset => Code::Unavailable,
            _ => Code::Internal,
        };
        Self::new(code, format!("{step}: {source}"))
    }
}

/// The error stays in the response's extensions, for the layers that log it.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let extra = match self.code {
            Code::Unauthorized => {
                Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))])
            }
            Code::SeatsBusy | Code::PoolFull => {
                Some([(header::RETRY_AFTER, HeaderValue::from_static("5"))])
            }
            _ => None,
        };
        let kept = Extension(self.clone());
        (self.code.status(), extra, kept, Json(self)).into_response()
    }
}
