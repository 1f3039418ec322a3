//! One connection of a CDP client, from its upgrade to its close.
//!
//! The browser decides what the client may see and ask. This decides when its commands run, and when it must go.

mod gate;
mod logging;
mod presence;
mod socket;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Actor, Code, Error, Permission, Result, Surface};
use agora_browser::{Client, Command, Ending, Leftovers};
use futures::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, interval_at, sleep_until, timeout};
use tungstenite::protocol::frame::coding::{CloseCode, Control};

use self::gate::{Gate, LONGEST_WAIT};
pub use self::logging::Logger;
use self::socket::{Farewell, Reader, Writer};
use crate::workspace::{Grant, Programs, Workspace};

/// Front doors cut a connection that is quiet for a minute or so.
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long a drain lets a client's commands finish.
const FINISH_TIME: Duration = Duration::from_secs(5);
/// How long a client gets to take its last messages and the reason for the close.
const PARTING_TIME: Duration = Duration::from_secs(2);
const STOPPED: &str =
    "the workspace is suspending or restarting; connect again to wake it and find your tabs";

pub struct Connection {
    pub workspace: Workspace,
    pub actor: Actor,
    pub programs: Arc<Programs>,
    pub client: Client,
    /// A drain waits for this, so the client is told why it is closed, and its commands are logged, before the pod goes.
    pub admitted: Grant,
    pub logger: Logger,
    pub logging: JoinHandle<()>,
}

impl Connection {
    pub async fn serve(self, stream: impl AsyncRead + AsyncWrite) {
        let leftovers = self.converse(stream).await;
        let Self {
            workspace, actor, ..
        } = self;
        drop((self.client, self.programs, self.logger));
        let (logging, admitted) = (self.logging, self.admitted);
        tokio::spawn(async move {
            drop(timeout(FINISH_TIME, logging).await);
            drop(admitted);
        });
        // A client that a drain has closed did not choose to leave, so all its tabs are saved.
        if !workspace.lifecycle.is_closed() {
            drop(
                timeout(
                    LONGEST_WAIT,
                    end_when_allowed(&workspace, &actor, leftovers),
                )
                .await,
            );
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite) -> Leftovers {
        let (reader, writer) = tokio::io::split(stream);
        let mut reader = Reader::new(reader);
        let (ping, pings) = watch::channel(Vec::new());
        let (end, ends) = watch::channel(None);
        let mut writing = pin!(self.write(Writer::new(writer), pings, ends));
        let farewell = tokio::select! {
            farewell = self.until_over(&mut reader, &ping) => farewell,
            outcome = &mut writing => {
                tracing::debug!(actor = %self.actor, ?outcome, "a CDP client has stopped reading");
                return self.client.leave();
            }
        };
        tracing::debug!(actor = %self.actor, ?farewell, "closing a CDP connection");
        let leftovers = self.client.leave();
        end.send_replace(Some(farewell));
        let parting = async { tokio::join!(writing, reader.discard()) };
        drop(timeout(PARTING_TIME, parting).await);
        leftovers
    }

    async fn until_over(
        &self,
        reader: &mut Reader<impl AsyncRead + Unpin>,
        ping: &watch::Sender<Vec<u8>>,
    ) -> Farewell {
        let lifecycle = &self.workspace.lifecycle;
        tokio::select! {
            biased;
            () = lifecycle.closing() => {}
            ending = self.client.ended() => return farewell_for(ending),
            error = self.until_forbidden() => return Farewell::new(CloseCode::Policy, error),
            Err(farewell) = self.read(reader, ping) => if !lifecycle.is_closed() {
                return farewell;
            },
        }
        drop(timeout(FINISH_TIME, self.client.until_all_is_answered()).await);
        Farewell::new(CloseCode::Away, STOPPED)
    }

    async fn read(
        &self,
        reader: &mut Reader<impl AsyncRead + Unpin>,
        ping: &watch::Sender<Vec<u8>>,
    ) -> Result<std::convert::Infallible, Farewell> {
        let pinged = |payload| drop(ping.send_replace(payload));
        // A stream keeps its place in a message while something else is attended to.
        let mut messages = pin!(stream::unfold(reader, |reader| async {
            Some((reader.next(&pinged).await, reader))
        }));
        let mut gate = Gate::new(
            &self.workspace,
            &self.actor,
            self.programs.clone(),
            &self.client,
            &self.logger,
        );
        let mut changes = self.workspace.ledger.applied();
        loop {
            let deadline = gate.deadline();
            let outcome = tokio::select! {
                biased;
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => gate.review().await,
                Ok(()) = changes.changed() => gate.review().await,
                Some(message) = messages.next() => {
                    let command = Command::parse(&message?).map_err(|cause| {
                        Farewell::new(CloseCode::Invalid, format!("a message is not a CDP command: {cause}"))
                    })?;
                    gate.submit(command).await
                }
            };
            outcome.map_err(|error| Farewell::new(CloseCode::Error, error))?;
        }
    }

    async fn write(
        &self,
        mut writer: Writer<impl AsyncWrite + Unpin>,
        mut pings: watch::Receiver<Vec<u8>>,
        mut ends: watch::Receiver<Option<Farewell>>,
    ) -> io::Result<()> {
        let mut ticks = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        loop {
            while let Some(message) = self.client.next_message() {
                writer.text(&message).await?;
            }
            let farewell = ends.borrow_and_update().clone();
            if let Some(farewell) = farewell {
                return writer.close(&farewell).await;
            }
            writer.flush().await?;
            tokio::select! {
                () = self.client.until_there_is_a_message() => {}
                _ = ends.changed() => {}
                _ = ticks.tick() => writer.control(Control::Ping, &[]).await?,
                Ok(()) = pings.changed() => {
                    let payload = pings.borrow_and_update().clone();
                    writer.control(Control::Pong, &payload).await?;
                }
            }
        }
    }

    /// Waits until the cursor has ended, is moving elsewhere or has lost its permission.
    async fn until_forbidden(&self) -> Error {
        let mut changes = self.workspace.ledger.applied();
        loop {
            if let Err(error) = self.check_standing() {
                return error;
            }
            drop(changes.changed().await);
        }
    }

    fn check_standing(&self) -> Result<()> {
        let Some(id) = self.actor.cursor() else {
            return Ok(());
        };
        let state = self.workspace.ledger.read();
        let record = state.team.record(id)?;
        record.check_live()?;
        let grant = &record.cursor.grant;
        if !grant.permissions.contains(&Permission::Cdp) || grant.tools.is_some() {
            return Err(Error::new(
                Code::Forbidden,
                "this cursor no longer has the cdp permission",
            ));
        }
        Ok(())
    }
}

/// A script that gives up during a takeover must not close the tab that the person is working in.
async fn end_when_allowed(workspace: &Workspace, actor: &Actor, leftovers: Leftovers) {
    let mut changes = workspace.ledger.applied();
    loop {
        let tabs: Vec<_> = leftovers.tabs().into_iter().map(Surface::Tab).collect();
        if tabs.is_empty() || workspace.control.check_input(actor, &tabs).is_ok() {
            return leftovers.end();
        }
        drop(changes.changed().await);
    }
}

fn farewell_for(ending: Ending) -> Farewell {
    match ending {
        Ending::BrowserStopped => Farewell::new(CloseCode::Away, STOPPED),
        Ending::BrowserCrashed => Farewell::new(
            CloseCode::Error,
            "the browser has crashed or was closed; connect again to find your tabs",
        ),
        Ending::TooSlow => Farewell::new(
            CloseCode::Policy,
            "this client reads too slowly, and has fallen too far behind",
        ),
        Ending::TooManyCommands => Farewell::new(
            CloseCode::Policy,
            "this client has too many commands unanswered",
        ),
    }
}
