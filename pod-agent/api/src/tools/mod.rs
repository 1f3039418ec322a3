//! The catalogue of tools: each one's name, typed arguments, permission and effect.

pub mod browser;
pub mod computer;
pub mod desktop;
mod lenient;
mod schema;
pub mod team;
pub mod timing;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::browser::BrowserCall;
pub use self::desktop::DesktopCall;
use self::lenient::Lenient;
pub use self::team::TeamCall;
use crate::{Code, Error, Grant, Permission, Result};

pub type Arguments = Map<String, Value>;

/// What a tool does, which decides what can refuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Changes cursors, the board or locks, but nothing on the desktop.
    Coordinate,
    /// Acts on the desktop, so locks, a pause and a takeover refuse it.
    Input,
}

#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    pub permission: Option<Permission>,
    pub effect: Effect,
    doc: &'static str,
    schema: fn() -> Arguments,
    parse: fn(Lenient) -> Result<Call>,
}

/// A tool with its arguments.
#[derive(Debug, Clone)]
pub enum Call {
    Browser(BrowserCall),
    Desktop(DesktopCall),
    Team(TeamCall),
}

impl From<BrowserCall> for Call {
    fn from(call: BrowserCall) -> Self {
        Self::Browser(call)
    }
}

impl From<DesktopCall> for Call {
    fn from(call: DesktopCall) -> Self {
        Self::Desktop(call)
    }
}

impl From<TeamCall> for Call {
    fn from(call: TeamCall) -> Self {
        Self::Team(call)
    }
}

/// Declares a family of tools as an enum of calls. A variant's doc comment is what models read.
macro_rules! tools {
    ($family:ident { $($(#[doc = $doc:literal])+ $variant:ident($arguments:ty) = $name:literal, $permission:expr, $effect:expr;)+ }) => {
        #[derive(Debug, Clone)]
        pub enum $family {
            $($(#[doc = $doc])+ $variant($arguments),)+
        }

        impl $family {
            pub(super) const TOOLS: &[$crate::tools::Tool] = &[$($crate::tools::Tool {
                name: $name,
                permission: $permission,
                effect: $effect,
                doc: concat!($($doc),+),
                schema: $crate::tools::schema::lean::<$arguments>,
                parse: |arguments| Ok(Self::$variant($crate::extract::decode(arguments)?).into()),
            },)+];

            pub fn effect(&self) -> $crate::tools::Effect {
                match self {
                    $(Self::$variant(_) => $effect,)+
                }
            }
        }
    };
}
use tools;

impl Tool {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [BrowserCall::TOOLS, DesktopCall::TOOLS, TeamCall::TOOLS]
            .into_iter()
            .flatten()
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        let missing = || {
            Error::new(
                Code::NotFound,
                format!("there is no tool named {name:.80?}"),
            )
        };
        Self::all()
            .find(|tool| tool.name == name)
            .ok_or_else(missing)
    }

    pub fn description(&self) -> &'static str {
        self.doc.trim()
    }

    /// The arguments with one type each, as the manual lists them.
    pub fn plain_schema(&self) -> Arguments {
        (self.schema)()
    }

    /// The schema that models get.
    pub fn input_schema(&self) -> Arguments {
        let mut schema = self.plain_schema();
        schema::allow_strict_mode(&mut schema);
        schema
    }

    /// Takes every spelling of an argument that can mean only one thing, such as `"300"` for a number.
    pub fn parse(&self, arguments: Arguments) -> Result<Call> {
        let arguments = if self.name == "computer" {
            computer::out_of_block(arguments)?
        } else {
            arguments
        };
        (self.parse)(Lenient(arguments.into()))
            .map_err(|error| Error::invalid(format!("bad arguments to {}: {error}", self.name)))
    }

    /// The one rule for both listing and calling.
    pub fn check(&self, grant: &Grant) -> Result<()> {
        let name = self.name;
        let refusal = match (self.permission, &grant.tools) {
            _ if name == "complete_task" && grant.task => return Ok(()),
            _ if name == "complete_task" => {
                format!("{name} is for tasks of the unattended loop; use cursor_complete")
            }
            (Some(needed), _) if !grant.permissions.contains(&needed) => {
                format!("{name} needs the {needed} permission, which this cursor lacks")
            }
            (_, Some(allowed)) if !allowed.iter().any(|pattern| self.matches(pattern)) => {
                format!("this cursor's role does not allow {name}")
            }
            _ => return Ok(()),
        };
        Err(Error::new(Code::Forbidden, refusal))
    }

    /// Whether `pattern` is this tool's name, or a prefix of it followed by `*`.
    pub fn matches(&self, pattern: &str) -> bool {
        pattern
            .strip_suffix('*')
            .map_or(pattern == self.name, |prefix| self.name.starts_with(prefix))
    }
}

/// What a tool returns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolOutput {
    /// Short text for a model.
    pub text: String,
    /// Something that the caller must know, when `text` is a value that cannot hold it. MCP gives it after the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// The same facts as JSON, for scripts. MCP leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub mime_type: String,
    /// Base64.
    pub data: String,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn with_image(self, mime_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self {
            image: Some(Image {
                mime_type: mime_type.into(),
                data: base64.into(),
            }),
            ..self
        }
    }

    pub fn with_data(self, data: &impl Serialize) -> Self {
        Self {
            data: serde_json::to_value(data).ok(),
            ..self
        }
    }
}
