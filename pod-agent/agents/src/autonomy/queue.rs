//! What to do next: deliver completed work, answer a review, or take the oldest issue.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use agora_api::agents::{Delivery, Occasion, Terminal};
use jiff::{SignedDuration, Timestamp};

use super::Loop;
use super::briefing::{self, Material};
use super::journal::{Dismissal, Journal, Memo};
use super::kernel::Outcome;
use super::reading::Reader;
use crate::github::{Client, Forge, Issue, Queue, Trouble};

/// While issues follow each other without a rest, reviews are looked for this often.
const REVIEWS_EVERY: Duration = Duration::from_secs(60);
/// GitHub's lists may show a change this long after it was made.
const LAG: SignedDuration = SignedDuration::from_mins(2);
/// For one pull request, until the loop is activated again. A program that comments on each push would never let it end.
const REVIEW_RUNS: u32 = 20;
const OBJECTIONS_SHOWN: usize = 5;

pub enum Job {
    Deliver(u64),
    Work(Box<Assignment>),
}

pub struct Assignment {
    pub number: u64,
    pub url: String,
    pub occasion: Occasion,
    pub material: Material,
    /// The issue's memo as it will be once the run has begun.
    pub memo: Memo,
    /// Whether it has just been reopened, so that its branch may have served its purpose.
    pub is_newly_reopened: bool,
    /// Agora's own sentences for the agent, about the checkout.
    pub notes: String,
}

/// One look at the queue.
struct Look<'a> {
    client: &'a Client,
    queue: &'a Queue,
    journal: &'a Journal,
    dismissed: BTreeMap<u64, Dismissal>,
    reviewed_until: Option<Timestamp>,
}

impl Loop {
    /// An empty queue is the outcome `Idle`.
    pub(super) async fn next_job(
        &self,
        forge: &Forge,
        queue: &Queue,
        delivery: Delivery,
    ) -> Result<Job, Outcome> {
        let journal = self.journal.get();
        let delivers = delivery == Delivery::PullRequest;
        if delivers && let Some(number) = journal.next_delivery(&queue.name) {
            return Ok(Job::Deliver(number));
        }
        let reviews_first = self
            .reviews_read_at
            .lock()
            .is_none_or(|at| at.elapsed() > REVIEWS_EVERY);
        let look = self.ask_host(forge, async |client| {
            let mut look = Look::new(&client, queue, &journal);
            let mut found = None;
            if delivers && reviews_first {
                found = look.review().await?;
                *self.reviews_read_at.lock() = found.is_none().then(Instant::now);
            }
            if found.is_none() {
                found = look.issue().await?;
            }
            if found.is_none() && delivers && !reviews_first {
                found = look.review().await?;
            }
            Ok((found, look.dismissed, look.reviewed_until))
        });
        let (found, dismissed, reviewed_until) = look.await?;
        let idle = why_idle(&journal, queue, &dismissed);
        let name = queue.name.clone();
        // This only saves requests, so it does not matter if it cannot be written.
        let _ = self
            .journal
            .update(move |journal| {
                let memory = journal.memory_mut(&name);
                (memory.dismissed, memory.reviewed_until) = (dismissed, reviewed_until);
            })
            .await;
        match found {
            Some(assignment) => Ok(Job::Work(assignment.into())),
            None => Err(Outcome::passing(Terminal::Idle, idle)),
        }
    }
}

impl<'a> Look<'a> {
    fn new(client: &'a Client, queue: &'a Queue, journal: &'a Journal) -> Self {
        let memory = journal.queues.get(&queue.name);
        Self {
            client,
            queue,
            journal,
            dismissed: memory
                .map(|memory| memory.dismissed.clone())
                .unwrap_or_default(),
            reviewed_until: memory.and_then(|memory| memory.reviewed_until),
        }
    }

    /// The latest task goes first if it is unfinished, since its work is still in the checkout.
    async fn issue(&mut self) -> Result<Option<Assignment>, Trouble> {
        let unfinished = self.journal.unfinished().map(|task| task.number);
        if let Some(number) =
            unfinished.filter(|number| self.journal.wants(&self.queue.name, *number))
            && let Some(found) = self.oldest(|issue| issue.number == number).await?
        {
            return Ok(Some(found));
        }
        self.oldest(|_| true).await
    }

    async fn oldest(
        &mut self,
        among: impl Fn(&Issue) -> bool,
    ) -> Result<Option<Assignment>, Trouble> {
        let mut pages = self.client.assigned_to(&self.queue.login)?;
        let mut listed = BTreeSet::new();
        while let Some(issues) = pages.next().await? {
            for issue in issues {
                listed.insert(issue.number);
                if among(&issue)
                    && let Some(found) = self.consider(&issue, pages.began_at()).await?
                {
                    return Ok(Some(found));
                }
            }
        }
        if pages.is_cut_short() {
            return Err(Trouble::Refused(
                "the first 100 pages of assigned issues are all dealt with; close them".into(),
            ));
        }
        self.dismissed.retain(|number, _| listed.contains(number));
        Ok(None)
    }

    async fn consider(
        &mut self,
        issue: &Issue,
        now: Timestamp,
    ) -> Result<Option<Assignment>, Trouble> {
        let (journal, name, number) = (self.journal, &self.queue.name, issue.number);
        let is_wanted = journal.wants(name, number);
        let is_unchanged = self
            .dismissed
            .get(&number)
            .is_some_and(|it| it.updated_at == Some(issue.updated_at));
        if issue.is_pull_request() || is_unchanged || !is_wanted && !issue.was_reopened() {
            return Ok(None);
        }
        let mut dismiss = |objection: Option<&str>| {
            let dismissal = Dismissal {
                updated_at: Some(issue.updated_at).filter(|at| *at < now - LAG),
                objection: objection.map(Into::into),
            };
            self.dismissed.insert(number, dismissal);
            Ok(None)
        };
        let mut reader = Reader::new(self.client);
        let reopenings = reader.reopenings(issue).await?;
        let is_newly_reopened = journal.is_newly_reopened(name, number, &reopenings);
        if !is_wanted && !is_newly_reopened {
            return dismiss(None);
        }
        let text = match reader.text(issue, &self.queue.login).await? {
            Ok(text) => text,
            Err(objection) => return dismiss(Some(objection)),
        };
        let is_done = journal.is_done(name, number);
        Ok(Some(Assignment {
            number,
            url: issue.html_url.clone(),
            occasion: if is_done {
                Occasion::Reopened
            } else {
                Occasion::Assigned
            },
            material: Material {
                issue: Some(text),
                comments: reader.comments(number).await?,
                review: Vec::new(),
            },
            memo: Memo {
                reopenings: reopenings.len(),
                is_reopened: is_done,
                attempted: BTreeSet::new(),
                ..journal.memo(name, number).cloned().unwrap_or_default()
            },
            is_newly_reopened: is_done && is_newly_reopened,
            notes: String::new(),
        }))
    }

    /// Reads only the pull requests that have changed since the last look that found no review.
    async fn review(&mut self) -> Result<Option<Assignment>, Trouble> {
        let memos = self
            .journal
            .queues
            .get(&self.queue.name)
            .into_iter()
            .flat_map(|memory| &memory.memos);
        let issue_of_pull: BTreeMap<_, _> = memos
            .filter_map(|(number, memo)| Some((memo.pull.as_ref()?.number, (*number, memo))))
            .collect();
        if issue_of_pull.is_empty() {
            return Ok(None);
        }
        let mut pages = self.client.open_pulls()?;
        'pages: while let Some(pulls) = pages.next().await? {
            for pull in pulls {
                if Some(pull.updated_at) < self.reviewed_until {
                    break 'pages;
                }
                if let Some(&(number, memo)) = issue_of_pull.get(&pull.number)
                    && memo.review_runs < REVIEW_RUNS
                    && let Some(found) = self.unanswered(number, memo, pull.number).await?
                {
                    return Ok(Some(found));
                }
            }
        }
        self.reviewed_until = Some(pages.began_at() - LAG);
        Ok(None)
    }

    async fn unanswered(
        &self,
        number: u64,
        memo: &Memo,
        pull: u64,
    ) -> Result<Option<Assignment>, Trouble> {
        let mut reader = Reader::new(self.client);
        let mut review = reader.review(pull).await?;
        review.retain(|remark| !memo.answered.contains(&remark.id));
        review.truncate(briefing::fitting(review.iter()));
        let attempted: BTreeSet<_> = review.iter().map(|remark| remark.id.clone()).collect();
        let has_failed = self.journal.is_set_aside(&self.queue.name, number)
            && attempted.is_subset(&memo.attempted);
        if review.is_empty() || has_failed {
            return Ok(None);
        }
        let mut material = Material {
            review,
            ..Material::default()
        };
        let mut url = memo.pull.clone().map(|pull| pull.url).unwrap_or_default();
        if let Some(issue) = self.client.issue(number).await? {
            material.issue = reader.text(&issue, &self.queue.login).await?.ok();
            material.comments = reader.comments(number).await?;
            url = issue.html_url;
        }
        Ok(Some(Assignment {
            number,
            url,
            occasion: Occasion::Reviewed,
            material,
            memo: Memo {
                attempted,
                ..memo.clone()
            },
            is_newly_reopened: false,
            notes: String::new(),
        }))
    }
}

fn why_idle(journal: &Journal, queue: &Queue, dismissed: &BTreeMap<u64, Dismissal>) -> String {
    let mut reasons = vec![
        match journal.set_aside.get(&queue.name).map_or(0, BTreeSet::len) {
            0 => format!("no issue assigned to {} is left to do", queue.login),
            aside => {
                format!("nothing is left but {aside} set aside; activate the loop again to retry")
            }
        },
    ];
    let objections = dismissed.iter().filter_map(|(number, dismissal)| {
        Some(format!(
            "#{number} is passed over, as {}",
            dismissal.objection.as_ref()?
        ))
    });
    reasons.extend(objections.take(OBJECTIONS_SHOWN));
    let memos = journal
        .queues
        .get(&queue.name)
        .into_iter()
        .flat_map(|memory| &memory.memos);
    let exhausted = memos
        .filter(|(_, memo)| memo.review_runs >= REVIEW_RUNS)
        .map(|(number, _)| {
            format!(
                "#{number} has had {REVIEW_RUNS} runs for reviews; activate the loop again for more"
            )
        });
    reasons.extend(exhausted.take(OBJECTIONS_SHOWN));
    reasons.join(". ")
}
