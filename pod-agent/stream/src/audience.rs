//! Counts and bounds the viewers, and tells each when to leave.

use std::time::Duration;

use agora_api::{Code, Error, Result};
use futures::future::OptionFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Viewer, Withdrawal};

const MAX_VIEWERS: usize = 64;
const FAREWELL: Duration = Duration::from_secs(2);

/// Why a stream ends.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// The viewer closed the connection, or stopped answering.
    Left,
    Expired,
    Withdrawn,
    Dismissed,
    /// The viewer broke the protocol or its limits.
    Misbehaved(String),
    /// The screen could not be captured or encoded.
    Failed(String),
}

#[derive(Default)]
pub struct Audience {
    count: watch::Sender<usize>,
    closed: CancellationToken,
    /// Shared by the viewers admitted since the last dismissal.
    present: Mutex<Option<CancellationToken>>,
}

impl Audience {
    pub fn count(&self) -> watch::Receiver<usize> {
        self.count.subscribe()
    }

    pub fn admit(&self, viewer: Viewer) -> Result<Ticket> {
        if self.closed.is_cancelled() {
            return Err(Error::new(Code::Unavailable, "the workspace is stopping"));
        }
        let admitted = self.count.send_if_modified(|count| {
            let has_room = *count < MAX_VIEWERS;
            *count += usize::from(has_room);
            has_room
        });
        if !admitted {
            return Err(Error::new(
                Code::LimitReached,
                format!("a workspace takes at most {MAX_VIEWERS} viewers"),
            ));
        }
        let dismissed = self
            .present
            .lock()
            .get_or_insert_with(|| self.closed.child_token())
            .clone();
        Ok(Ticket {
            viewer,
            withdrawal: None,
            dismissed,
            count: self.count.clone(),
        })
    }

    pub fn dismiss(&self) {
        if let Some(present) = self.present.lock().take() {
            present.cancel();
        }
    }

    pub async fn close(&self) {
        self.closed.cancel();
        let _ = tokio::time::timeout(FAREWELL, self.count().wait_for(|count| *count == 0)).await;
    }
}

/// One viewer's place, held for as long as its stream is open.
pub struct Ticket {
    pub viewer: Viewer,
    pub withdrawal: Option<Withdrawal>,
    dismissed: CancellationToken,
    count: watch::Sender<usize>,
}

impl Ticket {
    /// Completes when the viewer has to leave. Cancel safe.
    pub async fn revoked(&self) -> Ending {
        tokio::select! {
            () = self.dismissed.cancelled() => Ending::Dismissed,
            () = reached(self.viewer.until) => Ending::Expired,
            Some(()) = OptionFuture::from(self.withdrawal.clone()) => Ending::Withdrawn,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.count.send_modify(|count| *count -= 1);
    }
}

async fn reached(time: Option<Timestamp>) {
    let Some(time) = time else {
        return std::future::pending().await;
    };
    tokio::time::sleep(
        Timestamp::now()
            .duration_until(time)
            .try_into()
            .unwrap_or_default(),
    )
    .await;
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const WATCHER: Viewer = Viewer { until: None };

    #[test]
    fn a_full_audience_admits_again_once_a_viewer_leaves() {
        let audience = Audience::default();
        let mut tickets: Vec<_> = (0..MAX_VIEWERS)
            .map(|_| audience.admit(WATCHER).unwrap())
            .collect();
        assert!(audience.admit(WATCHER).is_err());
        tickets.pop();
        assert!(audience.admit(WATCHER).is_ok());
    }

    #[test]
    fn a_dismissal_spares_those_who_come_after_it() {
        let audience = Audience::default();
        let before = audience.admit(WATCHER).unwrap();
        audience.dismiss();
        let after = audience.admit(WATCHER).unwrap();
        assert_eq!(before.revoked().now_or_never(), Some(Ending::Dismissed));
        assert_eq!(after.revoked().now_or_never(), None);
    }
}
