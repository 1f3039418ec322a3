//! Tells each cursor's clients of its own downloads, and where they were put.

use std::collections::VecDeque;

use agora_api::CursorId;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::hub::{Clients, Hub};
use super::message::Refusal;
use super::targets::text;

const MAX_REMEMBERED: usize = 1024;

/// A path relative to the home folder, or why there is none.
type Saved = Result<String, String>;

#[derive(Default)]
pub struct Downloads {
    /// The announcement of a download whose owner is being worked out.
    announced: Value,
    latest: VecDeque<Download>,
}

struct Download {
    guid: String,
    owner: CursorId,
    /// Chromium's last word on it, which is held back until the file has its name.
    last_progress: Value,
    saved: watch::Sender<Option<Saved>>,
}

impl Downloads {
    fn find(&mut self, guid: &str) -> Option<&mut Download> {
        self.latest
            .iter_mut()
            .rfind(|download| download.guid == guid)
    }

    /// Gives a way to wait for the end of one of a cursor's downloads.
    pub fn outcome_of(
        &mut self,
        cursor: &CursorId,
        guid: &str,
    ) -> Result<impl Future<Output = Result<String, Refusal>> + use<>, Refusal> {
        let own = self.find(guid).filter(|download| download.owner == *cursor);
        let unknown = || Refusal::invalid("this cursor has no recent download with this guid");
        let mut saved = own.ok_or_else(unknown)?.saved.subscribe();
        Ok(async move {
            let ended = saved.wait_for(Option::is_some).await;
            let saved = ended.ok().and_then(|saved| saved.clone());
            saved
                .unwrap_or_else(|| Err("it was lost sight of".into()))
                .map_err(|cause| Refusal::new(format!("the download failed: {cause}")))
        })
    }
}

impl Clients {
    /// Call while handling the event that announces the download.
    pub fn download_began(&self, owner: CursorId) {
        let mut hub = self.lock();
        let announced = hub.downloads.announced.take();
        if hub.downloads.latest.len() == MAX_REMEMBERED {
            hub.downloads.latest.pop_front();
        }
        hub.tell_of_download(&owner, "Browser.downloadWillBegin", &announced);
        hub.downloads.latest.push_back(Download {
            guid: text(&announced, "guid").into(),
            owner,
            last_progress: json!({}),
            saved: watch::Sender::default(),
        });
    }

    pub fn download_ended(&self, guid: &str, saved: &Saved) {
        let mut hub = self.lock();
        let home = hub.shared.runner.path(agora_runner::Root::Home).to_owned();
        let Some(download) = hub.downloads.find(guid) else {
            return;
        };
        download.saved.send_replace(Some(saved.clone()));
        let (owner, mut progress) = (download.owner.clone(), download.last_progress.take());
        match saved {
            Ok(path) => progress["filePath"] = home.join(path).to_string_lossy().into(),
            Err(_) => progress["state"] = "canceled".into(),
        }
        hub.tell_of_download(&owner, "Browser.downloadProgress", &progress);
    }
}

impl Hub {
    pub fn hear_of_download(&mut self, method: &str, params: Value) {
        if method == "Browser.downloadWillBegin" {
            self.downloads.announced = params;
        } else if let Some(download) = self.downloads.find(text(&params, "guid")) {
            let owner = download.owner.clone();
            match text(&params, "state") {
                "inProgress" => self.tell_of_download(&owner, method, &params),
                _ => download.last_progress = params,
            }
        }
    }

    fn tell_of_download(&self, owner: &CursorId, method: &str, params: &Value) {
        for peer in self.peers.values().filter(|peer| peer.cursor == *owner) {
            for (id, _) in peer
                .sessions
                .iter()
                .filter(|(_, own)| own.hears_of_downloads)
            {
                peer.tell(id, method, params);
            }
        }
    }
}
