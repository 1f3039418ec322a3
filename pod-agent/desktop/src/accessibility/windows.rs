//! Finds the objects that describe an X window, and reads them.

use agora_api::Rect;
use futures::future::{join_all, try_join_all};
use zbus::Connection;

use super::object::{Address, Answer, Object, Origin, Unreadable, or_default};
use super::vocabulary::{Role, State, States};
use super::walk::{Toolkit, Walk};
use super::{Bus, Tree};
use crate::Window;

const MAX_APPS: usize = 512;
const MAX_TOP_LEVELS: i32 = 256;
/// An app may count its window's border as a part of the window.
const BORDER: u32 = 2;

/// One of an app's own windows, menus or tooltips.
struct TopLevel<'a> {
    object: Object<'a>,
    role: Role,
    states: States,
    name: String,
    bounds: Rect,
}

/// Whether the menus that a process has open are a window's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Menus {
    Own,
    OfAnotherWindow,
}

/// `siblings` are the other windows of the same process.
pub async fn read(bus: &Bus, window: &Window, siblings: &[Window], menus: Menus) -> Answer<Tree> {
    let pid = window.pid.ok_or(Unreadable::NoTree)?;
    let connection = bus.connection().ok_or(Unreadable::NoTree)?;
    let app = app_of(&connection, pid).await.ok_or(Unreadable::NoTree)?;
    let (toolkit, count) = tokio::try_join!(app.toolkit(), app.child_count())?;
    if count > MAX_TOP_LEVELS {
        return Err(Unreadable::NoTree);
    }
    let toolkit = Toolkit::named(&toolkit);
    let describing = app
        .children()
        .await?
        .into_iter()
        .map(|it| describe(it, toolkit));
    let mut tops: Vec<_> = try_join_all(describing)
        .await?
        .into_iter()
        .flatten()
        .collect();

    let own = best_match(&tops, window, toolkit).ok_or(Unreadable::NoTree)?;
    let own = tops.remove(own);
    let is_modal = |top: &TopLevel<'_>| top.states.has(State::Modal) && top.role != Role::Popup;
    let has_dialog = siblings.iter().any(|other| other.parent == Some(window.id));
    let is_barred = tops.iter().any(is_modal) && (has_dialog || !is_modal(&own));
    let is_popup = |top: &TopLevel<'_>| {
        menus == Menus::Own
            && matches!(top.role, Role::Popup | Role::Menu)
            && siblings
                .iter()
                .all(|other| likeness(top, other, toolkit) == 0)
    };

    let walk = Walk::new(toolkit, window.bounds);
    let mut roots = Vec::from_iter(walk.read(own.object).await?);
    for popup in tops.into_iter().filter(is_popup) {
        roots.extend(walk.read_popup(popup.object).await?);
    }
    Ok(Tree {
        roots,
        is_barred,
        is_partial: walk.is_partial(),
    })
}

async fn app_of(connection: &Connection, pid: u32) -> Option<Object<'_>> {
    let registry = Object::new(connection, Address::registry());
    let mut apps = registry.children().await.ok()?;
    apps.truncate(MAX_APPS);
    let pids = join_all(apps.iter().map(Object::pid)).await;
    let found = pids.into_iter().position(|answer| answer == Ok(pid))?;
    Some(apps.swap_remove(found))
}

async fn describe(object: Object<'_>, toolkit: Toolkit) -> Answer<Option<TopLevel<'_>>> {
    let states = object.states().await?;
    if !toolkit.shows(states) {
        return Ok(None);
    }
    let role = async { or_default(object.role().await) };
    let (role, name, bounds) =
        tokio::try_join!(role, object.name(), object.bounds(toolkit.origin()))?;
    Ok(Some(TopLevel {
        object,
        role,
        states,
        name,
        bounds,
    }))
}

/// AT-SPI does not give a window's id, so it is known by its title and its place. Of two that fit alike, neither is taken.
fn best_match(tops: &[TopLevel<'_>], window: &Window, toolkit: Toolkit) -> Option<usize> {
    let scores: Vec<_> = tops
        .iter()
        .map(|top| likeness(top, window, toolkit))
        .collect();
    let best = *scores.iter().max().filter(|best| **best > 0)?;
    let mut matches = (0..tops.len()).filter(|index| scores[*index] == best);
    matches.next().filter(|_| matches.next().is_none())
}

fn likeness(top: &TopLevel<'_>, window: &Window, toolkit: Toolkit) -> u8 {
    let (said, real) = (top.bounds, window.bounds);
    let is_in_place = toolkit.origin() == Origin::Window
        || said.x.abs_diff(real.x).max(said.y.abs_diff(real.y)) <= BORDER;
    let has_size = said
        .width
        .abs_diff(real.width)
        .max(said.height.abs_diff(real.height))
        <= BORDER;
    let has_title = !top.name.is_empty() && top.name == window.title;
    let has_place = is_in_place && toolkit.origin() == Origin::Screen;
    2 * u8::from(has_title) + u8::from(has_place) + u8::from(is_in_place && has_size)
}
