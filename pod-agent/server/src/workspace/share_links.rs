//! The share links of a standalone workspace. In a cluster the gateway keeps them.

use std::sync::Arc;

use agora_api::token::ViewerClaims;
use agora_api::{
    Code, Error, NewViewerToken, Result, ShareLink, no_share_link, withdrawn_share_link,
};
use jiff::Timestamp;

use super::{Mode, Setup};
use crate::state::Ledger;

const LINKS: usize = 500;

#[derive(Clone)]
pub struct ShareLinks {
    setup: Arc<Setup>,
    ledger: Ledger,
}

impl ShareLinks {
    /// Whoever replaces the admin token means to shut out all who had it, so that ends every link.
    pub(super) fn open(setup: &Arc<Setup>, ledger: &Ledger) -> Self {
        if let Mode::Standalone { admin_token, .. } = &setup.mode {
            ledger.apply(|state| {
                if state.desktop.admin_token.as_ref() != Some(admin_token) {
                    state.desktop.admin_token = Some(admin_token.clone());
                    state.links.clear();
                }
            });
        }
        Self {
            setup: setup.clone(),
            ledger: ledger.clone(),
        }
    }

    pub fn list(&self) -> Vec<ShareLink> {
        let now = Timestamp::now();
        self.ledger
            .read()
            .links
            .iter()
            .filter(|link| link.expires_at > now)
            .cloned()
            .collect()
    }

    pub async fn add(&self, request: &NewViewerToken) -> Result<ShareLink> {
        if !self.setup.is_standalone() {
            return Err(Error::new(
                Code::Refused,
                "only the gateway makes share links",
            ));
        }
        self.setup.check_is(&request.workspace)?;
        let now = Timestamp::now();
        let link = ShareLink::new(self.setup.id.clone(), request, "admin".into(), now)?;
        self.ledger
            .commit(|state| {
                state.links.retain(|link| link.expires_at > now);
                if state.links.len() >= LINKS {
                    let message =
                        format!("there are {LINKS} live share links; end some, or let them expire");
                    return Err(Error::new(Code::LimitReached, message));
                }
                state.links.push(link.clone());
                Ok(link)
            })
            .await
    }

    pub async fn remove(&self, id: &str) -> Result<ShareLink> {
        self.ledger
            .commit(|state| {
                let index = state
                    .links
                    .iter()
                    .position(|link| link.id == id)
                    .ok_or_else(|| no_share_link(id))?;
                Ok(state.links.remove(index))
            })
            .await
    }

    /// A pod gets a viewer token only from the gateway, which has checked its link and ends its streams.
    pub fn check(&self, claims: &ViewerClaims) -> Result<()> {
        if self.setup.is_standalone()
            && !self
                .ledger
                .read()
                .links
                .iter()
                .any(|link| link.id == claims.link)
        {
            return Err(withdrawn_share_link());
        }
        Ok(())
    }

    pub async fn withdrawn(self, claims: ViewerClaims) {
        let mut changes = self.ledger.applied();
        while self.check(&claims).is_ok() && changes.changed().await.is_ok() {}
    }
}
