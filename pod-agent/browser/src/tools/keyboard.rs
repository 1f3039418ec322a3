//! Typing, pressing keys and choosing options.

use agora_api::TypedInto;
use agora_api::tools::browser::{Press, Select, Type};
use serde::Deserialize;
use serde_json::json;

use super::{Turn, optional_ref};
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::keys::{self, Chord, Key};
use crate::page::{self, Action, Ref, Report};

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

decoded! {
    Choice { label: String, step: LastStep }
    Focused { label: String, typed_into: TypedInto }
}

impl Turn<'_> {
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
        let cursor = self.caller.cursor;
        let mut action = self.action();
        let request = json!({ "ref": target, "forText": is_text });
        let (Focused { label, typed_into }, world) = match target {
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
                action.doubt(format!(
                    "Only the first {} of {} keys were sent, as the page then moved on.",
                    index + 1,
                    chords.len()
                ));
                break;
            }
        }
        let is_plain_text = is_text && chords.iter().flatten().all(|key| key.name != "Enter");
        if is_plain_text && action.check(&world, "tookNoText", ()).await == Some(true) {
            action.doubt("The field took none of the text.");
        }
        // Tab and Enter may move the focus, so that the rest goes to another field.
        let mut before_last = chords.iter().rev().skip(1).flatten();
        if !before_last.any(|key| key.name == "Tab" || key.name == "Enter") {
            action.typed_into = typed_into;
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
        let cursor = self.caller.cursor;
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
            action.doubt(note);
        }
        action.report(format!("Chose in {label}.")).await
    }
}
