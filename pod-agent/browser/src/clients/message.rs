//! A client's commands, and the replies and events that it is sent.

use std::sync::Arc;

use agora_outline::clip;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::methods;

/// The protocol's code for a method that does not exist.
const UNLISTED: i32 = -32601;
const MAX_NAME_BYTES: usize = 200;
/// Chromium reads 300 levels.
const MAX_DEPTH: usize = 290;

#[derive(Clone)]
pub struct Command {
    pub(super) caller: Caller,
    pub(super) method: String,
    /// A JSON object. Most are passed on unread.
    pub(super) params: Bytes,
}

/// What a reply must repeat of its command.
#[derive(Clone)]
pub struct Caller {
    id: i64,
    /// It is empty for the connection's own session.
    pub session: String,
    witness: Option<Arc<dyn Witness>>,
}

/// Hears a command's answer as it is queued for the client. It is dropped unheard if the client has gone.
pub trait Witness: Send + Sync {
    fn hear(&self, answer: Answer<'_>);
}

#[derive(Clone, Copy)]
pub enum Answer<'a> {
    /// The result, as JSON.
    Result(&'a str),
    /// The message of an error.
    Failure(&'a str),
    /// The same, for a method that Agora does not allow.
    Forbidden(&'a str),
}

/// Why a command is not carried out, under one of the protocol's codes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    code: i32,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    id: i64,
    method: String,
    session_id: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl Command {
    /// The error says what is wrong with the message. It cannot be a reply, since it may have no id.
    pub fn parse(message: &Bytes) -> Result<Self, String> {
        let envelope: Envelope<'_> =
            serde_json::from_slice(message).map_err(|error| error.to_string())?;
        let session = envelope.session_id.unwrap_or_default();
        if envelope.method.len().max(session.len()) > MAX_NAME_BYTES {
            return Err("its method or sessionId is too long".into());
        }
        let params = match envelope.params.map(RawValue::get) {
            None => Bytes::from_static(b"{}"),
            Some(params) if params.starts_with('{') => message.slice_ref(params.as_bytes()),
            Some(_) => return Err("its params are not an object".into()),
        };
        Ok(Self {
            caller: Caller {
                id: envelope.id,
                session,
                witness: None,
            },
            method: envelope.method,
            params,
        })
    }

    pub fn method(&self) -> &str {
        &self.method
    }

    pub fn params(&self) -> &[u8] {
        &self.params
    }

    /// Whether it only sets a page up as every client does, or lets a request go on as the page made it.
    pub fn is_routine(&self) -> bool {
        let has = |name: &str| memchr::memmem::find(&self.params, name.as_bytes()).is_some();
        match self.method() {
            "Fetch.continueRequest" => ![r#""url""#, r#""method""#, r#""postData""#]
                .into_iter()
                .any(has),
            "Network.setExtraHTTPHeaders" => has(r#""headers":{}"#),
            "Fetch.fulfillRequest"
            | "Page.addScriptToEvaluateOnNewDocument"
            | "Page.setBypassCSP"
            | "Security.setIgnoreCertificateErrors" => false,
            method => methods::only_unblocks(method) || methods::sets_up(method),
        }
    }

    pub fn set_witness(&mut self, witness: Arc<dyn Witness>) {
        self.caller.witness = Some(witness);
    }

    pub fn size(&self) -> usize {
        self.params.len()
    }

    /// A copy that keeps nothing of the message that it came in. `held` is dropped along with its parameters.
    pub fn copied_with(&self, held: impl Send + 'static) -> Self {
        struct Copied<T>(Vec<u8>, T);
        impl<T> AsRef<[u8]> for Copied<T> {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Self {
            params: Bytes::from_owner(Copied(self.params.to_vec(), held)),
            ..self.clone()
        }
    }

    /// Refuses the JSON that Chromium cannot read, to which it would give no reply.
    pub(super) fn check_readable(&self) -> Result<(), Refusal> {
        let mut depth = 0;
        let mut rest = &self.params[..];
        while let Some(first) = rest.first() {
            let mut length = 1;
            match first {
                b'"' => length = string_length(rest),
                b'[' | b'{' if depth == MAX_DEPTH => {
                    return Err(Refusal::invalid(format!(
                        "params are nested over {MAX_DEPTH} deep"
                    )));
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                b'0'..=b'9' => {
                    let is_of_number =
                        |byte: &&u8| byte.is_ascii_digit() || b".eE+-".contains(byte);
                    length = rest.iter().take_while(is_of_number).count();
                    if serde_json::from_slice::<f64>(&rest[..length]).is_err() {
                        return Err(Refusal::invalid(
                            "params have a number that is out of range",
                        ));
                    }
                }
                _ => {}
            }
            rest = &rest[length..];
        }
        Ok(())
    }

    /// Parameters that have been judged are sent on from this reading of them, and never from the client's text.
    /// So Chromium cannot read a repeated key differently.
    pub(super) fn read_params(&self) -> Result<Value, Refusal> {
        crate::chromium::decode(&String::from_utf8_lossy(&self.params))
            .map_err(|error| Refusal::invalid(error.to_string()))
    }
}

/// The length of the JSON string with which `json` begins, with its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut length = 1;
    while let Some(offset) = memchr::memchr2(b'"', b'\\', &json[length..]) {
        if json[length + offset] == b'"' {
            return length + offset + 1;
        }
        length += offset + 2;
    }
    json.len()
}

impl Caller {
    pub fn reply(&self, outcome: Result<Value, Refusal>) -> Vec<u8> {
        match outcome {
            Ok(result) => self.relay("result", &result.to_string()),
            // Chromium sends this one to the connection's own session, and Playwright counts on that.
            Err(refusal) if refusal == Refusal::no_session() && !self.session.is_empty() => {
                let session = String::new();
                Self {
                    session,
                    ..self.clone()
                }
                .reply(Err(refusal))
            }
            Err(refusal) => self.relay("error", &json!(refusal).to_string()),
        }
    }

    /// A reply whose `field`, which is `result` or `error`, holds this JSON.
    pub fn relay(&self, field: &str, json: &str) -> Vec<u8> {
        if let Some(witness) = &self.witness {
            let refusal = (field == "error").then(|| serde_json::from_str::<Refusal>(json));
            witness.hear(match &refusal {
                None => Answer::Result(json),
                Some(Ok(it)) if it.code == UNLISTED => Answer::Forbidden(&it.message),
                Some(Ok(it)) => Answer::Failure(&it.message),
                Some(Err(_)) => Answer::Failure(json),
            });
        }
        let head = format!(r#"{{"id":{},"{field}":"#, self.id);
        [&head, json, &ending(&self.session)].concat().into()
    }
}

pub fn event(session: &str, method: &str, params: &str) -> Vec<u8> {
    let parts = [r#"{"method":""#, method, r#"","params":"#, params];
    [&parts[..], &[&ending(session)]].concat().concat().into()
}

fn ending(session: &str) -> String {
    match session {
        "" => "}".into(),
        session => format!(r#","sessionId":{}}}"#, json!(session)),
    }
}

impl Refusal {
    pub fn new(message: impl ToString) -> Self {
        Self {
            code: -32000,
            message: message.to_string(),
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self {
            code: -32602,
            ..Self::new(message)
        }
    }

    pub fn unlisted(method: &str, place: &str) -> Self {
        let method = clip(method, 100);
        Self {
            code: UNLISTED,
            ..Self::new(format!(
                "Agora does not allow '{method}' {place}, as other cursors share this browser"
            ))
        }
    }

    /// These two are Chromium's own words, which clients look for. Another cursor's target counts as unknown.
    pub fn no_session() -> Self {
        Self {
            code: -32001,
            ..Self::new("Session with given id not found.")
        }
    }

    pub fn no_target() -> Self {
        Self::invalid("No target with given id found")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &'static str) -> Result<Command, String> {
        Command::parse(&Bytes::from_static(text.as_bytes()))
    }

    #[test]
    fn a_reply_has_its_commands_id_and_session_as_text() {
        let command = parse(r#"{"id":-7,"method":"A.b","sessionId":"\"x","params":null}"#).unwrap();
        let reply: Value = serde_json::from_slice(&command.caller.reply(Ok(json!({})))).unwrap();
        assert_eq!(reply, json!({"id": -7, "result": {}, "sessionId": "\"x"}));
    }

    #[test]
    fn nothing_can_end_a_message_early_or_name_two_methods() {
        for text in [
            "{\"id\":1,\"method\":\"A.b\",\"params\":{\"a\":\"\0\"}}",
            r#"{"id":1,"method":"A.b","method":"Browser.close"}"#,
            r#"{"id":1,"method":"A.b","params":[]}"#,
            r#"{"id":1,"method":"A.b"}{"id":2,"method":"Browser.close"}"#,
            r#"{"method":"A.b"}"#,
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
