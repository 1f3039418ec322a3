//! The agents that Agora runs itself.
//!
//! [`Launcher`] starts a program for one cursor, [`Sessions`] holds the workspace's ACP session, and
//! [`Loop`] drives that session through a queue of issues. All three reach programs and files only
//! through runners, and the workspace only through [`Host`].

mod acp;
mod autonomy;
mod context;
mod credentials;
mod git;
mod github;
mod host;
mod launch;
mod models;
mod modules;
mod outside;
mod policy;
mod sign_ins;
mod stored;
mod text;
mod vendors;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, io};

use agora_api::agents::{DeclaredAgents, Module};
use agora_api::{Code, CursorId, Error, Result, WorkspaceId};
use agora_runner::Runner;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::acp::Sessions;
pub use self::autonomy::Loop;
use self::context::Context;
pub use self::host::{Ending, Host, Identity, Presence};
pub use self::launch::{Interrupted, Launcher, Prepared};
pub use self::modules::Connect;
pub use self::outside::Outside;
pub use self::stored::Stored;

/// How long a call waits for a module's container or the first clone.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// The same for work that nobody waits on, which may begin while images are still being pulled.
pub const START_PATIENCE: Duration = Duration::from_secs(15 * 60);
/// Longer than stopping any agent takes while its runner answers.
const STOPPING: Duration = Duration::from_secs(8);

pub struct Config {
    pub workspace: WorkspaceId,
    /// Where programs in the workspace reach the API.
    pub url: String,
    /// A folder of its own, which no program can open.
    pub state: PathBuf,
    pub desktop: Runner,
    pub modules: Connect,
    pub outside: Outside,
}

pub struct Agents {
    pub launcher: Arc<Launcher>,
    pub sessions: Arc<Sessions>,
    pub autonomy: Arc<Loop>,
    context: Arc<Context>,
    begun: AtomicBool,
}

/// Deletes what an earlier workspace kept in `state`, apart from which tasks are done, so that none is repeated.
/// Its modules' sign-ins stay too, as do those that are in their homes. So does the list of launches, by which
/// their conversations are deleted; their cursors are gone, so none is resumed.
pub fn disinherit(state: &Path) -> io::Result<()> {
    for entry in fs::read_dir(state)? {
        match entry? {
            entry if entry.file_name() == autonomy::JOURNAL => {}
            entry if entry.file_name() == sign_ins::FILE => {}
            entry if entry.file_name() == launch::FILE => {}
            entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path())?,
            entry => fs::remove_file(entry.path())?,
        }
    }
    Ok(())
}

impl Agents {
    /// Starts nothing until [`Self::begin`].
    pub fn open(
        Config {
            workspace,
            url,
            state,
            desktop,
            modules,
            outside,
        }: Config,
        host: Arc<dyn Host>,
    ) -> Result<Self> {
        fs::create_dir_all(&state)
            .map_err(|error| Error::io(format!("could not make {}", state.display()), &error))?;
        let context = Arc::new(Context {
            workspace,
            url,
            host,
            desktop,
            modules: modules::Modules::new(modules),
            checkout: git::Checkout::default(),
            app_tokens: Arc::default(),
            settings: Stored::open(state.join("settings.json"))?,
            sign_ins: sign_ins::SignIns::open(&state)?,
            declared: watch::Sender::default(),
            presence: watch::Sender::default(),
            closing: Default::default(),
            tasks: Default::default(),
            outside,
        });
        let sessions = Arc::new(Sessions::open(context.clone(), &state)?);
        let autonomy = Loop::open(context.clone(), sessions.clone(), &state)?;
        Ok(Self {
            launcher: Launcher::open(context.clone(), &state)?,
            sessions,
            autonomy,
            context,
            begun: false.into(),
        })
    }

    pub async fn declare(&self, mut declared: DeclaredAgents) -> Result<()> {
        if let Some(connection) = declared.autonomy.newer_host_connection.take() {
            declared.autonomy.host_connection = Some(connection);
        }
        let (context, declared) = (&self.context, Arc::new(declared));
        for module in context.modules.connect(&declared) {
            tokio::spawn(move_sign_in(context.clone(), module));
        }
        let before = context.declared.send_replace(declared.clone());
        if before.repository != declared.repository && self.begun.load(Ordering::Relaxed) {
            self.check_out();
        }
        if before != declared {
            self.autonomy.reconsider();
        }
        context
            .settings
            .update(move |settings| settings.follow(&declared.autonomy))
            .await
    }

    /// Checks out the repository and starts the loop. Only the first call does anything.
    pub fn begin(&self) {
        if !self.begun.swap(true, Ordering::Relaxed) {
            self.check_out();
            self.launcher.delete_conversations();
            self.context.tasks.spawn(self.autonomy.clone().keep_going());
        }
    }

    pub fn presence(&self) -> watch::Receiver<Presence> {
        self.context.presence.subscribe()
    }

    /// The declared modules, as `/v1/modules` lists them.
    pub fn modules(&self) -> Vec<Module> {
        let declared = self.context.declared();
        let describe = |module: &agora_api::agents::DeclaredModule| Module {
            id: module.id.clone(),
            display_name: modules::display_name(&declared, &module.id),
            enabled: module.enabled,
            image: None,
            acp: module.acp.is_some(),
            launch: module.launch.is_some(),
        };
        modules::offered(&declared).map(describe).collect()
    }

    /// Call when any cursor has ended, been forgotten or left.
    pub fn cursor_ended(&self, cursor: &CursorId, cancelled: bool) {
        self.launcher.cursor_ended(cursor, cancelled);
        self.sessions.cursor_ended(cursor);
    }

    /// The runner of every container that is up: the modules' and the desktop's.
    pub fn connected_runners(&self) -> Vec<Runner> {
        let mut runners = self.context.modules.runners();
        runners.push(self.context.desktop.clone());
        runners.retain(Runner::is_connected);
        runners
    }

    /// Ends every launched agent, the run and the session. New ones may be started afterwards.
    pub async fn stop_all(&self) {
        let session = async {
            self.autonomy.interrupt().await;
            self.sessions.stop().await
        };
        let _ = tokio::time::timeout(STOPPING, async {
            tokio::join!(self.launcher.stop_all(), session)
        })
        .await;
    }

    /// Ends everything for good, and saves the transcript.
    pub async fn close(&self) -> Result<()> {
        self.context.closing.cancel();
        self.context.tasks.close();
        let _ = tokio::time::timeout(STOPPING, self.context.tasks.wait()).await;
        self.sessions.close()
    }

    /// Call when the network rules have changed, since the repository's host may have been refused.
    pub fn try_hosts_again(&self) {
        if self.context.presence.borrow().problem.is_some() {
            self.check_out();
        }
        self.autonomy.reconsider();
    }

    fn check_out(&self) {
        let context = self.context.clone();
        context.publish(|presence| presence.problem = None);
        tokio::spawn(async move { context.checked_out(START_PATIENCE).await.map(drop) });
    }
}

/// Empties a module's home of its token as soon as its container is up. Each run makes sure of that too.
async fn move_sign_in(context: Arc<Context>, module: modules::Module) {
    let connected = context
        .closing
        .run_until_cancelled(module.runner.connected());
    if let Some(Ok(())) = connected.await
        && let Err(error) = context.sign_ins.move_from_home(&module).await
    {
        tracing::warn!(module = module.spec.id, %error, "could not move a sign-in out of a module's home");
    }
}

/// The outcome of work that was spawned so that it cannot be dropped halfway.
async fn finished<T>(work: JoinHandle<Result<T>>) -> Result<T> {
    work.await
        .map_err(|error| Error::new(Code::Internal, error.to_string()))?
}
