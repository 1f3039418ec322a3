//! Starts the Chromium process, through the runner.

use std::io;
use std::path::{Path, PathBuf};

use agora_api::{Code, Error, Result};
use agora_outline::clip;
use agora_runner::{Command, Process, Root, Runner};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;

use super::profile;
use crate::Config;

const SWITCHES: [&str; 31] = [
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-search-engine-choice-screen",
    "--hide-crash-restore-bubble",
    "--disable-background-networking",
    "--disable-component-update",
    // Chromium calls these two services of its maker all the same, which would fill the list of refused hosts. It never
    // connects to port 1. Pages on those hosts are not affected.
    "--component-updater=url-source=http://127.0.0.1:1/",
    "--gaia-url=http://127.0.0.1:1/",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-sync",
    "--disable-breakpad",
    "--password-store=basic",
    "--enable-aggressive-domstorage-flushing",
    // Agents work in tabs that nobody is looking at.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    // A page that comes back from this cache would bring refs that were declared stale.
    "--disable-back-forward-cache",
    "--disable-smooth-scrolling",
    "--allow-pre-commit-input",
    "--ozone-platform=x11",
    // There is no GPU. Mesa draws WebGL in software, and Chromium draws all else itself, which is faster.
    // Chromium's own SwiftShader would take less memory, but its threads keep the GPU process out of the sandbox.
    "--use-angle=gl-egl",
    "--ignore-gpu-blocklist",
    "--disable-gpu-compositing",
    "--disable-gpu-rasterization",
    "--disable-accelerated-2d-canvas",
    "--disable-accelerated-video-decode",
    // If that process cannot enter the sandbox, Chromium goes without WebGL rather than without the sandbox.
    "--gpu-sandbox-failures-fatal=yes",
];

/// Keeps Mesa from starting threads, since a process that has any cannot enter the sandbox.
const MESA_SETTINGS: [(&str, &str); 3] = [
    ("LIBGL_ALWAYS_SOFTWARE", "1"),
    ("LP_NUM_THREADS", "0"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
];

/// Chromium and its libraries load code that files in a home folder name, so it gets a home that no app can write to.
const NO_HOME: [(&str, &str); 4] = [
    ("HOME", "/"),
    ("XDG_CONFIG_HOME", ""),
    ("XDG_DATA_HOME", ""),
    ("GSETTINGS_BACKEND", "memory"),
];
/// Apps can read whatever is on the accessibility bus, and the browser tools have no use for it.
const NO_ACCESSIBILITY_BUS: [(&str, &str); 2] = [
    ("NO_AT_BRIDGE", "1"),
    ("AT_SPI_BUS_ADDRESS", "unix:path=/dev/null"),
];
/// A crash dump holds memory. The crash handler gives up if it cannot make this folder, and no switch turns it off.
const NO_DUMPS: [(&str, &str); 1] = [("BREAKPAD_DUMP_LOCATION", "/dev/null/none")];

/// Where an image puts extensions for Debian's Chromium to load.
const SYSTEM_EXTENSIONS: &str = "/usr/share/chromium/extensions";
const ONLY_EXTENSIONS: &str = "--disable-extensions-except=";

/// Chromium keeps only the last of each of these switches, so the user's lists are merged with ours.
const FEATURES: [(&str, &str); 3] = [
    // The debugging pipe would set `navigator.webdriver`, and sites would then refuse a person who has taken over.
    ("--disable-blink-features=", "AutomationControlled"),
    // A frame must not share a process with another tab, which would be lost if the frame ran out of memory.
    (
        "--enable-features=",
        "CDPScreenshotNewSurface,DisableProcessReuse",
    ),
    (
        "--disable-features=",
        concat!(
            // Tabs of one site must not share a process, or one's slow script would stop the others.
            "ProcessPerSiteUpToMainFrameThreshold,",
            // With this, a script that hangs while its tab moves within a site is out of the debugger's reach for good.
            "RenderDocument,",
            // With this, a setting in the profile or at chrome://inspect opens a debugging port.
            "DevToolsAcceptDebuggingConnections,",
            "NetworkTimeServiceQuerying,AutofillServerCommunication,",
            "DestroyProfileOnBrowserClose,Translate,MediaRouter,PaintHolding,OptimizationHints,Prerender2,",
            // These draw parts of the toolbar as web pages, which costs a renderer of its own.
            "PreloadTopChromeWebUI,InitialWebUI,WebUIReloadButton,",
            "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup",
        ),
    ),
];

/// These would cut Chromium off from the workspace's proxy. The proxy applies the first itself.
const FOR_THE_PROXY: [&str; 2] = ["--host-resolver-rules", "--no-proxy-server"];

const SANDBOX_FAILURES: [&str; 5] = [
    "No usable sandbox",
    "without --no-sandbox",
    "new namespace",
    "SUID sandbox",
    "sandbox/linux/services",
];
const MAX_COMPLAINT: usize = 8 << 10;

pub struct Launched {
    pub process: Process,
    pub commands: pipe::Sender,
    pub replies: pipe::Receiver,
    /// The end of what the process wrote to standard error, once it has closed that.
    pub complaint: JoinHandle<String>,
}

pub async fn launch(config: &Config, runner: &Runner, proxy: &str) -> Result<Launched> {
    let ((), extensions) = tokio::try_join!(
        profile::prepare(runner, config),
        runner.system_folder(SYSTEM_EXTENSIONS),
    )
    .map_err(|error| Error::io("could not prepare the browser's profile", &error))?;
    spawn(config, runner, proxy, &extensions)
        .await
        .map_err(|error| {
            Error::new(
                Code::Unavailable,
                format!("could not start {}: {error}", config.program),
            )
        })
}

async fn spawn(
    config: &Config,
    runner: &Runner,
    proxy: &str,
    extensions: &[PathBuf],
) -> io::Result<Launched> {
    let profile = runner.path(Root::Profile).to_string_lossy();
    let mut command = Command::new(&config.program)
        .beside_browser()
        .args(arguments(config, &profile, proxy))
        .envs(NO_DUMPS)
        .envs(NO_ACCESSIBILITY_BUS)
        .envs(uses_of_home(runner.path(Root::Home)))
        .envs(MESA_SETTINGS)
        .envs(config.env.clone());
    if config.has_credentials {
        command = command
            // The choices of chrome://flags are kept in the profile, where an app can write them.
            .args(["--no-experiments"])
            .args(only_extensions(extensions, &config.args))
            .envs(NO_HOME);
    }
    let (command, errors) = command.pipe_from(&[2])?;
    let (command, commands) = command.private_pipe_to(3)?;
    let (command, replies) = command.private_pipe_from(4)?;
    let process = runner.spawn(command).await?;
    Ok(Launched {
        process,
        commands,
        replies,
        complaint: tokio::spawn(keep_tail(errors)),
    })
}

/// The cache spares each start a survey of the fonts. The image gives the home back to the apps that Chromium opens.
fn uses_of_home(home: &Path) -> [(&'static str, String); 2] {
    let home = home.to_string_lossy();
    [
        ("XDG_CACHE_HOME", format!("{home}/.cache")),
        ("AGORA_APPS_HOME", home.into()),
    ]
}

/// An extension can read every request, and an app can put one in the profile. So only the image's are loaded, and those
/// that the user's switches name.
fn only_extensions(of_the_image: &[PathBuf], theirs: &[String]) -> Option<String> {
    let has_own_rule =
        |arg: &String| arg == "--disable-extensions" || arg.starts_with(ONLY_EXTENSIONS);
    if theirs.iter().any(has_own_rule) {
        return None;
    }
    let mut folders: Vec<&str> = of_the_image
        .iter()
        .filter_map(|path| path.to_str())
        .collect();
    folders.extend(
        theirs
            .iter()
            .filter_map(|arg| arg.strip_prefix("--load-extension=")),
    );
    if folders.is_empty() {
        return Some("--disable-extensions".into());
    }
    Some(format!("{ONLY_EXTENSIONS}{}", folders.join(",")))
}

fn arguments(config: &Config, profile: &str, proxy: &str) -> Vec<String> {
    let mut arguments: Vec<String> = SWITCHES.map(String::from).into();
    arguments.push(format!("--user-data-dir={profile}"));
    arguments.push(format!("--proxy-server={proxy}"));
    arguments.push(match config.network.has_own_localhost {
        // Left to itself, Chromium would also take link-local addresses past the proxy, which could not say why they fail.
        true => "--proxy-bypass-list=<-loopback>;localhost;*.localhost;127.0.0.0/8;[::1]".into(),
        false => "--proxy-bypass-list=<-loopback>".into(),
    });
    if !config.network.may_use_udp {
        arguments.push("--webrtc-ip-handling-policy=disable_non_proxied_udp".into());
    }
    if !config.sandbox {
        arguments.push("--no-sandbox".into());
    }
    for (switch, ours) in FEATURES {
        let theirs = config
            .args
            .iter()
            .filter_map(|arg| arg.strip_prefix(switch));
        arguments.push(theirs.fold(format!("{switch}{ours}"), |list, more| {
            format!("{list},{more}")
        }));
    }
    let is_merged = |arg: &&String| FEATURES.iter().any(|(switch, _)| arg.starts_with(switch));
    let is_for_proxy = |arg: &&String| FOR_THE_PROXY.iter().any(|switch| arg.starts_with(switch));
    let theirs = config
        .args
        .iter()
        .filter(|arg| !is_merged(arg) && !is_for_proxy(arg));
    arguments.extend(theirs.cloned());
    arguments
}

async fn keep_tail(mut errors: pipe::Receiver) -> String {
    let (mut tail, mut chunk) = (Vec::new(), vec![0; 2048]);
    while let Ok(count @ 1..) = errors.read(&mut chunk).await {
        tail.extend(&chunk[..count]);
        tail.drain(..tail.len().saturating_sub(MAX_COMPLAINT));
    }
    String::from_utf8_lossy(&tail).into_owned()
}

/// Says why Chromium ended, from what it wrote. Once it has started, most of that is noise.
pub fn explain(complaint: &str, had_started: bool) -> String {
    // The crash handler complains at every start, since it is given no folder.
    let says_something = |line: &&str| !line.trim().is_empty() && !line.contains("crashpad");
    let lines = || complaint.lines().filter(says_something);
    let is_about_sandbox =
        |line: &&str| !had_started && SANDBOX_FAILURES.iter().any(|sign| line.contains(sign));
    if let Some(line) = lines().find(is_about_sandbox) {
        return format!(
            "its sandbox cannot start here. It needs unprivileged user namespaces, which the sysctls \
             user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns or a seccomp profile can deny. \
             Allow them, or turn the browser sandbox off explicitly. It said: {}",
            clip(line, 300)
        );
    }
    let line = lines()
        .find(|line| line.contains("FATAL"))
        .or_else(|| lines().next_back().filter(|_| !had_started));
    clip(line.unwrap_or("it gave no reason"), 400).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_sandbox_is_explained_and_a_crash_is_not_blamed_on_old_warnings() {
        assert!(
            explain(
                "[FATAL] No usable sandbox! Update your kernel\n#0 stack",
                false
            )
            .contains("seccomp")
        );
        assert_eq!(
            explain(
                "[ERROR] Missing X server\nTry chrome_crashpad_handler --help\n",
                false
            ),
            "[ERROR] Missing X server"
        );
        assert_eq!(
            explain("[WARNING] InitializeSandbox() called with threads", true),
            "it gave no reason"
        );
    }

    #[test]
    fn the_sandbox_is_off_only_when_the_config_says_so() {
        let is_off = |sandbox| {
            arguments(
                &Config {
                    sandbox,
                    ..Config::default()
                },
                "/p",
                "http://proxy",
            )
            .contains(&"--no-sandbox".into())
        };
        assert!(Config::default().sandbox && !is_off(true) && is_off(false));
    }

    #[test]
    fn only_the_images_extensions_and_those_that_the_user_names_are_loaded() {
        let image = [PathBuf::from("/image/a")];
        assert_eq!(only_extensions(&[], &[]).unwrap(), "--disable-extensions");
        assert_eq!(
            only_extensions(&image, &["--load-extension=/b,/c".into()]).unwrap(),
            "--disable-extensions-except=/image/a,/b,/c"
        );
        assert_eq!(
            only_extensions(&image, &["--disable-extensions".into()]),
            None
        );
    }

    #[test]
    fn a_users_features_add_to_ours() {
        let config = Config {
            args: vec!["--enable-features=Theirs".into()],
            ..Config::default()
        };
        let lists: Vec<_> = arguments(&config, "/p", "http://proxy")
            .into_iter()
            .filter(|arg| arg.contains("--enable-features"))
            .collect();
        assert_eq!(
            lists,
            ["--enable-features=CDPScreenshotNewSurface,DisableProcessReuse,Theirs"]
        );
    }
}
