//! Evaluating, picturing, emulating and reading logs.

use std::time::Duration;

use agora_api::tools::browser::{Emulate, PictureFormat, Screenshot};
use agora_api::{Code, Error, ToolOutput};
use chromiumoxide_cdp::cdp::browser_protocol::emulation::{
    ClearDeviceMetricsOverrideParams, MediaFeature, SetDeviceMetricsOverrideParams, SetEmulatedMediaParams,
    SetLocaleOverrideParams, SetTimezoneOverrideParams, SetTouchEmulationEnabledParams, SetUserAgentOverrideParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, GetLayoutMetricsParams, Viewport,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams, TerminateExecutionParams,
};
use serde::Deserialize;

use super::{Turn, optional_ref};
use crate::chromium::events::{Remote, decoded};
use crate::fault::{Fault, Outcome};
use crate::page::{Action, Evaluated, Page, Point, Ref, Report, dialog_note};
use crate::text::{MAX_REPLY, clip, fitting};

const EVAL_LIMIT: Duration = Duration::from_secs(30);
const MAX_EXPRESSION: usize = 1 << 20;
const MAX_VALUE: usize = MAX_REPLY - 200;
const TO_JSON: &str = concat!(
    "function (limit) {",
    include_str!(concat!(env!("OUT_DIR"), "/value.js")),
    "return agora.toJson(this, limit); }"
);
const EVAL_HANDLES: &str = "agora-eval";
const MAX_PICTURE_SIDE: f64 = 8000.0;
const MAX_PICTURE_BYTES: usize = 6 << 20;
const VIEWPORT_SIDES: std::ops::RangeInclusive<u32> = 100..=4000;

decoded! {
    Area { x: f64, y: f64, width: f64, height: f64 }
    Visible { page_x: f64, page_y: f64, client_width: f64, client_height: f64 }
    Layout { css_visual_viewport: Visible, css_content_size: Area }
}

impl Turn<'_> {
    pub(super) async fn eval(&mut self, expression: String) -> Outcome<String> {
        agora_api::limits::check_size("expression", &expression, MAX_EXPRESSION)?;
        let outcome = self.page.attend_for(EVAL_LIMIT, evaluate(&self.page, expression)).await;
        self.page.session.post(ReleaseObjectGroupParams::new(EVAL_HANDLES));
        let dialog = self.page.activity().dialog.as_ref().map(dialog_note);
        match (outcome, dialog) {
            (Ok((json, length)), _) if length > MAX_VALUE || json.len() > MAX_VALUE => {
                Ok(format!("{}\n[Cut from {length} characters. Return less, or a slice.]", clip(&json, MAX_VALUE)))
            }
            (Ok((json, _)), _) => Ok(json),
            (Err(Fault::Blocked), Some(dialog)) => Ok(format!("The script is paused. {dialog}")),
            (Err(Fault::Gone), _) => Ok("The page navigated away before the script gave a value.".into()),
            (Err(Fault::Silent), _) => {
                self.page.session.post(TerminateExecutionParams::default());
                Err(Error::new(Code::Timeout, format!("the script gave no value in {} s", EVAL_LIMIT.as_secs())).into())
            }
            (Err(fault), _) => Err(fault),
        }
    }

    pub(super) async fn screenshot(&mut self, call: Screenshot) -> Outcome<ToolOutput> {
        let target = optional_ref(call.r#ref.as_ref())?;
        let element = match target {
            Some(_) if call.full_page => return Err(Fault::invalid("give ref or full_page, not both")),
            Some(target) => Some(self.area_of(target).await?),
            None => None,
        };
        let page = &self.page;
        let Layout { css_visual_viewport: visible, css_content_size: whole } =
            page.attend(page.session.send_as(GetLayoutMetricsParams::default())).await?;
        let area = element.map(|area| Area { x: area.x + visible.page_x, y: area.y + visible.page_y, ..area });
        let area = area.or(call.full_page.then_some(whole));
        let is_cut = area.as_ref().is_some_and(|area| area.width.max(area.height) > MAX_PICTURE_SIDE);
        let (format, mime) = match call.format {
            PictureFormat::Png => (CaptureScreenshotFormat::Png, "image/png"),
            PictureFormat::Jpeg => (CaptureScreenshotFormat::Jpeg, "image/jpeg"),
        };
        let request = CaptureScreenshotParams {
            format: Some(format),
            capture_beyond_viewport: area
                .as_ref()
                .map(|area| area.height > visible.client_height || area.width > visible.client_width),
            clip: area.map(|Area { x, y, width, height }| Viewport {
                x,
                y,
                width: width.min(MAX_PICTURE_SIDE),
                height: height.min(MAX_PICTURE_SIDE),
                scale: 1.0,
            }),
            ..CaptureScreenshotParams::default()
        };
        let picture: String = page.attend(page.session.send(request)).await?.data.into();
        if picture.len() > MAX_PICTURE_BYTES {
            return Err(
                Error::new(Code::TooLarge, "the picture is over 6 MB; ask for jpeg, or for less of the page").into()
            );
        }
        let cut = if is_cut { format!(", cut to {MAX_PICTURE_SIDE} pixels") } else { String::new() };
        Ok(ToolOutput::text(format!("Picture of [{}] {}{cut}", page.tab, clip(&page.activity().url, 300)))
            .with_image(mime, picture))
    }

    async fn area_of(&mut self, target: Ref) -> Outcome<Area> {
        let mut action = self.action();
        let area: Area = action.ask(target, "boxOf", target).await?;
        let centre = Point { x: area.x + area.width / 2.0, y: area.y + area.height / 2.0 };
        let moved = action.in_viewport(target, centre).await?;
        Ok(Area { x: area.x + moved.x - centre.x, y: area.y + moved.y - centre.y, ..area })
    }

    pub(super) async fn emulate(&mut self, call: Emulate) -> Outcome<Report> {
        let size = match (call.width, call.height) {
            (None, None) => call.mobile.then_some((390, 844)),
            (Some(width), Some(height)) if VIEWPORT_SIDES.contains(&width) && VIEWPORT_SIDES.contains(&height) => {
                Some((width, height))
            }
            _ => return Err(Fault::invalid("give both width and height, each from 100 to 4000")),
        };
        let mut action = self.action();
        action.begin().await?;
        Action::landed(action.page.attend(apply(action.page, size, call)).await)?;
        action.finish("The tab's device settings are now as given.").await
    }
}

/// Returns the start of the value's JSON and its whole length.
async fn evaluate(page: &Page, expression: String) -> Outcome<(String, usize)> {
    let thrown = |evaluated: Evaluated<Remote>| match evaluated.exception_details {
        Some(exception) => Err(Fault::refused(format!("The script threw: {}", clip(&exception.print(), 2000)))),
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
        let plain = if value.r#type == "object" { "null" } else { "undefined" };
        let json = value.value.map(|value| value.to_string()).or(value.description).unwrap_or(plain.into());
        let length = json.chars().count();
        return Ok((json, length));
    };
    let request = CallFunctionOnParams {
        object_id: Some(handle.into()),
        arguments: Some(vec![CallArgument { value: Some(MAX_VALUE.into()), ..CallArgument::default() }]),
        return_by_value: Some(true),
        await_promise: Some(true),
        user_gesture: Some(true),
        ..CallFunctionOnParams::new(TO_JSON)
    };
    let json = thrown(page.session.send_as(request).await?)?.value.unwrap_or_default();
    serde_json::from_value(json)
        .map_err(|_| Fault::refused("The page has changed its own JSON functions, so the value cannot be read."))
}

/// The settings that Chromium may refuse go first, so that a refusal changes little.
async fn apply(page: &Page, size: Option<(u32, u32)>, call: Emulate) -> Outcome<()> {
    let session = &page.session;
    let named = |argument: &'static str| {
        move |fault| match fault {
            Fault::Protocol { message, .. } => Fault::invalid(format!("{argument} was refused: {message}")),
            fault => fault,
        }
    };
    // Chromium checks a time zone only when no other is in force.
    session.send(SetTimezoneOverrideParams::new("")).await?;
    session.send(SetTimezoneOverrideParams::new(call.timezone.unwrap_or_default())).await.map_err(named("timezone"))?;
    session.send(SetLocaleOverrideParams { locale: call.locale.clone() }).await.map_err(named("locale"))?;
    let agent = SetUserAgentOverrideParams::new(call.user_agent.unwrap_or_default());
    session
        .send(SetUserAgentOverrideParams { accept_language: call.locale, ..agent })
        .await
        .map_err(named("user_agent"))?;
    let scheme = call.dark.then(|| MediaFeature::new("prefers-color-scheme", "dark"));
    session.send(SetEmulatedMediaParams { media: None, features: Some(scheme.into_iter().collect()) }).await?;
    session.send(SetTouchEmulationEnabledParams::new(call.mobile)).await?;
    // Its successors need two commands, and a Chromium newer than some distributions have.
    #[expect(deprecated)]
    let network =
        chromiumoxide_cdp::cdp::browser_protocol::network::EmulateNetworkConditionsParams::new(call.offline, 0, -1, -1);
    session.send(network).await?;
    match size {
        Some((width, height)) => {
            session.send(SetDeviceMetricsOverrideParams::new(width, height, 1, call.mobile)).await.map(drop)
        }
        None => session.send(ClearDeviceMetricsOverrideParams::default()).await.map(drop),
    }
}

pub fn logs(page: &Page, filter: Option<&str>) -> String {
    let (activity, filter) = (page.activity(), filter.unwrap_or_default().to_lowercase());
    let matching: Vec<&str> =
        activity.log.iter().map(String::as_str).filter(|line| line.to_lowercase().contains(&filter)).collect();
    let shown = fitting(matching.iter().rev(), MAX_REPLY - 100).len();
    let (earlier, latest) = matching.split_at(matching.len() - shown);
    match (earlier.len(), latest.join("\n")) {
        (_, text) if text.is_empty() => "Nothing has been logged.".into(),
        (0, text) => text,
        (count, text) => format!("[{count} earlier lines are left out; use filter.]\n{text}"),
    }
}
