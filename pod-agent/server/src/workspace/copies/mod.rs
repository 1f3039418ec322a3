//! Consistent copies of the profile and home: out to a fork, in from its source, and as snapshots.

mod export;
mod format;
mod import;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_agents::Agents;
use agora_api::{App, Code, Error, Result, Tab};
use agora_browser::Numbering;
use agora_profile::folder::NOT_COPIED as NOT_OF_THE_PROFILE;
use agora_runner::Root;
use serde::{Deserialize, Serialize};

pub(super) use self::snapshot::check_snapshot;
use super::{Control, Lifecycle, Setup, Tabs};
use crate::state::Ledger;

const NOT_OF_HOME: &[&str] = &[".cache/chromium", ".cache/fontconfig"];
const RUNNER_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Copies {
    setup: Arc<Setup>,
    ledger: Ledger,
    lifecycle: Lifecycle,
    agents: Arc<Agents>,
    control: Control,
    tabs: Tabs,
    /// Whether this process has completed an import. It is locked while one runs.
    has_imported: Arc<tokio::sync::Mutex<bool>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contents {
    /// The browser's profile, for a snapshot.
    Profile,
    /// The profile, home and open tabs, for a fork. Never tokens or agents' credentials.
    Everything,
}

/// What a copy has besides files.
#[derive(Serialize, Deserialize)]
struct Manifest {
    contents: Contents,
    tabs: Vec<Tab>,
    apps: Vec<App>,
    /// Version 0.1 wrote none.
    numbering: Option<Numbering>,
}

/// In an export, each of these is a section of its own.
#[derive(Serialize, Deserialize)]
enum Heading {
    /// The next section has one round of changes to this root.
    Round(Root),
    /// The source is waiting for something, and has not gone.
    Heartbeat,
    End(Manifest),
}

impl Manifest {
    fn of_profile() -> Self {
        Self {
            contents: Contents::Profile,
            tabs: Vec::new(),
            apps: Vec::new(),
            numbering: None,
        }
    }
}

impl Copies {
    pub(super) fn new(
        setup: &Arc<Setup>,
        ledger: &Ledger,
        lifecycle: &Lifecycle,
        agents: &Arc<Agents>,
        control: &Control,
        tabs: &Tabs,
    ) -> Self {
        Self {
            setup: setup.clone(),
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            agents: agents.clone(),
            control: control.clone(),
            tabs: tabs.clone(),
            has_imported: Arc::default(),
        }
    }

    /// Pulling the desktop's image can take minutes. The code `Suspended` tells the controller that
    /// nothing has failed, and that it should just ask again.
    async fn await_runner(&self) -> Result<()> {
        match tokio::time::timeout(RUNNER_WAIT, self.setup.runner.connected()).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) | Err(_) => {
                let message = format!("the desktop container of {} is not up", self.setup.id);
                Err(Error::new(Code::Suspended, message))
            }
        }
    }

    /// A fork leaves its source's named profile, and so must find all its logins in the browser's folder.
    async fn take_all_logins(&self) -> Result<()> {
        let Some(member) = &self.setup.member else {
            return Ok(());
        };
        if let Err(away) = member.until_joined().await {
            return Err(Error::new(Code::Suspended, away.message));
        }
        if self.lifecycle.started_programs().is_none() {
            return agora_browser::bring_up_to_date(member, &self.setup.runner).await;
        }
        let thawed = self.lifecycle.programs().await?;
        thawed.browser.take_all_logins().await?;
        thawed.let_browser_save(Some(Instant::now())).await;
        Ok(())
    }

    /// A browser that is frozen or stopped saved before that.
    async fn let_browser_save(&self, last_input: Option<Instant>) -> Result<()> {
        if let Some(programs) = self.lifecycle.programs_if_running().await? {
            programs.let_browser_save(last_input).await;
        }
        Ok(())
    }
}

/// The roots that a copy has, each with the paths that it leaves out.
fn roots(contents: Contents) -> &'static [(Root, &'static [&'static str])] {
    match contents {
        Contents::Profile => &[(Root::Profile, NOT_OF_THE_PROFILE)],
        Contents::Everything => &[
            (Root::Profile, NOT_OF_THE_PROFILE),
            (Root::Home, NOT_OF_HOME),
        ],
    }
}
