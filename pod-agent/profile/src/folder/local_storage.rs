//! Reads Chromium's LevelDB of local storage. It is opened in memory, so the files stay as they are.

use std::io::{self, Write};
use std::path::Path;

use rusty_leveldb::{DB, LdbIterator};

use super::{Folder, list_if_any};
use crate::{Key, Logins, Value, limits, origin_of};

pub const LOCAL_STORAGE: &str = "Default/Local Storage/leveldb";

/// The items of each web site, apart from those that it stored as a frame in another site's page.
pub async fn items(folder: &impl Folder) -> io::Result<Logins> {
    let listed = list_if_any(folder, LOCAL_STORAGE).await?;
    if !listed.iter().any(|file| file.name == "CURRENT") {
        return Ok(Logins::new());
    }
    if listed.iter().map(|file| file.bytes).sum::<u64>() > limits::ITEMS_BYTES as u64 {
        return Err(io::Error::other("its local storage is over 64 MiB"));
    }
    let mut files = Vec::new();
    for file in listed
        .into_iter()
        .filter(|file| !file.name.starts_with("LO"))
    {
        let contents = folder
            .read(&format!("{LOCAL_STORAGE}/{}", file.name))
            .await?;
        files.push((file.name, contents));
    }
    // A damaged database may make the library panic, which this turns into an error.
    tokio::task::spawn_blocking(|| read(files).map_err(io::Error::other)).await?
}

fn read(files: Vec<(String, Vec<u8>)>) -> rusty_leveldb::Result<Logins> {
    let folder = Path::new("leveldb");
    let options = rusty_leveldb::in_memory();
    for (name, contents) in files {
        options
            .env
            .open_writable_file(&folder.join(name))?
            .write_all(&contents)?;
    }
    let mut rows = DB::open(folder, options)?.new_iter()?;
    let mut items = Logins::new();
    let mut bytes = 0;
    while let Some((key, value)) = rows.next() {
        bytes += key.len() + value.len();
        if bytes > limits::ITEMS_BYTES {
            return Err(io::Error::other("its local storage is over 64 MiB").into());
        }
        items.extend(item(&key, &value));
    }
    Ok(items)
}

/// An item's key is `_`, its origin, a zero byte and its name. Other rows are Chromium's own notes.
fn item(key: &[u8], value: &[u8]) -> Option<(Key, Value)> {
    let key = key.strip_prefix(b"_")?;
    let (origin, name) = key.split_at(key.iter().position(|byte| *byte == 0)?);
    // A frame's key goes on with `/^` and the site that it was in.
    let origin = str::from_utf8(origin)
        .ok()
        .filter(|origin| !origin.contains('^'))?;
    let key = Key::item(&origin_of(origin)?, &text(&name[1..])?);
    Some((key, Value::Item(text(value)?.into())))
}

/// The first byte says whether the rest is UTF-16 or Latin-1. The result is escaped as [`Value::Item`] says.
fn text(stored: &[u8]) -> Option<String> {
    let units: Vec<u16> = match stored.split_first()? {
        (0, pairs) => pairs
            .as_chunks()
            .0
            .iter()
            .map(|pair| u16::from_le_bytes(*pair))
            .collect(),
        (1, bytes) => bytes.iter().map(|byte| u16::from(*byte)).collect(),
        _ => return None,
    };
    let mut text = String::new();
    for decoded in char::decode_utf16(units) {
        match decoded {
            Ok('\u{fffd}') => text += "\u{fffd}fffd",
            Ok(character) => text.push(character),
            Err(half) => text += &format!("\u{fffd}{:04x}", half.unpaired_surrogate()),
        }
    }
    Some(text)
}
