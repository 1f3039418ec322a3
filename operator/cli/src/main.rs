//! The `agora` command: a client of the gateway's HTTP API.

mod actions;
mod args;
mod client;
mod cluster;
mod credentials;
mod doctor;
mod fetch;
mod files;
mod follow;
mod lifecycle;
mod links;
mod mcp;
mod open;
mod output;
mod pools;
mod profiles;
mod progress;

use std::io::{self, Write};
use std::process::ExitCode;

use agora_api::{Cursor, CursorId, List, Workspace};
use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use reqwest::Method;
use serde_json::{Value, json};

use crate::args::{Cli, Command, Options, Remote};
use crate::client::{Client, token_from_environment};
use crate::cluster::Cluster;
use crate::output::{Output, note, printable};

fn main() -> ExitCode {
    let cli = Cli::parse();
    agora_api::link::crypto_provider()
        .install_default()
        .expect("nothing has chosen a provider yet");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("a runtime needs no threads");
    let outcome = runtime.block_on(run(cli));
    // Waiting would hang on a read of standard input, which cannot be cancelled.
    runtime.shutdown_background();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has had enough, as with `| head`.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { options, command }: Cli) -> Result<()> {
    let output = Output { json: options.json };
    match command {
        Command::Remote(command) => {
            remote(&Client::connect(&options).await?, output, command).await
        }
        Command::Doctor(flags) => doctor::run(&options, &flags, output).await,
        Command::Token { cursor } => {
            let token = token(&options, cursor).await?;
            output.line(&json!({ "token": token }), token)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "agora", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

async fn token(options: &Options, cursor: Option<CursorId>) -> Result<String> {
    match (cursor, token_from_environment()) {
        (Some(cursor), _) => Cluster::connect(options).await?.cursor_token(&cursor).await,
        (None, Some(token)) => Ok(token),
        (None, None) => Cluster::connect(options).await?.admin_token().await,
    }
}

async fn remote(client: &Client, output: Output, command: Remote) -> Result<()> {
    match command {
        Remote::Workspaces => {
            let request = client
                .request(Method::GET, ["workspaces"])
                .query(&[("namespace", client.listed_namespace())]);
            output.list::<Workspace>(&client.json(request).await?)
        }
        Remote::Cursors { workspace } => {
            let workspace = workspace.map(|id| client.workspace_id(&id));
            let request = client
                .request(Method::GET, ["cursors"])
                .query(&[("workspace", &workspace)]);
            let mut cursors: List<Cursor> = client.json(request).await?;
            if let (None, Some(namespace)) = (workspace, client.listed_namespace()) {
                cursors
                    .items
                    .retain(|cursor| cursor.id.namespace() == Some(namespace));
            }
            output.list(&cursors)
        }
        Remote::Credentials { workspace } => credentials::list(client, output, &workspace).await,
        Remote::Pools => pools::list(client, output).await,
        Remote::Claim(claim) => pools::claim(client, output, claim).await,
        Remote::Profiles => profiles::list(client, output).await,
        Remote::Sites { profile } => profiles::sites(client, output, &profile).await,
        Remote::Erase { profile, yes: true } => profiles::erase(client, output, &profile).await,
        Remote::Erase {
            profile,
            yes: false,
        } => profiles::ask_and_erase(client, output, &profile).await,
        Remote::Open(options) => open::open(client, output, options).await,
        Remote::Links { workspace } => links::list(client, output, &workspace).await,
        Remote::Revoke { link } => links::revoke(client, output, &link).await,
        Remote::Lifecycle(command) => lifecycle::run(client, output, command).await,
        Remote::Events(options) => follow::events(client, output, options).await,
        Remote::Actions(options) => actions::print(client, output, options).await,
        Remote::Logs { cursor, follow } => follow::logs(client, &cursor, follow).await,
        Remote::Ls { folder } => files::list(client, output, &folder).await,
        Remote::Cp { from, to } => files::copy(client, from, to).await,
        Remote::Fetch(options) => fetch::fetch(client, output, options).await,
        Remote::Api { method, path, body } => api(client, method, &path, body).await,
        Remote::Mcp { workspace } => mcp::bridge(client, workspace).await,
    }
}

/// Prints the reply whatever its status, so that a script can read a refusal's `code`.
async fn api(client: &Client, method: Method, path: &str, body: Option<Value>) -> Result<()> {
    let mut request = client.request_path(method, path)?;
    if let Some(body) = &body {
        request = request.json(body);
    }
    let response = client.exchange(request).await?;
    let status = response.status();
    if !status.is_success() && !client::is_json(&response) {
        return Err(agora_api::Error::from_proxy(status, response.headers()).into());
    }
    output::stream(response).await?;
    ensure!(status.is_success(), "{} answered {status}", printable(path));
    Ok(())
}
