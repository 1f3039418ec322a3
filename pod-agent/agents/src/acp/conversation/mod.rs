//! The protocol with one process of the agent: the handshake, then one turn at a time.

mod failure;
mod handshake;
mod pause;
mod turn;
mod updates;

use std::time::Duration;

use agent_client_protocol::v1::schema as acp;
use agora_api::agents::{AgentEventBody, SessionState};
use agora_api::{Code, Error, Result};
use agora_runner::Signal;
use futures::future::OptionFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use self::failure::{CodexTurn, Failure};
pub use self::pause::paused;
use self::updates::Updates;
use super::adapter::{Adapter, Message};
use super::chunks::Chunks;
use super::permissions::Permissions;
use super::session::{Driver, Interruption, Order, refusal};
use crate::models::Relays;
use crate::modules::Purpose;
use crate::text::{Secrets, head};
use crate::vendors::codex_provider::Provider;
use crate::vendors::{Vendor, claude, codex};

/// Lines that are not JSON-RPC are reported and skipped, up to this many.
const GARBAGE_LINES: u32 = 20;

type Outcome<T = ()> = Result<T, Interruption>;

pub struct Conversation<'a> {
    pub driver: &'a mut Driver,
    pub adapter: Adapter,
    pub permissions: Permissions,
    pub vendor: Option<Vendor>,
    relays: Relays,
    codex_turn: CodexTurn,
    /// How often the current turn has been prompted again after a denial.
    continuations: u32,
    chunks: Chunks,
    /// The request whose response is awaited. There is never more than one.
    awaited: Option<(u64, Step)>,
    /// When the agent has failed, and what it will then not have done.
    deadline: Option<(Instant, String)>,
    updates: Updates,
    /// Whether a pause has stopped the agent's processes.
    is_stopped: bool,
    garbage: u32,
}

#[derive(Clone, Copy)]
enum Step {
    Initialize,
    Open,
    SetMode,
    Prompt,
}

impl Driver {
    /// Runs the agent until it is interrupted or, with `None`, told to stop. Its processes are then gone.
    pub async fn converse(&mut self) -> Option<Interruption> {
        let vendor = Vendor::of_module(&self.module.spec);
        let (adapter, relays) = match self.start_agent(vendor).await {
            Ok(started) => started,
            Err(error) => return Some(error.into()),
        };
        let chunks = Chunks::new(self.shared.secrets.lock().clone());
        let (stop, permissions) = (self.stop.clone(), Permissions::default());
        let mut conversation = Conversation {
            driver: self,
            adapter,
            permissions,
            vendor,
            relays,
            codex_turn: CodexTurn::Working,
            continuations: 0,
            chunks,
            awaited: None,
            deadline: None,
            updates: Updates::New,
            is_stopped: false,
            garbage: 0,
        };
        let interruption = stop
            .run_until_cancelled(conversation.run())
            .await
            .and_then(Result::err);
        conversation.show_waiting_chunks();
        if conversation.driver.state() == SessionState::Running {
            let _ = conversation.cancel();
            let stop_reason = if interruption.is_some() {
                "error"
            } else {
                "cancelled"
            }
            .into();
            conversation
                .driver
                .shared
                .events
                .push(AgentEventBody::TurnEnded { stop_reason });
        }
        let _ = conversation.withdraw_requests();
        conversation.continue_processes();
        conversation.adapter.stop().await;
        drop(conversation.relays);
        interruption
    }

    async fn start_agent(&self, vendor: Option<Vendor>) -> Result<(Adapter, Relays)> {
        let (module, folder) = (&self.module, self.folder.folder());
        if let Some(vendor) = vendor {
            vendor.check_folder(module, folder).await?;
        }
        let words = module
            .spec
            .acp
            .as_ref()
            .map(|acp| &acp.command[..])
            .unwrap_or_default();
        let command = module
            .command(words)
            .current_dir(folder)
            .envs(self.shared.context.environment(&self.identity, ""))
            .envs(
                self.shared
                    .context
                    .author_variables(Some(module), folder)
                    .await,
            )
            .envs(super::sign_in::NO_BROWSER)
            .envs(codex::KEEP_SERVERS)
            .envs(claude::STAY_IN_FOLDER);
        let mut secrets = Secrets::default();
        secrets.add(&self.identity.token);
        let context = &self.shared.context;
        let (command, relays) = module.signed_in(context, command, &mut secrets).await?;
        let environment = module.environment().await?;
        let provider = Provider::choose(module, &relays, Purpose::Session).await?;
        let provider = provider.as_ref();
        let command = command
            .envs(codex::session_variable(module, &environment, folder, provider).await)
            .envs(provider.and_then(|_| Provider::overruling(&environment)));
        self.shared.secrets.lock().clone_from(&secrets);
        let started = Adapter::start(&module.runner, command, secrets).await;
        let adapter = started.map_err(|error| {
            Error::new(
                Code::Unavailable,
                format!("could not start the agent: {error}"),
            )
        })?;
        Ok((adapter, relays))
    }
}

impl Conversation<'_> {
    async fn run(&mut self) -> Outcome {
        self.initialize()?;
        let mut cursors = self.driver.shared.context.host.changes();
        loop {
            self.follow_pause().await?;
            let due = self.deadline.as_ref().map(|(due, _)| *due);
            tokio::select! {
                line = self.adapter.read() => match line? {
                    Some(line) => self.hear(&line).await?,
                    None => return Err(self.adapter.epitaph().await.into()),
                },
                Some((order, reply)) = self.driver.orders.recv() => {
                    if matches!(order, Order::Prompt(_)) && let Err(error) = self.check_folder().await {
                        let _ = reply.send(Err(error.clone()));
                        return Err(error.into());
                    }
                    let outcome = Box::pin(self.obey(order)).await;
                    // Whoever is refused because of a pause must find the session paused.
                    self.follow_pause().await?;
                    let _ = reply.send(outcome);
                }
                Ok(()) = cursors.changed() => {}
                () = tokio::time::sleep(pause::STOP_AGAIN), if self.is_stopped => self.adapter.signal(Signal::SIGSTOP),
                Some(()) = OptionFuture::from(due.map(tokio::time::sleep_until)) => {
                    let (_, missed) = self.deadline.take().unzip();
                    return Err(self.adapter.failure(Code::Timeout, &missed.unwrap_or_default()).into());
                }
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match (order, self.driver.state()) {
            (Order::Prompt(text), SessionState::Ready) => self.prompt(text).await,
            (Order::Cancel, SessionState::Running) => self.cancel(),
            (Order::Cancel, SessionState::Ready) => Ok(()),
            (Order::Answer(answer, by), _) => self.answer(&answer, by),
            (_, state) => Err(refusal(state)),
        }
    }

    async fn hear(&mut self, line: &str) -> Outcome {
        match serde_json::from_str(line) {
            Ok(Message {
                id: None,
                method: Some(method),
                params,
                ..
            }) => {
                if let (true, Some(params)) =
                    (method == acp::CLIENT_METHOD_NAMES.session_update, params)
                {
                    self.update(params).await?;
                }
            }
            Ok(Message {
                id: Some(id),
                method: Some(method),
                params,
                ..
            }) => match params {
                Some(params) if method == acp::CLIENT_METHOD_NAMES.session_request_permission => {
                    Box::pin(self.consider(id, params)).await?;
                }
                _ => self.adapter.refuse(
                    &id,
                    &acp::Error::method_not_found()
                        .data(format!("Agora does not offer {method:.80}")),
                )?,
            },
            Ok(Message {
                id: Some(id),
                result,
                error,
                ..
            }) => {
                if let Some((_, step)) = self.awaited.take_if(|(awaited, _)| id == *awaited) {
                    self.show_waiting_chunks();
                    Box::pin(self.proceed(step, error.map_or(Ok(result), Err))).await?;
                }
            }
            _ if line.trim().is_empty() => {}
            _ => self.skip(line)?,
        }
        Ok(())
    }

    fn skip(&mut self, garbage: &str) -> Result<()> {
        let error = Error::new(
            Code::Unavailable,
            format!(
                "the agent printed what is not ACP: {:?}",
                head(garbage.trim(), 200)
            ),
        );
        self.garbage += 1;
        if self.garbage >= GARBAGE_LINES {
            return Err(error);
        }
        self.driver.shared.events.push(AgentEventBody::Error(error));
        Ok(())
    }

    /// The folder changes while a session lasts, so this is done before each turn and after each tool call.
    async fn check_folder(&self) -> Result<()> {
        match self.vendor {
            Some(vendor) => {
                vendor
                    .check_folder(&self.driver.module, self.driver.folder.folder())
                    .await
            }
            None => Ok(()),
        }
    }

    async fn proceed(
        &mut self,
        step: Step,
        response: Result<Option<&RawValue>, acp::Error>,
    ) -> Outcome {
        match (step, response) {
            (_, Err(error)) if error.code == acp::ErrorCode::AuthRequired => {
                Err(Interruption::NeedsSignIn)
            }
            (Step::Prompt, response) => {
                // The turn may have left the checkout on another branch, which a resume must return to.
                self.driver.record(None).await;
                let response = match response {
                    Ok(result) => decode(result).map_err(|error| Failure::of_task(error.message)),
                    Err(error) => Err(Failure::of_error(&error, self.vendor, self.relays.fault())),
                };
                Ok(self.hear_response(response)?)
            }
            (_, Err(error)) => {
                let why = format!("the agent could not open the session: {}", explain(&error));
                Err(Error::new(Code::Refused, why).into())
            }
            (Step::Initialize, Ok(result)) => Ok(self.open(&decode(result)?).await?),
            (Step::Open, Ok(result)) => Ok(self.opened(result).await?),
            (Step::SetMode, Ok(_)) => {
                self.become_ready();
                Ok(())
            }
        }
    }

    fn become_ready(&mut self) {
        self.deadline = None;
        self.driver.enter(SessionState::Ready, None);
    }

    fn ask(
        &mut self,
        step: Step,
        request: &(impl agent_client_protocol::JsonRpcMessage + serde::Serialize),
    ) -> Result<()> {
        self.awaited = Some((self.adapter.request(request)?, step));
        Ok(())
    }

    fn expect(&mut self, what: &str, within: Duration) {
        self.deadline = Some((
            Instant::now() + within,
            format!("did not {what} within {}", agora_api::Delay::After(within)),
        ));
    }

    fn session_id(&self) -> String {
        self.driver
            .view
            .borrow()
            .session
            .id
            .clone()
            .unwrap_or_default()
    }
}

fn decode<T: DeserializeOwned>(result: Option<&RawValue>) -> Result<T> {
    serde_json::from_str(result.map_or("null", RawValue::get)).map_err(|error| {
        Error::new(
            Code::Refused,
            format!(
                "the agent's response is not ACP: {:.300}",
                error.to_string()
            ),
        )
    })
}

fn explain(error: &acp::Error) -> String {
    let data = error.data.as_ref().map(Value::to_string);
    head(
        format!("{} {}", error.message, data.unwrap_or_default()).trim(),
        1000,
    )
    .into()
}
