//! Turns what apps and pagers ask of the window manager into changes of its state.

use agora_api::WindowId;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    AtomEnum, ClientMessageEvent, ConfigureRequestEvent, ConfigureWindowAux, ConnectionExt as _,
    StackMode,
};

use super::client::Client;
use super::{Placement, WindowManager};
use crate::x::{Outcome, X};

/// The most windows that are managed at once. Later ones are not shown.
const MAX_WINDOWS: usize = 512;

/// Something that the seats must know.
pub enum News {
    Opened {
        window: WindowId,
        parent: Option<WindowId>,
    },
    Closed {
        window: WindowId,
        parent: Option<WindowId>,
    },
    /// The app has read every event sent before the ping with this stamp.
    Pong { window: WindowId, stamp: u32 },
}

impl WindowManager {
    pub fn handle(&mut self, x: &X, event: &Event) -> Outcome<Option<News>> {
        let changeable = [
            x.atoms._NET_WM_NAME,
            x.atoms.WM_PROTOCOLS,
            AtomEnum::WM_NAME.into(),
        ];
        match event {
            Event::MapRequest(event) => return self.manage(x, WindowId(event.window)),
            Event::UnmapNotify(event) => return self.unmanage(x, WindowId(event.window)),
            Event::DestroyNotify(event) => return self.unmanage(x, WindowId(event.window)),
            Event::ClientMessage(event) if event.type_ == x.atoms.WM_PROTOCOLS => {
                let [protocol, stamp, window, ..] = event.data.as_data32();
                return Ok((protocol == x.atoms._NET_WM_PING).then_some(News::Pong {
                    window: WindowId(window),
                    stamp,
                }));
            }
            Event::ClientMessage(event) => self.obey(x, event)?,
            Event::ConfigureRequest(event) => self.configure(x, event)?,
            Event::PropertyNotify(event) if changeable.contains(&event.atom) => {
                self.edit(WindowId(event.window))?.reread(x)?
            }
            _ => {}
        }
        Ok(None)
    }

    fn manage(&mut self, x: &X, window: WindowId) -> Outcome<Option<News>> {
        if self.client(window).is_ok() || self.clients.len() >= MAX_WINDOWS {
            return Ok(None);
        }
        let mut client = Client::read(x, window, self.opened)?;
        // A parent is always older, so that no chain of parents is a loop.
        let parent = client
            .wish
            .parent
            .filter(|&parent| self.client(parent).is_ok());
        client.wish.parent = parent;
        client.browser |= self
            .clients
            .iter()
            .any(|other| other.browser && x.same_client(other.id().0, window.0));
        self.opened = self.opened.wrapping_add(1);
        self.clients.push(client);
        if self.may_rise(window) {
            self.by_use.push(window);
        } else {
            self.by_use.insert(0, window);
        }
        self.unmapped.push(window);
        self.stale = true;
        Ok(Some(News::Opened { window, parent }))
    }

    fn unmanage(&mut self, x: &X, window: WindowId) -> Outcome<Option<News>> {
        let Some(index) = self.clients.iter().position(|client| client.id() == window) else {
            return Ok(None);
        };
        let client = self.clients.remove(index);
        let parent = client.wish.parent;
        for orphan in self
            .clients
            .iter_mut()
            .filter(|client| client.wish.parent == Some(window))
        {
            orphan.wish.parent = parent;
        }
        for list in [&mut self.by_use, &mut self.unmapped, &mut self.stack] {
            list.retain(|&other| other != window);
        }
        self.stale = true;
        self.lists_stale = true;
        client.withdraw(x)?;
        Ok(Some(News::Closed { window, parent }))
    }

    /// An app's own request changes only how its window floats: the layout has the last word.
    fn configure(&mut self, x: &X, event: &ConfigureRequestEvent) -> Outcome {
        let (window, asked) = (
            WindowId(event.window),
            ConfigureWindowAux::from_configure_request(event),
        );
        let Ok(client) = self.edit(window) else {
            x.connection.configure_window(event.window, &asked)?;
            return Ok(());
        };
        let (wish, shown) = (&mut client.wish, client.shown.take());
        wish.size.width = asked.width.unwrap_or(wish.size.width);
        wish.size.height = asked.height.unwrap_or(wish.size.height);
        if asked.x.or(asked.y).is_some() {
            let now = shown.map_or((0, 0), |shown| (shown.bounds.x, shown.bounds.y));
            wish.position = Some((asked.x.unwrap_or(now.0), asked.y.unwrap_or(now.1)));
        }
        if asked.stack_mode == Some(StackMode::ABOVE) {
            self.raise_at_its_request(window);
        }
        Ok(())
    }

    fn raise_at_its_request(&mut self, window: WindowId) {
        if self.may_rise(window) {
            self.raise(window);
        }
    }

    fn obey(&mut self, x: &X, message: &ClientMessageEvent) -> Outcome {
        let (window, atoms, data) = (WindowId(message.window), &x.atoms, message.data.as_data32());
        if message.type_ == atoms._NET_ACTIVE_WINDOW {
            self.raise_at_its_request(window);
        } else if message.type_ == atoms._NET_CLOSE_WINDOW {
            self.close(x, window)?;
        } else if message.type_ == atoms._NET_MOVERESIZE_WINDOW {
            let given = |index: usize| (data[0] & (1 << (7 + index)) != 0).then_some(data[index]);
            let (left, top) = (
                given(1).map(u32::cast_signed),
                given(2).map(u32::cast_signed),
            );
            self.place(
                window,
                Placement {
                    x: left,
                    y: top,
                    width: given(3),
                    height: given(4),
                },
            )?;
        } else if message.type_ == atoms._NET_WM_STATE {
            let wish = &mut self.edit(window)?.wish;
            let change = |state: &mut bool, names: &[u32]| {
                if data[1..3].iter().any(|name| names.contains(name)) {
                    // Remove, add or toggle.
                    *state = [false, true, !*state]
                        .get(data[0] as usize)
                        .copied()
                        .unwrap_or(*state);
                }
            };
            change(&mut wish.fullscreen, &[atoms._NET_WM_STATE_FULLSCREEN]);
            change(
                &mut wish.maximized,
                &[
                    atoms._NET_WM_STATE_MAXIMIZED_HORZ,
                    atoms._NET_WM_STATE_MAXIMIZED_VERT,
                ],
            );
            if wish.fills_screen() {
                self.raise_at_its_request(window);
            }
        }
        Ok(())
    }
}
