//! Permission requests. Each is answered exactly once: by the policy, a person or a cancellation.

use std::collections::VecDeque;

use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind as Kind};
use agora_api::agents::{
    AgentEventBody, Decision, PermissionAnswer, PermissionDecision, PermissionRequest,
};
use agora_api::{AttentionKind, Code, Error, Result};
use serde_json::Value;
use serde_json::value::RawValue;

use super::conversation::Conversation;
use crate::policy::{self, ToolCall};

pub const NO_MATCH: &str = "@no-match";
const WAITING: usize = 16;
const REQUEST_BYTES: usize = 512 << 10;
const TOOL_CALLS_KEPT: usize = 64;
const DECISIONS_KEPT: usize = 100;

/// What is known of the current turn.
#[derive(Default)]
pub struct Permissions {
    /// A request may name a tool call and leave out what earlier updates said of it.
    calls: VecDeque<(acp::ToolCallId, ToolCall)>,
    waiting: Vec<Asked>,
    unmatched: Option<String>,
}

struct Asked {
    rpc_id: Value,
    shown: PermissionRequest,
    options: Vec<acp::PermissionOption>,
    title: String,
}

impl Permissions {
    pub fn note(&mut self, update: &acp::ToolCallUpdate) -> &ToolCall {
        let known = self
            .calls
            .iter()
            .position(|(id, _)| *id == update.tool_call_id);
        let mut call = known
            .and_then(|index| self.calls.remove(index))
            .map(|(_, call)| call)
            .unwrap_or_default();
        call.learn(&update.fields);
        self.calls.truncate(TOOL_CALLS_KEPT - 1);
        self.calls.push_front((update.tool_call_id.clone(), call));
        &self.calls[0].1
    }

    /// The request that no rule matched, if that is what stopped the turn.
    pub fn unmatched(self) -> Option<String> {
        self.unmatched
    }
}

impl Conversation<'_> {
    pub async fn consider(&mut self, rpc_id: Value, params: &RawValue) -> Result<()> {
        let fits = params.get().len() <= REQUEST_BYTES && self.permissions.waiting.len() < WAITING;
        let decoded = (
            serde_json::from_str::<acp::RequestPermissionRequest>(params.get()),
            serde_json::from_str(params.get()),
        );
        let (true, (Ok(request), Ok(payload))) = (fits, decoded) else {
            let why = format!(
                "a permission request must be valid and under 512 KiB, and only {WAITING} may wait"
            );
            return self
                .adapter
                .refuse(&rpc_id, &acp::Error::invalid_params().data(why));
        };
        let call = self.permissions.note(&request.tool_call).clone();
        let shown = PermissionRequest {
            request_id: format!("{:016x}", rand::random::<u64>()),
            payload,
        };
        self.driver
            .shared
            .events
            .push(AgentEventBody::PermissionRequest(shown.clone()));
        let asked = Asked {
            rpc_id,
            shown,
            options: request.options,
            title: call.title().into(),
        };
        let rules = self
            .driver
            .shared
            .context
            .settings()
            .policy
            .unwrap_or_default();
        if !self.is_working() {
            return self.settle(&asked, None, "@cancelled");
        }
        if rules.is_empty() {
            self.permissions.waiting.push(asked);
            self.show_waiting();
            return Ok(());
        }
        let verdict = policy::judge(
            &rules,
            &call,
            request.meta.as_ref(),
            &self.driver.module.runner,
            self.driver.folder.folder(),
        );
        // An "always" option would let later requests pass the policy unseen.
        let option = |kind| asked.options.iter().find(|option| option.kind == kind);
        match verdict.await {
            Some((Decision::Allow, rule)) => self.settle(&asked, option(Kind::AllowOnce), &rule),
            Some((Decision::Deny, rule)) => self.settle(&asked, option(Kind::RejectOnce), &rule),
            None => {
                self.settle(&asked, option(Kind::RejectOnce), NO_MATCH)?;
                let why = format!(
                    "no rule of the policy matches the request {:?}",
                    asked.title
                );
                self.driver
                    .shared
                    .events
                    .push(AgentEventBody::Error(Error::new(Code::Forbidden, &why)));
                self.permissions.unmatched = Some(why);
                self.cancel()
            }
        }
    }

    pub fn answer(
        &mut self,
        PermissionAnswer {
            request_id,
            option_id,
        }: &PermissionAnswer,
    ) -> Result<()> {
        let waiting = &mut self.permissions.waiting;
        let gone = || {
            Error::new(
                Code::NotFound,
                format!("no permission request {request_id:.40?} is waiting"),
            )
        };
        let index = waiting
            .iter()
            .position(|asked| asked.shown.request_id == *request_id)
            .ok_or_else(gone)?;
        let options = &waiting[index].options;
        let Some(option) = options
            .iter()
            .find(|option| *option.option_id.0 == **option_id)
            .cloned()
        else {
            let known: Vec<_> = options.iter().map(|option| &*option.option_id.0).collect();
            return Err(Error::invalid(format!(
                "option_id must be one of: {:.400}",
                known.join(", ")
            )));
        };
        let asked = waiting.remove(index);
        self.show_waiting();
        self.settle(&asked, Some(&option), "@person")
    }

    pub fn withdraw_requests(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.permissions.waiting);
        self.show_waiting();
        waiting
            .iter()
            .map(|asked| self.settle(asked, None, "@cancelled"))
            .fold(Ok(()), Result::and)
    }

    /// Without an option the request is cancelled, which allows nothing.
    fn settle(
        &self,
        asked: &Asked,
        option: Option<&acp::PermissionOption>,
        rule_id: &str,
    ) -> Result<()> {
        let allowed =
            option.is_some_and(|option| matches!(option.kind, Kind::AllowOnce | Kind::AllowAlways));
        let decision = PermissionDecision {
            request_id: asked.shown.request_id.clone(),
            decision: if allowed {
                Decision::Allow
            } else {
                Decision::Deny
            },
            option_id: option.map(|option| option.option_id.to_string()),
            rule_id: rule_id.into(),
        };
        self.driver
            .shared
            .events
            .push(AgentEventBody::PermissionDecision(decision.clone()));
        self.driver.view.send_modify(|view| {
            view.decisions
                .drain(..(view.decisions.len() + 1).saturating_sub(DECISIONS_KEPT));
            view.decisions.push_back(decision);
        });
        let outcome = option.map_or(acp::RequestPermissionOutcome::Cancelled, |option| {
            acp::RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(
                option.option_id.clone(),
            ))
        });
        self.adapter
            .respond(&asked.rpc_id, &acp::RequestPermissionResponse::new(outcome))
    }

    fn show_waiting(&mut self) {
        let waiting = &self.permissions.waiting;
        self.driver.need_person(
            waiting
                .first()
                .map(|asked| (AttentionKind::Permission, asked.title.clone())),
        );
        self.driver.show(|session| {
            session.permissions = waiting.iter().map(|asked| asked.shown.clone()).collect()
        });
    }
}
