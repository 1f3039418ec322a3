//! Moves finished downloads into the home folder's `Downloads`, under names that replace nothing.

use std::io;

use agora_runner::{Root, Runner};
use chromiumoxide_cdp::cdp::browser_protocol::browser::{
    SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use tokio::sync::Mutex;

use super::cdp::Session;
use crate::fault::Outcome;

const FOLDER: &str = "Downloads";
const MAX_COPIES: u32 = 1000;
const MAX_NAME_BYTES: usize = 200;

#[derive(Default)]
pub struct Downloads {
    /// Held from choosing a free name to taking it.
    naming: Mutex<()>,
}

/// Has Chromium write each download of a context under its id, without asking anyone.
pub async fn allow(browser: &Session, runner: &Runner, context: Option<String>) -> Outcome<()> {
    let home = runner.path(Root::Home).display();
    let behavior = SetDownloadBehaviorParams {
        behavior: SetDownloadBehaviorBehavior::AllowAndName,
        browser_context_id: context.map(Into::into),
        download_path: Some(format!("{home}/{FOLDER}")),
        events_enabled: Some(true),
    };
    browser.send(behavior).await.map(drop)
}

impl Downloads {
    /// Returns the file's path, relative to the home folder.
    pub async fn name(&self, runner: &Runner, id: &str, suggested: &str) -> io::Result<String> {
        let _naming = self.naming.lock().await;
        for copy in 0..MAX_COPIES {
            let path = format!("{FOLDER}/{}", file_name(suggested, copy));
            if runner
                .resolve(Root::Home, &path)
                .await
                .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
            {
                runner
                    .rename(Root::Home, &format!("{FOLDER}/{id}"), &path)
                    .await?;
                return Ok(path);
            }
        }
        Ok(format!("{FOLDER}/{id}"))
    }
}

fn file_name(suggested: &str, copy: u32) -> String {
    let safe = suggested.replace(|c: char| c == '/' || c.is_control(), "_");
    let safe = Some(safe.trim_start_matches('.'))
        .filter(|name| !name.is_empty())
        .unwrap_or("download");
    let (stem, extension) = safe.split_at(
        safe.rfind('.')
            .filter(|dot| safe.len() - dot <= 16)
            .unwrap_or(safe.len()),
    );
    let stem = &stem[..stem.floor_char_boundary(MAX_NAME_BYTES)];
    if copy == 0 {
        format!("{stem}{extension}")
    } else {
        format!("{stem} ({copy}){extension}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_cannot_choose_the_folder_or_hide_the_file() {
        assert_eq!(file_name("../../.bashrc", 0), "_.._.bashrc");
        assert_eq!(file_name("..", 0), "download");
        assert_eq!(file_name("report.csv", 2), "report (2).csv");
        assert!(file_name(&format!("{}.pdf", "é".repeat(300)), 1).len() < 255);
    }
}
