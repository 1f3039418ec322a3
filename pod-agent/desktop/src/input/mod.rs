//! Seats: a pointer and a keyboard for each cursor, with a focus and modifiers of its own.

mod hand;
mod keymap;
pub mod keys;
mod perform;
pub mod pool;
mod roster;
pub mod step;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use agora_api::{CursorId, Pointer, WindowId};
use tokio::sync::oneshot;
use x11rb::wrapper::ConnectionExt as _;

pub use self::hand::Holder;
use self::hand::{BrowserKeyboard, Focus, Hand};
use self::keymap::Keymap;
use self::perform::Performer;
use self::pool::{Device, Pool};
use self::roster::Roster;
use self::step::{Step, is_wheel};
use crate::wm::{News, WindowManager};
use crate::x::{Outcome, X};

/// A window that an app opens this soon after a click or a chord takes the focus of whoever made it.
const CONSEQUENCE_TIME: Duration = Duration::from_secs(3);

pub struct Progress {
    pub done: usize,
    /// Ends once the app has read the keys, if it can say so.
    pub read: Option<oneshot::Receiver<()>>,
}

struct Ping {
    window: WindowId,
    stamp: u32,
    /// Dropping it wakes the waiter.
    waiter: oneshot::Sender<()>,
}

pub struct Seats {
    roster: Roster<Device>,
    person: Device,
    browser: BrowserKeyboard,
    keymap: Keymap,
    hands: HashMap<Holder, Hand>,
    pings: Vec<Ping>,
    stamp: u32,
}

impl Seats {
    pub fn new(x: &X) -> Outcome<Self> {
        let Pool {
            agents,
            person,
            browser,
        } = Pool::create(x)?;
        let (roster, browser, keymap) = (
            Roster::new(agents),
            BrowserKeyboard::new(browser),
            Keymap::new(x)?,
        );
        Ok(Self {
            roster,
            person,
            browser,
            keymap,
            hands: HashMap::new(),
            pings: Vec::new(),
            stamp: 0,
        })
    }

    /// When this returns, the X server has delivered the steps that were done.
    pub fn perform(
        &mut self,
        x: &X,
        wm: &mut WindowManager,
        holder: &Holder,
        steps: &[Step],
    ) -> Outcome<Progress> {
        let seat = match holder {
            Holder::Agent(cursor) => self.roster.take(cursor, Instant::now())?,
            Holder::Person => self.person,
        };
        let hand = self.hands.entry(holder.clone()).or_default();
        if hand.seat.replace(seat).is_none() {
            seat.move_to(x, hand.position.unwrap_or_default())?;
        }
        self.stamp = self.stamp.wrapping_add(1);
        let (keymap, browser, stamp) = (&mut self.keymap, &mut self.browser, self.stamp);
        let mut performer = Performer {
            x,
            wm,
            keymap,
            browser,
            holder,
            hand,
            seat,
            stamp,
            pinged: None,
        };
        let done = performer.perform(steps);
        x.connection.sync()?;
        let read = performer.pinged.map(|window| {
            let (waiter, read) = oneshot::channel();
            self.pings.push(Ping {
                window,
                stamp,
                waiter,
            });
            read
        });
        Ok(Progress { done: done?, read })
    }

    /// The windows that `steps` would press a key or a button in as things stand, and those whose dialogs they are.
    pub fn targets(
        &self,
        x: &X,
        wm: &WindowManager,
        holder: &Holder,
        steps: &[Step],
    ) -> Outcome<Vec<WindowId>> {
        let mut focus = self
            .hands
            .get(holder)
            .map_or(Focus::Unset, |hand| hand.focus);
        let (left, top) = self.position(holder);
        let (mut point, mut targets) = (
            step::Point {
                x: left,
                y: top,
                within: None,
            },
            Vec::new(),
        );
        for &step in steps {
            let target = match step {
                Step::Move(to) => {
                    point = to;
                    continue;
                }
                Step::Focus(window) => Some(window),
                Step::Button { .. } if point.within.is_some() => point.within,
                Step::Button { .. } => wm.window_at(x, (point.x, point.y))?,
                _ => step
                    .presses()
                    .filter(|key| !key.is_modifier_key())
                    .and_then(|_| focus.window(wm).ok()),
            };
            if !matches!(step, Step::Button { button, down } if is_wheel(button) || !down) {
                focus = target.map_or(focus, Focus::On);
            }
            if let Some(window) = target.filter(|window| !targets.contains(window)) {
                targets.extend(wm.lineage(window).map(|client| client.id()));
            }
        }
        Ok(targets)
    }

    /// The window that the last of `steps` would go to, as things stand.
    pub fn reached(
        &self,
        x: &X,
        wm: &WindowManager,
        holder: &Holder,
        steps: &[Step],
    ) -> Outcome<Option<WindowId>> {
        for step in steps.iter().rev() {
            match *step {
                Step::Focus(window)
                | Step::Move(step::Point {
                    within: Some(window),
                    ..
                }) => return Ok(Some(window)),
                Step::Move(point) => return wm.window_at(x, (point.x, point.y)),
                Step::Button { .. } | Step::Key { .. } | Step::Char(_) | Step::Pause(_) => {}
            }
        }
        if steps.iter().any(|step| matches!(step, Step::Button { .. })) {
            return wm.window_at(x, self.position(holder));
        }
        Ok(self.window_for_keys(wm, holder).ok())
    }

    pub fn window_for_keys(
        &self,
        wm: &WindowManager,
        holder: &Holder,
    ) -> agora_api::Result<WindowId> {
        self.hands
            .get(holder)
            .map_or(Focus::Unset, |hand| hand.focus)
            .window(wm)
    }

    /// Pings the app that made `window`. The answer ends once it has read all that it was sent, if it can say so.
    pub fn ping_app(
        &mut self,
        x: &X,
        wm: &WindowManager,
        window: WindowId,
    ) -> Outcome<Option<oneshot::Receiver<()>>> {
        self.stamp = self.stamp.wrapping_add(1);
        for window in wm.windows_of_app(x, window) {
            if wm
                .client(window)?
                .tell(x, x.atoms._NET_WM_PING, self.stamp)?
            {
                let (waiter, answer) = oneshot::channel();
                self.pings.push(Ping {
                    window,
                    stamp: self.stamp,
                    waiter,
                });
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// The windows whose apps may not have read all the spare keys that they were sent, and the stamp of the latest input.
    pub fn behind_with_keys(&self) -> (Vec<WindowId>, u32) {
        (self.keymap.borrowers(), self.stamp)
    }

    pub fn position(&self, holder: &Holder) -> (i32, i32) {
        self.hands
            .get(holder)
            .and_then(|hand| hand.position)
            .unwrap_or_default()
    }

    pub fn focus(&self, holder: &Holder) -> Option<WindowId> {
        match self.hands.get(holder)?.focus {
            Focus::On(window) => Some(window),
            _ => None,
        }
    }

    /// Chooses where the next keys go. It takes no seat.
    pub fn set_focus(&mut self, holder: Holder, window: WindowId) {
        self.hands.entry(holder).or_default().focus = Focus::On(window);
    }

    /// Releases whatever agents hold, and sends the person's first keys to the active window.
    pub fn hand_over(&mut self, x: &X) -> Outcome {
        self.hands.entry(Holder::Person).or_default().focus = Focus::Unset;
        self.agents()
            .into_iter()
            .try_for_each(|cursor| self.let_go(x, &Holder::Agent(cursor)))
    }

    pub fn pointers(&self) -> Vec<Pointer> {
        let pointer =
            |(holder, hand): (&Holder, &Hand)| match (holder, hand.seat.and(hand.position)) {
                (Holder::Agent(cursor), Some((x, y))) => Some(Pointer {
                    cursor: cursor.clone(),
                    x,
                    y,
                }),
                _ => None,
            };
        let mut pointers: Vec<_> = self.hands.iter().filter_map(pointer).collect();
        pointers.sort_by(|a, b| a.cursor.cmp(&b.cursor));
        pointers
    }

    pub fn agents(&self) -> Vec<CursorId> {
        let agent = |holder: &Holder| {
            if let Holder::Agent(cursor) = holder {
                Some(cursor.clone())
            } else {
                None
            }
        };
        self.hands.keys().filter_map(agent).collect()
    }

    /// Releases every key and button. With none held it waits for nothing, so a frozen server does not hold it up.
    pub fn let_go(&mut self, x: &X, holder: &Holder) -> Outcome {
        self.browser.take_back_from(x, holder)?;
        if self
            .hands
            .get_mut(holder)
            .map(|hand| hand.let_go(x))
            .transpose()?
            == Some(true)
        {
            x.connection.sync()?;
        }
        Ok(())
    }

    /// Frees the cursor's seat, as clean as it was made.
    pub fn vacate(&mut self, x: &X, cursor: &CursorId) -> Outcome {
        let holder = Holder::Agent(cursor.clone());
        self.let_go(x, &holder)?;
        self.roster.give_back(cursor);
        self.hands
            .get_mut(&holder)
            .and_then(|hand| hand.seat.take())
            .map_or(Ok(()), |seat| seat.park(x))
    }

    pub fn forget(&mut self, x: &X, cursor: &CursorId) -> Outcome {
        self.vacate(x, cursor)?;
        self.hands.remove(&Holder::Agent(cursor.clone()));
        Ok(())
    }

    pub fn tidy(&mut self, x: &X) -> Outcome {
        self.pings.retain(|ping| !ping.waiter.is_closed());
        self.roster
            .unused(Instant::now())
            .iter()
            .try_for_each(|cursor| self.vacate(x, cursor))
    }

    pub fn follow(&mut self, x: &X, news: News) {
        match news {
            News::Opened { window, parent } => self.opened(x, window, parent),
            News::Closed { window, parent } => {
                for (holder, hand) in self
                    .hands
                    .iter_mut()
                    .filter(|(_, hand)| hand.focus == Focus::On(window))
                {
                    let lost = if *holder == Holder::Person {
                        Focus::Unset
                    } else {
                        Focus::Closed(window)
                    };
                    hand.focus = parent.map_or(lost, Focus::On);
                }
                self.read_up_to(window, u32::MAX);
            }
            News::Pong { window, stamp } => self.read_up_to(window, stamp),
        }
    }

    fn opened(&mut self, x: &X, window: WindowId, parent: Option<WindowId>) {
        let is_kin =
            |hand: &Hand| matches!(hand.focus, Focus::On(own) if x.same_client(own.0, window.0));
        let is_cause = |hand: &Hand| {
            is_kin(hand)
                && hand
                    .commanded
                    .is_some_and(|at| at.elapsed() < CONSEQUENCE_TIME)
        };
        let followers: Vec<_> = match parent {
            Some(parent) => self
                .hands
                .values_mut()
                .filter(|hand| hand.focus == Focus::On(parent))
                .collect(),
            None => self
                .hands
                .values_mut()
                .filter(|hand| is_cause(hand))
                .max_by_key(|hand| hand.commanded)
                .into_iter()
                .collect(),
        };
        followers
            .into_iter()
            .for_each(|hand| hand.focus = Focus::On(window));
    }

    /// The app has read every key up to the input with this stamp.
    pub fn read_up_to(&mut self, window: WindowId, stamp: u32) {
        self.keymap.acknowledge(window, stamp);
        self.pings
            .retain(|ping| ping.window != window || ping.stamp > stamp);
    }
}
