//! Makes the profile ready for a start, with the settings for which Chromium has no switch.

use std::io;

use agora_runner::{Root, Runner};
use serde_json::{Value, json};

const PREFERENCES: &str = "Default/Preferences";
const LOCAL_STATE: &str = "Local State";
/// Chromium allows itself this many connections, but fewer to any one proxy. All tabs share the workspace's.
const CONNECTIONS: u32 = 256;

/// `authorities` are the private ones to trust, as Base64.
pub async fn prepare(runner: &Runner, authorities: &[String]) -> io::Result<()> {
    // Only one Chromium ever has a profile, so any lock in it is a dead one's, and would hang this one.
    let unlock = async {
        for lock in ["SingletonLock", "SingletonSocket", "SingletonCookie"] {
            runner.remove(Root::Profile, lock).await?;
        }
        Ok(())
    };
    let trust = |preferences: &mut Value| {
        set(
            preferences,
            "certificates",
            "ca_certificates",
            json!(authorities),
        )
    };
    let raise_limits = |state: &mut Value| {
        set(
            state,
            "net",
            "max_connections_per_proxy",
            json!(CONNECTIONS),
        );
        set(
            state,
            "net",
            "max_connections_per_proxy_for_websocket",
            json!(CONNECTIONS),
        );
    };
    tokio::try_join!(
        unlock,
        change(runner, PREFERENCES, first_preferences(), trust),
        change(runner, LOCAL_STATE, json!({}), raise_limits),
    )
    .map(drop)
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

fn set(file: &mut Value, group: &str, name: &str, value: Value) {
    // An absent list is an empty one, and leaving it so saves a write.
    if value == json!([]) && file.get(group).and_then(|group| group.get(name)).is_none() {
        return;
    }
    if !file[group].is_object() {
        file[group] = json!({});
    }
    file[group][name] = value;
}
