//! A frame's lines, kept up to date by the patches of `page/patch.ts`.

use std::sync::Arc;

use serde::Deserialize;

use crate::chromium::events::decoded;

decoded! {
    Patch { number: u32, head: usize, tail: usize, middle: String }
}

#[derive(Default)]
pub struct Held {
    /// That of the last patch.
    pub number: u32,
    pub text: Arc<str>,
}

impl Held {
    pub fn apply(&mut self, patch: &Patch) {
        let lines = || self.text.split_inclusive('\n').map(str::len);
        let head: usize = lines().take(patch.head).sum();
        let tail: usize = lines().rev().take(patch.tail).sum();
        let text = [
            &self.text[..head],
            &patch.middle,
            &self.text[self.text.len() - tail..],
        ]
        .concat();
        *self = Self {
            number: patch.number,
            text: text.into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_replaces_the_lines_between_those_that_stay() {
        let mut held = Held::default();
        held.apply(&Patch {
            number: 1,
            head: 0,
            tail: 0,
            middle: "é\nb\nc\nd\n".into(),
        });
        held.apply(&Patch {
            number: 2,
            head: 1,
            tail: 2,
            middle: "x\ny\n".into(),
        });
        assert_eq!(&*held.text, "é\nx\ny\nc\nd\n");
        held.apply(&Patch {
            number: 3,
            head: 0,
            tail: 1,
            middle: String::new(),
        });
        assert_eq!((held.number, &*held.text), (3, "d\n"));
    }
}
