//! The `desktop_` tools and `computer`.

mod aftermath;
mod aiming;
mod computer;
mod gestures;
mod input;
mod known_windows;
mod programs;
mod reading;
mod screenshot;
mod typing;
mod users;
mod view;
mod waiting;
mod windows;

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::tools::Effect;
use agora_api::tools::computer::Computer;
use agora_api::tools::desktop::{AppsAction, Clipboard, DesktopCall, PictureFormat};
use agora_api::{Code, CursorId, Error, Result, Size, ToolOutput, WindowId, limits};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::aftermath::Detail;
use self::computer::{Answer, Plan};
use self::known_windows::KnownWindows;
use self::reading::Sight;
pub use self::users::Users;
pub use self::view::Scaling;
use self::view::{Frame, View};
use crate::Desktop;
use crate::clipboard::{Intent, Means, Selection};
use crate::input::Holder;
use crate::input::step::Step;
use crate::play::{Permit, play};
use crate::rest::Lag;

const DEFAULT_CLIPBOARD_CHARS: usize = 50_000;
/// The least time that apps have to draw the result of a `computer` action before it is pictured.
const DRAW_TIME: Duration = Duration::from_millis(250);

/// What is kept for a cursor between its calls.
#[derive(Default)]
pub struct Caller {
    /// Its latest picture of a window or a region.
    part: Mutex<Option<Frame>>,
    /// Held while it sends input, so that two of its own calls do not interleave.
    turn: tokio::sync::Mutex<()>,
    sight: Mutex<Sight>,
    known_windows: Mutex<KnownWindows>,
    /// When its last call ended. It cannot know of a window that has opened since.
    last_call: Mutex<Option<Instant>>,
    ended: watch::Sender<bool>,
}

impl Caller {
    /// Stops its running calls, which would otherwise take a seat again.
    pub fn end(&self) {
        self.ended.send_replace(true);
    }
}

/// One call of one cursor.
struct Context<'a> {
    desktop: &'a Desktop,
    cursor: &'a CursorId,
    caller: Arc<Caller>,
    permit: Permit,
    began: Instant,
}

impl Desktop {
    /// Cancel safe: input stops within one batch of steps, and a program that `desktop_exec` runs is killed.
    pub async fn call(&self, cursor: &CursorId, call: DesktopCall) -> Result<ToolOutput> {
        let context = self.context(cursor);
        let named = context.window_named_by(&call)?;
        let (acts, mut ended) = (
            call.effect() == Effect::Input,
            context.caller.ended.subscribe(),
        );
        let outcome = tokio::select! {
            biased;
            interrupted = context.permit.clone().revoked(), if acts => Err(interrupted),
            () = async { drop(ended.wait_for(|ended| *ended).await) } => {
                Err(Error::new(Code::CursorEnded, "this cursor has ended"))
            }
            output = context.perform(call) => output,
        };
        *context.caller.last_call.lock() = Some(Instant::now());
        context.note_windows(named.as_ref(), &outcome);
        outcome
    }

    /// The windows that `call` would press a key or a button in, move or close, if it were made now.
    pub async fn targets(&self, cursor: &CursorId, call: &DesktopCall) -> Result<Vec<WindowId>> {
        let context = self.context(cursor);
        if let Some((id, ..)) = input::target_of(call)? {
            let window = context.window_with(id)?.id;
            return self
                .run(move |it| Ok(it.wm.lineage(window).map(|client| client.id()).collect()))
                .await;
        }
        let steps = match call {
            DesktopCall::Window(call) => return Ok(context.windows_acted_on(call)),
            DesktopCall::Apps(call) if matches!(call.action, AppsAction::Stop) => {
                let of_app = self
                    .windows()
                    .into_iter()
                    .filter(|window| window.pid.is_some() && window.pid == call.pid);
                return Ok(of_app.map(|window| window.id).collect());
            }
            DesktopCall::Computer(call) => context.plan(call).await?.steps,
            call => context.steps(call, None)?,
        };
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        let holder = context.holder();
        self.run(move |session| {
            session
                .seats
                .targets(&session.x, &session.wm, &holder, &steps)
        })
        .await
    }

    fn context<'a>(&'a self, cursor: &'a CursorId) -> Context<'a> {
        let caller = self
            .0
            .callers
            .lock()
            .entry(cursor.clone())
            .or_default()
            .clone();
        Context {
            desktop: self,
            cursor,
            caller,
            began: Instant::now(),
            permit: Permit(self.0.interruptions.subscribe()),
        }
    }
}

impl Context<'_> {
    async fn perform(&self, call: DesktopCall) -> Result<ToolOutput> {
        match call {
            DesktopCall::Screenshot(call) => self.screenshot(&call).await,
            DesktopCall::Snapshot(call) => self.snapshot(call).await,
            DesktopCall::Wait(call) => self.wait(call).await,
            DesktopCall::Windows(_) => self.windows().await,
            DesktopCall::Window(call) => self.window(call).await,
            DesktopCall::Launch(call) => self.launch(call).await,
            DesktopCall::Exec(call) => self.exec(call).await,
            DesktopCall::Apps(call) => self.apps(&call).await,
            DesktopCall::Clipboard(call) => self.clipboard(call).await,
            DesktopCall::Computer(call) => self.computer(&call).await,
            DesktopCall::Click(_) => self.input(&call, "Clicked").await,
            DesktopCall::Move(_) => self.input(&call, "Moved").await,
            DesktopCall::Drag(_) => self.input(&call, "Dragged").await,
            DesktopCall::Scroll(_) => self.input(&call, "Scrolled").await,
            DesktopCall::Type(_) => self.input(&call, "Typed").await,
            DesktopCall::Key(_) => self.input(&call, "Sent the keys").await,
        }
    }

    /// When the call must stop waiting and reading, so that it is answered within a client's minute.
    fn deadline(&self) -> tokio::time::Instant {
        (self.began + limits::WAIT).into()
    }

    fn holder(&self) -> Holder {
        Holder::Agent(self.cursor.clone())
    }

    fn size(&self) -> Size {
        *self.desktop.0.size.borrow()
    }

    fn view(&self) -> View {
        let whole = self.desktop.0.scalings.borrow().get(self.cursor).copied();
        View {
            whole,
            part: *self.caller.part.lock(),
        }
    }

    /// The caller's picture of the whole screen.
    fn screen(&self) -> Frame {
        self.view().screen(self.size())
    }

    async fn play(&self, steps: &[Step]) -> Result<()> {
        let _turn = self.caller.turn.lock().await;
        play(
            &self.desktop.running().await?,
            &self.holder(),
            Some(&self.permit),
            steps,
            self.began,
        )
        .await
    }

    async fn position(&self) -> Result<(i32, i32)> {
        let holder = self.holder();
        self.desktop
            .run(move |session| Ok(session.seats.position(&holder)))
            .await
    }

    async fn plan(&self, call: &Computer) -> Result<Plan> {
        let position = self.position().await?;
        computer::plan(call, &self.screen(), position)
    }

    /// Its pictures keep the scale of the caller's latest one.
    async fn computer(&self, call: &Computer) -> Result<ToolOutput> {
        let Plan { steps, answer } = self.plan(call).await?;
        let notes = self.play_for_picture(&steps).await?;
        let output = self.answer(answer).await?;
        let note = Some(notes.join("\n")).filter(|note| !note.is_empty());
        Ok(ToolOutput { note, ..output })
    }

    /// Returns what the picture of the result may not show.
    async fn play_for_picture(&self, steps: &[Step]) -> Result<Vec<String>> {
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        let before = self.desktop.windows();
        let window = self.window_reached_by(steps.to_vec()).await?;
        let is_typing = steps.iter().any(|step| matches!(step, Step::Char(_)));
        // Other actions may hold or wait for many seconds, and would keep everyone else from the window meanwhile.
        let turn = self
            .take_turn_at(window.as_ref().filter(|_| is_typing))
            .await?;
        let used = window
            .as_ref()
            .filter(|_| is_typing || steps.iter().any(|step| step.holds()));
        let caret = used
            .and_then(|window| self.take_over(window))
            .filter(|_| is_typing);
        let intent = input::intent(steps, window.as_ref(), None);
        let clipboard = self
            .desktop
            .use_clipboard(self.cursor, Means::Seat, intent)
            .await?;
        self.play(steps).await?;
        drop(turn);
        let (aftermath, ()) = tokio::join!(
            self.aftermath(before, window, Lag::after(steps), Detail::Windows),
            tokio::time::sleep(DRAW_TIME)
        );
        let mut notes = self.window_news(&aftermath?);
        notes.extend(caret);
        notes.extend(clipboard.warning());
        Ok(notes)
    }

    async fn answer(&self, answer: Answer) -> Result<ToolOutput> {
        match answer {
            Answer::Screenshot => {
                self.whole_screen(
                    self.view().next_screen(self.size()),
                    PictureFormat::default(),
                )
                .await
            }
            Answer::Zoom(region) => self.zoom(region).await,
            Answer::Position => {
                let position = self.position().await?;
                let (x, y) = self.screen().pixel(position);
                Ok(ToolOutput::text(format!("X={x},Y={y}")))
            }
        }
    }

    async fn clipboard(&self, call: Clipboard) -> Result<ToolOutput> {
        if let Some(text) = call.text {
            let intent = Intent {
                copies: true,
                pastes: Vec::new(),
            };
            let _turn = self
                .desktop
                .use_clipboard(self.cursor, Means::Program, intent)
                .await?;
            let permit = self.permit.clone();
            self.desktop
                .run(move |session| {
                    session
                        .clipboard
                        .set(&session.x, permit.check().map(|()| text)?)
                })
                .await?;
            for selection in [Selection::Clipboard, Selection::Primary] {
                self.desktop
                    .0
                    .published
                    .authors
                    .lock()
                    .set(selection, vec![self.cursor.clone()]);
            }
            return Ok(ToolOutput::text("The clipboard is set."));
        }
        let mut text = self.desktop.clipboard().await?;
        // A guest may have pasted since this call began.
        if self
            .desktop
            .run(|session| Ok(session.clipboard.holds_a_persons_text(&session.x)))
            .await?
        {
            return Err(Error::new(
                Code::Conflict,
                "a person is using the clipboard; try again",
            ));
        }
        if let Some((end, _)) = text
            .char_indices()
            .nth(call.max_chars.unwrap_or(DEFAULT_CLIPBOARD_CHARS))
        {
            let more = text.split_off(end).chars().count();
            text += &format!("\n[{more} more characters; raise max_chars to read them]");
        }
        let note = self
            .desktop
            .0
            .published
            .authors
            .lock()
            .tell(self.cursor, Selection::Clipboard);
        Ok(ToolOutput {
            note,
            ..ToolOutput::text(text)
        })
    }
}
