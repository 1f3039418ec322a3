//! Starts a D-Bus daemon beside the apps.

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use agora_runner::{Command, Process, Runner};
use futures::FutureExt;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{getsockopt, sockopt};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use zbus::Connection;
use zbus::connection::Builder;

const START_TIME: Duration = Duration::from_secs(5);
const STOP_TIME: Duration = Duration::from_secs(1);

/// Among the apps every other user looks like `nobody`, so it is the folder's mode that keeps them out.
const SCRIPT: &str = r#"mkdir -m 700 "$1" || exit; trap 'rm -rf "$1"' EXIT; trap exit TERM
dbus-daemon --nofork --nosyslog --config-file=/dev/fd/4 --print-address=3"#;

#[derive(Clone, Copy)]
pub enum Kind {
    Session,
    /// The only program that it can start is AT-SPI's registry.
    Accessibility,
}

pub struct Daemon {
    socket: String,
    process: Process,
}

impl Daemon {
    /// Fails in an image that has no `dbus-daemon`.
    pub async fn start(runner: &Runner, display: &str, kind: Kind) -> io::Result<Self> {
        let folder = format!("/tmp/.agora-bus-{:016x}", rand::random::<u64>());
        let socket = format!("{folder}/socket");
        let mut file = File::from(memfd_create("agora-bus", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(settings(&socket, kind).as_bytes())?;
        let command = Command::new("sh")
            .args(["-c", SCRIPT, "sh", &folder])
            .env("DISPLAY", display)
            .env("AT_SPI_BUS_ADDRESS", address(&socket))
            // The registry must not reach, or start, any other bus.
            .env("DBUS_SESSION_BUS_ADDRESS", address(&socket));
        let (command, mut ready) = command.fd(4, file).pipe_from(&[3])?;
        let process = runner.spawn(command).await?;
        let announced = async {
            while ready.read_u8().await? != b'\n' {}
            io::Result::Ok(())
        };
        timeout(START_TIME, announced).await??;
        Ok(Self { socket, process })
    }

    pub async fn connect(
        &self,
        runner: &Runner,
        set_up: impl FnOnce(Builder<'static>) -> Builder<'static>,
    ) -> io::Result<Connection> {
        let stream = runner.connect(&self.socket).await?;
        // The runner made the connection, and has the same user as the daemon.
        let user = getsockopt(&stream, sockopt::PeerCredentials)?.uid();
        let connecting = set_up(Builder::unix_stream(stream).user_id(user)).build();
        timeout(START_TIME, connecting)
            .await?
            .map_err(io::Error::other)
    }

    pub fn address(&self) -> String {
        address(&self.socket)
    }

    pub fn has_ended(&self) -> bool {
        self.process.wait().now_or_never().is_some()
    }

    pub async fn stop(&self) {
        self.process.stop(STOP_TIME).await;
    }
}

fn address(socket: &str) -> String {
    format!("unix:path={socket}")
}

fn settings(socket: &str, kind: Kind) -> String {
    let own = match kind {
        Kind::Session => "<type>session</type>",
        Kind::Accessibility => {
            "<type>accessibility</type><servicedir>/usr/share/dbus-1/accessibility-services</servicedir>"
        }
    };
    format!(
        r#"<busconfig>
          {own}
          <listen>unix:path={socket}</listen>
          <auth>EXTERNAL</auth>
          <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
          <limit name="max_message_size">8388608</limit>
          <limit name="max_connections_per_user">1024</limit>
          <limit name="max_replies_per_connection">50000</limit>
          <limit name="reply_timeout">30000</limit>
        </busconfig>"#
    )
}
