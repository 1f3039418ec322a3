//! Messages between a cursor, its parent, its descendants and people.

use std::collections::VecDeque;

use agora_api::limits::{self, check_size};
use agora_api::{Actor, Code, CursorId, Error, Message, Notice, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Team;

/// Read messages make way for new ones; unread ones never do.
const INBOX_MESSAGES: usize = 100;
const INBOX_BYTES: usize = 256 << 10;
/// One reading stops after the message that passes this.
const READING_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inbox {
    messages: VecDeque<Message>,
    read_through: u64,
}

fn overflows<'a>(messages: impl Iterator<Item = &'a Message>) -> bool {
    let (count, bytes) = messages.fold((0, 0), |(count, bytes), message| {
        (count + 1, bytes + message.text.len())
    });
    count > INBOX_MESSAGES || bytes > INBOX_BYTES
}

impl Inbox {
    fn after(&self, id: u64) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.id > id)
    }
}

impl Team {
    /// `to` is a descendant of `from`, or its parent by id, by name or as `parent`.
    pub fn send(
        &mut self,
        from: &Actor,
        to: &CursorId,
        text: String,
        now: Timestamp,
    ) -> Result<Message> {
        check_size("the message", &text, limits::MESSAGE_BYTES)?;
        if text.trim().is_empty() {
            return Err(Error::invalid("a message needs text"));
        }
        let parent = from.cursor().and_then(|own| self.lineage(own).nth(1));
        let recipient = match parent {
            Some(up)
                if [up.id().as_str(), up.id().name(), &up.cursor.name, "parent"]
                    .contains(&to.as_str()) =>
            {
                up
            }
            _ => self.find(from, to)?,
        };
        recipient.check_live()?;
        let (to, inbox) = (recipient.id().clone(), &recipient.inbox);
        let id = inbox.messages.back().map_or(1, |last| last.id + 1);
        let message = Message {
            id,
            from: from.to_string(),
            text,
            time: now,
        };
        if overflows(inbox.after(inbox.read_through).chain([&message])) {
            return Err(Error::new(
                Code::LimitReached,
                format!("{to}'s inbox is full of unread messages"),
            ));
        }
        let messages = &mut self.edit(&to).inbox.messages;
        messages.push_back(message.clone());
        while overflows(messages.iter()) {
            messages.pop_front();
        }
        self.announce(Notice::CursorMessage {
            cursor: to,
            from: from.to_string(),
        });
        Ok(message)
    }

    pub fn unread(&self, id: &CursorId) -> usize {
        self.cursors.get(id).map_or(0, |record| {
            record.inbox.after(record.inbox.read_through).count()
        })
    }

    /// The messages after `since`, or else the unread ones, which now count as read.
    pub fn read_inbox(&mut self, id: &CursorId, since: Option<u64>) -> Result<Vec<Message>> {
        let record = self.record(id)?;
        record.check_live()?;
        let mut bytes = 0;
        let mut messages = Vec::new();
        for message in record
            .inbox
            .after(since.unwrap_or(record.inbox.read_through))
        {
            messages.push(message.clone());
            bytes += message.text.len();
            if bytes >= READING_BYTES {
                break;
            }
        }
        if let Some(last) = messages
            .last()
            .filter(|last| last.id > record.inbox.read_through)
        {
            self.edit(id).inbox.read_through = last.id;
        }
        Ok(messages)
    }
}
