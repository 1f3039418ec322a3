//! Cuts a long page into parts, so that each line is in exactly one.
//!
//! The first part has what is on screen and what follows it. The others go on from there to the
//! end, and then from the top. If the page changes between parts, the lines already given stay
//! given, and every other line, old or new, is in a part still to come.

use std::sync::Arc;

use similar::DiffOp;

use super::{Line, Place, compare};

/// Leaves room in a reply for its heading and its last line.
pub const PART_BYTES: usize = 10_900;
const GAP: &str = "[…]";

pub struct Parts {
    lines: Arc<[Line]>,
    /// Each line's part, from 1. 0 only while they are being dealt.
    part_of: Vec<u32>,
    /// Where reading starts.
    origin: usize,
}

impl Parts {
    pub fn new(lines: Arc<[Line]>, first_part_bytes: usize) -> Self {
        if lines.iter().map(|line| line.text.len() + 1).sum::<usize>() <= first_part_bytes {
            return Self {
                part_of: vec![1; lines.len()],
                lines,
                origin: 0,
            };
        }
        let mut parts = Self {
            part_of: vec![0; lines.len()],
            origin: main_run(&lines),
            lines,
        };
        let at = |place| {
            (0..parts.lines.len())
                .filter(|index| parts.lines[*index].place == place)
                .collect::<Vec<_>>()
        };
        let (pinned, on_screen) = (at(Place::Pinned), at(Place::OnScreen));
        let mut room = first_part_bytes;
        room -= parts.fill(1, pinned, room / 2);
        room -= parts.fill(1, on_screen, room);
        parts.fill(1, parts.origin..parts.lines.len(), room);
        parts.deal(2);
        parts
    }

    /// Takes the page's new lines, keeping the parts before `next` as they were given.
    pub fn rebase(&mut self, lines: Arc<[Line]>, next: u32) {
        let (mut part_of, mut origin) = (vec![0; lines.len()], 0);
        for op in compare(&self.lines, &lines) {
            if op.old_range().contains(&self.origin) {
                origin = op.new_range().start
                    + (self.origin - op.old_range().start).min(op.new_range().len());
            }
            if let DiffOp::Equal {
                old_index,
                new_index,
                len,
            } = op
            {
                for (new, old) in part_of[new_index..][..len]
                    .iter_mut()
                    .zip(&self.part_of[old_index..])
                {
                    *new = if *old < next { *old } else { 0 };
                }
            }
        }
        let next = next.min(self.count() + 1);
        *self = Self {
            lines,
            part_of,
            origin,
        };
        self.deal(next);
    }

    /// Puts every line that has no part into `part` and those after it.
    fn deal(&mut self, mut part: u32) {
        for mut range in [self.origin..self.lines.len(), 0..self.origin] {
            while let Some(first) = range.clone().find(|index| self.part_of[*index] == 0) {
                range.start = first;
                self.fill(
                    part,
                    range.clone(),
                    PART_BYTES.max(self.lines[first].text.len() + 2 * GAP.len()),
                );
                part += 1;
            }
        }
    }

    /// Gives free lines to a part until `room` is used up, and returns the bytes that they take.
    fn fill(&mut self, part: u32, indices: impl IntoIterator<Item = usize>, room: usize) -> usize {
        let mut used = 0;
        for index in indices {
            if self.part_of[index] != 0 {
                continue;
            }
            let follows_on = index == 0 || self.part_of[index - 1] == part;
            let cost =
                self.lines[index].text.len() + 1 + if follows_on { 0 } else { GAP.len() + 1 };
            if used + cost > room {
                break;
            }
            used += cost;
            self.part_of[index] = part;
        }
        used
    }

    pub fn has_screen(&self) -> bool {
        self.lines.iter().any(|line| line.place != Place::OffScreen)
    }

    pub fn count(&self) -> u32 {
        self.part_of.iter().copied().max().unwrap_or(1)
    }

    /// A part's lines in reading order, with a mark wherever other parts' lines come between.
    pub fn lines(&self, part: u32) -> Vec<&str> {
        let mut shown = Vec::new();
        for index in (0..self.lines.len()).filter(|index| self.part_of[*index] == part) {
            if index > 0 && self.part_of[index - 1] != part && (part == 1 || !shown.is_empty()) {
                shown.push(GAP);
            }
            shown.push(&*self.lines[index].text);
        }
        shown
    }

    /// The part in which reading goes back to the top of the page, if it did not start there.
    pub fn top(&self) -> Option<u32> {
        self.part_of[..self.origin]
            .iter()
            .copied()
            .find(|part| *part != 1)
    }
}

/// Cuts a text at line breaks where it can. Put together again, the parts are the text exactly.
pub fn of_text(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > PART_BYTES {
        let most = &text[..text.floor_char_boundary(PART_BYTES)];
        let end = most.rfind('\n').filter(|at| *at > PART_BYTES / 2);
        let (part, rest) = text.split_at(end.map_or(most.len(), |at| at + 1));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

/// The last line of one part among several.
pub fn footer(number: u32, count: u32) -> String {
    if number < count {
        format!("[Part {number} of {count}. Next: page={}]", number + 1)
    } else {
        format!("[Part {number} of {count}, the last.]")
    }
}

/// The start of the longest stretch on screen: the content, and not a sidebar.
fn main_run(lines: &[Line]) -> usize {
    let mut start = 0;
    let runs = lines.chunk_by(|a, b| a.place == b.place).map(|run| {
        start += run.len();
        (start - run.len(), run)
    });
    let size = |run: &[Line]| run.iter().map(|line| line.text.len()).sum::<usize>();
    let longest = runs
        .filter(|(_, run)| run[0].place == Place::OnScreen)
        .max_by_key(|(_, run)| size(run));
    longest.map_or(0, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn line(id: usize, length: usize, place: Place) -> Line {
        Line {
            text: format!("{id} {}", "x".repeat(length)).into(),
            place,
        }
    }

    fn page() -> impl Strategy<Value = Vec<Line>> {
        let place = prop_oneof![6 => Just(Place::OffScreen), 2 => Just(Place::OnScreen), 1 => Just(Place::Pinned)];
        prop::collection::vec((0..3000usize, place), 0..80).prop_map(|lines| {
            lines
                .into_iter()
                .enumerate()
                .map(|(id, (length, place))| line(id, length, place))
                .collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_line_is_in_exactly_one_part_and_each_part_fits(page in page()) {
            let parts = Parts::new(page.clone().into(), PART_BYTES);
            let mut given = Vec::new();
            for part in 1..=parts.count() {
                prop_assert!(parts.lines(part).join("\n").len() <= PART_BYTES);
                given.extend(parts.lines(part).into_iter().filter(|text| *text != GAP));
            }
            prop_assert_eq!(given.len(), page.len());
            prop_assert!(page.iter().all(|line| given.contains(&&*line.text)));
        }

        #[test]
        fn a_text_is_the_sum_of_its_parts(lengths in prop::collection::vec(0..9000usize, 0..8)) {
            let text: String = lengths.iter().map(|length| "é".repeat(*length) + "\n").collect();
            let parts = of_text(&text);
            prop_assert!(parts.iter().all(|part| part.len() <= PART_BYTES));
            prop_assert_eq!(parts.concat(), text);
        }

        #[test]
        fn a_page_that_changes_between_parts_loses_no_line(mut page in page(), edits in prop::collection::vec(0..80usize, 6)) {
            let mut parts = Parts::new(page.clone().into(), PART_BYTES);
            let mut given: HashSet<String> = HashSet::new();
            let mut part = 1;
            while part <= parts.count() {
                given.extend(parts.lines(part).into_iter().map(String::from));
                part += 1;
                if let Some(at) = edits.get(part as usize).filter(|at| **at + 1 < page.len()) {
                    page.remove(at / 2);
                    page.insert(*at, line(1000 + part as usize, 2000, Place::OffScreen));
                    parts.rebase(page.clone().into(), part);
                }
            }
            prop_assert!(page.iter().all(|line| given.contains(&*line.text)));
        }
    }

    #[test]
    fn the_first_part_starts_at_the_screen_and_keeps_a_pinned_dialog() {
        let place = |id| {
            if (50..55).contains(&id) {
                Place::OnScreen
            } else {
                Place::OffScreen
            }
        };
        let mut page: Vec<_> = (0..100).map(|id| line(id, 500, place(id))).collect();
        page.push(line(100, 10, Place::Pinned));
        let parts = Parts::new(page.into(), PART_BYTES);
        let first = parts.lines(1);
        assert!(
            first[0] == GAP
                && first[1].starts_with("50 ")
                && first.last().unwrap().starts_with("100 ")
        );
        assert!(parts.lines(parts.top().unwrap())[0].starts_with("0 "));
    }
}
