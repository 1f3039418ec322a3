//! Starts Xvfb through the runner, and decides who may connect to it.
//!
//! Only the user that apps run as, and ours, are let in, and only through the socket file in the apps' container.
//! The server starts with a cookie that we alone hold, so nobody else gets in before that rule is set.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, Result, Size};
use agora_runner::{Command, Process, Runner};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{self, AddressFamily, UnixAddr, sockopt};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use x11rb::protocol::xproto::{AccessControl, ConnectionExt as _, Family, HostMode};
use x11rb::rust_connection::{DefaultStream, RustConnection};

use crate::display::{ANSWER_TIME, silent};
use crate::output::Excerpt;
use crate::screen::DPI;

const COOKIE_KIND: &[u8] = b"MIT-MAGIC-COOKIE-1";
/// Far above the numbers that people's own displays have.
const NUMBERS: std::ops::Range<u32> = 1000..50_000;
const START_TIME: Duration = Duration::from_secs(60);
const LOG_BYTES: usize = 1 << 10;

/// A display number that is ours for as long as this lives, across restarts of the server.
pub struct Xvfb {
    runner: Runner,
    number: u32,
    cookie: [u8; 16],
    /// X clients try this abstract address first, and any program in any container could otherwise bind it and
    /// pose as the server. It is bound but not listened on, so they go on to the socket file.
    _reservation: OwnedFd,
}

impl Xvfb {
    pub fn reserve(runner: Runner) -> Result<Self> {
        let reservation = runner.socket(AddressFamily::Unix).map_err(failed)?;
        let bind = |number| {
            socket::bind(
                reservation.as_raw_fd(),
                &UnixAddr::new_abstract(path(number).as_bytes())?,
            )
        };
        let number = (0..100)
            .map(|_| rand::random_range(NUMBERS))
            .find(|&number| bind(number).is_ok());
        let number = number.ok_or_else(|| failed("no display number is free"))?;
        Ok(Self {
            runner,
            number,
            cookie: rand::random(),
            _reservation: reservation,
        })
    }

    pub fn name(&self) -> String {
        format!(":{}", self.number)
    }

    /// Returns once the server takes connections from apps.
    pub async fn start(&self) -> Result<(Process, RustConnection)> {
        let (command, mut ready) = self
            .command()
            .and_then(|command| command.pipe_from(&[3]))
            .map_err(failed)?;
        let (command, output) = command.pipe_from(&[1, 2]).map_err(failed)?;
        let process = self.runner.spawn(command).await.map_err(failed)?;
        let log = Arc::new(Excerpt::new(LOG_BYTES));
        let logging = tokio::spawn({
            let log = log.clone();
            async move { log.fill(output).await }
        });
        // It writes its number and a newline, and dies if the pipe closes between the two.
        let announced = timeout(START_TIME, async {
            while ready.read_u8().await? != b'\n' {}
            io::Result::Ok(())
        })
        .await;
        if !matches!(announced, Ok(Ok(()))) {
            process.kill().await;
            let _ = timeout(ANSWER_TIME, logging).await;
            return Err(failed(format!(
                "Xvfb did not start: {}",
                log.to_string().trim()
            )));
        }
        Ok((process, self.connect_and(admit_users).await?))
    }

    pub async fn connect(&self) -> Result<RustConnection> {
        self.connect_and(|_| Ok(())).await
    }

    async fn connect_and(&self, then: fn(&RustConnection) -> Result<()>) -> Result<RustConnection> {
        let (stream, cookie) = (
            self.runner
                .connect(path(self.number))
                .await
                .map_err(failed)?,
            self.cookie,
        );
        let mut hang_up = HangUp(Some(stream.try_clone().map_err(failed)?));
        let handshake = tokio::task::spawn_blocking(move || {
            let (stream, _) = DefaultStream::from_unix_stream(stream).map_err(failed)?;
            let connection = RustConnection::connect_to_stream_with_auth_info(
                stream,
                0,
                COOKIE_KIND.into(),
                cookie.into(),
            );
            connection
                .map_err(failed)
                .and_then(|connection| then(&connection).map(|()| connection))
        });
        let connection = timeout(ANSWER_TIME, handshake)
            .await
            .map_err(|_| silent())?
            .map_err(failed)??;
        hang_up.0 = None;
        Ok(connection)
    }

    fn command(&self) -> io::Result<Command> {
        // Xvfb makes its socket's folder only as root.
        let script = r#"mkdir -p -m 1777 /tmp/.X11-unix && exec Xvfb "$@""#;
        let screen = format!("{}x24", Size::MAX);
        let command =
            Command::new("sh").args(["-c", script, "sh", &self.name(), "-screen", "0", &screen]);
        // It admits clients by their user. Among the apps, every other user would look like `nobody`, who may be ours.
        let command = command.beside_browser().args([
            "-dpi",
            &DPI.to_string(),
            "-displayfd",
            "3",
            "-auth",
            "/dev/fd/4",
        ]);
        // No repeating keys, which would make a slow release type extra text, and no screen saver.
        let options = "-nolisten tcp -nolisten local -noreset -nocursor -r -s 0 -extension GLX";
        Ok(command.args(options.split(' ')).fd(4, self.authority()?))
    }

    /// An Xauthority file of one entry, for any address and display. It exists only in memory.
    fn authority(&self) -> io::Result<File> {
        let mut file = File::from(memfd_create("agora-xauthority", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(&u16::MAX.to_be_bytes())?;
        for field in [&[], &[], COOKIE_KIND, &self.cookie] {
            file.write_all(&[&(field.len() as u16).to_be_bytes(), field].concat())?;
        }
        Ok(file)
    }
}

/// Frees the thread that waits on a socket, if its caller gives up.
struct HangUp(Option<UnixStream>);

impl Drop for HangUp {
    fn drop(&mut self) {
        if let Some(stream) = &self.0 {
            let _ = stream.shutdown(std::net::Shutdown::Both);
        }
    }
}

fn admit_users(connection: &RustConnection) -> Result<()> {
    // A server that could not read its cookie lets every local user in.
    let hosts = connection
        .list_hosts()
        .map_err(failed)?
        .reply()
        .map_err(failed)?;
    if hosts.mode != AccessControl::ENABLE || !hosts.hosts.is_empty() {
        return Err(failed(
            "Xvfb could not read its cookie from /dev/fd, and would be open to every local user",
        ));
    }
    let apps = socket::getsockopt(connection.stream(), sockopt::PeerCredentials)
        .map_err(failed)?
        .uid();
    for uid in [apps, nix::unistd::geteuid().as_raw()] {
        let user = format!("localuser\0#{uid}");
        let request = connection.change_hosts(
            HostMode::INSERT,
            Family::SERVER_INTERPRETED,
            user.as_bytes(),
        );
        request.map_err(failed)?.check().map_err(failed)?;
    }
    Ok(())
}

fn path(number: u32) -> String {
    format!("/tmp/.X11-unix/X{number}")
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Unavailable,
        format!("could not open the display: {cause}"),
    )
}
