//! Takeovers as actions. The log says who had control and when, and nothing of what they did with it.

use agora_api::{LoggedAction, Notice};
use agora_coordination::Team;
use agora_recording::log::Row;
use serde_json::json;

pub fn row_of(team: &Team, notice: &Notice) -> Option<Row> {
    let (by, tool, summary, arguments) = match notice {
        Notice::ControlTaken { by } => (by, LoggedAction::CONTROL_TAKE, "Took control.", json!({})),
        // The note is a person's own words, and may be the code that an agent has asked for.
        Notice::ControlReturned {
            by,
            expired,
            cursor,
            outcome,
            note: _,
        } => {
            let summary = if *expired {
                "Control expired."
            } else {
                "Returned control."
            };
            let mut arguments = json!({ "cursor": cursor, "outcome": outcome });
            arguments
                .as_object_mut()?
                .retain(|_, value| !value.is_null());
            (by, LoggedAction::CONTROL_RETURN, summary, arguments)
        }
        _ => return None,
    };
    let author = super::author(team, by);
    let action = LoggedAction {
        summary: summary.into(),
        arguments,
        ..author.begin(tool.into())
    };
    Some(Row {
        action,
        tree: author.tree,
    })
}
