//! Durations as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

/// A duration such as `90s`, `1h30m` or `2d`, or `never`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value", into = "String")]
#[schemars(with = "String", inline)]
pub enum Delay {
    After(Duration),
    Never,
}

impl Delay {
    pub const ZERO: Self = Self::After(Duration::ZERO);

    pub const fn minutes(minutes: u64) -> Self {
        Self::After(Duration::from_secs(minutes * 60))
    }

    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::After(duration) => Some(duration),
            Self::Never => None,
        }
    }
}

impl FromStr for Delay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.trim(), humantime::parse_duration(text.trim())) {
            ("never", _) => Ok(Self::Never),
            (_, Ok(duration)) if duration > LONGEST => Err(Error::invalid(format!(
                "{text} is over ten years; use never"
            ))),
            (text, Ok(duration)) if text != "0" => Ok(Self::After(duration)),
            _ => Err(Error::invalid(format!(
                "{text:.80} is not a duration; give a unit, as in 90s, 1h30m or 2d"
            ))),
        }
    }
}

impl TryFrom<Value> for Delay {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        value
            .as_str()
            .map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Delay> for String {
    fn from(delay: Delay) -> Self {
        delay.to_string()
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(duration) = self.duration() else {
            return f.write_str("never");
        };
        let mut left = duration.as_millis();
        if left == 0 {
            return f.write_str("0s");
        }
        for (unit, millis) in [
            ("d", 86_400_000),
            ("h", 3_600_000),
            ("m", 60_000),
            ("s", 1000),
            ("ms", 1),
        ] {
            if left >= millis {
                write!(f, "{}{unit}", left / millis)?;
                left %= millis;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn durations_keep_their_meaning() {
        for (typed, shown) in [
            ("90s", "1m30s"),
            ("1h30m", "1h30m"),
            (" 1h 30m", "1h30m"),
            ("2d", "2d"),
            ("never", "never"),
        ] {
            assert_eq!(typed.parse::<Delay>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_bare_number_is_refused() {
        for bare in [json!(300), json!("300"), json!(0)] {
            assert!(
                from_value::<Delay>(bare)
                    .unwrap_err()
                    .to_string()
                    .contains("give a unit")
            );
        }
    }
}
