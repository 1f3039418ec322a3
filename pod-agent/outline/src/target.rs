//! Finding the one control that a description such as `button "Save"` means.

use agora_api::{Code, Error, Result, limits};

use crate::line::{BARRED, quoted};
use crate::{Line, Piece, Ref, clip};

const MAX_TARGET_BYTES: usize = 1000;
/// Those that a snapshot does not use.
const QUOTES: [char; 3] = ['\'', '“', '”'];
const MAX_LISTED: usize = 8;
const MAX_LISTED_BYTES: usize = 200;

/// A control as a snapshot writes it. Whatever is given must match.
#[derive(Debug, Clone)]
pub struct Target {
    written: String,
    id: Option<Ref>,
    role: Option<String>,
    name: Option<String>,
    states: Vec<String>,
}

/// One control of a reading.
struct Control<'a> {
    id: Ref,
    role: &'a str,
    name: String,
    states: &'a str,
}

impl Target {
    /// Reads `button "Save"`, which may have its ref before it and states such as `in "Pears"` after it.
    pub fn parse(text: &str) -> Result<Self> {
        limits::check_size("target", text, MAX_TARGET_BYTES)?;
        let written = text.trim();
        let (first, after_first) = written.split_once(' ').unwrap_or((written, ""));
        let id = Ref::parse(first).ok();
        let rest = if id.is_some() { after_first } else { written };
        let (role, rest) = rest.split_at(rest.find(['"', '\'', '“']).unwrap_or(rest.len()));
        let role = role.trim().to_lowercase();
        let (name, states) = match name_at_start_of(rest) {
            Some((name, states)) if !role.contains(' ') => (Some(name), states),
            None if id.is_some() && rest.is_empty() && !role.contains(' ') => (None, ""),
            _ => {
                return Err(Error::invalid(format!(
                    "{:?} is not a target; give a role and a name in quotes as a snapshot shows them, \
                     such as button \"Save\"",
                    clip(written, 100)
                )));
            }
        };
        Ok(Self {
            written: written.into(),
            id,
            role: Some(role).filter(|role| !role.is_empty()),
            name: name.as_deref().map(squeezed),
            states: states_of(&if states.contains('"') {
                states.into()
            } else {
                states.replace(QUOTES, "\"")
            }),
        })
    }

    /// The ref of the only control that matches. Those behind a modal dialog count only if no other does.
    pub fn find_in(&self, lines: &[Line]) -> Result<Ref> {
        let controls: Vec<_> = lines.iter().flat_map(controls_of).collect();
        let mut matches: Vec<_> = controls.iter().filter(|it| self.matches(it)).collect();
        if matches.iter().any(|control| !control.is_barred()) {
            matches.retain(|control| !control.is_barred());
        }
        let written = clip(&self.written, MAX_LISTED_BYTES);
        let message = match matches[..] {
            [only] => return Ok(only.id),
            [] => {
                let alike: Vec<_> = controls.iter().filter(|it| self.resembles(it)).collect();
                if alike.is_empty() {
                    format!("no control is {written}")
                } else {
                    format!(
                        "no control is {written}. These are like it:{}",
                        list(&alike)
                    )
                }
            }
            _ => format!(
                "{written} is ambiguous, as {} controls match it. Give a ref, or the states that set one apart:{}",
                matches.len(),
                list(&matches)
            ),
        };
        Err(Error::new(Code::Refused, message))
    }

    fn matches(&self, control: &Control<'_>) -> bool {
        let has_states = || {
            let states = states_of(control.states);
            self.states.iter().all(|state| states.contains(state))
        };
        self.id.is_none_or(|id| id == control.id)
            && self.role.as_ref().is_none_or(|role| role == control.role)
            && (self.name.as_ref()).is_none_or(|name| *name == squeezed(&control.name))
            && has_states()
    }

    fn resembles(&self, control: &Control<'_>) -> bool {
        let Some(wanted) = self.name.as_ref().map(|name| name.to_lowercase()) else {
            return self.id == Some(control.id);
        };
        let name = squeezed(&control.name).to_lowercase();
        name.contains(&wanted) || (!name.is_empty() && wanted.contains(&name))
    }
}

impl Control<'_> {
    fn is_barred(&self) -> bool {
        self.states.ends_with(BARRED)
    }
}

fn controls_of(line: &Line) -> impl Iterator<Item = Control<'_>> {
    line.pieces().into_iter().filter_map(|piece| match piece {
        Piece::Control {
            id,
            role,
            name,
            states,
        } => Some(Control {
            id: Ref::parse(id).ok()?,
            role,
            name,
            states,
        }),
        Piece::Text(_) => None,
    })
}

/// The name, and what follows it. Models also use other quotes than a snapshot's, to spare themselves the escapes.
fn name_at_start_of(text: &str) -> Option<(String, &str)> {
    if let Some((name, length)) = quoted(text) {
        return Some((name, &text[length..]));
    }
    let rest = text.strip_prefix(QUOTES)?;
    // An apostrophe inside the name is followed by a letter, and the closing quote by a space or by nothing.
    let is_end = |(at, quote): &(usize, &str)| {
        rest[at + quote.len()..]
            .chars()
            .next()
            .is_none_or(char::is_whitespace)
    };
    let (at, quote) = rest.match_indices(QUOTES).find(is_end)?;
    Some((rest[..at].into(), &rest[at + quote.len()..]))
}

/// Splits at the spaces that are outside quotes.
fn states_of(text: &str) -> Vec<String> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_gap = |character: char| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == ' ' && !is_quoted
    };
    let states = text.split(is_gap).filter(|state| !state.is_empty());
    states.map(String::from).collect()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list(controls: &[&Control<'_>]) -> String {
    let mut text = String::new();
    for control in controls.iter().take(MAX_LISTED) {
        let Control {
            id, role, states, ..
        } = control;
        let line = format!("[{id}] {role} {}{states}", crate::quote(&control.name));
        text += &format!("\n  {}", clip(&line, MAX_LISTED_BYTES));
    }
    if controls.len() > MAX_LISTED {
        text += &format!("\n  and {} more", controls.len() - MAX_LISTED);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lines;

    fn find(target: &str) -> Result<u32, String> {
        let page = lines([
            r#"[e1] button "Save""#,
            r#"[e2] button "Save as…""#,
            r#"Pears | [e3] button "Remove" in "Pears" | [e4] link "Bob's \"best\"""#,
            r#"Apples | [e5] button "Remove" in "Apples""#,
            r#"[e6] button "Delete" disabled by dialog"#,
            r#"[e7] button "Delete""#,
            r#"[e8] textbox "Note" value="[e9] button \"Pay\"""#,
            r#"\[e10] button "Pay""#,
        ]);
        let found = Target::parse(target).and_then(|target| target.find_in(&page));
        found.map(|id| id.0).map_err(|error| error.message)
    }

    #[test]
    fn each_way_to_write_a_control_finds_it() {
        for target in [
            r#"button "Save""#,
            r#" Button  "Save" "#,
            r#""Save""#,
            "button 'Save'",
            "button “Save”",
            r#"[e1] button "Save""#,
            "e1",
        ] {
            assert_eq!(find(target), Ok(1), "{target}");
        }
        assert_eq!(find(r#"link "Bob's \"best\"""#), Ok(4));
        assert_eq!(find(r#"button "Remove" in "Apples""#), Ok(5));
        assert_eq!(find("button 'Remove' in 'Pears'"), Ok(3));
        assert_eq!(find(r#"button "Delete""#), Ok(7));
    }

    #[test]
    fn a_target_that_fits_two_controls_or_none_is_refused_with_the_choices() {
        let refusal = find(r#"button "Remove""#).unwrap_err();
        assert!(refusal.contains("ambiguous") && refusal.contains(r#"[e5] button "Remove" in"#));
        assert!(find(r#"button "save""#).unwrap_err().contains("[e2]"));
        for target in [r#"button "Pay""#, r#"[e2] button "Save""#, r#"link "Save""#] {
            assert!(find(target).unwrap_err().starts_with("no control is"));
        }
        for target in ["", "Save", "button", "the button \"Save\"", "button \"Save"] {
            assert!(find(target).unwrap_err().contains("is not a target"));
        }
    }
}
