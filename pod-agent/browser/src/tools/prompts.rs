//! Answering whatever a tab is asking: a page's dialog, a server's demand to sign in, one of Chromium's own prompts,
//! or a request for a file.

use agora_api::tools::browser::Dialog;
use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;

use super::Turn;
use crate::chromium::events;
use crate::fault::{Fault, Outcome};
use crate::page::{Action, CHOOSER_NOTE, Handle, Report};

impl Turn<'_> {
    pub(super) async fn answer(&mut self, Dialog { accept, text, .. }: Dialog) -> Outcome<Report> {
        let (dialog, sign_in) = {
            let activity = self.page.activity();
            (activity.dialog.clone(), activity.sign_in.clone())
        };
        if let Some(dialog) = dialog {
            return self.answer_page(dialog, accept, text).await;
        }
        match sign_in {
            Some(sign_in) if accept => self.sign_in(sign_in, text).await,
            Some(_) => self.decline_sign_in().await,
            None if self.page.is_covered().await => self.answer_chromium(accept).await,
            None => self.answer_chooser(accept).await,
        }
    }

    async fn answer_page(
        &mut self,
        dialog: events::Dialog,
        accept: bool,
        text: Option<String>,
    ) -> Outcome<Report> {
        if text.is_some() && dialog.r#type != "prompt" {
            return Err(Fault::invalid(format!(
                "only a prompt takes text, and this dialog is of type {}",
                dialog.r#type
            )));
        }
        let mut action = self.action();
        action.begin_unseen();
        let answer = HandleJavaScriptDialogParams {
            accept,
            prompt_text: text.or(dialog.default_prompt),
        };
        Action::landed(action.page.session.send(answer).await)?;
        action
            .finish(format!(
                "{} the {}.",
                if accept { "Accepted" } else { "Dismissed" },
                dialog.r#type
            ))
            .await
    }

    async fn decline_sign_in(&mut self) -> Outcome<Report> {
        let mut action = self.action();
        action.begin_unseen();
        if action.page.is_covered().await {
            action.page.dismiss_prompt().await?;
        }
        // Chromium now shows the server's own refusal, which comes with the same demand.
        action.settle().await?;
        action.page.update(|activity| activity.sign_in = None);
        action.report("Declined to sign in.").await
    }

    async fn answer_chromium(&mut self, accept: bool) -> Outcome<Report> {
        if accept {
            return Err(Fault::refused(
                "Only a person can accept Chromium's own prompt: call human_request, or dismiss it with accept=false.",
            ));
        }
        let mut action = self.action();
        action.begin_unseen();
        if !action.page.uncover().await? {
            action.page.check_reachable().await?;
        }
        action.finish("The page takes input again.").await
    }

    async fn answer_chooser(&mut self, accept: bool) -> Outcome<Report> {
        let mut action = self.action();
        let input = Handle::of_chooser(action.page).await?;
        let input = input.ok_or_else(|| Fault::refused("No dialog is open in this tab."))?;
        if accept {
            return Err(Fault::refused(CHOOSER_NOTE));
        }
        action.begin().await?;
        Action::landed(input.cancel().await)?;
        action.finish("Dismissed the request for a file.").await
    }
}
