//! Filling fields, typing, pressing keys and choosing options.

use agora_api::limits::check_size;
use agora_api::tools::browser::{Fill, Press, Select, Type};
use serde::Deserialize;
use serde_json::json;

use super::{Turn, optional_ref};
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::keys::{self, Chord, Key};
use crate::page::{self, Action, Ref, Report, World};

const MAX_FILL_BYTES: usize = 1 << 20;
const MAX_TYPED: usize = 4000;
const MAX_VALUES: usize = 1000;

/// The one piece of real input that completes a choice.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum LastStep {
    Key { key: String },
    Click,
    Nothing,
}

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
    Prepared { label: String, kind: Filling }
    Difference { note: String, is_loss: bool }
    Choice { label: String, step: LastStep }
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
                self.fill_with(target, Entry::Text(text), then).await
            }
            (None, None) => Err(Fault::invalid("give text, or secret for a credential")),
            (Some(_), Some(_)) => Err(Fault::invalid("give text or secret, not both")),
        }
    }

    pub(super) async fn fill_with(
        &mut self,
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
        let (cursor, chromium) = (self.cursor, self.shared.ready());
        let mut action = self.action();
        let world = action.world_of(target)?;
        action.begin().await?;
        let request = json!({ "ref": target, "text": text, "isCredential": is_credential });
        let Prepared { label, kind } = action.ask(target, "prepareFill", &request).await?;
        if let Some(chromium) = chromium.filter(|_| !is_credential) {
            chromium.stand_ins.note_overwritten(action.page, target);
        }
        action.point_at(cursor, target).await;
        Action::landed(match entry {
            // Keys go wherever the focus is when they arrive, which may be another site's frame by then.
            Entry::Value { .. } => world.call("typeValue", &request).await,
            Entry::Text(_) | Entry::StandIn { .. } => {
                replace_text(&action, &world, kind, text).await
            }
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
        difference
            .into_iter()
            .for_each(|difference| action.note(difference.note));
        action
            .report(format!("Filled {label}{with}{ending}."))
            .await
    }

    pub(super) async fn type_text(&mut self, call: Type) -> Outcome<Report> {
        let chords: Vec<Chord> = call
            .text
            .replace("\r\n", "\n")
            .chars()
            .take(MAX_TYPED + 1)
            .map(|c| vec![Key::typing(c)])
            .collect();
        if chords.is_empty() || chords.len() > MAX_TYPED {
            return Err(Fault::invalid(format!(
                "text must be 1 to {MAX_TYPED} characters; browser_fill takes more"
            )));
        }
        self.send_keys(optional_ref(call.r#ref.as_ref())?, &chords, true)
            .await
    }

    pub(super) async fn press(&mut self, call: Press) -> Outcome<Report> {
        self.send_keys(
            optional_ref(call.r#ref.as_ref())?,
            &keys::parse(&call.keys)?,
            false,
        )
        .await
    }

    async fn send_keys(
        &mut self,
        target: Option<Ref>,
        chords: &[Chord],
        is_text: bool,
    ) -> Outcome<Report> {
        self.check_copying(chords)?;
        let cursor = self.cursor;
        let mut action = self.action();
        let request = json!({ "ref": target, "forText": is_text });
        let (label, world): (String, _) = match target {
            Some(target) => (
                action.ask(target, "focus", request).await?,
                action.world_of(target)?,
            ),
            None => {
                let world = action.focused_world().await?;
                (world.call("focus", request).await?, world)
            }
        };
        if let Some(target) = target {
            action.point_at(cursor, target).await;
        }
        action.begin().await?;
        for (index, chord) in chords.iter().enumerate() {
            let is_stopped = Action::landed(action.page.press(chord).await)?.is_none();
            let is_leaving =
                !action.view.is_current(action.page) || action.page.activity().navigation.is_some();
            if (is_stopped || is_leaving) && index + 1 < chords.len() {
                action.note(format!(
                    "Only the first {} of {} keys were sent, as the page then moved on.",
                    index + 1,
                    chords.len()
                ));
                break;
            }
        }
        let is_plain_text = is_text && chords.iter().flatten().all(|key| key.name != "Enter");
        if is_plain_text && action.check(&world, "tookNoText", ()).await == Some(true) {
            action.note("The field took none of the text.");
        }
        action
            .finish(format!(
                "{} {label}.",
                if is_text {
                    "Typed into"
                } else {
                    "Sent the keys to"
                }
            ))
            .await
    }

    pub(super) async fn select(&mut self, Select { r#ref, values, .. }: Select) -> Outcome<Report> {
        if values.len() > MAX_VALUES {
            return Err(Fault::invalid(format!(
                "values may have at most {MAX_VALUES} entries"
            )));
        }
        let cursor = self.cursor;
        let (target, mut action) = (Ref::parse(&r#ref)?, self.action());
        let world = action.world_of(target)?;
        action.begin().await?;
        let Choice { label, step } = action
            .ask(
                target,
                "prepareSelect",
                json!({ "ref": target, "values": values }),
            )
            .await?;
        action.point_at(cursor, target).await;
        Action::landed(match step {
            LastStep::Key { key } => action.page.press(&keys::parse(&key)?[0]).await,
            LastStep::Click => {
                world.call::<()>("drawn", ()).await?;
                let point = action
                    .in_viewport(target, world.call("aimOption", ()).await?)
                    .await?;
                action
                    .page
                    .click(
                        point,
                        page::Press {
                            modifiers: keys::CONTROL,
                            ..page::Press::PLAIN
                        },
                    )
                    .await
            }
            LastStep::Nothing => Ok(()),
        })?;
        action.settle().await?;
        let difference = action
            .check::<Option<String>>(&world, "checkSelect", ())
            .await
            .flatten();
        if let Some(note) = difference {
            action.note(note);
        }
        action.report(format!("Chose in {label}.")).await
    }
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
