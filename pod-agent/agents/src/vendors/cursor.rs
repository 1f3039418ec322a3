//! Cursor's command line takes hooks and allowances from a checkout, and documents no way to ignore them.

use std::io::ErrorKind;
use std::path::Path;

use agora_api::{Code, Error, Result};
use agora_runner::{Root, Runner};

const OWN_FILES: [&str; 4] = [
    ".cursor/cli.json",
    ".cursor/hooks.json",
    ".cursor/permissions.json",
    ".cursor/sandbox.json",
];
/// Cursor reads these too, but only for their hooks and permissions.
const CLAUDES_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

pub async fn check_folder(runner: &Runner, folder: &Path) -> Result<()> {
    for name in OWN_FILES.into_iter().chain(CLAUDES_FILES) {
        let harmless = match runner.read(Root::Home, folder.join(name)).await {
            Ok(settings) => CLAUDES_FILES.contains(&name) && !grants_something(&settings),
            Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
        };
        if !harmless {
            let why = format!(
                "Cursor would take hooks or allowances from {name} in {}",
                folder.display()
            );
            return Err(Error::new(
                Code::Refused,
                format!("{why}, and not ask; remove it, or use another agent"),
            ));
        }
    }
    Ok(())
}

/// Settings that cannot be read here may still be read by Cursor.
fn grants_something(settings: &[u8]) -> bool {
    let Ok(settings) = serde_json::from_slice::<serde_json::Value>(settings) else {
        return true;
    };
    ["/hooks", "/permissions/allow", "/enabledPlugins"]
        .iter()
        .any(|key| settings.pointer(key).is_some())
}
