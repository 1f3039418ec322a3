//! Evaluating, picturing, emulating and reading logs.

mod screenshot;

use std::time::Duration;

use agora_api::tools::browser::Emulate;
use agora_api::{Code, Error};
use agora_credentials::Hider;
use agora_outline::{MAX_REPLY, clip, fitting};
use chromiumoxide_cdp::cdp::browser_protocol::emulation::{
    ClearDeviceMetricsOverrideParams, MediaFeature, SetDeviceMetricsOverrideParams,
    SetEmulatedMediaParams, SetLocaleOverrideParams, SetTimezoneOverrideParams,
    SetTouchEmulationEnabledParams, SetUserAgentOverrideParams,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams,
    TerminateExecutionParams,
};
use tokio::time::timeout;

use super::Turn;
use super::secret::sealed;
use crate::chromium::events::Remote;
use crate::fault::{Fault, Outcome};
use crate::page::{Action, Activity, Evaluated, Health, Page, Report, dialog_note};

const EVAL_LIMIT: Duration = Duration::from_secs(30);
const MAX_EXPRESSION: usize = 1 << 20;
const MAX_VALUE: usize = MAX_REPLY - 200;
const TO_JSON: &str = concat!(
    "function (limit) {",
    include_str!(concat!(env!("OUT_DIR"), "/value.js")),
    "return agora.toJson(this, limit); }"
);
const DEPARTURE_TIME: Duration = Duration::from_secs(2);
const EVAL_HANDLES: &str = "agora-eval";
const VIEWPORT_SIDES: std::ops::RangeInclusive<u32> = 100..=4000;

impl Turn<'_> {
    pub(super) async fn eval(&mut self, expression: String) -> Outcome<String> {
        agora_api::limits::check_size("expression", &expression, MAX_EXPRESSION)?;
        let family = &self.page.family;
        family.admit_script().map_err(|_| sealed("Scripts are"))?;
        // A task of its own, so that the script's end is noted even if the caller has given up.
        let page = self.page.clone();
        let document = page.activity().document;
        let evaluating = tokio::spawn(async move {
            let outcome = page
                .attend_for(EVAL_LIMIT, evaluate(&page, expression))
                .await;
            page.family.note_script_ended();
            outcome
        });
        let outcome = evaluating.await.unwrap_or(Err(Fault::Disconnected));
        self.page
            .session
            .post(ReleaseObjectGroupParams::new(EVAL_HANDLES));
        let dialog = self.page.activity().dialog.as_ref().map(dialog_note);
        match (outcome, dialog) {
            (Ok((json, length)), _) if length > MAX_VALUE || json.len() > MAX_VALUE => Ok(format!(
                "{}\n[Cut from {length} characters. Return less, or a slice.]",
                clip(&json, MAX_VALUE)
            )),
            (Ok((json, _)), _) => Ok(json),
            (Err(Fault::Blocked), Some(dialog)) => Ok(format!("The script is paused. {dialog}")),
            (Err(Fault::Gone), _) => {
                // Chromium ends the script before it says whether the tab has closed or moved on.
                let is_known =
                    |it: &Activity| it.health != Health::Alive || it.document != document;
                drop(timeout(DEPARTURE_TIME, self.page.until(is_known)).await);
                if self.page.activity().health != Health::Alive {
                    return Err(Fault::Gone);
                }
                Ok("The page navigated away before the script gave a value.".into())
            }
            (Err(Fault::Silent), _) => {
                self.page.session.post(TerminateExecutionParams::default());
                Err(Error::new(
                    Code::Timeout,
                    format!("the script gave no value in {} s", EVAL_LIMIT.as_secs()),
                )
                .into())
            }
            (Err(fault), _) => Err(fault),
        }
    }

    pub(super) async fn emulate(&mut self, call: Emulate) -> Outcome<Report> {
        let size = match (call.width, call.height) {
            (None, None) => call.mobile.then_some((390, 844)),
            (Some(width), Some(height))
                if VIEWPORT_SIDES.contains(&width) && VIEWPORT_SIDES.contains(&height) =>
            {
                Some((width, height))
            }
            _ => {
                return Err(Fault::invalid(
                    "give both width and height, each from 100 to 4000",
                ));
            }
        };
        let mut action = self.action();
        action.begin().await?;
        Action::landed(action.page.attend(apply(action.page, size, call)).await)?;
        action
            .finish("The tab's device settings are now as given.")
            .await
    }
}

/// Returns the start of the value's JSON and its whole length.
async fn evaluate(page: &Page, expression: String) -> Outcome<(String, usize)> {
    let thrown = |evaluated: Evaluated<Remote>| match evaluated.exception_details {
        Some(exception) => Err(Fault::refused(format!(
            "The script threw: {}",
            clip(&exception.print(), 2000)
        ))),
        None => Ok(evaluated.result),
    };
    let request = EvaluateParams {
        object_group: Some(EVAL_HANDLES.into()),
        repl_mode: Some(true),
        await_promise: Some(true),
        user_gesture: Some(true),
        ..EvaluateParams::new(expression)
    };
    let value = thrown(page.session.send_as(request).await?)?;
    let Some(handle) = value.object_id.filter(|_| value.r#type != "symbol") else {
        let plain = if value.r#type == "object" {
            "null"
        } else {
            "undefined"
        };
        let json = value
            .value
            .map(|value| value.to_string())
            .or(value.description)
            .unwrap_or(plain.into());
        let length = json.chars().count();
        return Ok((json, length));
    };
    let request = CallFunctionOnParams {
        object_id: Some(handle.into()),
        arguments: Some(vec![CallArgument {
            value: Some(MAX_VALUE.into()),
            ..CallArgument::default()
        }]),
        return_by_value: Some(true),
        await_promise: Some(true),
        user_gesture: Some(true),
        ..CallFunctionOnParams::new(TO_JSON)
    };
    let json = thrown(page.session.send_as(request).await?)?
        .value
        .unwrap_or_default();
    serde_json::from_value(json).map_err(|_| {
        Fault::refused("The page has changed its own JSON functions, so the value cannot be read.")
    })
}

/// The settings that Chromium may refuse go first, so that a refusal changes little.
async fn apply(page: &Page, size: Option<(u32, u32)>, call: Emulate) -> Outcome<()> {
    let session = &page.session;
    let named = |argument: &'static str| {
        move |fault| match fault {
            Fault::Protocol { message, .. } => {
                Fault::invalid(format!("{argument} was refused: {message}"))
            }
            fault => fault,
        }
    };
    // Chromium checks a time zone only when no other is in force.
    session.send(SetTimezoneOverrideParams::new("")).await?;
    session
        .send(SetTimezoneOverrideParams::new(
            call.timezone.unwrap_or_default(),
        ))
        .await
        .map_err(named("timezone"))?;
    session
        .send(SetLocaleOverrideParams {
            locale: call.locale.clone(),
        })
        .await
        .map_err(named("locale"))?;
    let agent = SetUserAgentOverrideParams::new(call.user_agent.unwrap_or_default());
    session
        .send(SetUserAgentOverrideParams {
            accept_language: call.locale,
            ..agent
        })
        .await
        .map_err(named("user_agent"))?;
    let scheme = call
        .dark
        .then(|| MediaFeature::new("prefers-color-scheme", "dark"));
    session
        .send(SetEmulatedMediaParams {
            media: None,
            features: Some(scheme.into_iter().collect()),
        })
        .await?;
    session
        .send(SetTouchEmulationEnabledParams::new(call.mobile))
        .await?;
    // Its successors need two commands, and a Chromium newer than some distributions have.
    #[expect(deprecated)]
    let network =
        chromiumoxide_cdp::cdp::browser_protocol::network::EmulateNetworkConditionsParams::new(
            call.offline,
            0,
            -1,
            -1,
        );
    session.send(network).await?;
    match size {
        Some((width, height)) => session
            .send(SetDeviceMetricsOverrideParams::new(
                width,
                height,
                1,
                call.mobile,
            ))
            .await
            .map(drop),
        None => session
            .send(ClearDeviceMetricsOverrideParams::default())
            .await
            .map(drop),
    }
}

pub fn logs(page: &Page, filter: Option<&str>, hider: &Hider) -> String {
    let (activity, filter) = (page.activity(), filter.unwrap_or_default().to_lowercase());
    // Secrets are hidden first, or the filter would tell whether a guess at one is right.
    let log: Vec<String> = activity
        .log
        .iter()
        .map(|line| agora_api::secrets::hide_in_log(&hider.hide(line)))
        .collect();
    let matching: Vec<&str> = log
        .iter()
        .map(String::as_str)
        .filter(|line| line.to_lowercase().contains(&filter))
        .collect();
    let shown = fitting(matching.iter().rev(), MAX_REPLY - 100).len();
    let (earlier, latest) = matching.split_at(matching.len() - shown);
    match (earlier.len(), latest.join("\n")) {
        (_, text) if text.is_empty() => "Nothing has been logged.".into(),
        (0, text) => text,
        (count, text) => format!("[{count} earlier lines are left out; use filter.]\n{text}"),
    }
}
