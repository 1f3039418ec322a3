//! `desktop_launch`, `desktop_exec` and `desktop_apps`.

use std::sync::Arc;
use std::time::Duration;

use agora_api::tools::desktop::{self as tools, AppsAction};
use agora_api::{App, Code, Error, Result, ToolOutput, limits};
use agora_runner::Exit;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};

use super::aftermath::Detail;
use super::{Context, windows};
use crate::Window;
use crate::apps::{Launch, Running, Stopped, could_not_start};
use crate::clipboard::{Intent, Means};
use crate::output::Excerpt;
use crate::rest::Lag;

/// A window from another process is taken for the app's only if no window of its own comes in this time.
const STRANGER_WAIT: Duration = Duration::from_millis(300);
/// It leaves time to read the window within a call.
const LONGEST_LAUNCH: Duration = Duration::from_secs(45);
const SPLASH_CHECK: Duration = Duration::from_secs(1);
/// Of the start and of the end of each stream.
const EXEC_OUTPUT_BYTES: usize = 8 << 10;
/// For a pipe that was handed to a process outside the tree, and so never closes.
const DRAIN_TIME: Duration = Duration::from_secs(3);
const COMMAND_BYTES: usize = 64 << 10;
const NETWORK_FAILURES_SHOWN: usize = 3;
const LISTED_COMMAND_CHARS: usize = 200;

fn app(command: String, args: Vec<String>) -> Result<App> {
    limits::check_size(
        "the command line",
        &[command.as_str(), &args.join(" ")].concat(),
        COMMAND_BYTES,
    )?;
    if command.is_empty()
        || args
            .iter()
            .chain([&command])
            .any(|word| word.contains('\0'))
    {
        return Err(Error::invalid(
            "a command must not be empty, and neither it nor its args may contain NUL",
        ));
    }
    Ok(App { command, args })
}

impl Context<'_> {
    pub(super) async fn launch(&self, call: tools::Launch) -> Result<ToolOutput> {
        let before = self.desktop.windows();
        let known: Vec<_> = before.iter().map(|window| window.serial).collect();
        let _copying = self
            .desktop
            .use_clipboard(self.cursor, Means::Program, Intent::default())
            .await?;
        let launch = Launch {
            app: app(call.command, call.args)?,
            restore: call.restore,
            owner: Some(self.cursor.clone()),
        };
        let running = self.desktop.0.apps.launch(launch).await?;
        let (pid, mut exit) = (running.process.pid(), running.exit.subscribe());
        let window = tokio::select! {
            window = self.window_of(pid, &known) => Some(window),
            () = async { drop(exit.wait_for(Option::is_some).await) } => None,
            () = self.give_up_on_window(call.wait_ms) => None,
        };
        let exit = *running.exit.borrow();
        let outcome = match (&window, exit) {
            (Some(window), _) => return self.greet(pid, before, window.clone()).await,
            (None, None) if self.has_shown_splash() => {
                "It is still starting. Use desktop_wait for its window.".to_owned()
            }
            (None, None) => "It has no window yet.".to_owned(),
            (None, Some(exit)) if exit.success() => {
                format!("It has already ended.\n{}", running.output)
            }
            (None, Some(exit)) => {
                let (command, output) = (&running.launch.app.command, running.output.to_string());
                return Err(Error::new(
                    Code::Refused,
                    format!("{command:.200?} ended at once ({exit}): {}", output.trim()),
                ));
            }
        };
        let text = format!("Launched with pid {pid}. {}", outcome.trim_end());
        Ok(ToolOutput::text(text).with_data(&json!({ "pid": pid, "window": window })))
    }

    fn has_shown_splash(&self) -> bool {
        self.desktop
            .windows()
            .iter()
            .any(|window| window.is_splash && window.opened > self.began)
    }

    /// Unless the caller has set a limit, an app that shows a splash screen gets longer, since its window is sure to come.
    async fn give_up_on_window(&self, wait_ms: Option<u64>) {
        sleep(limits::wait(wait_ms, tools::Launch::DEFAULT_WAIT).min(LONGEST_LAUNCH)).await;
        while wait_ms.is_none()
            && self.has_shown_splash()
            && self.began.elapsed() < tools::Launch::WAIT_WITH_SPLASH
        {
            sleep(SPLASH_CHECK).await;
        }
    }

    /// Gives the caller the app's first window, in front of any that would cover it, and reads it.
    async fn greet(&self, pid: u32, before: Vec<Window>, window: Window) -> Result<ToolOutput> {
        let (holder, id) = (self.holder(), window.id);
        let focusing = self.desktop.run(move |session| {
            session
                .wm
                .lift_unless_presenting(session.wm.client(id)?.id());
            let foremost = session
                .wm
                .active()
                .filter(|active| session.wm.lineage(*active).any(|it| it.id() == id));
            session.seats.set_focus(holder, foremost.unwrap_or(id));
            Ok(())
        });
        focusing.await?;
        let mut aftermath = self
            .aftermath(
                before,
                Some(window.clone()),
                Lag::None,
                Detail::WindowsAndText,
            )
            .await?;
        let window = aftermath.focus.clone().unwrap_or(window);
        aftermath.take_as_known(&window);
        let window = self.as_seen(window);
        let head = format!(
            "Launched with pid {pid}. Your focus: {}",
            windows::line(&window)
        );
        Ok(ToolOutput::text(self.report(vec![head], &aftermath))
            .with_data(&json!({ "pid": pid, "window": window })))
    }

    /// A script's window carries another pid, so one that no app accounts for will do. That guess is not made
    /// for a browser, which opens windows for others. `before` has the serial numbers of the windows from before the launch.
    async fn window_of(&self, pid: u32, before: &[u64]) -> Window {
        let mut changes = self.desktop.0.published.windows.subscribe();
        let mut waited = false;
        loop {
            let (windows, apps) = (
                changes.borrow_and_update().clone(),
                self.desktop.0.apps.list(),
            );
            let new = || {
                windows
                    .iter()
                    .filter(|window| !before.contains(&window.serial) && !window.is_splash)
            };
            let is_accounted_for = |window: &Window| {
                let old_pid = |other: &Window| {
                    before.contains(&other.serial) && other.pid.is_some() && other.pid == window.pid
                };
                window.browser
                    || windows.iter().any(old_pid)
                    || apps.iter().any(|app| Some(app.process.pid()) == window.pid)
            };
            let stranger = new().find(|window| !is_accounted_for(window));
            if let Some(window) = new()
                .find(|window| window.pid == Some(pid))
                .or(stranger.filter(|_| waited))
            {
                return window.clone();
            }
            waited = stranger.is_some();
            if waited {
                sleep(STRANGER_WAIT).await;
            } else {
                let _ = changes.changed().await;
            }
        }
    }

    pub(super) async fn exec(&self, call: tools::Exec) -> Result<ToolOutput> {
        let (apps, app) = (&self.desktop.0.apps, app(call.command, call.args)?);
        let (_slot, unable) = (apps.slot()?, |error| could_not_start(&app, &error));
        let _copying = self
            .desktop
            .use_clipboard(self.cursor, Means::Program, Intent::default())
            .await?;
        let (command, mut stdin) = apps.command(&app).pipe_to(0).map_err(unable)?;
        let (command, stdout) = command.pipe_from(&[1]).map_err(unable)?;
        let (command, stderr) = command.pipe_from(&[2]).map_err(unable)?;
        let process = apps.runner.spawn(command).await.map_err(unable)?;
        let limit = limits::wait(call.timeout_ms, limits::DEFAULT_WAIT);
        let (out, errors) = (
            Excerpt::new(EXEC_OUTPUT_BYTES),
            Excerpt::new(EXEC_OUTPUT_BYTES),
        );
        // A program may end without reading its input.
        let feed = async move {
            drop(
                stdin
                    .write_all(call.stdin.unwrap_or_default().as_bytes())
                    .await,
            )
        };
        let run = async {
            let exit = timeout(limit, process.wait()).await.ok();
            process.kill().await;
            exit
        };
        let streams = timeout(limit + DRAIN_TIME, async {
            tokio::join!(feed, out.fill(stdout), errors.fill(stderr))
        });
        let (exit, _) = tokio::join!(run, streams);
        Ok(exec_report(
            exit,
            limit,
            &out.to_string(),
            &errors.to_string(),
            &process.network_failures(),
        ))
    }

    pub(super) async fn apps(&self, call: &tools::Apps) -> Result<ToolOutput> {
        let apps = &self.desktop.0.apps;
        if let AppsAction::Stop = call.action {
            let pid = call
                .pid
                .ok_or_else(|| Error::invalid("stop needs the app's pid"))?;
            return Ok(ToolOutput::text(match apps.stop(pid).await? {
                Stopped::Now(exit) => format!("Stopped {pid} ({exit})."),
                Stopped::Already(exit) => {
                    format!("{pid} had already ended ({exit}); desktop_apps lists those that run.")
                }
            }));
        }
        let (lines, data): (Vec<_>, Vec<_>) = apps.list().iter().map(describe).unzip();
        let text = if lines.is_empty() {
            "No launched app is running.".to_owned()
        } else {
            lines.join("\n")
        };
        Ok(ToolOutput::text(text).with_data(&data))
    }
}

fn describe(running: &Arc<Running>) -> (String, serde_json::Value) {
    let (
        pid,
        Launch {
            app: App { command, args },
            restore,
            owner,
        },
    ) = (running.process.pid(), &running.launch);
    let words: String = [command.as_str(), &args.join(" ")]
        .join(" ")
        .trim_end()
        .chars()
        .take(LISTED_COMMAND_CHARS)
        .collect();
    let by = owner
        .as_ref()
        .map_or(String::new(), |owner| format!(" by {owner}"));
    let line = format!(
        "pid {pid} {}{by}{}",
        json!(words),
        if *restore { " (restore)" } else { "" }
    );
    (
        line,
        json!({ "pid": pid, "command": command, "args": args, "restore": restore, "cursor": owner }),
    )
}

/// `exit` is `None` if time ran out.
fn exec_report(
    exit: Option<Exit>,
    limit: Duration,
    stdout: &str,
    stderr: &str,
    network_failures: &[String],
) -> ToolOutput {
    let mut text = exit.map_or(
        format!("timed out after {} ms and was killed", limit.as_millis()),
        |exit| exit.to_string(),
    );
    for (name, output) in [("stdout", stdout), ("stderr", stderr)]
        .into_iter()
        .filter(|(_, output)| !output.is_empty())
    {
        text += &format!("\n{name}:\n{}", output.trim_end_matches('\n'));
    }
    // Most programs say only that their proxy answered 403 or 502.
    for failure in network_failures.iter().take(NETWORK_FAILURES_SHOWN) {
        if !text.contains(failure) {
            text += &format!("\n{failure}");
        }
    }
    if let Some(more @ 1..) = network_failures.len().checked_sub(NETWORK_FAILURES_SHOWN) {
        text += &format!("\n{more} more hosts were not reached.");
    }
    let code = if let Some(Exit::Code(code)) = exit {
        Some(code)
    } else {
        None
    };
    ToolOutput::text(text)
        .with_data(&json!({ "exit_code": code, "timed_out": exit.is_none(), "stdout": stdout, "stderr": stderr }))
}
