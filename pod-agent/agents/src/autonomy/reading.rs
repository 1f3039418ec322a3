//! Reads an issue and its pull request, and keeps only what the repository's members wrote or approved.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::approval::{self, Past, REVISIONS_KEPT, Revision, Text};
use super::briefing::Remark;
use super::visible::{plain, visible};
use crate::github::{Client, Comment, Event, Issue, Members, Pages, Trouble};

pub struct Reader<'a> {
    client: &'a Client,
    members: Members<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            members: Members::new(client),
        }
    }

    /// The inner error says why the issue has no text that may be used.
    pub async fn text(
        &mut self,
        issue: &Issue,
        assignee: &str,
    ) -> Result<Result<Text, &'static str>, Trouble> {
        let association = issue.author_association.as_deref();
        // Only its author and those who may push can edit an issue.
        let text = if self.members.wrote(issue.user.as_ref(), association).await? {
            Ok(Text {
                title: issue.title.clone(),
                body: issue.body.clone().unwrap_or_default(),
            })
        } else {
            approval::approved(&self.past(issue, assignee).await?)
        };
        Ok(text.map(|Text { title, body }| Text {
            title: plain(&title),
            body: visible(&body),
        }))
    }

    /// When members have reopened it.
    pub async fn reopenings(&mut self, issue: &Issue) -> Result<Vec<Timestamp>, Trouble> {
        let mut times = Vec::new();
        if issue.was_reopened() {
            for event in self.client.events(issue.number).await? {
                if event.event == "reopened" && self.is_members(&event, issue).await? {
                    times.push(event.created_at);
                }
            }
        }
        Ok(times)
    }

    pub async fn comments(&mut self, number: u64) -> Result<Vec<Remark>, Trouble> {
        self.remarks("comment", self.client.comments(number)?, |_| true)
            .await
    }

    /// A pull request's reviews and comments, oldest first. An approval asks for nothing, so its own text is left out.
    pub async fn review(&mut self, number: u64) -> Result<Vec<Remark>, Trouble> {
        let mut unsubmitted = HashSet::new();
        let asks_for_something = |review: &Comment| {
            if review.state.as_deref() == Some("PENDING") {
                unsubmitted.insert(review.id);
            }
            matches!(
                review.state.as_deref(),
                Some("CHANGES_REQUESTED" | "COMMENTED")
            )
        };
        let mut remarks = self
            .remarks("review", self.client.reviews(number)?, asks_for_something)
            .await?;
        // A personal token sees its owner's drafts.
        let is_submitted = |comment: &Comment| {
            comment
                .pull_request_review_id
                .is_none_or(|review| !unsubmitted.contains(&review))
        };
        remarks.extend(
            self.remarks("line", self.client.line_comments(number)?, is_submitted)
                .await?,
        );
        remarks.extend(self.comments(number).await?);
        remarks.sort_by_key(|remark| remark.at);
        Ok(remarks)
    }

    async fn remarks(
        &mut self,
        kind: &str,
        mut pages: Pages<'_, Comment>,
        mut counts: impl FnMut(&Comment) -> bool,
    ) -> Result<Vec<Remark>, Trouble> {
        let mut remarks = Vec::new();
        while let Some(comments) = pages.next().await? {
            for comment in comments {
                let association = comment.author_association.as_deref();
                if !counts(&comment)
                    || comment.minimized.is_some()
                    || !self
                        .members
                        .wrote(comment.user.as_ref(), association)
                        .await?
                {
                    continue;
                }
                let text = visible(comment.body.as_deref().unwrap_or_default());
                if !text.is_empty() {
                    remarks.push(Remark {
                        id: format!("{kind}-{}", comment.id),
                        at: comment.created_at.unwrap_or_default(),
                        author: comment.user.map(|user| user.login).unwrap_or_default(),
                        path: comment.path,
                        line: comment.line,
                        text,
                    });
                }
            }
        }
        Ok(remarks)
    }

    async fn past(&mut self, issue: &Issue, assignee: &str) -> Result<Past, Trouble> {
        let mut assigned_at = None;
        let mut titles = Vec::new();
        for event in self.client.events(issue.number).await? {
            let assigns_to_loop = event.event == "assigned"
                && event
                    .assignee
                    .as_ref()
                    .is_some_and(|it| it.login.eq_ignore_ascii_case(assignee));
            if assigns_to_loop && self.is_members(&event, issue).await? {
                assigned_at = Some(event.created_at);
            }
            if let Some(renaming) = &event.rename {
                if titles.is_empty() {
                    titles.push(Revision::first(Some(renaming.from.clone())));
                }
                titles.push(Revision {
                    at: event.created_at,
                    text: Some(renaming.to.clone()),
                    by_member: self.is_members(&event, issue).await?,
                });
            }
        }
        if titles.is_empty() {
            titles.push(Revision::first(Some(issue.title.clone())));
        }
        // These are read last, so that none is missing that came before the assignment.
        let bodies = self.bodies(issue).await?;
        Ok(Past {
            assigned_at,
            bodies,
            titles,
        })
    }

    async fn bodies(&mut self, issue: &Issue) -> Result<Vec<Revision>, Trouble> {
        let Some(history) = self.client.edits(issue.number).await? else {
            // All that is known then is that the text is no newer than the issue's last change, which may be the assignment.
            let current = Revision {
                at: issue.updated_at - SignedDuration::from_secs(1),
                text: Some(issue.body.clone().unwrap_or_default()),
                by_member: false,
            };
            return Ok(vec![Revision::first(None), current]);
        };
        let mut bodies = Vec::new();
        for edit in history.edits.into_iter().rev() {
            bodies.push(Revision {
                at: edit.edited_at,
                text: edit.diff.filter(|_| edit.deleted_at.is_none()),
                by_member: self
                    .members
                    .acted(edit.editor.as_ref(), issue.user.as_ref())
                    .await?,
            });
        }
        bodies.sort_by_key(|revision| revision.at);
        match bodies.len() {
            0 => bodies.push(Revision::first(Some(history.body))),
            // Some that came after the first may have been dropped, so it is not known for how long that one stood.
            REVISIONS_KEPT.. => bodies[0] = Revision::first(None),
            _ => bodies[0].at = Timestamp::MIN,
        }
        Ok(bodies)
    }

    async fn is_members(&mut self, event: &Event, issue: &Issue) -> Result<bool, Trouble> {
        self.members.acted(event.by(), issue.user.as_ref()).await
    }
}
