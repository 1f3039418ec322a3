//! The ways in for tool calls: one alone, or several as steps.

use agora_api::tools::browser::BrowserCall;
use agora_api::{Code, CursorId, Error, Result, TabId, ToolOutput};
use agora_outline::{Ref, Target};
use agora_runner::Root;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::steps::Run;
use crate::tools::{self, Caller};
use crate::{Browser, CALL_LIMIT};

impl Browser {
    /// Runs a tool, which may upload from and save to `files`. Dropping the future sends no more input; see [`Self::interrupt`].
    pub async fn call(
        &self,
        cursor: &CursorId,
        call: BrowserCall,
        files: Root,
    ) -> Result<ToolOutput> {
        let caller = Caller {
            cursor,
            files,
            step: None,
        };
        self.perform(caller, call).await
    }

    /// Makes a call as the next step of `run`. What it changes on the page is told with the run's reply.
    pub async fn step(
        &self,
        cursor: &CursorId,
        call: BrowserCall,
        files: Root,
        run: &mut Run,
    ) -> Result<ToolOutput> {
        let findings = Mutex::new(run.next());
        let caller = Caller {
            cursor,
            files,
            step: Some(&findings),
        };
        run.tab = call.tab();
        run.ends_in_choice = match &call {
            BrowserCall::Snapshot(call) => call.save.is_some() || call.r#ref.is_some(),
            call => matches!(call, BrowserCall::Find(_)),
        };
        let mut output = self.perform(caller, call).await?;
        run.add(&mut output, findings.into_inner());
        Ok(output)
    }

    /// The one control of a tab that a step's target describes.
    pub async fn find(
        &self,
        cursor: &CursorId,
        tab: Option<TabId>,
        target: &Target,
    ) -> Result<Ref> {
        Box::pin(tools::steps::find(
            &self.0,
            Caller::reading(cursor),
            tab,
            target,
        ))
        .await
    }

    /// `stop` says where and why the steps stopped, if they did.
    pub async fn reply_to_steps(
        &self,
        cursor: &CursorId,
        run: Run,
        stop: Option<&str>,
    ) -> ToolOutput {
        let text = Box::pin(tools::steps::reply(
            &self.0,
            Caller::reading(cursor),
            &run,
            stop,
        ))
        .await;
        run.into_output(text)
    }

    async fn perform(&self, caller: Caller<'_>, call: BrowserCall) -> Result<ToolOutput> {
        let late = || {
            Error::new(
                Code::Timeout,
                "the browser did not finish in time; look at the page before repeating",
            )
        };
        let calling = async {
            if let Some(sharing) = self.0.ready().and_then(|chromium| chromium.sharing.clone()) {
                sharing.catch_up_after_standstill().await;
            }
            Box::pin(tools::call(&self.0, caller, call)).await
        };
        timeout(CALL_LIMIT, calling).await.map_err(|_| late())?
    }

    /// The existing tab that a call would act on.
    pub fn target(&self, cursor: &CursorId, call: &BrowserCall) -> Option<TabId> {
        match call {
            BrowserCall::Open(_) | BrowserCall::Tabs(_) => None,
            _ => call.tab().or_else(|| self.0.tabs.lock().current(cursor)),
        }
    }
}
