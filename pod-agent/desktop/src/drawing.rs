//! Tells those who ask when an app draws, or shows or hides a window. It costs nothing while nobody asks.

use agora_api::WindowId;
use tokio::sync::watch;
use x11rb::NONE;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::damage::{ConnectionExt as _, Damage, ReportLevel};
use x11rb::protocol::res::ConnectionExt as _;
use x11rb::protocol::xproto::{
    AtomEnum, ConnectionExt as _, EXPOSE_EVENT, EventMask, ExposeEvent, MapState, Window,
};

use crate::wm::WindowManager;
use crate::x::{Outcome, X};

/// Of one app's windows, and of those inside one window.
const MAX_WINDOWS: usize = 64;

struct Watch {
    /// Any window that the app has or has had.
    app: WindowId,
    damages: Vec<Damage>,
    signs: watch::Sender<()>,
}

pub struct Drawing {
    watches: Vec<Watch>,
}

impl Drawing {
    pub fn new(x: &X) -> Outcome<Self> {
        x.connection.damage_query_version(1, 1)?.reply()?;
        Ok(Self {
            watches: Vec::new(),
        })
    }

    /// Changes at each sign of life from the app that has `window`, until it is dropped.
    pub fn watch(
        &mut self,
        x: &X,
        wm: &WindowManager,
        window: WindowId,
    ) -> Outcome<watch::Receiver<()>> {
        let (signs, receiver) = watch::channel(());
        let mut watch = Watch {
            app: window,
            damages: Vec::new(),
            signs,
        };
        let managed = wm.windows_of_app(x, window).into_iter().map(|id| id.0);
        for window in managed.chain(popups_of(x, window)?) {
            watch.follow(x, window)?;
        }
        // A new damage object reports its whole window as drawn.
        for &damage in &watch.damages {
            x.connection.damage_subtract(damage, NONE, NONE)?;
        }
        self.watches.push(watch);
        Ok(receiver)
    }

    pub fn handle(&mut self, x: &X, event: &Event) -> Outcome {
        self.tidy(x)?;
        for watch in &mut self.watches {
            match event {
                Event::DamageNotify(drawn) if watch.damages.contains(&drawn.damage) => {
                    x.connection.damage_subtract(drawn.damage, NONE, NONE)?;
                }
                Event::MapNotify(shown) if x.same_client(shown.window, watch.app.0) => {
                    watch.follow(x, shown.window)?
                }
                Event::UnmapNotify(hidden) if x.same_client(hidden.window, watch.app.0) => {}
                _ => continue,
            }
            watch.signs.send_replace(());
        }
        Ok(())
    }

    pub fn tidy(&mut self, x: &X) -> Outcome {
        for watch in self.watches.extract_if(.., |watch| watch.signs.is_closed()) {
            for damage in watch.damages {
                x.connection.damage_destroy(damage)?;
            }
        }
        Ok(())
    }
}

impl Watch {
    fn follow(&mut self, x: &X, window: Window) -> Outcome {
        if self.damages.len() < MAX_WINDOWS {
            let damage = x.connection.generate_id()?;
            x.connection
                .damage_create(damage, window, ReportLevel::NON_EMPTY)?;
            self.damages.push(damage);
        }
        Ok(())
    }
}

/// The menus and tooltips that an app is showing.
pub fn popups_of(x: &X, app: WindowId) -> Outcome<Vec<Window>> {
    let all = x.connection.query_tree(x.root)?.reply()?.children;
    let own = all
        .into_iter()
        .rev()
        .filter(|window| x.same_client(*window, app.0));
    let mut asked = Vec::new();
    for window in own.take(MAX_WINDOWS) {
        asked.push((window, x.connection.get_window_attributes(window)?));
    }
    let shown = asked.into_iter().filter_map(|(window, answer)| {
        let attributes = answer.reply().ok()?;
        (attributes.map_state == MapState::VIEWABLE).then_some(window)
    });
    Ok(shown.collect())
}

/// Whether one of the popups that an app is showing says that it belongs to `window`.
pub fn has_popup(x: &X, window: WindowId) -> Outcome<bool> {
    let is_its = |popup| {
        x.numbers(popup, AtomEnum::WM_TRANSIENT_FOR)
            .is_ok_and(|owner| owner == [window.0])
    };
    Ok(popups_of(x, window)?.into_iter().any(is_its))
}

/// Whether the app that made a window is still connected, though the window may have closed.
pub fn is_connected(x: &X, app: WindowId) -> Outcome<bool> {
    let clients = x.connection.res_query_clients()?.reply()?.clients;
    Ok(clients
        .iter()
        .any(|client| x.same_client(client.resource_base, app.0)))
}

/// Asks an app to draw a window again. It gets to that only after the events that it was sent before.
pub fn ask_to_draw(x: &X, window: WindowId) -> Outcome {
    let mut windows = vec![window.0];
    let mut asked = 0;
    while let Some(&window) = windows.get(asked).filter(|_| asked < MAX_WINDOWS) {
        let size = x.connection.get_geometry(window)?.reply()?;
        let exposure = ExposeEvent {
            response_type: EXPOSE_EVENT,
            window,
            width: size.width,
            height: size.height,
            ..ExposeEvent::default()
        };
        x.connection
            .send_event(false, window, EventMask::EXPOSURE, exposure)?;
        windows.extend(x.connection.query_tree(window)?.reply()?.children);
        asked += 1;
    }
    Ok(())
}
