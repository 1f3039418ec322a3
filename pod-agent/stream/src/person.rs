//! What a viewer who may give input does: taking control, using the seat, and returning control.
//!
//! All of it happens in the order in which it was sent, so keys that follow a request to take
//! control land in the tab that it brings to the front.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::stream::{Field, Handover, PersonInput, StreamEvent};
use agora_api::{CursorId, Result, ReturnControl};
use agora_desktop::PersonSeat;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::Shared;
use crate::socket::Order;

/// Pages move the focus by themselves and tell nobody, so it is polled.
const FIELD_POLL: Duration = Duration::from_millis(250);
/// Shift, Control, Alt and their kin, and AltGr.
const MODIFIERS: [std::ops::RangeInclusive<u32>; 2] = [0xffe1..=0xffee, 0xfe03..=0xfe03];

/// One viewer's standing in its workspace. A request without this extension only watches.
pub type Standing = Arc<dyn Person>;

pub trait Person: Send + Sync {
    /// Whether someone has control, and this person's input is taken.
    fn has_control(&self) -> bool;

    /// The handover as it is now, and then after each change.
    fn handovers(&self) -> BoxStream<'static, Handover>;

    /// Comes before each input that acts. It takes control if no person has it, and fails if another does.
    fn prepare_to_act(&self, act: Act) -> BoxFuture<'_, Result<()>>;

    fn take_control(&self, cursor: Option<CursorId>) -> BoxFuture<'_, Result<()>>;

    fn return_control(&self, request: ReturnControl) -> BoxFuture<'_, Result<()>>;

    /// The text field that this person's keys would reach.
    fn focused_field(&self) -> BoxFuture<'_, Option<Field>>;
}

#[derive(Clone, Copy)]
pub enum Act {
    Click,
    /// It lands wherever the focus is.
    Type,
    /// Scrolling, or using the clipboard.
    Other,
}

pub enum Deed {
    Input(PersonInput),
    TakeControl(Option<CursorId>),
    ReturnControl(ReturnControl),
}

/// Does the deeds, and keeps the viewer told, until the socket ends.
pub async fn attend(
    person: &dyn Person,
    deeds: mpsc::Receiver<Deed>,
    shared: &Shared,
    orders: &mpsc::Sender<Order>,
) {
    let hands = Hands {
        person,
        shared,
        seat: None,
        held_back: HeldBack::default(),
    };
    tokio::select! {
        () = hands.run(deeds, orders) => {}
        () = report_fields(person, orders) => {}
    }
}

async fn report_fields(person: &dyn Person, orders: &mpsc::Sender<Order>) {
    let mut told = None;
    loop {
        sleep(FIELD_POLL).await;
        let field = if person.has_control() {
            person.focused_field().await
        } else {
            None
        };
        if field != told {
            told.clone_from(&field);
            let _ = orders.send(Order::Tell(StreamEvent::Field { field })).await;
        }
    }
}

struct Hands<'a> {
    person: &'a dyn Person,
    shared: &'a Shared,
    /// Held from the first input of a takeover to its end. Dropping it releases every key.
    seat: Option<PersonSeat>,
    held_back: HeldBack,
}

impl Hands<'_> {
    async fn run(mut self, mut deeds: mpsc::Receiver<Deed>, orders: &mpsc::Sender<Order>) {
        let mut handovers = self.person.handovers();
        loop {
            let event = tokio::select! {
                biased;
                Some(handover) = handovers.next() => {
                    if !self.person.has_control() {
                        self.seat = None;
                    }
                    StreamEvent::Handover(handover)
                }
                deed = deeds.recv() => {
                    let Some(deed) = deed else { return };
                    match self.perform(deed).await {
                        Ok(None) => continue,
                        Ok(Some(text)) => StreamEvent::Clipboard { text },
                        Err(error) => StreamEvent::Problem { error: error.to_string() },
                    }
                }
            };
            let _ = orders.send(Order::Tell(event)).await;
        }
    }

    /// Returns the clipboard's text, if that was asked for.
    async fn perform(&mut self, deed: Deed) -> Result<Option<String>> {
        match deed {
            Deed::TakeControl(cursor) => self.person.take_control(cursor).await?,
            Deed::ReturnControl(request) => self.person.return_control(request).await?,
            Deed::Input(input) => return self.give(input).await,
        }
        Ok(None)
    }

    async fn give(&mut self, input: PersonInput) -> Result<Option<String>> {
        self.shared.h264.note_input();
        self.shared.jpeg.note_input();
        if let Some(act) = act_of(&input) {
            self.person.prepare_to_act(act).await?;
        } else if !self.person.has_control() {
            self.held_back.note(input);
            return Ok(None);
        }
        // A page sends a release by itself, when it loses the focus.
        if input != PersonInput::Release {
            *self.shared.last_input.lock() = Some(Instant::now());
        }
        let seat = match &mut self.seat {
            Some(seat) => seat,
            None => self.seat.insert(self.shared.desktop.person_seat().await?),
        };
        for earlier in self.held_back.take() {
            seat.apply(earlier).await?;
        }
        seat.apply(input).await
    }
}

/// Gives `None` if an input does not show that the person means to use the workspace. A pointer that
/// crosses the picture does not, and nor does the Alt of their own computer's Alt+Tab.
fn act_of(input: &PersonInput) -> Option<Act> {
    match input {
        PersonInput::Move { .. } | PersonInput::Release => None,
        PersonInput::Button { down, .. } => down.then_some(Act::Click),
        PersonInput::Key { keysym, down } => (*down && !is_modifier(*keysym)).then_some(Act::Type),
        PersonInput::Text { .. } => Some(Act::Type),
        _ => Some(Act::Other),
    }
}

fn is_modifier(keysym: u32) -> bool {
    MODIFIERS.iter().any(|range| range.contains(&keysym))
}

/// Where the pointer is and which modifiers are down, while the person does not have control.
#[derive(Default)]
struct HeldBack {
    position: Option<PersonInput>,
    modifiers: Vec<u32>,
}

impl HeldBack {
    fn note(&mut self, input: PersonInput) {
        match input {
            PersonInput::Move { .. } => self.position = Some(input),
            PersonInput::Key { keysym, down } => {
                self.modifiers.retain(|held| *held != keysym);
                if down {
                    self.modifiers.push(keysym);
                }
            }
            PersonInput::Release => self.modifiers.clear(),
            _ => {}
        }
    }

    fn take(&mut self) -> Vec<PersonInput> {
        let mut inputs = Vec::from_iter(self.position.take());
        for keysym in self.modifiers.drain(..) {
            inputs.push(PersonInput::Key { keysym, down: true });
        }
        inputs
    }
}
