//! Reduces a viewer's WebRTC offer to the few values that matter, each of them checked.
//!
//! webrtcbin runs in this process and trusts its input, so it is given only an offer written here.

use std::net::IpAddr;
use std::ops::RangeInclusive;

const MAX_OFFER: usize = 64 * 1024;
const MAX_CANDIDATES: usize = 32;
const PROFILE: &str = "profile-level-id=";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OfferError {
    #[error("it is longer than {MAX_OFFER} bytes")]
    TooLong,
    #[error("it must have exactly one media section, which receives video")]
    NotOneVideo,
    #[error("it accepts no baseline H.264 with packetization-mode=1")]
    NoH264,
    #[error("its {0} is missing or malformed")]
    Attribute(&'static str),
}

#[derive(Debug, PartialEq)]
pub struct Offer {
    /// The payload type of our H.264.
    pub payload: u8,
    profile: String,
    pub sdp: String,
}

impl Offer {
    pub fn parse(sdp: &str) -> Result<Self, OfferError> {
        if sdp.len() > MAX_OFFER {
            return Err(OfferError::TooLong);
        }
        let media: Vec<_> = values(sdp, "m=").collect();
        let receives = !sdp
            .lines()
            .any(|line| line == "a=sendonly" || line == "a=inactive");
        if !matches!(media[..], [only] if only.starts_with("video ") && receives) {
            return Err(OfferError::NotOneVideo);
        }
        let (payload, profile) = values(sdp, "a=fmtp:")
            .find_map(baseline_h264)
            .ok_or(OfferError::NoH264)?;
        Ok(Self {
            payload,
            profile: profile.to_owned(),
            sdp: rewrite(sdp, payload, profile)?,
        })
    }

    /// An answer must repeat the offered profile, which webrtcbin may leave out.
    pub fn complete(&self, answer: &str) -> String {
        if answer.contains(PROFILE) {
            return answer.to_owned();
        }
        let line = format!("a=fmtp:{} ", self.payload);
        answer.replace(&line, &format!("{line}{PROFILE}{};", self.profile))
    }
}

fn rewrite(sdp: &str, payload: u8, profile: &str) -> Result<String, OfferError> {
    let mid = attribute(sdp, "mid", 1..=32)?;
    let resend = values(sdp, "a=fmtp:")
        .find_map(|format| payload_type(format.strip_suffix(&format!(" apt={payload}"))?));
    let resend = resend.filter(|resend| *resend != payload);
    let mut lines = vec![
        format!("v=0\r\no=- 1 1 IN IP4 0.0.0.0\r\ns=-\r\nt=0 0\r\na=group:BUNDLE {mid}"),
        format!(
            "m=video 9 UDP/TLS/RTP/SAVPF {payload}{}",
            resend
                .map(|resend| format!(" {resend}"))
                .unwrap_or_default()
        ),
        format!("c=IN IP4 0.0.0.0\r\na=mid:{mid}\r\na=recvonly\r\na=rtcp-mux\r\na=setup:actpass"),
        format!("a=ice-ufrag:{}", attribute(sdp, "ice-ufrag", 4..=256)?),
        format!("a=ice-pwd:{}", attribute(sdp, "ice-pwd", 22..=256)?),
        format!("a=fingerprint:sha-256 {}", fingerprint(sdp)?),
        format!(
            "a=rtpmap:{payload} H264/90000\r\na=rtcp-fb:{payload} nack\r\na=rtcp-fb:{payload} nack pli"
        ),
        format!(
            "a=fmtp:{payload} level-asymmetry-allowed=1;packetization-mode=1;{PROFILE}{profile}"
        ),
    ];
    lines.extend(
        resend
            .map(|resend| format!("a=rtpmap:{resend} rtx/90000\r\na=fmtp:{resend} apt={payload}")),
    );
    lines.extend(
        values(sdp, "a=candidate:")
            .filter_map(candidate)
            .take(MAX_CANDIDATES),
    );
    Ok(lines.join("\r\n") + "\r\n")
}

fn values<'a>(sdp: &'a str, prefix: &str) -> impl Iterator<Item = &'a str> {
    sdp.lines()
        .filter_map(move |line| line.strip_prefix(prefix))
}

fn is_token(text: &str, length: RangeInclusive<usize>) -> bool {
    length.contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn attribute<'a>(
    sdp: &'a str,
    name: &'static str,
    length: RangeInclusive<usize>,
) -> Result<&'a str, OfferError> {
    let value = values(sdp, &format!("a={name}:")).next();
    value
        .filter(|value| is_token(value, length))
        .ok_or(OfferError::Attribute(name))
}

fn fingerprint(sdp: &str) -> Result<&str, OfferError> {
    let is_digest =
        |digest: &&str| digest.len() == 95 && digest.split(':').all(|byte| is_hex(byte, 2));
    values(sdp, "a=fingerprint:sha-256 ")
        .find(is_digest)
        .ok_or(OfferError::Attribute("SHA-256 fingerprint"))
}

fn payload_type(text: &str) -> Option<u8> {
    text.parse()
        .ok()
        .filter(|payload| (35..128).contains(payload))
}

/// The payload type and profile, if the format can carry our frames.
fn baseline_h264(format: &str) -> Option<(u8, &str)> {
    let (payload, parameters) = format.split_once(' ')?;
    let parameters = || parameters.split(';').map(str::trim);
    parameters().find(|parameter| *parameter == "packetization-mode=1")?;
    let profile = parameters().find_map(|parameter| parameter.strip_prefix(PROFILE))?;
    (is_hex(profile, 6) && profile.starts_with("42")).then_some((payload_type(payload)?, profile))
}

/// Drops candidates that are names, so that a viewer causes no look-ups. Its own checks reveal those addresses.
fn candidate(text: &str) -> Option<String> {
    let fields: Vec<_> = text.split(' ').collect();
    let [
        foundation,
        "1",
        "udp" | "UDP",
        priority,
        address,
        port,
        "typ",
        kind @ ("host" | "srflx" | "relay"),
        ..,
    ] = fields[..]
    else {
        return None;
    };
    let (priority, address, port) = (
        priority.parse::<u32>().ok()?,
        address.parse::<IpAddr>().ok()?,
        port.parse::<u16>().ok()?,
    );
    is_token(foundation, 1..=32)
        .then(|| format!("a=candidate:{foundation} 1 UDP {priority} {address} {port} typ {kind}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn offer() -> String {
        let digest = ["AB"; 32].join(":");
        format!(
            "v=0\na=fingerprint:sha-256 {digest}\nm=video 9 UDP/TLS/RTP/SAVPF 97 98 126 127\na=mid:0\n\
             a=ice-ufrag:user\na=ice-pwd:0123456789012345678901\n\
             a=fmtp:97 profile-level-id=42e01f\n\
             a=fmtp:98 packetization-mode=1;profile-level-id=640c1f\n\
             a=fmtp:126 profile-level-id=42e01f; packetization-mode=1\na=fmtp:127 apt=126\n\
             a=candidate:1 1 udp 99 hidden.local 5000 typ host\n\
             a=candidate:2 1 udp 98 127.0.0.1 5001 typ srflx raddr 0.0.0.0 rport 0\n"
        )
    }

    #[test]
    fn only_a_format_for_large_baseline_frames_and_numeric_candidates_are_kept() {
        let parsed = Offer::parse(&offer()).unwrap();
        assert_eq!(
            values(&parsed.sdp, "m=").collect::<Vec<_>>(),
            ["video 9 UDP/TLS/RTP/SAVPF 126 127"]
        );
        assert_eq!(
            values(&parsed.sdp, "a=candidate:").collect::<Vec<_>>(),
            ["2 1 UDP 98 127.0.0.1 5001 typ srflx"]
        );
        assert_eq!(
            parsed.complete("a=fmtp:126 x=1\r\n"),
            "a=fmtp:126 profile-level-id=42e01f;x=1\r\n"
        );
    }

    #[test]
    fn a_refusal_names_what_is_wrong() {
        let refusal = |from, to| Offer::parse(&offer().replace(from, to)).unwrap_err();
        assert_eq!(
            refusal("a=mid", "m=audio 9\na=mid"),
            OfferError::NotOneVideo
        );
        assert_eq!(refusal("42e01f", "4d001f"), OfferError::NoH264);
        assert_eq!(
            refusal("ufrag:user", "ufrag:a b c"),
            OfferError::Attribute("ice-ufrag")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn whatever_survives_damage_is_already_in_its_final_form(at in 0..offer().len(), damage in "[ -~\r\né\0]{1,4}") {
            let mut damaged = offer();
            damaged.insert_str(at, &damage);
            if let Ok(parsed) = Offer::parse(&damaged) {
                prop_assert!(parsed.sdp.is_ascii() && !parsed.sdp.contains('\0'));
                prop_assert_eq!(Offer::parse(&parsed.sdp), Ok(parsed));
            }
        }
    }
}
