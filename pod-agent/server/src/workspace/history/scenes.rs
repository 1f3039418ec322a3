//! What shows an action's result: the video, or a picture of a tab that is not on the screen.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{CursorId, Pointer, Scene, ShownIn, Spot, TabId, WorkspaceStatus};
use agora_stream::Sight;
use jiff::Timestamp;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::History;
use crate::workspace::Programs;

/// A call's reply waits no longer than this for the picture of its tab.
const PICTURE_PATIENCE: Duration = Duration::from_secs(2);
const FRAME_PATIENCE: Duration = Duration::from_secs(1);
/// What a page has drawn takes up to about this long to reach the screen.
const DRAW_TIME: Duration = Duration::from_millis(40);

impl History {
    pub(super) async fn scene_on_desktop(&self, cursor: &CursorId) -> Option<Scene> {
        if !self.may_record() {
            return None;
        }
        let programs = self.running_programs()?;
        let pointers = programs.desktop.pointers().borrow().clone();
        self.in_video(cursor, &pointers).await
    }

    pub async fn scene_in_tab(&self, cursor: &CursorId, tab: TabId) -> Option<Scene> {
        if !self.may_record() {
            return None;
        }
        let scene = timeout(PICTURE_PATIENCE, self.look_for_scene(cursor, tab)).await;
        Some(scene.ok().flatten().unwrap_or(Scene {
            shown_in: ShownIn::Nothing,
            time: Timestamp::now(),
            picture: None,
            pointer: None,
        }))
    }

    async fn look_for_scene(&self, cursor: &CursorId, tab: TabId) -> Option<Scene> {
        let programs = self.running_programs()?;
        if !programs.browser.is_loaded(tab) {
            return None;
        }
        let picture = match programs.front.sight_of_tab(tab, cursor).await.ok()? {
            Sight::Screen => {
                let pointers = programs.browser.pointers().borrow().clone();
                return self.in_video(cursor, &pointers).await;
            }
            // A person may have taken control meanwhile.
            Sight::Tab(picture) if self.may_record() => picture,
            Sight::Tab(_) | Sight::Unavailable(_) => return None,
        };
        let media = self.0.stores.media.clone();
        let stored = spawn_blocking(move || media.add_picture(&picture.jpeg)).await;
        Some(Scene {
            shown_in: ShownIn::Picture,
            time: Timestamp::now(),
            picture: Some(stored.ok()?.ok()?),
            pointer: picture.pointer.map(|(x, y)| Spot { x, y }),
        })
    }

    /// A scene is no reason to start or thaw anything. Nor does it wait its turn, as a freeze may be waiting for its call.
    fn running_programs(&self) -> Option<Arc<Programs>> {
        let lifecycle = &self.0.lifecycle;
        let is_frozen = lifecycle.summary().status == WorkspaceStatus::Frozen;
        lifecycle.started_programs().filter(|_| !is_frozen)
    }

    /// The call's reply waits for its frame. Otherwise a quick agent's next action could be in the same one.
    async fn in_video(&self, cursor: &CursorId, pointers: &[Pointer]) -> Option<Scene> {
        if self.0.video_problem.lock().is_some() {
            return None;
        }
        sleep(DRAW_TIME).await;
        let asked = Some(Instant::now());
        self.0.frame_wanted.notify_one();
        let mut frames = self.0.recorded_until.subscribe();
        let recorded = timeout(FRAME_PATIENCE, frames.wait_for(|taken| *taken >= asked)).await;
        let taken = (*recorded.ok()?.ok()?)?;
        let is_its = |pointer: &&Pointer| pointer.cursor == *cursor && pointer.is_in_sight();
        let pointer = pointers.iter().find(is_its);
        Some(Scene {
            shown_in: ShownIn::Video,
            time: Timestamp::now() - taken.elapsed(),
            picture: None,
            pointer: pointer.map(|&Pointer { x, y, .. }| Spot { x, y }),
        })
    }
}
