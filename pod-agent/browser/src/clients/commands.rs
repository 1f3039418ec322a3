//! Carries out a command that has been judged and may run now.

use std::sync::Arc;

use agora_api::{CursorId, TabId};
use chromiumoxide_cdp::cdp::browser_protocol::target::DisposeBrowserContextParams;
use serde_json::{Value, json};
use url::Url;

use super::Client;
use super::hearing::describe;
use super::hub::Hub;
use super::message::{Caller, Command, Refusal};
use super::orders::{Opening, Order};
use super::peer::{Peer, Then};
use super::targets::{self, BROWSER, Kind, tab_around, text};
use crate::Shared;
use crate::chromium::{Chromium, Placing};
use crate::page::{Covering, Login, Page};

const MAX_CONTEXTS_OF_CLIENT: usize = 32;
const MAX_CONTEXTS: usize = 64;

type Done = Result<(), Refusal>;

impl Client {
    /// Every command gets exactly one reply. It is sent here, by a task, or when Chromium answers.
    pub(super) fn carry_out(&self, hub: &mut Hub, command: Command, order: Order) -> Done {
        let caller = command.caller.clone();
        let peer = hub
            .peers
            .get_mut(&self.id)
            .ok_or_else(Refusal::no_session)?;
        let session = peer.sessions.get_mut(&caller.session);
        let session = session.ok_or_else(Refusal::no_session)?;
        let own_target = session.target.clone();
        if matches!(order, Order::Pass | Order::PassAs(_)) {
            self.prepare_page(session.tab, &command)?;
        }
        match order {
            Order::Pass => self.pass(hub, command),
            Order::PassAs(params) => {
                if command.method == "Tracing.start" {
                    session.wants_trace_as_stream =
                        command.read_params()?["transferMode"] == "ReturnAsStream";
                }
                let params = params.to_string().into();
                self.pass(hub, Command { params, ..command });
            }
            Order::AskBrowser(params) => {
                if matches!(
                    &*command.method,
                    "Browser.grantPermissions" | "Browser.setPermission"
                ) {
                    peer.permitted_in
                        .insert(params["browserContextId"].as_str().map(Into::into));
                }
                peer.ask_browser(&command.method, &params, Some(caller), relaying(&command));
            }
            Order::Ignore => peer.reply(&caller, Ok(json!({}))),

            Order::Discover(filter) => {
                let told = session.discovery.take().map(|(_, told)| told);
                session.discovery = filter.map(|filter| (filter, told.unwrap_or_default()));
                self.show_and_reply(hub, caller);
            }
            Order::AutoAttach(wanted) => {
                let done = session.auto_attach.take().map(|(_, done)| done);
                session.auto_attach = wanted.map(|wanted| (wanted, done.unwrap_or_default()));
                self.show_and_reply(hub, caller);
            }
            Order::ListTargets(filter) => peer.ask_for_targets(caller, Then::ListTargets(filter)),
            Order::Describe(target) => match target.unwrap_or(own_target) {
                target if target == BROWSER => peer.reply(&caller, describe(peer, BROWSER)),
                target => peer.ask_for_targets(caller, Then::Describe(target)),
            },
            Order::Attach(target) => {
                let target = peer.find(&target)?.clone();
                peer.attach(&caller.session.clone(), target, Some(caller));
            }
            Order::Detach(ended) => {
                if ended.is_empty() || !peer.sessions.contains_key(&ended) {
                    return Err(Refusal::invalid("No session with given id"));
                }
                peer.detach(&ended);
                self.show_and_reply(hub, caller);
            }
            Order::Open(opening) => {
                let opened = open(
                    self.chromium.clone(),
                    self.shared.clone(),
                    self.cursor.clone(),
                    opening,
                );
                self.in_task(peer, caller, opened);
            }
            Order::Show(target) => {
                let page = self.page_of(peer, &target.unwrap_or(own_target))?;
                let (shared, cursor) = (self.shared.clone(), self.cursor.clone());
                self.in_task(peer, caller, async move {
                    shared.show(&page).await.map_err(Refusal::new)?;
                    shared.change_tabs(|tabs| tabs.focus(&cursor, page.tab));
                    Ok(json!({}))
                });
            }
            Order::Close(target) => {
                let page = self.page_of(peer, &target)?;
                page.update(|activity| activity.is_closing = true);
                let params = json!({ "targetId": page.target });
                peer.ask_browser(&command.method, &params, Some(caller), Then::Relay);
            }
            Order::FindWindow(target) => {
                let page = self.page_of(peer, &target.unwrap_or(own_target))?;
                let params = json!({ "targetId": page.target });
                peer.ask_browser(&command.method, &params, Some(caller), Then::Relay);
            }

            Order::NewContext { ends_with_client } => {
                self.new_context(hub, caller, ends_with_client)?
            }
            Order::ListContexts => {
                let contexts = hub.contexts_of(&self.cursor);
                let result = json!({ "browserContextIds": contexts.own, "defaultBrowserContextId": contexts.shared });
                hub.peers[&self.id].reply(&caller, Ok(result));
            }
            Order::EndContext(context) => {
                let params = json!({ "browserContextId": context });
                peer.ask_browser(&command.method, &params, Some(caller), Then::Relay);
                hub.give_up_context(&context);
            }

            Order::HearOfDownloads(wanted) => {
                // A client asks once for each of its contexts, so a later "no" must not silence the others.
                session.hears_of_downloads |= wanted;
                peer.reply(&caller, Ok(json!({})));
            }
            Order::CancelDownload(params) => {
                drop(
                    hub.downloads
                        .outcome_of(&self.cursor, text(&params, "guid"))?,
                );
                peer.ask_browser(&command.method, &params, Some(caller), Then::Relay);
            }
            Order::ServeTrace => {
                peer.reply(&caller, hub.trace.serve(&caller.session, &command.method))
            }
            Order::GetDownload(guid) => {
                let saved = hub.downloads.outcome_of(&self.cursor, &guid)?;
                self.in_task(peer, caller, async { Ok(json!({ "path": saved.await? })) });
            }
        }
        Ok(())
    }

    /// Any command for a page counts as a script in it.
    fn prepare_page(&self, tab: Option<TabId>, command: &Command) -> Done {
        let Some(page) = tab.and_then(|tab| self.shared.tabs.lock().page(tab)) else {
            return Ok(());
        };
        page.family
            .admit_script()
            .map_err(|_| Refusal::no_session())?;
        // No tool is there to load the page again once it has demanded a name and password.
        if command.method == "Page.navigate"
            && let Ok(url) = Url::parse(text(&command.read_params()?, "url"))
            && let Some(name) = self.shared.keyring.login_for(&self.cursor, &url)
        {
            let cursor = self.cursor.clone();
            let origin = url.origin().ascii_serialization();
            page.offer_login(&origin, Login::Stored { cursor, name }, Covering::Documents);
        }
        Ok(())
    }

    fn pass(&self, hub: &mut Hub, command: Command) {
        let Some(peer) = hub.peers.get_mut(&self.id) else {
            return;
        };
        peer.follow_input(&self.shared, &command);
        let to = peer.browser.child(&command.caller.session);
        let then = relaying(&command);
        peer.ask(
            &to,
            &command.method,
            command.params,
            Some(command.caller),
            then,
        );
        let Some(session) = peer.sessions.get_mut(to.id()) else {
            return;
        };
        match command.method.as_str() {
            "Runtime.runIfWaitingForDebugger" => {
                session.is_waiting = false;
                let target = session.target.clone();
                hub.release(&target);
            }
            "Page.close" => {
                let page = session
                    .tab
                    .and_then(|tab| self.shared.tabs.lock().page(tab));
                page.inspect(|page| page.update(|activity| activity.is_closing = true));
            }
            _ => {}
        }
    }

    fn show_and_reply(&self, hub: &mut Hub, caller: Caller) {
        hub.show();
        if let Some(peer) = hub.peers.get_mut(&self.id) {
            peer.reply_after_attaching(caller, json!({}));
        }
    }

    /// The page of a tab, given the target of either.
    fn page_of(&self, peer: &Peer, target: &str) -> Result<Arc<Page>, Refusal> {
        let target = peer.find(target)?;
        let tab = target
            .tab
            .filter(|_| matches!(target.kind, Kind::Tab | Kind::Page));
        let tab: TabId = tab.ok_or_else(|| Refusal::invalid("this target is not a page"))?;
        self.shared
            .tabs
            .lock()
            .page(tab)
            .ok_or_else(Refusal::no_target)
    }

    fn new_context(&self, hub: &mut Hub, caller: Caller, ends_with_client: bool) -> Done {
        let count = |peer: &Peer| peer.contexts.len() + peer.contexts_on_the_way;
        let in_all: usize = hub.peers.values().map(count).sum();
        let peer = hub
            .peers
            .get_mut(&self.id)
            .ok_or_else(Refusal::no_session)?;
        if count(peer) >= MAX_CONTEXTS_OF_CLIENT || in_all >= MAX_CONTEXTS {
            return Err(Refusal::new(format!(
                "a connection can have {MAX_CONTEXTS_OF_CLIENT} contexts, and a workspace {MAX_CONTEXTS}; close one"
            )));
        }
        peer.contexts_on_the_way += 1;
        let (chromium, id) = (self.chromium.clone(), self.id);
        self.in_task(peer, caller, async move {
            let made = chromium.create_context().await;
            let mut hub = chromium.clients.lock();
            let Some(peer) = hub.peers.get_mut(&id) else {
                let context = made.map_err(Refusal::new)?;
                chromium
                    .session
                    .post(DisposeBrowserContextParams::new(context));
                return Err(Refusal::no_session());
            };
            peer.contexts_on_the_way -= 1;
            let context = made.map_err(Refusal::new)?;
            peer.contexts.insert(context.clone(), ends_with_client);
            Ok(json!({ "browserContextId": context }))
        });
        Ok(())
    }

    /// The work goes on if the client leaves, so that no tab is left half made.
    fn in_task(
        &self,
        peer: &mut Peer,
        caller: Caller,
        work: impl Future<Output = Result<Value, Refusal>> + Send + 'static,
    ) {
        peer.begin_task();
        let (clients, id) = (self.chromium.clients.clone(), self.id);
        tokio::spawn(async move {
            let outcome = work.await;
            if let Some(peer) = clients.lock().peers.get_mut(&id) {
                peer.tasks -= 1;
                match outcome {
                    Ok(result) => peer.reply_after_attaching(caller, result),
                    Err(refusal) => peer.reply(&caller, Err(refusal)),
                }
            }
        });
    }
}

impl Peer {
    fn ask_for_targets(&mut self, caller: Caller, then: Then) {
        let filter = targets::KINDS.map(|kind| json!({ "type": kind }));
        self.ask_browser(
            "Target.getTargets",
            &json!({ "filter": filter }),
            Some(caller),
            then,
        );
    }
}

fn relaying(command: &Command) -> Then {
    match command.method.as_str() {
        "Storage.getCookies" | "Network.getAllCookies" => Then::RelayCookies,
        _ if command.is_input() => Then::RelayAfterInput,
        _ => Then::Relay,
    }
}

async fn open(
    chromium: Arc<Chromium>,
    shared: Arc<Shared>,
    cursor: CursorId,
    Opening {
        url,
        context,
        is_background,
        is_for_tab,
    }: Opening,
) -> Result<Value, Refusal> {
    chromium.wait_for_logins().await;
    let placing = if is_background {
        Placing::Behind
    } else {
        Placing::Front
    };
    let warm = context
        .is_none()
        .then(|| shared.take_blank_tab(&cursor, &url));
    let page = match warm.flatten().and_then(|tab| shared.tabs.lock().page(tab)) {
        Some(page) => page,
        None => {
            let tab = shared.add_tab(Some(cursor.clone()), &url, context.is_some());
            let tab = tab.map_err(Refusal::new)?;
            let created = chromium.create_page_in(tab, context, placing).await;
            created
                .inspect_err(|_| shared.close_tab(tab))
                .map_err(Refusal::new)?
        }
    };
    shared.change_tabs(|tabs| tabs.focus(&cursor, page.tab));
    chromium.clients.check_history(&page).await;
    chromium.clients.lock().refresh();
    page.start_loading(url);
    let target = if is_for_tab {
        tab_around(&page.target)
    } else {
        page.target.clone()
    };
    Ok(json!({ "targetId": target }))
}
