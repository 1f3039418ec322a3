//! Feeds a list of steps to the display in small batches, so that many holders take turns and any can be stopped.

use std::time::Duration;

use agora_api::{Code, Error, Result};
use futures::future::try_join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::display::Display;
use crate::input::Holder;
use crate::input::step::Step;
use crate::rest::has_read_events;

const BATCH_STEPS: usize = 128;
/// How long a batch waits for the app to read the one before.
const READ_TIME: Duration = Duration::from_secs(2);
const SPARE_KEY_RETRY: Duration = Duration::from_millis(20);
/// How long typing waits for apps to read the spare keys that they were sent.
const SPARE_KEY_TIME: Duration = Duration::from_secs(10);
/// No batch starts this long after its call began, so that the caller learns how far it got before it gives up.
const PLAY_TIME: Duration = Duration::from_secs(45);

/// Permission to send input, which lasts until the next interruption.
#[derive(Clone)]
pub struct Permit(pub watch::Receiver<()>);

impl Permit {
    pub fn check(&self) -> Result<()> {
        if self.0.has_changed().unwrap_or(true) {
            Err(interrupted())
        } else {
            Ok(())
        }
    }

    pub async fn revoked(mut self) -> Error {
        let _ = self.0.changed().await;
        interrupted()
    }
}

fn interrupted() -> Error {
    Error::new(
        Code::Locked,
        "a person took control, so this input was stopped partway; wait for control.returned",
    )
}

/// Releases what a holder holds, unless it is disarmed first.
struct Unfinished<'a>(Option<(&'a Display, &'a Holder)>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some((display, holder)) = self.0 {
            let holder = holder.clone();
            display.post(move |session| session.seats.let_go(&session.x, &holder));
        }
    }
}

/// Cancel safe: when the future is dropped, at most the batch under way is finished, and nothing stays held.
/// The permit is checked on the display's thread, so no batch starts after a job that follows its revocation.
pub async fn play(
    display: &Display,
    holder: &Holder,
    permit: Option<&Permit>,
    steps: &[Step],
    call_began: std::time::Instant,
) -> Result<()> {
    let mut unfinished = Unfinished(
        steps
            .iter()
            .any(|step| step.holds())
            .then_some((display, holder)),
    );
    let (deadline, mut done) = (Instant::from_std(call_began) + PLAY_TIME, 0);
    let mut last_progress = Instant::now();
    while let Some(&next) = steps.get(done) {
        if Instant::now() > deadline {
            return Err(partway(
                Error::new(
                    Code::Timeout,
                    "the input took too long; paste long text instead",
                ),
                &steps[..done],
            ));
        }
        if let Step::Pause(time) = next {
            sleep(time).await;
            done += 1;
            continue;
        }
        let batch = steps[done..]
            .iter()
            .take_while(|step| !matches!(step, Step::Pause(_)))
            .take(BATCH_STEPS);
        let sent = send(
            display,
            holder.clone(),
            permit.cloned(),
            batch.copied().collect(),
        )
        .await;
        match sent.map_err(|error| partway(error, &steps[..done]))? {
            0 => {
                let freeing = free_spare_keys(display, last_progress).await;
                freeing.map_err(|error| partway(error, &steps[..done]))?;
            }
            count => (done, last_progress) = (done + count, Instant::now()),
        }
    }
    unfinished.0 = None;
    Ok(())
}

async fn send(
    display: &Display,
    holder: Holder,
    permit: Option<Permit>,
    batch: Vec<Step>,
) -> Result<usize> {
    let is_agent = holder != Holder::Person;
    let progress = display.run(move |session| {
        permit.as_ref().map(Permit::check).transpose()?;
        session
            .seats
            .perform(&session.x, &mut session.wm, &holder, &batch)
    });
    let progress = progress.await?;
    if let Some(read) = progress.read.filter(|_| is_agent) {
        let _ = timeout(READ_TIME, read).await;
    }
    Ok(progress.done)
}

/// Takes back the spare keycodes of the apps that have read them. To reuse any other could change a character.
async fn free_spare_keys(display: &Display, stuck_since: Instant) -> Result<()> {
    let (windows, stamp) = display
        .run(|session| Ok(session.seats.behind_with_keys()))
        .await?;
    if stuck_since.elapsed() > SPARE_KEY_TIME {
        let windows: Vec<_> = windows.iter().map(ToString::to_string).collect();
        let message = format!(
            "typing stopped, as {} has not read the special characters that it was sent; wait for it, or paste the rest",
            windows.join(" or ")
        );
        return Err(Error::new(Code::Timeout, message));
    }
    let free = async |window| {
        // The answer to a ping frees them by itself.
        let ping = display
            .run(move |it| it.seats.ping_app(&it.x, &it.wm, window))
            .await?;
        if ping.is_none() && has_read_events(display, window).await? {
            display.post(move |session| {
                session.seats.read_up_to(window, stamp);
                Ok(())
            });
        }
        Result::<()>::Ok(())
    };
    try_join_all(windows.into_iter().map(free)).await?;
    sleep(SPARE_KEY_RETRY).await;
    Ok(())
}

fn partway(mut error: Error, done: &[Step]) -> Error {
    let typed = done
        .iter()
        .filter(|step| matches!(step, Step::Char(_)))
        .count();
    if typed > 0 {
        error.message += &format!(" (the first {typed} characters were sent)");
    }
    error
}
