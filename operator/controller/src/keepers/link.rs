//! The connection to a keeper, which tells the controller its sites, and so that it works.

use std::{net::SocketAddr, time::Duration};

use agora_api::{
    link::{PodClient, SITES_WAIT_SECONDS, Sites, TLS_PORT},
    token::WorkspaceKey,
};
use agora_common::sites::SiteList;
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    link::within,
    plan::{keeper::Heard, observed::Endpoint},
    queue::{Key, Queue},
};

const SILENCE: Duration = Duration::from_secs(SITES_WAIT_SECONDS + 10);
/// However soon a keeper answers, it is asked only this often.
const SPACING: Duration = Duration::from_secs(1);
/// A keeper that is not needed any more is stopped after this time, whether or not it has answered.
const LAST_WORD: Duration = Duration::from_secs(1);

pub struct KeeperLink {
    pub to: (Endpoint, WorkspaceKey),
    client: PodClient,
    heard: watch::Sender<Heard>,
    _task: AbortOnDropHandle<()>,
}

impl KeeperLink {
    /// Queues `profile` whenever there is news, until the link is dropped.
    pub fn open(profile: Key, to: (Endpoint, WorkspaceKey), queue: Queue) -> Self {
        let (pod, key) = &to;
        let client = PodClient::to_keeper(SocketAddr::new(pod.address, TLS_PORT), key.clone());
        let heard = watch::Sender::new(Heard::Nothing);
        let following = follow(client.clone(), heard.clone(), profile, queue);
        Self {
            to,
            client,
            heard,
            _task: AbortOnDropHandle::new(tokio::spawn(following)),
        }
    }

    pub fn heard(&self) -> Heard {
        self.heard.borrow().clone()
    }

    /// Asks for the sites now. If there is no answer, what was heard before stands.
    pub async fn refresh(&self) {
        if let Ok(sites) = within(LAST_WORD, self.client.sites(None)).await {
            self.heard.send_replace(checked(sites));
        }
    }
}

fn checked(sites: Sites) -> Heard {
    Heard::Sites(SiteList::checked(sites.names, sites.count))
}

async fn follow(client: PodClient, heard: watch::Sender<Heard>, profile: Key, queue: Queue) {
    let mut version = None;
    loop {
        let answer = within(SILENCE, client.sites(version)).await;
        version = answer.as_ref().ok().map(|sites| sites.version);
        let news = match answer {
            Ok(sites) => checked(sites),
            Err(error) => Heard::Error(error.message),
        };
        if heard.send_replace(news.clone()) != news {
            queue.add(profile.clone());
        }
        sleep(SPACING).await;
    }
}
