//! What Chromium may be started with. Pure, so that the gateway can refuse early.

use crate::{Error, Result};

const MAX_ARGS: usize = 64;
const MAX_ARG_BYTES: usize = 4096;

/// Switches that are refused, by prefix, with what each would do.
const FORBIDDEN: [(&[&str], &str); 5] = [
    (&["remote-debugging", "remote-allow-origins"], "open the browser to other programs"),
    (&["user-data-dir", "profile-directory", "incognito", "guest", "temp-profile"], "move the profile"),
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
        &["renderer-cmd-prefix", "utility-cmd-prefix", "zygote-cmd-prefix", "gpu-launcher", "browser-subprocess-path"],
        "run another program",
    ),
    (&["headless", "display", "ozone-platform"], "take the browser off the workspace's display"),
];

/// Checks a workspace's `browser_args`.
pub fn check_browser_args(args: &[String]) -> Result<()> {
    if args.len() > MAX_ARGS {
        return Err(Error::invalid(format!("browser_args has {} entries, and the limit is {MAX_ARGS}", args.len())));
    }
    args.iter().try_for_each(|arg| check_arg(arg))
}

fn check_arg(arg: &str) -> Result<()> {
    if arg.len() > MAX_ARG_BYTES || arg.contains(char::is_control) {
        return Err(Error::invalid(format!("each of browser_args must be one line of at most {MAX_ARG_BYTES} bytes")));
    }
    // Chromium also takes `-switch`, and takes anything else as a URL to open.
    let Some(switch) = arg.strip_prefix("--").filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic())) else {
        return Err(Error::invalid(format!(
            "browser_args entry {arg:?} is not a --switch; put URLs in autostart_urls"
        )));
    };
    let switch = switch.to_ascii_lowercase();
    match FORBIDDEN.iter().find(|(prefixes, _)| prefixes.iter().any(|prefix| switch.starts_with(prefix))) {
        Some((_, harm)) => Err(Error::invalid(format!("browser_args entry {arg:?} is refused: it would {harm}"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(arg: &str) -> Result<()> {
        check_browser_args(&[arg.to_owned()])
    }

    #[test]
    fn ordinary_switches_pass() {
        for arg in ["--lang=de", "--proxy-server=http://proxy:3128", "--enable-features=A,B"] {
            assert!(check(arg).is_ok(), "{arg}");
        }
    }

    #[test]
    fn no_spelling_opens_a_port_moves_the_profile_or_drops_the_sandbox() {
        let refused = [
            "--remote-debugging-port=9222",
            "-remote-debugging-port=9222",
            " --remote-debugging-port=9222",
            "--User-Data-Dir=/tmp",
            "--no-sandbox",
            "--",
            "file:///etc/passwd",
        ];
        for arg in refused {
            assert!(check(arg).unwrap_err().to_string().contains("browser_args"), "{arg}");
        }
    }
}
