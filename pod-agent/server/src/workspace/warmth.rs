//! Keeps the browser ready for as long as the workspace waits in a pool.

use std::time::Duration;

use agora_api::Result;
use agora_api::link::Warmth;
use agora_browser::Browser;
use tokio::sync::watch;

use super::LatestDeclared;

/// A browser that has crashed, or failed to start, is started again within this long.
const RECHECK: Duration = Duration::from_secs(5);

pub(super) async fn keep_warm(
    browser: Browser,
    mut declared: LatestDeclared,
    warmth: watch::Sender<Warmth>,
) {
    while declared.wait_for(|it| it.waits_in_pool).await.is_ok() {
        let outcome = warm_up(&browser).await;
        let latest = Warmth {
            is_warm: outcome.is_ok(),
            problem: outcome.err().map(|error| error.message),
            is_used: false,
        };
        if *warmth.borrow() != latest {
            warmth.send_replace(latest);
        }
        tokio::time::sleep(RECHECK).await;
    }
}

async fn warm_up(browser: &Browser) -> Result<()> {
    browser.warm_up().await?;
    browser.open_blank_tab().await
}
