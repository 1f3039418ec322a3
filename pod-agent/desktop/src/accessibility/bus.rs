//! The bus on which apps describe themselves. It starts with the first app, so a workspace that only browses has none.

use std::io;

use agora_runner::Runner;
use parking_lot::Mutex;
use x11rb::protocol::xproto::{AtomEnum, PropMode};
use x11rb::wrapper::ConnectionExt as _;
use zbus::Connection;

use super::daemon::{Daemon, Kind};
use super::object::{Address, Object};
use super::session::SessionBus;
use crate::display::Display;

#[derive(Default)]
pub struct Bus {
    daemon: tokio::sync::Mutex<Option<Daemon>>,
    connection: Mutex<Option<Connection>>,
}

impl Bus {
    /// Makes the bus ready for an app that is about to start, and gives the app a session bus that leads to it.
    pub async fn prepare(
        &self,
        runner: &Runner,
        display: &Display,
        display_name: &str,
    ) -> io::Result<SessionBus> {
        let mut daemon = self.daemon.lock().await;
        let address = match daemon.as_ref().filter(|daemon| !daemon.has_ended()) {
            Some(running) => running.address(),
            None => {
                let started = Daemon::start(runner, display_name, Kind::Accessibility).await?;
                let connection = started.connect(runner, |builder| builder).await?;
                *self.connection.lock() = Some(connection);
                daemon.insert(started).address()
            }
        };
        // Qt never describes itself if the registry starts after it, and any question starts the registry.
        if let Some(connection) = self.connection() {
            let _ = Object::new(&connection, Address::registry())
                .child_count()
                .await;
        }
        drop(daemon);
        // Qt 5 never uses the bus unless it finds it here too.
        let announced = address.clone();
        let announcing = display.run(move |session| {
            let x = &session.x;
            let setting = (x.connection).change_property8(
                PropMode::REPLACE,
                x.root,
                x.atoms.AT_SPI_BUS,
                AtomEnum::STRING,
                announced.as_bytes(),
            );
            Ok(setting?.check()?)
        });
        announcing.await.map_err(io::Error::other)?;
        SessionBus::start(runner, display_name, address).await
    }

    pub(super) fn connection(&self) -> Option<Connection> {
        self.connection.lock().clone()
    }

    pub async fn stop(&self) {
        if let Some(daemon) = self.daemon.lock().await.take() {
            daemon.stop().await;
        }
    }
}
