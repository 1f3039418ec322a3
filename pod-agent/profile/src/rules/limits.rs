//! How much a profile holds. Each kind has its own room, so that no site's local storage crowds out the cookies.

/// What an entry counts for besides its text.
pub const ENTRY_BYTES: usize = 256;

pub const COOKIES_BYTES: usize = 8 << 20;
pub const ITEMS_BYTES: usize = 64 << 20;
/// For the lists of the databases' files. The files themselves have [`FILES_BYTES`].
pub const DATABASES_BYTES: usize = 4 << 20;
/// For the record of what was deleted. Beyond it, the oldest deletions are forgotten.
pub const DELETIONS_BYTES: usize = 8 << 20;
/// For the changes that one member has not sent.
pub const UNSENT_BYTES: usize = 96 << 20;
pub const FILES_BYTES: u64 = 1 << 30;

/// Chromium allows 4 KiB for a name and a value, and 1 KiB for each attribute.
pub const COOKIE_BYTES: usize = 8 << 10;
pub const ITEM_NAME_BYTES: usize = 4 << 10;
pub const ITEM_BYTES: usize = 1 << 20;
/// For all the IndexedDB databases of one origin.
pub const DATABASE_BYTES: u64 = 16 << 20;
pub const DATABASE_FILES: usize = 256;
