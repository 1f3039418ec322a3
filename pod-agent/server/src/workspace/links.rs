//! The share links of a standalone workspace. In a cluster the gateway keeps them.

use agora_api::token::ViewerClaims;
use agora_api::{
    Code, Error, NewViewerToken, Result, ShareLink, no_share_link, withdrawn_share_link,
};
use jiff::Timestamp;

use super::{Mode, Workspace};

const LINKS: usize = 500;

impl Workspace {
    pub fn share_links(&self) -> Vec<ShareLink> {
        let now = Timestamp::now();
        self.ledger
            .read()
            .links
            .iter()
            .filter(|link| link.expires_at > now)
            .cloned()
            .collect()
    }

    pub async fn add_share_link(&self, request: &NewViewerToken) -> Result<ShareLink> {
        if !self.is_standalone() {
            return Err(Error::new(
                Code::Refused,
                "only the gateway makes share links",
            ));
        }
        self.check_is(&request.workspace)?;
        let now = Timestamp::now();
        let link = ShareLink::new(self.setup.id.clone(), request, "admin".into(), now)?;
        self.commit(|state| {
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

    pub async fn remove_share_link(&self, id: &str) -> Result<ShareLink> {
        self.commit(|state| {
            let index = state
                .links
                .iter()
                .position(|link| link.id == id)
                .ok_or_else(|| no_share_link(id))?;
            Ok(state.links.remove(index))
        })
        .await
    }

    /// Whoever replaces the admin token means to shut out all who had it.
    pub(super) fn end_links_of_earlier_admin(&self) {
        let Mode::Standalone { admin_token, .. } = &self.setup.mode else {
            return;
        };
        self.ledger.apply(|state| {
            if state.desk.admin_token.as_ref() != Some(admin_token) {
                state.desk.admin_token = Some(admin_token.clone());
                state.links.clear();
            }
        });
    }

    /// A pod gets a viewer token only from the gateway, which has checked its link and ends its streams.
    pub fn check_share_link(&self, claims: &ViewerClaims) -> Result<()> {
        if self.is_standalone()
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

    pub async fn share_link_withdrawn(self, claims: ViewerClaims) {
        let mut changes = self.ledger.applied();
        while self.check_share_link(&claims).is_ok() && changes.changed().await.is_ok() {}
    }
}
