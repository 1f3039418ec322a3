//! Replacing a field's content.

use agora_api::limits::check_size;
use agora_api::tools::browser::Fill;
use agora_api::{CursorId, TypedInto};
use serde::Deserialize;
use serde_json::json;

use super::Turn;
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::keys::{self, Key};
use crate::page::{Action, Point, Ref, Report, World};

const MAX_FILL_BYTES: usize = 1 << 20;

/// How a target takes its text.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filling {
    /// It has its value already, as a date's keys differ by locale.
    Set,
    Field,
    Editor,
    /// The first of a row of boxes that take a character each.
    Boxes,
}

/// What a field is filled with.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Text(&'a str),
    /// `of` is the reference that it stands for.
    StandIn {
        text: &'a str,
        of: &'a str,
    },
    /// A credential's real value, for a page that is sealed.
    Value {
        text: &'a str,
        of: &'a str,
    },
}

#[derive(Clone, Copy)]
pub enum Then {
    Stay,
    Submit,
}

decoded! {
    Prepared { label: String, kind: Filling, middle: Point, typed_into: TypedInto }
    Difference { note: String, is_loss: bool }
}

impl Turn<'_> {
    pub(super) async fn fill(&mut self, call: Fill) -> Outcome<Report> {
        let target = Ref::parse(&call.r#ref)?;
        let then = if call.submit {
            Then::Submit
        } else {
            Then::Stay
        };
        // Some models give every argument, and leave those empty that they do not mean.
        let secret = call.secret.filter(|secret| !secret.is_empty());
        match (call.text.as_deref(), secret) {
            (None | Some(""), Some(secret)) => self.fill_secret(target, &secret, then).await,
            (Some(text), None) => {
                check_size("text", text, MAX_FILL_BYTES)?;
                self.check_not_reference(text)?;
                let (cursor, chromium) = (self.caller.cursor, self.shared.ready());
                let mut action = self.action();
                action.world_of(target)?;
                action.begin().await?;
                if let Some(chromium) = chromium {
                    chromium.stand_ins.note_overwritten(action.page, target);
                }
                fill_field(action, cursor, target, Entry::Text(text), then).await
            }
            (None, None) => Err(Fault::invalid("give text, or secret for a credential")),
            (Some(_), Some(_)) => Err(Fault::invalid("give text or secret, not both")),
        }
    }
}

/// Fills a field in an action that has begun.
pub async fn fill_field(
    mut action: Action<'_>,
    cursor: &CursorId,
    target: Ref,
    entry: Entry<'_>,
    then: Then,
) -> Outcome<Report> {
    let (text, with) = match entry {
        Entry::Text(text) => (text, String::new()),
        Entry::StandIn { text, of } => (text, format!(" with a stand-in for {of}")),
        Entry::Value { text, of } => (text, format!(" with {of}")),
    };
    let is_credential = !matches!(entry, Entry::Text(_));
    let world = action.world_of(target)?;
    let request = json!({ "ref": target, "text": text, "isCredential": is_credential });
    let Prepared {
        label,
        kind,
        middle,
        typed_into,
    } = action.ask(target, "prepareFill", &request).await?;
    action.typed_into = typed_into;
    action.show_pointer(cursor, target, middle);
    Action::landed(match entry {
        // Keys go wherever the focus is when they arrive, which may be another site's frame by then.
        Entry::Value { .. } => world.call("typeValue", &request).await,
        Entry::Text(_) | Entry::StandIn { .. } => replace_text(&action, &world, kind, text).await,
    })?;
    // A page may take a moment to rework the text, and what it makes of it decides whether it is submitted.
    action.settle().await?;
    let difference = action
        .check::<Option<Difference>>(&world, "checkFill", text)
        .await
        .flatten();
    let is_whole = difference
        .as_ref()
        .is_none_or(|difference| !difference.is_loss);
    let ending = match then {
        Then::Stay => "",
        Then::Submit if is_whole && !action.page.activity().is_blocked() => {
            Action::landed(action.page.press(&[Key::typing('\n')]).await)?;
            action.settle().await?;
            " and pressed Enter"
        }
        Then::Submit => ", but did not press Enter",
    };
    match difference {
        Some(Difference {
            note,
            is_loss: true,
        }) => action.doubt(note),
        Some(Difference {
            note,
            is_loss: false,
        }) => action.note(note),
        None => {}
    }
    action
        .report(format!("Filled {label}{with}{ending}."))
        .await
}

async fn replace_text(
    action: &Action<'_>,
    world: &World,
    kind: Filling,
    text: &str,
) -> Outcome<()> {
    match kind {
        Filling::Set => return Ok(()),
        Filling::Field => {}
        Filling::Boxes => {
            for character in text.chars() {
                action.page.press(&[Key::typing(character)]).await?;
                // The page may move the focus only as it next draws.
                world.call::<()>("drawn", ()).await?;
            }
            return Ok(());
        }
        Filling::Editor => {
            action.page.press(&keys::parse("ctrl+a")?[0]).await?;
            if !text.is_empty() && world.call("paste", text).await? {
                return Ok(());
            }
        }
    }
    if text.is_empty() {
        action.page.press(&keys::parse("Delete")?[0]).await
    } else {
        action.page.insert(text).await
    }
}
