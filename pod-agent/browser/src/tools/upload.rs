//! Giving files to a page.

use agora_api::tools::browser::Upload;
use agora_outline::clip;
use agora_runner::Root;

use super::pointer::Target;
use super::{Turn, optional_ref};
use crate::fault::{Fault, Outcome};
use crate::page::{Action, Handle, Press, Purpose, Ref, Report, Takes};

pub mod sources;

use self::sources::Source;

impl Turn<'_> {
    pub(super) async fn upload(&mut self, call: Upload, root: Root) -> Outcome<Report> {
        let target = optional_ref(call.r#ref.as_ref())?;
        let sources = sources::resolve(&self.shared.runner, root, &call.files).await?;
        let names = clip(&call.files.join(", "), 300).into_owned();
        let (cursor, mut action) = (self.caller.cursor, self.action());
        let page = action.page;
        let input = match target {
            None => {
                let input = Handle::of_chooser(page).await?.ok_or_else(|| {
                    Fault::refused("The page is not asking for a file. Give the ref of its file input or button.")
                })?;
                // An action forgets the page's request, and a caller who is refused will want to try again.
                check_fit(&input.takes().await?, &sources)?;
                action.begin().await?;
                input
            }
            Some(target) => {
                let world = action.world_of(target)?;
                action.begin().await?;
                let request = serde_json::json!({ "ref": target, "count": sources.len() });
                let mut input = world
                    .handle("fileInput", request)
                    .await?
                    .map(|id| Handle::new(page, &world, id));
                if input.is_none() {
                    Target::Ref(target)
                        .click(&mut action, cursor, Press::PLAIN)
                        .await?;
                    action.settle().await?;
                    input = Handle::of_chooser(page).await?;
                }
                let Some(input) = input else {
                    let label = drop_on(&mut action, target, &sources).await?;
                    return action.finish(format!("Dropped {names} on {label}.")).await;
                };
                check_fit(&input.takes().await?, &sources)?;
                input
            }
        };
        page.update(|activity| activity.chooser = None);
        if let [
            Source {
                path,
                is_folder: true,
            },
        ] = &sources[..]
        {
            if !input.give_folder(path.clone()).await? {
                return Err(Fault::refused(format!(
                    "The page got nothing, as {names} holds no file that it can read."
                )));
            }
        } else {
            input.give_files(paths(&sources)).await?;
        }
        action.finish(format!("Gave the page {names}.")).await
    }
}

fn paths(sources: &[Source]) -> Vec<String> {
    sources.iter().map(|source| source.path.clone()).collect()
}

fn check_fit(takes: &Takes, sources: &[Source]) -> Outcome<()> {
    let has_folder = sources.iter().any(|source| source.is_folder);
    let complaint = if takes.is_folder {
        (!has_folder || sources.len() > 1).then_some("The page asks for one folder.")
    } else if has_folder {
        Some("The page asks for files, and a folder is not a file.")
    } else {
        (!takes.is_multiple && sources.len() > 1).then_some("The page asks for only one file.")
    };
    complaint.map_or(Ok(()), |complaint| Err(Fault::refused(complaint)))
}

/// Drops the files on a ref whose click asked for none, and returns its label.
async fn drop_on(action: &mut Action<'_>, target: Ref, sources: &[Source]) -> Outcome<String> {
    const CLICKED: &str = "No file was given. The ref was clicked, but it did not ask for a file";
    let aim = action.aim(target, Purpose::Point).await;
    let aim = aim.map_err(|fault| {
        Fault::refused(format!("{CLICKED}. Then: {}", action.page.explain(fault)))
    })?;
    let world = action.world_of(target)?;
    let element = world
        .handle("resolve", target)
        .await?
        .ok_or_else(|| Fault::stale(target))?;
    if !Handle::new(action.page, &world, element)
        .drop_files(&world, aim.point, paths(sources))
        .await?
    {
        return Err(Fault::refused(format!(
            "{CLICKED}, and it takes none by a drop."
        )));
    }
    Ok(aim.label)
}
