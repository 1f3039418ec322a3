//! Which text of a stranger's issue a member has approved. There is no IO here.
//!
//! A member approves the text that the issue has when they assign or edit it. Its author can go on editing, so the
//! text that it has now may be another.

use jiff::Timestamp;

/// GitHub keeps an issue's first text and its newest, this many in all.
pub const REVISIONS_KEPT: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub struct Text {
    pub title: String,
    pub body: String,
}

pub struct Past {
    /// When a member last assigned it to the loop's account.
    pub assigned_at: Option<Timestamp>,
    /// Oldest first, starting with the text that it was opened with.
    pub bodies: Vec<Revision>,
    pub titles: Vec<Revision>,
}

#[derive(Clone)]
pub struct Revision {
    pub at: Timestamp,
    /// `None` if it is no longer known.
    pub text: Option<String>,
    pub by_member: bool,
}

impl Revision {
    pub fn first(text: Option<String>) -> Self {
        Self {
            at: Timestamp::MIN,
            text,
            by_member: false,
        }
    }
}

/// The error says why there is no such text, and what a member can do.
pub fn approved(past: &Past) -> Result<Text, &'static str> {
    let members_edits = past.bodies.iter().filter(|revision| revision.by_member);
    let edited_at = members_edits.map(|revision| revision.at).max();
    let Some(approved_at) = past.assigned_at.max(edited_at) else {
        return Err("no member of the repository wrote, edited or assigned it");
    };
    match (
        text_at(&past.titles, approved_at),
        text_at(&past.bodies, approved_at),
    ) {
        (Some(title), Some(body)) => Ok(Text { title, body }),
        _ => Err(
            "the text that a member approved is no longer known, so a member must assign it again",
        ),
    }
}

/// GitHub's times are whole seconds, so a stranger's edit in the same second counts as later.
fn text_at(revisions: &[Revision], time: Timestamp) -> Option<String> {
    let counts = |revision: &&Revision| revision.by_member || revision.at < time;
    revisions.iter().rfind(counts)?.text.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn revisions(later: &[(i64, Option<&str>, bool)]) -> Vec<Revision> {
        let later = later.iter().map(|&(at, text, by_member)| Revision {
            at: second(at),
            text: text.map(Into::into),
            by_member,
        });
        [Revision::first(Some("first".into()))]
            .into_iter()
            .chain(later)
            .collect()
    }

    #[test]
    fn the_text_is_the_one_that_a_member_last_saw() {
        let (stranger, member) = (false, true);
        for (assigned_at, edits, expected) in [
            (None, vec![], None),
            (None, vec![(5, Some("edited"), stranger)], None),
            (Some(5), vec![], Some("first")),
            (Some(5), vec![(4, Some("edited"), stranger)], Some("edited")),
            (Some(5), vec![(5, Some("edited"), stranger)], Some("first")),
            (
                Some(5),
                vec![(4, None, stranger), (6, Some("later"), stranger)],
                None,
            ),
            (
                None,
                vec![(6, Some("mended"), member), (6, Some("later"), stranger)],
                Some("mended"),
            ),
            (
                Some(9),
                vec![(6, Some("mended"), member), (7, Some("later"), stranger)],
                Some("later"),
            ),
        ] {
            let past = Past {
                assigned_at: assigned_at.map(second),
                bodies: revisions(&edits),
                titles: revisions(&[]),
            };
            let body = approved(&past).ok().map(|text| text.body);
            assert_eq!(body.as_deref(), expected, "{assigned_at:?} {edits:?}");
        }
    }

    #[test]
    fn a_members_new_title_approves_no_new_body() {
        let past = Past {
            assigned_at: Some(second(5)),
            bodies: revisions(&[(6, Some("later"), false)]),
            titles: revisions(&[(7, Some("clearer"), true), (8, Some("later"), false)]),
        };
        let Text { title, body } = approved(&past).unwrap();
        assert_eq!((title.as_str(), body.as_str()), ("clearer", "first"));
    }
}
