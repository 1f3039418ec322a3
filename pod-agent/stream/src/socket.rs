//! One viewer's WebSocket: its life, and everything sent on it. [`crate::requests`] reads it.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use agora_api::stream::StreamEvent;
use agora_api::{CursorId, Size};
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use bytes::Bytes;
use futures::stream::SplitSink;
use futures::{SinkExt, StreamExt};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use crate::audience::Ending;
use crate::codec::{Format, Frame};
use crate::flow::Window;
use crate::follow::Pictures;
use crate::routes::Visit;
use crate::subscription::Subscription;
use crate::{Sight, TabPicture, requests};

const MAX_MESSAGE: usize = 1024 * 1024;
const HEARTBEAT: Duration = Duration::from_secs(5);
const GOODBYE: Duration = Duration::from_secs(5);
/// Tells the viewer that reconnecting with this token is pointless.
const TOKEN_EXPIRED: u16 = 4401;
/// What fits in a close frame.
const MAX_REASON: usize = 123;

/// What the reading half asks of the writing half.
pub enum Order {
    Tell(StreamEvent),
    Keyframe,
    Pictures(bool),
    Follow(Option<CursorId>),
}

pub fn accept(upgrade: WebSocketUpgrade, visit: Visit, format: Format) -> Response {
    let upgrade = upgrade
        .read_buffer_size(4096)
        .max_message_size(MAX_MESSAGE)
        .max_frame_size(MAX_MESSAGE);
    upgrade
        .protocols([agora_api::extract::STREAM_PROTOCOL])
        .on_upgrade(move |socket| serve(socket, visit, format))
}

async fn serve(socket: WebSocket, visit: Visit, format: Format) {
    let (mut sink, mut incoming) = socket.split();
    let (orders, ordered) = mpsc::channel(64);
    let (acknowledge, acknowledged) = watch::channel(0);
    let ending = tokio::select! {
        ending = visit.ticket.revoked() => ending,
        Err(ending) = requests::serve(&mut incoming, &visit, orders, acknowledge) => ending,
        Err(ending) = Writer::new(&mut sink, &visit, format).run(ordered, acknowledged) => ending,
    };
    // Closing a socket with unread data resets it, which could overtake the reason.
    let _ = timeout(GOODBYE, async {
        let _ = sink.send(Message::Close(Some(close_frame(ending)))).await;
        while let Some(Ok(_)) = incoming.next().await {}
    })
    .await;
}

fn close_frame(ending: Ending) -> CloseFrame {
    let (code, reason) = match &ending {
        Ending::Left => (close_code::NORMAL, ""),
        Ending::Expired => (TOKEN_EXPIRED, "the token has expired"),
        Ending::Withdrawn => (TOKEN_EXPIRED, "the link has been withdrawn"),
        Ending::Dismissed => (close_code::AWAY, "the workspace closed its streams"),
        Ending::Misbehaved(cause) => (close_code::POLICY, cause.as_str()),
        Ending::Failed(cause) => (close_code::ERROR, cause.as_str()),
    };
    CloseFrame {
        code,
        reason: reason[..reason.floor_char_boundary(MAX_REASON)].into(),
    }
}

struct Writer<'a> {
    sink: &'a mut SplitSink<WebSocket, Message>,
    visit: &'a Visit,
    format: Format,
    window: Window,
    /// `None` while the viewer wants no pictures of the screen here.
    frames: Option<Subscription>,
    followed: Option<Pictures>,
    showing_tab: bool,
    screen: Option<Size>,
}

impl<'a> Writer<'a> {
    fn new(sink: &'a mut SplitSink<WebSocket, Message>, visit: &'a Visit, format: Format) -> Self {
        let frames = Some(visit.shared.feed(format).subscribe(visit.mode));
        Self {
            sink,
            visit,
            format,
            window: Window::default(),
            frames,
            followed: None,
            showing_tab: false,
            screen: None,
        }
    }

    async fn run(
        mut self,
        mut orders: mpsc::Receiver<Order>,
        mut acknowledged: watch::Receiver<u64>,
    ) -> Result<Infallible, Ending> {
        let Visit {
            shared,
            person,
            ice,
            ..
        } = self.visit;
        let ice_servers = ice.viewer.clone();
        self.tell(StreamEvent::Hello {
            control: person.is_some(),
            ice_servers,
        })
        .await?;
        let (mut pointers, mut size) = (shared.pointers.clone(), shared.desktop.size());
        pointers.mark_changed();
        let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let open = self.window.is_open(*acknowledged.borrow_and_update());
            let pictureless = self.frames.is_none();
            tokio::select! {
                frame = next_frame(&mut self.frames), if open && !self.showing_tab => self.show_frame(frame?).await?,
                sight = next_sight(&mut self.followed), if open => self.show(sight).await?,
                Ok(()) = acknowledged.changed(), if !open => {}
                Some(order) = orders.recv() => self.obey(order).await?,
                Ok(()) = pointers.changed(), if open => {
                    let items = pointers.borrow_and_update().clone();
                    self.tell(StreamEvent::Pointers { items }).await?;
                }
                Ok(()) = size.changed(), if pictureless => {
                    let size = *size.borrow_and_update();
                    self.announce(size).await?;
                }
                _ = heartbeat.tick() => {
                    self.tell(StreamEvent::Heartbeat).await?;
                    self.ping().await?;
                }
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<(), Ending> {
        match order {
            Order::Tell(event) => self.tell(event).await?,
            Order::Keyframe => self.resync(),
            Order::Pictures(false) => self.frames = None,
            Order::Pictures(true) => {
                self.frames.get_or_insert_with(|| {
                    self.visit
                        .shared
                        .feed(self.format)
                        .subscribe(self.visit.mode)
                });
            }
            Order::Follow(cursor) => {
                self.followed = cursor.map(|cursor| self.visit.shared.followed.follow(cursor));
                self.show(Sight::Screen).await?;
            }
        }
        Ok(())
    }

    fn resync(&mut self) {
        if let Some(frames) = &mut self.frames {
            frames.resync();
        }
    }

    async fn show_frame(&mut self, frame: Frame) -> Result<(), Ending> {
        self.announce(frame.screen).await?;
        self.send_picture(frame.data).await
    }

    async fn show(&mut self, sight: Sight) -> Result<(), Ending> {
        let was_showing_tab = std::mem::replace(&mut self.showing_tab, sight != Sight::Screen);
        match sight {
            Sight::Tab(TabPicture { jpeg, pointer }) => {
                self.resync();
                self.tell(StreamEvent::ShowingTab { pointer }).await?;
                self.send_picture(jpeg).await
            }
            Sight::Unavailable(reason) => {
                self.resync();
                self.tell(StreamEvent::TabUnavailable { reason }).await
            }
            Sight::Screen if was_showing_tab => self.tell(StreamEvent::ShowingScreen).await,
            Sight::Screen => Ok(()),
        }
    }

    async fn announce(&mut self, size: Size) -> Result<(), Ending> {
        if self.screen.replace(size) == Some(size) {
            return Ok(());
        }
        self.tell(StreamEvent::Screen(size)).await
    }

    async fn send_picture(&mut self, picture: Bytes) -> Result<(), Ending> {
        let ping_is_due = self.window.record(picture.len());
        self.send(Message::Binary(picture)).await?;
        if ping_is_due {
            self.ping().await
        } else {
            Ok(())
        }
    }

    async fn ping(&mut self) -> Result<(), Ending> {
        let payload = Bytes::copy_from_slice(&self.window.ping());
        self.send(Message::Ping(payload)).await
    }

    async fn tell(&mut self, event: StreamEvent) -> Result<(), Ending> {
        self.send(Message::text(
            serde_json::to_string(&event).expect("events are plain data"),
        ))
        .await
    }

    async fn send(&mut self, message: Message) -> Result<(), Ending> {
        self.sink.send(message).await.map_err(|_| Ending::Left)
    }
}

async fn next_frame(frames: &mut Option<Subscription>) -> Result<Frame, Ending> {
    match frames {
        Some(frames) => frames.next().await,
        None => pending().await,
    }
}

async fn next_sight(followed: &mut Option<Pictures>) -> Sight {
    if let Some(pictures) = followed
        && pictures.changed().await.is_ok()
    {
        return pictures.borrow_and_update().clone();
    }
    pending().await
}
