//! Programs in a runner's container.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use nix::sys::signal::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};

use super::call::{Call, within};
use super::{Access, Runner};
use crate::protocol::{Exit, Program, Request, Side};

/// How much of each stream [`Runner::output`] keeps.
pub const OUTPUT_BYTES: usize = 1 << 20;

/// A program to start. It inherits the container's environment, with `HOME` set, and starts in
/// home. Standard streams that are not given are `/dev/null`.
#[derive(Debug)]
pub struct Command {
    program: Program,
    descriptors: Vec<OwnedFd>,
}

impl Command {
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: Program {
                path: program.into(),
                ..Program::default()
            },
            descriptors: Vec::new(),
        }
    }

    pub fn arg(self, arg: impl Into<String>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.program.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.program.env.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        self
    }

    /// Absolute, or relative to home.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.program.folder = Some(folder.into());
        self
    }

    /// Runs it where apps cannot inspect it. It can inspect the browser there, so it must run nothing that apps choose.
    pub fn beside_browser(mut self) -> Self {
        self.program.side = Side::Browser;
        self
    }

    /// Gives the program `descriptor` as `number`, from 0 to 4.
    pub fn fd(mut self, number: i32, descriptor: impl Into<OwnedFd>) -> Self {
        self.program.descriptors.push(number);
        self.descriptors.push(descriptor.into());
        self
    }

    /// A pipe that the program reads as `number`.
    pub fn pipe_to(self, number: i32) -> io::Result<(Self, pipe::Sender)> {
        let (ours, theirs) = pipe::pipe()?;
        Ok((self.fd(number, theirs.into_blocking_fd()?), ours))
    }

    /// Like [`Self::pipe_to`], but made of sockets, which nobody can open again through `/proc`.
    pub fn private_pipe_to(self, number: i32) -> io::Result<(Self, pipe::Sender)> {
        let (command, ours) = self.socket(number)?;
        Ok((command, pipe::Sender::from_owned_fd_unchecked(ours)?))
    }

    /// The same for a pipe that the program writes to.
    pub fn private_pipe_from(self, number: i32) -> io::Result<(Self, pipe::Receiver)> {
        let (command, ours) = self.socket(number)?;
        Ok((command, pipe::Receiver::from_owned_fd_unchecked(ours)?))
    }

    fn socket(self, number: i32) -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((self.fd(number, theirs), ours.into()))
    }

    /// One pipe that the program writes to as each of `numbers`.
    pub fn pipe_from(mut self, numbers: &[i32]) -> io::Result<(Self, pipe::Receiver)> {
        let (theirs, ours) = pipe::pipe()?;
        let theirs = theirs.into_blocking_fd()?;
        for number in numbers {
            self = self.fd(*number, theirs.try_clone()?);
        }
        Ok((self, ours))
    }
}

/// A running program. Dropping it kills the program and everything that it started.
pub struct Process {
    pid: u32,
    orders: mpsc::Sender<Order>,
    exit: watch::Receiver<Option<Exit>>,
    access: Option<Arc<dyn Access>>,
}

impl std::fmt::Debug for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Process")
            .field("pid", &self.pid)
            .finish_non_exhaustive()
    }
}

#[derive(Debug)]
enum Order {
    Signal(Signal),
    Kill,
}

/// What [`Runner::output`] collected.
#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Runner {
    pub async fn spawn(&self, command: Command) -> io::Result<Process> {
        let Command {
            mut program,
            mut descriptors,
        } = command;
        program.is_guarded = self.is_guarded();
        if !self.can_see_browser {
            program.side = Side::Module;
        }
        let mut access = None;
        if let Some(network) = &self.network {
            let granted = access.insert(network.admit().await?);
            // These come last, so that they replace a module's own.
            program.env.extend(granted.variables());
            program.authorities = granted.authorities();
            if let Some(namespace) = network.namespace() {
                program.is_confined = true;
                descriptors.extend(namespace.descriptors()?);
            }
        }
        let mut call = self.call(&Request::Start(program), descriptors).await?;
        let pid = call.reply().await?;
        let ((orders, inbox), (ended, exit)) = (mpsc::channel(8), watch::channel(None));
        tokio::spawn(follow(call, inbox, ended, access.clone()));
        Ok(Process {
            pid,
            orders,
            exit,
            access,
        })
    }

    /// Runs a program to its end, keeping the first mebibyte of each stream. After `limit` it is killed.
    pub async fn output(&self, command: Command, limit: Duration) -> io::Result<Output> {
        let (command, stdout) = command.pipe_from(&[1])?;
        let (command, stderr) = command.pipe_from(&[2])?;
        let process = self.spawn(command).await?;
        let exit = async {
            let exit = process.wait().await;
            process.kill().await;
            Ok(exit)
        };
        let all = tokio::time::timeout(limit, async {
            tokio::try_join!(exit, collect(stdout), collect(stderr))
        });
        let late = |_| {
            io::Error::new(
                io::ErrorKind::TimedOut,
                format!("it did not end within {} s", limit.as_secs()),
            )
        };
        all.await
            .map_err(late)?
            .map(|(exit, stdout, stderr)| Output {
                exit,
                stdout,
                stderr,
            })
    }
}

async fn collect(mut pipe: pipe::Receiver) -> io::Result<String> {
    let mut kept = Vec::new();
    (&mut pipe)
        .take(OUTPUT_BYTES as u64)
        .read_to_end(&mut kept)
        .await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(String::from_utf8_lossy(&kept).into())
}

async fn follow(
    mut call: Call,
    mut orders: mpsc::Receiver<Order>,
    ended: watch::Sender<Option<Exit>>,
    access: Option<Arc<dyn Access>>,
) {
    let mut withdrawn = match &access {
        Some(access) => access.withdrawn(),
        None => Box::pin(std::future::pending()),
    };
    loop {
        tokio::select! {
            () = &mut withdrawn => return,
            frame = call.frames.next() => match frame.and_then(|frame| serde_json::from_slice(&frame.ok()?).ok()) {
                Some(exit) => drop(ended.send_replace(Some(exit))),
                None => return,
            },
            order = orders.recv() => match order {
                Some(Order::Signal(signal)) => drop(call.send(&(signal as i32)).await),
                Some(Order::Kill) => drop(call.frames.get_mut().shutdown().await),
                None => return,
            },
        }
    }
}

impl Process {
    /// As its own container sees it.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// A line for each reason why its proxy did not take it to a host.
    pub fn network_failures(&self) -> Vec<String> {
        self.access
            .iter()
            .flat_map(|access| access.failures())
            .collect()
    }

    /// Waits for the program itself. What it started may live on until the tree is killed.
    pub async fn wait(&self) -> Exit {
        let mut exit = self.exit.clone();
        exit.wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|exit| *exit)
            .unwrap_or(Exit::Lost)
    }

    /// Waits until neither the program nor anything that it started is left.
    pub async fn emptied(&self) {
        self.orders.closed().await;
    }

    /// Signals the program and everything that it started.
    pub fn signal(&self, signal: Signal) {
        // A full queue means that the runner is not listening, and a closed one that nothing is left.
        let _ = self.orders.try_send(Order::Signal(signal));
    }

    /// Kills the whole tree, and returns once it is gone.
    pub async fn kill(&self) {
        let gone = async {
            let _ = self.orders.send(Order::Kill).await;
            self.emptied().await;
            Ok(())
        };
        let _ = within(gone).await;
    }

    /// Asks the tree to end with SIGTERM, and kills what is left after `grace` or the program's exit.
    pub async fn stop(&self, grace: Duration) -> Exit {
        self.signal(Signal::SIGTERM);
        let _ = tokio::time::timeout(grace, self.wait()).await;
        self.kill().await;
        self.exit.borrow().unwrap_or(Exit::Lost)
    }
}
