//! Signing in to a subscription with the module's own login command, on a terminal that nobody sees.

use std::io;
use std::time::Duration;

use agora_api::agents::{AgentEventBody, LoginCommand, Secret, SessionState, SignIn};
use agora_api::{Code, Error, Result};
use agora_runner::{Process, Root};
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::time::{sleep, timeout};

use super::screen;
use super::session::{Driver, Order, refusal};
use crate::text::Secrets;

/// With these, and no `DISPLAY`, the programs print their link instead of opening it.
pub const NO_BROWSER: [(&str, &str); 3] = [
    ("BROWSER", "/bin/true"),
    ("NO_BROWSER", "1"),
    ("NO_OPEN_BROWSER", "1"),
];
/// Device codes expire after as long.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const OUTPUT_BYTES: usize = 1 << 20;
/// So wide that no link or token is wrapped.
const SIZE: Winsize = Winsize {
    ws_row: 50,
    ws_col: 2000,
    ws_xpixel: 0,
    ws_ypixel: 0,
};
/// Claude takes an Enter that arrives with the code for part of the paste.
const BEFORE_ENTER: Duration = Duration::from_millis(300);
const CODE_BYTES: usize = 2048;

struct Terminal {
    process: Process,
    screen: pipe::Receiver,
    keyboard: pipe::Sender,
    output: Vec<u8>,
    /// How much had been printed when the code was typed.
    typed_at: Option<usize>,
    secrets: Secrets,
}

impl Driver {
    /// Returns once someone has signed in.
    pub async fn sign_in(&mut self) {
        let mut failure = None;
        loop {
            self.enter(SessionState::WaitingForSignIn, failure);
            let login = self.wait_for_authenticate().await;
            let late = || {
                Err(Error::new(
                    Code::Timeout,
                    "nobody finished the sign-in within 15 minutes",
                ))
            };
            failure = match timeout(PATIENCE, self.log_in(&login))
                .await
                .unwrap_or_else(|_| late())
            {
                Ok(()) => return self.enter(SessionState::Starting, None),
                Err(error) => Some(error),
            };
        }
    }

    async fn wait_for_authenticate(&mut self) -> LoginCommand {
        while let Some((order, reply)) = self.orders.recv().await {
            let outcome = match (order, self.module.spec.login.clone()) {
                (Order::Authenticate, Some(login)) => {
                    self.enter(SessionState::SigningIn, None);
                    let _ = reply.send(Ok(()));
                    return login;
                }
                (Order::Authenticate, None) => Err(Error::new(
                    Code::Conflict,
                    "this module has no login command; give its credentials in a Secret",
                )),
                (Order::Cancel, _) => Ok(()),
                _ => Err(refusal(self.state())),
            };
            let _ = reply.send(outcome);
        }
        std::future::pending().await
    }

    async fn log_in(&mut self, login: &LoginCommand) -> Result<()> {
        let failed =
            |why: String| Error::new(Code::Refused, format!("the sign-in did not work: {why}"));
        let mut terminal = self
            .open_terminal(login)
            .await
            .map_err(|error| failed(format!("could not start it: {error}")))?;
        self.attend(&mut terminal, login).await.map_err(failed)?;
        let (exit, text) = (terminal.process.wait().await, terminal.text(0) + "\n");
        let why = |otherwise: String| failed(screen::complaint(&text).unwrap_or(otherwise));
        let Some(printed) = &login.token else {
            return if exit.success() {
                Ok(())
            } else {
                Err(why(format!("the login command ended with {exit}")))
            };
        };
        let token = screen::token(&text, &printed.prefix)
            .ok_or_else(|| why("the login command printed no token".into()))?;
        let sign_ins = &self.shared.context.sign_ins;
        sign_ins.keep(&self.module.spec.id, token).await
    }

    /// Shows what it prints and types what it is given, until it ends.
    async fn attend(
        &mut self,
        terminal: &mut Terminal,
        login: &LoginCommand,
    ) -> Result<(), String> {
        let mut exited = false;
        loop {
            terminal.output.reserve(16 << 10);
            tokio::select! {
                read = terminal.screen.read_buf(&mut terminal.output) => match read {
                    // A terminal whose programs have all gone gives an error, not an end of file.
                    Ok(0) | Err(_) => return Ok(()),
                    Ok(_) => terminal.check(login)?,
                },
                _ = terminal.process.wait(), if !exited => {
                    terminal.process.kill().await;
                    exited = true;
                }
                Some((order, reply)) = self.orders.recv() => match order {
                    Order::Code(code) => drop(reply.send(terminal.type_code(&code).await)),
                    Order::Cancel => {
                        terminal.process.kill().await;
                        self.enter(SessionState::WaitingForSignIn, None);
                        let _ = reply.send(Ok(()));
                        return Err("it was cancelled".into());
                    }
                    _ => drop(reply.send(Err(refusal(SessionState::SigningIn)))),
                },
            }
            let sign_in = match terminal.typed_at {
                None => screen::sign_in(&terminal.text(0)),
                Some(_) => SignIn {
                    needs_code: false,
                    ..self.view.borrow().sign_in.clone()
                },
            };
            self.offer(sign_in);
        }
    }

    /// Readers of the transcript learn only that there is something new to ask for.
    fn offer(&self, sign_in: SignIn) {
        if sign_in != self.view.borrow().sign_in {
            self.view.send_modify(|view| view.sign_in = sign_in);
            let session = self.view.borrow().session.clone();
            self.shared.events.push(AgentEventBody::State { session });
        }
    }

    async fn open_terminal(&self, login: &LoginCommand) -> io::Result<Terminal> {
        let pty = openpty(&SIZE, None)?;
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let command = self
            .module
            .command(&login.command)
            .envs(NO_BROWSER)
            .env("TERM", "xterm");
        let command = command
            .fd(0, pty.slave.try_clone()?)
            .fd(1, pty.slave.try_clone()?)
            .fd(2, pty.slave);
        Ok(Terminal {
            process: self
                .module
                .runner
                .spawn(command.current_dir(self.module.runner.path(Root::Profile)))
                .await?,
            screen: pipe::Receiver::from_owned_fd_unchecked(pty.master.try_clone()?)?,
            keyboard: pipe::Sender::from_owned_fd_unchecked(pty.master)?,
            output: Vec::new(),
            typed_at: None,
            secrets: Secrets::default(),
        })
    }
}

impl Terminal {
    fn text(&self, from: usize) -> String {
        self.secrets
            .hide(screen::plain(&String::from_utf8_lossy(
                &self.output[from..],
            )))
            .into()
    }

    /// After a wrong code, Claude complains and waits for a key instead of ending.
    fn check(&self, login: &LoginCommand) -> Result<(), String> {
        if self.output.len() > OUTPUT_BYTES {
            return Err("the login command printed over 1 MiB".into());
        }
        let answer = self
            .typed_at
            .map(|from| self.text(from))
            .unwrap_or_default();
        let has_token = login
            .token
            .as_ref()
            .is_some_and(|printed| answer.contains(&printed.prefix));
        screen::complaint(&answer)
            .filter(|_| !has_token)
            .map_or(Ok(()), Err)
    }

    async fn type_code(&mut self, code: &Secret) -> Result<()> {
        let code = code.expose();
        if code.is_empty() || code.len() > CODE_BYTES || code.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "the code must be one line of 1 to {CODE_BYTES} bytes"
            )));
        }
        if self.typed_at.is_some() || !screen::sign_in(&self.text(0)).needs_code {
            return Err(Error::new(
                Code::Conflict,
                "the login command is not asking for a code",
            ));
        }
        self.secrets.add(code);
        self.typed_at = Some(self.output.len());
        let keys = async {
            self.keyboard.write_all(code.as_bytes()).await?;
            sleep(BEFORE_ENTER).await;
            self.keyboard.write_all(b"\r").await
        };
        keys.await
            .map_err(|error| Error::io("could not give the login command the code", &error))
    }
}
