//! Makes the browser's folder one of the member's profile, while no Chromium runs.
//!
//! A folder says which profile it belongs to. One of any other, such as an erased profile of the same name, is replaced.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, Result};
use agora_profile::folder::{self, cookies, databases};
use agora_profile::{Logins, Member, Written};
use agora_runner::{Root, Runner};
use serde::{Deserialize, Serialize};

use super::databases::{send, take, unknown_version};
use super::folder::ThroughRunner;
use super::sites::{Sites, fingerprint};
use crate::chromium::CookieFile;

const FILE: &str = "agora-profile.json";
const VERSION: u32 = 1;
const SENDING_LIMIT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Membership {
    version: u32,
    #[serde(default)]
    profile: String,
}

/// The id of the profile, if the folder is known to belong to it. That takes no keeper.
pub async fn joined_profile(member: &Member, runner: &Runner) -> Result<Option<String>> {
    let owner = owner(runner).await?;
    Ok(owner.filter(|owner| Some(owner) == member.profile_id().as_ref()))
}

/// Gives the id of the profile. If the folder is not yet one of its, this takes the keeper.
pub async fn join(member: &Member, runner: &Runner) -> Result<String> {
    if let Some(profile) = joined_profile(member, runner).await? {
        return Ok(profile);
    }
    member.until_joined().await?;
    let profile = member.profile_id().unwrap_or_default();
    let failed = |error| Error::io("could not join the profile", &error);
    if owner(runner).await?.is_none() && is_earlier_copy(member, runner).await.map_err(failed)? {
        offer_earlier_copy(member, runner).await?;
    }
    let archive = member.fetch_earlier_folder().await?;
    runner
        .extract(Root::Profile, archive)
        .await
        .map_err(failed)?;
    if member.earlier().is_some() {
        note_earlier_sites(runner).await?;
    }
    let membership = Membership {
        version: VERSION,
        profile: profile.clone(),
    };
    let text = serde_json::to_vec(&membership).expect("a membership is plain data");
    runner
        .write(Root::Profile, FILE, text)
        .await
        .map_err(failed)?;
    Ok(profile)
}

/// Puts the profile's cookies and databases in the folder, for a fork to copy. Local storage takes a running browser.
pub async fn bring_up_to_date(member: &Member, runner: &Runner) -> Result<()> {
    member.until_joined().await?;
    join(member, runner).await?;
    CookieFile::open(runner)
        .await?
        .save(runner, Arc::new(member.cookies()))
        .await?;
    let mut sites = Sites::open(runner).await?;
    for origin in member.origins() {
        take(member, runner, &mut sites, &origin).await?;
    }
    Ok(())
}

async fn owner(runner: &Runner) -> Result<Option<String>> {
    let text = match runner.read(Root::Profile, FILE).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read
            .map_err(|error| Error::io(format!("could not read {FILE} in the profile"), &error))?,
    };
    match serde_json::from_slice(&text) {
        Ok(Membership { version, .. }) if version > VERSION => {
            let message = format!(
                "the browser could not start: {FILE} in its profile has version {version}, and this release of Agora \
                 reads only version {VERSION}; use the newer release that wrote it"
            );
            Err(Error::new(Code::Unavailable, message))
        }
        Ok(Membership { profile, .. }) => Ok(Some(profile)),
        Err(_) => Ok(Some(String::new())),
    }
}

/// Whether version 0.1 made the folder as a copy of this profile. It may also be of one that the workspace named before.
async fn is_earlier_copy(member: &Member, runner: &Runner) -> io::Result<bool> {
    let Some(earlier) = member.earlier() else {
        return Ok(false);
    };
    let birth = folder::birth(&ThroughRunner(runner)).await?;
    Ok(birth.is_some() && (earlier.birth == birth || earlier.birth.is_none()))
}

/// Returns once the keeper has the logins that were made in the copy. A damaged part does not cost the others.
async fn offer_earlier_copy(member: &Member, runner: &Runner) -> Result<()> {
    let folder = ThroughRunner(runner);
    for logins in [cookies::read(&folder).await, folder::items(&folder).await] {
        match logins {
            Ok(logins) => member.fill_in(logins),
            Err(error) => tracing::warn!(%error, "could not read some logins of version 0.1"),
        }
    }
    for origin in databases::origins(&folder).await.unwrap_or_default() {
        match send(member, runner, &origin, Written::InEarlierCopy).await {
            Err(error) if error.code == Code::Unavailable => return Err(error),
            Err(error) => {
                tracing::warn!(%error, origin, "could not share an IndexedDB of version 0.1")
            }
            Ok(_) => {}
        }
    }
    member.save().await?;
    member.until_sent(SENDING_LIMIT).await
}

/// Notes what the folder from version 0.1 holds, so that whatever has changed since is replaced before a page loads.
async fn note_earlier_sites(runner: &Runner) -> Result<()> {
    let folder = ThroughRunner(runner);
    let mut by_origin: BTreeMap<String, Logins> = BTreeMap::new();
    for (key, value) in folder::items(&folder).await.unwrap_or_default() {
        let origin = key.origin().unwrap_or_default().to_owned();
        by_origin.entry(origin).or_default().insert(key, value);
    }
    for origin in databases::origins(&folder).await.unwrap_or_default() {
        by_origin.entry(origin).or_default();
    }
    let mut sites = Sites::open(runner).await?;
    for (origin, items) in by_origin {
        let site = sites.edit(&origin);
        site.items = Some(fingerprint(&items));
        site.database = Some(unknown_version());
    }
    Ok(sites.save(runner).await?)
}
