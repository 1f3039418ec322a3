//! Who meets a page's requests for Chromium's prompts.
//!
//! From a tool's action on a tab until the next input through the display, agents *drive* the tab: its documents run
//! `page/refuse.ts`, and its requests for files come to us. At any other time the page is untouched, and whoever is
//! at the screen gets the real prompts.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, RemoveScriptToEvaluateOnNewDocumentParams,
    ScriptIdentifier, SetInterceptFileChooserDialogParams,
};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tokio::time::timeout;

use super::Page;
use crate::chromium::cdp::Session;

const INSTALL: &str = concat!(
    "(() => {",
    include_str!(concat!(env!("OUT_DIR"), "/refuse.js")),
    "agora.install(); })()"
);
const UNINSTALL: &str = "performance.dispatchEvent(new Event('agora-hand-over'))";
/// A page that is slower than this is handed over as soon as its script ends.
const HAND_OVER_LIMIT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Driving {
    pub is_acting: bool,
    /// The script that each session runs, by the session's id. It is empty unless the tab is driven.
    scripts: HashMap<String, Script>,
}

/// A script that runs in a session's documents, now and whenever one is made.
struct Script {
    session: Session,
    id: BoxFuture<'static, Option<ScriptIdentifier>>,
}

impl Script {
    fn add(session: &Session, source: &str) -> Self {
        let added = session.send(AddScriptToEvaluateOnNewDocumentParams {
            run_immediately: Some(true),
            ..AddScriptToEvaluateOnNewDocumentParams::new(source)
        });
        Self {
            session: session.clone(),
            id: added
                .map(|reply| reply.ok().map(|reply| reply.identifier))
                .boxed(),
        }
    }

    async fn remove(self) {
        if let Some(id) = self.id.await {
            self.session
                .post(RemoveScriptToEvaluateOnNewDocumentParams::new(id));
        }
    }
}

impl Driving {
    pub fn is_driven(&self) -> bool {
        !self.scripts.is_empty()
    }

    pub fn include(&mut self, session: &Session) {
        self.scripts.entry(session.id().into()).or_insert_with(|| {
            session.post(SetInterceptFileChooserDialogParams::new(true));
            Script::add(session, INSTALL)
        });
    }

    pub fn forget(&mut self, session: &str) {
        self.scripts.remove(session);
    }
}

impl Page {
    pub fn is_driven(&self) -> bool {
        self.driving.lock().is_driven()
    }

    pub(super) fn drive(&self) {
        let mut driving = self.driving.lock();
        for session in self.sessions() {
            driving.include(&session);
        }
    }

    /// Leaves Chromium's prompts to whoever is at the screen, unless a tool is acting on the tab now.
    pub async fn hand_over(&self) {
        let mut removals = Vec::new();
        {
            let mut driving = self.driving.lock();
            if driving.is_acting {
                return;
            }
            for (_, script) in driving.scripts.drain() {
                script
                    .session
                    .post(SetInterceptFileChooserDialogParams::new(false));
                let undoing = Script::add(&script.session, UNINSTALL);
                removals.push(tokio::spawn(async move {
                    script.remove().await;
                    undoing.remove().await;
                }));
            }
        }
        drop(timeout(HAND_OVER_LIMIT, join_all(removals)).await);
    }
}
