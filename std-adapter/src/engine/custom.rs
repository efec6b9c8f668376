//! A call, as a user's own checks see it.

use std::fmt;

use leapstat::{Call, Refusal};

use crate::admission::Facts;

pub(super) type CustomCheck = Box<dyn Fn(&Arrival<'_>) -> Result<(), Refusal> + Send + Sync>;

/// A call, as a [custom check](super::EngineBuilder::check) sees it.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub(super) facts: Facts<'a>,
    pub(super) call: Call,
}

impl<'a> Arrival<'a> {
    /// The resource's name as the caller gave it, even if the engine has no room for it.
    pub fn resource(&self) -> &'a str {
        self.facts.resource
    }

    /// The caller, if it has named itself.
    pub fn origin(&self) -> Option<&'a str> {
        Some(self.facts.origin).filter(|origin| !origin.is_empty())
    }

    /// The value of one of the [keys](super::CallBuilder::keys) that it was given.
    pub fn key(&self, name: &str) -> Option<&'a str> {
        let given = self.facts.keys.iter().find(|(given, _)| *given == name);
        given
            .map(|&(_, value)| value)
            .filter(|value| !value.is_empty())
    }

    /// Its time, weight, priority and direction.
    pub fn call(&self) -> Call {
        self.call
    }
}

impl fmt::Debug for Arrival<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arrival")
            .field("resource", &self.resource())
            .field("origin", &self.origin())
            .field("keys", &self.facts.keys)
            .field("call", &self.call)
            .finish()
    }
}
