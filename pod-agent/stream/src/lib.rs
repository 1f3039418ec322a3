//! The live view: one encode of the screen for each format, fanned out to every viewer.
//!
//! A [`feed`] captures and encodes only while it has subscribers, and only when pixels change.
//! [`socket`], [`multipart`] and [`webrtc`] carry its frames. None of them can hold a feed back: a
//! viewer that falls behind skips frames. Callers check credentials; this crate obeys a [`Viewer`].

mod audience;
mod codec;
mod feed;
mod flow;
mod follow;
mod multipart;
mod pace;
mod person;
mod requests;
mod routes;
mod sdp;
mod socket;
mod subscription;
mod webrtc;

use std::sync::Arc;
use std::time::Instant;

use agora_api::{CursorId, LabelledPointer};
use agora_desktop::Desktop;
use axum::Router;
use bytes::Bytes;
use futures::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

use audience::Audience;
use codec::Format;
pub use codec::Frame;
use feed::Feed;
use follow::Followed;
pub use person::{Act, Person, Standing};
pub use subscription::Subscription;

/// What the caller's credential allows. Every request to [`Streams::router`] needs this extension.
#[derive(Debug, Clone, Copy)]
pub struct Viewer {
    /// When the stream is closed.
    pub until: Option<Timestamp>,
}

/// An optional extension of a request, which completes when its share link is withdrawn.
pub type Withdrawal = futures::future::Shared<BoxFuture<'static, ()>>;

/// A picture of a tab that the screen does not show.
#[derive(Debug, Clone, PartialEq)]
pub struct TabPicture {
    pub jpeg: Bytes,
    /// Where the tab's cursor points, in the picture's pixels.
    pub pointer: Option<(i32, i32)>,
}

/// What someone who follows a cursor is shown.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Sight {
    #[default]
    Screen,
    Tab(TabPicture),
    /// Its tab is not on the screen, and gives no picture for this reason.
    Unavailable(String),
}

pub type Sights =
    Arc<dyn Fn(CursorId) -> BoxFuture<'static, agora_api::Result<Sight>> + Send + Sync>;

/// A workspace's live view. It holds no thread, connection or picture while nobody watches or records.
#[derive(Clone)]
pub struct Streams(Arc<Shared>);

struct Shared {
    desktop: Desktop,
    pointers: watch::Receiver<Vec<LabelledPointer>>,
    followed: Followed,
    audience: Audience,
    last_input: Mutex<Option<Instant>>,
    h264: Feed,
    jpeg: Feed,
}

impl Shared {
    fn feed(&self, format: Format) -> &Feed {
        match format {
            Format::H264 => &self.h264,
            Format::Jpeg => &self.jpeg,
        }
    }
}

impl Streams {
    /// `pointers` are in screen pixels.
    pub fn new(
        desktop: Desktop,
        pointers: watch::Receiver<Vec<LabelledPointer>>,
        sights: Sights,
    ) -> Self {
        Self(Arc::new(Shared {
            h264: Feed::new(Format::H264, desktop.clone()),
            jpeg: Feed::new(Format::Jpeg, desktop.clone()),
            followed: Followed::new(sights),
            audience: Audience::default(),
            last_input: Mutex::default(),
            desktop,
            pointers,
        }))
    }

    /// Serves the live view's three routes, at their paths in the catalogue.
    /// WebRTC uses the [`agora_api::ice::IceServers`] in a request's extensions.
    pub fn router(&self) -> Router {
        routes::router(self.0.clone())
    }

    /// The H.264 frames, for a recorder. It asks for the slowest rate, and is not counted as a viewer.
    pub fn frames(&self) -> Subscription {
        self.0.h264.subscribe(pace::Mode::Observation)
    }

    /// How many viewers are connected.
    pub fn viewers(&self) -> watch::Receiver<usize> {
        self.0.audience.count()
    }

    /// When a person last used the mouse or keyboard, if that was since the previous call.
    pub fn take_last_input(&self) -> Option<Instant> {
        self.0.last_input.lock().take()
    }

    /// Closes every stream. New viewers are still admitted.
    pub fn disconnect_all(&self) {
        self.0.audience.dismiss();
    }

    /// Closes every stream, waits briefly for the viewers to be told, and admits no more.
    pub async fn shutdown(&self) {
        self.0.audience.close().await;
    }
}
