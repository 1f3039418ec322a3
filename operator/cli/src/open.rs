//! A link to a workspace's screen.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use agora_api::{NewViewerToken, ViewerToken};
use anyhow::{Result, ensure};
use reqwest::Method;

use crate::args::Open;
use crate::client::Client;
use crate::output::{Output, note};

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

pub async fn open(client: &Client, output: Output, options: Open) -> Result<()> {
    let workspace = client.workspace_id(&options.workspace);
    let wanted = NewViewerToken {
        workspace,
        control: options.control,
        ttl_seconds: options.ttl,
    };
    let mut link: ViewerToken = client
        .json(
            client
                .request(Method::POST, ["viewer-tokens"])
                .json(&wanted),
        )
        .await?;

    // A gateway with no public address gives a relative link, and its public one may be out of reach from here.
    let given = client.url().join(&link.url)?;
    ensure!(
        matches!(given.scheme(), "http" | "https"),
        "the gateway gave a link that is not a web address"
    );
    let mut url = if client.is_forwarded() {
        client.url().join(given.path())?
    } else {
        given.clone()
    };
    url.set_fragment(given.fragment());
    link.url = url.into();
    output.line(&link, &link.url)?;

    if !options.no_browser && std::io::stdout().is_terminal() {
        let started = Command::new(OPENER)
            .arg(&link.url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn();
        if let Err(error) = started {
            note(format_args!(
                "open the link yourself, as {OPENER} did not start: {error}"
            ));
        }
    }
    if client.is_forwarded() {
        note("The link works through a port-forward. Press Ctrl-C to end it.");
        std::future::pending().await
    }
    Ok(())
}
