//! Finds the files and folders to upload. The runner refuses any path that leads out of the caller's root.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use agora_api::Error;
use agora_outline::clip;
use agora_runner::{Root, Runner};
use futures::{StreamExt, TryStreamExt, stream};

use crate::fault::{Fault, Outcome};

const MAX_SOURCES: usize = 100;
/// For all the folders of one call together.
const MAX_ENTRIES: usize = 2000;
const CHECKS_AT_ONCE: usize = 8;

pub struct Source {
    /// Absolute, and free of links.
    pub path: String,
    pub is_folder: bool,
}

pub async fn resolve(runner: &Runner, root: Root, files: &[String]) -> Outcome<Vec<Source>> {
    if files.is_empty() || files.len() > MAX_SOURCES {
        return Err(Fault::invalid(format!(
            "files must name 1 to {MAX_SOURCES} files or folders in the home folder"
        )));
    }
    let mut sources = Vec::new();
    for file in files {
        let path = Path::new(file);
        let path = path.strip_prefix("~").unwrap_or(path);
        let is_folder = runner
            .describe(root, path)
            .await
            .map_err(|error| refusal(runner, root, path, error))?
            .folder;
        let real = runner
            .resolve(root, path)
            .await
            .map_err(|error| refusal(runner, root, path, error))?;
        sources.push(Source {
            path: real.to_string_lossy().into_owned(),
            is_folder,
        });
    }
    let folders = sources
        .iter()
        .filter(|source| source.is_folder)
        .map(|source| PathBuf::from(&source.path));
    check_contents(runner, root, folders.collect()).await?;
    Ok(sources)
}

/// Chromium follows the links in a folder, so each of them must stay inside the root too.
async fn check_contents(runner: &Runner, root: Root, mut unchecked: Vec<PathBuf>) -> Outcome<()> {
    let mut checked = HashSet::new();
    let mut count = 0;
    while let Some(folder) = unchecked.pop() {
        if !checked.insert(folder.clone()) {
            continue;
        }
        let entries = runner
            .list(root, &folder)
            .await
            .map_err(|error| refusal(runner, root, &folder, error))?;
        count += entries.len();
        if count > MAX_ENTRIES {
            return Err(Fault::invalid(format!(
                "the folders of one upload may hold at most {MAX_ENTRIES} entries"
            )));
        }
        let paths: Vec<_> = entries
            .iter()
            .map(|entry| folder.join(&entry.name))
            .collect();
        let checks = stream::iter(paths)
            .map(|path| folder_behind(runner, root, path))
            .buffered(CHECKS_AT_ONCE);
        let folders: Vec<_> = checks.try_collect().await?;
        unchecked.extend(folders.into_iter().flatten());
    }
    Ok(())
}

/// The real path of an entry that is a folder, or a link to one.
async fn folder_behind(runner: &Runner, root: Root, path: PathBuf) -> Outcome<Option<PathBuf>> {
    let failed = |error| refusal(runner, root, &path, error);
    if !runner.describe(root, &path).await.map_err(failed)?.folder {
        return Ok(None);
    }
    runner.resolve(root, &path).await.map(Some).map_err(failed)
}

fn refusal(runner: &Runner, root: Root, path: &Path, error: io::Error) -> Fault {
    let name = path
        .strip_prefix(runner.path(Root::Home))
        .unwrap_or(path)
        .to_string_lossy();
    Error::io(
        format!("cannot upload {:?} from the home folder", clip(&name, 200)),
        &root.explain(error),
    )
    .into()
}
