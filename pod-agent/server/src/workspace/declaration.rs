//! Takes in what Kubernetes, or the command line, declares, and passes it to the other parts.

use std::sync::Arc;

use agora_api::link::{Declared, DeclaredCredential, DeclaredCursor, HeadStart, Settings};
use agora_api::token::TokenHash;
use agora_api::{Result, trace};
use agora_coordination::Limits;
use agora_coordination::lifecycle::Event;
use agora_credentials::Keyring;
use agora_profile::Member;
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Cursors, History, Lifecycle, Network, Screen, Starter};
use crate::agents::{Launches, Switches};
use crate::state::Ledger;

pub type LatestDeclared = watch::Receiver<Arc<Declared>>;

#[derive(Clone)]
pub struct Declaration {
    pub(super) latest: watch::Sender<Arc<Declared>>,
    pub(super) member: Option<Member>,
    pub(super) network: Network,
    pub(super) keyring: Keyring,
    pub(super) ledger: Ledger,
    pub(super) lifecycle: Lifecycle,
    pub(super) cursors: Cursors,
    pub(super) history: History,
    pub(super) screen: Screen,
    pub(super) starter: Starter,
    pub(super) launches: Launches,
    pub(super) switches: Switches,
}

impl Declaration {
    pub async fn declare(&self, declared: Declared) -> Result<()> {
        if let (Some(member), Some(profile)) = (&self.member, &declared.profile) {
            member.declare(profile.clone());
        }
        self.keyring.declare(&declared.credentials);
        let settings = &declared.settings;
        self.network
            .declare(&declared.network, &settings.browser_args);
        self.screen.declare(settings.size(), settings.layout);
        self.history.declare(settings.recording);
        trace::queue::set_open(declared.traces);
        let to_launch = self.declare_cursors(&declared);
        let event = Event::Declared {
            standby: declared.standby,
            awaiting_import: declared.awaiting_import,
        };
        self.latest.send_replace(Arc::new(declared));

        self.network.forget_outdated_rules().await;
        self.cursors.release_ended().await;
        let agents_declared = self.switches.declare_agents().await;
        for object in to_launch {
            tokio::spawn(self.launches.clone().launch_declared(object));
        }
        self.reconfigure_programs();
        // This comes last, because it may let calls in.
        self.lifecycle.tell(event);
        agents_declared
    }

    pub(super) fn reconfigure_programs(&self) {
        if let Some(programs) = self.lifecycle.started_programs() {
            self.starter.reconfigure(&programs);
        }
    }

    /// Starts the programs ahead of the first declaration. Calls still wait for that.
    pub fn take_head_start(&self, head_start: HeadStart) {
        let HeadStart {
            settings,
            network,
            credentials,
        } = head_start;
        let named = |name| DeclaredCredential {
            name,
            ..DeclaredCredential::default()
        };
        self.network.declare(&network, &settings.browser_args);
        self.screen.declare(settings.size(), settings.layout);
        self.latest.send_replace(Arc::new(Declared {
            settings,
            credentials: credentials.into_iter().map(named).collect(),
            ..Declared::default()
        }));
        self.starter.start_once_possible(&self.lifecycle);
    }

    /// Returns the new cursors that need an agent or a worktree.
    fn declare_cursors(&self, declared: &Declared) -> Vec<DeclaredCursor> {
        let may_start_programs = !declared.standby && !declared.awaiting_import;
        let mut objects: Vec<_> = declared.all_cursors().cloned().collect();
        let created = self.ledger.apply(|state| {
            // A pod that may start no program leaves new cursors that need one to a later declaration.
            objects.retain(|object| {
                let record = state.team.record(&object.id);
                let is_known = record.is_ok_and(|record| record.uid() == Some(&object.uid));
                may_start_programs || !needs_program(object) || is_known
            });
            state.team.limits = limits(&declared.settings);
            let token = |object: &_| TokenHash::of(&self.launches.declared_token(object));
            state.team.declare(&objects, token, Timestamp::now())
        });
        objects.retain(|object| needs_program(object) && created.contains(&object.id));
        objects
    }
}

pub(super) fn limits(settings: &Settings) -> Limits {
    Limits {
        max_cursors: settings.budget.max_cursors,
        max_depth: settings.budget.max_depth,
    }
}

fn needs_program(object: &DeclaredCursor) -> bool {
    !object.mirror && (object.launch.is_some() || object.worktree.is_some())
}
