//! The task that sends a member's changes to the keeper, and takes in everyone else's.

use std::time::{Duration, Instant};

use agora_api::{Error, Result};
use tokio::time::sleep;

use super::Member;
use super::client::Client;
use crate::wire::Offer;

/// Changes that the keeper had no room for are offered again this often.
const RETRY_REFUSED: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Member {
    pub(super) async fn keep_in_step(self) {
        let mut declared = self.0.declared.subscribe();
        loop {
            let client = Client::new(&declared.borrow_and_update());
            let work = async {
                match client {
                    Ok(client) => self.exchange_for_ever(&client).await,
                    Err(error) => self.note_failure(error),
                }
                std::future::pending::<()>().await;
            };
            // An exchange may be cut off at any point, since offering a change again does no harm.
            tokio::select! {
                _ = declared.changed() => {}
                () = work => {}
            }
        }
    }

    async fn exchange_for_ever(&self, client: &Client) {
        let mut last_success = Instant::now();
        let mut last_retry = Instant::now();
        let mut may_wait = false;
        loop {
            if last_retry.elapsed() > RETRY_REFUSED {
                last_retry = Instant::now();
                self.0.state.lock().replica.forget_refusals();
            }
            match self.exchange(client, may_wait).await {
                Ok(()) => {
                    last_success = Instant::now();
                    may_wait = true;
                }
                Err(error) => {
                    self.note_failure(error);
                    may_wait = false;
                    // The first retries come quickly, since a caller may be waiting for a keeper that is about to listen.
                    sleep((last_success.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
                }
            }
        }
    }

    /// With nothing to send, and if it `may_wait`, this lasts until either side has something.
    async fn exchange(&self, client: &Client, may_wait: bool) -> Result<()> {
        let offer = {
            let replica = &self.0.state.lock().replica;
            let changes = replica.batch();
            Offer {
                standing: replica.standing().cloned(),
                wait: may_wait && changes.is_empty(),
                changes,
            }
        };
        let (answer, changes) = tokio::select! {
            outcome = client.exchange(&offer) => outcome?,
            () = self.until_something_to_send(), if offer.wait => return Ok(()),
        };
        self.change(|state| {
            // A long answer is old by the time that it has been read, so it is a poor guide to the keeper's clock.
            if !state.has_joined || changes.len() < 100 {
                state.clock_offset = answer.now as i64 - crate::now() as i64;
            }
            let replica = &mut state.replica;
            replica.take_answer(
                &offer.changes,
                &answer.refusals,
                answer.standing,
                answer.is_whole,
                changes,
            );
            state.earlier = answer.earlier;
            state.has_joined = true;
            state.failure = None;
        });
        self.0.answered.send_replace(());
        Ok(())
    }

    async fn until_something_to_send(&self) {
        while !self.0.state.lock().replica.has_something_to_send() {
            self.0.recorded.notified().await;
        }
    }

    fn note_failure(&self, error: Error) {
        self.change(|state| {
            if state.has_joined && state.failure.is_none() {
                tracing::warn!(%error, "lost the profile's keeper, so changes to logins wait on this volume");
            }
            state.failure = Some(error.message);
        });
    }
}
