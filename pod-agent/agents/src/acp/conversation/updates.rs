//! What the agent reports as it works, or as it loads a session.

use agora_api::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Conversation;
use crate::acp::title_from;
use crate::vendors::Vendor;

/// What the agent's updates are at present.
#[derive(Clone, Copy)]
pub enum Updates {
    New,
    /// The past of a session that is being loaded.
    Replayed,
    /// The same, when the event stream still has that past.
    Repeated,
}

impl Conversation<'_> {
    pub(super) async fn update(&mut self, params: &RawValue) -> Result<()> {
        #[derive(Deserialize)]
        struct Params<T> {
            update: T,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Heading {
            session_update: String,
            title: Option<String>,
            status: Option<Value>,
        }
        for shown in self.chunks.pass(params.get()) {
            self.show_update(&shown);
        }
        if self.vendor == Some(Vendor::Codex)
            && let Ok(Params { update }) = serde_json::from_str(params.get())
        {
            self.codex_turn.follow(&update);
        }
        let Ok(Params::<Heading> { update }) = serde_json::from_str(params.get()) else {
            return Ok(());
        };
        match (update.session_update.as_str(), update.title) {
            ("tool_call" | "tool_call_update", _) => {
                if let Ok(Params { update }) = serde_json::from_str(params.get()) {
                    self.permissions.calls.note(&update);
                }
                if self.is_working() && update.status.is_some_and(|status| status == "completed") {
                    Box::pin(self.check_folder()).await?;
                }
            }
            ("session_info_update", Some(title)) if !title.trim().is_empty() => {
                let title = Some(title_from(&title));
                if title != self.driver.view.borrow().session.title {
                    self.driver.show(|session| session.title = title);
                    Box::pin(self.driver.record(None)).await;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn show_waiting_chunks(&mut self) {
        for shown in self.chunks.end_all() {
            self.show_update(&shown);
        }
    }

    fn show_update(&self, params: &str) {
        let events = &self.driver.shared.events;
        match self.updates {
            Updates::New => events.push_update(params),
            Updates::Replayed => events.push_replayed(params),
            Updates::Repeated => {}
        }
    }
}
