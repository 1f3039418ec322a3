//! Identifiers, each with the spellings that people and models type.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Error, Result};

pub const NAME_LENGTH: usize = 63;
/// What [`check_name`] accepts, as a pattern for a schema. It is Kubernetes' rule for a DNS label.
pub const NAME_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

/// Refuses a name that Kubernetes would, naming it as `what`.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if (1..=NAME_LENGTH).contains(&name.len())
        && name.chars().all(allowed)
        && !name.starts_with('-')
        && !name.ends_with('-')
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{what} {name:.80?} must be 1 to {NAME_LENGTH} lower-case letters, digits and hyphens, with no hyphen at either end"
    )))
}

macro_rules! named_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(namespace: &str, name: &str) -> Self {
                Self(format!("{namespace}.{name}").into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub fn namespace(&self) -> Option<&str> {
                self.0.split_once('.').map(|(namespace, _)| namespace)
            }

            pub fn name(&self) -> &str {
                self.0.split_once('.').map_or(&self.0, |(_, name)| name)
            }

            /// The full id, taking a bare name to be in `namespace`.
            pub fn within(&self, namespace: Option<&str>) -> Self {
                match (self.namespace(), namespace) {
                    (None, Some(namespace)) => Self::new(namespace, &self.0),
                    _ => self.clone(),
                }
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

named_id! {
    /// `namespace.name`, or a bare name where the namespace goes without saying.
    WorkspaceId
}

named_id! {
    /// `namespace.name`, or a bare name where the namespace goes without saying.
    CursorId
}

impl CursorId {
    /// Owns the tabs and the seat of whoever has the admin token. No cursor can have this id.
    pub fn admin() -> Self {
        "admin".into()
    }

    /// Owns the tabs and the seat of one person or service account. No cursor's id has a colon.
    pub fn user(name: &str) -> Self {
        format!("user:{name}").as_str().into()
    }

    /// Whether it stands for a caller who is not a cursor, and so never ends.
    pub fn is_admin_or_user(&self) -> bool {
        *self == Self::admin() || self.as_str().starts_with("user:")
    }
}

/// A surface's id in lower case, without the brackets that tools print around it.
fn bare(text: &str) -> String {
    text.trim().trim_matches(['[', ']']).to_ascii_lowercase()
}

macro_rules! surface_id {
    ($name:ident, $prefix:literal) => {
        #[doc = concat!("Written `", $prefix, "3`; a bare number is accepted too.")]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(pub u32);

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let bare = bare(text);
                let number = bare.strip_prefix($prefix).unwrap_or(&bare).trim();
                let number = number.strip_suffix(".0").unwrap_or(number).parse();
                number.map(Self).map_err(|_| Error::invalid(format!("{text:.80?} is not an id such as {}3", $prefix)))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match serde_json::Value::deserialize(deserializer)? {
                    serde_json::Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(de::Error::custom)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "integer" })
            }
        }
    };
}

surface_id!(TabId, "tab:");
surface_id!(WindowId, "win:");

/// Something that can be locked: `tab:<id>`, `win:<id>` or `workspace`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub enum Surface {
    Workspace,
    Window(WindowId),
    Tab(TabId),
}

impl TryFrom<String> for Surface {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let bare = bare(&text);
        match bare.split_once(':') {
            Some(("tab", _)) => text.parse().map(Self::Tab),
            Some(("win", _)) => text.parse().map(Self::Window),
            None if bare == "workspace" => Ok(Self::Workspace),
            _ => Err(Error::invalid(format!(
                "{text:.80?} is not a surface such as tab:3 or win:4194307"
            ))),
        }
    }
}

impl From<Surface> for String {
    fn from(surface: Surface) -> Self {
        surface.to_string()
    }
}

impl fmt::Display for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workspace => f.write_str("workspace"),
            Self::Window(window) => window.fmt(f),
            Self::Tab(tab) => tab.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_tab_can_be_named_as_tools_print_it() {
        for spelling in [
            json!(3),
            json!(3.0),
            json!("3"),
            json!("Tab:3"),
            json!("tab:3"),
            json!("[tab:3]"),
        ] {
            assert_eq!(from_value::<TabId>(spelling).unwrap(), TabId(3));
        }
        assert!(
            from_value::<TabId>(json!("win:3"))
                .unwrap_err()
                .to_string()
                .contains("tab:3")
        );
    }

    #[test]
    fn a_bare_name_takes_the_callers_namespace() {
        assert_eq!(
            WorkspaceId::from("demo").within(Some("team")).as_str(),
            "team.demo"
        );
        assert_eq!(
            WorkspaceId::from("other.demo")
                .within(Some("team"))
                .as_str(),
            "other.demo"
        );
    }
}
