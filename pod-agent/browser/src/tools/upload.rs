//! Giving files to a page.

use std::path::Path;

use agora_api::Error;
use agora_api::tools::browser::Upload;
use agora_runner::{Root, Runner};
use chromiumoxide_cdp::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use serde_json::json;

use super::pointer::Target;
use super::{Turn, optional_ref};
use crate::chromium::events::Chooser;
use crate::fault::{Fault, Outcome};
use crate::page::{Action, Press, Report};
use crate::text::clip;

const MAX_FILES: usize = 100;

impl Turn<'_> {
    pub(super) async fn upload(&mut self, call: Upload) -> Outcome<Report> {
        let target = optional_ref(call.r#ref.as_ref())?;
        let mut request = SetFileInputFilesParams::new(resolve(&self.shared.runner, &call.files).await?);
        let mut chooser = self.page.activity().chooser.clone();
        let check_count = |chooser: &Option<(String, Chooser)>| match chooser {
            Some((_, chooser)) if chooser.mode == "selectSingle" && call.files.len() > 1 => {
                Err(Fault::refused("The page asks for only one file."))
            }
            _ => Ok(()),
        };
        if target.is_none() {
            // An action forgets the open chooser, and the caller will want to try again.
            check_count(&chooser)?;
        }
        let (cursor, mut action) = (self.cursor, self.action());
        let world = target.map(|target| action.world_of(target)).transpose()?;
        action.begin().await?;
        if let Some((target, world)) = target.zip(world.as_ref()) {
            let input = world.handle("fileInput", json!({ "ref": target, "count": call.files.len() })).await?;
            request.object_id = input.map(Into::into);
            if request.object_id.is_none() {
                Target::Ref(target).click(&mut action, cursor, Press::PLAIN).await?;
                action.settle().await?;
                chooser = action.page.activity().chooser.clone();
                check_count(&chooser)?;
            }
        }
        let session = match (&request.object_id, world, chooser) {
            (Some(_), Some(world), _) => world.session,
            (.., Some((session, chooser))) if chooser.backend_node_id.is_some() => {
                request.backend_node_id = chooser.backend_node_id.map(BackendNodeId::new);
                action.page.session.child(&session)
            }
            (_, Some(_), _) => return Err(Fault::refused("The ref was clicked, but it did not ask for a file.")),
            _ => {
                return Err(Fault::refused(
                    "The page is not asking for a file. Give the ref of its file input or button.",
                ));
            }
        };
        action.page.update(|activity| activity.chooser = None);
        Action::landed(action.page.attend(session.send(request)).await)?;
        action.finish(format!("Gave the page {}.", clip(&call.files.join(", "), 300))).await
    }
}

/// The files' real paths. The runner refuses any that leads out of the home folder.
async fn resolve(runner: &Runner, files: &[String]) -> Outcome<Vec<String>> {
    if files.is_empty() || files.len() > MAX_FILES {
        return Err(Fault::invalid(format!("files must name 1 to {MAX_FILES} files in the home folder")));
    }
    let mut paths = Vec::new();
    for file in files {
        let path = Path::new(file);
        let path = path.strip_prefix(runner.path(Root::Home)).or(path.strip_prefix("~")).unwrap_or(path);
        let failed = |error| Error::io(format!("cannot upload {:?} from the home folder", clip(file, 200)), &error);
        if runner.describe(Root::Home, path).await.map_err(failed)?.folder {
            return Err(Fault::invalid(format!("{:?} is not a file", clip(file, 200))));
        }
        paths.push(runner.resolve(Root::Home, path).await.map_err(failed)?.to_string_lossy().into_owned());
    }
    Ok(paths)
}
