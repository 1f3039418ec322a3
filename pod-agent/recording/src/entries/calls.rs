//! What the log stores of one tool call.

use std::borrow::Cow;

use agora_api::tools::{Arguments, Effect, Tool};
use agora_api::{Actor, Code, CursorId, LoggedAction, Result, ToolOutput, TypedInto};
use agora_credentials::HIDDEN;
use jiff::Timestamp;
use serde_json::Value;

use super::cutting::Cleaner;
use super::keys::hide_characters;
use super::patterns::{hide_in_script, may_read_secret, mentions_secret};
use super::targets::target_in;

/// Of the arguments of a tool that types, only these are sure not to be what it types.
const NEVER_TYPED: &str = "ref target to_target tab window cell submit accept action type name tool steps actions input \
    coordinate start_coordinate x y path button repeat scroll_direction scroll_amount scroll_x scroll_y duration region \
    max_chars …";
/// What was typed is looked for in the reply by this many of its first bytes, since a reply may shorten it.
const TYPED_START_BYTES: usize = 40;
const MAX_TYPED_PIECES: usize = 64;
const WITHHELD: &str = "[hidden: the reply may hold a secret]";

/// Who does something.
#[derive(Debug, Clone)]
pub struct Author {
    pub actor: Actor,
    pub name: Option<String>,
    /// The root of a cursor's tree, whose cursors share a part of the log's room.
    pub tree: CursorId,
    /// A person's keys are never stored, wherever they go.
    pub is_person: bool,
}

impl Author {
    /// An action of this author's that begins now, and goes well unless it is told otherwise.
    pub fn begin(&self, tool: String) -> LoggedAction {
        let cursor = self.actor.cursor().cloned();
        LoggedAction {
            time: Timestamp::now(),
            person: cursor.is_none().then(|| self.actor.to_string()),
            cursor,
            name: self.name.clone(),
            tool,
            arguments: Arguments::new().into(),
            outcome: LoggedAction::OK.into(),
            ..LoggedAction::default()
        }
    }
}

/// A call that has begun. Its action is fit to be stored at any moment, since what it types starts out hidden.
pub struct CallEntry {
    pub action: LoggedAction,
    /// The arguments that are put back if the call turns out to have typed no secret.
    held_back: Arguments,
    /// The start of each line that is hidden, to be hidden in the reply as well.
    typed: Vec<String>,
    is_by_person: bool,
    is_reply_secret: bool,
    gives_input: bool,
}

impl CallEntry {
    /// For a request to a route, with the parameters of its path.
    pub fn of_request(author: &Author, name: &str, given: &Arguments, cleaner: &Cleaner) -> Self {
        Self {
            action: LoggedAction {
                arguments: cleaner.arguments(given).into(),
                ..author.begin(cleaner.name(name))
            },
            held_back: Arguments::new(),
            typed: Vec::new(),
            is_by_person: author.is_person,
            is_reply_secret: false,
            gives_input: false,
        }
    }

    pub fn begin(author: &Author, tool: &str, given: &Arguments, cleaner: &Cleaner) -> Self {
        let known = Tool::named(tool).ok();
        let mut entry = Self {
            is_reply_secret: tool == "desktop_clipboard",
            gives_input: known.is_some_and(|tool| tool.effect == Effect::Input),
            ..Self::of_request(author, tool, &Arguments::new(), cleaner)
        };
        let mut arguments = cleaner.arguments(given);
        match tool {
            "browser_fill" | "browser_type" | "desktop_type" => {
                entry.hold_back(&arguments, given, cleaner);
                entry.hide_typed(&mut arguments);
            }
            "browser_press" | "browser_dialog" | "browser_steps" | "desktop_key"
            | "desktop_clipboard" | "computer" => entry.hide_typed(&mut arguments),
            "browser_eval" | "desktop_exec" | "file_read" | "file_write" => {
                entry.hide_in_program(&mut arguments);
            }
            // The agent may have meant another server's tool for typing.
            _ if known.is_none() => entry.hide_typed(&mut arguments),
            _ => {}
        }
        entry.action.arguments = arguments.into();
        entry
    }

    fn hold_back(&mut self, cleaned: &Arguments, given: &Arguments, cleaner: &Cleaner) {
        if let Some(text) = cleaned.get("text") {
            self.held_back.insert("text".into(), text.clone());
        }
        // If the call succeeds, this was the name of a credential.
        if let Some(Value::String(name)) = given.get("secret") {
            let name = cleaner.name(name);
            self.note_typed(&name);
            self.held_back.insert("secret".into(), name.into());
        }
    }

    fn hide_typed(&mut self, arguments: &mut Arguments) {
        let action = ["action", "type", "name"]
            .iter()
            .find_map(|name| arguments.get(*name)?.as_str());
        let is_text_keys = action.is_some_and(|action| action != "type" && action != "computer");
        for (name, value) in arguments {
            let is_keys = name == "keys" || name == "key" || name == "text" && is_text_keys;
            match value {
                _ if is_keys && !self.is_by_person => self.hide_keys(value),
                _ if NEVER_TYPED.split_whitespace().any(|plain| plain == name) => {
                    self.hide_typed_within(name, value);
                }
                _ => self.hide(value),
            }
        }
    }

    fn hide_typed_within(&mut self, name: &str, value: &mut Value) {
        match value {
            Value::Object(fields) => self.hide_typed(fields),
            Value::Array(items) => {
                for item in items {
                    self.hide_typed_within(name, item);
                }
            }
            // Some models give these as a string of JSON.
            Value::String(text)
                if matches!(name, "steps" | "actions" | "input") && !text.starts_with("[cut:") =>
            {
                self.hide(value);
            }
            _ => {}
        }
    }

    fn hide_keys(&mut self, value: &mut Value) {
        match value {
            Value::String(keys) => {
                let hidden = hide_characters(keys);
                for chord in keys.split_whitespace().filter(|it| !hidden.contains(it)) {
                    self.note_typed(chord);
                }
                *keys = hidden;
            }
            // OpenAI's form gives the keys of one chord as a list.
            Value::Array(keys) => {
                let chord = Vec::from_iter(keys.iter().filter_map(Value::as_str)).join("+");
                if hide_characters(&chord) != chord || !keys.iter().all(Value::is_string) {
                    self.hide(value);
                }
            }
            _ => self.hide(value),
        }
    }

    fn hide(&mut self, value: &mut Value) {
        if !value.is_null() && !value.is_boolean() && *value != "" {
            self.note_all_typed(value);
            *value = HIDDEN.into();
        }
    }

    fn note_all_typed(&mut self, value: &Value) {
        match value {
            Value::String(text) => text
                .split(['\n', '\r', '\t'])
                .for_each(|line| self.note_typed(line)),
            Value::Number(number) => self.note_typed(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.note_all_typed(item)),
            Value::Object(fields) => {
                let typed = fields.iter().filter(|(name, _)| *name != "ref");
                typed.for_each(|(_, value)| self.note_all_typed(value));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// One or two characters would be found in any reply.
    fn note_typed(&mut self, text: &str) {
        let text = text.trim();
        if text.len() > 2 && text != HIDDEN && self.typed.len() < MAX_TYPED_PIECES {
            let start = text.floor_char_boundary(TYPED_START_BYTES);
            self.typed.push(text[..start].into());
        }
    }

    /// For a script, a command or a file, whose own words say whether it deals with secrets.
    fn hide_in_program(&mut self, arguments: &mut Arguments) {
        let words = ["expression", "command", "args", "path"].map(|name| arguments.get(name));
        let is_secret = (words.iter().flatten()).any(|words| may_read_secret(&words.to_string()));
        self.is_reply_secret = is_secret && self.action.tool != "file_write";
        for (name, value) in arguments {
            match (name.as_str(), &*value) {
                ("expression", Value::String(script)) => *value = hide_in_script(script).into(),
                ("stdin", _) => self.hide(value),
                ("text" | "content", _) if is_secret => self.hide(value),
                _ => {}
            }
        }
    }

    /// The text that the call has typed, if its reply says that the field is secret.
    pub fn secret_typed(&self, outcome: &Result<ToolOutput>) -> Option<String> {
        let text = self.held_back.get("text")?.as_str()?.trim_end();
        let output = outcome.as_ref().ok()?;
        let is_secret = output.typed_into == TypedInto::Secret
            || target_in(&output.text).is_some_and(|target| mentions_secret(&target));
        is_secret.then(|| text.into())
    }

    pub fn end(&mut self, outcome: &Result<ToolOutput>, cleaner: &Cleaner) {
        let reply = match outcome {
            Ok(output) => {
                if self.gives_input {
                    self.action.target = target_in(&output.text).map(|it| cleaner.target(&it));
                }
                self.put_back(output.typed_into);
                &output.text
            }
            Err(error) => {
                self.action.fail(error.code);
                &error.message
            }
        };
        let is_agoras_own = outcome
            .as_ref()
            .is_err_and(|error| error.code != Code::Refused);
        self.action.summary = if self.is_reply_secret && !is_agoras_own {
            WITHHELD.into()
        } else {
            let reply = storable_part(&self.action.tool, reply, outcome.is_ok());
            self.without_typed(cleaner.summary(&reply))
        };
    }

    fn put_back(&mut self, field: TypedInto) {
        let is_named_secret = self.action.target.as_deref().is_some_and(mentions_secret);
        let is_plain = field == TypedInto::Plain && !is_named_secret && !self.is_by_person;
        let is_credential = self.held_back.get("secret").is_some_and(|name| name != "");
        if is_credential {
            self.action.arguments["secret"] = self.held_back["secret"].take();
            self.typed.clear();
        } else if is_plain && let Some(text) = self.held_back.get("text") {
            self.action.arguments["text"] = text.clone();
            self.typed.clear();
        }
    }

    fn without_typed(&self, mut summary: String) -> String {
        for piece in &self.typed {
            // A reply may quote it as JSON.
            let quoted = Value::from(piece.as_str()).to_string();
            for spelling in [piece.as_str(), &quoted[1..quoted.len() - 1]] {
                let is_whole = piece.len() < TYPED_START_BYTES - 3;
                let lines = summary.split('\n').map(|line| match line.find(spelling) {
                    Some(_) if is_whole => line.replace(spelling, HIDDEN),
                    Some(at) => format!("{}{HIDDEN}", &line[..at]),
                    None => line.into(),
                });
                summary = Vec::from_iter(lines).join("\n");
            }
        }
        summary
    }
}

/// Some replies repeat what is kept out of the log elsewhere.
fn storable_part<'a>(tool: &str, reply: &'a str, is_ok: bool) -> Cow<'a, str> {
    let each_line_until = |mark: &str| {
        let lines = reply.lines().map(|line| match line.split_once(mark) {
            Some((start, _)) => format!("{start}{mark}{HIDDEN}"),
            None => line.into(),
        });
        Vec::from_iter(lines).join("\n").into()
    };
    match tool {
        // A person's message or note may be the code that the agent has asked for.
        "cursor_inbox" if is_ok => each_line_until(": \""),
        "events_wait" if is_ok => each_line_until(" note="),
        // Each step has its own reply in the log.
        "browser_steps" if is_ok => "All its steps were done.".into(),
        "browser_steps" => {
            let stop = reply.lines().find(|it| it.starts_with("Stopped at step "));
            let stop = stop.and_then(|line| line.split(": ").next());
            stop.unwrap_or(reply).into()
        }
        _ => reply.into(),
    }
}

#[cfg(test)]
mod tests {
    use agora_api::Error;
    use serde_json::json;

    use super::*;

    fn logged(actor: Actor, tool: &str, given: Value, outcome: Result<ToolOutput>) -> LoggedAction {
        let author = Author {
            is_person: actor.cursor().is_none(),
            actor,
            name: None,
            tree: "a".into(),
        };
        let cleaner = Cleaner::default();
        let mut entry = CallEntry::begin(&author, tool, given.as_object().unwrap(), &cleaner);
        entry.end(&outcome, &cleaner);
        entry.action
    }

    fn typed(reply: &str, typed_into: TypedInto) -> Result<ToolOutput> {
        Ok(ToolOutput {
            typed_into,
            ..ToolOutput::text(reply)
        })
    }

    #[test]
    fn text_is_stored_only_when_an_agent_has_typed_it_into_a_plain_field() {
        let (agent, person) = (Actor::Cursor("a".into()), Actor::Human("ann".into()));
        for (actor, label, field, stored) in [
            (&agent, "City", TypedInto::Plain, "Oslo"),
            (&agent, "City", TypedInto::Secret, HIDDEN),
            (&agent, "City", TypedInto::Unknown, HIDDEN),
            (&agent, "API key", TypedInto::Plain, HIDDEN),
            (&person, "City", TypedInto::Plain, HIDDEN),
        ] {
            let reply = typed(&format!("Filled [e1] textbox \"{label}\".\nOslo"), field);
            let given = json!({"ref": "e1", "text": "Oslo"});
            let action = logged(actor.clone(), "browser_fill", given, reply);
            assert_eq!(action.arguments, json!({"ref": "e1", "text": stored}));
            assert_eq!(action.target, Some(format!("textbox \"{label}\"")));
            assert!(action.summary.ends_with(stored), "{}", action.summary);
        }
    }

    #[test]
    fn a_refused_call_keeps_what_it_would_have_typed_out_however_it_was_written() {
        let step = json!({"tool": "fill", "arguments": {"ref": "e1", "text": "hunter2"}});
        for (tool, given) in [
            ("browser_fill", json!({"ref": "e1", "value": "hunter2"})),
            ("browser_fill", json!({"ref": "e1", "secret": "hunter2"})),
            ("browser_type", json!({"text": "bob\thunter2\n"})),
            ("browser_press", json!({"keys": "Tab hunter2"})),
            ("browser_steps", json!({"steps": [step]})),
            (
                "browser_fill_form",
                json!({"fields": [{"value": "hunter2"}]}),
            ),
            ("desktop_exec", json!({"command": "su", "stdin": "hunter2"})),
            ("desktop_clipboard", json!({"text": "hunter2"})),
            ("file_write", json!({"path": ".netrc", "text": "hunter2"})),
            ("computer", json!({"action": "type", "text": "hunter2"})),
            (
                "computer",
                json!({"name": "type", "input": {"text": "hunter2"}}),
            ),
            (
                "computer",
                json!({"actions": [{"type": "keypress", "keys": ["hunter2"]}]}),
            ),
        ] {
            let refusal = Err(Error::invalid("cannot use \"hunter2\""));
            let action = logged(Actor::Cursor("a".into()), tool, given, refusal);
            assert_eq!(action.outcome, "invalid_argument");
            assert!(!json!(action).to_string().contains("hunter2"), "{action:?}");
        }
    }

    #[test]
    fn a_script_that_deals_with_a_secret_loses_its_strings_and_its_value() {
        let eval = |expression: &str| {
            let (given, value) = (json!({"expression": expression}), ToolOutput::text("\"v\""));
            let action = logged(Actor::Cursor("a".into()), "browser_eval", given, Ok(value));
            (action.arguments["expression"].clone(), action.summary)
        };
        assert_eq!(eval("f('x')"), (json!("f('x')"), "\"v\"".into()));
        assert_eq!(eval("document.cookie").1, WITHHELD);
        assert_eq!(eval("$('#pw').val('x')").0, "$([hidden]).val([hidden])");
    }
}
