//! Gives a server the name and password that an agent supplied for it.
//!
//! Chromium lets a debugger answer only for requests that it intercepts, which slows them. So interception begins
//! once there is something to give, and covers that one origin.

use std::collections::VecDeque;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse as Answer, ContinueWithAuthParams,
    EnableParams, RequestPattern,
};
use futures::FutureExt;
use futures::future::join_all;

use super::Page;
use crate::chromium::cdp::Session;
use crate::chromium::events::Challenged;
use crate::fault::Outcome;

const MAX_ANSWERED: usize = 256;

pub struct Credentials {
    origin: String,
    name: String,
    password: String,
    /// The latest requests that were given them.
    answered: VecDeque<String>,
}

impl Page {
    pub async fn offer_credentials(&self, origin: &str, name: &str, password: &str) -> Outcome<()> {
        let (name, password) = (name.to_owned(), password.to_owned());
        *self.credentials.lock() = Some(Credentials {
            origin: origin.into(),
            name,
            password,
            answered: VecDeque::new(),
        });
        let pattern = RequestPattern {
            url_pattern: Some(format!("{origin}/*")),
            ..RequestPattern::default()
        };
        let intercept = EnableParams {
            patterns: Some(vec![pattern]),
            handle_auth_requests: Some(true),
        };
        let replies: Vec<_> = self
            .sessions()
            .iter()
            .map(|session| session.send(intercept.clone()))
            .collect();
        self.attend(join_all(replies).map(Ok)).await.map(drop)
    }

    pub fn answer_challenge(
        &self,
        session: &Session,
        Challenged {
            request_id,
            auth_challenge,
        }: Challenged,
    ) {
        let mut credentials = self.credentials.lock();
        // A second challenge to one request means that they are wrong.
        credentials.take_if(|known| known.answered.contains(&request_id));
        let is_server = auth_challenge.source.as_deref() != Some("Proxy");
        let answer = match credentials
            .as_mut()
            .filter(|known| is_server && known.origin == auth_challenge.origin)
        {
            Some(known) => {
                if known.answered.len() == MAX_ANSWERED {
                    known.answered.pop_front();
                }
                known.answered.push_back(request_id.clone());
                AuthChallengeResponse {
                    response: Answer::ProvideCredentials,
                    username: Some(known.name.clone()),
                    password: Some(known.password.clone()),
                }
            }
            None => AuthChallengeResponse::new(Answer::Default),
        };
        session.post(ContinueWithAuthParams::new(request_id, answer));
    }
}
