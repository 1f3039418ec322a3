//! Asking Kubernetes whose token this is, and what they may do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agora_api::token::{TokenHash, invalid_token};
use agora_api::{Code, Error, Result};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec};
use kube::api::PostParams;
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::memo::Memo;
use super::{Access, Scope};
use crate::gateway::ask_kubernetes;
use crate::metrics;

const REVIEWS_AT_ONCE: usize = 16;
const QUEUE_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<BTreeMap<String, Vec<String>>>,
}

impl User {
    /// A service account's own.
    pub fn namespace(&self) -> Option<&str> {
        Some(
            self.name
                .strip_prefix("system:serviceaccount:")?
                .split_once(':')?
                .0,
        )
    }
}

/// The two kinds of review queue apart, so that a flood of made-up tokens does not hold up people who are signed in.
pub struct Reviews {
    kube: Client,
    audiences: Vec<String>,
    users: Memo<TokenHash, Option<Arc<User>>>,
    token_turns: Semaphore,
    decisions: Memo<(Arc<User>, Access, Scope), bool>,
    access_turns: Semaphore,
}

impl Reviews {
    pub fn new(kube: Client, audiences: Vec<String>) -> Self {
        let turns = || Semaphore::new(REVIEWS_AT_ONCE);
        Self {
            kube,
            audiences,
            users: Memo::new(),
            token_turns: turns(),
            decisions: Memo::new(),
            access_turns: turns(),
        }
    }

    pub async fn user(&self, token: &str) -> Result<Arc<User>> {
        if token.is_empty() {
            return Err(invalid_token());
        }
        self.users
            .get(TokenHash::of(token), self.review_token(token))
            .await?
            .ok_or_else(invalid_token)
    }

    pub async fn allows(&self, user: &Arc<User>, access: Access, scope: &Scope) -> Result<bool> {
        self.decisions
            .get(
                (user.clone(), access, scope.clone()),
                self.review_access(user, access, scope),
            )
            .await
    }

    async fn review_token(&self, token: &str) -> Result<Option<Arc<User>>> {
        let audiences = Some(self.audiences.clone()).filter(|audiences| !audiences.is_empty());
        let review = TokenReview {
            spec: TokenReviewSpec {
                token: Some(token.into()),
                audiences,
            },
            ..Default::default()
        };
        let reviews = Api::all(self.kube.clone());
        let params = PostParams::default();
        let review = in_turn(
            &self.token_turns,
            "check the token",
            reviews.create(&params, &review),
        )
        .await?;
        Ok(review
            .status
            .and_then(|status| authenticated(status, &self.audiences))
            .map(Arc::new))
    }

    async fn review_access(&self, user: &User, access: Access, scope: &Scope) -> Result<bool> {
        let spec = SubjectAccessReviewSpec {
            user: Some(user.name.clone()),
            groups: Some(user.groups.clone()),
            uid: user.uid.clone(),
            extra: user.extra.clone(),
            resource_attributes: Some(access.attributes(scope)),
            non_resource_attributes: None,
        };
        let review = SubjectAccessReview {
            spec,
            ..Default::default()
        };
        let reviews = Api::all(self.kube.clone());
        let params = PostParams::default();
        let review = in_turn(
            &self.access_turns,
            "check access",
            reviews.create(&params, &review),
        )
        .await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}

/// Whatever goes wrong is no verdict on the caller.
async fn in_turn<T>(
    turns: &Semaphore,
    step: &str,
    review: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    let Ok(_turn) = tokio::time::timeout(QUEUE_TIME, turns.acquire()).await else {
        metrics::SHED.with_label_values(&["reviews"]).inc();
        return Err(Error::new(
            Code::LimitReached,
            format!("the gateway is too busy to {step}; try again shortly"),
        ));
    };
    ask_kubernetes(step, review).await.map_err(|error| Error {
        code: Code::Unavailable,
        ..error
    })
}

/// An authenticator that knows nothing of audiences accepts a token meant for anyone, so the reply has to name ours.
fn authenticated(status: TokenReviewStatus, audiences: &[String]) -> Option<User> {
    let is_for_us = audiences.is_empty()
        || status
            .audiences
            .iter()
            .flatten()
            .any(|named| audiences.contains(named));
    if status.authenticated != Some(true) || !is_for_us {
        return None;
    }
    let user = status.user?;
    Some(User {
        name: user.username?,
        groups: user.groups.unwrap_or_default(),
        uid: user.uid,
        extra: user.extra,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_token_for_another_audience_is_refused_even_if_the_api_server_accepts_it() {
        let status = |audience| {
            from_value(json!({"authenticated": true, "user": {"username": "ana"}, "audiences": [audience]})).unwrap()
        };
        assert!(authenticated(status("agora"), &["agora".into()]).is_some());
        assert!(
            authenticated(status("https://kubernetes.default.svc"), &["agora".into()]).is_none()
        );
    }
}
