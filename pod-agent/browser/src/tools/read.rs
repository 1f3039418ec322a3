//! Snapshots, searching and waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::tools::browser::{Snapshot, Wait};
use agora_api::{Code, Error, Result, TabId};
use agora_outline::changes::changes;
use agora_outline::search::{contains, search, words_of};
use agora_outline::{Line, Place, clip};

use super::{Caller, Turn, optional_ref};
use crate::Shared;
use crate::fault::{Fault, Outcome};
use crate::page::{Activity, Reading, Report, Scope};

const MAX_QUERY: usize = 1000;
const MAX_WAIT: Duration = Duration::from_secs(45);
/// Style sheets and other frames change a page without any event in its own document.
const LOOK_AGAIN_MS: u64 = 400;
const GO_ON: &str = "Call again to go on waiting.";
const PARTIAL: &str = "Only part of the page could be read; a snapshot says where some is missing.";

/// What one look at the page found, during a wait.
enum Look {
    Over(String),
    NotYet { is_partial: bool },
}

impl Turn<'_> {
    pub(super) async fn snapshot(&mut self, call: Snapshot) -> Outcome<String> {
        if let Some(path) = call.save.as_deref().filter(|path| !path.is_empty()) {
            return self.save(path, optional_ref(call.r#ref.as_ref())?).await;
        }
        let boxes = call
            .boxes
            .then(|| self.view.sizes.scale(self.caller.cursor));
        let scope = Scope {
            root: optional_ref(call.r#ref.as_ref())?,
            boxes,
            ..Scope::default()
        };
        match call.page.unwrap_or(1) {
            0 => Err(Fault::invalid("page counts from 1")),
            1 => self.first_part(scope).await,
            number => self.later_part(scope, number).await,
        }
    }

    async fn read(&mut self, scope: &Scope) -> Outcome<Reading> {
        let reading = self.view.read_afresh(&self.page, scope).await?;
        if *scope == Scope::default() {
            self.view.seen = Some(reading.clone());
        }
        Ok(reading)
    }

    async fn first_part(&mut self, scope: Scope) -> Outcome<String> {
        let mut report = Report::default();
        report.is_snapshot = true;
        report.compare(None, self.read(&scope).await?);
        report.notes = self.page.update(Activity::take_notes);
        report.notes.extend(self.page.activity().failure.clone());
        Ok(self.write(report, scope))
    }

    async fn later_part(&mut self, scope: Scope, number: u32) -> Outcome<String> {
        if !self.view.is_current(&self.page)
            || self
                .view
                .parts
                .as_ref()
                .is_none_or(|(known, ..)| *known != scope)
        {
            self.first_part(scope.clone()).await?;
        }
        let (_, mut reading, mut parts) = self.view.parts.take().ok_or(Fault::Gone)?;
        if !self.view.still_shows(&self.page, &reading).await {
            reading = self.read(&scope).await?;
            parts.rebase(reading.lines.clone(), number);
        }
        let text = match parts.count() {
            count if number > count => Err(Fault::invalid(format!(
                "page must be 1 to {count} here, not {number}"
            ))),
            _ => Ok(Report::part(&reading, &parts, number)),
        };
        self.view.parts = Some((scope, reading, parts));
        text
    }

    pub(super) async fn find(&mut self, query: &str) -> Outcome<String> {
        agora_api::limits::check_size("query", query, MAX_QUERY)?;
        let words = words_of(query);
        if words.is_empty() {
            return Err(Fault::invalid("query must have at least one word"));
        }
        let reading = self
            .read(&Scope {
                words: words.clone(),
                ..Scope::default()
            })
            .await?;
        let mut reply = self.view.news.take_passed(&reading.lines);
        reply.push(search(&reading.lines, &words).unwrap_or_else(|| not_found(&reading, query)));
        if reading.is_partial {
            reply.push(PARTIAL.into());
        }
        Ok(reply.join("\n"))
    }

    /// Whether the page shows a text, be it in the part of a field's value that the reading has cut off.
    async fn shows(&mut self, reading: &Reading, text: &str) -> Outcome<bool> {
        if contains(&reading.lines, text) {
            return Ok(true);
        }
        if !reading
            .lines
            .iter()
            .any(|line| line.text.contains("…\" length="))
        {
            return Ok(false);
        }
        let closer = self
            .view
            .read(
                &self.page,
                &Scope {
                    words: words_of(text),
                    ..Scope::default()
                },
            )
            .await?;
        Ok(contains(&closer.lines, text))
    }

    async fn look(&mut self, wait: &Wait) -> Outcome<Look> {
        let reading = self.view.read(&self.page, &Scope::default()).await?;
        let is_met = if wait.text.is_none() && wait.gone.is_none() && wait.url.is_none() {
            let is_same = |seen: &Reading| {
                seen.url == reading.url && changes(&seen.lines, &reading.lines).is_empty()
            };
            let has_news = self.page.activity().has_notes() || !self.view.news.passed.is_empty();
            has_news || !self.view.seen.as_ref().is_some_and(is_same)
        } else {
            let passed = self.view.news.passed.iter();
            let passed: Vec<_> = passed
                .map(|text| Line {
                    text: text.join(" ").into(),
                    place: Place::OnScreen,
                })
                .collect();
            let has_appeared = match &wait.text {
                Some(text) => contains(&passed, text) || self.shows(&reading, text).await?,
                None => true,
            };
            let has_gone = match &wait.gone {
                Some(text) => !reading.is_partial && !self.shows(&reading, text).await?,
                None => true,
            };
            has_appeared && has_gone && wait.url.iter().all(|part| reading.url.contains(part))
        };
        if !is_met {
            return Ok(Look::NotYet {
                is_partial: reading.is_partial,
            });
        }
        let mut report = Report::new(format!("Saw {}.", awaited(wait)));
        report.notes = self.page.update(Activity::take_notes);
        report.compare(self.view.seen.replace(reading.clone()), reading);
        Ok(Look::Over(self.write(report, Scope::default())))
    }
}

fn not_found(reading: &Reading, query: &str) -> String {
    let query = clip(query.trim(), 100);
    if reading.is_partial {
        return format!("The part that was read does not have {query:?}.");
    }
    let scrolls = reading.scroll.1 > 0
        || reading
            .lines
            .iter()
            .any(|line| line.text.contains(" scrollable "));
    let caution = if scrolls {
        " Some pages draw more as they are scrolled."
    } else {
        ""
    };
    format!("Nothing on the page has {query:?} now.{caution}")
}

/// Takes the tab's turn only to look, so that others can bring about what it waits for.
pub async fn wait(
    shared: &Arc<Shared>,
    caller: Caller<'_>,
    tab: TabId,
    wait: Wait,
) -> Result<String> {
    for text in [&wait.text, &wait.gone, &wait.url].into_iter().flatten() {
        agora_api::limits::check_size("the text to wait for", text, MAX_QUERY)?;
    }
    let limit = wait
        .timeout_ms
        .map_or(Wait::DEFAULT, Duration::from_millis)
        .min(MAX_WAIT);
    let deadline = Instant::now() + limit;
    let mut advice = GO_ON;
    loop {
        let mut turn = Turn::take(shared, caller, tab).await?;
        let (page, started) = (turn.page.clone(), Instant::now());
        let until_loaded = |activity: &Activity, now| {
            activity
                .loading_until(now)
                .map(|at| at.min(deadline))
                .filter(|at| *at > now)
        };
        page.wait_while(until_loaded)
            .await
            .map_err(|fault| page.explain(fault))?;
        let is_arriving = page.activity().navigation.is_some();
        let world = match if is_arriving {
            Err(Fault::Gone)
        } else {
            turn.look(&wait).await
        } {
            Ok(Look::Over(reply)) => return Ok(reply),
            Ok(Look::NotYet { is_partial }) => {
                advice = if is_partial { PARTIAL } else { GO_ON };
                turn.view.main_world(&page).await.ok()
            }
            Err(Fault::Gone) => None,
            Err(fault) => return Err(page.explain(fault)),
        };
        drop(turn);
        if Instant::now() >= deadline {
            let message = format!(
                "waited {} ms and did not see {}. {advice}",
                limit.as_millis(),
                awaited(&wait)
            );
            return Err(Error::new(Code::Timeout, message));
        }
        // Reading takes at most half of a busy page's time.
        let pause = async {
            tokio::time::sleep(
                started
                    .elapsed()
                    .clamp(Duration::from_millis(20), Duration::from_secs(1)),
            )
            .await;
        };
        let change = async {
            match world {
                Some(world) => drop(world.call::<()>("changed", LOOK_AGAIN_MS).await),
                None => tokio::time::sleep(Duration::from_millis(LOOK_AGAIN_MS)).await,
            }
        };
        drop(tokio::time::timeout_at(deadline.into(), futures::future::join(pause, change)).await);
    }
}

fn awaited(wait: &Wait) -> String {
    let conditions = [
        (&wait.text, "appear"),
        (&wait.gone, "go"),
        (&wait.url, "in the URL"),
    ];
    let given = conditions
        .into_iter()
        .filter_map(|(text, how)| Some(format!("{:?} {how}", clip(text.as_ref()?, 100))));
    Some(given.collect::<Vec<_>>().join(" and "))
        .filter(|all| !all.is_empty())
        .unwrap_or("a change".into())
}
