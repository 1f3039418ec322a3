//! Answers a server that demands a name and password.
//!
//! Chromium lets a debugger answer only for requests that it intercepts, which slows them. So interception begins
//! once there is something to give, and covers that one origin.

use std::collections::VecDeque;

use agora_api::{CredentialUse, CursorId};
use agora_credentials::Reference;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse as Answer, ContinueWithAuthParams,
    DisableParams, EnableParams, RequestPattern,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::ResourceType;
use jiff::Timestamp;
use url::Url;

use super::Page;
use crate::chromium::cdp::Session;
use crate::chromium::events::Challenged;
use crate::credentials::DevTools;

const MAX_ANSWERED: usize = 256;

#[derive(Clone)]
pub enum Login {
    Given {
        name: String,
        password: String,
    },
    /// One of the workspace's credentials. Its values are looked up at each challenge.
    Stored {
        cursor: CursorId,
        name: String,
    },
}

/// Which of an origin's requests get an answer.
#[derive(Clone, Copy)]
pub enum Covering {
    All,
    Documents,
}

pub struct Offer {
    origin: String,
    login: Login,
    covering: Covering,
    /// The latest requests that were given it.
    answered: VecDeque<String>,
}

impl Offer {
    fn interception(&self) -> EnableParams {
        let pattern = RequestPattern {
            url_pattern: Some(format!("{}/*", self.origin)),
            resource_type: match self.covering {
                Covering::All => None,
                Covering::Documents => Some(ResourceType::Document),
            },
            request_stage: None,
        };
        EnableParams {
            patterns: Some(vec![pattern]),
            handle_auth_requests: Some(true),
        }
    }
}

pub fn intercept_nothing() -> EnableParams {
    EnableParams {
        patterns: Some(Vec::new()),
        handle_auth_requests: None,
    }
}

impl Page {
    /// It counts for requests that start after this call. Those of the present document need [`Self::renew_interception`].
    pub fn offer_login(&self, origin: &str, login: Login, covering: Covering) {
        let offer = Offer {
            origin: origin.into(),
            login,
            covering,
            answered: VecDeque::new(),
        };
        self.session.post(offer.interception());
        *self.offer.lock() = Some(offer);
    }

    /// Chromium now answers by itself, so a stored login needs no more interception.
    pub fn withdraw_stored_login(&self) {
        let is_stored = |offer: &mut Offer| matches!(offer.login, Login::Stored { .. });
        let withdrawn = self.offer.lock().take_if(is_stored);
        if withdrawn.is_some() {
            self.end_own_interception();
        }
    }

    /// Has the page's documents take up all the interception that is on now, the whole browser's included.
    /// Chromium does that before it reads the next command.
    pub fn renew_interception(&self) {
        let own = self.offer.lock().as_ref().map(Offer::interception);
        for session in self.sessions() {
            session.post(own.clone().unwrap_or_else(intercept_nothing));
        }
    }

    /// Turns off what [`Self::renew_interception`] had to turn on. The whole browser's interception stays.
    pub fn end_own_interception(&self) {
        if self.offer.lock().is_none() {
            for session in self.sessions() {
                session.post(DisableParams::default());
            }
        }
    }

    pub fn answer_challenge(&self, session: &Session, challenged: Challenged, tools: &DevTools) {
        let login = self.login_for(&challenged);
        let is_stored = matches!(login, Some(Login::Stored { .. }));
        let given = login.and_then(|login| self.read(login, &challenged.auth_challenge.origin));
        let answer = match given {
            Some((name, password)) => {
                if is_stored {
                    tools.ban();
                }
                AuthChallengeResponse {
                    response: Answer::ProvideCredentials,
                    username: Some(name),
                    password: Some(password),
                }
            }
            None => AuthChallengeResponse::new(Answer::Default),
        };
        session.post(ContinueWithAuthParams::new(challenged.request_id, answer));
    }

    fn login_for(&self, challenged: &Challenged) -> Option<Login> {
        let (request, challenge) = (&challenged.request_id, &challenged.auth_challenge);
        let mut offer = self.offer.lock();
        // A second challenge to one request means that the login is wrong.
        offer.take_if(|offer| offer.answered.contains(request));
        let is_server = challenge.source.as_deref() != Some("Proxy");
        let offer = offer
            .as_mut()
            .filter(|offer| is_server && offer.origin == challenge.origin)?;
        if offer.answered.len() == MAX_ANSWERED {
            offer.answered.pop_front();
        }
        offer.answered.push_back(request.clone());
        Some(offer.login.clone())
    }

    fn read(&self, login: Login, origin: &str) -> Option<(String, String)> {
        let (cursor, name) = match login {
            Login::Given { name, password } => return Some((name, password)),
            Login::Stored { cursor, name } => (cursor, name),
        };
        let (shared, url) = (self.shared.upgrade()?, Url::parse(origin).ok()?);
        let [username, password] = Reference::login_of(&name);
        let look_up = |reference| {
            let value = shared
                .keyring
                .value_for(&cursor, reference, &url, Timestamp::now());
            value.ok().map(|value| value.text)
        };
        let login = look_up(&username).zip(look_up(&password))?;
        shared.note_use(&cursor, &password, &url, CredentialUse::HttpAuthentication);
        Some(login)
    }
}
