//! The arguments of `browser_steps`, and the calls that they stand for.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::lenient::json_in;
use super::{Arguments, BrowserCall, Call, Effect, Tool, tools};
use crate::{Error, Permission, Result, TabId};

pub const MAX_STEPS: usize = 50;
/// Each argument that describes a control, with the one whose place it takes.
const TARGETS: [(&str, &str); 2] = [("target", "ref"), ("to_target", "to_ref")];

tools! {
    StepsCall in Steps {
        /// Run up to 50 browser tools in one call, until one is refused. Use it for a whole form: fill each field,
        /// then click its button.
        Steps(Steps) = "browser_steps", &[Permission::Browser], Effect::Input;
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steps {
    pub steps: Vec<Step>,
    pub tab: Option<TabId>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Such as fill.
    pub tool: String,
    /// In place of a ref: button "Save".
    pub target: Option<String>,
    #[serde(default, alias = "args")]
    #[schemars(schema_with = "object_or_its_json")]
    pub arguments: Value,
}

/// In strict mode an object has only the fields that it declares, so a model gives any others as a string of JSON.
fn object_or_its_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "description": "Any of that tool's, or their JSON.",
        "anyOf": [
            { "type": "object", "properties": { "text": { "type": "string" } } },
            { "type": "string" },
        ],
    })
}

/// A step whose arguments are known to be well formed.
pub struct Planned {
    pub tool: &'static Tool,
    /// Each description of a control, after the name of the argument that is to get its ref.
    pub targets: Vec<(&'static str, String)>,
    arguments: Arguments,
}

impl Steps {
    /// Checks every step, so that a slip in the last one does not leave a form half filled.
    pub fn plan(self) -> Result<Vec<Planned>> {
        let count = self.steps.len();
        if !(1..=MAX_STEPS).contains(&count) {
            return Err(Error::invalid(format!(
                "steps must have 1 to {MAX_STEPS} entries, not {count}; nothing was done"
            )));
        }
        let mut plan = Vec::new();
        for (number, step) in (1..).zip(self.steps) {
            let planned = step.plan().map_err(|error| malformed(number, &error))?;
            if planned.tool.name == "browser_screenshot" && number < count {
                let cause =
                    Error::invalid("a reply has one picture, so only the last step may take one");
                return Err(malformed(number, &cause));
            }
            plan.push(planned);
        }
        Ok(plan)
    }
}

/// The refusal of a whole call for a fault in one step.
pub fn malformed(number: usize, cause: &Error) -> Error {
    Error::invalid(format!("step {number}: {cause}. Nothing was done."))
}

impl Step {
    fn plan(self) -> Result<Planned> {
        let tool = browser_tool(&self.tool)?;
        let mut arguments = object(self.arguments)?;
        if let Some(target) = self.target.filter(|target| !target.is_empty())
            && arguments.insert("target".into(), target.into()).is_some()
        {
            return Err(Error::invalid("give target only once"));
        }
        let mut targets = Vec::new();
        for (name, ref_name) in TARGETS {
            let Some(target) = arguments.shift_remove(name) else {
                continue;
            };
            let Value::String(target) = target else {
                return Err(Error::invalid(format!("{name} must be text")));
            };
            if tool.plain_schema()["properties"].get(ref_name).is_none() {
                return Err(Error::invalid(format!("{} takes no {name}", tool.name)));
            }
            // This stands in until the control has been found.
            if arguments.insert(ref_name.into(), "e0".into()).is_some() {
                return Err(Error::invalid(format!(
                    "give {name} or {ref_name}, not both"
                )));
            }
            targets.push((ref_name, target));
        }
        let planned = Planned {
            tool,
            targets,
            arguments,
        };
        planned.call().map(|_| planned)
    }
}

impl Planned {
    /// The tool's name as a step gives it.
    pub fn name(&self) -> &'static str {
        short_name(self.tool)
    }

    /// The arguments, with each target as it was given.
    pub fn as_given(&self) -> Arguments {
        let mut given = self.arguments.clone();
        for (ref_name, target) in &self.targets {
            given.shift_remove(*ref_name);
            given.insert(ref_name.replace("ref", "target"), target.as_str().into());
        }
        given
    }

    pub fn set(&mut self, argument: &str, value: impl Into<Value>) {
        self.arguments.insert(argument.into(), value.into());
    }

    /// Sends the step to `tab`, unless it names its own or takes none.
    pub fn default_to(&mut self, tab: TabId) {
        let takes_tab = self.tool.plain_schema()["properties"].get("tab").is_some();
        if takes_tab && !self.arguments.contains_key("tab") {
            self.set("tab", tab.0);
        }
    }

    pub fn call(&self) -> Result<BrowserCall> {
        match self.tool.parse(self.arguments.clone())? {
            Call::Browser(call) => Ok(call),
            _ => unreachable!("only a browser tool is planned"),
        }
    }
}

fn short_name(tool: &Tool) -> &'static str {
    tool.name.trim_start_matches("browser_")
}

fn browser_tool(given: &str) -> Result<&'static Tool> {
    let name = given.trim().to_ascii_lowercase();
    let mut tools = BrowserCall::TOOLS.iter();
    let found = tools.find(|tool| tool.name == name || short_name(tool) == name);
    found.ok_or_else(|| {
        let names: Vec<_> = BrowserCall::TOOLS.iter().map(short_name).collect();
        let given: String = given.chars().take(80).collect();
        Error::invalid(format!(
            "tool must be one of {}, not {given:?}",
            names.join(", ")
        ))
    })
}

/// The arguments that are given, without those that are `null`.
fn object(arguments: Value) -> Result<Arguments> {
    let object = match arguments {
        Value::Null => Some(Arguments::new()),
        Value::Object(object) => Some(object),
        Value::String(text) if text.trim().is_empty() => Some(Arguments::new()),
        Value::String(text) => json_in(&text),
        _ => None,
    };
    let mut object = object.ok_or_else(|| Error::invalid("arguments must be an object"))?;
    object.retain(|_, value| !value.is_null());
    Ok(object)
}
