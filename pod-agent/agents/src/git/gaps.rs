//! What a checkout lacks. Agora fetches neither submodules nor Git LFS, whose addresses the repository's own files choose.

use agora_runner::Root;

use super::Git;
use crate::text::head;

const NAMES_SHOWN: usize = 10;
const LFS_POINTER: &str = "^version https://git-lfs.github.com/spec/";

impl Git {
    /// In words, such as "the submodule lib was not fetched". It is `None` if the checkout is whole.
    pub async fn gaps(&self) -> Option<String> {
        let mut gaps = Vec::new();
        if let Some(names) = listed(self.absent_submodules().await) {
            gaps.push(format!(
                "these submodules were not fetched, so their folders are empty: {names}"
            ));
        }
        if let Some(names) = listed(self.lfs_pointers().await) {
            gaps.push(format!(
                "these Git LFS files were not fetched, and hold only pointers: {names}"
            ));
        }
        (!gaps.is_empty()).then(|| gaps.join("; "))
    }

    /// The same as a sentence for an agent's prompt, or nothing.
    pub async fn gaps_for_agent(&self) -> String {
        match self.gaps().await {
            Some(gaps) => format!(
                "The checkout is incomplete: {gaps}. Do not replace them, and say so if your work needs them.\n"
            ),
            None => String::new(),
        }
    }

    async fn absent_submodules(&self) -> Vec<String> {
        let paths = [
            "config",
            "--null",
            "--file=.gitmodules",
            "--get-regexp",
            r"^submodule\..*\.path$",
        ];
        let paths = self.ask(&paths).await.ok().flatten().unwrap_or_default();
        let mut absent = Vec::new();
        for (_, path) in paths.split('\0').filter_map(|entry| entry.split_once('\n')) {
            let files = self.runner.list(Root::Home, self.folder.join(path)).await;
            if files.is_ok_and(|files| files.is_empty()) {
                absent.push(path.into());
            }
        }
        absent
    }

    async fn lfs_pointers(&self) -> Vec<String> {
        let search = [
            "grep",
            "--files-with-matches",
            "-z",
            "-e",
            LFS_POINTER,
            "--",
            ":(attr:filter=lfs)",
        ];
        let found = self.ask(&search).await.ok().flatten().unwrap_or_default();
        found.split_terminator('\0').map(Into::into).collect()
    }
}

fn listed(paths: Vec<String>) -> Option<String> {
    let shown = paths.iter().take(NAMES_SHOWN);
    let shown: Vec<_> = shown.map(|path| format!("{:?}", head(path, 200))).collect();
    match paths.len() - shown.len() {
        _ if shown.is_empty() => None,
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}
