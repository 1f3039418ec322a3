//! Moves bytes from one socket to another, in constant memory.
//!
//! Small messages are copied. Bulk data goes through a pipe with `splice`, and never enters this process.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, SpliceFFlags, fcntl, splice};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::WriteHalf;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

const COPY_BYTES: usize = 32 << 10;
const PIPE_BYTES: usize = 256 << 10;
/// The kernel limits the memory of one user's pipes on the whole node, so only a few transfers get one.
const PIPES: usize = 8;
/// A transfer that pauses for this long gives its pipe up.
const PIPE_PAUSE: Duration = Duration::from_millis(200);
/// How long a connection that one side has closed may be silent.
const HALF_CLOSED_TIME: Duration = Duration::from_secs(60);

pub struct Pipes(Semaphore);

struct Pipe<'a> {
    exit: OwnedFd,
    entrance: OwnedFd,
    _place: SemaphorePermit<'a>,
}

impl Default for Pipes {
    fn default() -> Self {
        Self(Semaphore::new(PIPES))
    }
}

impl Pipes {
    fn take(&self) -> Option<Pipe<'_>> {
        let place = self.0.try_acquire().ok()?;
        let (exit, entrance) = nix::unistd::pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK).ok()?;
        fcntl(&entrance, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as i32)).ok()?;
        Some(Pipe {
            exit,
            entrance,
            _place: place,
        })
    }
}

/// Serves both directions of one connection.
pub struct Pump<'a> {
    pipes: &'a Pipes,
    has_moved: AtomicBool,
}

impl<'a> Pump<'a> {
    pub fn new(pipes: &'a Pipes) -> Self {
        Self {
            pipes,
            has_moved: AtomicBool::new(false),
        }
    }

    /// Returns when `from` has ended. A connection that is waiting for data holds no buffer.
    pub async fn run(&self, from: &TcpStream, to: &mut WriteHalf<'_>) -> io::Result<()> {
        loop {
            from.readable().await?;
            let mut buffer = Vec::with_capacity(COPY_BYTES);
            match from.try_read_buf(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(_) => to.write_all(&buffer).await?,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                Err(error) => return Err(error),
            }
            self.has_moved.store(true, Ordering::Relaxed);
            if buffer.len() == COPY_BYTES
                && let Some(pipe) = self.pipes.take()
            {
                self.splice(from, &pipe, to.as_ref()).await?;
            }
        }
    }

    /// Returns with the pipe empty, when `from` has paused or ended.
    async fn splice(&self, from: &TcpStream, pipe: &Pipe<'_>, to: &TcpStream) -> io::Result<()> {
        let flags = SpliceFFlags::SPLICE_F_MOVE | SpliceFFlags::SPLICE_F_NONBLOCK;
        loop {
            let fill = || Ok(splice(from, None, &pipe.entrance, None, PIPE_BYTES, flags)?);
            let mut held = match timeout(PIPE_PAUSE, from.async_io(Interest::READABLE, fill)).await
            {
                Ok(Ok(0)) | Err(_) => return Ok(()),
                Ok(filled) => filled?,
            };
            while held > 0 {
                let drain = || Ok(splice(&pipe.exit, None, to, None, held, flags)?);
                held -= to.async_io(Interest::WRITABLE, drain).await?;
            }
            self.has_moved.store(true, Ordering::Relaxed);
        }
    }

    /// Awaits the direction that is still open, and gives up if nothing moves.
    pub async fn unless_silent<T>(&self, direction: impl Future<Output = T>) -> Option<T> {
        let mut direction = pin!(direction);
        loop {
            self.has_moved.store(false, Ordering::Relaxed);
            match timeout(HALF_CLOSED_TIME, &mut direction).await {
                Ok(outcome) => return Some(outcome),
                Err(_) if self.has_moved.load(Ordering::Relaxed) => {}
                Err(_) => return None,
            }
        }
    }
}
