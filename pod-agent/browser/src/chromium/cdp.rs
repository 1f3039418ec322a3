//! The DevTools protocol over Chromium's pipe: JSON messages, each ended by a NUL.
//!
//! Commands are written in the order of the calls to [`Session::send`], so callers may send several
//! before awaiting any. An event is handled before any reply that came after it is delivered.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use chromiumoxide_types::Command;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::codec::FramedRead;

use super::events::Event;
use super::wire::{Messages, decode};
use crate::fault::{Fault, Outcome};

/// Commands that may await a reply at once. This also bounds the queue of unwritten ones.
const MAX_PENDING: usize = 16_384;

/// Chromium's ways of saying that a document, frame or tab went away.
const GONE: [&str; 8] = [
    "Cannot find context",
    "Could not find object",
    "Execution context was destroyed",
    "Inspected target navigated or closed",
    "No frame for given id",
    "Not attached to an active page",
    "Promise was collected",
    "Session with given id not found",
];

struct Pending {
    method: String,
    session: Option<Arc<str>>,
    reply: oneshot::Sender<Outcome<Box<RawValue>>>,
    /// An earlier command whose reply is of no use once this one has come.
    outruns: Option<u64>,
}

type Reply = oneshot::Receiver<Outcome<Box<RawValue>>>;

#[derive(Default)]
struct Calls {
    last_id: u64,
    pending: HashMap<u64, Pending>,
    is_closed: bool,
}

impl Calls {
    /// Chromium takes only ids that fit 31 bits, which a busy client uses up within days.
    fn next_id(&mut self) -> u64 {
        self.last_id = self.last_id % i32::MAX as u64 + 1;
        self.last_id
    }
}

enum Unsent {
    Whole(Vec<u8>),
    /// A client's parameters may be large, so they are written from where they were received.
    Relayed {
        head: String,
        params: Bytes,
    },
}

struct Connection {
    calls: Mutex<Calls>,
    outbox: mpsc::UnboundedSender<Unsent>,
    answered: Notify,
}

/// The browser itself, or one tab or frame in it.
#[derive(Clone)]
pub struct Session {
    connection: Arc<Connection>,
    id: Option<Arc<str>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a, P> {
    id: u64,
    method: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
    params: P,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Incoming<'a> {
    pub id: Option<u64>,
    pub method: Option<&'a str>,
    pub session_id: Option<&'a str>,
    pub params: Option<&'a RawValue>,
    pub result: Option<&'a RawValue>,
    pub error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

impl Session {
    /// The browser's own session, and the pump that must run for it to work.
    pub fn connect() -> (Self, Pump) {
        let (outbox, unsent) = mpsc::unbounded_channel();
        let connection = Arc::new(Connection {
            calls: Mutex::default(),
            outbox,
            answered: Notify::new(),
        });
        (
            Self {
                connection: connection.clone(),
                id: None,
            },
            Pump { connection, unsent },
        )
    }

    pub fn child(&self, id: &str) -> Self {
        Self {
            connection: self.connection.clone(),
            id: Some(id.into()),
        }
    }

    pub fn browser(&self) -> Self {
        Self {
            connection: self.connection.clone(),
            id: None,
        }
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn is_connected(&self) -> bool {
        !self.connection.calls.lock().is_closed
    }

    /// Sends a command now. The future only waits for its reply.
    pub fn send<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Outcome<C::Response>> + use<C> {
        self.send_as(command)
    }

    /// Like [`Self::send`], decoding only the part of the reply that `R` has.
    pub fn send_as<R: DeserializeOwned, C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Outcome<R>> + use<R, C> {
        let method = command.identifier();
        let reply = self.enqueue(&method, &command);
        async move {
            let json = reply?.await.map_err(|_| Fault::Disconnected)??;
            decode(json.get()).map_err(|error| Fault::Protocol {
                method: method.into(),
                message: error.to_string(),
            })
        }
    }

    /// Sends a command whose outcome does not matter.
    pub fn post(&self, command: impl Command) {
        drop(self.enqueue(&command.identifier(), &command));
    }

    /// Sends a client's command, whose `params` are a JSON object. Returns the id that its reply will have.
    pub fn relay(&self, method: &str, params: Bytes) -> u64 {
        let mut calls = self.connection.calls.lock();
        let id = calls.next_id();
        let (method, session) = (json!(method), json!(self.id()));
        let head = format!(r#"{{"id":{id},"method":{method},"sessionId":{session},"params":"#);
        drop(
            self.connection
                .outbox
                .send(Unsent::Relayed { head, params }),
        );
        id
    }

    /// Whether Chromium answers a command by itself, before it reads the next, rather than by asking a page.
    pub async fn is_answered_at_once(&self, command: impl Command) -> bool {
        let Ok(reply) = self.enqueue_with_follower(&command.identifier(), &command) else {
            return false;
        };
        matches!(reply.await, Ok(Ok(_)))
    }

    fn enqueue(&self, method: &str, params: &impl Serialize) -> Outcome<Reply> {
        let mut calls = self.connection.calls.lock();
        let (message, reply) = self.register(&mut calls, method, params, None)?;
        self.connection
            .outbox
            .send(Unsent::Whole(message))
            .map_err(|_| Fault::Disconnected)?;
        Ok(reply)
    }

    /// The follower is a command that the browser answers at once. Both go in one write, so that no pause parts them.
    fn enqueue_with_follower(&self, method: &str, params: &impl Serialize) -> Outcome<Reply> {
        let mut calls = self.connection.calls.lock();
        let (first, reply) = self.register(&mut calls, method, params, None)?;
        let outruns = Some(calls.last_id);
        let (follower, _) = self.browser().register(
            &mut calls,
            GetVersionParams::IDENTIFIER,
            &GetVersionParams::default(),
            outruns,
        )?;
        self.connection
            .outbox
            .send(Unsent::Whole([first, follower].concat()))
            .map_err(|_| Fault::Disconnected)?;
        Ok(reply)
    }

    /// Lists a command as pending, and returns the message to write.
    fn register(
        &self,
        calls: &mut Calls,
        method: &str,
        params: &impl Serialize,
        outruns: Option<u64>,
    ) -> Outcome<(Vec<u8>, Reply)> {
        if calls.is_closed {
            return Err(Fault::Disconnected);
        }
        // A follower is always let in, or the command before it would be listed and never written.
        if calls.pending.len() >= MAX_PENDING && outruns.is_none() {
            return Err(Fault::Silent);
        }
        let id = calls.next_id();
        let mut message = serde_json::to_vec(&Outgoing {
            id,
            method,
            session_id: self.id.as_deref(),
            params,
        })
        .map_err(|error| Fault::Protocol {
            method: method.into(),
            message: error.to_string(),
        })?;
        message.push(0);
        let (reply, receiver) = oneshot::channel();
        calls.pending.insert(
            id,
            Pending {
                method: method.into(),
                session: self.id.clone(),
                reply,
                outruns,
            },
        );
        Ok((message, receiver))
    }

    /// Resolves once the page has taken all the input sent on this session.
    pub async fn input_delivered(&self) {
        let is_input =
            |call: &Pending| call.session == self.id && call.method.starts_with("Input.");
        loop {
            let answered = self.connection.answered.notified();
            if !self.connection.calls.lock().pending.values().any(is_input) {
                return;
            }
            answered.await;
        }
    }
}

/// Moves messages between the sessions and the pipe. Dropping it fails every call.
pub struct Pump {
    connection: Arc<Connection>,
    unsent: mpsc::UnboundedReceiver<Unsent>,
}

impl Pump {
    /// Runs until the pipe closes. `divert` sees each message first, and says whether it has taken it.
    /// `handle` gets each other event with its session's id. Neither may block.
    pub async fn run(
        mut self,
        replies: impl AsyncRead + Unpin,
        commands: impl AsyncWrite + Unpin,
        divert: impl Fn(&Incoming<'_>) -> bool,
        handle: impl Fn(&str, Event),
    ) {
        let write = async {
            let mut commands = BufWriter::with_capacity(64 << 10, commands);
            while let Some(unsent) = self.unsent.recv().await {
                match unsent {
                    Unsent::Whole(message) => commands.write_all(&message).await?,
                    Unsent::Relayed { head, params } => {
                        for part in [head.as_bytes(), &params, b"}\0"] {
                            commands.write_all(part).await?;
                        }
                    }
                }
                if self.unsent.is_empty() {
                    commands.flush().await?;
                }
            }
            std::io::Result::Ok(())
        };
        let read = async {
            let mut messages = FramedRead::new(replies, Messages::default());
            while let Some(Ok(message)) = messages.next().await {
                match serde_json::from_str(&String::from_utf8_lossy(&message)) {
                    Ok(incoming) if divert(&incoming) => {}
                    Ok(incoming) => self.connection.receive(incoming, &handle),
                    Err(error) => tracing::debug!(%error, "skipped a message from Chromium"),
                }
            }
        };
        tokio::select! {
            _ = write => {}
            () = read => {}
        }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        *self.connection.calls.lock() = Calls {
            is_closed: true,
            ..Calls::default()
        };
        self.connection.answered.notify_waiters();
    }
}

impl Connection {
    fn receive(&self, incoming: Incoming<'_>, handle: &impl Fn(&str, Event)) {
        if let Some(id) = incoming.id {
            return self.answer(id, incoming);
        }
        let Some(event) = incoming
            .method
            .zip(incoming.params)
            .and_then(|(method, params)| Event::decode(method, params))
        else {
            return;
        };
        let detached = if let Event::Detached(target) = &event {
            Some(target.session_id.clone())
        } else {
            None
        };
        handle(incoming.session_id.unwrap_or_default(), event);
        if let Some(session) = detached {
            self.abandon(&session);
        }
    }

    fn answer(&self, id: u64, incoming: Incoming<'_>) {
        let Some(Pending {
            method,
            reply,
            outruns,
            ..
        }) = self.calls.lock().pending.remove(&id)
        else {
            return;
        };
        if let Some(earlier) = outruns {
            self.calls.lock().pending.remove(&earlier);
        }
        let refusal = incoming.error.and_then(|error| decode(error.get()).ok());
        let outcome = match (incoming.result, refusal) {
            (Some(result), _) => Ok(result.to_owned()),
            (_, Some(Refusal { message })) if !GONE.iter().any(|sign| message.contains(sign)) => {
                Err(Fault::Protocol { method, message })
            }
            _ => Err(Fault::Gone),
        };
        drop(reply.send(outcome));
        self.answered.notify_waiters();
    }

    /// Chromium never answers the commands of a session that has ended.
    fn abandon(&self, session: &str) {
        for (_, call) in self
            .calls
            .lock()
            .pending
            .extract_if(|_, call| call.session.as_deref() == Some(session))
        {
            drop(call.reply.send(Err(Fault::Gone)));
        }
        self.answered.notify_waiters();
    }
}
