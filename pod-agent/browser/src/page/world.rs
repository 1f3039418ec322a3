//! Our scripts in one document, in a world of their own that the page's scripts cannot reach.
//!
//! A handle is good for one document only. Afterwards every call gives [`Fault::Gone`].

use std::collections::HashSet;
use std::sync::Arc;

use agora_api::{Code, Error};
use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, DescribeNodeParams, ResolveNodeParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::dom_debugger::GetEventListenersParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::CreateIsolatedWorldParams;
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams, ExecutionContextId,
    ReleaseObjectGroupParams, SerializationOptions, SerializationOptionsSerialization,
};
use futures::future::{join_all, try_join_all};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Page;
use crate::chromium::cdp::Session;
use crate::chromium::events::{Exception, Remote, decoded};
use crate::fault::{Fault, Outcome};

const SCRIPT: &str = concat!(
    "(() => {",
    include_str!(concat!(env!("OUT_DIR"), "/main.js")),
    "return agora; })()"
);
const INVOKE: &str = "function (...args) { return this.invoke(...args); }";
/// Handles that are let go after each reading.
const SCRATCH: &str = "agora-scratch";
const PRESSES: [&str; 7] = [
    "click",
    "dblclick",
    "mousedown",
    "mouseup",
    "pointerdown",
    "pointerup",
    "contextmenu",
];
const MAX_NEW_LISTENERS: usize = 4000;
const MAX_KNOWN_LISTENERS: usize = 50_000;

#[derive(Clone)]
pub struct World {
    page: Arc<Page>,
    pub session: Session,
    context: ExecutionContextId,
    /// Unlike a context's id, a handle cannot come to mean something else in the page's next process.
    scripts: String,
    /// The page's own handle to its document. Asked for listeners through ours, Chromium mixes the two
    /// worlds' objects, and sometimes crashes.
    document: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluated<T> {
    pub result: T,
    pub exception_details: Option<Exception>,
}

#[derive(Deserialize)]
struct ByValue {
    value: Option<Box<serde_json::value::RawValue>>,
}

/// Where to look for listeners.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Region {
    Nowhere,
    Document,
    /// The screen, and what has been added to the page.
    Parts,
}

decoded! {
    Listener { r#type: String, backend_node_id: Option<i64> }
    Listeners { listeners: Vec<Listener> }
    Resolved { object: Remote }
    Node { backend_node_id: i64, frame_id: Option<String> }
    Described { node: Node }
    Deep { deep_serialized_value: Hosts }
    Hosts { value: Vec<Serialized> }
    Serialized { value: Option<SerializedNode> }
    SerializedNode { backend_node_id: Option<i64>, shadow_root: Option<Box<Serialized>> }
}

impl<T> Evaluated<T> {
    /// The scripts throw a plain string to refuse.
    fn into_result(self) -> Outcome<T> {
        match self.exception_details {
            None => Ok(self.result),
            Some(thrown)
                if thrown
                    .exception
                    .as_ref()
                    .is_some_and(|value| value.r#type == "string") =>
            {
                Err(Fault::refused(thrown.print()))
            }
            Some(thrown) => Err(Error::new(
                Code::Internal,
                format!(
                    "could not read the page: {}",
                    agora_outline::clip(&thrown.print(), 400)
                ),
            )
            .into()),
        }
    }
}

fn by_value(value: impl Serialize) -> CallArgument {
    CallArgument {
        value: Some(json!(value)),
        ..CallArgument::default()
    }
}

async fn describe(session: &Session, handle: Option<String>) -> Outcome<Node> {
    let request = DescribeNodeParams {
        object_id: handle.map(Into::into),
        depth: Some(0),
        ..DescribeNodeParams::default()
    };
    Ok(session.send_as::<Described, _>(request).await?.node)
}

impl World {
    /// `session` is that of the nearest frame with a process of its own.
    pub async fn install(page: &Arc<Page>, session: Session, frame: &str) -> Outcome<Self> {
        // Frames of one process would share a world of one name, and with it their nodes' prototypes.
        let named = CreateIsolatedWorldParams {
            world_name: Some(format!("agora-{frame}")),
            ..CreateIsolatedWorldParams::new(frame.to_owned())
        };
        let context = page.attend(session.send(named)).await?.execution_context_id;
        let evaluate = |source: &str| {
            session.send_as::<Evaluated<Remote>, _>(EvaluateParams {
                context_id: Some(context),
                ..EvaluateParams::new(source)
            })
        };
        let (scripts, document) = (evaluate(SCRIPT), evaluate("document"));
        let scripts = page
            .attend(scripts)
            .await?
            .into_result()?
            .object_id
            .ok_or(Fault::Gone)?;
        let ours = page.attend(document).await?.into_result()?.object_id;
        let node = page.attend(describe(&session, ours)).await?.backend_node_id;
        let theirs = ResolveNodeParams::builder()
            .backend_node_id(BackendNodeId::new(node))
            .build();
        let document = page
            .attend(session.send_as::<Resolved, _>(theirs))
            .await?
            .object
            .object_id
            .ok_or(Fault::Gone)?;
        Ok(Self {
            page: page.clone(),
            session,
            context,
            scripts,
            document,
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.scripts == other.scripts
    }

    fn invocation(
        &self,
        method: &str,
        arguments: impl IntoIterator<Item = CallArgument>,
    ) -> CallFunctionOnParams {
        CallFunctionOnParams {
            object_id: Some(self.scripts.clone().into()),
            arguments: Some([by_value(method)].into_iter().chain(arguments).collect()),
            await_promise: Some(true),
            silent: Some(true),
            object_group: Some(SCRATCH.into()),
            ..CallFunctionOnParams::new(INVOKE)
        }
    }

    async fn run<T: DeserializeOwned>(&self, invocation: CallFunctionOnParams) -> Outcome<T> {
        self.page
            .attend(self.session.send_as::<Evaluated<T>, _>(invocation))
            .await?
            .into_result()
    }

    /// Calls one of the methods of `page/main.ts`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        argument: impl Serialize,
    ) -> Outcome<T> {
        let invocation = CallFunctionOnParams {
            return_by_value: Some(true),
            ..self.invocation(method, [by_value(argument)])
        };
        let ByValue { value } = self.run(invocation).await?;
        serde_json::from_str(value.as_ref().map_or("null", |json| json.get())).map_err(|error| {
            Fault::Protocol {
                method: method.into(),
                message: error.to_string(),
            }
        })
    }

    /// Calls a method that returns an element or null. The handle lasts until the next reading.
    pub async fn handle(&self, method: &str, argument: impl Serialize) -> Outcome<Option<String>> {
        Ok(self
            .run::<Remote>(self.invocation(method, [by_value(argument)]))
            .await?
            .object_id)
    }

    pub fn release_handles(&self) {
        self.session.post(ReleaseObjectGroupParams::new(SCRATCH));
    }

    /// The id of the frame that an `<iframe>` holds.
    pub async fn frame_in(&self, number: u32) -> Outcome<Option<String>> {
        let owner = self.handle("resolve", number).await?;
        Ok(self
            .page
            .attend(describe(&self.session, owner))
            .await?
            .frame_id)
    }

    /// Tells the scripts which elements listen for presses, apart from those already `known`.
    pub async fn reveal_listeners(&self, known: &mut HashSet<i64>, is_fresh: bool) -> Outcome<()> {
        let region = self.call("whereToListen", is_fresh).await?;
        let regions = match region {
            Region::Nowhere => return Ok(()),
            Region::Document => vec![self.document.clone()],
            Region::Parts => {
                let nodes = self
                    .nodes("partsToSearch")
                    .await?
                    .into_iter()
                    .filter_map(|node| node.backend_node_id);
                self.resolve(&nodes.collect::<Vec<_>>(), None).await?
            }
        };
        let ask = |region: String| {
            let request = GetEventListenersParams {
                object_id: region.into(),
                depth: Some(-1),
                pierce: Some(true),
            };
            self.session.send_as::<Listeners, _>(request)
        };
        let found = self
            .page
            .attend(try_join_all(regions.into_iter().map(ask)))
            .await?;
        let listeners = found.into_iter().flat_map(|found| found.listeners);
        let pressable = listeners.filter(|listener| PRESSES.contains(&&*listener.r#type));
        let nodes: HashSet<i64> = pressable
            .filter_map(|listener| listener.backend_node_id)
            .collect();
        if matches!(region, Region::Document) || known.len() > MAX_KNOWN_LISTENERS {
            known.retain(|node| nodes.contains(node));
        }
        let mut new: Vec<i64> = nodes.difference(known).copied().collect();
        new.sort_unstable();
        new.truncate(MAX_NEW_LISTENERS);
        self.hand_over("markListeners", &new).await?;
        known.extend(&new);
        Ok(())
    }

    /// Gives the scripts any closed shadow roots among the elements that they suspect. Returns whether there were any.
    pub async fn reveal_closed_roots(&self) -> Outcome<bool> {
        let hosts = self.nodes("takeSuspects").await?;
        let roots: Vec<i64> = hosts
            .into_iter()
            .filter_map(|host| host.shadow_root?.value?.backend_node_id)
            .collect();
        self.hand_over("adoptRoots", &roots).await?;
        self.release_handles();
        Ok(!roots.is_empty())
    }

    /// Calls a method that returns a list of elements, and describes them as the debugger sees them.
    async fn nodes(&self, method: &str) -> Outcome<Vec<SerializedNode>> {
        let options = SerializationOptions {
            serialization: SerializationOptionsSerialization::Deep,
            max_depth: Some(1),
            additional_parameters: Some(json!({ "maxNodeDepth": 0, "includeShadowTree": "none" })),
        };
        let request = CallFunctionOnParams {
            serialization_options: Some(options),
            ..self.invocation(method, [])
        };
        let nodes = self.run::<Deep>(request).await?.deep_serialized_value.value;
        Ok(nodes.into_iter().filter_map(|node| node.value).collect())
    }

    /// Handles to nodes in `context`, or else in the page's own world.
    async fn resolve(
        &self,
        nodes: &[i64],
        context: Option<ExecutionContextId>,
    ) -> Outcome<Vec<String>> {
        let resolve = |node: &i64| {
            self.session.send_as::<Resolved, _>(ResolveNodeParams {
                node_id: None,
                backend_node_id: Some(BackendNodeId::new(*node)),
                object_group: Some(SCRATCH.into()),
                execution_context_id: context,
            })
        };
        let resolved = self
            .page
            .attend(async { Ok(join_all(nodes.iter().map(resolve)).await) })
            .await?;
        Ok(resolved
            .into_iter()
            .filter_map(|node| node.ok()?.object.object_id)
            .collect())
    }

    async fn hand_over(&self, method: &str, nodes: &[i64]) -> Outcome<()> {
        if nodes.is_empty() {
            return Ok(());
        }
        let handles = self.resolve(nodes, Some(self.context)).await?.into_iter();
        let arguments = handles.map(|handle| CallArgument {
            object_id: Some(handle.into()),
            ..CallArgument::default()
        });
        self.run::<Remote>(self.invocation(method, arguments))
            .await
            .map(drop)
    }
}
