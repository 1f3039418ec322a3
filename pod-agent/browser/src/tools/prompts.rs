//! Answering a dialog.

use agora_api::tools::browser::Dialog;
use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;

use super::Turn;
use crate::fault::{Fault, Outcome};
use crate::page::Report;

impl Turn<'_> {
    pub(super) async fn answer(&mut self, Dialog { accept, text, .. }: Dialog) -> Outcome<Report> {
        let dialog =
            self.page.activity().dialog.clone().ok_or_else(|| Fault::refused("No dialog is open in this tab."))?;
        if text.is_some() && dialog.r#type != "prompt" {
            return Err(Fault::invalid(format!(
                "only a prompt takes text, and this dialog is of type {}",
                dialog.r#type
            )));
        }
        let mut action = self.action();
        action.begin_unseen();
        let answer = HandleJavaScriptDialogParams { accept, prompt_text: text.or(dialog.default_prompt) };
        action.page.session.send(answer).await?;
        action.finish(format!("{} the {}.", if accept { "Accepted" } else { "Dismissed" }, dialog.r#type)).await
    }
}
