//! What is needed to set the desktop up again as it was.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use agora_api::token::TokenHash;
use agora_api::{App, CursorId, Layout, Size, Tab};
use agora_browser::Numbering;
use agora_desktop::Scaling;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedDesktop {
    /// Of the key that its tokens were signed with. A workspace made again under its name has another.
    pub key: Option<TokenHash>,
    /// Of the admin token that a standalone workspace's share links were made with.
    pub admin_token: Option<TokenHash>,
    pub size: Setting<Size>,
    pub layout: Setting<Layout>,
    pub tabs: Vec<Tab>,
    /// The tab ids and refs that must not be given out again. Version 0.1 stored none.
    pub numbering: Option<Numbering>,
    pub apps: Vec<App>,
    pub scalings: BTreeMap<CursorId, Scaling>,
    /// No ref up to this may be given to an app's control again.
    pub reserved_refs: u32,
    pub has_run: bool,
    pub imported: bool,
}

/// A value that both `spec` and the API can set. The API's holds until `spec` changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Setting<T> {
    pub value: T,
    declared: Option<T>,
}

impl<T: Copy + PartialEq> Setting<T> {
    pub fn declare(self, declared: T) -> Self {
        if self.declared == Some(declared) {
            self
        } else {
            Self {
                value: declared,
                declared: Some(declared),
            }
        }
    }
}

/// Notes when a value has been borrowed mutably, and so must be written again.
#[derive(Debug, Default)]
pub struct Tracked<T> {
    value: T,
    changed: bool,
}

impl<T> Tracked<T> {
    pub fn new(value: T) -> Self {
        Self {
            value,
            changed: false,
        }
    }

    pub fn take_change(&mut self) -> Option<&T> {
        std::mem::take(&mut self.changed).then_some(&self.value)
    }
}

impl<T> Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Tracked<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.changed = true;
        &mut self.value
    }
}
