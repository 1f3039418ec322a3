//! The session bus of one launched app and of all that it starts.
//!
//! Qt and GTK 4 describe themselves only if they have one. On a shared one, a second cursor's editor would hand its
//! file to the first cursor's and exit.

use std::io;

use agora_runner::{Command, Runner};
use zbus::Connection;

use super::daemon::{Daemon, Kind};

/// These turn each toolkit's support on.
const VARIABLES: [(&str, &str); 5] = [
    // GTK 4 describes itself only when it is idle, which it never is while it animates with OpenGL in software.
    ("GSK_RENDERER", "cairo"),
    ("GTK_A11Y", "atspi"),
    ("NO_AT_BRIDGE", "0"),
    ("QT_LINUX_ACCESSIBILITY_ALWAYS_ON", "1"),
    ("SAL_USE_VCLPLUGIN", "gtk3"),
];

pub struct SessionBus {
    daemon: Daemon,
    _serving: Connection,
}

/// Tells a toolkit where the accessibility bus is. Qt 6 waits for this answer, though it has found the bus already.
struct Directory {
    address: String,
}

#[zbus::interface(name = "org.a11y.Bus")]
impl Directory {
    fn get_address(&self) -> &str {
        &self.address
    }
}

struct Status;

#[zbus::interface(name = "org.a11y.Status")]
impl Status {
    #[zbus(property)]
    fn is_enabled(&self) -> bool {
        true
    }
}

impl SessionBus {
    /// `address` is that of the accessibility bus.
    pub(super) async fn start(runner: &Runner, display: &str, address: String) -> io::Result<Self> {
        let daemon = Daemon::start(runner, display, Kind::Session).await?;
        let serving = daemon.connect(runner, |builder| {
            builder
                .serve_at("/org/a11y/bus", Directory { address })
                .serve_at("/org/a11y/bus", Status)
                .name("org.a11y.Bus")
        });
        Ok(Self {
            _serving: serving.await?,
            daemon,
        })
    }

    pub fn offer_to(&self, app: Command) -> Command {
        app.envs(VARIABLES)
            .env("DBUS_SESSION_BUS_ADDRESS", self.daemon.address())
    }

    pub async fn stop(&self) {
        self.daemon.stop().await;
    }
}
