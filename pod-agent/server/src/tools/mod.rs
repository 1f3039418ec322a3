//! Tool calls. Every one, over MCP or REST, passes the same checks here.

mod board;
mod cancellations;
mod cursors;
mod files;
mod grants;
mod people;
mod steps;
mod workspaces;

use std::time::Instant;

use agora_api::mcp::{CallId, ToolHost};
use agora_api::tools::browser::TabAction;
use agora_api::tools::timing::Allowance;
use agora_api::tools::{
    Arguments, BrowserCall, Call, DesktopCall, Effect, StepsCall, TeamCall, Tool,
};
use agora_api::trace::Span;
use agora_api::{Actor, Code, Error, Grant, Result, Surface, ToolOutput};
use agora_browser::{Run, Shortcut};
use agora_coordination::Medium;
use agora_desktop::{Intent, Means, Next, Selection};
use jiff::Timestamp;
use tokio::time::timeout;

pub use self::cancellations::Cancellations;
pub use self::files::Documents;
use crate::caller::{own_cursor, owner};
use crate::metrics;
use crate::workspace::{self, Entry, HeldPrograms, Programs, Workspace};

/// An authenticated caller in its workspace.
#[derive(Clone)]
pub struct Session {
    pub workspace: Workspace,
    pub actor: Actor,
}

impl ToolHost for Session {
    async fn grant(&self) -> Result<Grant> {
        self.workspace.cursors.grant(&self.actor)
    }

    async fn call(
        &self,
        tool: &'static Tool,
        arguments: Arguments,
        id: CallId,
    ) -> Result<ToolOutput> {
        self.call_tool(tool, arguments, Some(id), Allowance::default())
            .await
    }

    async fn log_unknown(&self, name: &str, arguments: Arguments) {
        if let Err(error) = Tool::named(name) {
            self.refuse(name, &arguments, error).await;
        }
    }

    async fn cancel(&self, id: CallId) {
        self.workspace.cancellations.add(self.actor.clone(), id);
    }
}

impl Session {
    /// Only a call with an `id` can be cancelled without hanging up.
    pub async fn call_tool(
        &self,
        tool: &'static Tool,
        arguments: Arguments,
        id: Option<CallId>,
        time: Allowance,
    ) -> Result<ToolOutput> {
        let start = Instant::now();
        let mut span = Span::of_tool_call(tool.name);
        if let Some(cursor) = self.actor.cursor() {
            span.set("agora.cursor.id", cursor.as_str());
        }
        let history = &self.workspace.history;
        let entry = history.begin(&self.actor, tool.name, &arguments);
        let cancelled = async {
            match &id {
                Some(id) => self.workspace.cancellations.wait(&self.actor, id).await,
                None => std::future::pending().await,
            }
        };
        let mut outcome = tokio::select! {
            biased;
            () = cancelled => Err(Error::new(Code::Cancelled, "the call was cancelled")),
            outcome = self.check_and_run(tool, arguments, time, &entry) => outcome,
            never = entry.note_if_long() => match never {},
        };
        workspace::hide_in_reply(&self.workspace.keyring, &mut outcome);
        metrics::count_call(
            tool,
            outcome.as_ref().err().map(|error| error.code),
            start.elapsed(),
        );
        entry.end(&outcome).await;
        span.end_tool_call(&outcome);
        outcome
    }

    /// Logs a call that was refused before it could be read as one of a tool's, and gives the error back.
    pub async fn refuse(&self, name: &str, arguments: &Arguments, error: Error) -> Error {
        let entry = self.workspace.history.begin(&self.actor, name, arguments);
        entry.end(&Err(error.clone())).await;
        error
    }

    async fn check_and_run(
        &self,
        tool: &Tool,
        arguments: Arguments,
        time: Allowance,
        entry: &Entry,
    ) -> Result<ToolOutput> {
        let arrived = Instant::now();
        tool.check(&self.workspace.cursors.grant(&self.actor)?)?;
        let mut call = tool.parse(arguments)?;
        let had_programs = self.workspace.lifecycle.started_programs().is_some();
        note_place(entry, &call);
        self.check_standing(tool.effect, &call)?;
        let awake = timeout(time.patience(), self.wake_for(&call)).await;
        if !had_programs {
            note_place(entry, &call);
        }
        let time = time.after(arrived.elapsed());
        let (_in_use, programs) = awake.map_err(|_| time.too_late())??;
        match call.fit(time)? {
            Some(limit) => timeout(limit, self.run(call, programs.as_deref(), time))
                .await
                .map_err(|_| time.cut_short())?,
            None => self.run(call, programs.as_deref(), time).await,
        }
    }

    /// Makes the call count as use of the workspace, and gets the programs if the call needs them.
    async fn wake_for(&self, call: &Call) -> Result<(workspace::Grant, Option<HeldPrograms>)> {
        let lifecycle = &self.workspace.lifecycle;
        match call {
            Call::Browser(_) | Call::Steps(_) | Call::Desktop(_) => {
                // Asking for both at once takes one trip to the lifecycle's task, and not two.
                let (in_use, programs) =
                    tokio::try_join!(lifecycle.begin_use(), lifecycle.programs())?;
                Ok((in_use, Some(programs)))
            }
            Call::File(_) | Call::Team(_) => Ok((lifecycle.begin_use().await?, None)),
        }
    }

    /// Shows the caller as working, and where.
    fn note_work(&self, call: &Call) {
        if let Some(id) = self.actor.cursor() {
            self.workspace.ledger.apply(|state| {
                state.team.begin(id, Timestamp::now());
                if let Some(medium) = medium_of(call) {
                    state.team.note_medium(id, medium);
                }
            });
        }
    }

    async fn run(
        &self,
        call: Call,
        programs: Option<&Programs>,
        time: Allowance,
    ) -> Result<ToolOutput> {
        self.note_work(&call);
        let programs = || programs.expect("`wake_for` gets them for a browser or desktop call");
        // These are boxed, or every waiting call would be as large as the largest tool.
        match call {
            Call::Browser(call) => Box::pin(self.browser(call, None, programs())).await,
            Call::Steps(StepsCall::Steps(call)) => {
                Box::pin(self.steps(call, programs(), time)).await
            }
            Call::File(call) => Box::pin(self.file(call)).await,
            Call::Desktop(call) => Box::pin(self.desktop(call, programs())).await,
            Call::Team(call) => Box::pin(self.team(call)).await,
        }
    }

    /// A paused cursor may look, wait and read its messages. An ended one may only ask how it ended.
    fn check_standing(&self, effect: Effect, call: &Call) -> Result<()> {
        let Some(id) = self.actor.cursor() else {
            return Ok(());
        };
        let state = self.workspace.ledger.read();
        let record = state.team.record(id)?;
        match (call, effect) {
            (Call::Browser(BrowserCall::Snapshot(call)), _) if call.save.is_some() => {
                record.check_active()
            }
            (Call::Team(TeamCall::Status(_)), _) if !record.is_live() => Ok(()),
            (Call::Team(TeamCall::Status(_) | TeamCall::Inbox(_)), _) | (_, Effect::Read) => {
                record.check_live()
            }
            (_, Effect::Coordinate | Effect::Input) => record.check_active(),
        }
    }

    /// A call that is a step adds its output to its `run`.
    async fn browser(
        &self,
        call: BrowserCall,
        run: Option<&mut Run>,
        programs: &Programs,
    ) -> Result<ToolOutput> {
        let owner = owner(&self.actor);
        let files = self.workspace.cursors.files_of(&self.actor)?;
        // Chromium ends with its display, and cannot start again before that is back.
        programs.desktop.wait_for_display().await?;
        let is_step = run.is_some();
        let perform = async |call| match run {
            Some(run) => programs.browser.step(&owner, call, files, run).await,
            None => programs.browser.call(&owner, call, files).await,
        };
        let outcome = if call.effect() == Effect::Input {
            let tab = programs.browser.target(&owner, &call);
            let is_focus =
                matches!(&call, BrowserCall::Action(order) if order.action == TabAction::Focus);
            let next = match call {
                BrowserCall::Click(_) | BrowserCall::Press(_) => Next::MayCopy,
                _ => Next::CopiesNothing,
            };
            let input = async {
                programs.desktop.take_back_clipboard(next).await?;
                let mut clipboard = None;
                if next == Next::MayCopy || matches!(call, BrowserCall::Eval(_)) {
                    let intent = clipboard_intent(&call);
                    clipboard = Some(
                        programs
                            .desktop
                            .use_clipboard(&owner, Means::Browser, intent)
                            .await?,
                    );
                }
                let mut output = perform(call).await?;
                if !is_step && output.note.is_none() {
                    output.note = clipboard.and_then(|clipboard| clipboard.warning());
                }
                if is_focus && let Some(tab) = tab {
                    programs.front.lift(tab).await?;
                }
                Ok(output)
            };
            let surfaces = tab.map(Surface::Tab).into_iter().collect();
            self.workspace
                .control
                .guard_input(&self.actor, programs, surfaces, input)
                .await
        } else {
            perform(call).await
        };
        programs.reserve_numbers().await;
        outcome
    }

    async fn desktop(&self, call: DesktopCall, programs: &Programs) -> Result<ToolOutput> {
        let owner = owner(&self.actor);
        let is_of_programs = matches!(
            call,
            DesktopCall::Launch(_) | DesktopCall::Exec(_) | DesktopCall::Apps(_)
        );
        if !is_of_programs {
            programs.browser.prepare_screen().await;
        }
        if call.effect() != Effect::Input {
            return programs.desktop.call(&owner, call).await;
        }
        let windows = programs.desktop.targets(&owner, &call).await?;
        let surfaces = windows.into_iter().map(Surface::Window).collect();
        let next = match &call {
            DesktopCall::Clipboard(clipboard) if clipboard.text.is_none() => Next::CopiesNothing,
            _ => Next::MayCopy,
        };
        let input = async {
            programs.desktop.take_back_clipboard(next).await?;
            programs.browser.hand_over().await;
            programs.desktop.call(&owner, call).await
        };
        self.workspace
            .control
            .guard_input(&self.actor, programs, surfaces, input)
            .await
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
                .complete_task(own_cursor(&self.actor)?, &task)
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

fn note_place(entry: &Entry, call: &Call) {
    match call {
        Call::Browser(call) => entry.place_in_browser(call),
        Call::Desktop(_) => entry.place_on_desktop(),
        // Each step has an entry of its own.
        Call::Steps(_) | Call::File(_) | Call::Team(_) => {}
    }
}

fn clipboard_intent(call: &BrowserCall) -> Intent {
    let BrowserCall::Press(press) = call else {
        return Intent::default();
    };
    let shortcuts = agora_browser::shortcuts_in(&press.keys);
    Intent {
        copies: shortcuts.contains(&Shortcut::Copy),
        pastes: Vec::from_iter(
            shortcuts
                .contains(&Shortcut::Paste)
                .then_some(Selection::Clipboard),
        ),
    }
}

/// Where a call shows its cursor to be working. Starting a program or looking around shows nothing.
fn medium_of(call: &Call) -> Option<Medium> {
    match call {
        Call::Desktop(
            DesktopCall::Launch(_)
            | DesktopCall::Exec(_)
            | DesktopCall::Apps(_)
            | DesktopCall::Clipboard(_),
        )
        | Call::Steps(_)
        | Call::File(_)
        | Call::Team(_) => None,
        Call::Desktop(call) => (call.effect() == Effect::Input).then_some(Medium::Desktop),
        Call::Browser(call) => (call.effect() == Effect::Input).then_some(Medium::Browser),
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

/// At most `characters` of `text`, with a mark if it was cut.
fn clipped(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
