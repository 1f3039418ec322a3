//! All that is kept about one cursor.

use agora_api::token::TokenHash;
use agora_api::tools::Tool;
use agora_api::{
    Code, CredentialNames, Cursor, CursorBudget, CursorId, CursorStatus, Error, Grant, Result,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::inbox::Inbox;
use crate::requests::{Medium, Request};

/// Told apart on both light and dark pages.
const COLORS: [&str; 12] = [
    "#2563eb", "#dc2626", "#16a34a", "#9333ea", "#ea580c", "#0891b2", "#db2777", "#65a30d",
    "#4f46e5", "#b45309", "#0d9488", "#be123c",
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Its `status` is `activity`, unless it or an ancestor is paused.
    pub cursor: Cursor,
    pub(crate) token: TokenHash,
    pub(crate) budget: CursorBudget,
    pub(crate) activity: CursorStatus,
    /// The priority of whoever paused it; no one lower can resume it.
    pub(crate) paused_by: Option<u32>,
    /// When `activity` last changed.
    pub(crate) since: Timestamp,
    pub(crate) inbox: Inbox,
    pub(crate) object: Option<Object>,
    /// `events_wait` starts after this event: the cursor's creation or its latest `human_request`.
    pub events_from: u64,
    #[serde(default)]
    pub(crate) request: Request,
    /// Whether it has acted only through a CDP connection. A script needs no time to think between calls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_script: bool,
    #[serde(skip)]
    pub medium: Medium,
    /// Set while a transfer to another workspace is under way.
    #[serde(skip)]
    pub(crate) leaving: bool,
    #[serde(skip)]
    pub(crate) progress_logged_at: Option<Timestamp>,
}

/// A cursor's Kubernetes object as last seen, so that only a change of `spec` overrides the API.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Object {
    pub uid: String,
    pub paused: bool,
    /// What its manifest asks for. A mirror has no say in that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<CredentialNames>,
}

impl Record {
    pub fn id(&self) -> &CursorId {
        &self.cursor.id
    }

    pub fn is_live(&self) -> bool {
        !self.activity.has_ended()
    }

    /// Whether a transfer to another workspace has begun, and has neither finished nor failed.
    pub fn is_leaving(&self) -> bool {
        self.leaving
    }

    /// The UID of its Cursor object, once one has been seen.
    pub fn uid(&self) -> Option<&str> {
        self.object.as_ref().map(|object| object.uid.as_str())
    }

    pub fn check_live(&self) -> Result<()> {
        let Cursor {
            id, status, reason, ..
        } = &self.cursor;
        if self.leaving {
            return Err(Error::new(
                Code::Conflict,
                format!("cursor {id} is moving to another workspace; try again"),
            ));
        }
        if !self.is_live() {
            let reason = reason
                .as_ref()
                .map(|reason| format!(": {reason:.300}"))
                .unwrap_or_default();
            return Err(Error::new(
                Code::CursorEnded,
                format!("cursor {id} has ended as {status}{reason}"),
            ));
        }
        Ok(())
    }

    /// Refuses a cursor that has ended or is paused.
    pub fn check_active(&self) -> Result<()> {
        self.check_live()?;
        if self.cursor.status == CursorStatus::Paused {
            let advice = "wait for a cursor.status event with events_wait";
            return Err(Error::new(
                Code::Paused,
                format!("cursor {} is paused; {advice}", self.id()),
            ));
        }
        Ok(())
    }
}

/// Takes from `grant` whatever `parent` lacks.
pub(crate) fn narrow(grant: &mut Grant, parent: &Grant) {
    grant
        .permissions
        .retain(|permission| parent.permissions.contains(permission));
    grant
        .credentials
        .retain(|name| parent.credentials.contains(name));
    let Some(inherited) = &parent.tools else {
        return;
    };
    let allows =
        |patterns: &[String], tool: &Tool| patterns.iter().any(|pattern| tool.matches(pattern));
    let both = Tool::all().filter(|tool| {
        allows(inherited, tool) && grant.tools.as_ref().is_none_or(|own| allows(own, tool))
    });
    grant.tools = Some(both.map(|tool| tool.name.into()).collect());
}

/// The colour that the fewest of `others` have.
pub(crate) fn free_color<'a>(others: impl Iterator<Item = &'a Record>) -> String {
    let mut uses = [0; COLORS.len()];
    for other in others {
        if let Some(index) = COLORS.iter().position(|color| *color == other.cursor.color) {
            uses[index] += 1;
        }
    }
    uses.into_iter()
        .zip(COLORS)
        .min_by_key(|(uses, _)| *uses)
        .map_or(COLORS[0], |(_, color)| color)
        .into()
}

/// A Kubernetes object name for a cursor called `label`, made unique by `random`.
pub fn cursor_name(label: &str, random: u32) -> String {
    // No vowels, so that a suffix spells nothing.
    const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    let words: Vec<_> = label
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug = format!("{:.40}", words.join("-").to_ascii_lowercase());
    let suffix: String = (0..6)
        .map(|digit| char::from(ALPHABET[(random / 27u32.pow(digit) % 27) as usize]))
        .collect();
    format!(
        "{}-{suffix}",
        if slug.is_empty() {
            "cursor"
        } else {
            slug.trim_end_matches('-')
        }
    )
}
