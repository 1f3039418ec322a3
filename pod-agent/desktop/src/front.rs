//! Which window has whose keys, and putting one in front of the rest.

use std::time::Duration;

use agora_api::{CursorId, Result, WindowId};
use tokio::time::timeout;
use x11rb::wrapper::ConnectionExt as _;

use crate::input::Holder;
use crate::{Desktop, Window};

impl Desktop {
    /// The window that a cursor's keys go to.
    pub async fn focus_of(&self, cursor: &CursorId) -> Option<Window> {
        let holder = Holder::Agent(cursor.clone());
        let focus = self.run(move |session| Ok(session.seats.focus(&holder)));
        self.window(focus.await.ok()??)
    }

    /// The window that a person's keys go to.
    pub async fn focus_of_person(&self) -> Option<Window> {
        let focus = self.run(|session| {
            let chosen = session.seats.focus(&Holder::Person);
            Ok(chosen.or(session.wm.active()))
        });
        self.window(focus.await.ok()??)
    }

    pub fn window(&self, id: WindowId) -> Option<Window> {
        self.windows().into_iter().find(|window| window.id == id)
    }

    /// Gives the window that `find` picks from those that are open, front to back, waiting up to `patience` for one.
    pub async fn wait_for_window(
        &self,
        patience: Duration,
        find: impl Fn(&[Window]) -> Option<Window>,
    ) -> Option<Window> {
        let mut windows = self.0.published.windows.subscribe();
        let found = windows.wait_for(|windows| find(windows).is_some());
        let windows = timeout(patience, found).await.ok()?.ok()?;
        find(&windows)
    }

    /// Puts a window above all others, even if it is a tile and they float.
    pub async fn lift(&self, window: WindowId) -> Result<()> {
        self.run(move |session| {
            session.wm.lift(window);
            session.wm.settle(&session.x)?;
            Ok(session.x.connection.sync()?)
        })
        .await
    }

    /// Lifts a window for a person who has taken control, and sends their keys to it or to its foremost dialog.
    pub async fn present(&self, window: WindowId) -> Result<()> {
        self.run(move |session| {
            session.wm.present(window)?;
            session.wm.settle(&session.x)?;
            let foremost = session.wm.active().unwrap_or(window);
            session.seats.set_focus(Holder::Person, foremost);
            Ok(session.x.connection.sync()?)
        })
        .await
    }

    /// Lets windows that float cover the presented one again.
    pub fn stop_presenting(&self) {
        self.post(|session| {
            session.wm.stop_presenting();
            Ok(())
        });
    }
}
