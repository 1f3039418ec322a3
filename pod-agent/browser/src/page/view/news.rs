//! What readings have learnt that their lines do not show, kept until a reply tells it.

use agora_outline::search::contains;
use agora_outline::{Line, clip};
use serde::Deserialize;

use crate::chromium::events::decoded;

const MAX_PASSED: usize = 5;
const MAX_MESSAGE: usize = 400;

decoded! {
    /// The control that was pressed, when it is now drawn differently.
    NewLook { r#ref: Option<u32>, label: String }
    /// What the last action did besides changing lines. `lesser` is worth telling only if no line changed.
    Effects { new_look: Option<NewLook>, lesser: Option<String> }
}

#[derive(Default)]
pub struct News {
    /// Messages that came and went, each as its lines.
    pub passed: Vec<Vec<String>>,
    pub effects: Option<Effects>,
}

impl News {
    /// Frames are read from the outside in, and the innermost one that an action touched knows best what it did.
    pub fn add(&mut self, passed: Vec<Vec<String>>, effects: Option<Effects>) {
        self.passed.extend(passed);
        self.passed
            .drain(..self.passed.len().saturating_sub(MAX_PASSED));
        self.effects = effects.or(self.effects.take());
    }

    /// Tells of the messages that came and went, apart from those that the page has again.
    pub fn take_passed(&mut self, lines: &[Line]) -> Vec<String> {
        let mut passed = std::mem::take(&mut self.passed);
        drop_shown(&mut passed, lines);
        passed.dedup();
        let quoted =
            |message: &Vec<String>| serde_json::json!(clip(&message.join(" "), MAX_MESSAGE));
        passed
            .iter()
            .map(|message| format!("A message came and went: {}", quoted(message)))
            .collect()
    }
}

/// Takes out of messages the lines that a reading has, and the messages that then say nothing.
pub fn drop_shown(messages: &mut Vec<Vec<String>>, reading: &[Line]) {
    for message in messages.iter_mut() {
        message.retain(|line| !contains(reading, line));
    }
    messages.retain(|message| {
        message
            .iter()
            .any(|line| line.contains(char::is_alphabetic))
    });
}
