//! What is fixed for the life of the process.

use std::path::PathBuf;
use std::sync::Arc;

use agora_api::ice::IceConfig;
use agora_api::token::{TokenHash, WorkspaceKey};
use agora_api::{Code, Error, Result, WorkspaceId};
use agora_profile::Member;
use agora_runner::Runner;

use super::Isolation;

pub struct Setup {
    pub id: WorkspaceId,
    pub key: WorkspaceKey,
    pub mode: Mode,
    /// The folder that only the pod-agent can open.
    pub state: PathBuf,
    /// Where programs in the workspace reach this API.
    pub local_url: String,
    pub runner: Runner,
    pub isolation: Arc<Isolation>,
    pub browser_sandbox: bool,
    /// Present if the workspace names a profile.
    pub member: Option<Member>,
}

pub enum Mode {
    /// A controller declares it, and a gateway vouches for callers.
    Pod,
    Standalone {
        admin_token: TokenHash,
        ice: IceConfig,
    },
}

impl Setup {
    pub fn is_standalone(&self) -> bool {
        matches!(self.mode, Mode::Standalone { .. })
    }

    /// Refuses a reference to any other workspace.
    pub fn check_is(&self, id: &WorkspaceId) -> Result<()> {
        let own = &self.id;
        let id = id.within(own.namespace());
        if id == *own {
            Ok(())
        } else if self.is_standalone() {
            let message = format!("there is no workspace {id:.130}, only {own}");
            Err(Error::new(Code::NotFound, message))
        } else {
            let message = format!("this token reaches {own}, not {id:.130}");
            Err(Error::new(Code::Forbidden, message))
        }
    }
}
