//! Strings with a grammar, which the schema enforces.

use std::{fmt, ops::Deref, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

macro_rules! text {
    ($(#[$attribute:meta])* $name:ident) => {
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        pub struct $name($(#[$attribute])* pub String);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }
    };
}

text!(
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    Name
);
text!(
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    ObjectName
);
text!(
    #[schemars(length(max = 2048), regex(pattern = r"^https?://[^\s/@]+(/\S*)?$"))]
    HttpUrl
);
text!(
    #[schemars(length(max = 255), regex(pattern = r"^[^-\s]\S*$"))]
    GitRef
);
text!(
    #[schemars(length(max = 512), regex(pattern = r"^\S+$"))]
    Image
);
text!(
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') && self.matches('[1-9]')",
        "message": "must be a duration above zero with units, such as 90s, 1h30m or 2d, or never",
    }]))]
    Span
);

impl Span {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

    /// `None` stands for `never`, as does anything over ten years.
    pub fn duration(&self) -> Option<Duration> {
        humantime::parse_duration(self)
            .ok()
            .filter(|duration| *duration <= Self::LONGEST)
    }
}

impl From<Option<Duration>> for Span {
    fn from(duration: Option<Duration>) -> Self {
        let Some(duration) = duration else {
            return "never".into();
        };
        let mut left = duration.as_millis();
        let mut text = String::new();
        for (unit, millis) in [
            ("d", 86_400_000),
            ("h", 3_600_000),
            ("m", 60_000),
            ("s", 1000),
            ("ms", 1),
        ] {
            if left >= millis {
                text += &format!("{}{unit}", left / millis);
                left %= millis;
            }
        }
        Self(text)
    }
}
