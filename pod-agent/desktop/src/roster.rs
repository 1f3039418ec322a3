//! The launched apps that are running, and those that have lately ceased to.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use agora_runner::Exit;
use tokio::sync::watch;

use crate::apps::Running;

const MAX_ENDINGS: usize = 256;

/// How an app ended. It is empty while the app is still being stopped.
pub type Ending = watch::Receiver<Option<Exit>>;

/// An app may end between a caller's listing it and stopping it, so its pid stays known for a while.
#[derive(Default)]
pub struct Roster {
    running: BTreeMap<u32, Arc<Running>>,
    /// The latest last.
    endings: VecDeque<(u32, Ending)>,
}

impl Roster {
    pub fn add(&mut self, app: Arc<Running>) {
        self.running.insert(app.process.pid(), app);
    }

    pub fn list(&self) -> Vec<Arc<Running>> {
        self.running.values().cloned().collect()
    }

    pub fn has(&self, app: &Arc<Running>) -> bool {
        let listed = self.running.get(&app.process.pid());
        listed.is_some_and(|listed| Arc::ptr_eq(listed, app))
    }

    /// Takes off the list an app that has ended or is about to be stopped.
    pub fn retire(&mut self, pid: u32) -> Option<Arc<Running>> {
        let app = self.running.remove(&pid)?;
        if self.endings.len() == MAX_ENDINGS {
            self.endings.pop_front();
        }
        self.endings.push_back((pid, app.exit.subscribe()));
        Some(app)
    }

    pub fn ending_of(&self, pid: u32) -> Option<Ending> {
        let latest = self.endings.iter().rfind(|(ended, _)| *ended == pid);
        latest.map(|(_, ending)| ending.clone())
    }

    pub fn take_all(&mut self) -> Vec<Arc<Running>> {
        std::mem::take(&mut self.running).into_values().collect()
    }
}
