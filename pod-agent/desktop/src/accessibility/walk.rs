//! Reads the objects that a window shows. Siblings are asked at once, since most of the time goes on waiting for answers.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use agora_api::Rect;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::object::{Address, Answer, Object, Origin, or_default};
use super::vocabulary::{Role, State, States};
use super::{Content, Node, tables};

const MAX_OBJECTS: usize = 10_000;
const MAX_DEPTH: usize = 64;
const MAX_CHILDREN: i32 = 1000;
const MAX_TIME: Duration = Duration::from_secs(5);
/// Of one text, and of all of a window's texts together.
const MAX_TEXT_CHARS: i32 = 50_000;
const MAX_BYTES: usize = 2 << 20;
/// More questions at once would make the last of them wait long enough to look hung.
pub const AT_ONCE: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Toolkit {
    /// It knows no places on the screen, and before 4.10 it marks nothing as showing.
    Gtk4,
    Other,
}

impl Toolkit {
    pub fn named(name: &str) -> Self {
        if name == "GTK" {
            Self::Gtk4
        } else {
            Self::Other
        }
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::Gtk4 => Origin::Window,
            Self::Other => Origin::Screen,
        }
    }

    /// GTK 4 names a widget that has no name after its class, and leaves in the mark of a tab's access key.
    fn tidy(self, name: String, role: Role) -> String {
        let is_class = ["Gtk", "Adw"].iter().any(|it| name.starts_with(it)) && !name.contains(' ');
        match self {
            Self::Gtk4 if is_class && role != Role::Label => String::new(),
            Self::Gtk4 if role == Role::Tab => name.replacen('_', "", 1),
            Self::Gtk4 | Self::Other => name,
        }
    }

    pub fn shows(self, states: States) -> bool {
        match self {
            Self::Gtk4 => states.has(State::Visible),
            Self::Other => states.has(State::Showing),
        }
    }
}

/// What an object hands down to those in it.
#[derive(Clone, Copy)]
pub struct Scope {
    depth: usize,
    parent: Role,
    /// What to add to the places that the app gives.
    pub shift: (i32, i32),
    /// What scrolling leaves in view.
    pub clip: Option<Rect>,
}

impl Scope {
    pub fn place(self, said: Rect) -> Rect {
        Rect {
            x: said.x + self.shift.0,
            y: said.y + self.shift.1,
            ..said
        }
    }
}

pub struct Walk {
    pub toolkit: Toolkit,
    window: Rect,
    deadline: Instant,
    /// A menu is both inside its window and a window of its own, and a broken tree may have a loop.
    visited: Mutex<HashSet<Address>>,
    bytes: Mutex<usize>,
    is_partial: AtomicBool,
    turns: Semaphore,
}

impl Walk {
    pub fn new(toolkit: Toolkit, window: Rect) -> Self {
        Self {
            toolkit,
            window,
            deadline: Instant::now() + MAX_TIME,
            visited: Mutex::default(),
            bytes: Mutex::default(),
            is_partial: AtomicBool::default(),
            turns: Semaphore::new(AT_ONCE),
        }
    }

    pub fn is_partial(&self) -> bool {
        self.is_partial.load(Ordering::Relaxed)
    }

    pub fn note_partial(&self) {
        self.is_partial.store(true, Ordering::Relaxed);
    }

    /// Whether the walk has reached one of its bounds, which makes it partial.
    pub fn is_spent(&self) -> bool {
        let is_spent = Instant::now() > self.deadline
            || *self.bytes.lock() > MAX_BYTES
            || self.visited.lock().len() >= MAX_OBJECTS;
        if is_spent {
            self.note_partial();
        }
        is_spent
    }

    pub fn count(&self, text: String) -> String {
        *self.bytes.lock() += text.len();
        text
    }

    pub async fn read(&self, window: Object<'_>) -> Answer<Option<Node>> {
        let shift = match self.toolkit.origin() {
            Origin::Screen => (0, 0),
            Origin::Window => (self.window.x, self.window.y),
        };
        let scope = Scope {
            depth: 0,
            parent: Role::Group,
            shift,
            clip: None,
        };
        self.node(window, scope).await
    }

    pub async fn read_popup(&self, popup: Object<'_>) -> Answer<Option<Node>> {
        let node = self.read(popup).await?;
        Ok(node.map(|node| Node {
            role: Role::Popup,
            ..node
        }))
    }

    /// `None` if it is not shown.
    pub fn node<'a>(
        &'a self,
        object: Object<'a>,
        outer: Scope,
    ) -> BoxFuture<'a, Answer<Option<Node>>> {
        async move {
            let mut scope = Scope {
                depth: outer.depth + 1,
                ..outer
            };
            if scope.depth > MAX_DEPTH {
                self.note_partial();
                return Ok(None);
            }
            let Some((mut node, count)) = self.describe(&object, &mut scope).await? else {
                return Ok(None);
            };
            if matches!(node.role, Role::ScrollPane | Role::Table) {
                scope.clip = Some(node.bounds);
            } else if matches!(
                node.role,
                Role::Menu | Role::MenuItem | Role::Popup | Role::Combobox
            ) {
                scope.clip = None;
            }
            scope.parent = node.role;
            let table = match (node.role, outer.parent) {
                (Role::Table, Role::Spreadsheet) => Some(Content::Sheet(
                    tables::sheet(self, &object, node.bounds, scope).await?,
                )),
                (Role::Table, _) => tables::table(self, &object, node.bounds, scope)
                    .await?
                    .map(Content::Table),
                _ => None,
            };
            node.content = match table {
                Some(table) => table,
                None => Content::Children(self.children(&object, count, scope).await?),
            };
            Ok(Some(node))
        }
        .boxed()
    }

    /// The object without what is in it, and how many children are worth asking for.
    async fn describe(
        &self,
        object: &Object<'_>,
        scope: &mut Scope,
    ) -> Answer<Option<(Node, i32)>> {
        let _turn = self.turns.acquire().await;
        if self.is_spent() || !self.visited.lock().insert(object.address.clone()) {
            return Ok(None);
        }
        let states = object.states().await?;
        let is_shown = self.toolkit.shows(states);
        if !is_shown && !states.has(State::Selected) {
            return Ok(None);
        }
        let role = async { or_default(object.role().await) };
        let (role, said) = tokio::try_join!(role, object.bounds(self.toolkit.origin()))?;
        let is_drawn = is_shown && said.width > 0 && said.height > 0;
        // GTK puts a page inside its tab, even where the tabs are hidden.
        if role == Role::Tab && states.has(State::Selected) && !is_drawn {
            let page = Node {
                bounds: self.window,
                ..Node::default()
            };
            return Ok(Some((page, object.child_count().await?)));
        }
        if role == Role::Ornament || !is_drawn {
            return Ok(None);
        }
        // GTK 4 gives a field that hides its text the role of any other, and gives that text too.
        let is_masked = self.toolkit == Toolkit::Gtk4
            && role == Role::Field
            && is_mask(&object.drawn_line().await?);
        let role = if is_masked { Role::Password } else { role };
        self.mend_shift(object, role, said, scope).await?;
        let bounds = scope.place(said);
        let is_popup = matches!(role, Role::Menu | Role::Popup);
        if !is_popup && scope.clip.is_some_and(|clip| !clip.overlaps(bounds)) {
            return Ok(None);
        }
        // GTK keeps every item of a closed menu, and asking about them would double the work.
        let is_closed = role == Role::Menu
            && matches!(scope.parent, Role::MenuBar | Role::Menu)
            && !states.has(State::Selected);
        let count = async {
            if role.is_leaf() || is_closed {
                return Ok(0);
            }
            object.child_count().await
        };
        let (name, (value, full_length), count) = tokio::try_join!(
            name(object, role, self.toolkit),
            value(object, role, self.toolkit),
            count
        )?;
        let is_box = role == Role::Cell && name.is_empty() && object.toggles().await?;
        let role = if is_box { Role::Checkbox } else { role };
        let node = Node {
            address: object.address.clone(),
            role,
            states,
            name: self.count(name),
            value: self.count(value),
            full_length,
            bounds,
            content: Content::default(),
        };
        Ok(Some((node, count)))
    }

    /// LibreOffice 7 measures what it draws itself from the window's top, though GTK's menu bar has pushed that down.
    /// The widgets of GTK's that it holds are where they say.
    async fn mend_shift(
        &self,
        object: &Object<'_>,
        role: Role,
        said: Rect,
        scope: &mut Scope,
    ) -> Answer<()> {
        if self.toolkit == Toolkit::Gtk4 {
            return Ok(());
        }
        if role == Role::RootPane && (said.y, said.width) == (self.window.y, self.window.width) {
            scope.shift.1 = self.window.height.saturating_sub(said.height) as i32;
        } else if scope.shift.1 != 0 && role == Role::Group && object.is_of_gtk().await? {
            scope.shift.1 = 0;
        }
        Ok(())
    }

    async fn children(&self, object: &Object<'_>, count: i32, scope: Scope) -> Answer<Vec<Node>> {
        let children = match count {
            ..=0 => return Ok(Vec::new()),
            1..=MAX_CHILDREN => object.children().await?,
            _ => {
                self.note_partial();
                let asking = stream::iter(0..MAX_CHILDREN).map(|index| object.child(index));
                let first: Vec<_> = asking.buffered(AT_ONCE).try_collect().await?;
                first.into_iter().flatten().collect()
            }
        };
        let reading = children
            .into_iter()
            .take(MAX_CHILDREN as usize)
            .map(|child| self.node(child, scope));
        let nodes = futures::future::try_join_all(reading).await?;
        Ok(nodes.into_iter().flatten().collect())
    }
}

fn is_mask(line: &str) -> bool {
    line.contains(['•', '●', '*', '✱', '✻', '∙'])
        && line.chars().filter(|it| it.is_alphanumeric()).count() <= 1
}

/// A control without a name is known by its label, or else by its tooltip.
async fn name(object: &Object<'_>, role: Role, toolkit: Toolkit) -> Answer<String> {
    let name = toolkit.tidy(object.name().await?, role);
    if name.is_empty() && role == Role::Label {
        return object.text(0, -1).await;
    }
    let wants_label = name.is_empty() || role == Role::Combobox;
    if !wants_label || role.word().is_none() || role == Role::Cell {
        return Ok(name);
    }
    match object.label().await? {
        Some(label) => Ok(toolkit.tidy(label.name().await?, role)),
        None if name.is_empty() => object.description().await,
        None => Ok(name),
    }
}

/// With the text's whole length, if it is too long to be read whole. Then the part around the caret is.
async fn value(
    object: &Object<'_>,
    role: Role,
    toolkit: Toolkit,
) -> Answer<(String, Option<usize>)> {
    let value = match role {
        Role::Password if object.text_length().await? > 0 => "filled".into(),
        Role::Field | Role::Spinner | Role::Text => {
            let length = object.text_length().await?;
            if length > MAX_TEXT_CHARS {
                let start = object
                    .caret()
                    .await?
                    .saturating_sub(MAX_TEXT_CHARS / 2)
                    .clamp(0, length - MAX_TEXT_CHARS);
                return Ok((
                    object.text(start, start + MAX_TEXT_CHARS).await?,
                    Some(length as usize),
                ));
            }
            if length > 0 {
                object.text(0, length).await?
            } else {
                String::new()
            }
        }
        // Toolkits give the chosen entry as the text or as the name.
        Role::Combobox => match object.text(0, -1).await? {
            text if text.is_empty() => toolkit.tidy(object.name().await?, role),
            text => text,
        },
        Role::Slider | Role::Progress => object
            .number()
            .await?
            .map(|it| it.to_string())
            .unwrap_or_default(),
        _ => String::new(),
    };
    Ok((value, None))
}
