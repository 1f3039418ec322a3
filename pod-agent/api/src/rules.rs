//! The one validator of a workspace's [`Config`].
//!
//! [`Config::RULES`] states each rule once, as data. This module enforces the rules for the gateway, the controller and
//! the pod, and `crds/src/rules.rs` writes them into the Workspace's schema for the API server.

use std::fmt;

use agora_network::Entry;
use serde_json::{Value, json};

use crate::{Config, Delay, Error, Result, browser_rules, check_name, network};

/// What a field's value must be. A field that is unset satisfies every rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// A whole number from the first bound to the second.
    Between(u32, u32),
    /// Text with a number of characters from the first bound to the second.
    Length(usize, usize),
    /// A name that [`check_name`] accepts.
    Name,
    /// A [`Delay`] that is not zero.
    AboveZero,
    /// A switch for Chromium.
    BrowserArg,
    /// An entry of a network's `allow` or `deny`.
    Hosts,
    /// An entry that is not written as private addresses, if the workspace is a sandbox.
    PublicInSandbox,
    /// A company's proxy.
    Proxy,
    /// A list of at most this many items, each of which follows the rule.
    List(usize, &'static Rule),
    /// Unset whenever the boolean field `flag` is true.
    UnsetIf {
        flag: &'static str,
        message: &'static str,
    },
}

/// A field that breaks a rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// Its path as the HTTP API spells it, such as `budget.max_tabs`.
    pub field: &'static str,
    /// The rest of a sentence that begins with the field's name, such as `must be 1 to 1000, not 0`.
    pub complaint: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field, self.complaint)
    }
}

/// Which browser switches pass, of those that are not forbidden everywhere.
#[derive(Debug, Clone, Copy)]
pub enum AllowedArgs<'a> {
    /// Agora's own list, and these that the installation adds.
    Listed(&'a [String]),
    /// All of them. This is for a pod in a cluster, which does not know the installation's list and leaves that part
    /// of the check to the controller.
    Any,
}

impl Config {
    /// Refuses a configuration that breaks a rule, and names the first such field.
    pub fn check(&self, allowed: AllowedArgs) -> Result<()> {
        let (_, problems) = self.repair(allowed);
        match problems.first() {
            Some(problem) => Err(Error::invalid(problem.to_string())),
            None => Ok(()),
        }
    }

    /// Returns the nearest configuration that follows every rule, and what was wrong with this one.
    ///
    /// A number is moved to its bound, a list loses its bad items, and any other field gets its default. So a running
    /// workspace can obey the rest of a spec that has a bad field.
    pub fn repair(&self, allowed: AllowedArgs) -> (Self, Vec<Problem>) {
        let mut config = json!(self);
        let mut problems = Vec::new();
        for &(field, rule) in Self::RULES {
            let value = field.split('.').fold(&config, |group, name| &group[name]);
            let Err(breach) = rule.check(value, &config, allowed) else {
                continue;
            };
            let (group, name) = match field.split_once('.') {
                Some((group, name)) => (&mut config[group], name),
                None => (&mut config, field),
            };
            if let Some(nearest) = breach.nearest {
                group[name] = nearest;
            } else if let Some(fields) = group.as_object_mut() {
                // A field that is left out gets its default.
                fields.remove(name);
            }
            problems.push(Problem {
                field,
                complaint: breach.complaint,
            });
        }
        if problems.is_empty() {
            return (self.clone(), problems);
        }
        let repaired = serde_json::from_value(config).expect("a repair keeps each field's type");
        (repaired, problems)
    }
}

struct Breach {
    complaint: String,
    /// The nearest value that follows the rule, if there is such a thing.
    nearest: Option<Value>,
}

impl Breach {
    fn new(complaint: String) -> Self {
        Self {
            complaint,
            nearest: None,
        }
    }

    fn invalid(why: impl fmt::Display) -> Self {
        Self::new(format!("is not valid: {why}"))
    }
}

impl Rule {
    /// `config` is the whole configuration, of which `value` is a part.
    fn check(self, value: &Value, config: &Value, allowed: AllowedArgs) -> Result<(), Breach> {
        if value.is_null() {
            return Ok(());
        }
        let text = value.as_str().unwrap_or_default();
        match self {
            Self::Between(min, max) => {
                let number = value.as_u64().unwrap_or_default();
                let nearest = number.clamp(min.into(), max.into());
                if nearest != number {
                    return Err(Breach {
                        complaint: format!("must be {min} to {max}, not {number}"),
                        nearest: Some(nearest.into()),
                    });
                }
            }
            Self::Length(min, max) => {
                if !(min..=max).contains(&text.chars().count()) {
                    return Err(Breach::invalid(format!(
                        "{text:.80?} must be {min} to {max} characters long"
                    )));
                }
            }
            Self::Name => {
                check_name("the name", text).map_err(|error| Breach::invalid(error.message))?
            }
            Self::AboveZero => {
                if text.parse() == Ok(Delay::ZERO) {
                    return Err(Breach::new("must be above zero, or never".into()));
                }
            }
            Self::BrowserArg => {
                browser_rules::check_browser_arg(text, allowed)
                    .map_err(|error| Breach::invalid(error.message))?;
            }
            Self::Hosts => {
                text.parse::<Entry>().map_err(Breach::invalid)?;
            }
            Self::PublicInSandbox => {
                if config["sandbox"] == true
                    && text.parse().is_ok_and(|entry: Entry| entry.is_private())
                {
                    return Err(Breach::invalid(format!(
                        "{text:?} is private, and a sandbox reaches no private address"
                    )));
                }
            }
            Self::Proxy => {
                network::parse_proxy_url(value["url"].as_str().unwrap_or_default())
                    .map_err(|advice| Breach::invalid(format!("its url {advice}")))?;
            }
            Self::List(most, rule) => {
                let items = value.as_array().map(Vec::as_slice).unwrap_or_default();
                let mut complaint = None;
                if items.len() > most {
                    complaint = Some(format!(
                        "has {} items, and the limit is {most}",
                        items.len()
                    ));
                }
                let mut kept = Vec::new();
                for item in items.iter().take(most) {
                    match rule.check(item, config, allowed) {
                        Ok(()) => kept.push(item.clone()),
                        Err(breach) => {
                            complaint.get_or_insert(breach.complaint);
                        }
                    }
                }
                if let Some(complaint) = complaint {
                    return Err(Breach {
                        complaint,
                        nearest: Some(kept.into()),
                    });
                }
            }
            Self::UnsetIf { flag, message } => {
                if config[flag] == true {
                    return Err(Breach::invalid(message));
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    const USUAL: AllowedArgs = AllowedArgs::Listed(&[]);

    #[test]
    fn the_defaults_follow_every_rule() {
        assert_eq!(Config::default().check(USUAL), Ok(()));
    }

    #[test]
    fn a_bad_field_is_named_and_repaired_and_the_others_are_kept() {
        for (bad, message, repaired) in [
            (
                json!({"width": 5}),
                "width must be 320 to 3840, not 5",
                json!({"width": 320}),
            ),
            (
                json!({"budget": {"max_tabs": 1001}}),
                "budget.max_tabs must be 1 to 1000",
                json!({"budget": {"max_tabs": 1000}}),
            ),
            (
                json!({"idle_after": "0s"}),
                "idle_after must be above zero",
                json!({}),
            ),
            (
                json!({"profile": "Work"}),
                "profile is not valid",
                json!({}),
            ),
            (
                json!({"profile": "work", "sandbox": true}),
                "private profile",
                json!({"sandbox": true}),
            ),
            (
                json!({"browser_args": ["--incognito", "--lang=de"]}),
                "--incognito",
                json!({"browser_args": ["--lang=de"]}),
            ),
            (
                json!({"network": {"deny": ["https://ads.example", "ads.example"]}}),
                r#"network.deny is not valid: "https://ads.example" is a URL"#,
                json!({"network": {"deny": ["ads.example"]}}),
            ),
            (
                json!({"sandbox": true, "network": {"allow": ["10.2.0.0/16", "203.0.113.7"]}}),
                r#""10.2.0.0/16" is private, and a sandbox"#,
                json!({"sandbox": true, "network": {"allow": ["203.0.113.7"]}}),
            ),
            (
                json!({"network": {"proxy": {"url": "http://ann:hunter2@proxy:3128"}}}),
                "network.proxy is not valid: its url must be an http:// address with only a host and a port",
                json!({}),
            ),
            (
                json!({"autostart_urls": ["", "a"]}),
                "1 to 2048 characters",
                json!({"autostart_urls": ["a"]}),
            ),
            (
                json!({"autostart_urls": vec!["a"; 33]}),
                "the limit is 32",
                json!({"autostart_urls": vec!["a"; 32]}),
            ),
        ] {
            let config = |fields| Config {
                height: 600,
                ..from_value(fields).unwrap()
            };
            let bad = config(bad);
            let refusal = bad.check(USUAL).unwrap_err().message;
            assert!(refusal.contains(message), "{refusal}");
            assert_eq!(bad.repair(USUAL).0, config(repaired));
        }
    }
}
