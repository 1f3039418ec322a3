//! Carries out the next step in answering a pod's request.

use agora_api::{Code, Error, link::Reply};
use agora_crds::annotation;
use serde_json::json;

use crate::{Controller, cluster, plan::requests::Answer, queue::Key};

pub enum Progress {
    Replied,
    /// An object was written, and the next step can be planned at once.
    Advanced,
    /// The request waits for another workspace, or for an object.
    Waiting,
}

impl Controller {
    pub(crate) async fn apply_answer(
        &self,
        asker: &Key,
        id: &str,
        answer: Answer,
    ) -> Result<Progress, cluster::Error> {
        let reply = match answer {
            Answer::Reply(reply) => reply,
            Answer::Wait => return Ok(Progress::Waiting),
            Answer::CreateWorkspace(workspace) => match self.cluster.create(&*workspace).await {
                Ok(_) => return Ok(Progress::Advanced),
                Err(error) => Err(for_the_pod(error)?),
            },
            Answer::CreateCursor(cursor) => match self.cluster.ensure(&*cursor).await {
                Ok(_) => return Ok(Progress::Advanced),
                Err(error) => Err(for_the_pod(error)?),
            },
            Answer::Wake(workspace) => {
                let wake = agora_api::token::random_secret();
                let patch = json!({"metadata": {"annotations": {annotation::WAKE: wake}}});
                match self.cluster.patch(&*workspace, patch).await {
                    Ok(_) => return Ok(Progress::Waiting),
                    Err(error) => Err(for_the_pod(error)?),
                }
            }
            Answer::Move(planned) => match self.move_cursors(asker, *planned).await? {
                Some(reply) => reply,
                None => return Ok(Progress::Waiting),
            },
        };
        if let Ok(Reply::Created(created)) = &reply {
            tracing::info!(target: "audit", workspace = %created.workspace.id, by = %asker, "an agent created a workspace and got a token");
        }
        if let Some(link) = self.links.get(asker) {
            link.reply(id.to_owned(), reply);
        }
        Ok(Progress::Replied)
    }
}

/// Turns the API server's refusal into the pod's reply. Any other error is passed on, for the queue to retry.
fn for_the_pod(error: cluster::Error) -> Result<Error, cluster::Error> {
    let code = match error.status() {
        Some(status) if status.is_invalid() => Code::InvalidArgument,
        Some(status) if status.is_forbidden() => Code::Forbidden,
        _ => return Err(error),
    };
    Ok(Error::new(code, error.to_string()))
}
