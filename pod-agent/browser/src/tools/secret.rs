//! Filling a field with a credential's value, which the caller never sees.

use std::sync::Arc;

use agora_api::tools::browser::BrowserCall;
use agora_api::{Code, CredentialUse, Error};
use agora_credentials::{Field, Reference, StandIn};
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use super::Turn;
use super::fill::{Entry, Then, fill_field};
use crate::chromium::Chromium;
use crate::chromium::events::decoded;
use crate::credentials::Filling;
use crate::fault::{Fault, Outcome};
use crate::keys::{self, Chord, Shortcut};
use crate::page::{Page, Ref, Report};

decoded! {
    /// `origin` is that of the field's own frame, or "null" if a sandbox has taken it away.
    Found { label: String, origin: String, field: Field, is_from_server: bool, has_worker: bool }
}

/// Whether an action may have been meant to send a form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sending {
    No,
    /// It is a click, which may only have moved on to another field.
    UnlessOnField,
    Maybe,
}

impl Sending {
    pub fn of(call: &BrowserCall) -> Self {
        match call {
            BrowserCall::Click(_) => Self::UnlessOnField,
            BrowserCall::Fill(fill) if fill.submit => Self::Maybe,
            BrowserCall::Type(typed) if typed.text.contains('\n') => Self::Maybe,
            BrowserCall::Press(press) => match keys::parse(&press.keys) {
                Ok(chords) if chords.iter().flatten().any(|key| key.name == "Enter") => Self::Maybe,
                _ => Self::No,
            },
            _ => Self::No,
        }
    }
}

impl Turn<'_> {
    pub(super) async fn fill_secret(
        &mut self,
        target: Ref,
        secret: &str,
        then: Then,
    ) -> Outcome<Report> {
        let (shared, cursor) = (self.shared, self.caller.cursor);
        let reference = Reference::parse(secret)?;
        shared
            .keyring
            .check(cursor, &reference)
            .map_err(not_typed)?;
        let (page, chromium) = (self.page.clone(), shared.ready());
        let mut action = self.action();
        let world = action.world_of(target)?;
        // Asking in turn would often cost a whole frame.
        let (begun, found) = tokio::join!(
            action.begin(),
            world.call::<Found>("describeForCredential", target)
        );
        let found = begun.and(found).map_err(|fault| match fault {
            Fault::Gone => Fault::stale(target),
            fault => fault,
        })?;
        let chromium = chromium.ok_or(Fault::Disconnected)?;
        let url = Url::parse(&found.origin).map_err(|_| {
            let cause =
                "the field's frame is sandboxed or has no site, so it is of no listed origin";
            not_typed(Error::new(Code::Forbidden, cause))
        })?;
        let value = shared
            .keyring
            .value_for(cursor, &reference, &url, Timestamp::now());
        let value = value.map_err(|error| {
            let message = format!("in the field's frame, {error}");
            not_typed(Error { message, ..error })
        })?;
        let what = reference.to_string();
        if !reference.is_secret() {
            chromium.stand_ins.note_overwritten(&page, target);
            let report = fill_field(action, cursor, target, Entry::Text(&value.text), then).await?;
            shared.note_use(cursor, &reference, &url, CredentialUse::Typing);
            return Ok(report);
        }
        if !found.field.is_for(&reference) {
            return Err(refusal(&format!(
                "{} is no field for a password or another secret, and a site may show what goes there",
                found.label
            )));
        }
        if value.is_typed {
            if !found.field.has_room_for(&value.text) {
                return Err(refusal(&format!("{} is too short for {what}", found.label)));
            }
            seal(&page, &chromium, &found)?;
        }
        let scripted = page.family.scripted();
        let is_listed = |url: &Url| value.origins.iter().any(|rule| rule.admits(url));
        let workers = chromium.clients.service_workers(is_listed);
        let form = found
            .field
            .action
            .as_deref()
            .and_then(|url| Url::parse(url).ok());
        let unlisted_action = form.filter(|url| !is_listed(url));
        let filling = Filling {
            unlisted_action: unlisted_action.map(|url| url.origin().ascii_serialization()),
            cursor: cursor.clone(),
            field: target,
            stand_in: StandIn::new(reference.clone(), &value.text, &found.field, scripted),
            origins: value.origins,
            typed: value.is_typed.then(|| value.text.clone()),
        };
        let _unseen = chromium.stand_ins.while_filling(&page);
        let stand_in = chromium.stand_ins.add(&page, filling, workers).await?;
        let entry = if value.is_typed {
            shared.note_use(cursor, &reference, &url, CredentialUse::Typing);
            Entry::Value {
                text: &value.text,
                of: &what,
            }
        } else {
            Entry::StandIn {
                text: &stand_in,
                of: &what,
            }
        };
        fill_field(action, cursor, target, entry, then).await
    }

    /// Refuses a reference that was given as text, which a site would count as a wrong password.
    pub(super) fn check_not_reference(&self, text: &str) -> Outcome<()> {
        match Reference::parse(text) {
            Ok(it) if self.shared.keyring.check(self.caller.cursor, &it).is_ok() => {
                Err(Fault::invalid(format!(
                    "{it} names one of your credentials, so give it as secret, not as text. browser_type types those very words"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Says so if an action that may have sent a form has left a stand-in as it was.
    pub(super) async fn remind(&mut self, sending: Sending, report: &mut Report) {
        let is_waiting = |chromium: &Arc<Chromium>| chromium.stand_ins.is_waiting_in(&self.page);
        let Some(chromium) = self.shared.ready().filter(is_waiting) else {
            return;
        };
        let may_have_sent = match sending {
            Sending::No => false,
            Sending::Maybe => true,
            Sending::UnlessOnField => !self.is_on_field().await,
        };
        if may_have_sent {
            report
                .notes
                .extend(chromium.stand_ins.reminders_for(&self.page));
        }
    }

    async fn is_on_field(&mut self) -> bool {
        if self.page.activity().is_blocked() {
            return false;
        }
        let mut action = self.action();
        match action.focused_world().await {
            Ok(world) => action.check(&world, "wasFieldClicked", ()).await == Some(true),
            Err(_) => false,
        }
    }

    /// Refuses the keys that copy, while the tab holds a real value.
    pub(super) fn check_copying(&self, chords: &[Chord]) -> Outcome<()> {
        let copies = |chord: &Chord| Shortcut::of(chord) == Some(Shortcut::Copy);
        if self.page.family.is_sealed() && chords.iter().any(copies) {
            return Err(sealed("Copying is"));
        }
        Ok(())
    }

    pub(super) fn chromium(&self) -> Outcome<Arc<Chromium>> {
        self.shared.ready().ok_or(Fault::Disconnected)
    }
}

/// Makes sure that no agent's script is in the page, and keeps them out from now on.
fn seal(page: &Page, chromium: &Chromium, found: &Found) -> Outcome<()> {
    if !found.is_from_server || !page.activity().url.starts_with("http") {
        return Err(refusal(
            "this credential is typed, and a script has made this document; navigate to the site's own page",
        ));
    }
    if found.has_worker {
        page.bypass_worker();
        return Err(refusal(
            "this credential is typed, and the page came through a service worker, whose stored copies an agent \
                 could have changed. Reload it, which now goes past the worker, and fill again",
        ));
    }
    if page.family.seal(page.tab).is_err() {
        let first = if chromium.clients.has_session_in(page.tab) {
            "Disconnect the CDP client, reload"
        } else if chromium.devtools.is_open() {
            "Close DevTools, reload"
        } else {
            "Reload"
        };
        return Err(refusal(&format!(
            "this credential is typed, and an agent's script or a debugger has been in this page, its opener or \
                 its popup. {first} or use a new tab, and fill before you run any script"
        )));
    }
    chromium.clients.refresh();
    Ok(())
}

/// The refusal of `what` on a tab that holds a real value.
pub fn sealed(what: &str) -> Fault {
    let message = format!(
        "{what} refused here, as a typed credential's value was put in this page, its opener or its popup. \
         That ends when that page is reloaded or left; the sign-in stays."
    );
    Error::new(Code::Forbidden, message).into()
}

fn refusal(cause: &str) -> Fault {
    not_typed(Error::new(Code::Refused, cause))
}

fn not_typed(error: Error) -> Fault {
    let message = format!("Nothing was typed: {error}.");
    Error { message, ..error }.into()
}
