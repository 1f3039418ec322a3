//! The files of each origin's IndexedDB.

use std::collections::BTreeSet;
use std::io;

use bytes::Bytes;
use url::Url;

use super::{Folder, Listed, list_if_any};
use crate::{File, Fingerprint, limits, origin_of};

pub const INDEXED_DB: &str = "Default/IndexedDB";
/// LevelDB writes these whenever it opens a database, and needs nothing that is in them.
const NOT_DATA: [&str; 3] = ["LOCK", "LOG", "LOG.old"];

/// The path that [`File::suffix`] follows, such as `Default/IndexedDB/https_example.com_0`.
pub fn stem(origin: &str) -> Option<String> {
    let url = Url::parse(origin).ok()?;
    let host = url.host_str()?.replace(':', "_");
    Some(format!(
        "{INDEXED_DB}/{}_{host}_{}",
        url.scheme(),
        url.port().unwrap_or(0)
    ))
}

/// The origins that have a database.
pub async fn origins(folder: &impl Folder) -> io::Result<BTreeSet<String>> {
    let listed = list_if_any(folder, INDEXED_DB).await?;
    Ok(listed
        .iter()
        .filter_map(|entry| origin_in(&entry.name))
        .collect())
}

fn origin_in(name: &str) -> Option<String> {
    let stem = File::FOLDER_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))?;
    let (scheme, rest) = stem.split_once('_')?;
    let (host, port) = rest.rsplit_once('_')?;
    let host = if host.starts_with('[') {
        host.replace('_', ":")
    } else {
        host.to_owned()
    };
    match port {
        "0" => origin_of(&format!("{scheme}://{host}")),
        _ => origin_of(&format!("{scheme}://{host}:{port}")),
    }
}

/// An origin's files, each named by its suffix. The error's kind is `FileTooLarge` if a profile cannot hold them.
pub async fn list(folder: &impl Folder, origin: &str) -> io::Result<Vec<Listed>> {
    let stem = stem(origin).ok_or(io::ErrorKind::InvalidInput)?;
    let mut files: Vec<Listed> = Vec::new();
    let mut unread = Vec::from(File::FOLDER_SUFFIXES.map(String::from));
    let mut folders = 0;
    while let Some(suffix) = unread.pop() {
        for entry in list_if_any(folder, &format!("{stem}{suffix}")).await? {
            let name = format!("{suffix}/{}", entry.name);
            if entry.is_folder {
                unread.push(name);
            } else if !NOT_DATA.contains(&entry.name.as_str()) {
                files.push(Listed { name, ..entry });
            }
        }
        folders += 1;
        let bytes: u64 = files.iter().map(|file| file.bytes).sum();
        if files.len().max(folders) > limits::DATABASE_FILES || bytes > limits::DATABASE_BYTES {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, File::TOO_LARGE));
        }
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// An origin's files with their contents. It fails if they change meanwhile, since they would not fit together.
pub async fn read(folder: &impl Folder, origin: &str) -> io::Result<Vec<(File, Bytes)>> {
    let stem = stem(origin).ok_or(io::ErrorKind::InvalidInput)?;
    let listed = list(folder, origin).await?;
    let mut files = Vec::new();
    for Listed { name, .. } in &listed {
        let contents = folder.read(&format!("{stem}{name}")).await?;
        let file = File {
            suffix: name.clone(),
            contents: Fingerprint::of_bytes(&contents),
            bytes: contents.len() as u64,
        };
        files.push((file, contents.into()));
    }
    if list(folder, origin).await? != listed {
        return Err(io::Error::other("its IndexedDB was being written"));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_found_again_in_the_name_of_its_folder() {
        for origin in [
            "https://a_b.example",
            "http://shop:8080",
            "http://[::1]:81",
            "https://10.0.0.1",
        ] {
            let path = stem(origin).unwrap() + ".indexeddb.leveldb";
            assert_eq!(origin_in(path.rsplit_once('/').unwrap().1).unwrap(), origin);
        }
        assert_eq!(origin_in("chrome-extension_abc_0.indexeddb.leveldb"), None);
    }
}
