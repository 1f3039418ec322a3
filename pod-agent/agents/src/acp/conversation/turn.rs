//! One turn: its prompt, its cancellation and its end.

use std::time::Duration;

use agent_client_protocol::v1::schema as acp;
use agora_api::agents::{AgentEventBody, SessionState};
use agora_api::{Code, Error, Result};

use super::{Conversation, Step};
use crate::acp::session::TurnEnd;
use crate::acp::title_from;

/// How long a cancelled turn may go on before its process is ended.
const CANCELLATION: Duration = Duration::from_secs(10);

impl Conversation<'_> {
    pub(super) async fn prompt(&mut self, text: String) -> Result<()> {
        self.check_unpaused()?;
        if self.driver.view.borrow().session.title.is_none() {
            let title = title_from(&self.driver.shared.secrets.lock().hide(&text));
            self.driver.show(|session| session.title = Some(title));
            self.driver.record(None).await;
            self.check_unpaused()?;
        }
        let whole = match self.driver.preface.trim() {
            "" => text.clone(),
            preface => format!("{preface}\n\n{text}"),
        };
        self.ask(
            Step::Prompt,
            &acp::PromptRequest::new(self.session_id(), vec![whole.into()]),
        )?;
        self.driver.view.send_modify(|view| view.last_turn = None);
        let text = self.driver.shared.secrets.lock().hide(text).into_owned();
        self.driver
            .shared
            .events
            .push(AgentEventBody::UserMessage { text });
        self.driver.enter(SessionState::Running, None);
        Ok(())
    }

    pub fn cancel(&mut self) -> Result<()> {
        if self.deadline.is_none() {
            self.expect("end its cancelled turn", CANCELLATION);
            self.adapter
                .notify(&acp::CancelNotification::new(self.session_id()))?;
        }
        self.withdraw_requests()
    }

    /// Whether a turn is running that has not been cancelled.
    pub fn is_working(&self) -> bool {
        self.driver.state() == SessionState::Running && self.deadline.is_none()
    }

    pub(super) fn end_turn(&mut self, response: Result<acp::PromptResponse, String>) -> Result<()> {
        self.withdraw_requests()?;
        let (stop_reason, end) = match response {
            Ok(acp::PromptResponse { stop_reason, .. }) => {
                self.driver.resume = Some(self.session_id());
                self.driver.preface.clear();
                let name = serde_json::to_value(stop_reason).unwrap_or_default();
                (name, TurnEnd::Stopped(stop_reason))
            }
            Err(why) => {
                let message = format!("the turn failed: {why}");
                let (code, end) = if is_rate_limit(&why) {
                    (Code::LimitReached, TurnEnd::RateLimited(why))
                } else {
                    (Code::Refused, TurnEnd::Failed(why))
                };
                let error = Error::new(code, message);
                self.driver.shared.events.push(AgentEventBody::Error(error));
                ("error".into(), end)
            }
        };
        let end = std::mem::take(&mut self.permissions)
            .unmatched()
            .map_or(end, TurnEnd::Unmatched);
        self.become_ready();
        self.driver.shared.events.push(AgentEventBody::TurnEnded {
            stop_reason: stop_reason.as_str().unwrap_or_default().into(),
        });
        self.driver
            .view
            .send_modify(|view| view.last_turn = Some(end));
        Ok(())
    }
}

/// ACP has no code for a rate limit, so agents say it in words.
fn is_rate_limit(why: &str) -> bool {
    let why = why.to_lowercase().replace(['_', '-', ' '], "");
    ["ratelimit", "usagelimit", "toomanyrequests", "overloaded"]
        .iter()
        .any(|sign| why.contains(sign))
}
