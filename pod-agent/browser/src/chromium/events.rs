//! The protocol events in use, with only the fields in use. The generated types require fields
//! that a live Chromium leaves out.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::HeaderEntry;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::wire::decode;

macro_rules! events {
    ($($variant:ident($params:ty) = $method:literal,)*) => {
        #[derive(Debug)]
        pub enum Event {
            $($variant($params),)*
        }

        impl Event {
            pub fn decode(method: &str, params: &RawValue) -> Option<Self> {
                let event = match method {
                    $($method => decode(params.get()).map(Self::$variant),)*
                    _ => return None,
                };
                event.inspect_err(|error| tracing::debug!(method, %error, "skipped an event")).ok()
            }
        }
    };
}

events! {
    Attached(Attached) = "Target.attachedToTarget",
    Detached(Detached) = "Target.detachedFromTarget",
    TargetMade(TargetChanged) = "Target.targetCreated",
    TargetGone(OfTarget) = "Target.targetDestroyed",
    TargetChanged(TargetChanged) = "Target.targetInfoChanged",
    Crashed(Nothing) = "Inspector.targetCrashed",
    Revived(Nothing) = "Inspector.targetReloadedAfterCrash",
    DownloadBegan(DownloadBegan) = "Browser.downloadWillBegin",
    DownloadMoved(DownloadMoved) = "Browser.downloadProgress",
    NavigationRequested(NavigationRequested) = "Page.frameRequestedNavigation",
    Navigated(Navigated) = "Page.frameNavigated",
    NavigatedInPlace(NavigatedInPlace) = "Page.navigatedWithinDocument",
    Parsed(Nothing) = "Page.domContentEventFired",
    StoppedLoading(InFrame) = "Page.frameStoppedLoading",
    WindowOpening(Opening) = "Page.windowOpen",
    DialogOpened(Dialog) = "Page.javascriptDialogOpening",
    DialogClosed(DialogClosed) = "Page.javascriptDialogClosed",
    ChooserOpened(Chooser) = "Page.fileChooserOpened",
    Requested(Requested) = "Network.requestWillBeSent",
    Responded(Responded) = "Network.responseReceived",
    Received(OfRequest) = "Network.dataReceived",
    Finished(OfRequest) = "Network.loadingFinished",
    Failed(Failed) = "Network.loadingFailed",
    Intercepted(Paused) = "Fetch.requestPaused",
    InterceptedUnread(OfRequest) = "Agora.requestPausedUnread",
    Challenged(Challenged) = "Fetch.authRequired",
    SocketSent(OfRequest) = "Network.webSocketFrameSent",
    SocketReceived(OfRequest) = "Network.webSocketFrameReceived",
    ItemAdded(ItemChanged) = "DOMStorage.domStorageItemAdded",
    ItemUpdated(ItemChanged) = "DOMStorage.domStorageItemUpdated",
    ItemRemoved(ItemChanged) = "DOMStorage.domStorageItemRemoved",
    ItemsCleared(ItemChanged) = "DOMStorage.domStorageItemsCleared",
    DatabaseWritten(OfStorage) = "Storage.indexedDBContentUpdated",
    DatabasesChanged(OfStorage) = "Storage.indexedDBListUpdated",
    Logged(Logged) = "Runtime.consoleAPICalled",
    BindingCalled(BindingCalled) = "Runtime.bindingCalled",
    Remarked(Remarked) = "Log.entryAdded",
    Threw(Threw) = "Runtime.exceptionThrown",
}

/// Declares structs that decode from the protocol's camelCase.
macro_rules! decoded {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $(pub $field: $type,)*
        }
    )*};
}
pub(crate) use decoded;

decoded! {
    Nothing {}
    Target {
        target_id: String,
        r#type: String,
        url: String,
        title: String,
        opener_id: Option<String>,
        can_access_opener: Option<bool>,
        browser_context_id: Option<String>,
        embedder_data: Option<InStrip>,
    }
    /// Only a tab's target has this, and not that of the page in it.
    InStrip { tab_active: Option<bool> }
    Attached { session_id: String, target_info: Target }
    Detached { session_id: String }
    TargetChanged { target_info: Target }
    OfTarget { target_id: String }
    DownloadBegan { frame_id: String, guid: String, suggested_filename: String }
    DownloadMoved { guid: String, state: String }
    NavigationRequested { frame_id: String, url: String, reason: String, disposition: String }
    Frame { id: String, parent_id: Option<String>, url: String, unreachable_url: Option<String> }
    Navigated { frame: Frame }
    NavigatedInPlace { frame_id: String }
    InFrame { frame_id: String }
    Opening { url: String, user_gesture: bool }
    Dialog { r#type: String, message: String, default_prompt: Option<String> }
    DialogClosed { result: bool }
    Chooser { backend_node_id: Option<i64> }
    Request { method: String, url: String }
    Requested { request_id: String, loader_id: String, frame_id: Option<String>, r#type: Option<String>, request: Request, redirect_response: Option<Response> }
    Response { url: String, status: u16, headers: HashMap<String, String> }
    Responded { request_id: String, response: Response }
    OfRequest { request_id: String }
    BodyPart { bytes: Option<String> }
    PausedRequest { method: String, url: String, headers: HashMap<String, String>, post_data_entries: Option<Vec<BodyPart>> }
    /// A request that Chromium is holding, or with a status or an error, its response.
    Paused {
        request_id: String,
        frame_id: String,
        resource_type: String,
        request: Box<PausedRequest>,
        network_id: Option<String>,
        redirected_request_id: Option<String>,
        response_status_code: Option<u16>,
        response_error_reason: Option<String>,
        response_headers: Option<Vec<HeaderEntry>>,
    }
    StorageId { storage_key: Option<String>, is_local_storage: bool }
    ItemChanged { storage_id: StorageId, key: Option<String> }
    OfStorage { storage_key: String }
    Failed { request_id: String, error_text: String }
    Challenge { source: Option<String>, origin: String }
    Challenged { request_id: String, auth_challenge: Challenge }
    Property { name: String, value: Option<String> }
    Preview { properties: Vec<Property> }
    /// A JavaScript value, or a handle to one.
    Remote {
        r#type: String,
        value: Option<Value>,
        description: Option<String>,
        object_id: Option<String>,
        preview: Option<Preview>,
    }
    Logged { r#type: String, args: Vec<Remote> }
    BindingCalled { name: String, payload: String, execution_context_id: i64 }
    Remark { text: String }
    Remarked { entry: Remark }
    Exception { text: String, exception: Option<Remote> }
    Threw { exception_details: Exception }
}

impl Remote {
    /// The value as a console would print it.
    pub fn print(&self) -> String {
        match (&self.value, &self.preview, &self.description) {
            (Some(Value::String(text)), ..) => text.clone(),
            (Some(value), ..) => value.to_string(),
            (_, Some(preview), Some(kind)) if !kind.contains('\n') => {
                let field = |Property { name, value }: &Property| {
                    format!("{name}: {}", value.as_deref().unwrap_or("…"))
                };
                format!(
                    "{kind} {{{}}}",
                    preview
                        .properties
                        .iter()
                        .map(field)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            (.., Some(description)) => description.clone(),
            _ if self.r#type == "object" => "null".into(),
            _ => self.r#type.clone(),
        }
    }
}

impl Exception {
    pub fn print(&self) -> String {
        self.exception
            .as_ref()
            .map_or_else(|| self.text.clone(), Remote::print)
    }
}
