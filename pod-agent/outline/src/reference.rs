//! The short names by which a model points at controls.

use std::fmt;

use agora_api::{Code, Error, Result};
use serde::Serialize;

use crate::clip;

/// The `e3` of a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Ref(pub u32);

impl Ref {
    pub fn parse(text: &str) -> Result<Self> {
        let number = text
            .trim()
            .trim_matches(['[', ']', '@'])
            .strip_prefix('e')
            .and_then(|number| number.parse().ok());
        number.map(Self).ok_or_else(|| {
            Error::invalid(format!(
                "{:?} is not a ref; give one from a snapshot, such as e3",
                clip(text, 60)
            ))
        })
    }

    /// The refusal of a ref that no longer names what was read.
    pub fn stale(self, cause: &str) -> Error {
        let message = format!("{self} is stale: {cause}. Take a new snapshot.");
        Error::new(Code::Refused, message)
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "e{}", self.0)
    }
}
