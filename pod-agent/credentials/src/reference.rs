//! How a cursor names a value.

use std::fmt;

use agora_api::{Error, Result};

pub const USERNAME: &str = "username";
pub const PASSWORD: &str = "password";
pub const TOTP: &str = "totp";

/// Secrets often have their keys in capitals. The three that mean something count however they are written.
pub fn key_of(written: &str) -> String {
    let mut known = [USERNAME, PASSWORD, TOTP].into_iter();
    let key = known.find(|key| key.eq_ignore_ascii_case(written));
    key.unwrap_or(written).into()
}

/// The `shop.password` of a tool call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    pub name: String,
    pub key: String,
}

impl Reference {
    /// An error does not quote the text, which may be a password that was given here by mistake.
    pub fn parse(text: &str) -> Result<Self> {
        match text.trim().split_once('.') {
            Some((name, key)) if !name.is_empty() && !key.is_empty() => Ok(Self {
                name: name.into(),
                key: key_of(key),
            }),
            _ => Err(Error::invalid(
                "secret must name a credential and one of its keys, as in \"shop.password\"; cursor_status lists yours",
            )),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.key != USERNAME
    }

    pub fn is_code(&self) -> bool {
        self.key == TOTP
    }

    pub fn is_password(&self) -> bool {
        self.key == PASSWORD
    }

    /// The two that answer a server's demand for HTTP authentication.
    pub fn login_of(name: &str) -> [Self; 2] {
        [USERNAME, PASSWORD].map(|key| Self {
            name: name.into(),
            key: key.into(),
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.80}.{:.80}", self.name, self.key)
    }
}
