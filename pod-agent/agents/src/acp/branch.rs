//! Returns the checkout to the branch that a session worked on, before that session is resumed.

use agora_api::{Code, Error, Result};

use crate::context::Context;
use crate::git::Git;

/// Whether the checkout has to be switched. Refuses if that cannot be done, or would move or lose anyone's work.
pub async fn needs_switch(git: &Git, branch: &str) -> Result<bool> {
    if git.branch().await.as_deref() == Some(branch) {
        return Ok(false);
    }
    let refusal = |why: String| {
        let message = format!("this session worked on the branch {branch}, {why}");
        Err(Error::new(Code::Conflict, message))
    };
    let reference = format!("refs/heads/{branch}");
    if git.commit(&reference).await?.is_none() {
        return refusal("which no longer exists; start a new session".into());
    }
    let holder = ["for-each-ref", "--format=%(worktreepath)", &reference];
    let holder = git.run("look for the branch", &holder).await?;
    if !holder.is_empty() {
        return refusal(format!("which is checked out in {holder}"));
    }
    match git.unsaved_work(false).await? {
        Some(work) => refusal(format!(
            "but the checkout is elsewhere and has {work}; commit or remove them first"
        )),
        None => Ok(true),
    }
}

/// Call once no session runs. It checks again, since the earlier session may have written until it was stopped.
pub async fn return_to(context: &Context, git: &Git, branch: &str) -> Result<()> {
    if needs_switch(git, branch).await? {
        context.remove_abandoned_locks(git).await;
        let switch = ["switch", "--quiet", "--no-overwrite-ignore", "--", branch];
        git.run(&format!("switch to branch {branch}"), &switch)
            .await?;
    }
    Ok(())
}
