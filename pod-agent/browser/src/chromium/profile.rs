//! Makes the profile ready for a start, with the settings for which Chromium has no switch.

use std::io;
use std::path::Path;

use agora_runner::{BROWSER_FOLDERS, Root, Runner};
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::Config;

const PREFERENCES: &str = "Default/Preferences";
const SESSIONS: &str = "Default/Sessions";
const LOCAL_STATE: &str = "Local State";
/// Chromium allows itself this many connections, but fewer to any one proxy. All tabs share the workspace's.
const CONNECTIONS: u32 = 256;

/// Only one Chromium ever has a profile, so any lock in it is a dead one's, and would hang this one.
const LOCKS: [&str; 3] = ["SingletonLock", "SingletonSocket", "SingletonCookie"];
/// Chromium loads the libraries in these folders. It downloads none here, so only an app can have put one there.
const LIBRARY_FOLDERS: [&str; 2] = ["WidevineCdm", "screen_ai"];
/// These settings name such libraries.
const LIBRARY_SETTINGS: [&str; 2] = [
    "accessibility.captions.soda_binary_path",
    "on_device_translation.translate_kit_binary_path",
];

/// With these, whoever has Chromium's keyboard could script a page, or record requests or memory. A page's own
/// `javascript:` links are not affected. The desktop's image has the same list as a policy, which no app can change.
const BLOCKED_ADDRESSES: [&str; 7] = [
    "javascript://*",
    "chrome://extensions",
    "chrome://memory-internals",
    "chrome://net-export",
    "chrome://traces",
    "chrome://traces-internals",
    "chrome://tracing",
];

pub async fn prepare(runner: &Runner, config: &Config) -> io::Result<()> {
    let libraries = LIBRARY_FOLDERS
        .into_iter()
        .filter(|_| config.has_credentials);
    let unwanted = LOCKS.into_iter().chain(libraries);
    let edit_preferences = |preferences: &mut Value| {
        set(
            preferences,
            "certificates.ca_certificates",
            json!(config.network.authorities),
        );
        block_addresses(preferences);
        start_dialogs_in(preferences, runner.path(Root::Home));
    };
    tokio::try_join!(
        try_join_all(unwanted.map(|name| runner.remove(Root::Profile, name))),
        keep_no_sessions(runner),
        change(runner, PREFERENCES, first_preferences(), edit_preferences),
        change(runner, LOCAL_STATE, json!({}), edit_local_state),
    )
    .map(drop)
}

/// Chromium would write each tab's history here, with what its forms held and sent, passwords included. Agora restores
/// tabs by itself. No setting turns that off, but a file in the folder's place does.
async fn keep_no_sessions(runner: &Runner) -> io::Result<()> {
    if runner.read(Root::Profile, SESSIONS).await.is_err() {
        runner.remove(Root::Profile, SESSIONS).await?;
        runner.write(Root::Profile, SESSIONS, b"").await?;
    }
    Ok(())
}

fn block_addresses(preferences: &mut Value) {
    set(
        preferences,
        "policy.url_blocklist",
        json!(BLOCKED_ADDRESSES),
    );
    remove(preferences, "policy.url_allowlist");
    remove(preferences, "policy.incognito_mode_url_allowlist");
}

/// Chromium's own home is not the workspace's, so its file dialogs have to be told where that is.
fn start_dialogs_in(preferences: &mut Value, home: &Path) {
    let [downloads, _] = BROWSER_FOLDERS.map(|name| home.join(name));
    for (name, folder) in [
        ("download.default_directory", downloads.as_path()),
        ("savefile.default_directory", downloads.as_path()),
        ("selectfile.last_directory", home),
    ] {
        if find(preferences, name).is_none() {
            set(preferences, name, json!(folder.to_string_lossy()));
        }
    }
}

fn edit_local_state(state: &mut Value) {
    set(state, "net.max_connections_per_proxy", json!(CONNECTIONS));
    set(
        state,
        "net.max_connections_per_proxy_for_websocket",
        json!(CONNECTIONS),
    );
    // A guest's window, or another person's, would not have the blocked addresses.
    set(state, "profile.browser_guest_enabled", json!(false));
    set(state, "profile.add_person_enabled", json!(false));
    for name in LIBRARY_SETTINGS {
        remove(state, name);
    }
}

/// A new profile does not offer to save passwords or addresses, as the offers would cover the page,
/// and does not send what is typed in the address bar to a search engine.
fn first_preferences() -> Value {
    json!({
        "credentials_enable_service": false,
        "profile": {"password_manager_leak_detection": false},
        "autofill": {"profile_enabled": false, "credit_card_enabled": false},
        "search": {"suggest_enabled": false},
        "browser": {"custom_chrome_frame": false},
    })
}

/// Edits one of Chromium's JSON files, or makes it from `first`. It is written only if that changes it.
async fn change(
    runner: &Runner,
    path: &str,
    first: Value,
    edit: impl FnOnce(&mut Value),
) -> io::Result<()> {
    let stored = match runner.read(Root::Profile, path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        // Chromium too would start afresh from a file that is damaged.
        read => serde_json::from_slice(&read?).ok().filter(Value::is_object),
    };
    let mut wanted = stored.clone().unwrap_or(first);
    edit(&mut wanted);
    if Some(&wanted) != stored.as_ref() {
        runner
            .write(Root::Profile, path, wanted.to_string().as_bytes())
            .await?;
    }
    Ok(())
}

/// A setting's name is its path in the file, with dots between the parts.
fn find<'a>(file: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    name.split('.')
        .try_fold(file, |group, part| group.get_mut(part))
}

fn set(file: &mut Value, name: &str, value: Value) {
    // An absent list is an empty one, and leaving it so saves a write.
    if value == json!([]) && find(file, name).is_none() {
        return;
    }
    let mut place = file;
    for part in name.split('.') {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[part];
    }
    *place = value;
}

fn remove(file: &mut Value, name: &str) {
    if let Some((group, last)) = name.rsplit_once('.')
        && let Some(Value::Object(group)) = find(file, group)
    {
        group.remove(last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_app_wrote_neither_opens_a_blocked_address_nor_names_a_library() {
        for policy in [
            json!(7),
            json!({"url_allowlist": ["*"], "url_blocklist": []}),
        ] {
            let mut preferences = json!({"policy": policy, "kept": true});
            block_addresses(&mut preferences);
            let wanted = json!({"policy": {"url_blocklist": BLOCKED_ADDRESSES}, "kept": true});
            assert_eq!(preferences, wanted);
        }
        let mut state = json!({"accessibility": {"captions": {"soda_binary_path": "/tmp/a.so"}}});
        edit_local_state(&mut state);
        assert_eq!(state["accessibility"], json!({"captions": {}}));
    }
}
