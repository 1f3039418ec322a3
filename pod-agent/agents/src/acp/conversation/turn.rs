//! One turn: its prompt, its cancellation and its end.

use std::time::Duration;

use agent_client_protocol::v1::schema as acp;
use agora_api::agents::{AgentEventBody, SessionState};
use agora_api::{Code, Error, Result};

use super::failure::{CodexTurn, Failure};
use super::{Conversation, Step};
use crate::acp::session::TurnEnd;
use crate::acp::title_from;
use crate::models::Fault;

/// How long a cancelled turn may go on before its process is ended.
const CANCELLATION: Duration = Duration::from_secs(10);
/// How often one turn is prompted again because a denial made the agent stop.
const CONTINUATIONS: u32 = 20;
const GO_ON: &str = "That is this workspace's policy, and nobody has interrupted you. Do not try it again or work \
    around it. Go on with the task without it.";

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
        self.continuations = 0;
        self.send_prompt(whole)?;
        self.driver.view.send_modify(|view| view.last_turn = None);
        let text = self.driver.shared.secrets.lock().hide(text).into_owned();
        self.driver
            .shared
            .events
            .push(AgentEventBody::UserMessage { text });
        self.driver.enter(SessionState::Running, None);
        Ok(())
    }

    fn send_prompt(&mut self, text: String) -> Result<()> {
        self.relays.forget_fault();
        self.codex_turn = CodexTurn::Working;
        let request = acp::PromptRequest::new(self.session_id(), vec![text.into()]);
        self.ask(Step::Prompt, &request)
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

    /// Ends the turn, unless only a denial made the agent stop.
    pub(super) fn hear_response(
        &mut self,
        response: Result<acp::PromptResponse, Failure>,
    ) -> Result<()> {
        self.withdraw_requests()?;
        let stop_reason = match response {
            Ok(response) => response.stop_reason,
            Err(failure) => return self.fail_turn(failure),
        };
        self.driver.resume = Some(self.session_id());
        self.driver.preface.clear();
        if stop_reason == acp::StopReason::EndTurn
            && let Some(failure) = self.codex_turn.failure(self.relays.fault())
        {
            return self.fail_turn(failure);
        }
        let mut end = TurnEnd::Stopped(stop_reason);
        // Codex cannot be refused an edit, or most commands, without cancelling its own turn.
        if stop_reason == acp::StopReason::Cancelled
            && self.is_working()
            && let Some(denied) = self.permissions.denied.take()
        {
            if self.continuations < CONTINUATIONS {
                self.continuations += 1;
                return self.send_prompt(format!("{denied} {GO_ON}"));
            }
            let why = format!("the policy denied more than {CONTINUATIONS} requests in one turn");
            let error = Error::new(Code::Forbidden, &why);
            self.driver.shared.events.push(AgentEventBody::Error(error));
            end = TurnEnd::Unmatched(why);
        }
        let name = serde_json::to_value(stop_reason).unwrap_or_default();
        self.end_turn(name.as_str().unwrap_or_default(), end);
        Ok(())
    }

    fn fail_turn(&mut self, Failure { why, fault }: Failure) -> Result<()> {
        let message = format!("the turn failed: {why}");
        let (code, end) = match fault {
            Some(Fault::RateLimited) => (Code::LimitReached, TurnEnd::RateLimited(why)),
            Some(Fault::Unavailable) => (Code::Unavailable, TurnEnd::ModelUnavailable(why)),
            None => (Code::Refused, TurnEnd::Failed(why)),
        };
        let error = Error::new(code, message);
        self.driver.shared.events.push(AgentEventBody::Error(error));
        self.end_turn("error", end);
        Ok(())
    }

    fn end_turn(&mut self, stop_reason: &str, end: TurnEnd) {
        let end = std::mem::take(&mut self.permissions)
            .unmatched()
            .map_or(end, TurnEnd::Unmatched);
        self.become_ready();
        self.driver.shared.events.push(AgentEventBody::TurnEnded {
            stop_reason: stop_reason.into(),
        });
        self.driver
            .view
            .send_modify(|view| view.last_turn = Some(end));
    }
}
