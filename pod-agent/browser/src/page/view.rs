//! Reads a tab through all its frames, and remembers what the agent has been shown.
//!
//! Refs count up across frames and documents, so none is ever given twice.

mod gather;
mod news;
mod patch;
mod pdf;
mod sizes;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use agora_outline::Line;
use agora_outline::parts::Parts;
use serde::Serialize;

use self::gather::Memory;
pub use self::news::{Effects, News};
use self::sizes::Sizes;
use super::{Page, Ref, World};
use crate::address;
use crate::fault::{Fault, Outcome};

/// What to read, and what to add to it. The default is what changes are measured against.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub root: Option<Ref>,
    /// Lines get positions, multiplied by this.
    pub boxes: Option<f64>,
    pub words: Vec<String>,
    pub form: Form,
}

/// How a reading's lines are written. Those for a file are described in `page/transcribe.ts`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    #[default]
    Snapshot,
    Markdown,
    Tables,
}

/// What the agent knew of a document when steps began to change it.
pub enum Untold {
    Since(Reading),
    Everything,
}

#[derive(Clone)]
pub struct Reading {
    pub url: String,
    pub title: String,
    pub lines: Arc<[Line]>,
    /// Some of the page could not be read, and lines say where.
    pub is_partial: bool,
    /// The reason is that a document was too large.
    pub is_cut: bool,
    pub challenges: Vec<String>,
    /// How far down the page is scrolled, and how far it can be.
    pub scroll: (i64, i64),
    /// Each frame's mark of its content at the time.
    stamps: Vec<(String, String)>,
}

struct Frame {
    world: World,
    /// The frame around this one, and the ref of the `<iframe>` there.
    parent: Option<(String, u32)>,
    origin: (f64, f64),
    children: HashMap<u32, String>,
    refs: Vec<Range<u32>>,
    listeners: HashSet<i64>,
    lines: patch::Held,
    pdf: pdf::Pdf,
}

#[derive(Default)]
pub struct View {
    document: u64,
    frames: HashMap<String, Frame>,
    last_ref: u32,
    /// The innermost frame that had the keyboard's focus.
    focused: Option<String>,
    /// The last plain reading of this document.
    pub seen: Option<Reading>,
    /// Present while steps have read the page, and no reply has told of it yet.
    pub untold: Option<Untold>,
    /// The snapshot whose parts are being read.
    pub parts: Option<(Scope, Reading, Parts)>,
    /// The challenges on this document that have been announced.
    pub announced: Vec<String>,
    pub news: News,
    pub sizes: Sizes,
}

impl View {
    /// The view of a tab that has given out the refs up to `last_ref`, on pages that have gone.
    pub fn starting_after(last_ref: u32) -> Self {
        Self {
            last_ref,
            ..Self::default()
        }
    }

    /// The highest ref that the tab has given out.
    pub fn last_ref(&self) -> u32 {
        self.last_ref
    }

    /// Whether this is still about the document that the page has.
    pub fn is_current(&self, page: &Page) -> bool {
        self.document == page.activity().document
    }

    /// Whether steps have left something to tell of the page.
    pub fn has_untold_change(&self, page: &Page) -> bool {
        self.untold.is_some() && self.is_current(page)
    }

    fn catch_up(&mut self, page: &Page) {
        if !self.is_current(page) {
            let sizes = std::mem::take(&mut self.sizes);
            *self = Self {
                document: page.activity().document,
                last_ref: self.last_ref,
                sizes,
                ..Self::default()
            };
        }
    }

    pub async fn main_world(&mut self, page: &Arc<Page>) -> Outcome<World> {
        self.catch_up(page);
        address::check_readable(&page.activity().url)?;
        Ok(self.frame(page, &page.target, None).await?.world.clone())
    }

    /// The world of the frame that keys go to, as far as the last reading knows.
    pub async fn focused_world(&mut self, page: &Arc<Page>) -> Outcome<World> {
        let main = self.main_world(page).await?;
        Ok(self
            .focused
            .as_ref()
            .and_then(|id| self.frames.get(id))
            .map_or(main, |frame| frame.world.clone()))
    }

    async fn frame(
        &mut self,
        page: &Arc<Page>,
        id: &str,
        parent: Option<(String, u32)>,
    ) -> Outcome<&mut Frame> {
        if !self.frames.contains_key(id) {
            let outer = parent
                .as_ref()
                .and_then(|(outer, _)| self.frames.get(outer))
                .map(|frame| &frame.world.session);
            let session = page
                .frames
                .lock()
                .get(id)
                .or(outer)
                .unwrap_or(&page.session)
                .clone();
            let world = World::install(page, session, id).await?;
            let (origin, children, refs, listeners, lines, pdf) = Default::default();
            self.frames.insert(
                id.into(),
                Frame {
                    world,
                    parent: None,
                    origin,
                    children,
                    refs,
                    listeners,
                    lines,
                    pdf,
                },
            );
        }
        let frame = self.frames.get_mut(id).ok_or(Fault::Gone)?;
        frame.parent = parent.or(frame.parent.take());
        Ok(frame)
    }

    fn owner_of(&mut self, page: &Page, target: Ref) -> Outcome<String> {
        self.catch_up(page);
        let owner = self
            .frames
            .iter()
            .find(|(_, frame)| frame.refs.iter().any(|refs| refs.contains(&target.0)));
        owner
            .map(|(id, _)| id.clone())
            .ok_or_else(|| match target.0 {
                number @ 1.. if number <= self.last_ref => Fault::stale(target),
                _ => Fault::refused(format!(
                    "{target} is not a ref of {}. Take a snapshot to get refs.",
                    page.tab
                )),
            })
    }

    /// The world that has a ref, then each one around it with the ref of the frame that leads inwards.
    pub fn locate(&mut self, page: &Page, target: Ref) -> Outcome<(World, Vec<(World, u32)>)> {
        let owner = self.owner_of(page, target)?;
        let mut frame = &self.frames[&owner];
        let (world, mut around) = (frame.world.clone(), Vec::new());
        while let Some((outer, slot)) = &frame.parent {
            frame = self.frames.get(outer).ok_or_else(|| Fault::stale(target))?;
            around.push((frame.world.clone(), *slot));
        }
        Ok((world, around))
    }

    /// Where a ref's frame began in the tab's viewport at the last reading.
    pub fn origin_of(&mut self, page: &Page, target: Ref) -> Outcome<(f64, f64)> {
        let owner = self.owner_of(page, target)?;
        Ok(self.frames[&owner].origin)
    }

    /// Reads the page. What lies off the screen and shows no sign of change is taken from the last reading.
    pub async fn read(&mut self, page: &Arc<Page>, scope: &Scope) -> Outcome<Reading> {
        self.gather(page, scope, Memory::Use).await
    }

    /// Reads all of the page anew.
    pub async fn read_afresh(&mut self, page: &Arc<Page>, scope: &Scope) -> Outcome<Reading> {
        self.gather(page, scope, Memory::Ignore).await
    }

    /// Whether a reading's content is still what the page has. Far cheaper than another reading.
    pub async fn still_shows(&mut self, page: &Page, reading: &Reading) -> bool {
        self.catch_up(page);
        for (id, stamp) in &reading.stamps {
            let Some(frame) = self.frames.get(id) else {
                return false;
            };
            if !frame
                .world
                .call::<String>("stamp", ())
                .await
                .is_ok_and(|now| now == *stamp)
            {
                return false;
            }
        }
        true
    }
}
