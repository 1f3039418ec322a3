//! What the log stores of a CDP client's commands.
//!
//! A client sends many commands for each thing that its script does. Those that only look or set up are left out, and a
//! run of like ones, such as the move, press and release of a click, is one action.

use agora_api::tools::Arguments;
use agora_api::{Code, LoggedAction, TypedInto};
use agora_credentials::HIDDEN;
use serde_json::{Value, json};

use super::calls::Author;
use super::cutting::Cleaner;
use super::keys::is_command;
use super::patterns::{hide_in_script, mentions_secret};

/// A method whose name begins with one of these only looks, or says what its client wants to hear.
const PASSIVE: &str = "attach can collect createIsolatedWorld describe detach disable discard enable get hide highlight \
    push query read release request resolve screencast scrollIntoView search setAutoAttach setDiscover \
    setDownloadBehavior setIntercept setLifecycle take";
/// What these give is a login.
const READS_LOGINS: [&str; 3] = ["Cookies", "DOMStorageItems", "Credential"];
/// Parameters that are stored. Any other may be a cookie, a header or a body.
const PLAIN: &str = "accept button clickCount clip deltaX deltaY entryId files format height ignoreCache method modifiers name origin \
    permissions type url width x y";
/// Parameters that mean nothing once their connection has closed.
const TRANSIENT: &str = "browserContextId contextId executionContextId frameId nodeId objectId referrerPolicy requestId targetId";
/// The scripts by which Playwright finds and checks elements begin with one of these.
const STARTS_OF_HELPERS: [&str; 5] = [
    "(injected",
    "([injected",
    "async ([injected",
    "(function inPagePrepareForScreenshots",
    "window.__pwCleanupScreenshot",
];
/// These are Playwright's too.
const SMALL_HELPERS: [&str; 9] = [
    "",
    "(r) => r.element",
    "(r) => ({ log: r.log, success: r.success, box: r.box })",
    "(r) => ({ log: r.log, success: r.success })",
    "(h) => h.stop()",
    "(h) => h.result",
    "() => ({ width: innerWidth, height: innerHeight })",
    "() => document.title",
    "document.fonts.ready",
];
const HELPERS: &str =
    "This looks like Playwright's or Puppeteer's own work, such as finding an element.";
const HELPER_BYTES: usize = 80;
/// Larger parameters and results are not parsed.
const PARSED_BYTES: usize = 1 << 20;

/// Whether a command is logged when it is allowed. A refused one is too, unless it only asks for events.
pub fn is_action(method: &str) -> bool {
    let name = method.split_once('.').map_or(method, |(_, name)| name);
    let mut passive = PASSIVE.split_whitespace();
    READS_LOGINS.iter().any(|ending| name.contains(ending))
        || !passive.any(|start| name.starts_with(start)) && method != "IO.close"
}

/// The kinds of command of which a run is one action.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Run {
    Mouse,
    /// The release that ends a run of the mouse.
    EndOfClick,
    Characters,
    /// A key that types nothing going down, and the release that ends that run.
    Key,
    EndOfKey,
    Helpers,
}

/// A command that has begun, or a run of them. It is fit to be stored at any moment.
pub struct CommandEntry {
    pub action: LoggedAction,
    run: Option<Run>,
    /// The text of `Input.insertText`, until its field is known.
    held_back: Option<String>,
}

/// What is under the pointer or has the focus, as a command is about to be sent there.
pub struct Aim {
    pub label: String,
    pub typed_into: TypedInto,
}

/// What a command is about to act on, if that is worth asking its page.
pub enum Question {
    At { x: f64, y: f64 },
    Focus,
}

impl CommandEntry {
    pub fn begin(author: &Author, method: &str, params: &[u8], cleaner: &Cleaner) -> Self {
        let mut entry = Self {
            action: author.begin(cleaner.name(method)),
            run: None,
            held_back: None,
        };
        let parsed = (params.len() <= PARSED_BYTES).then(|| serde_json::from_slice(params).ok());
        let Some(given) = parsed.flatten() else {
            entry.action.arguments = json!({"…": format!("[cut: {} bytes]", params.len())});
            return entry;
        };
        let arguments = match method {
            "Runtime.evaluate"
            | "Runtime.callFunctionOn"
            | "Debugger.evaluateOnCallFrame"
            | "Page.addScriptToEvaluateOnNewDocument" => entry.script(&given, cleaner),
            "Input.dispatchKeyEvent" => entry.key(&given, author),
            _ => plain_part(&given),
        };
        if method == "Input.dispatchMouseEvent" {
            let is_release = arguments
                .get("type")
                .is_some_and(|it| it == "mouseReleased");
            entry.run = Some(if is_release {
                Run::EndOfClick
            } else {
                Run::Mouse
            });
        }
        if method == "Input.insertText" && !author.is_person {
            entry.held_back = given.get("text").and_then(Value::as_str).map(Into::into);
        }
        entry.action.arguments = cleaner.arguments(&arguments).into();
        if matches!(method, "Page.navigate" | "Target.createTarget") {
            entry.action.url = entry.action.arguments["url"].as_str().map(Into::into);
        }
        entry
    }

    /// The values that a script is called with are never stored, since Playwright fills a field through them.
    fn script(&mut self, given: &Arguments, cleaner: &Cleaner) -> Arguments {
        let script = script_in(given);
        let script = &*cleaner.credentials.hide(script.trim());
        let (script, source) = script.rsplit_once("//# sourceURL=").unwrap_or((script, ""));
        let stored = if is_helper(script, source) {
            self.run = Some(Run::Helpers);
            self.action.helper = true;
            self.action.summary = HELPERS.into();
            let start = &script[..script.floor_char_boundary(HELPER_BYTES)];
            format!("{}…", hide_in_script(start))
        } else {
            hide_in_script(script.trim_end()).into_owned()
        };
        Arguments::from_iter([("expression".into(), stored.into())])
    }

    fn key(&mut self, given: &Arguments, author: &Author) -> Arguments {
        const CONTROL_OR_META: u64 = 2 | 4;
        let field = |name| given.get(name).unwrap_or(&Value::Null);
        let key = field("key").as_str().unwrap_or_default();
        let is_held = field("modifiers").as_u64().unwrap_or(0) & CONTROL_OR_META != 0;
        let chord = format!("{}{key}", if is_held { "ctrl+" } else { "" });
        // Shift is part of typing a capital.
        let is_shown = is_command(&chord) && key != "Shift" && !author.is_person;
        self.run = Some(match field("type").as_str() {
            _ if !is_shown => Run::Characters,
            Some("keyUp") => Run::EndOfKey,
            _ => Run::Key,
        });
        let chord = if is_shown { &chord } else { HIDDEN };
        Arguments::from_iter([("key".into(), chord.into())])
    }

    pub fn question(&self) -> Option<Question> {
        let arguments = &self.action.arguments;
        match self.action.tool.as_str() {
            "Input.insertText" => Some(Question::Focus),
            "Input.dispatchMouseEvent" if arguments["type"] == "mousePressed" => {
                Some(Question::At {
                    x: arguments["x"].as_f64()?,
                    y: arguments["y"].as_f64()?,
                })
            }
            _ => None,
        }
    }

    /// Returns the command's text if that goes to a field for secrets.
    pub fn aim(&mut self, aim: &Aim, cleaner: &Cleaner) -> Option<String> {
        self.action.target = Some(cleaner.target(&aim.label));
        let text = self.held_back.take()?;
        match aim.typed_into {
            TypedInto::Secret => return Some(text),
            _ if mentions_secret(&aim.label) => return Some(text),
            TypedInto::Unknown => return None,
            TypedInto::Plain => {}
        }
        let arguments = Arguments::from_iter([("text".into(), text.into())]);
        self.action.arguments = cleaner.arguments(&arguments).into();
        None
    }

    /// A result is never stored. It is only read for a failure that the protocol does not count as one.
    pub fn succeed(&mut self, result: &str, cleaner: &Cleaner) {
        let has_failed = ["\"exceptionDetails\":", "\"errorText\":"]
            .iter()
            .any(|sign| result.len() <= PARSED_BYTES && result.contains(sign));
        if !has_failed {
            return;
        }
        let result: Value = serde_json::from_str(result).unwrap_or_default();
        let details = &result["exceptionDetails"];
        let causes = [
            &details["exception"]["description"],
            &details["text"],
            &result["errorText"],
        ];
        if let Some(cause) = causes.into_iter().find_map(Value::as_str) {
            self.fail(
                Code::Refused,
                cause.lines().next().unwrap_or(cause),
                cleaner,
            );
        }
    }

    pub fn fail(&mut self, code: Code, cause: &str, cleaner: &Cleaner) {
        self.action.fail(code);
        self.action.summary = cleaner.summary(cause);
    }

    /// Whether a later command could still join it.
    pub fn is_open(&self) -> bool {
        let may_go_on = matches!(
            self.run,
            Some(Run::Mouse | Run::Characters | Run::Key | Run::Helpers)
        );
        may_go_on && self.action.is_ok()
    }

    /// Makes `next` part of this action if it goes on with it, and otherwise gives it back.
    pub fn join(&mut self, next: Self) -> Option<Self> {
        let goes_on = match (self.run, next.run) {
            (Some(Run::Mouse), Some(Run::EndOfClick)) => true,
            (Some(Run::Key), Some(Run::EndOfKey)) => self.action.arguments == next.action.arguments,
            (Some(Run::Key), _) => false,
            (run, next_run) => run == next_run,
        };
        let (own, other) = (&self.action, &next.action);
        if !(self.is_open() && goes_on && other.is_ok() && own.tab == other.tab) {
            return Some(next);
        }
        let later_by = other.time.duration_since(own.time).as_millis().max(0) as u64;
        // The number of keys would tell the length of a password.
        let is_counted = self.run != Some(Run::Characters);
        self.run = next.run;
        self.action = LoggedAction {
            duration_ms: own.duration_ms.max(later_by + other.duration_ms),
            count: is_counted.then(|| own.count.unwrap_or(1).saturating_add(1)),
            target: own.target.clone().or(next.action.target),
            arguments: next.action.arguments,
            ..std::mem::take(&mut self.action)
        };
        None
    }
}

/// Puppeteer says in `source` where a script comes from. Playwright puts its bundles into each page with one wrapper.
fn is_helper(script: &str, source: &str) -> bool {
    let words = Vec::from_iter(script.split_whitespace().take(9));
    let is_bundle = words.join(" ") == "(() => { const module = {}; var __commonJS";
    is_bundle
        || STARTS_OF_HELPERS.iter().any(|it| script.starts_with(it))
        || SMALL_HELPERS.contains(&script.trim())
        || source.starts_with("pptr:internal")
        || source.contains("puppeteer-core")
}

/// Playwright wraps every script in a call of its own, which has the script as its third value and the script's
/// arguments after that. Those values are in the call's text, or in earlier versions among the command's arguments.
fn script_in(given: &Arguments) -> String {
    let names = ["expression", "functionDeclaration", "source"];
    let script = names.iter().find_map(|name| given.get(*name)?.as_str());
    let script = script.unwrap_or_default();
    let call = script.strip_prefix("(utilityScript, ...");
    let Some((_, values)) = call.and_then(|call| call.split_once("utilityScript.evaluate(")) else {
        return script.into();
    };
    let in_text = values.splitn(3, ", ").nth(2).and_then(|third| {
        let mut values = serde_json::Deserializer::from_str(third).into_iter();
        values.next()?.ok()
    });
    let apart = || Some(given.get("arguments")?[3]["value"].as_str()?.into());
    in_text.or_else(apart).unwrap_or_else(|| HIDDEN.into())
}

fn plain_part(given: &Arguments) -> Arguments {
    let is_in = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let mut kept = Arguments::new();
    for (name, value) in given {
        let is_plain = is_in(PLAIN, name) || value.is_boolean() || value.is_number();
        if is_in(TRANSIENT, name) {
            continue;
        }
        let value = if is_plain { value } else { &HIDDEN.into() };
        kept.insert(name.clone(), value.clone());
    }
    kept
}

#[cfg(test)]
mod tests {
    use agora_api::Actor;

    use super::*;

    fn logged(commands: &[(&str, Value)]) -> Vec<LoggedAction> {
        let author = Author {
            actor: Actor::Cursor("a".into()),
            name: None,
            tree: "a".into(),
            is_person: false,
        };
        let mut entries = Vec::<CommandEntry>::new();
        for (method, params) in commands {
            let params = params.to_string();
            let entry =
                CommandEntry::begin(&author, method, params.as_bytes(), &Cleaner::default());
            let apart = match entries.last_mut() {
                Some(last) => last.join(entry),
                None => Some(entry),
            };
            entries.extend(apart);
        }
        entries.into_iter().map(|entry| entry.action).collect()
    }

    #[test]
    fn each_click_is_one_action() {
        let click = ["mouseMoved", "mousePressed", "mouseReleased"].map(|kind| {
            (
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": 1, "y": 2}),
            )
        });
        let actions = logged(&[click.clone(), click].concat());
        assert_eq!(
            Vec::from_iter(actions.iter().map(|it| it.count)),
            [Some(3); 2]
        );
    }

    #[test]
    fn no_parameter_that_may_be_a_secret_is_stored() {
        let actions = logged(&[
            (
                "Network.setCookie",
                json!({"name": "id", "value": "hunter2"}),
            ),
            ("Input.insertText", json!({"text": "hunter2"})),
            (
                "Input.dispatchKeyEvent",
                json!({"key": "hunter2", "text": "hunter2"}),
            ),
            (
                "Page.handleJavaScriptDialog",
                json!({"promptText": "hunter2"}),
            ),
            (
                "Runtime.callFunctionOn",
                json!({"arguments": [{"value": "hunter2"}]}),
            ),
        ]);
        assert_eq!(actions.len(), 5);
        assert!(!json!(actions).to_string().contains("hunter2"));
    }

    #[test]
    fn reading_cookies_is_an_action_and_reading_a_layout_is_not() {
        assert!(is_action("Storage.getCookies") && is_action("DOM.setOuterHTML"));
        assert!(!is_action("DOM.getBoxModel") && !is_action("Page.enable"));
    }
}
