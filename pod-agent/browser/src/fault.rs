//! Why a step inside the browser did not finish.

use agora_api::{Code, Error};
use agora_outline::Ref;

pub type Outcome<T> = Result<T, Fault>;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Ready for the caller as it is.
    #[error(transparent)]
    Told(#[from] Error),
    #[error("the page was replaced during the call; take a new snapshot")]
    Gone,
    /// A dialog is open, or the tab has crashed or closed. Its activity says which.
    #[error("the tab cannot answer now")]
    Blocked,
    #[error("the page does not answer")]
    Silent,
    #[error(
        "the browser stopped during the call; it restarts with its tabs, so look at the page and try again"
    )]
    Disconnected,
    #[error("Chromium refused {method}: {message}")]
    Protocol { method: String, message: String },
}

impl Fault {
    pub fn refused(message: impl Into<String>) -> Self {
        Error::new(Code::Refused, message).into()
    }

    pub fn stale(target: Ref) -> Self {
        target.stale("the page that it was on has gone").into()
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Error::invalid(message).into()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = match fault {
            Fault::Told(error) => return error,
            Fault::Gone | Fault::Blocked | Fault::Protocol { .. } => Code::Refused,
            Fault::Silent => Code::Timeout,
            Fault::Disconnected => Code::Unavailable,
        };
        Self::new(code, fault.to_string())
    }
}
