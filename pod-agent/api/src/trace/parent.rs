//! The `traceparent` of W3C Trace Context.

use std::fmt;
use std::num::{NonZeroU64, NonZeroU128};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One span of one trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TraceParent {
    pub trace: NonZeroU128,
    pub span: NonZeroU64,
    /// Whether whoever began the trace wants it recorded.
    pub is_sampled: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("this is not a traceparent")]
pub struct Malformed;

impl TraceParent {
    pub(super) fn of_new_trace() -> Self {
        Self {
            trace: rand::random(),
            span: rand::random(),
            is_sampled: true,
        }
    }

    pub(super) fn child(self) -> Self {
        Self {
            span: rand::random(),
            ..self
        }
    }

    /// The trace's id as a tracing backend shows it.
    pub fn trace_id(&self) -> String {
        format!("{:032x}", self.trace)
    }
}

impl FromStr for TraceParent {
    type Err = Malformed;

    /// A later version may add fields, which are ignored.
    fn from_str(text: &str) -> Result<Self, Malformed> {
        let mut fields = text.trim().split('-');
        let mut number = |digits: usize| {
            let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let field = fields.next().ok_or(Malformed)?;
            if field.len() != digits || !field.bytes().all(is_digit) {
                return Err(Malformed);
            }
            u128::from_str_radix(field, 16).map_err(|_| Malformed)
        };
        let version = number(2)?;
        let trace = NonZeroU128::new(number(32)?).ok_or(Malformed)?;
        let span = NonZeroU64::new(number(16)? as u64).ok_or(Malformed)?;
        let is_sampled = number(2)? & 1 == 1;
        if version == 0xff || version == 0 && fields.next().is_some() {
            return Err(Malformed);
        }
        Ok(Self {
            trace,
            span,
            is_sampled,
        })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = u8::from(self.is_sampled);
        write!(f, "00-{:032x}-{:016x}-{flags:02x}", self.trace, self.span)
    }
}

impl TryFrom<String> for TraceParent {
    type Error = Malformed;

    fn try_from(text: String) -> Result<Self, Malformed> {
        text.parse()
    }
}

impl From<TraceParent> for String {
    fn from(parent: TraceParent) -> Self {
        parent.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLED: &str = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";

    #[test]
    fn a_parent_is_passed_on_as_it_came() {
        let parent: TraceParent = SAMPLED.parse().unwrap();
        assert!(parent.is_sampled);
        assert_eq!(parent.to_string(), SAMPLED);
        let later_version = format!("01{}-more", &SAMPLED[2..]);
        assert_eq!(later_version.parse(), Ok(parent));
    }

    #[test]
    fn what_the_standard_calls_invalid_is_refused() {
        for text in [
            String::new(),
            SAMPLED.to_uppercase(),
            format!("{SAMPLED}-more"),
            format!("ff{}", &SAMPLED[2..]),
            SAMPLED.replace("00f067aa0ba902b7", "0000000000000000"),
            SAMPLED.replace("00f067aa0ba902b7", "+0f067aa0ba902b7"),
            SAMPLED[..52].into(),
        ] {
            assert_eq!(text.parse::<TraceParent>(), Err(Malformed), "{text}");
        }
    }
}
