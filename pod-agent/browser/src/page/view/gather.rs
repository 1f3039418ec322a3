//! One reading on its way through a tab's frames.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use agora_api::secrets::{hide_in_address, hide_in_text};
use agora_api::{Code, Error};
use agora_outline::{Line, Place};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::news::drop_shown;
use super::patch::Patch;
use super::{Effects, Form, Reading, Scope, View};
use crate::address;
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::page::{Activity, Page, Ref};

const MAX_FRAMES: usize = 200;
const MAX_FRAME_DEPTH: usize = 8;
const MAX_ROOT_DEPTH: usize = 8;
/// Past this, only lines on the screen are kept.
const MAX_LINES: usize = 250_000;
/// For all of a page's frames together, and for each one, so that a hung advert does not hide the others.
const FRAMES_LIMIT: Duration = Duration::from_secs(10);
const FRAME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Use,
    Ignore,
}

decoded! {
    Slot { line: usize, r#ref: u32, origin: (f64, f64), focused: bool }
    Document {
        url: String,
        title: String,
        is_pdf: bool,
        patch: Patch,
        frames: Vec<Slot>,
        next: u32,
        is_cut: bool,
        has_suspects: bool,
        challenges: Vec<String>,
        scroll: (i64, i64),
        window: (u32, u32),
        stamp: String,
        passed: Vec<Vec<String>>,
        effects: Option<Effects>,
    }
}

struct Gathering<'a> {
    page: &'a Arc<Page>,
    scope: &'a Scope,
    memory: Memory,
    lines: Vec<Line>,
    is_partial: bool,
    is_cut: bool,
    challenges: Vec<String>,
    stamps: Vec<(String, String)>,
    frames_deadline: Option<Instant>,
}

impl View {
    pub(super) async fn gather(
        &mut self,
        page: &Arc<Page>,
        scope: &Scope,
        memory: Memory,
    ) -> Outcome<Reading> {
        match (self.gather_once(page, scope, memory).await, scope.root) {
            (Err(Fault::Gone), Some(root)) => Err(Fault::stale(root)),
            (Err(Fault::Gone), None) => {
                self.frames.clear();
                page.wait_while(Activity::loading_until).await?;
                self.gather_once(page, scope, memory).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn gather_once(
        &mut self,
        page: &Arc<Page>,
        scope: &Scope,
        memory: Memory,
    ) -> Outcome<Reading> {
        self.main_world(page).await?;
        let start = scope
            .root
            .map_or(Ok(page.target.clone()), |root| self.owner_of(page, root))?;
        let (lines, challenges, stamps) = Default::default();
        let mut gathering = Gathering {
            page,
            scope,
            memory,
            lines,
            is_partial: false,
            is_cut: false,
            challenges,
            stamps,
            frames_deadline: None,
        };
        self.focused.take_if(|_| scope.root.is_none());
        let Document {
            url,
            title,
            scroll,
            window,
            ..
        } = self.read_frame(&mut gathering, start, 0, None).await?;
        let Gathering {
            mut lines,
            is_partial,
            is_cut,
            mut challenges,
            stamps,
            ..
        } = gathering;
        if self.frames.len() > 2 * MAX_FRAMES && scope.root.is_none() {
            self.frames
                .retain(|id, _| stamps.iter().any(|(read, _)| read == id));
        }
        if scope.root.is_none() {
            self.sizes.note(window);
        }
        challenges.sort();
        challenges.dedup();
        // A credential's value leaves the reading before that is searched or cut into parts.
        let hider = page.hider();
        for line in &mut lines {
            if let Cow::Owned(hidden) = hider.hide(&line.text) {
                line.text = hidden.into();
            }
        }
        let [url, title] = [url, title].map(|text| hide_in_address(&hider.hide(&text)));
        Ok(Reading {
            url,
            title,
            lines: lines.into(),
            is_partial,
            is_cut,
            challenges,
            scroll,
            stamps,
        })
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
            let document = self.read_document(&id, gathering, root).await?;
            address::check_readable(&document.url)?;
            gathering.stamps.push((id.clone(), document.stamp.clone()));
            gathering
                .challenges
                .extend(document.challenges.iter().cloned());
            gathering.is_partial |= document.is_cut;
            gathering.is_cut |= document.is_cut;
            if document.is_pdf {
                // An embedded PDF is read by `read_slot`, outside the short time that a frame has.
                if depth == 0 {
                    self.read_pdf(gathering, &id, &document.url, outer).await?;
                }
                return Ok(document);
            }
            let lines = self.frames.get(&id).ok_or(Fault::Gone)?.lines.text.clone();
            let mut slots = document.frames.iter().peekable();
            for (index, marked) in lines.lines().enumerate() {
                let line = parse_line(marked, outer);
                let place = line.place;
                gathering.add(line);
                while let Some(slot) = slots.next_if(|slot| slot.line == index) {
                    self.read_slot(gathering, &id, slot, depth, place).await?;
                }
            }
            Ok(document)
        }
        .boxed()
    }

    async fn read_pdf(
        &mut self,
        gathering: &mut Gathering<'_>,
        id: &str,
        url: &str,
        outer: Option<Place>,
    ) -> Outcome<()> {
        let frame = self.frames.get_mut(id).ok_or(Fault::Gone)?;
        match frame.pdf.read(gathering.page, url).await {
            Ok(pages) => {
                gathering.is_partial |= pages.is_partial;
                for line in pages.lines {
                    let place = outer
                        .filter(|_| line.place == Place::OnScreen)
                        .unwrap_or(line.place);
                    let text = match gathering.scope.form {
                        Form::Snapshot => line.text,
                        // Indented, it keeps its columns, and cannot pass for markup or for a table's row.
                        Form::Markdown | Form::Tables => format!("    {}", line.text).into(),
                    };
                    gathering.add(Line { text, place });
                }
            }
            Err(cause) => gathering.leave_out(&format!("[This PDF cannot be read: {cause}.]")),
        }
        Ok(())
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
        let deadline = *gathering
            .frames_deadline
            .get_or_insert_with(|| Instant::now() + FRAMES_LIMIT);
        if depth >= MAX_FRAME_DEPTH
            || gathering.stamps.len() > MAX_FRAMES
            || Instant::now() >= deadline
        {
            gathering.leave_out("[Too many frames; snapshot this one by its ref.]");
            return Ok(());
        }
        // A frame has longer than those in it, so that it outlasts one of them that hangs.
        let deadline =
            deadline.min(Instant::now() + FRAME_LIMIT.mul_f64(0.8_f64.powi(depth as i32)));
        for _ in 0..2 {
            let reading = async {
                let id = self.enter(gathering.page, outer, slot).await?;
                let outcome = self
                    .read_frame(gathering, id.clone(), depth + 1, Some(place))
                    .await;
                if matches!(outcome, Err(Fault::Gone)) {
                    self.frames.remove(&id);
                    self.frames
                        .get_mut(outer)
                        .and_then(|frame| frame.children.remove(&slot.r#ref));
                }
                outcome.map(|document| (id, document))
            };
            match timeout_at(deadline, reading).await {
                Ok(Ok((id, document))) if document.is_pdf => {
                    return self
                        .read_pdf(gathering, &id, &document.url, Some(place))
                        .await;
                }
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(fault @ (Fault::Blocked | Fault::Disconnected))) => return Err(fault),
                Ok(Err(Fault::Gone)) => {}
                _ => break,
            }
        }
        gathering.leave_out("[This frame cannot be read now.]");
        Ok(())
    }

    async fn enter(&mut self, page: &Arc<Page>, outer: &str, slot: &Slot) -> Outcome<String> {
        let parent = self.frames.get_mut(outer).ok_or(Fault::Gone)?;
        let id = match parent.children.get(&slot.r#ref) {
            Some(id) => id.clone(),
            None => parent
                .world
                .frame_in(slot.r#ref)
                .await?
                .ok_or(Fault::Gone)?,
        };
        let origin = (
            parent.origin.0 + slot.origin.0,
            parent.origin.1 + slot.origin.1,
        );
        parent.children.remove(&slot.r#ref);
        self.frame(page, &id, Some((outer.into(), slot.r#ref)))
            .await?
            .origin = origin;
        self.frames
            .get_mut(outer)
            .map(|parent| parent.children.insert(slot.r#ref, id.clone()));
        if slot.focused {
            self.focused = Some(id.clone());
        }
        Ok(id)
    }

    /// Reads again for as long as that turns up closed shadow roots, which may hold more of them.
    async fn read_document(
        &mut self,
        id: &str,
        gathering: &Gathering<'_>,
        root: Option<Ref>,
    ) -> Outcome<Document> {
        let frame = self.frames.get_mut(id).ok_or(Fault::Gone)?;
        let is_fresh = gathering.memory == Memory::Ignore;
        frame
            .world
            .reveal_listeners(&mut frame.listeners, is_fresh)
            .await?;
        let mut attempts = 0..MAX_ROOT_DEPTH;
        loop {
            let first = self.last_ref + 1;
            let request = json!({
                "first": first,
                "known": frame.refs.last().map_or(0, |refs| refs.end - 1),
                "held": frame.lines.number,
                "isFresh": is_fresh,
                "root": root,
                "boxes": gathering.scope.boxes.map(|scale| json!({ "origin": frame.origin, "scale": scale })),
                "words": gathering.scope.words,
                "form": gathering.scope.form,
            });
            let mut document: Document = frame
                .world
                .call("read", request)
                .await
                .map_err(blame_size)?;
            frame.world.release_handles();
            frame.lines.apply(&document.patch);
            // What the last reply showed has not come and gone unseen.
            if let Some(seen) = &self.seen {
                drop_shown(&mut document.passed, &seen.lines);
            }
            self.news.add(
                std::mem::take(&mut document.passed),
                document.effects.take(),
            );
            match frame.refs.last_mut() {
                Some(refs) if refs.end == first => refs.end = document.next,
                _ if document.next > first => frame.refs.push(first..document.next),
                _ => {}
            }
            self.last_ref = document.next - 1;
            if !document.has_suspects
                || attempts.next().is_none()
                || !frame.world.reveal_closed_roots().await?
            {
                return Ok(document);
            }
        }
    }
}

impl Gathering<'_> {
    fn add(&mut self, line: Line) {
        if self.lines.len() == MAX_LINES {
            self.is_cut = true;
            self.leave_out(
                "[The page is too large to read whole, so only the screen is given from here on.]",
            );
        }
        if self.lines.len() < MAX_LINES
            || (line.place != Place::OffScreen && self.lines.len() < 2 * MAX_LINES)
        {
            self.lines.push(line);
        }
    }

    /// Says, in its place, that something could not be read.
    fn leave_out(&mut self, remark: &str) {
        let place = self.lines.last().map_or(Place::OnScreen, |line| line.place);
        self.lines.push(Line {
            text: remark.into(),
            place,
        });
        self.is_partial = true;
    }
}

/// The page answered a moment before the reading, so its silence since need not be a script's doing.
fn blame_size(fault: Fault) -> Fault {
    let cause = "reading the page took too long, as it is very large or very busy; try again, or use browser_screenshot";
    if matches!(fault, Fault::Silent) {
        Error::new(Code::Timeout, cause).into()
    } else {
        fault
    }
}

fn parse_line(marked: &str, outer: Option<Place>) -> Line {
    let (mark, text) = marked.split_at_checked(1).unwrap_or_default();
    let place = match mark {
        "s" => outer.unwrap_or(Place::OnScreen),
        "p" => outer.unwrap_or(Place::Pinned),
        _ => Place::OffScreen,
    };
    // Secrets leave a line before it is searched, or a search would tell whether a guess at one is right.
    let text = if text.contains(['=', '@']) && text.contains('/') {
        hide_in_text(text).into()
    } else {
        text.into()
    };
    Line { text, place }
}
