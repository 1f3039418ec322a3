//! One ACP agent's process, spoken to in JSON-RPC, one message a line.
//!
//! Messages are the `agent-client-protocol` crate's types. The framing is done here so that every
//! line and queue has a bound, and so that updates can be passed on without being decoded.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::JsonRpcMessage;
use agent_client_protocol::v1::schema as acp;
use agora_api::{Code, Error, Result};
use agora_runner::{Command, Process, Runner, Signal};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::text::{Line, Lines, Secrets};

const LINE_BYTES: usize = 4 << 20;
const UNSENT_MESSAGES: usize = 256;
const STDERR_BYTES: usize = 1500;
/// How long it has to end after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// A request has `id` and `method`, a notification only `method`, and a response only `id`.
#[derive(Deserialize)]
pub struct Message<'a> {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<acp::Error>,
}

pub struct Adapter {
    process: Process,
    input: mpsc::Sender<String>,
    output: Lines<pipe::Receiver>,
    stderr: Arc<Mutex<String>>,
    stderr_reader: JoinHandle<()>,
    secrets: Secrets,
    exited: bool,
    requests: u64,
}

impl Adapter {
    pub async fn start(
        runner: &Runner,
        command: Command,
        secrets: Secrets,
    ) -> std::io::Result<Self> {
        let (command, mut stdin) = command.pipe_to(0)?;
        let (command, stdout) = command.pipe_from(&[1])?;
        let (command, errors) = command.pipe_from(&[2])?;
        let process = runner.spawn(command).await?;
        let (input, mut unsent) = mpsc::channel::<String>(UNSENT_MESSAGES);
        tokio::spawn(async move {
            // A write that fails means that it has gone, which its output will tell.
            while let Some(line) = unsent.recv().await {
                let _ = stdin.write_all(line.as_bytes()).await;
            }
        });
        let stderr = Arc::default();
        let stderr_reader = tokio::spawn(keep_end(errors, Arc::clone(&stderr), secrets.clone()));
        let output = Lines::new(stdout, LINE_BYTES);
        Ok(Self {
            process,
            input,
            output,
            stderr,
            stderr_reader,
            secrets,
            exited: false,
            requests: 0,
        })
    }

    /// The next line, without credentials, or `None` once its output has ended. Safe to cancel.
    pub async fn read(&mut self) -> Result<Option<String>> {
        loop {
            tokio::select! {
                biased;
                line = self.output.next() => return match line {
                    Some(Line::Text(line)) => Ok(Some(self.secrets.hide(line).into())),
                    Some(Line::TooLong) => Err(Error::new(Code::TooLarge, "the agent printed a line of over 4 MiB")),
                    None => Ok(None),
                },
                // What it started may still hold the pipe open.
                _ = self.process.wait(), if !self.exited => {
                    self.process.kill().await;
                    self.exited = true;
                }
            }
        }
    }

    /// Why its output has ended.
    pub async fn epitaph(&mut self) -> Error {
        let exit = timeout(GRACE, self.process.wait()).await;
        let how = exit.map_or("closed its output".into(), |exit| format!("ended ({exit})"));
        let _ = timeout(GRACE, &mut self.stderr_reader).await;
        self.failure(Code::Unavailable, &how)
    }

    /// "the agent `what`", with its last words.
    pub fn failure(&self, code: Code, what: &str) -> Error {
        match self.stderr.lock().trim() {
            "" => Error::new(code, format!("the agent {what}")),
            end => Error::new(code, format!("the agent {what}; it last printed: {end}")),
        }
    }

    /// Returns the id that the response will have.
    pub fn request(&mut self, request: &(impl JsonRpcMessage + Serialize)) -> Result<u64> {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": request.method(), "params": request }))?;
        Ok(self.requests)
    }

    pub fn notify(&self, notification: &(impl JsonRpcMessage + Serialize)) -> Result<()> {
        self.send(json!({ "method": notification.method(), "params": notification }))
    }

    pub fn respond(&self, id: &Value, result: &impl Serialize) -> Result<()> {
        self.send(json!({ "id": id, "result": result }))
    }

    pub fn refuse(&self, id: &Value, error: &acp::Error) -> Result<()> {
        self.send(json!({ "id": id, "error": error }))
    }

    /// Signals it and everything that it started.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Closes its input, then sends SIGTERM, then kills. Returns once its whole tree is gone.
    pub async fn stop(self) {
        let Self {
            process,
            input,
            output,
            ..
        } = self;
        drop(input);
        let escalate = async {
            let _ = timeout(GRACE, process.wait()).await;
            process.stop(GRACE).await
        };
        // It must not block on a full pipe while it saves its session.
        let discard = async {
            output.discard().await;
            std::future::pending().await
        };
        tokio::select! {
            _ = escalate => {}
            () = discard => {}
        }
    }

    fn send(&self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        self.input
            .try_send(format!("{message}\n"))
            .map_err(|_| self.failure(Code::Unavailable, "does not read its input"))
    }
}

async fn keep_end(mut pipe: pipe::Receiver, end: Arc<Mutex<String>>, secrets: Secrets) {
    let mut pending = Vec::new();
    loop {
        pending.reserve(16 << 10);
        let is_over = !pipe.read_buf(&mut pending).await.is_ok_and(|read| read > 0);
        let text = if is_over {
            String::from_utf8_lossy(&pending).into()
        } else {
            secrets.release(&mut pending)
        };
        let mut end = end.lock();
        *end += &text;
        let excess = end.ceil_char_boundary(end.len().saturating_sub(STDERR_BYTES));
        end.drain(..excess);
        if is_over {
            return;
        }
    }
}
