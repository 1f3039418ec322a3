//! One WebRTC connection, which packetises the shared H.264 feed. It encodes nothing itself.

use std::sync::Arc;
use std::time::Duration;

use agora_api::ice::IceServers;
use agora_api::stream::{StreamAnswer, StreamOffer};
use agora_api::{Code, Error, Result};
use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;
use gstreamer_sdp::SDPMessage;
use gstreamer_video::UpstreamForceKeyUnitEvent;
use gstreamer_webrtc::{
    WebRTCICEGatheringState, WebRTCPeerConnectionState, WebRTCRTPTransceiver,
    WebRTCRTPTransceiverDirection, WebRTCSDPType, WebRTCSessionDescription,
};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until, timeout};

use crate::codec::Frame;
use crate::feed::Feed;
use crate::pace::Mode;
use crate::sdp::Offer;

const NEGOTIATION: Duration = Duration::from_secs(20);
/// An unreachable STUN or TURN server delays the answer only this long.
const GATHERING: Duration = Duration::from_secs(2);
/// A peer that does not connect, or sends no receiver report, for this long is gone.
const SILENCE: Duration = Duration::from_secs(10);
/// A still screen is repeated this often. A receiver notices lost packets only from later ones,
/// and after 3 s without a frame Chromium asks for a keyframe, which costs far more.
const REPEAT: Duration = Duration::from_millis(1500);
const MAX_QUEUED_BYTES: u64 = 2 * 1024 * 1024;
/// Names the one stream within its connection.
const SSRC: u32 = 0x4147_4f52;

pub struct Peer {
    pipeline: gst::Pipeline,
    source: AppSrc,
    webrtc: gst::Element,
    signals: Arc<Signals>,
}

/// Raised from GStreamer's threads.
#[derive(Default)]
struct Signals {
    state_changed: Notify,
    picture_lost: Notify,
    report_received: Notify,
}

impl Peer {
    pub async fn answer(offer: StreamOffer, ice: &IceServers) -> Result<(Self, StreamAnswer)> {
        let offer = Offer::parse(&offer.sdp).map_err(invalid)?;
        let (payload, ice_servers) = (offer.payload, ice.workspace.clone());
        let peer = spawn_blocking(move || Self::new(payload, &ice_servers))
            .await
            .map_err(unavailable)??;
        let answer = timeout(NEGOTIATION, peer.negotiate(&offer))
            .await
            .map_err(unavailable)??;
        Ok((
            peer,
            StreamAnswer {
                sdp: offer.complete(&answer),
            },
        ))
    }

    /// Sends the screen from when the peer connects until it is gone.
    pub async fn serve(self, feed: &Feed, mode: Mode) {
        if timeout(
            SILENCE,
            self.reaches("connection-state", WebRTCPeerConnectionState::Connected),
        )
        .await
        .is_err()
        {
            return;
        }
        // An application does this when the bus asks. Without it there are no sender reports.
        let _ = self.pipeline.recalculate_latency();
        let mut frames = feed.subscribe(mode);
        let (mut heard, mut sent) = (Instant::now(), Instant::now());
        loop {
            tokio::select! {
                frame = frames.next() => {
                    let Ok(frame) = frame else { return };
                    sent = Instant::now();
                    if !self.push(frame) {
                        frames.resync();
                    }
                }
                () = sleep_until(sent + REPEAT) => {
                    sent = Instant::now();
                    frames.repeat();
                }
                () = self.signals.picture_lost.notified() => frames.resync(),
                () = self.signals.report_received.notified() => heard = Instant::now(),
                () = sleep_until(heard + SILENCE) => return,
            }
        }
    }

    fn new(payload: u8, ice_servers: &[String]) -> Result<Self> {
        gst::init().map_err(unavailable)?;
        let description = format!(
            "appsrc name=source is-live=true format=time do-timestamp=true \
               caps=video/x-h264,stream-format=byte-stream,alignment=au \
             ! rtph264pay pt={payload} ssrc={SSRC} mtu=1200 config-interval=-1 aggregate-mode=zero-latency \
             ! application/x-rtp,media=video,encoding-name=H264,clock-rate=90000,payload={payload} \
             ! webrtcbin name=webrtc bundle-policy=max-bundle"
        );
        let pipeline = gst::parse::launch_full(&description, None, gst::ParseFlags::FATAL_ERRORS)
            .map_err(unavailable)?;
        let pipeline: gst::Pipeline = pipeline
            .downcast()
            .expect("several elements make a pipeline");
        let peer = Self {
            source: pipeline
                .by_name("source")
                .and_downcast()
                .expect("named above"),
            webrtc: pipeline.by_name("webrtc").expect("named above"),
            signals: Arc::default(),
            pipeline,
        };
        peer.configure(payload, ice_servers);
        peer.listen();
        peer.pipeline
            .set_state(gst::State::Playing)
            .map_err(unavailable)?;
        Ok(peer)
    }

    fn configure(&self, payload: u8, ice_servers: &[String]) {
        for url in ice_servers {
            if url.starts_with("stun:") {
                self.webrtc.set_property("stun-server", url);
            } else if !self.webrtc.emit_by_name::<bool>("add-turn-server", &[url]) {
                tracing::warn!("ignoring a TURN server that is not turn://user:password@host:port");
            }
        }
        // libnice would search the network for a router and ask it to open ports. The value is only
        // borrowed, since GStreamer 1.22 holds a floating reference that owning it would steal.
        if let Ok(ice) = self
            .webrtc
            .property_value("ice-agent")
            .get::<&gst::glib::Object>()
        {
            ice.property::<gst::glib::Object>("agent")
                .set_property("upnp", false);
        }
        let video = self
            .webrtc
            .emit_by_name::<WebRTCRTPTransceiver>("get-transceiver", &[&0i32]);
        video.set_property("direction", WebRTCRTPTransceiverDirection::Sendonly);
        video.set_property("do-nack", true);
        // No frame flows before the answer, so the format has to be stated.
        let format = gst::Caps::builder("application/x-rtp")
            .field("media", "video")
            .field("encoding-name", "H264")
            .field("clock-rate", 90_000)
            .field("payload", i32::from(payload))
            .field("ssrc", SSRC);
        video.set_property("codec-preferences", format.build());
    }

    fn listen(&self) {
        let signals = self.signals.clone();
        self.webrtc
            .connect_notify(None, move |_, _| signals.state_changed.notify_one());

        let signals = self.signals.clone();
        let session = self
            .pipeline
            .by_name("rtpbin")
            .expect("webrtcbin holds an rtpbin");
        session.connect("on-ssrc-active", false, move |_| {
            signals.report_received.notify_one();
            None
        });

        let signals = self.signals.clone();
        let pad = self
            .source
            .static_pad("src")
            .expect("a source has this pad");
        pad.add_probe(gst::PadProbeType::EVENT_UPSTREAM, move |_, probe| {
            if probe
                .event()
                .is_some_and(|event| UpstreamForceKeyUnitEvent::parse(event).is_ok())
            {
                signals.picture_lost.notify_one();
            }
            gst::PadProbeReturn::Ok
        });

        // Nothing reads the bus, so its messages would pile up.
        self.pipeline
            .bus()
            .expect("a pipeline has a bus")
            .set_flushing(true);
    }

    async fn negotiate(&self, offer: &Offer) -> Result<String> {
        let offer = SDPMessage::parse_buffer(offer.sdp.as_bytes()).map_err(invalid)?;
        let offer = WebRTCSessionDescription::new(WebRTCSDPType::Offer, offer);
        self.ask("set-remote-description", &offer).await?;
        let reply = self.ask("create-answer", &None::<gst::Structure>).await?;
        let answer = reply.and_then(|reply| reply.get::<WebRTCSessionDescription>("answer").ok());
        self.ask(
            "set-local-description",
            &answer.ok_or_else(|| invalid("it cannot be answered"))?,
        )
        .await?;
        let _ = timeout(
            GATHERING,
            self.reaches("ice-gathering-state", WebRTCICEGatheringState::Complete),
        )
        .await;
        let answer = self
            .webrtc
            .property::<Option<WebRTCSessionDescription>>("local-description");
        answer
            .ok_or_else(|| invalid("it cannot be answered"))?
            .sdp()
            .as_text()
            .map_err(unavailable)
    }

    /// Runs one of webrtcbin's actions, and waits for its promise.
    async fn ask(
        &self,
        action: &str,
        argument: &(impl ToValue + Sync),
    ) -> Result<Option<gst::Structure>> {
        let (promise, reply) = gst::Promise::new_future();
        self.webrtc
            .emit_by_name::<()>(action, &[argument, &promise]);
        let reply = reply
            .await
            .map_err(|_| unavailable(format!("{action} was abandoned")))?;
        match reply
            .as_ref()
            .and_then(|reply| reply.get::<gst::glib::Error>("error").ok())
        {
            Some(error) => Err(invalid(error)),
            None => Ok(reply.map(|reply| (*reply).to_owned())),
        }
    }

    async fn reaches<T>(&self, property: &str, state: T)
    where
        T: for<'a> gst::glib::value::FromValue<'a> + PartialEq + 'static,
    {
        while self.webrtc.property::<T>(property) != state {
            self.signals.state_changed.notified().await;
        }
    }

    /// Says whether there was room for the frame.
    fn push(&self, frame: Frame) -> bool {
        if self.source.current_level_bytes() > MAX_QUEUED_BYTES {
            return false;
        }
        let mut buffer = gst::Buffer::from_slice(frame.data);
        if !frame.key {
            buffer.make_mut().set_flags(gst::BufferFlags::DELTA_UNIT);
        }
        self.source.push_buffer(buffer).is_ok()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Stopping joins threads, so it happens off the runtime.
        self.pipeline.call_async(|pipeline| {
            let _ = pipeline.set_state(gst::State::Null);
        });
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the WebRTC offer was refused: {cause}"))
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Unavailable,
        format!("could not start WebRTC: {cause}"),
    )
}
