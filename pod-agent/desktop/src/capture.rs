//! Reads pixels from X through shared memory, and learns from XDamage which ones changed.
//!
//! The X server runs in another container, so the memory is a sealed memfd passed over the
//! socket: the server can write pixels into it, but cannot shrink it under our mapping.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::NonNull;

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use x11rb::NONE;
use x11rb::connection::Connection;
use x11rb::errors::{ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::ErrorKind;
use x11rb::protocol::damage::{self, ConnectionExt as _};
use x11rb::protocol::shm::{self, ConnectionExt as _};
use x11rb::protocol::xfixes::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt as _, Drawable, EventMask, ImageFormat, Rectangle,
    Window,
};
use x11rb::rust_connection::RustConnection;

/// Pixels are blue, green, red and one unused byte.
pub const BYTES_PER_PIXEL: usize = 4;

/// The most pixels that one read may ask for, whatever size the server claims to have.
const MAX_PIXELS: usize = 4096 * 4096;

/// Damaged rows this close together are read in one request.
const BAND_GAP: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("could not read the screen: {0}")]
    X(#[from] ReplyOrIdError),
    #[error("could not share memory with the display: {0}")]
    Memory(#[from] nix::Error),
    #[error("could not wait for the display: {0}")]
    Wait(#[from] std::io::Error),
    #[error("cannot capture an area of {0}×{1} pixels")]
    Size(u16, u16),
}

impl From<ConnectionError> for CaptureError {
    fn from(error: ConnectionError) -> Self {
        Self::X(error.into())
    }
}

impl From<ReplyError> for CaptureError {
    fn from(error: ReplyError) -> Self {
        Self::X(error.into())
    }
}

/// A picture whose rows follow each other with no padding.
#[derive(Clone, Copy)]
pub struct Picture<'a> {
    pub width: usize,
    pub height: usize,
    pub pixels: &'a [u8],
}

impl Picture<'_> {
    pub fn stride(&self) -> usize {
        self.width * BYTES_PER_PIXEL
    }
}

/// Reads `area` of a window or pixmap once, and lends the pixels to `with`. Blocks.
pub fn read_area<T>(
    connection: &RustConnection,
    drawable: Drawable,
    area: Rectangle,
    with: impl FnOnce(Picture<'_>) -> T,
) -> Result<T, CaptureError> {
    let mut image = SharedImage::attach(connection, area.width, area.height)?;
    let rows = 0..usize::from(area.height);
    let read = image.read_rows(connection, drawable, (area.x, area.y), &rows);
    connection.shm_detach(image.segment)?;
    connection.flush()?;
    read.map(|()| with(image.picture()))
}

/// What differs from the previous [`Screen::refresh`].
#[derive(Debug, Default, PartialEq)]
pub struct Change {
    /// Disjoint runs of rows, top to bottom. Each starts on an even row and ends on one or at the
    /// bottom edge, so that it holds whole 4:2:0 chroma rows.
    pub bands: Vec<Range<usize>>,
}

impl Change {
    fn covering(mut damaged: Vec<Rectangle>, height: usize) -> Self {
        damaged.sort_by_key(|area| area.y);
        let mut change = Self::default();
        for area in damaged {
            let top = usize::try_from(area.y).unwrap_or(0);
            let bottom = (top + usize::from(area.height)).next_multiple_of(2);
            let rows = top & !1..bottom.min(height);
            if rows.is_empty() {
                continue;
            }
            match change.bands.last_mut() {
                Some(last) if rows.start <= last.end + BAND_GAP => {
                    last.end = last.end.max(rows.end)
                }
                _ => change.bands.push(rows),
            }
        }
        change
    }
}

/// A copy of the whole screen, kept current by reading only the rows that were drawn on.
pub struct Screen {
    connection: RustConnection,
    readable: AsyncFd<OwnedFd>,
    root: Window,
    damage: damage::Damage,
    region: xfixes::Region,
    image: SharedImage,
    /// Whether `image` has yet to be filled.
    blank: bool,
}

impl Screen {
    /// Starts tracking damage. Blocks, and must be called within a Tokio runtime.
    pub fn new(connection: RustConnection) -> Result<Self, CaptureError> {
        let root = connection.setup().roots[0].root;
        connection.xfixes_query_version(5, 0)?.reply()?;
        connection.damage_query_version(1, 1)?.reply()?;
        let (damage, region) = (connection.generate_id()?, connection.generate_id()?);
        connection.damage_create(damage, root, damage::ReportLevel::NON_EMPTY)?;
        connection.xfixes_create_region(region, &[])?;
        let resizes = ChangeWindowAttributesAux::new().event_mask(EventMask::STRUCTURE_NOTIFY);
        connection.change_window_attributes(root, &resizes)?;
        let size = connection.get_geometry(root)?.reply()?;
        let socket = connection.stream().as_fd().try_clone_to_owned()?;
        #[expect(unsafe_code, reason = "Tokio cannot tell that the descriptor is owned")]
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is held.
        let readable = unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) };
        Ok(Self {
            image: SharedImage::attach(&connection, size.width, size.height)?,
            readable: readable.map_err(std::io::Error::from)?,
            connection,
            root,
            damage,
            region,
            blank: true,
        })
    }

    /// Waits, using no CPU, until something is drawn or the screen is resized. Cancel safe.
    pub async fn damaged(&self) -> Result<(), CaptureError> {
        while !self.blank && self.connection.poll_for_event()?.is_none() {
            self.readable.readable().await?.clear_ready();
        }
        Ok(())
    }

    /// Brings [`Self::picture`] up to date, following a resize. Blocks.
    ///
    /// Gives `None` if the screen shrank meanwhile; [`Self::damaged`] then completes at once.
    pub fn refresh(&mut self) -> Result<Option<Change>, CaptureError> {
        match self.read_damage() {
            Err(CaptureError::X(ReplyOrIdError::X11Error(error)))
                if error.error_kind == ErrorKind::Match =>
            {
                self.blank = true;
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    fn read_damage(&mut self) -> Result<Change, CaptureError> {
        let connection = &self.connection;
        // Whatever the queued events announce is in the region fetched below.
        while connection.poll_for_event()?.is_some() {}
        connection.damage_subtract(self.damage, NONE, self.region)?;
        let damaged = connection.xfixes_fetch_region(self.region)?;
        let size = connection.get_geometry(self.root)?.reply()?;
        let mut damaged = damaged.reply()?.rectangles;
        if (size.width, size.height) != (self.image.width, self.image.height) {
            connection.shm_detach(self.image.segment)?;
            self.image = SharedImage::attach(connection, size.width, size.height)?;
            self.blank = true;
        }
        if self.blank {
            let (width, height) = (size.width, size.height);
            damaged = vec![Rectangle {
                x: 0,
                y: 0,
                width,
                height,
            }];
        }
        let change = Change::covering(damaged, size.height.into());
        for rows in &change.bands {
            self.image.read_rows(connection, self.root, (0, 0), rows)?;
        }
        self.blank = false;
        Ok(change)
    }

    pub fn picture(&self) -> Picture<'_> {
        self.image.picture()
    }
}

/// Memory for one picture, which the X server has mapped too.
struct SharedImage {
    segment: shm::Seg,
    memory: Mapping,
    width: u16,
    height: u16,
}

impl SharedImage {
    fn attach(connection: &RustConnection, width: u16, height: u16) -> Result<Self, CaptureError> {
        let pixels = usize::from(width) * usize::from(height);
        let length = NonZeroUsize::new(pixels * BYTES_PER_PIXEL)
            .filter(|_| pixels <= MAX_PIXELS)
            .ok_or(CaptureError::Size(width, height))?;
        let (memory, file) = Mapping::sealed(length)?;
        let segment = connection.generate_id()?;
        connection.shm_attach_fd(segment, file, false)?.check()?;
        Ok(Self {
            segment,
            memory,
            width,
            height,
        })
    }

    /// Fills `rows` of this image from the area of `drawable` whose top left corner is `(x, y)`.
    fn read_rows(
        &mut self,
        connection: &RustConnection,
        drawable: Drawable,
        (x, y): (i16, i16),
        rows: &Range<usize>,
    ) -> Result<(), CaptureError> {
        let offset = rows.start * self.picture().stride();
        let request = connection.shm_get_image(
            drawable,
            x,
            y.saturating_add(rows.start as i16),
            self.width,
            rows.len() as u16,
            u32::MAX,
            ImageFormat::Z_PIXMAP.into(),
            self.segment,
            offset as u32,
        );
        request?.reply()?;
        Ok(())
    }

    fn picture(&self) -> Picture<'_> {
        Picture {
            width: self.width.into(),
            height: self.height.into(),
            pixels: self.memory.bytes(),
        }
    }
}

/// A read-only mapping of a file whose size can never change.
struct Mapping(NonNull<[u8]>);

#[expect(unsafe_code, reason = "shared memory has no safe interface")]
impl Mapping {
    fn sealed(length: NonZeroUsize) -> nix::Result<(Self, OwnedFd)> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let file = memfd_create("agora-capture", flags)?;
        nix::unistd::ftruncate(&file, length.get() as i64)?;
        let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
        fcntl(&file, FcntlArg::F_ADD_SEALS(seals))?;
        // SAFETY: the kernel picks an unused address, and the seals keep all of it backed.
        let start = unsafe {
            mmap(
                None,
                length,
                ProtFlags::PROT_READ,
                MapFlags::MAP_SHARED,
                &file,
                0,
            )
        }?;
        let bytes = NonNull::slice_from_raw_parts(start.cast(), length.get());
        Ok((Self(bytes), file))
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the memory stays mapped until `drop`. The server writes only during `read_rows`,
        // which borrows mutably; if it broke that rule it would garble pixels, never an index.
        unsafe { self.0.as_ref() }
    }
}

#[expect(unsafe_code, reason = "shared memory has no safe interface")]
impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `sealed` mapped, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.0.cast(), self.0.len()) };
    }
}

#[expect(unsafe_code, reason = "shared memory has no safe interface")]
// SAFETY: the mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}

#[expect(unsafe_code, reason = "shared memory has no safe interface")]
// SAFETY: a shared reference can only read.
unsafe impl Sync for Mapping {}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(y: i16, height: u16) -> Rectangle {
        Rectangle {
            x: 3,
            y,
            width: 10,
            height,
        }
    }

    #[test]
    fn nearby_damage_shares_a_band_that_holds_whole_chroma_rows() {
        let change = Change::covering(vec![rows(301, 4), rows(11, 2), rows(20, 5)], 800);
        assert_eq!(change.bands, [10..26, 300..306]);
    }

    #[test]
    fn damage_from_before_a_shrink_stops_at_the_bottom_edge() {
        let change = Change::covering(vec![rows(0, 2), rows(590, 40), rows(700, 9)], 601);
        assert_eq!(change.bands, [0..2, 590..601]);
    }
}
