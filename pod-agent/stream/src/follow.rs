//! Pictures of followed cursors' background tabs, taken once however many viewers follow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agora_api::CursorId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{Sight, Sights};

/// A hidden tab reports no damage, so it is polled. The rest leaves the browser to the agents.
const REST: Duration = Duration::from_millis(250);
/// A tab that is loading or busy may give no picture. Its last one stays meanwhile, if there is one.
const PATIENCE: Duration = Duration::from_secs(2);

pub type Pictures = watch::Receiver<Sight>;

#[derive(Clone)]
pub struct Followed {
    take: Sights,
    cursors: Arc<Mutex<HashMap<CursorId, watch::Sender<Sight>>>>,
}

impl Followed {
    pub fn new(take: Sights) -> Self {
        Self {
            take,
            cursors: Arc::default(),
        }
    }

    pub fn follow(&self, cursor: CursorId) -> Pictures {
        let mut cursors = self.cursors.lock();
        let pictures = cursors.entry(cursor.clone()).or_insert_with(|| {
            let pictures = watch::Sender::default();
            tokio::spawn(self.clone().poll(cursor, pictures.clone()));
            pictures
        });
        let mut pictures = pictures.subscribe();
        pictures.mark_changed();
        pictures
    }

    async fn poll(self, cursor: CursorId, pictures: watch::Sender<Sight>) {
        while self.keep_if_followed(&cursor, &pictures) {
            let taken = timeout(PATIENCE, (self.take)(cursor.clone())).await;
            let last = pictures.borrow().clone();
            let sight = match (taken, &last) {
                (Ok(Ok(sight)), _) => sight,
                (_, Sight::Tab(_)) => last.clone(),
                (_, Sight::Screen | Sight::Unavailable(_)) => {
                    Sight::Unavailable("its tab is loading or busy".into())
                }
            };
            if sight != last {
                pictures.send_replace(sight);
            }
            sleep(REST).await;
        }
    }

    fn keep_if_followed(&self, cursor: &CursorId, pictures: &watch::Sender<Sight>) -> bool {
        let mut cursors = self.cursors.lock();
        let followed = !pictures.is_closed();
        if !followed {
            cursors.remove(cursor);
        }
        followed
    }
}
