//! Where windows go: a pure function of the layout, the screen and what each window wishes.

use agora_api::{Layout, Rect, Size, WindowId};

/// Pixels of background between tiles.
const GAP: u32 = 2;
const CASCADE_STEP: i32 = 32;
const CASCADE_LENGTH: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Normal,
    /// Any secondary window. It floats over the middle of its parent.
    Dialog,
    /// It floats, and is never shrunk to fit.
    FixedSize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wish {
    pub id: WindowId,
    pub kind: Kind,
    pub parent: Option<WindowId>,
    /// Its size and position whenever it floats.
    pub size: Size,
    pub position: Option<(i32, i32)>,
    /// How many windows were opened before it, which staggers those without a position.
    pub serial: u32,
    /// Someone moved it, so it floats in every layout.
    pub pinned: bool,
    pub maximized: bool,
    pub fullscreen: bool,
}

impl Wish {
    pub fn fills_screen(&self) -> bool {
        self.maximized || self.fullscreen
    }

    /// Whether `layout` decides its size.
    pub fn follows(&self, layout: Layout) -> bool {
        layout != Layout::Float && self.kind == Kind::Normal && !self.pinned
    }
}

pub fn whole(screen: Size) -> Rect {
    Rect {
        x: 0,
        y: 0,
        width: screen.width,
        height: screen.height,
    }
}

/// The place of each of `windows`, which are in the order that they were opened.
/// A window that fills the screen keeps its tile, so that the others stay where they are.
pub fn arrange(layout: Layout, screen: Size, windows: &[Wish]) -> Vec<Rect> {
    let mut tiles = tiles(
        screen,
        windows.iter().filter(|wish| wish.follows(layout)).count() as u32,
    );
    let mut places: Vec<Rect> = Vec::with_capacity(windows.len());
    for wish in windows {
        let tile = if wish.follows(layout) {
            tiles.next()
        } else {
            None
        };
        let parent = windows
            .iter()
            .zip(&places)
            .find(|(other, _)| Some(other.id) == wish.parent);
        places.push(match tile {
            _ if wish.fills_screen() => whole(screen),
            Some(tile) if layout == Layout::Tile => tile,
            Some(_) => whole(screen),
            None => float(
                wish,
                parent.map_or(whole(screen), |(_, place)| *place),
                screen,
            ),
        });
    }
    places
}

/// A grid in reading order, whose last row stretches to the full width.
fn tiles(screen: Size, count: u32) -> impl Iterator<Item = Rect> {
    let columns = f64::from(count).sqrt().ceil() as u32;
    (0..count).map(move |index| {
        let row = index / columns;
        let (x, width) = share(
            screen.width,
            index % columns,
            columns.min(count - row * columns),
        );
        let (y, height) = share(screen.height, row, count.div_ceil(columns));
        Rect {
            x,
            y,
            width,
            height,
        }
    })
}

/// The start and length of one of `parts` equal parts of `length`.
fn share(length: u32, index: u32, parts: u32) -> (i32, u32) {
    let edge = |index| (length + GAP) * index / parts;
    (
        edge(index) as i32,
        (edge(index + 1) - edge(index)).saturating_sub(GAP).max(1),
    )
}

fn float(wish: &Wish, parent: Rect, screen: Size) -> Rect {
    let limit = if wish.kind == Kind::FixedSize {
        Size::MAX
    } else {
        screen
    };
    let (width, height) = (
        wish.size.width.clamp(1, limit.width),
        wish.size.height.clamp(1, limit.height),
    );
    let centred = |start: i32, outer: u32, inner: u32| start + (outer as i32 - inner as i32) / 2;
    let stagger = (wish.serial % CASCADE_LENGTH) as i32 * CASCADE_STEP;
    let (x, y) = wish.position.unwrap_or(match wish.kind {
        Kind::Normal => (stagger, stagger),
        _ => (
            centred(parent.x, parent.width, width),
            centred(parent.y, parent.height, height),
        ),
    });
    let room = |outer: u32, inner| outer.saturating_sub(inner) as i32;
    Rect {
        x: x.clamp(0, room(screen.width, width)),
        y: y.clamp(0, room(screen.height, height)),
        width,
        height,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SCREEN: Size = Size {
        width: 1280,
        height: 800,
    };

    fn normal(serial: u32) -> Wish {
        Wish {
            id: WindowId(serial),
            kind: Kind::Normal,
            parent: None,
            size: Size {
                width: 200,
                height: 100,
            },
            position: None,
            serial,
            pinned: false,
            maximized: false,
            fullscreen: false,
        }
    }

    fn screens() -> impl Strategy<Value = Size> {
        (320..=3840u32, 240..=2160u32).prop_map(|(width, height)| Size { width, height })
    }

    fn wishes() -> impl Strategy<Value = Wish> {
        let kind = prop_oneof![Just(Kind::Normal), Just(Kind::Dialog)];
        (
            0..8u32,
            kind,
            any::<(u32, u32, Option<(i32, i32)>, bool, bool)>(),
            prop::option::of(0..8u32),
        )
            .prop_map(
                |(serial, kind, (width, height, position, pinned, maximized), parent)| {
                    let (size, parent) = (Size { width, height }, parent.map(WindowId));
                    Wish {
                        kind,
                        parent,
                        size,
                        position,
                        pinned,
                        maximized,
                        ..normal(serial)
                    }
                },
            )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn tiles_never_overlap_and_reach_the_far_corner(screen in screens(), count in 1..60u32) {
            let places = arrange(Layout::Tile, screen, &(0..count).map(normal).collect::<Vec<_>>());
            for (index, place) in places.iter().enumerate() {
                prop_assert!(places[..index].iter().all(|other| !place.overlaps(*other)));
            }
            let last = places[places.len() - 1];
            prop_assert_eq!((last.x as u32 + last.width, last.y as u32 + last.height), (screen.width, screen.height));
        }

        #[test]
        fn no_wish_puts_a_window_off_the_screen(screen in screens(), wishes in prop::collection::vec(wishes(), 0..12)) {
            for layout in [Layout::Tile, Layout::Max, Layout::Float] {
                for Rect { x, y, width, height } in arrange(layout, screen, &wishes) {
                    prop_assert!(x >= 0 && y >= 0 && width > 0 && height > 0);
                    prop_assert!(x as u32 + width <= screen.width && y as u32 + height <= screen.height);
                }
            }
        }
    }

    #[test]
    fn a_dialog_is_centred_on_its_parent_and_takes_no_tile() {
        let dialog = Wish {
            kind: Kind::Dialog,
            parent: Some(WindowId(1)),
            ..normal(2)
        };
        let places = arrange(Layout::Tile, SCREEN, &[normal(0), normal(1), dialog]);
        assert_eq!(
            places[1],
            Rect {
                x: 641,
                y: 0,
                width: 639,
                height: 800
            }
        );
        assert_eq!(
            places[2],
            Rect {
                x: 860,
                y: 350,
                width: 200,
                height: 100
            }
        );
    }

    #[test]
    fn going_full_screen_moves_no_other_window() {
        let before = arrange(Layout::Tile, SCREEN, &[normal(0), normal(1)]);
        let after = arrange(
            Layout::Tile,
            SCREEN,
            &[
                Wish {
                    fullscreen: true,
                    ..normal(0)
                },
                normal(1),
            ],
        );
        assert_eq!(after, [whole(SCREEN), before[1]]);
    }
}
