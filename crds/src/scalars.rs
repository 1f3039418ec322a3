//! Strings with a grammar, which the schema enforces.

use std::{fmt, ops::Deref, time::Duration};

use agora_api::{Delay, NAME_LENGTH, NAME_PATTERN};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ApiForm;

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
    #[schemars(length(max = NAME_LENGTH), regex(pattern = NAME_PATTERN))]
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
// The API server bounds what a rule may cost, so the controller checks the rest of an origin, such as a port's range.
text!(
    #[schemars(length(max = 280), extend("x-kubernetes-validations" = [{
        "rule": r"self.matches(r'^(?i)https?://((\*\.[^\s/?#@:*.]+\.)?[^\s/?#@:*]+|\[[\w:.]+\])(:\d{1,5})?/?$')",
        "message": "must be an origin, such as https://shop.example, http://shop:8080 or https://*.shop.example, with no path or login",
    }]))]
    Origin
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
    /// `None` stands for `never`.
    pub fn duration(&self) -> Option<Duration> {
        self.to_api().duration()
    }
}

impl ApiForm<Delay> for Span {
    /// The schema cannot refuse a duration of over ten years as the API does, so such a one means `never`.
    fn to_api(&self) -> Delay {
        self.parse().unwrap_or(Delay::Never)
    }

    fn from_api(delay: &Delay) -> Self {
        Self(delay.to_string())
    }
}

/// A manifest leaves out an optional duration where the API says `never`.
impl ApiForm<Delay> for Option<Span> {
    fn to_api(&self) -> Delay {
        self.as_ref().map_or(Delay::Never, Span::to_api)
    }

    fn from_api(delay: &Delay) -> Self {
        match delay {
            Delay::After(_) => Some(Span::from_api(delay)),
            Delay::Never => None,
        }
    }
}

macro_rules! text_in_the_api {
    ($($name:ident),*) => {$(
        impl ApiForm<String> for $name {
            fn to_api(&self) -> String {
                self.0.clone()
            }

            fn from_api(text: &String) -> Self {
                Self(text.clone())
            }
        }
    )*};
}

text_in_the_api!(Name, GitRef, HttpUrl, ObjectName);
