//! One credential as it was declared: its origins, and each value or why that cannot be used.

use std::collections::BTreeMap;

use agora_api::link::DeclaredCredential;
use agora_api::{
    Code, Credential, Error, MAX_CREDENTIAL_KEYS, MAX_CREDENTIAL_VALUE_BYTES, OriginRule, Result,
};
use base64::prelude::*;
use url::Url;

use crate::reference::{PASSWORD, TOTP, USERNAME, key_of};
use crate::totp::Seed;

const MIN_HIDDEN_DIGITS: usize = 12;

pub struct Entry {
    pub name: String,
    pub origins: Vec<OriginRule>,
    pub is_typed: bool,
    /// Each key has its value, or why that cannot be used.
    values: BTreeMap<String, Result<Stored, String>>,
    problem: Option<String>,
}

pub enum Stored {
    Text(String),
    Seed(Box<Seed>),
}

impl Entry {
    pub fn new(declared: &DeclaredCredential) -> Self {
        let origins: Result<Vec<_>> = declared.origins.iter().map(|text| text.parse()).collect();
        let problem = match &origins {
            _ if declared.problem.is_some() => declared.problem.clone(),
            Err(error) => Some(error.message.clone()),
            Ok(origins) if origins.is_empty() => Some("it lists no origins".into()),
            Ok(_) if declared.values.len() > MAX_CREDENTIAL_KEYS => {
                Some(format!("it has more than {MAX_CREDENTIAL_KEYS} keys"))
            }
            Ok(_) => None,
        };
        let values = declared.values.iter().take(MAX_CREDENTIAL_KEYS);
        Self {
            name: declared.name.clone(),
            origins: origins.unwrap_or_default(),
            is_typed: declared.typed,
            values: values
                .map(|(key, value)| (key_of(key), Stored::read(&key_of(key), &value.0)))
                .collect(),
            problem,
        }
    }

    pub fn describe(&self) -> Credential {
        let of_key = || {
            self.values
                .values()
                .find_map(|it| it.as_ref().err().cloned())
        };
        Credential {
            name: self.name.clone(),
            origins: self.origins.iter().map(ToString::to_string).collect(),
            typed: self.is_typed,
            keys: self.values.keys().cloned().collect(),
            problem: self.problem.clone().or_else(of_key),
        }
    }

    pub fn stored(&self, key: &str) -> Result<&Stored> {
        let name = &self.name;
        let unusable = |problem: &String| {
            let message = format!("the credential {name:?} cannot be used: {problem}");
            Error::new(Code::Refused, message)
        };
        if let Some(problem) = &self.problem {
            return Err(unusable(problem));
        }
        let Some(stored) = self.values.get(key) else {
            let keys = listed(&self.values.keys().collect::<Vec<_>>());
            let message = format!("the credential {name:?} has no key {key:.80?}; it has {keys}");
            return Err(Error::new(Code::NotFound, message));
        };
        stored.as_ref().map_err(unusable)
    }

    pub fn check_origin(&self, url: &Url) -> Result<()> {
        if self.origins.iter().any(|rule| rule.admits(url)) {
            return Ok(());
        }
        let wants_https = |rule: &OriginRule| rule.is_https() && rule.admits_host(url);
        let cause = match url.scheme() {
            "http" if self.origins.iter().any(wants_https) => "is plain HTTP, not HTTPS",
            _ => "is another origin",
        };
        let (origin, name) = (url.origin().ascii_serialization(), &self.name);
        let message = format!(
            "{origin:.200} {cause}: the credential {name:?} is only for the origins {}",
            listed(&self.origins)
        );
        Err(Error::new(Code::Forbidden, message))
    }

    /// Hiding a value gives it away if replies are sure to have it, as they have the key and the username.
    /// So it does with a short number, since an agent can print them all and see which one is hidden.
    fn is_worth_hiding(&self, key: &str, value: &str) -> bool {
        let is_username = matches!(self.stored(USERNAME), Ok(Stored::Text(name)) if name == value);
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        !(key == USERNAME
            || value == key
            || is_username
            || is_number && value.len() < MIN_HIDDEN_DIGITS)
    }

    /// All that must be hidden of it.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for (key, stored) in &self.values {
            match stored {
                Ok(Stored::Text(text)) if self.is_worth_hiding(key, text) => {
                    secrets.push(text.clone())
                }
                Ok(Stored::Seed(seed)) => secrets.push(seed.base32.clone()),
                Ok(Stored::Text(_)) | Err(_) => {}
            }
        }
        if let (Ok(Stored::Text(name)), Ok(Stored::Text(password))) =
            (self.stored(USERNAME), self.stored(PASSWORD))
        {
            // This is what HTTP's Basic authentication sends.
            secrets.push(BASE64_STANDARD_NO_PAD.encode(format!("{name}:{password}")));
        }
        secrets
    }
}

impl Stored {
    fn read(key: &str, stored: &str) -> Result<Self, String> {
        // A Secret that is made from a file has these around it, and no field could hold them. Spaces may be meant.
        let text = stored
            .trim_start_matches('\u{feff}')
            .trim_matches(['\r', '\n']);
        let fault = match text {
            "" => "is empty".into(),
            "true" | "false" if key == "typed" => {
                "belongs beside origins, and not among the values".into()
            }
            _ if text.len() > MAX_CREDENTIAL_VALUE_BYTES => {
                format!("is longer than {MAX_CREDENTIAL_VALUE_BYTES} bytes")
            }
            _ if key == TOTP => match Seed::parse(text) {
                Ok(seed) => return Ok(Self::Seed(seed.into())),
                Err(fault) => fault.into(),
            },
            _ if text.contains(['\r', '\n']) => "has more than one line".into(),
            _ => return Ok(Self::Text(text.into())),
        };
        Err(format!("its {key} {fault}"))
    }
}

pub fn listed(items: &[impl ToString]) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}
