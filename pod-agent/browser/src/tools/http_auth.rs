//! Signing in to a server that demands a name and password.

use agora_api::limits::check_size;
use url::Url;

use super::Turn;
use crate::fault::{Fault, Outcome};
use crate::page::{Covering, Login, Report, SignIn};

const MAX_LOGIN_BYTES: usize = 4096;

impl Turn<'_> {
    /// Answers with `text`, or without that, with a credential of the caller's.
    pub(super) async fn sign_in(
        &mut self,
        demand: SignIn,
        text: Option<String>,
    ) -> Outcome<Report> {
        let text = text.unwrap_or_default();
        check_size("text", &text, MAX_LOGIN_BYTES)?;
        let login = match text.split_once(':') {
            Some((name, password)) => Some(Login::Given {
                name: name.into(),
                password: password.into(),
            }),
            None => self.stored_login(&demand).filter(|_| text.is_empty()),
        };
        let login =
            login.ok_or_else(|| Fault::invalid("to sign in, give text as \"name:password\""))?;
        let what = self.offer(&demand, login);
        if demand.is_for_page && !self.page.activity().is_submitted {
            return self.reload_with(&demand, &what).await;
        }
        let mut action = self.action();
        action.begin_unseen();
        action.finish(to_repeat(&demand, &what)).await
    }

    /// If an action has met a demand for which the caller has a credential, this answers it, once.
    pub(super) async fn sign_in_unasked(&mut self, mut report: Report) -> Outcome<Report> {
        let demand = self.page.activity().sign_in.clone();
        let demand = demand.filter(|demand| !demand.is_answered);
        let Some((login, demand)) = demand.and_then(|it| Some((self.stored_login(&it)?, it)))
        else {
            return Ok(report);
        };
        let what = self.offer(&demand, login);
        // A page that has only just arrived has nothing in it to lose.
        let may_reload = demand.is_for_page || report.is_new_document();
        if may_reload && !self.page.activity().is_submitted {
            let mut reloaded = self.reload_with(&demand, &what).await?;
            let signed_in = std::mem::replace(&mut reloaded.summary, report.summary);
            reloaded.notes.insert(0, signed_in);
            return Ok(reloaded);
        }
        report.notes.retain(|note| *note != demand.to_string());
        report.notes.push(to_repeat(&demand, &what));
        self.note_answered();
        Ok(report)
    }

    fn stored_login(&self, demand: &SignIn) -> Option<Login> {
        let url = Url::parse(&demand.origin).ok()?;
        Some(Login::Stored {
            cursor: self.caller.cursor.clone(),
            name: self.shared.keyring.login_for(self.caller.cursor, &url)?,
        })
    }

    /// Returns what a reply calls the login.
    fn offer(&self, demand: &SignIn, login: Login) -> String {
        let what = match &login {
            Login::Given { .. } => "the name and password".into(),
            Login::Stored { name, .. } => format!("{name}.username and {name}.password"),
        };
        self.page.offer_login(&demand.origin, login, Covering::All);
        self.page.renew_interception();
        what
    }

    async fn reload_with(&mut self, demand: &SignIn, what: &str) -> Outcome<Report> {
        let origin = &demand.origin;
        let mut report = self.reload(&format!("Gave {origin} {what}.")).await?;
        let again = self.page.activity().sign_in.clone();
        if again.is_some_and(|again| again.origin == *origin) {
            report.summary += " It refused them.";
            self.note_answered();
        } else if demand.is_for_page && self.page.activity().navigation.is_none() {
            self.page.withdraw_stored_login();
        }
        Ok(report)
    }

    /// Trying a wrong password again with every call could lock the account.
    fn note_answered(&self) {
        self.page.update(|activity| {
            if let Some(demand) = &mut activity.sign_in {
                demand.is_answered = true;
            }
        });
    }
}

fn to_repeat(demand: &SignIn, what: &str) -> String {
    let origin = &demand.origin;
    format!("{origin} will get {what} when it next asks. Repeat what needed them.")
}
