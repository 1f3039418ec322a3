//! Shares IndexedDB, as the files of one origin at a time. Chromium must not have those open.
//!
//! Files keep what no script can read out, such as a key that may not be exported. But opening a database changes its
//! files too, so an origin is sent only if Chromium has told of a write.

use agora_api::{Error, Result};
use agora_profile::folder::databases;
use agora_profile::{File, Fingerprint, Key, Member, Value, Written};
use agora_runner::{Root, Runner};

use super::folder::ThroughRunner;
use super::sites::Sites;
use crate::fault::Outcome;

/// An origin that cannot be sent stays marked as written, so it is tried again and is not replaced meanwhile.
pub async fn send_written(member: &Member, runner: &Runner, sites: &mut Sites) {
    for origin in sites.origins() {
        let site = sites.get(&origin);
        let Some(at) = site.written_at else {
            continue;
        };
        match send(member, runner, &origin, Written::At(at, site.database)).await {
            Ok(sent) => {
                let site = sites.edit(&origin);
                site.database = sent.as_ref().map(Fingerprint::of);
                site.written_at = None;
            }
            Err(error) => {
                tracing::warn!(%error, origin, "this site's IndexedDB stays in this workspace");
                member.note_unshared(&Key::database(&origin), &error.message);
            }
        }
        if let Err(error) = sites.save(runner).await {
            tracing::warn!(%error, origin, "this site's IndexedDB will be offered again");
        }
    }
}

pub async fn send(
    member: &Member,
    runner: &Runner,
    origin: &str,
    written: Written,
) -> Result<Option<Value>> {
    let files = databases::read(&ThroughRunner(runner), origin).await;
    let files = files.map_err(|error| Error::io("could not send it", &error))?;
    member.send_database(origin, files, written).await
}

/// Gives the origin the profile's version of its databases, unless it has that or has unsent writes.
pub async fn take(
    member: &Member,
    runner: &Runner,
    sites: &mut Sites,
    origin: &str,
) -> Outcome<()> {
    let site = sites.get(origin);
    let (Some(wanted), Some(stem)) = (member.database(origin), databases::stem(origin)) else {
        return Ok(());
    };
    let version = wanted.as_ref().map(Fingerprint::of);
    if site.written_at.is_some() || site.database == version {
        return Ok(());
    }
    let files = wanted.as_ref().map_or(&[][..], Value::files);
    let contents = member.fetch_files(files).await?;

    // After a kill from here on, the files are of no version, and are replaced again.
    sites.edit(origin).database = Some(unknown_version());
    sites.save(runner).await?;
    let replaced = async {
        for suffix in File::FOLDER_SUFFIXES {
            runner
                .remove(Root::Profile, format!("{stem}{suffix}"))
                .await?;
        }
        for (file, contents) in files.iter().zip(contents) {
            runner
                .write(Root::Profile, format!("{stem}{}", file.suffix), contents)
                .await?;
        }
        Ok(())
    };
    replaced
        .await
        .map_err(|error| Error::io("could not store the site's IndexedDB", &error))?;
    sites.edit(origin).database = version;
    sites.save(runner).await
}

/// It differs from every version that the profile can have.
pub fn unknown_version() -> Fingerprint {
    Fingerprint::of_bytes(b"")
}
