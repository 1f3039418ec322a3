//! Knows whether a tab's address is that of a submitted form, which must not be asked for again. Pure.

use url::{Position, Url};

#[derive(Debug, Clone)]
pub struct Submission {
    pub url: String,
    /// Where the tab was before, which is safe to open again.
    pub from: String,
}

/// The submissions among a tab's next, present and last documents. Chromium reports a new address
/// a little before or after the document itself, so the address may be that of any of the three.
#[derive(Debug, Default)]
pub struct Submissions {
    next: Option<Submission>,
    present: Option<Submission>,
    last: Option<Submission>,
}

impl Submissions {
    pub fn showing(present: Option<Submission>) -> Self {
        Self {
            present,
            ..Self::default()
        }
    }

    /// The tab has asked for a document, or been redirected.
    pub fn request(&mut self, submission: Option<Submission>) {
        self.next = submission;
    }

    pub fn arrive(&mut self, url: &str) {
        self.last = self
            .present
            .take()
            .filter(|last| !is_same_request(&last.url, url));
        self.present = self.next.take();
    }

    /// What to open in place of `url`, if that would repeat a submission.
    pub fn instead_of(&self, url: &str) -> Option<&str> {
        // A page that rewrites its own query may well keep the form's fields in it.
        let present = self
            .present
            .iter()
            .find(|sent| agree_until(Position::AfterPath, &sent.url, url));
        let mut others = self
            .next
            .iter()
            .filter(|next| !is_same_request(&next.from, url))
            .chain(&self.last);
        let sent = present.or_else(|| others.find(|sent| is_same_request(&sent.url, url)))?;
        Some(&sent.from)
    }
}

pub fn is_same_request(a: &str, b: &str) -> bool {
    agree_until(Position::AfterQuery, a, b)
}

fn agree_until(end: Position, a: &str, b: &str) -> bool {
    let (Ok(a), Ok(b)) = (Url::parse(a), Url::parse(b)) else {
        return false;
    };
    a[Position::BeforeHost..end] == b[Position::BeforeHost..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &str = "http://shop/basket";
    const ANSWER: &str = "http://shop/pay?sum=3";

    fn submitted() -> Submissions {
        let mut tab = Submissions::default();
        tab.request(Some(Submission {
            url: ANSWER.into(),
            from: FORM.into(),
        }));
        tab
    }

    #[test]
    fn an_answers_address_is_unsafe_from_its_request_until_after_the_next_document() {
        let mut tab = submitted();
        assert_eq!(
            (tab.instead_of(FORM), tab.instead_of(ANSWER)),
            (None, Some(FORM))
        );
        tab.arrive(ANSWER);
        assert_eq!(
            tab.instead_of("http://shop/pay?sum=3&seen=1#top"),
            Some(FORM)
        );
        tab.request(None);
        tab.arrive("http://shop/");
        assert_eq!(
            (tab.instead_of("http://shop/"), tab.instead_of(ANSWER)),
            (None, Some(FORM))
        );
    }

    #[test]
    fn the_page_that_a_submission_redirects_to_is_safe() {
        let mut tab = submitted();
        tab.request(None);
        tab.arrive("http://shop/pay");
        assert_eq!(tab.instead_of("http://shop/pay"), None);
    }
}
