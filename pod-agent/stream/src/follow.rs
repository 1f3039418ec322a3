//! Pictures of followed cursors' background tabs, taken once however many viewers follow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agora_api::CursorId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{TabPicture, TabPictures};

/// A hidden tab reports no damage, so it is polled. The rest leaves the browser to the agents.
const REST: Duration = Duration::from_millis(250);
/// A tab that is loading or showing a dialog may give no picture. The last one stays meanwhile.
const PATIENCE: Duration = Duration::from_secs(5);

pub type Pictures = watch::Receiver<Option<TabPicture>>;

#[derive(Clone)]
pub struct Followed {
    take: TabPictures,
    cursors: Arc<Mutex<HashMap<CursorId, watch::Sender<Option<TabPicture>>>>>,
}

impl Followed {
    pub fn new(take: TabPictures) -> Self {
        Self {
            take,
            cursors: Arc::default(),
        }
    }

    /// The newest picture of the cursor's tab, or `None` while the screen is the place to look.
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

    async fn poll(self, cursor: CursorId, pictures: watch::Sender<Option<TabPicture>>) {
        while self.keep_if_followed(&cursor, &pictures) {
            if let Ok(Ok(picture)) = timeout(PATIENCE, (self.take)(cursor.clone())).await
                && *pictures.borrow() != picture
            {
                pictures.send_replace(picture);
            }
            sleep(REST).await;
        }
    }

    fn keep_if_followed(
        &self,
        cursor: &CursorId,
        pictures: &watch::Sender<Option<TabPicture>>,
    ) -> bool {
        let mut cursors = self.cursors.lock();
        let followed = !pictures.is_closed();
        if !followed {
            cursors.remove(cursor);
        }
        followed
    }
}
