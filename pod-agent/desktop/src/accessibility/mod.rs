//! Reads apps as text, through AT-SPI.
//!
//! It is used only to read. AT-SPI's own actions would go round the seats, and so round locks and takeovers.
//!
//! | Module | Job |
//! |---|---|
//! | `bus`, `session`, `daemon` | The D-Bus on which apps describe themselves; each app's own; starting either |
//! | `object`, `vocabulary` | One of an app's objects and the questions it answers; the numbers of roles and states |
//! | `windows` | Which app and which of its objects an X window is |
//! | `walk`, `tables` | Reading a window's objects into a tree of [`Node`]s |
//! | `write`, `labels`, `rows`, `shape`, `refs` | Turning that tree into lines with refs, without IO |

mod bus;
mod daemon;
mod labels;
mod object;
mod refs;
mod rows;
mod session;
mod shape;
mod tables;
mod vocabulary;
mod walk;
mod windows;
mod write;

use agora_api::Rect;

pub use self::bus::Bus;
use self::object::Address;
pub use self::object::Unreadable;
pub use self::refs::Refs;
pub use self::session::SessionBus;
pub use self::tables::Sheet;
pub use self::vocabulary::Role;
use self::vocabulary::States;
pub use self::windows::{Menus, read};
pub use self::write::{Control, Reading, write};

/// A window as its app describes it.
pub struct Tree {
    /// The window itself, and then the app's open menus.
    roots: Vec<Node>,
    /// Whether a modal dialog keeps input from the window.
    is_barred: bool,
    is_partial: bool,
}

#[derive(Default)]
struct Node {
    address: Address,
    role: Role,
    states: States,
    name: String,
    /// A field's text or a gauge's number. That of a password is never asked for.
    value: String,
    /// How many characters the text has, if `value` has only some.
    full_length: Option<usize>,
    /// On the screen.
    bounds: Rect,
    content: Content,
}

enum Content {
    Children(Vec<Node>),
    Table(tables::Table),
    Sheet(Sheet),
}

impl Default for Content {
    fn default() -> Self {
        Self::Children(Vec::new())
    }
}

impl Node {
    fn children(&self) -> &[Self] {
        match &self.content {
            Content::Children(children) => children,
            Content::Table(_) | Content::Sheet(_) => &[],
        }
    }
}
