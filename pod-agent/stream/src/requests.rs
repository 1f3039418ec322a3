//! Reads one viewer's WebSocket and acts on it.
//!
//! Input, WebRTC and reading each run on their own, so a slow paste or negotiation delays neither
//! pictures nor the other. Whatever they hold, pressed keys included, is dropped with the socket.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use agora_api::extract::check_values;
use agora_api::stream::{StreamEvent, StreamOffer, StreamRequest};
use axum::extract::ws::{Message, WebSocket};
use futures::StreamExt;
use futures::stream::SplitStream;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use crate::audience::Ending;
use crate::flow::{Allowance, Window};
use crate::person::{self, Deed};
use crate::routes::Visit;
use crate::socket::Order;
use crate::webrtc::Peer;

/// A viewer that answers no ping for this long is gone.
const SILENCE: Duration = Duration::from_secs(30);
const MAX_QUEUED_INPUT: usize = 2048;
/// What a request that starts work costs, in small messages.
const OFFER_COST: u32 = 500;
const SWITCH_COST: u32 = 50;

pub async fn serve(
    incoming: &mut SplitStream<WebSocket>,
    visit: &Visit,
    orders: mpsc::Sender<Order>,
    acknowledge: watch::Sender<u64>,
) -> Result<Infallible, Ending> {
    let (deeds, queued) = mpsc::channel(MAX_QUEUED_INPUT);
    let (offers, offered) = watch::channel(None);
    let allowance = Allowance::new(Instant::now());
    let reader = Reader {
        visit,
        orders: &orders,
        deeds,
        offers,
        acknowledge,
        allowance,
    };
    tokio::select! {
        ending = reader.run(incoming) => ending,
        () = attend(queued, visit, &orders) => Err(Ending::Left),
        () = negotiate(offered, visit, &orders) => Err(Ending::Left),
    }
}

struct Reader<'a> {
    visit: &'a Visit,
    orders: &'a mpsc::Sender<Order>,
    deeds: mpsc::Sender<Deed>,
    offers: watch::Sender<Option<StreamOffer>>,
    acknowledge: watch::Sender<u64>,
    allowance: Allowance,
}

impl Reader<'_> {
    async fn run(mut self, incoming: &mut SplitStream<WebSocket>) -> Result<Infallible, Ending> {
        loop {
            let message = timeout(SILENCE, incoming.next())
                .await
                .ok()
                .flatten()
                .ok_or(Ending::Left)?;
            self.spend(1)?;
            match message.map_err(malformed)? {
                Message::Text(text) => {
                    self.spend(text.len() as u32 / 2048)?;
                    check_values(text.as_bytes()).map_err(malformed)?;
                    self.handle(serde_json::from_str(&text).map_err(malformed)?)?;
                }
                Message::Pong(payload) => {
                    if let Some(bytes) = Window::acknowledged(&payload) {
                        self.acknowledge.send_replace(bytes);
                    }
                }
                Message::Ping(_) => {}
                Message::Binary(_) => return Err(malformed("requests are JSON text")),
                Message::Close(_) => return Err(Ending::Left),
            }
        }
    }

    fn handle(&mut self, request: StreamRequest) -> Result<(), Ending> {
        let order = match request {
            StreamRequest::Input(input) => return self.queue(Deed::Input(input)),
            StreamRequest::TakeControl { cursor } => {
                self.spend(SWITCH_COST)?;
                return self.queue(Deed::TakeControl(cursor));
            }
            StreamRequest::ReturnControl(request) => {
                self.spend(SWITCH_COST)?;
                return self.queue(Deed::ReturnControl(request));
            }
            StreamRequest::Offer(offer) => {
                self.spend(OFFER_COST)?;
                self.offers.send_replace(Some(offer));
                return Ok(());
            }
            StreamRequest::Keyframe => Order::Keyframe,
            StreamRequest::Pictures { enabled } => Order::Pictures(enabled),
            StreamRequest::Follow { cursor } => Order::Follow(cursor),
        };
        self.spend(SWITCH_COST)?;
        self.orders.try_send(order).map_err(|_| flood())
    }

    /// What a viewer sends who only watches is dropped.
    fn queue(&self, deed: Deed) -> Result<(), Ending> {
        match self.visit.person {
            Some(_) => self.deeds.try_send(deed).map_err(|_| flood()),
            None => Ok(()),
        }
    }

    fn spend(&mut self, messages: u32) -> Result<(), Ending> {
        self.allowance
            .spend(messages, Instant::now())
            .then_some(())
            .ok_or_else(flood)
    }
}

fn malformed(cause: impl std::fmt::Display) -> Ending {
    Ending::Misbehaved(format!("malformed message: {cause}"))
}

fn flood() -> Ending {
    Ending::Misbehaved("too many messages".into())
}

async fn attend(deeds: mpsc::Receiver<Deed>, visit: &Visit, orders: &mpsc::Sender<Order>) {
    match &visit.person {
        Some(person) => person::attend(&**person, deeds, &visit.shared, orders).await,
        None => pending().await,
    }
}

/// Keeps at most one WebRTC connection: a new offer replaces the last.
async fn negotiate(
    mut offers: watch::Receiver<Option<StreamOffer>>,
    visit: &Visit,
    orders: &mpsc::Sender<Order>,
) {
    loop {
        let offer = offers.borrow_and_update().clone();
        let connection = async {
            if let Some(offer) = offer {
                connect(offer, visit, orders).await;
            }
            pending().await
        };
        tokio::select! {
            () = connection => {}
            changed = offers.changed() => if changed.is_err() { return },
        }
    }
}

async fn connect(offer: StreamOffer, visit: &Visit, orders: &mpsc::Sender<Order>) {
    match Peer::answer(offer, &visit.ice).await {
        Ok((peer, answer)) => {
            let _ = orders.send(Order::Tell(StreamEvent::Answer(answer))).await;
            peer.serve(&visit.shared.h264, visit.mode).await;
        }
        Err(error) => {
            let _ = orders
                .send(Order::Tell(StreamEvent::Problem {
                    error: error.to_string(),
                }))
                .await;
        }
    }
}
