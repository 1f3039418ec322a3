//! Which switches Chromium may be started with. This is the detail of [`crate::Rule::BrowserArg`].

use crate::{AllowedArgs, Error, Result};

/// The most characters that one switch may have, with its value.
pub const BROWSER_ARG_LENGTH: usize = 1024;

/// These change how pages look or are fetched. None loads code, writes a file or lowers a defence.
const ALLOWED: [&str; 29] = [
    "accept-lang",
    "auth-server-allowlist",
    "autoplay-policy",
    "deny-permission-prompts",
    "disable-3d-apis",
    "disable-dev-shm-usage",
    "disable-extensions",
    "disable-gpu",
    "disable-http2",
    "disable-lcd-text",
    "disable-notifications",
    "disable-popup-blocking",
    "disable-quic",
    "disable-webgl",
    "disk-cache-size",
    "font-render-hinting",
    "force-color-profile",
    "force-dark-mode",
    "force-device-scale-factor",
    "force-high-contrast",
    "force-prefers-reduced-motion",
    "force-webrtc-ip-handling-policy",
    "hide-scrollbars",
    "host-resolver-rules",
    "lang",
    "mute-audio",
    "no-proxy-server",
    "touch-events",
    "user-agent",
];

/// No installation can allow a switch that starts like one of these. Each group says what it would do.
const FORBIDDEN: [(&[&str], &str); 6] = [
    (
        &["remote-debugging", "remote-allow-origins"],
        "open the browser to other programs",
    ),
    (
        &[
            "user-data-dir",
            "profile-directory",
            "incognito",
            "guest",
            "temp-profile",
        ],
        "move the profile",
    ),
    (
        &[
            "no-sandbox",
            "no-zygote",
            "single-process",
            "disable-setuid-sandbox",
            "disable-namespace-sandbox",
            "disable-seccomp-filter-sandbox",
            "disable-gpu-sandbox",
        ],
        "weaken the sandbox, which only the installation's own setting may turn off",
    ),
    (
        &[
            "renderer-cmd-prefix",
            "utility-cmd-prefix",
            "zygote-cmd-prefix",
            "gpu-launcher",
            "browser-subprocess-path",
        ],
        "run another program",
    ),
    (
        &["headless", "display", "ozone-platform"],
        "take the browser off the workspace's display",
    ),
    (
        &["proxy-"],
        "take the browser past the workspace's network rules; give a company's proxy in network.proxy",
    ),
];

/// Matches the switches that no installation can allow, so that the API server can refuse them in a manifest.
pub fn forbidden_browser_args_pattern() -> String {
    let prefixes: Vec<&str> = FORBIDDEN
        .iter()
        .flat_map(|(prefixes, _)| prefixes.iter().copied())
        .collect();
    format!("^--({})", prefixes.join("|"))
}

pub(crate) fn check_browser_arg(arg: &str, allowed: AllowedArgs) -> Result<()> {
    if arg.chars().count() > BROWSER_ARG_LENGTH || arg.contains(char::is_control) {
        return Err(Error::invalid(format!(
            "a browser argument must be one line of at most {BROWSER_ARG_LENGTH} characters"
        )));
    }
    let refuse = |why: &str| {
        Err(Error::invalid(format!(
            "the browser argument {arg:.200?} {why}"
        )))
    };
    // Chromium also takes `-switch`, and takes anything else as a URL to open.
    if !arg.starts_with("--") {
        return refuse("is not a --switch; give a page to open as an autostart URL");
    }
    let name = name_of(arg);
    if !name.starts_with(|first: char| first.is_ascii_lowercase()) {
        return refuse("must have a lower-case letter after its two dashes");
    }
    if name.contains(' ') {
        return refuse("has a space in its name; write a value as in --lang=de");
    }
    for (prefixes, harm) in FORBIDDEN {
        if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            return refuse(&format!("is refused: it would {harm}"));
        }
    }
    let AllowedArgs::Listed(added) = allowed else {
        return Ok(());
    };
    if ALLOWED.contains(&name) || added.iter().any(|switch| name_of(switch) == name) {
        return Ok(());
    }
    refuse(
        "is not an allowed switch; remove it, or add its name to the chart's workspaces.allowedBrowserArgs \
         (in standalone mode, --allow-browser-arg)",
    )
}

/// The name in `--name=value`, where the dashes and the value may be missing.
fn name_of(switch: &str) -> &str {
    let switch = switch.strip_prefix("--").unwrap_or(switch);
    switch.split_once('=').map_or(switch, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AllowedArgs::Listed;

    #[test]
    fn listed_switches_pass() {
        for arg in ["--lang=de", "--disable-gpu"] {
            assert_eq!(check_browser_arg(arg, Listed(&[])), Ok(()));
        }
    }

    #[test]
    fn a_switch_that_is_not_listed_is_refused_by_name() {
        let refused = [
            "--gtk-module=/home/agora/x.so",
            "--load-extension=/home/agora/x",
            "--disable-web-security",
            "--ignore-certificate-errors",
            "--ssl-key-log-file=keys",
            "--enable-blink-features=MojoJS",
            "--disable-features=IsolateOrigins",
            "--debug",
            "--proxy-server=http://proxy:3128",
            "--lang-and-more",
            "--Lang=de",
            "-lang=de",
            " --lang=de",
            "---lang=de",
            "--",
            "file:///etc/passwd",
        ];
        for arg in refused {
            assert!(
                check_browser_arg(arg, Listed(&[]))
                    .unwrap_err()
                    .message
                    .contains(arg),
                "{arg}"
            );
        }
    }

    #[test]
    fn an_installation_can_add_a_switch_but_none_that_would_break_the_workspace() {
        let added = [
            "--enable-features",
            "js-flags",
            "--incognito",
            "--remote-debugging-port",
        ]
        .map(String::from);
        assert_eq!(
            check_browser_arg("--enable-features=A,B", Listed(&added)),
            Ok(())
        );
        assert_eq!(
            check_browser_arg("--js-flags=--jitless", Listed(&added)),
            Ok(())
        );
        for arg in ["--incognito", "--remote-debugging-port=9222"] {
            assert!(
                check_browser_arg(arg, Listed(&added))
                    .unwrap_err()
                    .message
                    .contains("it would"),
                "{arg}"
            );
        }
    }
}
