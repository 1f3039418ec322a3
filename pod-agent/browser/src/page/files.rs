//! Puts files into a file input, or drops them on a point, and sees whether the page took them.

use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, ResolveNodeParams, SetFileInputFilesParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::input::DispatchDragEventType as DragStep;
use chromiumoxide_cdp::cdp::js_protocol::runtime::CallFunctionOnParams;
use chromiumoxide_types::{Command, Method, MethodId};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Action, Evaluated, Page, Point, World};
use crate::chromium::cdp::Session;
use crate::chromium::events::{Remote, decoded};
use crate::fault::{Fault, Outcome};

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/upload.js"));
/// A file manager offers to copy, link or move what is dragged from it.
const DRAG_OPERATIONS: i64 = 1 | 2 | 16;

decoded! {
    Takes { is_folder: bool, is_multiple: bool }
    Resolved { object: Remote }
}

/// The generated type leaves out an empty list of items, which Chromium requires.
#[derive(Serialize)]
struct DragEvent(Value);

impl Method for DragEvent {
    fn identifier(&self) -> MethodId {
        "Input.dispatchDragEvent".into()
    }
}

impl Command for DragEvent {
    type Response = IgnoredAny;
}

/// An element of a page, or an object that `page/upload.ts` made.
pub struct Handle<'a> {
    page: &'a Page,
    session: Session,
    id: String,
}

impl<'a> Handle<'a> {
    pub fn new(page: &'a Page, world: &World, id: String) -> Self {
        Self {
            page,
            session: world.session.clone(),
            id,
        }
    }

    /// The input through which the page is asking for files, if it is.
    pub async fn of_chooser(page: &'a Page) -> Outcome<Option<Self>> {
        let Some((session, node)) = page.activity().chooser.clone() else {
            return Ok(None);
        };
        let session = page.session.child(&session);
        let request = ResolveNodeParams::builder()
            .backend_node_id(BackendNodeId::new(node))
            .build();
        match page.attend(session.send_as::<Resolved, _>(request)).await {
            Ok(Resolved { object }) => Ok(object.object_id.map(|id| Self { page, session, id })),
            Err(Fault::Protocol { .. } | Fault::Gone) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    async fn run(&self, function: String, is_by_value: bool) -> Outcome<Remote> {
        let call = CallFunctionOnParams {
            object_id: Some(self.id.clone().into()),
            await_promise: Some(true),
            return_by_value: Some(is_by_value),
            ..CallFunctionOnParams::new(function)
        };
        Ok(self
            .page
            .attend(self.session.send_as::<Evaluated<Remote>, _>(call))
            .await?
            .result)
    }

    async fn call(&self, name: &str) -> Outcome<Value> {
        Ok(self
            .run(invocation(name), true)
            .await?
            .value
            .unwrap_or_default())
    }

    async fn watch(&self, name: &str) -> Outcome<Self> {
        let id = self
            .run(invocation(name), false)
            .await?
            .object_id
            .ok_or(Fault::Gone)?;
        Ok(Self {
            page: self.page,
            session: self.session.clone(),
            id,
        })
    }

    async fn outcome(self) -> Outcome<bool> {
        Ok(self
            .run("function () { return this.outcome(); }".into(), true)
            .await?
            .value
            == Some(Value::Bool(true)))
    }

    /// A page that answers its files with a dialog, or by moving on, has taken them.
    async fn has_taken(self) -> Outcome<bool> {
        Ok(Action::landed(self.outcome().await)?.unwrap_or(true))
    }

    pub async fn takes(&self) -> Outcome<Takes> {
        serde_json::from_value(self.call("takes").await?).map_err(|_| Fault::Gone)
    }

    pub async fn cancel(&self) -> Outcome<()> {
        self.call("cancel").await.map(drop)
    }

    pub async fn give_files(&self, paths: Vec<String>) -> Outcome<()> {
        let request = SetFileInputFilesParams {
            object_id: Some(self.id.clone().into()),
            ..SetFileInputFilesParams::new(paths)
        };
        Action::landed(self.page.attend(self.session.send(request)).await).map(drop)
    }

    /// Returns whether the input has the folder's files.
    pub async fn give_folder(&self, path: String) -> Outcome<bool> {
        let filling = self.watch("watchFolder").await?;
        self.give_files(vec![path]).await?;
        filling.has_taken().await
    }

    /// Drags files to `at`, which is on this element, and drops them if the page would have them.
    /// Returns whether it took them.
    pub async fn drop_files(&self, world: &World, at: Point, paths: Vec<String>) -> Outcome<bool> {
        let data = json!({ "items": [], "files": paths, "dragOperationsMask": DRAG_OPERATIONS });
        let drag = async |step: DragStep, at: Point| {
            let event = DragEvent(json!({ "type": step, "x": at.x, "y": at.y, "data": data }));
            self.page
                .attend(self.page.session.send(event))
                .await
                .map(drop)
        };
        self.page.check_reachable().await?;
        let dragging = self.watch("watchDrag").await?;
        // Many pages put up the element that takes the drop only once a drag has entered.
        for step in [
            DragStep::DragEnter,
            DragStep::DragOver,
            DragStep::DragOver,
            DragStep::DragOver,
        ] {
            drag(step, at).await?;
            world.call::<()>("drawn", ()).await?;
        }
        if !dragging.outcome().await? {
            drag(DragStep::DragOver, Point { x: -1.0, y: -1.0 }).await?;
            drag(DragStep::DragCancel, at).await?;
            return Ok(false);
        }
        let dropping = self.watch("watchDrop").await?;
        Action::landed(drag(DragStep::Drop, at).await)?;
        dropping.has_taken().await
    }
}

fn invocation(name: &str) -> String {
    format!("function () {{ {SCRIPT} return agora.{name}(this); }}")
}
