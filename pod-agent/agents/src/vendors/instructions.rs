//! A checkout's instructions for the model, such as `AGENTS.md`.
//!
//! The vendors' programs would follow a link from there to their own credentials. A runner follows none
//! that leaves the shared home, so the files are read here and handed over as text.

use std::path::Path;

use agora_runner::{Root, Runner};

use crate::text::head;

/// The text has to fit in one argument or variable, even after escaping.
const TEXT_BYTES: usize = 48 << 10;
const FILES: usize = 64;
const HEADING: &str = "\n\nThe working folder has these instructions. Read any file that they name with @, and \
    look for more such files in the folders where you work.\n";

/// The text to add to a system prompt, which is empty if there are no such files. A name that ends in a
/// slash stands for the Markdown files in that folder.
pub async fn read(runner: &Runner, folder: &Path, names: &[&str]) -> String {
    let mut files = Vec::new();
    for name in names {
        if name.ends_with('/') {
            let entries = runner
                .list(Root::Home, folder.join(name))
                .await
                .unwrap_or_default();
            let markdown = entries.iter().filter(|entry| entry.name.ends_with(".md"));
            files.extend(
                markdown
                    .take(FILES)
                    .map(|entry| format!("{name}{}", entry.name)),
            );
        } else {
            files.push(name.to_string());
        }
    }
    let mut text = String::new();
    for name in files {
        let Ok(bytes) = runner.read(Root::Home, folder.join(&name)).await else {
            continue;
        };
        let contents = String::from_utf8_lossy(&bytes);
        // One file is often a link to another.
        if !text.contains(&*contents) {
            text += &format!("\n# {name}\n\n{contents}\n");
        }
        if text.len() > TEXT_BYTES {
            text = format!(
                "{}\n[The rest is left out. Read it from {name} on.]\n",
                head(&text, TEXT_BYTES)
            );
            break;
        }
    }
    text.retain(|character| matches!(character, '\n' | '\t') || !character.is_control());
    if text.is_empty() {
        text
    } else {
        format!("{HEADING}{text}")
    }
}
