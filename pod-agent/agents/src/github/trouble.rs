//! What it means that a request to GitHub failed, and for how long to leave it alone.

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

/// What GitHub asks of a client that is limited and not told for how long.
const DEFAULT_PAUSE: SignedDuration = SignedDuration::from_secs(60);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(2);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// Asking again will not help until someone changes the connection.
    Refused(String),
    Limited(Timestamp),
    Unavailable(String),
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(why) => f.write_str(why),
            Self::Limited(until) => write!(
                f,
                "GitHub's rate limit holds until {}",
                until.strftime("%H:%M:%S UTC on %-d %B")
            ),
            Self::Unavailable(why) => write!(f, "GitHub is unavailable: {why}"),
        }
    }
}

/// The trouble that any request would have met. Any other failure is about the one request, and is `None`.
pub fn trouble(
    status: StatusCode,
    headers: &HeaderMap,
    body: &str,
    now: Timestamp,
) -> Option<Trouble> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let spent = number("x-ratelimit-remaining") == Some(0);
    let reset = number("x-ratelimit-reset")
        .filter(|_| spent)
        .map(|reset| reset.saturating_sub(now.as_second()));
    let pause = number("retry-after")
        .or(reset)
        .map(SignedDuration::from_secs);
    let limited = pause.is_some() || spent || body.contains("rate limit");
    match status.as_u16() {
        code if code == 429 || code == 403 && limited => Some(Trouble::Limited(
            now + pause
                .unwrap_or(DEFAULT_PAUSE)
                .clamp(SignedDuration::from_secs(1), LONGEST_PAUSE),
        )),
        401 => Some(Trouble::Refused(
            "GitHub refused the token; replace it".into(),
        )),
        500.. | 408 => Some(Trouble::Unavailable(format!("it answered {status}"))),
        _ => None,
    }
}

/// GitHub asks that a client which is limited again wait longer each time, whatever the reply says.
pub fn backed_off(until: Timestamp, earlier_limits: u32, now: Timestamp) -> Timestamp {
    match earlier_limits {
        0 => until,
        _ => until.max(
            now + DEFAULT_PAUSE
                .saturating_mul(2i32.saturating_pow(earlier_limits))
                .min(LONGEST_PAUSE),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rate_limits_are_told_from_refusals_and_honoured() {
        let judge = |status, headers: &[(&'static str, &str)], body| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            match trouble(
                StatusCode::from_u16(status).unwrap(),
                &headers,
                body,
                Timestamp::UNIX_EPOCH,
            ) {
                Some(Trouble::Limited(until)) => Some(until.as_second()),
                _ => None,
            }
        };
        assert_eq!(
            judge(
                403,
                &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")],
                ""
            ),
            Some(900)
        );
        assert_eq!(
            judge(
                429,
                &[("retry-after", "7"), ("x-ratelimit-reset", "900")],
                ""
            ),
            Some(7)
        );
        assert_eq!(
            judge(403, &[], "You have exceeded a secondary rate limit"),
            Some(60)
        );
        assert_eq!(
            judge(429, &[("retry-after", "9223372036854775807")], ""),
            Some(7200)
        );
        assert_eq!(
            judge(
                403,
                &[
                    ("x-ratelimit-remaining", "12"),
                    ("x-ratelimit-reset", "900")
                ],
                "Forbidden"
            ),
            None
        );
    }

    #[test]
    fn a_limit_that_keeps_refusing_is_left_alone_for_longer_each_time() {
        let pause = |told, earlier| {
            backed_off(
                Timestamp::from_second(told).unwrap(),
                earlier,
                Timestamp::UNIX_EPOCH,
            )
            .as_second()
        };
        assert_eq!(
            [0, 1, 2, 3, u32::MAX].map(|earlier| pause(7, earlier)),
            [7, 120, 240, 480, 7200]
        );
        assert_eq!(pause(900, 1), 900);
    }
}
