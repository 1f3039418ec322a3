//! What each command of a client comes to. These rules do no IO.

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::message::{Command, Refusal};
use super::targets::{Filter, text};
use super::{methods, trace};
use crate::address;

/// The session that a command was sent to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    /// The browser, or a tab as distinct from its page. Agora answers for these.
    Browser,
    /// A page, frame or worker with the workspace's logins.
    Shared,
    /// One in a context that the cursor has to itself.
    Isolated,
}

#[derive(Debug, PartialEq)]
pub enum Order {
    /// It goes to its session as it is.
    Pass,
    /// It goes to its session with these parameters.
    PassAs(Value),
    /// It goes to the browser with these parameters.
    AskBrowser(Value),
    /// It succeeds and does nothing. Clients send it unasked, and would give up at a refusal.
    Ignore,

    Discover(Option<Filter>),
    AutoAttach(Option<AutoAttach>),
    ListTargets(Filter),
    /// `None` stands for the session's own target, here and below.
    Describe(Option<String>),
    Attach(String),
    Detach(String),
    Open(Opening),
    Show(Option<String>),
    Close(String),
    FindWindow(Option<String>),

    NewContext {
        ends_with_client: bool,
    },
    ListContexts,
    EndContext(String),

    HearOfDownloads(bool),
    CancelDownload(Value),
    GetDownload(String),
    ServeTrace,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AutoAttach {
    pub filter: Filter,
    /// Whether a new page waits until the client has set it up.
    pub holds_new_pages: bool,
}

#[derive(Debug, PartialEq)]
pub struct Opening {
    pub url: String,
    /// `None` is the context with the workspace's logins.
    pub context: Option<String>,
    pub is_background: bool,
    pub is_for_tab: bool,
}

/// The contexts that a client may name.
pub struct Contexts {
    pub shared: Option<String>,
    pub own: Vec<String>,
}

impl Contexts {
    /// The cursor's own context that `params` name, or `None` for the shared one.
    fn named_in(&self, params: &Value) -> Result<Option<String>, Refusal> {
        let named: Option<String> = field(params, "browserContextId")?;
        match named {
            Some(id) if self.own.contains(&id) => Ok(Some(id)),
            Some(id) if self.shared.as_ref() != Some(&id) => {
                Err(Refusal::invalid("Failed to find browser context with id"))
            }
            Some(_) | None => Ok(None),
        }
    }
}

/// `contexts` is called only for the few commands that can name one.
pub fn judge(
    command: &Command,
    place: Place,
    contexts: impl FnOnce() -> Contexts,
) -> Result<Order, Refusal> {
    let method = command.method.as_str();
    if methods::is_listed(method) {
        return match place {
            Place::Browser if method == "Runtime.runIfWaitingForDebugger" => Ok(Order::Ignore),
            Place::Browser if method == "Emulation.getScreenInfos" => {
                Ok(Order::AskBrowser(command.read_params()?))
            }
            Place::Browser => Err(Refusal::unlisted(method, "for the whole browser")),
            Place::Shared | Place::Isolated => judge_for_page(command, place),
        };
    }
    match method.split_once('.') {
        Some(("Target", _)) => judge_for_targets(method, command.read_params()?, place, contexts()),
        Some(("Browser" | "Storage" | "Agora", _)) => {
            judge_for_browser(method, command.read_params()?, &contexts())
        }
        _ => Err(Refusal::unlisted(method, "at all")),
    }
}

fn judge_for_page(command: &Command, place: Place) -> Result<Order, Refusal> {
    let rewrite: fn(&mut Value) -> Result<(), Refusal> = match command.method.as_str() {
        "Network.clearBrowserCookies" if place == Place::Shared => return Err(signs_all_out()),
        // Downloads stay where they are, and a tab that is out of focus would lose its cursor's input.
        "Page.setDownloadBehavior" | "Emulation.setFocusEmulationEnabled" => {
            return Ok(Order::Ignore);
        }
        "IO.read" | "IO.close" if command.read_params()?["handle"] == trace::HANDLE => {
            return Ok(Order::ServeTrace);
        }
        "Page.bringToFront" => return Ok(Order::Show(None)),
        "Page.navigate" | "Fetch.continueRequest" | "Network.loadNetworkResource" => check_url,
        "Page.addScriptToEvaluateOnNewDocument" => keep_script_to_web,
        "Storage.clearDataForOrigin" | "Storage.clearDataForStorageKey" => check_site,
        "Input.dispatchDragEvent" => check_drag,
        "Input.dispatchKeyEvent" => keep_key_in_page,
        "Input.synthesizeScrollGesture" => keep_scroll_short,
        "Tracing.start" => trace::narrow,
        // Its files are checked next.
        "DOM.setFileInputFiles" => |_| Ok(()),
        _ => return Ok(Order::Pass),
    };
    let mut params = command.read_params()?;
    rewrite(&mut params)?;
    Ok(Order::PassAs(params))
}

fn judge_for_targets(
    method: &str,
    params: Value,
    place: Place,
    contexts: Contexts,
) -> Result<Order, Refusal> {
    let target = || field::<String>(&params, "targetId");
    let filter = || Ok(field::<Option<Filter>>(&params, "filter")?.unwrap_or_default());
    let is_on = |name| params[name] == true;
    Ok(match method {
        "Target.setAutoAttach" if is_on("autoAttach") && !is_on("flatten") => {
            return Err(must_be_flat());
        }
        "Target.attachToTarget" if !is_on("flatten") => return Err(must_be_flat()),
        "Target.setAutoAttach" if place != Place::Browser => Order::PassAs(params),
        "Target.setAutoAttach" => {
            let wanted = AutoAttach {
                filter: filter()?,
                holds_new_pages: is_on("waitForDebuggerOnStart"),
            };
            Order::AutoAttach(is_on("autoAttach").then_some(wanted))
        }
        "Target.setDiscoverTargets" => Order::Discover(is_on("discover").then_some(filter()?)),
        "Target.getTargets" => Order::ListTargets(filter()?),
        "Target.getTargetInfo" => Order::Describe(field(&params, "targetId")?),
        "Target.attachToTarget" => Order::Attach(target()?),
        "Target.attachToBrowserTarget" => Order::Attach(super::targets::BROWSER.into()),
        "Target.detachFromTarget" => Order::Detach(field(&params, "sessionId")?),
        "Target.activateTarget" => Order::Show(Some(target()?)),
        "Target.closeTarget" => Order::Close(target()?),
        "Target.createTarget" => Order::Open(Opening {
            url: match field::<String>(&params, "url")?.as_str() {
                "" => address::BLANK.into(),
                url => address::parse_absolute(url).map_err(Refusal::new)?,
            },
            context: contexts.named_in(&params)?,
            is_background: is_on("background"),
            is_for_tab: is_on("forTab"),
        }),
        "Target.createBrowserContext" => {
            let is_set = |name| !params[name].is_null() && params[name] != "";
            if is_set("proxyServer")
                || is_set("proxyBypassList")
                || is_set("originsWithUniversalNetworkAccess")
            {
                return Err(Refusal::new(
                    "a context cannot have a proxy or network access of its own, as the workspace's network rules apply to all",
                ));
            }
            Order::NewContext {
                ends_with_client: is_on("disposeOnDetach"),
            }
        }
        "Target.getBrowserContexts" => Order::ListContexts,
        "Target.disposeBrowserContext" => match contexts.named_in(&params)? {
            Some(own) => Order::EndContext(own),
            None => return Err(Refusal::new("the default context cannot be disposed of")),
        },
        _ => return Err(Refusal::unlisted(method, "at all")),
    })
}

fn judge_for_browser(method: &str, params: Value, contexts: &Contexts) -> Result<Order, Refusal> {
    let is_shared = contexts.named_in(&params)?.is_none();
    Ok(match method {
        "Storage.clearCookies" if is_shared => return Err(signs_all_out()),
        "Browser.grantPermissions" | "Browser.setPermission"
            if is_shared && params["origin"].as_str().is_none_or(str::is_empty) =>
        {
            return Err(Refusal::new(
                "name an origin, or use a new context: other cursors' sites would get this permission too",
            ));
        }
        "Browser.getVersion"
        | "Browser.getWindowBounds"
        | "Browser.grantPermissions"
        | "Browser.resetPermissions"
        | "Browser.setPermission"
        | "Storage.clearCookies"
        | "Storage.getCookies"
        | "Storage.setCookies" => Order::AskBrowser(params),
        "Browser.getWindowForTarget" => Order::FindWindow(field(&params, "targetId")?),
        // The workspace lays out its windows. A page's size is set by emulation all the same.
        "Browser.setWindowBounds" | "Browser.setContentsSize" => Order::Ignore,
        "Browser.setDownloadBehavior" => Order::HearOfDownloads(params["eventsEnabled"] == true),
        "Browser.cancelDownload" => Order::CancelDownload(params),
        "Agora.getDownload" => Order::GetDownload(field(&params, "guid")?),
        _ => return Err(Refusal::unlisted(method, "at all")),
    })
}

pub fn field<'a, T: Deserialize<'a>>(params: &'a Value, name: &str) -> Result<T, Refusal> {
    T::deserialize(&params[name]).map_err(|error| Refusal::invalid(format!("{name}: {error:.200}")))
}

fn signs_all_out() -> Refusal {
    Refusal::new(
        "clearing all cookies would sign every cursor out; delete those of one site, or use a new context",
    )
}

fn must_be_flat() -> Refusal {
    Refusal::invalid("Agora has only flat sessions; pass flatten: true")
}

fn check_url(params: &mut Value) -> Result<(), Refusal> {
    if let Some(url) = field::<Option<String>>(params, "url")? {
        params["url"] = address::parse_absolute(&url).map_err(Refusal::new)?.into();
    }
    Ok(())
}

/// Chromium takes anything that is not a site's origin to mean all sites.
fn check_site(params: &mut Value) -> Result<(), Refusal> {
    for name in ["origin", "storageKey"] {
        let Some(site) = field::<Option<String>>(params, name)? else {
            continue;
        };
        match Url::parse(&site) {
            Ok(url) if matches!(url.scheme(), "http" | "https") && !site.contains('*') => {
                params[name] = url.as_str().into()
            }
            _ => return Err(signs_all_out()),
        }
    }
    Ok(())
}

/// Chromium opens what is dropped on a page that does not take it, in a tab of its own.
fn check_drag(params: &mut Value) -> Result<(), Refusal> {
    let files: Option<Vec<String>> = field(&params["data"], "files")?;
    let items: Vec<Value> = field(&params["data"], "items")?;
    let is_inside = |line: &str| Url::parse(line).is_ok_and(|url| address::is_inside(url.as_str()));
    let mut lines = items.iter().flat_map(|item| text(item, "data").lines());
    if files.is_some_and(|files| !files.is_empty()) || lines.any(is_inside) {
        return Err(Refusal::new(
            "a dropped file could open as a file: page; use a file input, or the tool browser_upload",
        ));
    }
    Ok(())
}

/// A client is detached as a person's `file:` or `chrome:` page sets out, but that page may arrive first.
fn keep_script_to_web(params: &mut Value) -> Result<(), Refusal> {
    const GUARD: &str =
        "if (/^(file|devtools|chrome|chrome-(?!error).*):/.test(location.protocol)) throw 0;";
    let source: String = field(params, "source")?;
    let is_strict = source.trim_start().get(1..11) == Some("use strict");
    let directive = if is_strict { r#""use strict";"# } else { "" };
    if !source.is_empty() {
        params["source"] = format!("{directive}{GUARD}{source}").into();
    }
    Ok(())
}

/// A key with a native code goes on to the browser's own shortcuts, which close windows and open its settings.
fn keep_key_in_page(params: &mut Value) -> Result<(), Refusal> {
    params["nativeVirtualKeyCode"] = 0.into();
    Ok(())
}

/// Chromium cannot cut a gesture short for a takeover, so each is made to last a second at most.
fn keep_scroll_short(params: &mut Value) -> Result<(), Refusal> {
    if field::<Option<u64>>(params, "repeatCount")?.unwrap_or(0) > 0 {
        return Err(Refusal::invalid("repeatCount: send each scroll by itself"));
    }
    let mut pixels = 0.0;
    for name in ["xDistance", "yDistance", "xOverscroll", "yOverscroll"] {
        pixels += field::<Option<f64>>(params, name)?.unwrap_or(0.0).abs();
    }
    let speed = field::<Option<f64>>(params, "speed")?.unwrap_or(800.0);
    params["speed"] = (speed.max(pixels) as i32).into();
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judged(place: Place, method: &str, params: &str) -> Result<Order, Refusal> {
        let text = format!(r#"{{"id":1,"method":"{method}","params":{params}}}"#);
        let contexts = || Contexts {
            shared: Some("shared".into()),
            own: vec!["own".into()],
        };
        judge(&Command::parse(&text.into()).unwrap(), place, contexts)
    }

    #[test]
    fn a_method_that_nobody_has_judged_is_refused_on_every_session() {
        for place in [Place::Browser, Place::Shared, Place::Isolated] {
            for method in ["Page.new", "Target.new", "Browser.close", "New.enable", ""] {
                assert!(judged(place, method, "{}").is_err(), "{method}");
            }
        }
    }

    #[test]
    fn the_address_that_was_checked_is_the_only_one_that_is_sent() {
        let twice = r#"{"url":"file:///etc","\u0075rl":" HTTP://a"}"#;
        let order = judged(Place::Shared, "Page.navigate", twice);
        assert_eq!(order, Ok(Order::PassAs(json!({"url": "http://a/"}))));
    }

    #[test]
    fn only_a_context_of_ones_own_can_be_emptied() {
        let clear = |params| judged(Place::Isolated, "Storage.clearCookies", params).is_ok();
        assert!(clear(r#"{"browserContextId":"own"}"#));
        assert!(!clear(r#"{"browserContextId":"shared"}"#));
        assert!(!clear(r#"{"browserContextId":"anothers"}"#));
        assert!(!clear("{}"));
    }
}
