//! What a page gets in place of a value, and where a sign-in would send it.
//!
//! An agent can read a stand-in, and have the page send it anywhere. If the value took its place in a search or a
//! comment, the site would show it. So it does that only in a field that is for it.

use encoding_rs::{Encoding, UTF_8};
use rand::RngExt;
use rand::distr::{Alphanumeric, SampleString};
use serde::Deserialize;
use url::Url;

use crate::body::{Body, Part};
use crate::{Reference, names};

/// It has each kind of character that a page may insist on, and none that any format escapes.
const PREFIX: &str = "Ag0-";
const RANDOM_CHARACTERS: usize = 16;
const MAX_NAMES: usize = 64;
/// A stand-in that is this long is never met by chance.
const UNIQUE_CHARACTERS: usize = 12;

/// What a page's script has found out about the field to be filled.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Field {
    /// Whether it is an `<input>` for one line of text, and no search box.
    pub is_line: bool,
    /// Whether the page treats it as one for a password or a code.
    pub is_secret: bool,
    pub is_for_email: bool,
    /// Whether it shows dots for its text.
    pub is_masked: bool,
    /// Whether its form has a field for a password.
    pub is_in_sign_in: bool,
    /// Its name and id, and those of the boxes that follow it.
    pub names: Vec<String>,
    /// What a person is told that it is for.
    pub label: String,
    pub max_length: Option<usize>,
    /// Where its form says that it is sent.
    pub action: Option<String>,
    pub charset: String,
    /// The encoding that its form asks for instead, which a script can change.
    pub form_charset: Option<String>,
}

/// Whether an agent has run a script in a document, and so may have changed what it says and sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scripted {
    Yes,
    No,
}

/// How a page has sent a request.
#[derive(Debug, Clone, Copy)]
pub struct Sender {
    pub scripted: Scripted,
    /// Chromium writes a form in the page's own encoding, and all that a script sends in UTF-8.
    pub is_navigating: bool,
    pub is_post: bool,
}

pub struct StandIn {
    pub text: String,
    pub reference: Reference,
    /// The field's own names, if the site is known to have chosen them.
    own_names: Vec<String>,
    /// Where the site's own form sends it, or where it has been sent. No script can lead it elsewhere.
    path: Option<String>,
    is_in_boxes: bool,
    /// While this is set, nobody has had the chance to put it in another field. So it is replaced under any name.
    is_unseen: bool,
    charset: &'static Encoding,
}

/// What becomes of a request's body.
#[derive(Debug, PartialEq, Eq)]
pub enum Swap {
    Absent,
    /// The stand-in is there, but not as a sign-in would send it.
    Misplaced,
    /// It is in the right field, of a request that an agent's script may have aimed elsewhere.
    Doubted,
    Replaced(Vec<u8>),
}

impl Field {
    /// Whether typing would leave nothing of a value out.
    pub fn has_room_for(&self, value: &str) -> bool {
        match self.max_length {
            // Each box has a name and an id.
            Some(1) => value.chars().count() <= self.names.len() / 2,
            Some(room) => value.encode_utf16().count() <= room,
            None => true,
        }
    }

    /// Whether a site can be expected to keep what is put here to itself.
    pub fn is_for(&self, reference: &Reference) -> bool {
        let words = || self.names.iter().chain([&self.label]);
        let is_named = words().any(|name| names::is_for(name, reference));
        let is_further_question = self.is_in_sign_in
            && !reference.is_password()
            && !words().any(|name| names::is_for_showing(name));
        self.is_line && (self.is_secret || is_named || is_further_question)
    }
}

impl StandIn {
    pub fn new(reference: Reference, value: &str, field: &Field, scripted: Scripted) -> Self {
        let is_unscripted = scripted == Scripted::No;
        // A label alone does not show that a site keeps a password to itself.
        let is_trusted = is_unscripted && (field.is_masked || !reference.is_password());
        let form_charset = field.form_charset.as_ref().filter(|_| is_unscripted);
        let charset = form_charset.unwrap_or(&field.charset);
        let action = field.action.as_deref().and_then(|url| Url::parse(url).ok());
        let mut own_names = field.names.clone();
        own_names.retain(|name| is_trusted && !name.is_empty());
        let mut text = make_up(value, field.max_length);
        if field.is_for_email {
            text = format!("{}@example.invalid", text.to_lowercase());
        }
        Self {
            text,
            reference,
            own_names,
            path: action
                .filter(|_| is_unscripted)
                .map(|url| url.path().into()),
            is_in_boxes: field.max_length == Some(1),
            is_unseen: is_trusted,
            charset: Encoding::for_label(charset.as_bytes()).unwrap_or(UTF_8),
        }
    }

    /// Takes the place of an earlier stand-in for the same value, if that fits this field too. Returns whether it does.
    /// A page may compare two fields, as when a password is to be repeated.
    pub fn continue_from(&mut self, earlier: &Self) -> bool {
        let fits = earlier.reference == self.reference
            && earlier.is_in_boxes == self.is_in_boxes
            && earlier.text.len() == self.text.len();
        if fits {
            self.text.clone_from(&earlier.text);
            self.is_unseen = false;
            self.own_names
                .extend(earlier.own_names.iter().take(MAX_NAMES).cloned());
        }
        fits
    }

    /// Call when the fill has ended, after which an agent can read the stand-in.
    pub fn note_seen(&mut self) {
        self.is_unseen = false;
    }

    /// Puts `value` in the stand-in's place in a request to `url`, whose origin the caller has checked.
    pub fn swap(&mut self, body: &Body<'_>, url: &Url, sender: Sender, value: &str) -> Swap {
        let is_led_astray =
            sender.scripted == Scripted::Yes && !self.is_on_course(body, url, sender);
        let mut values = Vec::new();
        let mut is_misplaced = self.text.len() >= UNIQUE_CHARACTERS && body.contains(&self.text);
        for (index, part) in body.parts.iter().enumerate() {
            match self.in_place_of(&part.value, value) {
                Some(value) if self.belongs_in(&part.name) => values.push((index, value)),
                Some(_) => is_misplaced = true,
                None => {}
            }
        }
        if let Some(first) = self.row_among(&body.parts) {
            values.extend(
                (first..)
                    .zip(value.chars().map(String::from))
                    .take(self.text.len()),
            );
            values.sort();
            values.dedup_by_key(|(index, _)| *index);
        }
        if values.is_empty() && !is_misplaced {
            return Swap::Absent;
        }
        if values.is_empty() {
            return Swap::Misplaced;
        }
        if is_led_astray {
            return Swap::Doubted;
        }
        self.path = Some(url.path().into());
        let charset = if sender.is_navigating {
            self.charset
        } else {
            UTF_8
        };
        Swap::Replaced(body.with(&values, charset))
    }

    /// Whether a request that an agent's script may have made still looks like a sign-in.
    fn is_on_course(&self, body: &Body<'_>, url: &Url, sender: Sender) -> bool {
        let is_right_path = match &self.path {
            Some(path) => path == url.path(),
            None => !url.path().rsplit('/').take(2).any(names::is_for_showing),
        };
        is_right_path && sender.is_post && body.is_as_declared
    }

    fn belongs_in(&self, name: &str) -> bool {
        let is_own = self.own_names.iter().any(|own| own == name);
        let is_pages_own =
            self.is_unseen && self.text.len() >= UNIQUE_CHARACTERS && !names::is_for_showing(name);
        is_own || is_pages_own || names::is_plain(name) && names::is_for(name, &self.reference)
    }

    /// What to send for `sent`, if that is the whole stand-in. A page may have put a code's digits in groups.
    fn in_place_of(&self, sent: &str, value: &str) -> Option<String> {
        if sent == self.text {
            return Some(value.into());
        }
        let is_gap = |c: char| c == ' ' || c == '-';
        let is_grouped = sent.chars().filter(|c| !is_gap(*c)).eq(self.text.chars());
        if !is_grouped || value.chars().count() != self.text.len() {
            return None;
        }
        let mut digits = value.chars();
        let regrouped = sent
            .chars()
            .map(|c| if is_gap(c) { Some(c) } else { digits.next() });
        regrouped.collect()
    }

    /// The first of the fields that have a character of the stand-in each, as a row of boxes sends them.
    fn row_among(&self, parts: &[Part]) -> Option<usize> {
        // The first box may take a whole code, and spread it over the others.
        if !self.is_in_boxes && !self.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        parts.windows(self.text.len()).position(|row| {
            let mut pairs = row.iter().zip(self.text.bytes());
            pairs.all(|(part, byte)| part.value.as_bytes() == [byte]) && {
                let names: Vec<_> = row.iter().map(|part| part.name.as_str()).collect();
                names::are_numbered(&names) || names.iter().all(|name| self.belongs_in(name))
            }
        })
    }
}

/// Digits stand in for digits, since their fields often take nothing else. Any other stand-in has nothing of its value.
fn make_up(value: &str, max_length: Option<usize>) -> String {
    let mut random = rand::rng();
    let length = value.chars().count();
    loop {
        let text = match max_length {
            // No zero comes first, which a page that reads a number would drop.
            _ if value.bytes().all(|byte| byte.is_ascii_digit()) => (0..length)
                .map(|index| random.random_range(if index == 0 { '1'..='9' } else { '0'..='9' }))
                .collect(),
            Some(1) => Alphanumeric.sample_string(&mut random, length),
            Some(room @ 2..UNIQUE_CHARACTERS) => Alphanumeric.sample_string(&mut random, room),
            room => {
                let room = room.filter(|room| *room > 0).unwrap_or(usize::MAX);
                let count = RANDOM_CHARACTERS.min(room - PREFIX.len());
                format!("{PREFIX}{}", Alphanumeric.sample_string(&mut random, count))
            }
        };
        if text != value {
            return text;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "a&b=\"é\" \\";
    const FORM: &str = "application/x-www-form-urlencoded";
    const MULTIPART: &str = "multipart/form-data; boundary=\"B\"";

    fn stand_in(key: &str, value: &str, field: Field, scripted: Scripted) -> StandIn {
        let reference = Reference::parse(&format!("shop.{key}")).unwrap();
        StandIn::new(reference, value, &field, scripted)
    }

    fn password() -> StandIn {
        stand_in("password", VALUE, Field::default(), Scripted::No)
    }

    /// `§` stands for the stand-in, and `§1` for its first character. Gives the new body, or why there is none.
    fn send(stand_in: &mut StandIn, value: &str, path: &str, kind: &str, body: &str) -> String {
        let kind = match kind {
            "" if body.starts_with('{') => "application/json",
            "" => FORM,
            given => given,
        };
        let mut body = body.to_owned();
        for (index, character) in stand_in.text.chars().enumerate().take(9) {
            body = body.replace(&format!("§{}", index + 1), &character.to_string());
        }
        let body = body.replace('§', &stand_in.text);
        let url = Url::parse("https://shop.example")
            .unwrap()
            .join(path)
            .unwrap();
        let sender = Sender {
            scripted: Scripted::Yes,
            is_navigating: true,
            is_post: true,
        };
        match stand_in.swap(&Body::read(body.as_bytes(), kind), &url, sender, value) {
            Swap::Replaced(bytes) => String::from_utf8(bytes).unwrap(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn each_format_gets_its_own_escaping_and_keeps_its_other_bytes() {
        for (kind, body, expected) in [
            (
                "",
                "a=%7e&pwd=§&q=§",
                "a=%7e&pwd=a%26b%3D%22%C3%A9%22+%5C&q=§",
            ),
            (
                "text/plain",
                r#"{ "n": 1.50, "a\"": [{"password" : "§"}], "q": "§" }"#,
                r#"{ "n": 1.50, "a\"": [{"password" : "a&b=\"é\" \\"}], "q": "§" }"#,
            ),
            (
                MULTIPART,
                "--B\r\nContent-Disposition: form-data; name=\"pass\"\r\n\r\n§\r\n--B--\r\n",
                "--B\r\nContent-Disposition: form-data; name=\"pass\"\r\n\r\na&b=\"é\" \\\r\n--B--\r\n",
            ),
        ] {
            let mut own = password();
            let expected = expected.replace('§', &own.text);
            assert_eq!(send(&mut own, VALUE, "/", kind, body), expected);
        }
    }

    #[test]
    fn a_stand_in_stays_wherever_a_sign_in_would_not_put_it() {
        for (kind, body) in [
            ("", "q=§"),
            ("", "password=my+§"),
            ("", "comment=password%3D§"),
            ("", "§"),
            ("", "password;text=§"),
            ("text/plain", "password=§"),
            (FORM, r#"{"a": "&text=", "password": "§"}"#),
            (
                MULTIPART,
                "--B\r\nContent-Disposition: form-data; a=\"; name=pass\"; name=\"text\"\r\n\r\n§\r\n--B--",
            ),
            (
                MULTIPART,
                "--Bx\r\nContent-Disposition: form-data; name=\"pass\"\r\n\r\n§\r\n--B--",
            ),
            ("", r#"{"comment": "a&password=§&b"}"#),
            ("", r#"{"password": {"old": 1}, "text": ["§"]}"#),
            ("", r#"{"body": "{\"password\":\"§\"}"}"#),
            (
                MULTIPART,
                "--B\r\nContent-Disposition: form-data; name=\"text\"\r\n\r\na&password=§&\r\n--B--",
            ),
            (
                MULTIPART,
                "--B\r\nContent-Disposition: form-data; name=\"pass\"; filename=\"a\"\r\n\r\n§\r\n--B--",
            ),
        ] {
            let sent = send(&mut password(), VALUE, "/", kind, body);
            assert!(matches!(&*sent, "Misplaced" | "Doubted"), "{body}");
        }
    }

    #[test]
    fn a_fields_own_name_and_form_count_only_if_no_script_could_have_made_them() {
        let field = || Field {
            is_masked: true,
            names: vec!["p".into()],
            action: Some("https://shop.example/in".into()),
            ..Field::default()
        };
        let mut own = stand_in("password", "x", field(), Scripted::No);
        assert_eq!(send(&mut own, "x", "/comment", "", "password=§"), "Doubted");
        assert_eq!(send(&mut own, "x", "/in", "", "p=§"), "p=x");
        let mut doubted = stand_in("password", "x", field(), Scripted::Yes);
        assert_eq!(send(&mut doubted, "x", "/in", "", "p=§"), "Misplaced");
        assert_eq!(
            send(&mut doubted, "x", "/1/comments", "", "pass=§"),
            "Doubted"
        );
    }

    #[test]
    fn a_code_is_replaced_whole_grouped_split_or_as_a_number() {
        let field = Field {
            max_length: Some(1),
            ..Field::default()
        };
        let mut own = stand_in("totp", "012345", field, Scripted::No);
        for (body, expected) in [
            ("code=§", "code=012345"),
            ("code=§1§2§3+§4§5§6", "code=012+345"),
            (
                "d1=§1&d2=§2&d3=§3&d4=§4&d5=§5&d6=§6",
                "d1=0&d2=1&d3=2&d4=3&d5=4&d6=5",
            ),
            (r#"{"otp":§}"#, r#"{"otp":12345}"#),
            (r#"{"d":[§1,§2,§3,§4,§5,"§6"]}"#, r#"{"d":[0,1,2,3,4,"5"]}"#),
            ("a=§1&b=§2&c=§3&d=§4&e=§5&f=§6", "Absent"),
        ] {
            assert_eq!(send(&mut own, "012345", "/", "", body), expected);
        }
    }

    #[test]
    fn a_form_is_written_in_its_pages_encoding() {
        let field = Field {
            charset: "ISO-8859-1".into(),
            ..Field::default()
        };
        let mut own = stand_in("password", "é", field, Scripted::No);
        assert_eq!(send(&mut own, "é", "/", "", "pw=§"), "pw=%E9");
    }

    #[test]
    fn a_stand_in_fits_its_field() {
        for room in [2, 8, 12, 16, 20] {
            assert_eq!(make_up(VALUE, Some(room)).len(), room);
        }
    }
}
