//! Finds the text field that has a tab's focus, so that a phone can zoom in on it.
//!
//! This takes no turn at the tab and leaves agents' readings alone, since it runs while a person has control.

use agora_api::Rect;
use agora_api::stream::{Field, FieldKind};
use agora_outline::clip;
use chromiumoxide_cdp::cdp::browser_protocol::dom::DescribeNodeParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::CreateIsolatedWorldParams;
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    EvaluateParams, ExecutionContextId, ReleaseObjectParams,
};
use serde::Deserialize;

use super::{Evaluated, Page, Point};
use crate::chromium::cdp::Session;
use crate::chromium::events::{Remote, decoded};
use crate::fault::Outcome;

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/focus.js"));
const MAX_FRAME_DEPTH: usize = 8;
const MAX_ORIGIN: usize = 300;

decoded! {
    Focus { on: On, corner: Point, width: f64, height: f64, viewport: Point, zoom: f64, origin: String }
    Found { value: Option<Focus> }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum On {
    Frame,
    Field(FieldKind),
}

impl Page {
    /// Waits until the page has been drawn once more. That is also when it moves the focus to an `autofocus` field.
    pub async fn next_frame(&self) -> Outcome<()> {
        let context = world_in(&self.session, &self.target).await?;
        let request = EvaluateParams {
            await_promise: Some(true),
            ..call("nextFrame", context)
        };
        self.session.send(request).await.map(drop)
    }

    pub async fn focused_field(&self) -> Outcome<Option<Field>> {
        let mut session = self.session.clone();
        let mut frame = self.target.clone();
        // The corner of the present frame on the screen, and the screen's pixels for each of the page's.
        let mut placement = None;
        for _ in 0..MAX_FRAME_DEPTH {
            let context = world_in(&session, &frame).await?;
            let Some(focus) = describe(&session, context).await? else {
                break;
            };
            let (outer, zoom) = placement.unwrap_or((focus.viewport, focus.zoom));
            let corner = Point {
                x: outer.x + focus.corner.x * zoom,
                y: outer.y + focus.corner.y * zoom,
            };
            if let On::Field(kind) = focus.on {
                let bounds = Rect {
                    x: corner.x as i32,
                    y: corner.y as i32,
                    width: (focus.width * zoom) as u32,
                    height: (focus.height * zoom) as u32,
                };
                let origin = clip(&focus.origin, MAX_ORIGIN).into_owned();
                return Ok(Some(Field {
                    bounds,
                    kind,
                    origin,
                }));
            }
            let Some(inner) = focused_frame(&session, context).await? else {
                break;
            };
            if let Some(own) = self.frames.lock().get(&inner) {
                session = own.clone();
            }
            frame = inner;
            placement = Some((corner, zoom));
        }
        Ok(None)
    }
}

async fn world_in(session: &Session, frame: &str) -> Outcome<ExecutionContextId> {
    let world = CreateIsolatedWorldParams {
        world_name: Some(format!("agora-focus-{frame}")),
        ..CreateIsolatedWorldParams::new(frame.to_owned())
    };
    Ok(session.send(world).await?.execution_context_id)
}

fn call(function: &str, context: ExecutionContextId) -> EvaluateParams {
    let source = format!("(() => {{ {SCRIPT}; return agora.{function}(); }})()");
    EvaluateParams {
        context_id: Some(context),
        silent: Some(true),
        ..EvaluateParams::new(source)
    }
}

async fn describe(session: &Session, context: ExecutionContextId) -> Outcome<Option<Focus>> {
    let request = EvaluateParams {
        return_by_value: Some(true),
        ..call("describeFocus", context)
    };
    let found: Evaluated<Found> = session.send_as(request).await?;
    Ok(found.result.value)
}

async fn focused_frame(session: &Session, context: ExecutionContextId) -> Outcome<Option<String>> {
    let element: Evaluated<Remote> = session.send_as(call("focusedElement", context)).await?;
    let Some(handle) = element.result.object_id else {
        return Ok(None);
    };
    let request = DescribeNodeParams {
        object_id: Some(handle.clone().into()),
        depth: Some(0),
        ..DescribeNodeParams::default()
    };
    let described = session.send(request);
    session.post(ReleaseObjectParams::new(handle));
    Ok(described.await?.node.frame_id.map(Into::into))
}
