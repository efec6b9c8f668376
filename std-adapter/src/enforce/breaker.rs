//! Tells listeners which breaker has changed.

use std::sync::Arc;

use leapstat::limit::{BreakerObserver, BreakerState};

pub(crate) type BreakerListener = Box<dyn Fn(&BreakerChange<'_>) + Send + Sync>;

/// A breaker has moved from one state to another.
#[derive(Clone, Copy, Debug)]
pub struct BreakerChange<'a> {
    resource: &'a str,
    origin: Option<&'a str>,
    from: BreakerState,
    to: BreakerState,
}

impl<'a> BreakerChange<'a> {
    /// The resource that it guards.
    pub fn resource(&self) -> &'a str {
        self.resource
    }

    /// The origin that it is for, unless it is for all.
    pub fn origin(&self) -> Option<&'a str> {
        self.origin
    }

    /// The state that it has left.
    pub fn from(&self) -> BreakerState {
        self.from
    }

    /// The state that it has entered.
    pub fn to(&self) -> BreakerState {
        self.to
    }
}

/// Whose limiter something is.
#[derive(Clone)]
pub(crate) struct Owner {
    pub(crate) resource: Arc<str>,
    pub(crate) origin: Option<Box<str>>,
    pub(crate) listeners: Arc<[BreakerListener]>,
}

impl Owner {
    pub(super) fn with_origin(&self, origin: &str) -> Self {
        Self {
            origin: Some(origin.into()),
            ..self.clone()
        }
    }
}

impl BreakerObserver for Owner {
    fn on_change(&self, from: BreakerState, to: BreakerState) {
        let change = BreakerChange {
            resource: &self.resource,
            origin: self.origin.as_deref(),
            from,
            to,
        };
        self.listeners.iter().for_each(|listener| listener(&change));
    }
}
