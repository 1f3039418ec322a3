//! The tools for giving way: locks, asking for a person, and waiting for events.

use agora_api::tools::team::{ControlSurface, EventsWait, SurfaceOp};
use agora_api::{Error, Event, Gap, Lock, Result, ToolOutput, WindowId, limits};
use jiff::Timestamp;

use super::{Session, clipped, listing};
use crate::caller::{own_cursor, owner};
use crate::state::Filter;

const EVENTS_SHOWN: usize = 30;
const EVENT_CHARACTERS: usize = 4500;

impl Session {
    pub(super) async fn control_surface(
        &self,
        ControlSurface {
            op,
            surface,
            ttl_ms,
        }: ControlSurface,
    ) -> Result<ToolOutput> {
        let surface =
            surface.ok_or_else(|| Error::invalid("give a surface, such as tab:3 or win:4194307"));
        match op {
            SurfaceOp::Acquire => {
                let lock = self
                    .workspace
                    .control
                    .acquire(&self.actor, surface?, ttl_ms)
                    .await?;
                Ok(
                    ToolOutput::text(format!("{}. Acquire it again to renew.", lock_line(&lock)))
                        .with_data(&lock),
                )
            }
            SurfaceOp::Release => {
                let surface = surface?;
                self.workspace
                    .ledger
                    .commit(|state| state.team.release(&self.actor, surface, Timestamp::now()))
                    .await?;
                Ok(ToolOutput::text(format!("{surface} is not locked now.")))
            }
            SurfaceOp::List => {
                let locks = self.workspace.control.locks();
                let text = listing(
                    locks.iter().map(lock_line),
                    "Nothing is locked.",
                    "the locks route lists all",
                );
                Ok(ToolOutput::text(text).with_data(&locks))
            }
        }
    }

    pub(super) async fn request_human(&self, reason: String) -> Result<ToolOutput> {
        let id = own_cursor(&self.actor)?;
        let place = match self.workspace.lifecycle.programs_if_running().await? {
            Some(programs) => programs.front.place_of(id).await,
            None => None,
        };
        let since = self
            .workspace
            .ledger
            .commit(|state| {
                state
                    .team
                    .request_human(id, reason, place, Timestamp::now())
            })
            .await?;
        let url = self.workspace.status.link_to_request(id);
        let page = if url.starts_with('/') {
            format!("{url} on Agora's dashboard")
        } else {
            url.clone()
        };
        let call = format!(r#"events_wait with types: ["control.returned"], since: {since}"#);
        let text = format!(
            "Your request waits for a person, who can answer it at {page}\n\
             Leave your tab as it is, and repeat {call} until that event comes. \
             Its outcome says whether they have done it or declined."
        );
        Ok(ToolOutput::text(text).with_data(&serde_json::json!({ "since": since, "url": url })))
    }

    pub(super) async fn wait_for_events(
        &self,
        EventsWait {
            types,
            since,
            wait_ms,
        }: EventsWait,
    ) -> Result<ToolOutput> {
        let (filter, wait) = (
            Filter::new(types.iter().map(String::as_str))?,
            limits::wait(wait_ms, limits::DEFAULT_WAIT),
        );
        let page = self
            .workspace
            .events
            .next_page(self.actor.cursor(), since, filter, EVENTS_SHOWN, wait)
            .await?;
        if let Some(programs) = self.workspace.lifecycle.started_programs() {
            for window in page.items.iter().filter_map(opened_window) {
                programs.desktop.note_told(&owner(&self.actor), window);
            }
        }
        let gap = page.gap.map(|Gap { from, to }| {
            format!("Events {from} to {to} are no longer kept; check the state afresh.")
        });
        let none = page
            .items
            .is_empty()
            .then(|| "No matching event yet.".into());
        let lines: Vec<_> = gap
            .into_iter()
            .chain(page.items.iter().map(event_line))
            .chain(none)
            .collect();
        Ok(self
            .acknowledge(&format!(
                "{}\nContinue with since: {}.",
                lines.join("\n"),
                page.next
            ))
            .with_data(&page))
    }
}

fn opened_window(event: &Event) -> Option<WindowId> {
    if event.r#type != "window.opened" {
        return None;
    }
    serde_json::from_value(event.details.get("window")?.clone()).ok()
}

fn lock_line(
    Lock {
        surface,
        holder,
        expires_at,
        ..
    }: &Lock,
) -> String {
    format!(
        "{surface} is locked by {holder} for {:.0} s",
        Timestamp::now()
            .duration_until(*expires_at)
            .as_secs_f64()
            .ceil()
    )
}

fn event_line(event: &Event) -> String {
    let details = event
        .details
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| format!(" {name}={value}"));
    clipped(
        &format!(
            "#{} {}{}",
            event.id,
            event.r#type,
            details.collect::<String>()
        ),
        EVENT_CHARACTERS,
    )
}
