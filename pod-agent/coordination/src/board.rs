//! The shared board. A topic has at most one holder, and stays done once it is done.

use agora_api::limits::{self, check_size};
use agora_api::{Claim, Code, CursorId, Error, Notice, Post, PostKind, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Team;

const POSTS: usize = 1000;
/// Beyond this, the topic that has been done the longest is archived: it is no longer listed, and stays done.
const TOPICS: usize = 10_000;
const ARCHIVED_TOPICS: usize = 1_000_000;
const TOPIC_BYTES: usize = 500;

/// The first 64 bits of a topic's SHA-256. A full archive mistakes a new topic for a done one once in 10¹³ times.
pub type TopicDigest = u64;

fn digest(topic: &str) -> TopicDigest {
    u64::from_be_bytes(
        *Sha256::digest(topic)
            .first_chunk()
            .expect("SHA-256 has 32 bytes"),
    )
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldTopic {
    pub claim: Claim,
    /// The post that claimed or finished it.
    pub post: u64,
}

impl Team {
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.topics.values().map(|held| &held.claim)
    }

    pub fn topic(&self, topic: &str) -> Option<&HeldTopic> {
        self.topics.get(topic)
    }

    /// Whether `topic` was done so long ago that it is no longer among the claims.
    pub fn is_archived(&self, topic: &str) -> bool {
        self.archived_topics.contains(&digest(topic))
    }

    /// Oldest first.
    pub fn posts(&self) -> impl DoubleEndedIterator<Item = &Post> {
        self.posts.iter()
    }

    pub fn post(
        &mut self,
        author: &CursorId,
        kind: PostKind,
        topic: &str,
        text: String,
        now: Timestamp,
    ) -> Result<Post> {
        let topic = topic.trim();
        check_size("the topic", topic, TOPIC_BYTES)?;
        check_size("the text", &text, limits::NOTE_BYTES)?;
        self.record(author)?.check_active()?;
        let id = self.posts.back().map_or(1, |last| last.id + 1);
        match kind {
            PostKind::Finding | PostKind::Note if text.trim().is_empty() => {
                return Err(Error::invalid(format!("a {kind} needs text")));
            }
            PostKind::Finding | PostKind::Note => {}
            PostKind::Claim | PostKind::Release | PostKind::Done => {
                self.move_topic(author, kind, topic, id)?
            }
        }
        let post = Post {
            id,
            kind,
            topic: topic.into(),
            text,
            author: author.clone(),
            time: now,
        };
        self.changes.posts.insert(id);
        self.posts.push_back(post.clone());
        if self.posts.len() > POSTS {
            self.changes
                .posts
                .extend(self.posts.pop_front().map(|oldest| oldest.id));
        }
        self.announce(Notice::BoardPosted {
            cursor: author.clone(),
            kind,
            topic: topic.into(),
        });
        Ok(post)
    }

    fn move_topic(
        &mut self,
        author: &CursorId,
        kind: PostKind,
        topic: &str,
        post: u64,
    ) -> Result<()> {
        let conflict = |why: String| Err(Error::new(Code::Conflict, format!("{topic:?} {why}")));
        match self.topics.get(topic).map(|held| &held.claim) {
            _ if topic.is_empty() => {
                return Err(Error::invalid(format!("a {kind} post needs a topic")));
            }
            // Repeating `done` after a lost reply is harmless.
            Some(claim) if claim.done && claim.holder == *author && kind == PostKind::Done => {}
            Some(claim) if claim.done => {
                return conflict(format!(
                    "is already done, by {}; pick another",
                    claim.holder
                ));
            }
            Some(claim) if claim.holder != *author => {
                return conflict(format!("is claimed by {}; pick another", claim.holder));
            }
            Some(_) => {}
            None if self.is_archived(topic) => {
                return conflict("is already done; pick another".into());
            }
            None if kind == PostKind::Release => return conflict("is not claimed".into()),
            None => self.make_room()?,
        }
        let claim = Claim {
            topic: topic.into(),
            holder: author.clone(),
            done: kind == PostKind::Done,
        };
        match kind {
            PostKind::Release => self.topics.remove(topic),
            _ => self.topics.insert(topic.into(), HeldTopic { claim, post }),
        };
        self.changes.topics.insert(topic.into());
        Ok(())
    }

    fn make_room(&mut self) -> Result<()> {
        if self.topics.len() < TOPICS {
            return Ok(());
        }
        if self.archived_topics.len() >= ARCHIVED_TOPICS {
            let message = format!(
                "the board remembers {ARCHIVED_TOPICS} topics that are done, and takes no more"
            );
            return Err(Error::new(Code::LimitReached, message));
        }
        let oldest = self
            .topics
            .values()
            .filter(|held| held.claim.done)
            .min_by_key(|held| held.post);
        let full = || {
            Error::new(
                Code::LimitReached,
                format!("the board holds {TOPICS} open claims at most"),
            )
        };
        let topic = oldest.ok_or_else(full)?.claim.topic.clone();
        self.topics.remove(&topic);
        self.archived_topics.insert(digest(&topic));
        self.changes.archived_topics.push(digest(&topic));
        self.changes.topics.insert(topic);
        Ok(())
    }

    pub(crate) fn release_claims_of(&mut self, id: &CursorId) {
        let open = self
            .topics
            .extract_if(.., |_, held| held.claim.holder == *id && !held.claim.done);
        self.changes.topics.extend(open.map(|(topic, _)| topic));
    }
}
