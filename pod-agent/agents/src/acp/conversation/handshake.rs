//! The handshake: the agent says what it offers, opens or loads a session, and is given its mode.

use std::time::Duration;

use agent_client_protocol::{schema::ProtocolVersion, v1::schema as acp};
use agora_api::{Code, Error, Result};
use serde_json::value::RawValue;

use super::{Conversation, Step, Updates, decode};
use crate::acp::session::Driver;
use crate::vendors::{Vendor, claude, codex};

const START: Duration = Duration::from_secs(90);

impl Conversation<'_> {
    pub(super) fn initialize(&mut self) -> Result<()> {
        let acp = self.driver.module.spec.acp.as_ref();
        let patience = acp
            .and_then(|acp| acp.start_timeout?.duration())
            .unwrap_or(START);
        self.expect("open a session", patience);
        let client = acp::Implementation::new("agora", env!("CARGO_PKG_VERSION"));
        self.ask(
            Step::Initialize,
            &acp::InitializeRequest::new(ProtocolVersion::V1).client_info(client),
        )
    }

    pub(super) async fn open(&mut self, agent: &acp::InitializeResponse) -> Result<()> {
        if agent.protocol_version != ProtocolVersion::V1 {
            return Err(Error::new(
                Code::Refused,
                format!(
                    "the agent speaks ACP {}, and Agora 1",
                    agent.protocol_version
                ),
            ));
        }
        self.vendor = agent
            .agent_info
            .as_ref()
            .and_then(|info| Vendor::of_agent(&info.name))
            .or(self.vendor);
        self.check_folder().await?;
        let Driver {
            shared,
            module,
            identity,
            folder,
            resume,
            ..
        } = &*self.driver;
        let offers = &agent.agent_capabilities;
        let authorization =
            acp::HttpHeader::new("Authorization", format!("Bearer {}", identity.token));
        let agora =
            acp::McpServerHttp::new("agora", shared.context.mcp_url()).headers(vec![authorization]);
        let servers: Vec<_> = offers
            .mcp_capabilities
            .http
            .then_some(acp::McpServer::Http(agora))
            .into_iter()
            .collect();
        let mut meta = claude::session_meta();
        let mut cwd = folder.folder().to_owned();
        match self.vendor {
            Some(Vendor::Claude) => claude::add_instructions(&mut meta, &module.runner, &cwd).await,
            Some(Vendor::Codex) => cwd = codex::distrust(module, &cwd).await?,
            Some(Vendor::Cursor) | None => {}
        }
        match resume.clone() {
            None => self.ask(
                Step::Open,
                &acp::NewSessionRequest::new(cwd)
                    .mcp_servers(servers)
                    .meta(meta),
            ),
            Some(id) if offers.load_session => {
                self.updates = if shared.events.holds(&id) {
                    Updates::Repeated
                } else {
                    Updates::Replayed
                };
                self.ask(
                    Step::Open,
                    &acp::LoadSessionRequest::new(id, cwd)
                        .mcp_servers(servers)
                        .meta(meta),
                )
            }
            Some(_) => Err(Error::new(
                Code::Refused,
                "this agent cannot resume a session; start a new one",
            )),
        }
    }

    pub(super) async fn opened(&mut self, result: Option<&RawValue>) -> Result<()> {
        let id = match self.driver.resume.clone() {
            Some(id) => id,
            None => decode::<acp::NewSessionResponse>(result)?
                .session_id
                .to_string(),
        };
        agora_api::limits::check_size("the agent's session id", &id, 512)?;
        // One that was opened before a sign-in holds nothing.
        let unused = self.driver.view.borrow().session.id.clone();
        self.updates = Updates::New;
        self.driver.shared.events.belongs_to(&id);
        self.driver.show(|session| session.id = Some(id.clone()));
        self.driver.record(unused).await;
        let chosen = self
            .driver
            .module
            .spec
            .acp
            .as_ref()
            .and_then(|acp| acp.mode.clone());
        match chosen.or_else(|| Some(self.vendor?.asking_mode()?.into())) {
            Some(mode) => self.ask(Step::SetMode, &acp::SetSessionModeRequest::new(id, mode))?,
            None => self.become_ready(),
        }
        Ok(())
    }
}
