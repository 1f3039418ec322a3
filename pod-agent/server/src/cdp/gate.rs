//! Holds a client's commands back while a takeover, a lock or a pause forbids its cursor to act.
//!
//! A tool would be refused, but a script cannot be told to try again. So its commands wait, in order for each tab.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Actor, Code, Error, Result, Surface};
use agora_browser::{Client, Command};
use agora_desktop::{Intent, Means, Next};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::logging::{Logger, Watched};
use super::presence::Presence;
use crate::workspace::{Listed, Programs, Workspace};

/// A command that has waited this long is refused.
pub const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const MAX_WAITING: usize = 2048;
const MAX_WAITING_BYTES: usize = 80 << 20;
/// For the waiting commands of all clients together.
static WAITING_MEMORY: Semaphore = Semaphore::const_new(128 << 20);
/// Locks expire without a signal.
const RETRY_EVERY: Duration = Duration::from_millis(500);
/// A takeover lets a click that has begun finish, if it does so within this.
const CLICK_TIME: Duration = Duration::from_millis(500);

pub struct Gate<'a> {
    workspace: &'a Workspace,
    actor: &'a Actor,
    programs: Arc<Programs>,
    client: &'a Client,
    logger: &'a Logger,
    waiting: VecDeque<Waiting>,
    presence: Presence,
    /// While a click is under way it is on the list of inputs that a takeover waits for, until this time.
    click: Option<(Listed, Instant)>,
}

struct Waiting {
    command: Command,
    watched: Arc<Watched>,
    tabs: Vec<Surface>,
    since: Instant,
}

enum Attempt {
    Answered,
    Forbidden(Error),
}

impl<'a> Gate<'a> {
    pub fn new(
        workspace: &'a Workspace,
        actor: &'a Actor,
        programs: Arc<Programs>,
        client: &'a Client,
        logger: &'a Logger,
    ) -> Self {
        Self {
            workspace,
            actor,
            programs,
            client,
            logger,
            waiting: VecDeque::new(),
            presence: Presence::default(),
            click: None,
        }
    }

    pub async fn submit(&mut self, mut command: Command) -> Result<()> {
        let tabs = self.client.tabs_of(&command);
        let watched = self.logger.watch(&mut command, tabs.first().copied());
        let Some(command) = self.client.unblock(command) else {
            return Ok(());
        };
        let new = Waiting {
            tabs: tabs.into_iter().map(Surface::Tab).collect(),
            command,
            watched,
            since: Instant::now(),
        };
        let is_behind_others = self.waiting.iter().any(|earlier| earlier.tabs == new.tabs);
        if is_behind_others || matches!(self.attempt(&new).await?, Attempt::Forbidden(_)) {
            self.hold_back(new);
        }
        Ok(())
    }

    /// A command that waits moves to memory that is set aside for that, so the socket goes on being read.
    fn hold_back(&mut self, new: Waiting) {
        let command = &new.command;
        let own: usize = self
            .waiting
            .iter()
            .map(|earlier| earlier.command.size())
            .sum();
        let fits = self.waiting.len() < MAX_WAITING && own + command.size() <= MAX_WAITING_BYTES;
        match WAITING_MEMORY.try_acquire_many(command.size() as u32) {
            Ok(memory) if fits => {
                let command = command.copied_with(memory);
                self.waiting.push_back(Waiting { command, ..new });
            }
            _ => self.client.refuse(
                command,
                "too many commands are waiting for a takeover, lock or pause to end",
            ),
        }
    }

    /// When [`Self::review`] is due, even if nothing changes.
    pub fn deadline(&self) -> Option<Instant> {
        let retry = self.waiting.front().map(|_| Instant::now() + RETRY_EVERY);
        let click = self.click.as_ref().map(|(_, until)| *until);
        [retry, click, self.presence.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Lets go of what is held for too long, and runs the commands that may run now.
    pub async fn review(&mut self) -> Result<()> {
        if self
            .click
            .take_if(|(_, until)| *until <= Instant::now())
            .is_some()
        {
            self.client.give_up_click();
        }
        self.presence.fade(self.client.unanswered());
        let mut forbidden: Vec<Vec<Surface>> = Vec::new();
        for waiting in std::mem::take(&mut self.waiting) {
            if !forbidden.contains(&waiting.tabs) {
                match self.attempt(&waiting).await? {
                    Attempt::Answered => continue,
                    Attempt::Forbidden(error) if waiting.since.elapsed() > LONGEST_WAIT => {
                        self.client
                            .refuse(&waiting.command, format!("gave up after an hour: {error}"));
                        continue;
                    }
                    Attempt::Forbidden(_) => forbidden.push(waiting.tabs.clone()),
                }
            }
            self.waiting.push_back(waiting);
        }
        Ok(())
    }

    async fn attempt(&mut self, waiting: &Waiting) -> Result<Attempt> {
        let Waiting { command, tabs, .. } = waiting;
        let (control, actor) = (&self.workspace.control, self.actor);
        // A command that must wait does not count as use, so this is checked twice.
        if let Err(error) = control.check_input(actor, tabs)
            && !self.may_finish_click(command, &error)
        {
            return Ok(Attempt::Forbidden(error));
        }
        // A takeover has the programs while it waits for the click, so asking for them now could hold both up.
        if self.click.is_none() {
            self.presence.renew(self.workspace, actor).await?;
        }
        let files = self.workspace.cursors.files_of(actor)?;
        let preparing = self.client.prepare(command.clone(), files);
        let Some(prepared) = self.holding_nothing_for_long(preparing).await else {
            return Ok(Attempt::Answered);
        };
        if command.is_input() {
            waiting.watched.aim().await;
            self.programs
                .desktop
                .take_back_clipboard(Next::MayCopy)
                .await?;
            // What the page copies next is taken to be this cursor's.
            let (desktop, cursor) = (&self.programs.desktop, crate::caller::owner(actor));
            desktop
                .use_clipboard(&cursor, Means::Browser, Intent::default())
                .await?;
        }
        let listed = match control
            .admit_input(actor, &self.programs, tabs.clone())
            .await
        {
            Ok(listed) => Some(listed),
            Err(error) if self.may_finish_click(command, &error) => None,
            Err(error) => return Ok(Attempt::Forbidden(error)),
        };
        self.client.run(prepared);
        if !self.client.is_clicking() {
            self.click = None;
        } else if self.click.is_none() {
            self.click = listed.map(|listed| (listed, Instant::now() + CLICK_TIME));
        }
        Ok(Attempt::Answered)
    }

    /// A client that does not read can make a step slow. Neither a takeover nor a suspend may wait for that.
    async fn holding_nothing_for_long<T>(&mut self, step: impl Future<Output = T>) -> T {
        let mut step = std::pin::pin!(step);
        if let Ok(outcome) = tokio::time::timeout(CLICK_TIME, &mut step).await {
            return outcome;
        }
        self.click = None;
        self.presence = Presence::Quiet;
        step.await
    }

    fn may_finish_click(&self, command: &Command, refusal: &Error) -> bool {
        let is_takeover = refusal.code == Code::Locked
            && refusal
                .lock
                .as_ref()
                .is_some_and(|lock| lock.surface == Surface::Workspace);
        is_takeover && self.click.is_some() && command.is_of_mouse()
    }
}
