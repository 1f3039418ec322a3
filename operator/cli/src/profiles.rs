//! Listing named profiles and their sites, and erasing one.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use agora_api::{List, Profile, System, WorkspaceId, check_name};
use anyhow::{Context, Result, ensure};
use reqwest::Method;

use crate::client::Client;
use crate::output::{Output, Row, note, printable};

/// How many members or sites a line names before it only counts the rest.
const MOST_NAMED: usize = 3;
const LONGEST_ANSWER: u64 = 1024;

pub async fn list(client: &Client, output: Output) -> Result<()> {
    output.list(&in_namespace(client, client.listed_namespace()).await?)
}

pub async fn sites(client: &Client, output: Output, name: &str) -> Result<()> {
    let profile = find(client, name).await?;
    if output.json {
        return output.line(&profile, "");
    }
    for site in &profile.sites {
        output.line(site, site)?;
    }
    let (named, count) = (profile.sites.len(), profile.site_count as usize);
    if count == 0 {
        note(format_args!("no sites are recorded for {}", profile.id));
    } else if count > named {
        note(format_args!("these are the first {named} of {count}"));
    }
    Ok(())
}

/// Asks the person at the terminal, and erases the profile only if they agree.
pub async fn ask_and_erase(client: &Client, output: Output, name: &str) -> Result<()> {
    let profile = find(client, name).await?;
    let id = &profile.id;
    ensure!(
        profile.members.is_empty(),
        "these workspaces still use the profile {id}: {}",
        members(&profile)
    );
    // A pipe's text was not written in answer to the question.
    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to ask on, so {id} was not erased; pass --yes to erase it unasked"
    );
    if profile.site_count > 0 {
        note(format_args!("{id} holds data for {}", sites_of(&profile)));
    }
    let question = format!("Erase the profile {id} with all its logins? This cannot be undone.");
    ensure!(agrees(&question)?, "{id} was not erased");
    erase(client, output, id).await
}

pub async fn erase(client: &Client, output: Output, name: &str) -> Result<()> {
    let id = full_id(client, name).await?;
    let request = client.request(Method::DELETE, ["profiles", id.as_str()]);
    let erased: Profile = client.json(request).await?;
    output.line(&erased, format_args!("erased {}", erased.id))
}

fn agrees(question: &str) -> Result<bool> {
    write!(io::stderr(), "{} [y/N] ", printable(question))?;
    let mut answer = String::new();
    let mut input = io::stdin().lock().take(LONGEST_ANSWER);
    input
        .read_line(&mut answer)
        .context("could not read the answer")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

async fn in_namespace(client: &Client, namespace: Option<&str>) -> Result<List<Profile>> {
    let request = client
        .request(Method::GET, ["profiles"])
        .query(&[("namespace", namespace)]);
    client.json(request).await
}

async fn find(client: &Client, name: &str) -> Result<Profile> {
    let id = full_id(client, name).await?;
    let listed = in_namespace(client, id.namespace()).await?;
    let found = listed.items.into_iter().find(|it| it.id == id.as_str());
    found.with_context(|| format!("there is no profile {id}; `agora profiles` lists them"))
}

/// A profile's id has the form of a workspace's, and a bare name is in the same namespace.
async fn full_id(client: &Client, name: &str) -> Result<WorkspaceId> {
    let id = client.workspace_id(&name.into());
    check_name("the profile's name", id.name())?;
    if let Some(namespace) = id.namespace() {
        check_name("the namespace", namespace)?;
        return Ok(id);
    }
    let system: System = client.json(client.request(Method::GET, ["system"])).await?;
    Ok(id.within(system.default_namespace.as_deref()))
}

fn members(profile: &Profile) -> String {
    let names = profile.members.iter().map(WorkspaceId::name);
    some_of(names, profile.members.len())
}

fn sites_of(profile: &Profile) -> String {
    let names = profile.sites.iter().map(String::as_str);
    some_of(names, profile.site_count as usize)
}

fn some_of<'a>(names: impl Iterator<Item = &'a str>, count: usize) -> String {
    let named: Vec<_> = names.take(MOST_NAMED).collect();
    match count.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

impl Row for Profile {
    const HEADINGS: &[&str] = &["PROFILE", "MEMBERS", "SITES", "USED BY"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            self.members.len().to_string(),
            self.site_count.to_string(),
            members(self),
        ]
    }
}
