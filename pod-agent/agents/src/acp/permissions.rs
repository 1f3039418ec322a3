//! Permission requests. Each is answered exactly once: by the policy, a person or a cancellation.

use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind as Kind};
use agora_api::agents::{
    AgentEventBody, Decision, PermissionAnswer, PermissionDecision, PermissionRequest,
};
use agora_api::{Actor, AttentionKind, Code, Error, Result};
use serde_json::Value;
use serde_json::value::RawValue;

use super::calls::Calls;
use super::conversation::Conversation;
use crate::policy::{self, ToolCall};
use crate::vendors::Vendor;

pub const NO_MATCH: &str = "@no-match";
const WAITING: usize = 16;
pub(super) const REQUEST_BYTES: usize = 512 << 10;
const DECISIONS_KEPT: usize = 100;

/// What is known of the current turn.
#[derive(Default)]
pub struct Permissions {
    pub calls: Calls,
    /// Those that a person has to answer.
    waiting: Vec<Asked>,
    /// Those that the policy will answer once the session is no longer paused.
    held: Vec<Asked>,
    unmatched: Option<String>,
    /// The last request that a rule denied, in words for the agent, unless a person has rejected one since.
    pub denied: Option<String>,
}

struct Asked {
    rpc_id: Value,
    shown: PermissionRequest,
    options: Vec<acp::PermissionOption>,
    call: ToolCall,
    meta: Option<acp::Meta>,
}

impl Permissions {
    /// The request that no rule matched, if that is what stopped the turn.
    pub fn unmatched(self) -> Option<String> {
        self.unmatched
    }
}

impl Conversation<'_> {
    pub async fn consider(&mut self, rpc_id: Value, params: &RawValue) -> Result<()> {
        let unanswered = self.permissions.waiting.len() + self.permissions.held.len();
        let fits = params.get().len() <= REQUEST_BYTES && unanswered < WAITING;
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
        let mut call = self.permissions.calls.note(&request.tool_call).clone();
        if self.vendor == Some(Vendor::Codex) {
            call.for_policy.remove_codex_quotes();
        }
        let shown = PermissionRequest {
            request_id: format!("{:016x}", rand::random::<u64>()),
            payload,
            tool_call: call.for_people.map(Value::Object),
        };
        self.driver
            .shared
            .events
            .push(AgentEventBody::PermissionRequest(shown.clone()));
        let asked = Asked {
            rpc_id,
            shown,
            options: request.options,
            call: call.for_policy,
            meta: request.meta,
        };
        self.judge(asked).await
    }

    pub async fn judge_held_requests(&mut self) -> Result<()> {
        while !self.permissions.held.is_empty() && !self.is_paused() {
            let asked = self.permissions.held.remove(0);
            Box::pin(self.judge(asked)).await?;
        }
        Ok(())
    }

    async fn judge(&mut self, asked: Asked) -> Result<()> {
        let rules = self
            .driver
            .shared
            .context
            .settings()
            .policy
            .unwrap_or_default();
        if !self.is_working() {
            return self.settle(&asked, None, "@cancelled", None);
        }
        let runner = &self.driver.module.runner;
        let folder = self.driver.folder.folder();
        let verdict = if !rules.is_empty() {
            policy::judge(&rules, &asked.call, asked.meta.as_ref(), runner, folder).await
        } else if self.vendor == Some(Vendor::Codex)
            && policy::only_reads_within(&asked.call, runner, folder).await
        {
            // Codex asks about these only because it has no sandbox here. A person is spared them, as with Claude.
            Some((Decision::Allow, "@read".into()))
        } else {
            self.permissions.waiting.push(asked);
            self.show_waiting();
            return Ok(());
        };
        // This comes after the verdict, since a pause may begin while that is awaited.
        if self.is_paused() {
            self.permissions.held.push(asked);
            return Ok(());
        }
        // An "always" option would let later requests pass the policy unseen.
        let mut options = asked.options.iter();
        let allowance = options.find(|option| option.kind == Kind::AllowOnce);
        match verdict {
            Some((Decision::Allow, rule)) => self.settle(&asked, allowance, &rule, None),
            Some((Decision::Deny, rule)) => {
                let what = asked.call.describe();
                self.permissions.denied = Some(format!("The rule {rule:?} denies {what:?}."));
                self.settle(&asked, mildest_rejection(&asked.options), &rule, None)
            }
            None => {
                self.settle(&asked, mildest_rejection(&asked.options), NO_MATCH, None)?;
                let why = format!(
                    "no rule of the policy matches the request {:?}",
                    asked.call.title()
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
        by: Actor,
    ) -> Result<()> {
        let waiting = &self.permissions.waiting;
        let index = waiting
            .iter()
            .position(|asked| asked.shown.request_id == *request_id)
            .ok_or_else(|| self.too_late(request_id))?;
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
        if allows(&option) {
            self.check_unpaused()?;
        } else {
            self.permissions.denied = None;
        }
        let asked = self.permissions.waiting.remove(index);
        self.show_waiting();
        self.settle(&asked, Some(&option), "@person", Some(by))
    }

    /// Says what became of a request that is not waiting.
    fn too_late(&self, request_id: &str) -> Error {
        let view = self.driver.view.borrow();
        let decision = view.decisions.iter().find(|it| it.request_id == request_id);
        let message = match decision {
            Some(PermissionDecision {
                by: Some(by),
                decision,
                ..
            }) => {
                let who = match by {
                    // The prefix only tells the cluster where the name comes from.
                    Actor::Human(name) => name.rsplit(':').next().unwrap_or(name),
                    Actor::Admin | Actor::Cursor(_) => "the admin",
                };
                let how = match decision {
                    Decision::Allow => "allowed",
                    Decision::Deny => "rejected",
                };
                format!("this request was already {how} by {who}")
            }
            Some(decision) if decision.rule_id == "@cancelled" => {
                "this request was withdrawn when its turn ended".into()
            }
            _ => "this request is not waiting for an answer".into(),
        };
        Error::new(Code::NotFound, message)
    }

    pub fn withdraw_requests(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.permissions.waiting);
        waiting.append(&mut self.permissions.held);
        self.show_waiting();
        waiting
            .iter()
            .map(|asked| self.settle(asked, None, "@cancelled", None))
            .fold(Ok(()), Result::and)
    }

    /// Without an option the request is cancelled, which allows nothing.
    fn settle(
        &self,
        asked: &Asked,
        option: Option<&acp::PermissionOption>,
        rule_id: &str,
        by: Option<Actor>,
    ) -> Result<()> {
        let decision = PermissionDecision {
            request_id: asked.shown.request_id.clone(),
            decision: if option.is_some_and(allows) {
                Decision::Allow
            } else {
                Decision::Deny
            },
            option_id: option.map(|option| option.option_id.to_string()),
            rule_id: rule_id.into(),
            by,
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
                .map(|asked| (AttentionKind::Permission, asked.call.title().into())),
        );
        self.driver.show(|session| {
            session.permissions = waiting.iter().map(|asked| asked.shown.clone()).collect()
        });
    }
}

/// Codex may offer two ways to reject a request, of which `cancel` also ends the turn.
fn mildest_rejection(options: &[acp::PermissionOption]) -> Option<&acp::PermissionOption> {
    options
        .iter()
        .filter(|option| option.kind == Kind::RejectOnce)
        .min_by_key(|option| &*option.option_id.0 == "cancel")
}

fn allows(option: &acp::PermissionOption) -> bool {
    matches!(option.kind, Kind::AllowOnce | Kind::AllowAlways)
}
