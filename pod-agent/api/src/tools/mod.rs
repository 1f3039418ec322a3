//! The catalogue of tools: each one's name, typed arguments, permission and effect.

pub mod browser;
pub mod computer;
pub mod desktop;
pub mod files;
mod lenient;
mod schema;
pub mod steps;
pub mod team;
pub mod timing;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::browser::BrowserCall;
pub use self::desktop::DesktopCall;
pub use self::files::FileCall;
use self::lenient::Lenient;
pub use self::steps::StepsCall;
pub use self::team::TeamCall;
use crate::{Code, Error, Grant, Permission, Result, TypedInto};

pub type Arguments = Map<String, Value>;

/// What a tool does, which decides what can refuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Changes cursors, the board, locks or files, but nothing on the desktop.
    Coordinate,
    /// Acts on the desktop, so locks, a pause and a takeover refuse it.
    Input,
}

#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    /// A cursor needs one of these, if there are any.
    pub permissions: &'static [Permission],
    pub effect: Effect,
    doc: &'static str,
    schema: fn() -> Arguments,
    parse: fn(Lenient) -> Result<Call>,
}

/// A tool with its arguments.
#[derive(Debug, Clone)]
pub enum Call {
    Browser(BrowserCall),
    Steps(StepsCall),
    Desktop(DesktopCall),
    File(FileCall),
    Team(TeamCall),
}

/// Declares a family of tools as an enum of calls, which one variant of [`Call`] holds.
/// A variant's doc comment is what models read.
macro_rules! tools {
    ($family:ident in $kind:ident { $($(#[doc = $doc:literal])+ $variant:ident($arguments:ty) = $name:literal, $permissions:expr, $effect:expr;)+ }) => {
        #[derive(Debug, Clone)]
        pub enum $family {
            $($(#[doc = $doc])+ $variant($arguments),)+
        }

        impl $family {
            pub(super) const TOOLS: &[$crate::tools::Tool] = &[$($crate::tools::Tool {
                name: $name,
                permissions: $permissions,
                effect: $effect,
                doc: concat!($($doc),+),
                schema: $crate::tools::schema::lean::<$arguments>,
                parse: |arguments| Ok($crate::tools::Call::$kind(Self::$variant($crate::extract::decode(arguments)?))),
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
        [
            BrowserCall::TOOLS,
            StepsCall::TOOLS,
            DesktopCall::TOOLS,
            FileCall::TOOLS,
            TeamCall::TOOLS,
        ]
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
        let is_held = |needed| grant.permissions.contains(needed);
        let refusal = match &grant.tools {
            _ if name == "complete_task" && grant.task => return Ok(()),
            _ if name == "complete_task" => {
                format!("{name} is for tasks of the unattended loop; use cursor_complete")
            }
            _ if !self.permissions.is_empty() && !self.permissions.iter().any(is_held) => {
                let needed: Vec<_> = self.permissions.iter().map(ToString::to_string).collect();
                let needed = needed.join(" or ");
                format!("{name} needs the {needed} permission, which this cursor lacks")
            }
            Some(allowed) if !allowed.iter().any(|pattern| self.matches(pattern)) => {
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
    /// This is for the action log, and is not sent.
    #[serde(skip)]
    pub typed_into: TypedInto,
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
