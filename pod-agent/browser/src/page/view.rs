//! Reads a tab through all its frames, and remembers what the agent has been shown.
//!
//! Refs count up across frames and documents, so none is reused until the tab is restored from a save.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Page, Ref, World};
use crate::address;
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::text::parts::Parts;
use crate::text::{Line, Place};

const MAX_FRAMES: usize = 40;
const MAX_FRAME_DEPTH: usize = 5;
const MAX_ROOT_DEPTH: usize = 8;
const SMALL_BYTES: usize = 2000;
const MAX_LINES: usize = 200_000;
/// For all of a page's frames together, so that a hung advert does not hide the page.
const FRAMES_LIMIT: Duration = Duration::from_secs(5);

/// What to read, and what to add to it. The default is what changes are measured against.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub root: Option<Ref>,
    pub boxes: bool,
    pub words: Vec<String>,
}

#[derive(Clone)]
pub struct Reading {
    pub url: String,
    pub title: String,
    pub lines: Arc<[Line]>,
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
    /// Reading it costs less than a round trip to Chromium.
    is_small: bool,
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
    /// The snapshot whose parts are being read.
    pub parts: Option<(Scope, Reading, Parts)>,
    /// The challenges on this document that have been announced.
    pub announced: Vec<String>,
}

decoded! {
    Slot { line: usize, r#ref: u32, origin: (f64, f64), focused: bool }
    Document {
        url: String,
        title: String,
        lines: String,
        frames: Vec<Slot>,
        next: u32,
        is_cut: bool,
        has_suspects: bool,
        challenges: Vec<String>,
        scroll: (i64, i64),
        stamp: String,
    }
}

/// A reading on its way through the frames.
struct Gathering<'a> {
    page: &'a Arc<Page>,
    scope: &'a Scope,
    lines: Vec<Line>,
    challenges: Vec<String>,
    stamps: Vec<(String, String)>,
    frames_deadline: Option<Instant>,
}

impl View {
    /// The view of a tab that has given out the refs up to `last_ref`, on pages that have gone.
    pub fn starting_after(last_ref: u32) -> Self {
        Self { last_ref, ..Self::default() }
    }

    /// The highest ref that the tab has given out.
    pub fn last_ref(&self) -> u32 {
        self.last_ref
    }

    /// Whether this is still about the document that the page has.
    pub fn is_current(&self, page: &Page) -> bool {
        self.document == page.activity().document
    }

    fn catch_up(&mut self, page: &Page) {
        if !self.is_current(page) {
            *self = Self { document: page.activity().document, last_ref: self.last_ref, ..Self::default() };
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
        Ok(self.focused.as_ref().and_then(|id| self.frames.get(id)).map_or(main, |frame| frame.world.clone()))
    }

    async fn frame(&mut self, page: &Arc<Page>, id: &str, parent: Option<(String, u32)>) -> Outcome<&mut Frame> {
        if !self.frames.contains_key(id) {
            let outer = parent.as_ref().and_then(|(outer, _)| self.frames.get(outer)).map(|frame| &frame.world.session);
            let session = page.frames.lock().get(id).or(outer).unwrap_or(&page.session).clone();
            let world = World::install(page, session, id).await?;
            let (children, refs, listeners, is_small) = Default::default();
            self.frames.insert(
                id.into(),
                Frame { world, parent: None, origin: (0.0, 0.0), children, refs, listeners, is_small },
            );
        }
        let frame = self.frames.get_mut(id).ok_or(Fault::Gone)?;
        frame.parent = parent.or(frame.parent.take());
        Ok(frame)
    }

    fn owner_of(&mut self, page: &Page, target: Ref) -> Outcome<String> {
        self.catch_up(page);
        let owner = self.frames.iter().find(|(_, frame)| frame.refs.iter().any(|refs| refs.contains(&target.0)));
        owner.map(|(id, _)| id.clone()).ok_or_else(|| match target.0 {
            number @ 1.. if number <= self.last_ref => target.stale(),
            _ => Fault::refused(format!("{target} is not a ref of {}. Take a snapshot to get refs.", page.tab)),
        })
    }

    /// The world that has a ref, then each one around it with the ref of the frame that leads inwards.
    pub fn locate(&mut self, page: &Page, target: Ref) -> Outcome<(World, Vec<(World, u32)>)> {
        let owner = self.owner_of(page, target)?;
        let mut frame = &self.frames[&owner];
        let (world, mut around) = (frame.world.clone(), Vec::new());
        while let Some((outer, slot)) = &frame.parent {
            frame = self.frames.get(outer).ok_or_else(|| target.stale())?;
            around.push((frame.world.clone(), *slot));
        }
        Ok((world, around))
    }

    pub async fn read(&mut self, page: &Arc<Page>, scope: &Scope) -> Outcome<Reading> {
        match (self.read_once(page, scope).await, scope.root) {
            (Err(Fault::Gone), Some(root)) => Err(root.stale()),
            (Err(Fault::Gone), None) => {
                self.frames.clear();
                page.wait_while(super::Activity::loading_until).await?;
                self.read_once(page, scope).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn read_once(&mut self, page: &Arc<Page>, scope: &Scope) -> Outcome<Reading> {
        self.main_world(page).await?;
        let start = scope.root.map_or(Ok(page.target.clone()), |root| self.owner_of(page, root))?;
        let (lines, challenges, stamps) = Default::default();
        let mut gathering = Gathering { page, scope, lines, challenges, stamps, frames_deadline: None };
        self.focused.take_if(|_| scope.root.is_none());
        let document = self.read_frame(&mut gathering, start, 0, None).await?;
        let Gathering { lines, mut challenges, stamps, .. } = gathering;
        if self.frames.len() > 2 * MAX_FRAMES && scope.root.is_none() {
            self.frames.retain(|id, _| stamps.iter().any(|(read, _)| read == id));
        }
        challenges.sort();
        challenges.dedup();
        let Document { url, title, scroll, .. } = document;
        Ok(Reading { url, title, lines: lines.into(), challenges, scroll, stamps })
    }

    /// Adds a frame's lines. `outer` is the place of its `<iframe>`, which limits theirs.
    fn read_frame<'a>(
        &'a mut self,
        gathering: &'a mut Gathering<'_>,
        id: String,
        depth: usize,
        outer: Option<Place>,
    ) -> BoxFuture<'a, Outcome<Document>> {
        async move {
            let root = gathering.scope.root.filter(|_| depth == 0);
            let document = self.read_document(&id, gathering.scope, root).await?;
            address::check_readable(&document.url)?;
            gathering.stamps.push((id.clone(), document.stamp.clone()));
            gathering.challenges.extend(document.challenges.iter().cloned());
            let mut slots = document.frames.iter().peekable();
            for (index, marked) in
                document.lines.lines().enumerate().take(MAX_LINES - gathering.lines.len().min(MAX_LINES))
            {
                let line = parse_line(marked, outer);
                let place = line.place;
                gathering.lines.push(line);
                if let Some(slot) = slots.next_if(|slot| slot.line == index) {
                    self.read_slot(gathering, &id, slot, depth, place).await?;
                }
            }
            if document.is_cut || gathering.lines.len() >= MAX_LINES {
                gathering.remark("[The page is too large or too deep to read whole, so some is missing here.]");
            }
            Ok(document)
        }
        .boxed()
    }

    /// A frame that cannot be read costs one line that says so.
    async fn read_slot(
        &mut self,
        gathering: &mut Gathering<'_>,
        outer: &str,
        slot: &Slot,
        depth: usize,
        place: Place,
    ) -> Outcome<()> {
        if depth >= MAX_FRAME_DEPTH || gathering.stamps.len() > MAX_FRAMES {
            gathering.remark("[Too many frames; snapshot this one by its ref.]");
            return Ok(());
        }
        let deadline = *gathering.frames_deadline.get_or_insert_with(|| Instant::now() + FRAMES_LIMIT);
        for _ in 0..2 {
            let reading = async {
                let id = self.enter(gathering.page, outer, slot).await?;
                let outcome = self.read_frame(gathering, id.clone(), depth + 1, Some(place)).await;
                if matches!(outcome, Err(Fault::Gone)) {
                    self.frames.remove(&id);
                    self.frames.get_mut(outer).and_then(|frame| frame.children.remove(&slot.r#ref));
                }
                outcome
            };
            match timeout_at(deadline, reading).await {
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(fault @ (Fault::Blocked | Fault::Disconnected))) => return Err(fault),
                Ok(Err(Fault::Gone)) => {}
                _ => break,
            }
        }
        gathering.remark("[This frame cannot be read now.]");
        Ok(())
    }

    async fn enter(&mut self, page: &Arc<Page>, outer: &str, slot: &Slot) -> Outcome<String> {
        let parent = self.frames.get_mut(outer).ok_or(Fault::Gone)?;
        let id = match parent.children.get(&slot.r#ref) {
            Some(id) => id.clone(),
            None => parent.world.frame_in(slot.r#ref).await?.ok_or(Fault::Gone)?,
        };
        let origin = (parent.origin.0 + slot.origin.0, parent.origin.1 + slot.origin.1);
        parent.children.remove(&slot.r#ref);
        self.frame(page, &id, Some((outer.into(), slot.r#ref))).await?.origin = origin;
        self.frames.get_mut(outer).map(|parent| parent.children.insert(slot.r#ref, id.clone()));
        if slot.focused {
            self.focused = Some(id.clone());
        }
        Ok(id)
    }

    /// Reads again for as long as that turns up closed shadow roots, which may hold more of them.
    async fn read_document(&mut self, id: &str, scope: &Scope, root: Option<Ref>) -> Outcome<Document> {
        let frame = self.frames.get_mut(id).ok_or(Fault::Gone)?;
        // A small document is read without waiting to learn its listeners, and again if there are new ones.
        let mut is_hasty = frame.is_small;
        if !is_hasty {
            frame.world.reveal_listeners(&mut frame.listeners).await?;
        }
        let mut attempts = 0..MAX_ROOT_DEPTH;
        loop {
            let (first, known) = (self.last_ref + 1, frame.refs.last().map_or(0, |refs| refs.end - 1));
            let boxes = scope.boxes.then_some(frame.origin);
            let options = json!({ "first": first, "known": known, "root": root, "boxes": boxes, "words": scope.words });
            let reading = frame.world.call::<Document>("read", options);
            let (has_new_listeners, document) = if std::mem::take(&mut is_hasty) {
                futures::try_join!(frame.world.reveal_listeners(&mut frame.listeners), reading)?
            } else {
                (false, reading.await?)
            };
            frame.is_small = root.is_none() && document.lines.len() < SMALL_BYTES;
            match frame.refs.last_mut() {
                Some(refs) if refs.end == first => refs.end = document.next,
                _ if document.next > first => frame.refs.push(first..document.next),
                _ => {}
            }
            self.last_ref = document.next - 1;
            if has_new_listeners {
                continue;
            }
            if !document.has_suspects || attempts.next().is_none() || !frame.world.reveal_closed_roots().await? {
                return Ok(document);
            }
        }
    }

    /// Whether a reading's content is still what the page has. Far cheaper than another reading.
    pub async fn still_shows(&mut self, page: &Page, reading: &Reading) -> bool {
        self.catch_up(page);
        for (id, stamp) in &reading.stamps {
            let Some(frame) = self.frames.get(id) else { return false };
            if !frame.world.call::<String>("stamp", ()).await.is_ok_and(|now| now == *stamp) {
                return false;
            }
        }
        true
    }
}

impl Gathering<'_> {
    fn remark(&mut self, text: &str) {
        let place = self.lines.last().map_or(Place::OnScreen, |line| line.place);
        self.lines.push(Line { text: text.into(), place });
    }
}

fn parse_line(marked: &str, outer: Option<Place>) -> Line {
    let (mark, text) = marked.split_at_checked(1).unwrap_or_default();
    let place = match mark {
        "s" => outer.unwrap_or(Place::OnScreen),
        "p" => outer.unwrap_or(Place::Pinned),
        _ => Place::OffScreen,
    };
    Line { text: text.into(), place }
}
