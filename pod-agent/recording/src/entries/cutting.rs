//! Makes text and JSON fit for the log: without secrets, and no longer than its bounds.

use agora_credentials::{HIDDEN, Hider};
use serde_json::{Map, Value};

use super::patterns::{hide_by_form, is_name_of_secret};

const TEXT_BYTES: usize = 1000;
const NAME_BYTES: usize = 100;
const ARGUMENTS_BYTES: usize = 4000;
const SUMMARY_LINES: usize = 8;
const SUMMARY_BYTES: usize = 600;
const MAX_DEPTH: usize = 6;
/// What each value counts for beside its text, so that many small ones are bounded too.
const VALUE_BYTES: usize = 12;
/// This much past a cut is searched as well, so that a secret which the cut would halve is still known for one.
const LOOK_AHEAD: usize = 2000;

/// It knows the values that are secret wherever they appear.
///
/// An agent chooses what it types into a secret field. So those values are hidden last, where they cannot keep another
/// secret from being found, and in another tree's actions they are hidden only in replies.
#[derive(Clone, Default)]
pub struct Cleaner {
    pub credentials: Hider,
    pub typed_by_own_tree: Hider,
    pub typed_by_anyone: Hider,
}

impl Cleaner {
    fn clean(&self, text: &str, most: usize, typed: &Hider) -> String {
        let text = self.credentials.hide(text);
        let searched = text.floor_char_boundary(most + LOOK_AHEAD);
        let mut clean = hide_by_form(&text[..searched]);
        typed.hide_in_place(&mut clean);
        let kept = clean.floor_char_boundary(most);
        let left_out = clean.len() - kept + text.len() - searched;
        if left_out > 0 {
            clean.truncate(kept);
            clean += &format!("[cut: {left_out} more bytes]");
        }
        clean
    }

    pub(super) fn text(&self, text: &str, most: usize) -> String {
        self.clean(text, most, &self.typed_by_own_tree)
    }

    /// For the name of a tool or an argument.
    pub fn name(&self, name: &str) -> String {
        self.clean(name, NAME_BYTES, &Hider::default())
    }

    pub fn target(&self, target: &str) -> String {
        self.text(target, 2 * NAME_BYTES)
    }

    pub fn address(&self, address: &str) -> String {
        let address = self.credentials.hide(address);
        self.text(&agora_api::secrets::hide_in_address(&address), TEXT_BYTES)
    }

    pub fn summary(&self, reply: &str) -> String {
        // A value may span lines, so it is hidden before they are counted.
        let reply = self.credentials.hide(reply);
        let mut ends = reply.match_indices('\n').map(|(at, _)| at);
        let end = ends.nth(SUMMARY_LINES - 1).unwrap_or(reply.len());
        let mut summary = self.clean(&reply[..end], SUMMARY_BYTES, &self.typed_by_anyone);
        let left_out = reply[end..].trim_end().lines().skip(1).count();
        if left_out > 0 {
            summary += &format!("\n[cut: {left_out} more lines]");
        }
        summary
    }

    pub fn arguments(&self, arguments: &Map<String, Value>) -> Map<String, Value> {
        self.object(arguments, 0, &mut { ARGUMENTS_BYTES })
    }

    fn value(&self, value: &Value, depth: usize, room: &mut usize) -> Value {
        *room = room.saturating_sub(VALUE_BYTES);
        match value {
            Value::String(text) => {
                let text = self.text(text, TEXT_BYTES.min(*room).max(NAME_BYTES));
                *room = room.saturating_sub(text.len());
                text.into()
            }
            Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => "[cut: nested]".into(),
            Value::Array(items) => self.list(items, depth + 1, room).into(),
            Value::Object(fields) => self.object(fields, depth + 1, room).into(),
            Value::Number(number)
                if self.text(&number.to_string(), NAME_BYTES).contains(HIDDEN) =>
            {
                HIDDEN.into()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
        }
    }

    fn list(&self, items: &[Value], depth: usize, room: &mut usize) -> Vec<Value> {
        let mut kept = Vec::new();
        let mut follows_flag = false;
        for item in items {
            if *room == 0 {
                kept.push(format!("[cut: {} more items]", items.len() - kept.len()).into());
                break;
            }
            kept.push(if follows_flag {
                HIDDEN.into()
            } else {
                self.value(item, depth, room)
            });
            follows_flag = !follows_flag && item.as_str().is_some_and(is_flag_of_secret);
        }
        kept
    }

    fn object(
        &self,
        fields: &Map<String, Value>,
        depth: usize,
        room: &mut usize,
    ) -> Map<String, Value> {
        let mut kept = Map::new();
        for (index, (name, value)) in fields.iter().enumerate() {
            if *room == 0 {
                let mark = format!("[cut: {} more fields]", fields.len() - index);
                kept.insert("…".into(), mark.into());
                break;
            }
            let name = self.name(name);
            *room = room.saturating_sub(name.len() + VALUE_BYTES);
            let value = match value {
                Value::String(_) | Value::Number(_) if is_name_of_secret(&name) => HIDDEN.into(),
                Value::String(address) if name == "url" => {
                    self.value(&self.address(address).into(), depth, room)
                }
                value => self.value(value, depth, room),
            };
            kept.insert(name, value);
        }
        kept
    }
}

/// Whether a program's next argument is a secret.
fn is_flag_of_secret(argument: &str) -> bool {
    let name = argument.trim_start_matches('-');
    let is_flag = name.len() < argument.len() && name.len() < NAME_BYTES;
    is_flag && (matches!(name, "u" | "user") || is_name_of_secret(name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const SECRET: &str = "correct-horse-battery";

    fn cleaner() -> Cleaner {
        Cleaner {
            credentials: Hider::of(&[SECRET.to_owned()]),
            ..Cleaner::default()
        }
    }

    #[test]
    fn what_is_cut_says_so() {
        let cut = cleaner().text(&"é".repeat(5000), 101);
        assert_eq!(cut, format!("{}[cut: 9900 more bytes]", "é".repeat(50)));
        let summary = cleaner().summary(&"line\n".repeat(20));
        assert!(summary.ends_with("line\n[cut: 12 more lines]"), "{summary}");
    }

    #[test]
    fn a_secret_is_hidden_by_its_field_or_its_flag() {
        let given = json!({"args": ["--api-key", "a", "-v"], "result": {"password": 1, "n": 2}});
        assert_eq!(
            json!(cleaner().arguments(given.as_object().unwrap())),
            json!({"args": ["--api-key", HIDDEN, "-v"], "result": {"password": HIDDEN, "n": 2}})
        );
    }

    #[test]
    fn what_an_agent_types_uncovers_no_secret_and_changes_no_other_trees_arguments() {
        let typed = Hider::of(&["password".to_owned()]);
        let of_other_tree = Cleaner {
            typed_by_anyone: typed,
            ..Cleaner::default()
        };
        assert_eq!(of_other_tree.text("a password", 99), "a password");
        assert_eq!(
            of_other_tree.summary("password=hunter2"),
            "[hidden]=[hidden]"
        );
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = (0..3200_usize).prop_map(|at| format!("{} {SECRET}", "x".repeat(at)));
        let leaf = prop_oneof![text.clone().prop_map(Value::from), Just(json!(1.5))];
        leaf.prop_recursive(9, 200, 40, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..40).prop_map(Value::from),
                prop::collection::vec((text.clone(), inner), 0..8).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_arguments_are_bounded_and_no_cut_leaves_part_of_a_secret(value in any_json()) {
            let given = Map::from_iter([("a".into(), value)]);
            let stored = json!(cleaner().arguments(&given)).to_string();
            prop_assert!(stored.len() < ARGUMENTS_BYTES + 1000, "{}", stored.len());
            prop_assert!(!stored.contains(&SECRET[..4]));
        }
    }
}
