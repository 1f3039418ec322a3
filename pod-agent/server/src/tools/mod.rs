//! Tool calls. Every one, over MCP or REST, passes the same checks here.

mod board;
mod cursors;
mod people;
mod workspaces;

use std::time::Instant;

use agora_api::mcp::ToolHost;
use agora_api::tools::{Arguments, BrowserCall, Call, DesktopCall, Effect, TeamCall, Tool};
use agora_api::{Actor, Grant, Result, Surface, ToolOutput};
use jiff::Timestamp;

use crate::caller::{own_cursor, owner};
use crate::metrics;
use crate::workspace::Workspace;

/// An authenticated caller in its workspace.
#[derive(Clone)]
pub struct Session {
    pub workspace: Workspace,
    pub actor: Actor,
}

impl ToolHost for Session {
    async fn grant(&self) -> Result<Grant> {
        self.workspace.grant(&self.actor)
    }

    async fn call(&self, tool: &'static Tool, arguments: Arguments) -> Result<ToolOutput> {
        let start = Instant::now();
        let outcome = self.check_and_run(tool, arguments).await;
        metrics::count_call(tool, outcome.as_ref().err().map(|error| error.code), start.elapsed());
        outcome
    }
}

impl Session {
    async fn check_and_run(&self, tool: &Tool, arguments: Arguments) -> Result<ToolOutput> {
        tool.check(&self.workspace.grant(&self.actor)?)?;
        let call = tool.parse(arguments)?;
        self.check_standing(tool.effect, &call)?;
        let _pass = self.workspace.gate.admit(true).await?;
        self.workspace.rouse().await?;
        if let Some(id) = self.actor.cursor() {
            self.workspace.ledger.apply(|state| state.team.begin(id, Timestamp::now()));
        }
        // Boxed, or every waiting call would be as large as the largest tool.
        match call {
            Call::Browser(call) => Box::pin(self.browser(call)).await,
            Call::Desktop(call) => Box::pin(self.desktop(call)).await,
            Call::Team(call) => Box::pin(self.team(call)).await,
        }
    }

    /// A paused cursor may look, wait and read its messages. An ended one may only ask how it ended.
    fn check_standing(&self, effect: Effect, call: &Call) -> Result<()> {
        let Some(id) = self.actor.cursor() else { return Ok(()) };
        let state = self.workspace.ledger.read();
        let record = state.team.record(id)?;
        match (call, effect) {
            (Call::Team(TeamCall::Status(_)), _) if !record.is_live() => Ok(()),
            (Call::Team(TeamCall::Status(_) | TeamCall::Inbox(_)), _) | (_, Effect::Read) => record.check_live(),
            (_, Effect::Coordinate | Effect::Input) => record.check_active(),
        }
    }

    async fn browser(&self, call: BrowserCall) -> Result<ToolOutput> {
        let (machine, owner) = (self.workspace.machine().await?, owner(&self.actor));
        let files = self.workspace.files_of(&self.actor)?;
        let outcome = if call.effect() == Effect::Input {
            let tab = machine.browser.target(&owner, &call).map(Surface::Tab);
            let input = machine.browser.call(&owner, call, files);
            self.workspace.guard_input(&self.actor, &machine, tab.into_iter().collect(), input).await
        } else {
            machine.browser.call(&owner, call, files).await
        };
        machine.reserve_numbers(&self.workspace).await;
        outcome
    }

    async fn desktop(&self, call: DesktopCall) -> Result<ToolOutput> {
        let (machine, owner) = (self.workspace.machine().await?, owner(&self.actor));
        if call.effect() != Effect::Input {
            return machine.desktop.call(&owner, call).await;
        }
        let locked = !self.workspace.locks().is_empty();
        let windows = if locked { machine.desktop.targets(&owner, &call).await? } else { Vec::new() };
        let surfaces = windows.into_iter().map(Surface::Window).collect();
        let input = async {
            machine.browser.hand_over().await;
            machine.desktop.call(&owner, call).await
        };
        self.workspace.guard_input(&self.actor, &machine, surfaces, input).await
    }

    async fn team(&self, call: TeamCall) -> Result<ToolOutput> {
        match call {
            TeamCall::Spawn(spawn) => self.spawn(spawn).await,
            TeamCall::Status(status) => self.status(status).await,
            TeamCall::Report(report) => self.report(report).await,
            TeamCall::Complete(complete) => self.complete(complete.result).await,
            TeamCall::CompleteTask(task) => self
                .workspace
                .agents
                .autonomy
                .complete_task(own_cursor(&self.actor)?, &task.summary)
                .await
                .map(ToolOutput::text),
            TeamCall::Fail(fail) => self.fail(fail.reason).await,
            TeamCall::Inbox(inbox) => self.inbox(inbox).await,
            TeamCall::Message(message) => self.message(message).await,
            TeamCall::List(_) => Ok(self.list()),
            TeamCall::Get(get) => self.get(&get.cursor),
            TeamCall::Wait(wait) => self.wait(wait).await,
            TeamCall::Control(control) => self.control(control).await,
            TeamCall::BoardRead(read) => Ok(self.read_board(&read)),
            TeamCall::BoardPost(post) => self.post(post).await,
            TeamCall::ControlSurface(surface) => self.control_surface(surface).await,
            TeamCall::HumanRequest(request) => self.request_human(request.reason).await,
            TeamCall::EventsWait(wait) => self.wait_for_events(wait).await,
            TeamCall::WorkspaceList(_) => self.list_workspaces().await,
            TeamCall::WorkspaceCreate(create) => self.create_workspace(create).await,
            TeamCall::WorkspaceInfo(_) => Ok(self.workspace_info()),
            TeamCall::WorkspaceOp(operation) => self.operate(operation).await,
        }
    }
}

/// Text for a model stops at about this many bytes, and says what it left out.
const TEXT_BYTES: usize = 12_000;

/// As many of `lines` as fit in `budget` bytes, but at least one, and how many did not.
fn fit(lines: impl IntoIterator<Item = String>, budget: usize) -> (Vec<String>, usize) {
    let (mut kept, mut bytes, mut lines) = (Vec::new(), 0, lines.into_iter());
    while let Some(line) = lines.next() {
        bytes += line.len() + 1;
        if bytes > budget && !kept.is_empty() {
            return (kept, 1 + lines.count());
        }
        kept.push(line);
    }
    (kept, 0)
}

/// One item a line, within the limit; `more` says how to get the rest.
fn listing(lines: impl IntoIterator<Item = String>, empty: &str, more: &str) -> String {
    match fit(lines, TEXT_BYTES) {
        (lines, _) if lines.is_empty() => empty.into(),
        (lines, 0) => lines.join("\n"),
        (lines, left_out) => format!("{}\n… and {left_out} more; {more}", lines.join("\n")),
    }
}

/// Others' text, quoted on one line so that it cannot pass for ours.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// At most `characters` of `text`, with a mark if it was cut.
fn clipped(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
