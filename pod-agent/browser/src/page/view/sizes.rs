//! The size of a tab's window, which the layout changes when an app opens, and the pictures that cursors have of it.

use std::collections::HashMap;

use agora_api::CursorId;

const MAX_PICTURES: usize = 1000;

type Size = (u32, u32);

struct Picture {
    /// How many of its pixels one of the page's is.
    scale: f64,
    /// That of the window, until the cursor has been told of another.
    window: Option<Size>,
}

#[derive(Default)]
pub struct Sizes {
    told: Option<Size>,
    latest: Option<Size>,
    /// Each cursor's last picture of the viewport.
    pictures: HashMap<CursorId, Picture>,
}

impl Sizes {
    /// Takes the size that a reading found. A page that has not been shown yet has none.
    pub fn note(&mut self, window: Size) {
        if window.0 > 0 {
            self.latest = Some(window);
            self.told.get_or_insert(window);
        }
    }

    /// For an action that is meant to change the size.
    pub fn expect_change(&mut self) {
        (self.told, self.latest) = (None, None);
    }

    /// Says once that the window has been given another size.
    pub fn take_news(&mut self) -> Option<String> {
        let (was, is) = (self.told?, self.latest?);
        self.told = Some(is);
        (was != is).then(|| resized(was, is))
    }

    pub fn scale(&self, cursor: &CursorId) -> f64 {
        self.pictures
            .get(cursor)
            .map_or(1.0, |picture| picture.scale)
    }

    pub fn note_picture(&mut self, cursor: &CursorId, scale: f64, window: Option<Size>) {
        if self.pictures.len() >= MAX_PICTURES {
            self.pictures.clear();
        }
        self.pictures
            .insert(cursor.clone(), Picture { scale, window });
    }

    /// Says once that a cursor's picture is of a window of another size, so that its points would miss.
    pub fn outdates_picture(&mut self, cursor: &CursorId, window: Size) -> Option<String> {
        let was = self
            .pictures
            .get_mut(cursor)?
            .window
            .take_if(|was| *was != window)?;
        Some(resized(was, window))
    }
}

fn resized(was: Size, is: Size) -> String {
    format!(
        "The browser's window has changed from {}x{} to {}x{}, as it does when an app opens or closes, so the page may be laid out anew.",
        was.0, was.1, is.0, is.1
    )
}
