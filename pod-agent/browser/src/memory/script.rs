//! Installs `page/keeper.ts` in every document, and calls it.

use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, DescribeNodeParams, ResolveNodeParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, ScriptIdentifier,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    AddBindingParams, CallFunctionOnParams, EvaluateParams, ExecutionContextId,
    ReleaseObjectGroupParams,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::{Area, Context};
use crate::chromium::cdp::Session;
use crate::chromium::events::{Remote, decoded};
use crate::fault::{Fault, Outcome};

/// The function through which the script reports.
pub const BINDING: &str = "agoraKeep";
const WORLD: &str = "agora-keeper";
const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/keeper.js"));

decoded! {
    Returned { result: Remote }
    Resolved { object: Remote }
    ShadowRoot { backend_node_id: i64 }
    Host { shadow_roots: Option<Vec<ShadowRoot>> }
    Described { node: Host }
}

fn on_new_document(source: String) -> AddScriptToEvaluateOnNewDocumentParams {
    let script = AddScriptToEvaluateOnNewDocumentParams::new(source);
    AddScriptToEvaluateOnNewDocumentParams {
        world_name: Some(WORLD.into()),
        ..script
    }
}

/// A context's id may have passed to one of the page's own in a new process, so the call checks where it is.
fn invocation(method: &str, arguments: &Value) -> String {
    format!("typeof {BINDING} === 'function' ? agora.{method}(...{arguments}) : undefined")
}

/// Call this before the target is let run.
pub fn install(session: &Session) {
    session.post(AddBindingParams {
        execution_context_name: Some(WORLD.into()),
        ..AddBindingParams::new(BINDING)
    });
    session.post(on_new_document(SCRIPT.into()));
}

/// Has each new document of the area start with its saved storage, until the returned script is removed.
pub fn seed(
    session: &Session,
    Area { area, items }: &Area,
) -> impl Future<Output = Outcome<ScriptIdentifier>> + use<> {
    let added = session.send(on_new_document(invocation("seed", &json!([area, items]))));
    async { Ok(added.await?.identifier) }
}

fn evaluation(context: &Context, method: &str, arguments: &Value) -> EvaluateParams {
    let context_id = Some(ExecutionContextId::new(context.id));
    EvaluateParams {
        context_id,
        silent: Some(true),
        ..EvaluateParams::new(invocation(method, arguments))
    }
}

/// Sends the call now. The future only waits for it to end.
pub fn call(
    browser: &Session,
    context: &Context,
    method: &str,
    arguments: Value,
) -> impl Future<Output = ()> + use<> {
    let reply = browser
        .child(&context.session)
        .send_as::<IgnoredAny, _>(evaluation(context, method, &arguments));
    async { drop(reply.await) }
}

/// Gives the script the closed shadow root of the element that it asks about, if there is one.
pub async fn open_closed_root(browser: Session, context: Context) -> Outcome<()> {
    let session = browser.child(&context.session);
    let group = format!("{WORLD}-{:?}", tokio::task::id());
    let opening = async {
        let asking = EvaluateParams {
            object_group: Some(group.clone()),
            ..evaluation(&context, "takeHost", &json!([]))
        };
        let host = session
            .send_as::<Returned, _>(asking)
            .await?
            .result
            .object_id
            .ok_or(Fault::Gone)?;
        let described = session.send_as::<Described, _>(
            DescribeNodeParams::builder()
                .object_id(host)
                .depth(0)
                .build(),
        );
        let Some(root) = described
            .await?
            .node
            .shadow_roots
            .and_then(|mut roots| roots.pop())
        else {
            return Ok(());
        };
        let resolving = ResolveNodeParams {
            node_id: None,
            backend_node_id: Some(BackendNodeId::new(root.backend_node_id)),
            object_group: Some(group.clone()),
            execution_context_id: Some(ExecutionContextId::new(context.id)),
        };
        let root = session
            .send_as::<Resolved, _>(resolving)
            .await?
            .object
            .object_id
            .ok_or(Fault::Gone)?;
        let adopting = CallFunctionOnParams::new("function () { agora.adoptRoot(this); }");
        session
            .send_as::<IgnoredAny, _>(CallFunctionOnParams {
                object_id: Some(root.into()),
                ..adopting
            })
            .await?;
        Ok(())
    };
    let outcome = opening.await;
    session.post(ReleaseObjectGroupParams::new(group));
    outcome
}
